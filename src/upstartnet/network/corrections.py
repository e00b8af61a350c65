"""All of a model's corrections in three flat arrays, and the branch at which a row ends in each.

Following a row down waits on memory at every step. It is several times quicker to put every row to
every test: cells are bins of one byte, so that one instruction tests dozens of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.compiling import Kernel, frozen, kernel
from upstartnet.network.binning import MOST_ORIGINS, N_BINS, Binning
from upstartnet.network.layer import NEURON
from upstartnet.network.record import Network, lay_out_nodes
from upstartnet.network.terms import FACTOR, LEVEL, MISSING, STEP, as_terms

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
FACTOR_FIELDS = ["kind", "gap", "column", "origin"]
MOST_MARKED = 255  # Nodes in a correction whose ends can be told apart by a byte.
_BLOCK_ROWS, _MOST_PLAIN_WALKS = 4096, 200_000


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
        is_worth_numba = Kernel.any_loaded or len(matrix) * len(self.sizes) > _MOST_PLAIN_WALKS
        for first in range(0, len(matrix), _BLOCK_ROWS):
            rows = np.arange(first, min(first + _BLOCK_ROWS, len(matrix)))
            own = scores[first : first + _BLOCK_ROWS]
            if is_worth_numba and self._binned:
                add_corrections(self._binned[0].bins(matrix, rows), *self._binned[1:], own)
            else:
                for ends in self._walked(matrix, rows):
                    own += self.amounts[ends]

    @cached_property
    def _roots(self) -> np.ndarray:
        return self.sizes.cumsum() - self.sizes

    def _walked(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's last branch in each correction, found by NumPy alone."""
        roots, nodes = np.tile(self._roots.repeat(len(rows)), (2, 1))
        ends, moving = np.empty_like(nodes), np.arange(len(nodes))
        while len(moving):
            kind, gap, column, origin = (self.tests[name][nodes] for name in FACTOR_FIELDS)
            x = matrix[rows[moving % len(rows)], column]
            passes = np.where(kind == STEP, x > origin, (x == origin) & (kind == LEVEL))
            sides = np.where(np.isnan(x), gap, passes)
            ends[moving], onward = 2 * nodes + sides, self.tests["consultants"][nodes, sides]
            moving, nodes = moving[onward >= 0], (roots[moving] + onward)[onward >= 0]
        return ends.reshape(-1, len(rows))

    @cached_property
    def _binned(self) -> tuple[Binning, np.ndarray, np.ndarray, np.ndarray] | None:
        """None where bytes do not suffice, as in a file that another program wrote."""
        tests, kinds, origins = self.tests, self.tests["kind"], self.tests["origin"]
        keys, places = np.unique(2 * tests["column"] + (kinds == LEVEL), return_inverse=True)
        cuts, read = np.zeros(len(tests), int), []
        for place, key in enumerate(keys.tolist()):
            own = (places == place) & (kinds != MISSING)
            distinct, cuts[own] = np.unique(origins[own], return_inverse=True)
            read.append((key // 2, distinct, key % 2))
        if self.sizes.max() > MOST_MARKED or cuts.max() >= MOST_ORIGINS:
            return None
        callers, roots = np.full(len(tests), -1), self._roots.repeat(self.sizes)
        nodes, sides = np.nonzero(tests["consultants"] >= 0)
        called = roots[nodes] + tests["consultants"][nodes, sides]
        callers[called] = 2 * (nodes - roots[nodes]) + sides
        ranges = ranges_of(places, cuts + (kinds != MISSING), tests["gap"], kinds == STEP, callers)
        return Binning.of(read), ranges, frozen(self.sizes, int), frozen(self.amounts, float)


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


def ranges_of(
    places: np.ndarray, cuts: np.ndarray, gaps: np.ndarray, is_step: np.ndarray, callers: np.ndarray
) -> np.ndarray:
    """For each node: a place, the first bin that passes, how many more do, and the calling branch.

    A step passes the bins above its cut, and wraps around to the gaps' bin if they pass too.
    """
    spans = (N_BINS - 2 - cuts + gaps) * is_step
    return frozen(np.column_stack([places, cuts + is_step, spans, callers]), np.int32)


@kernel
def find_ends(bins: np.ndarray, first: int, ranges: np.ndarray, ends: np.ndarray) -> None:
    """Fill in the last branch, in one correction, of the rows from `first` on.

    A row bears the mark of the last node whose test it passed, which tells where it is.
    """
    marks, branch_marks = np.zeros(len(ends), np.uint8), np.zeros(2 * len(ranges) + 1, np.uint8)
    lasts, start = np.empty(len(ranges) + 1, np.uint32), np.uint64(first)
    for node in range(len(ranges)):
        place, low, span = ranges[node, 0], np.uint8(ranges[node, 1]), np.uint8(ranges[node, 2])
        old, new = branch_marks[ranges[node, 3]], np.uint8(node + 1)
        branch_marks[2 * node], branch_marks[2 * node + 1] = old, new
        lasts[old], lasts[new] = 2 * node, 2 * node + 1
        for row in range(np.uint64(len(marks))):
            passes = (marks[row] == old) & (np.uint8(bins[place, start + row] - low) <= span)
            marks[row] = max(marks[row], np.uint8(new * passes))
    for row in range(len(marks)):
        ends[row] = lasts[marks[row]]


@kernel
def add_corrections(
    bins: np.ndarray, ranges: np.ndarray, sizes: np.ndarray, amounts: np.ndarray, scores: np.ndarray
) -> None:
    ends, root = np.empty(len(scores), np.uint32), 0
    for size in sizes:
        find_ends(bins, np.int64(0), ranges[root : root + size], ends)
        own, root = amounts[2 * root :], root + size
        for label in range(scores.shape[1]):
            for row in range(len(scores)):
                scores[row, label] += own[ends[row], label]
