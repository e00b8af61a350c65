"""Passes over a whole matrix, in blocks that stay in the processor's cache."""

from collections.abc import Iterator

import numpy as np

_BLOCK_CELLS = 1 << 16
_FEWEST_BLOCK_ROWS = 256


def row_blocks(matrix: np.ndarray) -> Iterator[slice]:
    step = max(_BLOCK_CELLS // max(matrix.shape[1], 1), _FEWEST_BLOCK_ROWS)
    return (slice(start, start + step) for start in range(0, len(matrix), step))


def has_infinite(matrix: np.ndarray) -> bool:
    if matrix.size <= _BLOCK_CELLS:
        return bool(np.count_nonzero(np.isinf(matrix)))
    return any(np.isinf(matrix[rows]).any() for rows in row_blocks(matrix))


def summarise_columns(matrix: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each column's lowest value, highest value and count of gaps, over the rows that count."""
    low, high, gaps = summary = np.repeat([[np.inf], [-np.inf], [0.0]], matrix.shape[1], axis=1)
    for rows in row_blocks(matrix):
        block = matrix[rows] if counts[rows].all() else matrix[rows][counts[rows] > 0]
        block = np.ascontiguousarray(block.T, np.float64)
        least = block.min(axis=1, initial=np.inf)
        if np.isnan(least).any():
            gaps += np.isnan(block) @ counts[rows][counts[rows] > 0]
            least = np.fmin.reduce(block, axis=1)
        np.fmin(low, least, out=low)
        np.fmax(high, np.fmax.reduce(block, axis=1, initial=-np.inf), out=high)
    return summary
