"""The objective of a softmax node, and its solver.

A node minimises `sum(weight * -log p[label]) + sum(W**2 / v) / 2`, where `v` is each term's prior
variance and `p = (1 - noise) * softmax(inherited + W @ terms) + noise / classes`. The share `noise`
of labels is taken to be drawn at random, so a row that is plainly mislabelled stops pulling.
The first part is a sum over rows, so it can be taken over
chunks, threads or partitions. Training is in single precision, with totals in double.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from upstartnet.training.rows import ScoredSample
from upstartnet.units.softmax_kernels import below_top, loss_and_residuals
from upstartnet.workers import stop_if_abandoned

# The loss, and its gradient with respect to the weights.
Sums = tuple[float, np.ndarray]

_NOISES = np.linspace(0.007, 0.75, 48, dtype=np.float32) ** 2
_PRIOR_NOISY_ROWS, _PRIOR_CLEAN_ROWS = 0.5, 20.0
_HISTORY = 8
_TOLERANCE, _RELATIVE_TOLERANCE = 0.05, 2e-4  # Of the loss that further steps could save.


@dataclass(frozen=True)
class Targets:
    """Rows to fit. The classes that the node leaves alone are merged into one, which is last."""

    offsets: np.ndarray  # (classes, rows)
    places: np.ndarray  # Each row's true class, as an index into `offsets`.
    weights: np.ndarray
    n_free: int
    n_classes: int  # Before merging.

    @classmethod
    def of(cls, sample: ScoredSample, free: np.ndarray, scale: float = 1.0) -> "Targets":
        scores = sample.scores.T
        places = np.full(len(scores), len(free))
        places[free] = np.arange(len(free))
        offsets, fixed = scores[free], scores[places == len(free)]
        if len(fixed):
            top = fixed.max(axis=0)
            merged = top + np.log(np.exp(fixed - top).sum(axis=0)) if len(fixed) > 1 else top
            offsets = np.vstack([offsets, merged])
        offsets = np.ascontiguousarray(offsets - offsets.max(axis=0), np.float32)
        weights = (sample.weights * scale * sample.shares).astype(np.float32)
        return cls(offsets, places[sample.labels], weights, len(free), len(scores))

    def __getitem__(self, span: slice) -> "Targets":
        offsets = np.ascontiguousarray(self.offsets[:, span])
        return Targets(offsets, self.places[span], self.weights[span], self.n_free, self.n_classes)

    def _shares(self, own_scores: np.ndarray) -> np.ndarray:
        scores = below_top(self.offsets, own_scores)
        return np.exp(scores, out=scores)

    def truths(self, own_scores: np.ndarray) -> np.ndarray:
        """The probability of each row's label, before noise."""
        shares = self._shares(own_scores)
        return shares[self.places, np.arange(len(self.places))] / shares.sum(axis=0)

    def assess(self, own_scores: np.ndarray, noise: float) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, and the free classes' probabilities and weighted residuals."""
        probabilities = self._shares(own_scores)
        loss, residuals = loss_and_residuals(
            probabilities, self.places, self.weights, 1.0 - noise, noise / self.n_classes
        )
        return loss, probabilities[: self.n_free], residuals[: self.n_free]


def likeliest_noise(
    truths: np.ndarray, weights: np.ndarray, n_classes: int, most: float = 1.0
) -> tuple[float, float]:
    """The noise that best explains the true classes' probabilities, and the loss that it leaves."""
    noises = np.unique(np.minimum(_NOISES, np.float32(max(most, 1e-9))))
    chances = np.outer(1 - noises, truths) + (noises / n_classes)[:, None]
    losses = -(np.log(chances) @ weights) - _PRIOR_NOISY_ROWS * np.log(noises)
    losses -= _PRIOR_CLEAN_ROWS * np.log1p(-noises)
    return float(noises[losses.argmin()]), float(losses.min())


def covariances(curvatures: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """For each class, the inverse of its block of the objective's second derivative."""
    inverses = np.empty(curvatures.shape, np.float32)
    diagonal = np.diag_indices(len(variances))
    for block, inverse in zip(curvatures, inverses, strict=True):
        precision = block.astype(np.float64)
        # The extra share covers what single precision lost in the sums.
        precision[diagonal] = precision[diagonal] * (1 + 3e-5) + 1 / variances
        root, failed = lapack.dpotrf(precision.T, lower=1)
        if failed:
            root = np.diag(np.sqrt(precision[diagonal]))
        inverse_root = lapack.strtri(root.astype(np.float32), lower=1, overwrite_c=1)[0]
        np.matmul(inverse_root.T, inverse_root, out=inverse)
    return inverses


def minimise(
    sums: Callable[[np.ndarray], Sums],
    weights: np.ndarray,
    at_start: Sums,
    variances: np.ndarray,
    covariance: np.ndarray,
    max_steps: int,
) -> np.ndarray:
    """L-BFGS from `weights`, preconditioned by `covariance`, which makes it nearly Newton's.

    The last call to `sums`, if there is one, is with the weights returned.
    """

    def penalised(weights: np.ndarray, data: Sums) -> Sums:
        pull = weights / variances
        return data[0] + np.vdot(weights, pull) / 2, data[1] + pull

    def precondition(vectors: np.ndarray) -> np.ndarray:
        return (covariance @ vectors.astype(np.float32)[:, :, None])[:, :, 0].astype(np.float64)

    loss, gradient = penalised(weights, at_start)
    history: list[tuple[np.ndarray, np.ndarray, float]] = []
    stretch = 1.0
    for _ in range(max_steps):
        stop_if_abandoned()
        direction, amounts = gradient.copy(), []
        for move, change, agreement in reversed(history):
            amounts.append(np.vdot(move, direction) / agreement)
            direction -= amounts[-1] * change
        direction = stretch * precondition(direction)
        for move, change, agreement in history:
            direction += (amounts.pop() - np.vdot(change, direction) / agreement) * move
        slope = np.vdot(gradient, direction)
        if not slope > 2 * max(_TOLERANCE, _RELATIVE_TOLERANCE * loss):
            break
        length = 1.0
        for _ in range(12):
            tried = weights - length * direction
            tried_loss, tried_gradient = penalised(tried, sums(tried))
            if tried_loss < loss - 1e-4 * length * slope:
                break
            parabola = length * slope / (2 * (tried_loss - loss + length * slope))
            length *= min(0.5, parabola) if parabola > 0.1 else 0.1
        else:
            sums(weights)
            break
        move, change = tried - weights, tried_gradient - gradient
        if (agreement := np.vdot(move, change)) > 0:
            history = [*history[1 - _HISTORY :], (move, change, agreement)]
            stretch = agreement / np.vdot(change, precondition(change))
        weights, loss, gradient = tried, tried_loss, tried_gradient
    return weights
