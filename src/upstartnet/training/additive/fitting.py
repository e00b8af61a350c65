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
from upstartnet.training.additive.solution import Evaluation, Solution, stake
from upstartnet.training.additive.solver import minimise
from upstartnet.training.evidence import Evidence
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


class NodeFitter:
    """It holds one node's rows."""

    def __init__(self, problem: Problem, sample: ScoredSample, is_root: bool = True) -> None:
        self.problem, self.sample = problem, sample
        self._dof_price = 1.0 if is_root else config.CONSULTANT_PRICE
        losses = problem.loss.losses(sample.scores + is_root * self.usual_bias, sample.labels)
        self.baseline = float(sample.weights @ losses)  # The loss without any effects.
        self.located = LocatedRows(problem.table.matrix, sample.rows)
        self._inherited = sample.scores.astype(np.float32)
        self._related = problem.evidence.related(problem.table.groups, sample)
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
        doubt = min(at.derivatives.loss / self.baseline, 1) ** 2 if self.baseline else 1.0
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
        scatter = stack.by_weight(design.histogram(squares), squared=True)[:, 0]
        information = stack.by_weight(design.histogram(curvature), squared=True)[:, 0]
        dof = posterior.effective_dof
        noisy_dof = np.bincount(stack.owners, dof * scatter / (information + 1e-30))
        return np.maximum(noisy_dof / (np.bincount(stack.owners, dof) + 1e-30), 1)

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
