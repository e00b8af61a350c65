"""Repeat the paper's experiments and write docs/paper.md.

Run as `python -m benchmarks.paper FOLDER`, where FOLDER/paper/manifest.csv lists the tables.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks import common
from upstartnet import UpstartClassifier
from upstartnet.atomic import replacing
from upstartnet.fitted import fitted_of
from upstartnet.frean import trainers, wiring

UNITS = ("ltu", "sa")
PLOT = "paper-growth.png"
MOST_FREAN_NODES = 100

PAGE = """
# The paper, repeated

`UpstartClassifier(unit="ltu", prune=False)` and `UpstartClassifier(unit="sa", prune=False)` are
the algorithm of Ronnie Fanguy and Miroslav Kubat, *Modifying Upstart for Use in Multiclass
Numerical Domains* (2002). [The paper's units](paper-units.md) says how we read it.
This page is written by `python -m benchmarks.paper FOLDER`.

## Accuracy beside Table 3

Percent correct over stratified 10-fold cross-validation, {repeats} times, with seed 0. The
standard deviation is over the repeats. The See5 column is the paper's.

{accuracy}

{summary}

Read these figures with care:

- The paper's folds are unknown, and we settled what it leaves open with these same tables in view.
- A *reconstructed* table is inferred from the paper's counts of rows, columns and classes, so it
  may not be the one that the authors used.
- `glass` keeps its Id column, as the paper's counts imply. The rows are sorted by class, so that
  column gives the label away. `Wdbc`, `Wpbc2` and `hayes` keep their identifiers too.
- `ZOO` is run without the animal's name, which the paper counts as a column.
- {unavailable} could not be identified. The means leave them out.

## Why the wiring was changed

![Training errors against nodes, for both algorithms]({plot})

As in the paper's Figure 2, no line separates the two dark points from the rest. Frean's
consultants train on every row, so each meets its parent's problem again, without end. The
modified algorithm trains each consultant on a part of the rows, so it ends by itself, though with
numeric columns it need not end with every row right.

{growth}

## Speed

One thread and compiled kernels, on the first {rows:,} rows of
`make_classification(1_000_000, 28, n_informative=14, n_clusters_per_class=4, random_state=0)`.
Prediction is `predict` on as many other rows, the best of three. The units grow to depth 10, and
the rivals have their defaults.

{speed}

{machine}

## The tables

{sources}
"""


def cross_validate(folder: Path, manifest: pd.DataFrame, unit: str, repeats: int) -> pd.DataFrame:
    """Percent correct, with a row for each table and a column for each repeat."""
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=repeats, random_state=0)
    model, percents = UpstartClassifier(unit=unit, prune=False), {}
    for name, file in manifest["file"].items():
        X, y = common.read_table(folder / file)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            scores = cross_val_score(model, X, y, cv=folds, error_score="raise")
        percents[name] = 100 * scores.reshape(repeats, -1).mean(axis=1)
    return pd.DataFrame(percents).T


def accuracy_section(folder: Path, repeats: int) -> dict[str, str]:
    listed = common.paper_manifest(folder)
    manifest = listed.dropna(subset="file")
    columns = {"Table": [*manifest.index, "**Mean**"], "Status": [*manifest["status"], ""]}
    summary = []
    for unit in UNITS:
        percents = cross_validate(folder, manifest, unit, repeats)
        ours = percents.mean(axis=1)
        columns[unit.upper()] = _with_mean(ours, percents.std(axis=1))
        columns[f"{unit.upper()}, paper"] = _with_mean(manifest[unit], manifest[f"{unit}_sd"])
        gaps = ours - manifest[unit]
        close, worst = (gaps.abs() <= 3).sum(), f"{gaps.min():+.1f} ({gaps.idxmin()})"
        summary.append([unit.upper(), f"{gaps.mean():+.1f}", f"{close} of {len(gaps)}", worst])
    columns["See5"] = _with_mean(manifest["see5"], manifest["see5_sd"])
    return {
        "accuracy": common.markdown_table(list(columns), zip(*columns.values(), strict=True)),
        "summary": common.markdown_table(
            ["Unit", "Mean, less the paper's", "Within 3 points", "Furthest below"], summary
        ),
        "unavailable": " and ".join(f"`{name}`" for name in listed.index.drop(manifest.index)),
        "sources": common.markdown_table(
            ["Table", "Source"], manifest["source"].reset_index().to_numpy()
        ),
    }


def _with_mean(means: pd.Series, deviations: pd.Series) -> list[str]:
    pairs = zip(means, deviations, strict=True)
    return [*(f"{mean:.1f} ± {spread:.1f}" for mean, spread in pairs), f"**{means.mean():.1f}**"]


def figure_2() -> tuple[np.ndarray, np.ndarray]:
    """A jittered grid in the unit square, and which two of its inner points are dark."""
    grid = np.mgrid[0.1:0.9:6j, 0.1:0.9:6j].reshape(2, -1).T
    points = grid + np.random.default_rng(0).uniform(-0.04, 0.04, grid.shape)
    return points, np.isin(np.arange(len(points)), (14, 21))


def frean_errors(points: np.ndarray, dark: np.ndarray) -> list[int]:
    """Training errors after each neuron of the original wiring."""
    rng = np.random.default_rng(0)
    neurons = wiring.grow(points, dark, trainers.pocket, 100, rng, MOST_FREAN_NODES)
    stages = (neurons[: last + 1] for last in range(len(neurons)))
    return [int(np.sum(wiring.output(stage, points) != dark)) for stage in stages]


def modified_errors(points: np.ndarray, dark: np.ndarray, unit: str) -> list[int]:
    """Training errors after each node of the modified algorithm."""
    model = UpstartClassifier(unit=unit, prune=False).fit(points, dark)
    (network,) = fitted_of(model, "plotted").networks
    nodes = np.arange(network.n_nodes)
    stages = (network.keeping(nodes <= last) for last in nodes)
    return [int(np.sum(stage.probabilities(points).argmax(axis=1) != dark)) for stage in stages]


def growth_section() -> str:
    points, dark = figure_2()
    curves = {"Frean's, pocket (stopped by us)": frean_errors(points, dark)}
    curves |= {f"Modified, {unit.upper()}": modified_errors(points, dark, unit) for unit in UNITS}
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.9))
    left.scatter(*points.T, c=np.where(dark, "black", "white"), edgecolors="black")
    left.set(xlabel="$x_1$", ylabel="$x_2$", xticks=[], yticks=[], aspect="equal")
    for name, errors in curves.items():
        right.plot(range(1, len(errors) + 1), errors, ".-", label=name)
    right.set(xlabel="Nodes", ylabel="Training errors", xscale="log")
    right.xaxis.set_major_formatter("{x:g}")
    right.yaxis.get_major_locator().set_params(integer=True)
    right.spines[["top", "right"]].set_visible(False)
    right.legend(frameon=False)
    with replacing(common.DOCS / PLOT) as scratch:
        figure.savefig(scratch, dpi=110)
    ends = [[name, len(errors), errors[-1]] for name, errors in curves.items()]
    return common.markdown_table(["Algorithm", "Nodes", "Rows wrong"], ends)


def speed_section(n_rows: int) -> str:
    X, y = common.speed_table()
    models = {unit.upper(): UpstartClassifier(unit=unit, prune=False) for unit in UNITS}
    models["Decision tree"] = DecisionTreeClassifier(random_state=0)
    models["LightGBM"] = LGBMClassifier(n_jobs=1, verbose=-1)
    seconds = {}
    for name, model in models.items():
        tenth = common.best_seconds(partial(model.fit, X[: n_rows // 10], y[: n_rows // 10]), 2)
        fit = common.best_seconds(partial(model.fit, X[:n_rows], y[:n_rows]))
        seconds[name] = tenth, fit, common.best_seconds(partial(model.predict, X[-n_rows:]), 3)
    header = ["Model", "Fit, s", "Over the tree's", "Over a tenth of the rows"]
    header += ["Predict, µs a row", "Rate over LightGBM's"]
    rows = [
        [
            name,
            f"{fit:.1f}",
            f"{fit / seconds['Decision tree'][1]:.2f}x",
            f"{fit / tenth:.1f}x",
            f"{predict / n_rows * 1e6:.2f}",
            f"{seconds['LightGBM'][2] / predict:.1f}x",
        ]
        for name, (tenth, fit, predict) in seconds.items()
    ]
    return common.markdown_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds paper/")
    parser.add_argument("--repeats", type=int, default=5, help="of the cross-validation")
    parser.add_argument("--rows", type=int, default=200_000, help="for the speed figures")
    options = parser.parse_args()
    with threadpool_limits(1):
        page = PAGE.format(
            **accuracy_section(options.folder / "paper", options.repeats),
            growth=growth_section(),
            speed=speed_section(options.rows),
            machine=common.machine("scikit-learn", "lightgbm"),
            repeats=options.repeats,
            rows=options.rows,
            plot=PLOT,
        )
    common.write_page("paper.md", page)


if __name__ == "__main__":
    main()
