"""Refitting the weights of a chosen network to rows, wherever those are."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from upstartnet.model.network import Network
from upstartnet.training import config
from upstartnet.training.additive.design import Design
from upstartnet.training.additive.effects import EffectStack
from upstartnet.training.additive.monotone import projected, slope_of_multipliers
from upstartnet.training.additive.plan import Plan
from upstartnet.training.additive.solver import minimise
from upstartnet.training.additive.tables import ChosenNode
from upstartnet.training.rows import Rows, Sample, ScoredSample
from upstartnet.workers import pieces_of

_MOST_STEPS, _MOST_COSTLY_STEPS = 8, 2  # Fewer where each pass must locate the rows again.


def refitted(plan: Plan, rows: Rows, first: int = 0) -> Plan:
    """With each node in turn, from the `first`, fitted to those of `rows` that reach it."""
    for index in range(first, len(plan.nodes)):
        node = _Refit.of(plan, index, rows.fits_in_memory).solved(rows)
        plan = replace(plan, nodes=(*plan.nodes[:index], node, *plan.nodes[index + 1 :]))
    return plan


@dataclass(frozen=True)
class _Refit:
    """One node's passes. It travels to wherever the rows are, so it holds no posterior."""

    units: Plan  # Without nodes.
    stack: EffectStack
    above: Network | None
    caller: tuple[int, int]  # The node and the branch that call it.
    keeps_rows: bool
    node: ChosenNode | None = field(default=None, repr=False)
    _kept: dict[int, list[tuple[Design, ScoredSample]]] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, index: int, keeps_rows: bool) -> "_Refit":
        callers = [
            (parent, node.consultants.index(index))
            for parent, node in enumerate(plan.nodes)
            if index in node.consultants
        ]
        node, above = plan.nodes[index], plan.network(index) if index else None
        caller = callers[0] if callers else (-1, -1)
        return cls(replace(plan, nodes=()), node.stack, above, caller, keeps_rows, node)

    def solved(self, rows: Rows) -> ChosenNode:
        node, stack, passes = self.node, self.stack, replace(self, node=None)
        assert node is not None
        n_outputs, variances = stack.weights.shape[1], stack.variances[:, None]
        first = rows.total(partial(passes.sums, stack.tables(stack.weights), True))
        curvature, scatter = first[-1, 1:3]
        if not curvature > 0:  # No row reaches it.
            return node
        precision = node.precision
        if node.is_drawn and scatter > 0:  # The sandwich rule tells how much more these rows are.
            precision *= (curvature / scatter) / (node.curvature / node.scatter or 1)
            precision = max(precision, node.precision * min(node.curvature / curvature, 1))
        growth = precision * curvature / (node.precision * node.curvature or 1)
        information = precision * stack.by_weight(first[:-1, n_outputs:-1], squared=True)
        posterior = node.posterior.grown(growth, information)
        stack = EffectStack(
            [
                e if e.multipliers is None else replace(e, multipliers=growth * e.multipliers)
                for e in stack.effects
            ]
        )
        pushes = slope_of_multipliers(stack)

        def objective(weights: np.ndarray, sums: np.ndarray | None = None) -> tuple:
            if sums is None:
                sums = rows.total(partial(passes.sums, stack.tables(weights), False))
            value = precision * sums[-1, 0] + np.vdot(weights, weights / (2 * variances) - pushes)
            slopes = precision * stack.by_weight(sums[:-1, :n_outputs])
            return value, slopes + weights / variances - pushes

        weights = minimise(
            objective,
            stack.weights,
            objective(stack.weights, first),
            posterior.times,
            _MOST_STEPS if self.keeps_rows else _MOST_COSTLY_STEPS,
            config.SLIGHTEST_SHARE / 10 * precision * first[-1, 0],
        )
        effects = stack.with_weights(weights)
        if node.constraints.signs:
            effects = projected(stack, weights, posterior, node.constraints)
        return replace(
            node, stack=EffectStack(effects), posterior=posterior, slot_weights=first[:-1, -1]
        )

    def sums(
        self, tables: np.ndarray, is_first: bool, matrix: np.ndarray, sample: Sample
    ) -> np.ndarray:
        """A row for each slot, with its gradient, and at first its curvature and weight too.

        A last row has the total loss, and at first the total curvature and squared gradient.
        """
        n_outputs = tables.shape[1]
        sums = np.zeros((len(tables) + 1, 2 * n_outputs + 1 if is_first else n_outputs))
        for design, rows in self._located(matrix, sample):
            scores = rows.scores + design.scores(tables)
            loss, gradient, curvature = self.units.loss.derivatives(
                scores, rows.labels, rows.weights
            )
            sums[-1, 0] += loss
            if is_first:
                sums[-1, 1:3] += curvature.sum(dtype=float), np.square(gradient, dtype=float).sum()
                gradient = np.column_stack([gradient, curvature, rows.weights])
            sums[:-1] += design.histogram(gradient)
        return sums

    def _located(self, matrix: np.ndarray, sample: Sample) -> list[tuple[Design, ScoredSample]]:
        key = sample.rows.ctypes.data  # Pieces in memory outlive the passes.
        if key in self._kept:
            return self._kept[key]
        located = []
        for span in pieces_of(len(sample)):
            rows = self._reaching(matrix, self.units.start(matrix, sample[span]))
            if len(rows):
                located.append((Design.of(self.stack, matrix, rows.rows), rows))
        if self.keeps_rows:
            self._kept[key] = located
        return located

    def _reaching(self, matrix: np.ndarray, rows: ScoredSample) -> ScoredSample:
        if self.above is None:
            return rows
        scale, (parent, branch) = self.units.scale, self.caller
        for visit in self.above.visits(matrix[rows.rows]):
            if visit.node == parent:
                taken = visit.branches == branch
                scores = (visit.scores[taken] - scale.shift) / scale.factor
                return replace(rows[visit.rows[taken]], scores=scores)
        return rows[:0]
