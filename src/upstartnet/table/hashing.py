"""Recognising the table that a model was trained on, without keeping its rows."""

import numpy as np

from upstartnet.table.scanning import row_blocks
from upstartnet.table.schema import Schema

# The last 20 bits of a number are rounded away: writing it as text and back may change them.
_DROPPED_BITS = 20
_GAP_WORD = 1 << 60
_SPREADER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio.


def table_hash(matrix: np.ndarray, labels: np.ndarray, schema: Schema) -> str:
    """A hash of encoded rows and their labels, whatever their order or ignored columns.

    It is the sum of the rows' hashes modulo 2**64, in hexadecimal, so the parts of a table add up.
    """
    if matrix.shape != (len(labels), len(schema.columns)):
        raise ValueError("The matrix needs a row for each label and the schema's columns.")
    total = 0
    for rows in row_blocks(matrix):
        if labels.dtype.kind == "f":
            state = _stirred(_words(labels[rows]))
        else:
            state = _stirred(np.asarray(labels[rows] + 1, np.int64).view(np.uint64))
        for words in _words(matrix[rows].T[schema.used]):
            state += words
            _stirred(state)
        total += int(_stirred(state).sum())
    return f"{total % 2**64:016x}"


def _words(columns: np.ndarray) -> np.ndarray:
    values = np.add(columns, 0.0, order="C", dtype=np.float64)  # No -0.0.
    gaps, words = np.isnan(values), values.view(np.uint64)
    words += 1 << (_DROPPED_BITS - 1)
    words >>= _DROPPED_BITS
    words[gaps] = _GAP_WORD
    words += _SPREADER
    return words


def _stirred(state: np.ndarray) -> np.ndarray:
    state *= _SPREADER
    state ^= state >> 32
    return state
