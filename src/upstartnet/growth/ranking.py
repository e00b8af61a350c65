"""The order in which consultants earn their places, and the sizes that a user can choose from."""

import heapq
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from upstartnet.network.record import Network


@dataclass(frozen=True)
class Trained:
    """A finished network, and how it was chosen."""

    network: Network
    settings: dict[str, Any] = field(default_factory=dict)
    path: dict[str, np.ndarray] | None = None  # Columns nodes, weights, error and log_loss.


@dataclass(frozen=True)
class Ranking:
    """Nodes, most useful first. Every prefix of `order` is a network."""

    order: np.ndarray
    worth: np.ndarray  # Falling: the cost a node above which each place in `order` is cut.
    total_gain: np.ndarray  # Of each prefix.

    def size_at(self, cost: Any) -> Any:
        """The size that does best when each consultant has this `cost`."""
        return np.searchsorted(-self.worth, -cost, side="left")

    def best_size(self, max_nodes: int | None) -> int:
        """The smallest size within the budget that gains the most."""
        return int(np.argmax(self.total_gain[:max_nodes])) + 1

    def marks(self, size: int) -> np.ndarray:
        kept = np.zeros(len(self.order), bool)
        kept[self.order[:size]] = True
        return kept


def rank_nodes(parents: np.ndarray, gains: np.ndarray) -> Ranking:
    """Order nodes by gain, crediting a weak consultant with what it makes possible below it.

    The group of nodes with the best mean gain joins the end of its parent's group, until all have
    joined the root's. That is weakest-link pruning in reverse.
    """
    n_nodes = len(parents)
    above, total, size = parents.tolist(), gains.tolist(), [1] * n_nodes
    joined, last, after = list(range(n_nodes)), list(range(n_nodes)), [-1] * n_nodes
    worth = [np.inf]
    heap = [(-total[node], node, 1) for node in range(1, n_nodes)]
    heapq.heapify(heap)
    while heap:
        negated_mean, node, size_when_queued = heapq.heappop(heap)
        if size_when_queued != size[node]:
            continue
        host = above[node]
        while joined[host] != host:
            joined[host] = joined[joined[host]]
            host = joined[host]
        joined[node], after[last[host]], last[host] = host, node, last[node]
        total[host] += total[node]
        size[host] += size[node]
        if host == 0:
            worth += [min(-negated_mean, worth[-1])] * size[node]
        else:
            heapq.heappush(heap, (-total[host] / size[host], host, size[host]))
    order = [0]
    while len(order) < n_nodes:
        order.append(after[order[-1]])
    return Ranking(np.array(order), np.array(worth), np.cumsum(np.append(0, gains[order[1:]])))


def weights_by_node(network: Network) -> np.ndarray:
    """Each node's number of non-zero weights."""
    before = np.append(0, np.cumsum(network.weights != 0))
    return np.diff(before[np.append(network.nodes["first_weight"], len(network.weights))])
