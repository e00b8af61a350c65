"""Moving a node's fitted blanks as little as it takes to keep monotone signs exactly.

The fit leaves a slight breach, which cannot just be added to a column's curve if that is fixed.
This is a linear program in the moves, and in each effect's least rise over each stretch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.training.additive.columns import interpolation
from upstartnet.training.options import Constraints

_ROUNDING, _LEAST_UNIT = 1e-14, 1e-6  # Of the largest value.


def ordered_points(axes: Sequence[Axis], constraints: Constraints) -> np.ndarray:
    """A monotone column's values in their order, so close that every table is straight between."""
    column = axes[0].quantity.column
    if column in constraints.orders:
        return np.array(constraints.orders[column], float)
    marks = np.concatenate([np.append(axis.knots, axis.codes) for axis in axes])
    beside = np.nextafter(marks, -np.inf), np.nextafter(marks, np.inf)
    return np.setdiff1d(np.concatenate([marks, *beside]), constraints.special.get(column, ()))


def in_order(
    effects: Sequence[Effect], movable: Sequence[np.ndarray], constraints: Constraints
) -> list[Effect]:
    """`movable` has a number for each slot: that of its tie, or -1 if it is fixed.

    Where the fixed values allow no order, the effects come back as they are.
    """
    blocks = list(_rises(effects, constraints))
    if not blocks:
        return list(effects)
    values = np.concatenate([effect.values.ravel() for effect in effects])
    rises = sparse.vstack([rise for column in blocks for rise, _ in column], format="csr")
    stretches = sparse.block_diag([stretch for column in blocks for _, stretch in column])
    totals = sparse.block_diag(
        [sparse.hstack([sparse.eye(column[0][1].shape[1])] * len(column)) for column in blocks]
    )
    least = np.full(stretches.shape[1], np.inf)
    np.minimum.at(least, stretches.tocsr().indices, rises @ values)
    breach, size = -(totals @ least).min(initial=0), np.abs(values).max()
    members = sparse.block_diag([_members(ties.ravel()) for ties in movable], format="csr")
    if breach <= _ROUNDING * size or not (n_moves := members.shape[1]):
        return list(effects)

    # The unknowns are moves up, moves down, and changes of the least rises, in a unit that keeps
    # the solver's own tolerance far below the breach.
    unit, moved = max(breach, _LEAST_UNIT * size), rises @ members
    solution = linprog(
        np.append(np.ones(2 * n_moves), np.zeros(len(least))),
        sparse.bmat([[-moved, moved, stretches], [None, None, -totals]]),
        np.append(rises @ values - stretches @ least, totals @ least) / unit,
        bounds=[(0, None)] * 2 * n_moves + [(None, None)] * len(least),
        options={"primal_feasibility_tolerance": 1e-10},
    )
    if solution.success:
        values += unit * (members @ (solution.x[:n_moves] - solution.x[n_moves : 2 * n_moves]))
    tables = np.split(values, np.cumsum([effect.values.size for effect in effects])[:-1])
    return [
        replace(e, values=t.reshape(e.values.shape)) for e, t in zip(effects, tables, strict=True)
    ]


def _members(ties: np.ndarray) -> sparse.csr_array:
    """From a move of each tie to the moves of the slots."""
    slots = np.flatnonzero(ties >= 0)
    distinct, places = np.unique(ties[slots], return_inverse=True)
    return sparse.csr_array((np.ones(len(slots)), (slots, places)), (len(ties), len(distinct)))


def _rises(effects: Sequence[Effect], constraints: Constraints) -> Iterator[list[tuple]]:
    """For each monotone column, and each effect that reads it, two matrices.

    One takes all the node's slots to the rises of that effect, and one marks each rise's stretch.
    """
    ends = np.cumsum([0, *(effect.values.size for effect in effects)])
    for column, sign in constraints.signs.items():
        sides = [
            (index, side)
            for index, effect in enumerate(effects)
            for side, quantity in enumerate(effect.quantities)
            if quantity == Quantity(column)
        ]
        axes, matrices = [effects[index].axes[side] for index, side in sides], []
        for (index, side), axis in zip(sides, axes, strict=True):
            along = sign * np.diff(interpolation(axis, ordered_points(axes, constraints)), axis=0)
            table = np.arange(ends[index], ends[index + 1]).reshape(effects[index].values.shape)
            slots = np.moveaxis(table, side, 0).reshape(axis.n_slots, -1)
            picked = sparse.eye(ends[-1], format="csr")[slots.ravel()]
            rises = sparse.kron(along, sparse.eye(slots.shape[1]), "csr") @ picked
            marks = sparse.kron(sparse.eye(len(along)), np.ones((slots.shape[1], 1)), "csr")
            matrices.append((rises, marks))
        if matrices and matrices[0][1].shape[1]:
            yield matrices
