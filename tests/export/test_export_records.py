"""Hand-made and random records of every kind, on every target."""

import itertools
import subprocess
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from random_records import (
    COLUMNS,
    DATE_PARTS,
    model_of,
    one_node,
    random_effect,
    random_frame,
    random_layers,
    random_network,
    random_tree,
    random_wiring,
)
from support import need_program

from upstartnet.errors import InputError
from upstartnet.export import running, to_c, to_onnx, to_sql
from upstartnet.export.sql import dialect, limits
from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.layers import INPUT, NUMBER, Layer, LayerNetwork
from upstartnet.model.link import Link
from upstartnet.model.routers import LEVEL
from upstartnet.model.scale import Scale
from upstartnet.table.column import Column

SQL = "sqlite", "duckdb", "postgres"
at_any_size = pytest.mark.parametrize(
    ("target", "huge"), [("onnx", False), ("c", False), *itertools.product(SQL, [False, True])]
)
LOGIT, SOFTMAX = Link("logit", 0.02), Link("softmax", 0.02)


def numbers(count):
    return [Column(f"x{index}", "number", holds="numbers") for index in range(count)]


def curve(knots, values, codes=(), column=0, runs_on=False):
    axis = Axis(Quantity(column), np.array(knots, float), np.array(codes, float), runs_on)
    return Effect((axis,), np.array(values, float)[:, None])


@pytest.fixture
def sized(huge, monkeypatch):
    """SQL is spelled another way for a huge model."""
    if huge:
        monkeypatch.setattr(dialect, "LARGE_SIZE", 0)


@pytest.mark.parametrize("n_classes", [2, 3])
@at_any_size
def test_networks_of_effects(assert_agrees, sized, n_classes):
    rng = np.random.default_rng(n_classes)
    network = random_network(rng, *((LOGIT, 1) if n_classes == 2 else (SOFTMAX, 3)), n_nodes=7)
    assert_agrees(model_of([network], n_classes), random_frame(rng))


@pytest.mark.parametrize("target", ["spark", "snowflake", "bigquery"])
def test_a_little_of_everything_in_the_slower_engines(assert_agrees, monkeypatch):
    monkeypatch.setattr(dialect, "LARGE_SIZE", 0)
    rng = np.random.default_rng(0)
    network = random_network(rng, SOFTMAX, 3, n_nodes=2, n_effects=2)
    parts = [Axis(Quantity(3, part), points[::3]) for part, points in DATE_PARTS.items()]
    root = replace(network.nodes[0], effects=tuple(random_effect(rng, 3, axis) for axis in parts))
    network = replace(network, nodes=(root, network.nodes[1]))
    model = model_of([network], 3, corrections=(random_tree(rng, 3, 20, 2),))
    assert_agrees(model, random_frame(rng))


def test_parts_of_dates(assert_agrees):
    rng = np.random.default_rng(4)
    axes = [Axis(Quantity(3, part), points) for part, points in DATE_PARTS.items()]
    X = random_frame(rng, 500)
    X.loc[:3, "x3"] = pd.to_datetime(["2000-02-29", "2000-03-01", "1900-03-01", "1969-12-31"])
    assert_agrees(model_of([one_node(random_effect(rng, 1, axis) for axis in axes)]), X)


@pytest.mark.parametrize("most_columns", [1590, 25])
@at_any_size
def test_a_committee_of_every_kind(assert_agrees, sized, monkeypatch, most_columns):
    monkeypatch.setattr(limits, "MOST_COLUMNS", most_columns + 10)
    rng = np.random.default_rng(3)
    networks = [random_network(rng, SOFTMAX, 3, 3, 2) for _ in range(2)]
    networks += [random_tree(rng, 3, 1, 0), random_tree(rng, 3, 90), random_tree(rng, 3, 9, 5)]
    networks += [random_layers(rng, 3, n_nodes) for n_nodes in (1, 12)]
    assert_agrees(model_of(networks, 3), random_frame(rng))


@pytest.mark.parametrize(("kind", "n_classes"), [("effects", 2), ("tree", 3), ("layers", 2)])
def test_corrections(assert_agrees, kind, n_classes):
    rng, n_outputs = np.random.default_rng(8), 1 if n_classes == 2 else n_classes
    make = {"tree": random_tree, "layers": random_layers}.get(kind)
    network = make(rng, n_classes, 5) if make else random_network(rng, LOGIT)
    sizes = [2] * (210 if kind == "effects" else 3) + [120]
    corrections = tuple(random_tree(rng, n_outputs, size) for size in sizes)
    assert_agrees(model_of([network], n_classes, corrections=corrections), random_frame(rng))


@pytest.mark.parametrize("link", [Link("identity", low=-0.5, high=1.0), Link("log", 0, 0.5, 3.0)])
def test_a_regression_is_held_within_its_bounds_after_corrections(assert_agrees, link):
    rng = np.random.default_rng(7)
    model = model_of([random_network(rng, link)], 0, corrections=(random_tree(rng, 1, 5),))
    predictions = assert_agrees(model, random_frame(rng)).predictions
    assert (min(predictions), max(predictions)) == (link.low, link.high)


def priced(n_classes=0):
    """A rate that is 2 above x0 = 0 and else 1, times exp(x1), for an exposure of x2."""
    offset = curve([0, 1], [0, 1, 0], column=1, runs_on=True)
    effects = curve([0, 0], [0, np.log(2), 0]), offset
    link, exposure = (Link("logit"), None) if n_classes else (Link("log", high=4.0), 2)
    return model_of([one_node(effects, link)], n_classes, numbers(3), offset=1, exposure=exposure)


def test_exposure_and_offset(assert_agrees):
    X = pd.DataFrame({"x0": [-1, 1, 1, 1], "x1": np.log([1, 0.25, 9, 1]), "x2": [0.5, 3, 10, 0]})
    assert assert_agrees(priced(), X).predictions == pytest.approx([0.5, 1.5, 40, 0])
    assert_agrees(priced(2), X)


@pytest.mark.parametrize(("name", "cell"), [("x1", np.nan), ("x2", np.nan), ("x2", -1.0)])
def test_a_missing_exposure_or_offset_gets_no_answer(run_export, target, name, cell):
    X = pd.DataFrame({"x0": [1.0], "x1": [0.0], "x2": [1.0]}).assign(**{name: cell})
    if target == "c":
        assert np.isnan(run_export(priced(), X).predictions).all()
        return
    with pytest.raises(Exception, match=f"Column {name} (must hold|has a gap)"):
        run_export(priced(), X)


@pytest.mark.parametrize("holds", ["text", "numbers"])
def test_thousands_of_levels_and_codes(assert_agrees, holds):
    rng = np.random.default_rng(5)
    levels = Axis(Quantity(0), np.zeros(1), np.arange(1500.0))
    amounts = Axis(Quantity(1), np.arange(0.0, 640, 10), np.arange(300.0) * 1.5)
    network = one_node(random_effect(rng, 1, axis) for axis in (levels, amounts))
    codes = rng.permutation(1600)
    kind = Column("x0", "category", tuple(map(str, codes[:1500])), holds=holds)
    X = pd.DataFrame({"x0": codes.astype(str) if holds == "text" else codes})
    X["x1"] = rng.integers(-9, 1600, len(X)) / 2
    assert_agrees(model_of([network], columns=[kind, numbers(2)[1]]), X)


def one_layer(rng, inputs, weights):
    n_classes = len(weights)
    layer = Layer(np.arange(n_classes), inputs, weights, np.full(n_classes, 0.3))
    return LayerNetwork(random_wiring(rng, [n_classes]), (layer,), np.eye(n_classes))


def test_a_layer_with_a_weight_for_each_of_many_levels_looks_them_up(assert_agrees):
    rng, inputs = np.random.default_rng(6), np.zeros(400, INPUT)
    inputs["kind"], inputs["value"], inputs["gap"] = LEVEL, np.arange(0, 800, 2), 1 / 800
    column = Column("x0", "category", tuple(f"level {code}" for code in range(800)))
    model = model_of([one_layer(rng, inputs, rng.normal(size=(3, 400)))], 3, [column])
    assert to_sql(model, "data", "sqlite").count("+") < 20
    assert_agrees(model, pd.DataFrame({"x0": [None, "unseen", *column.levels]}))


@at_any_size
def test_near_ties_between_neurons_fall_as_in_the_model(assert_agrees, sized):
    """Every neuron adds the same numbers in another order, so rounding alone picks the winner."""
    rng = np.random.default_rng(10)
    inputs = np.array([(NUMBER, 0, 0.1, 0.7, -np.inf, np.inf, 0)] * 250, INPUT)
    weights = rng.permuted(np.tile(rng.normal(size=250), (4, 1)), axis=1)
    weights[3] = weights[1]
    model = model_of([one_layer(rng, inputs, weights)], 4)
    assert set(assert_agrees(model, random_frame(rng)).predictions) == set(model.classes_[:3])


def test_tied_probabilities_go_to_the_first_class(assert_agrees):
    step = Effect((Axis(Quantity(0), np.zeros(2)),), np.array([[0.0, 0, 0], [0, 1, 1], [0, 0, 0]]))
    model = model_of([one_node([step], SOFTMAX, np.zeros(3))], 3, numbers(1))
    given = assert_agrees(model, pd.DataFrame({"x0": [0.0, 1.0]}))
    assert given.predictions == ["class 000", "class 001"]


def test_steps_keep_every_bit(assert_agrees):
    rng = np.random.default_rng(11)
    cuts = np.sort(rng.normal(size=500) * 10.0 ** rng.integers(-280, 300, 500))
    effect = curve(cuts.repeat(2), np.append(np.arange(1, 1001) // 2 % 2, 0))
    X = pd.DataFrame({"x0": np.append(cuts, np.nextafter(cuts, np.inf))})
    assert_agrees(model_of([one_node([effect])], columns=numbers(1)), X)


def test_lines_run_on_to_extreme_scores(assert_agrees):
    lines = curve([0, 1], [0, 745, 0], runs_on=True), curve([0, 2], [0, -999, 0], (), 1, True)
    cells = [1e-200, 1e-3, 0.999, 1.0, 1e300, -1e300]
    X = pd.DataFrame({"x0": [*cells, 1e14], "x1": [*cells, 1e200]})
    assert_agrees(model_of([one_node(lines)], columns=numbers(2)), X)


@pytest.mark.parametrize("target", ["sqlite", "postgres"])
def test_1100_columns(assert_agrees):
    rng = np.random.default_rng(7)
    effects = [curve([0, 1], rng.normal(size=3) / 30, column=index) for index in range(1100)]
    X = pd.DataFrame(rng.random((5, 1100))).add_prefix("x")
    X = X.mask(rng.random(X.shape) < 0.3)  # A PostgreSQL row holds only 8 kB.
    assert_agrees(model_of([one_node(effects)], columns=numbers(1100)), X)


def test_130_classes(assert_agrees):
    rng = np.random.default_rng(8)
    assert_agrees(model_of([random_network(rng, SOFTMAX, 130, 2, 1)], 130), random_frame(rng, 20))


def test_networks_that_read_no_column(assert_agrees):
    rng = np.random.default_rng(9)
    networks = one_node([], bias=[0.4]), random_tree(rng, 2, 1, 0), random_layers(rng, 2, 2, 0)
    assert_agrees(model_of(networks), random_frame(rng, 3))


@pytest.mark.parametrize("target", ["sqlite", "duckdb"])
def test_the_deepest_network_that_sql_accepts_runs(assert_agrees):
    rng = np.random.default_rng(13)
    network = random_network(rng, LOGIT, 1, limits.MOST_STEPS // 3 - 4, 1, is_chain=True)
    assert_agrees(model_of([network]), random_frame(rng, 20))


def test_models_past_a_limit_are_refused():
    rng = np.random.default_rng(12)
    deep = model_of([random_network(rng, LOGIT, 1, 200, 1, is_chain=True)])
    with pytest.raises(InputError, match=r"steps.*max_depth"):
        to_sql(deep, "data", "sqlite")
    effects = [curve([0, 0], [0, 1, 0], column=index) for index in range(1700)]
    with pytest.raises(InputError, match=r"1,590.*ONNX or C"):
        to_sql(model_of([one_node(effects)], columns=numbers(1700)), "data", "postgres")
    with pytest.raises(InputError, match=r"151,000 nodes.*150,000"):
        to_sql(model_of([random_tree(rng, 2, 1000)] * 151), "data", "duckdb")


def test_an_effect_is_one_plain_case():
    effect = curve([18, 18, 30.5, 40.5], [-1, 0.5, 0.5, 3, 0.25, 7], [999])
    assert """
    CASE
      WHEN "x0" IS NULL THEN 7
      WHEN "x0" = 999 THEN 0.25
      WHEN "x0" <= 18 THEN -1
      WHEN "x0" <= 30.5 THEN 0.5
      WHEN "x0" <= 40.5 THEN 0.5 + ("x0" - 30.5) * 0.25
      ELSE 3.0
    END AS effect_x0
""" in to_sql(model_of([one_node([effect])]), "data", "sqlite")


@pytest.mark.parametrize(
    ("sought", "cut", "labels"),
    [
        (1, {"threshold": 0.2}, "01111"),
        (1, {"threshold": 0.5, "positive": "class 000"}, "00011"),
        (0, {"threshold": 0.2}, "00001"),
    ],
)
def test_a_threshold_counts_a_probability_that_just_reaches_it(assert_agrees, sought, cut, labels):
    model = model_of([one_node([curve([-4, 4], [-4, 4, 0])])], 2, numbers(1), positive=sought)
    given = assert_agrees(model, pd.DataFrame({"x0": [-3, -1, 0, 1, 3]}), **cut)
    assert "".join(label[-1] for label in given.predictions) == labels


def scorecard_of(positive, band=10):
    """500 points, plus `band` or -25 (0 for a gap), plus 7 or -3 by level (40 for a gap)."""
    scale, sign = Scale(positive, 487.1, 20 / np.log(2)), -1 if positive else 1
    bands = curve([30, 30], sign * np.array([band, -25, 0]) / scale.factor)
    levels = curve([0], sign * np.array([-3, 7, 7, 40]) / scale.factor, [0, 1], column=2)
    network = one_node([bands, levels], bias=[sign * (500 - scale.offset) / scale.factor])
    return model_of([network], columns=COLUMNS[:3], scale=scale, positive=positive)


@pytest.mark.parametrize(("positive", "band", "labels"), [(0, 10, "1011"), (1, 10.2, "0100")])
def test_a_scorecard_gives_its_total_and_accepts_from_a_minimum(
    assert_agrees, positive, band, labels
):
    X = pd.DataFrame({"x0": [30, 31, None, 5], "x2": ["level 0", "level 2", "level 1", None]})
    given = assert_agrees(scorecard_of(positive, band), X, min_points=507)
    assert list(given.points) == [517, 472, 507, 550]
    assert "".join(label[-1] for label in given.predictions) == labels


def test_a_scorecard_is_one_plain_case_a_column():
    assert """
    CASE
      WHEN "x2" IS NULL THEN 40
      WHEN "x2" IN ('level 0', 'level 1') THEN 7
      ELSE -3
    END AS points_x2
""" in to_sql(scorecard_of(1), "data", "sqlite")


@pytest.mark.parametrize(
    ("model", "cut", "message"),
    [
        (priced(2), {"min_points": 500}, "Only a scorecard"),
        (scorecard_of(1), {"min_points": 500, "threshold": 0.5}, "not both"),
        (scorecard_of(1), {"min_points": "many"}, "is a number"),
    ],
)
def test_a_minimum_of_points_is_checked(model, cut, message):
    with pytest.raises(InputError, match=message):
        to_c(model, **cut)


def test_small_c_models_compile_cleanly_and_stay_within_their_tables(tmp_path):
    main = """int main(void) {
        const double cells[] = {NAN, -1e300, -1, 0, 0.25, 2, 1e300};
        double sum = 0, shares[2];
        for (int i = 0; i < 7 * 7 * 7 * 7; i++) {
            const double row[] = {
                cells[i % 7], 0, cells[i / 7 % 7], cells[i / 49 % 7], cells[i / 343]};
            effects_predict(row, shares), sum += shares[0] + shares[1];
            tree_predict(row, shares), sum += shares[0] + shares[1];
            layers_predict(row, shares), sum += shares[0] + shares[1];
        }
        return !(fabs(sum - 3 * 7 * 7 * 7 * 7) < 1e-6);
    }\n"""
    need_program("cc")
    rng = np.random.default_rng(0)
    networks = random_network(rng, LOGIT), random_tree(rng, 2, 1), random_layers(rng, 2, 1)
    sources = map(
        to_c, (model_of([network]) for network in networks), ["effects", "tree", "layers"]
    )
    flags = "-fsanitize=address,undefined", "-fno-sanitize-recover"
    subprocess.run(running.compile_c("".join(sources) + main, tmp_path, *flags), check=True)


def test_onnx_keeps_the_name_of_an_input_that_is_named_like_an_output():
    model = model_of([one_node([curve([0, 0], [-1, 1, 0])])], columns=[Column("label", "number")])
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    labels, _ = session.run(["output_label", "probabilities"], {"label": np.array([[-1.0], [1]])})
    assert labels.tolist() == ["class 000", "class 001"]
