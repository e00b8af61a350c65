"""The paper's linear threshold unit."""

import numpy as np

from upstartnet.model.layers import INPUT, NUMBER, Layer
from upstartnet.model.routers import LEVEL
from upstartnet.training.paper.filled_columns import FilledColumns, weighted_moments
from upstartnet.training.paper.light_classes import without_light_classes
from upstartnet.training.paper.perceptron import best_of_epoch
from upstartnet.training.paper.pseudoinverse import Design, least_squares, select_inputs
from upstartnet.training.rows import Sample, TrainingTable

_FARTHEST_REACH = 1e12  # In standard deviations: beyond any real value, yet far from overflow.
_LARGEST = float(np.finfo(np.float64).max)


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
            return Layer(labels, np.zeros(0, INPUT), np.zeros((1, 0)), np.zeros(1))
        inputs = self._varying_inputs(table, sample)
        order = np.random.default_rng(seed).permutation(len(sample))
        rows, places = sample.rows[order], places[order]
        shares = sample.weights[order] / sample.weights.sum()
        neurons = np.arange(1 if len(labels) == 2 else 0, len(labels))
        design = Design(table.matrix, rows, inputs)
        if self._max_terms is not None and self._max_terms < len(inputs):
            inputs = inputs[select_inputs(design, places, neurons, shares, self._max_terms)]
            design = Design(table.matrix, rows, inputs)
        start = np.zeros((len(labels), design.width))
        start[neurons] = least_squares(design, places, neurons, shares)
        weights = best_of_epoch(design, places, shares, start, int(neurons[0]))
        return Layer(labels, inputs, weights[:, :-1], weights[:, -1])

    def _varying_inputs(self, table: TrainingTable, sample: Sample) -> np.ndarray:
        """An input for each numeric column and each level that is not constant in `sample`."""
        columns, inputs = self._columns, [np.zeros(0, INPUT)]
        for group, cells in columns.groups(table.matrix, sample.rows, columns.numeric):
            means, deviations = weighted_moments(cells, sample.weights)
            inputs.append(_standardised(group, means, deviations, columns.fills)[deviations > 0])
        for group, cells in columns.groups(table.matrix, sample.rows, columns.categorical):
            for column, codes in zip(group, cells.T, strict=True):
                counts = np.bincount(codes.astype(np.int64), minlength=table.n_codes[column])
                levels = columns.levels[column]
                present = levels[(counts[levels] > 0) & (counts[levels] < len(sample))]
                flags = np.zeros(len(present), INPUT)
                flags["kind"], flags["column"], flags["value"] = LEVEL, column, present
                inputs.append(flags)
        return np.concatenate(inputs)


def _standardised(
    columns: np.ndarray, means: np.ndarray, deviations: np.ndarray, fills: np.ndarray
) -> np.ndarray:
    inputs = np.zeros(len(columns), INPUT)
    inputs["kind"], inputs["column"], inputs["value"] = NUMBER, columns, means
    with np.errstate(over="ignore"):
        deviations = np.maximum(deviations, 4 / _LARGEST)
        reach = np.minimum(deviations * _FARTHEST_REACH, _LARGEST / 2)
        inputs["low"] = np.maximum(means - reach, -_LARGEST)
        inputs["high"] = np.minimum(means + reach, _LARGEST)
    inputs["slope"] = 1 / deviations
    inputs["gap"] = (fills[columns].clip(inputs["low"], inputs["high"]) - means) * inputs["slope"]
    return inputs
