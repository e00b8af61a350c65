"""The time and memory of fitting and scoring, for docs/speed.md."""

import compileall
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from lightgbm import LGBMClassifier, LGBMRegressor
from pyarrow import csv
from sklearn.base import clone

import upstartnet
from benchmarks import tables
from benchmarks.pages import Data, Section, markdown, run
from benchmarks.tables import ALL_CLASSES, NUMBERS, Split
from benchmarks.timing import best_seconds, forget_peak_bytes, machine, peak_bytes
from upstartnet import UpstartClassifier
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles

SCORED_ROWS, SINGLE_ROWS, WARMING_ROWS = 20_000, 300, 5000
MOST_PROBABILITIES = 400_000  # In a test batch: with many classes, LightGBM scores very slowly.
wall_seconds = partial(best_seconds, clock=time.perf_counter)


def _with_categories(rows: Split) -> Split:
    """As LightGBM takes it: plain names, and text as categories."""
    both = pd.concat([rows.X, rows.X_test]).set_axis(range(rows.X.shape[1]), axis=1)
    both = both.apply(
        lambda cells: cells.astype(float if cells.dtype.kind in "biuf" else "category")
    )
    return rows._replace(X=both[: len(rows.y)], X_test=both[len(rows.y) :])


def _fit_and_scoring_seconds(model: Any, rows: Split) -> tuple[float, float]:
    fit = best_seconds(lambda: model.fit(rows.X, rows.y), 2)
    many = rows.X_test.iloc[np.arange(SCORED_ROWS) % len(rows.X_test)]
    return fit, best_seconds(lambda: tables.answers(model, many), 3)


def frames(data: Data) -> Section:
    lines = []
    for path in data.paths("real", "regression"):
        rows = tables.split(path)
        rival = (LGBMRegressor if rows.kind == NUMBERS else LGBMClassifier)(n_jobs=1, verbose=-1)
        ours = _fit_and_scoring_seconds(rows.upstart(), rows)
        theirs = _fit_and_scoring_seconds(rival, _with_categories(rows))
        lines.append((path.stem, rows.kind, *ours, *theirs))
    names = ["table", "kind", "fit", "scoring", "rival_fit", "rival_scoring"]
    times = pd.DataFrame(lines, columns=names).eval("rate = rival_scoring / scoring")
    overall = markdown(
        {
            "Label": kind,
            "Total fit time, over default LightGBM's": f"{x.fit.sum() / x.rival_fit.sum():.1f}x",
            "Median scoring rate, over default LightGBM's": f"{x.rate.median():.0f}x",
        }
        for kind, x in tables.by_kind(times).items()
        if kind in (ALL_CLASSES, NUMBERS)
    )
    by_table = markdown(
        {
            "Table": f"`{line.table}`",
            "Fit, s": f"{line.fit:.2f}",
            "LightGBM's fit": f"{line.rival_fit:.2f}",
            "Scoring, µs a row": f"{1e6 * line.scoring / SCORED_ROWS:.2f}",
            "LightGBM's scoring": f"{1e6 * line.rival_scoring / SCORED_ROWS:.2f}",
        }
        for line in times.itertuples()
    )
    return Section(
        "Real tables, from a frame",
        f"""Processor time on one thread, from a pandas frame of each [real table](real-tables.md):
        the best of two fits, and of three scorings of {SCORED_ROWS:,} rows. LightGBM's frame
        already has its text as categories. {machine("pandas", "lightgbm")}""",
        overall,
        by_table,
        headline=["A fit needs no tuning. On one thread, from a pandas frame:", overall],
    )


@dataclass(frozen=True)
class Run:
    """One model on one generated table. Times are in seconds."""

    accuracy: float
    fit: float
    extra_bytes: int
    row_in_batch: float
    row_alone: float

    def cells(self) -> dict[str, str]:
        return {
            "Accuracy": f"{self.accuracy:.1%}",
            "Fit, s": f"{self.fit:.1f}",
            "Extra MB": f"{self.extra_bytes / 1e6:,.0f}",
            "µs a row": f"{1e6 * self.row_in_batch:.2f}",
            "µs, one row": f"{1e6 * self.row_alone:.0f}",
        }


def _run_here(model: Any, make: Callable[[], Split]) -> Run:
    X, X_test, y, y_test = make()
    batch = slice(MOST_PROBABILITIES // (y.max() + 1))
    X_test, y_test = X_test[batch], y_test[batch]
    # A small fit of the same kind loads the kernels.
    few = slice(min(WARMING_ROWS, len(y) // 4))
    clone(model).fit(X[few, :28], y[few].clip(max=2)).predict(X[:SCORED_ROWS, :28])
    forget_peak_bytes()
    before = peak_bytes()
    fit = wall_seconds(lambda: model.fit(X, y))
    extra_bytes = peak_bytes() - before
    singles = [row[None] for row in X_test[:SINGLE_ROWS]]
    return Run(
        model.score(X_test, y_test),
        fit,
        extra_bytes,
        wall_seconds(lambda: model.predict_proba(X_test), 3) / len(X_test),
        wall_seconds(lambda: list(map(model.predict, singles)), 3) / len(singles),
    )


def _run(model: Any, make: Callable[[], Split]) -> Run:
    """In a new process, which has no freed memory to reuse."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run_here, model, make).result()


def _beside_lightgbm(make: Callable[[], Split]) -> dict[str, Run]:
    return {
        "upstartnet": _run(UpstartClassifier(), make),
        "LightGBM": _run(LGBMClassifier(n_jobs=1, verbose=-1), make),
    }


def _compared(runs: dict[str, Run]) -> tuple[str, str]:
    ours, theirs = runs["upstartnet"], runs["LightGBM"]
    return (
        markdown({"Model": name, **measured.cells()} for name, measured in runs.items()),
        f"""On one thread, our fit takes {ours.fit / theirs.fit:.2f} times as long as LightGBM's. We
        score a batch {theirs.row_in_batch / ours.row_in_batch:.0f} times as fast, and one row
        {theirs.row_alone / ours.row_alone:.0f} times. {machine("lightgbm")}""",
    )


def large(data: Data) -> Section:
    make = partial(tables.speed_table, data.shrink)
    runs = _beside_lightgbm(make)
    runs["upstartnet, two threads"] = shared = _run(UpstartClassifier(n_jobs=2), make)
    runs["upstartnet, corrections"] = _run(UpstartClassifier(corrections="auto"), make)
    alone = runs["upstartnet"]
    return Section(
        "The speed table",
        """Wall-clock time of one fit; then the best of three for `predict_proba` on the test rows,
        and for `predict` on one NumPy row at a time.""",
        *_compared(runs),
        f"""Two threads fit {alone.fit / shared.fit:.2f} times as fast as one, and score a batch
        {alone.row_in_batch / shared.row_in_batch:.2f} times as fast.""",
    )


def classes(data: Data) -> Section:
    shape = {"n_informative": 14, "n_classes": 100, "n_clusters_per_class": 1}
    make = partial(tables.generated, 62_500 // data.shrink, 28, **shape)
    return Section(
        "100 classes",
        """50,000 training rows by 28 columns from `make_classification`, and 4,000 to test. Default
        LightGBM diverges here, so its accuracy says nothing of a tuned one.""",
        *_compared(_beside_lightgbm(make)),
    )


def columns(data: Data) -> Section:
    make = partial(tables.generated, 6250 // data.shrink, 2000 // data.shrink, n_informative=20)
    return Section(
        "2,000 columns",
        "5,000 training rows from `make_classification`, in which 20 columns are informative.",
        *_compared(_beside_lightgbm(make)),
    )


def reading(data: Data) -> Section:
    X, _, y, _ = tables.speed_table(data.shrink)
    with TemporaryDirectory() as folder:
        path = Path(folder, "speed.csv")
        csv.write_csv(pa.table(pd.DataFrame(X).add_prefix("x").assign(label=y)), path)
        read = partial(read_training_table, str(path), ReadOptions(), Roles("label"))
        ours = wall_seconds(read, 2)
        theirs = wall_seconds(lambda: pd.read_csv(path), 2)
    return Section(
        "Reading a file",
        f"""The speed table's {len(y):,} training rows, as CSV, are read and typed in {ours:.1f} s.
        That is {ours / theirs:.1f} times as long as `pandas.read_csv` takes, each with its default
        threads. {machine("pandas", "pyarrow")}""",
    )


def _seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _process_seconds(arguments: list[object], cache: Path) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    before = _seconds_of_children()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return _seconds_of_children() - before


def startup(data: Data) -> Section:
    compileall.compile_dir(Path(upstartnet.__file__).parent, quiet=1)  # As pip does.
    table = pd.read_parquet(data.folder / "real" / "telco_churn.parquet")
    with TemporaryDirectory() as name:
        file, model = Path(name, "table.csv"), Path(name, "model.upstart")
        table.to_csv(file, index=False)
        fit = ["-m", "upstartnet", "fit", file, "--target", "class", "--output", model]
        processes = {  # With the cache that each uses, and how often it is run.
            "`import sklearn.tree, pandas`": (["-c", "import sklearn.tree, pandas"], "none", 3),
            "`--help`": (["-m", "upstartnet", "--help"], "none", 3),
            "`fit`, empty cache": (fit, "fit", 1),
            "`fit`, warm cache": (fit, "fit", 2),
            "`predict`, empty cache": (["-m", "upstartnet", "predict", model, file], "predict", 1),
        }
        seconds = {
            process: min(_process_seconds(arguments, Path(name, cache)) for _ in range(repeats))
            for process, (arguments, cache, repeats) in processes.items()
        }
    imports = next(iter(seconds.values()))
    return Section(
        "A cold start",
        f"""Processor time of fresh processes, on the {len(table):,} rows of `telco_churn` as CSV.
        [Deploying](export.md#start-up) describes the cache. {machine("scikit-learn", "pandas")}""",
        markdown(
            {"Process": process, "Seconds": f"{s:.2f}", "Over the imports": f"{s / imports:.1f}"}
            for process, s in seconds.items()
        ),
    )


if __name__ == "__main__":
    run("speed.md", frames, large, classes, columns, reading, startup)
