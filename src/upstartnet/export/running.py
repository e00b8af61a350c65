"""Running an export on a table with the real tool, to compare it with the model."""

import os
import shlex
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.export.plan import plan_of
from upstartnet.extras import require
from upstartnet.fitted import Fitted, fitted_of
from upstartnet.table.cells import distinct_values, level_of
from upstartnet.table.column import Column
from upstartnet.table.schema import Schema
from upstartnet.table.sources import as_table

TOLERANCE = 1e-9
C_FLAGS = ("-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic")

# For each column: text with None for a gap, or doubles with NaN.
RawColumns = dict[Column, np.ndarray]

# Reads the doubles of each row, then its texts, each ended by a NUL; writes the answers.
_C_MAIN = """
#include <stdio.h>
int main(int count, char **paths)
{
    static const char is_text[] = {%(is_text)s};
    static char text[%(longest)d];
    static double row[sizeof is_text], answer[1 + %(n_classes)d];
    FILE *numbers = fopen(paths[1], "rb"), *texts = fopen(paths[2], "rb");
    FILE *answers = fopen(paths[count - 1], "wb");
    while (fread(row, sizeof row, 1, numbers)) {
        for (int column = 0; column < (int)sizeof is_text; column++) {
            if (!is_text[column]) continue;
            for (char *end = text; (*end = (char)getc(texts)) != 0; end++) continue;
            row[column] = %(prefix)s_level(column, text);
        }
        answer[0] = %(prefix)s_predict(row, answer + 1);
        fwrite(answer, sizeof answer, 1, answers);
    }
    return fclose(answers);
}
"""


class Answers(NamedTuple):
    labels: list[Any]
    probabilities: np.ndarray


@dataclass(frozen=True)
class Agreement:
    expected: Answers
    given: Answers
    differences: np.ndarray  # Each row's largest, between probabilities.
    faulty_rows: np.ndarray  # Those with another label, or a difference above the tolerance.


def check_export(
    model: Any,
    X: Any,
    target: str,
    written: bytes,
    table: str = "data",
    keep: Sequence[str] = (),
    prefix: str = "upstart",
) -> Agreement:
    """Run what was `written` for "onnx", "c", "sqlite" or "duckdb" on `X`."""
    fitted = fitted_of(model, "exported")
    raw = raw_columns(fitted.schema, X)
    if len(X) == 0:
        raise InputError("There are no rows to check the export on. Give a table with some.")
    if target == "onnx":
        return _compare(fitted, X, run_onnx(written, raw))
    if target == "c":
        return _compare(fitted, X, run_c(written.decode(), fitted, raw, prefix))
    rows = sql_table(fitted, raw)
    present = {name.encode().lower() for name in rows.column_names}  # As the engines fold them.
    for name in keep:
        if name.encode().lower() not in present:
            rows = rows.append_column(name, pa.nulls(len(rows), pa.string()))
    return _compare(fitted, X, run_sql(written.decode(), target, table, rows, len(keep)))


def _compare(fitted: Fitted, X: Any, given: Answers) -> Agreement:
    shares = fitted.probabilities(fitted.schema.encode(X))
    expected = Answers(fitted.classes[shares.argmax(axis=1)].tolist(), shares)
    differences = np.abs(shares - given.probabilities).max(axis=1)
    relabelled = [a != b for a, b in zip(expected.labels, given.labels, strict=True)]
    faulty = np.flatnonzero(np.array(relabelled, bool) | ~(differences <= TOLERANCE))
    return Agreement(expected, given, differences, faulty)


def raw_columns(schema: Schema, X: Any) -> RawColumns:
    """The values of `X`, with each level as a value for the export to match."""
    table, matrix, raw = as_table(X), schema.encode(X), {}
    names = [str(label) for label in table.labels]
    for index, column in enumerate(schema.columns):
        if column.kind == "category":
            place = names.index(column.name) if schema.named else index
            raw[column] = _raw_levels(column, table.cells(place), matrix[:, index])
        else:
            raw[column] = np.zeros(len(matrix)) if column.kind == "ignored" else matrix[:, index]
    return raw


def _raw_levels(column: Column, cells: Any, codes: np.ndarray) -> np.ndarray:
    if column.holds == "text":
        places, values = distinct_values(cells)
        texts = [value if isinstance(value, str) else level_of(value) for value in values]
        return np.array([*texts, None], object)[places]
    unseen = min(set(range(len(column.levels) + 1)) - set(column.level_values))
    numbers = np.array([*column.level_values, unseen, np.nan])
    return numbers[np.where(np.isnan(codes), -1, codes).astype(np.int64)]


def run_onnx(written: bytes, raw: RawColumns) -> Answers:
    runtime = require("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(written, options, ["CPUExecutionProvider"])
    by_name = {column.name: _without_nulls(values) for column, values in raw.items()}
    feed = {given.name: by_name[given.name][:, None] for given in session.get_inputs()}
    labels, probabilities = session.run(["label", "probabilities"], feed)
    return Answers(labels.tolist(), probabilities)


def _without_nulls(values: np.ndarray) -> np.ndarray:
    return np.array([v or "" for v in values], object) if values.dtype == object else values


def run_c(source: str, fitted: Fitted, raw: RawColumns, prefix: str = "upstart") -> Answers:
    columns, n_rows = fitted.schema.columns, len(next(iter(raw.values())))
    matrix, texts = np.zeros((n_rows, len(columns))), {}
    for index, column in enumerate(columns):
        if column.kind == "category":
            texts[index] = [_c_text(value) for value in raw[column].tolist()]
        else:
            matrix[:, index] = raw[column]
    cells = [cell for row in zip(*texts.values(), strict=True) for cell in row]
    main = _C_MAIN % {
        "is_text": ", ".join(str(int(index in texts)) for index in range(len(columns))),
        "longest": max(map(len, cells), default=0) + 1,
        "n_classes": len(fitted.classes),
        "prefix": prefix.rstrip("_"),
    }
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, file) for file in ("numbers", "texts", "answers")]
        matrix.tofile(files[0])
        files[1].write_bytes(b"".join(cell + b"\0" for cell in cells))
        _run([compile_c(source + main, Path(name)), *files])
        answers = np.fromfile(files[2]).reshape(n_rows, 1 + len(fitted.classes))
    return Answers(fitted.classes[answers[:, 0].astype(np.int64)].tolist(), answers[:, 1:])


def _c_text(value: str | float | None) -> bytes:
    if isinstance(value, float):
        value = "" if np.isnan(value) else level_of(value)
    return (value or "").replace("\0", "\1").encode()


def compile_c(source: str, folder: Path, *flags: str) -> Path:
    """Build `source` in `folder` with the compiler named by CC, or else the system's."""
    found = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    compiler = shlex.split(os.environ.get("CC", "")) or ([found] if found else [])
    if not compiler:
        raise InputError("Checking C needs a compiler. Install gcc or clang, or name one in CC.")
    (folder / "model.c").write_text(source, encoding="ascii")
    _run([*compiler, *C_FLAGS, *flags, folder / "model.c", "-o", folder / "model.out", "-lm"])
    return folder / "model.out"


def _run(command: list[Any]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"{command[0]} failed (status {done.returncode}): {done.stderr[:2000]}")


def sql_table(fitted: Fitted, raw: RawColumns) -> pa.Table:
    """The columns that the model reads as a database would hold them, with dates as ISO text."""
    arrays = {}
    for index in plan_of(fitted).columns or [0]:
        column = fitted.schema.columns[index]
        values = raw[column]
        array = pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
        if column.kind == "date":
            ticks = pa.array(np.round(values * 1e6), from_pandas=True).cast(pa.int64())
            array = ticks.cast(pa.timestamp("us")).cast(pa.string())
        is_truth = column.kind == "category" and column.holds == "booleans"
        arrays[column.name] = array.cast(pa.bool_()) if is_truth else array
    return pa.table(arrays)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def run_sql(query: str, dialect: str, name: str, table: pa.Table, n_kept: int = 0) -> Answers:
    """Run a query in an embedded engine, on `table` under `name`."""
    engine = require("duckdb", "sql") if dialect == "duckdb" else sqlite3
    try:
        with closing(engine.connect(":memory:")) as database:
            if dialect == "duckdb":
                database.execute("SET threads = 1")  # Each thread would take buffers of its own.
                database.register(name, table)
            else:
                _fill_sqlite(database, name, table)
            return answers_of(database.execute(query).fetchall(), n_kept)
    except engine.Error as error:
        raise InputError(f"{dialect} could not run the query: {str(error)[:500]}") from error


def _fill_sqlite(database: sqlite3.Connection, name: str, table: pa.Table) -> None:
    names, marks = ", ".join(map(quoted, table.column_names)), ", ".join("?" * table.num_columns)
    database.execute(f"CREATE TABLE {quoted(name)} ({names})")
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    database.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", rows)


def answers_of(rows: list[tuple], n_kept: int = 0) -> Answers:
    probabilities = np.array([row[n_kept + 1 :] for row in rows], np.float64)
    return Answers([row[n_kept] for row in rows], probabilities)
