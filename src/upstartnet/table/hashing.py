"""Recognising the table that a model was trained on, without keeping its rows."""

import numpy as np

from upstartnet.network.compiling import frozen
from upstartnet.table.scanning import sum_row_hashes
from upstartnet.table.schema import Schema


def table_hash(matrix: np.ndarray, labels: np.ndarray, schema: Schema) -> str:
    """A hash of encoded rows and their class indices, whatever their order or ignored columns.

    It is the sum of the rows' hashes modulo 2**64, in hexadecimal, so the parts of a table add up.
    """
    if matrix.shape != (len(labels), len(schema.columns)):
        raise ValueError("The matrix needs a row for each label and the schema's columns.")
    total = sum_row_hashes(
        frozen(matrix, np.float64), frozen(schema.used, np.int64), frozen(labels, np.int64)
    )
    return f"{int(total):016x}"
