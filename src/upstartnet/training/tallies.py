"""Counting the training rows behind each slot and branch of a finished network."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from upstartnet.model.effect import Tally
from upstartnet.model.network import Network, Node
from upstartnet.training.rows import Rows, Sample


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
        *of_effects, of_branches = _by_effect(node, by_node[visit.node])
        for effect, sums in zip(node.effects, of_effects, strict=True):
            slots = effect.nearest(matrix, visit.rows)
            for column in range(amounts.shape[1]):
                sums[:, column] = np.bincount(slots, reached[:, column], len(sums))
        of_branches[:, 0] = np.bincount(visit.branches, reached[:, 1], len(of_branches))
        if network.link.has_classes:
            is_wrong = network.link.answers(visit.scores).argmax(1) != sample.labels[visit.rows]
            errors = reached[:, 1] * is_wrong
            of_branches[:, 1] = np.bincount(visit.branches, errors, len(of_branches))
    return totals
