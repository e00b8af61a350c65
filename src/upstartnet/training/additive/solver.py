"""Minimising `loss + sum(weights**2 / variances) / 2`, and adding or dropping one weight."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from upstartnet.workers import stop_if_abandoned

Sums = tuple[float, np.ndarray]  # The loss, and its gradient by the weights.
_HISTORY, _MOST_RETREATS = 8, 12
_TOLERANCE = 2e-4  # Of the loss.


def minimise(
    sums: Callable[[np.ndarray], Sums],
    weights: np.ndarray,
    at_start: Sums,
    variances: np.ndarray,
    precondition: Callable[[np.ndarray], np.ndarray],
    most_passes: int,
) -> np.ndarray:
    """L-BFGS from `weights`. The last call to `sums`, if any, is with the weights returned."""

    def penalised(weights: np.ndarray, data: Sums) -> Sums:
        pull = weights / variances
        return data[0] + np.vdot(weights, pull) / 2, data[1] + pull

    loss, gradient = penalised(weights, at_start)
    history: list[tuple[np.ndarray, np.ndarray, float]] = []
    while most_passes > 0:
        stop_if_abandoned()
        direction, amounts = gradient.copy(), []
        for move, change, agreement in reversed(history):
            amounts.append(np.vdot(move, direction) / agreement)
            direction -= amounts[-1] * change
        direction = precondition(direction)
        if history:
            direction *= history[-1][2] / np.vdot(history[-1][1], precondition(history[-1][1]))
        for move, change, agreement in history:
            direction += (amounts.pop() - np.vdot(change, direction) / agreement) * move
        slope, length = np.vdot(gradient, direction), 1.0
        if not slope > 2 * max(0.05, _TOLERANCE * loss):
            break
        for _ in range(_MOST_RETREATS):
            tried, most_passes = weights - length * direction, most_passes - 1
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
        weights, loss, gradient = tried, tried_loss, tried_gradient
    return weights


def preconditioner(
    covariance: np.ndarray, block_curvatures: np.ndarray, variances: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Newton's step for the terms, and a damped one for the blocks, which overlap."""
    n_terms = covariance.shape[1]
    spreads = 0.5 / (block_curvatures + 1 / variances[n_terms:])

    def step(slopes: np.ndarray) -> np.ndarray:
        of_terms = covariance @ slopes[:n_terms].T.astype(np.float32)[:, :, None]
        return np.concatenate([of_terms[:, :, 0].T, spreads * slopes[n_terms:]])

    return step


def covariances(curvatures: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """For each score, the inverse of its matrix of curvatures plus the prior's precision."""
    inverses = np.empty(curvatures.shape, np.float32)
    diagonal = np.diag_indices(len(variances))
    for block, own, inverse in zip(curvatures, variances.T, inverses, strict=True):
        precision = block.astype(np.float64)
        # The extra share covers what single precision lost in the sums.
        precision[diagonal] = precision[diagonal] * (1 + 3e-5) + 1 / own
        root, failed = lapack.dpotrf(precision.T, lower=1, overwrite_a=0)
        if failed:
            root = np.diag(np.sqrt(precision[diagonal]))
        inverse_root = lapack.strtri(root.astype(np.float32), lower=1, overwrite_c=1)[0]
        np.matmul(inverse_root.T, inverse_root, out=inverse)
    return inverses


class Pivots:
    """A symmetric matrix and a vector for each score, conditioned on one index after another.

    On precisions and slopes that adds a term to a fit; on covariances and weights it drops one.
    """

    def __init__(self, matrices: np.ndarray, vectors: np.ndarray) -> None:
        self._matrices, self.vectors = matrices, vectors.astype(np.float64)
        self.diagonals = np.einsum("kii->ki", matrices).astype(np.float64)
        self._least = 1e-6 * np.abs(self.diagonals) + 1e-30
        self.diagonals = np.maximum(self.diagonals, self._least)
        self._factors = np.empty(matrices.shape, np.float32)
        self.taken: list[int] = []

    def take(self, index: int) -> None:
        done, length = self._factors[:, : len(self.taken)], np.sqrt(self.diagonals[:, [index]])
        factor = (self._matrices[:, index] - (done[:, None, :, index] @ done)[:, 0]) / length
        reach = np.sqrt(self.diagonals)  # Only rounding could take a factor beyond this.
        self._factors[:, len(self.taken)] = factor = factor.clip(-reach, reach)
        self.vectors -= factor * (self.vectors[:, [index]] / length)
        self.diagonals = np.maximum(self.diagonals - factor**2, self._least)
        self.taken.append(index)

    def worth(self) -> np.ndarray:
        """The loss that taking each index would save or cost."""
        return (self.vectors**2 / self.diagonals).sum(axis=0) / 2

    def matrices(self, indices: np.ndarray) -> np.ndarray:
        done = self._factors[:, : len(self.taken)].take(indices, axis=2)
        whole = self._matrices.take(indices, axis=1).take(indices, axis=2)
        return whole - done.transpose(0, 2, 1) @ done if self.taken else whole


def within_signs(weights: np.ndarray, covariance: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """`weights` with those of a forbidden sign at 0, and the others moved to make up for them."""
    if not (weights[:, -1] * signs < 0).any():
        return weights
    pivots = Pivots(covariance, weights.T)
    while (wrong := pivots.vectors[-1] * signs < 0).any():
        pivots.take(int((pivots.worth() * wrong + wrong).argmax()))
        pivots.vectors[:, pivots.taken] = 0
    return pivots.vectors.T
