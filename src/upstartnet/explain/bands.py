"""The values at which a column is told, and the rows that stand for a table."""

import math

import numpy as np

from upstartnet.table.schema import Column

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_TAIL = 0.005  # The share of rows at each end of a number's range that its bands leave out.
_MOST_SPECIAL = 4
_EVERY_VALUE = 32  # Hours, or days of the month, keep each of theirs.
_TIE_BINS, _TIE_ROWS = 8, 768
_UNREAL = 0.3  # The share of made-up pairs of values from which two columns count as tied.


def sample_rows(weights: np.ndarray, count: int) -> np.ndarray:
    """Rows in proportion to their weight, evenly spread yet in step with no pattern of rows."""
    rows = np.flatnonzero(weights)
    if len(rows) <= count and np.ptp(weights[rows]) == 0:
        return rows
    marks = np.sort(np.arange(1, count + 1) * _GOLDEN_RATIO % 1)
    reach = np.cumsum(weights)
    return np.searchsorted(reach, marks * reach[-1])


def evenly(ordered: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` items from the middles of equal stretches."""
    count = min(count, len(ordered))
    return ordered[(2 * np.arange(count) + 1) * len(ordered) // (2 * count)]


def between(low: float, high: float, count: int) -> np.ndarray:
    """Evenly spaced values, even where `high - low` would overflow."""
    return 2 * np.linspace(low / 2, high / 2, count)


def level_bands(counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The commonest codes in order, and their rows; the last of `counts` is the gaps'."""
    commonest = np.argsort(-counts[:-1], kind="stable")[:most]
    codes = np.append(np.sort(commonest), len(counts) - 1)
    codes = codes[counts[codes] > 0]
    return np.where(codes == len(counts) - 1, np.nan, codes), counts[codes], 0


def number_bands(
    column: Column, cells: np.ndarray, exact: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Values, the cells nearest to each, and how many of them are special codes.

    The codes follow the ordinary values, and NaN for any gaps is last. A code is a common value
    at an end of the range that the model knows as `exact`, or that is far from all others.
    """
    known = np.sort(cells[~np.isnan(cells)])
    values, counts = np.unique(known, return_counts=True)
    special, own = np.zeros(len(values), bool), np.isin(values, exact)
    if len(values) > 2 * _MOST_SPECIAL:
        own[[0, -1]] |= np.diff(values / 2)[[0, -1]] > values[-1] / 4 - values[0] / 4
        own &= counts >= _TAIL * len(cells)
        ends = np.logical_and.accumulate(own) | np.logical_and.accumulate(own[::-1])[::-1]
        if ends.sum() <= _MOST_SPECIAL and (~ends).sum() > 2 * _MOST_SPECIAL:
            special, known = ends, np.repeat(values[~ends], counts[~ends])
    bands, rows = values[~special], counts[~special]
    if len(bands) > max(most, _EVERY_VALUE):
        bands = _round_values(column, known, most)
        edges = np.searchsorted(known, bands[:-1] / 2 + bands[1:] / 2, side="right")
        rows = np.diff(edges, prepend=0, append=len(known))
    bands = np.concatenate([bands, values[special], [np.nan]])
    rows = np.concatenate([rows, counts[special], [len(cells) - counts.sum()]])
    return bands[rows > 0], rows[rows > 0], int(special.sum())


def _round_values(column: Column, known: np.ndarray, most: int) -> np.ndarray:
    """Quantiles, and a few values that fill wide spaces; rounded unless rows share them."""
    n_even = most // 4
    places = np.rint(np.linspace(_TAIL, 1 - _TAIL, most - n_even) * (len(known) - 1)).astype(int)
    quantiles = known[places]
    if quantiles[0] == quantiles[-1]:
        quantiles[[0, -1]] = known[[0, -1]]
    even = between(quantiles[0], quantiles[-1], n_even + 2)[1:-1]
    nearby = np.minimum(np.searchsorted(known, even), len(known) - 1)
    values = np.unique(np.append(quantiles, known[nearby]))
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
    return np.unique(np.where(repeats > max(1, _TAIL * len(known)), values, rounded)) + 0.0


def closest_ties(matrix: np.ndarray, columns: list[int], n_codes: np.ndarray) -> dict[int, int]:
    """For any of `columns` that is so tied to another that setting it alone makes unreal rows."""
    cells = evenly(matrix, _TIE_ROWS)[:, columns].T
    n_rows, size = cells.shape[1], _TIE_BINS + 1
    n_bins = int(np.clip(math.sqrt(n_rows / 5), 2, _TIE_BINS))
    marks = np.zeros((len(columns) * size, n_rows), np.float32)
    for place, (index, own) in enumerate(zip(columns, cells, strict=True)):
        gaps = np.isnan(own)
        if n_codes[index]:
            codes = np.where(gaps, 0, own).astype(np.int64)
            ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
            bins = np.minimum(ranks[codes], _TIE_BINS - 1)
        else:
            ordered = np.sort(own)
            ranks = np.searchsorted(ordered, own) + np.searchsorted(ordered, own, side="right")
            bins = ranks * n_bins // (2 * n_rows + 1)
        marks[place * size + np.where(gaps, _TIE_BINS, bins), np.arange(n_rows)] = 1
    together = marks @ marks.T
    expected = np.outer(together.diagonal(), together.diagonal()) / n_rows
    unreal = np.where((expected >= 3) & (together <= expected / 20), expected / n_rows, 0)
    shares = unreal.reshape(len(columns), size, len(columns), size).sum(axis=(1, 3))
    np.fill_diagonal(shares, 0)
    tied = np.flatnonzero(shares.max(axis=1, initial=0) >= _UNREAL)
    return {columns[place]: columns[shares[place].argmax()] for place in tied}
