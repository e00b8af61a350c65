"""Time fitting and prediction beside LightGBM's, and write docs/speed.md.

Run as `python -m benchmarks.speed FOLDER`, where FOLDER holds suite/. Memory is read from Linux.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from joblib import cpu_count
from sklearn.base import clone
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from benchmarks import common
from benchmarks.common import best_seconds, markdown_table
from benchmarks.contenders import CONTENDERS
from benchmarks.reading import reading_seconds
from upstartnet import UpstartClassifier

ON_SUITE = ["Upstart", "LightGBM", "XGBoost", "CART", "Committee", "Random forest"]
OPTIONS = {
    "Upstart, `max_terms=64`": UpstartClassifier(max_terms=64),
    'Upstart, `corrections="auto"`': UpstartClassifier(corrections="auto"),
}
MODELS = {name: contender.model for name, contender in CONTENDERS.items()} | OPTIONS
SINGLE_ROWS = 2000
TABLES = {
    "speed": common.speed_table,
    "5,000 rows, 2,000 columns": partial(
        make_classification, 6250, 2000, n_informative=20, random_state=0
    ),
    "50,000 rows, 100 classes": partial(
        make_classification, 62_500, 28, n_informative=14, n_classes=100,
        n_clusters_per_class=1, random_state=0,
    ),
}  # fmt: skip

PAGE = """
# Speed

Written by `python -m benchmarks.speed FOLDER`. Options not named are the defaults, and kernels are
compiled beforehand. Compare times within a table: another machine changes them all.
{machine}

## A large table

The speed table is `make_classification(1_000_000, 28, n_informative=14, n_clusters_per_class=4,
random_state=0)`. The first 800,000 rows train. `predict_proba` is timed on the other 200,000, and
`predict` on one NumPy row at a time. Predictions are the best of five runs, and fits of two,
except in the last three lines.

{large}

{ratios}

Extra memory is the process's peak during a fit, less what it held before. X takes {x_bytes:.0f} MB.

## The suite

One thread, fitting each of the 24 tables of [accuracy.md](accuracy.md) whole, the best of two.
Our times include reading the frame, choosing settings and pruning; the rivals get a ready matrix.

{suite}

The committee takes {committee:.2f} times as long as the random forest.

## Many columns, many classes

One thread, on tables from `make_classification`, tested on a quarter as many other rows.

{shapes}

Default LightGBM diverges with 100 classes, so its accuracy there says nothing of a tuned one.

## Reading a file

The speed table, as a CSV file of a million rows, is read and typed in {ours:.1f} s:
{over_pandas:.2f} times as long as `pandas.read_csv` takes, each with its default threads.
"""


@dataclass(frozen=True)
class Run:
    """One model on one table. Times are in seconds."""

    accuracy: float
    fit: float
    extra_bytes: int
    row_in_batch: float
    row_alone: float


def _run(name: str, table: str, threads: int, share: float, repeats: int) -> Run:
    X, y = TABLES[table]()
    model, cut = clone(MODELS[name]), len(y) * 4 // 5
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=threads)
    train, test = slice(int(share * cut)), slice(cut, None)
    with threadpool_limits(threads):
        clone(model).fit(X[:500, :28], y[:500] % 2).predict(X[:1, :28])
        common.forget_peak_bytes()
        before = common.peak_bytes()
        first = best_seconds(lambda: model.fit(X[train], y[train]))
        extra_bytes = common.peak_bytes() - before
        again = [best_seconds(lambda: model.fit(X[train], y[train])) for _ in range(repeats - 1)]
        rows = [row[None] for row in X[test][:SINGLE_ROWS]]
        return Run(
            model.score(X[test], y[test]),
            min([first, *again]),
            extra_bytes,
            best_seconds(lambda: model.predict_proba(X[test]), 5) / len(y[test]),
            best_seconds(lambda: list(map(model.predict, rows)), 5) / len(rows),
        )


def run(name: str, table: str, threads: int = 1, share: float = 1.0, repeats: int = 2) -> Run:
    """Measure in a new process, which has no freed memory to reuse."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        result = process.submit(_run, name, table, threads, share, repeats).result()
    print(name, table, threads, result, file=sys.stderr)
    return result


def large_table() -> dict[str, str]:
    cores = cpu_count()
    runs = {
        (name, threads): run(name, "speed", threads)
        for threads in (1, cores)
        for name in ("Upstart", "LightGBM", "XGBoost")
    }
    runs |= {(name, 1): run(name, "speed", repeats=1) for name in [*OPTIONS, "CART"]}
    ours, shared, theirs = runs["Upstart", 1], runs["Upstart", cores], runs["LightGBM", 1]
    tenth = run("Upstart", "speed", share=0.1)
    header = ["Model", "Threads", "Accuracy", "Fit, s", "Extra MB", "µs a row", "µs, one row"]
    rows = [
        [*key, f"{100 * each.accuracy:.1f}", f"{each.fit:.1f}", f"{each.extra_bytes / 1e6:,.0f}",
         f"{1e6 * each.row_in_batch:.2f}", f"{1e6 * each.row_alone:.0f}"]
        for key, each in runs.items()
    ]  # fmt: skip
    ratios = {
        "Fit time, over LightGBM's": ours.fit / theirs.fit,
        "Fit time, over that for a tenth of the rows": ours.fit / tenth.fit,
        "Rate of `predict_proba`, over LightGBM's": theirs.row_in_batch / ours.row_in_batch,
        "Rate of one-row `predict`, over LightGBM's": theirs.row_alone / ours.row_alone,
        f"Rate of fitting on {cores} threads, over one": ours.fit / shared.fit,
        f"Rate of `predict_proba` on {cores} threads, over one": (
            ours.row_in_batch / shared.row_in_batch
        ),
    }
    return {
        "large": markdown_table(header, rows),
        "ratios": markdown_table(
            ["Upstart", "Ratio"], [[name, f"{ratio:.2f}"] for name, ratio in ratios.items()]
        ),
    }


def suite_seconds(folder: Path) -> dict[str, float]:
    seconds = dict.fromkeys(ON_SUITE, 0.0)
    for path in sorted(folder.glob("*.csv")):
        frame, labels = common.read_table(path)
        y = np.unique(labels, return_inverse=True)[1]
        for name in ON_SUITE:
            contender = CONTENDERS[name]
            fit = partial(clone(contender.model).fit, contender.columns(frame), y)
            with threadpool_limits(1):
                seconds[name] += best_seconds(fit, 2)
    return seconds


def other_shapes() -> str:
    rows = []
    for table in list(TABLES)[1:]:
        runs = {name: run(name, table, repeats=1) for name in ("Upstart", "LightGBM")}
        rows += [
            [table, name, f"{100 * each.accuracy:.1f}", f"{each.fit:.1f}",
             f"{each.fit / runs['LightGBM'].fit:.2f}", f"{each.extra_bytes / 1e6:,.0f}"]
            for name, each in runs.items()
        ]  # fmt: skip
    header = ["Table", "Model", "Accuracy", "Fit, s", "Over LightGBM's", "Extra MB"]
    return markdown_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    seconds = suite_seconds(parser.parse_args().folder / "suite")
    print(seconds, file=sys.stderr)
    suite = [[name, f"{s:.1f}", f"{s / seconds['LightGBM']:.2f}"] for name, s in seconds.items()]
    ours, by_pandas = reading_seconds()
    page = PAGE.format(
        **large_table(),
        x_bytes=800_000 * 28 * 8 / 1e6,
        suite=markdown_table(["Model", "Seconds in all", "Over LightGBM's"], suite),
        committee=seconds["Committee"] / seconds["Random forest"],
        shapes=other_shapes(),
        ours=ours,
        over_pandas=ours / by_pandas,
        machine=common.machine("scikit-learn", "lightgbm", "xgboost-cpu"),
    )
    common.write_page("speed.md", page)


if __name__ == "__main__":
    main()
