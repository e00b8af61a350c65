"""Row numbers that give the target away, since the table was sorted by it and then numbered."""

from bisect import bisect_right
from collections.abc import Container
from dataclasses import replace

import numpy as np
import pandas as pd

from upstartnet.table.column import Column
from upstartnet.table.schema import Schema

SORTED_ROW_NUMBERS = "row numbers of a table that was sorted by its target"
_FEWEST_ROWS = 50  # With fewer, an honest column of whole numbers may never repeat.
_MOST_NUMBERS_A_ROW = 10  # Rows may have been dropped since they were numbered.
_BLEMISHES = 0.05  # Of the rows: blank or repeated numbers, or rows added after sorting.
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
        is_wide = len(matrix) / 2 <= column.high - column.low < 2**53
        is_candidate = index not in kept and column.kind == "number" and is_wide
        if is_candidate and _orders_the_target(matrix[:, index], labels, share):
            columns[index] = Column(column.name, "ignored", reason=SORTED_ROW_NUMBERS)
    return replace(schema, columns=tuple(columns))


def _orders_the_target(cells: np.ndarray, labels: np.ndarray, share: float) -> bool:
    whole = np.flatnonzero((cells == np.floor(cells)) & (cells >= 0))  # No count starts below 0.
    if len(whole) < (1 - _BLEMISHES) * len(cells):
        return False
    numbers, firsts = np.unique(cells[whole], return_index=True)
    step = _usual_step(numbers)
    # Honest measurements repeat by chance, in about a share of 1 / (2 * step).
    if share * step > _MOST_NUMBERS_A_ROW or len(numbers) < (1 - _BLEMISHES / step) * len(whole):
        return False
    labels = labels[whole[firsts]]
    if labels.dtype.kind != "f":  # The classes may have been sorted in any order.
        middles = pd.Series(numbers).groupby(labels).transform("median").to_numpy()
        return _is_sorted(middles)
    return any(_are_sorted_draws(sign * labels, numbers) for sign in (1, -1))


def _usual_step(numbers: np.ndarray) -> float:
    """From one to the next, in the unit by which they count."""
    steps = np.diff(numbers, prepend=numbers[0] - 1).astype(np.int64)
    sizes, counts = np.unique(steps, return_counts=True)
    unit = np.gcd.reduce(sizes[counts > 2 * _BLEMISHES * len(steps)]) or 1
    return float(np.median(steps) / unit)


def _is_sorted(values: np.ndarray) -> bool:
    """Whether they rise, but for blemishes. The commonest value alone shows no order."""
    allowed = _BLEMISHES * (len(values) - pd.Series(values).value_counts().max())
    if np.count_nonzero(np.diff(values) < 0) >= allowed:
        return False
    ends: list[float] = []  # The least last value of a rising subsequence of each length.
    for value in values.tolist():
        place = bisect_right(ends, value)
        ends[place : place + 1] = [value]
    return bool(len(values) - len(ends) < allowed)


def _are_sorted_draws(targets: np.ndarray, numbers: np.ndarray) -> bool:
    """Noise makes a trend dip slightly, and a trend without noise rises smoothly."""
    if not _is_sorted(targets):
        return False
    slopes = np.diff(targets) / np.diff(numbers)
    falls = -slopes[slopes < 0]
    if len(falls) and np.median(falls) < np.ptp(np.quantile(targets, [0.1, 0.9])) / np.ptp(numbers):
        return False
    # Beside a misplaced row, even a smooth trend is rough.
    slopes = slopes[np.convolve(slopes < 0, np.ones(3), "same") == 0]
    return bool(np.abs(np.diff(slopes)).mean() > _LEAST_ROUGHNESS * slopes.mean())
