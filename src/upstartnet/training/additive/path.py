"""The path from a node's best model down to its bias, effect by effect."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.effects import PenalisedEffect
from upstartnet.training.additive.fitting import NodeFitter
from upstartnet.training.additive.solution import Solution, stake
from upstartnet.training.options import Constraints


class Elimination:
    """Backward elimination on the posterior alone, with no pass over the rows.

    Forcing an effect's weights `w` to 0 costs `w' inverse(S) w / 2` nats, where `S` is their block
    of the covariance. The other weights make up for it by one update of low rank.
    """

    def __init__(
        self,
        solution: Solution,
        constraints: Constraints,
        may_go: Callable[[PenalisedEffect], bool] = lambda effect: True,
    ) -> None:
        self._solution, self._signs = solution, constraints.signs
        posterior, stack = solution.posterior, solution.stack
        self._covariance = posterior.covariance.copy()
        self._joint_weights = stack.weights[posterior.joint].T[:, :, None].copy()
        self._prior = stack.variances[posterior.joint]
        ends = np.searchsorted(posterior.joint, [span.stop for span in stack.weight_spans]).tolist()
        self._blocks = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        is_apart = np.ones(len(stack.weights))
        is_apart[posterior.joint] = 0
        nats = (stack.weights**2 / posterior.diagonal).sum(axis=1) / 2
        self._nats_apart = np.bincount(stack.owners, is_apart * nats)
        self._dof_apart = np.bincount(stack.owners, is_apart * posterior.effective_dof)
        self.kept = list(range(len(stack.effects)))
        self._queue = [(self._cost(i), i) for i in self.kept[1:] if may_go(stack.effects[i])]
        heapq.heapify(self._queue)

    def _inverse_block(self, index: int) -> np.ndarray:
        block = self._blocks[index]
        return np.linalg.inv(
            self._covariance[:, block, block] + np.diag(1e-12 * self._prior[block])
        )

    def _cost(self, index: int) -> float:
        """By how many nats dropping this effect would raise the risk."""
        solution, block = self._solution, self._blocks[index]
        weights = self._joint_weights[:, block]
        nats = self._nats_apart[index] + np.vdot(weights, self._inverse_block(index) @ weights) / 2
        variances = self._covariance[:, block, block].diagonal(axis1=1, axis2=2)
        dof = self._dof_apart[index] + np.maximum(1 - variances / self._prior[block], 0).sum()
        # Its prior's share of the objective, about half a nat for each degree, is no loss.
        return float(nats + dof / 2 / solution.overlap - solution.optimism(index, dof))

    def _is_needed(self, index: int) -> bool:
        """A monotone column's own effect makes up for the dips of its grids."""
        effects = self._solution.stack.effects
        quantity = effects[index].quantities[0]
        if effects[index].is_pair or quantity.column not in self._signs:
            return False
        return any(effects[i].is_pair and quantity in effects[i].quantities for i in self.kept)

    def next_cost(self) -> float:
        """That of the cheapest effect; infinite if none may go."""
        while self._queue:  # Costs seldom fall, so only the one in front is brought up to date.
            index = self._queue[0][1]
            cost = self._cost(index)
            if self._is_needed(index):
                cost = max(cost, np.nextafter(max(self._queue)[0], np.inf))
            heapq.heapreplace(self._queue, (cost, index))
            if self._queue[0][1] == index:
                return cost
        return np.inf

    def drop(self) -> None:
        """Drop the effect whose cost `next_cost` gave."""
        index = heapq.heappop(self._queue)[1]
        block = self._blocks[index]
        moves = self._covariance[:, :, block] @ self._inverse_block(index)
        self._joint_weights -= moves @ self._joint_weights[:, block]
        self._covariance -= moves @ self._covariance[:, block]
        self.kept.remove(index)

    def remaining(self) -> list[PenalisedEffect]:
        """The effects that are left, with the weights that make up for the others."""
        stack, weights = self._solution.stack, self._solution.stack.weights.copy()
        weights[self._solution.posterior.joint] = self._joint_weights[:, :, 0].T
        effects = stack.with_weights(weights)
        return [effects[index] for index in self.kept]


@dataclass(frozen=True, eq=False)
class Step:
    """One size of a node, with estimates for new rows in the units of the rows' weights."""

    effects: list[PenalisedEffect]  # The bias first. The weights are only a start.
    risk: float
    error: float

    @property
    def n_effects(self) -> int:
        return len({effect.quantities for effect in self.effects[1:]})


def expected_error(fitter: NodeFitter, solution: Solution) -> float:
    """The training error, once each row's score has lost about its own pull on the fit."""
    at, sample = solution.at, fitter.sample
    dof = solution.inflations @ solution.effective_dof
    observations = fitter.problem.evidence.observations[sample.rows, None]
    pulls = at.derivatives.gradient / observations * dof / (at.derivatives.curvature.sum() + 1e-30)
    left_out = at.scores + pulls
    return float(sample.weights @ fitter.problem.loss.errors(left_out, sample.labels))


def path_down(fitter: NodeFitter, solution: Solution, most_effects: float) -> list[Step]:
    """A step for each number of effects, from those of `solution` to none.

    The posterior foresees only a little way, so the rest are refitted in stages. Within a stage,
    the costs that it foresaw are stretched to the loss that was measured.
    """
    steps = [Step(solution.effects, solution.risk, expected_error(fitter, solution))]
    while len(solution.effects) > 1:
        best = min(step.risk for step in steps)
        least = config.SETTLED * stake(best, solution.baseline)
        excess, size = steps[-1].risk - best, len(solution.effects) - 1
        budget = max(least, 2 * excess)
        if excess > 8 * least and size <= most_effects:
            budget = np.inf  # Sizes down here are only shown.
        elimination = Elimination(solution, fitter.problem.constraints)
        costs, subsets = list[float](), []
        while len(elimination.kept) > 1:
            cost = elimination.next_cost() / solution.precision
            if costs and np.maximum([*costs, cost], 0).sum() > budget:
                break
            elimination.drop()
            costs.append(cost)
            subsets.append([solution.effects[index] for index in elimination.kept])
        remaining = elimination.remaining() if budget < np.inf else subsets[-1]
        solution = fitter.settle(remaining, 1, solution.precision)
        subsets[-1] = solution.effects

        progress = np.cumsum(np.abs(costs) + 1e-300)
        progress /= progress[-1]
        foreseen = steps[-1].risk + np.cumsum(costs)
        risks = foreseen + progress * (solution.risk - foreseen[-1])
        errors = steps[-1].error + progress * (expected_error(fitter, solution) - steps[-1].error)
        steps += map(Step, subsets, risks.tolist(), errors.tolist())
    return steps
