"""The kernels behind corrections, each against a naive version."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from upstartnet.compiling import Kernel, frozen
from upstartnet.network.corrections import TEST, Corrections
from upstartnet.network.terms import LEVEL, MISSING, STEP
from upstartnet.training.corrections.bins import ByteBins
from upstartnet.training.corrections.kernels import SPLIT, draw_rows, find_tests, fit_amounts
from upstartnet.training.options import Constraints
from upstartnet.training.rows import Sample, TrainingTable

AWKWARD = np.array([-1.7e308, -1.5, -5e-324, -0.0, 0.0, 5e-324, 1, 2, 1.7e308])


@pytest.mark.parametrize("with_numba", [True, False])
def test_the_walk_gives_the_bits_of_each_network_in_turn(monkeypatch, with_numba):
    rng, sizes = np.random.default_rng(0), np.array([1, 40, 7, 2])
    tests = np.zeros(sizes.sum(), TEST)
    tests["kind"] = rng.choice([STEP, STEP, LEVEL, MISSING], len(tests))
    tests["gap"] = np.where(tests["kind"] == STEP, rng.integers(2, size=50), tests["kind"] != LEVEL)
    tests["column"], tests["origin"] = rng.choice([0, 2, 3], 50), rng.choice(AWKWARD, 50)
    consultants = np.full(100, -1)
    for first, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        for node in range(1, size):
            free = np.flatnonzero(consultants[2 * first : 2 * (first + node)] < 0)
            consultants[2 * first + rng.choice(free)] = node
    tests["consultants"] = consultants.reshape(-1, 2)
    networks = Corrections(sizes, tests, rng.normal(size=(100, 3))).networks()
    matrix = rng.choice([*AWKWARD, np.nan, -np.nan, np.inf, -np.inf], (1500, 4))
    expected, scores = sum(each.probabilities(matrix) for each in networks), np.zeros((1500, 3))
    monkeypatch.setattr(Kernel, "any_loaded", with_numba)
    Corrections.of(networks).add_to(scores, matrix)
    assert_array_equal(scores, expected)


def slopes(rng, n_rows, n_free):
    shape = n_rows, n_free
    return rng.normal(size=shape).astype("f4"), rng.uniform(0.1, 1, shape).astype("f4")


@pytest.mark.parametrize(("seed", "n_free"), list(product(range(6), [1, 3, 6])))
def test_the_best_test_is_found_and_means_the_same_of_cells(seed, n_free):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(9, size=(200, 3)) * np.where(rng.random((200, 3)) < 0.1, np.nan, 1)
    table = TrainingTable(frozen(matrix), np.array([0, 0, 9]), 2)
    rows = np.arange(200)
    binned = ByteBins.of(table, Sample(rows, 0 * rows, rows + 1.0), Constraints())
    g, h = slopes(rng, 200, n_free)
    lanes = draw_rows(g, h, np.zeros(200, "f4"), 1e9, np.arange(n_free))[1]
    splits, sides, bounds = np.zeros(2, SPLIT), np.zeros(200, np.int64), np.array([0, 60, 200])
    find_tests(
        binned.bins, lanes, frozen(rows), bounds, binned.places, np.zeros((2, 3)), n_free, splits,
        sides,
    )  # fmt: skip

    def gain(own, passes):
        parts = own[passes], own[~passes]
        return sum((g[p].sum(0) ** 2 / (h[p].sum(0) + 1)).sum() for p in parts)

    for own, test in zip(np.split(rows, [60]), binned.factors(splits), strict=True):
        cells = matrix[own].T
        tried = [*np.isnan(cells), *(cells[2] == code for code in range(9))]
        for x, cut in product(cells[:2], range(8)):
            tried += [x > cut, ~(x <= cut)]
        assert gain(own, sides[own] == 1) == pytest.approx(max(gain(own, p) for p in tried), 1e-4)
        x, origin = cells[test["column"]], test["origin"]
        passes = x > origin if test["kind"] == STEP else (x == origin) & (test["kind"] == LEVEL)
        assert_array_equal(sides[own], np.where(np.isnan(x), test["gap"], passes))


def test_only_the_commonest_of_very_many_levels_are_told_apart():
    codes = np.append(np.arange(1000), np.arange(746, 1000))
    table = TrainingTable(frozen(codes[:, None], float), np.array([1001]), 2)
    rows = np.arange(len(codes))
    binned = ByteBins.of(table, Sample(rows, 0 * rows, np.ones(len(rows))), Constraints())
    assert_array_equal(binned.places, [[256, 254, 0]])
    assert_array_equal(binned.origins[0, binned.bins[1000:, 0]], codes[1000:])
    assert (binned.bins[:746] == 255).all()


def test_drawn_rows_stand_for_all():
    rng = np.random.default_rng(0)
    g, h = slopes(rng, 50_000, 3)
    rows, lanes = draw_rows(g + 1, h, rng.random(50_000, "f4"), 10_000.0, np.array([2, 0]))
    assert len(rows) == pytest.approx(10_000, rel=0.03)
    expected = [(g + 1)[:, 2].sum(), h[:, 2].sum(), (g + 1)[:, 0].sum(), h[:, 0].sum()]
    assert_allclose(lanes.sum(axis=0)[:4], expected, rtol=0.04)


def test_each_branch_takes_a_newton_step_over_the_rows_below_it():
    rng = np.random.default_rng(0)
    (g, h), weights = slopes(rng, 90, 2), frozen(rng.random(90))
    ends, signs = rng.choice([0, 2, 3], 90).astype("u4"), frozen([0, 0])
    amounts, rows = fit_amounts(ends, g, h, weights, np.array([-1, 1]), signs, 3.0)
    below = np.array([ends == 0, ends > 0, ends == 2, ends == 3])
    assert_allclose(amounts, -(below @ g) / (below @ h + 3), rtol=1e-4)
    assert_allclose(rows, below @ weights)
