"""Taking out of a curve the knots and common values that its rows would not miss."""

from collections.abc import Collection

import numpy as np

from upstartnet.model.axis import Axis
from upstartnet.training.additive.effects import PenalisedEffect
from upstartnet.training.additive.solution import Solution


def thinned(solution: Solution, monotone: Collection[int]) -> list[PenalisedEffect]:
    effects, budget = solution.effects, solution.slightest_nats
    masses = solution.precision * solution.design.histogram(solution.at.derivatives.curvature)
    grid_axes = [axis for effect in effects if effect.is_pair for axis in effect.axes]
    for index, (effect, span) in enumerate(zip(effects, solution.stack.slot_spans, strict=True)):
        axis, mass = effect.axes[0], masses[span] / solution.inflations[index]
        if effect.is_pair or len(axis.knots) < 3:
            continue
        is_kept = np.zeros(len(axis.knots), bool)
        for side in grid_axes:  # The guarantee is checked on the curve's knots.
            if side.quantity == axis.quantity and axis.quantity.column in monotone:
                is_kept |= np.isin(axis.knots, side.knots)
        values = effect.table(effect.weights)[: len(axis.knots)]
        # Rows at common values rest on the curve too.
        knot_mass = mass[: len(axis.knots)].copy()
        nearest = Axis(axis.quantity, axis.knots).nearest(axis.codes)
        np.add.at(knot_mass, nearest, mass[len(axis.knots) : -1])
        is_kept = _needed_knots(axis.knots, values, knot_mass, is_kept, budget)
        own_weights = effect.weights[effect.shapes.shape[1] :]
        costs = (mass[effect.own_slots] * own_weights**2).sum(axis=1) / 2
        order = np.argsort(costs, kind="stable")
        idle = effect.own_slots[order[np.cumsum(costs[order]) < budget]]
        effects[index] = _without(effect, np.append(np.flatnonzero(~is_kept), idle))
    return effects


def _needed_knots(
    knots: np.ndarray, values: np.ndarray, mass: np.ndarray, is_kept: np.ndarray, budget: float
) -> np.ndarray:
    """From the ends alone, add the knot that is missed most, until little is missed."""
    is_kept[[0, -1]] = True
    places = np.arange(len(knots))
    while True:
        below = np.maximum.accumulate(places * is_kept)
        above = np.minimum.accumulate(np.where(is_kept, places, len(knots))[::-1])[::-1]
        widths = np.where(knots[above] > knots[below], knots[above] - knots[below], 1)
        fractions = ((knots - knots[below]) / widths)[:, None]
        misses = values - values[below] - fractions * (values[above] - values[below])
        costs = (mass * misses**2).sum(axis=1) / 2
        if not costs.sum() > budget:
            return is_kept
        is_kept[costs.argmax()] = True


def _without(effect: PenalisedEffect, slots: np.ndarray) -> PenalisedEffect:
    """A curve without some of its knots and common values."""
    (axis,), n_shapes = effect.axes, effect.shapes.shape[1]
    stays = ~np.isin(np.arange(axis.n_slots), slots)
    knots, codes = axis.knots[stays[: len(axis.knots)]], axis.codes[stays[len(axis.knots) : -1]]
    weights = np.append(np.ones(n_shapes, bool), stays[effect.own_slots])
    parts = effect.parts[weights]
    return PenalisedEffect(
        (Axis(axis.quantity, knots, codes, axis.runs_on),),
        effect.shapes[stays],
        (np.cumsum(stays) - 1)[effect.own_slots[stays[effect.own_slots]]],
        parts,
        effect.families[: parts[-1] + 1],
        effect.variances[: parts[-1] + 1],
        effect.weights[weights],
    )
