"""Frean's Upstart as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from upstartnet.errors import InputError
from upstartnet.estimators import parameters
from upstartnet.estimators.labels import read_labels
from upstartnet.frean import wiring
from upstartnet.frean.trainers import TRAINERS

_REMEDY = "Use UpstartClassifier for such a table."


class FreanUpstartClassifier(ClassifierMixin, BaseEstimator):
    """The original Upstart: two classes, boolean columns, and no training errors.

    Printing a fitted model shows its tree.

    Parameters
    ----------
    unit : {"pocket", "thermal", "widrow-hoff", "least-squares"}
        How each neuron is trained.
    epochs : int
        Passes over the rows for each neuron; least squares needs none.
    random_state : int, RandomState or None
        Seeds the order of the rows in each pass.

    Attributes
    ----------
    classes_ : ndarray
        The labels; the output neuron is ON for the last.
    n_nodes_, depth_ : int
        The number of neurons, and the depth of the deepest, with the output neuron at 0.
    """

    def __init__(self, unit: str = "thermal", *, epochs: int = 100, random_state: Any = 0) -> None:
        self.unit = unit
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Grow neurons until every row gets its label."""
        if self.unit not in list(TRAINERS):
            raise InputError(f"unit must be one of {', '.join(TRAINERS)}, not {self.unit!r}.")
        epochs = parameters.whole_number("epochs", self.epochs, 1)
        rng = np.random.default_rng(parameters.seed_from(self.random_state))
        cells = validate_data(self, X, dtype=object, ensure_all_finite=False)
        classes, labels = read_labels(y, len(cells))
        if len(classes) > 2:
            raise InputError(f"Frean's Upstart takes two classes, not {len(classes)}. {_REMEDY}")
        inputs, targets = _distinct_rows(self._as_bits(cells), labels == len(classes) - 1)
        self._neurons = wiring.grow(inputs, targets, TRAINERS[self.unit], epochs, rng)
        self.classes_ = classes
        self.n_nodes_ = len(self._neurons)
        self.depth_ = self._neurons[-1].depth
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        check_is_fitted(self, "classes_")
        cells = validate_data(self, X, dtype=object, ensure_all_finite=False, reset=False)
        return self.classes_[np.where(wiring.output(self._neurons, self._as_bits(cells)), -1, 0)]

    def _names(self) -> list[str]:
        numbered = [f"x{index}" for index in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    def _as_bits(self, cells: np.ndarray) -> np.ndarray:
        is_bit = np.frompyfunc({0, 1}.__contains__, 1, 1)(cells).astype(bool)
        if not is_bit.all():
            row, column = np.argwhere(~is_bit)[0]
            raise InputError(
                f"Frean's Upstart takes only 0 and 1, or False and True, but column "
                f"{self._names()[column]!r} has {cells[row, column]!r} in row {row + 1}. {_REMEDY}"
            )
        return cells.astype(np.float64)

    def __str__(self) -> str:
        if not hasattr(self, "classes_"):
            return repr(self)
        return wiring.describe(self._neurons, self._names(), str(self.classes_[-1]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _distinct_rows(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, firsts, twins = np.unique(inputs, axis=0, return_index=True, return_inverse=True)
    first_twin = firsts[twins.ravel()]
    conflicts = np.flatnonzero(targets != targets[first_twin])
    if len(conflicts):
        raise InputError(
            f"Rows {first_twin[conflicts[0]] + 1} and {conflicts[0] + 1} have the same values but "
            f"different labels, so Frean's Upstart would never end. {_REMEDY}"
        )
    return distinct, targets[firsts]
