"""Score our models on real tables beside their rivals, and write docs/real-tables.md.

Run as `python -m benchmarks.real_tables FOLDER`, where FOLDER holds real/ and regression/. Each has
its tables as NAME.parquet, and the rivals' figures in rivals.csv.
"""

import argparse
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks import common, real_split
from benchmarks.common import markdown_table
from benchmarks.real_split import TUNED, geometric_mean, is_number
from upstartnet.atomic import replacing

PLOT = "real-tables.png"
OURS = {
    "Root alone": {"max_depth": 0},
    "Upstart": {},
    "With corrections": {"corrections": "auto"},
    "max_effects=12": {"max_effects": 12},
}
RIVALS = {"LightGBM": "lightgbm", "Tuned LightGBM": TUNED, "EBM": "ebm", "Cubist": "cubist"}
PLOTTED = ["Root alone", "Upstart", "With corrections", "Tuned LightGBM"]
TUNED_SETTINGS = {
    "learning_rate": 0.05, "colsample_bytree": 0.6, "subsample": 0.8, "subsample_freq": 1,
    "reg_lambda": 1, "cat_l2": 30, "cat_smooth": 20, "min_data_per_group": 30,
}  # fmt: skip
SCORED_ROWS = 20_000

PAGE = """
# Real tables

Written by `python -m benchmarks.real_tables FOLDER`. Each table is split once, with a quarter to
test, and no fit sees its test rows. **Our defaults were tuned on these tables** and on those of
[accuracy.md](accuracy.md), so their figures lean high. Another split moves a small table's by a few
hundredths.

A **loss ratio** is `(log loss + 0.01) / (tuned LightGBM's + 0.01)`, or for a number the ratio of
root mean squared errors. Lower is better, and means are geometric. *Upstart* is the default model,
*Root alone* has `max_depth=0`, and *With corrections* has [`corrections="auto"`](corrections.md).

## Classes

{real}

Default LightGBM diverges on `shuttle`, which spoils its mean. EBM's figures are for the tables of
two classes that it finished within four minutes. With `max_effects=12`, the median over the tables
of two classes is {few_effects:.3f}.

{real_by_table}

## Numbers

{regression}

{regression_by_table}

## An alternative to boosting?

![Loss against size and against fit time]({plot})

Where a label follows a few columns and pairs, as in credit, churn and marketing, one node of
effects is level with tuned boosting. Consultants pay mostly for numbers, where they bend the sum of
effects. Where many columns act together (`connect4`, `covertype`, `otto`), only corrections come
close, and they are boosting. At worst they raise a table's ratio by {worst_cost:.1f} %.

## Method

Tuned LightGBM takes the best of 5, 24 and 128 leaves at a learning rate of 0.05, stopped early on a
fifth of the training rows, and is refitted on all. EBM is InterpretML's default with 2 outer bags,
and Cubist has its defaults. The rivals' losses and sizes were measured once and stored.

Times are processor seconds on one thread, from a pandas frame, the best of two. LightGBM is
timed in the same run as our models, on a frame whose text is already categories. Its tuned model
is refitted at the stored size to time its scoring; the time to tune it, and EBM's and Cubist's, are
the stored ones over default LightGBM's. Scoring is timed on {scored_rows:,} rows, and its figure is
the median over the tables. Size counts weights, or splits and leaves.
{machine}

The tables are public, from the UCI Machine Learning Repository, PMLB, Kaggle, FICO, IBM and R
packages, and some are cut to 50,000 rows. `telco_churn` describes a fictional company.
"""


def seconds_of(work: Callable[[], object]) -> float:
    """The best of two runs, since the first may compile kernels."""
    return min(timeit.repeat(work, timer=time.process_time, repeat=2, number=1))


def scoring_seconds(model: Any, X: pd.DataFrame) -> float:
    many = X.iloc[np.arange(SCORED_ROWS) % len(X)]
    return seconds_of(lambda: real_split.answers(model, many))


def size_of(model: Any) -> int:
    """With two for each test of a correction, as a tree has a split and a leaf."""
    return model.n_weights_ + 2 * sum(each.n_nodes for each in model._fitted.corrections)


def ours(options: dict, X: Any, X_test: Any, y: np.ndarray, y_test: np.ndarray) -> dict[str, float]:
    model = real_split.upstart_for(y, **options)
    seconds, said = seconds_of(lambda: model.fit(X, y)), real_split.answers(model, X_test)
    classes = [] if is_number(y) else np.unique(y_test)
    areas = [roc_auc_score(y_test == label, said[:, label]) for label in classes]
    return {
        "loss": real_split.loss_of(y_test, said),
        "auc": 100 * np.mean(areas or np.nan),
        "seconds": seconds,
        "scoring": scoring_seconds(model, X_test),
        "size": size_of(model),
        "nodes": model.n_nodes_,
        "effects": len(model.effects()),
        "classes": len(classes),
    }


def rivals(path: Path, X: Any, X_test: Any, y: np.ndarray) -> dict[str, dict[str, float]]:
    figures = real_split.stored(path.parent).xs(path.stem, level="table")
    both = pd.concat([X, X_test]).set_axis(range(X.shape[1]), axis=1)
    both = both.apply(lambda c: c.astype(float if c.dtype.kind in "biuf" else "category"))
    X, X_test = both[: len(X)], both[len(X) :]
    kind, leaves = LGBMRegressor if is_number(y) else LGBMClassifier, int(figures.nodes[TUNED])
    trees_a_round = 1 if is_number(y) or y.max() == 1 else y.max() + 1
    default, tuned = kind(n_jobs=1, verbose=-1), kind(n_jobs=1, verbose=-1, **TUNED_SETTINGS)
    tuned.set_params(
        num_leaves=leaves,
        min_child_samples=8 if leaves == 128 else 20,
        n_estimators=round(figures["size"][TUNED] / (2 * leaves * trees_a_round)),
    )
    figures["seconds"] *= seconds_of(lambda: default.fit(X, y)) / figures["seconds"]["lightgbm"]
    figures.loc["lightgbm", "scoring"] = scoring_seconds(default, X_test)
    figures.loc[TUNED, "scoring"] = scoring_seconds(tuned.fit(X, y), X_test)
    return {name: dict(figures.loc[key]) for name, key in RIVALS.items() if key in figures.index}


def measure(path: Path) -> list[dict[str, object]]:
    X, X_test, y, y_test = real_split.split(path)
    with threadpool_limits(1):
        figures = {name: ours(options, X, X_test, y, y_test) for name, options in OURS.items()}
        figures |= rivals(path, X, X_test, y)
    return [{"model": name, "table": path.stem, **own} for name, own in figures.items()]


def results_in(folder: Path) -> pd.DataFrame:
    """Tables down, and measure then model across."""
    jobs = map(delayed(measure), real_split.tables_in(folder))
    rows = [row for rows in Parallel(n_jobs=-1, verbose=1)(jobs) for row in rows]
    results = pd.DataFrame(rows).pivot(index="table", columns="model")
    for model in results["loss"]:
        results["loss", model] = real_split.loss_ratios(results["loss", model], folder)
    return results


def overall(results: pd.DataFrame) -> pd.DataFrame:
    seconds, scoring = results["seconds"], results["scoring"]
    figures = {
        "Mean ratio": results["loss"].apply(geometric_mean),
        "Median ratio": results["loss"].median(),
        "Median size": results["size"].median(),
        "Fit time, over LightGBM's": seconds.sum() / (seconds.notna().T @ seconds["LightGBM"]),
        "Scoring rate, over LightGBM's": scoring.rdiv(scoring["LightGBM"], axis=0).median(),
        "Over tuned LightGBM's": scoring.rdiv(scoring["Tuned LightGBM"], axis=0).median(),
    }
    return pd.DataFrame(figures).reindex([*OURS, *RIVALS]).dropna(how="all")


def cells(values: pd.Series, form: str) -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) else format(value, form))


def summary(results: pd.DataFrame) -> str:
    figures, forms = overall(results), (".3f", ".3f", ",.0f", ".1f", ".1f", ".1f")
    columns = [cells(figures[name], form) for name, form in zip(figures, forms, strict=True)]
    return markdown_table(["Model", *figures], zip(figures.index, *columns, strict=True))


def by_table(results: pd.DataFrame) -> str:
    def beside(measure: str, rival: str, form: str) -> pd.Series:
        return (
            cells(results[measure, "Upstart"], form) + " / " + cells(results[measure, rival], form)
        )

    shown = [
        name for name in [*PLOTTED[:3], "LightGBM", "EBM", "Cubist"] if name in results["loss"]
    ]
    columns = {name: cells(results["loss", name], ".3f") for name in shown}
    if results["auc", "Upstart"].notna().any():
        columns["AUC / tuned's"] = beside("auc", "Tuned LightGBM", ".1f")
    columns["Nodes"] = cells(results["nodes", "Upstart"], ",.0f")
    columns["Effects"] = cells(results["effects", "Upstart"], ",.0f")
    columns["Size / tuned's"] = beside("size", "Tuned LightGBM", ",.0f")
    columns["Seconds / LightGBM's"] = beside("seconds", "LightGBM", ".1f")
    lines = zip("`" + results.index + "`", *columns.values(), strict=True)
    return markdown_table(["Table", *columns], lines)


def draw(results: dict[str, pd.DataFrame]) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, across in zip(panels, ["Median size", "Fit time, over LightGBM's"], strict=True):
        for (name, own), colour in zip(results.items(), ["#1f6fb2", "#c8553d"], strict=True):
            points = overall(own).loc[PLOTTED, [across, "Mean ratio"]]
            axes.plot(*points.values[:3].T, c=colour, lw=1, label=name)
            for point, marker in zip(points.values, "o^sx", strict=True):
                axes.scatter(*point, c=colour, marker=marker)
        axes.set(xscale="log", xlabel=across)
        axes.spines[["top", "right"]].set_visible(False)
    for name, marker in zip(PLOTTED, "o^sx", strict=True):
        panels[1].scatter([], [], c="#555555", marker=marker, label=name)
    panels[0].set_ylabel("Mean loss ratio")
    panels[1].legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    with replacing(common.DOCS / PLOT) as scratch:
        figure.savefig(scratch, dpi=110, metadata={"Software": None})


def write(real: pd.DataFrame, regression: pd.DataFrame) -> None:
    draw({"Classes": real, "Numbers": regression})
    losses = pd.concat([real["loss"], regression["loss"]])
    page = PAGE.format(
        real=summary(real),
        real_by_table=by_table(real),
        regression=summary(regression),
        regression_by_table=by_table(regression),
        few_effects=real["loss", "max_effects=12"][real["classes", "Upstart"] == 2].median(),
        worst_cost=100 * max((losses["With corrections"] / losses["Upstart"]).max() - 1, 0),
        scored_rows=SCORED_ROWS,
        machine=common.machine("pandas", "lightgbm"),
        plot=PLOT,
    )
    common.write_page("real-tables.md", page)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    write(results_in(folder / "real"), results_in(folder / "regression"))
