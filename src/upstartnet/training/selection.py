"""Whether nodes that each make one test, or test one rule, beat another learner on its folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upstartnet.training import config
from upstartnet.training.answers import Counted, CountedTrial, branch_counts
from upstartnet.training.limits import Limits
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import grow_tree
from upstartnet.training.splits.rules import find_rules
from upstartnet.training.trained import Trained


@dataclass(frozen=True)
class Standing:
    """How the trees of some trials did on their held-out rows."""

    error: float  # Once pruned.
    baseline: float  # The error of always naming the commonest class.
    n_rows: float  # Their effective number, by Kish's formula.

    @classmethod
    def of(cls, trials: Sequence[CountedTrial]) -> "Standing":
        labels = np.concatenate([trial.held.labels for trial in trials])
        weights = np.concatenate([trial.held.weights for trial in trials])
        shares = weights / weights.sum()
        error = min(trials[0].counted.pruned(trials).error, 1.0)
        return cls(error, 1 - np.bincount(labels, shares).max(), 1 / (shares @ shares))

    def margin(self, rival: float) -> float:
        """The standard error of its difference from a rival's error."""
        variance = self.error * (1 - self.error) + rival * (1 - rival)
        return float(np.sqrt(max(variance, 0) / self.n_rows))

    def beats(self, rival: float) -> bool:
        # By the rule of three, so many rows cannot rule out an error of 3 in their number.
        is_nearly_exact = max(self.error, 3 / self.n_rows) < config.NEARLY_EXACT * self.baseline
        if is_nearly_exact and self.error <= config.EXACT_LEAD * rival:
            return True
        return self.error < rival - config.SPLIT_LEAD * self.margin(rival)

    def is_within_reach_of(self, rival: float) -> bool:
        """Whether rules might make up the distance. They cannot where labels are noisy."""
        reach = max(min(config.RULE_REACH * rival, self.baseline / 4), rival)
        if rival < self.baseline / 2:
            reach += self.margin(rival)
        return self.error < max(reach, config.NEARLY_EXACT)


@dataclass(frozen=True)
class SplitSelection:
    """The one-test side of `unit="auto"`. Samples must come in a shuffled order."""

    table: TrainingTable
    folds: Sequence[tuple[Sample, Sample]]  # Training and held-out rows.
    limits: Limits

    @cached_property
    def first_trial(self) -> CountedTrial:
        """Always needed, so a caller with a spare thread may start on it early."""
        return self._trial(self.folds[0], with_rules=False)

    def winners(self, error: float, log_loss: float) -> list[CountedTrial]:
        """A trial for each fold, if they beat a rival's held-out error and match its log loss."""
        trials = [self.first_trial]
        standing = Standing.of(trials)
        # Within a user's limits, single tests say little of what a few rules can do.
        budgets = self.limits.max_nodes, self.limits.max_depth, self.limits.max_effects
        if budgets == (None, None, None) and not standing.is_within_reach_of(error):
            return []
        of_rules = [self._trial(self.folds[0], with_rules=True)]
        with_rules = Standing.of(of_rules).error <= standing.error
        trials = of_rules if with_rules else trials
        for fold in self.folds[1:]:
            standing = Standing.of(trials)
            if standing.error > error + standing.margin(error):
                return []
            trials.append(self._trial(fold, with_rules))
        if not Standing.of(trials).beats(error):
            return []
        _, pruned = trials[0].counted.best_smoothing(trials)
        return trials if pruned.log_loss <= log_loss else []

    def train(self, sample: Sample, trials: Sequence[CountedTrial], prune: bool) -> Trained:
        """The tree of the kind and size that won in `trials`; without any, of single tests."""
        with_rules = any(trial.counted.network.has_rules for trial in trials)
        trained = self._counted(sample, with_rules).finished(trials if prune else [])
        has_rules = trained.network.n_weights > trained.network.n_effects
        unit = "rule" if has_rules else "single-attribute"
        return replace(trained, settings={"unit": unit, **trained.settings})

    def _counted(self, sample: Sample, with_rules: bool) -> Counted:
        binned = BinnedSample.of(self.table, sample)
        rules = find_rules(binned, self.limits.max_terms) if with_rules else []
        tree = grow_tree(binned, self.limits, rules=rules)
        return Counted(tree, branch_counts(tree, self.table.matrix, sample), self.limits)

    def _trial(self, fold: tuple[Sample, Sample], with_rules: bool) -> CountedTrial:
        train, held = (rows.thinned(config.TRIAL_ROWS) for rows in fold)
        return self._counted(train, with_rules).tried_on(self.table.matrix, held)
