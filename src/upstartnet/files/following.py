"""Tables for a trained model, with each column typed by the model's schema and never guessed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.errors import InputError, NoLabelsError
from upstartnet.files.batches import read_batches
from upstartnet.files.cells import Cells, joined
from upstartnet.files.formats import SPARSE_PREFIX
from upstartnet.files.labels import known_classes
from upstartnet.files.names import find_column, matches, numbered, suggestion
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import (
    Table,
    as_labels,
    check_fixed,
    labelled,
    read_against,
    read_by,
    read_targets,
    read_weights,
)
from upstartnet.files.roles import Roles
from upstartnet.memory import require_room
from upstartnet.table.dialect import USUAL_MARKERS
from upstartnet.table.schema import Schema
from upstartnet.table.targets import LOG_LOSS
from upstartnet.table.text import listed, note
from upstartnet.table.typer import Typer, counts_of

Batch = tuple[pd.DataFrame, Cells]


def stream_features(
    data: str,
    options: ReadOptions,
    schema: Schema,
    trained_target: str | None,
    target: str | None = None,
    most_rows: int | None = None,
) -> Iterator[Batch]:
    """Each batch of DATA as a frame of the schema's columns, beside the cells that it came from.

    Those cells have as their `target` the one that is asked for, or else the model's, if any.
    """
    options, source = _for_model(options, schema, target or trained_target), None
    for cells in read_batches(data, options):
        if cells.source != source:
            source, typer = cells.source, cells.typer(options)
            has_empty_end = _ends_in_separator(cells, len(schema.columns), trained_target)
        cells, typer.where = cells.without_empty_end() if has_empty_end else cells, cells.where
        cells = replace(cells, target=_target_in(cells, schema, trained_target, target))
        frame = _typed(cells, typer, schema)
        for start in range(0, len(frame), step := most_rows or len(frame)):
            yield frame[start : start + step], cells.sliced(start, step)


def read_features(
    data: str, options: ReadOptions, schema: Schema, trained_target: str | None
) -> pd.DataFrame:
    """Every row of DATA as one frame of the schema's columns."""
    batches = stream_features(data, options, schema, trained_target)
    return pd.concat([frame for frame, _ in _within_memory(data, batches)], ignore_index=True)


def read_scored_table(
    data: str,
    options: ReadOptions,
    schema: Schema,
    classes: Sequence[Any],
    trained_target: str | None,
    roles: Roles,
    trained_weight: str | None = None,
) -> Table:
    """The rows of DATA that have a label, spelled as in `classes` wherever it is one of them."""
    batches = stream_features(data, options, schema, trained_target, roles.target)
    pairs = []
    for frame, cells in _within_memory(data, batches):
        named = _named_columns(cells, roles, trained_target, trained_weight)
        selected = cells.table.select(list(dict.fromkeys(named.values())))
        pairs.append((frame, replace(cells, table=selected)))
    whole = joined([answers.named_like(pairs[0][1]) for _, answers in pairs])
    named = {role: matches([name], whole.names).get(name, name) for role, name in named.items()}
    name, options = whole.names[0], _for_model(options, schema, None)
    has_label, texts = labelled(whole, name, whole.typer(options), list(map(str, classes)))
    features = pd.concat([frame for frame, _ in pairs], ignore_index=True)[has_label]
    whole, loss = whole.keeping(has_label), roles.loss or LOG_LOSS
    typer = whole.typer(options)
    if loss == LOG_LOSS:
        labels = as_labels(texts, known_classes(list(counts_of(texts)), classes, name), name)
    else:
        labels = read_targets(whole, typer, name, loss)
    check_fixed(whole, features, roles.exposure, roles.offset, labels.to_numpy())
    if trained_weight and "weight" not in named:
        note(f"The model was weighted by {trained_weight!r}, which {data} lacks: rows count alike.")
    used = features.iloc[:, schema.used].reset_index(drop=True)
    return Table(
        features,
        labels.set_axis(features.index),
        read_weights(whole, typer, named.get("weight")),
        by=read_by(whole, typer, named.get("by"), used),
        loss=loss,
        weight=named.get("weight"),
        exposure=roles.exposure,
        against=read_against(whole, typer, named.get("against"), loss),
    )


def _within_memory(data: str, batches: Iterator[Batch]) -> Iterator[Batch]:
    n_rows = 0
    for frame, cells in batches:
        require_room(data, n_rows := n_rows + len(frame), frame.shape[1], 0, cells.share)
        yield frame, cells


def _named_columns(
    cells: Cells, roles: Roles, trained_target: str | None, trained_weight: str | None
) -> dict[str, str]:
    """By role, the file's names of the labels and of what else is read as a whole column."""
    if cells.target is None:
        lacking = f"has no column {trained_target!r}" if trained_target else "has no known target"
        raise NoLabelsError(f"{cells.source} {lacking}. Name the column of labels with --target.")
    remembered = (
        matches([trained_weight], cells.names).get(trained_weight) if trained_weight else None
    )
    named = {"target": cells.target, "weight": remembered or cells.weight}
    for role in ("weight", "by", "against"):
        if asked := getattr(roles, role):
            named[role] = find_column(asked, cells.names, cells.source, f"--{role}")
    fixed = matches(list(filter(None, [roles.exposure, roles.offset])), cells.names)
    named |= {"exposure": fixed.get(roles.exposure or ""), "offset": fixed.get(roles.offset or "")}
    cells.require_saved(named.values())
    return {role: name for role, name in named.items() if name is not None}


def _for_model(options: ReadOptions, schema: Schema, target: str | None) -> ReadOptions:
    """The options for a model's input, in which its own markers are always gaps."""
    missing = tuple(dict.fromkeys(schema.dialect.missing + options.listed_markers))
    wanted = tuple(filter(None, [target, *(schema.columns[index].name for index in schema.used)]))
    return replace(options, missing=missing or USUAL_MARKERS, trained=schema.dialect, wanted=wanted)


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


def _target_in(cells: Cells, schema: Schema, trained: str | None, asked: str | None) -> str | None:
    if asked is not None:
        return find_column(asked, cells.names, cells.source, "--target")
    if not cells.named and len(cells.names) <= len(schema.columns):
        return None
    return matches([trained], cells.names).get(trained, cells.target) if trained else cells.target


def _typed(cells: Cells, typer: Typer, schema: Schema) -> pd.DataFrame:
    found = columns_for(cells, schema)
    cells.require_saved(found.get(schema.columns[index].name) for index in schema.used)
    absent = np.zeros(len(cells.table)) if cells.sparse else np.full(len(cells.table), np.nan)
    columns = {
        column.name: typer.follow(found[column.name], cells.table[found[column.name]], column)
        if column.kind != "ignored" and column.name in found
        else absent
        for column in schema.columns
    }
    return pd.DataFrame(columns, copy=False)


def columns_for(cells: Cells, schema: Schema) -> dict[str, str]:
    """The file's name for each of the model's columns that it has."""
    names = schema.names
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
        return _columns_by_place(cells, names)
    if lacking:
        hint = suggestion(lacking[0], [n for n in cells.names if n not in found.values()] or names)
        if lacking[0] in map(numbered, range(len(names) + 1)) or not found:
            hint = "If it has no header, add --no-header."
        elif not hint.startswith("Did"):
            hint = "Add it; its cells may be empty."
        raise InputError(f"{cells.source} lacks {listed(lacking)}, which the model needs. {hint}")
    return found


def _columns_by_place(cells: Cells, names: list[str]) -> dict[str, str]:
    given = [name for name in cells.names if name not in (cells.target, cells.weight)]
    if len(given) != len(names):
        given = [name for name in given if name not in cells.row_names]
    if len(given) != len(names):
        besides = " besides the target" if cells.target else ""
        raise InputError(
            f"{cells.source} must have {len(names)} columns{besides}, not {len(given)}. Without "
            f"names to match, they are taken in the model's order: {listed(names)}."
        )
    return dict(zip(names, given, strict=True))
