"""The Upstart classifier and regressor for Dask frames and arrays."""

from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from distributed import Client, default_client
from sklearn.base import BaseEstimator

from upstartnet.dask.survey import partition_weights
from upstartnet.dask.table import SpreadTable
from upstartnet.dask.tasks import Recipe, Rows, aligned_partitions, partitions_of, shared, task
from upstartnet.dask.training import train_spread
from upstartnet.errors import InputError
from upstartnet.estimators.classifier import UpstartClassifier
from upstartnet.estimators.constraints import Demands, with_declared_levels
from upstartnet.estimators.labels import label_values, read_targets
from upstartnet.estimators.regressor import UpstartRegressor
from upstartnet.estimators.single import SingleNetwork
from upstartnet.workers import single_threaded_blas


class _OnDask(SingleNetwork):
    """Goes before the local estimator, which it leaves to answer for tables in memory."""

    client: Client | None
    _local: type[SingleNetwork]

    @property
    def client_(self) -> Client:
        """The client that `fit` uses."""
        return self.client or default_client()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the network. `y`, `sample_weight` and `groups` must be partitioned as `X` is."""
        refuse_unit(self._options().unit)
        return self._fit_partitions(aligned_partitions(X, y, sample_weight, groups), X)

    def _fit_partitions(self, parts: list[Recipe], X: Any = None) -> Self:
        options, class_weight = self._options(), getattr(self, "class_weight", None)
        try:
            client = self.client_
        except ValueError:
            raise InputError(
                "There is no Dask client. Start one with distributed.Client(), or pass `client`."
            ) from None
        with single_threaded_blas():
            reading = class_weight, self.categorical, options.loss, self._fixed
            declare = partial(with_declared_levels, self.monotonic_cst, X)
            table = SpreadTable.of(client, parts, *reading, declare)
            demands = Demands.of(self, options, table.heading, X)
            fitted, trained = train_spread(table, demands)
        self._adopt(fitted)
        self._describe_choices(trained)
        return self

    def to_local(self) -> Any:
        """The same model as an `UpstartClassifier` or `UpstartRegressor`, which needs no Dask."""
        local = self._local(**self._local_parameters())
        local._adopt(self._record())
        local._adopt_choices(dict(self.settings_), getattr(self, "pruning_path_", None))
        return local

    def _answer(self, method: str, X: Any, *arguments: Any) -> Any:
        """The local model's answer; for a Dask frame or array, as a lazy array."""
        if not is_dask_collection(X):
            return getattr(self._local, method)(self, X, *arguments)
        local = self.to_local().set_params(n_jobs=None)
        empty, model = _answers(local, method, np.zeros(0), *arguments), shared(local)
        parts = [task(_answers, model, method, part, *arguments) for part in partitions_of("X", X)]
        lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
        blocks = [
            da.from_delayed(part, (length, *empty.shape[1:]), meta=empty)
            for part, length in zip(parts, lengths, strict=True)
        ]
        return da.concatenate(blocks, allow_unknown_chunksizes=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy or R squared, summed on the workers if `X` is a Dask frame or array."""
        if not is_dask_collection(X):
            return float(super().score(X, y, sample_weight))
        model = shared(self.to_local().set_params(n_jobs=None))
        parts = [part.task(_tally, model) for part in aligned_partitions(X, y, sample_weight)]
        if not (tallies := list(filter(None, task(list, parts).compute(scheduler=self.client)))):
            raise InputError("X has no rows with any weight, so there is nothing to score.")
        weights, errors, means, within = np.array(tallies).T
        scatter = within.sum() + weights @ (means - np.average(means, weights=weights)) ** 2
        return float(1 - errors.sum() / scatter if scatter else not errors.any())

    def predict(self, X: Any) -> Any:
        """Each row's label or expected target: a lazy Dask array if `X` is lazy."""
        return self._answer("predict", X)

    def _local_parameters(self) -> dict[str, Any]:
        return {k: v for k, v in self.get_params(deep=False).items() if k != "client"}

    def __sklearn_clone__(self) -> Self:
        """A clone shares the client, which cannot be copied."""
        detached = copy(self)  # As in a pickle, the copy has no client.
        return BaseEstimator.__sklearn_clone__(detached).set_params(client=self.client)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}


@dataclass(repr=False, eq=False, kw_only=True)
class DaskUpstartClassifier(_OnDask, UpstartClassifier):
    """An `UpstartClassifier` that learns from, and predicts for, Dask frames and arrays.

    The table never gathers on the client, and need not fit in the cluster's memory. The other
    parameters, and the attributes, are those of `UpstartClassifier`, except that `n_jobs` only
    serves prediction for tables in memory.

    Parameters
    ----------
    unit : str, default="auto"
        How a node is trained. "ltu" and wrapped classifiers cannot be fitted from sums.
    client : distributed.Client, default=None
        The cluster to train on; None means the current client. It is not pickled.
    """

    _local = UpstartClassifier
    client: Client | None = None

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class: a lazy Dask array if `X` is a Dask frame or array."""
        return self._answer("predict_proba", X)


@dataclass(repr=False, eq=False, kw_only=True)
class DaskUpstartRegressor(_OnDask, UpstartRegressor):
    """An `UpstartRegressor` for Dask frames and arrays, with a `client` as its classifier has."""

    _local = UpstartRegressor
    client: Client | None = None

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """A lower and an upper bound for each row: a lazy Dask array if `X` is lazy."""
        return self._answer("predict_interval", X, coverage)


def refuse_unit(unit: Any) -> None:
    """Stop if nodes of this kind need all their rows in one place."""
    if not isinstance(unit, str) or unit == "ltu":
        reason = "A wrapped classifier needs all of a node's rows in one process"
        reason = 'The unit "ltu" learns from rows in sequence' if unit == "ltu" else reason
        raise InputError(
            f'{reason}, so it cannot be trained on Dask. Use "auto", "linear" or "curved".'
        )


def _answers(model: Any, method: str, X: Any, *arguments: Any) -> np.ndarray:
    """An empty partition may have any columns."""
    return getattr(model, method)(
        X if X.shape[0] else np.zeros((0, model.n_features_in_)), *arguments
    )


def _tally(rows: Rows, model: Any) -> tuple[float, ...] | None:
    """A partition's weight, its errors, its mean target, and the errors that would score 0."""
    X, y, sample_weight, _ = rows
    labels = label_values(y, X.shape[0])
    if not len(labels) or not (weights := partition_weights(sample_weight, len(labels))).any():
        return None
    if isinstance(model, UpstartClassifier):
        return weights.sum(), weights @ (model.predict(X) != labels), 0.0, weights.sum()
    targets = read_targets(labels, len(labels), "squared_error")
    errors, mean = weights @ (targets - model.predict(X)) ** 2, np.average(targets, weights=weights)
    return weights.sum(), errors, mean, weights @ (targets - mean) ** 2
