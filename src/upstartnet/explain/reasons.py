"""Each row's strongest columns, in words."""

from typing import Any

import numpy as np

from upstartnet.explain.attribution import contributions
from upstartnet.explain.cells import cells_of, finding
from upstartnet.explain.units import push_text
from upstartnet.fitted import Fitted
from upstartnet.table.sources import as_table

_NEGLIGIBLE = 1e-12  # What rounding leaves of parts that cancel.


def reasons(fitted: Fitted, X: Any, count: int, towards: np.ndarray | int = 1) -> np.ndarray:
    """With shape `(count, rows)`, and None where too few columns push `towards` a row's class.

    A regression's reasons are the largest pushes on its rate, either way.
    """
    schema, table = fitted.schema, as_table(X)
    matrix = schema.encode_table(table, warn=False)
    pushes = contributions(fitted, matrix, towards)[:, :-1]
    if fitted.exposure is not None:
        pushes[:, fitted.exposure] = 0
    sizes = np.abs(pushes) if fitted.is_regression else pushes
    if fitted.scale:  # Equal points tie, whatever rounding did to their log-odds.
        sizes = np.rint(sizes * fitted.scale.factor)
    leading = np.argsort(-sizes, axis=1, kind="stable")[:, :count]
    leading[np.take_along_axis(sizes, leading, axis=1) <= _NEGLIGIBLE] = -1
    texts, labels = np.full((count, len(matrix)), None), np.resize(towards, len(matrix))
    for index in np.setdiff1d(leading, -1):
        column, (rows, ranks) = schema.columns[index], np.nonzero(leading == index)
        cells = cells_of(column, matrix[:, index], table, index)[rows].tolist()
        findings = {value: finding(column.name, value) for value in set(cells)}
        role = "offset, " * int(index == fitted.offset)
        told = zip(cells, pushes[rows, index].tolist(), labels[rows].tolist(), strict=True)
        texts[ranks, rows] = [
            f"{findings[value]} ({role}{push_text(fitted, push, label)})"
            for value, push, label in told
        ]
    return texts
