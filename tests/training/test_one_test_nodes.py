import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import random_matrix

from upstartnet import UpstartClassifier
from upstartnet.training.answers import branch_counts
from upstartnet.training.limits import Limits
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import grow_tree

N_CODES = np.array([0, 4, -1, 0, 0])


def binned_table(seed, n_rows=120):
    rng = np.random.default_rng(seed)
    matrix = random_matrix(rng, N_CODES, n_rows, gaps=0.15 * (seed % 2))
    sample = Sample(np.arange(n_rows), rng.integers(3, size=n_rows), rng.random(n_rows) + 0.5)
    return BinnedSample.of(TrainingTable(matrix, N_CODES, 3), sample)


def purity(counts):
    return ((counts**2).sum(axis=1) / counts.sum(axis=1)).sum()


def every_test(matrix):
    for column in np.flatnonzero(N_CODES >= 0):
        cells = matrix[:, column]
        yield np.isnan(cells)
        for value in np.unique(cells[~np.isnan(cells)]):
            yield from [cells == value] if N_CODES[column] else [cells > value, ~(cells <= value)]


@pytest.mark.parametrize("seed", range(12))
def test_the_root_takes_the_purest_of_all_tests(seed):
    binned = binned_table(seed)
    sample = binned.sample
    best = max(
        purity(np.array([np.bincount(s.labels, s.weights, 3) for s in (sample[on], sample[~on])]))
        for on in every_test(binned.table.matrix)
        if on.any() and not on.all()
    )
    counts = branch_counts(grow_tree(binned, Limits(max_depth=0)), binned.table.matrix, sample)
    assert purity(counts) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("randomised", [False, True])
def test_full_growth_leaves_every_last_branch_pure(seed, randomised):
    binned = binned_table(seed)
    tree = grow_tree(binned, Limits(max_depth=200), seed=seed if randomised else None)
    last = branch_counts(tree, binned.table.matrix, binned.sample)[tree.wiring.consultants < 0]
    assert_array_equal(np.count_nonzero(last, axis=1), 1)


def test_bins_count_the_edges_below():
    cells = np.append(np.random.default_rng(0).normal(size=1999), np.nan)
    sample = Sample(np.arange(2000), np.zeros(2000, int), np.ones(2000))
    binned = BinnedSample.of(TrainingTable(cells[:, None], N_CODES[:1], 1), sample)
    expected = np.where(np.isnan(cells), 0, 1 + np.searchsorted(binned.binning.points[0], cells))
    assert_array_equal(binned.bins[0], expected)
    assert len(np.unique(expected)) == 256


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_truth_table_whose_rows_recur_is_learned(noise):
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(2000, 6))
    selected = bits[np.arange(2000), 2 + 2 * bits[:, 0] + bits[:, 1]]
    model = UpstartClassifier().fit(bits, selected ^ (rng.random(2000) < noise))
    assert model.score(bits, selected) == 1
