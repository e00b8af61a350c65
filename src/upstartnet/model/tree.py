"""A tree of tests or rules in flat arrays: a one-test network, a committee's tree, a correction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.model.routers import ABOVE, LEVEL, Test
from upstartnet.model.wiring import Wiring

# The fields of a `Test`, and whether it is an alternative to the one before ("or"), as the levels
# of a set are. Any other test starts a new condition ("and").
TEST = np.dtype(
    [
        ("column", "<i4"),
        ("kind", "u1"),
        ("gap_passes", "?"),
        ("negated", "?"),
        ("is_alternative", "?"),
        ("value", "<f8"),
    ]
)
Rule = tuple[tuple[Test, ...], ...]  # It holds if some test of every condition passes.


@dataclass(frozen=True, eq=False)
class Tree:
    """Node `n` sends a row to branch `2n + 1` if its rule holds, and else to branch `2n`.

    A row's answer is the values of its last branch. A lone root may have no tests, and then
    every row passes.
    """

    wiring: Wiring
    first_tests: np.ndarray  # Each node's first in `tests`, and last their number.
    tests: np.ndarray  # Of TEST.
    # For each branch: the probability of each class or, in a correction, what to add to each score.
    values: np.ndarray

    @property
    def weights_by_node(self) -> np.ndarray:
        """A test counts as one."""
        return np.diff(self.first_tests)

    @property
    def effects_by_node(self) -> np.ndarray:
        """A test or a whole rule counts as one."""
        return np.minimum(self.weights_by_node, 1)

    @property
    def n_effects(self) -> int:
        return int(self.effects_by_node.sum())

    @property
    def n_weights(self) -> int:
        return len(self.tests)

    @property
    def has_rules(self) -> bool:
        return self.n_weights > self.n_effects

    @property
    def columns(self) -> set[int]:
        """Those that it reads."""
        return set(np.unique(self.tests["column"]).tolist())

    def rule(self, node: int) -> Rule:
        conditions: list[list[Test]] = []
        records = self.tests[self.first_tests[node] : self.first_tests[node + 1]].tolist()
        for column, kind, gap_passes, negated, is_alternative, value in records:
            if not is_alternative:
                conditions.append([])
            conditions[-1].append(Test(column, kind, value, gap_passes, negated))
        return tuple(map(tuple, conditions))

    def visits(self, matrix: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Every node that some rows reach, parents first, with those rows and which pass."""
        pending = [(0, np.arange(len(matrix)))]
        while pending:
            node, rows = pending.pop()
            passes = np.ones(len(rows), bool)
            for condition in self.rule(node):
                passes &= np.any([test.passes(matrix[rows, test.column]) for test in condition], 0)
            yield node, rows, passes
            for side, consultant in enumerate(self.wiring.consultants[2 * node : 2 * node + 2]):
                if consultant >= 0 and (taken := passes == side).any():
                    pending.append((int(consultant), rows[taken]))

    def ends(self, matrix: np.ndarray) -> np.ndarray:
        """Each row's last branch."""
        ends = np.empty(len(matrix), np.int64)
        if walk_tree.pays_for(len(matrix) + self.wiring.n_nodes):
            flat = self.first_tests, self.tests, self.wiring.consultants
            walk_tree(frozen(matrix), *map(frozen, flat), ends)
            return ends
        for node, rows, passes in self.visits(matrix):
            ends[rows] = 2 * node + passes
        return ends

    def answers(self, matrix: np.ndarray) -> np.ndarray:
        return self.values[self.ends(matrix)]

    def keeping(self, kept: np.ndarray) -> "Tree":
        """The tree of the nodes marked in `kept`, which must mark each one's parent too."""
        sizes = np.diff(self.first_tests)
        return Tree(
            self.wiring.keeping(kept),
            np.append(0, np.cumsum(sizes[kept])),
            self.tests[kept.repeat(sizes)],
            self.values[kept.repeat(2)],
        )


@kernel
def walk_tree(
    matrix: np.ndarray,
    first_tests: np.ndarray,
    tests: np.ndarray,
    consultants: np.ndarray,
    ends: np.ndarray,
) -> None:
    for row in range(len(matrix)):
        node = 0
        while node >= 0:
            all_hold = condition_holds = True
            for index in range(first_tests[node], first_tests[node + 1]):
                test = tests[index]
                if not test["is_alternative"]:
                    all_hold &= condition_holds
                    condition_holds = False
                cell, kind = matrix[row, test["column"]], test["kind"]
                holds = (kind == ABOVE) & (cell > test["value"])
                holds |= (kind == LEVEL) & (cell == test["value"])
                condition_holds |= test["gap_passes"] if cell != cell else holds != test["negated"]
            ends[row] = 2 * node + (all_hold & condition_holds)
            node = consultants[ends[row]]
