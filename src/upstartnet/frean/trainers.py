"""Ways of training one threshold neuron.

Each takes inputs between -1 and 1, the last of them a constant 1, and +1/-1 targets.
"""

from collections.abc import Callable

import numpy as np

from upstartnet.compiling import kernel

Trainer = Callable[[np.ndarray, np.ndarray, int, np.random.Generator], np.ndarray]

_STARTING_TEMPERATURE = 1.5


def pocket(
    inputs: np.ndarray, targets: np.ndarray, epochs: int, rng: np.random.Generator
) -> np.ndarray:
    """The perceptron rule, pocketing weights that outlast the pocketed ones and err less."""
    weights, pocketed = np.zeros((2, inputs.shape[1]))
    tallies = np.array([0, 0, np.count_nonzero(targets > 0)])
    for _ in range(epochs):
        pocket_epoch(inputs, targets, rng.permutation(len(targets)), weights, pocketed, tallies)
    return pocketed


def thermal(
    inputs: np.ndarray, targets: np.ndarray, epochs: int, rng: np.random.Generator
) -> np.ndarray:
    """The perceptron rule, giving up on rows far on the wrong side as the temperature falls."""
    weights = np.zeros(inputs.shape[1])
    for heat in np.linspace(1, 0, epochs, endpoint=False):
        thermal_epoch(inputs, targets, rng.permutation(len(targets)), weights, heat)
    return weights


def widrow_hoff(
    inputs: np.ndarray, targets: np.ndarray, epochs: int, rng: np.random.Generator
) -> np.ndarray:
    """Gradient descent on the squared error, a row at a time, at a falling rate."""
    weights = np.zeros(inputs.shape[1])
    for rate in np.linspace(0.5 / len(weights), 0, epochs, endpoint=False):
        widrow_hoff_epoch(inputs, targets, rng.permutation(len(targets)), weights, rate)
    return weights


def least_squares(
    inputs: np.ndarray, targets: np.ndarray, epochs: int, rng: np.random.Generator
) -> np.ndarray:
    """The exact minimum of the squared error."""
    return np.linalg.lstsq(inputs, targets)[0]


TRAINERS: dict[str, Trainer] = {
    "pocket": pocket,
    "thermal": thermal,
    "widrow-hoff": widrow_hoff,
    "least-squares": least_squares,
}


@kernel
def _activation(weights: np.ndarray, inputs: np.ndarray, row: int) -> float:
    total = 0.0
    for column in range(len(weights)):
        total += weights[column] * inputs[row, column]
    return total


@kernel
def _move(weights: np.ndarray, inputs: np.ndarray, row: int, step: float) -> None:
    for column in range(len(weights)):
        weights[column] += step * inputs[row, column]


@kernel
def pocket_epoch(
    inputs: np.ndarray,
    targets: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    pocketed: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """`tallies` carries the present run of right answers, and the pocket's run and errors."""
    run, pocketed_run, pocketed_errors = tallies[0], tallies[1], tallies[2]
    for row in order:
        if (_activation(weights, inputs, row) > 0) != (targets[row] > 0):
            _move(weights, inputs, row, targets[row])
            run = 0
            continue
        run += 1
        if run == pocketed_run + 1:
            errors = 0
            for other in range(len(targets)):
                errors += (_activation(weights, inputs, other) > 0) != (targets[other] > 0)
            if errors < pocketed_errors:
                pocketed_run, pocketed_errors = run, errors
                for column in range(len(weights)):
                    pocketed[column] = weights[column]
    tallies[0], tallies[1], tallies[2] = run, pocketed_run, pocketed_errors


@kernel
def thermal_epoch(
    inputs: np.ndarray, targets: np.ndarray, order: np.ndarray, weights: np.ndarray, heat: float
) -> None:
    for row in order:
        activation = _activation(weights, inputs, row)
        if (activation > 0) != (targets[row] > 0):
            step = heat * np.exp(-abs(activation) / (heat * _STARTING_TEMPERATURE))
            _move(weights, inputs, row, step * targets[row])


@kernel
def widrow_hoff_epoch(
    inputs: np.ndarray, targets: np.ndarray, order: np.ndarray, weights: np.ndarray, rate: float
) -> None:
    for row in order:
        _move(weights, inputs, row, rate * (targets[row] - _activation(weights, inputs, row)))
