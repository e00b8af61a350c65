"""Tables, tests, regressions and corrections, on every target."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from handmade import (
    N_CODES,
    corrections_of,
    dated_frame,
    model_of,
    of_tables,
    random_frame,
    random_tree,
    root_of,
)
from support import random_network

from upstartnet import UpstartClassifier
from upstartnet.export import sql_query, to_sql
from upstartnet.fitted import Scale
from upstartnet.network import terms
from upstartnet.network.tables import HOUR, MONTH, WEEKDAY, Axis, Quantity
from upstartnet.table.column import Column
from upstartnet.table.schema import Schema

ALL_TARGETS = ["onnx", "c", "sqlite", "duckdb", "postgres", "spark", "snowflake", "bigquery"]
everywhere = pytest.mark.parametrize("target", ALL_TARGETS)


@everywhere
@pytest.mark.parametrize(("seed", "large_size"), [(0, 10**9), (1, 0), (2, 10**9)])
def test_random_tables_and_tests(assert_agrees, monkeypatch, seed, large_size):
    monkeypatch.setattr(sql_query, "LARGE_SIZE", large_size)
    rng = np.random.default_rng(seed)
    network = random_network(rng, N_CODES, 2 + seed, 9, tables=True, dates=[3])
    assert len(network.tests) > 0
    assert_agrees(model_of([network], N_CODES, dates=[3]), dated_frame(rng))


def test_a_committee_with_tables_in_only_some_nodes(assert_agrees):
    rng = np.random.default_rng(3)
    networks = [random_network(rng, N_CODES, 3, 4, tables=seed != 1) for seed in range(3)]
    networks[0] = replace(networks[0], tables={1: networks[0].tables[1]})
    assert_agrees(model_of(networks, N_CODES), random_frame(rng))


@everywhere
def test_parts_of_dates(assert_agrees):
    rng, parts = np.random.default_rng(4), {HOUR: (0, 24), WEEKDAY: (0, 7), MONTH: (1, 13)}
    axes = [Axis(Quantity(3, part), np.arange(*ends, dtype=float)) for part, ends in parts.items()]
    network = of_tables(*(((axis,), rng.normal(size=axis.n_slots)) for axis in axes))
    X = dated_frame(rng, 500)
    X.loc[:3, "x3"] = pd.to_datetime(["2000-02-29", "2000-03-01", "1900-03-01", "1969-12-31"])
    assert_agrees(model_of([network], N_CODES, dates=[3]), X)


@pytest.mark.parametrize("holds", ["text", "numbers"])
def test_thousands_of_levels_and_exact_values(assert_agrees, holds):
    rng = np.random.default_rng(5)
    levels = Axis(Quantity(0), np.zeros(1), np.arange(3000.0))
    amounts = Axis(Quantity(1), np.arange(0.0, 640, 10), np.arange(500.0) * 1.5)
    network = of_tables(*(((axis,), rng.normal(size=axis.n_slots)) for axis in (levels, amounts)))
    model, codes = model_of([network], [3001, 0]), rng.permutation(3100)
    kind = Column("x0", "category", tuple(map(str, codes[:3000])), holds=holds)
    model._adopt(replace(model._fitted, schema=Schema((kind, Column("x1", "number")), True)))
    cells = codes.astype(str) if holds == "text" else codes
    assert_agrees(model, pd.DataFrame({"x0": cells, "x1": rng.integers(-9, 1600, 3100) / 2}))


def test_a_unit_with_a_weight_for_each_of_many_levels_looks_them_up(assert_agrees):
    rng = np.random.default_rng(6)
    factors = terms.level_factors(0, np.arange(0, 2001, 2))
    model = model_of([root_of([factors], rng.normal(size=(3, 1001)), np.zeros(3))], [2001])
    assert to_sql(model, "data", "sqlite").count("+") < 20
    assert_agrees(model, random_frame(rng, [2001]))


def test_flat_bands_are_one_plain_case():
    axis = Axis(Quantity(0), np.array([18.0, 18, 30.5, 30.5]), np.array([999.0]))
    network = of_tables(((axis,), np.array([-1, 0.5, 0.5, 2, 0.25, 3])))
    assert """
    CASE
      WHEN "x0" IS NULL THEN 3
      WHEN "x0" = 999 THEN 0.25
      WHEN "x0" <= 18 THEN -1
      WHEN "x0" <= 30.5 THEN 0.5
      ELSE 2.0
    END AS effect_x0
""" in to_sql(model_of([network], [0]), "data", "sqlite")


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_regression(assert_agrees, loss):
    rng = np.random.default_rng(7)
    network = random_network(rng, N_CODES, 2, 5, tables=True)
    corrections = corrections_of(rng, 3 * (loss == "poisson"), 2, 5, idle_class=0)
    model = model_of([network], N_CODES, loss=loss, corrections=corrections)
    X = random_frame(rng)
    expected = model._fitted.predictions(model._fitted.schema.encode(X))
    np.testing.assert_allclose(assert_agrees(model, X).predictions, expected, 1e-11, 1e-12)


@pytest.mark.parametrize(
    ("kind", "n_classes"), [("effects", 2), ("effects", 3), ("tests", 3), ("terms", 2)]
)
def test_corrections(assert_agrees, kind, n_classes):
    rng = np.random.default_rng(8)
    network = random_network(
        rng, N_CODES, n_classes, 3, kind == "effects", tables=kind == "effects"
    )
    if kind == "tests":
        network = random_tree(rng, N_CODES, n_classes, 9)
    corrections = corrections_of(rng, 210, n_classes, 2) + corrections_of(rng, 2, n_classes, 120)
    model, X = model_of([network], N_CODES, corrections=corrections), random_frame(rng)
    assert_agrees(model, X)


@pytest.mark.parametrize(("threshold", "positive"), [(0.2, None), (0.5, "class 000"), (1, None)])
def test_a_threshold_counts_a_probability_that_just_reaches_it(assert_agrees, threshold, positive):
    axis = Axis(Quantity(0), np.array([-4.0, 4.0]))
    model = model_of([of_tables(((axis,), np.array([-4.0, 4, 0])))], [0])
    X = pd.DataFrame({"x0": [-3, -1, 0, 1, 3]})
    given = assert_agrees(model, X, threshold=threshold, positive=positive).predictions
    assert (
        "".join(label[-1] for label in given) == {0.2: "01111", 0.5: "00011", 1: "00000"}[threshold]
    )


def test_a_threshold_is_for_the_class_that_the_model_seeks(assert_agrees):
    axis = Axis(Quantity(0), np.array([-4.0, 4.0]))
    model = model_of([of_tables(((axis,), np.array([-4.0, 4, 0])))], [0], positive=0)
    given = assert_agrees(model, pd.DataFrame({"x0": [1, 2]}), threshold=0.2)
    assert given.predictions == ["class 000", "class 001"]


def scorecard_of(positive):
    """500 points, plus 10 or -25 by band (0 for a gap), plus 7 or -3 by level (40 for a gap)."""
    scale, sign = Scale(positive, 487.1, 20 / np.log(2)), -1 if positive else 1
    bands = Axis(Quantity(0), np.array([30.0, 30])), np.array([10, -25, 0])
    levels = Axis(Quantity(1), np.zeros(1), np.arange(2.0)), np.array([-3, 7, 7, 40])
    tables = (((axis,), sign * points / scale.factor) for axis, points in (bands, levels))
    network = of_tables(*tables, bias=sign * (500 - scale.offset) / scale.factor)
    return model_of([network], [0, 4], scale=scale, positive=positive)


@everywhere
@pytest.mark.parametrize("positive", [0, 1])
def test_a_scorecard_gives_its_total(assert_agrees, positive):
    X = pd.DataFrame({"x0": [30, 31, None, 5], "x1": ["level 0", "level 2", "level 1", None]})
    assert assert_agrees(scorecard_of(positive), X).points.tolist() == [517, 472, 507, 550]


def test_a_scorecard_is_one_plain_case_a_column():
    assert """
    CASE
      WHEN "x1" IS NULL THEN 40
      WHEN "x1" IN ('level 0', 'level 1') THEN 7
      ELSE -3
    END AS points_x1
""" in to_sql(scorecard_of(1), "data", "sqlite")


@everywhere
def test_fitted_corrections_with_special_codes(assert_agrees):
    rng = np.random.default_rng(10)
    X = pd.DataFrame({"x": rng.choice([-7, -0.5, 0, 1, 2.5, 999, np.nan], 400)})
    X["shop"] = rng.choice([*"abc", None], 400)
    y = X.x.isin([-7, 2.5, 999]) ^ (X.shop == "a")
    model = UpstartClassifier("linear", max_depth=0, corrections=8, special=[-7, 2.5, 999])
    tests = model.fit(X, y)._fitted.flat_corrections.tests
    assert ((tests["kind"] == terms.LEVEL) & (tests["column"] == 0)).any()
    assert_agrees(model, pd.concat([X, X.assign(x=X.x + 0.25)], ignore_index=True))
    assert {"x = -7", "x = 2.5", "x = 999"} & set(model.weights()["term"])
