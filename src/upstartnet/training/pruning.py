"""Pruning a tree, or a network of the paper's kind, by cost and complexity.

Consultants are ranked by their gain. Trials on held-out rows then show how much a consultant must
gain before it also helps on rows that it did not train on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.training.limits import Limits
from upstartnet.training.ranking import Ranking, rank_nodes

_TINY = 1e-15


@dataclass(frozen=True, eq=False)
class GrownNodes:
    """All that pruning needs to know of each node of a grown network."""

    parents: np.ndarray
    gains: np.ndarray  # The root's is not read.
    n_weights: np.ndarray
    n_effects: np.ndarray
    # On the training rows. If it is given, no size is expected to do better on new rows than there.
    root_error: float = 0.0

    @cached_property
    def _ranking(self) -> Ranking:
        return rank_nodes(self.parents, self.gains)

    def ranking(self, limits: Limits) -> Ranking:
        """The root, then the consultants that fit `limits`, as far as they add to the gain."""
        ranking = self._ranking
        if limits.max_effects is not None:
            kept, room = {0}, limits.max_effects - self.n_effects[0]
            for node in ranking.order[1:].tolist():  # One that is too large leaves room for others.
                if self.parents[node] in kept and self.n_effects[node] <= room:
                    kept.add(node)
                    room -= self.n_effects[node]
            ranking = ranking[np.isin(ranking.order, list(kept))]
        totals = np.cumsum(np.append(0, self.gains[ranking.order[1 : limits.max_nodes]]))
        return ranking[: np.argmax(totals) + 1]

    def marks(self, nodes: np.ndarray) -> np.ndarray:
        return np.bincount(nodes, minlength=len(self.parents)) > 0


@dataclass(frozen=True)
class Savings:
    """What each node of a grown network saves on held-out rows, as weighted sums.

    The root has nothing to improve on, so it saves its own errors and loss, negated.
    """

    grown: GrownNodes
    errors_saved: np.ndarray
    loss_saved: np.ndarray
    held_weight: float


@dataclass(frozen=True)
class Pruned:
    """The nodes to keep, with their held-out error and loss."""

    kept: np.ndarray  # A mark for each node.
    error: float
    log_loss: float
    path: dict[str, np.ndarray]  # See `Trained`: each size worth telling apart, up to the best.


def _sizes_and_penalties(ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
    """The sizes at which worth falls, and a penalty at which each is the best."""
    worth = np.maximum(np.append(ranking.worth, 0), 0)
    sizes = np.union1d(np.flatnonzero(worth[1:] < worth[:-1]) + 1, [len(ranking.order)])
    worth[0] = max(worth[1], 1)
    return sizes, np.sqrt(worth[sizes - 1] * worth[sizes] + _TINY**2)


def prune(
    grown: GrownNodes, trials: Sequence[Savings], limits: Limits, slack: float = 0.0
) -> Pruned:
    """The smallest size whose error in `trials` is within `slack` of the least.

    A trial of `grown` itself is read size by size; one of another network, at the same penalty.
    """
    ranking = grown.ranking(limits)
    sizes, penalties = _sizes_and_penalties(ranking)
    totals = np.zeros((2, len(sizes)))
    for trial in trials:
        ranked = trial.grown.ranking(limits)
        trial_sizes = sizes if trial.grown is grown else ranked.size_at(penalties)
        saved = np.array([trial.errors_saved, trial.loss_saved])
        totals += np.cumsum(saved[:, ranked.order], axis=1)[:, trial_sizes - 1]
    # Rounding keeps the ties that the order of summing would break.
    errors, loss = 0.0 - np.round(totals / sum(trial.held_weight for trial in trials), 12)
    # A trial's network can be far larger at the same penalty, and would then flatter a small size.
    gained = np.cumsum(np.append(0, grown.gains[ranking.order[1:]]))[sizes - 1]
    errors = np.maximum(errors, np.round(grown.root_error - gained, 12))
    chosen = int(np.argmax(errors <= errors.min() + slack))
    path = {
        "nodes": sizes,
        "effects": np.cumsum(grown.n_effects[ranking.order])[sizes - 1],
        "weights": np.cumsum(grown.n_weights[ranking.order])[sizes - 1],
        "error": np.maximum(errors, 0),
        "log_loss": np.maximum(loss, 0),
    }
    return Pruned(
        grown.marks(ranking.order[: sizes[chosen]]),
        float(path["error"][chosen]),
        float(path["log_loss"][chosen]),
        {name: values[: errors.argmin() + 1] for name, values in path.items()},
    )


def within_limits(grown: GrownNodes, limits: Limits) -> np.ndarray:
    """Without pruning: a mark for every node, or for the most useful if they exceed a budget."""
    has_room = len(grown.parents) <= (limits.max_nodes or np.inf)
    if has_room and grown.n_effects.sum() <= (limits.max_effects or np.inf):
        return np.ones(len(grown.parents), bool)
    return grown.marks(grown.ranking(limits).order)
