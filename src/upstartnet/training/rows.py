"""The table and the rows that a learner is given."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from upstartnet.workers import Workers, pieces_of

NUMERIC = 0
IGNORED = -1
_MOST_LAID_OUT, _MOST_PENDING = 100_000, 64


@dataclass(frozen=True)
class TrainingTable:
    """The encoded table. Nodes name their rows by index, so that it is never copied."""

    matrix: np.ndarray  # Read-only, C-ordered float64, with NaN for a gap.
    n_codes: np.ndarray  # For each column NUMERIC, IGNORED, or its number of level codes.
    n_classes: int
    # The columns in the order of their names, by which ties, hashes and draws go; None keeps the
    # table's own order.
    order: np.ndarray | None = None
    dates: tuple[int, ...] = ()
    groups: np.ndarray | None = None  # A code for each row; rows of one group are related.

    @property
    def columns(self) -> np.ndarray:
        """The columns that are not ignored, in `order`."""
        order = np.arange(len(self.n_codes)) if self.order is None else self.order
        return order[self.n_codes[order] != IGNORED]


@dataclass(frozen=True)
class Sample:
    """The rows that one node trains on."""

    rows: np.ndarray  # int64 indices into the matrix.
    labels: np.ndarray  # For each of `rows`, an int64 class index or a float64 target.
    weights: np.ndarray  # Positive float64.

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        if isinstance(index, np.ndarray) and index.dtype == bool:
            index = np.flatnonzero(index)  # Once, not for each field.
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))

    def thinned(self, most_rows: int) -> Self:
        """Every k-th row, with the least k that leaves no more than `most_rows`."""
        return self[:: max(-(-len(self) // most_rows), 1)]

    def followed_by(self, other: Self) -> Self:
        parts = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return type(self)(*map(np.concatenate, parts))


@dataclass(frozen=True)
class ScoredSample(Sample):
    """The rows of one node in a cumulative network."""

    scores: np.ndarray  # (rows, classes), inherited from the parent.


class Rows(Protocol):
    """All rows of a table, in memory or on a cluster."""

    fits_in_memory: bool  # Whether a pass may keep what it lays out for a piece, for the next.

    def total(self, function: Callable[[np.ndarray, Sample], np.ndarray]) -> np.ndarray:
        """The sum, in a fixed order, of `function(matrix, sample)` over pieces of the rows."""


class RowsInMemory:
    def __init__(self, matrix: np.ndarray, sample: Sample, workers: Workers) -> None:
        self._matrix, self._workers = matrix, workers
        self.fits_in_memory = len(sample) <= _MOST_LAID_OUT
        if not self.fits_in_memory:  # Many rows are read faster in the table's order.
            sample = sample[np.argsort(sample.rows)]
        self._pieces = [sample[piece] for piece in pieces_of(len(sample))]

    def total(self, function: Callable[[np.ndarray, Sample], np.ndarray]) -> np.ndarray:
        totals: Any = 0
        for first in range(0, len(self._pieces), _MOST_PENDING):
            some = self._pieces[first : first + _MOST_PENDING]
            totals = sum(self._workers.map(partial(function, self._matrix), some), totals)
        return totals
