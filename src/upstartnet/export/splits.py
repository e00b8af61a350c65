"""Networks whose every node is one test, with the arithmetic done in advance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upstartnet.network.record import Network
from upstartnet.network.terms import FACTOR, LEVEL, MISSING, ONE, STEP


class Splits(NamedTuple):
    """Decision trees. A target is a node's index, or `~answer` at the end of the path."""

    roots: np.ndarray
    column: np.ndarray
    threshold: np.ndarray  # The test is `x > threshold`,
    level: np.ndarray  # or `x == level`, which is NaN at other nodes.
    targets: np.ndarray  # (nodes, 3): if the test fails, if it holds, and for a gap.


def missing_as_step(factors: np.ndarray) -> np.ndarray:
    factors, missing = factors.copy(), factors["kind"] == MISSING
    factors["kind"][missing], factors["origin"][missing] = STEP, np.inf
    return factors


def renumbered(targets: np.ndarray, first_node: int, first_answer: int) -> np.ndarray:
    return np.where(targets < 0, targets - first_answer, targets + first_node)


def splits_of(network: Network, targets: np.ndarray, idle_column: int) -> Splits | None:
    """None unless `network` is a decision tree. `targets` has one for each neuron."""
    terms, nodes, neurons = network.terms, network.nodes, network.neurons
    if (
        network.cumulative
        or (nodes["n_terms"] > 1).any()
        or (terms["kind"][:, 1] != ONE).any()
        or not np.isin(terms["kind"][:, 0], (STEP, LEVEL, MISSING)).all()
    ):
        return None
    # A node with no term gets a test that never holds.
    tests, sizes = np.zeros(len(nodes), FACTOR), nodes["n_terms"]
    tests["column"], tests["origin"] = idle_column, np.inf
    tests[sizes > 0] = missing_as_step(terms[nodes["first_term"][sizes > 0], 0])
    weights = np.zeros(len(neurons))
    weights[sizes[network.owners] > 0] = network.weights
    outcomes = np.empty((len(nodes), 3), np.int64)
    for outcome, value in enumerate((0.0, 1.0, tests["gap"][network.owners])):
        scores = neurons["bias"] + weights * value + neurons["lean"]
        best_first = np.lexsort((-scores, network.owners))  # Stable, so the first wins a tie.
        outcomes[:, outcome] = targets[best_first[nodes["first_neuron"]]]
    is_level = tests["kind"] == LEVEL
    threshold, level = np.where(is_level, np.inf, tests["origin"]), tests["origin"].copy()
    level[~is_level] = np.nan
    return Splits(np.zeros(1, np.int64), tests["column"], threshold, level, outcomes)


def side_by_side(trees: Sequence[Splits], n_answers: Sequence[int]) -> Splits:
    """One record of several trees, whose answers are numbered in turn."""
    roots = np.cumsum([0, *(len(tree.column) for tree in trees[:-1])])
    firsts = zip(trees, roots, np.cumsum([0, *n_answers]), strict=False)
    targets = [renumbered(tree.targets, root, answer) for tree, root, answer in firsts]
    tests = zip(*((tree.column, tree.threshold, tree.level) for tree in trees), strict=True)
    column, threshold, level = map(np.concatenate, tests)
    return Splits(roots, column, threshold, level, np.concatenate(targets))
