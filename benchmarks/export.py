"""The C export's size and rate beside LightGBM's, and each export's agreement with its model.

Usage: python -m benchmarks.export DATA_FOLDER [--rows N] [--tables N]
"""

import argparse
import subprocess
import tempfile
import time
import timeit
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.common import machine, markdown_table, speed_table, write_page
from upstartnet import UpstartClassifier, UpstartForestClassifier, UpstartRegressor
from upstartnet.export import checking, planned, to_c, to_onnx, to_sql
from upstartnet.export.running import C_FLAGS, compile_c

TARGETS = ("ONNX", "C", "C, float", "SQLite", "DuckDB")
SETTINGS = [{}, {"max_effects": 24}]
MOST_ROWS = 2000
REPEATS = 5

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


def measure_c(model: UpstartClassifier, X: np.ndarray) -> tuple[int, float]:
    """The bytes of the compiled code and tables, and the seconds to score X."""
    source = to_c(model)
    with tempfile.TemporaryDirectory() as name:
        compiled = compile_c(source, Path(name), "-c")
        sizes = subprocess.check_output(["size", compiled], text=True).splitlines()[1].split()
        timer = compile_c(source + TIMER, Path(name), f"-DN_ROWS={len(X)}", f"-DREPEATS={REPEATS}")
        seconds, labels = subprocess.check_output([timer], input=X.tobytes()).split()
    if int(labels) != model.predict(X).sum():
        raise RuntimeError("The timed program gave other labels than the model.")
    return int(sizes[3]), float(seconds)


def size_and_rate(n_train: int) -> str:
    X, y = speed_table()
    train, X_test, y_test = (X[:n_train], y[:n_train]), X[800_000:], y[800_000:]

    def row(name: str, model: Any, size: int, seconds: float) -> list[str]:
        accuracy, rate = 100 * model.score(X_test, y_test), seconds / len(X_test) * 1e9
        smaller, faster = f"{rival_bytes / size:.1f}", f"{rival_seconds / seconds:.1f}"
        return [name, f"{accuracy:.1f}", f"{size:,}", smaller, f"{rate:,.0f}", faster]

    rival = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(*train)
    rival_bytes = len(rival.booster_.model_to_string())
    timer = timeit.Timer(lambda: rival.predict_proba(X_test), timer=time.process_time)
    rival_seconds = min(timer.repeat(REPEATS, 1))
    rows = [row("LightGBM, default", rival, rival_bytes, rival_seconds)]
    for settings in SETTINGS:
        model = UpstartClassifier(**settings).fit(*train)
        named = ", ".join(f"`{name}={value}`" for name, value in settings.items()) or "default"
        name = f"C export, {named} ({len(model.effects())} effects)"
        rows.append(row(name, model, *measure_c(model, X_test)))
        print(*rows[-1], sep="; ", flush=True)
    header = ["Model", "Accuracy (%)", "Bytes", "Times smaller", "ns a row", "Times faster"]
    return f"""{markdown_table(header, rows)}

The models train on {n_train:,} rows of the speed table (`make_classification`, 28 columns, two
classes) and score {len(X_test):,} others on one thread; processor time, best of {REPEATS}.

The export's bytes are its code and tables, as `size` counts them after
`cc {" ".join(C_FLAGS)}`.
LightGBM's are its text model file, without the library that runs it.
The export is called once a row, and LightGBM once for the whole batch."""


def fitted_models(folder: Path, most_tables: int | None) -> Iterator[tuple[str, Any, pd.DataFrame]]:
    """Each kind of model on each table that suits it, with the rows to check it on."""
    for kind, target in (("real", "class"), ("regression", "target")):
        for path in sorted((folder / kind).glob("*.parquet"))[:most_tables]:
            X = pd.read_parquet(path).sample(frac=1, random_state=0)[: 2 * MOST_ROWS]
            y, seen = X.pop(target), min(len(X) // 2, MOST_ROWS)
            if kind == "regression":
                models = {"regressor": UpstartRegressor()}
                models["regressor with corrections"] = UpstartRegressor(corrections=20)
            else:
                models = {"classifier": UpstartClassifier()}
                models["classifier with corrections"] = UpstartClassifier(corrections=20)
                models["committee"] = UpstartForestClassifier(5, max_depth=8)
                if y[:seen].nunique() == 2:
                    models["scorecard"] = UpstartClassifier("scorecard", positive=max(y[:seen]))
            for name, model in models.items():
                print(path.name, name, flush=True)
                yield name, model.fit(X[:seen], y[:seen]), X


def agreements(model: Any, X: Any) -> Iterator[checking.Agreement]:
    plan = planned(model)
    yield checking.check_onnx(plan, X, to_onnx(model).SerializeToString())
    for precision in ("double", "float"):
        yield checking.check_c(plan, X, to_c(model, precision=precision), precision=precision)
    for dialect in ("sqlite", "duckdb"):
        yield checking.check_sql(plan, X, to_sql(model, "data", dialect), dialect, pa.table(X))


def agreement_rows(folder: Path, most_tables: int | None) -> Iterator[list[object]]:
    by_kind = defaultdict(list)
    for name, model, X in fitted_models(folder, most_tables):
        by_kind[name].append(list(agreements(model, X)))
    for name, tables in by_kind.items():
        cells = [
            f"{sum(len(check.faulty_rows) for check in checks):,} "
            f"({max(check.differences.max() for check in checks):.0e})"
            for checks in zip(*tables, strict=True)
        ]
        yield [name, len(tables), f"{sum(len(t[0].differences) for t in tables):,}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=800_000, help="rows of the speed table")
    parser.add_argument("--tables", type=int, help="check only so many tables of each folder")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # Notes on the tables' columns.
    some = f" --tables {arguments.tables}" if arguments.tables else ""
    header = ["Model", "Tables", "Rows", *TARGETS]
    page = f"""
# Exports, measured

Written by `python -m benchmarks.export DATA_FOLDER{some}`.
{machine("lightgbm", "onnxruntime", "duckdb")}

## Size and rate of the C export

{size_and_rate(min(arguments.rows, 800_000))}

## Agreement

Each model is fitted on up to {MOST_ROWS:,} rows of tables in `real/` or `regression/`,
and its export is run on those and as many others. There are 20 corrections, and a committee has
five networks. A cell counts the rows that [disagree](export.md#checking-an-export), then gives the
largest difference in a probability or, relatively, in a regression's number.
PostgreSQL and Spark are covered by the tests.

{markdown_table(header, agreement_rows(arguments.folder, arguments.tables))}
"""
    write_page("export-results.md", page)


if __name__ == "__main__":
    main()
