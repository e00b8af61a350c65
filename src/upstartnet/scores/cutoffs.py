"""What happens when rows are flagged from some probability of the positive class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_curve

_TENTHS = tuple(tenth / 10 for tenth in range(1, 10))
_EXTREMES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.95, 0.98, 0.99)  # Shown if they part rows.


class Costs(NamedTuple):
    """Of a positive row that is not flagged, and of another row that is."""

    miss: float
    alarm: float


@dataclass(frozen=True)
class Cutoff:
    """Flagging the rows whose probability is at least `threshold`."""

    threshold: float
    flagged: float  # The share of all rows.
    precision: float | None
    recall: float
    lift: float | None  # Precision over the rate among all rows.
    cost: float | None  # The mean for a row.


@dataclass(frozen=True)
class Cutoffs:
    """Plain Python values throughout, so that `dataclasses.asdict` gives JSON."""

    positive: Any
    ks: float  # The widest gap between the shares of the two classes that are flagged.
    thresholds: list[Cutoff]
    best: Cutoff | None  # The cheapest of all possible, given costs.


@dataclass(frozen=True, eq=False)
class Sweep:
    """Every way to flag the likeliest rows, from none to all: the points of each chart."""

    least: np.ndarray  # The lowest probability that is flagged; infinite at first.
    recall: np.ndarray
    alarms: np.ndarray  # The share of the other rows that is flagged.
    rate: float

    @classmethod
    def of(
        cls, is_positive: np.ndarray, probabilities: np.ndarray, weights: Any = None
    ) -> "Sweep | None":
        """None unless both kinds of row occur."""
        rate = float(np.average(is_positive, weights=weights))
        if not 0 < rate < 1:
            return None
        alarms, recall, least = roc_curve(
            is_positive, probabilities, sample_weight=weights, drop_intermediate=False
        )
        return cls(least, recall, alarms, rate)

    @cached_property
    def flagged(self) -> np.ndarray:
        return self.rate * self.recall + (1 - self.rate) * self.alarms

    @cached_property
    def precision(self) -> np.ndarray:
        """NaN where no row is flagged."""
        return self.rate * self.recall / np.where(self.flagged > 0, self.flagged, np.nan)

    def cutoffs(self, positive: Any, costs: Costs | None = None) -> Cutoffs:
        parting = [each for each in _EXTREMES if self.least[-1] < each <= self.least[1]]
        table = [self._at(threshold, costs) for threshold in sorted([*_TENTHS, *parting])]
        best = costs and self._at(self._threshold_for(int(self._cost(costs).argmin())), costs)
        return Cutoffs(positive, float(np.abs(self.recall - self.alarms).max()), table, best)

    def _cost(self, costs: Costs, places: Any = slice(None)) -> np.ndarray:
        missed, alarms = self.rate * (1 - self.recall[places]), self.alarms[places]
        return costs.miss * missed + costs.alarm * (1 - self.rate) * alarms

    def _threshold_for(self, place: int) -> float:
        """The shortest decimal that flags just the rows of this point, to be typed as printed."""
        if place == len(self.least) - 1:
            return 0.0
        below = self.least[place + 1]
        least = self.least[place] if place else max(1.0, np.nextafter(below, 2))
        rounded = (round(float(below + least) / 2, digits) for digits in range(1, 17))
        return next((each for each in rounded if below < each <= least), float(least))

    def _at(self, threshold: float, costs: Costs | None) -> Cutoff:
        place = int(np.count_nonzero(self.least >= threshold)) - 1
        precision = float(self.precision[place]) if place else None
        return Cutoff(
            threshold=threshold,
            flagged=float(self.flagged[place]),
            precision=precision,
            recall=float(self.recall[place]),
            lift=precision and precision / self.rate,
            cost=None if costs is None else float(self._cost(costs, place)),
        )
