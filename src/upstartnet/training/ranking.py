"""The order in which consultants earn their places."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Ranking:
    """Nodes, most useful first. Every prefix of `order` is a network."""

    order: np.ndarray
    worth: np.ndarray  # Falling: the penalty a node above which each place in `order` is cut.

    def __getitem__(self, places: Any) -> "Ranking":
        return Ranking(self.order[places], self.worth[places])

    def size_at(self, penalty: Any) -> Any:
        """The size that does best when each consultant pays this `penalty`."""
        return np.searchsorted(-self.worth, -penalty, side="left")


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
    return Ranking(np.array(order), np.array(worth))
