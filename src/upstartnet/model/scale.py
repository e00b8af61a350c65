"""How a scorecard's scores are told as points."""

from dataclasses import dataclass

import numpy as np

_GRAIN = 2.0**-44  # Multiples of this add up exactly, so equal totals give equal probabilities.


@dataclass(frozen=True)
class Scale:
    """A scorecard's total is `offset + factor * log(odds against the positive class)`."""

    positive: int  # An index into the classes.
    offset: float
    factor: float

    @property
    def point(self) -> float:
        """What one point adds to the score."""
        return round((1 - 2 * self.positive) / self.factor / _GRAIN) * _GRAIN

    def bias_for(self, base: np.ndarray) -> np.ndarray:
        """The score that stands for a total of so many points."""
        return np.rint((base - self.offset) * self.point / _GRAIN) * _GRAIN

    def points(self, scores: np.ndarray) -> np.ndarray:
        """The whole-number total of each row, whose one score is the second class's log-odds."""
        against = -scores[:, 0] if self.positive else scores[:, 0]
        return np.rint(self.offset + self.factor * against).astype(np.int64)
