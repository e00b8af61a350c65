"""Cross-validate our models and their rivals, and write docs/accuracy.md.

Run as `python -m benchmarks.accuracy FOLDER`, where FOLDER holds suite/, logic/ and paper/.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks import common
from benchmarks.contenders import CONTENDERS, OURS, RIVALS
from upstartnet.atomic import replacing

PLOT = "accuracy-size.png"
FIVE_FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
FOLDS = {
    "suite": FIVE_FOLDS,
    "logic": FIVE_FOLDS,
    "paper": RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=0),
}
ENTRANTS = {
    "suite": [name for name in CONTENDERS if not name.startswith("ltu")],
    "logic": ["Upstart", "Root alone", "Committee", "LightGBM", "Random forest", "CART"],
    "paper": ["Upstart", "Root alone", "ltu", "ltu, unpruned", "LightGBM", "Random forest"],
}
FORMATS = {
    "Accuracy": "{:.1f}",
    "Balanced accuracy": "{:.1f}",
    "Log loss": "{:.3f}",
    "Nodes": "{:,.0f}",
    "Weights": "{:,.0f}",
}
SIZES = ["Nodes", "Weights"]

PAGE = """
# Accuracy

*Upstart* is `UpstartClassifier()`, *Root alone* the same with `max_depth=0`, and *Committee*
`UpstartForestClassifier()`; other lower-case names are [options and units](models.md). Every rival
has its defaults and seed 0, and gets text columns as 0/1 columns. This page is written by
`python -m benchmarks.accuracy FOLDER`; fitting times are in [speed.md](speed.md).

Our defaults were settled with these tables in view, among others, so their figures lean high. No
fit sees its test fold.

## The suite

24 tables of 208 to 20,000 rows, each by `StratifiedKFold(5, shuffle=True, random_state=0)`.
Scores are means over the tables, and sizes are medians. For trees, a node is a split, and the
weights are the splits and the leaves.

{suite}

![Mean accuracy against median size]({plot})

A root of effects does nearly all of the work on these tables. Consultants matter where a node is
small or straight, and where the label is an intricate rule.

### Accuracy by table

{by_table}

{margins}

### Other measures by table

Each cell is Upstart's figure, then LightGBM's.

{measures}

## Rules

Two tables whose label is a rule, on the same folds. A cell is accuracy, then nodes.

{logic}

Default LightGBM diverges on `kr-vs-k`, so its figure there says nothing of a tuned one.

## The paper's tables

The 18 tables of [paper.md](paper.md), by 10 stratified folds, 5 times. `glass` keeps its Id
column, which helps every model.

{paper}

{machine}

The suite and the rule tables are from the KEEL repository (Alcalá-Fdez et al., 2011), mostly after
the UCI Machine Learning Repository. Some repeat rows (`letter` 7 %, `segment` 10 %), which favours
models that memorise.
"""


def tables_in(folder: Path) -> list[Path]:
    if not (folder / "manifest.csv").exists():
        return sorted(folder.glob("*.csv"))
    return [folder / file for file in common.paper_manifest(folder)["file"].dropna()]


def cross_validate(name: str, path: Path) -> dict[str, object]:
    """One model's mean figures over the folds of one table."""
    contender, group = CONTENDERS[name], path.parent.name
    frame, labels = common.read_table(path)
    X, (classes, y) = contender.columns(frame), np.unique(labels, return_inverse=True)
    rows, figures = X.iloc if X is frame else X, []
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for train, test in FOLDS[group].split(X, labels):
            model = clone(contender.model).fit(rows[train], y[train])
            probabilities = np.zeros((len(test), len(classes)))
            probabilities[:, model.classes_] = model.predict_proba(rows[test])
            probabilities /= probabilities.sum(axis=1, keepdims=True)  # XGBoost's are float32.
            truth, predicted = y[test], probabilities.argmax(axis=1)
            recall = recall_score(truth, predicted, labels=np.unique(truth), average="macro")
            loss = log_loss(truth, probabilities, labels=np.arange(len(classes)))
            figures.append(
                [100 * np.mean(predicted == truth), 100 * recall, loss, *contender.size(model)]
            )
    means = dict(zip(FORMATS, np.mean(figures, axis=0), strict=True))
    return {"Group": group, "Model": name, "Table": path.stem, **means}


def overall(results: pd.DataFrame) -> pd.DataFrame:
    how = {measure: "median" if measure in SIZES else "mean" for measure in FORMATS}
    return results.groupby("Model", sort=False).agg(how)


def by_table(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    return results.pivot_table(measure, "Table", "Model", sort=False)


def shown(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    return by_table(results, measure).map(FORMATS[measure].format)


def as_markdown(frame: pd.DataFrame) -> str:
    return common.markdown_table([frame.index.name, *frame.columns], frame.itertuples())


def summary(results: pd.DataFrame) -> str:
    return as_markdown(overall(results).apply(lambda each: each.map(FORMATS[each.name].format)))


def margins(suite: pd.DataFrame) -> str:
    accuracy = by_table(suite, "Accuracy")
    simple = accuracy["Upstart"] - accuracy[["CART", "Logistic"]].max(axis=1)
    boosted = accuracy["Upstart"] - accuracy["LightGBM"]
    return (
        f"Upstart is ahead of LightGBM on {(boosted > 0).sum()} tables and behind on "
        f"{(boosted < 0).sum()}; its worst margin is {boosted.min():+.1f} (`{boosted.idxmin()}`).\n"
        f"Against the better of CART and logistic regression, its worst is {simple.min():+.1f} "
        f"(`{simple.idxmin()}`)."
    )


def draw(figures: pd.DataFrame) -> None:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for group, colour in [(OURS, "#1f6fb2"), (RIVALS, "#777777")]:
        points = figures.loc[[name for name in group if name in figures.index]]
        axes.scatter(points["Weights"], points["Accuracy"], color=colour)
        for name, point in points.iterrows():
            rise = 7 if name in ("Random forest", "Upstart", "Committee", "LightGBM") else -12
            where = point["Weights"], point["Accuracy"]
            axes.annotate(name, where, (0, rise), textcoords="offset points", ha="center", c=colour)
    axes.set(xscale="log", xlabel="Median number of weights", ylabel="Mean accuracy, %")
    axes.margins(0.1)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    with replacing(common.DOCS / PLOT) as scratch:
        figure.savefig(scratch, dpi=110, metadata={"Software": None})


def write(results: pd.DataFrame) -> None:
    suite, logic, paper = (results[results["Group"] == group] for group in FOLDS)
    listed = ["Upstart", "Root alone", "max_terms=8", "linear", "Committee", *RIVALS]
    pairs = {measure: shown(suite, measure) for measure in list(FORMATS)[1:]}
    draw(overall(suite[suite["Model"].isin(listed) & (suite["Model"] != "Root alone")]))
    page = PAGE.format(
        suite=summary(suite),
        by_table=as_markdown(shown(suite, "Accuracy")[listed]),
        margins=margins(suite),
        measures=as_markdown(
            pd.DataFrame(
                {m: both["Upstart"] + " / " + both["LightGBM"] for m, both in pairs.items()}
            )
        ),
        logic=as_markdown(shown(logic, "Accuracy") + " / " + shown(logic, "Nodes")),
        paper=summary(paper),
        machine=common.machine("scikit-learn", "lightgbm", "xgboost-cpu"),
        plot=PLOT,
    )
    common.write_page("accuracy.md", page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    jobs = [
        delayed(cross_validate)(name, path)
        for group, names in ENTRANTS.items()
        for name in names
        for path in tables_in(folder / group)
    ]
    write(pd.DataFrame(Parallel(n_jobs=-1, verbose=1)(jobs)))


if __name__ == "__main__":
    main()
