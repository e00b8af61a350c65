"""The paper's networks, whose every node is a layer of neurons that names a class afresh."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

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


def input_values(matrix: np.ndarray, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Each input on each of `rows`, with shape `(inputs, rows)`."""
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


@dataclass(frozen=True, eq=False)
class LayerNetwork:
    """Each neuron is a branch. A row's answer is the probabilities of its last one."""

    wiring: Wiring
    layers: tuple[Layer, ...]
    values: np.ndarray  # (branches, classes).

    @property
    def n_effects(self) -> int:
        """Each column that a layer weighs counts as one."""
        weighed = (layer.inputs["column"][layer.weights.any(axis=0)] for layer in self.layers)
        return sum(len(set(columns.tolist())) for columns in weighed)

    @property
    def n_weights(self) -> int:
        return sum(int(np.count_nonzero(layer.weights)) for layer in self.layers)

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
        ends = np.empty(len(matrix), np.int64)
        for node, rows, scores in self.visits(matrix):
            ends[rows] = self.wiring.first_branches[node] + scores.argmax(axis=1)
        return ends

    def answers(self, matrix: np.ndarray) -> np.ndarray:
        return self.values[self.ends(matrix)]

    def keeping(self, kept: np.ndarray) -> "LayerNetwork":
        """The network of the nodes marked in `kept`, which must mark each one's parent too."""
        layers = tuple(self.layers[node] for node in np.flatnonzero(kept))
        return type(self)(self.wiring.keeping(kept), layers, self.values[kept[self.wiring.owners]])
