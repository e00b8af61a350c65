"""Whether nodes that each make one test beat softmax nodes, judged on the same inner folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from upstartnet.growth import pruning
from upstartnet.growth.options import DEFAULT_SPLIT_DEPTH, Options
from upstartnet.growth.ranking import Trained
from upstartnet.network.record import Network
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.units.rules import find_rules
from upstartnet.units.splits import BinnedSample

_TRIAL_ROWS = 60_000
# One-test nodes give coarser probabilities, so they must win clearly: by a standard error, by a
# share of the errors, and by a further share for each node.
_MARGIN, _LEAD, _NODE_COST = 1.0, 0.07, 1.5e-5
# Rules are sought only if single tests make at most so many times the errors, or so few in all.
_REACH, _NEARLY_RIGHT = 2.0, 0.03
# The label is a rule, and a tie will do, if on so many held-out rows the errors are under this
# share of those that naming the commonest class would make.
_FEWEST_FOR_PROOF, _NEARLY_EXACT = 300, 0.025


@dataclass(frozen=True)
class Contest:
    """The one-test side of `unit="auto"`."""

    table: TrainingTable
    folds: Sequence[tuple[Sample, Sample]]
    options: Options

    @cached_property
    def first_trial(self) -> pruning.Trial:
        return self._trial(self.folds[0], with_rules=False)

    def winners(self, to_beat: float) -> list[pruning.Trial]:
        """A trial for each fold, if together they are to be preferred to this held-out error."""
        trials = [self.first_trial]
        error, margin = self._standing(trials, to_beat)
        # Within a user's limits, single tests say little of what a few rules could do.
        is_limited = self.options.max_nodes is not None or self.options.max_depth is not None
        if not is_limited and not error < max(_REACH * to_beat + margin, _NEARLY_RIGHT):
            return []
        with_rules = [self._trial(self.folds[0], with_rules=True)]
        if self._standing(with_rules, to_beat)[0] <= error:
            trials = with_rules
        for fold in self.folds[1:]:
            error, margin = self._standing(trials, to_beat)
            if error and not error < to_beat + margin:
                return []
            trials.append(self._trial(fold, trials is with_rules))
        error, margin = self._standing(trials, to_beat)
        if error <= to_beat * (1 + 2 * _LEAD) and _is_nearly_exact(trials, error):
            return trials
        return trials if error < to_beat - margin else []

    def train(self, sample: Sample, trials: Sequence[pruning.Trial]) -> Trained:
        """The network of the kind and size that won in `trials`; without any, of single tests."""
        grower = partial(self._grow, with_rules=any(_has_rules(t.grown.network) for t in trials))
        grown = pruning.count(self.table, sample, grower, by_majority=True)
        if self.options.prune and trials:
            trained = pruning.prune(grown, trials, self.options.max_nodes)
        else:
            trained = pruning.unpruned(grown, self.options.max_nodes)
        unit = "rule" if _has_rules(trained.network) else "single-attribute"
        return replace(trained, settings={"unit": unit, **trained.settings})

    def _grow(self, sample: Sample, with_rules: bool) -> Network:
        limits = self.options.limits(DEFAULT_SPLIT_DEPTH)
        binned = BinnedSample.of(self.table, sample)
        rules = find_rules(binned, self.options.max_terms) if with_rules else []
        return binned.grow(limits.max_depth, limits.min_errors, compounds=rules)

    def _trial(self, fold: tuple[Sample, Sample], with_rules: bool) -> pruning.Trial:
        train, held = (rows[:: -(-len(rows) // _TRIAL_ROWS)] for rows in fold)
        grower = partial(self._grow, with_rules=with_rules)
        return pruning.try_fold(self.table, train, held, grower, by_majority=True)

    def _standing(self, trials: Sequence[pruning.Trial], to_beat: float) -> tuple[float, float]:
        """The held-out error of `trials` with its handicap, and the margin for luck."""
        error, n_nodes = pruning.held_out_error(trials, self.options.max_nodes)
        error = min(error * (1 + _LEAD + _NODE_COST * n_nodes), 1.0)
        variance = error * (1 - error) + to_beat * (1 - to_beat)
        n_held = sum(len(trial.held) for trial in trials)
        return error, _MARGIN * np.sqrt(max(variance, 0) / n_held)


def _is_nearly_exact(trials: Sequence[pruning.Trial], error: float) -> bool:
    labels = np.concatenate([trial.held.labels for trial in trials])
    totals = np.bincount(labels, np.concatenate([trial.held.weights for trial in trials]))
    baseline = 1 - totals.max() / totals.sum()
    return len(labels) >= _FEWEST_FOR_PROOF and error < _NEARLY_EXACT * baseline


def _has_rules(network: Network) -> bool:
    return bool(network.nodes["n_terms"].max() > 1)
