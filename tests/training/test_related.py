"""Subjects that were seen several times are found, and nothing else is."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from upstartnet.training.related import find_groups, related_rows
from upstartnet.training.rows import TrainingTable


def groups_in(matrix, targets=None, n_codes=0):
    table = TrainingTable(matrix, np.zeros(matrix.shape[1], int) + n_codes, 2)
    targets = np.zeros(len(matrix)) if targets is None else targets
    return find_groups(table, np.arange(len(matrix)), targets)


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("jitter", [0, 0.01, 0.03])
@pytest.mark.parametrize(("n_subjects", "visits"), [(40, 30), (200, 10), (500, 2), (2000, 5)])
def test_subjects_are_found(n_subjects, visits, jitter, is_shuffled):
    random = np.random.default_rng(n_subjects)
    subjects = np.repeat(np.arange(n_subjects), visits)
    measured = random.normal(size=(n_subjects, 6))[subjects]
    measured += jitter * random.normal(size=measured.shape)
    visit = np.tile(np.arange(visits), n_subjects)
    matrix = np.column_stack([np.exp(measured), visit, random.exponential(20, len(subjects))])
    order = random.permutation(len(subjects)) if is_shuffled else slice(None)
    assert adjusted_rand_score(subjects[order], groups_in(matrix[order])) > 0.9


@pytest.mark.parametrize("n_rows", [30, 600, 9000])
@pytest.mark.parametrize("n_columns", [3, 8])
def test_other_tables_have_none(n_rows, n_columns):
    random = np.random.default_rng(n_rows)
    noise = random.normal(size=(n_rows, n_columns))
    waves = np.sin(np.outer(np.arange(n_rows), random.uniform(0.002, 0.02, n_columns)))
    tables = {
        "noise": noise,
        "random walks": noise.cumsum(axis=0),
        "waves": waves,
        "correlated": noise[:, :1] + 0.01 * noise,
        "one price in several units": noise[:, :1].round(1) * np.arange(1, n_columns + 1),
        "whole numbers": (5 * noise).round(),
    }
    for name, matrix in tables.items():
        for targets in (matrix[:, 0], noise[:, 1].cumsum(), np.sort(noise[:, 2] > 0)):
            assert groups_in(matrix, targets) is None, name


@pytest.mark.parametrize("has_classes", [False, True])
@pytest.mark.parametrize("visits", [[6] * 150, [40] * 24, [1] * 280 + [10] * 120])
@pytest.mark.parametrize(
    ("n_shared", "jitter", "has_id", "is_shuffled"),
    [(1, 0, False, False), (2, 0.01, False, False), (2, 0, False, True), (1, 0, True, True)],
)
def test_a_few_columns_and_the_target_show_subjects(
    n_shared, jitter, has_id, is_shuffled, visits, has_classes
):
    random = np.random.default_rng(len(visits))
    subjects = np.repeat(np.arange(len(visits)), visits)
    subjects = random.permutation(subjects) if is_shuffled else subjects
    matrix = random.normal(size=(len(subjects), 8))
    matrix[:, :n_shared] *= jitter
    matrix[:, :n_shared] += random.normal(size=(len(visits), n_shared))[subjects]
    n_codes = np.zeros(8, int)
    if has_id:
        matrix[:, -1], n_codes[-1] = subjects, len(visits) + 1
    noise = random.normal(size=len(subjects))
    targets = random.normal(size=len(visits))[subjects] + noise / 3
    groups = groups_in(matrix, targets > 0 if has_classes else targets, n_codes)
    assert adjusted_rand_score(subjects, groups) > 0.8
    assert groups_in(matrix, matrix[:, 0] + noise, n_codes) is None  # They merely share a place.


def test_stretches_of_a_recurring_code_are_no_subjects():
    random = np.random.default_rng(0)
    codes = random.integers(20, size=600).repeat(4)
    assert groups_in(codes[:, None] * 1.0, random.normal(size=600).repeat(4)) is None


def test_many_copies_of_rounded_rows_are_no_chance():
    rows = np.random.default_rng(0).normal(size=(150, 3)).round(1).repeat(25, axis=0)
    groups = related_rows(TrainingTable(rows[:, :2], np.zeros(2, int), 2), rows[:, 2])
    assert not np.ptp(groups.reshape(150, 25), axis=1).any()
