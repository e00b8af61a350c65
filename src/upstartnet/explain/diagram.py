"""Where each node's card goes in a picture of a network, and what is written on it."""

import colorsys
from collections import defaultdict
from dataclasses import dataclass

from rich.cells import cell_len

from upstartnet.explain.branches import Branches
from upstartnet.explain.wording import printable

# In pixels, for text of about 12.
CARD_WIDTH, CARD_HEIGHT, ACROSS, DOWN, MARGIN, PADDING = 232, 78, 276, 92, 8, 14
BASELINES = (19, 36, 53, 68)
_CARD_LETTERS = 34
INK, FAINT, RULE, LINK = "#1d2733", "#5f6c7b", "#d5dbe3", "#c3ccd7"
_CLASS_COLOURS = (
    *("#3d74b8", "#e2803a", "#3a9a78", "#c4506a", "#8465b5"),
    *("#b99a22", "#2fa3b8", "#96694f", "#d077b4", "#77913a"),
)


def line_colours(labels: list[int], n_classes: int) -> list[str]:
    """Each class's own colour, unless the classes are too many to tell apart that way."""
    own = n_classes <= len(_CLASS_COLOURS)
    return [class_colour(label if own else line) for line, label in enumerate(labels)]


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
    parent: int  # -1 for the root.
    x: int
    y: int
    colour: str  # Of the class whose consultant it is.
    thickness: float  # Of the link from its parent.
    title: str
    record: str
    details: list[str]
    hidden: str  # How many nodes below it are left out, if any.


def lay_out(branches: Branches) -> dict[int, Card]:
    """Cards by node. Depth runs rightwards, and each card is as high as the links leave room."""
    cards = {}
    free: dict[int, int] = defaultdict(int)  # The first empty line at each depth.
    pending = [(0, 0)]
    while pending:
        node, parent_line = pending.pop()
        depth = int(branches.network.depths[node])
        below = [other for other in branches.consultants(node) if other in branches.shown]
        line = max(parent_line, free[depth], free[depth + 1] if below else 0)
        free[depth] = line + 1
        cards[node] = _card(branches, node, line)
        pending += [(other, line) for other in reversed(below)]
    return cards


def extent(cards: dict[int, Card]) -> tuple[int, int]:
    """The picture's width and height."""
    return (
        max(card.x for card in cards.values()) + CARD_WIDTH + MARGIN,
        max(card.y for card in cards.values()) + CARD_HEIGHT + MARGIN,
    )


def link(parent: Card, card: Card) -> list[tuple[float, float]]:
    """A start, two rounded corners of three points each, and an end."""
    left, right = parent.x + CARD_WIDTH, card.x
    top, bottom = parent.y + CARD_HEIGHT / 2, card.y + CARD_HEIGHT / 2
    middle, bend = (left + right) / 2 - 4, min(14.0, (bottom - top) / 2)
    return [
        (left, top),
        *((middle - bend, top), (middle, top), (middle, top + bend)),
        *((middle, bottom - bend), (middle, bottom), (middle + bend, bottom)),
        (right, bottom),
    ]


def _card(branches: Branches, node: int, line: int) -> Card:
    hidden = branches.hidden_under(branches.consultants(node))
    title = f"Node {node} · {_role(branches, node)}"
    return Card(
        node=node,
        parent=int(branches.network.parents[node]),
        x=MARGIN + ACROSS * int(branches.network.depths[node]),
        y=MARGIN + DOWN * line,
        colour=class_colour(branches.checks(node)) if node else INK,
        thickness=round(1.2 + 6 * float(branches.rows[node] / (branches.rows.max() or 1)), 1),
        title=_fitting(title, 22 if hidden else 27, spare="checks "),
        record=_fitting(branches.training(node), 37, spare=" errors"),
        details=[_fitting(text, _CARD_LETTERS) for text in _details(branches, node)],
        hidden=f"+{hidden:,}" if hidden else "",
    )


def _role(branches: Branches, node: int) -> str:
    if node == 0:
        return "root"
    rules = branches.rules(branches.network.parents[node])
    if rules and branches.agree(rules):
        return "if so" if rules[0].neuron == branches.network.callers[node] else "if not"
    return f"checks {branches.takes(node).removeprefix('predictions ')}"


def _details(branches: Branches, node: int) -> list[str]:
    if rules := branches.rules(node):
        if sum(len(each.factors) for each in rules[0].conditions) > 1:
            tested = dict.fromkeys(each.column for each in rules[0].conditions)
            names = (printable(branches.schema.columns[index].name) for index in tested)
            return ["a rule on", ", ".join(names)]
        lines = branches.rule_lines(rules)
        return lines if len(lines) <= 2 else [lines[0], f"and {len(lines) - 1} more rules"]
    columns = [printable(branches.schema.columns[i].name) for i in branches.leading_columns(node)]
    return columns[:2] or ["no terms"]


def _fitting(text: str, letters: int, spare: str = "") -> str:
    """`text` cut to the room of so many narrow letters; the word `spare` goes first."""
    if cell_len(text) > letters:
        text = text.replace(spare, "", 1)
    longest = letters
    while cell_len(shown := printable(text, longest)) > letters:
        longest -= 1
    return shown
