"""The C export's size and rate beside LightGBM's, and each export's agreement with its model.

Usage: python -m benchmarks.export DATA_FOLDER
"""

import argparse
import subprocess
import tempfile
import time
import timeit
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.common import machine, markdown_table, speed_table, write_page
from upstartnet import UpstartClassifier, UpstartForestClassifier
from upstartnet.errors import InputError
from upstartnet.export import checking, planned, to_c, to_onnx, to_sql
from upstartnet.export.running import C_FLAGS, compile_c
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles

TARGETS = ("ONNX", "C", "SQLite", "DuckDB")
SETTINGS = [{}, {"max_terms": 64}, {"max_terms": 24, "max_nodes": 30}]
MOST_COMMITTEE_ROWS = 1000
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
        name = f"C export, {named} ({model.n_weights_:,} weights)"
        rows.append(row(name, model, *measure_c(model, X_test)))
    header = ["Model", "Accuracy (%)", "Bytes", "Times smaller", "ns a row", "Times faster"]
    return f"""{markdown_table(header, rows)}

The models train on {n_train:,} rows of the speed table (`make_classification`, 28 columns, two
classes) and score {len(X_test):,} others on one thread; processor time, best of {REPEATS}.

The export's bytes are its code and tables, as `size` counts them after
`cc {" ".join(C_FLAGS)}`.
LightGBM's are its text model file, without the library that runs it.
The export is called once a row, and LightGBM once for the whole batch."""


def tables(folder: Path) -> Iterator[tuple[Path, str | None, ReadOptions]]:
    for path in sorted((folder / "suite").glob("*.csv")):
        yield path, "class", ReadOptions()
    for entry in pd.read_csv(folder / "raw" / "manifest.csv").itertuples():
        headless = "no header" in entry.target
        target = "last" if headless else None if " " in entry.target else entry.target
        yield folder / "raw" / entry.file, target, ReadOptions(header=not headless)


def agreements(model: Any, X: Any) -> Iterator[checking.Agreement]:
    plan = planned(model)
    yield checking.check_onnx(plan, X, to_onnx(model).SerializeToString())
    yield checking.check_c(plan, X, to_c(model))
    for dialect in ("sqlite", "duckdb"):
        yield checking.check_sql(plan, X, to_sql(model, "data", dialect), dialect)


def agreement_rows(folder: Path, most_tables: int | None) -> Iterator[list[object]]:
    for path, target, options in list(tables(folder))[:most_tables]:
        name = f"{path.parent.name}/{path.name}"
        try:
            table = read_training_table(str(path), options, Roles(target))
        except InputError:
            yield [name, "", "malformed file, refused", *[""] * len(TARGETS)]
            continue
        models = {"network": UpstartClassifier()}
        if len(table.labels) <= MOST_COMMITTEE_ROWS:
            models["committee"] = UpstartForestClassifier()
        for kind, model in models.items():
            model.fit(table.features, table.labels)
            checks = agreements(model, table.features)
            cells = [f"{len(c.faulty_rows)} ({c.differences.max():.0e})" for c in checks]
            print(name, kind, *cells, flush=True)
            yield [name, f"{len(table.labels):,}", kind, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=800_000, help="rows of the speed table")
    parser.add_argument("--tables", type=int, help="check only so many tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # The readers' notes on awkward files.
    header = ["Table", "Rows", "Model", *TARGETS]
    page = f"""
# Exports, measured

Written by `python -m benchmarks.export DATA_FOLDER`.
{machine("lightgbm", "onnxruntime", "duckdb")}

## Size and rate of the C export

{size_and_rate(min(arguments.rows, 800_000))}

## Agreement

Each default model is fitted on a whole table, exported, and run on every row as by `--check`;
the committee only on tables of up to {MOST_COMMITTEE_ROWS:,} rows. A cell counts the rows
with another label or a probability more than 1e-9 away, then gives the largest difference.
PostgreSQL needs a server, so the tests cover it, on a sample of these tables.

{markdown_table(header, agreement_rows(arguments.folder, arguments.tables))}
"""
    write_page("export-results.md", page)


if __name__ == "__main__":
    main()
