"""What a cumulative network minimises: each loss with its gradient, curvature and link.

Scores have a column for each class. A regression has two, and only the second ever moves.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import xlogy

from upstartnet.compiling import training_kernel
from upstartnet.network.kernels import softmax_in_place
from upstartnet.training.rows import ScoredSample
from upstartnet.training.validation import evidence_scale

POWERS = {"squared_error": 0, "poisson": 1, "gamma": 2}  # Of each regression's `Deviance`.
_ABSENT = -1e30  # The score of no class at all.
_LARGEST_EXPONENT = 30.0
_TINY = 1e-15


class Tangent(NamedTuple):
    """The weighted loss, and its derivatives by each row's free scores, in single precision."""

    loss: float
    gradient: np.ndarray
    curvature: np.ndarray

    def times(self, factor: float) -> "Tangent":
        single = np.float32(factor)
        return Tangent(self.loss * factor, self.gradient * single, self.curvature * single)


class Targets(NamedTuple):
    """Rows as a loss needs them, to move only some `free` scores."""

    offsets: np.ndarray
    values: np.ndarray

    @property
    def n_free(self) -> int:
        return max(self.offsets.shape[1] - 1, 1)

    @property
    def is_closed(self) -> bool:
        """Whether every class is free, so that a shift of all their scores changes nothing."""
        return bool(self.offsets[0, -1] < _ABSENT / 2)


class Loss(Protocol):
    def start(self, labels: np.ndarray, weights: np.ndarray, n_scores: int) -> np.ndarray:
        """The best scores that are the same for every row."""

    def neurons(self, sample: ScoredSample) -> tuple[np.ndarray, np.ndarray]:
        """The scores that a node for these rows has neurons for, and those that it moves."""

    def lean(self, sample: ScoredSample, labels: np.ndarray) -> np.ndarray:
        """What to add to the scores so that routing by them divides the rows well."""

    def targets(self, sample: ScoredSample, free: np.ndarray) -> Targets: ...

    def tangent(self, targets: Targets, own: np.ndarray, weights: np.ndarray) -> Tangent:
        """At the inherited scores plus `own`, which has shape `(rows, free)`."""

    def precision(self, tangent: Tangent, weights: np.ndarray, freedom: float) -> float:
        """The factor for `weights` that puts the loss in nats, with `freedom` weights fitted."""

    def losses(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray: ...

    def errors(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """1 for a wrong label and else 0; for a number, the size of the error."""


def probabilities_of(scores: np.ndarray, floor: float = 0.0) -> np.ndarray:
    probabilities = np.array(scores, np.float64, order="C")
    softmax_in_place(probabilities, floor)
    return probabilities


@dataclass(frozen=True)
class LogLoss:
    """`-log((1 - noise) * softmax(scores)[label] + noise / classes)`.

    The share `noise` of labels is taken to be random, so a plainly mislabelled row stops pulling.
    """

    n_classes: int
    noise: float = 0.0

    def start(self, labels: np.ndarray, weights: np.ndarray, n_scores: int) -> np.ndarray:
        shares = np.bincount(labels, weights / weights.sum(), n_scores)
        scores = np.log(np.maximum(shares, 1e-3 * shares[shares > 0].min()))
        return scores - scores[0] if n_scores == 2 else scores - scores.mean()

    def neurons(self, sample: ScoredSample) -> tuple[np.ndarray, np.ndarray]:
        """A class that neither occurs nor is expected here is left alone."""
        weights = sample.weights * evidence_scale(sample.weights)
        present = np.bincount(sample.labels, weights, self.n_classes) > 0
        expected = weights @ probabilities_of(sample.scores)
        ranked = np.lexsort((-expected, ~present))
        labels = np.sort(ranked[: max(np.sum(present | (expected > 1)), 2)])
        return labels, labels[1:] if len(labels) == self.n_classes == 2 else labels

    def lean(self, sample: ScoredSample, labels: np.ndarray) -> np.ndarray:
        """As if the classes were equally common, or the commonest would take every row."""
        weights = sample.weights * evidence_scale(sample.weights)
        counts = np.bincount(sample.labels, weights, self.n_classes)[labels] + 1
        return np.log(counts.max() / counts)

    def targets(self, sample: ScoredSample, free: np.ndarray) -> Targets:
        """The classes that are not free are merged into one, which comes last."""
        places = np.full(self.n_classes, len(free))
        places[free] = np.arange(len(free))
        offsets = np.empty((len(sample), len(free) + 1), np.float32)
        offsets[:, :-1] = sample.scores[:, free]
        fixed = sample.scores[:, places == len(free)]
        offsets[:, -1] = np.logaddexp.reduce(fixed, axis=1) if fixed.shape[1] else _ABSENT
        return Targets(offsets, places[sample.labels])

    def tangent(self, targets: Targets, own: np.ndarray, weights: np.ndarray) -> Tangent:
        shares, chances = np.empty_like(targets.offsets), np.empty(len(own), np.float32)
        below_top(targets.offsets, own, shares)
        np.exp(shares, out=shares)  # NumPy's is vectorised, and Numba's is not.
        gradient, curvature = np.empty_like(own), np.empty_like(own)
        noise = self.noise, self.noise / self.n_classes
        softmax_slopes(shares, targets.values, weights, *noise, gradient, curvature, chances)
        return Tangent(-float((np.log(chances) * weights).sum(dtype=float)), gradient, curvature)

    def precision(self, tangent: Tangent, weights: np.ndarray, freedom: float) -> float:
        return evidence_scale(weights)

    def losses(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        chances = probabilities_of(scores, self.noise)[np.arange(len(labels)), labels]
        return -np.log(chances + _TINY)

    def errors(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (scores.argmax(axis=1) != labels).astype(np.float64)


@training_kernel
def below_top(offsets: np.ndarray, own: np.ndarray, scores: np.ndarray) -> None:
    """Fill in each row's scores less its highest; `offsets` has one column more than `own`."""
    last = own.shape[1]
    for i in range(len(own)):
        top = scores[i, last] = offsets[i, last]
        for k in range(last):
            scores[i, k] = offsets[i, k] + own[i, k]
            top = max(top, scores[i, k])
        for k in range(last + 1):
            scores[i, k] = max(scores[i, k] - top, np.float32(-40.0))  # Denormals are slow.


@training_kernel
def softmax_slopes(
    shares: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    noise: float,
    even: float,
    gradient: np.ndarray,
    curvature: np.ndarray,
    chances: np.ndarray,
) -> None:
    """From exponentiated scores, fill in the derivatives and each label's probability."""
    one = np.float32(1.0)
    for i in range(len(shares)):
        total = np.float32(0.0)
        for k in range(shares.shape[1]):
            total += shares[i, k]
        scale, label = one / total, places[i]
        clean = np.float32(1.0 - noise) * shares[i, np.uint64(label)] * scale
        chances[i] = clean + np.float32(even)
        weight = weights[i] * clean / chances[i]
        for k in range(gradient.shape[1]):
            p = shares[i, k] * scale
            slope = p - one if k == label else p
            gradient[i, k] = weight * slope
            # A confident mistake has no curvature of its own, and would invite a wild step.
            curvature[i, k] = weight * max(p * (one - p), np.float32(0.05) * abs(slope))


@dataclass(frozen=True)
class Deviance:
    """Half the deviance of a number whose variance grows as its mean to this `power`.

    That is squared error for 0, and with a log link Poisson's for 1 and the gamma's for 2.
    """

    power: int

    def mean(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(scores.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)) if self.power else scores

    def start(self, labels: np.ndarray, weights: np.ndarray, n_scores: int) -> np.ndarray:
        mean = np.average(labels, weights=weights)
        return np.array([0.0, np.log(max(mean, _TINY)) if self.power else mean])

    def neurons(self, sample: ScoredSample) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(2), np.ones(1, np.int64)

    def lean(self, sample: ScoredSample, labels: np.ndarray) -> np.ndarray:
        """Rows predicted above their mean go one way, and the rest the other."""
        return np.array([np.average(sample.scores[:, 1], weights=sample.weights), 0.0])

    def targets(self, sample: ScoredSample, free: np.ndarray) -> Targets:
        return Targets(sample.scores[:, 1:], sample.labels[:, None])

    def tangent(self, targets: Targets, own: np.ndarray, weights: np.ndarray) -> Tangent:
        scores = targets.offsets + own
        means, weights = self.mean(scores), weights[:, None]
        gradient = weights * (means - targets.values)
        curvature = weights * means if self.power == 1 else weights
        if self.power == 2:
            gradient /= means
        loss = float(np.vdot(weights, self._deviances(means, targets.values)))
        if self.power and scores.max() > _LARGEST_EXPONENT:
            # The mean is held here, so the loss would be flat and a wild step would look good.
            excess = np.maximum(scores - _LARGEST_EXPONENT, 0)
            loss += float(np.vdot(weights, excess)) * np.exp(_LARGEST_EXPONENT)
        return Tangent(loss, gradient.astype(np.float32), curvature.astype(np.float32))

    def precision(self, tangent: Tangent, weights: np.ndarray, freedom: float) -> float:
        """One over the dispersion, by the sandwich rule: it suits exposures and survey weights."""
        unexplained = max(1 - freedom * evidence_scale(weights) ** -1 / weights.sum(), 0.1)
        scatter = np.square(tangent.gradient, dtype=float).sum() / unexplained
        least = 1e-6 / evidence_scale(weights)  # Single precision can tell no less.
        return 1 / max(scatter / tangent.curvature.sum(dtype=float), least)

    def losses(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self._deviances(self.mean(scores[:, 1]), labels)

    def errors(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.abs(self.mean(scores[:, 1]) - labels)

    def _deviances(self, means: np.ndarray, values: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return xlogy(values, values / means) - values + means
        if self.power == 2:
            return values / means - np.log(values / means) - 1
        return (means - values) ** 2 / 2
