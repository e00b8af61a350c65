"""The Upstart classifier for Dask frames and arrays."""

from typing import Any, Self

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from distributed import Client, default_client
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from upstartnet.dask.survey import partition_weights
from upstartnet.dask.table import SpreadTable
from upstartnet.dask.tasks import (
    Recipe,
    Rows,
    aligned_partitions,
    partitions_of,
    shared,
    task,
    total,
)
from upstartnet.dask.training import train
from upstartnet.errors import InputError
from upstartnet.estimators.classifier import UpstartClassifier
from upstartnet.estimators.constraints import USUAL_SCALE, Demands
from upstartnet.estimators.labels import label_values
from upstartnet.workers import single_threaded_blas


class DaskUpstartClassifier(UpstartClassifier):
    """An `UpstartClassifier` that learns from, and predicts for, Dask frames and arrays.

    The table never gathers on the client, and need not fit in the cluster's memory.

    Parameters
    ----------
    unit : {"auto", "linear", "curved", "sa"}, default="auto"
        How a node is trained. "ltu" and wrapped classifiers cannot be fitted from sums.
    client : distributed.Client, default=None
        The cluster to train on; None means the current client. It is not pickled.

    The other parameters, and the attributes, are those of `UpstartClassifier`, except that
    `n_jobs` only serves prediction for tables in memory.
    """

    def __init__(
        self,
        unit: Any = "auto",
        *,
        prune: bool = True,
        max_depth: int | None = None,
        min_errors: float = 0,
        max_nodes: int | None = None,
        max_terms: int | None = None,
        max_effects: int | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        special: Any = None,
        positive: Any = None,
        scale: Any = USUAL_SCALE,
        categorical: Any = None,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        client: Client | None = None,
    ) -> None:
        super().__init__(
            unit, prune=prune, max_depth=max_depth, min_errors=min_errors, max_nodes=max_nodes,
            max_terms=max_terms, max_effects=max_effects, monotonic_cst=monotonic_cst,
            interaction_cst=interaction_cst, special=special, positive=positive, scale=scale,
            categorical=categorical, class_weight=class_weight,
            random_state=random_state, n_jobs=n_jobs,
        )  # fmt: skip
        self.client = client

    @property
    def client_(self) -> Client:
        """The client that `fit` uses."""
        return self.client or default_client()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: None = None) -> Self:
        """Grow the network. `y` and `sample_weight` must be partitioned as `X` is."""
        if groups is not None:
            raise InputError("Training on Dask takes no groups. Fit an UpstartClassifier instead.")
        refuse_unit(self._options().unit)
        return self._fit_partitions(aligned_partitions(X, y, sample_weight))

    def _fit_partitions(self, parts: list[Recipe]) -> Self:
        try:
            client = self.client_
        except ValueError:
            raise InputError(
                "There is no Dask client. Start one with distributed.Client(), or pass `client`."
            ) from None
        with single_threaded_blas():
            table = SpreadTable.of(client, parts, self.class_weight, self.categorical)
            encoding = table.encoding
            demands = Demands.of(self, self._options(), encoding.schema, encoding.classes)
            fitted, trained = train(table, demands.options)
        self._adopt(demands.noted_in(fitted))
        self._describe_choices(trained)
        return self

    def to_local(self) -> UpstartClassifier:
        """The same model as an ordinary `UpstartClassifier`, which needs no Dask."""
        check_is_fitted(self, "classes_")
        local = UpstartClassifier(**self._local_parameters())
        local._adopt(self._fitted)
        local.settings_ = dict(self.settings_)
        if hasattr(self, "pruning_path_"):
            local.pruning_path_ = self.pruning_path_.copy()
        return local

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class: a lazy Dask array if `X` is a Dask frame or array."""
        if not is_dask_collection(X):
            return super().predict_proba(X)
        model = shared(self.to_local().set_params(n_jobs=None))
        parts = [task(_probabilities, model, part) for part in partitions_of("X", X)]
        lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
        blocks = [
            da.from_delayed(part, (length, len(self.classes_)), np.float64)
            for part, length in zip(parts, lengths, strict=True)
        ]
        return da.concatenate(blocks, allow_unknown_chunksizes=True)

    def predict(self, X: Any) -> Any:
        """The most probable label of each row: a lazy Dask array if `X` is lazy."""
        if not is_dask_collection(X):
            return super().predict(X)
        shares, meta = self.predict_proba(X), self.classes_[:0]
        return shares.map_blocks(_top_labels, classes=self.classes_, drop_axis=1, meta=meta)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, summed on the workers if `X` is a Dask frame or array."""
        if not is_dask_collection(X):
            return float(super().score(X, y, sample_weight))
        model = shared(self.to_local().set_params(n_jobs=None))
        parts = [part.task(_hits, model) for part in aligned_partitions(X, y, sample_weight)]
        right, weight = total(parts).compute(scheduler=self.client)
        if not weight:
            raise InputError("X has no rows with any weight, so there is nothing to score.")
        return float(right / weight)

    def _local_parameters(self) -> dict[str, Any]:
        return {k: v for k, v in self.get_params(deep=False).items() if k != "client"}

    def __sklearn_clone__(self) -> Self:
        """A clone shares the client, which cannot be copied."""
        return type(self)(**clone(self._local_parameters(), safe=False), client=self.client)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}


def refuse_unit(unit: Any) -> None:
    """Stop if nodes of this kind need all their rows in one place."""
    if not isinstance(unit, str):
        reason = "A wrapped classifier needs all of a node's rows in one process"
    elif unit == "ltu":
        reason = 'The unit "ltu" updates its weights after each row, in sequence'
    else:
        return
    raise InputError(
        f'{reason}, so it cannot be trained on Dask. Use "auto", "linear" or "curved".'
    )


def _probabilities(model: UpstartClassifier, X: Any) -> np.ndarray:
    return model.predict_proba(X) if X.shape[0] else np.zeros((0, len(model.classes_)))


def _top_labels(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[probabilities.argmax(axis=1)]


def _hits(rows: Rows, model: UpstartClassifier) -> np.ndarray:
    """The weight of the rows that are answered rightly, and of all."""
    X, y, sample_weight = rows
    labels = label_values(y, X.shape[0])
    if not len(labels):
        return np.zeros(2)
    weights = partition_weights(sample_weight, len(labels))
    return np.array([weights @ (model.predict(X) == labels), weights.sum()])
