"""Tables for a trained model, with each column typed by the model's schema and never guessed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.table.files.batches import read_batches
from upstartnet.table.files.cells import Cells, joined
from upstartnet.table.files.formats import SPARSE_PREFIX
from upstartnet.table.files.kinds import Typist
from upstartnet.table.files.labels import known_labels
from upstartnet.table.files.memory import require_room
from upstartnet.table.files.names import (
    find_column,
    listed,
    matches,
    place_of_numbered,
    suggestion,
)
from upstartnet.table.files.options import ReadOptions
from upstartnet.table.files.reading import Table, labelled, read_weights
from upstartnet.table.schema import Schema


def stream_features(
    data: str, options: ReadOptions, schema: Schema, trained_target: str | None
) -> Iterator[tuple[pd.DataFrame, Cells]]:
    """Each batch of DATA as a frame of the schema's columns, beside the cells that it came from."""
    orders: dict[str, dict[str, bool]] = {}
    for cells in read_batches(data, options):
        typist = Typist(cells, options, orders.setdefault(cells.source, {}))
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
    frames, answers, n_rows = [], [], 0
    orders: dict[str, dict[str, bool]] = {}
    for cells in read_batches(data, options):
        found = _required_target(cells, schema, trained_target, target)
        typist = Typist(cells, options, orders.setdefault(cells.source, {}))
        frames.append(_typed(cells, typist, schema, found))
        if not answers:
            name, weight_name = found, f"{weight}" if weight != found else f"{weight} "
        columns = {name: cells.table[found]}
        if weight is not None:
            columns[weight_name] = cells.table[find_column(weight, cells.names, data, "--weight")]
        answers.append(replace(cells, table=pa.table(columns)))
        n_rows += len(cells.table)
        require_room(data, n_rows, len(schema.columns), 0, cells.share)
    whole = joined(answers)
    rows = pa.array(np.arange(n_rows))
    whole = replace(whole, table=whole.table.add_column(0, "", rows))
    kept, text = labelled(whole, name, options, [str(label) for label in classes])
    features = pd.concat(frames, ignore_index=True)
    if len(text) < n_rows:
        features = features.iloc[kept.table[""].to_numpy()]
    labels = pd.Series(known_labels(text, classes, name), features.index, name=name).infer_objects()
    weights = read_weights(kept, Typist(kept, options, {}), weight_name) if weight else None
    return Table(features, labels, weights)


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
        column.name: typist.follow(found[column.name], column)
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
            f"{cells.source} has {len(given)} columns{' besides the target' * bool(target)}, and "
            f"the model has {len(names)}. Without names to match, they must be the same columns "
            f"in the same order: {listed(names)}."
        )
    return dict(zip(names, given, strict=True))
