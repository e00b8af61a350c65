"""Networks whose every node is one test, with the arithmetic done in advance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.terms import FACTOR, LEVEL, MISSING, ONE, STEP


class Splits(NamedTuple):
    """Decision trees. A target is a node's index, or `~answer` at the end of the path."""

    roots: np.ndarray
    column: np.ndarray
    threshold: np.ndarray  # The test is `x > threshold`,
    levels: dict[int, np.ndarray]  # or at these nodes whether `x` is among some ascending codes.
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
        or (terms["kind"][:, 1] != ONE).any()
        or not np.isin(terms["kind"][:, 0], (STEP, LEVEL, MISSING)).all()
    ):
        return None
    # A node with no term gets a test that never holds.
    tests, sizes = np.zeros(len(nodes), FACTOR), nodes["n_terms"]
    tests["column"], tests["origin"] = idle_column, np.inf
    tests[sizes > 0] = missing_as_step(terms[nodes["first_term"][sizes > 0], 0])
    weights, is_single = np.zeros(len(neurons)), sizes == 1
    weights[is_single[network.owners]] = network.weights[
        np.repeat(is_single, sizes * nodes["n_neurons"])
    ]
    outcomes = np.empty((len(nodes), 3), np.int64)
    for outcome, value in enumerate((0.0, 1.0, tests["gap"][network.owners])):
        scores = neurons["bias"] + weights * value + neurons["lean"]
        best_first = np.lexsort((-scores, network.owners))  # Stable, so the first wins a tie.
        outcomes[:, outcome] = targets[best_first[nodes["first_neuron"]]]
    is_level = tests["kind"] == LEVEL
    levels = {node: tests["origin"][[node]] for node in np.flatnonzero(is_level).tolist()}
    for node in np.flatnonzero(sizes > 1).tolist():
        if (found := _set_of_levels(network.layer(node))) is None:
            return None
        levels[node], is_level[node] = found[0], True
        outcomes[node] = targets[nodes["first_neuron"][node] + found[1]]
    threshold = np.where(is_level, np.inf, tests["origin"])
    return Splits(np.zeros(1, np.int64), tests["column"], threshold, levels, outcomes)


def _set_of_levels(layer: Layer) -> tuple[np.ndarray, np.ndarray] | None:
    """The codes and the three outcomes' neurons, if `layer` parts one column's levels in two."""
    factors = layer.terms[:, 0]
    is_level = factors["kind"] == LEVEL
    codes = factors["origin"][is_level]
    is_one_column = np.ptp(factors["column"]) == 0 and (factors["kind"] != STEP).all()
    if not is_one_column or len(np.unique(codes)) < len(codes):
        return None
    at_gap = np.column_stack([layer.bias, layer.weights * factors["gap"]]).cumsum(axis=1)[:, -1]
    fails, gap = (np.argmax(scores + layer.lean) for scores in (layer.bias, at_gap))
    ways = np.argmax(layer.bias + layer.weights[:, is_level].T + layer.lean, axis=1)
    if len(holds := set(ways.tolist()) - {fails}) != 1:
        return None
    return np.sort(codes[ways != fails]), np.array([fails, *holds, gap])


def side_by_side(trees: Sequence[Splits], n_answers: Sequence[int]) -> Splits:
    """One record of several trees, whose answers are numbered in turn."""
    roots = np.cumsum([0, *(len(tree.column) for tree in trees[:-1])])
    placed = list(zip(trees, roots.tolist(), np.cumsum([0, *n_answers]), strict=False))
    return Splits(
        roots,
        np.concatenate([tree.column for tree in trees]),
        np.concatenate([tree.threshold for tree in trees]),
        {root + node: codes for tree, root, _ in placed for node, codes in tree.levels.items()},
        np.concatenate([renumbered(tree.targets, root, first) for tree, root, first in placed]),
    )
