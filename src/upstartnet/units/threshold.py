"""The paper's linear threshold unit."""

import numpy as np

from upstartnet.network.layer import Layer, term_values
from upstartnet.network.terms import as_terms, column_factors, level_factors
from upstartnet.units.protocol import NUMERIC, Sample, TrainingTable


class ThresholdUnit:
    """Least squares on +1/-1 targets."""

    def train(self, table: TrainingTable, sample: Sample, seed: int) -> Layer:
        numeric = np.flatnonzero(table.n_codes == NUMERIC)
        cells = np.nan_to_num(table.matrix[np.ix_(sample.rows, numeric)])
        factors = [column_factors(numeric, cells.mean(axis=0), cells.std(axis=0) + 1e-9)]
        factors += [level_factors(c, np.arange(n)) for c, n in enumerate(table.n_codes) if n > 0]
        terms = as_terms(np.concatenate(factors))
        design = np.vstack([term_values(table.matrix, sample.rows, terms), np.ones(len(sample))])
        labels = np.unique(sample.labels)
        solved = np.linalg.lstsq(design.T, (sample.labels[:, None] == labels) * 2.0 - 1)[0].T
        return Layer(labels, terms, solved[:, :-1], solved[:, -1], np.zeros(len(labels)))
