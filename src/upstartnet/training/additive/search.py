"""Finding a node's best model: every column alone, and then pairs, in rounds."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from upstartnet.model.axis import CELL, DIFFERENCE, RATIO, Axis, Quantity
from upstartnet.training import config
from upstartnet.training.additive.allowed import AllowedEffects
from upstartnet.training.additive.columns import ColumnBasis, GridSide, NumberBasis, basis_of
from upstartnet.training.additive.effects import GRID, PenalisedEffect
from upstartnet.training.additive.fitting import NodeFitter, Solution
from upstartnet.training.additive.pairs import TRIED_VARIANCES, grid, screen
from upstartnet.training.additive.path import Elimination
from upstartnet.training.additive.variances import log_evidence

Pair = tuple[Quantity, ...]
_PAIR_SETTLINGS = 2
_DETAIL_LEAD = 5  # Finer detail costs many slots, so it must promise more than a new grid does.


class Search:
    def __init__(self, fitter: NodeFitter, allowed: AllowedEffects, bias: PenalisedEffect) -> None:
        self.fitter, self.allowed, self._bias = fitter, allowed, bias
        self._n_outputs, n_rows = bias.weights.shape[1], len(fitter.sample)
        quantities = allowed.quantities(fitter.problem.table, fitter.sample.rows)
        bases = fitter.problem.workers.map(self._basis, quantities)
        self.bases = dict(zip(quantities, bases, strict=True))
        self._first_knots = int(np.clip(n_rows**0.25, 4, config.GRID_KNOTS))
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
        return [self._bias, *effects]

    def columns_alone(self) -> Solution:
        # Values must stand apart before a curve has learned to chase them.
        solution = self.fitter.settle(self.single_effects, 2)
        changed = self._with_values(solution) if self.allowed.has_tables else {}
        bias, *effects = solution.relearned()
        effects = [changed.get(effect.quantities, effect) for effect in effects]
        return self.fitter.settle([bias, *effects], config.MOST_ROUNDS, solution.precision)

    def best(self) -> Solution:
        solution = self.columns_alone()
        if not self.allowed.has_tables:
            return solution
        for _ in range(config.MOST_ROUNDS):
            self.fitter.problem.workers.advance(0.05)
            new, before = self._new_grids(solution), solution
            finer = self._finer_grids(solution)
            if not new and not finer:
                break
            kept = [finer.get(effect.quantities, effect) for effect in self._paying(solution)]
            solution = self.fitter.settle(kept + new, _PAIR_SETTLINGS, solution.precision)
            if before.risk - solution.risk < config.SETTLED * solution.stake:
                break
        return solution

    def _derivatives(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        """In nats, for a score test. A fit that has parted the classes leaves smaller gradients
        than its curvature foretells, and would otherwise seem to have no use for anything new."""
        _, gradient, curvature = solution.at.derivatives
        scatter = solution.precision * np.square(gradient).sum() / (curvature.sum() + 1e-30)
        return solution.precision * gradient, solution.precision * min(scatter, 1) * curvature

    def _evidence(
        self, solution: Solution, tried: dict[int, tuple[Axis, ...]]
    ) -> dict[int, np.ndarray]:
        """For some effects, a score test of a further weight in each slot of other axes.

        It gives the nats for each tried variance and slot.
        """
        if not tried:
            return {}
        amounts, evidence = np.hstack(self._derivatives(solution)), {}
        for index, totals in zip(
            tried, self.fitter.located.totals([*tried.values()], amounts), strict=True
        ):
            slopes, information = np.split(totals, 2, axis=1)
            pulls, information = (
                np.square(slopes) / solution.inflations[index],
                information * solution.overlap,
            )
            nats = log_evidence(pulls, information, TRIED_VARIANCES[:, None, None])
            evidence[index] = nats.sum(axis=2) / solution.overlap
        return evidence

    def _with_values(self, solution: Solution) -> dict[Pair, PenalisedEffect]:
        """In place of each curve that plainly misses values which many rows share.

        If those vary as much as the curve does, the column holds codes, and rarer values count too.
        """
        bases = {
            index: self.bases[effect.quantities[0]]
            for index, effect in enumerate(solution.effects)
            if index
        }
        numbers = {
            index: basis
            for index, basis in bases.items()
            if isinstance(basis, NumberBasis) and len(basis.repeated[0])
        }
        tried: dict[int, tuple[Axis, ...]] = {
            index: (Axis(basis.quantity, np.zeros(1), basis.repeated[0]),)
            for index, basis in numbers.items()
        }
        changed = {}
        for index, by_slot in self._evidence(solution, tried).items():
            effect, basis, evidence = solution.effects[index], numbers[index], by_slot[:, 1:-1]
            values, counts = basis.repeated
            of_curve = effect.table(effect.weights)[: len(basis.knots)].var(axis=0).mean()
            holds_codes = TRIED_VARIANCES[evidence.sum(axis=1).argmax()] > of_curve / 2
            stands_apart = holds_codes | (counts >= config.COMMON_ROWS)
            totals = evidence[:, stands_apart].sum(axis=1)
            if totals.max() > _DETAIL_LEAD * solution.slightest_nats:
                new = basis.with_values(values[stands_apart], self._n_outputs)
                new.weights[: len(effect.weights)] = effect.weights
                new.variances[:] = *effect.variances, TRIED_VARIANCES[totals.argmax()]
                changed[effect.quantities] = new
        return changed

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
        in_nats = self._derivatives(solution)
        screened = screen(fitter.located, sides, *in_nats, inflations, fitter.problem.workers)

        grids, taken = list[PenalisedEffect](), np.zeros(len(pool))
        evidence, least = screened.evidence, 2 * solution.slightest_nats
        for place in np.argsort(-evidence, axis=None, kind="stable").tolist():
            a, b = divmod(place, len(pool))
            if evidence[a, b] < least or len(grids) == config.GRIDS_A_ROUND:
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

    def _finer_knots(self, pair: Pair) -> int:
        return 2 * self._grid_knots[pair] - 1

    def _finer_grids(self, solution: Solution) -> dict[Pair, PenalisedEffect]:
        """In place of the few grids that plainly miss the most detail."""
        effects, tried = solution.effects, {}
        for index, effect in enumerate(effects):
            if (
                effect.is_pair
                and (n_knots := self._finer_knots(effect.quantities)) < config.MOST_KNOTS
            ):
                axes = tuple(self._side(quantity, n_knots).axis for quantity in effect.quantities)
                if axes[0].n_slots * axes[1].n_slots > len(effect.shapes):
                    tried[index] = axes
        missed = {
            index: nats.sum(axis=1).max() for index, nats in self._evidence(solution, tried).items()
        }
        finer = {}
        for index in sorted(missed, key=lambda index: -missed[index])[: config.GRIDS_A_COLUMN]:
            if missed[index] > _DETAIL_LEAD * solution.slightest_nats:
                coarse = effects[index]
                new = self._grid(coarse.quantities, self._finer_knots(coarse.quantities))
                learned = dict(zip(coarse.families.tolist(), coarse.variances, strict=True))
                variances = [learned.get(family, coarse.variances[0]) for family in new.families]
                finer[coarse.quantities] = replace(new, variances=np.array(variances))
        return finer
