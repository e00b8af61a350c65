"""Adding many small trees to a network's scores.

Following a row down a tree waits on memory at every step. It is several times quicker to put every
row to every test: cells are bins of one byte, so that one instruction tests dozens of rows.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.model.binning import MOST_POINTS, N_BINS, Binning
from upstartnet.model.routers import ABOVE, LEVEL, MISSING
from upstartnet.model.tree import Tree

MOST_NODES = 255  # In a tree whose branches can be told apart by a byte.
_BLOCK_ROWS = 4096


class CorrectionSum:
    """Gives the bits that adding each tree's answers in turn would."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees = trees
        self._sizes = np.array([tree.wiring.n_nodes for tree in trees], np.int64)
        self._n_nodes = int(self._sizes.sum())

    def add_to(self, scores: np.ndarray, matrix: np.ndarray) -> None:
        """`scores` must be C-ordered."""
        if not add_corrections.pays_for(len(matrix) + self._n_nodes) or self._binned is None:
            for tree in self._trees:
                scores += tree.answers(matrix)
            return
        binning, ranges, values = self._binned
        flat = frozen(ranges), frozen(self._sizes), frozen(values)
        for first in range(0, len(matrix), _BLOCK_ROWS):
            end = min(first + _BLOCK_ROWS, len(matrix))
            add_corrections(binning.bins(matrix, np.arange(first, end)), *flat, scores[first:end])

    @cached_property
    def _binned(self) -> tuple[Binning, np.ndarray, np.ndarray] | None:
        """None where bytes do not suffice, as in a file that another program wrote."""
        if not all(map(_has_plain_tests, self._trees)) or self._sizes.max() > MOST_NODES:
            return None
        tests = np.concatenate([tree.tests for tree in self._trees])
        kinds = tests["kind"]
        keys, places = np.unique(2 * tests["column"] + (kinds == LEVEL), return_inverse=True)
        cuts = np.zeros(len(tests), int)
        readings = []
        for place, key in enumerate(keys.tolist()):
            has_point = (places == place) & (kinds != MISSING)
            points, ranks = np.unique(tests["value"][has_point], return_inverse=True)
            cuts[has_point] = ranks + 1
            readings.append((key // 2, points, bool(key % 2)))
        if cuts.max() > MOST_POINTS:
            return None
        callers = np.concatenate([tree.wiring.callers for tree in self._trees])
        ranges = passing_ranges(places, cuts, tests["gap_passes"], kinds == ABOVE, callers)
        values = np.concatenate([tree.values for tree in self._trees], dtype=float)
        return Binning.of(readings), ranges, values


def _has_plain_tests(tree: Tree) -> bool:
    """Whether every node makes one test, of a form that a range of bins can stand for."""
    kinds = tree.tests["kind"]
    is_plain = (kinds == ABOVE) | (tree.tests["gap_passes"] == (kinds == MISSING))
    is_plain &= ~tree.tests["negated"]
    return bool(is_plain.all() and (np.diff(tree.first_tests) == 1).all())


def passing_ranges(
    places: np.ndarray, cuts: np.ndarray, gaps: np.ndarray, is_step: np.ndarray, callers: np.ndarray
) -> np.ndarray:
    """For each node: a place, the first bin that passes, how many more do, and the calling branch.

    A step passes the bins above its cut, and wraps around to the gaps' bin if they pass too.
    Any other test passes the bin `cut` alone.
    """
    spans = (N_BINS - 2 - cuts + gaps) * is_step
    return frozen(np.column_stack([places, cuts + is_step, spans, callers]), np.int32)


@kernel
def find_ends(bins: np.ndarray, first: int, ranges: np.ndarray, ends: np.ndarray) -> None:
    """Fill in the last branch, in one tree, of the rows from `first` on.

    A row bears the mark of the last node whose test it passed, which tells where it is.
    """
    marks, branch_marks = np.zeros(len(ends), np.uint8), np.zeros(2 * len(ranges) + 1, np.uint8)
    last_branches, start = np.empty(len(ranges) + 1, np.uint32), np.uint64(first)
    for node in range(len(ranges)):
        place, low, span = ranges[node, 0], np.uint8(ranges[node, 1]), np.uint8(ranges[node, 2])
        old, new = branch_marks[ranges[node, 3]], np.uint8(node + 1)
        branch_marks[2 * node], branch_marks[2 * node + 1] = old, new
        last_branches[old], last_branches[new] = 2 * node, 2 * node + 1
        for row in range(np.uint64(len(marks))):
            passes = (marks[row] == old) & (np.uint8(bins[place, start + row] - low) <= span)
            marks[row] = max(marks[row], np.uint8(new * passes))
    for row in range(len(marks)):
        ends[row] = last_branches[marks[row]]


@kernel
def add_corrections(
    bins: np.ndarray, ranges: np.ndarray, sizes: np.ndarray, values: np.ndarray, scores: np.ndarray
) -> None:
    ends, root = np.empty(len(scores), np.uint32), 0
    for size in sizes:
        find_ends(bins, np.int64(0), ranges[root : root + size], ends)
        amounts = values[2 * root :]
        for output in range(scores.shape[1]):
            for row in range(len(scores)):
                scores[row, output] += amounts[ends[row], output]
        root += size
