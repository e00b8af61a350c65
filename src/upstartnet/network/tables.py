"""Effects that are looked up: a curve, a table of levels, or a grid over two axes."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

# What an axis reads: a cell, two cells combined, or a part of a date (Unix seconds, so UTC).
CELL, DIFFERENCE, RATIO, HOUR, WEEKDAY, MONTH = range(6)
_LAST_SECOND = 2.0**53  # A date is held within this, so that its parts are exact.


@dataclass(frozen=True, order=True)
class Quantity:
    """A number that is read from a row; NaN if a cell that it needs is a gap.

    DIFFERENCE is `column - other`. RATIO is `column / other`, and a gap where `other` is 0.
    HOUR runs from 0 to 23, WEEKDAY from 0 (Monday) to 6, and MONTH from 1 to 12.
    """

    column: int
    source: int = CELL
    other: int = -1

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,) if self.other < 0 else (self.column, self.other)

    def read(self, matrix: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        cells = matrix[rows, self.column]
        if self.source == CELL:
            return cells
        with np.errstate(all="ignore"):
            if self.source in (DIFFERENCE, RATIO):
                others = matrix[rows, self.other]
                if self.source == DIFFERENCE:
                    return cells - others
                return np.where(others == 0, np.nan, cells / others)
        gaps = np.isnan(cells)
        seconds = np.floor(np.where(gaps, 0, cells).clip(-_LAST_SECOND, _LAST_SECOND))
        days, within_day = np.divmod(seconds.astype(np.int64), 86_400)
        if self.source == MONTH:
            parts = days.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12 + 1
        else:
            parts = within_day // 3600 if self.source == HOUR else (days + 3) % 7
        return np.where(gaps, np.nan, parts)


@dataclass(frozen=True, eq=False)
class Axis:
    """Slots for a quantity: one for each knot, then one for each exact value, and last a gap's.

    A value that is not exact lies between two knots and mixes their slots linearly; beyond the
    ends it takes the end's. A knot that stands twice is a jump: the first slot holds up to and
    including it. A category's exact values are level codes, and its one knot takes all others.
    """

    quantity: Quantity
    knots: np.ndarray  # Ascending; at least one.
    exact: np.ndarray = field(default_factory=lambda: np.zeros(0))  # Strictly ascending.
    shares: np.ndarray = field(default_factory=lambda: np.zeros(0))  # Of the node's training rows.

    @cached_property
    def n_slots(self) -> int:
        return len(self.knots) + len(self.exact) + 1

    def locate(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each value's slot, and how far it lies towards the next, from 0 to 1."""
        knots = self.knots
        below = np.searchsorted(knots, values)
        slots, between = np.maximum(below - 1, 0), (below > 0) & (below < len(knots))
        if len(self.exact):
            places = np.searchsorted(self.exact, values).clip(max=len(self.exact) - 1)
            is_exact = self.exact[places] == values
            slots, between = np.where(is_exact, len(knots) + places, slots), between & ~is_exact
        slots[np.isnan(values)] = self.n_slots - 1
        fractions, low = np.zeros(len(values)), slots[between]
        fractions[between] = (values[between] - knots[low]) / (knots[low + 1] - knots[low])
        return slots, fractions

    def increments(self, values: np.ndarray) -> np.ndarray:
        """Weights that spell `values`, whose last dimension is the slots, as a sum of terms.

        The first is a constant. Each later knot has a ramp from the knot before (a step, if they
        are equal), which is 0 at a gap. An exact value and the gap each have a 0/1 term.
        """
        n_knots = len(self.knots)
        slots, fractions = Axis(self.quantity, self.knots).locate(self.exact)
        on_curve = mixed(values[..., slots], values[..., slots + 1], fractions)
        rises, own = np.diff(values[..., :n_knots], prepend=0), values[..., n_knots:-1] - on_curve
        return np.concatenate([rises, own, values[..., -1:] - values[..., :1]], axis=-1)


def mixed(low: np.ndarray, high: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The one formula by which slots are mixed, so that every route gives the same bits."""
    return low + fractions * (high - low)


@dataclass(frozen=True, eq=False)
class Table:
    """What one or two axes add to each neuron's score. A grid mixes along its second axis first."""

    axes: tuple[Axis, ...]
    values: np.ndarray  # (neurons, slots) or (neurons, slots, slots).

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return tuple(axis.quantity for axis in self.axes)

    def scores(self, matrix: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """With shape `(rows, neurons)`."""
        return self.at(*(axis.quantity.read(matrix, rows) for axis in self.axes))

    def at(self, *quantities: np.ndarray) -> np.ndarray:
        """The scores where the axes' quantities have these values."""
        values = np.moveaxis(self.values, 0, -1)
        values = np.pad(values, [(0, 1)] * len(self.axes) + [(0, 0)])
        (i, f), *second = (a.locate(q) for a, q in zip(self.axes, quantities, strict=True))
        if not second:
            return mixed(values[i], values[i + 1], f[:, None])
        j, g = second[0]
        low, high = (mixed(values[k, j], values[k, j + 1], g[:, None]) for k in (i, i + 1))
        return mixed(low, high, f[:, None])

    @cached_property
    def increments(self) -> np.ndarray:
        """`values` spelled along every axis by `Axis.increments`; a grid's terms are products."""
        spelled = self.axes[-1].increments(self.values)
        if len(self.axes) == 2:
            spelled = self.axes[0].increments(spelled.swapaxes(1, 2)).swapaxes(1, 2)
        # What rounding leaves of a flat stretch is no weight.
        return np.where(np.abs(spelled) > 1e-12 * np.abs(self.values).max(), spelled, 0.0)

    @property
    def n_weights(self) -> int:
        """The non-zero increments, the constant aside."""
        return int(np.count_nonzero(self.increments.reshape(len(self.values), -1)[:, 1:]))
