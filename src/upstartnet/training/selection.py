"""Whether nodes that each make one test, or test one rule, beat another learner on its folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upstartnet.network.record import Network
from upstartnet.training import config
from upstartnet.training.answers import Counted, CountedTrial, branch_counts
from upstartnet.training.limits import Limits
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import grow_network
from upstartnet.training.splits.rules import find_rules
from upstartnet.training.trained import Trained
from upstartnet.training.validation import evidence_scale

_TRIAL_ROWS = 60_000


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

    def winners(self, to_beat: float) -> list[CountedTrial]:
        """A trial for each fold, if together they are to be preferred to this held-out error."""
        trials = [self.first_trial]
        error = _standing(trials, to_beat)[0]
        if not self._may_rules_win(to_beat):
            return []
        with_rules = [self._trial(self.folds[0], with_rules=True)]
        if _standing(with_rules, to_beat)[0] <= error:
            trials = with_rules
        for fold in self.folds[1:]:
            error, margin = _standing(trials, to_beat)
            if error and not error < to_beat + margin:
                return []
            trials.append(self._trial(fold, trials is with_rules))
        error, margin = _standing(trials, to_beat)
        if error <= to_beat * (1 - 4 * config.SPLIT_HANDICAP) and _is_nearly_exact(trials, error):
            return trials
        return trials if error < to_beat - config.SPLIT_LEAD * margin else []

    def _may_rules_win(self, to_beat: float) -> bool:
        """Judging by single tests, which within a user's limits say little of a few rules."""
        limits, trials = self.limits, [self.first_trial]
        if (limits.max_nodes, limits.max_depth, limits.max_effects) != (None,) * 3:
            return True
        (error, margin), baseline = _standing(trials, to_beat), _baseline(trials)
        reach = max(min(config.RULE_REACH * to_beat, baseline / 4), to_beat)
        return error < max(reach + margin * (to_beat < baseline / 2), config.NEARLY_EXACT)

    def train(self, sample: Sample, trials: Sequence[CountedTrial], prune: bool) -> Trained:
        """The network of the kind and size that won in `trials`; without any, of single tests."""
        with_rules = any(_has_rules(trial.counted.network) for trial in trials)
        trained = self._counted(sample, with_rules).finished(trials if prune else [])
        unit = "rule" if _has_rules(trained.network) else "single-attribute"
        return replace(trained, settings={"unit": unit, **trained.settings})

    def _counted(self, sample: Sample, with_rules: bool) -> Counted:
        binned = BinnedSample.of(self.table, sample)
        rules = find_rules(binned, self.limits.max_terms) if with_rules else []
        network = grow_network(binned, self.limits, compounds=rules)
        return Counted(network, branch_counts(network, self.table, sample), True, self.limits)

    def _trial(self, fold: tuple[Sample, Sample], with_rules: bool) -> CountedTrial:
        train, held = (rows[:: -(-len(rows) // _TRIAL_ROWS)] for rows in fold)
        return self._counted(train, with_rules).tried_on(self.table, held)


def _standing(trials: Sequence[CountedTrial], to_beat: float) -> tuple[float, float]:
    """The pruned error of `trials` with its handicap, and the standard error of its lead."""
    error = trials[0].counted.cut(trials).path["error"][-1]
    error = min(error * (1 + config.SPLIT_HANDICAP), 1.0)
    variance = error * (1 - error) + to_beat * (1 - to_beat)
    return error, np.sqrt(max(variance, 0) / _effective_rows(trials))


def _effective_rows(trials: Sequence[CountedTrial]) -> float:
    weights = np.concatenate([trial.held.weights for trial in trials])
    return evidence_scale(weights) * weights.sum()


def _baseline(trials: Sequence[CountedTrial]) -> float:
    """The error of always naming the commonest class."""
    labels = np.concatenate([trial.held.labels for trial in trials])
    totals = np.bincount(labels, np.concatenate([trial.held.weights for trial in trials]))
    return 1 - totals.max() / totals.sum()


def _is_nearly_exact(trials: Sequence[CountedTrial], error: float) -> bool:
    n_rows = _effective_rows(trials)
    # By the rule of three, so many rows cannot rule out an error of 3 in their number.
    return bool(max(error, 3 / n_rows) < config.NEARLY_EXACT * _baseline(trials))


def _has_rules(network: Network) -> bool:
    return bool(network.nodes["n_terms"].max() > 1)
