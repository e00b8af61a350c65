"""A fitted model restated in the forms that every target is written from."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from upstartnet.errors import InputError
from upstartnet.export.splits import Splits, missing_as_step, side_by_side, splits_of
from upstartnet.fitted import Fitted, Scale
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import Axis, Quantity, Table
from upstartnet.network.terms import COLUMN, FACTOR, LEVEL, ONE, RAMP

_MOST_LEVEL_TERMS = 300  # Up to here a column's levels are summed, in the model's own order.
_LOG_OF_ZERO = -1e30


class Cut(NamedTuple):
    """Of two classes, answer the `positive` one where its probability is at least `threshold`."""

    positive: int
    threshold: float


@dataclass(frozen=True)
class Node(Layer):
    """A layer without its idle terms."""

    pairs: np.ndarray  # (terms, 2) indices into `Plan.factors`.
    test_factor: int  # 0 if it routes by its scores.
    targets: np.ndarray  # For each neuron: a node's index, or `~answer` at the end of the path.


@dataclass(frozen=True)
class Member:
    """One network: its `splits` if it is a plain decision tree, otherwise its `nodes`."""

    vote: float
    cumulative: bool
    floor: float
    parents: np.ndarray
    depths: np.ndarray
    answers: np.ndarray  # Distinct rows: scores if `gives_scores`, or else probabilities.
    nodes: list[Node]
    splits: Splits | None
    gives_scores: bool


@dataclass(frozen=True)
class Plan:
    fitted: Fitted
    members: list[Member]
    corrections: Splits | None  # They add rows of `amounts` to the only member's scores.
    amounts: np.ndarray
    factors: np.ndarray  # Distinct over all members; factor 0 is ONE, and MISSING is a STEP.
    columns: list[int]  # Those that something reads, ascending.
    cut: Cut | None

    @property
    def n_classes(self) -> int:
        return len(self.fitted.classes)

    @property
    def nodes(self) -> list[Node]:
        return [node for member in self.members for node in member.nodes]

    @property
    def scale(self) -> Scale | None:
        return self.fitted.scale


def cut_of(fitted: Fitted, threshold: float | None = None, positive: Any = None) -> Cut | None:
    if threshold is None:
        if positive is not None:
            raise InputError("The positive class goes with a threshold. Give a threshold too.")
        return None
    if fitted.is_regression or len(fitted.classes) != 2:
        has = "predicts a number" if fitted.is_regression else f"has {len(fitted.classes)}"
        raise InputError(f"A threshold is for two classes, and this model {has}. Leave it out.")
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise InputError(f"The threshold is a probability from 0 to 1, not {threshold!r}.")
    labels = fitted.classes.tolist()
    if positive is None:
        return Cut(fitted.positive, float(threshold))
    for index, label in enumerate(labels):
        if positive in (label, str(label)):
            return Cut(index, float(threshold))
    raise InputError(f"positive is {labels[0]!r} or {labels[1]!r}, not {positive!r}.")


def plan_of(fitted: Fitted, cut: Cut | None = None, by_effects: bool = False) -> Plan:
    """Share equal factors and answers, and find the networks that are decision trees.

    With `by_effects`, a lone network of effects lists even a few levels in a table, to be read.
    """
    is_listed = by_effects and len(fitted.networks) == 1 and fitted.networks[0].cumulative
    numbering: dict[tuple, int] = {tuple(np.zeros((), FACTOR).item()): 0}
    members = [
        _member(network, float(vote), numbering, 1 if is_listed else _MOST_LEVEL_TERMS)
        for network, vote in zip(fitted.networks, fitted.votes, strict=True)
    ]
    factors = missing_as_step(np.array(list(numbering), FACTOR))
    tables = [table for member in members for node in member.nodes for table in node.tables]
    read = {column for table in tables for each in table.quantities for column in each.columns}
    read.update(factors["column"][1:].tolist())
    read.update(column for m in members if m.splits for column in m.splits.column.tolist())
    corrections, amounts = None, np.zeros((0, len(fitted.classes)))
    if fitted.corrections:
        corrections, amounts = _corrections(fitted, min(read or fitted.schema.used))
        read.update(corrections.column.tolist())
        with np.errstate(divide="ignore"):
            scores = np.log(members[0].answers).clip(_LOG_OF_ZERO)
        members = [replace(members[0], answers=scores, gives_scores=True)]
    return Plan(fitted, members, corrections, amounts, factors, sorted(read), cut)


def is_sloped(factors: np.ndarray) -> np.ndarray:
    """Which factors are columns or ramps, rather than tests."""
    return (factors["kind"] == COLUMN) | (factors["kind"] == RAMP)


def _answers_and_targets(network: Network) -> tuple[np.ndarray, np.ndarray]:
    answers, ends = network.answers, np.zeros(len(network.neurons), np.int64)
    consultants = network.neurons["consultant"]
    if not network.cumulative:
        given = answers[network.neurons["answer"][consultants < 0]]
        answers, ends[consultants < 0] = np.unique(given, axis=0, return_inverse=True)
    return answers, np.where(consultants < 0, ~ends, consultants)


def _corrections(fitted: Fitted, idle_column: int) -> tuple[Splits, np.ndarray]:
    trees, amounts = [], []
    for network in fitted.corrections:
        answers, targets = _answers_and_targets(network)
        if (tree := splits_of(network, targets, idle_column)) is None:
            raise InputError("A correction has a node of several tests, and cannot be exported.")
        trees.append(tree)
        amounts.append(answers)
    return side_by_side(trees, list(map(len, amounts))), np.concatenate(amounts)


def _member(network: Network, vote: float, numbering: dict[tuple, int], most_levels: int) -> Member:
    answers, targets = _answers_and_targets(network)
    read = network.terms["column"][:, 0]
    splits = splits_of(network, targets, read[0]) if len(read) else None
    layers = map(network.layer, range(0 if splits else network.n_nodes))
    by_node = np.split(targets, network.nodes["first_neuron"][1:]) if not splits else []
    return Member(
        vote,
        network.cumulative,
        network.floor,
        network.parents,
        network.depths,
        answers,
        [_node(*own, numbering, most_levels) for own in zip(layers, by_node, strict=True)],
        splits,
        gives_scores=network.cumulative,
    )


def _node(layer: Layer, targets: np.ndarray, numbering: dict[tuple, int], most_levels: int) -> Node:
    def number(factor: tuple) -> int:
        return 0 if factor[0] == ONE else numbering.setdefault(factor, len(numbering))

    summed, looked_up = _levels_as_tables(layer, most_levels)
    terms = layer.terms[summed]
    return Node(
        layer.labels,
        terms,
        layer.weights[:, summed],
        layer.bias,
        layer.lean,
        np.array([number(factor) for factor in terms.ravel().tolist()], np.int64).reshape(-1, 2),
        0 if layer.test is None else number(layer.test[0].item()),
        targets,
        tables=(*looked_up, *layer.tables),
        test=layer.test,
    )


def _levels_as_tables(layer: Layer, most: int) -> tuple[np.ndarray, list[Table]]:
    """Which terms stay in the sum, and a table for each column that has too many levels there."""
    summed, first, tables = np.count_nonzero(layer.weights, axis=0) > 0, layer.terms[:, 0], []
    is_level = summed & (first["kind"] == LEVEL) & (layer.terms["kind"][:, 1] == ONE)
    for column in np.flatnonzero(np.bincount(first["column"][is_level]) > most):
        own = is_level & (first["column"] == column)
        codes, places = np.unique(first["origin"][own], return_inverse=True)
        values = np.zeros((len(layer.labels), len(codes) + 2))
        np.add.at(values.T, 1 + places, layer.weights[:, own].T)
        values[:, -1] = layer.weights[:, own] @ first["gap"][own]
        tables.append(Table((Axis(Quantity(int(column)), np.zeros(1), codes),), values))
        summed = summed & ~own
    return summed, tables
