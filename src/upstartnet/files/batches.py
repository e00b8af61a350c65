"""All the rows that DATA names, in order, whatever the format and the number of files."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.errors import InputError
from upstartnet.files.arff import read_arff
from upstartnet.files.cells import Cells
from upstartnet.files.delimited import read_delimited
from upstartnet.files.formats import read_example, read_svmlight
from upstartnet.files.names import matches
from upstartnet.files.options import ReadOptions
from upstartnet.files.parquet import read_parquet
from upstartnet.files.sources import Source, files_named, format_of, is_example, opened
from upstartnet.files.workbook import read_workbook
from upstartnet.table.text import as_text, is_text, marks, note

_READERS: dict[str, Callable[[Source, ReadOptions], Iterator[Cells]]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "excel": read_workbook,
    "parquet": read_parquet,
    "arff": read_arff,
    "svmlight": read_svmlight,
}
_TYPED_BY_HAND = ("csv", "tsv", "excel")
_FEW_COLUMNS = 3
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?")


def read_batches(data: str, options: ReadOptions) -> Iterator[Cells]:
    """At least one batch, each with at least one row; `share` counts all the files."""
    if is_example(data):
        yield read_example(data)
        return
    names = files_named(data)
    sizes = np.array([os.path.getsize(n) + 1 if os.path.isfile(n) else 1 for n in names])
    shares, done, has_rows = sizes / sizes.sum(), 0.0, False
    for name, share in zip(names, shares, strict=True):
        for cells in _read_file(name, options):
            if len(cells.table):
                has_rows = True
                cells = with_partition(cells, name, data, options)
                yield replace(cells, share=done + share * cells.share)
        done += share
    if not has_rows:
        raise InputError(f"{'standard input' if data == '-' else data} has no rows of data.")


def _read_file(name: str, options: ReadOptions) -> Iterator[Cells]:
    with opened(name) as source:
        kind = options.format or format_of(source, options.encoding)
        if options.sheet is not None and kind != "excel":
            raise InputError(f"--sheet is for workbooks, and {source.name} is {kind}.")
        batches = _READERS[kind](source, options)
        yield from _without_empty_rows(batches) if kind in _TYPED_BY_HAND else batches


def _without_empty_rows(batches: Iterator[Cells]) -> Iterator[Cells]:
    """Leave out rows with nothing in them, and count them aloud."""
    n_empty, last = 0, None
    for cells in batches:
        filled = _filled_rows(cells.table)
        n_empty += len(filled) - int(filled.sum())
        if filled.any():
            last = cells.keeping(filled)
            yield last
    if last is not None:
        if n_empty:
            note(f"{last.source}: skipped {n_empty:,} empty row{'s' * (n_empty != 1)}.")
        _note_footer(last)


def _filled_rows(table: pa.Table) -> np.ndarray:
    filled = np.full(len(table), table.num_columns == 1)  # There, an empty cell is a gap.
    for column in table.columns:
        if filled.all():
            break
        is_filled = pc.not_equal(as_text(column), "") if is_text(column) else column.is_valid()
        filled |= marks(is_filled)
    return filled


def _note_footer(cells: Cells) -> None:
    row = len(cells.table) - 1
    first = cells.table.column(0)
    if (
        row
        and _TOTAL.fullmatch(str(first[row]).strip())
        and pc.index(first, first[row]).as_py() == row
    ):
        note(f"{cells.where(row)} looks like a row of totals. If it is, remove it.")
    elif row and len(cells.names) > _FEW_COLUMNS and _is_remark(cells.table.slice(row)):
        note(f"{cells.where(row)} looks like a note under the table. If it is, remove it.")


def _is_remark(row: pa.Table) -> bool:
    """Whether there are words in the first cell, and nothing in the others."""
    first, *others = ("" if c[0].as_py() is None else str(c[0]).strip() for c in row.columns)
    return " " in first and not any(others)


def with_partition(cells: Cells, name: str, data: str, options: ReadOptions) -> Cells:
    """Add the columns that folders such as year=2024 stand for: those in DATA, and any wanted."""
    table, named = cells.table, Path(os.path.expanduser(data)).parts
    for depth, folder in enumerate(Path(name).parent.parts if name != data else ()):
        key, equals, value = folder.partition("=")
        is_above = Path(name).parts[: depth + 1] == named[: depth + 1]
        is_column = key and equals and (not is_above or matches([key], options.wanted))
        if is_column and key not in table.column_names:
            text = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            table = table.append_column(key, pa.repeat(text, len(table)))
    return replace(cells, table=table)
