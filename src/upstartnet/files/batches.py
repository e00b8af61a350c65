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
from upstartnet.files.cells import Cells, joined
from upstartnet.files.delimited import read_delimited
from upstartnet.files.formats import read_example, read_svmlight
from upstartnet.files.names import matches
from upstartnet.files.options import ReadOptions
from upstartnet.files.parquet import read_parquet
from upstartnet.files.sources import Source, files_named, format_of, is_example, opened
from upstartnet.files.workbook import read_workbook
from upstartnet.phrases import counted
from upstartnet.table.numbers import Readings
from upstartnet.table.text import Distinct, as_text, is_text, marks, note

_READERS: dict[str, Callable[[Source, ReadOptions], Iterator[Cells]]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "excel": read_workbook,
    "parquet": read_parquet,
    "arff": read_arff,
    "svmlight": read_svmlight,
}
_TYPED_BY_HAND = ("csv", "tsv", "excel")
_FEW_COLUMNS = 3  # In so few, a row with one cell is as likely data as a note.
_TOTALS = "a row of totals"
_MOST_FOOTER_ROWS, _MOST_SUMMED_COLUMNS = 4, 50
_SUMMARY = re.compile(
    r"(?i)(\w+ )?((sub)?tota+l[es]?|sum(me)?|gesamt\w*|average|mean|all)\b.{0,15}"
)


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
        yield from _rows_of_data(batches, options) if kind in _TYPED_BY_HAND else batches


def _rows_of_data(batches: Iterator[Cells], options: ReadOptions) -> Iterator[Cells]:
    """Leave out rows with nothing in them and totals under the table, and say so."""
    n_empty, last, is_whole = 0, None, True
    for cells in batches:
        filled = _filled_rows(cells.table)
        n_empty += len(filled) - int(filled.sum())
        if not filled.any():
            continue
        cells = cells.keeping(filled)
        if last is not None and cells.share >= 1 and len(cells.table) < 2 * _MOST_FOOTER_ROWS:
            cells = joined([last, cells])  # Totals are told by the rows above them.
        elif last is not None:
            is_whole = False
            yield last
        last = cells
    if last is not None:
        if n_empty:
            note(f"{last.source}: skipped {counted(n_empty, 'empty row')}.")
        yield _without_footer(last, is_whole, options)


def _filled_rows(table: pa.Table) -> np.ndarray:
    filled = np.full(len(table), table.num_columns == 1)  # There, an empty cell is a gap.
    for column in table.columns:
        if filled.all():
            break
        is_filled = pc.not_equal(as_text(column), "") if is_text(column) else column.is_valid()
        filled |= marks(is_filled)
    return filled


def _without_footer(cells: Cells, is_whole: bool, options: ReadOptions) -> Cells:
    """The last batch of a file. Its figures decide what is a total, since a firm may be Total."""
    n_rows = first = len(cells.table)
    while first > max(n_rows - _MOST_FOOTER_ROWS, 0) and (kind := _footer_kind(cells, first - 1)):
        first, topmost = first - 1, kind
    mark = options.decimal or cells.typer(options).mark.shown
    columns = cells.table.columns[:_MOST_SUMMED_COLUMNS]
    # Totals with no word beside them are the last row, or the one above a note.
    for start in () if options.keeps_totals else (first - 1, first):
        is_worded = start == first
        if not 0 < start < n_rows or not (is_worded or is_whole):
            continue
        if sum(_evidence_of_total(column, start, mark, is_worded) for column in columns) >= 1:
            note(f"{cells.where(start)}: skipped the totals from here on.")
            return cells.sliced(0, start)
    if 0 < first < n_rows and len(cells.names) > (1 if topmost == _TOTALS else _FEW_COLUMNS):
        note(f"{cells.where(first)} looks like {topmost}. If it is, remove it.")
    return cells


def _footer_kind(cells: Cells, row: int) -> str | None:
    texts = [str(column[row].as_py() or "").strip() for column in cells.table.columns]
    for column, text in zip(cells.table.columns, texts, strict=True):
        if _SUMMARY.fullmatch(text) and pc.index(column, column[row]).as_py() == row:
            return _TOTALS
    is_remark = len(texts) > 1 and " " in texts[0] and not any(texts[1:])
    return "a note under the table" if is_remark else None


def _evidence_of_total(cells: pa.ChunkedArray, first: int, mark: str | None, worded: bool) -> float:
    """Whether a row from `first` on has the sum of those above or, beside a word, their mean.

    Without a word, a match that could be chance counts only half.
    """
    text = Distinct.of(cells)
    numbers = Readings.of(text.texts).under(mark)[text.places]
    above = numbers[:first][np.isfinite(numbers[:first])]
    below = numbers[first : None if worded else first + 1, None]
    if np.count_nonzero(above) < (2 if worded else 5) or not above.sum():
        return 0
    if worded and above.min() >= 0 and (below >= above.sum()).any():
        return 1  # Earlier batches only add to the sum.
    figures = [above.sum(), above.mean()] if worded and np.ptp(above) else [above.sum()]
    is_striking = worded or abs(above.sum()) > 5 * np.abs(above).max()
    return np.isclose(below, figures, rtol=0.002, atol=0).any() * (1 if is_striking else 0.5)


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
