"""Finding a node's best model: every column alone, and then pairs, in rounds."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from upstartnet.model.axis import CELL, DIFFERENCE, RATIO, Quantity
from upstartnet.training import config
from upstartnet.training.additive.allowed import AllowedEffects
from upstartnet.training.additive.columns import GridSide, basis_of
from upstartnet.training.additive.detail import evidence_by_slot, with_detail
from upstartnet.training.additive.effects import GRID, EffectStack, PenalisedEffect
from upstartnet.training.additive.fitting import NodeFitter
from upstartnet.training.additive.pairs import grid, screen
from upstartnet.training.additive.path import Elimination
from upstartnet.training.additive.solution import Solution

Pair = tuple[Quantity, ...]


def _price_of_luck(n_candidates: int, n_true: float) -> float:
    """In nats. The rarer true effects are among the candidates, the more each must show."""
    return float(np.log(max(n_candidates / (1 + n_true), 1)))


class Search:
    def __init__(self, fitter: NodeFitter, allowed: AllowedEffects, bias: PenalisedEffect) -> None:
        self.fitter, self.allowed, self._bias = fitter, allowed, bias
        table, rows = fitter.problem.table, fitter.sample.rows
        quantities = allowed.quantities(table, rows)
        bases = fitter.problem.workers.map(lambda q: basis_of(q, table, rows, allowed), quantities)
        self.bases = dict(zip(quantities, bases, strict=True))
        self._n_outputs = bias.weights.shape[1]
        self._first_knots = int(np.clip(len(rows) ** 0.25, 4, config.GRID_KNOTS))
        self._grid_knots: dict[Pair, int] = {}  # For every pair that has been tried.
        self._sides: dict[tuple[Quantity, int], GridSide] = {}

    @cached_property
    def single_effects(self) -> list[PenalisedEffect]:
        """The bias and every quantity's own effect, before any fitting."""
        effects = (e for basis in self.bases.values() for e in basis.effects(self._n_outputs))
        return [self._bias, *effects]

    def _columns_alone(self) -> Solution:
        # Steps and single values must be found before a curve has learned to chase them.
        solution = self.fitter.settle(self.single_effects, 2)
        effects = with_detail(solution, self.fitter.located, self.bases)
        solution = self.fitter.settle(effects, config.MOST_ROUNDS, solution.precision)
        # Where many columns gain little in all, the best of them are likely to be lucky.
        gain = max(solution.baseline - solution.risk, 0) * solution.precision
        bias, *effects = solution.effects
        price = _price_of_luck(len(effects), 2 * gain)
        priced = [replace(effect, price=price) for effect in effects]
        return replace(solution, stack=EffectStack([bias, *priced]))

    def best(self, most_rounds: int = config.MOST_ROUNDS) -> Solution:
        solution = self._columns_alone()
        paying, risk = solution.effects, solution.risk
        for _ in range(most_rounds if self.allowed.has_tables else 0):
            self.fitter.problem.workers.advance(0.05)
            new, finer = self._new_grids(solution), self._finer_grids(solution)
            if not new and not finer:
                break
            kept = [finer.get(effect.quantities, effect) for effect in paying]
            solution = self.fitter.settle(kept + new, 2, solution.precision)
            risk_before, (paying, risk) = risk, self._paying(solution)
            if risk_before - risk <= config.SETTLED * solution.stake:
                break
        if len(paying) < len(solution.effects):  # Idle pairs would make the rows seem more precise.
            return self.fitter.settle(paying, 2, solution.precision)
        return solution

    def by_strength(self, solution: Solution) -> list[Quantity]:
        """The quantities, those that the node says most about first."""
        stack, strengths = solution.stack, dict.fromkeys(self.bases, 0.0)
        by_weight = (stack.weights**2 * solution.posterior.information).sum(axis=1)
        by_effect = np.bincount(stack.owners, by_weight)
        for effect, strength in zip(stack.effects[1:], by_effect[1:], strict=True):
            for quantity in effect.quantities:
                strengths[quantity] += strength
        return sorted(strengths, key=lambda quantity: -strengths[quantity])

    def _paying(self, solution: Solution) -> tuple[list[PenalisedEffect], float]:
        """The effects without the pairs that do not lower the risk, and the risk of those."""
        elimination = Elimination(solution, self.allowed.constraints, lambda e: e.is_pair)
        risk = solution.risk
        while (cost := elimination.next_cost()) < 0:
            elimination.drop()
            risk += cost / solution.precision
        return elimination.remaining(), risk

    def _side(self, quantity: Quantity, n_knots: int) -> GridSide:
        if (quantity, n_knots) not in self._sides:
            self._sides[quantity, n_knots] = self.bases[quantity].grid_side(n_knots)
        return self._sides[quantity, n_knots]

    def _grid(self, pair: Pair, n_knots: int) -> PenalisedEffect:
        self._grid_knots[pair] = n_knots
        sides = self._side(pair[0], n_knots), self._side(pair[1], n_knots)
        fitter, fewest = self.fitter, self.allowed.fewest_rows
        return grid(fitter.located, fitter.sample.weights, sides, fewest, self._n_outputs)

    def _pool(self, solution: Solution) -> list[Quantity]:
        """The strongest quantities that can be the side of a grid, in the table's order."""
        pool = list[Quantity]()
        for quantity in self.by_strength(solution):
            if len(pool) == config.PAIRED_COLUMNS or self.allowed.constraints.most_together == 1:
                break
            is_contrast = quantity.source in (DIFFERENCE, RATIO)
            if not is_contrast and self._side(quantity, self._first_knots).amplitudes.any():
                pool.append(quantity)
        return [quantity for quantity in self.bases if quantity in pool]

    def _may_try(self, pair: Pair) -> bool:
        first, second = pair
        is_date_and_its_part = first.column == second.column and first.source == CELL
        is_allowed = self.allowed.together(first.column, second.column)
        return is_allowed and not is_date_and_its_part and pair not in self._grid_knots

    def _new_grids(self, solution: Solution) -> list[PenalisedEffect]:
        """Those that a score test finds most promising, and not too many of one column."""
        fitter, pool = self.fitter, self._pool(solution)
        if len(pool) < 2:
            return []
        sides = [self._side(quantity, self._first_knots) for quantity in pool]
        likeness = np.array([fitter.likeness(side.axis) for side in sides])
        inflations = fitter.inflations(solution.at, np.outer(likeness, likeness))
        in_nats = solution.derivatives_in_nats
        evidence, variances = screen(
            fitter.located, sides, *in_nats, inflations, fitter.problem.workers
        )
        n_candidates = len(pool) * (len(pool) - 1) // 2
        n_true = sum(e.is_pair for e in solution.effects) + (evidence > np.log(n_candidates)).sum()
        price = _price_of_luck(n_candidates, n_true)
        least = max(2 * solution.slightest_nats, price - 1)

        grids, n_grids_of = list[PenalisedEffect](), Counter[Quantity]()
        for place in np.argsort(-evidence, axis=None, kind="stable").tolist():
            a, b = divmod(place, len(pool))
            if evidence[a, b] < least or len(grids) == config.GRIDS_A_ROUND:
                break
            pair = pool[a], pool[b]
            if self._may_try(pair) and max(n_grids_of[q] for q in pair) < config.GRIDS_A_COLUMN:
                effect = self._grid(pair, self._first_knots)
                suited = variances[(effect.families == GRID).astype(int), a, b].astype(float)
                grids.append(replace(effect, variances=suited, price=price))
                n_grids_of.update(pair)
        return grids

    def _finer_grids(self, solution: Solution) -> dict[Pair, PenalisedEffect]:
        """In place of the few grids that plainly miss the most detail."""
        effects, tried = solution.effects, {}
        finer_knots = {pair: 2 * n_knots - 1 for pair, n_knots in self._grid_knots.items()}
        for index, effect in enumerate(effects):
            if effect.is_pair and finer_knots[effect.quantities] < config.MOST_KNOTS:
                a, b = (self._side(q, finer_knots[effect.quantities]) for q in effect.quantities)
                if a.axis.n_slots * b.axis.n_slots > len(effect.shapes):
                    tried[index] = a.axis, b.axis
        evidence = evidence_by_slot(solution, self.fitter.located, tried)
        missed = {index: nats.sum(axis=1).max() for index, nats in evidence.items()}
        grids = {}
        for index in sorted(missed, key=lambda index: -missed[index])[: config.GRIDS_A_COLUMN]:
            if missed[index] > solution.least_for_detail:
                coarse = effects[index]
                fine = self._grid(coarse.quantities, finer_knots[coarse.quantities])
                learned = dict(zip(coarse.families.tolist(), coarse.variances, strict=True))
                variances = [learned.get(family, config.FIRST_VARIANCE) for family in fine.families]
                grids[coarse.quantities] = replace(
                    fine, variances=np.array(variances), price=coarse.price
                )
        return grids
