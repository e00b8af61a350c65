"""Printing what `fit` chose, and the result of `evaluate` from the keys of its JSON."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from upstartnet.cli.console import print_table, results
from upstartnet.explain.figures import FORMS, figure, tabulated
from upstartnet.explain.wording import amount, bought, quantity
from upstartnet.fitted import Fitted
from upstartnet.phrases import counted, printable
from upstartnet.scores.groups import size_note, worst_first
from upstartnet.scores.pricing import furthest_off

_MOST_CLASSES_IN_MATRIX = 30
_MOST_MISTAKES_SHOWN = 20
_WIDEST_HEADINGS = 80
_MOST_COLUMNS_SHOWN = 10
_OVERALL = (
    *("accuracy", "balanced_accuracy", "log_loss", "roc_auc", "rmse", "mae", "deviance"),
    *("deviance_explained", "r2", "gini"),
)
_MENU = (0.25, 0.5, 0.75, 1, 1.5)  # Times the size that was chosen.


def print_choices(model: Any, fitted: Fitted) -> None:
    """The link that a regression took, and a few other sizes with the flags that give them."""
    path: Any = getattr(model, "pruning_path_", {})
    if fitted.has_log_link and model.loss == "auto":
        reason = "as an exposure implies" if model.exposure else "which predicted better"
        results.print(f"Effects multiply: it took a log link, {reason} (--loss {fitted.loss}).")
    if "effects" not in path or "log_loss" not in path:
        return
    chosen = fitted.networks[0].n_effects
    flags = _flags_for_sizes(path, chosen)
    losses = path.groupby("effects")["log_loss"].min()
    sizes = {min(flags, key=lambda size: abs(size - share * chosen)) for share in _MENU}
    power = 0.5 if fitted.is_regression else 1  # As for the tolerance: the root of a deviance.
    rows = []
    for size in sorted({*sizes, max(flags)} & set(losses.index)):
        excess = f"{(losses[size] / losses.min()) ** power - 1:+.1%}" if losses.min() > 0 else ""
        rows.append((size, quantity(losses[size]), excess, flags[size]))
    if len(rows) < 2:
        return
    results.print()
    print_table(results, ("effects", "loss on new rows", "over the best", "fit with"), rows, ">>><")


def _flags_for_sizes(path: Any, chosen: int) -> dict[int, str]:
    flags = {}
    too_much = np.inf  # From this tolerance on, a smaller model is taken.
    for size, least in zip(path["effects"], path.get("tolerance", path["log_loss"]), strict=True):
        if least >= too_much:  # No flag gives a step that is no better than a smaller one.
            continue
        if 0 < size < chosen:
            flags[size] = f"--max-effects {size}"
        elif size > chosen and "tolerance" in path:
            rounded = (math.ceil(least * 10**places) / 10**places for places in range(1, 16))
            flags[size] = f"--tolerance {next((t for t in rounded if t < too_much), least):.15g}"
        too_much = least
    return flags | {chosen: "this model"}


def print_scores(told: dict[str, Any]) -> None:
    _print_overall(told)
    if "classes" in told:
        print_lines("", told["classes"], label="class", rows="tests")
        is_small = len(told["classes"]) <= _MOST_CLASSES_IN_MATRIX
        names = [str(line["label"]) for line in told["classes"]]
        (_print_matrix if is_small else _print_mistakes)(names, np.array(told["confusion"]))
    if told["bands"]:
        print_lines("Score bands; accepted is the share in this band or above", told["bands"])
    if "lift" in told:
        _print_pricing(told)
    if cutoffs := told["cutoffs"]:
        title = f"Flagging {cutoffs['positive']} from each probability; KS {cutoffs['ks']:.3f}"
        print_lines(title, cutoffs["thresholds"])
        if best := cutoffs["best"]:
            results.print(
                f"The best threshold on these rows is {best['threshold']}: it costs "
                f"{figure(best, 'cost')} a row, and flags {figure(best, 'flagged')} of them with a "
                f"recall of {figure(best, 'recall')}."
            )
    for title, heading, groups in (
        ("", "labelled rows", told["periods"]),
        ("Groups, worst first", told["by"], worst_first(told["groups"] or [])),
    ):
        if groups:
            print_lines(title, groups, group=heading)
            if note := size_note(groups):
                results.print(note)
    if moved := [line for line in told["drift"] or () if line["verdict"] in ("shifted", "drifted")]:
        title = "Columns that have changed since training, by population stability index"
        print_lines(title, moved)


def _print_pricing(told: dict[str, Any]) -> None:
    whole = "the exposure" if told["exposure"] else "the rows"
    named = {"exposure": told["exposure"] or "weight"}
    print_lines(f"Lift: each tenth of {whole}, from the lowest prediction", told["lift"], **named)
    if lines := furthest_off(told["actual_vs_expected"])[:_MOST_COLUMNS_SHOWN]:
        title = "Actual against expected: each column's group that is furthest off; --json has all"
        print_lines(title, lines, **named)
    if against := told["against"]:
        name = against["column"]
        title = f"Double lift: each tenth of {whole}, from where the model is furthest below {name}"
        print_lines(title, against["double_lift"], **named, present=name)
        results.print(
            f"The deviance of {printable(name)} is {figure(against, 'deviance')}, and the model's "
            f"{figure(told, 'deviance')}; their Ginis are {figure(against, 'gini')} and "
            f"{figure(told, 'gini')}."
        )


def _print_overall(told: dict[str, Any]) -> None:
    tests = f"; {counted(told['tests'], 'test')}" if told["tests"] != told["rows"] else ""
    results.print(f"{counted(told['rows'], 'row')}, {told['method']}{tests}\n")
    loss = told.get("loss", "log_loss")
    names = {key: FORMS[key][0] for key in _OVERALL}
    names["deviance"] = f"{loss.replace('_', ' ')} deviance"
    if "classes" in told and not told["bands"]:  # Lenders speak of it, and others of the AUC.
        del names["gini"]
    rows = [(names[k], figure(told, k), figure(told, f"baseline_{k}")) for k in names if k in told]
    print_table(results, ("", "model", "baseline"), rows, "<>>")
    if "classes" in told:
        answer, key, folds = f"majority class, {told['baseline_label']}", "accuracy", "accuracies"
    else:
        mean = "mean rate" if told["exposure"] else "mean"
        answer, key, folds = f"{mean}, {told['baseline_prediction']:,.6g}", "rmse", "rmses"
    results.print(f"\nThe baseline answers the {printable(answer)}.")
    if by_fold := told[f"fold_{folds}"]:
        name, form = FORMS[key]
        reach = f"{form(min(by_fold))} to {form(max(by_fold))}"
        results.print(f"{name[0].upper()}{name[1:]} by fold: {reach}.")
    counts = "nodes", "depth", "weights", "effects"
    size = ", ".join(f"{key} {round(told[key], 1):,.10g}" for key in counts)
    results.print(f"{'Mean size' if by_fold else 'Size'}: {size}.")
    if "corrections" in told:
        results.print(bought(told, loss, "these rows"))


def print_lines(title: str, lines: Sequence[Mapping[str, Any]], **renamed: str) -> None:
    headings, rows, sides = tabulated(lines)
    results.print(title and f"\n{printable(title)}")
    print_table(results, [renamed.get(name, name) for name in headings], rows, sides)


def _print_matrix(names: list[str], confusion: np.ndarray) -> None:
    headings = names
    if sum(map(len, names)) > _WIDEST_HEADINGS:
        headings = [f"({number})" for number in range(1, len(names) + 1)]
        names = [f"{heading} {name}" for heading, name in zip(headings, names, strict=True)]
    rows = [(name, *map(amount, row)) for name, row in zip(names, confusion, strict=True)]
    results.print("\nConfusion matrix: actual down, predicted across")
    print_table(results, ("", *headings), rows, "<" + ">" * len(names))


def _print_mistakes(names: list[str], wrong: np.ndarray) -> None:
    np.fill_diagonal(wrong, 0)
    commonest = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_MISTAKES_SHOWN]
    rows = [
        (names[actual], names[said], amount(wrong[actual, said]))
        for actual, said in zip(*np.unravel_index(commonest, wrong.shape), strict=True)
        if wrong[actual, said]
    ]
    results.print("\nCommonest mistakes; --json has the whole confusion matrix")
    print_table(results, ("actual", "predicted", "tests"), rows, "<<>")
