"""How far a regression's predictions tend to miss."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from upstartnet.model.network import Network

SHARES = expit(np.linspace(-10, 10, 81))  # They crowd towards 0 and 1, where intervals end.
# A column's training range, and how much doubt each unit beyond it adds to the score.
TREND = np.dtype([("column", "<i8"), ("low", "<f8"), ("high", "<f8"), ("slope", "<f8")])
_MOST_LOG_DOUBT = 10.0


@dataclass(frozen=True, eq=False)
class Spread:
    """A row's error is taken to be its own size, times a draw from one law for all rows."""

    network: Network  # It answers the size, and reads the prediction as a last column.
    quantiles: np.ndarray  # Of the error over its size, at `SHARES`.
    never_negative: bool
    trends: np.ndarray = field(default_factory=lambda: np.zeros(0, TREND))

    def sizes(self, matrix: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return self.network.answers(np.column_stack([matrix, predictions]))[:, 0]

    def bounds(
        self, matrix: np.ndarray, predictions: np.ndarray, coverage: float, has_log_link: bool
    ) -> np.ndarray:
        """The middle `coverage` of the errors, moved as far as needed to hold the prediction."""
        below = np.interp(0.0, self.quantiles, SHARES)
        start = np.clip((1 - coverage) / 2, below - coverage, below)
        low, high = np.interp([start, start + coverage], SHARES, self.quantiles)
        misses = np.outer(self.sizes(matrix, predictions), [min(low, 0), max(high, 0)])
        doubt = np.outer(self._doubt(matrix), [-1, 1])
        if has_log_link:
            doubt = predictions[:, None] * np.expm1(np.minimum(doubt, _MOST_LOG_DOUBT))
        bounds = predictions[:, None] + misses + doubt
        if self.never_negative:
            bounds = np.maximum(bounds, np.minimum(predictions, 0)[:, None])
        return bounds

    def _doubt(self, matrix: np.ndarray) -> np.ndarray:
        """A curve is flat beyond the training range, but the truth may go on in either way."""
        trends = self.trends
        cells = matrix[:, trends["column"]]
        distances = np.abs(cells - cells.clip(trends["low"], trends["high"]))
        return np.nansum(distances * trends["slope"], axis=1)
