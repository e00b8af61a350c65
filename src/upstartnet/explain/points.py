"""The points at which an axis is told: its knots, bands or levels, then its codes and the gap."""

from dataclasses import dataclass

import numpy as np

from upstartnet.explain.names import as_column, named_values, unit_of
from upstartnet.explain.wording import ALL_DIGITS, position
from upstartnet.model.axis import Axis
from upstartnet.model.effect import Effect
from upstartnet.table.schema import Column, Schema

MISSING, ANY_OTHER = "(missing)", "(any other level)"
_KNOT_DIGITS = 5
_Point = tuple[float, str, list[int]]  # A value of the quantity, its name, and its slots.


@dataclass(frozen=True)
class Points:
    """The first `n_places` lie on the column's scale, ascending; the others have only names."""

    column: Column
    cells: np.ndarray  # The value of the axis's quantity at each.
    names: list[str]
    members: list[list[int]]  # The slots whose rows each one counts.
    n_places: int
    n_bands: int  # So many of the first are bands, which are steps from one to the next.

    def totals(self, by_slot: np.ndarray, side: int = 0) -> np.ndarray:
        return np.stack([by_slot.take(slots, side).sum(side) for slots in self.members], side)


def had_gaps(effect: Effect, side: int, schema: Schema) -> bool:
    """Whether training had any on an axis. A ratio has one where it divides by 0."""
    quantity = effect.quantities[side]
    if any(schema.columns[index].gaps for index in quantity.columns):
        return True
    return quantity.other >= 0 and (not effect.tally or effect.tally.rows.take(-1, side).any())


def points_of(effect: Effect, side: int, schema: Schema) -> Points:
    """The table is straight between two places, and each slot belongs to one point."""
    axis = effect.axes[side]
    column, unit = as_column(axis, schema), unit_of(axis.quantity, schema)
    n_knots, n_places, n_bands = len(axis.knots), 0, 0
    if names := named_values(axis.quantity, schema):
        points = _levels(axis, names, column.kind == "category")
        is_smooth = n_knots > 1 and np.diff(axis.knots).all() and not len(axis.codes)
        if is_smooth and column.kind != "category" and not all(slots for _, _, slots in points):
            # A curve runs through the names, and only its knots have rows of their own.
            points = [p for p in points if p[2] or p is points[0] or p is points[-1]]
            n_places = len(points)
    else:
        codes = [
            (code, position(column, code / unit), [slot])
            for slot, code in enumerate(axis.codes.tolist(), n_knots)
        ]
        if is_banded(axis.knots, np.moveaxis(effect.values, side, 0)[:n_knots]):
            points = _bands(axis, column, unit)
            n_bands = len(points)
        else:
            points = _knots(axis, column, unit)
            inner = [code for code in codes if axis.knots[0] <= code[0] <= axis.knots[-1]]
            codes = [code for code in codes if not axis.knots[0] <= code[0] <= axis.knots[-1]]
            points = sorted(points + inner, key=lambda point: point[0])
            n_places = len(points)
        points += codes
    cells, texts, members = zip(*points, (np.nan, MISSING, [axis.n_slots - 1]), strict=True)
    return Points(column, np.array(cells, float), list(texts), list(members), n_places, n_bands)


def _levels(axis: Axis, names: dict[int, str], is_category: bool) -> list[_Point]:
    n_knots = len(axis.knots)
    if is_category and n_knots == 1:
        levels = [(code, names[int(code)], [slot]) for slot, code in enumerate(axis.codes, 1)]
        return [*levels, (-1.0, ANY_OTHER, [0])]
    values = np.array(list(names), float)
    # A slot's rows are counted at the first value that falls in it, or else at the nearest.
    falls = axis.nearest(values)
    owners = [
        np.lexsort((np.abs(values - place), falls != slot))[0]
        for slot, place in enumerate([*axis.knots, *axis.codes])
    ]
    members = [np.flatnonzero(np.equal(owners, place)).tolist() for place in range(len(values))]
    return list(zip(values.tolist(), names.values(), members, strict=True))


def is_banded(knots: np.ndarray, table: np.ndarray) -> bool:
    are_steps = len(knots) % 2 == 0 and (knots[::2] == knots[1::2]).all()
    return len(knots) == 1 or bool(are_steps and (table[1:-1:2] == table[2::2]).all())


def _bands(axis: Axis, column: Column, unit: float) -> list[_Point]:
    """The edges are exact, since a person must put a row in the band that the model does."""
    edges, points = axis.knots[1::2].tolist(), []
    for band, (low, high) in enumerate(zip([None, *edges], [*edges, None], strict=True)):
        ends = ("over", low), ("up to", high)
        limits = [f"{word} {position(column, end / unit)}" for word, end in ends if end is not None]
        slots = [slot for slot in (2 * band - 1, 2 * band) if 0 <= slot < len(axis.knots)]
        cell = np.nextafter(axis.knots[slots[0]], -np.inf if low is None else np.inf)
        points.append((cell, ", ".join(limits) or "any value", slots))
    return points


def _knots(axis: Axis, column: Column, unit: float) -> list[_Point]:
    """With the ends of the training range, where those lie beyond the knots and are no codes."""
    knots, points = axis.knots.tolist(), []
    for slot, knot in enumerate(knots):
        is_over, is_step = slot > 0 and knots[slot - 1] == knot, knots.count(knot) > 1
        name = position(column, knot / unit, ALL_DIGITS if is_step else _KNOT_DIGITS)
        if is_over:
            points.append((np.nextafter(knot, np.inf), f"over {name}", [slot]))
        elif knot in axis.codes:  # The value itself stands apart from the curve.
            points.append((np.nextafter(knot, -np.inf), f"near {name}", [slot]))
        else:
            points.append((knot, name, [slot]))
    for end in (column.low, column.high) if unit == 1 else ():
        if not knots[0] <= end <= knots[-1] and end not in axis.codes:
            points.append((end, position(column, end, _KNOT_DIGITS), []))
    return points
