"""What one network and a committee share as scikit-learn estimators."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from upstartnet.estimators.fixed import Fixed
from upstartnet.estimators.readable import ReadableMixin
from upstartnet.fitted import Fitted, fitted_of
from upstartnet.workers import pieces_of, start_workers

_MOST_PROBABILITIES = 1 << 24  # Held at a time by `predict`, which may have thousands of classes.


class BaseUpstart(ReadableMixin, BaseEstimator):
    """Prediction, storage and explanation over a `Fitted` record."""

    n_jobs: int | None

    def _adopt(self, fitted: Fitted) -> None:
        """Take on a trained record and the attributes that follow from it."""
        self._fitted = fitted
        columns = fitted.schema.columns
        self.n_features_in_ = len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if fitted.schema.named:
            self.feature_names_in_ = np.array([column.name for column in columns], dtype=object)
        self.ignored_columns_ = {c.name: c.reason for c in columns if c.kind == "ignored"}
        self.feature_importances_ = fitted.importances
        self.n_nodes_ = sum(network.wiring.n_nodes for network in fitted.networks)
        self.n_weights_ = sum(network.n_weights for network in fitted.networks)
        self.depth_ = max(int(network.wiring.depths.max()) for network in fitted.networks)

    def _adopt_choices(self, settings: Any, path: Any) -> None:
        """Take on `settings_` and `pruning_path_`; one that is None is absent."""
        self.__dict__.pop("pruning_path_", None)
        if settings is not None:
            self.settings_ = settings
        if path is not None:
            self.pruning_path_ = pd.DataFrame(path, copy=True)

    def _record(self) -> Fitted:
        if not hasattr(self, "_fitted"):  # The full check would double a single row's latency.
            check_is_fitted(self, "n_nodes_")
        return self._fitted

    def _answers(self, X: Any, answer: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`answer` of the encoded rows, which threads take a piece at a time."""
        parts = []
        for matrix in self._fitted.schema.encode_chunks(X, self._fitted.columns):
            Fixed(self._fitted.exposure, self._fitted.offset).check(self._fitted.schema, matrix)
            if len(pieces := pieces_of(len(matrix))) < 2:
                parts.append(answer(matrix))
                continue
            with start_workers(self.n_jobs) as workers:
                parts += workers.map(answer, (matrix[piece] for piece in pieces))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, without pickle, for `upstartnet.load`."""
        from upstartnet.model_file.contents import ESTIMATORS, SavedModel, write_model

        fitted = fitted_of(self, "saved")
        # A subclass is saved as the estimator that it extends, without parameters of its own.
        estimator = next(c for c in type(self).__mro__ if c.__name__ in ESTIMATORS)
        known = estimator().get_params(deep=False)
        parameters = {k: v for k, v in self.get_params(deep=False).items() if k in known}
        choices = getattr(self, "settings_", None), getattr(self, "pruning_path_", None)
        write_model(path, SavedModel(estimator.__name__, parameters, fitted, *choices))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags


class BaseClassifier(ClassifierMixin, BaseUpstart):
    """Labels and their probabilities."""

    def _adopt(self, fitted: Fitted) -> None:
        super()._adopt(fitted)
        self.classes_ = fitted.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class in `classes_`, for each row."""
        return self._answers(X, self._record().answers)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each row."""
        fitted = self._record()
        step = max(_MOST_PROBABILITIES // len(fitted.classes), 1)

        def tops(matrix: np.ndarray) -> np.ndarray:
            if len(matrix) <= step:
                return fitted.answers(matrix).argmax(axis=1)
            return np.concatenate([tops(matrix[i : i + step]) for i in range(0, len(matrix), step)])

        return self.classes_[self._answers(X, tops)]
