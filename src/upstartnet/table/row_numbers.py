"""Row numbers that give the target away, since the table was sorted by it and then numbered."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from upstartnet.table.column import Column
from upstartnet.table.schema import Schema

SORTED_ROW_NUMBERS = "row numbers of a table that was sorted by its target"
_FEWEST_ROWS = 50  # With fewer, an honest column of whole numbers may never repeat.
_MOST_NUMBERS_A_ROW = 10  # Rows may have been dropped since they were numbered.
_LEAST_ROUGHNESS = 0.5  # Sorted draws have about 1, and a formula of the column nearly 0.


def without_row_numbers(
    schema: Schema, matrix: np.ndarray, labels: np.ndarray, kept: Container[int], share: float = 1.0
) -> Schema:
    """`schema` with such columns ignored, but for those `kept`.

    The rows, in any order, are this `share` of a table.
    """
    if len(matrix) < _FEWEST_ROWS or len(schema.used) < 2:
        return schema
    columns = list(schema.columns)
    for index, column in enumerate(columns):
        if index in kept:
            continue
        is_wide = column.kind == "number" and len(matrix) - 1 <= column.high - column.low < 2**53
        is_whole = not column.gaps and column.low % 1 == column.high % 1 == 0
        if is_wide and is_whole and _orders_the_target(matrix[:, index], labels, share):
            columns[index] = Column(column.name, "ignored", reason=SORTED_ROW_NUMBERS)
    return replace(schema, columns=tuple(columns))


def _orders_the_target(cells: np.ndarray, labels: np.ndarray, share: float) -> bool:
    steps = np.diff(np.sort(cells))
    if not (steps > 0).all() or (steps % 1).any():
        return False
    if share * steps.mean() > _MOST_NUMBERS_A_ROW * np.gcd.reduce(steps.astype(np.int64)):
        return False
    changes = np.diff(labels[np.argsort(cells)])
    if labels.dtype.kind != "f":  # Each class is one run.
        return 0 < int(np.count_nonzero(changes)) == len(np.unique(labels)) - 1
    # Noise breaks the order of a trend, and a trend without noise rises smoothly.
    slopes = changes / steps
    is_rough = np.abs(np.diff(slopes)).mean() > _LEAST_ROUGHNESS * np.abs(slopes).mean()
    return bool(is_rough and ((changes >= 0).all() or (changes <= 0).all()))
