"""The values at which a column is told, and the rows that stand for a table."""

import math

import numpy as np

from upstartnet.model.effect import Effect
from upstartnet.table.schema import Column

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_COMMON = 0.005  # The share of rows from which a value may be a code, and is never rounded.
_MOST_SPECIAL = 4
_EVERY_VALUE = 32  # Hours, or days of the month, keep each of theirs.
_EVERY_NAME = 128  # So do numbers such as postcodes, where many have a value of their own.
_TIE_BINS = 8
_UNREAL = 0.3  # The share of made-up pairs of values from which two columns count as tied.


def sampled(
    weights: np.ndarray, count: int, is_ordered: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` rows, and the share of the weight that each stands for.

    If there are more, they are drawn by weight: evenly, yet in step with no pattern of rows
    unless their order is meant.
    """
    rows = np.flatnonzero(weights)
    if len(rows) <= count:
        return rows, weights[rows] / weights.sum()
    steps = np.arange(count)
    marks = (steps + 0.5) / count if is_ordered else np.sort((steps + 1) * _GOLDEN_RATIO % 1)
    reach = np.cumsum(weights)
    return np.searchsorted(reach, marks * reach[-1]), np.full(count, 1 / count)


def evenly(ordered: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` items from the middles of equal stretches."""
    count = min(count, len(ordered))
    return ordered[(2 * np.arange(count) + 1) * len(ordered) // (2 * count)]


def level_bands(
    cells: np.ndarray, tables: list[Effect], most: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """The commonest codes and the extremes of the column's `tables`, then NaN; and their cells."""
    codes, counts = np.unique(cells, return_counts=True)
    kept = np.isnan(codes) | np.isin(codes, _extremes(tables, codes))
    kept[np.argsort(-counts, kind="stable")[:most]] = True
    return codes[kept], counts[kept], 0


def number_bands(
    column: Column, cells: np.ndarray, tables: list[Effect], most: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Values over the whole range, the cells nearest to each, and how many are special codes.

    The codes follow the ordinary values, and NaN for any gaps is last. A code is a common value
    at an end of the range that one of the column's `tables` sets apart, or far from all others.
    """
    known = np.sort(cells[~np.isnan(cells)])
    values, counts = np.unique(known, return_counts=True)
    special = np.zeros(len(values), bool)
    if len(values) > 2 * _MOST_SPECIAL:
        apart = np.isin(values, [code for table in tables for code in table.axes[0].codes])
        apart[[0, -1]] |= np.diff(values / 2)[[0, -1]] > values[-1] / 4 - values[0] / 4
        apart &= counts >= _COMMON * len(cells)
        ends = np.logical_and.accumulate(apart) | np.logical_and.accumulate(apart[::-1])[::-1]
        if ends.sum() <= _MOST_SPECIAL and (~ends).sum() > 2 * _MOST_SPECIAL:
            special, known = ends, np.repeat(values[~ends], counts[~ends])
    bands, rows = values[~special], counts[~special]
    are_names = any(len(table.axes[0].codes) > len(bands) / 4 for table in tables)
    if len(bands) > (_EVERY_NAME if are_names else max(most, _EVERY_VALUE)):
        turns = [p for table in tables for p in (*table.axes[0].knots, *table.axes[0].codes)]
        kept = [known[0], known[-1], *_extremes(tables, np.clip(turns, known[0], known[-1]))]
        bands = np.union1d(_round_values(column, known, most).clip(known[0], known[-1]), kept)
        edges = np.searchsorted(known, bands[:-1] / 2 + bands[1:] / 2, side="right")
        rows = np.diff(edges, prepend=0, append=len(known))
    bands = np.concatenate([bands, values[special], [np.nan]])
    rows = np.concatenate([rows, counts[special], [len(cells) - counts.sum()]])
    return bands[rows > 0], rows[rows > 0], int(special.sum())


def _extremes(tables: list[Effect], values: np.ndarray) -> list[float]:
    """Those of `values` at which a table is highest or lowest."""
    heights = [table.at(values) for table in tables]
    places = [pick(h, axis=0) for h in heights for pick in (np.argmin, np.argmax)]
    return values[np.array(places, np.int64).ravel()].tolist()


def _round_values(column: Column, known: np.ndarray, most: int) -> np.ndarray:
    """Quantiles, and a few values that fill wide spaces; rounded unless rows share them."""
    n_even = most // 4
    shares = np.linspace(_COMMON, 1 - _COMMON, most - n_even - 2)
    quantiles = known[np.rint(shares * (len(known) - 1)).astype(int)]
    even = 2 * np.linspace(known[0] / 2, known[-1] / 2, n_even + 2)  # Halves cannot overflow.
    nearby = np.searchsorted(known, even).clip(max=len(known) - 1)
    values = np.union1d(quantiles, known[nearby])
    halves = np.diff(values / 2)
    room = np.minimum(np.append(halves, halves[-1]), np.append(halves[0], halves)).clip(1e-300)
    steps = 10.0 ** np.floor(np.log10(room))
    if column.kind == "date":
        steps = np.select([room >= unit for unit in (43_200, 3600, 60)], [86_400, 3600, 60], steps)
    rounded = [
        round(value, -round(math.log10(step))) if step < 1 else round(value / step) * step
        for value, step in zip(values.tolist(), steps.tolist(), strict=True)
    ]
    repeats = np.searchsorted(known, values, side="right") - np.searchsorted(known, values)
    return np.where(repeats > max(1, _COMMON * len(known)), values, rounded)[1:-1] + 0.0


def closest_ties(matrix: np.ndarray, columns: list[int], n_codes: np.ndarray) -> dict[int, int]:
    """For any of `columns` that is so tied to another that setting it alone makes unreal rows."""
    cells = matrix[:, columns].T
    n_rows, size = cells.shape[1], _TIE_BINS + 1
    n_bins = int(np.clip(math.sqrt(n_rows / 5), 2, _TIE_BINS))
    marks = np.zeros((len(columns) * size, n_rows), np.float32)
    for place, (index, column) in enumerate(zip(columns, cells, strict=True)):
        gaps = np.isnan(column)
        if n_codes[index]:
            codes = np.where(gaps, 0, column).astype(np.int64)
            ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
            bins = np.minimum(ranks[codes], _TIE_BINS - 1)
        else:
            ordered = np.sort(column)
            ranks = np.searchsorted(ordered, column) + np.searchsorted(
                ordered, column, side="right"
            )
            bins = ranks * n_bins // (2 * n_rows + 1)
        marks[place * size + np.where(gaps, _TIE_BINS, bins), np.arange(n_rows)] = 1
    together = marks @ marks.T
    expected = np.outer(together.diagonal(), together.diagonal()) / n_rows
    unreal = np.where((expected >= 3) & (together <= expected / 20), expected / n_rows, 0)
    shares = unreal.reshape(len(columns), size, len(columns), size).sum(axis=(1, 3))
    np.fill_diagonal(shares, 0)
    tied = np.flatnonzero(shares.max(axis=1, initial=0) >= _UNREAL)
    return {columns[place]: columns[shares[place].argmax()] for place in tied}
