"""Holding a node's score monotone in some columns, whatever the other columns are.

Between two neighbouring knots, a column's own rise plus the least rise of each of its grids must
have the right sign. Those are linear constraints on the weights.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.training.additive.columns import interpolation
from upstartnet.training.additive.effects import EffectStack, PenalisedEffect
from upstartnet.training.additive.posterior import Posterior
from upstartnet.training.options import Constraints

_MOST_ROUNDS, _SLIGHTEST_BREACH = 12, 1e-5


def _rises(axis: Axis, points: np.ndarray, constraints: Constraints) -> np.ndarray:
    """From the slots of `axis` to its rise, in the required way, from each point to the next."""
    column = axis.quantity.column
    return constraints.signs[column] * np.diff(interpolation(axis, points), axis=0)


def _points(axis: Axis, constraints: Constraints) -> np.ndarray:
    """A monotone column's values in their order, given its own effect's axis."""
    points = np.array(constraints.orders.get(axis.quantity.column, axis.knots), float)
    is_after_step = np.diff(points, prepend=np.nan) == 0
    return np.where(is_after_step, np.nextafter(points, np.inf), points)


def _worst_rises(
    axes_of: Sequence[tuple[Axis, ...]], tables: Sequence[np.ndarray], constraints: Constraints
) -> Iterator[tuple[int, list[tuple[int, np.ndarray]]]]:
    """For each monotone column: its own effect, and for every effect that reads it, the matrix
    from that effect's slots to its least rise over each stretch."""
    for column in constraints.signs:
        sides = [
            (index, side)
            for index, axes in enumerate(axes_of)
            for side, axis in enumerate(axes)
            if axis.quantity == Quantity(column)
        ]
        alone = [index for index, _ in sides if len(axes_of[index]) == 1]
        if not alone:
            continue
        points, matrices = _points(axes_of[alone[0]][0], constraints), []
        for index, side in sides:
            axes = axes_of[index]
            matrix = _rises(axes[side], points, constraints)
            if len(axes) == 2:
                table = np.moveaxis(tables[index].reshape(axes[0].n_slots, -1), side, 0)
                worst = np.eye(table.shape[1])[(matrix @ table).argmin(axis=1)]
                matrix = np.moveaxis(matrix[:, :, None] * worst[:, None, :], 1, 1 + side)
            matrices.append((index, matrix.reshape(len(matrix), tables[index].size)))
        yield alone[0], matrices


def slope_of_multipliers(stack: EffectStack) -> np.ndarray:
    """By each weight. Taking it from the gradient moves the minimum to the constrained one."""
    slopes = np.zeros_like(stack.weights)
    for effect, span in zip(stack.effects, stack.weight_spans, strict=True):
        if effect.multipliers is not None:
            slopes[span] = effect.by_weight(effect.multipliers)
    return slopes


def projected(
    stack: EffectStack, weights: np.ndarray, posterior: Posterior, constraints: Constraints
) -> list[PenalisedEffect]:
    """The effects with the most probable weights that are monotone, and the multipliers for that.

    `weights` must be at their best under the multipliers that the stack has.
    """
    weights = free = weights - posterior.times(slope_of_multipliers(stack))
    axes_of = [effect.axes for effect in stack.effects[1:]]
    cuts, multipliers = np.zeros((stack.n_slots, 0)), np.zeros(0)
    for _ in range(_MOST_ROUNDS):
        flat, breached = stack.tables(weights)[:, 0], []
        tables = [flat[span] for span in stack.slot_spans[1:]]
        for _, matrices in _worst_rises(axes_of, tables, constraints):
            rises = np.zeros((stack.n_slots, len(matrices[0][1])))
            for index, matrix in matrices:
                rises[stack.slot_spans[1 + index]] = matrix.T
            breached.append(rises[:, flat @ rises < -_SLIGHTEST_BREACH])
        if not any(rises.size for rises in breached):
            break
        cuts = np.hstack([cuts[:, multipliers > 0], *breached])
        normals = stack.by_weight(cuts)
        moves = posterior.times(normals)
        products = normals.T @ moves
        # The dual problem is least squares in multipliers that cannot be negative.
        root = cholesky(products + np.diag(1e-7 * products.diagonal() + 1e-30), lower=True)
        wanted = -solve_triangular(root, cuts.T @ stack.tables(free)[:, 0], lower=True)
        multipliers = nnls(root.T, wanted, maxiter=50 * len(root))[0]
        weights = free + moves @ multipliers[:, None]
    by_slot = cuts @ multipliers[:, None]
    pairs = zip(stack.with_weights(weights), stack.slot_spans, strict=True)
    return [replace(effect, multipliers=by_slot[span]) for effect, span in pairs]


def repaired(effects: Sequence[Effect], constraints: Constraints) -> list[Effect]:
    """What little a projection leaves of a breach is added to the column's own effect."""
    effects = list(effects)
    axes_of, tables = [e.axes for e in effects], [e.values.ravel() for e in effects]
    for alone, matrices in _worst_rises(axes_of, tables, constraints):
        rises = sum(matrix @ tables[index] for index, matrix in matrices)
        (axis,), values = axes_of[alone], effects[alone].values.copy()
        slots = axis.nearest(_points(axis, constraints))
        shortfall = np.append(0, np.cumsum(np.maximum(-rises, 0)))
        values[slots, 0] += constraints.signs[axis.quantity.column] * shortfall
        effects[alone] = replace(effects[alone], values=values)
    return effects
