"""Training and scoring tables larger than memory; writes docs/scale.md.

It needs Linux, and room for about 5 GB of temporary Parquet files.
"""

import argparse
import logging
import os
import signal
import subprocess
import sys
import textwrap
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
from distributed import Client

from benchmarks.common import machine, markdown_table, peak_bytes, speed_table, write_page
from upstartnet import UpstartClassifier
from upstartnet.cli.cluster import local_client
from upstartnet.dask import DaskUpstartClassifier

LABEL, FILE_ROWS, WORKER_BYTES, BILLION = "class", 100_000, 10**9, 10**9
JITTER = 0.1


@dataclass(frozen=True)
class Pass:
    purpose: str
    seconds: float
    bytes: int


@dataclass(frozen=True)
class Fit:
    model: UpstartClassifier
    seconds: float
    passes: list[Pass]


def write_files(folder: Path, parts: Iterable[pd.DataFrame]) -> list[str]:
    folder.mkdir()
    for number, part in enumerate(parts):
        part.to_parquet(folder / f"{number:04}.parquet", index=False, use_dictionary=False)
    return sorted(map(str, folder.iterdir()))


def cut(frame: pd.DataFrame) -> list[pd.DataFrame]:
    return [frame.iloc[start : start + FILE_ROWS] for start in range(0, len(frame), FILE_ROWS)]


def jittered(frame: pd.DataFrame, n_rows: int) -> Iterator[pd.DataFrame]:
    """The rows of `frame` over and over, with fresh noise so that no two are equal."""
    parts, rng = cut(frame), np.random.default_rng(0)
    for number in range(n_rows // FILE_ROWS):
        features, labels = split(parts[number % len(parts)])
        yield (features + rng.uniform(-JITTER, JITTER, features.shape)).assign(**{LABEL: labels})


def split(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    return frame.drop(columns=LABEL), frame[LABEL]


def loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return next(each.bytes_sent for name, each in counters.items() if name.startswith("lo"))


@contextmanager
def after_each_pass(action: Callable[[str], None]) -> Iterator[None]:
    log, handler = logging.getLogger("upstartnet.dask"), logging.Handler()
    handler.emit = lambda record: action(*record.args)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    yield
    log.removeHandler(handler)


def fit(files: list[str], victim: int | None = None) -> Fit:
    """Train on the current cluster; kill the process `victim` after the third pass."""
    marks = [("", time.perf_counter(), loopback_bytes())]

    def mark(purpose: str) -> None:
        marks.append((purpose, time.perf_counter(), loopback_bytes()))
        if victim is not None and len(marks) == 4:
            os.kill(victim, signal.SIGKILL)

    with after_each_pass(mark):
        model = DaskUpstartClassifier().fit(*split(dd.read_parquet(files))).to_local()
    passes = [
        Pass(now[0], now[1] - before[1], now[2] - before[2]) for before, now in pairwise(marks)
    ]
    seconds = time.perf_counter() - marks[0][1]
    print(f"{len(files)} files: {len(passes)} passes, {seconds:.0f} s", file=sys.stderr)
    return Fit(model, seconds, passes)


def worker_pids(client: Client) -> list[int]:
    return sorted(client.run(os.getpid).values())


def predict(model: UpstartClassifier, data: Path) -> tuple[float, int, int]:
    """The seconds, peak bytes and rows written of `upstartnet predict`."""
    saved, output = data.with_name("model.upstart"), data.with_name("answers.parquet")
    model.save(saved)
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "upstartnet", "predict", saved, data, "--output", output]
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # It has just ended.
                peak = peak_bytes(process.pid)
            time.sleep(0.02)
    return time.perf_counter() - start, peak, pq.read_metadata(output).num_rows


def accuracy_rows(folder: Path, train: pd.DataFrame, test: pd.DataFrame) -> list[list[str]]:
    """The same rows in several arrangements, each beside the local fit of its table."""

    def with_levels(frame: pd.DataFrame) -> pd.DataFrame:
        band = pd.cut(frame["x0"], [-np.inf, -2, -1, 0, 1, 2, np.inf], labels=list("abcdef"))
        return frame.assign(x0=band.astype(str))

    local = {
        change: UpstartClassifier(n_jobs=-1).fit(*split(change(train))).score(*split(change(test)))
        for change in (pd.DataFrame, with_levels)
    }
    by_class = cut(train.sort_values(LABEL, kind="stable"))
    cases = {
        "As generated": (pd.DataFrame, cut(train)),
        "Sorted by class, and every other one empty": (
            pd.DataFrame,
            [each for part in by_class for each in (part.iloc[:0], part)],
        ),
        "One column in six levels, and sorted by it": (
            with_levels,
            cut(with_levels(train).sort_values("x0", kind="stable")),
        ),
    }
    rows = []
    for number, (name, (change, parts)) in enumerate(cases.items()):
        ours = fit(write_files(folder / f"case{number}", parts)).model.score(*split(change(test)))
        gap = 100 * (ours - local[change])
        rows.append([name, f"{local[change]:.2%}", f"{ours:.2%}", f"{gap:+.2f}"])
    return rows


def pass_rows(passes: list[Pass]) -> list[list[object]]:
    kinds = defaultdict(list)
    for each in passes:
        kinds[each.purpose].append((each.seconds, each.bytes / 1e6))
    return [
        [purpose, len(own), *(f"{total:,.0f}" for total in np.sum(own, axis=0))]
        for purpose, own in kinds.items()
    ]


def billion_estimate(large: Fit, n_rows: int) -> str:
    times = BILLION / n_rows
    exchanged = sum(each.bytes for each in large.passes)
    drawing = sum(each.seconds for each in large.passes if each.purpose == "draw")
    typical = (large.seconds - drawing) / (len(large.passes) - 1)
    hours = 2 * typical * len(large.passes) * times / 3600
    estimate = (
        f"**This is an estimate, not a measurement.** With the same {len(large.passes)} passes, "
        f"partitions of the same size and the same time for a row, a billion rows would take about "
        f"{hours:.1f} hours of one core, or {60 * hours / 32:.0f} minutes on 32 if storage and the "
        "scheduler keep up, besides choosing the network on one worker. "
        f"The passes would read {len(large.passes) * 28 * 8 / 1000:.1f} TB. "
        "If all the traffic grew with the rows, as the sample does not, "
        f"{exchanged * times / 1e9:.0f} GB would be exchanged."
    )
    return textwrap.fill(estimate, 100)


def measure(folder: Path, n_rows: int) -> str:
    X, y = speed_table()
    frame = pd.DataFrame(X).add_prefix("x").assign(**{LABEL: y})
    train, test = frame.iloc[:800_000], frame.iloc[800_000:]
    files = write_files(folder / "large", jittered(train, n_rows))
    tenth = files[: len(files) // 10]
    with local_client(2, WORKER_BYTES) as client:
        pids = worker_pids(client)
        accuracies = accuracy_rows(folder, train, test)  # It also warms the workers up.
        small, large = fit(tenth), fit(files)
        assert worker_pids(client) == pids, "A worker was restarted for lack of memory."
        peak = max(map(peak_bytes, pids))
        survivor = fit(tenth, victim=pids[0])
        assert pids[0] not in worker_pids(client), "The table is too small to kill a worker in."
    with local_client(1, WORKER_BYTES):
        fit(files[:1])
        small_alone, large_alone = fit(tenth), fit(files)
    shares = [each.model.predict_proba(split(test)[0]) for each in (small, survivor)]
    seconds, predict_peak, n_answers = predict(large.model, folder / "large")
    sizes = [
        [f"{rows:,}", workers, f"{each.seconds:.0f}", len(each.passes), each.model.n_nodes_,
         f"{each.model.score(*split(test)):.2%}"]
        for rows, workers, each in
        ((n_rows // 10, 1, small_alone), (n_rows // 10, 2, small),
         (n_rows, 1, large_alone), (n_rows, 2, large))
    ]  # fmt: skip
    return f"""
# Large tables, measured

Written by `python -m benchmarks.scale`. {machine("dask", "pyarrow")}
Workers are started as by `fit --dask`, each with one thread and a limit of 1 GB. Every fit has the
default settings, was timed once on warm workers, and reads Parquet files of {FILE_ROWS:,} rows,
which the operating system may cache. [Dask](dask.md) tells how it works.

## Accuracy

The speed table is `make_classification(1_000_000, 28, n_informative=14, n_clusters_per_class=4,
random_state=0)`. The first 800,000 rows train, and the rest test.

{markdown_table(["Partitions", "Local fit", "On Dask", "Difference, points"], accuracies)}

## Time and memory

The large table repeats those training rows, adding uniform noise of up to {JITTER} to each cell,
so it tests cost and holds little more to learn. It has {n_rows:,} rows by 28 columns, or
{n_rows * 28 * 8 / 1e9:.1f} GB as float64.

{markdown_table(["Rows", "Workers", "Seconds", "Passes", "Nodes", "Accuracy"], sizes)}

- Ten times the rows took {large.seconds / small.seconds:.1f} times as long, with two workers.
- Two workers were {large_alone.seconds / large.seconds:.2f} times as fast as one, and
  {small_alone.seconds / small.seconds:.2f} times on a tenth of the rows.
  The scheduler runs on the same cores.
- No worker was restarted, and the most that one held was {peak / 1e6:.0f} MB.
- Killing a worker after the third pass on {n_rows // 10:,} rows changed the test rows'
  probabilities by at most {np.abs(shares[0] - shares[1]).max():.1g}.
- `upstartnet predict` scored {n_answers:,} rows in {seconds:.0f} s, and held at most
  {predict_peak / 1e6:.0f} MB.

## Passes and bytes

For {n_rows:,} rows. Bytes are all that crossed the machine's loopback interface, including
Dask's own messages and any partitions that it moved to an idle worker. A draw's time includes
choosing the network on the sample.

{markdown_table(["Pass", "Times", "Seconds", "MB"], pass_rows(large.passes))}

## A billion rows

{billion_estimate(large, n_rows)}
"""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, help="where to put temporary files")
    parser.add_argument("--millions", type=int, default=20, help="of rows; at least 3")
    arguments = parser.parse_args()
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        write_page("scale.md", measure(Path(scratch), arguments.millions * 10**6))
