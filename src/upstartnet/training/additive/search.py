"""Finding a node's best model: every column alone, and then pairs, in rounds."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from upstartnet.model.axis import CELL, DIFFERENCE, RATIO, Quantity
from upstartnet.training import config
from upstartnet.training.additive.allowed import AllowedEffects
from upstartnet.training.additive.columns import ColumnBasis, GridSide, basis_of
from upstartnet.training.additive.effects import GRID, PenalisedEffect
from upstartnet.training.additive.fitting import NodeFitter, Solution
from upstartnet.training.additive.pairs import grid, screen
from upstartnet.training.additive.path import Elimination
from upstartnet.training.additive.thinning import without_idle_values

Pair = tuple[Quantity, ...]


class Search:
    def __init__(self, fitter: NodeFitter, allowed: AllowedEffects, bias: np.ndarray) -> None:
        self.fitter, self.allowed, self._bias = fitter, allowed, bias
        self._n_outputs, n_rows = len(bias), len(fitter.sample)
        quantities = allowed.quantities(fitter.problem.table, fitter.sample.rows)
        bases = fitter.problem.workers.map(self._basis, quantities)
        self.bases = dict(zip(quantities, bases, strict=True))
        self._first_knots = int(np.clip(n_rows**0.25, 3, config.GRID_KNOTS))
        self._grid_knots: dict[Pair, int] = {}  # For every pair that has been tried.
        self._sides: dict[tuple[Quantity, int], GridSide] = {}

    def _basis(self, quantity: Quantity) -> ColumnBasis:
        return basis_of(quantity, self.fitter.problem.table, self.fitter.sample.rows, self.allowed)

    def _side(self, quantity: Quantity, n_knots: int) -> GridSide:
        if (quantity, n_knots) not in self._sides:
            self._sides[quantity, n_knots] = self.bases[quantity].grid_side(n_knots)
        return self._sides[quantity, n_knots]

    @cached_property
    def single_effects(self) -> list[PenalisedEffect]:
        """The bias and every quantity's own effect, before any fitting."""
        effects = (e for basis in self.bases.values() for e in basis.effects(self._n_outputs))
        return [PenalisedEffect.bias(self._bias), *effects]

    def columns_alone(self) -> Solution:
        return self.fitter.settle(self.single_effects, config.MOST_SETTLINGS)

    def best(self) -> Solution:
        solution = self.columns_alone()
        if not self.allowed.has_tables:
            return solution
        solution = self._resettled(without_idle_values(solution), solution, 1)
        for _ in range(config.MOST_ROUNDS):
            self.fitter.problem.workers.advance(0.05)
            new, before = self._new_grids(solution), solution
            finer = self._finer_grids(solution)
            if not new and not finer:
                break
            kept = [finer.get(effect.quantities, effect) for effect in self._paying(solution)]
            solution = self._resettled(kept + new, solution, config.PAIR_SETTLINGS)
            if before.risk - solution.risk < config.LEAST_SAVING * solution.risk:
                break
        return solution

    def _resettled(self, effects: list[PenalisedEffect], last: Solution, rounds: int) -> Solution:
        return self.fitter.settle(effects, rounds, last.inflations @ last.effective_dof)

    def _paying(self, solution: Solution) -> list[PenalisedEffect]:
        """The effects, without the pairs that do not lower the risk."""
        elimination = Elimination(solution, self.allowed.constraints, lambda e: e.is_pair)
        while elimination.next_cost() < 0:
            elimination.drop()
        return elimination.remaining()

    def by_strength(self, solution: Solution) -> list[Quantity]:
        """The quantities, those that the node says most about first."""
        stack, strengths = solution.stack, dict.fromkeys(self.bases, 0.0)
        nats = (stack.weights**2 * solution.posterior.information).sum(axis=1)
        for effect, total in zip(
            stack.effects[1:], np.bincount(stack.owners, nats)[1:], strict=True
        ):
            for quantity in effect.quantities:
                strengths[quantity] += total
        return sorted(strengths, key=lambda quantity: -strengths[quantity])

    def _new_grids(self, solution: Solution) -> list[PenalisedEffect]:
        """Those that a score test finds most promising, and not too many of one column."""
        fitter, knots = self.fitter, self._first_knots
        pool = [
            quantity
            for quantity in self.by_strength(solution)
            if quantity.source not in (DIFFERENCE, RATIO)
            and self._side(quantity, knots).amplitudes.any()
        ][: config.PAIRED_COLUMNS]
        if len(pool) < 2 or self.allowed.constraints.most_together == 1:
            return []
        pool = [quantity for quantity in self.bases if quantity in pool]
        sides = [self._side(quantity, knots) for quantity in pool]
        likeness = np.array([fitter.likeness(side.axis) for side in sides])
        inflations = fitter.inflations(solution.at, np.outer(likeness, likeness))
        _, gradient, curvature = solution.at.derivatives
        in_nats = solution.precision * gradient, solution.precision * curvature
        screened = screen(fitter.located, sides, *in_nats, inflations, fitter.problem.workers)

        grids, taken = list[PenalisedEffect](), np.zeros(len(pool), int)
        least = max(
            config.LEAST_EVIDENCE, config.LEAST_PAIR_SHARE * solution.risk * solution.precision
        )
        for place in np.argsort(-screened.evidence, axis=None, kind="stable").tolist():
            a, b = divmod(place, len(pool))
            if screened.evidence[a, b] < least or len(grids) == config.GRIDS_A_ROUND:
                break
            pair = pool[a], pool[b]
            is_redundant = pair[0].column == pair[1].column and pair[0].source == CELL
            if (
                pair in self._grid_knots
                or is_redundant
                or max(taken[[a, b]]) >= config.GRIDS_A_COLUMN
            ):
                continue
            if self.allowed.together(pair[0].column, pair[1].column):
                effect = self._grid(pair, knots)
                variances = screened.variances[(effect.families == GRID).astype(int), a, b]
                grids.append(replace(effect, variances=variances.astype(float)))
                taken[[a, b]] += 1
        return grids

    def _grid(self, pair: Pair, n_knots: int) -> PenalisedEffect:
        self._grid_knots[pair] = n_knots
        sides = self._side(pair[0], n_knots), self._side(pair[1], n_knots)
        fitter, fewest = self.fitter, self.allowed.fewest_rows
        return grid(fitter.located, fitter.sample.weights, sides, fewest, self._n_outputs)

    def _finer_grids(self, solution: Solution) -> dict[Pair, PenalisedEffect]:
        """In place of each grid whose rows decide much of what it can say."""
        finer = {}
        for effect, dof in zip(solution.effects, solution.effective_dof, strict=True):
            if not effect.is_pair or dof < config.REFINE * effect.weights.size:
                continue
            pair = effect.quantities
            n_knots = 2 * self._grid_knots[pair] - 1
            n_slots = (
                self._side(pair[0], n_knots).axis.n_slots
                * self._side(pair[1], n_knots).axis.n_slots
            )
            if n_knots <= config.MOST_KNOTS and n_slots > 1.5 * len(effect.shapes):
                new = self._grid(pair, n_knots)
                learned = dict(zip(effect.families.tolist(), effect.variances, strict=True))
                variances = [learned.get(family, config.FIRST_VARIANCE) for family in new.families]
                finer[pair] = replace(new, variances=np.array(variances))
        return finer
