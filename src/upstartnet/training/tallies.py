"""Counting the training rows behind each slot and branch of a finished network."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.model.effect import Tally
from upstartnet.model.kernels import (
    FIRST_AXIS,
    FIRST_SLOT,
    SECOND_AXIS,
    STRIDE,
    flatten_axes,
    lay_out,
    locate_rows,
)
from upstartnet.model.network import Network, Node
from upstartnet.training.rows import Rows, Sample

_STRIP_ROWS = 1024


def tallied(network: Network, rows: Rows) -> Network:
    """`network` with its tallies, from one pass over rows with their classes or targets."""
    totals = rows.total(partial(_totals, network))
    nodes = []
    for node, node_totals in zip(network.nodes, _by_node(network, totals), strict=True):
        *of_effects, of_branches = _by_effect(node, node_totals)
        effects = []
        for effect, sums in zip(node.effects, of_effects, strict=True):
            sums = sums.reshape(*effect.values.shape[:-1], -1)
            tally = Tally(sums[..., 0], sums[..., 1], *np.split(sums[..., 2:], 2, axis=-1))
            effects.append(replace(effect, tally=tally))
        weights, errors = map(tuple, of_branches[:, :2].T.tolist())
        nodes.append(
            replace(node, effects=tuple(effects), branch_rows=weights, branch_errors=errors)
        )
    return replace(network, nodes=tuple(nodes))


def without_class_weights(card: Network, class_weights: np.ndarray) -> Network:
    """A scorecard whose bands show the table's own rates, though its classes were reweighted."""
    first, second = np.where(class_weights > 0, class_weights, 1)
    (root,), effects = card.nodes, []
    for effect in root.effects:
        tally: Any = effect.tally  # Training has just filled every field.
        actual = tally.actual / second
        weights = (tally.weights - tally.actual[..., 0]) / first + actual[..., 0]
        shrinkage = np.divide(weights, tally.weights, out=0 * weights, where=weights > 0)
        expected = shrinkage[..., None] * tally.expected
        effects.append(replace(effect, tally=Tally(tally.rows, weights, actual, expected)))
    return replace(card, nodes=(replace(root, effects=tuple(effects)),))


def _sizes(node: Node) -> list[int]:
    """The lines that a node has in the totals: for each effect's slots, and for its branches."""
    return [effect.values[..., 0].size for effect in node.effects] + [len(node.consultants)]


def _by_node(network: Network, totals: np.ndarray) -> list[np.ndarray]:
    return np.split(totals, np.cumsum([sum(_sizes(node)) for node in network.nodes])[:-1])


def _by_effect(node: Node, totals: np.ndarray) -> list[np.ndarray]:
    return np.split(totals, np.cumsum(_sizes(node))[:-1])


def _totals(network: Network, matrix: np.ndarray, sample: Sample) -> np.ndarray:
    """For a slot: rows, weight, then actual and expected totals. For a branch: weight, errors."""
    matrix, n_outputs = matrix[sample.rows], network.n_outputs
    visits, scores = list(network.visits(matrix)), np.zeros((len(sample), n_outputs))
    for visit in visits:
        scores[visit.rows] = visit.scores
    answers, actual = network.link.answers(scores), sample.labels[:, None]
    if network.link.has_classes:
        actual = actual == np.arange(answers.shape[1])[-n_outputs:]
    weights = sample.weights[:, None]
    amounts = np.hstack(
        [np.ones_like(weights), weights, weights * actual, weights * answers[:, -n_outputs:]]
    )
    totals = np.zeros((sum(sum(_sizes(node)) for node in network.nodes), amounts.shape[1]))
    by_node = _by_node(network, totals)
    for visit in visits:
        node, reached = network.nodes[visit.node], amounts[visit.rows]
        _add_by_slot(node, matrix, visit.rows, reached, by_node[visit.node])
        of_branches = _by_effect(node, by_node[visit.node])[-1]
        of_branches[:, 0] = np.bincount(visit.branches, reached[:, 1], len(of_branches))
        if network.link.has_classes:
            is_wrong = network.link.answers(visit.scores).argmax(1) != sample.labels[visit.rows]
            errors = reached[:, 1] * is_wrong
            of_branches[:, 1] = np.bincount(visit.branches, errors, len(of_branches))
    return totals


def _add_by_slot(
    node: Node, matrix: np.ndarray, rows: np.ndarray, amounts: np.ndarray, totals: np.ndarray
) -> None:
    axes, layout, _ = lay_out([effect.axes for effect in node.effects])
    flat_axes, shape = flatten_axes(axes), (len(axes), _STRIP_ROWS)
    slots, fractions = np.empty(shape, np.int64), np.empty(shape)
    for start in range(0, len(rows), _STRIP_ROWS):
        strip = slice(start, start + _STRIP_ROWS)
        locate_rows(frozen(matrix), frozen(rows[strip]), *flat_axes, slots, fractions)
        add_to_nearest(slots, fractions, layout, amounts[strip], totals)


@kernel
def add_to_nearest(
    slots: np.ndarray,
    fractions: np.ndarray,
    layout: np.ndarray,
    amounts: np.ndarray,
    totals: np.ndarray,
) -> None:
    for effect in layout:
        a, b = effect[FIRST_AXIS], effect[SECOND_AXIS]
        for i in range(len(amounts)):
            slot = effect[FIRST_SLOT] + (slots[a, i] + (fractions[a, i] > 0.5)) * effect[STRIDE]
            if b >= 0:
                slot += slots[b, i] + (fractions[b, i] > 0.5)
            for column in range(amounts.shape[1]):
                totals[np.uint64(slot), column] += amounts[i, column]
