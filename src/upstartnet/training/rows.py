"""The table and the rows that a learner is given."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

NUMERIC = 0
IGNORED = -1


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
    labels: np.ndarray  # int64 class indices, one for each of `rows`.
    weights: np.ndarray  # Positive float64.

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        if isinstance(index, np.ndarray) and index.dtype == bool:
            index = np.flatnonzero(index)  # Once, not for each field.
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))


@dataclass(frozen=True)
class ScoredSample(Sample):
    """The rows of one node in a cumulative network."""

    scores: np.ndarray  # (rows, classes), inherited from the parent.
    shares: np.ndarray  # How many rows each one stands for: 1, unless they are drawn from more.
