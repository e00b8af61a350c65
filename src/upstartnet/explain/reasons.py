"""Each row's strongest columns, in words."""

from typing import Any

import numpy as np

from upstartnet.explain.attribution import Attribution
from upstartnet.explain.cells import cells_of, finding
from upstartnet.explain.scorecard import points_for
from upstartnet.fitted import Fitted
from upstartnet.table.sources import as_table

_NEGLIGIBLE = 1e-12  # What rounding leaves of parts that cancel.


def push_text(fitted: Fitted, push: float, towards: int) -> str:
    """A contribution `towards` a class; a scorecard's is told as the points on its card."""
    if fitted.scale:
        points = points_for(fitted.scale, push, towards)
        return f"{points:+} point{'s' * (abs(points) != 1)}"
    return format(push, "+.0f" if abs(push) >= 1000 else "+.2f" if abs(push) >= 0.005 else "+z.1g")


class Reasons:
    """Writes the `count` leading reasons for batch after batch of rows."""

    def __init__(self, fitted: Fitted, count: int) -> None:
        self._fitted, self._count, self._attribution = fitted, count, Attribution(fitted)

    def of(self, X: Any, towards: np.ndarray | int = 1) -> np.ndarray:
        """With shape `(count, rows)`, and None where too few columns push `towards` a row's class.

        A regression's reasons are the largest pushes either way.
        """
        schema, table = self._fitted.schema, as_table(X)
        matrix = schema.encode_table(table, warn=False)
        pushes = self._attribution.towards(matrix, towards)[:, :-1]
        sizes = np.abs(pushes) if self._fitted.is_regression else pushes
        leading = np.argsort(-sizes, axis=1, kind="stable")[:, : self._count]
        leading[np.take_along_axis(sizes, leading, axis=1) <= _NEGLIGIBLE] = -1
        texts, labels = np.full((self._count, len(matrix)), None), np.resize(towards, len(matrix))
        for index in np.setdiff1d(leading, -1):
            column, (rows, ranks) = schema.columns[index], np.nonzero(leading == index)
            cells = cells_of(column, matrix[:, index], table, index)[rows].tolist()
            told = {value: finding(column.name, value) for value in set(cells)}
            found = zip(cells, pushes[rows, index].tolist(), labels[rows].tolist(), strict=True)
            texts[ranks, rows] = [
                f"{told[value]} ({push_text(self._fitted, push, label)})"
                for value, push, label in found
            ]
        return texts
