"""Networks that are not cumulative answer, and are pruned, by the class counts of each branch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from upstartnet.network.effects import effects_by_node
from upstartnet.network.record import Network
from upstartnet.training import config
from upstartnet.training.limits import Limits
from upstartnet.training.pruning import Grown, Pruned, Trial, prune, within_limits
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.trained import Trained

_CHUNK_ROWS = 32_768
_LEAD = 1.001  # How far the node's own answer is kept above the next class.
_SMOOTHINGS = 2.0 ** np.arange(-1, 15)  # In rows; the held-out loss chooses.
_LEAST_SAVING = 1e-9  # Of loss, for which more smoothing is taken.
_MOST_FLOOR = 1e-3
_TINY = 1e-15


def _neurons_by_depth(network: Network) -> list[np.ndarray]:
    depths = network.depths[network.owners]
    return np.split(np.argsort(depths, kind="stable"), np.cumsum(np.bincount(depths))[:-1])


def branch_counts(network: Network, table: TrainingTable, sample: Sample) -> np.ndarray:
    """The weight of each class among the rows routed to each neuron."""
    chunks = np.array_split(sample.rows, len(sample) // _CHUNK_ROWS + 1)
    ends = np.concatenate([network.descend(table.matrix[rows])[1] for rows in chunks])
    shape = len(network.neurons), table.n_classes
    cells = ends * table.n_classes + sample.labels
    counts = np.bincount(cells, sample.weights, shape[0] * shape[1]).reshape(shape)
    for neurons in reversed(_neurons_by_depth(network)[1:]):
        np.add.at(counts, network.callers[network.owners[neurons]], counts[neurons])
    return counts


def _smoothed(network: Network, counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Class shares, as if each branch had `smoothing` more weight, shared as in its parent."""
    shares = np.empty((len(counts) + 1, counts.shape[1]))
    overall = counts[: network.nodes["n_neurons"][0]].sum(axis=0)
    shares[-1] = overall / overall.sum()  # Where the root's caller, -1, points.
    for neurons in _neurons_by_depth(network):
        blended = counts[neurons] + smoothing * shares[network.callers[network.owners[neurons]]]
        shares[neurons] = blended / blended.sum(axis=1, keepdims=True)
    return shares[:-1]


def majority_labels(network: Network, counts: np.ndarray) -> np.ndarray:
    """Each branch's heaviest class; its parent's shares settle a tie."""
    lightest = counts[counts > 0].min()
    return _smoothed(network, counts, lightest / 2).argmax(axis=1)


def with_answers(
    network: Network, counts: np.ndarray, named: np.ndarray, smoothing: float
) -> Network:
    """Give each neuron its smoothed shares, with the class in `named` kept on top."""
    shares, own = _smoothed(network, counts, smoothing), (np.arange(len(counts)), named)
    own_share = shares[own]
    shares[own] = 0
    shares[own] = np.maximum(own_share, shares.max(axis=1) * _LEAD)
    neurons = network.neurons.copy()
    neurons["answer"], neurons["rows"] = own[0], counts.sum(axis=1)
    neurons["errors"] = np.maximum(neurons["rows"] - counts[own], 0)
    return replace(network, neurons=neurons, answers=shares / shares.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Counted:
    """A grown network with its training counts."""

    network: Network
    counts: np.ndarray
    by_majority: bool  # Whether a branch answers with its heaviest class, not its neuron's.
    limits: Limits = field(default_factory=Limits)

    @cached_property
    def named(self) -> np.ndarray:
        if self.by_majority:
            return majority_labels(self.network, self.counts)
        return self.network.neurons["label"]

    @cached_property
    def grown(self) -> Grown:
        """A node's gain is the share of the training rows that it mends."""
        network = self.network
        gains = self.errors_saved(self.counts) / self.counts[network.owners == 0].sum()
        before = np.append(0, np.cumsum(network.weights != 0))
        n_weights = np.diff(before[np.append(network.nodes["first_weight"], len(network.weights))])
        # Counting the effects of thousands of nodes is slow, so it waits for a bound on them.
        n_effects = effects_by_node(network) if self.limits.max_effects else 0 * n_weights
        # Rounding keeps the ties that the order of summing would break.
        return Grown(network.parents, np.round(gains, 12), n_weights, n_effects)

    def errors_saved(self, counts: np.ndarray) -> np.ndarray:
        return self._savings(counts.sum(axis=1) - counts[np.arange(len(counts)), self.named])

    def loss_saved(self, counts: np.ndarray, smoothing: float) -> np.ndarray:
        reached = np.nonzero(counts)
        losses = -counts[reached] * np.log(self.answering(smoothing).answers[reached] + _TINY)
        return self._savings(np.bincount(reached[0], losses, len(counts)))

    def _savings(self, costs: np.ndarray) -> np.ndarray:
        """How much of its caller's cost each node saves; the root's own cost, negated."""
        callers = self.network.callers
        return np.where(callers < 0, 0, costs[callers]) - np.bincount(self.network.owners, costs)

    def answering(self, smoothing: float) -> Network:
        return with_answers(self.network, self.counts, self.named, smoothing)

    def tried_on(self, table: TrainingTable, held: Sample) -> "CountedTrial":
        return CountedTrial(self, branch_counts(self.network, table, held), held)

    def cut(self, trials: Sequence["CountedTrial"], smoothing: float | None = None) -> Pruned:
        """Prune by held-out errors. The path has a loss only if given a `smoothing`."""
        records = [trial.record(smoothing) for trial in trials]
        least = min(prune(self.grown, records, self.limits).path["error"][-1], 1.0)
        standard_error = np.sqrt(least * (1 - least) / sum(len(trial.held) for trial in trials))
        return prune(self.grown, records, self.limits, config.PRUNING_SLACK * standard_error)

    def finished(self, trials: Sequence["CountedTrial"]) -> Trained:
        """Cut to the size, and smoothed by the amount, that did best in `trials`, if any."""
        if not trials:
            return Trained(self.answering(1.0).keeping(within_limits(self.grown, self.limits)))
        row_weight = np.concatenate([trial.held.weights for trial in trials]).mean()
        smoothing, best = _SMOOTHINGS[0], self.cut(trials, _SMOOTHINGS[0] * row_weight)
        for more in _SMOOTHINGS[1:]:
            tried = self.cut(trials, more * row_weight)
            if tried.path["log_loss"][-1] > best.path["log_loss"][-1] - _LEAST_SAVING:
                break
            smoothing, best = more, tried
        network = self.answering(smoothing * row_weight).keeping(best.kept)
        # By the rule of succession, no count of rows shows a smaller chance of error than this.
        floor = min(row_weight / self.counts[self.network.owners == 0].sum(), _MOST_FLOOR)
        answers = (1 - floor) * network.answers + floor / network.answers.shape[1]
        network = replace(network, answers=answers)
        return Trained(network, {"smoothing": float(smoothing)}, best.path)


@dataclass(frozen=True)
class CountedTrial:
    """A network grown without one fold, and that fold's counts."""

    counted: Counted
    held_counts: np.ndarray
    held: Sample

    def record(self, smoothing: float | None) -> Trial:
        counted, counts = self.counted, self.held_counts
        errors = counted.errors_saved(counts)
        loss = 0 * errors if smoothing is None else counted.loss_saved(counts, smoothing)
        return Trial(counted.grown, errors, loss, errors, float(self.held.weights.sum()))
