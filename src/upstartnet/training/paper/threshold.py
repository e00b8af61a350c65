"""The paper's linear threshold unit."""

import numpy as np

from upstartnet.network.layer import Layer
from upstartnet.network.terms import FACTOR, as_terms, column_factors, level_factors
from upstartnet.training.paper.filled_columns import FilledColumns, weighted_moments
from upstartnet.training.paper.light_classes import without_light_classes
from upstartnet.training.paper.perceptron import best_of_epoch
from upstartnet.training.paper.pseudoinverse import Design, least_squares, select_terms
from upstartnet.training.rows import Sample, TrainingTable


class ThresholdUnit:
    """One hyperplane for each class against the rest, on the node's standardised columns.

    The neurons start from least squares on +1/-1 targets. One perceptron epoch follows, in a
    seeded order, in which every class weighs the same. With two classes the neurons would mirror
    each other, so the first is left at zero.
    """

    def __init__(self, table: TrainingTable, sample: Sample, max_terms: int | None = None) -> None:
        self._columns = FilledColumns(table, sample)
        self._max_terms = max_terms

    def train(self, table: TrainingTable, sample: Sample, seed: int) -> Layer:
        sample = without_light_classes(sample)
        labels, places = np.unique(sample.labels, return_inverse=True)
        if len(labels) == 1:
            return Layer(labels, np.zeros((0, 2), FACTOR), np.zeros((1, 0)), *np.zeros((2, 1)))
        terms = self._varying_terms(table, sample)
        order = np.random.default_rng(seed).permutation(len(sample))
        rows, places = sample.rows[order], places[order]
        shares = sample.weights[order] / sample.weights.sum()
        neurons = np.arange(1 if len(labels) == 2 else 0, len(labels))
        design = Design(table.matrix, rows, terms)
        if self._max_terms is not None and self._max_terms < len(terms):
            terms = terms[select_terms(design, places, neurons, shares, self._max_terms)]
            design = Design(table.matrix, rows, terms)
        start = np.zeros((len(labels), design.width))
        start[neurons] = least_squares(design, places, neurons, shares)
        weights = best_of_epoch(design, places, shares, start, int(neurons[0]))
        return Layer(labels, terms, weights[:, :-1], weights[:, -1], np.zeros(len(labels)))

    def _varying_terms(self, table: TrainingTable, sample: Sample) -> np.ndarray:
        """A term for each numeric column and each level that is not constant in `sample`."""
        columns, factors = self._columns, [np.zeros(0, FACTOR)]
        for group, cells in columns.groups(table.matrix, sample.rows, columns.numeric):
            centre, spread = weighted_moments(cells, sample.weights)
            varying = spread > 0
            made = column_factors(group[varying], centre[varying], spread[varying])
            held = np.clip(columns.fills[made["column"]], made["low"], made["high"])
            made["gap"] = (held - made["origin"]) * made["slope"]
            factors.append(made)
        for group, cells in columns.groups(table.matrix, sample.rows, columns.categorical):
            for column, codes in zip(group, cells.T, strict=True):
                counts = np.bincount(codes.astype(np.int64), minlength=table.n_codes[column])
                levels = columns.levels[column]
                present = levels[(counts[levels] > 0) & (counts[levels] < len(sample))]
                factors.append(level_factors(column, present))
        return as_terms(np.concatenate(factors))
