"""What a unit is given, and what it must return."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from upstartnet.network.layer import Layer

NUMERIC = 0
IGNORED = -1


@dataclass(frozen=True)
class TrainingTable:
    """The encoded table. Nodes name their rows by index, so that it is never copied."""

    matrix: np.ndarray  # Read-only, C-ordered float64, with NaN for a gap.
    n_codes: np.ndarray  # For each column NUMERIC, IGNORED, or its number of level codes.
    n_classes: int


@dataclass(frozen=True)
class Sample:
    """The rows that one node trains on."""

    rows: np.ndarray  # int64 indices into the matrix.
    labels: np.ndarray  # int64 class indices, one for each of `rows`.
    weights: np.ndarray  # Positive float64.
    scores: np.ndarray | None = None  # (rows, classes), inherited in a cumulative network.

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: np.ndarray | slice) -> "Sample":
        scores = None if self.scores is None else self.scores[index]
        return Sample(self.rows[index], self.labels[index], self.weights[index], scores)


class Unit(Protocol):
    """A way of training one node. `train` may run on several threads at once."""

    def train(self, table: TrainingTable, sample: Sample, seed: int) -> Layer:
        """A layer for `sample`, with a neuron for each class that it may name."""
