"""Minimising a smooth objective in few evaluations, given about its inverse Hessian.

This is L-BFGS (Nocedal and Wright, Numerical Optimization, algorithm 7.4).
"""

from collections.abc import Callable

import numpy as np

from upstartnet.workers import stop_if_abandoned

# From weights to the objective and its gradient.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
_RETREAT, _MOST_RETREATS = 0.25, 12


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
    for _ in range(most_steps):
        stop_if_abandoned()
        step = _quasi_newton_step(gradient, history, inverse_hessian)
        if not np.vdot(step, gradient) / 2 > least_gain:
            break
        for _ in range(_MOST_RETREATS):
            new_value, new_gradient = objective(weights - step)
            if new_value < value or not np.vdot(step, gradient) / 2 > least_gain:
                break
            step = _RETREAT * step
        if not new_value < value:
            break
        if np.vdot(step, gradient - new_gradient) > 0:
            history.append((-step, new_gradient - gradient))
        weights, value, gradient = weights - step, new_value, new_gradient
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
