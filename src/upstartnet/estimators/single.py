"""Fitting one network, whether it predicts a class or a number."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.estimators import parameters
from upstartnet.estimators.base import BaseUpstart, training_rows
from upstartnet.estimators.constraints import Demands
from upstartnet.estimators.inputs import TrainingInput, read_training_input
from upstartnet.explain.measuring import measured
from upstartnet.fitted import Fitted
from upstartnet.training.fit import UNITS, train
from upstartnet.training.options import Options
from upstartnet.training.pruning import Trained
from upstartnet.training.rows import TrainingTable
from upstartnet.training.spread import fit_spread
from upstartnet.workers import single_threaded_blas, start_workers


def completed(
    given: TrainingInput, table: TrainingTable, trained: Trained, demands: Demands
) -> Fitted:
    """The whole record of a trained network. On Dask, the rows are those that chose it."""
    fitted = given.record((trained.network,), np.ones(1))
    fitted = demands.noted_in(fitted, trained, given.class_weights)
    if fitted.is_regression and trained.draft is not None:
        fitted = replace(fitted, spread=fit_spread(table, trained.draft, demands.options))
    return measured(fitted, given.matrix, given.weights)


class SingleNetwork(BaseUpstart):
    """What `UpstartClassifier` and `UpstartRegressor` share, on Dask too."""

    unit: Any
    prune: bool
    max_terms: int | None
    categorical: Any
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the network. A whole-number weight counts as that many copies of its row.

        Rows that share a value of `groups` are related evidence, and are held out together.
        """
        options, class_weight = self._options(), getattr(self, "class_weight", None)
        with single_threaded_blas(), start_workers(parameters.jobs(self.n_jobs)) as workers:
            reading = class_weight, self.categorical, options.loss
            given = read_training_input(X, y, sample_weight, *reading)
            demands = Demands.of(self, options, given.schema, given.classes)
            table, sample = training_rows(given, groups)
            trained = train(table, sample, demands.options, workers)
            self._adopt(completed(given, table, trained, demands))
        self._describe_choices(trained)
        return self

    def _options(self) -> Options:
        unit = parameters.unit(self.unit, UNITS)
        if not isinstance(unit, str) and self.max_terms is not None:
            raise InputError("max_terms applies to built-in units; limit the classifier itself.")
        return Options(
            unit=unit,
            prune=parameters.switch("prune", self.prune),
            limits=parameters.limits_of(self),
            seed=parameters.seed_from(self.random_state),
        )

    def _describe_choices(self, trained: Trained) -> None:
        self.settings_ = {**trained.settings, "nodes": self.n_nodes_}
        if trained.path is not None:
            self.pruning_path_ = pd.DataFrame(trained.path)
        elif hasattr(self, "pruning_path_"):
            del self.pruning_path_
