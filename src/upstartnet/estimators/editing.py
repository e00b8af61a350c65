"""From an estimator and its edited table, with or without rows, to the edited record."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.editing.building import Builder
from upstartnet.editing.changes import changes_of, unmeasured, without_stale_errors
from upstartnet.editing.filling import default_axes, filled
from upstartnet.editing.lines import Line
from upstartnet.editing.monotone import require_monotone
from upstartnet.errors import InputError
from upstartnet.estimators import parameters
from upstartnet.estimators.constraints import Demands, declared
from upstartnet.estimators.finishing import completed
from upstartnet.estimators.fixed import Fixed
from upstartnet.estimators.inputs import TrainingInput
from upstartnet.estimators.labels import (
    label_values,
    read_class_weights,
    read_groups,
    read_sample_weights,
    read_targets,
    require,
)
from upstartnet.fitted import Fitted
from upstartnet.model.edit import Edit
from upstartnet.model.network import Network
from upstartnet.table.hashing import table_hash
from upstartnet.table.inference import fit_schema
from upstartnet.table.schema import Schema
from upstartnet.table.sources import Table, as_table
from upstartnet.training.fit import Training
from upstartnet.training.losses import Deviance
from upstartnet.training.options import Options
from upstartnet.training.rows import RowsInMemory, Sample
from upstartnet.training.tallies import tallied
from upstartnet.workers import single_threaded_blas, start_workers


def edited_without_rows(model: Any, fitted: Fitted, lines: list[Line], note: str) -> Fitted:
    if fitted.corrections:
        raise InputError(
            "This model's corrections mend the values that it has now, so an edit must fit them "
            "again. Give the data, or edit the model without them: model.readable()."
        )
    builder = Builder(fitted, declared(model, fitted), None)
    network = without_stale_errors(builder.network(lines), builder.old_nodes)
    require_monotone(network, builder.constraints, fitted.schema, builder.sources)
    changes = tuple(changes_of(fitted, builder.old_nodes, network, network))
    edited = unmeasured(fitted, network) if changes else fitted
    return replace(edited, edits=(*fitted.edits, Edit(note, changes)))


def edited_on_rows(
    model: Any, fitted: Fitted, lines: list[Line], note: str, given: TrainingInput
) -> Fitted:
    constraints, rows = declared(model, fitted), given.rows()
    options = Options(
        unit=model.unit,
        constraints=constraints,
        scale=fitted.scale,
        loss=fitted.loss,
        seed=parameters.seed_from(model.random_state),
        corrections=len(fitted.corrections),
        power=fitted.power or 0.0,
        offset=fitted.offset,
        has_exposure=fitted.exposure is not None,
    )
    before = replace(fitted, schema=given.schema)
    with single_threaded_blas(), start_workers(parameters.jobs(model.n_jobs)) as workers:
        training = Training(*rows, options, workers)
        builder = Builder(before, constraints, partial(default_axes, training))
        written = without_stale_errors(builder.network(lines), builder.old_nodes)
        require_monotone(written, constraints, given.schema, builder.sources)
        trained = filled(before, written, builder.ties, training)
        network = trained.network
        assert isinstance(network, Network)
        require_monotone(network, constraints, given.schema, builder.sources)
        network = tallied(network, RowsInMemory(given.matrix, rows[1], workers))
        demands = Demands(options, given.schema, fitted.positive, fitted.constraints)
        after = completed(given, rows, replace(trained, network=network), demands, workers)
    changes = tuple(changes_of(before, builder.old_nodes, written, network))
    matrices = given.matrix, given.under(after.schema).matrix
    old, new = (m.answers(x[rows[1].rows]) for m, x in zip((before, after), matrices, strict=True))
    losses = _loss(fitted, old, rows[1]), _loss(fitted, new, rows[1])
    n_flipped = None if fitted.is_regression else int((old.argmax(1) != new.argmax(1)).sum())
    edit = Edit(note, changes, len(rows[1]), losses, n_flipped)
    return replace(after, edits=(*fitted.edits, edit))


def _loss(fitted: Fitted, answers: np.ndarray, sample: Sample) -> float:
    """The mean log loss or deviance, or the root mean squared error."""
    if not fitted.is_regression:
        chances = answers[np.arange(len(sample)), sample.labels].clip(1e-300)
        return float(np.average(-np.log(chances), weights=sample.weights))
    scores = np.log(answers.clip(1e-300)) if fitted.has_log_link else answers
    halves = Deviance(fitted.power or 0.0).losses(scores, sample.labels)
    deviance = 2 * float(np.average(halves, weights=sample.weights))
    return deviance if fitted.has_log_link else deviance**0.5


def read_rows(
    model: Any, fitted: Fitted, X: Any, y: Any, sample_weight: Any, groups: Any
) -> TrainingInput:
    """The rows that come with an edit, under the model's own schema and classes."""
    table = as_table(X, for_fitting=True)
    if not table.n_rows:
        raise InputError("X has no rows to fit the blanks to.")
    weights, factors = read_sample_weights(sample_weight, table.n_rows), np.ones(2)
    if fitted.is_regression:
        labels = read_targets(y, table.n_rows, "auto" if model.loss == "auto" else fitted.loss)
        if fitted.has_log_link:
            require("y", labels, labels >= 0, "but this model's factors predict no number below 0.")
    else:
        values = label_values(y, table.n_rows)
        labels = pd.Index(fitted.classes).get_indexer(values)
        require("y", values, labels >= 0, "which is none of the model's classes.")
        totals = np.bincount(labels, weights, len(fitted.classes))
        factors = read_class_weights(model.class_weight, fitted.classes, totals)
    schema, fixed = _with_levels(fitted, table, weights), Fixed(fitted.exposure, fitted.offset)
    matrix = schema.encode_table(table)
    fixed.check(schema, matrix, labels)
    names = fitted.target, table_hash(matrix, labels, schema), fitted.loss
    roles = read_groups(groups, table.n_rows), fixed, fitted.weight
    return TrainingInput(schema, matrix, fitted.classes, labels, weights, factors, *names, *roles)


def _with_levels(fitted: Fitted, table: Table, weights: np.ndarray) -> Schema:
    """A model keeps no levels of a category that it does not read, and an edit may add one."""
    columns, places = list(fitted.schema.columns), fitted.schema.places_in(table)
    for index, column in enumerate(columns):
        if column.kind == "category" and not column.levels and index not in fitted.columns:
            cells = table.cells(places[index])
            alone = Table(table.n_rows, [column.name], {0: cells}.__getitem__, None, table.typing)
            (fresh,) = fit_schema(alone, weights, [column.name]).columns
            if fresh.kind == "category" and index not in fitted.signs:
                columns[index] = fresh
    return replace(fitted.schema, columns=tuple(columns))
