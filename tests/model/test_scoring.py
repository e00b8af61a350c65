"""The compiled scoring gives the bits of the plain one, which gives what the tables say."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from upstartnet.compiling import frozen
from upstartnet.model.axis import DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.kernels import add_effects, flatten
from upstartnet.model.tree import TEST, Tree, walk_tree
from upstartnet.model.wiring import Wiring

QUANTITIES = [
    Quantity(0),
    Quantity(1),
    Quantity(0, DIFFERENCE, 1),
    Quantity(0, RATIO, 1),
    *(Quantity(2, part) for part in (HOUR, WEEKDAY, MONTH)),
]


def random_matrix(rng):
    matrix = rng.normal(0, 8, (700, 3)).round(1) * [1, 1, 1e8 / 7]
    matrix[rng.random(matrix.shape) < 0.05] = np.nan
    matrix[:2, 0] = 1e300, -1e300
    return matrix


def random_axis(rng):
    knots = np.sort(rng.normal(0, 8, rng.choice([1, 2, 7, 49, 130])).round(1))
    runs_on = bool(rng.integers(2))
    codes = np.unique(rng.normal(0, 8, rng.choice([0, 1, 5, 200])).round(1))
    quantity = QUANTITIES[rng.integers(len(QUANTITIES))]
    return Axis(quantity, np.unique(knots) if runs_on else knots, codes, runs_on)


@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_gives_the_bits_of_numpy(seed):
    rng = np.random.default_rng(seed)
    matrix, n_outputs = random_matrix(rng), 1 + seed % 3
    effects = []
    for n_axes in rng.integers(1, 3, size=8):
        axes = tuple(random_axis(rng) for _ in range(n_axes))
        effects.append(Effect(axes, rng.normal(size=(*(a.n_slots for a in axes), n_outputs))))
    rows = rng.permutation(len(matrix))
    scores = np.zeros((len(rows), n_outputs))
    add_effects(frozen(matrix), frozen(rows), *flatten(effects, n_outputs), scores)
    assert_array_equal(scores, sum(effect.scores(matrix, rows) for effect in effects))


@pytest.mark.parametrize(("runs_on", "ends"), [(False, [0, 7]), (True, [-1, 9])])
def test_knots_steps_codes_gaps_and_ends(runs_on, ends):
    axis = Axis(Quantity(0), np.array([0.0, 2, 2, 3]), np.array([1.5]), runs_on)
    effect = Effect((axis,), np.array([[0.0], [2], [5], [7], [-4], [9]]))
    said = effect.at(np.array([-1, 4, 1, 2, 2.5, 1.5, np.nan]))[:, 0]
    assert_allclose(said, [*ends, 1, 2, 6, -4, 9])


@pytest.mark.parametrize("seed", range(4))
def test_the_walk_of_a_tree_gives_the_ends_of_its_rules(seed):
    rng = np.random.default_rng(seed)
    matrix, first_tests = random_matrix(rng).round(), np.append(0, rng.integers(1, 4, 7).cumsum())
    tests = np.zeros(first_tests[-1], TEST)
    for name, limit in zip(TEST.names, (2, 3, 2, 2, 2, 4), strict=True):
        tests[name] = rng.integers(limit, size=len(tests))
    tests["is_alternative"][first_tests[:-1]] = False
    consultants = np.r_[1:7, [-1] * 8]
    wiring = Wiring(np.full(7, 2), consultants, np.zeros(14), np.zeros(14))
    plain, ends = np.zeros((2, len(matrix)), np.int64)
    for node, rows, passes in Tree(wiring, first_tests, tests, np.zeros((14, 1))).visits(matrix):
        plain[rows] = 2 * node + passes
    walk_tree(*map(frozen, (matrix, first_tests, tests, consultants)), ends)
    assert_array_equal(ends, plain)
    assert len(set(ends)) > 1
