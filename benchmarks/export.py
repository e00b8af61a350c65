"""The C export's size and rate, and each export's agreement with its model, for docs/speed.md."""

import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from lightgbm import LGBMClassifier

from benchmarks import tables
from benchmarks.pages import Data, Section, markdown, run
from benchmarks.timing import best_seconds, machine
from upstartnet import UpstartClassifier
from upstartnet.export import checking, planned, to_c, to_onnx, to_sql
from upstartnet.export.running import C_FLAGS, compile_c

CHECKED_ROWS, REPEATS = 1000, 3

# Prints the shortest time of some passes over the rows on standard input, and the sum of labels.
TIMER = """
#include <stdio.h>
#include <time.h>
static double rows[N_ROWS][UPSTART_N_COLUMNS], shares[N_ROWS][UPSTART_N_CLASSES];
int main(void)
{
    int (*volatile predict)(const double *, double *) = upstart_predict;
    double best = INFINITY;
    long labels = 0;
    if (fread(rows, sizeof rows, 1, stdin) != 1) return 1;
    for (int pass = 0; pass < REPEATS; pass++) {
        const clock_t start = clock();
        labels = 0;
        for (long row = 0; row < N_ROWS; row++) labels += predict(rows[row], shares[row]);
        best = fmin(best, (double)(clock() - start) / CLOCKS_PER_SEC);
    }
    return printf("%g %ld", best, labels) < 0;
}
"""


def _bytes_and_seconds(model: UpstartClassifier, X: np.ndarray) -> tuple[int, float]:
    source = to_c(model)
    with TemporaryDirectory() as name:
        compiled = compile_c(source, Path(name), "-c")
        sizes = subprocess.check_output(["size", compiled], text=True).splitlines()[1].split()
        timer = compile_c(source + TIMER, Path(name), f"-DN_ROWS={len(X)}", f"-DREPEATS={REPEATS}")
        seconds, labels = subprocess.check_output([timer], input=X.tobytes()).split()
    if int(labels) != model.predict(X).sum():
        raise RuntimeError("The timed program gave other labels than the model.")
    return int(sizes[3]), float(seconds)


def c(data: Data) -> Section:
    X, X_test, y, y_test = tables.speed_table(data.shrink)
    rival = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    rival_seconds = best_seconds(lambda: rival.predict_proba(X_test), REPEATS)
    measured = {"LightGBM": (rival, len(rival.booster_.model_to_string()), rival_seconds)}
    for setting, most in {"default": None, "`max_effects=24`": 24}.items():
        model = UpstartClassifier(max_effects=most).fit(X, y)
        name = f"C export, {setting} ({len(model.effects())} effects)"
        measured[name] = model, *_bytes_and_seconds(model, X_test)
    lines = [
        {
            "Model": name,
            "Accuracy": f"{model.score(X_test, y_test):.1%}",
            "Bytes": f"{n_bytes:,}",
            "ns a row": f"{1e9 * seconds / len(X_test):,.0f}",
            "Rate over LightGBM's": f"{rival_seconds / seconds:.1f}x",
        }
        for name, (model, n_bytes, seconds) in measured.items()
    ]
    return Section(
        "The C export",
        f"""On the speed table: processor time on one thread, the best of {REPEATS}. The export is
        called once a row, and LightGBM once for the whole batch. The export's bytes are its code
        and tables after `cc {" ".join(C_FLAGS)}`; LightGBM's are its text model file, without the
        library that runs it. {machine("lightgbm")}""",
        markdown(lines),
    )


def _checks(model: Any, X: Any) -> Iterator[tuple[str, checking.Agreement]]:
    plan = planned(model)
    yield "ONNX", checking.check_onnx(plan, X, to_onnx(model).SerializeToString())
    for precision in ("double", "float"):
        source = to_c(model, precision=precision)
        yield f"C, {precision}", checking.check_c(plan, X, source, precision=precision)
    for engine in ("SQLite", "DuckDB"):
        query = to_sql(model, "data", engine.lower())
        yield engine, checking.check_sql(plan, X, query, engine.lower(), pa.table(X))


def agreement(data: Data) -> Section:
    checks = defaultdict(list)
    for path in data.paths("real", "regression"):
        X = tables.split(path).X_test[:CHECKED_ROWS].reset_index(drop=True)
        for target, check in _checks(tables.fitted(path), X):
            checks[target].append(check)
    lines = [
        {
            "Export": target,
            "Models": len(done),
            "Rows": f"{sum(len(check.differences) for check in done):,}",
            "Rows that disagree": sum(len(check.faulty_rows) for check in done),
            "Largest difference": f"{max(check.differences.max() for check in done):.0e}",
        }
        for target, done in checks.items()
    ]
    return Section(
        "Exports agree with their models",
        f"""The default model of each [real table](real-tables.md), on up to {CHECKED_ROWS:,} test
        rows, as [`--check`](export.md#checking-an-export) compares them. A difference is in a
        probability or, relatively, in a regression's number. The tests cover the other kinds of
        model, PostgreSQL and Spark. {machine("onnxruntime", "duckdb")}""",
        markdown(lines),
    )


if __name__ == "__main__":
    run("speed.md", c, agreement)
