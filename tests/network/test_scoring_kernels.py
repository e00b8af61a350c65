import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from support import random_matrix, random_network

from upstartnet.compiling import Kernel
from upstartnet.network import terms
from upstartnet.network.layer import term_values
from upstartnet.network.record import Network

N_CODES = [0, 3, -1, 0, 0, 5]


def naive_factor(factor, row):
    x, kind = row[factor["column"]], factor["kind"]
    if kind == terms.ONE:
        return 1.0
    if np.isnan(x):
        return factor["gap"]
    if kind in (terms.COLUMN, terms.RAMP):
        return (np.clip(x, factor["low"], factor["high"]) - factor["origin"]) * factor["slope"]
    tests = {terms.STEP: x > factor["origin"], terms.LEVEL: x == factor["origin"]}
    return float(tests.get(kind, False))


def naive_terms(layer, row):
    return np.array([naive_factor(a, row) * naive_factor(b, row) for a, b in layer.terms])


def naive_probabilities(network, row):
    node, scores = 0, np.zeros(network.n_classes)
    while node >= 0:
        layer = network.layer(node)
        own = layer.bias + layer.weights @ naive_terms(layer, row)
        own = own + sum(table.scores(row[None])[0] for table in layer.tables)
        if network.cumulative:
            scores[layer.labels] += own
            own = scores[layer.labels]
        place = (
            np.argmax(own + layer.lean) if layer.test is None else naive_factor(layer.test[0], row)
        )
        neuron = network.neurons_of(node)[int(place)]
        node = neuron["consultant"]
    if network.cumulative:
        return (1 - network.floor) * softmax(scores) + network.floor / network.n_classes
    return network.answers[neuron["answer"]]


def choose_kernels(monkeypatch, chosen):
    monkeypatch.setattr(Kernel, "any_loaded", chosen)
    monkeypatch.setattr(Kernel, "pays_for", lambda *_: chosen)


@pytest.fixture(params=range(8))
def case(request, monkeypatch):
    choose_kernels(monkeypatch, True)
    rng = np.random.default_rng(request.param)
    cumulative = request.param % 2 == 0
    network = random_network(rng, N_CODES, 4, 9, cumulative, 14, tables=cumulative, dates=[4])
    matrix = random_matrix(rng, N_CODES, 2300)
    matrix[1::3, 4] *= 1e10
    return network, matrix


def test_probabilities_match_a_naive_walk(case):
    network, matrix = case
    expected = [naive_probabilities(network, row) for row in matrix[-100:]]
    assert_allclose(network.probabilities(matrix)[-100:], expected, atol=1e-12)


def test_a_row_gets_the_same_bits_alone_in_a_batch_and_in_visits(case):
    network, matrix = case
    scores, ends = network.descend(matrix)
    alone = [network.descend(matrix[row : row + 1]) for row in range(len(matrix))]
    assert_array_equal(np.concatenate([each[0] for each in alone]), scores)
    assert_array_equal(np.concatenate([each[1] for each in alone]), ends)
    visited = np.empty_like(ends)
    for visit in network.visits(matrix, np.arange(len(matrix))):
        visited[visit.rows] = visit.neurons
    assert_array_equal(visited, ends)


def test_numpy_gives_the_kernels_bits(case, monkeypatch):
    network, matrix = case
    network = replace(network, floor=1e-3)
    expected = *network.descend(matrix), network.probabilities(matrix)
    choose_kernels(monkeypatch, False)
    monkeypatch.setattr(Network, "_plain_visits", 0)
    monkeypatch.setattr(Kernel, "__call__", lambda *_: pytest.fail("a kernel ran"))
    network = replace(network)
    found = *network.descend(matrix), network.probabilities(matrix)
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs)
    assert network.probabilities(matrix[:0]).shape == (0, 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_term_values_match_their_definition(case, dtype):
    network, matrix = case
    layer, rows = network.layer(int(network.nodes["n_terms"].argmax())), np.arange(400, 0, -3)
    expected = np.transpose([naive_terms(layer, row) for row in matrix[rows]])
    assert_array_equal(term_values(matrix, rows, layer.terms, dtype), expected.astype(dtype))


def test_keeping_the_top_levels_leaves_their_layers_and_depths(case):
    network, _ = case
    kept = network.depths <= 1
    smaller = pickle.loads(pickle.dumps(network.keeping(kept)))
    assert_array_equal(smaller.depths, [0] + [1] * (kept.sum() - 1))
    for new, old in enumerate(np.flatnonzero(kept)):
        assert_array_equal(smaller.layer(new).weights, network.layer(old).weights)


def test_depths_of_a_long_chain():
    network = random_network(np.random.default_rng(0), N_CODES, n_nodes=70, chain=True)
    assert_array_equal(network.depths, np.arange(70))
