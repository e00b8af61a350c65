"""The whole fit: merge equal rows, deal them to folds, choose a kind of network, and finish it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.choosing import Chooser
from upstartnet.training.additive.finishing import ChosenEffects, choose_effects
from upstartnet.training.evidence import Evidence
from upstartnet.training.options import Constraints, Options
from upstartnet.training.paper.learner import train_with_unit
from upstartnet.training.related import find_groups
from upstartnet.training.rows import RowsInMemory, Sample, TrainingTable
from upstartnet.training.scorecard.learner import Scorecard, choose_bands
from upstartnet.training.selection import SplitSelection
from upstartnet.training.trained import Trained
from upstartnet.training.validation import (
    distinct_rows,
    fold_numbers,
    folds_needed,
    folds_of_observations,
)
from upstartnet.workers import Workers

EFFECT_UNITS = ("auto", "linear", "curved")
UNITS = (*EFFECT_UNITS, "scorecard", "ltu", "sa")
Chosen = ChosenEffects | Scorecard  # It is yet to be finished on all rows.


def train(table: TrainingTable, sample: Sample, options: Options, workers: Workers) -> Trained:
    """The labels of `sample` are classes, or a regression's targets."""
    training = Training(table, sample, options, workers)
    chosen = training.choose()
    if isinstance(chosen, Trained):
        return chosen
    given = RowsInMemory(table.matrix, sample, workers)
    if isinstance(chosen, Scorecard):
        return chosen.finish(given, RowsInMemory(table.matrix, training.distinct, workers))
    # A large claim is no mistake, so a tariff must pay for it even where it was held in.
    is_tariff = options.has_exposure or options.loss == "tweedie"
    totals = replace(chosen.sample, weights=training.merged[0].weights)
    return chosen.finish(
        given,
        fitted_to=RowsInMemory(table.matrix, chosen.sample, workers),
        totals=given if is_tariff else RowsInMemory(table.matrix, totals, workers),
    )


@dataclass(frozen=True)
class Training:
    table: TrainingTable
    sample: Sample
    options: Options
    workers: Workers
    is_drawn: bool = False  # Whether `sample` is a draw from the rows that will finish the model.

    def choose(self) -> Chosen | Trained:
        options = self.options
        if options.unit == "scorecard":
            return choose_bands(self.grouped, self.distinct, self.merged[1], options, self.workers)
        if options.unit not in EFFECT_UNITS:
            folds = self._counted_folds() if options.prune else []
            rows = self.table, self.sample, folds
            return train_with_unit(*rows, options.unit, options.limits, options.seed, self.workers)
        # Tests and rules can keep no constraint or offset, and name no number.
        is_free = options.constraints == Constraints() and options.offset is None
        if options.unit != "auto" or options.loss != "log_loss" or not is_free:
            return self._effects()
        # The groups of one fold may be too few to judge by.
        folds = self._counted_folds() if self.table.groups is None else self._first_folds()
        tests = SplitSelection(self.grouped, folds, options.limits)
        if not tests.folds:
            return self._from_few_rows(tests)
        started = self.workers.aside(lambda: tests.first_trial)
        effects = self._effects()
        started()
        trials = tests.winners(*effects.choice.estimates)
        return tests.train(self.distinct, trials, options.prune) if trials else effects

    @cached_property
    def merged(self) -> tuple[Sample, Evidence]:
        return distinct_rows(self.table, self.sample, self.options.seed, self.workers)

    @cached_property
    def distinct(self) -> Sample:
        """The distinct rows in a seeded order, with the heaviest weights capped."""
        rows, evidence = self.merged
        return evidence.tempered(rows)

    @cached_property
    def grouped(self) -> TrainingTable:
        if self.table.groups is None and self.options.unit in (*EFFECT_UNITS, "scorecard"):
            groups = find_groups(self.table, self.distinct.rows, self.distinct.labels)
            return replace(self.table, groups=groups)
        return self.table

    @cached_property
    def _fold_numbers(self) -> np.ndarray:
        """All -1 where the rows, their groups or their classes are too few to hold any out."""
        numbers = fold_numbers(self.grouped, self.distinct)
        is_enough = (numbers >= 0).sum() >= 2 * config.N_FOLDS and numbers.max() > 0
        return numbers if is_enough and self.table.n_classes != 1 else np.full(len(numbers), -1)

    def folds(self, work: int) -> list[tuple[Sample, Sample]]:
        """The training and held-out rows of each fold to be tried."""
        return self._first_folds(folds_needed(self.distinct, self.table.n_classes, work))

    def _first_folds(self, most: int = config.N_FOLDS) -> list[tuple[Sample, Sample]]:
        rows, numbers = self.distinct, self._fold_numbers
        n_folds = min(most, numbers.max() + 1)
        return [(rows[numbers != fold], rows[numbers == fold]) for fold in range(n_folds)]

    def _counted_folds(self) -> list[tuple[Sample, Sample]]:
        """For the kinds of network that answer by the counts of their branches."""
        rows, work = self.distinct, config.COUNTED_FOLD_WORK
        observations = self.merged[1].observations[rows.rows]
        recur = observations.sum() >= max(config.RECURRING * len(rows), 2 * config.N_FOLDS)
        if not recur or self.table.groups is not None:
            return self.folds(work)
        n_folds = folds_needed(rows, self.table.n_classes, work)
        return folds_of_observations(rows, observations, n_folds, self.options.seed)

    def _effects(self) -> ChosenEffects:
        options, (rows, evidence), is_held = self.options, self.merged, self._fold_numbers == 0
        chooser = Chooser(self.grouped, evidence, options, self.workers, self.is_drawn)
        is_tempered = not np.array_equal(rows.weights, self.distinct.weights)
        chosen = choose_effects(chooser, self.distinct, is_held, is_tempered)
        needs_draft = options.loss != "log_loss" or options.corrections != 0
        return chosen.drafted(chooser, is_held) if needs_draft and is_held.any() else chosen

    def _from_few_rows(self, tests: SplitSelection) -> ChosenEffects | Trained:
        """No rows can be held out. Where no effect pays, as in a truth table, tests may fit."""
        effects = self._effects()
        if effects.choice.plan.network().n_weights:
            return effects
        trained = tests.train(self.distinct, [], False)
        wiring = trained.network.wiring
        is_exact = not wiring.errors[wiring.consultants < 0].any()
        return trained if is_exact and trained.network.n_weights else effects
