"""The Laplace approximation to the posterior of a node's weights.

Its covariance is `S = inverse(X' diag(curvature) X + diag(1 / variances))`, for each output alone.
The weights that the rows decide most are treated jointly, and each of the others on its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from upstartnet.training import config
from upstartnet.training.additive.design import DenseShapes, Design
from upstartnet.training.additive.effects import EffectStack
from upstartnet.workers import Workers

_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples spread evenly over the unit interval.
_ROUNDING = 1e-5  # Of cross-products in single precision, relative to their diagonal.
_CAUTION = 2.5  # Weights that each step on their own overshoot together, so they step less far.
_LEAST_STRENGTH = 0.1  # A weight that is decided less than this is all but independent anyway.


@dataclass(frozen=True, eq=False)
class Posterior:
    owners: np.ndarray  # Each weight's effect.
    variances: np.ndarray  # Of the prior, for each weight.
    information: np.ndarray  # (weights, outputs): about the diagonal of `X' diag(curvature) X`.
    joint: np.ndarray  # The indices of the weights that are treated jointly.
    cross_products: np.ndarray  # (outputs, joint, joint).
    covariance: np.ndarray  # The same shape.

    @classmethod
    def of(
        cls, stack: EffectStack, design: Design, curvature: np.ndarray, workers: Workers
    ) -> "Posterior":
        """`curvature` is that of the loss in nats, for each row and output."""
        information = stack.by_weight(design.histogram(curvature), squared=True)
        joint = _strongest(stack, information)
        shapes, prior = DenseShapes(stack, joint), 1 / stack.variances[joint]
        n_drawn = config.ROWS_A_WEIGHT * config.JOINT_WEIGHTS
        leverages = curvature
        if design.n_rows > n_drawn:
            doubts = np.zeros_like(information)
            doubts[joint] = 1 / (information[joint] + prior[:, None])
            leverages = curvature * design.scores(stack.tables(doubts, squared=True))

        def for_output(output: int) -> tuple[np.ndarray, np.ndarray]:
            rows, chances = _drawn(leverages[:, output], n_drawn)
            dense = design.dense(shapes, rows, np.sqrt(curvature[rows, output] / chances))
            cross_products = dense.T @ dense
            return cross_products, _inverse(cross_products, prior)

        matrices = zip(*workers.map(for_output, range(curvature.shape[1])), strict=True)
        return cls(stack.owners, stack.variances, information, joint, *map(np.array, matrices))

    def grown(self, factor: float, information: np.ndarray) -> "Posterior":
        """That for `factor` times the evidence, in rows that have this `information` in all."""
        unseen = np.maximum(information - 2 * factor * self.information, 0)[self.joint]
        prior = 1 / self.variances[self.joint]
        covariance = [
            _inverse(factor * cross_products, prior + extra)
            for cross_products, extra in zip(self.cross_products, unseen.T, strict=True)
        ]
        return replace(self, information=information, covariance=np.array(covariance))

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The posterior variance of each weight, for each output.

        Other weights explain part of what the rows say of one. A weight on its own is taken to
        lose the same share as the weakest joint weights of its effect do.
        """
        joint, prior = self.joint, 1 / self.variances
        of_joint = self.covariance.diagonal(axis1=1, axis2=2).T
        information = self.information[joint].sum(axis=1)
        left = (1 / of_joint - prior[joint, None]).sum(axis=1) / (information + 1e-300)
        weakness = 1 / (1 + information / prior[joint])
        size, usual = self.owners[-1] + 1, np.average(left, weights=weakness + 1e-300)
        totals = np.bincount(self.owners[joint], weakness * left, size) + 0.1 * usual
        shares = totals / (np.bincount(self.owners[joint], weakness, size) + 0.1)
        diagonal = 1 / (shares.clip(0, 1)[self.owners, None] * self.information + prior[:, None])
        diagonal[joint] = of_joint
        return diagonal

    @cached_property
    def effective_dof(self) -> np.ndarray:
        """For each weight, the share that the rows decide and not the prior, over all outputs."""
        return np.maximum(1 - self.diagonal / self.variances[:, None], 0).sum(axis=1)

    def times(self, slopes: np.ndarray) -> np.ndarray:
        """About `S @ slopes`, which is Newton's step."""
        step = slopes / (_CAUTION * self.information + 1 / self.variances[:, None])
        step[self.joint] = (self.covariance @ slopes[self.joint].T[:, :, None])[:, :, 0].T
        return step


def _strongest(stack: EffectStack, information: np.ndarray) -> np.ndarray:
    """The weights to treat jointly: as many as time allows, and not all from one category."""
    strengths = stack.variances * information.max(axis=1)
    strengths[0] = np.inf
    most = int(config.JOINT_WEIGHTS / information.shape[1] ** 0.25)
    for effect, span in zip(stack.effects, stack.weight_spans, strict=True):
        own = strengths[span.stop - len(effect.own_slots) : span.stop]
        if len(own) > most // 4:
            own[np.argsort(-own, kind="stable")[most // 4 :]] = 0
    strongest = np.argsort(-strengths, kind="stable")[:most]
    return np.sort(strongest[strengths[strongest] > _LEAST_STRENGTH])


def _drawn(leverages: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About `count` rows, each with its chance of being drawn, which follows its leverage.

    Such a sample has nearly the cross-products of all rows, even along a rare level.
    """
    chances = np.ones(len(leverages))
    if len(leverages) > count:
        chances = np.minimum(leverages * (count / (leverages.sum(dtype=float) + 1e-30)), 1)
    rows = np.flatnonzero(np.arange(len(chances)) * _GOLDEN_RATIO % 1 < chances)
    return rows, chances[rows]


def _inverse(cross_products: np.ndarray, prior: np.ndarray) -> np.ndarray:
    # Rounding may leave the matrix short of positive definite, which a heavier diagonal mends.
    for ridge in np.geomspace(_ROUNDING, 1, 6):
        matrix = cross_products.astype(float)
        matrix.flat[:: len(matrix) + 1] += prior + ridge * matrix.diagonal()
        root, has_failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        if not has_failed:
            break
    half, _ = lapack.dpotri(root, overwrite_c=True)
    inverse = half + half.T
    inverse.flat[:: len(matrix) + 1] /= 2
    return inverse
