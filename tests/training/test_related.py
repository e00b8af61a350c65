"""Subjects that were seen several times are found, and nothing else is."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from upstartnet.training.related import find_groups
from upstartnet.training.rows import TrainingTable


def groups_in(matrix):
    table = TrainingTable(matrix, np.zeros(matrix.shape[1], int), 2)
    return find_groups(table, np.arange(len(matrix)))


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
    assert [name for name, matrix in tables.items() if groups_in(matrix) is not None] == []
