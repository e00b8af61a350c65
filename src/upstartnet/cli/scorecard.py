"""Printing the result of `evaluate`."""

import json
from dataclasses import asdict

import numpy as np

from upstartnet.cli.console import counted, print_table, printable, results
from upstartnet.cli.validation import Result
from upstartnet.scores import Scores

_MOST_CLASSES_IN_MATRIX = 30
_MOST_MISTAKES_SHOWN = 20
_WIDEST_HEADINGS = 80


def print_json(result: Result) -> None:
    whole = asdict(result.scores) | result.size
    whole |= {"rows": result.rows, "tests": result.scores.rows, "method": result.method}
    print(json.dumps(whole | {"fold_accuracies": result.fold_accuracies}, indent=2))


def print_scores(result: Result) -> None:
    scores = result.scores
    tests = f"; {counted(scores.rows, 'test')}" if scores.rows != result.rows else ""
    results.print(f"{counted(result.rows, 'row')}, {result.method}{tests}\n")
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
    if folds := result.fold_accuracies:
        results.print(f"Accuracy by fold: {_percent(min(folds))} to {_percent(max(folds))}.")
    size = ", ".join(f"{name} {round(value, 1):,.10g}" for name, value in result.size.items())
    results.print(f"{'Mean size' if folds else 'Size'}: {size}.\n")
    each = [
        (c.label, f"{c.rows:,}", _percent(c.precision), _percent(c.recall)) for c in scores.classes
    ]
    print_table(results, ("class", "tests", "precision", "recall"), each, "<>>>")
    (_print_matrix if len(each) <= _MOST_CLASSES_IN_MATRIX else _print_mistakes)(scores)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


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
