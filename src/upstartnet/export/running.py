"""Running an export on a table with the real tool."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from ctypes import CDLL, CFUNCTYPE, c_char_p, c_double, c_float, c_int, c_int64, c_long, c_void_p
from math import floor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from upstartnet.errors import InputError
from upstartnet.export.plan import Plan
from upstartnet.extras import require
from upstartnet.table.cells import distinct_values, level_of
from upstartnet.table.column import Column
from upstartnet.table.schema import Schema
from upstartnet.table.sources import as_table

C_FLAGS = ("-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-pedantic")

# For each column: text with None for a gap, or doubles with NaN.
RawColumns = dict[Column, np.ndarray]


class Answers(NamedTuple):
    predictions: list[Any]  # Labels, or a regression's numbers.
    probabilities: np.ndarray  # No columns for a regression.
    points: np.ndarray | list[int] | None = None
    reasons: np.ndarray | None = None  # (rows, ranks).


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


def run_onnx(written: bytes, plan: Plan, X: Any) -> Answers:
    runtime, raw = require("onnxruntime", "onnx"), raw_columns(plan.fitted.schema, X)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(written, options, ["CPUExecutionProvider"])
    by_name = {c.name: np.where(v, v, "") if v.dtype == object else v for c, v in raw.items()}
    feed = {given.name: by_name[given.name][:, None] for given in session.get_inputs()}
    predictions, *others = session.run(None, feed)
    return Answers(predictions.tolist(), *(others or [np.zeros((len(predictions), 0))]))


def run_c(source: str, plan: Plan, X: Any, prefix: str, precision: str) -> Answers:
    fitted, real = plan.fitted, c_float if precision == "float" else c_double
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        flags = ["-shared", "-fPIC", *["-Wdouble-promotion"] * (precision == "float")]
        library = CDLL(str(compile_c(source, Path(folder), *flags)))

    def function(name: str, result: Any, *parameters: Any) -> Callable:
        return CFUNCTYPE(result, *parameters)((f"{prefix.rstrip('_')}_{name}", library))

    columns = []
    for index, (column, cells) in enumerate(raw_columns(fitted.schema, X).items()):
        if column.kind == "category":
            level = function("level", real, c_int, c_char_p)
            cells = np.array([level(index, _c_text(cell)) for cell in cells.tolist()])
        elif column.kind == "date" and precision == "float":
            date = function("date", real, c_int64)
            cells = np.array([cell if np.isnan(cell) else date(floor(cell)) for cell in cells])
        columns.append(cells)
    matrix = np.column_stack(columns).astype(real, order="C")
    shares = np.zeros((len(matrix), len(fitted.classes)), real)
    rows = [row.ctypes.data for row in matrix]
    if fitted.is_regression:
        return Answers(list(map(function("predict", real, c_void_p), rows)), shares)
    predict = function("predict", c_int, c_void_p, c_void_p)
    answered = list(map(predict, rows, (row.ctypes.data for row in shares)))
    points = list(map(function("points", c_long, c_void_p), rows)) if fitted.scale else None
    return Answers(fitted.classes[answered].tolist(), shares, points)


def _c_text(value: str | float | None) -> bytes:
    if isinstance(value, float):
        value = "" if np.isnan(value) else level_of(value)
    return (value or "").replace("\0", "\1").encode()


def compiler_command(line: str) -> list[str]:
    """The words of CC. A backslash is part of a path, and a whole path may have spaces."""
    if shutil.which(line):
        return [line]
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    return list(words)


def compile_c(source: str, folder: Path, *flags: str) -> Path:
    """Build `source` in `folder` with the compiler named by CC, or else the system's."""
    usual = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    compiler = compiler_command(os.environ.get("CC", "")) or ([usual] if usual else [])
    if not compiler:
        raise InputError("Checking C needs a compiler. Install gcc or clang, or name one in CC.")
    (folder / "model.c").write_text(source, encoding="ascii")
    files = [str(folder / "model.c"), "-o", str(folder / "model.out")]
    command = [*compiler, *C_FLAGS, *flags, *files, "-lm"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"{command[0]} failed (status {done.returncode}): {done.stderr[:2000]}")
    return folder / "model.out"


def answers_of(rows: list[tuple], has_points: bool = False, n_reasons: int = 0) -> Answers:
    """From a query's rows, without their kept columns."""
    cells = np.array(rows, object)
    answers, reasons = np.split(cells, [cells.shape[1] - n_reasons], axis=1)
    shares, points = answers[:, 1:].astype(np.float64), None
    if has_points:
        shares, points = shares[:, :-1], shares[:, -1]
    return Answers(answers[:, 0].tolist(), shares, points, reasons if n_reasons else None)
