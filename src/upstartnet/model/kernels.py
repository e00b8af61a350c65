"""`Effect.scores` for all of a node's effects at once, compiled, and with the same bits.

Nothing here checks bounds, so a model from a file is checked first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.model.axis import (
    CELL,
    DIFFERENCE,
    FARTHEST_FRACTION,
    HOUR,
    LAST_SECOND,
    RATIO,
    WEEKDAY,
    Axis,
)
from upstartnet.model.effect import Effect

_STRIP_ROWS = 128  # So few rows stay in the processor's cache for all the axes.
_MOST_COUNTED = 48  # Up to so many points, counting in vector lanes beats searching.
# The columns of `FlatEffects.axes`, and of `FlatEffects.layout`.
_SOURCE, _COLUMN, _OTHER, _FIRST_POINT, _N_KNOTS, _N_CODES, _RUNS_ON = range(7)
FIRST_AXIS, SECOND_AXIS, STRIDE, FIRST_SLOT = range(4)


class FlatEffects(NamedTuple):
    axes: np.ndarray  # A row for each distinct axis.
    points: np.ndarray  # Each one's knots, then its codes.
    layout: np.ndarray  # A row for each effect; a curve's second axis is -1.
    values: np.ndarray  # (slots of all effects, outputs).


def flatten_axes(axes: Sequence[Axis]) -> tuple[np.ndarray, np.ndarray]:
    records, points, n_points = [], [np.zeros(0)], 0
    for axis in axes:
        read = axis.quantity
        sizes = len(axis.knots), len(axis.codes)
        records.append((read.source, read.column, read.other, n_points, *sizes, axis.runs_on))
        points += [axis.knots, axis.codes]
        n_points += sum(sizes)
    return frozen(np.array(records, np.int64).reshape(-1, 7)), frozen(np.concatenate(points))


def lay_out(effects: Sequence[tuple[Axis, ...]]) -> tuple[list[Axis], np.ndarray, int]:
    """The distinct axes of some effects, their layout, and how many slots to make room for."""
    distinct = {axis.key: axis for axes in effects for axis in axes}
    places = {key: place for place, key in enumerate(distinct)}
    layout, n_slots = np.zeros((len(effects), 4), np.int64), 0
    for index, axes in enumerate(effects):
        second = places[axes[1].key] if len(axes) == 2 else -1
        stride = axes[1].n_slots if len(axes) == 2 else 1
        layout[index] = places[axes[0].key], second, stride, n_slots
        n_slots += axes[0].n_slots * stride
    # The last slot is mixed, by a fraction of 0, with whatever follows it.
    spare = int(layout[:, STRIDE].max(initial=0)) + 1
    return list(distinct.values()), frozen(layout), n_slots + spare


def flatten(effects: Sequence[Effect], n_outputs: int) -> FlatEffects:
    axes, layout, n_slots = lay_out([effect.axes for effect in effects])
    values = np.zeros((n_slots, n_outputs))
    for effect, first in zip(effects, layout[:, FIRST_SLOT], strict=True):
        table = effect.values.reshape(-1, n_outputs)
        values[first : first + len(table)] = table
    return FlatEffects(*flatten_axes(axes), layout, frozen(values))


@kernel
def _derived(source: int, cell: float, other: float) -> float:
    """`Quantity.read`, for one that is not a plain cell."""
    if source == DIFFERENCE:
        return cell - other
    if source == RATIO:
        return np.nan if other == 0.0 else cell / other
    if cell != cell:
        return cell
    seconds = np.int64(np.floor(min(max(cell, -LAST_SECOND), LAST_SECOND)))
    if source == HOUR:
        return float(seconds // 3600 % 24)
    if source == WEEKDAY:
        return float((seconds // 86_400 + 3) % 7)
    day = (seconds // 86_400 + 719_468) % 146_097  # Of a 400-year cycle that starts on 1 March.
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    return float(((5 * day + 2) // 153 + 2) % 12 + 1)


@kernel
def _count_below(cells: np.ndarray, points: np.ndarray, counts: np.ndarray) -> None:
    """How many of the ascending `points` lie below each cell."""
    for i in range(len(cells)):
        counts[i] = 0
    size = len(points)
    while size > _MOST_COUNTED or 1 < size < len(points):
        half = size >> 1
        for i in range(len(cells)):  # Unsigned indices spare the test for wrapping around.
            counts[i] += half if points[np.uint64(counts[i] + half - 1)] < cells[i] else 0
        size -= half
    if size < len(points):
        for i in range(len(cells)):
            counts[i] += points[np.uint64(counts[i])] < cells[i]
        return
    for point in points:
        for i in range(len(cells)):
            counts[i] += point < cells[i]


@kernel
def locate_rows(
    matrix: np.ndarray,
    rows: np.ndarray,
    axes: np.ndarray,
    points: np.ndarray,
    slots: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """`Axis.locate` for each of `rows` on each axis, into `slots[axis, row]` and `fractions`."""
    count = len(rows)
    cells, below = np.empty(count), np.empty(count, np.int64)
    for place in range(len(axes)):
        axis, slot, fraction = axes[place], slots[place], fractions[place]
        n_knots, n_codes, column = axis[_N_KNOTS], axis[_N_CODES], np.uint64(axis[_COLUMN])
        knots = points[axis[_FIRST_POINT] :][:n_knots]
        codes = points[axis[_FIRST_POINT] + n_knots :][:n_codes]
        for i in range(count):
            cells[i] = matrix[np.uint64(rows[i]), column]
        for i in range(count if axis[_SOURCE] != CELL else 0):
            cells[i] = _derived(axis[_SOURCE], cells[i], matrix[rows[i], axis[_OTHER]])

        _count_below(cells, knots, below)
        inset = 1 if axis[_RUNS_ON] and n_knots > 1 else 0
        for i in range(count):
            n_below = min(max(below[i], inset), n_knots - inset)
            low, high = np.uint64(max(n_below - 1, 0)), np.uint64(min(n_below, n_knots - 1))
            share = (cells[i] - knots[low]) / (knots[high] - knots[low])
            share = min(max(share, -FARTHEST_FRACTION), FARTHEST_FRACTION)
            is_gap = cells[i] != cells[i]
            slot[i] = n_knots + n_codes if is_gap else np.int64(low)
            fraction[i] = 0.0 if is_gap | (low == high) else share
        if not n_codes:
            continue
        _count_below(cells, codes, below)
        for i in range(count):
            nearest = min(below[i], n_codes - 1)
            is_code = codes[np.uint64(nearest)] == cells[i]
            slot[i] = n_knots + nearest if is_code else slot[i]
            fraction[i] = 0.0 if is_code else fraction[i]


@kernel
def add_effects(
    matrix: np.ndarray,
    rows: np.ndarray,
    axes: np.ndarray,
    points: np.ndarray,
    layout: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add each effect in turn to `scores`, which has a row for each of `rows`."""
    strip = min(_STRIP_ROWS, len(rows))
    slots, fractions = np.empty((len(axes), strip), np.int64), np.empty((len(axes), strip))
    for start in range(0, len(rows), _STRIP_ROWS):
        locate_rows(matrix, rows[start : start + strip], axes, points, slots, fractions)
        if scores.shape[1] == 1:
            _add_to_one(
                slots,
                fractions,
                layout,
                values.reshape(-1),
                scores.reshape(-1)[start : start + strip],
            )
        else:
            _add_to_several(slots, fractions, layout, values, scores[start : start + strip])


@kernel
def _add_to_one(
    slots: np.ndarray,
    fractions: np.ndarray,
    layout: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
) -> None:
    one = np.uint64(1)
    for effect in layout:
        a, b, stride = effect[FIRST_AXIS], effect[SECOND_AXIS], effect[STRIDE]
        table = values[effect[FIRST_SLOT] :]
        if b < 0:
            for i in range(len(scores)):
                at = np.uint64(slots[a, i])
                scores[i] += table[at] + fractions[a, i] * (table[at + one] - table[at])
            continue
        for i in range(len(scores)):
            at = np.uint64(slots[a, i] * stride + slots[b, i])
            low = table[at] + fractions[b, i] * (table[at + one] - table[at])
            at += np.uint64(stride)
            high = table[at] + fractions[b, i] * (table[at + one] - table[at])
            scores[i] += low + fractions[a, i] * (high - low)


@kernel
def _add_to_several(
    slots: np.ndarray,
    fractions: np.ndarray,
    layout: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The same, with a slot's outputs together, as they lie in memory."""
    one, n_outputs = np.uint64(1), scores.shape[1]
    for effect in layout:
        a, b, stride = effect[FIRST_AXIS], effect[SECOND_AXIS], effect[STRIDE]
        for i in range(len(scores)):
            at, along_first = np.uint64(effect[FIRST_SLOT] + slots[a, i] * stride), fractions[a, i]
            if b < 0:
                for k in range(n_outputs):
                    scores[i, k] += values[at, k] + along_first * (
                        values[at + one, k] - values[at, k]
                    )
                continue
            at, along_second = at + np.uint64(slots[b, i]), fractions[b, i]
            up = at + np.uint64(stride)
            for k in range(n_outputs):
                low = values[at, k] + along_second * (values[at + one, k] - values[at, k])
                high = values[up, k] + along_second * (values[up + one, k] - values[up, k])
                scores[i, k] += low + along_first * (high - low)
