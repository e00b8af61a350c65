"""Reading a node's columns as the paper's units see them, with every gap filled."""

from collections.abc import Iterator

import numpy as np

from upstartnet.training.levels import commonest_levels
from upstartnet.training.rows import IGNORED, NUMERIC, Sample, TrainingTable

_GROUP_CELLS = 4_000_000
_SAME_VALUE = 1e-12  # As a share of a column's range.


def weighted_moments(cells: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, free of overflow; a constant's are exact."""
    low, high = cells.min(axis=0), cells.max(axis=0)
    reach = high / 2 - low / 2
    middle = low + reach
    scaled = cells - middle
    scaled /= np.where(reach > 0, reach, 1.0)
    shares = weights / weights.sum()
    mean = np.clip(shares @ scaled, -1.0, 1.0)
    scaled -= mean
    scaled *= scaled
    return middle + mean * reach, np.sqrt(np.minimum(shares @ scaled, 1.0)) * reach


def _mean_of_known(cells: np.ndarray, weights: np.ndarray) -> float:
    known = ~np.isnan(cells)
    if not known.any():
        return 0.0
    cells = cells[known]
    mean = weighted_moments(cells[:, None], weights[known])[0][0]
    # A mean that is one of the values must not leave room for a split by its rounding alone.
    distances = np.abs(cells / 2 - mean / 2)
    nearest = distances.argmin()
    return cells[nearest] if distances[nearest] <= _SAME_VALUE * distances.max() else mean


class FilledColumns:
    """A numeric gap reads as the mean of the whole sample, a categorical one as a further code."""

    def __init__(self, table: TrainingTable, sample: Sample) -> None:
        self.used = np.flatnonzero(table.n_codes != IGNORED)
        self.numeric = np.flatnonzero(table.n_codes == NUMERIC)
        self.categorical = np.flatnonzero(table.n_codes > 0)
        self.fills = table.n_codes.astype(np.float64)
        for column in self.numeric:
            self.fills[column] = _mean_of_known(table.matrix[sample.rows, column], sample.weights)
        self.levels = {  # The codes that get a 0/1 column of their own.
            column: commonest_levels(
                table.matrix[sample.rows, column], sample.weights, table.n_codes[column]
            )
            for column in self.categorical
        }

    def groups(
        self, matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, passes: int = 1
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few of `columns` at a time, with their cells; fewer if each needs many `passes`."""
        size = max(1, _GROUP_CELLS // (len(rows) * passes))
        for start in range(0, len(columns), size):
            group = columns[start : start + size]
            cells = matrix[rows[:, None], group]
            np.copyto(cells, self.fills[group], where=np.isnan(cells))
            yield group, cells
