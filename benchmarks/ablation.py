"""Take each mechanism of training out in turn, and write what that costs to docs/ablation.md.

Run as `python -m benchmarks.ablation FOLDER`, on the folder that `benchmarks.real_tables` takes.
"""

import argparse
import runpy
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks import common, real_split
from upstartnet.training import config

NEVER = 1e30
SEEDS = range(3)
LEFT_OUT = {"otto"}  # It takes a third of the time of all the tables.


def without(*families: str) -> dict[str, Any]:
    return {"FAMILIES": config.FAMILIES | {f: (config.FAMILIES[f][0], NEVER) for f in families}}


# Numbers of `config`, in capitals, and options of the estimator.
ABLATIONS: dict[str, dict[str, Any]] = {
    "Nothing": {},
    "Tables of levels": without("levels"),
    "Smooth curves": without("curve"),
    "Ramps": without("ramp"),
    "Jumps": without("jump"),
    "Tables of exact values": without("exact values"),
    "Products": without("plain product", "product"),
    "Grids": without("grid"),
    "Finer grids": {"REFINE": NEVER},
    "Differences and ratios": {"LIKE_COLUMNS": NEVER},
    "Priors that follow the signal": {"MOST_SIGNAL": 1},
    "Falling prices": {"FALL": 1},
    "Room for mislabelled rows": {"NOISE": 0.0},
    "Consultants": {"max_depth": 0},
}

PAGE = """
# What each mechanism is worth

Written by `python -m benchmarks.ablation FOLDER`. Each line refits the {n_tables} tables of
[real-tables.md](real-tables.md) other than `otto`, without one mechanism of the
[method](method.md). A figure is the rise in the loss ratio. A change of a percent on one table may
be chance.

{table}

Mechanisms overlap, so each seems to be worth less than it is: without ramps, curves take their
place, and without products, grids do.

## Awkward tables

Some mechanisms serve shapes of data that few of those tables have. These are generated, with half
of the rows to test. A figure is the mean log loss over {n_seeds} seeds.

{awkward}
"""


def fitted(name: str, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray | None = None) -> Any:
    numbers = {key: value for key, value in ABLATIONS[name].items() if key.isupper()}
    options = {key: value for key, value in ABLATIONS[name].items() if key.islower()}
    with patch.dict(vars(config), numbers), threadpool_limits(1):
        return real_split.upstart_for(y, **options).fit(X, y, sample_weight=weights)


def awkward_line(folder: Path, kind: str) -> list[str]:
    losses = pd.Series(0.0, list(ABLATIONS))
    for X, y, weights in map(awkward_kinds(folder)[kind], SEEDS):
        half = len(y) // 2
        for name in ABLATIONS:
            model = fitted(name, X[:half], y[:half], None if weights is None else weights[:half])
            losses[name] += real_split.loss_of(y[half:], model.predict_proba(X[half:])) / len(SEEDS)
    missed = losses[losses > losses["Nothing"] + 0.01].items()
    worse = "; ".join(f"{name.lower()}, {loss:.3f}" for name, loss in missed)
    return [f"`{kind}`", f"{losses['Nothing']:.3f}", worse]


def awkward_kinds(folder: Path) -> dict[str, Any]:
    return runpy.run_path(str(folder / "awkward.py"))["KINDS"]


def measure(path: Path) -> list[tuple[str, str, float, float]]:
    X, X_test, y, y_test = real_split.split(path)
    fitted("Nothing", X, y)  # Loads the kernels.
    rows = []
    for name in ABLATIONS:
        start = time.process_time()
        model = fitted(name, X, y)
        seconds, said = time.process_time() - start, real_split.answers(model, X_test)
        rows.append((name, path.stem, real_split.loss_of(y_test, said), seconds))
    return rows


def results_in(folder: Path) -> pd.DataFrame:
    paths = [path for path in real_split.tables_in(folder) if path.stem not in LEFT_OUT]
    rows = [row for rows in Parallel(-1, verbose=1)(map(delayed(measure), paths)) for row in rows]
    results = pd.DataFrame(rows, columns=["model", "table", "loss", "seconds"])
    results = results.pivot(index="table", columns="model")
    for name in ABLATIONS:
        results["loss", name] = real_split.loss_ratios(results["loss", name], folder)
    return results


def line(name: str, real: pd.DataFrame, regression: pd.DataFrame) -> list[object]:
    both = pd.concat([real, regression])
    rises = both["loss", name] / both["loss", "Nothing"]
    means = (real_split.geometric_mean(rises[own.index]) for own in (real, regression))
    return [
        name,
        *(f"{100 * (mean - 1):+.1f} %" for mean in means),
        f"{(rises > 1.01).sum()} / {(rises < 0.99).sum()}",
        f"{100 * (rises.max() - 1):+.0f} % on `{rises.idxmax()}`",
        f"{both['seconds', name].sum() / both['seconds', 'Nothing'].sum():.2f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    real, regression = results_in(folder / "real"), results_in(folder / "regression")
    header = ["Without", "Classes", "Numbers", "Tables 1 % worse / better", "Worst", "Fit time"]
    lines = [line(name, real, regression) for name in list(ABLATIONS)[1:]]
    awkward = Parallel(-1)(delayed(awkward_line)(folder, kind) for kind in awkward_kinds(folder))
    page = PAGE.format(
        n_tables=len(real) + len(regression),
        table=common.markdown_table(header, lines),
        n_seeds=len(SEEDS),
        awkward=common.markdown_table(["Kind", "Log loss", "Worse by 0.01 without"], awkward),
    )
    common.write_page("ablation.md", page)
