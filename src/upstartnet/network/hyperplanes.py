"""A short cut for routing through nodes that weigh plain columns only, as the paper's LTU does.

It folds each slope into its weight and sums in vector lanes, so its scores differ from the
record's by rounding. A row whose route could hang on that is left to the exact kernels.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from upstartnet.compiling import frozen, training_kernel
from upstartnet.network.terms import COLUMN, ONE

if TYPE_CHECKING:
    from upstartnet.network.record import Network

_ROUNDING = 4 * np.finfo(np.float64).eps  # For each term, with room to spare.
_LARGEST = 1e100  # Products of two such numbers neither overflow nor matter if they underflow.
_MOST_SPARSITY = 3
_LANES = 4


@dataclass(frozen=True)
class Hyperplanes:
    """Dense tables over the `columns` that some node reads."""

    columns: np.ndarray
    limits: np.ndarray  # (2, columns): between these, no node holds a cell in.
    spans: np.ndarray  # (nodes, 2): first neuron, and number of neurons.
    consultants: np.ndarray
    offsets: np.ndarray  # (neurons, 2): bias plus lean, and the sum of their sizes.
    planes: np.ndarray  # Each neuron's row of `folded`; -1 if it has no weights.
    origins: np.ndarray  # (nodes, padded columns).
    folded: np.ndarray  # (planes, padded columns).

    @classmethod
    def of(cls, network: "Network") -> "Hyperplanes | None":
        """The tables for `network`, or None if it is not of this kind."""
        factors, nodes, neurons = network.terms[:, 0], network.nodes, network.neurons
        plain = (factors["kind"] == COLUMN) & (network.terms[:, 1]["kind"] == ONE)
        if network.cumulative or not len(plain) or not plain.all():
            return None
        columns, places = np.unique(factors["column"], return_inverse=True)
        owners = np.repeat(np.arange(len(nodes)), nodes["n_terms"])
        if len(nodes) * len(columns) > _MOST_SPARSITY * len(factors):
            return None
        if np.bincount(owners * len(columns) + places).max() > 1:
            return None
        width = -(-len(columns) // _LANES) * _LANES
        origins, folded = np.zeros((len(nodes), width)), np.zeros((len(neurons), width))
        origins[owners, places] = factors["origin"]
        sizes = nodes["n_terms"][network.owners]
        neuron_of = np.repeat(np.arange(len(neurons)), sizes)
        first_terms = nodes["first_term"][network.owners] - (np.cumsum(sizes) - sizes)
        term_of = np.arange(len(neuron_of)) + first_terms[neuron_of]
        numbers = np.abs(np.concatenate([network.weights, factors["slope"], factors["origin"]]))
        if ((numbers > _LARGEST) | ((numbers > 0) & (numbers < 1 / _LARGEST))).any():
            return None
        folded[neuron_of, places[term_of]] = network.weights * factors["slope"][term_of]
        limits = np.repeat([[-_LARGEST], [_LARGEST]], len(columns), axis=1)
        np.maximum.at(limits[0], places, factors["low"])
        np.minimum.at(limits[1], places, factors["high"])
        bias, lean, weighted = neurons["bias"], neurons["lean"], folded.any(axis=1)
        tables = (
            columns.astype(np.int64),
            limits,
            np.column_stack([nodes["first_neuron"], nodes["n_neurons"]]),
            neurons["consultant"],
            np.column_stack([bias + lean, np.abs(bias) + np.abs(lean)]),
            np.where(weighted, np.cumsum(weighted) - 1, -1),
            origins,
            folded[weighted],
        )
        return cls(*map(frozen, tables))

    def route(self, matrix: np.ndarray) -> np.ndarray:
        """Each row's last neuron; -1 for a row with a gap, a wild value or a near tie."""
        ends = np.empty(len(matrix), np.int64)
        route_rows(frozen(matrix), ends, *vars(self).values())
        return ends


@training_kernel
def route_rows(
    matrix: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    limits: np.ndarray,
    spans: np.ndarray,
    consultants: np.ndarray,
    offsets: np.ndarray,
    planes: np.ndarray,
    origins: np.ndarray,
    folded: np.ndarray,
) -> None:
    width, batch = origins.shape[1], 32
    cells, nodes = np.zeros((batch, width)), np.empty(batch, np.int64)
    rounding = _ROUNDING * (width + 4)
    for start in range(0, len(matrix), batch):
        count = min(batch, len(matrix) - start)
        for i in range(count):
            within = True
            for place in range(len(columns)):
                x = matrix[start + i, np.uint64(columns[place])]
                within &= (limits[0, place] <= x) & (x <= limits[1, place])
                cells[i, place] = x
            nodes[i], ends[start + i] = 0 if within else -1, -1
        moving = True
        while moving:  # Rows step down together, so that their waits for memory overlap.
            moving = False
            for i in range(count):
                if nodes[i] < 0:
                    continue
                node = np.uint64(nodes[i])
                top, best, second, size = 0, -np.inf, -np.inf, 1 / _LARGEST
                for neuron in range(spans[node, 0], spans[node, 0] + spans[node, 1]):
                    score, plane = offsets[np.uint64(neuron), 0], planes[np.uint64(neuron)]
                    size += offsets[np.uint64(neuron), 1]
                    if plane >= 0:
                        for place in range(width):
                            part = cells[i, place] - origins[node, place]
                            part *= folded[np.uint64(plane), place]
                            score += part
                            size += abs(part)
                    top = neuron if score > best else top
                    second, best = max(second, min(score, best)), max(score, best)
                sure = best - second > rounding * size
                nodes[i] = consultants[np.uint64(top)] if sure else -1
                ends[start + i] = top if sure else -1
                moving = True
