"""The network as a tree of cards."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text

from upstartnet.explain import diagram
from upstartnet.explain.branches import Branches
from upstartnet.explain.diagram import CARD_HEIGHT, CARD_WIDTH, Card
from upstartnet.fitted import fitted_of
from upstartnet.plot.style import axes, finish

_PIXELS_AN_INCH = 90
_LARGEST_SCALE = 0.9  # Points for each of the diagram's pixels.
_SMALLEST_SCALE = 0.45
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
    spare = max(_room(ax)[0] / _LARGEST_SCALE - width, 0) / 2
    ax.set(xlim=(-spare, width + spare), ylim=(height, 0), aspect="equal")
    for card in cards:
        _draw_card(ax, card)
    return finish(ax)


class _CardText(Text):
    """Text sized in the diagram's pixels, so that it stays on its card when the axes resize."""

    def __init__(self, x: float, y: float, text: str, pixels: float, **style: Any) -> None:
        super().__init__(x, y, text, **style)
        self._pixels = pixels

    def draw(self, renderer: RendererBase) -> None:
        dots_a_pixel = abs(self.get_transform().get_matrix()[0, 0])
        self.set_fontsize(self._pixels * dots_a_pixel / renderer.points_to_pixels(1))
        super().draw(renderer)


def _room(ax: Axes) -> tuple[float, float]:
    """The axes' width and height in points."""
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def _crowded(ax: Axes, cards: list[Card]) -> bool:
    scale = min(room / size for room, size in zip(_room(ax), diagram.extent(cards), strict=True))
    return len(cards) > 1 and scale < _SMALLEST_SCALE


def _draw_card(ax: Axes, card: Card) -> None:
    def box(top: float, width: float, height: float, radius: float, **style: Any) -> None:
        shape = f"round,pad=0,rounding_size={radius}"
        corner = card.x, card.y + top
        ax.add_patch(FancyBboxPatch(corner, width, height, shape, zorder=2, **style))

    if card.node:
        ax.plot(
            *zip(*card.link, strict=True), color=diagram.LINK, lw=card.thickness * 0.6, zorder=1
        )
    box(0, CARD_WIDTH, CARD_HEIGHT, 8, fc="white", ec=diagram.RULE, lw=0.8)
    box(10, 4, CARD_HEIGHT - 20, 2, fc=card.colour, lw=0)
    for text, x, y, size, colour, weight in card.texts:
        ax.add_artist(_CardText(card.x + x, card.y + y, text, size, color=colour, weight=weight))
