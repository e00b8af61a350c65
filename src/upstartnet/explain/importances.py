"""How much each effect and each column matters to a network."""

import numpy as np
from scipy.sparse import csr_array

from upstartnet.compiling import sparing_kernels
from upstartnet.explain.centring import centre, column_shares, factor_columns, references
from upstartnet.fitted import Fitted
from upstartnet.network.effects import effects_of
from upstartnet.network.layer import term_values
from upstartnet.network.record import Network
from upstartnet.network.terms import COLUMN, ONE


def as_shares(sizes: np.ndarray) -> np.ndarray:
    return sizes / sizes.sum() if sizes.any() else sizes


@sparing_kernels()
def mean_pulls(
    fitted: Fitted, network: Network, matrix: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For a cumulative network's columns, and its effects: the mean size of each one's pull.

    A pull is a move in the score of the class that a row is given, against the other classes'.
    """
    (n_rows, width), said = matrix.shape, network.descend(matrix)[0].argmax(axis=1)
    effects = [effects_of(network.layer(node), True) for node in range(network.n_nodes)]
    firsts = np.cumsum([0, *map(len, effects)])
    of_columns, of_effects = np.zeros((width, n_rows)), np.zeros(firsts[-1])
    for visit in network.visits(matrix, np.arange(n_rows)):
        node, rows = visit.node, visit.rows
        centred = centre(fitted, network, node)
        blends = (centred.labels[:, None] == said[rows]) - 1 / network.n_classes
        pulls = term_values(matrix, rows, centred.terms) - centred.typical[:, None]
        pulls *= centred.weights.T @ blends
        keys = [() if effect.is_test else effect.quantities for effect in effects[node]]
        term_homes, table_homes = centred.homes(keys)
        by_effect = _sums(term_homes % (len(keys) + 1), pulls, len(keys) + 1)
        by_column = np.mean([_sums(owners, pulls, width) for owners in centred.owners.T], axis=0)
        for (table, _), home in zip(centred.tables, table_homes, strict=True):
            pull = np.einsum("rn,nr->r", table.scores(matrix, rows), blends)
            by_effect[home] += pull
            shares = column_shares(table, width)
            by_column[shares > 0] += shares[shares > 0, None] * pull
        of_columns[:, rows] += by_column
        own = by_effect[:-1] - by_effect[:-1].mean(axis=1, keepdims=True)
        of_effects[firsts[node] : firsts[node + 1]] += np.abs(own).sum(axis=1)
        if by_effect[-1].any():  # It is owed to the parent's test, which is its last effect.
            of_effects[firsts[network.parents[node] + 1] - 1] += np.abs(by_effect[-1]).sum()
    of_columns -= of_columns.mean(axis=1, keepdims=True)
    of_columns[np.ptp(of_columns, axis=1) == 0] = 0
    return np.abs(of_columns).mean(axis=1), of_effects / n_rows


def _sums(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    marks = np.ones(len(groups)), groups, np.arange(len(groups) + 1)
    return csr_array(marks, shape=(len(groups), n_groups)).T @ values


def column_gains(network: Network, fitted: Fitted) -> np.ndarray:
    """For a network that is not cumulative: the fall in Gini impurity owed to each column."""
    columns, gains = factor_columns(network.terms).ravel(), term_gains(network, fitted)
    return np.bincount(columns, gains.repeat(2), len(fitted.schema.columns)).astype(np.float64)


def term_gains(network: Network, fitted: Fitted) -> np.ndarray:
    """Each node's fall in impurity, shared among its terms by their strengths."""
    owners = np.repeat(np.arange(network.n_nodes), network.nodes["n_terms"])
    one_term_each = network.nodes["n_terms"].max() <= 1
    strengths = np.ones(len(owners)) if one_term_each else term_strengths(network, fitted)
    totals = np.bincount(owners, strengths, network.n_nodes)[owners]
    return _purity_gains(network)[owners] * strengths / np.where(totals > 0, totals, 1)


def weight_places(network: Network) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each non-zero weight: its index, its neuron's and its term's."""
    places = np.flatnonzero(network.weights)
    sizes = network.nodes["n_neurons"] * network.nodes["n_terms"]
    nodes = network.nodes[np.repeat(np.arange(network.n_nodes), sizes)[places]]
    neuron, term = np.divmod(places - nodes["first_weight"], nodes["n_terms"])
    return places, nodes["first_neuron"] + neuron, nodes["first_term"] + term


def term_strengths(network: Network, fitted: Fitted) -> np.ndarray:
    """Roughly how far each term of the network moves its node's scores apart."""
    places, _, terms = weight_places(network)
    weights, n_terms = network.weights[places], len(network.terms)
    n_neurons = np.repeat(network.nodes["n_neurons"], network.nodes["n_terms"])
    if network.cumulative:  # The classes that a node lacks count as weights of zero.
        n_neurons[:] = network.n_classes
    means = np.bincount(terms, weights, n_terms) / n_neurons
    variances = np.bincount(terms, weights**2, n_terms) / n_neurons - means**2
    # A column is scaled to a standard deviation of 1, or else to a range of 1, as a ramp is.
    factors, shares = network.terms, references(network.terms, network.cumulative, fitted)
    is_ramp = np.isclose((factors["high"] / 2 - factors["low"] / 2) * factors["slope"], 0.5)
    ramps = factors[is_ramp]
    shares[is_ramp] += (ramps["origin"] - ramps["low"]) * ramps["slope"]
    standardised = np.isin(factors["kind"], (ONE, COLUMN)) & ~is_ramp
    spreads = np.where(standardised, 1.0, np.maximum(shares * (1 - shares), 0.002))
    return np.sqrt(np.maximum(variances, 0) * spreads.prod(axis=1))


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
