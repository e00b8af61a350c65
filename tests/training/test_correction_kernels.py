"""The kernels behind corrections, each against a naive version."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from upstartnet.compiling import frozen
from upstartnet.model.corrections import CorrectionSum
from upstartnet.model.routers import ABOVE, LEVEL, MISSING, Test
from upstartnet.model.tree import TEST, Tree
from upstartnet.model.wiring import Wiring
from upstartnet.training import config
from upstartnet.training.corrections.kernels import draw_rows, fit_amounts
from upstartnet.training.corrections.learner import CorrectionLearner
from upstartnet.training.options import Constraints
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.workers import Workers

AWKWARD = np.array([-1.7e308, -1.5, -5e-324, -0.0, 0.0, 5e-324, 1, 2, 1.7e308])


def random_correction(rng, n_nodes, columns, points):
    tests = np.zeros(n_nodes, TEST)
    kinds = tests["kind"] = rng.choice([ABOVE, ABOVE, LEVEL, MISSING], n_nodes)
    tests["gap_passes"] = np.where(kinds == ABOVE, rng.integers(2, size=n_nodes), kinds == MISSING)
    tests["column"], tests["value"] = rng.choice(columns, n_nodes), rng.choice(points, n_nodes)
    consultants = np.full(2 * n_nodes, -1)
    for node in range(1, n_nodes):
        consultants[rng.choice(np.flatnonzero(consultants[: 2 * node] < 0))] = node
    wiring = Wiring.uncounted(np.full(n_nodes, 2), consultants)
    return Tree(wiring, np.arange(n_nodes + 1), tests, rng.normal(size=(2 * n_nodes, 3)))


@pytest.mark.parametrize("obstacle", [None, "nodes", "points", "negated", "gap_passes"])
def test_scoring_gives_the_bits_of_each_tree_in_turn(obstacle):
    rng, largest = np.random.default_rng(0), 255 + (obstacle == "nodes")
    points = np.append(AWKWARD, rng.normal(size=9000 * (obstacle == "points")))
    columns = [0] if obstacle == "points" else [0, 2, 3]
    trees = [random_correction(rng, size, columns, points) for size in (1, largest, 7, largest, 2)]
    if obstacle in TEST.names:
        trees[1].tests[obstacle] = True
    matrix = rng.choice([*points, np.nan, -np.nan, np.inf, -np.inf], (17_000, 4))
    corrections, scores = CorrectionSum(trees), np.zeros((len(matrix), 3))
    corrections.add_to(scores, matrix)
    assert (corrections._binned is None) == bool(obstacle)
    assert_array_equal(scores, sum(tree.answers(matrix) for tree in trees))


def slopes(rng, n_rows, n_outputs):
    shape = n_rows, n_outputs
    return rng.normal(size=shape).astype("f4"), rng.uniform(0.1, 1, shape).astype("f4")


@pytest.mark.parametrize(("seed", "n_outputs"), list(product(range(6), [1, 3, 6])))
def test_each_node_makes_the_best_test_of_its_rows(monkeypatch, seed, n_outputs):
    monkeypatch.setattr(config, "CORRECTION_COLUMNS", 1.0)
    rng, rows = np.random.default_rng(seed), np.arange(400)
    matrix = rng.integers(9, size=(400, 3)) * np.where(rng.random((400, 3)) < 0.1, np.nan, 1)
    table = TrainingTable(frozen(matrix), np.array([0, 0, 9]), 2)
    binned = BinnedSample.pooled(table, Sample(rows, 0 * rows, rows + 1.0), {})
    g, h = slopes(rng, 400, n_outputs)
    drawn = draw_rows(g, h, np.zeros(400, "f4"), 1e9, np.arange(n_outputs))
    tree = CorrectionLearner(binned, Constraints(), rng).grow(*drawn, (4, 20), Workers())
    tests = binned.tests(tree.nodes)[["column", "kind", "value", "gap_passes"]].tolist()
    passing, at = np.array([Test(*test).passes(matrix[:, test[0]]) for test in tests]), {-1: rows}

    def gain(reached, passes):
        parts = reached[passes], reached[~passes]
        return sum((g[p].sum(0) ** 2 / (h[p].sum(0) + 1)).sum() for p in parts)

    assert len(tree.nodes) > 3
    for node, caller in enumerate(tree.callers):
        reached = at[caller]
        cells, passes = matrix[reached].T, passing[node, reached]
        tried = [*np.isnan(cells), *(cells[2] == code for code in range(9))]
        for x, cut in product(cells[:2], range(8)):
            tried += [x > cut, ~(x <= cut)]
        assert gain(reached, passes) == pytest.approx(max(gain(reached, p) for p in tried), 1e-3)
        at[2 * node], at[2 * node + 1] = reached[~passes], reached[passes]


def test_a_correction_has_no_more_nodes_than_a_byte_can_mark():
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    table = TrainingTable(frozen(rng.random((20_000, 2))), np.array([0, 0]), 2)
    binned = BinnedSample.pooled(table, Sample(rows, 0 * rows, rows + 1.0), {})
    g = (table.matrix.sum(axis=1, keepdims=True) * 1000).astype("f4")
    drawn = draw_rows(g - 1000, np.ones_like(g), np.zeros(20_000, "f4"), 1e9, np.arange(1))
    tree = CorrectionLearner(binned, Constraints(), rng).grow(*drawn, (14, 2000), Workers())
    assert 150 < len(tree.nodes) <= 255


def test_only_the_commonest_of_very_many_levels_are_told_apart():
    codes = np.append(np.arange(1000), np.arange(746, 1000))
    table = TrainingTable(frozen(codes[:, None], float), np.array([1001]), 2)
    rows = np.arange(len(codes))
    binned = BinnedSample.pooled(table, Sample(rows, 0 * rows, np.ones(len(rows))), {})
    assert_array_equal(binned.binning.points[0, binned.bins[0, 1000:] - 1], codes[1000:])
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
