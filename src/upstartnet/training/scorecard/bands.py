"""How one column of a scorecard is divided, and the fine division that the search starts from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

import numpy as np

from upstartnet.network.tables import Axis, Quantity, Table
from upstartnet.training import config
from upstartnet.training.additive.columns import HALF_RANGE, usual_values
from upstartnet.training.options import Constraints
from upstartnet.training.rows import Sample, TrainingTable

_LAST_SECOND = 2.0**53


@dataclass(frozen=True, eq=False)
class Bands:
    """The first `n_ordinary` bands may be merged. Gaps and each special code have their own."""

    axis: Axis  # Every edge stands twice among its knots.
    of_slot: np.ndarray
    n_ordinary: int
    is_ordered: bool
    sign: int = 0
    inflation: float = 1.0  # How many related rows are worth one, as evidence on this column.

    def __len__(self) -> int:
        return int(self.of_slot[-1]) + 1

    def of_rows(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.of_slot[self.axis.locate(self.axis.quantity.read(matrix, rows))[0]]

    @property
    def luck(self) -> float:
        """The nats that grouping levels by their outcomes would gain even from noise."""
        return 0.0 if self.is_ordered else (self.axis.n_slots - 1 - self.n_ordinary) / 2

    def merging(self, kept: int, gone: int) -> "Bands":
        joined = np.where(self.of_slot == gone, kept, self.of_slot)
        return replace(self, of_slot=joined - (joined > gone), n_ordinary=self.n_ordinary - 1)

    def table(self, values: np.ndarray) -> Table:
        """With each band's value for the second of two neurons, and only the edges that matter."""
        values, n_knots = values[self.of_slot], len(self.axis.knots)
        edges = 2 * np.flatnonzero(values[0 : n_knots - 1 : 2] != values[1:n_knots:2])
        knots = np.union1d(edges, edges + 1) if len(edges) else np.zeros(1, np.int64)
        values = np.append(values[knots], values[n_knots:])
        axis = replace(self.axis, knots=self.axis.knots[knots])
        return Table((axis,), np.array([np.zeros_like(values), values]))


def finest(table: TrainingTable, sample: Sample, column: int, constraints: Constraints) -> Bands:
    cells, quantity = table.matrix[sample.rows, column], Quantity(column)
    known = ~np.isnan(cells)
    values, places, counts = np.unique(cells[known], return_inverse=True, return_counts=True)
    shares = np.bincount(places, sample.weights[known]) / sample.weights.sum()
    is_common = shares >= config.BAND_SHARE / 2
    if n_codes := table.n_codes[column]:
        levels = values[is_common & (values < n_codes - 1)]
        axis = Axis(quantity, np.zeros(1), levels)
        return Bands(axis, np.arange(axis.n_slots), len(levels) + 1, is_ordered=False)
    special, sign = np.array(constraints.special.get(column, ())), constraints.signs.get(column, 0)
    is_date, free = column in table.dates, np.flatnonzero(~np.isin(values, special))
    if not sign and not is_date:
        found = np.delete(
            free, usual_values(values[free].clip(-HALF_RANGE, HALF_RANGE), counts[free])
        )
        special = np.union1d(special, values[found[is_common[found]]])
    ordinary = ~np.isin(values, special)
    edges = _edges(values[ordinary], shares[ordinary], is_date)
    knots = np.repeat(edges, 2) if len(edges) else np.zeros(1)
    outside = len(edges) + 1 + np.arange(len(special) + 1)
    of_slot = np.append((np.arange(len(knots)) + 1) // 2, outside)
    return Bands(Axis(quantity, knots, special), of_slot, len(edges) + 1, True, sign)


def _edges(values: np.ndarray, shares: np.ndarray, is_date: bool) -> np.ndarray:
    """The roundest number from each quantile up to, but short of, the next."""
    if len(values) > config.FINE_BANDS:
        reach = np.cumsum(shares)
        wanted = np.linspace(0, 1 - 1e-9, config.FINE_BANDS + 1) * reach[-1]
        values = values[np.searchsorted(reach, wanted)]
    ends = np.unique(values.clip(-HALF_RANGE, HALF_RANGE)).tolist()
    candidates = _round_moments if is_date else _round_numbers
    return np.array(
        [
            next((edge + 0.0 for edge in candidates(low, high) if low <= edge < high), low)
            for low, high in pairwise(ends)
        ]
    )


def _round_numbers(low: float, high: float) -> Iterator[float]:
    """`low` rounded up to ever finer multiples of 5 or 1 times a power of ten."""
    exact, largest = Decimal(repr(low)), Decimal(max(abs(low), abs(high))).adjusted()
    for power in range(largest + 1, largest - 17, -1):
        for step in (Decimal(5).scaleb(power), Decimal(1).scaleb(power)):
            yield float(math.ceil(exact / step) * step)


def _round_moments(low: float, high: float) -> Iterator[float]:
    """The start of the next year, month, day and so on, from `low`."""
    before = np.array(math.ceil(np.clip(low, -_LAST_SECOND, _LAST_SECOND)) - 1, "M8[s]")
    for unit in "YMDhms":
        yield float((before.astype(f"M8[{unit}]") + 1).astype("M8[s]").astype(np.int64))
