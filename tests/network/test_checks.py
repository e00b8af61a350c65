from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import random_network

from upstartnet.errors import InputError
from upstartnet.network import terms
from upstartnet.network.checks import check_network

N_CODES = np.array([0, -1, 4, 0])


def sound_network(cumulative=False):
    return random_network(np.random.default_rng(1), N_CODES, cumulative=cumulative)


@given(st.integers(0, 1000), st.booleans(), st.integers(1, 12))
def test_sound_networks_pass_for_their_own_classes_only(seed, cumulative, n_nodes):
    network = random_network(np.random.default_rng(seed), N_CODES, 4, n_nodes, cumulative)
    check_network(network, N_CODES, 4)
    with pytest.raises(InputError, match="wrong type or shape"):
        check_network(network, N_CODES, 3)


@pytest.mark.parametrize(
    ("name", "field", "value", "fault"),
    [
        ("nodes", "n_neurons", 0, "no neurons"),
        ("nodes", "n_neurons", 4, "more than classes"),
        ("nodes", "n_terms", -1, "count of terms"),
        ("nodes", "n_terms", 2**62, "count of terms"),
        ("nodes", "first_neuron", 1, "overlap"),
        ("nodes", "first_term", -1, "overlap"),
        ("nodes", "first_weight", 10**9, "overlap"),
        ("neurons", "label", -1, "class that does not exist"),
        ("neurons", "label", 3, "class that does not exist"),
        ("neurons", "label", 2, "out of order"),
        ("neurons", "consultant", 0, "not a later node"),
        ("neurons", "consultant", -2, "not a later node"),
        ("neurons", "consultant", 6, "not a later node"),
        ("neurons", "answer", -1, "answer does not exist"),
        ("neurons", "answer", 10**6, "answer does not exist"),
        ("neurons", "lean", np.nan, "not finite"),
        ("terms", "kind", 6, "unknown kind"),
        ("terms", "column", 4, "column does not exist"),
        ("terms", "column", -1, "column does not exist"),
        ("terms", "slope", np.inf, "not finite"),
        ("terms", "low", 1e308, "upside down"),
        ("weights", ..., np.nan, "not finite"),
        ("answers", ..., 0.9, "not a set of probabilities"),
    ],
)
def test_a_bad_value_is_refused(name, field, value, fault):
    network = sound_network()
    array = getattr(network, name).copy()
    array[field][0] = value
    with pytest.raises(InputError, match=fault):
        check_network(replace(network, **{name: array}), N_CODES, 3)


@pytest.mark.parametrize(
    ("factor", "fault"),
    [
        (terms.missing_factors(1), "ignored column"),
        (terms.step_factors(2, 0.5), "levels as numbers"),
        (terms.level_factors(0, 0), "level does not exist"),
        (terms.level_factors(2, 4), "level does not exist"),
        (terms.level_factors(2, 0.5), "level does not exist"),
    ],
)
def test_terms_must_suit_the_schema(factor, fault):
    network = sound_network()
    changed = network.terms.copy()
    changed[-1, 1] = factor[0]
    with pytest.raises(InputError, match=fault):
        check_network(replace(network, terms=changed), N_CODES, 3)


@pytest.mark.parametrize("name", ["nodes", "neurons", "terms", "weights", "answers"])
def test_a_short_array_is_refused(name):
    network = sound_network()
    with pytest.raises(InputError):
        check_network(replace(network, **{name: getattr(network, name)[:-1]}), N_CODES, 3)


@pytest.mark.parametrize(("old", "new"), [(5, -1), (-1, 5)])
def test_each_node_has_one_parent(old, new):
    network = sound_network(cumulative=True)
    neurons = network.neurons.copy()
    neurons["consultant"][np.flatnonzero(neurons["consultant"] == old)[0]] = new
    with pytest.raises(InputError, match="no parent, or several"):
        check_network(replace(network, neurons=neurons), N_CODES, 3)
