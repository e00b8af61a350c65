from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import random_matrix

from upstartnet.compiling import frozen
from upstartnet.model.binning import N_BINS
from upstartnet.model.tree import Tree
from upstartnet.model.wiring import Wiring
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits import rule_kernels as kernels
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.rules import BinnedRule, find_rules

N_LEVELS, WIDTH, COSTS = np.array([0, 4, 0, 0]), 7, np.array([1.0, 2.0, 1.0, 1.0])
SHARE = 0.015


def chi_square(inside, residuals, curvatures):
    spreads = np.array([curvatures[inside].sum(), curvatures[~inside].sum()]) + kernels._DAMPING
    return max(residuals[inside].sum(), 0) ** 2 * (1 / spreads).sum()


def every_mask(column):
    if N_LEVELS[column]:
        return [np.array([*kept, False, False]) for kept in product([False, True], repeat=5)]
    return [
        np.append(gaps, (np.arange(1, WIDTH) > cut) == above)
        for cut, above, gaps in product(range(WIDTH), [False, True], [False, True])
    ]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("longest", [1, 3])
def test_a_climb_ends_where_no_single_move_gains(seed, longest):
    rng = np.random.default_rng(seed)
    bins = frozen(rng.integers([[WIDTH], [5], [WIDTH], [WIDTH]], size=(4, 300)), np.uint8)
    truths = ((bins[0] > 2) & (bins[1] % 2 == 1)) ^ (rng.random(300) < 0.2)
    curvatures = rng.uniform(0.1, 0.3, 300)
    residuals = truths - curvatures * truths.sum() / curvatures.sum()
    columns, masks = np.array([2, 3, -1, -1]), np.tile(np.arange(WIDTH) > 1, (4, 1))
    net = kernels.climb(
        bins, N_LEVELS, COSTS, SHARE, residuals, curvatures, longest, columns, masks
    )

    def score(conditions):
        passes = [np.ones(300, bool), *(mask[bins[column]] for column, mask in conditions)]
        return chi_square(np.all(passes, axis=0), residuals, curvatures)

    rule = [(column, mask) for column, mask in zip(columns, masks, strict=True) if column >= 0]
    assert 0 < len(rule) <= longest
    assert net == pytest.approx(score(rule) - sum(COSTS[column] for column, _ in rule))
    ceiling = score(rule) + kernels._SLIGHTEST_GAIN
    for slot, (column, _) in enumerate(rule):
        others = rule[:slot] + rule[slot + 1 :]
        assert score(others) + COSTS[column] <= ceiling
        assert max(score([*others, (column, mask)]) for mask in every_mask(column)) <= ceiling
    for column in range(4 if len(rule) < longest else 0):
        best = max(score([*rule, (column, mask)]) for mask in every_mask(column))
        assert best - COSTS[column] - SHARE * score(rule) <= ceiling


def passing(tests, matrix):
    wiring = Wiring.uncounted(np.array([2]), np.array([-1, -1]))
    return Tree(wiring, np.array([0, len(tests)]), tests, np.zeros((2, 1))).ends(matrix) == 1


def binned_table(matrix, labels, n_codes):
    sample = Sample(np.arange(len(labels)), labels.astype(np.int64), np.ones(len(labels)))
    return BinnedSample.of(TrainingTable(matrix, n_codes, 2), sample)


@pytest.mark.parametrize("seed", range(30))
def test_a_rule_as_tests_of_cells_passes_the_same_rows(seed):
    rng = np.random.default_rng(seed)
    matrix = random_matrix(rng, N_LEVELS, 400, gaps=0.2)
    binned = binned_table(matrix, np.arange(400) % 2, N_LEVELS)
    masks = (np.arange(N_BINS) > rng.integers(200, size=(3, 1))) ^ (rng.random((3, 1)) < 0.5)
    masks[1] = rng.random(N_BINS) < 0.6
    masks[:, 0] = rng.random(3) < 0.5
    rule = BinnedRule(np.arange(3), masks)
    tests = rule.tests(BinnedSample.pooled(binned.table, binned.sample, {}))
    if rule.holds(binned.bins).any():  # The search offers no other.
        assert_array_equal(passing(tests, matrix), rule.holds(binned.bins))


@pytest.mark.parametrize("seed", range(30))
def test_simplifying_keeps_a_rules_rows_in_fewer_conditions(seed):
    rng = np.random.default_rng(seed)
    places = rng.permutation([0, 0, 0, 1, 1])
    masks = np.array([rng.choice(every_mask(place)) for place in places])
    bins = np.array(list(product(range(WIDTH), range(5)))).T
    simpler = BinnedRule(places, masks).simplified(N_LEVELS)
    assert_array_equal(simpler.holds(bins), BinnedRule(places, masks).holds(bins))
    assert simpler.places.tolist() in ([0, 1], [0, 0, 1])
    assert (np.diff(simpler.masks[:-1, 1:]).sum(axis=1) <= 1).all()


def planted(rng):
    matrix = random_matrix(rng, N_LEVELS, 3000, gaps=0.1)
    inside = (matrix[:, 0] > 0) & np.isin(matrix[:, 1], [0, 3]) & ~(matrix[:, 2] > 0.5)
    return binned_table(matrix, inside ^ (rng.random(3000) < 0.05), N_LEVELS), inside


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_rule_is_found_first(seed):
    binned, inside = planted(np.random.default_rng(seed))
    rule = find_rules(binned, None)[0]
    assert np.mean(rule.holds == inside) > 0.99
    assert set(rule.tests["column"]) == {0, 1, 2}


def test_rules_keep_to_a_limit_of_terms():
    binned, _ = planted(np.random.default_rng(0))
    assert {len(rule.tests) for rule in find_rules(binned, 2)} == {2}
    assert find_rules(binned, 1) == []


@pytest.mark.parametrize("is_rare", [False, True])
def test_a_rule_takes_the_rare_levels_as_one(is_rare):
    rng, common = np.random.default_rng(0), [7, 30_000, 49_999]
    codes = np.where(rng.random(6000) < 0.5, rng.choice(common, 6000), rng.choice(50_000, 6000))
    matrix = np.column_stack([codes, rng.normal(size=6000)])
    labels = (np.isin(codes, common) != is_rare) & (matrix[:, 1] > 0)
    rule = find_rules(binned_table(matrix, labels, np.array([50_000, 0])), None)[0]
    assert_array_equal(passing(rule.tests, matrix), rule.holds)
    assert np.mean(rule.holds == labels) > 0.97
