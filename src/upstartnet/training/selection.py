"""Whether nodes that each make one test, or test one rule, beat another learner on its folds.

They seldom do, and every default fit asks. So the question is dropped as early as it can be.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from upstartnet.model.tree import Tree
from upstartnet.training import config
from upstartnet.training.answers import Counted, CountedTrial, branch_counts
from upstartnet.training.evidence import RelatedRows
from upstartnet.training.limits import Limits
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import grow_tree
from upstartnet.training.splits.rules import find_rules
from upstartnet.training.trained import Trained


@dataclass(frozen=True)
class Standing:
    """How the trees of some trials, once pruned, did on their held-out rows."""

    trials: Sequence[CountedTrial]
    groups: np.ndarray | None

    @cached_property
    def error(self) -> float:
        return min(self.trials[0].counted.pruned(self.trials).error, 1.0)

    @cached_property
    def log_loss(self) -> float:
        _, pruned = self.trials[0].counted.best_smoothing(self.trials)
        return pruned.log_loss

    @cached_property
    def _held(self) -> Sample:
        return reduce(Sample.followed_by, (trial.held for trial in self.trials))

    @cached_property
    def n_rows(self) -> float:
        """Their effective number: by Kish's formula, and fewer where groups share their labels."""
        held = self._held
        n_rows = 1 / np.sum((held.weights / held.weights.sum()) ** 2)
        if self.groups is None:
            return n_rows
        related = RelatedRows(self.groups[held.rows], np.ones(len(held)))
        classes = 1.0 * (held.labels[:, None] == np.unique(held.labels))
        return n_rows / related.inflation(classes, np.ones(1))[0]

    @cached_property
    def baseline(self) -> float:
        """The error of always naming the commonest class."""
        totals = np.bincount(self._held.labels, self._held.weights)
        return 1 - totals.max() / totals.sum()

    def margin(self, rival_error: float) -> float:
        """The standard error of the difference between the two errors."""
        variance = self.error * (1 - self.error) + rival_error * (1 - rival_error)
        return float(np.sqrt(max(variance, 0) / self.n_rows))

    def may_win(self, rival_error: float, rival_loss: float) -> bool:
        """Judging by single tests. Rules make up much of a distance only where labels are clean."""
        margin = self.margin(rival_error) * (rival_error < self.baseline / 2)
        reach = min(config.RULE_REACH * rival_error, self.baseline / 4) + margin
        if self.error < max(reach, config.NEARLY_EXACT) or self.clearly_leads(rival_error):
            return True
        return self.error < rival_error + margin and self.log_loss < config.LOSS_REACH * rival_loss

    def wins(self, rival_error: float, rival_loss: float) -> bool:
        unseen_share = config.UNSEEN_ERRORS / self.n_rows
        # A pure branch is sure of itself, so one mistake costs about the log of the rows.
        log_loss = self.log_loss + unseen_share * np.log(self.n_rows)
        is_nearly_exact = max(self.error, unseen_share) < config.NEARLY_EXACT * self.baseline
        is_level = is_nearly_exact and self.error <= rival_error
        return (is_level or self.clearly_leads(rival_error)) and log_loss <= rival_loss

    def clearly_leads(self, rival_error: float) -> bool:
        return self.error < rival_error - config.SPLIT_LEAD * self.margin(rival_error)


@dataclass(frozen=True)
class SplitSelection:
    """The one-test side of `unit="auto"`. Samples must come in a shuffled order."""

    table: TrainingTable
    folds: Sequence[tuple[Sample, Sample]]  # Training and held-out rows.
    limits: Limits

    @cached_property
    def first_trial(self) -> CountedTrial:
        """Always needed, so a caller with a spare thread may start on it early."""
        return self._trial(self.folds[0], False, self._first_rows)

    def winners(self, error: float, log_loss: float) -> list[CountedTrial]:
        """A trial for each fold, if they beat a rival's held-out error and match its log loss."""
        # Within a user's limits, single tests say little of what a few rules can do.
        is_limited = replace(self.limits, min_errors=0.0, max_terms=None) != Limits()
        standing = self._standing(self.first_trial)
        if self._starts_with_a_glimpse:
            if not (is_limited or standing.may_win(error, log_loss) or self._learns_fast):
                return []
            standing = self._standing(self._trial(self.folds[0], with_rules=False))
        if not (is_limited or standing.may_win(error, log_loss)):
            return []
        of_rules = self._standing(self._trial(self.folds[0], with_rules=True))
        with_rules = of_rules.error <= standing.error
        standing = of_rules if with_rules else standing
        for fold in self.folds[1:]:
            if standing.error > error + standing.margin(error):
                return []
            standing = self._standing(*standing.trials, self._trial(fold, with_rules))
        if standing.clearly_leads(error) and self._learns_fast:
            log_loss *= config.LOSS_DOUBT
        return list(standing.trials) if standing.wins(error, log_loss) else []

    def train(self, sample: Sample, trials: Sequence[CountedTrial], prune: bool) -> Trained:
        """The tree of the kind and size that won in `trials`; without any, of single tests."""
        with_rules = any(trial.counted.network.has_rules for trial in trials)
        trained = self._counted(sample, with_rules).finished(trials if prune else [])
        assert isinstance(trained.network, Tree)
        unit = "rule" if trained.network.has_rules else "single-attribute"
        return replace(trained, settings={"unit": unit, **trained.settings})

    @property
    def _starts_with_a_glimpse(self) -> bool:
        return len(self.folds[0][0]) > 2 * config.GLIMPSE_ROWS

    @property
    def _first_rows(self) -> int:
        return config.GLIMPSE_ROWS if self._starts_with_a_glimpse else config.TRIAL_ROWS

    @cached_property
    def _learns_fast(self) -> bool:
        """Whether the error falls so quickly with the rows that trials on some understate trees."""
        quarter = self.folds[0][0].thinned(self._first_rows)[::4]
        smaller = self._counted(quarter, False).tried_on(self.table.matrix, self.first_trial.held)
        error = self._standing(self.first_trial).error
        return error < config.FAST_LEARNING * self._standing(smaller).error

    def _standing(self, *trials: CountedTrial) -> Standing:
        return Standing(trials, self.table.groups)

    def _counted(self, sample: Sample, with_rules: bool) -> Counted:
        binned = BinnedSample.of(self.table, sample)
        rules = find_rules(binned, self.limits.max_terms) if with_rules else []
        tree = grow_tree(binned, self.limits, rules=rules)
        return Counted(tree, branch_counts(tree, self.table.matrix, sample), self.limits)

    def _trial(
        self, fold: tuple[Sample, Sample], with_rules: bool, most_rows: int = config.TRIAL_ROWS
    ) -> CountedTrial:
        train, held = (rows.thinned(most_rows) for rows in fold)
        return self._counted(train, with_rules).tried_on(self.table.matrix, held)
