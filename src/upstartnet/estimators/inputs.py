"""Turning what a user passes to `fit` into checked arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from upstartnet.table.schema import Column, Schema


@dataclass(frozen=True)
class TrainingInput:
    """The encoded table, with every row that the user gave."""

    schema: Schema
    matrix: np.ndarray
    classes: np.ndarray
    labels: np.ndarray  # int64 indices into `classes`.
    weights: np.ndarray  # float64 sample weights, which may be zero.
    class_weights: np.ndarray  # One factor for each class; not yet applied to `weights`.
    target: str | None


def read_training_input(
    X: Any, y: Any, sample_weight: Any, class_weight: Any, categorical: Any
) -> TrainingInput:
    """Check and encode the arguments of `fit`."""
    matrix = np.ascontiguousarray(X, dtype=np.float64)
    names = getattr(X, "columns", [f"x{index}" for index in range(matrix.shape[1])])
    columns = tuple(
        Column(str(name), "number", low=float(np.nanmin(cells)), high=float(np.nanmax(cells)))
        for name, cells in zip(names, matrix.T, strict=True)
    )
    classes, labels = np.unique(y, return_inverse=True)
    weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, float)
    schema = Schema(columns, hasattr(X, "columns"))
    target = getattr(y, "name", None)
    return TrainingInput(schema, matrix, classes, labels, weights, np.ones(len(classes)), target)
