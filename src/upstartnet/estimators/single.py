"""Fitting one network, whether it predicts a class or a number."""

import warnings
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import pandas as pd

from upstartnet.errors import InputError, StrayTargetWarning
from upstartnet.estimators import parameters
from upstartnet.estimators.base import BaseUpstart
from upstartnet.estimators.constraints import Demands, with_declared_levels
from upstartnet.estimators.finishing import completed
from upstartnet.estimators.fixed import Fixed
from upstartnet.estimators.inputs import read_training_input
from upstartnet.fitted import fitted_of
from upstartnet.phrases import counted
from upstartnet.training.fit import UNITS, train
from upstartnet.training.options import Options
from upstartnet.training.trained import Trained
from upstartnet.workers import single_threaded_blas, start_workers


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
            declare = partial(with_declared_levels, self.monotonic_cst, X)
            given = read_training_input(X, y, sample_weight, *reading, groups, self._fixed, declare)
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

    def table(self) -> pd.DataFrame:
        """The whole model, with a line for each level, band, knot, code and gap of each effect.

        A node's first line has the `effect` "(base)". `at` is the place, and `and_at` a pair's
        second; with over two classes there is also `class`. `value` is in points on a scorecard, a
        factor under a log link, and else the target's units or the positive class's log-odds.
        `error` is its standard error. `rows` counts the training rows there, `actual` is their mean
        target and `expected` the model's. `attrs["notes"]` says how to compute a prediction.
        """
        from upstartnet.editing.table import table_of  # It imports the readers of files.

        return table_of(fitted_of(self, "listed as a table"))

    def edited(
        self,
        table: Any,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        note: str | None = None,
        groups: Any = None,
    ) -> Self:
        """A new model, in which every number of `table` stays as written and every blank is fitted.

        Parameters
        ----------
        table : DataFrame or path
            What `table` gave, with values, lines and effects changed, added or deleted.
        X, y, sample_weight, groups : default=None
            Rows, as for `fit`. Blanks and corrections need them. Without them, a changed model
            has no intervals or profiles.
        note : str, default=None
            The reason, for the model's log of edits.
        """
        from upstartnet.editing.lines import read_lines
        from upstartnet.editing.values import network_of
        from upstartnet.estimators import editing

        network_of(fitted := fitted_of(self, "edited"))
        lines, note = read_lines(table), "" if note is None else str(note)
        if X is not None:
            given = editing.read_rows(self, fitted, X, y, sample_weight, groups)
            record = editing.edited_on_rows(self, fitted, lines, note, given)
        elif y is None and sample_weight is None and groups is None:
            record = editing.edited_without_rows(self, fitted, lines, note)
        else:
            raise InputError("y, sample_weight and groups belong to rows, and X is None. Give it.")
        model, network = copy(self).set_params(**self.get_params(deep=False)), network_of(record)
        model._adopt(record)
        stale = {"held_in_rows", *fitted.correction_settings}
        settings = {k: v for k, v in getattr(self, "settings_", {}).items() if k not in stale}
        settings["root_terms"] = sum(effect.n_terms for effect in network.nodes[0].effects)
        model._describe_choices(Trained(network, settings))
        return model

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
