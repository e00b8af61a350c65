"""All of a model's corrections in three flat arrays, and a walk through them without branching.

Cells become unsigned keys that keep their order, with 0 for a gap. Every test is then whether a key
lies in a range, which wraps around to 0 where gaps pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.compiling import Kernel, frozen, kernel
from upstartnet.network.layer import NEURON
from upstartnet.network.record import Network, lay_out_nodes
from upstartnet.network.terms import FACTOR, LEVEL, STEP, as_terms

# A factor that is 0 or 1, then two of each: for the rows that fail it, and for those that pass.
TEST = np.dtype(
    [
        ("kind", "u1"),
        ("gap", "u1"),
        ("column", "<i4"),
        ("origin", "<f8"),
        ("consultants", "<i4", 2),  # Counted from the correction's own root; or -1.
        ("rows", "<f8", 2),
    ]
)
# From a state, a row moves to `next`, or to the one after if `key - low <= span` without a sign.
STATE = np.dtype([("column", "<u4"), ("next", "<u4"), ("low", "<u8"), ("span", "<u8")])
FACTOR_FIELDS = ["kind", "gap", "column", "origin"]
_BLOCK_ROWS, _MOST_PLAIN_WALKS = 256, 200_000
_ALL_BITS = np.uint64(2**64 - 1)


@dataclass(frozen=True, eq=False)
class Corrections:
    """The nodes of every correction in turn, each one's root first."""

    sizes: np.ndarray  # Of each correction, in nodes.
    tests: np.ndarray
    amounts: np.ndarray  # (2 * nodes, classes): the answer of each branch.

    @classmethod
    def of(cls, networks: Sequence[Network]) -> "Corrections | None":
        """The inverse of `networks`; None unless every node has the form that it gives them."""
        nodes, neurons, terms, weights = (
            np.concatenate([getattr(network, name) for network in networks])
            for name in ("nodes", "neurons", "terms", "weights")
        )
        if (nodes["n_neurons"] != 2).any() or (nodes["n_terms"] != 1).any():
            return None
        tests = np.zeros(len(nodes), TEST)
        tests[FACTOR_FIELDS] = terms[:, 0][FACTOR_FIELDS]
        tests["consultants"] = neurons["consultant"].reshape(-1, 2)
        tests["rows"] = neurons["rows"].reshape(-1, 2)
        neurons["answer"] = 0
        plain = _spelled(tests)
        kinds, gaps = tests["kind"], tests["gap"]
        are_tests = np.where(kinds == STEP, gaps <= 1, (kinds > STEP) & (gaps == (kinds != LEVEL)))
        if not are_tests.all() or not all(map(np.array_equal, plain, (neurons, terms, weights))):
            return None
        amounts = np.concatenate([each.answers[each.neurons["answer"]] for each in networks])
        return cls(np.array([network.n_nodes for network in networks]), tests, amounts)

    def networks(self) -> tuple[Network, ...]:
        networks, ends = [], np.cumsum(self.sizes)
        for first, end in zip(ends - self.sizes, ends, strict=True):
            neurons, terms, weights = _spelled(self.tests[first:end])
            neurons["answer"] = np.arange(len(neurons))
            nodes = lay_out_nodes(np.full(end - first, 2), 1)
            answers = self.amounts[2 * first : 2 * end]
            networks.append(Network(nodes, neurons, terms, weights, answers, False))
        return tuple(networks)

    def add_to(self, scores: np.ndarray, matrix: np.ndarray) -> None:
        """Add each correction's answer in turn to C-ordered `scores`."""
        columns, states, amounts = self._walk
        if Kernel.any_loaded or len(matrix) * len(self.sizes) > _MOST_PLAIN_WALKS:
            for first in range(0, len(matrix), 4 * _BLOCK_ROWS):
                some = slice(first, first + 4 * _BLOCK_ROWS)
                add_corrections(
                    keys_of(matrix[some].take(columns, 1)), states, amounts, scores[some]
                )
            return
        # A few rows are not worth loading Numba for.
        keys, rows = keys_of(matrix[:, columns]), np.arange(len(matrix))
        at, before = np.arange(len(amounts), len(states))[:, None], np.zeros(0)
        while not np.array_equal(at, before):
            state, before = states[at], at
            at = state["next"] + (keys[rows, state["column"]] - state["low"] <= state["span"])
        for ends in at:
            scores += amounts[ends]

    @cached_property
    def _walk(self) -> tuple[np.ndarray, ...]:
        tests, roots = self.tests, np.cumsum(self.sizes) - self.sizes
        columns, places = np.unique(tests["column"], return_inverse=True)
        keys = keys_of(tests["origin"])
        is_step, is_level = tests["kind"] == STEP, tests["kind"] == LEVEL
        low = np.where(is_step, keys + 1, keys * is_level)
        span = np.where(is_step, _ALL_BITS - low + tests["gap"], 0)
        consultants = tests["consultants"]
        consultants = np.where(consultants < 0, -1, consultants + roots.repeat(self.sizes)[:, None])
        states = states_of(places, low, span, consultants.ravel(), roots)
        return frozen(columns, np.int64), frozen(states), frozen(self.amounts, np.float64)


def scores_before(network: Network, matrix: np.ndarray) -> np.ndarray:
    """What corrections add to: a network's scores, or the logarithms of its answers."""
    scores, ends = network.descend(matrix)
    if network.cumulative:
        return scores
    return np.log(network.answers[network.neurons["answer"][ends]].clip(1e-300))


def _spelled(tests: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Neurons, terms and weights: the first neuron scores a half, and the second the test."""
    neurons, factors = np.zeros((len(tests), 2), NEURON), np.zeros(len(tests), FACTOR)
    neurons["label"], neurons["bias"] = (0, 1), (0.5, 0.0)
    neurons["consultant"], neurons["rows"] = tests["consultants"], tests["rows"]
    factors[FACTOR_FIELDS] = tests[FACTOR_FIELDS]
    return neurons.ravel(), as_terms(factors), np.tile([0.0, 1.0], len(tests))


def states_of(
    places: np.ndarray,
    low: np.ndarray,
    span: np.ndarray,
    consultants: np.ndarray,
    roots: np.ndarray,
) -> np.ndarray:
    """A state for each branch, then for each root. A last branch leads to itself."""
    nodes = np.append(consultants, roots)
    states, stays = np.zeros(len(nodes), STATE), np.flatnonzero(nodes < 0)
    states["column"], states["next"] = places[nodes], 2 * nodes
    states["low"], states["span"] = low[nodes], span[nodes]
    states["next"][stays], states["span"][stays] = stays - 1, _ALL_BITS  # State 0 wraps around.
    return states


def keys_of(cells: np.ndarray) -> np.ndarray:
    """Integers in the order of `cells`; a gap's is 0."""
    bits = (cells + 0.0).view(np.int64)  # One spelling of zero.
    keys = (bits ^ (bits >> 63 | np.int64(-(2**63)))).view(np.uint64)
    keys[np.isnan(cells)] = 0
    return keys


@kernel
def _walk(keys: np.ndarray, states: np.ndarray, start: int, at: np.ndarray) -> None:
    """Move all rows one step at a time: their lookups overlap, and nothing is mispredicted."""
    at[:] = start
    moved = np.uint32(1)
    while moved:
        moved = np.uint32(0)
        for row in range(len(keys)):
            state = states[at[row]]
            beyond = keys.dtype.type(keys[row, state["column"]] - state["low"])
            reached = np.uint32(state["next"] + np.uint32(beyond <= state["span"]))
            moved |= reached ^ at[row]
            at[row] = reached


@kernel
def walk_bins(bins: np.ndarray, states: np.ndarray, ends: np.ndarray) -> None:
    """Each row's last branch in one correction, in training, where a key is a bin of one byte."""
    for first in range(0, len(bins), _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        _walk(bins[block], states, len(states) - 1, ends[block])


@kernel
def add_corrections(
    keys: np.ndarray, states: np.ndarray, amounts: np.ndarray, scores: np.ndarray
) -> None:
    for first in range(0, len(keys), _BLOCK_ROWS):
        block, own = keys[first : first + _BLOCK_ROWS], scores[first:]
        ends = np.empty(len(block), np.uint32)
        for root in range(len(amounts), len(states)):
            _walk(block, states, root, ends)
            for label in range(own.shape[1]):
                for row in range(len(block)):
                    own[row, label] += amounts[ends[row], label]
