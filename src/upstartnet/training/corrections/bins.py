"""The engine's bins, a byte a cell and row by row, with what the constraints ask of each place."""

from dataclasses import dataclass

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network import terms
from upstartnet.training.options import Constraints
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import GAP_BIN, BinnedSample, PooledSample

_N_EDGES = 254  # With the gaps', that makes 256 bins.


@dataclass(frozen=True)
class ByteBins:
    """A column has one place, and a second for any special codes, which are tested like levels."""

    bins: np.ndarray  # (rows, places).
    columns: np.ndarray
    origins: np.ndarray  # (places, bins): each bin's level, or the edge below it.
    places: np.ndarray  # For each: its bins, those that are one level (0 for a number), its sign.

    @classmethod
    def of(cls, table: TrainingTable, sample: Sample, constraints: Constraints) -> "ByteBins":
        binned = PooledSample.pooling(BinnedSample.of(table, sample, _N_EDGES))
        columns, bins, levels = binned.columns.tolist(), list(binned.bins), dict(binned.levels)
        for column in binned.columns.tolist():
            if codes := constraints.special.get(column, ())[:_N_EDGES]:
                cells = table.matrix[sample.rows, column]
                levels[len(columns)] = np.array(codes)
                columns.append(column)
                bins.append(np.select([cells == c for c in codes], range(1, len(codes) + 1), 255))
        origins, places = np.zeros((len(columns), 256)), np.zeros((len(columns), 3), np.int64)
        for place, column in enumerate(columns):
            places[place, 0] = bins[place].max() + 1
            if place in levels:
                origins[place, 1 : len(levels[place]) + 1] = levels[place]
                places[place, 1] = min(len(levels[place]), max(places[place, 0] - 1, 1))
            else:
                origins[place, 2:] = binned.edges[place, :_N_EDGES]
                places[place, 2] = constraints.signs.get(column, 0)
        by_row = frozen(np.array(bins, np.uint8).T)
        return cls(by_row, np.array(columns), origins, frozen(places))

    def factors(self, splits: np.ndarray) -> np.ndarray:
        """The same tests as `splits` make of bins, made of cells."""
        place, low = splits["place"], splits["low"]
        column, origin = self.columns[place], self.origins[place, low]
        steps = terms.step_factors(column, origin, low + splits["span"] > 255)
        tests = np.where(self.places[place, 1] > 0, terms.level_factors(column, origin), steps)
        return np.where(low == GAP_BIN, terms.missing_factors(column), tests)
