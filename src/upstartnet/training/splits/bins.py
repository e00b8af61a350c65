"""A sample's cells as bins, between which a test may cut."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from upstartnet.network import terms
from upstartnet.network.binning import GAP_BIN, MOST_ORIGINS, Binning
from upstartnet.training.levels import commonest_levels
from upstartnet.training.rows import NUMERIC, Sample, TrainingTable

_ROWS_FOR_EDGES = 20_000


def _edges(cells: np.ndarray) -> np.ndarray:
    """Thresholds midway between neighbouring values: all of them, or some at even quantiles."""
    cells = np.sort(cells[~np.isnan(cells)])
    rises = np.flatnonzero(cells[1:] > cells[:-1])
    if len(rises) > MOST_ORIGINS:
        wanted = np.linspace(0, rises[-1], MOST_ORIGINS + 1)[1:]
        rises = rises[np.unique(np.searchsorted(rises, wanted))]
    below, above = cells[rises], cells[rises + 1]
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


@dataclass(frozen=True)
class BinnedSample:
    """A sample with its cells in bins, ready to grow any number of networks."""

    table: TrainingTable
    sample: Sample
    binning: Binning
    bins: np.ndarray  # (places, rows).
    is_pooled: bool = True  # If not, every level has a bin, which is 1 more than its code.

    @classmethod
    def pooled(
        cls, table: TrainingTable, sample: Sample, special: Mapping[int, tuple[float, ...]]
    ) -> "BinnedSample":
        """A byte a cell. A number's `special` codes get a place of their own, as levels."""
        places, spread_rows = [], sample.rows[:: -(-len(sample) // _ROWS_FOR_EDGES)]
        for column in table.columns.tolist():
            if table.n_codes[column] == NUMERIC:
                places.append((column, _edges(table.matrix[spread_rows, column]), False))
            else:
                codes = table.matrix[sample.rows, column]
                levels = commonest_levels(codes, sample.weights, table.n_codes[column])
                places.append((column, levels[:MOST_ORIGINS], True))
            if special.get(column):
                places.append((column, np.sort(special[column])[:MOST_ORIGINS], True))
        binning = Binning.of(places)
        return cls(table, sample, binning, binning.bins(table.matrix, sample.rows))

    @classmethod
    def of(cls, table: TrainingTable, sample: Sample) -> "BinnedSample":
        pooled = cls.pooled(table, sample, {})
        bins = pooled.bins.astype(np.uint16)
        for place in np.flatnonzero(pooled.binning.n_levels == MOST_ORIGINS):
            codes = table.matrix[sample.rows, pooled.binning.columns[place]]
            bins[place] = np.nan_to_num(codes + 1, nan=GAP_BIN)
        return cls(table, sample, pooled.binning, bins, False)

    @property
    def is_categorical(self) -> np.ndarray:
        return self.binning.n_levels > 0

    def factors(self, splits: np.ndarray) -> np.ndarray:
        """The same tests as `splits` make of bins, made of cells."""
        place, cut = splits["place"], splits["cut"]
        column = self.binning.columns[place]
        origin = self.binning.origins[place, np.clip(cut - 1, 0, MOST_ORIGINS)]
        levels = terms.level_factors(column, origin if self.is_pooled else cut - 1)
        steps = terms.step_factors(column, origin, splits["gap"])
        tests = np.where(self.is_categorical[place], levels, steps)
        return np.where(cut == GAP_BIN, terms.missing_factors(column), tests)
