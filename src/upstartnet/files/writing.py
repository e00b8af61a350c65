"""Writing a table batch by batch, as CSV, Parquet or a workbook."""

import bz2
import gzip
import io
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from upstartnet.atomic import replacing
from upstartnet.errors import InputError
from upstartnet.files.sources import format_by_name
from upstartnet.table.text import as_text, decoded, is_text

MOST_SHEET_ROWS = 1_048_575
_LONG = 1e10  # From here Arrow writes an exponent, which would spoil an identifier.
_PACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Names that promise a format which is not written. Any other unknown name gets CSV.
_OTHER_FORMAT = re.compile(
    r"(?i)\.(arff|svm|svmlight|libsvm|xls|xlsm|xlsb|ods|json|jsonl|ndjson|xml|html|feather|arrow"
    r"|pkl|npy|zip|zst)(\.(gz|bz2|xz))?$"
)
# A sign before a number or a plain word, as in the labels +, -1 and +ve, cannot run anything.
_FORMULA = r"(?s)^\s*([=@].|[-+].*[^\pL\pN\s.,_])"
_NUMBER = r"^[-+]?[\d.,]+[eE][-+]\d+$"

Write = Callable[[pa.Table], None]


@contextmanager
def table_writer(
    path: Path | None, sheet: str = "predictions"
) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yield a function that takes the next rows as columns; None is CSV on standard output."""
    kind = None if path is None else format_by_name(path.name)
    with ExitStack() as stack:
        if path is None:
            write = _delimited(sys.stdout.buffer, ",")
        elif _OTHER_FORMAT.search(path.name):
            raise InputError(f"--output {path}: choose a .csv, .tsv, .parquet or .xlsx file.")
        else:
            opener = _PACKERS.get(path.suffix.lower(), open)
            file = stack.enter_context(opener(stack.enter_context(replacing(path)), "wb"))
            if kind in ("parquet", "excel"):
                write = stack.enter_context(
                    _parquet(file) if kind == "parquet" else _workbook(file, sheet)
                )
            else:
                write = _delimited(file, "\t" if kind == "tsv" else ",")
        yield lambda columns: write(pa.table(columns))


def labels_column(labels: list[Any]) -> pa.Array:
    """Labels in their own type, or as text where they are such as intervals."""
    is_plain = all(isinstance(label, str | bytes | int | float | date) for label in labels)
    return pa.array(labels if is_plain else map(str, labels))


def _delimited(file: IO[bytes], separator: str) -> Write:
    started = False

    def write(table: pa.Table) -> None:
        nonlocal started
        if not started:
            header = _fields(pa.array(table.column_names), separator).to_pylist()
            file.write(f"{separator.join(header)}\n".encode())
            started = True
        fields = [_column_fields(table, name, separator) for name in table.column_names]
        lines = pc.binary_join_element_wise(*fields, separator)
        file.write(("\n".join(lines.to_pylist()) + "\n").encode())

    return write


def _column_fields(table: pa.Table, name: str, separator: str) -> pa.Array:
    column = table[name].combine_chunks()
    if pa.types.is_dictionary(column.type):
        labels = pa.array(
            [None if v is None else str(v) for v in column.dictionary.to_pylist()], pa.string()
        )
        return _fields(labels, separator).take(column.indices).fill_null("")
    text = _spelled(column, name).fill_null("")
    is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    return text if is_number else _fields(text, separator)


def _spelled(column: pa.Array, name: str) -> pa.Array:
    if pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= _LONG:
        return as_text(column)
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"Column {name!r} holds {column.type}; write it to .parquet.") from None


def _fields(text: pa.Array, separator: str) -> pa.Array:
    """Text as CSV fields: quoted where it must be, and with an apostrophe before a formula."""
    runs = pc.and_not(*(pc.match_substring_regex(text, p) for p in (_FORMULA, _NUMBER)))
    text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    # A spreadsheet may split on a semicolon or a tab, whichever separator the file has.
    return pc.if_else(pc.match_substring_regex(text, f'[{separator};\t"\r\n]'), quoted, text)


@contextmanager
def _parquet(file: IO[bytes]) -> Iterator[Write]:
    writer = None

    def write(table: pa.Table) -> None:
        nonlocal writer
        table = pa.table(list(map(decoded, table.columns)), table.column_names)
        writer = writer or pq.ParquetWriter(file, table.schema)
        columns = list(map(_as_first_written, table.columns, writer.schema))
        writer.write_table(pa.table(columns, schema=writer.schema))

    try:
        yield write
    finally:
        if writer is not None:
            writer.close()


def _as_first_written(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """A later file's column in the first file's type, unless that would change it: 007 to 7."""
    if column.type == field.type:
        return column
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        cast = column.cast(field.type)
        if cast.null_count == len(cast) or as_text(cast.cast(column.type)).equals(as_text(column)):
            return cast
    raise InputError(
        f"The kept column {field.name!r} holds {field.type} in one file and {column.type} in "
        "another. Write to .csv."
    )


@contextmanager
def _workbook(file: IO[bytes], title: str) -> Iterator[Write]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # The library leaves its temporary files and its archive open when the disk is full.
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": folder}
        book = Workbook(packed := io.BytesIO(), settings)
        sheet, n_rows = book.add_worksheet(title), 0

        def write(table: pa.Table) -> None:
            nonlocal n_rows
            if n_rows + len(table) > MOST_SHEET_ROWS:
                raise InputError(f"A sheet holds {MOST_SHEET_ROWS:,} rows. Write .csv or .parquet.")
            columns = [_sheet_cells(decoded(table[name]), name) for name in table.column_names]
            if n_rows == 0:
                for place, kind in enumerate(table.schema.types):
                    if pa.types.is_integer(kind):  # Or else 12 digits are shown with an exponent.
                        sheet.set_column(place, place, 16, book.add_format({"num_format": "0"}))
                _write_row(sheet, 0, table.column_names)
            for n_rows, cells in enumerate(zip(*columns, strict=True), n_rows + 1):  # noqa: B020
                _write_row(sheet, n_rows, cells)

        try:
            yield write
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            with suppress(OSError):
                sheet.row_data_fh.close()
    file.write(packed.getvalue())


def _sheet_cells(column: pa.ChunkedArray, name: str) -> list[Any]:
    if pa.types.is_floating(column.type) or pa.types.is_boolean(column.type) or is_text(column):
        return column.to_pylist()
    if pa.types.is_integer(column.type):  # A sheet keeps 15 digits of a number.
        return [n if n is None or abs(n) < 10**15 else str(n) for n in column.to_pylist()]
    return _spelled(column, name).to_pylist()


def _write_row(sheet: Any, row: int, cells: Any) -> None:
    for place, cell in enumerate(cells):
        if (sheet.write_string if isinstance(cell, str) else sheet.write)(row, place, cell):
            raise InputError(
                f"Row {row:,} does not fit in a sheet's cells. Write .csv or .parquet."
            )
