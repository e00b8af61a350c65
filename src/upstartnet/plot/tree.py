"""The network as a tree of cards."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from upstartnet.explain import diagram
from upstartnet.explain.branches import Branches
from upstartnet.explain.diagram import BASELINES, CARD_HEIGHT, CARD_WIDTH, PADDING, Card
from upstartnet.fitted import fitted_of
from upstartnet.plot.style import axes, finish

_PIXELS_AN_INCH = 90
_LARGEST_SCALE = 0.9  # Points for each of the diagram's pixels.
_SMALLEST_SCALE = 0.5
_CORNER = [Path.LINETO, Path.CURVE3, Path.CURVE3]
_LINK_CODES = [Path.MOVETO, *_CORNER, *_CORNER, Path.LINETO]
_MOST_NODES = 30


def network(
    model: Any, *, max_nodes: int | None = None, network: int = 0, ax: Axes | None = None
) -> Axes:
    """Draw the `max_nodes` nodes that saw the most rows: by default, up to 30 that fit legibly.

    `network` picks a member of a committee.
    """
    fitted = fitted_of(model, "drawn")
    cards = diagram.lay_out(Branches(fitted, network, max_nodes or _MOST_NODES))
    while ax is not None and max_nodes is None and _crowded(ax, cards):
        cards = diagram.lay_out(Branches(fitted, network, len(cards) - 1))
    width, height = diagram.extent(cards)
    ax = axes(ax, width / _PIXELS_AN_INCH + 0.1, height / _PIXELS_AN_INCH + 0.1)
    ax.set_axis_off()
    scale, room = _scale(ax, cards), _room(ax)
    ax.set(xlim=(0, room.width / scale), ylim=(room.height / scale, 0))
    for card in cards.values():
        if card.node:
            path = Path(diagram.link(cards[card.parent], card), _LINK_CODES)
            ax.add_patch(PathPatch(path, fill=False, ec=diagram.LINK, lw=card.thickness * scale))
        _draw_card(ax, card, scale)
    return finish(ax)


def _room(ax: Axes) -> Bbox:
    """The axes' size in points, once the figure's layout has placed them."""
    figure: Any = ax.get_figure(root=True)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    return Bbox(ax.bbox.get_points() * 72 / figure.dpi)


def _scale(ax: Axes, cards: dict[int, Card]) -> float:
    (width, height), room = diagram.extent(cards), _room(ax)
    return min(room.width / width, room.height / height, _LARGEST_SCALE)


def _crowded(ax: Axes, cards: dict[int, Card]) -> bool:
    return len(cards) > 1 and _scale(ax, cards) < _SMALLEST_SCALE


def _draw_card(ax: Axes, card: Card, scale: float) -> None:
    def box(top: float, width: float, height: float, radius: float, **style: Any) -> None:
        shape = f"round,pad=0,rounding_size={radius}"
        corner = card.x, card.y + top
        ax.add_patch(FancyBboxPatch(corner, width, height, shape, zorder=2, **style))

    def write(text: str, line: int, size: float, x: float = PADDING, **style: Any) -> None:
        y = card.y + BASELINES[line]
        ax.text(card.x + x, y, text, fontsize=size * scale, in_layout=False, **style)

    box(0, CARD_WIDTH, CARD_HEIGHT, 8, fc="white", ec=diagram.RULE, lw=scale)
    box(10, 4, CARD_HEIGHT - 20, 2, fc=card.colour, lw=0)
    write(card.title, 0, 11, color=card.colour, weight="bold")
    write(card.record, 1, 9.6, color=diagram.FAINT)
    for line, text in enumerate(card.details, start=2):
        write(text, line, 10.5, color=diagram.INK)
    if card.hidden:
        write(card.hidden, 0, 9.6, x=CARD_WIDTH - 10, color=diagram.FAINT, ha="right")
