"""The single Upstart network as a scikit-learn classifier."""

from importlib import import_module
from typing import Any, Self

import numpy as np

from upstartnet.estimators.base import BaseUpstart
from upstartnet.estimators.inputs import read_training_input
from upstartnet.growth.grower import Limits, grow
from upstartnet.network.compiling import frozen
from upstartnet.units.protocol import Sample, TrainingTable
from upstartnet.workers import start_workers


class UpstartClassifier(BaseUpstart):
    """A tree of linear nodes, each correcting one answer of its parent."""

    def __init__(
        self,
        unit: Any = "auto",
        *,
        prune: bool = True,
        max_depth: int | None = None,
        min_errors: float = 0,
        max_nodes: int | None = None,
        max_terms: int | None = None,
        categorical: Any = None,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.unit = unit
        self.prune = prune
        self.max_depth = max_depth
        self.min_errors = min_errors
        self.max_nodes = max_nodes
        self.max_terms = max_terms
        self.categorical = categorical
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the network."""
        given = read_training_input(X, y, sample_weight, self.class_weight, self.categorical)
        table = TrainingTable(frozen(given.matrix), given.schema.n_codes, len(given.classes))
        weights = given.weights * given.class_weights[given.labels]
        sample = Sample(np.arange(len(weights)), given.labels, weights)[weights > 0]
        if self.unit == "sa":
            unit = import_module("upstartnet.units.single_attribute").SingleAttributeUnit
        else:
            unit = import_module("upstartnet.units.threshold").ThresholdUnit
        limits = Limits(10 if self.max_depth is None else self.max_depth, self.min_errors)
        with start_workers(self.n_jobs) as workers:
            network = grow(table, sample, unit(table, sample, self.max_terms), limits, 0, workers)
        self._finish_fit(given, (network,), np.ones(1))
        return self
