"""How much each column matters to a whole model."""

from collections.abc import Sequence

import numpy as np

from upstartnet.explain.effects import factor_columns, node_columns, references
from upstartnet.network.layer import term_values
from upstartnet.network.record import Network
from upstartnet.table.schema import Schema

_SAMPLE_ROWS = 256
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def column_importances(
    networks: Sequence[Network],
    votes: np.ndarray,
    schema: Schema,
    matrix: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """A share for each column, from the training rows; all zero if no column is used."""
    total = np.zeros(len(schema.columns))
    rows = _sample(weights)
    sample = matrix[rows]
    for vote, network in zip(votes, networks, strict=True):
        if not network.weights.any():
            continue
        if network.cumulative:
            total += vote * _as_shares(_mean_pull(network, sample, labels[rows]))
        else:
            columns = node_columns(network, references(network, schema), len(total))
            total += vote * _as_shares(_purity_gains(network) @ columns)
    return _as_shares(total)


def _as_shares(sizes: np.ndarray) -> np.ndarray:
    return sizes / sizes.sum() if sizes.any() else sizes


def _sample(weights: np.ndarray) -> np.ndarray:
    """Rows in proportion to their weight, evenly spread yet in step with no pattern of rows."""
    reach = np.cumsum(weights)
    marks = np.sort(np.arange(1, _SAMPLE_ROWS + 1) * _GOLDEN_RATIO % 1)
    return np.searchsorted(reach, marks * reach[-1])


def _mean_pull(network: Network, matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How far each column moves the score of a row's true class from the other classes'."""
    n_rows, n_columns = matrix.shape
    pulls = np.zeros(n_rows * n_columns)
    for visit in network.visits(matrix, np.arange(n_rows)):
        layer = network.layer(visit.node)
        weights = np.zeros((len(layer.terms), network.n_classes))
        weights[:, layer.labels] = layer.weights.T
        weights -= weights.mean(axis=1, keepdims=True)
        values = term_values(matrix, visit.rows, layer.terms)
        values -= values.mean(axis=1, keepdims=True)
        values *= weights[:, labels[visit.rows]]
        for columns in factor_columns(layer.terms).T:
            np.add.at(pulls, (columns[:, None] * n_rows + visit.rows).ravel(), values.ravel())
    return np.abs(pulls).reshape(n_columns, n_rows).mean(axis=1)


def _purity_gains(network: Network) -> np.ndarray:
    """The fall in Gini impurity at each node: the spread of its neurons' class shares."""
    rows, shares = network.neurons["rows"], _class_shares(network)
    firsts = network.nodes["first_neuron"]
    totals = np.add.reduceat(rows[:, None] * shares, firsts)
    apart = np.add.reduceat(rows * np.einsum("nc,nc->n", shares, shares), firsts)
    sizes = np.add.reduceat(rows, firsts)
    together = np.einsum("nc,nc->n", totals, totals / np.where(sizes > 0, sizes, 1)[:, None])
    return np.maximum(apart - together, 0)


def _class_shares(network: Network) -> np.ndarray:
    """Each neuron's answer, with its own class's share put back to what training counted."""
    rows, errors = network.neurons["rows"], network.neurons["errors"]
    shares = network.answers[network.neurons["answer"]]
    own = np.arange(len(shares)), shares.argmax(axis=1)
    wrong = errors / np.where(rows > 0, rows, 1)
    shares[own] = 0
    shares *= (wrong / np.maximum(shares.sum(axis=1), 1e-300))[:, None]
    shares[own] = 1 - wrong
    return shares
