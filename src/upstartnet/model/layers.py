"""The paper's networks, whose every node is a layer of neurons that names a class afresh."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.model.routers import ABOVE, LEVEL
from upstartnet.model.wiring import Wiring

NUMBER = 3  # Beside the kinds of `Test`.
# What a neuron weighs. A NUMBER is `(min(max(cell, low), high) - value) * slope`. ABOVE, LEVEL and
# MISSING are 1 where that test of `value` passes, and else 0. For a gap, each is worth `gap`.
INPUT = np.dtype(
    [
        ("kind", "<i4"),
        ("column", "<i4"),
        ("value", "<f8"),
        ("slope", "<f8"),
        ("low", "<f8"),
        ("high", "<f8"),
        ("gap", "<f8"),
    ]
)
_BLOCK_ROWS, _STRIP_ROWS = 4096, 64  # So many stay in the outer, and the inner, processor cache.


def input_values(matrix: np.ndarray, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Each input on each of `rows`, with shape `(inputs, rows)`."""
    if fill_inputs.pays_for(len(rows)):
        values = np.empty((len(inputs), len(rows)))
        fill_inputs(frozen(matrix), frozen(rows, np.int64), frozen(inputs), values)
        return values
    inputs = inputs[:, None]
    cells, kinds = matrix[rows, inputs["column"]], inputs["kind"]
    numbers = (cells.clip(inputs["low"], inputs["high"]) - inputs["value"]) * inputs["slope"]
    passes = (kinds == ABOVE) & (cells > inputs["value"])
    passes |= (kinds == LEVEL) & (cells == inputs["value"])
    return np.where(np.isnan(cells), inputs["gap"], np.where(kinds == NUMBER, numbers, passes))


@dataclass(frozen=True, eq=False)
class Layer:
    """A neuron scores its bias plus its weighted inputs. The top one wins, the first on a tie."""

    labels: np.ndarray  # Each neuron's class, ascending.
    inputs: np.ndarray  # Of INPUT.
    weights: np.ndarray  # (neurons, inputs).
    bias: np.ndarray

    def scores(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """With shape `(rows, neurons)`, summed input by input."""
        scores = np.tile(self.bias, (len(rows), 1))
        for values, weights in zip(
            input_values(matrix, rows, self.inputs), self.weights.T, strict=True
        ):
            scores += values[:, None] * weights
        return scores

    def winners(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The top neuron for each of `rows`."""
        if not walk_layers.pays_for(len(rows)):
            return self.scores(matrix, rows).argmax(axis=1)
        return _walk(_flatten([self], np.full(len(self.labels), -1)), matrix, rows)


@dataclass(frozen=True, eq=False)
class LayerNetwork:
    """Each neuron is a branch. A row's answer is the probabilities of its last one."""

    wiring: Wiring
    layers: tuple[Layer, ...]
    values: np.ndarray  # (branches, classes).

    @property
    def weights_by_node(self) -> np.ndarray:
        return np.array([np.count_nonzero(layer.weights) for layer in self.layers])

    @property
    def effects_by_node(self) -> np.ndarray:
        """Each column that a layer weighs counts as one."""
        weighed = (layer.inputs["column"][layer.weights.any(axis=0)] for layer in self.layers)
        return np.array([len(set(columns.tolist())) for columns in weighed])

    @property
    def n_effects(self) -> int:
        return int(self.effects_by_node.sum())

    @property
    def n_weights(self) -> int:
        return int(self.weights_by_node.sum())

    @cached_property
    def is_wrapped(self) -> bool:
        """Whether the user's own classifiers stand in for its weights."""
        return any(type(layer) is not Layer for layer in self.layers)

    @cached_property
    def _flat(self) -> tuple[np.ndarray, ...]:
        return _flatten(self.layers, self.wiring.consultants)

    @cached_property
    def columns(self) -> set[int]:
        """Those that it reads."""
        return {column for layer in self.layers for column in layer.inputs["column"].tolist()}

    def visits(self, matrix: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Every node that some rows reach, parents first, with those rows and their scores."""
        pending = [(0, np.arange(len(matrix)))]
        while pending:
            node, rows = pending.pop()
            scores = self.layers[node].scores(matrix, rows)
            yield node, rows, scores
            winners = scores.argmax(axis=1)
            for neuron, consultant in enumerate(
                self.wiring.consultants[self.wiring.branches_of(node)]
            ):
                if consultant >= 0 and (taken := winners == neuron).any():
                    pending.append((int(consultant), rows[taken]))

    def ends(self, matrix: np.ndarray) -> np.ndarray:
        """Each row's last branch."""
        if not self.is_wrapped and walk_layers.pays_for(len(matrix) + self.wiring.n_nodes):
            return _walk(self._flat, matrix, np.arange(len(matrix)))
        ends = np.empty(len(matrix), np.int64)
        for node, rows, scores in self.visits(matrix):
            ends[rows] = self.wiring.first_branches[node] + scores.argmax(axis=1)
        return ends

    def answers(self, matrix: np.ndarray) -> np.ndarray:
        return self.values[self.ends(matrix)]

    def keeping(self, kept: np.ndarray) -> "LayerNetwork":
        """The network of the nodes marked in `kept`, which must mark each one's parent too."""
        layers = tuple(self.layers[node] for node in np.flatnonzero(kept))
        return LayerNetwork(
            self.wiring.keeping(kept), layers, self.values[kept[self.wiring.owners]]
        )


def _flatten(layers: Sequence[Layer], consultants: np.ndarray) -> tuple[np.ndarray, ...]:
    """The arguments of `walk_layers` that describe a network."""
    sizes = [(len(layer.bias), len(layer.inputs), layer.weights.size) for layer in layers]
    return (
        np.cumsum([(0, 0, 0), *sizes], axis=0),
        np.concatenate([layer.inputs for layer in layers]),
        np.concatenate([layer.weights.ravel() for layer in layers], dtype=float),
        np.concatenate([layer.bias for layer in layers], dtype=float),
        consultants.astype(np.int64),
    )


def _walk(flat: tuple[np.ndarray, ...], matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    ends = np.empty(len(rows), np.int64)
    matrix, flat = frozen(matrix), tuple(map(frozen, flat))
    for first in range(0, len(rows), _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        walk_layers(matrix, frozen(rows[block], np.int64), *flat, ends[block])
    return ends


@kernel
def _fill_input(matrix: np.ndarray, rows: np.ndarray, read: np.void, values: np.ndarray) -> None:
    kind, column, value, gap = read["kind"], np.uint64(read["column"]), read["value"], read["gap"]
    low, high, slope = read["low"], read["high"], read["slope"]
    for i in range(len(rows)):
        values[i] = matrix[np.uint64(rows[i]), column]
    for i in range(len(rows)):
        cell = values[i]
        passes = (kind == ABOVE) & (cell > value) | (kind == LEVEL) & (cell == value)
        number = (min(max(cell, low), high) - value) * slope if kind == NUMBER else 1.0 * passes
        values[i] = gap if cell != cell else number


@kernel
def fill_inputs(
    matrix: np.ndarray, rows: np.ndarray, inputs: np.ndarray, values: np.ndarray
) -> None:
    for first in range(0, len(rows), _STRIP_ROWS):
        strip = rows[first : first + _STRIP_ROWS]
        for index in range(len(inputs)):
            _fill_input(matrix, strip, inputs[index], values[index, first:])


@kernel
def walk_layers(
    matrix: np.ndarray,
    rows: np.ndarray,
    firsts: np.ndarray,
    inputs: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    consultants: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Fill in each row's last branch. `firsts` has each node's first neuron, input and weight.

    The rows that wait at a node are chained, and it scores a strip of them in vector lanes.
    """
    heads, links = np.full(len(firsts) - 1, -1), np.arange(-1, len(rows) - 1)
    heads[0] = len(rows) - 1
    places, strip = np.empty(_STRIP_ROWS, np.int64), np.empty(_STRIP_ROWS, np.int64)
    values = np.empty(_STRIP_ROWS)
    for node in range(len(heads)):
        while heads[node] >= 0:
            first_neuron, first_input = firsts[node, 0], firsts[node, 1]
            n_neurons = firsts[node + 1, 0] - first_neuron
            n_inputs = firsts[node + 1, 1] - first_input
            count = 0
            while heads[node] >= 0 and count < _STRIP_ROWS:
                places[count], strip[count] = heads[node], rows[heads[node]]
                heads[node] = links[heads[node]]
                count += 1
            taken, scores = strip[:count], np.empty((n_neurons, count))
            for neuron in range(n_neurons):
                for i in range(count):
                    scores[neuron, i] = bias[first_neuron + neuron]
            for index in range(n_inputs):
                _fill_input(matrix, taken, inputs[first_input + index], values)
                for neuron in range(n_neurons):
                    weight = weights[firsts[node, 2] + neuron * n_inputs + index]
                    for i in range(count if weight else 0):
                        scores[neuron, i] += values[i] * weight
            for i in range(count):
                top = 0
                for neuron in range(1, n_neurons):
                    top = neuron if scores[neuron, i] > scores[top, i] else top
                ends[places[i]] = first_neuron + top
                consultant = consultants[first_neuron + top]
                if consultant >= 0:
                    links[places[i]], heads[consultant] = heads[consultant], places[i]
