"""Rows located on a node's axes, and the passes over them that training makes.

No matrix of rows by weights is needed: scoring looks tables up, and a gradient is a histogram.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from upstartnet.compiling import frozen, training_kernel
from upstartnet.model.axis import Axis
from upstartnet.model.kernels import (
    FIRST_AXIS,
    FIRST_SLOT,
    SECOND_AXIS,
    STRIDE,
    flatten_axes,
    lay_out,
    locate_rows,
)
from upstartnet.training.additive.effects import EffectStack

LANES = 8  # Several outputs are padded to a multiple of this, and summed in vector lanes.
_LOCATED_CELLS = 1 << 16  # At a time, so that they stay in the processor's cache.
_COPIES = 4  # Of a histogram, so that rows in one slot do not wait for each other.


def locate(
    matrix: np.ndarray, rows: np.ndarray, axes: Sequence[Axis]
) -> tuple[np.ndarray, np.ndarray]:
    """The slot and the fraction of each of `rows` on each axis, with shape `(axes, rows)`."""
    flat, step = flatten_axes(axes), max(_LOCATED_CELLS // max(len(axes), 1), 64)
    slots = np.empty((len(axes), len(rows)), np.uint16)
    fractions = np.empty((len(axes), len(rows)), np.float32)
    some_slots, some_fractions = np.empty((len(axes), step), np.int64), np.empty((len(axes), step))
    for start in range(0, len(rows), step):
        some = frozen(rows[start : start + step])
        locate_rows(frozen(matrix), some, *flat, some_slots, some_fractions)
        slots[:, start : start + step] = some_slots[:, : len(some)]
        fractions[:, start : start + step] = some_fractions[:, : len(some)]
    return slots, fractions


class LocatedRows:
    """Some rows of a matrix, each located on an axis only once."""

    def __init__(self, matrix: np.ndarray, rows: np.ndarray) -> None:
        self.matrix, self.rows = matrix, rows
        self._places: dict[tuple, tuple[np.ndarray, np.ndarray]] = {}

    def on(self, axes: Sequence[Axis]) -> list[tuple[np.ndarray, np.ndarray]]:
        """The slots and fractions for each of `axes`."""
        new = {axis.key: axis for axis in axes if axis.key not in self._places}
        if new:
            places = zip(*locate(self.matrix, self.rows, list(new.values())), strict=True)
            self._places.update(zip(new, places, strict=True))
        return [self._places[axis.key] for axis in axes]

    def nearest(self, axes: Sequence[Axis]) -> np.ndarray:
        """With shape `(axes, rows)`."""
        return np.array([slots + (fractions > 0.5) for slots, fractions in self.on(axes)])

    def design(self, stack: EffectStack) -> "Design":
        slots, fractions = zip(*self.on(stack.axes), strict=True)
        return Design(stack.layout, stack.n_slots, np.array(slots), np.array(fractions))

    def totals(self, effects: Sequence[tuple[Axis, ...]], amounts: np.ndarray) -> list[np.ndarray]:
        """For each of some effects' axes: `amounts` summed by the slot that is nearest to a row."""
        axes, layout, n_slots = lay_out(effects)
        nearest = self.nearest(axes)
        design = Design(layout, n_slots, nearest, np.zeros(nearest.shape, np.float32))
        sums, sizes = design.histogram(amounts), [prod(a.n_slots for a in axes) for axes in effects]
        return np.split(sums, np.cumsum(sizes))[:-1]


class Design:
    """The linear map from the slots of a stack's tables to the scores of some rows."""

    def __init__(
        self, layout: np.ndarray, n_slots: int, slots: np.ndarray, fractions: np.ndarray
    ) -> None:
        self._located = frozen(slots), frozen(fractions), layout
        self._n_slots, self.n_rows = n_slots, slots.shape[1]

    @classmethod
    def of(cls, stack: EffectStack, matrix: np.ndarray, rows: np.ndarray) -> "Design":
        return cls(stack.layout, stack.n_slots, *locate(matrix, rows, stack.axes))

    def scores(self, tables: np.ndarray, span: slice = slice(None)) -> np.ndarray:
        """The sum of the tables for a span of the rows, with shape `(rows, outputs)`."""
        start, stop, _ = span.indices(self.n_rows)
        n_outputs = tables.shape[1]
        if n_outputs == 1:
            scores = np.zeros(stop - start, np.float32)
            look_up(*self._located, start, tables.ravel(), scores)
            return scores[:, None]
        from upstartnet.training.additive.lanes import mix_lanes  # It imports Numba.

        tables = _padded(tables)
        scores = np.zeros((stop - start, tables.shape[1]), np.float32)
        mix_lanes(*self._located, start, tables, scores, False)
        return scores[:, :n_outputs]

    def histogram(self, amounts: np.ndarray, span: slice = slice(None)) -> np.ndarray:
        """The transpose of `scores`: each row's `amounts`, shared among the slots that it mixes."""
        start, n_outputs = span.start or 0, amounts.shape[1]
        if n_outputs == 1:
            sums = np.zeros((_COPIES, self._n_slots), np.float32)
            sum_by_slot(*self._located, start, frozen(amounts.ravel(), np.float32), sums)
            return sums.sum(axis=0)[:, None]
        from upstartnet.training.additive.lanes import mix_lanes

        amounts = _padded(amounts)
        sums = np.zeros((self._n_slots, amounts.shape[1]), np.float32)
        mix_lanes(*self._located, start, sums, amounts, True)
        return sums[:, :n_outputs]

    def dense(self, shapes: "DenseShapes", rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """The value of each shape on each of `rows`, times that row's factor."""
        dense = np.empty((len(rows), shapes.widths.sum()), np.float32)
        scaled = frozen(rows), frozen(factors, np.float32)
        fill_dense(*self._located, *scaled, shapes.values, shapes.starts, shapes.widths, dense)
        return dense


class DenseShapes:
    """The shapes of some of a stack's weights, as flat arrays."""

    def __init__(self, stack: EffectStack, chosen: np.ndarray) -> None:
        blocks = []
        ends = np.searchsorted(chosen, [span.stop for span in stack.weight_spans])
        for effect, span, weights in zip(
            stack.effects, stack.weight_spans, np.split(chosen, ends[:-1]), strict=True
        ):
            blocks.append(effect.columns(weights - span.start))
        self.widths = np.array([block.shape[1] for block in blocks])
        self.starts = np.cumsum([0] + [block.size for block in blocks])
        # The last slot is mixed, by a fraction of 0, with whatever follows it.
        spare = np.zeros(((stack.layout[:, STRIDE] + 1) * self.widths).max(), np.float32)
        self.values = np.concatenate([*(block.ravel() for block in blocks), spare])


def _padded(array: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(array), -(-array.shape[1] // LANES) * LANES), np.float32)
    padded[:, : array.shape[1]] = array
    return padded


@training_kernel
def look_up(
    slots: np.ndarray,
    fractions: np.ndarray,
    layout: np.ndarray,
    start: int,
    tables: np.ndarray,
    scores: np.ndarray,
) -> None:
    one = np.uint64(1)  # Unsigned indices spare the test for wrapping around.
    for effect in layout:
        table, stride = tables[effect[FIRST_SLOT] :], np.uint64(effect[STRIDE])
        first = slots[effect[FIRST_AXIS], start:]
        along_first = fractions[effect[FIRST_AXIS], start:]
        if effect[SECOND_AXIS] < 0:
            for i in range(len(scores)):
                at = np.uint64(first[i])
                scores[i] += table[at] + along_first[i] * (table[at + one] - table[at])
            continue
        second = slots[effect[SECOND_AXIS], start:]
        along_second = fractions[effect[SECOND_AXIS], start:]
        for i in range(len(scores)):
            at = np.uint64(first[i]) * stride + np.uint64(second[i])
            low = table[at] + along_second[i] * (table[at + one] - table[at])
            at += stride
            high = table[at] + along_second[i] * (table[at + one] - table[at])
            scores[i] += low + along_first[i] * (high - low)


@training_kernel
def sum_by_slot(
    slots: np.ndarray,
    fractions: np.ndarray,
    layout: np.ndarray,
    start: int,
    amounts: np.ndarray,
    sums: np.ndarray,
) -> None:
    one = np.uint64(1)
    for effect in layout:
        origin, stride = np.uint64(effect[FIRST_SLOT]), np.uint64(effect[STRIDE])
        first = slots[effect[FIRST_AXIS], start:]
        along_first = fractions[effect[FIRST_AXIS], start:]
        if effect[SECOND_AXIS] < 0:
            for i in range(len(amounts)):
                copy, at = i & (_COPIES - 1), origin + np.uint64(first[i])
                high = amounts[i] * along_first[i]
                sums[copy, at] += amounts[i] - high
                sums[copy, at + one] += high
            continue
        second = slots[effect[SECOND_AXIS], start:]
        along_second = fractions[effect[SECOND_AXIS], start:]
        for i in range(len(amounts)):
            copy = i & (_COPIES - 1)
            at = origin + np.uint64(first[i]) * stride + np.uint64(second[i])
            high = amounts[i] * along_first[i]
            low, along = amounts[i] - high, along_second[i]
            sums[copy, at] += low - low * along
            sums[copy, at + one] += low * along
            sums[copy, at + stride] += high - high * along
            sums[copy, at + stride + one] += high * along


@training_kernel
def fill_dense(
    slots: np.ndarray,
    fractions: np.ndarray,
    layout: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    widths: np.ndarray,
    dense: np.ndarray,
) -> None:
    column = np.uint64(0)
    for index in range(len(layout)):
        a = layout[index, FIRST_AXIS]
        b = layout[index, SECOND_AXIS]
        width = np.uint64(widths[index])
        stride = np.uint64(layout[index, STRIDE]) * width
        for i in range(len(rows) if width else 0):
            at = np.uint64(starts[index]) + np.uint64(slots[a, rows[i]]) * stride
            high = factors[i] * fractions[a, rows[i]]
            low = factors[i] - high
            if b < 0:
                for j in range(width):
                    dense[i, column + j] = low * values[at + j] + high * values[at + width + j]
                continue
            at += np.uint64(slots[b, rows[i]]) * width
            along = fractions[b, rows[i]]
            for j in range(width):
                near = low * values[at + j] + high * values[at + stride + j]
                far = low * values[at + width + j] + high * values[at + stride + width + j]
                dense[i, column + j] = near + along * (far - near)
        column += width
