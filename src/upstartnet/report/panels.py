"""What a click on a node opens: its terms or rules, and small charts of its curves."""

from dataclasses import dataclass

import numpy as np

from upstartnet.explain.branches import Branches, WeightedTerm
from upstartnet.explain.curves import Curve, node_curve
from upstartnet.explain.wording import position, printable

# A chart's points are whole numbers from 0 to this, in both directions.
CHART_UNITS = 400
_MOST_LINES = 4
_MOST_LEVELS = 6
_MOST_POINTS = 48
_DETAILED_NODES = 40  # The largest nodes get more terms and curves than the rest.


@dataclass(frozen=True)
class Chart:
    """A curve scaled for drawing, with heights that grow downwards."""

    name: str
    curve: Curve
    across: list[int]
    heights: list[list[int]]  # For each line.
    parent: list[int]  # The inherited part of a lone line; empty if there is none.
    zero: int
    ends: tuple[str, str]  # Of the column's range.


@dataclass(frozen=True)
class Panel:
    node: int
    rules: list[str]
    terms: list[WeightedTerm]
    charts: list[Chart]


def node_panels(branches: Branches) -> list[Panel]:
    by_size = sorted(branches.shown, key=lambda node: (-branches.rows[node], node))
    return [_panel(branches, node, rank < _DETAILED_NODES) for rank, node in enumerate(by_size)]


def _panel(branches: Branches, node: int, detailed: bool) -> Panel:
    if rules := branches.rules(node):
        return Panel(node, branches.rule_lines(rules)[: 100 if detailed else 12], [], [])
    curves = [
        node_curve(branches, node, index, _MOST_LINES, _MOST_LEVELS)
        for index in branches.leading_columns(node)[: 12 if node == 0 else 6 if detailed else 2]
    ]
    curves = [curve for curve in curves if not curve.is_flat]  # Some act only in products.
    sizes = [np.abs(part).max() for curve in curves for part in (curve.scores, curve.inherited)]
    reach = float(max(sizes, default=0)) or 1.0
    terms = branches.leading_terms(node, 60 if detailed else 8)
    return Panel(node, [], terms, [_chart(curve, reach) for curve in curves])


def _chart(curve: Curve, reach: float) -> Chart:
    """`reach` is the score at the upper edge."""
    column, places = curve.column, curve.places
    kept = np.unique(np.linspace(0, len(places) - 1, _MOST_POINTS).round().astype(np.int64))
    halves = np.nan_to_num(places[kept] / 2 - places[0] / 2)

    def heights(scores: np.ndarray) -> list:
        return np.rint(CHART_UNITS / 2 * (1 - scores[..., kept] / reach)).astype(int).tolist()

    lone = len(curve.labels) == 1 and curve.inherited.any()
    return Chart(
        name=printable(column.name, 40),
        curve=curve,
        across=np.rint(CHART_UNITS * (halves / (halves[-1] or 1))).astype(int).tolist(),
        heights=heights(curve.scores),
        parent=heights(curve.inherited[0]) if lone else [],
        zero=CHART_UNITS // 2,
        ends=(position(column, column.low, 3), position(column, column.high, 3)),
    )
