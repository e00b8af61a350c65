"""Files as partitions, typed by the readers of a plain `fit` so that `predict` agrees."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client

from upstartnet.dask.file_columns import FileColumns
from upstartnet.dask.survey import refuse_many_classes
from upstartnet.dask.tasks import Recipe, Rows, shared, task, total
from upstartnet.errors import InputError
from upstartnet.files.batches import read_batches, with_partition
from upstartnet.files.cells import Cells, joined
from upstartnet.files.labels import training_classes
from upstartnet.files.options import ReadOptions
from upstartnet.files.parquet import read_parquet
from upstartnet.files.reading import as_labels
from upstartnet.files.roles import Roles
from upstartnet.files.sources import files_named, format_of, is_example, opened
from upstartnet.phrases import counted
from upstartnet.table.targets import LOG_LOSS
from upstartnet.table.text import note
from upstartnet.table.typer import counts_of

PIECE_CELLS = 4_000_000


@dataclass(frozen=True)
class RowGroups:
    """Some consecutive row groups of a Parquet file, which a worker reads where it lies."""

    data: str
    name: str  # As the user gave it.
    path: str
    groups: range

    def cells(self, options: ReadOptions, only: str | None = None) -> Cells:
        if not os.path.isfile(self.path):
            raise InputError(f"A worker cannot find {self.path}. Each must see it at that path.")
        with opened(self.path) as source:
            batches = list(
                read_parquet(replace(source, name=self.name), options, self.groups, only)
            )
        return with_partition(joined(batches), self.name, self.data, options)

    def typed(self, columns: FileColumns) -> Rows:
        return columns.typed(self.cells(columns.options))

    def label_counts(self, columns: FileColumns) -> Counter[str | None]:
        return _counted(columns, self.cells(columns.options, columns.plan.target))


@dataclass(frozen=True)
class FileTable:
    """The labelled rows of DATA, as lazy `Rows` for each partition."""

    categorical: list[str]
    loss: str
    classes: list[Any]  # A regression has none.
    n_rows: int
    partitions: list[Recipe]
    names: list[str]
    exposure: str | None
    offset: str | None


def is_parquet(data: str, options: ReadOptions) -> bool:
    """Whether DATA names only Parquet files."""

    def is_one(name: str) -> bool:
        with opened(name) as source:
            return (options.format or format_of(source, options.encoding)) == "parquet"

    return not is_example(data) and all(os.path.isfile(n) and is_one(n) for n in files_named(data))


def open_files(
    client: Client, data: str, options: ReadOptions, roles: Roles, scratch: Path
) -> FileTable:
    """Guess the columns' kinds from the first rows, and find the classes in all of them."""
    options = roles.looking_in(options)
    runs = _runs(read_batches(data, options))
    first = next(runs)
    columns = FileColumns.guess(first, options, roles)
    plan, once = columns.plan, shared(columns)
    if is_parquet(data, options):
        pieces = [shared(piece) for name in files_named(data) for piece in _row_groups(data, name)]
        typed = [Recipe(RowGroups.typed, (piece, once)) for piece in pieces]
        counts = client.compute(
            total([task(RowGroups.label_counts, p, once) for p in pieces])
        ).result()
    else:  # Any other format is typed once, into temporary files.
        typed, counts = [], Counter()
        for number, run in enumerate(chain([first], runs)):
            pd.to_pickle(columns.typed(run), path := scratch / f"{number}.pickle")
            typed.append(Recipe(pd.read_pickle, (path,)))
            counts += _counted(columns, run)
    if skipped := counts.pop(None, 0):
        note(f"Skipped {counted(skipped, 'row')} with no label.")
    if not counts.total():
        raise InputError(f"{data} has no labels in column {plan.target!r}.")
    classes = training_classes(first, plan, counts) if columns.loss == LOG_LOSS else {}
    forced, known = [name for name in plan.categorical if name in plan.features], shared(classes)
    partitions = [
        part.then(_with_classes, known, plan.target) if classes else part for part in typed
    ]
    distinct = sorted(set(classes.values()))
    names = first.names, plan.exposure, plan.offset
    return FileTable(forced, columns.loss, distinct, counts.total(), partitions, *names)


def _runs(batches: Iterable[Cells]) -> Iterator[Cells]:
    """Consecutive batches, as many as make a partition."""
    run, n_cells = list[Cells](), 0
    for cells in batches:
        if n_cells >= PIECE_CELLS:
            yield joined(run)
            run, n_cells = [], 0
        run.append(cells.named_like(run[0]) if run else cells)
        n_cells += len(cells.table) * len(cells.names)
    yield joined(run)


def _row_groups(data: str, name: str) -> Iterator[RowGroups]:
    try:
        layout = pq.read_metadata(name)
    except pa.ArrowException as error:
        raise InputError(f"{name} cannot be read as Parquet: {error}") from None
    first = n_rows = 0
    for end in range(1, layout.num_row_groups + 1):
        n_rows += layout.row_group(end - 1).num_rows
        if n_rows and (n_rows * layout.num_columns >= PIECE_CELLS or end == layout.num_row_groups):
            yield RowGroups(data, name, os.path.abspath(name), range(first, end))
            first, n_rows = end, 0


def _counted(columns: FileColumns, cells: Cells) -> Counter[str | None]:
    """The rows of each label, or all of a regression's as one; and under None, those with none."""
    labels = columns.labels(cells)
    counts = counts_of(labels) if columns.loss == LOG_LOSS else {"": int(labels.notna().sum())}
    refuse_many_classes(len(counts))
    return Counter(dict([*counts.items(), (None, int(labels.isna().sum()))]))


def _with_classes(rows: Rows, classes: dict[str, Any], target: str) -> Rows:
    return rows[0], as_labels(rows[1], classes, target), *rows[2:]
