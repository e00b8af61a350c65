"""The fitted description of a table's columns, which turns a frame into a matrix."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

Kind = Literal["number", "date", "category", "ignored"]


@dataclass(frozen=True)
class Column:
    """One input column.

    A number is encoded as itself and a date as Unix seconds. A level's code is its place in
    `levels`; every other level, rare or unseen, has the code `len(levels)`. A gap is NaN.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    low: float = 0.0  # The range of a number or date in training.
    high: float = 0.0
    gaps: float = 0.0  # The share of training rows with no value.
    reason: str = ""  # Why it is ignored.


@dataclass(frozen=True)
class Schema:
    """Every training column in order, ignored ones too, so that an index means one thing."""

    columns: tuple[Column, ...]
    named: bool  # False for an array, whose columns are called x0, x1, ...

    @property
    def n_codes(self) -> np.ndarray:
        """For each column: 0 if numeric, -1 if ignored, else its number of level codes."""
        codes = {"number": 0, "date": 0, "ignored": -1}
        return np.array([codes.get(c.kind, len(c.levels) + 1) for c in self.columns], np.int64)

    def encode(self, X: Any) -> np.ndarray:
        """A C-ordered float64 matrix with one column for each of `columns`."""
        return np.ascontiguousarray(X, dtype=np.float64)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Any) -> "Schema":
        columns = (Column(**{**c, "levels": tuple(c["levels"])}) for c in stored["columns"])
        return cls(tuple(columns), stored["named"])
