from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import random_network

import upstartnet
from upstartnet.estimators.inputs import read_training_input
from upstartnet.explain.measuring import measured

AWKWARD = ['年齢<"a">', "</script>", "$x_1$"]


@pytest.fixture(scope="session")
def awkward():
    """Names that are markup in a page or a plot."""
    return AWKWARD


@pytest.fixture(scope="session")
def model_of():
    """Makes an estimator out of given networks, as if it had grown them on `X` and `y`."""

    def make(X, y, *networks):
        model = upstartnet.UpstartClassifier()
        if len(networks) > 1:
            model = upstartnet.UpstartForestClassifier()
        votes = np.full(len(networks), 1 / len(networks))
        given = read_training_input(X, y, None, None, None)
        model._adopt(measured(given.record(networks, votes), given.matrix, given.weights))
        return model

    return make


@pytest.fixture(scope="session")
def random_model(model_of):
    """Makes a model of random networks, with a table of numbers, levels and gaps for it."""

    def make(seed, n_classes=3, kinds=(True,), n_rows=120, tables=False, **shape):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=[AWKWARD[0], AWKWARD[2], "plain"])
        X[AWKWARD[1]] = rng.choice(AWKWARD, n_rows)
        X = X.mask(rng.random(X.shape) < 0.1)
        labels = [*AWKWARD, *(f"class {index}" for index in range(n_classes))][:n_classes]
        y = pd.Series(np.resize(labels, n_rows), name=AWKWARD[1])
        networks = [
            random_network(
                rng, [0, 0, 0, 4], n_classes, cumulative=kind, tables=tables and kind, **shape
            )
            for kind in kinds
        ]
        return model_of(X, y, *networks), X, y

    return make


@pytest.fixture(scope="session")
def varied(random_model):
    """Makes a model with tables and tests, which may be a regression or have corrections."""

    def make(seed, n_classes=2, loss="log_loss", n_corrections=0, **shape):
        model, X, y = random_model(seed, n_classes, **{"tables": True} | shape)
        fitted, rng = model._fitted, np.random.default_rng(seed)
        corrections = [
            random_network(rng, [0, 0, 0, 4], n_classes, 3, False, 2) for _ in range(n_corrections)
        ]
        fitted = replace(fitted, loss=loss, corrections=tuple(corrections))
        if fitted.is_regression:
            networks = tuple(map(_with_first_class_at_zero, fitted.networks))
            fitted = replace(fitted, classes=np.array(["low", "high"]), networks=networks)
            y = pd.Series(rng.gamma(2, size=len(X)))
        model._adopt(measured(fitted, fitted.schema.encode(X), np.ones(len(X))))
        return model, X, y

    return make


def _with_first_class_at_zero(network):
    second = network.neurons["label"]
    neurons = network.neurons.copy()
    neurons["bias"] *= second
    weights = network.weights * second.repeat(network.nodes["n_terms"][network.owners])
    tables = {
        node: tuple(replace(t, values=(t.values.T * [0, 1]).T) for t in own)
        for node, own in network.tables.items()
    }
    return replace(network, neurons=neurons, weights=weights / 4, tables=tables)
