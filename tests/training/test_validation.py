import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import random_matrix

from upstartnet.training.fit import Training
from upstartnet.training.options import Options
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.validation import distinct_rows, fold_numbers
from upstartnet.workers import Workers

N_CODES = np.array([0, 3, 0])


def folds_of(labels, groups=None):
    table = TrainingTable(np.zeros((len(labels), 3)), N_CODES, 3, groups=groups)
    return fold_numbers(table, Sample(np.arange(len(labels)), labels, np.ones(len(labels))))


def contents(matrix, labels, weights, seed=0):
    sample = Sample(np.arange(len(labels)), labels, weights.astype(float))
    table = TrainingTable(matrix, N_CODES[: matrix.shape[1]], 2)
    rows, _ = distinct_rows(table, sample, seed, Workers())
    return np.column_stack([matrix[rows.rows], rows.labels, rows.weights])


@pytest.mark.parametrize("seed", range(5))
def test_shuffling_depends_on_content_and_seed_alone(seed):
    rng = np.random.default_rng(seed)
    matrix, labels = random_matrix(rng, N_CODES, 80, gaps=0.02), rng.integers(2, size=80)
    weights = rng.integers(1, 4, size=80)
    copies = rng.permutation(np.repeat(np.arange(80), weights))
    weighted = contents(matrix, labels, weights)
    assert_array_equal(contents(matrix[copies], labels[copies], np.ones(len(copies))), weighted)
    assert_allclose(np.sort(weighted[:, 0]), np.sort(matrix[:, 0]))
    assert_array_equal(contents(matrix * [1, 1, 1000], labels, weights)[:, 0], weighted[:, 0])
    assert not np.array_equal(contents(matrix, labels, weights, seed=1)[:, -1], weighted[:, -1])


def test_shuffling_many_rows_does_not_depend_on_their_order():
    matrix, labels = np.random.default_rng(0).normal(size=(40_000, 1)), np.zeros(40_000, int)
    rising, weights = np.sort(matrix, axis=0), np.ones(40_000)
    assert_array_equal(contents(rising, labels, weights), contents(matrix, labels, weights))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("loss", ["log_loss", "squared_error"])
def test_no_row_is_on_both_sides_of_a_fold(seed, loss):
    rng = np.random.default_rng(seed)
    copies = np.repeat(np.arange(80), rng.integers(1, 1 + 4**seed // 8 + 1, size=80))
    matrix = random_matrix(rng, N_CODES, 80, gaps=0.02)[copies]
    labels = rng.integers(2, size=80) if loss == "log_loss" else rng.normal(size=80)
    weights = rng.choice([1.0, 7.0, 1e4], len(copies))
    sample = Sample(np.arange(len(copies)), labels[copies], weights)
    table = TrainingTable(matrix, N_CODES, 2 * (loss == "log_loss"))
    folds = Training(table, sample, Options(loss=loss), Workers()).folds(10**6)
    assert len(folds) == 5
    for train, held in folds:
        assert not set(copies[train.rows]) & set(copies[held.rows])
        assert len(train) + len(held) == 80


def test_folds_are_stratified_and_keep_a_lone_row_in_training():
    labels = np.random.default_rng(0).permutation([0] * 50 + [1] * 5 + [2])
    folds = folds_of(labels)
    assert sorted(folds[labels == 1]) == [0, 1, 2, 3, 4]
    assert folds[labels == 2] == [-1]


def test_a_group_stays_in_one_fold():
    rng = np.random.default_rng(0)
    groups = rng.integers(40, size=300)
    folds = folds_of(rng.integers(2, size=300), groups)
    assert len(set(zip(groups, folds, strict=True))) == 40
    assert set(folds) == set(range(5))


@pytest.mark.parametrize("kept_back", range(5))
def test_a_group_that_stays_in_training_leaves_no_fold_empty(kept_back):
    groups, labels = np.repeat(np.arange(5), 4), np.zeros(20, int)
    labels[4 * kept_back + 1] = 1
    assert set(folds_of(labels, groups)) == {-1, 0, 1, 2, 3}
