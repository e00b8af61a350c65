"""What training minimises: each loss with its gradient and curvature.

Scores have shape `(rows, outputs)`, as in the model. A regression's are in the units of its
`TargetScale`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import logsumexp, xlogy

from upstartnet.model.link import Link
from upstartnet.training.rows import Sample

POWERS = {"squared_error": 0.0, "poisson": 1.0, "gamma": 2.0}  # "tweedie" lies between 1 and 2.
_LARGEST_EXPONENT = 30.0  # Its square still fits in single precision.
_TINY = 1e-12
# A confident mistake has no curvature of its own, and would invite a wild step.
_CURVATURE_OF_A_MISTAKE = 0.05


class LossDerivatives(NamedTuple):
    """The weighted loss, and its first two derivatives by each score, in single precision."""

    loss: float
    gradient: np.ndarray
    curvature: np.ndarray


class Loss(Protocol):
    @property
    def link(self) -> Link:
        """From scores to answers."""

    def start(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The best scores that are the same for every row."""

    def derivatives(
        self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> LossDerivatives: ...

    def losses(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each row's loss, in double precision."""

    def errors(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """1 for a wrong label and else 0; for a number, the size of the error."""


@dataclass(frozen=True)
class LogLoss:
    """`-log(probability of the label)`."""

    n_classes: int

    @property
    def link(self) -> Link:
        return Link.of_classes(self.n_classes)

    def start(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        shares = np.bincount(labels, weights / weights.sum(), self.n_classes)
        scores = np.log(np.maximum(shares, 1e-3 * shares[shares > 0].min()))
        return np.diff(scores) if self.n_classes == 2 else scores - scores.mean()

    def derivatives(
        self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> LossDerivatives:
        scores = scores.astype(np.float32, copy=False)
        weights = weights.astype(np.float32, copy=False)[:, None]
        if self.n_classes == 2:
            signs = (1 - 2 * labels[:, None]).astype(np.float32)
            against = signs * scores  # The log-odds against the label.
            odds = np.exp(against.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))
            losses = np.log1p(odds) + np.maximum(against - _LARGEST_EXPONENT, 0)
            chances = odds / (1 + odds)
            slopes = signs * chances
        else:
            at_label = np.arange(len(labels)) * self.n_classes + labels
            below_top = scores - scores.max(axis=1, keepdims=True)
            chances = np.exp(np.maximum(below_top, -_LARGEST_EXPONENT))
            totals = chances @ np.ones((self.n_classes, 1), np.float32)
            losses = np.log(totals) - below_top.take(at_label)[:, None]
            chances /= totals
            slopes = chances.copy()
            slopes.ravel()[at_label] -= 1
        curvature = np.maximum(chances * (1 - chances), _CURVATURE_OF_A_MISTAKE * np.abs(slopes))
        loss = float((weights * losses).sum(dtype=float))
        return LossDerivatives(loss, weights * slopes, weights * curvature)

    def losses(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if self.n_classes == 2:
            return np.logaddexp(0.0, (1.0 - 2 * labels) * scores[:, 0])
        return logsumexp(scores.astype(float), axis=1) - scores[np.arange(len(labels)), labels]

    def errors(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        named = scores[:, 0] > 0 if self.n_classes == 2 else scores.argmax(axis=1)
        return (named != labels).astype(float)


@dataclass(frozen=True)
class Deviance:
    """Half the deviance of a number whose variance grows as its mean to this `power`.

    That is squared error for 0. From 1 (Poisson's) through Tweedie's to 2 (the gamma's), the link
    is the logarithm. Predictions are held between `low` and `high`, so a target that lies on one
    of those loses nothing by a score beyond it.
    """

    power: float
    low: float = -np.inf
    high: float = np.inf

    @property
    def link(self) -> Link:
        return Link("log" if self.power else "identity", low=self.low, high=self.high)

    def start(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        mean = np.average(labels, weights=weights)
        return np.array([np.log(max(mean, _TINY)) if self.power else mean])

    def derivatives(
        self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> LossDerivatives:
        scores = scores[:, 0].astype(float)
        means = self._means(scores, labels)
        loss = float(weights @ self._deviances(means, labels))
        gradient = weights * (means - labels)
        is_held = (gradient == 0) & ((labels <= self.low) | (labels >= self.high))
        curvature = weights * ~is_held
        if self.power:
            gradient *= means ** (1 - self.power)
            curvature *= means ** (2 - self.power)
            # The mean is held here, so the loss would be flat and a wild step would look good.
            excess = np.maximum(scores - _LARGEST_EXPONENT, 0)
            loss += float(weights @ excess) * np.exp(_LARGEST_EXPONENT)
        return LossDerivatives(
            loss, gradient.astype(np.float32)[:, None], curvature.astype(np.float32)[:, None]
        )

    def losses(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self._deviances(self._means(scores[:, 0].astype(float), labels), labels)

    def errors(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.abs(self.link.answers(scores)[:, 0] - labels)

    def _means(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        means = np.exp(scores.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)) if self.power else scores
        means = np.where(labels <= self.low, np.maximum(means, labels), means)
        # If every target is 0, so is `high`, and a mean of 0 has no logarithm.
        highest = np.maximum(labels, _TINY) if self.power else labels
        return np.where(labels >= self.high, np.minimum(means, highest), means)

    def _deviances(self, means: np.ndarray, targets: np.ndarray) -> np.ndarray:
        power = self.power
        if power == 0:
            return (means - targets) ** 2 / 2
        if power == 1:
            return xlogy(targets, targets / means) - targets + means
        if power == 2:
            return targets / means - np.log(targets / means) - 1
        return (
            targets ** (2 - power) / ((1 - power) * (2 - power))
            - targets * means ** (1 - power) / (1 - power)
            + means ** (2 - power) / (2 - power)
        )


@dataclass(frozen=True)
class TargetScale:
    """A regression trains on `(target - centre) / unit`, which single precision can hold.

    A model's score is `shift + factor * score in training`.
    """

    centre: float = 0.0
    unit: float = 1.0
    has_log_link: bool = False

    @classmethod
    def of(cls, sample: Sample, has_log_link: bool) -> "TargetScale":
        shares = sample.weights / sample.weights.sum()
        mean = float(shares @ sample.labels)
        if has_log_link:
            return cls(0.0, mean or 1.0, True)
        reach = np.abs(sample.labels - mean).max() or 1.0
        deviation = reach * np.sqrt(shares @ ((sample.labels - mean) / reach) ** 2)
        return cls(mean, float(deviation) or 1.0)

    @property
    def factor(self) -> float:
        return 1.0 if self.has_log_link else self.unit

    @property
    def shift(self) -> float:
        return float(np.log(self.unit)) if self.has_log_link else self.centre

    def applied(self, sample: Sample) -> Sample:
        """`sample` in the units of training; classes stay as they are."""
        if sample.labels.dtype.kind != "f":
            return sample
        return replace(sample, labels=(sample.labels - self.centre) / self.unit)
