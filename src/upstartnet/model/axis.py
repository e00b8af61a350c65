"""Where a row falls in a table: the quantity that is read from it, and the slots for that."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

# What an axis reads: a cell, two cells combined, or a part of a date (Unix seconds, so UTC).
CELL, DIFFERENCE, RATIO, HOUR, WEEKDAY, MONTH = range(6)
LAST_SECOND = 2.0**53  # A date is held within this, so that its parts are exact.
# A line runs on for so many times its length: past any real value, yet far from overflow.
FARTHEST_FRACTION = 1e12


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
        if self.source in (DIFFERENCE, RATIO):
            others = matrix[rows, self.other]
            with np.errstate(all="ignore"):
                if self.source == DIFFERENCE:
                    return cells - others
                return np.where(others == 0, np.nan, cells / others)
        gaps = np.isnan(cells)
        seconds = np.floor(np.where(gaps, 0, cells).clip(-LAST_SECOND, LAST_SECOND))
        days, within_day = np.divmod(seconds.astype(np.int64), 86_400)
        if self.source == MONTH:
            parts = days.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12 + 1
        else:
            parts = within_day // 3600 if self.source == HOUR else (days + 3) % 7
        return np.where(gaps, np.nan, parts)


@dataclass(frozen=True, eq=False)
class Axis:
    """Slots for a quantity: one for each knot, then one for each code, and last one for a gap.

    A value that is not one of the `codes` mixes the slots of the two knots around it linearly.
    Beyond the ends it takes the end's slot or, if the axis `runs_on`, follows the end's segment.

    A knot that stands twice is a step, whose first slot holds up to and including it. So bands
    are knots that all stand twice. A category's codes are those of its levels, and its one knot
    takes every other level.
    """

    quantity: Quantity
    knots: np.ndarray  # Ascending; at least one. If it runs on, neither end is a step.
    codes: np.ndarray = field(default_factory=lambda: np.zeros(0))  # Strictly ascending.
    runs_on: bool = False

    @cached_property
    def n_slots(self) -> int:
        return len(self.knots) + len(self.codes) + 1

    @cached_property
    def key(self) -> tuple[Quantity, bytes, bytes, bool]:
        """Equal for axes that put every row in the same place."""
        return self.quantity, self.knots.tobytes(), self.codes.tobytes(), self.runs_on

    def locate(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each value's slot, and the fraction of the way from there to the next slot."""
        knots, n_knots = self.knots, len(self.knots)
        n_below = np.searchsorted(knots, values)
        if self.runs_on and n_knots > 1:
            n_below = n_below.clip(1, n_knots - 1)
        slots = np.maximum(n_below - 1, 0)
        is_between = (n_below > 0) & (n_below < n_knots) & ~np.isnan(values)
        if len(self.codes):
            places = np.searchsorted(self.codes, values).clip(max=len(self.codes) - 1)
            is_code = self.codes[places] == values
            slots = np.where(is_code, n_knots + places, slots)
            is_between &= ~is_code
        slots[np.isnan(values)] = self.n_slots - 1
        fractions = np.zeros(len(values))
        low, high = knots[slots[is_between]], knots[slots[is_between] + 1]
        with np.errstate(over="ignore"):
            fractions[is_between] = (values[is_between] - low) / (high - low)
        return slots, fractions.clip(-FARTHEST_FRACTION, FARTHEST_FRACTION)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The one slot in which each value is counted."""
        slots, fractions = self.locate(values)
        return slots + (fractions > 0.5)

    def increments(self, table: np.ndarray) -> np.ndarray:
        """`table`, whose first dimension is the slots, as the weights of a sum of terms.

        The first is a constant. Each later knot has a ramp from the knot before (a step, if they
        are equal), which is 0 at a gap. Each code, and the gap, has a term that is 0 or 1.
        """
        n_knots = len(self.knots)
        curve = Axis(self.quantity, self.knots, runs_on=self.runs_on)
        slots, fractions = curve.locate(self.codes)
        fractions = fractions.reshape(-1, *[1] * (table.ndim - 1))
        off_curve = table[n_knots:-1] - mix(table[slots], table[slots + 1], fractions)
        rises = np.diff(table[:n_knots], axis=0, prepend=0)
        return np.concatenate([rises, off_curve, table[-1:] - table[:1]])


def mix(low: np.ndarray, high: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The one formula by which slots are mixed, so that every route gives the same bits."""
    return low + fractions * (high - low)
