"""What tests of several areas share."""

import os
import shutil

import numpy as np
import pytest


def unavailable(reason):
    """Skip, except in CI, where every test must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_program(name, path=None):
    return shutil.which(name, path=path) or unavailable(f"{name} is not installed")


def random_matrix(rng, n_codes, n_rows, gaps=0.1):
    """Encoded rows for columns with these numbers of codes."""
    cells = [rng.integers(n, size=n_rows) if n > 0 else rng.normal(size=n_rows) for n in n_codes]
    matrix = np.column_stack(cells).astype(float)
    matrix[::3] = matrix[::3].round(1) + 0.0  # These meet knots and exact values.
    matrix[rng.random(matrix.shape) < gaps] = np.nan
    return matrix
