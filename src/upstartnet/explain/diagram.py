"""Where each node's card goes in a picture of a network, and what is written on it."""

import colorsys
from collections import defaultdict
from dataclasses import dataclass
from html import escape

from rich.cells import cell_len

from upstartnet.explain.branches import Branches
from upstartnet.explain.wording import printable

# In pixels, for text of about 12.
CARD_WIDTH, CARD_HEIGHT, _ACROSS, DOWN, _MARGIN, _PADDING = 232, 78, 276, 92, 8, 14
INK, FAINT, RULE, LINK = "#1d2733", "#5f6c7b", "#d5dbe3", "#c3ccd7"
_CLASS_COLOURS = (
    *("#3d74b8", "#e2803a", "#3a9a78", "#c4506a", "#8465b5"),
    *("#b99a22", "#2fa3b8", "#96694f", "#d077b4", "#77913a"),
)


def line_colours(labels: list[int], n_classes: int) -> list[str]:
    """Each class's own colour, unless the classes are too many to tell apart that way."""
    are_few = n_classes <= len(_CLASS_COLOURS)
    return [class_colour(label if are_few else line) for line, label in enumerate(labels)]


def class_colour(label: int) -> str:
    """Past the palette's end, hues a golden angle apart."""
    if label < len(_CLASS_COLOURS):
        return _CLASS_COLOURS[label]
    parts = colorsys.hls_to_rgb(label * 0.382 % 1, (0.3, 0.44)[label % 2], 0.55)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)


@dataclass(frozen=True)
class Card:
    """One node. `x` and `y` are its top left corner, with `y` growing downwards."""

    node: int
    x: int
    y: int
    colour: str  # Of the class whose consultant it is.
    link: list[tuple[int, int]]  # From its parent, by two corners.
    thickness: float
    texts: list[tuple[str, int, int, float, str, int]]  # With x, y, size, colour and boldness.


def lay_out(branches: Branches) -> list[Card]:
    """Root first. Depth runs rightwards, and each card is as high as the links leave room."""
    cards = []
    free: dict[int, int] = defaultdict(int)  # The first empty line at each depth.
    pending = [(0, 0)]
    while pending:
        node, parent_line = pending.pop()
        depth = int(branches.wiring.depths[node])
        below = [other for other in branches.consultants(node) if other in branches.shown]
        line = max(parent_line, free[depth], free[depth + 1] if below else 0)
        free[depth] = line + 1
        x, y = _MARGIN + _ACROSS * depth, _MARGIN + DOWN * line
        left, end = x - _ACROSS + CARD_WIDTH, y + CARD_HEIGHT // 2
        start = end - DOWN * (line - parent_line)
        link = [(left, start), (left + 18, start), (left + 18, end), (x, end)]
        colour = class_colour(branches.checks(node)) if node else INK
        thickness = round(1.2 + 6 * float(branches.rows[node] / (branches.rows.max() or 1)), 1)
        cards.append(Card(node, x, y, colour, link, thickness, _texts(branches, node)))
        pending += [(other, line) for other in reversed(below)]
    return cards


def extent(cards: list[Card]) -> tuple[int, int]:
    """The picture's width and height."""
    right, bottom = max(card.x for card in cards), max(card.y for card in cards)
    return right + CARD_WIDTH + _MARGIN, bottom + CARD_HEIGHT + _MARGIN


def _texts(branches: Branches, node: int) -> list[tuple[str, int, int, float, str, int]]:
    hidden = branches.hidden_under(branches.consultants(node))  # Nodes below that are not drawn.
    title = _fitting(f"Node {node} · {_role(branches, node)}", 21 if hidden else 27, "checks ")
    details = zip(_details(branches, node), (53, 68), strict=False)
    return [
        (title, _PADDING, 19, 11.5, INK, 700),
        (_fitting(branches.training(node), 37, " errors"), _PADDING, 36, 10, FAINT, 400),
        *((_fitting(text, 34), _PADDING, y, 11, INK, 400) for text, y in details),
        *[(f"+{hidden:,}", CARD_WIDTH - 16 - 7 * len(f"{hidden:,}"), 19, 10, FAINT, 400)][:hidden],
    ]


def _role(branches: Branches, node: int) -> str:
    if node == 0:
        return "root"
    rules = branches.rules(branches.wiring.parents[node])
    if rules and branches.agree(rules):
        return "if so" if rules[0].branch == branches.wiring.callers[node] else "if not"
    return f"checks {branches.takes(node).removeprefix('predictions ')}"


def _details(branches: Branches, node: int) -> list[str]:
    if rules := branches.rules(node):
        if sum(len(condition.tests) for condition in rules[0].conditions) > 1:
            tested = dict.fromkeys(condition.column for condition in rules[0].conditions)
            names = (printable(branches.schema.columns[index].name) for index in tested)
            return ["a rule on", ", ".join(names)]
        first, *rest = branches.rule_lines(rules)
        test, _, said = first.rpartition(" then ")  # On one line, its number would be cut short.
        others = rest[0] if len(rest) == 1 else f"and {len(rest)} more rules"
        return [test, f"then {said}, {others}"] if rest else [first]
    return [printable(effect.name) for effect in branches.effects_at(node)[:2]] or ["no effects"]


def _fitting(text: str, letters: int, spare: str = "") -> str:
    """`text` cut to the room of so many narrow letters; the word `spare` goes first."""
    if cell_len(text) > letters:
        text = text.replace(spare, "", 1)
    longest = letters
    while cell_len(shown := printable(text, longest)) > letters:
        longest -= 1
    return shown


def network_svg(branches: Branches, linked: bool = False) -> str:
    """It needs no extra, and escapes all text. If `linked`, each card is a link to `#node-N`."""
    cards = lay_out(branches)
    width, height = extent(cards)
    links = [
        f'<polyline class="link" data-to="{card.node}" fill="none" stroke="{LINK}" '
        f'stroke-width="{card.thickness}" points="{" ".join(f"{x},{y}" for x, y in card.link)}"/>'
        for card in cards[1:]
    ]
    boxes = [_card_svg(card, linked) for card in cards]
    style = "font: 12px system-ui, sans-serif; max-width: none"
    return (
        f'<svg width="{width}" height="{height}" viewBox="0 0 {width} {height}" style="{style}" '
        f'stroke-linejoin="round">{"".join(links + boxes)}</svg>'
    )


def _card_svg(card: Card, linked: bool) -> str:
    tag, address = ("a", f' href="#node-{card.node}"') if linked else ("g", "")
    texts = "".join(
        f'<text x="{x}" y="{y}" font-size="{size}" fill="{colour}" font-weight="{weight}">'
        f"{escape(text)}</text>"
        for text, x, y, size, colour, weight in card.texts
    )
    return (
        f'<{tag} class="node" data-node="{card.node}"{address} '
        f'transform="translate({card.x},{card.y})"><rect class="box" width="{CARD_WIDTH}" '
        f'height="{CARD_HEIGHT}" rx="8" fill="#fff" stroke="{RULE}"/><rect y="10" '
        f'width="4" height="{CARD_HEIGHT - 20}" rx="2" fill="{card.colour}"/>{texts}</{tag}>'
    )
