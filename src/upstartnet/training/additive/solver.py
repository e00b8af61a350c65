"""Minimising a smooth objective in few evaluations, given about its inverse Hessian.

This is L-BFGS (Nocedal and Wright, Numerical Optimization, algorithm 7.4).
"""

from collections.abc import Callable

import numpy as np

from upstartnet.workers import stop_if_abandoned

# From weights to the objective and its gradient.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
_RETREAT, _MOST_RETREATS = 0.25, 12
_WILD = 10  # A step that loses so many times what it promised has left the quadratic region.


def minimise(
    objective: Objective,
    weights: np.ndarray,
    at_start: tuple[float, np.ndarray],
    inverse_hessian: Callable[[np.ndarray], np.ndarray],
    most_steps: int,
    least_gain: float,
) -> np.ndarray:
    """It stops early once a step promises under `least_gain`."""
    value, gradient = at_start
    history: list[tuple[np.ndarray, np.ndarray]] = []  # Moves, and the gradient's change in each.
    n_steps = n_retreats = 0
    share = 1.0
    while n_steps < most_steps and n_retreats < _MOST_RETREATS:
        stop_if_abandoned()
        step = share * _quasi_newton_step(gradient, history, inverse_hessian)
        promised = np.vdot(step, gradient) / 2
        if not promised > least_gain:
            break
        new_value, new_gradient = objective(weights - step)
        is_tame = (
            new_value < value + _WILD * promised and np.vdot(step, gradient - new_gradient) > 0
        )
        if is_tame:  # Even a step too far shows the curvature along it.
            history.append((-step, new_gradient - gradient))
        if new_value < value:
            weights, value, gradient = weights - step, new_value, new_gradient
            n_steps, share = n_steps + 1, 1.0
        else:
            n_retreats += 1
            share *= 1 if is_tame and n_retreats == 1 else _RETREAT
    return weights


def _quasi_newton_step(
    gradient: np.ndarray,
    history: list[tuple[np.ndarray, np.ndarray]],
    inverse_hessian: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    shares = []
    for move, change in reversed(history):
        shares.append(np.vdot(move, gradient) / np.vdot(move, change))
        gradient = gradient - shares[-1] * change
    step = inverse_hessian(gradient)
    if history:  # The last move shows by how much the given inverse is too bold or too timid.
        move, change = history[-1]
        step *= np.vdot(move, change) / np.vdot(change, inverse_hessian(change))
    for (move, change), share in zip(history, reversed(shares), strict=True):
        step += move * (share - np.vdot(change, step) / np.vdot(move, change))
    return step
