"""How far a regression's predictions tend to miss."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from upstartnet.network.record import Network

SHARES = expit(np.linspace(-10, 10, 81))  # They crowd towards 0 and 1, where intervals end.


@dataclass(frozen=True, eq=False)
class Spread:
    """A row's error is taken to be its own size, times a draw from one law for all rows."""

    network: Network  # Its second score is the size's logarithm; the prediction is a last column.
    quantiles: np.ndarray  # Of the error over its size, at `SHARES`.
    never_negative: bool

    def sizes(self, matrix: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.exp(self.network.descend(np.column_stack([matrix, predictions]))[0][:, 1])

    def bounds(self, matrix: np.ndarray, predictions: np.ndarray, coverage: float) -> np.ndarray:
        """The middle `coverage` of the errors, moved as far as needed to hold the prediction."""
        below = np.interp(0.0, self.quantiles, SHARES)
        start = np.clip((1 - coverage) / 2, below - coverage, below)
        low, high = np.interp([start, start + coverage], SHARES, self.quantiles)
        misses = np.outer(self.sizes(matrix, predictions), [min(low, 0), max(high, 0)])
        bounds = predictions[:, None] + misses
        if self.never_negative:
            bounds = np.maximum(bounds, np.minimum(predictions, 0)[:, None])
        return bounds
