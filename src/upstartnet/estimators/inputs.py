"""Turning what a user passes to `fit` into checked arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.compiling import frozen
from upstartnet.errors import InputError
from upstartnet.estimators.fixed import NONE_FIXED, Fixed
from upstartnet.estimators.labels import (
    label_values,
    read_class_weights,
    read_groups,
    read_labels,
    read_sample_weights,
    read_targets,
    require,
    target_name,
)
from upstartnet.fitted import LOG_LOSS, AnyNetwork, Fitted
from upstartnet.memory import require_room_for_classes
from upstartnet.table.hashing import table_hash
from upstartnet.table.inference import fit_schema
from upstartnet.table.row_numbers import without_row_numbers
from upstartnet.table.schema import Schema
from upstartnet.table.sources import Table, as_table
from upstartnet.training.related import related_rows
from upstartnet.training.rows import IGNORED, Sample, TrainingTable

_no_rows = partial(np.zeros, 0)


@dataclass(frozen=True)
class TrainingInput:
    """The encoded table, with every row that the user gave; at first, only its heading."""

    schema: Schema
    classes: np.ndarray  # A regression has none.
    class_weights: np.ndarray  # One factor for each class; not yet applied to `weights`.
    target: str | None
    weight: str | None  # The name of the weights.
    loss: str
    fixed: Fixed
    matrix: np.ndarray = field(default_factory=_no_rows)  # It may be the user's own array.
    labels: np.ndarray = field(default_factory=_no_rows)  # Indices into `classes`, or targets.
    weights: np.ndarray = field(default_factory=_no_rows)  # They may be zero.
    groups: np.ndarray | None = None  # An integer for each row.

    def labels_of(self, y: Any, n_rows: int) -> np.ndarray:
        if self.loss != LOG_LOSS:
            return read_targets(y, n_rows, self.loss)
        values = label_values(y, n_rows)
        labels = pd.Index(self.classes).get_indexer(values)
        require("y", values, labels >= 0, "which is none of the model's classes.")
        return labels

    def with_rows(
        self, table: Table, labels: np.ndarray, weights: np.ndarray, groups: Any, warn: bool = False
    ) -> "TrainingInput":
        matrix = self.schema.encode_table(table, warn=warn)
        self.fixed.check(self.schema, matrix, labels)
        groups = read_groups(groups, table.n_rows)
        return replace(self, matrix=matrix, labels=labels, weights=weights, groups=groups)

    @property
    def table_hash(self) -> str:
        return table_hash(self.matrix, self.labels, self.schema)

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
        """The same rows, encoded by a schema that has dropped some levels."""
        matrix = self.matrix.copy()
        for index, (old, new) in enumerate(zip(self.schema.columns, schema.columns, strict=True)):
            if old.kind == new.kind == "category" and old.levels != new.levels:
                other = len(new.levels)
                codes = [new.spellings.get(level, other) for level in old.levels]
                places = np.nan_to_num(matrix[:, index], nan=-1).astype(np.intp)
                matrix[:, index] = np.array([*codes, other, np.nan])[places]
        return replace(self, schema=schema, matrix=matrix)

    def record(self, networks: tuple[AnyNetwork, ...], votes: np.ndarray) -> Fitted:
        """Networks trained on this table, yet to be `finished`."""
        described = self.schema, self.classes, networks, votes, self.target
        roles = {"weight": self.weight, **self.fixed._asdict()}
        return Fitted(*described, np.zeros(0), "", loss=self.loss, **roles)


def read_training_input(
    X: Any,
    y: Any,
    sample_weight: Any,
    class_weight: Any,
    categorical: Any,
    loss: str = LOG_LOSS,
    groups: Any = None,
    fixed: Fixed = NONE_FIXED,
    declare: Callable[[Schema], Schema] = lambda schema: schema,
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
    fixed, schema = fixed.located(declare(fit_schema(table, weights, categorical)))
    names = target_name(y), target_name(sample_weight)
    heading = TrainingInput(schema, classes, factors, *names, loss, fixed)
    given = heading.with_rows(table, labels, weights, groups)
    if fixed.exposure is not None and not weights @ given.matrix[:, fixed.exposure]:
        raise InputError("The exposure is 0 in every row that counts. Give some rows more.")
    return replace(given, schema=without_row_numbers(schema, given.matrix, labels, fixed))


def repeated_rows(X: Any, y: Any, categorical: Any, loss: str) -> np.ndarray | None:
    """A code for each row, shared by those that must not be parted to test a model; if any are."""
    given = read_training_input(X, y, None, None, categorical, loss)
    return related_rows(given.rows()[0], given.labels)
