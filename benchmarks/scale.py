"""Training on Dask and scoring a large file, for docs/speed.md. It writes 2 GB of Parquet."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil

from benchmarks.pages import Data, Section, markdown, run
from benchmarks.tables import speed_table
from benchmarks.timing import machine, peak_bytes
from upstartnet import UpstartClassifier
from upstartnet.cli.cluster import local_client
from upstartnet.dask import DaskUpstartClassifier

N_FILES, N_COPIES = 8, 10  # The training rows fill so many files, and are repeated so often.
WORKER_BYTES, JITTER = 10**9, 0.1


@dataclass(frozen=True)
class Fit:
    model: UpstartClassifier
    seconds: float
    n_passes: int
    n_bytes: int


def _frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def _write(folder: Path, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> Path:
    folder.mkdir()
    for number, (X, y) in enumerate(parts):
        part = _frame(X).assign(label=y)
        part.to_parquet(folder / f"{number:04}.parquet", index=False, use_dictionary=False)
    return folder


def _parts(X: np.ndarray, y: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return zip(np.array_split(X, N_FILES), np.array_split(y, N_FILES), strict=True)


def _jittered(X: np.ndarray, y: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows over and over, with fresh noise so that no two are equal."""
    rng = np.random.default_rng(0)
    for _ in range(N_COPIES):
        yield from _parts(X + rng.uniform(-JITTER, JITTER, X.shape), y)


def _loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def _fit(folder: Path) -> Fit:
    """On the current cluster, which logs each pass."""
    log, handler, passes = logging.getLogger("upstartnet.dask"), logging.Handler(), []
    handler.emit = passes.append
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    table = dd.read_parquet(folder)
    start, sent = time.perf_counter(), _loopback_bytes()
    model = DaskUpstartClassifier().fit(table.drop(columns="label"), table["label"]).to_local()
    log.removeHandler(handler)
    return Fit(model, time.perf_counter() - start, len(passes), _loopback_bytes() - sent)


def _predict(model: UpstartClassifier, folder: Path) -> tuple[float, int]:
    """The seconds and peak bytes of `upstartnet predict`."""
    saved, output = folder.with_name("model.upstart"), folder.with_name("answers.parquet")
    model.save(saved)
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "upstartnet", "predict", saved, folder, "--output", output]
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # It has just ended.
                peak = peak_bytes(process.pid)
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError("The prediction failed.")
    return time.perf_counter() - start, peak


def dask(data: Data) -> Section:
    X, X_test, y, y_test = speed_table(data.shrink)
    order, n_rows, fits = np.argsort(y, kind="stable"), N_COPIES * len(y), {}
    with TemporaryDirectory() as scratch:
        plain = _write(Path(scratch, "plain"), _parts(X, y))
        by_class = _write(Path(scratch, "sorted"), _parts(X[order], y[order]))
        repeated = _write(Path(scratch, "repeated"), _jittered(X, y))
        with local_client(2, WORKER_BYTES) as client:
            pids = set(client.run(os.getpid).values())
            _fit(plain)  # Loads the kernels.
            fits[f"{len(y):,}"] = _fit(plain)
            fits[f"{len(y):,}, sorted by class"] = _fit(by_class)
            fits[f"{n_rows:,}"] = largest = _fit(repeated)
            if pids != set(client.run(os.getpid).values()):
                raise RuntimeError("A worker was restarted for lack of memory.")
            worker_peak = max(map(peak_bytes, pids))
        predict_seconds, predict_peak = _predict(largest.model, repeated)
    lines = [
        {
            "Rows": rows,
            "Accuracy": f"{fit.model.score(_frame(X_test), y_test):.1%}",
            "Seconds": f"{fit.seconds:.0f}",
            "Passes": fit.n_passes,
            "MB exchanged": f"{fit.n_bytes / 1e6:,.0f}",
        }
        for rows, fit in fits.items()
    ]
    local_accuracy = UpstartClassifier(n_jobs=2).fit(X, y).score(X_test, y_test)
    core_hours = 2 * largest.seconds * 1e9 / n_rows / 3600
    return Section(
        "Dask",
        f"""Two warm workers, started as by [`fit --dask`](dask.md) with 1 GB each, read the speed
        table from Parquet files. The largest table repeats its rows with noise of up to {JITTER} in
        each cell, so it tests cost and holds little more to learn. Bytes are all that crossed the
        loopback interface. {machine("dask", "pyarrow")}""",
        markdown(lines),
        f"""A local fit's accuracy is {local_accuracy:.1%}. The most that a worker held was
        {worker_peak / 1e6:.0f} MB. `upstartnet predict` scored the {n_rows:,} rows in
        {predict_seconds:.0f} s, and held at most {predict_peak / 1e6:.0f} MB.""",
        f"""**An estimate, not a measurement:** at the same time for a row, a billion rows would
        take {core_hours:.1f} hours of one core, or {60 * core_hours / 32:.0f} minutes on 32 if
        storage and the scheduler keep up.""",
    )


if __name__ == "__main__":
    run("speed.md", dask)
