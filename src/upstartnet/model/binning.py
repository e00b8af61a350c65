"""Cells as bins of one byte, for tests that are made many times over."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upstartnet.compiling import frozen, kernel

GAP_BIN, N_BINS = 0, 256
MOST_POINTS = N_BINS - 2


@dataclass(frozen=True)
class Binning:
    """A place reads one column as a number or as levels.

    A number's bin is 1 more than the count of `points` below it. A level's bin is 1 more than its
    index in `points`, and all other levels share the bin after those.
    """

    columns: np.ndarray
    points: np.ndarray  # (places, 255), ascending and padded with infinity.
    n_levels: np.ndarray  # 0 for a number.

    @classmethod
    def of(cls, places: Sequence[tuple[int, np.ndarray, bool]]) -> "Binning":
        """From each place's column, its points, and whether they are levels."""
        points = np.full((len(places), N_BINS - 1), np.inf)
        columns, n_levels = np.zeros((2, len(places)), np.int64)
        for place, (column, values, are_levels) in enumerate(places):
            points[place, : len(values)] = values
            columns[place], n_levels[place] = column, len(values) * are_levels
        return cls(columns, points, n_levels)

    def bins(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """With shape `(places, rows)`."""
        bins = np.empty((len(self.columns), len(rows)), np.uint8)
        fill_bins(*map(frozen, (matrix, rows, self.columns, self.points, self.n_levels)), bins)
        return frozen(bins)


@kernel
def fill_bins(
    matrix: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    points: np.ndarray,
    n_levels: np.ndarray,
    bins: np.ndarray,
) -> None:
    for first in range(0, len(rows), 64):  # So few rows stay in the cache for every place.
        for place in range(len(columns)):
            for i in range(first, min(first + 64, len(rows))):
                x, below = matrix[rows[i], columns[place]], np.uint64(0)
                for power in range(7, -1, -1):
                    step = np.uint64(1 << power)
                    below += step * np.uint64(x > points[place, below + step - np.uint64(1)])
                if n_levels[place] and x != points[place, below]:
                    below = np.uint64(n_levels[place])
                bins[place, i] = GAP_BIN if np.isnan(x) else below + np.uint64(1)
