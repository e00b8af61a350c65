"""The report's section on where the model errs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.explain.attribution import Attribution
from upstartnet.explain.cells import cells_of, finding
from upstartnet.explain.explanation import Explanation
from upstartnet.explain.story import RowExplanation
from upstartnet.explain.wording import counted, printable
from upstartnet.report.scored import Scored
from upstartnet.scores.groups import by_group
from upstartnet.table.sources import as_table

_MOST_MISTAKES = 20
_MOST_CLASSES = 40
_FEWEST_COLUMNS, _MOST_COLUMNS = 8, 30


@dataclass(frozen=True)
class Mistake:
    told: RowExplanation
    actual: Any
    chance: float | None  # That the model gave the true class; None if it knows no such class.
    pushes: list[tuple[str, float]]  # Towards the answer given, and away from the true class.
    path: list[int]  # In the network drawn, which a committee's story does not tell.


def mistakes(scored: Scored) -> dict[str, Any]:
    attribution = Attribution(scored.fitted)
    if scored.fitted.is_regression:
        errors = scored.answers[:, 0] - scored.actual
        wrong = np.flatnonzero(errors)
        listed = wrong[_in_turn(np.abs(errors[wrong]), errors[wrong] > 0)]
        rounded = [float(f"{said:.4g}") for said in scored.answers[:, 0].tolist()]
        overview: dict[str, Any] = {"bands": by_group(scored.tested, pd.Series(rounded))}
    else:
        said = scored.answers.argmax(axis=1)
        wrong = np.flatnonzero(said != scored.actual)
        kinds = scored.actual * scored.answers.shape[1] + said
        listed = wrong[_in_turn(scored.answers[wrong].max(axis=1), kinds[wrong])]
        sizes = np.array([known.rows for known in scored.scores.classes])
        largest = sorted(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES].tolist())
        overview = {"scores": scored.scores, "shown_classes": largest}
    return overview | {
        "n_wrong": len(wrong),
        "mistakes": _explained(scored, attribution, listed),
        "in_probability": attribution.in_probability,
    }


def _in_turn(sizes: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The largest of each kind, then the second largest of each, and so on."""
    ranks = pd.Series(-sizes).groupby(kinds).rank(method="first")
    return np.lexsort((-sizes, ranks))[:_MOST_MISTAKES]


def _explained(scored: Scored, attribution: Attribution, listed: np.ndarray) -> list[Mistake]:
    fitted, X, matrix = scored.fitted, scored.X.iloc[listed], scored.matrix[listed]
    actual, n_classes = scored.actual[listed], len(fitted.classes)
    said = 1 if fitted.is_regression else scored.answers[listed].argmax(axis=1)
    pushes = attribution.towards(matrix, said)
    if n_classes > 2:
        known = actual < n_classes
        pushes[known] -= attribution.towards(matrix[known], actual[known])
    table, columns = as_table(X), fitted.schema.columns
    cells = {c: cells_of(columns[c], matrix[:, c], table, c) for c in fitted.schema.used}
    explained = []
    for place, (row, told) in enumerate(zip(listed, Explanation(fitted, X), strict=True)):
        truth, chance = actual[place], None
        if not fitted.is_regression:
            chance = scored.answers[row, truth] if truth < n_classes else None
            truth = scored.scores.classes[truth].label
        names = {c: finding(printable(columns[c].name, 48), own[place]) for c, own in cells.items()}
        visits = fitted.networks[scored.network].visits(matrix, np.array([place]))
        told, path = replace(told, row=int(X.index[place]) + 1), [visit.node for visit in visits]
        explained.append(Mistake(told, truth, chance, _leading(pushes[place], names), path))
    return explained


def _leading(pushes: np.ndarray, names: dict[int, str]) -> list[tuple[str, float]]:
    """Columns are named until the rest together weigh less than the third largest."""
    order = sorted((c for c in names if abs(pushes[c]) > 1e-12), key=lambda c: -abs(pushes[c]))
    count = _FEWEST_COLUMNS
    while count < min(len(order), _MOST_COLUMNS) and (
        count == len(order) - 1 or abs(pushes[order[count:]].sum()) > abs(pushes[order[2]])
    ):
        count += 1
    lines = [(names[column], pushes[column]) for column in order[:count]]
    if rest := order[count:]:
        lines.append((counted(len(rest), "smaller push", "smaller pushes"), pushes[rest].sum()))
    return [*lines, ("where a typical row starts", pushes[-1])]
