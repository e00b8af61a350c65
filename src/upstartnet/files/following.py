"""Tables for a trained model, with each column typed by the model's schema and never guessed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.files.batches import read_batches
from upstartnet.files.cells import Cells, joined
from upstartnet.files.formats import SPARSE_PREFIX
from upstartnet.files.kinds import Seen, Typist
from upstartnet.files.labels import known_labels
from upstartnet.files.memory import require_room
from upstartnet.files.names import (
    find_column,
    listed,
    matches,
    place_of_numbered,
    suggestion,
)
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import Table, labelled, read_weights
from upstartnet.table.schema import Schema


def stream_features(
    data: str, options: ReadOptions, schema: Schema, trained_target: str | None
) -> Iterator[tuple[pd.DataFrame, Cells]]:
    """Each batch of DATA as a frame of the schema's columns, beside the cells that it came from."""
    for cells, typist in _batches(data, options.after(schema.dialect), schema, trained_target):
        yield _typed(cells, typist, schema, _target_in(cells, schema, trained_target)), cells


def read_features(
    data: str, options: ReadOptions, schema: Schema, trained_target: str | None
) -> pd.DataFrame:
    """Every row of DATA as one frame of the schema's columns."""
    frames, n_rows = [], 0
    for frame, cells in stream_features(data, options, schema, trained_target):
        frames.append(frame)
        n_rows += len(frame)
        require_room(data, n_rows, frame.shape[1], 0, cells.share)
    return pd.concat(frames, ignore_index=True)


def read_scored_table(
    data: str,
    options: ReadOptions,
    schema: Schema,
    classes: Sequence[Any],
    trained_target: str | None,
    target: str | None = None,
    weight: str | None = None,
) -> Table:
    """The rows of DATA that have a label, spelled as in `classes` wherever it is one of them."""
    frames: list[pd.DataFrame] = []
    answers: list[Cells] = []  # The labels and weights, to be read as whole columns.
    n_rows, options = 0, options.after(schema.dialect)
    for cells, typist in _batches(data, options, schema, trained_target):
        names = [_required_target(cells, schema, trained_target, target)]
        if weight is not None:
            names += {find_column(weight, cells.names, cells.source, "--weight")} - {*names}
        frames.append(_typed(cells, typist, schema, names[0]))
        table = cells.table.select(names).rename_columns(answers[0].names if answers else names)
        answers.append(replace(cells, table=table))
        n_rows += len(table)
        require_room(data, n_rows, len(schema.columns), 0, cells.share)
    whole = joined(answers)
    name = whole.names[0]
    has_label, text = labelled(whole, name, options, [str(label) for label in classes])
    features = pd.concat(frames, ignore_index=True)[has_label]
    labels = pd.Series(known_labels(text, classes, name), features.index, name=name).infer_objects()
    if weight is None:
        return Table(features, labels)
    kept = whole.keeping(has_label)
    return Table(features, labels, read_weights(kept, Typist(kept, options), kept.names[-1]))


def _batches(
    data: str, options: ReadOptions, schema: Schema, trained_target: str | None
) -> Iterator[tuple[Cells, Typist]]:
    source, seen, has_empty_end = None, Seen(), False
    for cells in read_batches(data, options):
        if cells.source != source:
            source, seen = cells.source, replace(seen, day_first={})
            has_empty_end = _ends_in_separator(cells, len(schema.columns), trained_target)
        cells = cells.without_empty_end() if has_empty_end else cells
        yield cells, Typist(cells, options, seen)


def _ends_in_separator(cells: Cells, n_columns: int, trained_target: str | None) -> bool:
    """Whether a headerless file has an empty last column that is none of the model's."""
    if len(cells.names) <= n_columns or cells.without_empty_end() is cells:
        return False
    if len(cells.names) == n_columns + 1 and trained_target in cells.names[:-1]:
        raise InputError(
            f"The rows of {cells.source} end in an empty cell, so it is unclear whether they hold "
            "the target. Remove the trailing separator, or write the gap as ?."
        )
    return True


def _required_target(cells: Cells, schema: Schema, trained: str | None, asked: str | None) -> str:
    if asked is not None:
        return find_column(asked, cells.names, cells.source, "--target")
    if (found := _target_in(cells, schema, trained)) is None:
        lacking = f"has no column {trained!r}" if trained else "has no known target"
        raise InputError(f"{cells.source} {lacking}. Name the column of labels with --target.")
    return found


def _target_in(cells: Cells, schema: Schema, trained: str | None) -> str | None:
    if not cells.named and len(cells.names) <= len(schema.columns):
        return None
    return matches([trained], cells.names).get(trained, cells.target) if trained else cells.target


def _typed(cells: Cells, typist: Typist, schema: Schema, target: str | None) -> pd.DataFrame:
    found = _columns_for(cells, schema, target)
    absent = np.zeros(len(cells.table)) if cells.sparse else np.full(len(cells.table), np.nan)
    columns = {
        column.name: typist.follow(found[column.name], column).values
        if column.kind != "ignored" and column.name in found
        else absent
        for column in schema.columns
    }
    return pd.DataFrame(columns, copy=False)


def _columns_for(cells: Cells, schema: Schema, target: str | None) -> dict[str, str]:
    """The file's name for each of the model's columns that it has."""
    names = [column.name for column in schema.columns]
    found = matches(names, cells.names) if cells.named else {}
    lacking = [c.name for c in schema.columns if c.kind != "ignored" and c.name not in found]
    if cells.sparse and all(name.startswith(SPARSE_PREFIX) for name in lacking):
        return found
    if cells.sparse:
        raise InputError(
            f"{cells.source} is svmlight, but the model was not fitted on such a file, so its "
            "columns cannot be matched to indices. Fit it with `upstartnet fit`."
        )
    if lacking and not (cells.named and schema.named):
        return _columns_by_place(cells, names, target)
    if lacking:
        hint = suggestion(lacking[0], [n for n in cells.names if n not in found.values()] or names)
        if place_of_numbered(lacking[0]) is not None or not found:
            hint = "If it has no header, add --no-header."
        elif not hint.startswith("Did"):
            hint = "Add it; its cells may be empty."
        raise InputError(f"{cells.source} lacks {listed(lacking)}, which the model needs. {hint}")
    return found


def _columns_by_place(cells: Cells, names: list[str], target: str | None) -> dict[str, str]:
    given = [name for name in cells.names if name != target]
    if len(given) != len(names):
        raise InputError(
            f"{cells.source} must have {len(names)} columns{' besides the target' * bool(target)}, "
            f"not {len(given)}. Without names to match, they are taken "
            f"in the model's order: {listed(names)}."
        )
    return dict(zip(names, given, strict=True))
