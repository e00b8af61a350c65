"""Printing the result of `evaluate`."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.cli.console import counted, print_table, printable, results, warn
from upstartnet.cli.validation import Result
from upstartnet.explain.wording import bought
from upstartnet.scores import Scores
from upstartnet.scores.cutoffs import Costs, Cutoff, Cutoffs
from upstartnet.scores.drift import Drift
from upstartnet.scores.errors import Errors
from upstartnet.scores.groups import FEWEST_OF_A_CLASS, FEWEST_ROWS, by_group

_MOST_CLASSES_IN_MATRIX = 30
_MOST_MISTAKES_SHOWN = 20
_WIDEST_HEADINGS = 80
_GROUP_COLUMNS = {
    "rows": ("rows", ","),
    "rate": ("rate", ".1%"),
    "mean_probability": ("mean probability", ".1%"),
    "roc_auc": ("ROC AUC", ".3f"),
    "log_loss": ("log loss", ".3f"),
    "accuracy": ("accuracy", ".1%"),
    "mean_actual": ("mean", ",.6g"),
    "mean_prediction": ("mean prediction", ",.6g"),
    "rmse": ("RMSE", ",.6g"),
    "mae": ("MAE", ",.6g"),
}


@dataclass(frozen=True)
class Details:
    """What is told besides the overall scores; None where it does not apply."""

    cutoffs: Cutoffs | None
    by: str | None
    groups: list[dict[str, Any]] | None
    periods: list[dict[str, Any]] | None
    drift: list[Drift] | None

    @classmethod
    def of(cls, result: Result, by: pd.Series | None, costs: Costs | None) -> "Details":
        cutoffs = result.tested.cutoffs(costs)
        if costs and cutoffs is None:
            warn("Only one class occurs in these rows, so no threshold can be costed.")
        name, groups = (None, None) if by is None else (str(by.name), by_group(result.tested, by))
        return cls(cutoffs, name, groups, result.periods or None, result.drift or None)


def print_json(result: Result, details: Details) -> None:
    whole = asdict(result.scores) | result.size | asdict(details)
    whole |= {"rows": result.rows, "tests": result.scores.rows, "method": result.method}
    whole["fold_rmses" if isinstance(result.scores, Errors) else "fold_accuracies"] = result.by_fold
    whole |= result.corrections or {}
    print(json.dumps(whole, indent=2))


def print_scores(result: Result, details: Details) -> None:
    scores = result.scores
    tests = f"; {counted(scores.rows, 'test')}" if scores.rows != result.rows else ""
    results.print(f"{counted(result.rows, 'row')}, {result.method}{tests}\n")
    if isinstance(scores, Errors):
        _print_errors(scores, result)
    else:
        _print_classes(scores, result)
    _print_details(details)


def _print_errors(errors: Errors, result: Result) -> None:
    deviance = f"{errors.loss.replace('_', ' ')} deviance"
    overall = [
        (name, *(f"{getattr(errors, side + key):,.6g}" for side in ("", "baseline_")))
        for name, key in (("RMSE", "rmse"), ("MAE", "mae"), (deviance, "deviance"))
    ]
    overall.append(("R squared", _spelled(errors.r2, ".3f"), "0.000"))
    print_table(results, ("", "model", "baseline"), overall, "<>>")
    results.print(f"\nThe baseline answers the mean, {errors.baseline_prediction:,.6g}.")
    _print_folds(result, "RMSE", ",.6g")


def _print_folds(result: Result, name: str, form: str) -> None:
    if folds := result.by_fold:
        results.print(f"{name} by fold: {min(folds):{form}} to {max(folds):{form}}.")
    size = ", ".join(f"{name} {round(value, 1):,.10g}" for name, value in result.size.items())
    results.print(f"{'Mean size' if folds else 'Size'}: {size}.")
    if result.corrections:
        loss = getattr(result.scores, "loss", "log_loss")
        results.print(bought(result.corrections, loss, "these rows"))


def _print_classes(scores: Scores, result: Result) -> None:
    overall = [
        ("accuracy", _percent(scores.accuracy), _percent(scores.baseline_accuracy)),
        (
            "balanced accuracy",
            _percent(scores.balanced_accuracy),
            _percent(scores.baseline_balanced_accuracy),
        ),
        ("log loss", f"{scores.log_loss:.3f}", f"{scores.baseline_log_loss:.3f}"),
        ("ROC AUC", "-" if scores.roc_auc is None else f"{scores.roc_auc:.3f}", "0.500"),
    ]
    print_table(results, ("", "model", "baseline"), overall, "<>>")
    results.print(printable(f"\nThe baseline answers the majority class, {scores.baseline_label}."))
    _print_folds(result, "Accuracy", ".1%")
    results.print()
    each = [
        (c.label, f"{c.rows:,}", _percent(c.precision), _percent(c.recall)) for c in scores.classes
    ]
    print_table(results, ("class", "tests", "precision", "recall"), each, "<>>>")
    (_print_matrix if len(each) <= _MOST_CLASSES_IN_MATRIX else _print_mistakes)(scores)


def _print_details(details: Details) -> None:
    if details.cutoffs:
        _print_cutoffs(details.cutoffs)
    for heading, groups in (("labelled rows", details.periods), (details.by, details.groups)):
        if groups:
            _print_groups(str(heading), groups)
    if moved := [each for each in details.drift or () if each.verdict in ("shifted", "drifted")]:
        results.print("\nColumns that have changed since training, by population stability index")
        rows = [(each.column, f"{each.psi:.3f}", each.verdict) for each in moved]
        print_table(results, ("column", "PSI", ""), rows, "<><")


def _print_cutoffs(cutoffs: Cutoffs) -> None:
    def cells(each: Cutoff) -> list[str]:
        shares = map(_percent, (each.flagged, each.precision, each.recall))
        cost = [] if each.cost is None else [f"{each.cost:,.6g}"]
        return [str(each.threshold), *shares, _spelled(each.lift, ".2f"), *cost]

    title = f"Flagging {cutoffs.positive} from each probability; KS {cutoffs.ks:.3f}"
    header = ["threshold", "flagged", "precision", "recall", "lift"]
    header += ["cost a row"] if cutoffs.best else []
    results.print(printable(f"\n{title}"))
    print_table(results, header, map(cells, cutoffs.thresholds), "<".ljust(len(header), ">"))
    if cutoffs.best:
        threshold, flagged, _, recall, _, cost = cells(cutoffs.best)
        results.print(
            f"The best threshold on these rows is {threshold}: it costs {cost} a row, and flags "
            f"{flagged} of them with a recall of {recall}."
        )


def _print_groups(heading: str, groups: list[dict[str, Any]]) -> None:
    shown = {key: form for key, form in _GROUP_COLUMNS.items() if any(key in g for g in groups)}
    rows = [
        (
            group["group"],
            *(_spelled(group.get(key), form) for key, (_, form) in shown.items()),
            "*" * group["too_small"],
        )
        for group in groups
    ]
    header = heading, *(name for name, _ in shown.values()), ""
    results.print()
    print_table(results, header, rows, "<".ljust(len(header), ">"))
    if any(group["too_small"] for group in groups):
        either = f", or under {FEWEST_OF_A_CLASS} of either class" * ("rate" in shown)
        results.print(f"* Too small to judge: under {FEWEST_ROWS} rows{either}.")


def _spelled(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _percent(share: float | None) -> str:
    return _spelled(share, ".1%")


def _amount(weight: float) -> str:
    return f"{weight:,.0f}" if weight == round(weight) else f"{weight:,.1f}"


def _print_matrix(scores: Scores) -> None:
    headings = names = [str(each.label) for each in scores.classes]
    if sum(map(len, names)) > _WIDEST_HEADINGS:
        headings = [f"({number})" for number in range(1, len(names) + 1)]
        names = [f"{heading} {name}" for heading, name in zip(headings, names, strict=True)]
    rows = [(name, *map(_amount, row)) for name, row in zip(names, scores.confusion, strict=True)]
    results.print("\nConfusion matrix: actual down, predicted across")
    print_table(results, ("", *headings), rows, "<" + ">" * len(names))


def _print_mistakes(scores: Scores) -> None:
    wrong = np.array(scores.confusion)
    np.fill_diagonal(wrong, 0)
    commonest = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_MISTAKES_SHOWN]
    rows = [
        (scores.classes[actual].label, scores.classes[said].label, _amount(wrong[actual, said]))
        for actual, said in zip(*np.unravel_index(commonest, wrong.shape), strict=True)
        if wrong[actual, said]
    ]
    results.print("\nCommonest mistakes; --json has the whole confusion matrix")
    print_table(results, ("actual", "predicted", "tests"), rows, "<<>")
