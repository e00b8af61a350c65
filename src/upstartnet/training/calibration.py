"""From the scores of training to those that a model reports."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from upstartnet.network.layer import Layer
from upstartnet.training import config
from upstartnet.training.loss import probabilities_of
from upstartnet.training.rows import Sample, ScoredSample
from upstartnet.training.validation import evidence_scale

_MOST_SCORES = 60_000
_SHARPNESS_RANGE = (0.25, 3.0)
_FLOOR_SHARES = np.append(0, np.geomspace(1e-4, 1, 20))


@dataclass(frozen=True)
class Calibration:
    """Scores become `factor * scores + shift`, and a `floor` of probability is spread evenly."""

    factor: float
    shift: np.ndarray
    floor: float = 0.0

    def applied(self, layer: Layer, is_root: bool) -> Layer:
        """`layer` with such scores, routing every row as before."""
        shift = self.shift[layer.labels]
        lean = self.factor * layer.lean - shift
        return replace(
            layer,
            weights=self.factor * layer.weights,
            bias=self.factor * layer.bias + shift * is_root,
            lean=lean - lean[-1],
            tables=tuple(replace(t, values=self.factor * t.values) for t in layer.tables),
        )


def most_noise(sample: Sample) -> float:
    """The largest share of labels that may be written off as random: a rare class is not noise."""
    totals = np.bincount(sample.labels, sample.weights / sample.weights.max())
    return float(0.75 * len(totals) * totals[totals > 0].min() / totals.sum())


def calibrated(held: ScoredSample, start: np.ndarray, most_floor: float) -> Calibration:
    """The sharpness around the scores `start`, and the floor, that suit held-out rows."""
    held = held[: max(_MOST_SCORES // len(start), 2000)]
    weights, own = held.weights * evidence_scale(held.weights), held.scores - start
    floors = most_floor * _FLOOR_SHARES[:, None]

    def losses(log_sharpness: float) -> np.ndarray:
        chances = probabilities_of(start + np.exp(log_sharpness) * own)[
            np.arange(len(held)), held.labels
        ]
        floored = ((1 - floors) * chances + floors / len(start) + 1e-15).astype(np.float32)
        return config.SHARPNESS_PULL * log_sharpness**2 - np.log(floored) @ weights

    best = minimize_scalar(
        lambda x: losses(x).min(), bounds=np.log(_SHARPNESS_RANGE), options={"xatol": 0.03}
    ).x
    sharpness = float(np.exp(best))
    return Calibration(sharpness, (1 - sharpness) * start, float(floors[losses(best).argmin(), 0]))


@dataclass(frozen=True)
class TargetScale:
    """A regression trains on `(target - centre) / spread`, with wild targets held within bounds."""

    centre: float
    spread: float
    low: float
    high: float
    has_log_link: bool

    @classmethod
    def of(cls, sample: Sample, has_log_link: bool) -> "TargetScale":
        # Among distinct values, so that a target that is mostly 0 keeps its tail.
        values = np.unique(sample.labels)
        tail = max(len(values) // 50, 1) if len(values) > 10 else 0
        least, middle, most = values[[tail, len(values) // 2, -1 - tail]]
        low, high = (
            least - config.WILD_TARGET * (middle - least),
            most + config.WILD_TARGET * (most - middle),
        )
        targets, shares = sample.labels.clip(low, high), sample.weights / sample.weights.sum()
        mean = float(shares @ targets)
        if has_log_link:
            return cls(0.0, mean or 1.0, low, high, True)
        reach = np.abs(targets - mean).max() or 1.0
        spread = reach * np.sqrt(shares @ ((targets - mean) / reach) ** 2)
        return cls(mean, float(spread) or 1.0, low, high, False)

    def applied(self, sample: Sample) -> Sample:
        return replace(
            sample, labels=(sample.labels.clip(self.low, self.high) - self.centre) / self.spread
        )

    @property
    def undone(self) -> Calibration:
        if self.has_log_link:
            return Calibration(1.0, np.array([0.0, np.log(self.spread)]))
        return Calibration(self.spread, np.array([0.0, self.centre]))
