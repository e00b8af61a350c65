"""Fitting the weights of given effects to one node's rows.

With `w` the weights and `v` their prior variances, it minimises

    precision * sum(row weight * loss(inherited score + tables(w))) + sum(w ** 2 / v) / 2
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.model.axis import Axis
from upstartnet.training import config
from upstartnet.training.additive.design import Design, LocatedRows
from upstartnet.training.additive.effects import EffectStack, PenalisedEffect
from upstartnet.training.additive.monotone import projected, slope_of_multipliers
from upstartnet.training.additive.posterior import Posterior
from upstartnet.training.additive.solver import minimise
from upstartnet.training.additive.variances import relearned
from upstartnet.training.evidence import Evidence, RelatedRows
from upstartnet.training.losses import Loss, LossDerivatives
from upstartnet.training.options import Constraints
from upstartnet.training.rows import ScoredSample, TrainingTable
from upstartnet.workers import Workers, pieces_of

_SLIGHTEST_NATS = 0.01


@dataclass(frozen=True)
class Problem:
    """What every node of one fit shares."""

    table: TrainingTable
    loss: Loss
    evidence: Evidence
    constraints: Constraints
    workers: Workers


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


class NodeFitter:
    """It holds one node's rows."""

    def __init__(self, problem: Problem, sample: ScoredSample, is_root: bool = True) -> None:
        self.problem, self.sample = problem, sample
        self._dof_price = 1.0 if is_root else config.CONSULTANT_PRICE
        losses = problem.loss.losses(sample.scores + is_root * self.usual_bias, sample.labels)
        self.baseline = float(sample.weights @ losses)  # The loss without any effects.
        self.located = LocatedRows(problem.table.matrix, sample.rows)
        self._inherited = sample.scores.astype(np.float32)
        groups = problem.table.groups
        self._related = None if groups is None else RelatedRows(groups[sample.rows])
        self._likeness: dict[tuple, float] = {}

    @property
    def usual_bias(self) -> np.ndarray:
        """About the best, without any effects."""
        sample = self.sample
        inherited = np.average(sample.scores, axis=0, weights=sample.weights)
        return self.problem.loss.start(sample.labels, sample.weights) - inherited

    @cached_property
    def _class_precision(self) -> float:
        if not np.ptp(self.sample.labels):  # There are no errors to measure.
            return 1 / self.sample.weights.mean()
        return self.problem.evidence.baseline_precision(self.sample, self.problem.loss)

    def _precision(self, at: Evaluation, dof: float = 0.0, last: float | None = None) -> float:
        evidence = self.problem.evidence
        if evidence.cells is not None:
            return evidence.precision_of_cells(self.sample, at.derivatives, dof, last)
        if self.problem.loss.link.has_classes:
            return self._class_precision
        return evidence.precision(self.sample, at.derivatives, dof)

    def likeness(self, axis: Axis) -> float:
        """How alike the rows of a group are on this axis."""
        if self._related is not None and axis.key not in self._likeness:
            self._likeness[axis.key] = self._related.likeness(self.located.nearest([axis])[0])
        return self._likeness.get(axis.key, 0.0)

    def inflations(self, at: Evaluation, likeness: np.ndarray, dof: float = 0.0) -> np.ndarray:
        if self._related is None:
            return np.ones_like(likeness)
        return self._related.inflation(at.derivatives.gradient, likeness, dof)

    def _overlap(self, at: Evaluation) -> float:
        """Each class has a posterior of its own, but their scores matter only by their differences.

        So weights are fewer, and more firmly decided, than it seems: by `K / (K - 1)` while all `K`
        classes compete for every row, and by 2 once only two do.
        """
        n_outputs = at.scores.shape[1]
        if n_outputs == 1:
            return 1.0
        doubt = min(at.derivatives.loss / self.baseline, 1) ** 2
        return 2 - doubt * (2 - n_outputs / (n_outputs - 1))

    def _evaluate(self, stack: EffectStack, design: Design, weights: np.ndarray) -> Evaluation:
        tables, sample, loss = stack.tables(weights), self.sample, self.problem.loss

        def of_piece(span: slice) -> tuple[np.ndarray, LossDerivatives, np.ndarray]:
            scores = self._inherited[span] + design.scores(tables, span)
            derivatives = loss.derivatives(scores, sample.labels[span], sample.weights[span])
            return scores, derivatives, design.histogram(derivatives.gradient, span)

        pieces = self.problem.workers.map(of_piece, pieces_of(len(sample)))
        scores, derivatives, histograms = zip(*pieces, strict=True)
        losses, gradients, curvatures = zip(*derivatives, strict=True)
        joined = LossDerivatives(sum(losses), np.concatenate(gradients), np.concatenate(curvatures))
        return Evaluation(np.concatenate(scores), joined, stack.by_weight(np.sum(histograms, 0)))

    def settle(
        self,
        effects: Sequence[PenalisedEffect],
        most_rounds: int,
        precision: float | None = None,
    ) -> Solution:
        """Fit the weights, and then in turn the variances, the precision and the weights again."""
        stack = EffectStack(effects)
        design = self.located.design(stack)
        at = self._evaluate(stack, design, stack.weights)
        solution = self._solved(stack, design, at, precision or self._precision(at))
        for done in range(1, most_rounds):
            before, at = solution, solution.at
            stack = EffectStack(before.relearned())
            dof = before.inflations @ before.effective_dof
            precision = self._precision(at, dof, before.precision)
            solution = self._solved(stack, design, at, precision)
            if done > 1 and abs(before.risk - solution.risk) < config.SETTLED * solution.stake:
                break
        return solution

    def _unevenness(
        self, stack: EffectStack, design: Design, at: Evaluation, posterior: Posterior
    ) -> np.ndarray:
        """By how much the rows that decide each effect are noisier than the loss assumes.

        This is the sandwich rule again, as in Takeuchi's criterion.
        """
        _, gradient, curvature = at.derivatives
        squares = np.square(gradient) / self.problem.evidence.observations[self.sample.rows, None]
        squares *= curvature.sum() / (squares.sum() + 1e-30)
        scatter, information = (
            stack.by_weight(design.histogram(amounts), squared=True)[:, 0]
            for amounts in (squares, curvature)
        )
        dof = posterior.effective_dof
        ratios = np.bincount(stack.owners, dof * scatter / (information + 1e-30)) / (
            np.bincount(stack.owners, dof) + 1e-30
        )
        return np.maximum(ratios, 1)

    def _solved(
        self, stack: EffectStack, design: Design, at: Evaluation, precision: float
    ) -> Solution:
        problem, variances = self.problem, stack.variances[:, None]
        overlap = self._overlap(at)
        curvature = np.float32(precision * overlap) * at.derivatives.curvature
        posterior = Posterior.of(stack, design, curvature, problem.workers)
        pushes, least = slope_of_multipliers(stack), np.inf

        def objective(weights: np.ndarray, known: Evaluation | None = None) -> tuple:
            nonlocal at, least
            new = known or self._evaluate(stack, design, weights)
            value = precision * new.derivatives.loss
            value += np.vdot(weights, weights / (2 * variances) - pushes)
            if value < least:
                at, least = new, value
            return value, precision * new.slopes + weights / variances - pushes

        weights = minimise(
            objective,
            stack.weights,
            objective(stack.weights, at),
            posterior.times,
            config.SOLVER_STEPS,
            config.SLIGHTEST_SHARE * precision * stake(at.derivatives.loss, self.baseline)
            + _SLIGHTEST_NATS,
        )
        if problem.constraints.signs:
            stack = EffectStack(projected(stack, weights, posterior, problem.constraints))
            at = self._evaluate(stack, design, stack.weights)
        else:
            stack = EffectStack(stack.with_weights(weights))
        of_effects = (np.prod([self.likeness(axis) for axis in e.axes]) for e in stack.effects[1:])
        likeness = np.array([1.0, *of_effects])
        on_groups = float(likeness[stack.owners] @ posterior.effective_dof) / at.scores.shape[1]
        inflations = self.inflations(at, likeness, on_groups) / overlap
        if not problem.loss.link.has_classes and problem.evidence.cells is None:
            inflations *= self._unevenness(stack, design, at, posterior)
        return Solution(
            stack,
            design,
            at,
            posterior,
            precision,
            inflations,
            overlap,
            self._dof_price,
            self.baseline,
        )
