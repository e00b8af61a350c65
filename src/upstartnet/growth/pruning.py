"""Pruning a network that is not cumulative, by cost and complexity.

Consultants are ranked by the training errors that they mend. The same growth on inner folds shows
how many errors a consultant must mend before it also helps on rows that it did not train on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.growth.answers import branch_counts, majority_labels, with_answers
from upstartnet.growth.ranking import Ranking, Trained, rank_nodes, weights_by_node
from upstartnet.network.record import Network
from upstartnet.training.rows import Sample, TrainingTable

_SMOOTHINGS = 2.0 ** np.arange(-1, 15)  # In rows.
_SLACK = 0.2  # Standard errors of held-out error that a smaller network may give away.
_LEAST_SAVING = 1e-9  # Of loss, for which more smoothing is taken.
_TINY = 1e-15


@dataclass(frozen=True)
class Counted:
    """A grown network with its training counts."""

    network: Network
    counts: np.ndarray
    by_majority: bool  # Whether a branch answers with its heaviest class, not its neuron's.

    @cached_property
    def named(self) -> np.ndarray:
        if self.by_majority:
            return majority_labels(self.network, self.counts)
        return self.network.neurons["label"]

    @cached_property
    def ranking(self) -> Ranking:
        shares = self.errors(self.counts) / self.counts[self.network.owners == 0].sum()
        # Rounding keeps the ties that the order of summing would break.
        return rank_nodes(self.network.parents, np.round(self.savings(shares), 12))

    def errors(self, counts: np.ndarray) -> np.ndarray:
        """The weight of rows that each neuron answers wrongly."""
        return counts.sum(axis=1) - counts[np.arange(len(counts)), self.named]

    def savings(self, costs: np.ndarray) -> np.ndarray:
        """How much of its caller's cost each node saves; the root's own cost, negated."""
        callers = self.network.callers
        return np.where(callers < 0, 0, costs[callers]) - np.bincount(self.network.owners, costs)

    def answering(self, smoothing: float) -> Network:
        return with_answers(self.network, self.counts, self.named, smoothing)


@dataclass(frozen=True)
class Trial:
    """A network grown without one fold, and that fold's counts."""

    grown: Counted
    held_counts: np.ndarray
    held: Sample

    def _total(self, costs: np.ndarray, node_cost: np.ndarray | float) -> np.ndarray:
        ranking = self.grown.ranking
        by_size = -np.cumsum(self.grown.savings(costs)[ranking.order])
        return np.maximum(by_size[np.maximum(ranking.size_at(node_cost), 1) - 1], 0)

    def errors(self, node_cost: np.ndarray | float) -> np.ndarray:
        return self._total(self.grown.errors(self.held_counts), node_cost)

    def loss(self, node_cost: np.ndarray | float, smoothing: float) -> np.ndarray:
        answers = self.grown.answering(smoothing).answers
        reached = np.nonzero(self.held_counts)
        losses = -self.held_counts[reached] * np.log(answers[reached] + _TINY)
        return self._total(np.bincount(reached[0], losses, len(answers)), node_cost)


Grower = Callable[[Sample], Network]


def count(table: TrainingTable, sample: Sample, grower: Grower, by_majority: bool) -> Counted:
    """Grow a network on `sample` and count its branches."""
    network = grower(sample)
    return Counted(network, branch_counts(network, table, sample), by_majority)


def try_fold(
    table: TrainingTable, train: Sample, held: Sample, grower: Grower, by_majority: bool
) -> Trial:
    grown = count(table, train, grower, by_majority)
    return Trial(grown, branch_counts(grown.network, table, held), held)


def _node_costs(ranking: Ranking, max_nodes: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The sizes worth telling apart, and a cost for a node at which each is the best."""
    largest = ranking.best_size(max_nodes)
    worth = np.maximum(np.append(ranking.worth, 0), 0)
    sizes = np.union1d(np.flatnonzero(worth[1:largest] < worth[: largest - 1]) + 1, [largest])
    return sizes, np.sqrt(np.minimum(worth[sizes - 1], 1) * worth[sizes] + _TINY**2)


def held_out_error(trials: Sequence[Trial], max_nodes: int | None) -> tuple[float, int]:
    """The error that pruning would reach, and about how many nodes it would take."""
    sizes, costs = _node_costs(trials[0].grown.ranking, max_nodes)
    errors, best = _errors_and_choice(trials, costs)
    return float(errors[best]), int(sizes[best])


def _errors_and_choice(trials: Sequence[Trial], costs: np.ndarray) -> tuple[np.ndarray, int]:
    weight = sum(trial.held.weights.sum() for trial in trials)
    errors = np.round(np.sum([trial.errors(costs) for trial in trials], axis=0) / weight, 12)
    least, n_rows = errors.min(), sum(len(trial.held) for trial in trials)
    slack = _SLACK * np.sqrt(least * (1 - least) / n_rows)
    return errors, int(np.argmax(errors <= least + slack))


def prune(grown: Counted, trials: Sequence[Trial], max_nodes: int | None) -> Trained:
    """Cut `grown` to the size, and smooth it by the amount, that did best in `trials`."""
    sizes, costs = _node_costs(grown.ranking, max_nodes)
    errors, best = _errors_and_choice(trials, costs)
    weight = sum(trial.held.weights.sum() for trial in trials)
    row_weight = weight / sum(len(trial.held) for trial in trials)

    def losses(rows: float) -> np.ndarray:
        return np.sum([trial.loss(costs, rows * row_weight) for trial in trials], axis=0) / weight

    smoothing, loss = _SMOOTHINGS[0], losses(_SMOOTHINGS[0])
    for more in _SMOOTHINGS[1:]:
        if (tried := losses(more))[best] > loss[best] - _LEAST_SAVING:
            break
        smoothing, loss = more, tried
    network = grown.answering(smoothing * row_weight)
    path = {
        "nodes": sizes,
        "weights": np.cumsum(weights_by_node(network)[grown.ranking.order])[sizes - 1],
        "error": errors,
        "log_loss": loss,
    }
    return Trained(
        network.keeping(grown.ranking.marks(sizes[best])),
        {"smoothing": float(smoothing)},
        {name: values[: best + 1] for name, values in path.items()},
    )


def unpruned(grown: Counted, max_nodes: int | None) -> Trained:
    """All of `grown`, or its most useful nodes if it is over the budget."""
    network = grown.answering(smoothing=1.0)
    if max_nodes is not None and network.n_nodes > max_nodes:
        network = network.keeping(grown.ranking.marks(grown.ranking.best_size(max_nodes)))
    return Trained(network)
