"""The report's section on where the model errs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.explain.attribution import contributions, in_probability
from upstartnet.explain.cells import cells_of, finding
from upstartnet.explain.curves import shown_name
from upstartnet.explain.explanation import Explanation
from upstartnet.explain.names import role_of
from upstartnet.explain.units import push_text
from upstartnet.explain.wording import cell, counted, printable, quantity
from upstartnet.fitted import AnyNetwork, Fitted
from upstartnet.model.network import Visit
from upstartnet.report.scored import Scored
from upstartnet.scores.groups import by_group, size_note
from upstartnet.table.sources import as_table

_MOST_MISTAKES = 20
_MOST_CLASSES = 40
_FEWEST_COLUMNS, _MOST_COLUMNS = 8, 30


def mistakes(scored: Scored) -> dict[str, Any]:
    tested = scored.tested
    if scored.fitted.is_regression:
        errors = tested.answers[:, 0] - tested.actual
        wrong, sizes, kinds = np.flatnonzero(errors), np.abs(errors), errors > 0
        rounded = [float(f"{said:.4g}") for said in tested.answers[:, 0].tolist()]
        bands = by_group(tested, pd.Series(rounded))
        overview: dict[str, Any] = {"bands": bands, "note": size_note(bands)}
    else:
        said, sizes = tested.answers.argmax(axis=1), tested.answers.max(axis=1)
        wrong, kinds = np.flatnonzero(said != tested.actual), tested.actual * len(tested.places)
        kinds += said
        rows = np.bincount(tested.actual, minlength=len(tested.places))
        overview = {"shown_classes": sorted(np.argsort(-rows, kind="stable")[:_MOST_CLASSES])}
        overview["has_slider"] = len(rows) == 2 and rows.all()
    # The largest of each kind, then the second largest of each, and so on.
    ranks = pd.Series(-sizes[wrong]).groupby(kinds[wrong]).rank(method="first")
    listed = wrong[np.lexsort((-sizes[wrong], ranks))[:_MOST_MISTAKES]]
    return overview | {
        "n_wrong": len(wrong),
        "mistakes": list(_explained(scored, listed)),
        "in_probability": in_probability(scored.fitted),
    }


def _explained(scored: Scored, listed: np.ndarray) -> Iterator[dict]:
    """The pushes are towards the answer given, and away from the true class."""
    fitted, X, matrix = scored.fitted, scored.X.iloc[listed], scored.matrix[listed]
    answers, actual = scored.tested.answers[listed], scored.tested.actual[listed]
    said = answers.argmax(axis=1) + fitted.is_regression
    pushes, known = contributions(fitted, matrix, said), actual < len(fitted.classes)
    if len(fitted.classes) > 2:
        pushes[known] -= contributions(fitted, matrix[known], actual[known])
    table, columns = as_table(X), fitted.schema.columns
    cells = {c: cells_of(columns[c], matrix[:, c], table, c) for c in fitted.schema.used}
    for place, told in enumerate(Explanation(fitted, X)):
        names = {index: _finding(fitted, index, cells[index][place]) for index in cells}
        lines = _leading(pushes[place], names)
        texts = [push_text(fitted, push, said[place]) for _, push in lines]
        if told.points:
            texts[-1] = f"{told.points['(base)']} points"
        elif fitted.has_log_link:
            texts[-1] = quantity(np.exp(lines[-1][1]))
        total = pushes[place].sum()
        if told.points or fitted.is_regression:  # Its start is an amount, and not a push.
            lines[-1] = lines[-1][0], 0.0
        has_chance = known[place] and not fitted.is_regression
        yield {
            "row": int(X.index[place]) + 1,
            "told": told,
            "actual": scored.tested.labels[listed[place]],
            "chance": answers[place, actual[place]] if has_chance else None,
            "pushes": [(n, max(p, -1e300), t) for (n, p), t in zip(lines, texts, strict=True)],
            "total": push_text(fitted, total, said[place]),
            # A committee's story does not tell the path in the network drawn.
            "path": _path(scored.branches.network, matrix[[place]]),
        }


def _finding(fitted: Fitted, index: int, value: Any) -> str:
    column, role = fitted.schema.columns[index], role_of(fitted, index)
    if isinstance(value, float):
        value = shown_name(column, cell(value))
    return finding(printable(column.name, 48), value) + f" ({role})" * bool(role)


def _path(network: AnyNetwork, row: np.ndarray) -> list[int]:
    return [visit.node if isinstance(visit, Visit) else visit[0] for visit in network.visits(row)]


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
