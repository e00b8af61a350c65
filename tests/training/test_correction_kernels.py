"""The kernels behind corrections, each against a naive version."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from upstartnet.compiling import Kernel, frozen
from upstartnet.network.corrections import TEST, Corrections
from upstartnet.network.terms import LEVEL, MISSING, STEP, factor_values
from upstartnet.training import config
from upstartnet.training.corrections.kernels import draw_rows, fit_amounts
from upstartnet.training.corrections.learner import CorrectionLearner
from upstartnet.training.options import Constraints
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.workers import Workers

AWKWARD = np.array([-1.7e308, -1.5, -5e-324, -0.0, 0.0, 5e-324, 1, 2, 1.7e308])


@pytest.mark.parametrize(
    ("with_numba", "largest", "n_origins"),
    [(False, 40, 0), (True, 255, 0), (True, 256, 0), (True, 250, 9000)],
)
def test_scoring_gives_the_bits_of_each_network_in_turn(
    monkeypatch, with_numba, largest, n_origins
):
    rng, sizes = np.random.default_rng(0), np.array([1, largest, 7, largest, 2])
    count, origins = sizes.sum(), np.append(AWKWARD, rng.normal(size=n_origins))
    tests = np.zeros(count, TEST)
    tests["kind"] = rng.choice([STEP, STEP, LEVEL, MISSING], len(tests))
    tests["gap"] = np.where(
        tests["kind"] == STEP, rng.integers(2, size=count), tests["kind"] != LEVEL
    )
    tests["column"], tests["origin"] = (
        rng.choice([0, 2, 3][: 1 if n_origins else 3], count),
        rng.choice(origins, count),
    )
    consultants = np.full(2 * count, -1)
    for first, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        for node in range(1, size):
            free = np.flatnonzero(consultants[2 * first : 2 * (first + node)] < 0)
            consultants[2 * first + rng.choice(free)] = node
    tests["consultants"] = consultants.reshape(-1, 2)
    networks = Corrections(sizes, tests, rng.normal(size=(2 * count, 3))).networks()
    matrix = rng.choice([*origins, np.nan, -np.nan, np.inf, -np.inf], (4500, 4))
    expected, scores = sum(each.probabilities(matrix) for each in networks), np.zeros((4500, 3))
    monkeypatch.setattr(Kernel, "any_loaded", with_numba)
    (flat := Corrections.of(networks)).add_to(scores, matrix)
    assert (flat._binned is None) == (largest > 255 or n_origins > 0)
    assert_array_equal(scores, expected)


def slopes(rng, n_rows, n_free):
    shape = n_rows, n_free
    return rng.normal(size=shape).astype("f4"), rng.uniform(0.1, 1, shape).astype("f4")


@pytest.mark.parametrize(("seed", "n_free"), list(product(range(6), [1, 3, 6])))
def test_each_node_makes_the_best_test_of_its_rows(monkeypatch, seed, n_free):
    monkeypatch.setattr(config, "CORRECTION_COLUMNS", 1.0)
    rng, rows = np.random.default_rng(seed), np.arange(400)
    matrix = rng.integers(9, size=(400, 3)) * np.where(rng.random((400, 3)) < 0.1, np.nan, 1)
    table = TrainingTable(frozen(matrix), np.array([0, 0, 9]), 2)
    binned = BinnedSample.pooled(table, Sample(rows, 0 * rows, rows + 1.0), {})
    g, h = slopes(rng, 400, n_free)
    drawn = draw_rows(g, h, np.zeros(400, "f4"), 1e9, np.arange(n_free))
    tree = CorrectionLearner(binned, Constraints(), rng).tree(*drawn, (4, 20), Workers())
    passing, at = factor_values(matrix, rows, binned.factors(tree.nodes)) > 0, {-1: rows}

    def gain(own, passes):
        parts = own[passes], own[~passes]
        return sum((g[p].sum(0) ** 2 / (h[p].sum(0) + 1)).sum() for p in parts)

    assert len(tree.nodes) > 3
    for node, caller in enumerate(tree.callers):
        own = at[caller]
        cells, passes = matrix[own].T, passing[node, own]
        tried = [*np.isnan(cells), *(cells[2] == code for code in range(9))]
        for x, cut in product(cells[:2], range(8)):
            tried += [x > cut, ~(x <= cut)]
        assert gain(own, passes) == pytest.approx(max(gain(own, p) for p in tried), 1e-3)
        at[2 * node], at[2 * node + 1] = own[~passes], own[passes]


def test_a_correction_has_no_more_nodes_than_a_byte_can_mark():
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    table = TrainingTable(frozen(rng.random((20_000, 2))), np.array([0, 0]), 2)
    binned = BinnedSample.pooled(table, Sample(rows, 0 * rows, rows + 1.0), {})
    g = (table.matrix.sum(axis=1, keepdims=True) * 1000).astype("f4")
    drawn = draw_rows(g - 1000, np.ones_like(g), np.zeros(20_000, "f4"), 1e9, np.arange(1))
    tree = CorrectionLearner(binned, Constraints(), rng).tree(*drawn, (14, 2000), Workers())
    assert 150 < len(tree.nodes) <= 255


def test_only_the_commonest_of_very_many_levels_are_told_apart():
    codes = np.append(np.arange(1000), np.arange(746, 1000))
    table = TrainingTable(frozen(codes[:, None], float), np.array([1001]), 2)
    rows = np.arange(len(codes))
    binned = BinnedSample.pooled(table, Sample(rows, 0 * rows, np.ones(len(rows))), {})
    assert_array_equal(binned.binning.origins[0, binned.bins[0, 1000:] - 1], codes[1000:])
    assert (binned.bins[0, :746] == 255).all()


def test_drawn_rows_stand_for_all():
    rng = np.random.default_rng(0)
    g, h = slopes(rng, 50_000, 3)
    rows, lanes = draw_rows(g + 1, h, rng.random(50_000, "f4"), 10_000.0, np.array([2, 0]))
    assert len(rows) == pytest.approx(10_000, rel=0.03)
    expected = [(g + 1)[:, 2].sum(), h[:, 2].sum(), (g + 1)[:, 0].sum(), h[:, 0].sum()]
    assert_allclose(lanes.sum(axis=0)[1:5], expected, rtol=0.04)


def test_each_branch_takes_a_newton_step_over_the_rows_below_it():
    rng = np.random.default_rng(0)
    (g, h), weights = slopes(rng, 90, 2), frozen(rng.random(90))
    ends, signs = rng.choice([0, 2, 3], 90).astype("u4"), frozen([0, 0])
    amounts, rows = fit_amounts(ends, g, h, weights, np.array([-1, 1]), signs, 3.0)
    below = np.array([ends == 0, ends > 0, ends == 2, ends == 3])
    assert_allclose(amounts, -(below @ g) / (below @ h + 3), rtol=1e-4)
    assert_allclose(rows, below @ weights)
