"""How a scorecard's scores are told as points."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scale:
    """A scorecard's total is `offset + factor * log(odds against the positive class)`."""

    positive: int  # An index into the classes.
    offset: float
    factor: float

    def points(self, scores: np.ndarray) -> np.ndarray:
        """The whole-number total of each row, whose one score is the second class's log-odds."""
        against = -scores[:, 0] if self.positive else scores[:, 0]
        return np.rint(self.offset + self.factor * against).astype(np.int64)
