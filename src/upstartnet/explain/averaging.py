"""A committee's contributions. Its networks score on unlike scales, so all become probabilities."""

import numpy as np
from scipy.special import exprel, log_softmax

from upstartnet.explain.effects import NetworkEffects, factor_columns, node_columns, references
from upstartnet.explain.rules import blame, rules_of
from upstartnet.explain.tracing import Trace, blank_piece
from upstartnet.fitted import Fitted
from upstartnet.network.record import Network
from upstartnet.table.schema import Schema

_CHUNK_ROWS = 2048


def trace_committee(fitted: Fitted, matrix: np.ndarray) -> Trace:
    """One step a row, whose score is the probability of the class predicted."""
    used = [factor_columns(network.terms).ravel() for network in fitted.networks]
    columns = np.unique(np.concatenate(used))
    pieces = []
    for start in range(0, len(matrix), _CHUNK_ROWS):
        chunk = matrix[start : start + _CHUNK_ROWS]
        probabilities = fitted.probabilities(chunk)
        said = probabilities.argmax(axis=1)
        total = np.zeros(chunk.shape)
        for vote, network in zip(fitted.votes, fitted.networks, strict=True):
            share_out = _along_scores if network.cumulative else _along_path
            total += vote * share_out(network, fitted.schema, chunk, said)
        steps, parts = blank_piece(start + np.arange(len(chunk)), columns)
        steps["said"] = said
        steps["score"] = steps["probability"] = probabilities.max(axis=1)
        steps["bias"] = steps["bias_change"] = steps["score"] - total.sum(axis=1)
        if len(columns):
            parts["contribution"] = parts["change"] = total[:, columns]
        pieces.append((steps, parts))
    return Trace.joining(pieces)


def _along_path(
    network: Network, schema: Schema, matrix: np.ndarray, said: np.ndarray
) -> np.ndarray:
    """Credit each node's columns with the change that it made in the probability."""
    shares = node_columns(network, references(network, schema), matrix.shape[1])
    root, answers = network.neurons_of(0), network.neurons["answer"]
    prior = np.average(network.answers[root["answer"]], axis=0, weights=root["rows"] + 1e-300)
    contributions = np.zeros(matrix.shape)
    rows, neurons = np.arange(len(matrix)), network.descend(matrix)[1]
    while len(rows):
        nodes, classes = network.owners[neurons], said[rows]
        callers = network.callers[nodes]
        before = np.where(nodes > 0, network.answers[answers[callers], classes], prior[classes])
        change = network.answers[answers[neurons], classes] - before
        portions = shares[nodes].toarray()
        for node in np.unique(nodes[network.nodes["n_terms"][nodes] > 1]):
            rules = rules_of(network, node)
            if rules and len(rules[0].conditions) > 1:
                failing = neurons == rules[1].neuron
                portions[failing] = blame(rules[0], matrix, rows[failing])
        contributions[rows] += portions * change[:, None]
        rows, neurons = rows[nodes > 0], callers[nodes > 0]
    return contributions


def _along_scores(
    network: Network, schema: Schema, matrix: np.ndarray, said: np.ndarray
) -> np.ndarray:
    """Rescale the columns' log-odds to the change in probability from the biases to the scores."""
    effects, each = NetworkEffects(network, schema), np.arange(len(matrix))
    visits = list(network.visits(matrix, each))
    biases, scores = np.zeros((2, len(matrix), network.n_classes))
    for visit in visits:
        biases[np.ix_(visit.rows, effects[visit.node].labels)] += effects[visit.node].bias
        scores[visit.rows] = visit.scores
    slopes = (1 - network.floor) * _secant_slopes(biases, scores, said)
    contributions = np.zeros(matrix.shape)
    for visit in visits:
        node = effects[visit.node]
        contributions[np.ix_(visit.rows, node.columns)] += node.contributions(
            matrix, visit.rows, slopes[visit.rows]
        )
    return contributions


def _secant_slopes(start: np.ndarray, end: np.ndarray, said: np.ndarray) -> np.ndarray:
    """Slopes whose product with `end - start` is exactly the change in the softmax of `said`.

    That softmax is p = 1 / sum(odds), with each class's odds against `said`, so it changes by
    -p(start) p(end) times the sum of the changes in the odds. Each of those is the change in the
    log-odds times the logarithmic mean of the odds.
    """
    own = np.arange(len(said)), said
    logs = log_softmax(start, axis=1), log_softmax(end, axis=1)
    first, second = logs[0] + logs[1][own][:, None], logs[1] + logs[0][own][:, None]
    slopes = -np.exp(np.maximum(first, second)) * exprel(-np.abs(second - first))
    slopes[own] = 0
    slopes[own] = -slopes.sum(axis=1)
    return slopes
