"""From the weights of training to the model's tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.routers import Router
from upstartnet.training.additive.effects import LEVELS, EffectStack
from upstartnet.training.additive.monotone import repaired
from upstartnet.training.additive.posterior import Posterior
from upstartnet.training.options import Constraints


@dataclass(frozen=True, eq=False)
class ChosenNode:
    """A node whose effects are settled, with what is needed to refit it to other rows."""

    stack: EffectStack
    posterior: Posterior
    precision: float
    inflations: np.ndarray
    slot_weights: np.ndarray  # The weight of its rows, shared among the slots that each mixes.
    curvature: float  # The total over those rows,
    scatter: float  # and that of their squared gradients.
    is_drawn: bool  # Whether they were only a draw.
    constraints: Constraints
    router: Router
    consultants: tuple[int, ...]

    @cached_property
    def _members(self) -> list[list[int]]:
        """The effects of the stack that make up each table. Under `max_terms` they are several."""
        members: dict[tuple[Quantity, ...], list[int]] = {}
        for index, effect in enumerate(self.stack.effects[1:], 1):
            members.setdefault(effect.quantities, []).append(index)
        return list(members.values())

    def _shares(self, index: int) -> np.ndarray:
        weights = self.slot_weights[self.stack.slot_spans[index]].astype(float)
        return weights / (weights.sum() or 1)

    @cached_property
    def tables(self) -> tuple[np.ndarray, tuple[Effect, ...]]:
        """The bias and the centred effects, in the units of training."""
        stack, effects = self.stack, []
        for members in self._members:
            axes = stack.effects[members[0]].axes
            table = sum(stack.effects[i].table(stack.effects[i].weights) for i in members)
            effects.append(Effect(axes, np.reshape(table, [*(axis.n_slots for axis in axes), -1])))
        bias, centred = stack.weights[0].copy(), []
        for effect, members in zip(repaired(effects, self.constraints), self._members, strict=True):
            values, shares = effect.values.reshape(-1, len(bias)), self._shares(members[0])
            penalised = stack.effects[members[0]]
            if penalised.families.tolist() == [LEVELS]:  # Too few rows say nothing of new levels.
                is_own = np.isin(np.arange(len(values)), penalised.own_slots)
                usual = shares[is_own] @ values[is_own] / (shares[is_own].sum() or 1)
                values = np.where(is_own[:, None], values, usual)
            if len(effect.axes) == 1:  # A grid is centred by its shapes.
                bias += shares @ values
                values = values - shares @ values
                values[-1] *= shares[-1] > 0  # A gap that training never saw is neutral.
            centred.append(replace(effect, values=values.reshape(effect.values.shape)))
        return bias, tuple(centred)

    def with_standard_errors(self, effects: Sequence[Effect]) -> list[Effect]:
        """`effects` are those of `tables`."""
        return [
            replace(
                effect, standard_errors=self._standard_errors(members).reshape(effect.values.shape)
            )
            for effect, members in zip(effects, self._members, strict=True)
        ]

    def _standard_errors(self, members: list[int]) -> np.ndarray:
        """Of a centred table, from the posterior."""
        stack, posterior, shares = self.stack, self.posterior, self._shares(members[0])
        variances = np.zeros((len(shares), stack.weights.shape[1]))
        places, columns = [], []
        for index in members:
            effect, span = stack.effects[index], stack.weight_spans[index]
            places.append(np.flatnonzero(stack.owners[posterior.joint] == index))
            joint = posterior.joint[places[-1]] - span.start
            columns.append(effect.columns(joint))
            apart, means = posterior.diagonal[span].copy(), effect.by_weight(shares[:, None])
            apart[joint] = 0
            variances += effect.table(apart, squared=True) - 2 * effect.table(means * apart)
            variances += (means**2 * apart).sum(axis=0)
        shapes, joint = np.hstack(columns), np.concatenate(places)
        shapes = shapes - shares @ shapes
        variances += ((shapes @ posterior.covariance[:, joint[:, None], joint]) * shapes).sum(2).T
        return np.sqrt(np.maximum(variances, 0) * self.inflations[members[0]])


def without_straight_knots(effect: Effect) -> Effect:
    """A curve without the knots at which it does not bend, so that a line is one term."""
    axis = effect.axes[0]
    if len(effect.axes) > 1 or len(axis.knots) < 3 or not np.diff(axis.knots).all():
        return effect
    positions = (axis.knots - axis.knots[0]) / (axis.knots[-1] - axis.knots[0])
    slopes = np.diff(effect.values[: len(positions)], axis=0) / np.diff(positions)[:, None]
    is_kept = np.ones(axis.n_slots, bool)
    is_kept[1 : len(slopes)] = ~np.isclose(slopes[1:], slopes[:-1], 1e-5, 0).all(axis=1)
    knots = axis.knots[is_kept[: len(positions)]]
    errors = None if effect.standard_errors is None else effect.standard_errors[is_kept]
    axes = (Axis(axis.quantity, knots, axis.codes, axis.runs_on),)
    return Effect(axes, effect.values[is_kept], None, errors)
