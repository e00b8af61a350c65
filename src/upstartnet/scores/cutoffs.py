"""What happens when rows are flagged from some probability of the positive class."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_curve

from upstartnet.scores.tested import Tested

_TENTHS = tuple(tenth / 10 for tenth in range(1, 10))
_EXTREMES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.95, 0.98, 0.99)  # Shown if they part rows.


class Costs(NamedTuple):
    """Of a positive row that is not flagged, and of another row that is."""

    miss: float
    alarm: float


class Sweep:
    """Every way to flag the likeliest rows, from none to all: the points of each chart."""

    def __init__(self, tested: Tested, positive: int) -> None:
        is_positive, self.label = tested.actual == positive, tested.classes[positive]
        self.rate, chances = tested.mean(is_positive), tested.answers[:, positive]
        # `alarms` is the share of the other rows flagged, and `least` the lowest chance flagged.
        self.alarms, self.recall, self.least = roc_curve(
            is_positive, chances, sample_weight=tested.weights, drop_intermediate=False
        )
        self._chances, self._points = chances, tested.points
        self.flagged = self.rate * self.recall + (1 - self.rate) * self.alarms
        self.precision = self.rate * self.recall / np.where(self.flagged > 0, self.flagged, np.nan)

    @classmethod
    def of(cls, tested: Tested) -> "Sweep | None":
        """None unless a positive class is named, and occurs beside another."""
        if tested.positive is None or not 0 < tested.mean(tested.actual == tested.positive) < 1:
            return None
        return cls(tested, tested.positive)

    def cutoffs(self, costs: Costs | None) -> dict[str, Any]:
        """A table of thresholds, the cheapest of all possible, and the KS statistic."""
        miss, alarm = costs or (0, 0)
        spent = miss * self.rate * (1 - self.recall) + alarm * (1 - self.rate) * self.alarms

        def at(threshold: float) -> dict[str, Any]:
            place = int(np.count_nonzero(self.least >= threshold)) - 1
            precision = float(self.precision[place]) if place else None
            return {
                "threshold": threshold,
                **self._in_points(threshold),
                "flagged": float(self.flagged[place]),
                "precision": precision,
                "recall": float(self.recall[place]),
                "lift": precision and precision / self.rate,
                "cost": costs and float(spent[place]),
            }

        parting = [chance for chance in _EXTREMES if self.least[-1] < chance <= self.least[1]]
        return {
            "positive": self.label,
            "ks": float(np.abs(self.recall - self.alarms).max()),
            "thresholds": list(map(at, sorted([*_TENTHS, *parting]))),
            "best": costs and at(self.threshold_for(int(spent.argmin()))),
        }

    def _in_points(self, threshold: float) -> dict[str, int]:
        """For a scorecard, the `--min-points` that flags the same rows."""
        if self._points is None:
            return {}
        flagged = self._points[self._chances >= threshold]
        return {"min_points": int(flagged.max() + 1 if len(flagged) else self._points.min())}

    def threshold_for(self, place: int) -> float:
        """The shortest decimal that flags just the rows of this point, to be typed as printed."""
        if place == len(self.least) - 1:
            return 0.0
        below = self.least[place + 1]
        least = self.least[place] if place else max(1.0, np.nextafter(below, 2))
        rounded = (round(float(below + least) / 2, digits) for digits in range(1, 17))
        return next((short for short in rounded if below < short <= least), float(least))


def score_bands(tested: Tested) -> list[dict[str, Any]] | None:
    """A scorecard's totals in bands of about a tenth of the rows, from the best down.

    `accepted` is the share of rows in this band or a better one.
    """
    if tested.points is None or tested.positive is None:
        return None
    points = tested.points[tested.weights > 0]
    tested = tested[tested.weights > 0]
    edges = np.quantile(points, _TENTHS, method="inverted_cdf", weights=tested.weights)
    bands, lines = np.searchsorted(edges, points), []
    for band in np.unique(bands)[::-1]:
        members, totals = tested[bands == band], points[bands == band]
        lines.append(
            {
                "min_points": int(totals.min()),
                "max_points": int(totals.max()),
                "rows": len(np.unique(members.rows)),
                "mean_probability": members.mean(members.answers[:, tested.positive]),
                "bad_rate": members.mean(members.actual == tested.positive),
                "accepted": tested.mean(bands >= band),
            }
        )
    return lines
