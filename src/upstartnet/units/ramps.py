"""Where a curved node may bend a numeric column: ramps between its quantiles."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from upstartnet.network.terms import ramp_factors

NARROWEST = 1e-300
_COUNTS = np.array([6, 12, 24, 48, 96])  # The usual number of ramps, and the finer choices.
_N_BINS = 2 * _COUNTS[-1]
_RAMP_COST = 2.0  # Twice the chi-square that a ramp saves by chance.
_LEAST_SHARE = 0.15  # Of what the usual ramps explain: a strong, smooth column needs no more.


@cache
def _profiles(n_ramps: int) -> np.ndarray:
    """Orthonormal columns that span all that so many ramps can draw over the bins."""
    positions = (np.arange(_N_BINS)[:, None] + 0.5) * n_ramps / _N_BINS
    return np.linalg.qr(np.clip(positions - np.arange(-1, n_ramps), 0, 1))[0]


def ramp_counts(
    order: np.ndarray, n_present: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray
) -> np.ndarray:
    """How many ramps each column deserves, from its residuals in bins of equally many rows.

    `order` sorts the rows by each column, with the gaps after the first `n_present`.
    """
    counts, n_classes = np.full(len(order), _COUNTS[0]), residuals.shape[1]
    by_chance = np.maximum((residuals**2).mean(axis=0), curvatures.mean(axis=0)) + 1e-30
    for place in np.flatnonzero(n_present >= 2 * _N_BINS):
        rows = order[place, : n_present[place]]
        sums = np.add.reduceat(residuals[rows], np.arange(_N_BINS) * len(rows) // _N_BINS)
        sums /= np.sqrt(by_chance * len(rows) / _N_BINS)
        explained = np.array([np.sum((_profiles(count).T @ sums) ** 2) for count in _COUNTS])
        worth = explained - _RAMP_COST * n_classes * _COUNTS
        worth[0] += _LEAST_SHARE * explained[0]
        counts[place] = _COUNTS[worth.argmax()]
    return counts


@dataclass(frozen=True)
class SortedColumns:
    """Numeric columns, each a row of ascending `cells`, with its limits and its mean."""

    columns: np.ndarray
    cells: np.ndarray
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray

    def usual_ramps(self) -> tuple[np.ndarray, np.ndarray]:
        """Six ramps for each column, and three wider ones if it has values enough."""
        knots = self._knots(_COUNTS[0])
        many_knots = (np.diff(knots) > 0).sum(axis=1) > 3
        narrow = self._between(knots[:, :-1], knots[:, 1:], np.ones(len(knots), bool))
        return narrow, self._between(knots[:, [0, 3, 1]], knots[:, [3, 6, 5]], many_knots)

    def fine_ramps(self, counts: np.ndarray) -> list[np.ndarray]:
        """Further ramps for the columns whose `counts` are above the usual."""
        made = []
        for count in np.intersect1d(counts, _COUNTS[1:]):
            knots = self._knots(count)
            is_finer = (np.diff(knots) > 0).sum(axis=1) > _COUNTS[0]
            made.append(self._between(knots[:, :-1], knots[:, 1:], (counts == count) & is_finer))
        return made

    def _knots(self, count: int) -> np.ndarray:
        """The limits, and quantiles of the values inside them; NaN if there are none."""
        first = (self.cells <= self.low[:, None]).sum(axis=1)
        stop = (self.cells < self.high[:, None]).sum(axis=1)
        places = first[:, None] + np.outer(stop - first, np.arange(1, count)) // count
        inner = np.take_along_axis(self.cells, places, axis=1)
        return np.where((stop > first)[:, None], np.c_[self.low, inner, self.high], np.nan)

    def _between(self, feet: np.ndarray, tops: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        owner, ramp = np.nonzero((tops - feet > NARROWEST) & wanted[:, None])
        foot, top = feet[owner, ramp], tops[owner, ramp]
        gap = (np.clip(self.centre[owner], foot, top) - foot) / (top - foot)
        return ramp_factors(self.columns[owner], foot, top, gap)
