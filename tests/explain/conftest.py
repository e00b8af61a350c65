from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import random_records
from scipy.special import expit

from upstartnet import UpstartClassifier, UpstartForestClassifier, UpstartRegressor
from upstartnet.estimators.finishing import finished
from upstartnet.estimators.inputs import read_training_input
from upstartnet.explain.measuring import measured
from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.link import Link
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ABOVE, ScoreSide, Test
from upstartnet.training.rows import RowsInMemory, Sample
from upstartnet.training.tallies import tallied
from upstartnet.workers import Workers

AWKWARD = ['年齢<"a">', "</script>", "$x_1$"]


@pytest.fixture(scope="session")
def awkward():
    """Names that are markup in a page or a plot."""
    return AWKWARD


def estimator_of(X, y, *networks):
    """As if it had grown these networks on `X` and `y`."""
    given = read_training_input(X, y, None, None, None)
    labels = np.searchsorted(given.classes, y)
    sample = Sample(np.arange(len(X)), labels, np.ones(len(X)))
    rows = RowsInMemory(given.matrix, sample, Workers(silent=True))
    networks = tuple(tallied(n, rows) if isinstance(n, Network) else n for n in networks)
    model = UpstartForestClassifier() if len(networks) > 1 else UpstartClassifier()
    model._adopt(finished(given.record(networks, np.full(len(networks), 1 / len(networks))), given))
    return model


@pytest.fixture(scope="session")
def model_of():
    return estimator_of


@pytest.fixture(scope="session")
def points():
    """Gives a card's totals for some rows."""
    return lambda model, X: (f := model._fitted).scale.points(f.scores(f.schema.encode(X)))


def shoppers(n_rows, seed):
    """A table, and a score with a curve, a step, levels, gaps and a pair."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(18, 80, n_rows)})
    X["$x_1$"] = rng.lognormal(10, 0.8, n_rows).round()
    X["</script>"] = rng.choice([*AWKWARD, "plain"], n_rows)
    X["visits"] = rng.poisson(3, n_rows)
    score = np.log(X["$x_1$"]) - 10.3 + 1.2 * (X.age > 50) - (X["</script>"] == "plain")
    score += (X.age - 48) * (X.visits - 3) / 35
    X.loc[rng.random(n_rows) < 0.1, "$x_1$"] = np.nan
    return X, score, rng


def _with_consultant(X, y):
    """Rows over 50 go on to a node that has its own curve."""
    root = UpstartClassifier("curved", max_nodes=1).fit(X, y)._fitted.networks[0].nodes[0]
    visits = Effect((Axis(Quantity(3), np.array([0.0, 6])),), np.array([[-0.6], [0.6], [0]]))
    root = replace(root, router=Test(0, ABOVE, 50.5), consultants=(-1, 1))
    below = Node(np.array([0.3]), (visits,), ScoreSide(), (-1, -1), (1, 1), (0, 0))
    return estimator_of(X, y, Network((root, below), Link("logit", floor=0.02)))


@pytest.fixture(scope="session")
def trained():
    """Makes a model of a named kind, once, and gives it with its training rows."""

    @cache
    def make(kind):
        X, score, rng = shoppers(2000, 0)
        y = pd.Series(np.where(rng.random(len(X)) < expit(score), "no", "yes"), name="buys")
        if kind == "consultant":
            return _with_consultant(X, y), X, y
        if kind == "classes":
            y = pd.Series(np.take(AWKWARD, np.digitize(score + rng.normal(size=len(X)), [-1, 1])))
        elif kind == "number":
            y = (1e5 * (score + rng.normal(size=len(X)))).rename("price")
        elif kind == "log link":
            X["years"], X["tariff"] = rng.uniform(0.2, 2, len(X)), rng.normal(size=len(X)) / 4
            y = pd.Series(rng.poisson(X.years * np.exp(score / 2 + X.tariff)), name="claims")
        elif kind == "corrections":
            y = y.mask((X.age % 7 < 3) & (X.visits % 2 == 0), "yes")
        model = {
            "effects": UpstartClassifier("curved", positive="no"),
            "classes": UpstartClassifier("curved"),
            "card": UpstartClassifier("scorecard"),
            "number": UpstartRegressor(loss="squared_error"),
            "log link": UpstartRegressor(loss="poisson", exposure="years", offset="tariff"),
            "corrections": UpstartClassifier("curved", corrections=10),
            "committee": UpstartForestClassifier(n_estimators=4),
        }.get(kind, UpstartClassifier(kind))
        return model.fit(X, y), X, y

    return make


@pytest.fixture(scope="session")
def drawn():
    """Makes a model of random networks, one for each letter: Effects, a Tree or Layers."""

    def make(seed, kinds="E", n_classes=2, link=None, n_corrections=0, n_nodes=4):
        rng, n_outputs = np.random.default_rng(seed), n_classes if n_classes > 2 else 1
        link = link or Link.of_classes(n_classes, floor=0.03)
        makers = {
            "E": lambda: random_records.random_network(rng, link, n_outputs, n_nodes),
            "T": lambda: random_records.random_tree(rng, n_classes, n_nodes, 3),
            "L": lambda: random_records.random_layers(rng, n_classes, n_nodes),
        }
        corrections = [random_records.random_tree(rng, n_outputs, 4) for _ in range(n_corrections)]
        columns = [
            replace(column, gaps=0.1, low=-3.0, high=3.0, shares=(0.225,) * 4)
            for column in random_records.COLUMNS
        ]
        fields = {"corrections": tuple(corrections)}
        if not n_classes:
            fields["loss"] = "gamma" if link.name == "log" else "squared_error"
        networks = [makers[kind]() for kind in kinds]
        model = random_records.model_of(networks, n_classes, columns, **fields)
        X = random_records.random_frame(rng, 120)
        model._adopt(measured(model._fitted, model._fitted.schema.encode(X), np.ones(len(X))))
        return model, X

    return make
