"""A node's fitted weights, and the loss to expect of them on new rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.design import Design
from upstartnet.training.additive.effects import EffectStack, PenalisedEffect
from upstartnet.training.additive.posterior import Posterior
from upstartnet.training.additive.variances import relearned
from upstartnet.training.losses import LossDerivatives


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The loss at some weights, in the units of the rows' weights."""

    scores: np.ndarray
    derivatives: LossDerivatives
    slopes: np.ndarray  # By each weight.


@dataclass(frozen=True, eq=False)
class Solution:
    stack: EffectStack
    design: Design
    at: Evaluation
    posterior: Posterior
    precision: float
    # For each effect: the variance of its gradient over its curvature. That is 1 where the loss
    # is the true likelihood, more for related or noisier rows, and divided by `overlap`.
    inflations: np.ndarray
    overlap: float  # See `NodeFitter._overlap`.
    dof_price: float
    baseline: float  # The loss of the bias alone.

    @property
    def effects(self) -> list[PenalisedEffect]:
        return list(self.stack.effects)

    def relearned(self) -> list[PenalisedEffect]:
        """The effects, with better variances."""
        return relearned(self.effects, self.posterior, self.inflations)

    @cached_property
    def effective_dof(self) -> np.ndarray:
        """For each effect."""
        return np.bincount(self.stack.owners, self.posterior.effective_dof)

    @cached_property
    def _dof_of_variances(self) -> np.ndarray:
        """For each effect: what learning its variances from the same rows adds to its degrees of
        freedom (after Wood, Pya and Säfken, 2016)."""
        stack = self.stack
        decided = (1 - self.posterior.diagonal / stack.variances[:, None]).clip(0)
        pulls = (decided * (1 - decided) * stack.weights**2).sum(axis=1) / stack.variances
        parts = np.cumsum(np.concatenate([np.diff(e.parts, prepend=-1) for e in stack.effects])) - 1
        certainty = config.VARIANCE_SPREAD**-2 + np.bincount(parts, (decided**2).sum(axis=1)) / 2
        return np.bincount(stack.owners, pulls / certainty[parts]) / self.inflations

    def optimism(self, index: int, dof: float) -> float:
        """The nats by which an effect with `dof` degrees of freedom flatters the training loss."""
        dof += self._dof_of_variances[index]
        price = self.overlap * self.stack.effects[index].price
        return self.inflations[index] * (self.dof_price * dof + price)

    @cached_property
    def derivatives_in_nats(self) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and curvature, for a score test.

        A fit that has parted the classes leaves smaller gradients than its curvature foretells,
        and would otherwise seem to have no use for anything new.
        """
        _, gradient, curvature = self.at.derivatives
        scatter = self.precision * np.square(gradient).sum() / (curvature.sum() + 1e-30)
        return self.precision * gradient, self.precision * min(scatter, 1) * curvature

    @cached_property
    def risk(self) -> float:
        """The loss to expect on as many new rows, by Akaike's criterion."""
        optimism = sum(self.optimism(index, dof) for index, dof in enumerate(self.effective_dof))
        return self.at.derivatives.loss + optimism / self.precision

    @property
    def stake(self) -> float:
        return stake(self.risk, self.baseline)

    @property
    def slightest_nats(self) -> float:
        """What is not worth a knot."""
        return max(config.LEAST_NATS, config.SLIGHTEST_SHARE * self.stake * self.precision)

    @property
    def least_for_detail(self) -> float:
        """The nats that many further slots must promise, each with a value for every output."""
        return config.DETAIL_LEAD * self.slightest_nats * self.stack.weights.shape[1] ** 0.5


def stake(loss: float, baseline: float) -> float:
    """What shares are taken of: the loss or, on a table that is mostly noise, the gain so far."""
    return min(loss, config.GAIN_FACTOR * max(baseline - loss, 0))
