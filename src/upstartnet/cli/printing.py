"""Printing the result of `evaluate`, from the keys of its JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from upstartnet.cli.console import print_table, results
from upstartnet.explain.figures import FORMS, figure, tabulated
from upstartnet.explain.wording import amount, bought
from upstartnet.phrases import counted, printable
from upstartnet.scores.groups import size_note

_MOST_CLASSES_IN_MATRIX = 30
_MOST_MISTAKES_SHOWN = 20
_WIDEST_HEADINGS = 80
_OVERALL = "accuracy", "balanced_accuracy", "log_loss", "roc_auc", "rmse", "mae", "deviance", "r2"


def print_scores(told: dict[str, Any]) -> None:
    _print_overall(told)
    if "classes" in told:
        _print_lines("", told["classes"], label="class", rows="tests")
        is_small = len(told["classes"]) <= _MOST_CLASSES_IN_MATRIX
        names = [str(each["label"]) for each in told["classes"]]
        (_print_matrix if is_small else _print_mistakes)(names, np.array(told["confusion"]))
    if cutoffs := told["cutoffs"]:
        title = f"Flagging {cutoffs['positive']} from each probability; KS {cutoffs['ks']:.3f}"
        _print_lines(title, cutoffs["thresholds"])
        if best := cutoffs["best"]:
            results.print(
                f"The best threshold on these rows is {best['threshold']}: it costs "
                f"{figure(best, 'cost')} a row, and flags {figure(best, 'flagged')} of them with a "
                f"recall of {figure(best, 'recall')}."
            )
    for heading, groups in (("labelled rows", told["periods"]), (told["by"], told["groups"])):
        if groups:
            _print_lines("", groups, group=heading)
            if note := size_note(groups):
                results.print(note)
    if moved := [each for each in told["drift"] or () if each["verdict"] in ("shifted", "drifted")]:
        title = "Columns that have changed since training, by population stability index"
        _print_lines(title, moved)


def _print_overall(told: dict[str, Any]) -> None:
    tests = f"; {counted(told['tests'], 'test')}" if told["tests"] != told["rows"] else ""
    results.print(f"{counted(told['rows'], 'row')}, {told['method']}{tests}\n")
    loss = told.get("loss", "log_loss")
    names = {key: FORMS[key][0] for key in _OVERALL}
    names["deviance"] = f"{loss.replace('_', ' ')} deviance"
    rows = [(names[k], figure(told, k), figure(told, f"baseline_{k}")) for k in names if k in told]
    print_table(results, ("", "model", "baseline"), rows, "<>>")
    if "classes" in told:
        answer, key, folds = f"majority class, {told['baseline_label']}", "accuracy", "accuracies"
    else:
        answer, key, folds = f"mean, {told['baseline_prediction']:,.6g}", "rmse", "rmses"
    results.print(f"\nThe baseline answers the {printable(answer)}.")
    if by_fold := told[f"fold_{folds}"]:
        name, form = FORMS[key]
        reach = f"{form(min(by_fold))} to {form(max(by_fold))}"
        results.print(f"{name[0].upper()}{name[1:]} by fold: {reach}.")
    size = ", ".join(f"{key} {round(told[key], 1):,.10g}" for key in ("nodes", "depth", "weights"))
    results.print(f"{'Mean size' if by_fold else 'Size'}: {size}.")
    if "corrections" in told:
        results.print(bought(told, loss, "these rows"))


def _print_lines(title: str, lines: Sequence[Mapping[str, Any]], **renamed: str) -> None:
    headings, rows, sides = tabulated(lines)
    results.print(title and f"\n{printable(title)}")
    print_table(results, [renamed.get(each, each) for each in headings], rows, sides)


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
