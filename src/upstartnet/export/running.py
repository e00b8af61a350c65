"""Running an export on a table with the real tool."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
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

# Reads the doubles of each row, then its texts, each ended by a NUL; writes the answers.
_C_MAIN = """
#include <stdio.h>
int main(int count, char **paths)
{
    static const char is_text[] = {%(is_text)s};
    static char text[%(longest)d];
    static double given[sizeof is_text], answer[2 + %(n_classes)d];
    static %(real)s row[sizeof is_text], shares[%(n_classes)d];
    FILE *numbers = fopen(paths[1], "rb"), *texts = fopen(paths[2], "rb");
    FILE *answers = fopen(paths[count - 1], "wb");
    while (fread(given, sizeof given, 1, numbers)) {
        for (int column = 0; column < (int)sizeof is_text; column++) {
            row[column] = (%(real)s)given[column];
            if (!is_text[column]) continue;
            for (char *end = text; (*end = (char)getc(texts)) != 0; end++) continue;
            row[column] = %(prefix)s_level(column, text);
        }
        %(calls)s
        for (int k = 0; k < %(n_classes)d; k++) answer[2 + k] = (double)shares[k];
        fwrite(answer, sizeof answer, 1, answers);
    }
    return fclose(answers);
}
"""


class Answers(NamedTuple):
    predictions: list[Any]  # Labels, or a regression's numbers.
    probabilities: np.ndarray  # No columns for a regression.
    points: np.ndarray | None = None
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
    fitted, raw, prefix = plan.fitted, raw_columns(plan.fitted.schema, X), prefix.rstrip("_")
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
        "n_classes": plan.n_answers,
        "prefix": prefix,
        "real": precision,
        "calls": "\n        ".join(_c_calls(plan, prefix, precision)),
    }
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, file) for file in ("numbers", "texts", "answers")]
        matrix.tofile(files[0])
        files[1].write_bytes(b"".join(cell + b"\0" for cell in cells))
        flags = ["-Wdouble-promotion"] * (precision == "float")
        _run([compile_c(source + main, Path(name), *flags), *files])
        answers = np.fromfile(files[2]).reshape(n_rows, 2 + plan.n_answers)
    if fitted.is_regression:
        return Answers(answers[:, 0].tolist(), answers[:, :0])
    labels = fitted.classes[answers[:, 0].astype(np.int64)].tolist()
    return Answers(labels, answers[:, 2:], answers[:, 1] if fitted.scale else None)


def _c_calls(plan: Plan, prefix: str, precision: str) -> Iterator[str]:
    for index, column in enumerate(plan.fitted.schema.columns):
        if column.kind == "date" and precision == "float":
            date = f"{prefix}_date((int64_t)floor(given[{index}]))"
            yield f"if (!isnan(given[{index}])) row[{index}] = {date};"
    arguments = "row" if plan.fitted.is_regression else "row, shares"
    yield f"answer[0] = (double){prefix}_predict({arguments});"
    if plan.fitted.scale:
        yield f"answer[1] = (double){prefix}_points(row);"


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
    found = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    compiler = compiler_command(os.environ.get("CC", "")) or ([found] if found else [])
    if not compiler:
        raise InputError("Checking C needs a compiler. Install gcc or clang, or name one in CC.")
    (folder / "model.c").write_text(source, encoding="ascii")
    _run([*compiler, *C_FLAGS, *flags, folder / "model.c", "-o", folder / "model.out", "-lm"])
    return folder / "model.out"


def _run(command: list[Any]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"{command[0]} failed (status {done.returncode}): {done.stderr[:2000]}")


def answers_of(rows: list[tuple], has_points: bool = False, n_reasons: int = 0) -> Answers:
    """From a query's rows, without their kept columns."""
    cells = np.array(rows, object)
    answers, reasons = np.split(cells, [cells.shape[1] - n_reasons], axis=1)
    shares, points = answers[:, 1:].astype(np.float64), None
    if has_points:
        shares, points = shares[:, :-1], shares[:, -1]
    return Answers(answers[:, 0].tolist(), shares, points, reasons if n_reasons else None)
