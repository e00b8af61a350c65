"""The paper's experiments, repeated, for docs/paper.md."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from benchmarks import tables
from benchmarks.pages import ROOT, Data, Section, markdown, run
from upstartnet import UpstartClassifier
from upstartnet.atomic import replacing
from upstartnet.fitted import fitted_of
from upstartnet.frean import trainers, wiring

UNITS = "ltu", "sa"
PLOT = "paper-growth.png"
REPEATS, MOST_FREAN_NODES = 5, 100


def _percents(data: Data, files: pd.Series, unit: str) -> pd.DataFrame:
    """Percent correct, with a row for each table and a column for each repeat."""
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=REPEATS, random_state=0)
    model, percents = UpstartClassifier(unit, prune=False), {}
    for name, file in files.items():
        X, y = tables.read_csv(data.folder / "paper" / file)
        scores = cross_val_score(model, X, y, cv=folds, error_score="raise")
        percents[name] = 100 * scores.reshape(REPEATS, -1).mean(axis=1)
    return pd.DataFrame(percents).T


def _with_mean(means: pd.Series, deviations: pd.Series) -> list[str]:
    pairs = zip(means, deviations, strict=True)
    return [*(f"{mean:.1f} ± {spread:.1f}" for mean, spread in pairs), f"**{means.mean():.1f}**"]


def table3(data: Data) -> Section:
    listed = pd.read_csv(data.folder / "paper" / "manifest.csv", index_col="name")
    listed.loc["ZOO", "file"] = "zoo.csv"
    unknown = " and ".join(f"`{name}`" for name in listed.index[listed["file"].isna()])
    published = listed[listed["file"].notna() & listed.index.map(data.takes)]
    columns = {"Table": [*published.index, "**Mean**"], "Status": [*published["status"], ""]}
    overall = []
    for unit in UNITS:
        percents = _percents(data, published["file"], unit)
        columns[unit.upper()] = _with_mean(percents.mean(axis=1), percents.std(axis=1))
        columns[f"{unit.upper()}, paper"] = _with_mean(published[unit], published[f"{unit}_sd"])
        gaps = percents.mean(axis=1) - published[unit]
        overall.append(
            {
                "Unit": unit.upper(),
                "Mean, less the paper's": f"{gaps.mean():+.1f}",
                "Within 3 points": f"{(gaps.abs() <= 3).sum()} of {len(gaps)}",
                "Furthest below": f"{gaps.min():+.1f} ({gaps.idxmin()})",
            }
        )
    columns["See5"] = _with_mean(published["see5"], published["see5_sd"])
    return Section(
        "Accuracy beside Table 3",
        f"""Percent correct over stratified 10-fold cross-validation, {REPEATS} times, with seed 0.
        The standard deviation is over the repeats. The See5 column is the paper's.""",
        markdown(pd.DataFrame(columns).to_dict("records")),
        markdown(overall),
        f"""Read these figures with care. The paper's folds are unknown, and we settled what it
        leaves open with these same tables in view. A *reconstructed* table is inferred from the
        paper's counts of rows, columns and classes, so it may not be the one that the authors used.
        {unknown} could not be identified, and the means leave them out.""",
        """`glass` keeps its Id column, as the paper's counts imply. The rows are sorted by class,
        so that column gives the label away. `Wdbc`, `Wpbc2` and `hayes` keep their identifiers too.
        `ZOO` is run without the animal's name, which the paper counts as a column.""",
        "### The tables",
        markdown({"Table": name, "Source": text} for name, text in published["source"].items()),
    )


def _figure_2() -> tuple[np.ndarray, np.ndarray]:
    """A jittered grid in the unit square, and which two of its inner points are dark."""
    grid = np.mgrid[0.1:0.9:6j, 0.1:0.9:6j].reshape(2, -1).T
    points = grid + np.random.default_rng(0).uniform(-0.04, 0.04, grid.shape)
    return points, np.isin(np.arange(len(points)), (14, 21))


def _frean_errors(points: np.ndarray, dark: np.ndarray) -> list[int]:
    """Training errors after each neuron of the original wiring."""
    rng = np.random.default_rng(0)
    neurons = wiring.grow(points, dark, trainers.pocket, 100, rng, MOST_FREAN_NODES)
    stages = (neurons[: last + 1] for last in range(len(neurons)))
    return [int(np.sum(wiring.output(stage, points) != dark)) for stage in stages]


def _modified_errors(points: np.ndarray, dark: np.ndarray, unit: str) -> list[int]:
    """Training errors after each node of the modified algorithm."""
    model = UpstartClassifier(unit, prune=False).fit(points, dark)
    (network,) = fitted_of(model, "plotted").networks
    nodes = np.arange(model.n_nodes_)
    stages = (network.keeping(nodes <= last) for last in nodes)
    return [int(np.sum(stage.answers(points).argmax(axis=1) != dark)) for stage in stages]


def _draw(points: np.ndarray, dark: np.ndarray, curves: dict[str, list[int]]) -> None:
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
    with replacing(ROOT / "docs" / PLOT) as scratch:
        figure.savefig(scratch, dpi=110)


def growth(data: Data) -> Section:
    points, dark = _figure_2()
    curves = {"Frean's, pocket (stopped by us)": _frean_errors(points, dark)}
    curves |= {f"Modified, {unit.upper()}": _modified_errors(points, dark, unit) for unit in UNITS}
    if not data.is_trial:
        _draw(points, dark, curves)
    return Section(
        "Why the wiring was changed",
        f"![Training errors against nodes, for both algorithms]({PLOT})",
        """As in the paper's Figure 2, no line separates the two dark points from the rest. Frean's
        consultants train on every row, so each meets its parent's problem again, without end. The
        modified algorithm trains each consultant on a part of the rows, so it ends by itself,
        though with numeric columns it need not end with every row right.""",
        markdown(
            {"Algorithm": name, "Nodes": len(errors), "Rows wrong": errors[-1]}
            for name, errors in curves.items()
        ),
    )


if __name__ == "__main__":
    run("paper.md", table3, growth)
