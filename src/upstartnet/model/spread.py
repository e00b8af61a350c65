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
    """A row's error is taken to be its own size, times a draw from one law for all rows.

    With an exposure, each band of it has its own law: a short cover mostly has no claim at all.
    """

    network: Network  # It answers the size, and reads the predicted rate as a last column.
    quantiles: np.ndarray  # Of the error over its size, at `SHARES`; for each band in turn.
    never_negative: bool
    trends: np.ndarray = field(default_factory=lambda: np.zeros(0, TREND))
    exposure: int | None = None  # Its column.
    band_edges: np.ndarray = field(default_factory=lambda: np.zeros(0))
    least_above_zero: float = 0.0  # Many targets were 0, and none lay between that and this.

    def exposures(self, matrix: np.ndarray) -> np.ndarray:
        return np.ones(len(matrix)) if self.exposure is None else matrix[:, self.exposure]

    def bands(self, matrix: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.band_edges, self.exposures(matrix))

    def sizes(self, matrix: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Variances add up over an exposure, so a size grows as its root."""
        sizes = self.network.answers(np.column_stack([matrix, rates]))[:, 0]
        return sizes * np.sqrt(self.exposures(matrix))

    def bounds(
        self, matrix: np.ndarray, rates: np.ndarray, coverage: float, has_log_link: bool
    ) -> np.ndarray:
        """For each row's own exposure, given the model's answers before that."""
        predictions = rates * self.exposures(matrix)
        ends = np.array([_ends(law, coverage) for law in self.quantiles.reshape(-1, len(SHARES))])
        misses = self.sizes(matrix, rates)[:, None] * ends[self.bands(matrix)]
        doubt = np.outer(self._doubt(matrix), [-1, 1])
        if has_log_link:
            doubt = predictions[:, None] * np.expm1(np.minimum(doubt, _MOST_LOG_DOUBT))
        bounds = predictions[:, None] + misses + doubt
        if self.never_negative:
            bounds[bounds[:, 0] < self.least_above_zero, 0] = 0
            bounds[:, 0] = np.minimum(bounds[:, 0], predictions)
        return bounds

    def _doubt(self, matrix: np.ndarray) -> np.ndarray:
        """A curve is flat beyond the training range, but the truth may go on in either way."""
        trends = self.trends
        cells = matrix[:, trends["column"]]
        distances = np.abs(cells - cells.clip(trends["low"], trends["high"]))
        return np.nansum(distances * trends["slope"], axis=1)


def _ends(quantiles: np.ndarray, coverage: float) -> tuple[float, float]:
    """The middle `coverage` of the errors, moved as far as needed to hold the prediction."""
    below = np.interp(0.0, quantiles, SHARES)
    start = np.clip((1 - coverage) / 2, below - coverage, below)
    low, high = np.interp([start, start + coverage], SHARES, quantiles)
    return min(low, 0), max(high, 0)
