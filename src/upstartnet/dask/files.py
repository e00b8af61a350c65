"""Files as partitions, typed by the readers of a plain `fit` so that `predict` agrees."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client

from upstartnet.dask.file_columns import FileColumns
from upstartnet.dask.survey import ENOUGH_REPEATS, refuse_many_classes
from upstartnet.dask.tasks import Recipe, Rows, shared, task, total
from upstartnet.errors import InputError
from upstartnet.files.batches import read_batches, with_partition
from upstartnet.files.cells import Cells, joined, locator, note
from upstartnet.files.gathering import named_like
from upstartnet.files.labels import training_labels
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import Roles
from upstartnet.files.sources import files_named, format_of, opened
from upstartnet.files.spellings import unified

PIECE_CELLS = 4_000_000


@dataclass(frozen=True)
class RowGroups:
    """Some consecutive row groups of a Parquet file, which a worker reads where it lies."""

    name: str  # As the user gave it.
    path: str
    groups: range
    first_row: int
    in_folder: bool

    def _cells(self, only: str | None = None) -> Cells:
        try:
            with pq.ParquetFile(self.path, pre_buffer=False) as file:
                names = [only] if only in file.schema_arrow.names else None
                table = file.read_row_groups(self.groups, names, use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"A worker cannot read {self.path} as Parquet: {error}") from None
        table = table.select([n for n in table.column_names if not n.startswith("__index_level_")])
        rows = range(self.first_row + 1, self.first_row + len(table) + 1)
        cells = Cells(table, self.name, locator(f"{self.name}, row", rows))
        return with_partition(cells, self.name) if self.in_folder else cells

    def frame(self, columns: FileColumns) -> pd.DataFrame:
        return columns.typed(self._cells())

    def labels(self, columns: FileColumns) -> pd.Series:
        return columns.labels(self._cells(columns.target))


@dataclass(frozen=True)
class Copy:
    """Rows of another format, parsed once and kept in a temporary file."""

    path: Path

    def frame(self, columns: FileColumns) -> pd.DataFrame:
        return pd.read_feather(self.path)

    def labels(self, columns: FileColumns) -> pd.Series:
        return pd.read_feather(self.path, [columns.target])[columns.target]


@dataclass(frozen=True)
class FileTable:
    """The labelled rows of DATA, as lazy features, labels and weights for each partition."""

    columns: FileColumns
    class_rows: Counter[Any]
    partitions: list[Recipe]


def is_parquet(data: str, options: ReadOptions) -> bool:
    """Whether DATA names only Parquet files."""

    def is_one(name: str) -> bool:
        with opened(name) as source:
            return (options.format or format_of(source, options.encoding)) == "parquet"

    if data.lower().startswith("example:") and not os.path.exists(data):
        return False
    return all(os.path.isfile(name) and is_one(name) for name in files_named(data))


def open_files(
    client: Client, data: str, options: ReadOptions, roles: Roles, scratch: Path
) -> FileTable:
    """Guess the columns' kinds from the first rows, and find the classes in all of them."""
    runs = _runs(read_batches(data, options))
    first = next(runs)
    columns = FileColumns.guess(joined([named_like(first[0], c) for c in first]), options, roles)
    pieces: list[RowGroups | Copy] = []
    if is_parquet(data, options):
        pieces += [piece for name in files_named(data) for piece in _row_groups(name, name != data)]
    else:
        for number, run in enumerate(chain([first], runs)):
            pieces.append(Copy(path := scratch / f"{number}.feather"))
            pd.concat(map(columns.typed, run), ignore_index=True).to_feather(path)
    once, lazy = shared(columns), [shared(piece) for piece in pieces]
    counts = client.compute(total([task(_count_labels, piece, once) for piece in lazy])).result()
    classes = _classes(counts, columns, data)
    class_rows = Counter[Any]()
    for text, label in classes.items():
        class_rows[label] += counts[text]
    known = shared(classes)
    return FileTable(columns, class_rows, [Recipe(_read, (piece, once, known)) for piece in lazy])


def _runs(batches: Iterable[Cells]) -> Iterator[list[Cells]]:
    """Consecutive batches, as many as make a partition."""
    run, n_cells = list[Cells](), 0
    for cells in batches:
        if n_cells >= PIECE_CELLS:
            yield run
            run, n_cells = [], 0
        run.append(cells)
        n_cells += len(cells.table) * len(cells.names)
    yield run


def _row_groups(name: str, in_folder: bool) -> Iterator[RowGroups]:
    try:
        layout = pq.read_metadata(name)
    except pa.ArrowException as error:
        raise InputError(f"{name} cannot be read as Parquet: {error}") from None
    first = first_row = n_rows = 0
    for end in range(1, layout.num_row_groups + 1):
        n_rows += layout.row_group(end - 1).num_rows
        if n_rows and (n_rows * layout.num_columns >= PIECE_CELLS or end == layout.num_row_groups):
            yield RowGroups(name, os.path.abspath(name), range(first, end), first_row, in_folder)
            first, first_row, n_rows = end, first_row + n_rows, 0


def _count_labels(piece: RowGroups | Copy, columns: FileColumns) -> Counter[str | None]:
    labels = piece.labels(columns)
    counts = labels.value_counts()
    refuse_many_classes(len(counts))
    return Counter({**counts.to_dict(), None: int(labels.isna().sum())})


def _classes(counts: Counter[Any], columns: FileColumns, data: str) -> dict[str, Any]:
    """The class that each spelling of a label names."""
    target = columns.target
    if skipped := counts.pop(None, 0):
        note(f"Skipped {skipped:,} row{'s' * (skipped != 1)} with no label.")
    if not counts:
        raise InputError(f"{data} has no labels in column {target!r}.")
    refuse_many_classes(len(counts))
    texts, rows = zip(*counts.most_common(), strict=True)
    repeated = np.repeat(texts, np.minimum(rows, ENOUGH_REPEATS)).tolist()
    labels = pa.chunked_array([repeated], pa.string())
    labels = labels if target in columns.categorical else unified(labels, target)
    classes = training_labels(labels, target)
    if columns.boolean_target and {*texts} <= {"true", "false"}:  # A later file may differ.
        classes = classes == "true"
    return dict(zip(repeated, classes.tolist(), strict=True))


def _read(piece: RowGroups | Copy, columns: FileColumns, classes: dict[str, Any]) -> Rows:
    frame = piece.frame(columns)
    places, texts = pd.factorize(frame.pop(columns.target))
    if (places < 0).any():
        frame, places = frame[places >= 0], places[places >= 0]
    labels = pd.Series([classes[text] for text in texts], name=columns.target).take(places)
    weights = None if columns.weight is None else frame[columns.weight].to_numpy()
    return columns.features(frame), labels, weights
