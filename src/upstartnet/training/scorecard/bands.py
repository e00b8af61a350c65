"""How one column of a scorecard is divided, and the fine division that the search starts from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

import numpy as np

from upstartnet.model.axis import LAST_SECOND, Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.training import config
from upstartnet.training.evidence import Evidence
from upstartnet.training.knots import HALF_RANGE, special_codes
from upstartnet.training.options import Constraints
from upstartnet.training.rows import Sample, TrainingTable


@dataclass(frozen=True, eq=False)
class Bands:
    """The first `n_ordinary` bands may be merged. Gaps and each special code have their own."""

    axis: Axis  # Every edge stands twice among its knots.
    of_slot: np.ndarray
    n_ordinary: int
    is_ordered: bool
    sign: int = 0
    likeness: float = 0.0  # How alike related rows are in this column, from 0 to 1.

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

    def effect(self, values: np.ndarray, standard_errors: np.ndarray) -> Effect:
        """From those of each band, with only the edges at which the value changes."""
        n_knots = len(self.axis.knots)
        at_knots = values[self.of_slot[:n_knots]]
        edges = 2 * np.flatnonzero(at_knots[:-1:2] != at_knots[1::2])
        knots = np.union1d(edges, edges + 1) if len(edges) else np.zeros(1, np.int64)
        bands = np.append(self.of_slot[knots], self.of_slot[n_knots:])
        axis = replace(self.axis, knots=self.axis.knots[knots])
        return Effect((axis,), values[bands, None], standard_errors=standard_errors[bands, None])


def finest(
    table: TrainingTable, sample: Sample, evidence: Evidence, column: int, constraints: Constraints
) -> Bands:
    if column in constraints.orders:
        return _ordered_levels(column, constraints)
    cells, quantity = table.matrix[sample.rows, column], Quantity(column)
    known = ~np.isnan(cells)
    values, places = np.unique(cells[known], return_inverse=True)
    counts = np.bincount(places, evidence.observations[sample.rows[known]])
    if n_codes := table.n_codes[column]:
        counts[values == n_codes - 1] = 0  # That code stands for any other level.
        commonest = np.argsort(-counts, kind="stable")[: config.FINE_LEVELS]
        # Levels are grouped by their outcomes, which for the rarest would be luck.
        levels = np.sort(values[commonest[counts[commonest] >= evidence.fewest_rows**2]])
        axis = Axis(quantity, np.zeros(1), levels)
        return Bands(axis, np.arange(axis.n_slots), len(levels) + 1, is_ordered=False)
    special = np.unique(constraints.special.get(column, ()))
    sign, is_date = constraints.signs.get(column, 0), column in table.dates
    if not sign and not is_date:
        unlisted = ~np.isin(values, special)
        special = np.union1d(special, special_codes(values[unlisted], counts[unlisted]))
    ordinary = ~np.isin(values, special)
    weights = np.bincount(places, sample.weights[known])
    edges = round_edges(values[ordinary], weights[ordinary], is_date)
    knots = np.repeat(edges, 2) if len(edges) else np.zeros(1)
    outside = len(edges) + 1 + np.arange(len(special) + 1)
    of_slot = np.append((np.arange(len(knots)) + 1) // 2, outside)
    return Bands(Axis(quantity, knots, special), of_slot, len(edges) + 1, True, sign)


def _ordered_levels(column: int, constraints: Constraints) -> Bands:
    """A monotone category. Any other level is outside its order, as a gap is."""
    codes = np.array(constraints.orders[column], float)
    n_bands = min(len(codes), config.FINE_LEVELS)
    of_level = np.argsort(codes) * n_bands // len(codes)
    axis = Axis(Quantity(column), np.zeros(1), np.sort(codes))
    of_slot = np.concatenate([[n_bands], of_level, [n_bands + 1]])
    return Bands(axis, of_slot, n_bands, True, constraints.signs[column])


def round_edges(values: np.ndarray, weights: np.ndarray, is_date: bool) -> np.ndarray:
    """The roundest number from each quantile up to, but short of, the next."""
    if len(values) > config.FINE_BANDS:
        reach = np.cumsum(weights)
        even = np.linspace(0, 1 - 1e-9, config.FINE_BANDS + 1)
        shares = np.append(even, [config.TAIL_SHARE, 1 - config.TAIL_SHARE])
        values = values[np.searchsorted(reach, shares * reach[-1])]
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
    before = np.array(math.ceil(np.clip(low, -LAST_SECOND, LAST_SECOND)) - 1, "M8[s]")
    for unit in "YMDhms":
        yield float((before.astype(f"M8[{unit}]") + 1).astype("M8[s]").astype(np.int64))
