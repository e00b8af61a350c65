"""A sample's cells as bins, between which a test may cut."""

from dataclasses import dataclass

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.network import terms
from upstartnet.training.levels import MOST_LEVELS, commonest_levels
from upstartnet.training.rows import NUMERIC, Sample, TrainingTable

GAP_BIN = 0
_N_EDGES = 255
N_BINS = _N_EDGES + 2  # Of a number, with one for gaps. A category has one for each level.
_ROWS_FOR_EDGES = 20_000
_CHUNK_CELLS = 1 << 24


def _edges(cells: np.ndarray, most: int) -> np.ndarray:
    """Thresholds midway between neighbouring values: all of them, or some at even quantiles."""
    cells = np.sort(cells[~np.isnan(cells)])
    rises = np.flatnonzero(cells[1:] > cells[:-1])
    if len(rises) > most:
        wanted = np.linspace(0, rises[-1], most + 1)[1:]
        rises = rises[np.unique(np.searchsorted(rises, wanted))]
    below, above = cells[rises], cells[rises + 1]
    middle = below / 2 + above / 2
    padding = np.full(_N_EDGES - len(rises), np.inf)
    return np.append(np.where(middle < above, middle, below), padding)


@kernel
def fill_bins(
    matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, edges: np.ndarray, bins: np.ndarray
) -> None:
    """`bins[column, row]` is 1 + the number of `edges` below the cell, or 0 for a gap.

    Each row of `edges` is 255 ascending values, padded with infinity, or NaN for level codes.
    """
    for i in range(len(rows)):
        for place in range(len(columns)):
            x = matrix[rows[i], columns[place]]
            if np.isnan(x):
                bins[place, i] = GAP_BIN
            elif np.isnan(edges[place, 0]):
                bins[place, i] = 1 + int(x)
            else:
                below, step = 0, 128
                while step:
                    below += step if x > edges[place, below + step - 1] else 0
                    step >>= 1
                bins[place, i] = 1 + below


@dataclass(frozen=True)
class BinnedSample:
    """A sample with its cells in bins, ready to grow any number of networks."""

    table: TrainingTable
    sample: Sample
    columns: np.ndarray  # The table's column at each place in `edges` and `bins`.
    edges: np.ndarray
    bins: np.ndarray

    @classmethod
    def of(cls, table: TrainingTable, sample: Sample, n_edges: int = _N_EDGES) -> "BinnedSample":
        columns = table.columns
        edges = np.full((len(columns), _N_EDGES), np.nan)
        spread_rows = sample.rows[:: -(-len(sample) // _ROWS_FOR_EDGES)]
        for place in np.flatnonzero(table.n_codes[columns] == NUMERIC):
            edges[place] = _edges(table.matrix[spread_rows, columns[place]], n_edges)
        matrix, rows = frozen(table.matrix), frozen(sample.rows)
        bins = np.empty((len(columns), len(sample)), np.uint16)
        width = max(_CHUNK_CELLS // len(sample), 1)
        for start in range(0, len(columns), width):
            part = slice(start, start + width)
            fill_bins(matrix, rows, columns[part], edges[part], bins[part])
        return cls(table, sample, columns, edges, bins)

    @property
    def is_categorical(self) -> np.ndarray:
        return self.table.n_codes[self.columns] != NUMERIC

    def factors(self, splits: np.ndarray) -> np.ndarray:
        """The same tests as `splits` make of bins, made of cells."""
        place, cut = splits["place"], splits["cut"]
        column = self.columns[place]
        threshold = self.edges[place, np.clip(cut - 1, 0, _N_EDGES - 1)]
        tests = terms.step_factors(column, threshold, splits["gap"])
        is_level, is_gap = self.is_categorical[place], cut == GAP_BIN
        tests[is_level] = terms.level_factors(column[is_level], cut[is_level] - 1)
        tests[is_gap] = terms.missing_factors(column[is_gap])
        return tests


@dataclass(frozen=True)
class PooledSample(BinnedSample):
    """A category's bins are its gaps, each of its `levels`, and last all other levels."""

    levels: dict[int, np.ndarray]  # Codes, by the category's place.

    @classmethod
    def pooling(cls, binned: BinnedSample) -> "PooledSample":
        bins, levels = binned.bins.copy(), {}
        for place in np.flatnonzero(binned.is_categorical).tolist():
            n_codes = binned.table.n_codes[binned.columns[place]]
            codes = np.where(bins[place] == GAP_BIN, np.nan, bins[place] - 1.0)
            kept = levels[place] = commonest_levels(codes, binned.sample.weights, n_codes)
            pooled = np.full(n_codes + 1, len(kept) + 1)
            pooled[np.append(GAP_BIN, kept + 1)] = np.arange(len(kept) + 1)
            bins[place] = pooled[bins[place]]
        return cls(binned.table, binned.sample, binned.columns, binned.edges, bins, levels)

    @property
    def n_levels(self) -> np.ndarray:
        """For each place, its bins but for the gaps'; 0 for a number."""
        return self.table.n_codes[self.columns].astype(np.int64).clip(max=MOST_LEVELS + 1)
