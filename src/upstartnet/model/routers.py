"""The ways in which a node divides its rows among its branches."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

ABOVE, LEVEL, MISSING = range(3)


@dataclass(frozen=True)
class Test:
    """Whether a cell is ABOVE `value`, is the LEVEL with that code, or is MISSING.

    As a router, it sends the rows that fail to branch 0, and those that pass to branch 1.
    """

    column: int
    kind: int
    value: float = 0.0
    gap_passes: bool = False  # The outcome for a gap, whatever the kind, and negated or not.
    negated: bool = False  # Turns the outcome around for a cell that is no gap.
    n_branches: ClassVar[int] = 2
    __test__: ClassVar[bool] = False  # Or pytest would collect it.

    def passes(self, cells: np.ndarray) -> np.ndarray:
        if self.kind == ABOVE:
            holds = cells > self.value
        else:
            holds = (cells == self.value) & (self.kind == LEVEL)
        return np.where(np.isnan(cells), self.gap_passes, holds != self.negated)

    def branches(self, matrix: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self.passes(matrix[rows, self.column]).astype(np.int64)


@dataclass(frozen=True)
class ScoreSide:
    """For one output: branch 1 takes the rows that score above `cut`, and branch 0 the others.

    Of two classes, a branch stands for the class of its number.
    """

    cut: float = 0.0
    n_branches: ClassVar[int] = 2

    def branches(self, matrix: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return (scores[:, 0] > self.cut).astype(np.int64)


@dataclass(frozen=True)
class TopClass:
    """A branch for each of `classes`: the top score plus offset wins, and the first on a tie."""

    classes: tuple[int, ...]
    offsets: tuple[float, ...]

    @property
    def n_branches(self) -> int:
        return len(self.classes)

    def branches(self, matrix: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return (scores[:, self.classes] + self.offsets).argmax(axis=1)


Router = Test | ScoreSide | TopClass


def plain_router(n_outputs: int) -> Router:
    """For a node without consultants, whose branches only count the rows of each answer."""
    if n_outputs == 1:
        return ScoreSide()
    return TopClass(tuple(range(n_outputs)), (0.0,) * n_outputs)
