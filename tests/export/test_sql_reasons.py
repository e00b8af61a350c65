"""A query's reasons are those of `predict`, word for word."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from random_records import model_of, one_node, random_frame, random_network, random_tree
from shell import predicted, run

from upstartnet.errors import InputError
from upstartnet.explain.reasons import reasons
from upstartnet.export import to_sql
from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.link import Link
from upstartnet.table.column import Column


def assert_same_reasons(assert_agrees, model, X, count):
    given, fitted = assert_agrees(model, X, reasons=count), model._fitted
    towards = 1 if fitted.is_regression else np.searchsorted(fitted.classes, given.predictions)
    assert given.reasons.tolist() == reasons(fitted, X, count, towards).T.tolist()


@pytest.mark.parametrize(
    ("target", "link", "n_classes"),
    [
        ("sqlite", "logit", 2),
        ("sqlite", "softmax", 3),
        ("duckdb", "softmax", 3),
        ("postgres", "log", 0),
        ("postgres", "logit", 2),
        ("spark", "identity", 0),
        ("snowflake", "logit", 2),
        ("bigquery", "logit", 2),
    ],
)
def test_random_networks(assert_agrees, target, link, n_classes):
    rng = np.random.default_rng(n_classes)
    is_slow = target == "spark"
    network = random_network(rng, Link(link), 3 if n_classes > 2 else 1, 1 if is_slow else 5)
    X = random_frame(rng).replace("unseen", "never " * 9)
    assert_same_reasons(assert_agrees, model_of([network], n_classes), X, 1 if is_slow else 5)


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgres"])
@pytest.mark.parametrize(("link", "slope"), [("identity", 3.0), ("log", 1e-3)])
def test_numbers_of_every_size_are_worded_alike(assert_agrees, link, slope):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=300) * 10.0 ** rng.integers(-9, 5 if link == "log" else 12, 300)
    ties = rng.integers(10**5, 10**6, 100) / 1e4 + 5e-5
    X = pd.DataFrame({"x": [*cells, *ties.round(5), 0, 1000, 99_999.97, 1234.125, 1e-4, None]})
    axis = Axis(Quantity(0), np.array([0.0, 1]), runs_on=True)
    line = Effect((axis,), np.array([[1e-7], [slope * np.pi], [2]]))
    model = model_of([one_node([line], Link(link))], 0, [Column("x", "number", holds="numbers")])
    assert_same_reasons(assert_agrees, model, X, 1)
    model._adopt(replace(model._fitted, offset=0))
    assert_same_reasons(assert_agrees, model, X.dropna()[:3], 1)


@pytest.mark.parametrize("flags", ["", "--positive bad --min-points 560"])
def test_a_cards_query_gives_what_predict_does(tmp_path, flags):
    rng, data, card = np.random.default_rng(1), tmp_path / "loans.csv", tmp_path / "card"
    loans = pd.DataFrame(
        {"debt": rng.gamma(9, 4, 900).round(2), "years": rng.integers(30, size=900)}
    )
    loans["job"] = rng.choice(["Sales", "SALES", "Office", "Self", ""], 900)
    risk = loans.debt / 9 - loans.years / 9 + (loans.job == "Office") + rng.logistic(size=900)
    loans.assign(y=np.where(risk > 4, "bad", "good")).to_csv(data, index=False)
    run("fit", data, "--target", "y", "--unit", "scorecard", "--output", card)
    options = ["--reasons", 4, *flags.split()]
    with closing(sqlite3.connect(":memory:")) as database:
        loans.to_sql("data", database)
        given = pd.read_sql(run("export", card, "--to", "sql", *options).stdout, database)
    expected = predicted(card, data, *options)
    assert expected.prediction.nunique() == 2
    assert expected.reason_1.str.contains("point").any()
    assert given[expected.columns].fillna("").to_numpy().tolist() == expected.to_numpy().tolist()
    assert (
        "the same reasons" in run("export", card, "--to", "sql", *options, "--check", data).stdout
    )


def test_a_tree_is_sent_to_predict():
    with pytest.raises(InputError, match="predict --reasons"):
        to_sql(model_of([random_tree(np.random.default_rng(0), 2, 3)]), "t", "sqlite", reasons=1)
