"""Accuracy and size, for docs/real-tables.md."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_validate

from benchmarks import tables
from benchmarks.pages import Data, Section, markdown, run
from benchmarks.tables import ALL_CLASSES, NUMBERS, by_kind, fitted, real_results, split, summary
from upstartnet import UpstartClassifier

N_SEEDS = 5
COVERAGES = 0.5, 0.8, 0.9, 0.95
RIVALS = {"lightgbm": "Default LightGBM", "catboost": "CatBoost", "ebm": "EBM", "cubist": "Cubist"}
SUITE_RIVALS = {
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "random_forest": "Random forest",
    "cart": "CART",
    "logistic": "Logistic",
}
# The columns that, by common sense, raise and lower the chance of the later label.
SIGNS = {
    "adult": ("education-num", ""),
    "credit_card_default": ("", "LIMIT_BAL PAY_AMT1 PAY_AMT2 PAY_AMT3"),
    "credit_data": ("Seniority Income Assets", "Amount Debt Expenses"),
    "heloc": (
        "ExternalRiskEstimate AverageMInFile NumSatisfactoryTrades PercentTradesNeverDelq",
        "NumInqLast6M NumTrades60Ever2DerogPubRec",
    ),
    "hmeq": ("Derogatories Delinquencies Inquiries", "CLAGE"),
    "lending_club": ("annual_inc", "int_rate inq_last_6mths delinq_2yrs"),
    "telco_churn": ("", "tenure"),
}


def default(data: Data) -> Section:
    kinds = by_kind(real_results(data))
    kinds.pop(ALL_CLASSES, None)
    overall = markdown(
        {"Label": kind, "Tables": len(lines), **summary(lines)} for kind, lines in kinds.items()
    )
    blocks = []
    for kind, lines in kinds.items():
        blocks += [f"### {kind}", markdown(map(_beside_rivals, lines.itertuples()))]
    return Section(
        "Default models",
        overall,
        """Below, a rival's column has its loss ratio, and tuned LightGBM's size counts its splits
        and leaves. Default LightGBM diverges on `shuttle`.""",
        *blocks,
        headline=[
            """Default models on public tables of credit, churn, marketing, prices and more. A loss
            ratio compares our log loss, or root mean squared error, with a tuned LightGBM's: 1 is
            level, and lower is better.""",
            overall,
        ],
    )


def _beside_rivals(line: tuple) -> dict[str, object]:
    stored = tables.rivals(line.Index)
    cells = {"Table": line.table, "Columns": line.columns}
    if line.kind == NUMBERS:
        cells["Link"] = "log" if line.has_log_link else "identity"
    cells["Effects"] = line.effects
    cells["Weights"] = f"{line.weights:,}"
    cells["Tuned LightGBM's size"] = f"{stored.loc[tables.TUNED, 'size']:,.0f}"
    cells["Loss ratio"] = f"**{line.ratio:.3f}**"
    for rival, name in RIVALS.items():
        if rival in stored.index:
            cells[name] = f"{tables.loss_ratio(stored.loc[rival, 'loss'], line.Index):.3f}"
    return cells


def options(data: Data) -> Section:
    usual = real_results(data)
    fullest = real_results(data, tolerance=0)
    corrected = real_results(data, corrections="auto")
    settings = {"default": usual, "`tolerance=0`": fullest, '`corrections="auto"`': corrected}
    overall = [
        {"Label": kind, "Setting": setting, **summary(by_kind(lines)[kind])}
        for kind in by_kind(usual)
        for setting, lines in settings.items()
    ]
    by_table = [
        {
            "Table": before.table,
            "Default": f"{before.ratio:.3f}",
            "`tolerance=0`": f"{full.ratio:.3f}",
            "Its effects": full.effects,
            '`corrections="auto"`': f"{after.ratio:.3f}",
            "Corrections kept": after.corrections,
        }
        for before, full, after in zip(*(x.itertuples() for x in settings.values()), strict=True)
    ]
    means = " and ".join(
        f"{gmean(lines['ratio']):.3f} over {kind.lower()}"
        for kind, lines in by_kind(corrected).items()
        if kind in (ALL_CLASSES, NUMBERS)
    )
    return Section(
        "More accurate settings",
        """[`tolerance=0`](models.md#size) keeps every effect that helps, and
        [corrections](models.md#corrections) follow the default model. Corrections are not
        counted as effects.""",
        markdown(overall),
        "Each table's loss ratio:",
        markdown(by_table),
        headline=[f"With corrections, the mean loss ratio is {means}."],
    )


def consultants(data: Data) -> Section:
    usual = real_results(data)
    grown = usual[usual["nodes"] > 1]
    title = "Where consultants earn their place"
    count = f"The default keeps consultants on {len(grown)} of the {len(usual)} tables."
    if grown.empty:
        return Section(title, count)
    roots = tables.results(grown.index, max_depth=0)
    lines = [
        {
            "Table": whole.table,
            "Nodes": whole.nodes,
            "Effects": whole.effects,
            "Loss ratio": f"{whole.ratio:.3f}",
            "Root alone: effects": root.effects,
            "Its loss ratio": f"{root.ratio:.3f}",
            "Change with consultants": f"{whole.ratio / root.ratio - 1:+.1%}",
        }
        for whole, root in zip(grown.itertuples(), roots.itertuples(), strict=True)
    ]
    return Section(title, f"{count} The root alone is a fit with `max_depth=0`.", markdown(lines))


def seeds(data: Data) -> Section:
    runs = pd.concat([real_results(data, random_state=seed) for seed in range(N_SEEDS)])
    lines, n_steady = [], 0
    for table, fits in runs.groupby("table", sort=False):
        effects, ratios = fits["effects"], fits["ratio"]
        n_steady += (effects - effects.median()).abs().max() <= effects.median() / 4
        lines.append(
            {
                "Table": table,
                "Effects": ", ".join(map(str, effects)),
                "Loss ratio": f"{ratios.min():.3f} to {ratios.max():.3f}",
            }
        )
    return Section(
        "Other seeds",
        f"""Over {N_SEEDS} values of `random_state`, on the same split, every count of effects is
        within a quarter of their median on {n_steady} of the {len(lines)} tables. A seed only
        decides which rows are drawn or held out, so a small table may not change at all.""",
        markdown(lines),
    )


def intervals(data: Data) -> Section:
    lines = []
    for path in data.paths("regression"):
        rows, model = split(path), fitted(path)
        line, is_held, widths = {"Table": f"`{path.stem}`"}, {}, {}
        for coverage in COVERAGES:
            lower, upper = model.predict_interval(rows.X_test, coverage).T
            is_held[coverage] = (lower <= rows.y_test) & (rows.y_test <= upper)
            widths[coverage] = upper - lower
            line[f"{coverage:.0%}"] = f"{is_held[coverage].mean():.1%}"
        narrowest, _, widest = np.array_split(is_held[0.9][np.argsort(widths[0.9])], 3)
        fixed_width = np.ptp(np.quantile(rows.y_test - model.predict(rows.X_test), [0.05, 0.95]))
        line["Narrowest third"] = f"{narrowest.mean():.1%}"
        line["Widest third"] = f"{widest.mean():.1%}"
        line["Width"] = f"{widths[0.9].mean() / fixed_width:.2f}"
        lines.append(line)
    return Section(
        "Intervals",
        """The share of test rows that a default regressor's [intervals](regression.md#intervals)
        hold, for each coverage asked. The last three columns are for 90%: the share held among the
        narrowest and the widest intervals, and their mean width over that of one interval for all
        rows, fitted to the test errors themselves.""",
        markdown(lines),
    )


def scorecards(data: Data) -> Section:
    figures = {}
    for path in data.paths("real"):
        if "optbinning" in (stored := tables.rivals(path)).index:
            rows, card = split(path), fitted(path, unit="scorecard", positive=1)
            auc = 100 * roc_auc_score(rows.y_test, card.predict_proba(rows.X_test)[:, 1])
            rival = stored.loc["optbinning", ["auc", "size"]]
            figures[f"`{path.stem}`"] = auc, len(card.scorecard()) - 1, *rival
    figures["Mean"] = np.mean(list(figures.values()), axis=0)
    lines = [
        {
            "Table": table,
            "AUC": f"{auc:.1f}",
            "Lines": f"{n_lines:.0f}",
            "OptBinning's AUC": f"{rival_auc:.1f}",
            "Its lines": f"{rival_lines:.0f}",
        }
        for table, (auc, n_lines, rival_auc, rival_lines) in figures.items()
    ]
    return Section(
        "Scorecards",
        "[Cards](scorecards.md) for the credit and marketing tables, beside OptBinning's.",
        markdown(lines),
    )


def signs(data: Data) -> Section:
    lines = []
    for path in data.paths("real"):
        if path.stem in SIGNS:
            rising, falling = SIGNS[path.stem]
            wanted = dict.fromkeys(rising.split(), 1) | dict.fromkeys(falling.split(), -1)
            free, signed = map(split(path).loss, (fitted(path), fitted(path, monotonic_cst=wanted)))
            lines.append(
                {
                    "Table": f"`{path.stem}`",
                    "Signs": len(wanted),
                    "Log loss, free": f"{free:.4f}",
                    "With signs": f"{signed:.4f}",
                    "Change": f"{signed / free - 1:+.1%}",
                }
            )
    return Section(
        "What true signs cost",
        """The default model, and one with the [monotone columns](scorecards.md#constraints) that
        common sense suggests. On the small tables, another split moves the change by several
        points.""",
        markdown(lines),
    )


def _over_folds(path: Path, **settings: object) -> dict[str, float]:
    X, y = tables.read_csv(path)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = UpstartClassifier(**settings)
    done = cross_validate(model, X, y, cv=folds, return_estimator=True, error_score="raise")
    return {
        "Effects": np.median([len(fit.effects()) for fit in done["estimator"]]),
        "Nodes": np.median([fit.n_nodes_ for fit in done["estimator"]]),
        "Accuracy": 100 * done["test_score"].mean(),
    }


def _accuracy_table(figures: pd.DataFrame) -> str:
    cells = figures.map("{:.1f}".format)
    cells[["Effects", "Nodes"]] = figures[["Effects", "Nodes"]].map("{:,.0f}".format)
    return markdown(cells.reset_index(names="Table").to_dict("records"))


def suite(data: Data) -> Section:
    stored = pd.read_csv(data.folder / "rivals.csv", index_col=["table", "rival"])["accuracy"]
    lines = {
        f"`{path.stem}`": _over_folds(path)
        | {name: stored[path.stem, rival] for rival, name in SUITE_RIVALS.items()}
        for path in data.paths("suite")
    }
    figures = pd.DataFrame(lines).T
    figures.loc["**Mean**"] = figures.mean()
    return Section(
        "Small, clean tables",
        """Percent correct of the default classifier over
        `StratifiedKFold(5, shuffle=True, random_state=0)`, with the median size of a fold. Rivals
        got text as 0/1 columns. The tables are from the KEEL repository (Alcalá-Fdez et al., 2011),
        mostly after UCI, and have 208 to 20,000 rows. Some repeat rows (`letter` 7 %, `segment`
        10 %), which favours models that memorise.""",
        _accuracy_table(figures),
    )


def logic(data: Data) -> Section:
    lines = {
        f"`{path.stem}`": _over_folds(path)
        | {"Root alone": _over_folds(path, max_depth=0)["Accuracy"]}
        for path in data.paths("logic")
    }
    return Section(
        "Labels that are rules",
        "Tables from KEEL whose label is a rule, by five stratified folds.",
        _accuracy_table(pd.DataFrame(lines).T),
    )


def awkward(data: Data) -> Section:
    lines = [
        {"Kind": f"`{name}`", "Log loss": f"{tables.awkward_loss(make, range(N_SEEDS)):.3f}"}
        for name, make in tables.awkward_tables(data).items()
    ]
    return Section(
        "Awkward tables",
        f"""Generated tables, in shapes that few of the real ones have and that a learner can
        silently miss. Half of the rows test, and a figure is the mean over {N_SEEDS} tables of that
        kind. A coin's log loss is 0.693.""",
        markdown(lines),
    )


if __name__ == "__main__":
    real = default, options, consultants, seeds, intervals, scorecards, signs
    run("real-tables.md", *real, suite, logic, awkward)
