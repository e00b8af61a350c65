"""A fitted model restated in the forms that every target is written from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from upstartnet.fitted import Fitted
from upstartnet.network.record import Network
from upstartnet.network.terms import COLUMN, FACTOR, LEVEL, MISSING, ONE, RAMP, STEP


class Node(NamedTuple):
    """A node without its idle terms.

    A target is where a neuron sends a row: a node's index, or `~answer` at the end of the path.
    """

    labels: np.ndarray
    pairs: np.ndarray  # (terms, 2) indices into `Plan.factors`.
    weights: np.ndarray  # (neurons, terms).
    bias: np.ndarray
    lean: np.ndarray
    targets: np.ndarray


class Splits(NamedTuple):
    """A network whose every node is one test, with the arithmetic done in advance."""

    column: np.ndarray
    threshold: np.ndarray
    is_level: np.ndarray  # The test is `x == threshold`, not `x > threshold`.
    targets: np.ndarray  # (nodes, 3): if the test fails, if it holds, and for a gap.


@dataclass(frozen=True)
class Member:
    """One network: its `splits` if it is a plain decision tree, otherwise its `nodes`."""

    vote: float
    cumulative: bool
    floor: float
    parents: np.ndarray
    depths: np.ndarray
    answers: np.ndarray  # Distinct rows of probabilities; none if cumulative.
    nodes: list[Node]
    splits: Splits | None


@dataclass(frozen=True)
class Plan:
    members: list[Member]
    factors: np.ndarray  # Distinct over all members; factor 0 is ONE, and MISSING is a STEP.
    columns: list[int]  # Those that some member reads, ascending.
    n_classes: int


def plan_of(fitted: Fitted) -> Plan:
    """Share equal factors and answers, and find the networks that are decision trees."""
    numbering: dict[tuple, int] = {tuple(np.zeros((), FACTOR).item()): 0}
    members = [
        _member(network, float(vote), numbering)
        for network, vote in zip(fitted.networks, fitted.votes, strict=True)
    ]
    factors = _missing_as_step(np.array(list(numbering), FACTOR))
    read = [factors["column"][1:], *(m.splits.column for m in members if m.splits)]
    return Plan(members, factors, np.unique(np.concatenate(read)).tolist(), len(fitted.classes))


def is_sloped(factors: np.ndarray) -> np.ndarray:
    """Which factors are columns or ramps, rather than tests."""
    return (factors["kind"] == COLUMN) | (factors["kind"] == RAMP)


def _missing_as_step(factors: np.ndarray) -> np.ndarray:
    factors, missing = factors.copy(), factors["kind"] == MISSING
    factors["kind"][missing], factors["origin"][missing] = STEP, np.inf
    return factors


def _member(network: Network, vote: float, numbering: dict[tuple, int]) -> Member:
    answers, ends = network.answers, np.zeros(len(network.neurons), np.int64)
    consultants = network.neurons["consultant"]
    if not network.cumulative:
        given = answers[network.neurons["answer"][consultants < 0]]
        answers, ends[consultants < 0] = np.unique(given, axis=0, return_inverse=True)
    targets = np.where(consultants < 0, ~ends, consultants)
    splits = _splits(network, targets)
    indices = range(0 if splits else network.n_nodes)
    nodes = [_node(network, index, targets, numbering) for index in indices]
    return Member(
        vote,
        network.cumulative,
        network.floor,
        network.parents,
        network.depths,
        answers,
        nodes,
        splits,
    )


def _node(network: Network, index: int, targets: np.ndarray, numbering: dict[tuple, int]) -> Node:
    layer = network.layer(index)
    busy = layer.weights.any(axis=0)
    numbers = [
        0 if factor[0] == ONE else numbering.setdefault(factor, len(numbering))
        for factor in layer.terms[busy].ravel().tolist()
    ]
    pairs = np.array(numbers, np.int64).reshape(-1, 2)
    own = targets[network.nodes["first_neuron"][index] :][: len(layer.labels)]
    return Node(layer.labels, pairs, layer.weights[:, busy], layer.bias, layer.lean, own)


def _splits(network: Network, targets: np.ndarray) -> Splits | None:
    terms, nodes, neurons = network.terms, network.nodes, network.neurons
    if (
        network.cumulative
        or len(terms) == 0
        or (nodes["n_terms"] > 1).any()
        or (terms["kind"][:, 1] != ONE).any()
        or not np.isin(terms["kind"][:, 0], (STEP, LEVEL, MISSING)).all()
    ):
        return None
    # A node with no term borrows a neighbour's test, which its zero weights then ignore.
    tests = _missing_as_step(terms[np.minimum(nodes["first_term"], len(terms) - 1), 0])
    weights = np.zeros(len(neurons))
    weights[nodes["n_terms"][network.owners] == 1] = network.weights
    outcomes = []
    for value in (0.0, 1.0, tests["gap"][network.owners]):
        scores = neurons["bias"] + weights * value + neurons["lean"]
        best_first = np.lexsort((-scores, network.owners))  # Stable, so the first wins a tie.
        outcomes.append(targets[best_first[nodes["first_neuron"]]])
    is_level = tests["kind"] == LEVEL
    return Splits(tests["column"], tests["origin"], is_level, np.column_stack(outcomes))
