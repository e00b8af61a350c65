"""Fitting one network, whether it predicts a class or a number."""

import warnings
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from upstartnet.errors import InputError, StrayTargetWarning
from upstartnet.estimators import parameters
from upstartnet.estimators.base import BaseUpstart
from upstartnet.estimators.constraints import Demands
from upstartnet.estimators.finishing import finished
from upstartnet.estimators.fixed import Fixed
from upstartnet.estimators.inputs import TrainingInput, read_training_input
from upstartnet.fitted import Fitted
from upstartnet.phrases import counted
from upstartnet.training.fit import UNITS, train
from upstartnet.training.losses import POWERS
from upstartnet.training.options import Options
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.spread import error_quantiles, fit_spread
from upstartnet.training.trained import Trained
from upstartnet.workers import Workers, single_threaded_blas, start_workers


def completed(
    given: TrainingInput,
    rows: tuple[TrainingTable, Sample],
    trained: Trained,
    demands: Demands,
    workers: Workers,
) -> Fitted:
    """The whole record of a trained network. On Dask, the rows are those that chose it."""
    fitted = given.record((trained.network,), np.ones(1))
    fitted = demands.noted_in(fitted)
    if fitted.is_regression:
        loss = trained.settings["loss"]
        fitted = replace(fitted, loss=loss, power=POWERS.get(loss, demands.options.power))
        demands = replace(demands, options=replace(demands.options, loss=loss))
    table, draft = rows[0], trained.draft
    if fitted.is_regression and draft is not None:
        fitted = replace(fitted, spread=fit_spread(table, draft, trained.network))
    if demands.options.corrections != 0:
        from upstartnet.training.corrections.fit import fit_corrections  # It imports Numba.

        found = fit_corrections(*rows, trained, demands.options, workers)
        fitted = replace(fitted, corrections=found.networks, correction_settings=found.settings)
        if fitted.spread and draft and found.held_amounts is not None:
            held = draft.network, draft.held, found.held_amounts
            spread = replace(fitted.spread, quantiles=error_quantiles(fitted.spread, table, *held))
            fitted = replace(fitted, spread=spread, readable_spread=fitted.spread)
    return finished(fitted, given)


class SingleNetwork(BaseUpstart):
    """What `UpstartClassifier` and `UpstartRegressor` share, on Dask too."""

    unit: Any
    tolerance: float
    offset: Any
    prune: bool
    max_terms: int | None
    corrections: Any
    categorical: Any
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the network. A whole-number weight counts as that many copies of its row.

        Rows that share a value of `groups` are related evidence, and are held out together.
        """
        options, class_weight = self._options(), getattr(self, "class_weight", None)
        with single_threaded_blas(), start_workers(parameters.jobs(self.n_jobs)) as workers:
            reading = class_weight, self.categorical, options.loss
            given = read_training_input(X, y, sample_weight, *reading, groups, self._fixed)
            demands = Demands.of(self, options, given, X)
            given = replace(given, schema=demands.schema)
            rows, share = given.rows(), 1 if options.corrections == 0 else 0.3
            trained = train(*rows, demands.options, workers.between(0, share))
            self._adopt(completed(given, rows, trained, demands, workers.between(share, 1)))
        self._describe_choices(trained)
        if strays := self.settings_.get("held_in_rows"):
            warnings.warn(
                f"Held in {counted(len(strays), 'stray target')} that no column explains, such as "
                f"{given.labels[strays[0]]:.10g} at position {strays[0]}. Mend any that is a "
                'mistake or a code; settings_["held_in_rows"] has them all.',
                StrayTargetWarning,
                stacklevel=2,
            )
        return self

    @property
    def _fixed(self) -> Fixed:
        return Fixed(getattr(self, "exposure", None), self.offset)

    def readable(self) -> Self:
        """The model without its corrections, equal to a fit with `corrections=0`."""
        fitted, alone = self._record(), copy(self).set_params(corrections=0)
        alone._adopt(fitted.without_corrections())
        dropped = fitted.correction_settings
        alone.settings_ = {k: v for k, v in self.settings_.items() if k not in dropped}
        return alone

    def _options(self) -> Options:
        corrections = parameters.corrections(self.corrections, self.unit)
        unit = parameters.unit(self.unit, UNITS)
        if not isinstance(unit, str) and self.max_terms is not None:
            raise InputError("max_terms applies to built-in units; limit the classifier itself.")
        return Options(
            unit=unit,
            prune=parameters.switch("prune", self.prune),
            limits=parameters.limits_of(self),
            seed=parameters.seed_from(self.random_state),
            corrections=corrections,
            tolerance=parameters.amount("tolerance", self.tolerance),
        )

    def _describe_choices(self, trained: Trained) -> None:
        settings = {**trained.settings, "nodes": self.n_nodes_, **self._fitted.correction_settings}
        settings["loss"] = self._fitted.loss
        self._adopt_choices(settings, trained.path)
