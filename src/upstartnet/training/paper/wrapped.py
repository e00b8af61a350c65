"""Any scikit-learn classifier as a node."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from upstartnet.model.layers import INPUT, Layer
from upstartnet.training.paper.filled_columns import FilledColumns
from upstartnet.training.rows import Sample, TrainingTable

_MOST_REPEATS = 10  # Of the average row, when repeats stand in for weights.


@dataclass(frozen=True)
class Features:
    """What a classifier sees: the numeric columns, then a 0/1 column for each common level."""

    numeric: np.ndarray
    fills: np.ndarray  # For each numeric column; NaN if the classifier takes gaps.
    level_columns: np.ndarray
    level_codes: np.ndarray

    def of(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        numbers = matrix[rows[:, None], self.numeric]
        np.copyto(numbers, self.fills, where=np.isnan(numbers))
        return np.hstack([numbers, matrix[rows[:, None], self.level_columns] == self.level_codes])


@dataclass(frozen=True, eq=False)
class WrappedLayer(Layer):
    """A node without inputs: the neuron of the class that `classifier` predicts scores 1."""

    classifier: Any  # It predicts a neuron's place in `labels`.
    features: Features

    def winners(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.zeros(0, np.int64)
        return np.ravel(self.classifier.predict(self.features.of(matrix, rows))).astype(np.int64)

    def scores(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.eye(len(self.labels))[self.winners(matrix, rows)]


class WrappedUnit:
    """Fits a copy of `classifier` at each node, seeded unless it has a seed of its own.

    A fit that gives every row one class would end growth, so it is tried again with the classes
    balanced. A classifier that takes no `sample_weight` gets rows repeated by their weight.
    A node that is too small for the classifier names its heaviest class.
    """

    def __init__(self, classifier: Any, table: TrainingTable, sample: Sample) -> None:
        self._classifier, self._root, self._works = classifier, sample, False
        columns = FilledColumns(table, sample)
        fills = columns.fills[columns.numeric]
        if hasattr(classifier, "__sklearn_tags__") and get_tags(classifier).input_tags.allow_nan:
            fills[:] = np.nan
        sizes = np.array([len(levels) for levels in columns.levels.values()], np.int64)
        codes = np.concatenate([np.zeros(0), *columns.levels.values()])
        self._features = Features(columns.numeric, fills, columns.categorical.repeat(sizes), codes)

    def train(self, table: TrainingTable, sample: Sample, seed: int) -> Layer:
        if np.ptp(sample.labels) == 0 or not self._features.of(table.matrix, sample.rows[:1]).size:
            return _constant_layer(sample)
        try:
            return self._dividing_layer(table, sample, seed)
        except Exception:  # Classifiers refuse a few rows with errors of every type.
            if len(sample) == len(self._root):
                raise
        if not self._works:  # Pruning may start on a part of the rows: a real fault must surface.
            self._dividing_layer(table, self._root, seed)
        return _constant_layer(sample)

    def _dividing_layer(self, table: TrainingTable, sample: Sample, seed: int) -> Layer:
        plain = self._fit_layer(table, sample, seed)
        divides = np.ptp(plain.winners(table.matrix, sample.rows)) > 0
        self._works = True  # Nearest neighbours object to too few rows only when predicting.
        if divides:
            return plain
        weights = sample.weights / np.bincount(sample.labels, sample.weights)[sample.labels]
        weights *= sample.weights.sum() / weights.sum()
        balanced = self._fit_layer(table, replace(sample, weights=weights), seed)
        return balanced if np.ptp(balanced.winners(table.matrix, sample.rows)) > 0 else plain

    def _fit_layer(self, table: TrainingTable, sample: Sample, seed: int) -> WrappedLayer:
        classifier, options = _seeded_copy(self._classifier, seed), {}
        if has_fit_parameter(classifier, "sample_weight"):
            options = {"sample_weight": sample.weights} if (sample.weights != 1).any() else {}
        elif np.ptp(sample.weights) > 0:
            sample = sample[_repeats_by_weight(sample.weights, seed)]
        labels, places = np.unique(sample.labels, return_inverse=True)
        classifier.fit(self._features.of(table.matrix, sample.rows), places, **options)
        return WrappedLayer(*_without_inputs(labels), classifier, self._features)


def _seeded_copy(classifier: Any, seed: int) -> Any:
    copy = clone(classifier)
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(unseeded, int(seed) % 2**31))


def _repeats_by_weight(weights: np.ndarray, seed: int) -> np.ndarray:
    """Row indices, evenly spaced along the weights; small whole weights give exact repeats."""
    edges = np.cumsum(weights)
    count = round(np.clip(edges[-1], len(weights), _MOST_REPEATS * len(weights)))
    points = (np.arange(count) + np.random.default_rng(seed).random()) * (edges[-1] / count)
    return np.searchsorted(edges[:-1], points, side="right")


def _without_inputs(labels: np.ndarray) -> tuple[Any, Any, Any, Any]:
    size = len(labels)
    return labels, np.zeros(0, INPUT), np.zeros((size, 0)), np.zeros(size)


def _constant_layer(sample: Sample) -> Layer:
    heaviest = np.bincount(sample.labels, sample.weights).argmax()
    return Layer(*_without_inputs(np.array([heaviest])))
