"""A sample's cells as bins, between which a test may cut."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from upstartnet.model.binning import GAP_BIN, MOST_POINTS, Binning
from upstartnet.model.routers import ABOVE, LEVEL, MISSING
from upstartnet.model.tree import TEST
from upstartnet.training import config
from upstartnet.training.knots import between
from upstartnet.training.levels import commonest_levels
from upstartnet.training.rows import NUMERIC, Sample, TrainingTable

# A test of bins. A row passes if its bin at `place` is above `cut`, or equals it in a categorical
# column or if `cut` is the gaps' bin. Beside a threshold, a gap passes if `gap` is 1. In a
# correction, the passing side's value may differ from the other's only in the direction `sign`.
SPLIT = np.dtype([(name, "<i8") for name in ("place", "cut", "gap", "sign")])
NO_TEST = -1  # As a place.


def _edges(cells: np.ndarray) -> np.ndarray:
    """Thresholds midway between neighbouring values: all of them, or some at even quantiles."""
    cells = np.sort(cells[~np.isnan(cells)])
    rises = np.flatnonzero(cells[1:] > cells[:-1])
    if len(rises) > MOST_POINTS:
        wanted = np.linspace(0, rises[-1], MOST_POINTS + 1)[1:]
        rises = rises[np.unique(np.searchsorted(rises, wanted))]
    return between(cells[rises], cells[rises + 1])


@dataclass(frozen=True)
class BinnedSample:
    """A sample with its cells in bins, ready to grow any number of trees."""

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
        places = []
        rows_for_edges = sample.thinned(config.EDGE_ROWS).rows
        for column in table.columns.tolist():
            if table.n_codes[column] == NUMERIC:
                places.append((column, _edges(table.matrix[rows_for_edges, column]), False))
            else:
                codes = table.matrix[sample.rows, column]
                levels = commonest_levels(codes, sample.weights, table.n_codes[column])
                places.append((column, levels[:MOST_POINTS], True))
            if special.get(column):
                places.append((column, np.sort(special[column])[:MOST_POINTS], True))
        binning = Binning.of(places)
        return cls(table, sample, binning, binning.bins(table.matrix, sample.rows))

    @classmethod
    def of(cls, table: TrainingTable, sample: Sample) -> "BinnedSample":
        """Two bytes a cell, so that a test may name any level."""
        pooled = cls.pooled(table, sample, {})
        bins = pooled.bins.astype(np.uint16)
        for place in np.flatnonzero(pooled.binning.n_levels == MOST_POINTS):
            codes = table.matrix[sample.rows, pooled.binning.columns[place]]
            bins[place] = np.nan_to_num(codes + 1, nan=GAP_BIN)
        return cls(table, sample, pooled.binning, bins, False)

    @property
    def is_categorical(self) -> np.ndarray:
        return self.binning.n_levels > 0

    def kinds(self, splits: np.ndarray) -> np.ndarray:
        """The kind of `Test` that each split is."""
        kinds = np.where(self.is_categorical[splits["place"]], LEVEL, ABOVE)
        return np.where(splits["cut"] == GAP_BIN, MISSING, kinds)

    def tests(self, splits: np.ndarray) -> np.ndarray:
        """The same tests as `splits` make of bins, made of cells."""
        places, cuts, kinds = splits["place"], splits["cut"], self.kinds(splits)
        points = self.binning.points[places, np.clip(cuts - 1, 0, MOST_POINTS)]
        if not self.is_pooled:
            points = np.where(kinds == LEVEL, cuts - 1, points)
        tests = np.zeros(len(splits), TEST)
        tests["column"] = self.binning.columns[places]
        tests["kind"] = kinds
        tests["value"] = np.where(kinds == MISSING, 0.0, points)
        tests["gap_passes"] = np.where(kinds == ABOVE, splits["gap"], kinds == MISSING)
        return tests
