"""Kernels that pass once over a whole matrix, with no copy of it."""

import numpy as np

from upstartnet.network.compiling import kernel

# The last 20 bits of a number are rounded away: writing it as text and back may change them.
_DROPPED_BITS = np.uint64(20)
_HALF_DROPPED = np.uint64(1 << 19)
_GAP_BITS = np.uint64(1 << 60)
_SPREADER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio.
_HALF_WORD = np.uint64(32)


@kernel
def count_infinite(matrix: np.ndarray) -> int:
    """The number of infinite cells in a C-ordered matrix."""
    cells, count = matrix.ravel(), 0
    for place in range(len(cells)):
        count += abs(cells[place]) == np.inf
    return count


@kernel
def summarise_columns(matrix: np.ndarray, counts: np.ndarray, summary: np.ndarray) -> None:
    """Update `summary`'s rows (lowest value, highest value, count of gaps) for each column."""
    low, high, gaps = summary[0], summary[1], summary[2]
    for row in range(len(matrix)):
        count = counts[row]
        if count > 0:
            for column in range(matrix.shape[1]):
                x = matrix[row, column]
                low[column] = x if x < low[column] else low[column]
                high[column] = x if x > high[column] else high[column]
                gaps[column] += count if x != x else 0.0


@kernel
def _stir(state: np.uint64) -> np.uint64:
    state *= _SPREADER
    return state ^ (state >> _HALF_WORD)


@kernel
def sum_row_hashes(matrix: np.ndarray, columns: np.ndarray, labels: np.ndarray) -> np.uint64:
    """The sum, modulo 2**64, of a hash of each row's label and its cells in `columns`."""
    bits, total = matrix.view(np.uint64), np.uint64(0)
    for row in range(len(matrix)):
        state = _stir(np.uint64(labels[row] + 1))
        for column in columns:
            x = matrix[row, column]
            rounded = (bits[row, column] + _HALF_DROPPED) >> _DROPPED_BITS
            word = _GAP_BITS if x != x else (np.uint64(0) if x == 0.0 else rounded)
            state = _stir(state + word + _SPREADER)
        total += _stir(state)
    return total
