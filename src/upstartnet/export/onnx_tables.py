"""Curves, tables of levels and grids as ONNX operators. A value has a row for each table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from upstartnet.export.onnx_graph import DOUBLE, INT64, Graph
from upstartnet.export.plan import Node
from upstartnet.network.tables import CELL, DIFFERENCE, HOUR, RATIO, WEEKDAY, Axis, Quantity, Table

Own = Callable[[list[np.ndarray]], str]  # Takes an array for each node; gives the current one's.

_LAST_SECOND = 2.0**53


def count_below(g: Graph, points: str, first: Any, count: Any, longest: int, x: str) -> str:
    """How many of the `count` ascending `points` from `first` on are below `x`, by halving."""
    found, last = g("Expand", 0, g("Shape", x)), g("Sub", first, 1)
    for power in reversed(range(max(longest, 1).bit_length())):
        tried = g("Min", g("Add", found, 1 << power), count)
        found = g("Where", g("Less", g.take(points, g("Add", last, tried)), x), tried, found)
    return found


def table_scores(g: Graph, nodes: Sequence[Node], columns: list[int], own: Own, cells: str) -> str:
    """What the current node's tables add, with shape (tables, neurons, rows)."""
    idle = Axis(Quantity(columns[0]), np.zeros(1))  # No tensor may be empty.
    tables = [n.tables or (Table((idle,), np.zeros((len(n.labels), 2))),) for n in nodes]
    flat = [table for each in tables for table in each]
    ends = np.cumsum([len(each) for each in tables])[:-1]

    def field(values: Any) -> str:
        return g("Unsqueeze", own(np.split(np.asarray(values), ends)), [1])

    def locate(side: int) -> list[str]:
        axes = [(*table.axes, idle)[side] for table in flat]
        x = _quantities(g, [axis.quantity for axis in axes], columns, field, cells)
        return [g("Unsqueeze", part, [1]) for part in _locate(g, axes, field, x)]

    def mixed(low: str, high: str, fraction: str) -> str:
        return g("Add", low, g("Mul", fraction, g("Sub", high, low)))

    strides = [table.values[0, 0].size for table in flat]
    # The last slot is mixed, by a fraction of 0, with whatever follows it.
    values = g.constant(
        np.concatenate([*(t.values.ravel() for t in flat), [0] * max(strides), [0]])
    )
    planes = np.cumsum([0, *(plane.size for table in flat for plane in table.values)])[:-1]
    sizes = np.cumsum([sum(len(table.values) for table in each) for each in tables])[:-1]
    stride, (slot, fraction) = g("Unsqueeze", field(strides), [1]), locate(0)
    shape = g("Concat", g("Shape", stride, end=1), [-1, 1], axis=0)
    at = g("Add", g("Reshape", own(np.split(planes, sizes)), shape), g("Mul", slot, stride))
    if all(len(table.axes) == 1 for table in flat):
        return mixed(g.take(values, at), g.take(values, g("Add", at, 1)), fraction)
    is_grid = g("Unsqueeze", field([len(table.axes) == 2 for table in flat]), [1])
    across, share = locate(1)
    at = g("Add", at, g("Where", is_grid, across, 0))
    low, high = (
        mixed(g.take(values, row), g.take(values, g("Add", row, 1)), share)
        for row in (at, g("Add", at, stride))
    )
    return mixed(low, high, fraction)


def _locate(g: Graph, axes: list[Axis], field: Callable[[Any], str], x: str) -> tuple[str, str]:
    """`Axis.locate`."""

    def search(lists: list[np.ndarray]) -> tuple[str, str, str, str]:
        sizes = [len(each) for each in lists]
        points = g.constant(np.concatenate([[np.nan], *lists, [np.nan]]))
        first, count = field(np.cumsum([1, *sizes[:-1]])), field(sizes)
        below = count_below(g, points, first, count, max(sizes), x)
        return points, g("Add", first, below), below, count

    knots, at, below, n_knots = search([axis.knots for axis in axes])
    low, high = g.take(knots, g("Sub", at, 1)), g.take(knots, at)
    between = g("And", g("Greater", below, 0), g("Less", below, n_knots))
    fraction = g("Where", between, g("Div", g("Sub", x, low), g("Sub", high, low)), 0.0)
    slot = g("Max", g("Sub", below, 1), 0)
    if any(len(axis.exact) for axis in axes):
        exact, at, below, n_exact = search([axis.exact for axis in axes])
        found = g("And", g("Less", below, n_exact), g("Equal", g.take(exact, at), x))
        slot = g("Where", found, g("Add", n_knots, below), slot)
        fraction = g("Where", found, 0.0, fraction)
    return g("Where", g("IsNaN", x), field([axis.n_slots - 1 for axis in axes]), slot), fraction


def _quantities(
    g: Graph, read: list[Quantity], columns: list[int], field: Callable[[Any], str], cells: str
) -> str:
    def fetch(side: int) -> str:
        places = np.searchsorted(columns, [each.columns[side] for each in read])
        return g("Gather", cells, g("Squeeze", field(places), [1]))

    x = values = fetch(0)
    sources = np.array([each.source for each in read])
    for source in sorted({*sources.tolist()} - {CELL}):
        if source == DIFFERENCE:
            derived = g("Sub", x, fetch(-1))
        elif source == RATIO:
            other = fetch(-1)
            derived = g("Where", g("Equal", other, 0.0), np.nan, g("Div", x, other))
        else:
            derived = _date_part(g, source, x)
        values = g("Where", field(sources == source), derived, values)
    return values


def _date_part(g: Graph, source: int, x: str) -> str:
    def floored(value: str, divisor: int) -> str:
        return g("Div", g("Sub", value, g("Mod", value, divisor)), divisor)

    gap = g("IsNaN", x)
    held = g("Min", g("Max", g("Where", gap, 0.0, x), -_LAST_SECOND), _LAST_SECOND)
    seconds = g("Cast", g("Floor", held), to=INT64)
    if source == HOUR:
        part = g("Mod", floored(seconds, 3600), 24)
    elif source == WEEKDAY:
        part = g("Mod", g("Add", floored(seconds, 86_400), 3), 7)
    else:  # Count days in a cycle of 400 years that starts on 1 March.
        day = g("Mod", g("Add", floored(seconds, 86_400), 719_468), 146_097)
        leaps = g(
            "Add", g("Sub", g("Div", day, 1460), g("Div", day, 36_524)), g("Div", day, 146_096)
        )
        year = g("Div", g("Sub", day, leaps), 365)
        before = g("Sub", g("Add", g("Mul", year, 365), g("Div", year, 4)), g("Div", year, 100))
        months = (np.datetime64("2003-03-01") + np.arange(366)).astype("M8[M]").astype(int) % 12 + 1
        part = g.take(months, g("Sub", day, before))
    return g("Where", gap, np.nan, g("Cast", part, to=DOUBLE))
