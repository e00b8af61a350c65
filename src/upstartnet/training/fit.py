"""The whole fit: hold out rows, choose a kind of node, grow, prune, calibrate and refit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upstartnet.training import config
from upstartnet.training.cumulative import choose_network
from upstartnet.training.loss import POWERS
from upstartnet.training.options import Constraints, Options
from upstartnet.training.paper.learner import train_with_unit
from upstartnet.training.refit import Plan, finish
from upstartnet.training.rows import Rows, RowsInMemory, Sample, TrainingTable
from upstartnet.training.scorecard.learner import Scorecard, choose_bands
from upstartnet.training.selection import SplitSelection
from upstartnet.training.trained import Trained
from upstartnet.training.validation import fold_numbers, folds_needed, shuffled, with_twin_groups
from upstartnet.workers import Workers

EFFECT_UNITS = ("auto", "linear", "curved")
UNITS = (*EFFECT_UNITS, "scorecard", "ltu", "sa")
Chosen = Plan | Scorecard


def train(table: TrainingTable, sample: Sample, options: Options, workers: Workers) -> Trained:
    """A regression has two classes in `table`, and its targets as the labels of `sample`."""
    training = Training(table, sample, options, workers)
    chosen = training.choose()
    if isinstance(chosen, Trained):
        return chosen
    return refitted(chosen, RowsInMemory(table.matrix, training.distinct, workers))


def refitted(chosen: Chosen, rows: Rows) -> Trained:
    return finish(chosen, rows) if isinstance(chosen, Plan) else chosen.finish(rows)


@dataclass(frozen=True)
class Training:
    table: TrainingTable
    sample: Sample
    options: Options
    workers: Workers
    is_drawn: bool = False  # Whether `sample` is a draw from the rows that will finish the plan.

    def choose(self) -> Chosen | Trained:
        """A network of effects that is yet to be `refitted`, or a finished one of another kind."""
        options = self.options
        if options.loss == "auto":
            return replace(self, options=replace(options, loss="squared_error")).choose()
        if options.unit == "scorecard":
            return choose_bands(self._grouped, self.distinct, options, self.workers)
        if options.unit not in EFFECT_UNITS:
            folds = self.folds(config.COUNTED_FOLD_WORK) if options.prune else []
            rows = self.table, self.sample, folds
            return train_with_unit(*rows, options.unit, options.limits, options.seed, self.workers)
        # Tests and rules can keep no constraint, and name no number.
        if options.unit != "auto" or options.constraints != Constraints() or options.loss in POWERS:
            return self._plan()
        tests = SplitSelection(self.table, self.folds(config.COUNTED_FOLD_WORK), options.limits)
        if not tests.folds:
            return self._from_few_rows(tests)
        started = self.workers.aside(lambda: tests.first_trial)
        plan = self._plan()
        started()
        trials = tests.winners(plan.held_error, plan.held_loss)
        return tests.train(self.distinct, trials, options.prune) if trials else plan

    @cached_property
    def distinct(self) -> Sample:
        return shuffled(self.table, self.sample, self.options.seed, self.workers)

    @cached_property
    def _grouped(self) -> TrainingTable:
        if self.table.groups is None and self.options.unit in (*EFFECT_UNITS, "scorecard"):
            return with_twin_groups(self.table, self.distinct)
        return self.table

    @cached_property
    def _fold_numbers(self) -> np.ndarray:
        return fold_numbers(self._grouped, self.distinct)

    def _n_folds(self, work: int) -> int:
        """0 where the rows, or their groups, are too few."""
        counts = np.bincount(self._fold_numbers[self._fold_numbers >= 0])
        if counts.sum() < 2 * config.N_FOLDS or len(counts) < 2 or self.table.n_classes < 2:
            return 0
        return min(folds_needed(self.distinct, self.table.n_classes, work), len(counts))

    def folds(self, work: int) -> list[tuple[Sample, Sample]]:
        """The training and held-out rows of each fold to be tried."""
        rows, numbers = self.distinct, self._fold_numbers
        return [
            (rows[numbers != fold], rows[numbers == fold]) for fold in range(self._n_folds(work))
        ]

    def _plan(self) -> Plan:
        folds = self._fold_numbers, self._n_folds(config.FOLD_WORK)
        return choose_network(
            self._grouped, self.distinct, *folds, self.options, self.workers, self.is_drawn
        )

    def _from_few_rows(self, tests: SplitSelection) -> Plan | Trained:
        """No rows can be held out. Where no effect pays, as in a truth table, tests may fit."""
        plan = self._plan()
        if plan.network().n_weights:
            return plan
        trained = tests.train(self.distinct, [], False)
        wiring = trained.network.wiring
        is_exact = not wiring.errors[wiring.consultants < 0].any()
        return trained if is_exact and trained.network.n_weights else plan
