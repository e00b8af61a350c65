"""Trees and the paper's networks answer, and are pruned, by the class counts of each branch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np

from upstartnet.model.layers import LayerNetwork
from upstartnet.model.tree import Tree
from upstartnet.model.wiring import Wiring
from upstartnet.training import config
from upstartnet.training.limits import Limits
from upstartnet.training.pruning import GrownNodes, Pruned, Savings, prune, within_limits
from upstartnet.training.rows import Rows, Sample
from upstartnet.training.trained import Trained
from upstartnet.workers import pieces_of

NetworkT = TypeVar("NetworkT", bound=Tree | LayerNetwork)
_LEAD = 1.001  # How far a branch's class is kept above the next.
_LEAST_SAVING = 1e-9  # Of loss, for which more smoothing is taken.
_TINY = 1e-15


def branch_counts(network: Tree | LayerNetwork, matrix: np.ndarray, sample: Sample) -> np.ndarray:
    """The weight of each class among the rows that take each branch."""
    wiring, n_classes = network.wiring, network.values.shape[1]
    ends = np.zeros(len(sample), np.int64)
    for piece in pieces_of(len(sample)):
        ends[piece] = network.ends(matrix[sample.rows[piece]])
    counts = np.bincount(ends * n_classes + sample.labels, sample.weights, network.values.size)
    counts = counts.reshape(network.values.shape)
    for branches in reversed(wiring.branches_by_depth[1:]):
        np.add.at(counts, wiring.callers[wiring.owners[branches]], counts[branches])
    return counts


def _smoothed_shares(wiring: Wiring, counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Class shares, as if each branch had `smoothing` more weight, shared as in its parent."""
    shares = np.empty((len(counts) + 1, counts.shape[1]))
    overall = counts[wiring.branches_of(0)].sum(axis=0)
    shares[-1] = overall / overall.sum()  # Where the root's caller, -1, points.
    for branches in wiring.branches_by_depth:
        inherited = shares[wiring.callers[wiring.owners[branches]]]
        blended = counts[branches] + smoothing * inherited
        totals = blended.sum(axis=1, keepdims=True)
        shares[branches] = np.divide(blended, totals, out=inherited, where=totals > 0)
    return shares[:-1]


def _shrunk_shares(wiring: Wiring, counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Each step down a path changes the shares by `rows / (rows + smoothing)` of its own change.

    This is hierarchical shrinkage (Agarwal and others, 2022). Unlike `_smoothed_shares`, it does
    not forget a class over the many steps of a deep tree.
    """
    plain = _smoothed_shares(wiring, counts, 0.0)
    totals = counts.sum(axis=1, keepdims=True)
    trust = np.divide(totals, totals + smoothing, out=np.zeros_like(totals), where=totals > 0)
    overall = counts[wiring.branches_of(0)].sum(axis=0)
    plain = np.vstack([plain, overall / overall.sum()])  # Where the root's caller, -1, points.
    shares = plain.copy()
    for branches in wiring.branches_by_depth:
        callers = wiring.callers[wiring.owners[branches]]
        shares[branches] = shares[callers] + trust[branches] * (plain[branches] - plain[callers])
    return shares[:-1].clip(0)


@dataclass(frozen=True)
class Counted(Generic[NetworkT]):
    """A grown network with the `branch_counts` of its training rows."""

    network: NetworkT
    counts: np.ndarray
    limits: Limits = field(default_factory=Limits)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each branch's class: its neuron's or, in a tree, its heaviest."""
        if isinstance(self.network, LayerNetwork):
            return np.concatenate([layer.labels for layer in self.network.layers])
        # So little smoothing only lets the parent's shares settle a tie.
        lightest = self.counts[self.counts > 0].min()
        return _smoothed_shares(self.network.wiring, self.counts, lightest / 2).argmax(axis=1)

    @cached_property
    def total_weight(self) -> float:
        return float(self.counts[self.network.wiring.branches_of(0)].sum())

    @cached_property
    def grown(self) -> GrownNodes:
        """A node's gain is the share of the training rows that it mends."""
        network = self.network
        # Rounding keeps the ties that the order of summing would break.
        gains = np.round(self.errors_saved(self.counts) / self.total_weight, 12)
        sizes = network.weights_by_node, network.effects_by_node
        root_error = -gains[0] if isinstance(network, Tree) else 0.0
        return GrownNodes(network.wiring.parents, gains, *sizes, root_error)

    def probabilities(self, smoothing: float) -> np.ndarray:
        """Each branch's smoothed shares, with its class kept on top."""
        smooth = _shrunk_shares if isinstance(self.network, Tree) else _smoothed_shares
        shares = smooth(self.network.wiring, self.counts, smoothing)
        at_label = np.arange(len(shares)), self.labels
        label_shares = shares[at_label]
        shares[at_label] = 0
        shares[at_label] = np.maximum(label_shares, shares.max(axis=1) * _LEAD)
        return shares / shares.sum(axis=1, keepdims=True)

    def answering(self, smoothing: float, floor: float = 0.0) -> NetworkT:
        """The network with its probabilities, of which the share `floor` is spread evenly."""
        errors = np.maximum(self._errors(self.counts), 0)
        wiring = replace(self.network.wiring, rows=self.counts.sum(axis=1), errors=errors)
        values = (1 - floor) * self.probabilities(smoothing) + floor / self.counts.shape[1]
        return replace(self.network, wiring=wiring, values=values)

    def errors_saved(self, counts: np.ndarray) -> np.ndarray:
        return self._savings(self._errors(counts))

    def loss_saved(self, counts: np.ndarray, smoothing: float) -> np.ndarray:
        reached = np.nonzero(counts)
        losses = -counts[reached] * np.log(self.probabilities(smoothing)[reached] + _TINY)
        return self._savings(np.bincount(reached[0], losses, len(counts)))

    def _errors(self, counts: np.ndarray) -> np.ndarray:
        return counts.sum(axis=1) - counts[np.arange(len(counts)), self.labels]

    def _savings(self, costs: np.ndarray) -> np.ndarray:
        """How much of its caller's cost each node saves; for the root, its cost negated."""
        wiring = self.network.wiring
        before = np.where(wiring.callers < 0, 0, costs[wiring.callers])
        return before - np.bincount(wiring.owners, costs)

    def tried_on(self, matrix: np.ndarray, held: Sample) -> "CountedTrial":
        return CountedTrial(self, branch_counts(self.network, matrix, held), held)

    def pruned(self, trials: Sequence["CountedTrial"], smoothing: float | None = None) -> Pruned:
        """Cut by held-out errors. The path has a loss only if given a `smoothing`."""
        savings = [trial.savings(smoothing) for trial in trials]
        least = min(prune(self.grown, savings, self.limits).error, 1.0)
        standard_error = np.sqrt(least * (1 - least) / sum(len(trial.held) for trial in trials))
        return prune(self.grown, savings, self.limits, config.PRUNING_SLACK * standard_error)

    def best_smoothing(self, trials: Sequence["CountedTrial"]) -> tuple[float, Pruned]:
        """The smoothing, in rows, with the least held-out loss, and the pruning under it."""
        row_weight = _row_weight(trials)
        smoothing, most = config.SMOOTHING_RANGE
        best = self.pruned(trials, smoothing * row_weight)
        while smoothing < most:
            tried = self.pruned(trials, 2 * smoothing * row_weight)
            if tried.log_loss > best.log_loss - _LEAST_SAVING:
                break
            smoothing, best = 2 * smoothing, tried
        return smoothing, best

    def finished(self, trials: Sequence["CountedTrial"]) -> Trained:
        """Cut to the size, and smoothed by the amount, that did best in `trials`, if any."""
        if not trials:
            return Trained(self.answering(1.0).keeping(within_limits(self.grown, self.limits)))
        smoothing, pruned = self.best_smoothing(trials)
        row_weight = _row_weight(trials)
        # By the rule of succession, no count of rows shows a smaller chance of error than this.
        floor = min(row_weight / self.total_weight, config.MOST_FLOOR)
        network = self.answering(smoothing * row_weight, floor).keeping(pruned.kept)
        return Trained(network, {"smoothing": smoothing}, pruned.path)


@dataclass(frozen=True)
class CountedTrial:
    """A network grown without one fold, and that fold's counts."""

    counted: Counted
    held_counts: np.ndarray
    held: Sample

    def savings(self, smoothing: float | None) -> Savings:
        counted, counts = self.counted, self.held_counts
        errors = counted.errors_saved(counts)
        loss = 0 * errors if smoothing is None else counted.loss_saved(counts, smoothing)
        return Savings(counted.grown, errors, loss, float(self.held.weights.sum()))


def _row_weight(trials: Sequence[CountedTrial]) -> float:
    return float(np.concatenate([trial.held.weights for trial in trials]).mean())


def recounted(trained: Trained, rows: Rows, n_rows: int) -> Trained:
    """The same nodes, which were chosen on a sample, answering by the counts of all the rows."""
    network = trained.network
    assert isinstance(network, Tree | LayerNetwork)
    counted = Counted(network, rows.total(partial(branch_counts, network)))
    smoothing = trained.settings.get("smoothing", 1.0) * counted.total_weight / n_rows
    return replace(trained, network=counted.answering(smoothing))
