"""Ways of training one threshold neuron.

Each takes inputs between -1 and 1, the last of them a constant 1, and +1/-1 targets.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from upstartnet.compiling import kernel

Trainer = Callable[[np.ndarray, np.ndarray, int, Generator], np.ndarray]

_STARTING_TEMPERATURE = 1.5


@kernel
def _activation(weights: np.ndarray, row: np.ndarray) -> float:
    total = 0.0
    for column in range(len(weights)):
        total += weights[column] * row[column]
    return total


@kernel
def _move(weights: np.ndarray, row: np.ndarray, step: float) -> None:
    for column in range(len(weights)):
        weights[column] += step * row[column]


@kernel
def pocket(inputs: np.ndarray, targets: np.ndarray, epochs: int, rng: Generator) -> np.ndarray:
    """The perceptron rule, pocketing weights that outlast the pocketed ones and err less."""
    weights, pocketed = np.zeros(inputs.shape[1]), np.zeros(inputs.shape[1])
    run, pocketed_run, pocketed_errors = 0, 0, (targets > 0).sum()
    for _ in range(epochs):
        for row in rng.permutation(len(targets)):
            run += 1
            if (_activation(weights, inputs[row]) > 0) != (targets[row] > 0):
                _move(weights, inputs[row], targets[row])
                run = 0
            elif run == pocketed_run + 1:
                errors = 0
                for other in range(len(targets)):
                    errors += (_activation(weights, inputs[other]) > 0) != (targets[other] > 0)
                if errors < pocketed_errors:
                    pocketed, pocketed_run, pocketed_errors = weights.copy(), run, errors
    return pocketed


@kernel
def thermal(inputs: np.ndarray, targets: np.ndarray, epochs: int, rng: Generator) -> np.ndarray:
    """The perceptron rule, giving up on rows far on the wrong side as the temperature falls."""
    weights = np.zeros(inputs.shape[1])
    for epoch in range(epochs):
        heat = 1 - epoch / epochs
        for row in rng.permutation(len(targets)):
            activation = _activation(weights, inputs[row])
            if (activation > 0) != (targets[row] > 0):
                step = heat * np.exp(-abs(activation) / (heat * _STARTING_TEMPERATURE))
                _move(weights, inputs[row], step * targets[row])
    return weights


@kernel
def widrow_hoff(inputs: np.ndarray, targets: np.ndarray, epochs: int, rng: Generator) -> np.ndarray:
    """Gradient descent on the squared error, a row at a time, at a falling rate."""
    weights = np.zeros(inputs.shape[1])
    for epoch in range(epochs):
        rate = 0.5 / len(weights) * (1 - epoch / epochs)
        for row in rng.permutation(len(targets)):
            _move(weights, inputs[row], rate * (targets[row] - _activation(weights, inputs[row])))
    return weights


TRAINERS: dict[str, Trainer] = {
    "pocket": pocket,
    "thermal": thermal,
    "widrow-hoff": widrow_hoff,
    "least-squares": lambda inputs, targets, *_: np.linalg.lstsq(inputs, targets)[0],
}
