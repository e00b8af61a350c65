"""Hand-made networks, on every target."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from handmade import N_CODES, frame_of, model_of, random_frame, random_tree, root_of, tree_of
from support import need_program, random_matrix, random_network

from upstartnet.errors import InputError
from upstartnet.export import checking, sql_limits, sql_query, to_c, to_onnx, to_sql
from upstartnet.export.plan import plan_of
from upstartnet.network import terms
from upstartnet.network.layer import Layer
from upstartnet.table.column import Column
from upstartnet.table.schema import Schema


@pytest.mark.parametrize("cumulative", [True, False])
@pytest.mark.parametrize(("seed", "n_nodes"), [(0, 1), (1, 6), (2, 60)])
def test_random_network(assert_agrees, seed, n_nodes, cumulative):
    rng = np.random.default_rng(seed)
    network = random_network(rng, N_CODES, 2 + seed, n_nodes, cumulative)
    assert_agrees(model_of([network], N_CODES), random_frame(rng))


@pytest.mark.parametrize("large_size", [0, 10**9])
def test_committee_of_every_kind(assert_agrees, monkeypatch, large_size):
    monkeypatch.setattr(sql_query, "LARGE_SIZE", large_size)
    rng = np.random.default_rng(3)
    networks = [random_network(rng, N_CODES, 4, 8, seed % 2 == 0) for seed in range(4)]
    networks[1:1] = [random_tree(rng, N_CODES, 4, size) for size in (1, 150)]
    assert_agrees(model_of(networks, N_CODES), random_frame(rng))


def test_committee_too_wide_to_run_side_by_side(assert_agrees, monkeypatch):
    monkeypatch.setattr(sql_limits, "MOST_COLUMNS", 25)
    rng = np.random.default_rng(4)
    networks = [random_network(rng, N_CODES, 3, 3, seed % 2 == 0) for seed in range(7)]
    assert_agrees(model_of(networks, N_CODES), random_frame(rng))


def test_depth_40(assert_agrees):
    rng = np.random.default_rng(5)
    model = model_of([random_network(rng, N_CODES, n_nodes=41, chain=True)], N_CODES)
    assert model.depth_ == 40
    assert_agrees(model, random_frame(rng))


def test_tree_of_4000_nodes_and_18_classes(assert_agrees):
    rng, n_codes = np.random.default_rng(6), [0] * 40 + [5]
    model = model_of([random_tree(rng, n_codes, 18, 4000)], n_codes)
    assert model.depth_ >= 24
    assert_agrees(model, random_frame(rng, n_codes, 2000))


def test_1100_columns(assert_agrees):
    rng, n_codes = np.random.default_rng(7), [0] * 1100
    factors = terms.column_factors(np.arange(1100), rng.normal(size=1100), 9.0)
    network = root_of([factors], rng.normal(size=(2, 1100)), np.zeros(2))
    matrix = random_matrix(rng, n_codes, 20, gaps=0.3)  # A PostgreSQL row holds only 8 kB.
    assert_agrees(model_of([network], n_codes), frame_of(matrix, n_codes))


def test_130_classes(assert_agrees):
    rng = np.random.default_rng(8)
    assert_agrees(model_of([random_network(rng, N_CODES, 130, 2)], N_CODES), random_frame(rng))


@pytest.mark.parametrize("cumulative", [True, False])
def test_network_that_reads_no_column(assert_agrees, cumulative):
    rng = np.random.default_rng(9)
    network = random_network(rng, N_CODES, 3, 2, cumulative, most_terms=0)
    assert_agrees(model_of([network], N_CODES), random_frame(rng, n_rows=3))


@pytest.mark.parametrize("large_size", [0, 10**9])
def test_near_ties_fall_as_in_the_model(assert_agrees, monkeypatch, large_size):
    """Every neuron adds the same numbers in another order, so rounding alone picks the winner."""
    monkeypatch.setattr(sql_query, "LARGE_SIZE", large_size)
    rng = np.random.default_rng(10)
    made = terms.as_terms(terms.column_factors(np.zeros(250, int), 0.1, 0.7))
    weights = rng.permuted(np.tile(rng.normal(size=250), (4, 1)), axis=1)
    weights[3] = weights[1]
    layer = Layer(np.arange(4), made, weights, np.full(4, 0.3), np.zeros(4))
    model, X = model_of([tree_of([layer], -1, np.eye(4))], [0]), random_frame(rng, [0])
    assert set(model.predict(X)) == set(model.classes_[:3])
    assert_agrees(model, X)


def test_tied_probabilities_go_to_the_first_class(assert_agrees):
    network = root_of([terms.step_factors(0, 0.0)], [[0.0], [1.0], [1.0]], np.zeros(3))
    model, X = model_of([network], [0]), pd.DataFrame({"x0": [0.0, 1.0]})
    assert model.predict(X).tolist() == ["class 000", "class 001"]
    assert_agrees(model, X)


def test_thresholds_keep_every_bit(assert_agrees):
    rng = np.random.default_rng(11)
    cuts = rng.normal(size=1500) * 10.0 ** rng.integers(-280, 300, 1500)
    signs = (-1.0) ** np.arange(1500)
    network = root_of([terms.step_factors(0, np.sort(cuts))], [0 * signs, signs], np.zeros(2))
    X = pd.DataFrame({"x0": np.append(cuts, np.nextafter(cuts, np.inf))})
    assert_agrees(model_of([network], [0]), X)


def test_extreme_scores_and_tiny_products(assert_agrees):
    ramp = terms.ramp_factors(0, 0.0, 1.0)
    network = root_of([ramp, ramp], [[0.0], [745.0], [-1e6]], np.array([0, 0.1, 0.2]))
    X = pd.DataFrame({"x0": [1e-200, 1e-3, 0.999, 1.0, 1e300, -1e300]})
    assert_agrees(model_of([network, network], [0]), X)


@pytest.mark.parametrize("most_terms", [0, 1, 3, 9])
def test_small_c_models_compile_cleanly_and_stay_within_their_tables(monkeypatch, most_terms):
    monkeypatch.setenv("CC", f"{need_program('gcc')} -fsanitize=bounds -fno-sanitize-recover")
    rng = np.random.default_rng(most_terms)
    for n_nodes in (1, 3):
        model = model_of(
            [random_network(rng, N_CODES, 2, n_nodes, True, most_terms, tables=n_nodes > 1)],
            N_CODES,
        )
        assert checking.check_c(plan_of(model._fitted), random_frame(rng), to_c(model)).passes


def test_models_past_a_limit_are_refused():
    rng = np.random.default_rng(12)
    deep = model_of([random_network(rng, N_CODES, n_nodes=200, chain=True)], N_CODES)
    with pytest.raises(InputError, match=r"stages.*max_depth"):
        to_sql(deep, "data", "sqlite")
    factors = terms.step_factors(np.arange(1700), 0.0)
    wide = model_of([root_of([factors], np.ones((2, 1700)), np.zeros(2))], [0] * 1700)
    with pytest.raises(InputError, match=r"1,590.*ONNX or C"):
        to_sql(wide, "data", "postgres")
    many = model_of([random_tree(rng, N_CODES, 2, 1000)] * 151, N_CODES)
    with pytest.raises(InputError, match=r"151,000 nodes.*150,000"):
        to_sql(many, "data", "duckdb")


def test_the_deepest_network_that_sql_accepts_runs(assert_agrees):
    rng = np.random.default_rng(13)
    depth = (sql_limits.MOST_STAGES - 8) // 2
    network = random_network(rng, N_CODES, 2, depth + 1, most_terms=1, chain=True)
    assert_agrees(model_of([network], N_CODES), random_frame(rng, n_rows=20))


def test_onnx_keeps_the_name_of_an_input_that_is_named_like_an_output():
    model = model_of([root_of([terms.step_factors(0, 0.0)], [[0.0], [1.0]], np.zeros(2))], [0])
    model._adopt(replace(model._fitted, schema=Schema((Column("label", "number"),), True)))
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    labels, _ = session.run(["output_label", "probabilities"], {"label": np.array([[-1.0], [1]])})
    assert labels.tolist() == ["class 000", "class 001"]
