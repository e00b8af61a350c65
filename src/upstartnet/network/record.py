"""A trained network as one frozen record of flat arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import count
from typing import Any, ClassVar

import numpy as np
from scipy.special import inv_boxcox

from upstartnet.compiling import FEW_ROWS, Kernel, frozen, is_sparing
from upstartnet.network.hyperplanes import Hyperplanes
from upstartnet.network.kernels import descend_by_block, descend_by_row, softmax_in_place
from upstartnet.network.layer import NEURON, NO_TESTS, NODE, Layer
from upstartnet.network.lookups import Lookups
from upstartnet.network.tables import Table
from upstartnet.network.terms import FACTOR, ONE

_FEWEST_BLOCK_ROWS = 16
_FEWEST_BLOCK_TERMS = 3
_FEWEST_SHORT_CUT_ROWS = 1024
# Until a process needs a kernel, NumPy answers a network's first few calls. Its visits to nodes
# are limited too, to about the time that loading Numba takes.
_PLAIN_CALLS, _PLAIN_VISITS, _VISITS_A_ROW = 5, 10_000, 10


def lay_out_nodes(n_neurons: Any, n_terms: Any) -> np.ndarray:
    """The `NODE` array for nodes of these sizes, stored one after another."""
    nodes = np.zeros(len(n_neurons), NODE)
    nodes["n_neurons"], nodes["n_terms"] = n_neurons, n_terms
    nodes["first_neuron"][1:] = np.cumsum(nodes["n_neurons"])[:-1]
    nodes["first_term"][1:] = np.cumsum(nodes["n_terms"])[:-1]
    nodes["first_weight"][1:] = np.cumsum(nodes["n_neurons"] * nodes["n_terms"])[:-1]
    return nodes


@dataclass(frozen=True)
class Visit:
    """Some rows at one node."""

    node: int
    rows: np.ndarray
    scores: np.ndarray  # (rows, classes), with what they inherit; 0 for a class never scored.
    neurons: np.ndarray  # Where each row is routed, as an index into `Network.neurons`.


@dataclass(frozen=True, eq=False)
class Network:
    """A tree of nodes; node 0 is the root, and a consultant comes after its parent.

    A row moves to the consultant of the neuron with the top `score + lean` (the first on a tie)
    until that neuron has none. Its label is the class of top probability (the first on a tie).

    In a `cumulative` network a node adds to the class scores that the row brings from its parent,
    leaving classes that it lacks as they are, and the probabilities are `1 - floor` times the
    softmax of the last scores, plus `floor / classes`. Otherwise each node scores from zero, and
    they are the last neuron's row of `answers`.

    Only a cumulative network has `tables` and `tests`; see `Layer`.
    """

    nodes: np.ndarray
    neurons: np.ndarray
    terms: np.ndarray
    weights: np.ndarray  # Each node's (neurons, terms) block, flattened.
    answers: np.ndarray  # (answers, classes) probabilities; no rows if cumulative.
    cumulative: bool
    floor: float = 0.0
    tables: Mapping[int, tuple[Table, ...]] = field(default_factory=dict)  # By node.
    tests: np.ndarray = field(default_factory=lambda: NO_TESTS)  # Empty, or a factor a node.
    _plain_visits: ClassVar[int] = 0

    def __post_init__(self) -> None:
        for name in ("nodes", "neurons", "terms", "weights", "answers", "tests"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Network, tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def from_layers(
        cls, layers: Sequence[Layer], answers: np.ndarray, cumulative: bool, **per_neuron: Any
    ) -> "Network":
        """Flatten `layers`; `per_neuron` gives the `NEURON` fields that a layer lacks."""
        nodes = lay_out_nodes(
            [len(layer.labels) for layer in layers], [len(layer.terms) for layer in layers]
        )
        neurons = np.zeros(nodes["n_neurons"].sum(), NEURON)
        neurons["consultant"] = neurons["answer"] = -1
        neurons["label"] = np.concatenate([layer.labels for layer in layers])
        neurons["bias"] = np.concatenate([layer.bias for layer in layers])
        neurons["lean"] = np.concatenate([layer.lean for layer in layers])
        for name, values in per_neuron.items():
            neurons[name] = values
        terms = np.concatenate([layer.terms for layer in layers])
        weights = np.concatenate([layer.weights.ravel() for layer in layers], dtype=np.float64)
        tables = {node: layer.tables for node, layer in enumerate(layers) if layer.tables}
        tests = [np.zeros(1, FACTOR) if each.test is None else each.test for each in layers]
        routed = (
            np.concatenate(tests) if any(each.test is not None for each in layers) else NO_TESTS
        )
        return cls(nodes, neurons, terms, weights, answers, cumulative, 0.0, tables, routed)

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_classes(self) -> int:
        return self.answers.shape[1]

    @property
    def n_weights(self) -> int:
        in_tables = sum(table.n_weights for own in self.tables.values() for table in own)
        return int(np.count_nonzero(self.weights)) + in_tables

    @cached_property
    def owners(self) -> np.ndarray:
        """Each neuron's node."""
        return np.repeat(np.arange(self.n_nodes), self.nodes["n_neurons"])

    @cached_property
    def callers(self) -> np.ndarray:
        """The neuron whose consultant each node is; -1 for the root."""
        callers = np.full(self.n_nodes, -1)
        calling = np.flatnonzero(self.neurons["consultant"] >= 0)
        callers[self.neurons["consultant"][calling]] = calling
        return callers

    @cached_property
    def parents(self) -> np.ndarray:
        """Each node's parent; -1 for the root."""
        return np.where(self.callers < 0, -1, self.owners[self.callers])

    @cached_property
    def depths(self) -> np.ndarray:
        """Each node's depth; the root is at 0."""
        depths, above = (self.parents >= 0).astype(np.int64), np.maximum(self.parents, 0)
        while above.any():  # Each pass doubles the reach.
            depths, above = depths + depths[above], above[above]
        return depths

    def neurons_of(self, node: int) -> np.ndarray:
        first = self.nodes["first_neuron"][node]
        return self.neurons[first : first + self.nodes["n_neurons"][node]]

    def layer(self, node: int) -> Layer:
        _, n_neurons, first_term, n_terms, first_weight = self.nodes[node].item()
        neurons, test = self.neurons_of(node), self.tests[node : node + 1]
        weights = self.weights[first_weight : first_weight + n_neurons * n_terms]
        return Layer(
            labels=neurons["label"],
            terms=self.terms[first_term : first_term + n_terms],
            weights=weights.reshape(n_neurons, n_terms),
            bias=neurons["bias"],
            lean=neurons["lean"],
            tables=self.tables.get(node, ()),
            test=test if len(test) and test["kind"][0] != ONE else None,
        )

    def descend(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's last scores (zeros unless cumulative) and last neuron."""
        if self._is_small_job(len(matrix)):
            return self._descend_plainly(matrix)
        if len(matrix) < _FEWEST_SHORT_CUT_ROWS or self._hyperplanes is None:
            return self._descend_exactly(matrix)
        ends = self._hyperplanes.route(matrix)
        if (doubtful := ends < 0).any():
            ends[doubtful] = self._descend_exactly(matrix[doubtful])[1]
        return np.zeros((len(matrix), self.n_classes)), ends

    def _is_small_job(self, n_rows: int) -> bool:
        if is_sparing.get():
            return self.cumulative and not descend_by_block.pays_for(n_rows)
        if Kernel.any_loaded:
            return False
        Network._plain_visits += min(self.n_nodes, _VISITS_A_ROW * n_rows)
        is_early = next(self._calls) < _PLAIN_CALLS and self._plain_visits <= _PLAIN_VISITS
        return is_early and n_rows < FEW_ROWS

    @cached_property
    def _calls(self) -> Iterator[int]:
        return count()

    def _descend_plainly(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, ends = np.zeros((len(matrix), self.n_classes)), np.empty(len(matrix), np.int64)
        for visit in self.visits(matrix, np.arange(len(matrix))):
            ends[visit.rows] = visit.neurons
            if self.cumulative:
                scores[visit.rows] = visit.scores
        return scores, ends

    @cached_property
    def _hyperplanes(self) -> Hyperplanes | None:
        return Hyperplanes.of(self)

    @cached_property
    def _lookups(self) -> Lookups:
        return Lookups.of(self.tables, self.n_nodes)

    def _descend_exactly(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, ends = np.zeros((len(matrix), self.n_classes)), np.empty(len(matrix), np.int64)
        flat = self.nodes, self.neurons, self.terms, self.weights
        is_small = len(matrix) < _FEWEST_BLOCK_ROWS
        if not self.cumulative and (
            is_small or len(self.terms) < _FEWEST_BLOCK_TERMS * self.n_nodes
        ):
            descend_by_row(frozen(matrix), *flat, self.n_classes, ends)
        else:
            rows, extras = frozen(np.arange(len(matrix))), (self.tests, self._lookups)
            descend_by_block(frozen(matrix), rows, *flat, *extras, self.cumulative, scores, ends)
        return scores, ends

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        scores, ends = self.descend(matrix)
        if not self.cumulative:
            return self.answers[self.neurons["answer"][ends]]
        return self.probabilities_from(scores)

    def probabilities_from(self, scores: np.ndarray) -> np.ndarray:
        """Turn a cumulative network's C-ordered `scores` into probabilities, in place."""
        if descend_by_block.pays_for(len(scores)):
            softmax_in_place(scores, self.floor)
            return scores
        # This is the C library's exp, as in the kernel. NumPy's own may differ in the last bit.
        powers = inv_boxcox(scores - scores.max(axis=1, keepdims=True), 0.0)
        shares = powers / powers.cumsum(axis=1)[:, -1:]
        scores[:] = shares * (1 - self.floor) + self.floor / scores.shape[1]
        return scores

    def visits(self, matrix: np.ndarray, rows: np.ndarray) -> Iterator[Visit]:
        """Every node that some of `rows` reach, parents first, with prediction's own scores."""
        pending = [(0, rows, np.zeros((len(rows), self.n_classes)))]
        while pending:
            node, rows, inherited = pending.pop()
            layer = self.layer(node)
            scores = inherited if self.cumulative else np.zeros_like(inherited)
            own = layer.scores(matrix, rows, scores)
            scores[:, layer.labels] = own
            places = layer.route(matrix, rows, own)
            yield Visit(node, rows, scores, self.nodes["first_neuron"][node] + places)
            for place, consultant in enumerate(self.neurons_of(node)["consultant"]):
                if consultant >= 0 and (taken := places == place).any():
                    pending.append((int(consultant), rows[taken], scores[taken]))

    def keeping(self, kept: np.ndarray) -> "Network":
        """The network of the nodes marked in `kept`, which holds each one's parent too."""
        sizes = self.nodes["n_neurons"], self.nodes["n_terms"]
        neurons = self.neurons[kept[self.owners]]
        renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        neurons["consultant"] = renumbered[neurons["consultant"]]
        answers = self.answers
        if not self.cumulative:
            used, neurons["answer"] = np.unique(neurons["answer"], return_inverse=True)
            answers = answers[used]
        return replace(
            self,
            nodes=lay_out_nodes(sizes[0][kept], sizes[1][kept]),
            neurons=neurons,
            terms=self.terms[np.repeat(kept, sizes[1])],
            weights=self.weights[np.repeat(kept, sizes[0] * sizes[1])],
            answers=answers,
            tables={int(renumbered[n]): own for n, own in self.tables.items() if kept[n]},
            tests=self.tests[kept] if len(self.tests) else self.tests,
        )
