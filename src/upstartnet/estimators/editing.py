"""From an estimator and its edited table, with or without rows, to the edited record."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from upstartnet.editing.building import Builder
from upstartnet.editing.changes import changes_of, unmeasured
from upstartnet.editing.filling import default_axes, filled
from upstartnet.editing.lines import Line
from upstartnet.editing.monotone import require_monotone
from upstartnet.errors import InputError
from upstartnet.estimators import parameters
from upstartnet.estimators.constraints import Demands, declared
from upstartnet.estimators.finishing import completed
from upstartnet.estimators.fixed import Fixed
from upstartnet.estimators.inputs import TrainingInput
from upstartnet.estimators.labels import read_class_weights, read_sample_weights, require
from upstartnet.fitted import Fitted
from upstartnet.model.edit import Edit
from upstartnet.model.network import Network
from upstartnet.scores.tested import Tested
from upstartnet.table.inference import fit_schema
from upstartnet.table.schema import Schema
from upstartnet.table.sources import Table, as_table
from upstartnet.training.fit import Training
from upstartnet.training.options import Options
from upstartnet.training.rows import RowsInMemory
from upstartnet.training.tallies import tallied
from upstartnet.workers import single_threaded_blas, start_workers


def edited_without_rows(model: Any, fitted: Fitted, lines: list[Line], note: str) -> Fitted:
    if fitted.corrections:
        raise InputError(
            "This model's corrections mend the values that it has now, so an edit must fit them "
            "again. Give the data, or edit the model without them: model.readable()."
        )
    builder = Builder(fitted, declared(model, fitted), None)
    network = builder.network(lines)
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
        written = builder.network(lines)
        require_monotone(written, constraints, given.schema, builder.sources)
        trained = filled(before, written, builder.unedited(written), builder.ties, training)
        network = trained.network
        assert isinstance(network, Network)
        require_monotone(network, constraints, given.schema, builder.sources)
        network = tallied(network, RowsInMemory(given.matrix, rows[1], workers))
        demands = Demands(options, given.schema, fitted.positive, fitted.constraints)
        after = completed(given, rows, replace(trained, network=network), demands, workers)
    changes = tuple(changes_of(before, builder.old_nodes, written, network))
    labels = given.labels if fitted.is_regression else fitted.classes[given.labels]
    old = Tested.of(before, given.matrix, labels, given.weights)
    new = Tested.of(after, given.under(after.schema).matrix, labels, given.weights)
    is_flipped = old.answers.argmax(axis=1) != new.answers.argmax(axis=1)
    n_flipped = None if fitted.is_regression else int(is_flipped[rows[1].rows].sum())
    edit = Edit(note, changes, len(rows[1]), (old.main_loss, new.main_loss), n_flipped)
    return replace(after, edits=(*fitted.edits, edit))


def read_rows(
    model: Any, fitted: Fitted, X: Any, y: Any, sample_weight: Any, groups: Any
) -> TrainingInput:
    """The rows that come with an edit, under the model's own schema and classes."""
    table = as_table(X, for_fitting=True)
    if not table.n_rows:
        raise InputError("X has no rows to fit the blanks to.")
    weights = read_sample_weights(sample_weight, table.n_rows)
    schema, fixed = _with_levels(fitted, table, weights), Fixed(fitted.exposure, fitted.offset)
    loss = "auto" if getattr(model, "loss", None) == "auto" else fitted.loss
    names = fitted.target, fitted.weight
    given = TrainingInput(schema, fitted.classes, np.ones(2), *names, loss, fixed)
    labels = given.labels_of(y, table.n_rows)
    if fitted.has_log_link:
        require("y", labels, labels >= 0, "but this model's factors predict no number below 0.")
    if not fitted.is_regression:
        totals = np.bincount(labels, weights, len(fitted.classes))
        factors = read_class_weights(model.class_weight, fitted.classes, totals)
        given = replace(given, class_weights=factors)
    return replace(given, loss=fitted.loss).with_rows(table, labels, weights, groups, warn=True)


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
