"""Turning what a user passes to `fit` into checked arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from upstartnet.errors import InputError
from upstartnet.estimators.labels import (
    read_class_weights,
    read_labels,
    read_sample_weights,
    target_name,
)
from upstartnet.memory import require_room_for_classes
from upstartnet.table.hashing import table_hash
from upstartnet.table.inference import fit_schema
from upstartnet.table.schema import Schema
from upstartnet.table.sources import as_table


@dataclass(frozen=True)
class TrainingInput:
    """The encoded table, with every row that the user gave."""

    schema: Schema
    matrix: np.ndarray  # It may be the user's own array.
    classes: np.ndarray
    labels: np.ndarray  # int64 indices into `classes`.
    weights: np.ndarray  # float64 sample weights, which may be zero.
    class_weights: np.ndarray  # One factor for each class; not yet applied to `weights`.
    target: str | None
    table_hash: str = ""


def read_training_input(
    X: Any, y: Any, sample_weight: Any, class_weight: Any, categorical: Any
) -> TrainingInput:
    """Check and encode the arguments of `fit`."""
    table = as_table(X, for_fitting=True)
    shape = table.n_rows, len(table.labels)
    if 0 in shape:
        raise InputError(
            f"The table has 0 {'feature' if table.n_rows else 'sample'}(s) (shape={shape}) "
            "while a minimum of 1 is required. There is nothing to learn from."
        )
    classes, labels = read_labels(y, table.n_rows)
    require_room_for_classes(table.n_rows, len(classes))
    weights = read_sample_weights(sample_weight, table.n_rows)
    class_weights = read_class_weights(class_weight, classes, np.bincount(labels, weights))
    schema = fit_schema(table, weights, categorical)
    matrix = schema.encode_table(table, warn=False)
    return TrainingInput(
        schema,
        matrix,
        classes,
        labels,
        weights,
        class_weights,
        target_name(y),
        table_hash(matrix, labels, schema),
    )
