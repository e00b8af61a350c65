"""From a table and a user's options to a finished network."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from upstartnet.growth.consulting import TERM_COST, Verdict, fit_at, unscored
from upstartnet.growth.cumulative import CumulativeGrower, Opening, Sprout
from upstartnet.growth.finishing import adopt, as_network, refit_all
from upstartnet.growth.folds import N_FOLDS, fold_numbers, folds_needed, shuffled
from upstartnet.growth.root import choose_root
from upstartnet.training.answers import CountedTrial
from upstartnet.training.options import Options
from upstartnet.training.paper.learner import train_with_unit
from upstartnet.training.pruning import Trained
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.selection import SplitSelection
from upstartnet.units.softmax_unit import PRICES, SEARCH_ROWS, SoftmaxUnit
from upstartnet.workers import Workers

UNITS = ("auto", "linear", "curved", "ltu", "sa")
_FEWEST_ROWS_FOR_FOLDS = 2 * N_FOLDS
_PRICE_WITHOUT_FOLDS = PRICES[-1]
_MOST_SHUFFLED = 2 * SEARCH_ROWS


@dataclass(frozen=True)
class Draft:
    """A cumulative network before its last refit."""

    root: Sprout
    path: dict[str, np.ndarray] | None


@dataclass(frozen=True)
class Training:
    """One fit."""

    table: TrainingTable
    sample: Sample
    options: Options
    workers: Workers

    def run(self) -> Trained:
        unit = self.options.unit
        if unit not in ("auto", "linear", "curved"):
            return self._by_figure_3()
        if unit != "auto":
            return self.finish(self.draft())
        if not self._folds:
            return self._from_few_rows()
        opening = self.workers.aside(lambda: self._contest.first_trial)
        draft = self.draft()
        opening()
        trials = self.winning_split_trials(draft)
        return self.by_splits(trials) if trials else self.finish(draft)

    @cached_property
    def distinct(self) -> Sample:
        return shuffled(self.table, self.sample, self.options.seed, self.workers)

    @cached_property
    def _fold_numbers(self) -> np.ndarray:
        return fold_numbers(self.distinct.labels)

    @cached_property
    def _folds(self) -> list[tuple[Sample, Sample]]:
        """Training and held-out rows for each fold to be tried; none if the rows are too few."""
        numbers, n_classes = self._fold_numbers, self.table.n_classes
        if np.sum(numbers >= 0) < _FEWEST_ROWS_FOR_FOLDS or n_classes < 2:
            return []
        present = np.flatnonzero(np.bincount(numbers[numbers >= 0]))
        numbers = numbers[self._pass_order]
        return [
            (self._in_pass_order[numbers != fold], self._in_pass_order[numbers == fold])
            for fold in present[: folds_needed(self.distinct, n_classes)]
        ]

    @cached_property
    def _pass_order(self) -> np.ndarray | slice:
        """Many rows are read faster in the table's order; a node shuffles those that it draws."""
        if len(self.distinct) <= _MOST_SHUFFLED:
            return slice(None)
        return np.argsort(self.distinct.rows)

    @cached_property
    def _in_pass_order(self) -> Sample:
        return self.distinct[self._pass_order]

    def _from_few_rows(self) -> Trained:
        """No rows can be held out. Where no term pays, as in a truth table, tests may still fit."""
        curved = self.finish(self.draft())
        if curved.network.n_weights:
            return curved
        tests = self.by_splits([])
        neurons = tests.network.neurons
        is_exact = not neurons["errors"][neurons["consultant"] < 0].any()
        return tests if is_exact and tests.network.n_weights else curved

    def _by_figure_3(self) -> Trained:
        """The paper's units, or the user's classifier."""
        options = self.options
        folds = self._folds if options.prune else []
        return train_with_unit(
            self.table,
            self.sample,
            folds,
            options.unit,
            options.limits,
            options.seed,
            self.workers,
        )

    def draft(self) -> Draft:
        """Choose the root, grow consultants without the first fold, and prune them by it."""
        table, options, unit = self.table, self.options, softmax_unit(self.options)
        folds = [
            (unscored(a, table.n_classes), unscored(b, table.n_classes)) for a, b in self._folds
        ]
        everything = unscored(self._in_pass_order, table.n_classes)
        if not folds:
            fit = fit_at(unit.stages(table, everything, is_root=True), _PRICE_WITHOUT_FOLDS)
            root, path = Sprout(Verdict(fit)), None
        else:
            choice = choose_root(table, unit, folds, self.workers)
            root, (train, held) = Sprout(Verdict(choice.fit)), folds[0]
            held_weight = held.weights.sum()
            unit = unit.below(choice.fit)
            if options.prune:
                if not unit.is_strong and not len(choice.fit.layer.terms):
                    root = Sprout(Verdict(unit.any_cut(table, train)))
                cost = TERM_COST * choice.log_loss * held_weight
                grower = CumulativeGrower(unit, options.limits, cost)
                grower.grow(table, Opening(root, train, held), self.workers)
            kept = root.prune(options.limits.max_nodes)
            if not root.consultants:
                root.verdict = Verdict(choice.fit)
            if len(folds) > 1:  # On a small table, the last fifth of the rows changes the terms.
                fit = fit_at(unit.stages(table, everything, is_root=True), choice.fit.price)
                fit = replace(fit, sharpness=choice.fit.sharpness, floor=choice.fit.floor)
                adopt(root, fit, table.matrix, everything)
            path = path_of(kept, choice.error, choice.log_loss, held_weight)
        if not options.prune:
            if not unit.is_strong and not len(root.verdict.fit.layer.terms):
                root = Sprout(Verdict(unit.any_cut(table, everything)))
            grower = CumulativeGrower(unit, options.limits, 0.0)
            grower.grow(table, Opening(root, everything, None), self.workers)
            root.prune(options.limits.max_nodes)
        return Draft(root, path)

    def finish(self, draft: Draft) -> Trained:
        everything = unscored(self._in_pass_order, self.table.n_classes)
        tallies = refit_all(self.table, draft.root, everything, self.workers)
        network = as_network(draft.root, tallies, self.table.n_classes)
        path = draft.path if self.options.prune else None
        return Trained(network, settings_of(draft.root, softmax_unit(self.options)), path)

    @cached_property
    def _contest(self) -> SplitSelection:
        return SplitSelection(self.table, self._folds, self.options.limits)

    def winning_split_trials(self, draft: Draft) -> list[CountedTrial]:
        """Trials of one-test nodes on the same folds, if they clearly beat `draft`."""
        return [] if draft.path is None else self._contest.winners(draft.path["error"][-1])

    def by_splits(self, trials: list[CountedTrial]) -> Trained:
        return self._contest.train(self.distinct, trials, self.options.prune)


def path_of(
    kept: list[Sprout], error: float, log_loss: float, held_weight: float
) -> dict[str, np.ndarray]:
    """Size against held-out error, from the root's figures and what each consultant saved."""
    saved = np.cumsum([(s.verdict.errors_saved, s.verdict.loss_saved) for s in kept], axis=0)
    return {
        "nodes": np.arange(1, len(kept) + 1),
        "weights": np.cumsum([np.count_nonzero(s.verdict.fit.layer.weights) for s in kept]),
        "error": np.maximum(error - saved[:, 0] / held_weight, 0),
        "log_loss": np.maximum(log_loss - saved[:, 1] / held_weight, 0),
    }


def settings_of(root: Sprout, unit: SoftmaxUnit) -> dict[str, Any]:
    fit = root.verdict.fit
    return {
        "unit": "curved" if unit.curved else "linear",
        "term_price": fit.price,
        "root_terms": len(fit.layer.terms),
        "regularisation": float(np.median(1 / fit.variances[-max(len(fit.variances) - 1, 1) :])),
        "sharpness": fit.sharpness,
        "label_noise": fit.floor,
    }


def softmax_unit(options: Options) -> SoftmaxUnit:
    return SoftmaxUnit(options.unit != "linear", options.limits.max_terms)
