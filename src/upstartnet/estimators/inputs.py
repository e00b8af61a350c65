"""Turning what a user passes to `fit` into checked arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.errors import InputError
from upstartnet.estimators.fixed import NONE_FIXED, Fixed
from upstartnet.estimators.labels import (
    read_class_weights,
    read_groups,
    read_labels,
    read_sample_weights,
    read_targets,
    target_name,
)
from upstartnet.fitted import LOG_LOSS, AnyNetwork, Fitted
from upstartnet.memory import require_room_for_classes
from upstartnet.table.hashing import table_hash
from upstartnet.table.inference import fit_schema
from upstartnet.table.row_numbers import without_row_numbers
from upstartnet.table.schema import Schema
from upstartnet.table.sources import as_table
from upstartnet.training.related import related_rows
from upstartnet.training.rows import IGNORED, Sample, TrainingTable


@dataclass(frozen=True)
class TrainingInput:
    """The encoded table, with every row that the user gave."""

    schema: Schema
    matrix: np.ndarray  # It may be the user's own array.
    classes: np.ndarray  # A regression has none.
    labels: np.ndarray  # int64 indices into `classes`, or a regression's float64 targets.
    weights: np.ndarray  # float64 sample weights, which may be zero.
    class_weights: np.ndarray  # One factor for each class; not yet applied to `weights`.
    target: str | None
    table_hash: str = ""
    loss: str = LOG_LOSS
    groups: np.ndarray | None = None  # An integer for each row.
    fixed: Fixed = NONE_FIXED
    weight: str | None = None  # The name of the weights.

    @property
    def strata(self) -> np.ndarray:
        """Each row's class; a regression's rows are all of the first."""
        return self.labels if self.loss == LOG_LOSS else np.zeros(len(self.labels), np.uint8)

    def rows(self) -> tuple[TrainingTable, Sample]:
        """The table, and those of its rows that have any weight.

        With an exposure, a row's target is its rate, and its weight grows with its exposure.
        """
        schema, columns, n_codes = self.schema, self.schema.columns, self.schema.n_codes
        n_codes[[index for index in self.fixed if index is not None]] = IGNORED
        table = TrainingTable(
            frozen(self.matrix),
            n_codes,
            len(self.classes) or 2,
            order=np.argsort(np.array([c.name for c in columns], object)) if schema.named else None,
            dates=tuple(index for index, column in enumerate(columns) if column.kind == "date"),
            groups=self.groups,
        )
        weights = self.weights * self.class_weights[self.strata]
        if self.fixed.exposure is None:
            rows = np.flatnonzero(weights > 0)
            return table, Sample(rows, self.labels[rows], weights[rows])
        rows = np.flatnonzero(weights * self.matrix[:, self.fixed.exposure] > 0)
        exposures = self.matrix[rows, self.fixed.exposure]
        return table, Sample(rows, self.labels[rows] / exposures, weights[rows] * exposures)

    def under(self, schema: Schema) -> "TrainingInput":
        """The same rows, encoded and hashed by a schema that has dropped some levels."""
        matrix = self.matrix.copy()
        for index, (old, new) in enumerate(zip(self.schema.columns, schema.columns, strict=True)):
            if old.kind == new.kind == "category" and old.levels != new.levels:
                other = len(new.levels)
                codes = [new.spellings.get(level, other) for level in old.levels]
                places = np.nan_to_num(matrix[:, index], nan=-1).astype(np.intp)
                matrix[:, index] = np.array([*codes, other, np.nan])[places]
        hashed = table_hash(matrix, self.labels, schema)
        return replace(self, schema=schema, matrix=matrix, table_hash=hashed)

    def record(self, networks: tuple[AnyNetwork, ...], votes: np.ndarray) -> Fitted:
        """Networks trained on this table, yet to be `measured`."""
        described = self.schema, self.classes, networks, votes, self.target
        roles = {"weight": self.weight, **self.fixed._asdict()}
        return Fitted(*described, np.zeros(0), self.table_hash, loss=self.loss, **roles)


def read_training_input(
    X: Any,
    y: Any,
    sample_weight: Any,
    class_weight: Any,
    categorical: Any,
    loss: str = LOG_LOSS,
    groups: Any = None,
    fixed: Fixed = NONE_FIXED,
) -> TrainingInput:
    """Check and encode the arguments of `fit`."""
    table = as_table(X, for_fitting=True)
    shape = table.n_rows, len(table.labels)
    if 0 in shape:
        raise InputError(
            f"The table has 0 {'feature' if table.n_rows else 'sample'}(s) (shape={shape}) "
            "while a minimum of 1 is required. There is nothing to learn from."
        )
    weights = read_sample_weights(sample_weight, table.n_rows)
    if loss == LOG_LOSS:
        classes, labels = read_labels(y, table.n_rows)
        require_room_for_classes(table.n_rows, len(classes))
        factors = read_class_weights(class_weight, classes, np.bincount(labels, weights))
    else:
        classes, labels, factors = np.zeros(0), read_targets(y, table.n_rows, loss), np.ones(2)
    fixed, schema = fixed.located(fit_schema(table, weights, categorical))
    matrix = schema.encode_table(table, warn=False)
    fixed.check(schema, matrix, labels)
    if fixed.exposure is not None and not weights @ matrix[:, fixed.exposure]:
        raise InputError("The exposure is 0 in every row that counts. Give some rows more.")
    schema = without_row_numbers(schema, matrix, labels, fixed)
    given = TrainingInput(schema, matrix, classes, labels, weights, factors, target_name(y))
    return replace(
        given,
        table_hash=table_hash(matrix, labels, schema),
        loss=loss,
        groups=read_groups(groups, table.n_rows),
        fixed=fixed,
        weight=target_name(sample_weight),
    )


def repeated_rows(X: Any, y: Any, categorical: Any, loss: str) -> np.ndarray | None:
    """A code for each row, shared by those that must not be parted to test a model; if any are."""
    given = read_training_input(X, y, None, None, categorical, loss)
    return related_rows(given.rows()[0], given.labels)
