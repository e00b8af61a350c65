"""Ways of training one threshold neuron.

Each takes inputs between -1 and 1, the last of them a constant 1, and +1/-1 targets.
"""

from collections.abc import Callable

import numpy as np

from upstartnet.compiling import kernel

Trainer = Callable[[np.ndarray, np.ndarray, int, np.random.Generator], np.ndarray]

_STARTING_TEMPERATURE = 1.5


def _shuffling(train: Callable[..., np.ndarray]) -> Trainer:
    """Give a kernel each epoch's order of the rows: Numba takes seconds to compile a shuffle."""
    return lambda inputs, targets, epochs, rng: train(
        inputs, targets, np.array([rng.permutation(len(targets)) for _ in range(epochs)])
    )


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


@_shuffling
@kernel
def pocket(inputs: np.ndarray, targets: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The perceptron rule, pocketing weights that outlast the pocketed ones and err less."""
    weights, pocketed = np.zeros(inputs.shape[1]), np.zeros(inputs.shape[1])
    run, pocketed_run, pocketed_errors = 0, 0, int(targets.sum() + len(targets)) // 2
    for order in orders:
        for row in order:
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


@_shuffling
@kernel
def thermal(inputs: np.ndarray, targets: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The perceptron rule, giving up on rows far on the wrong side as the temperature falls."""
    weights = np.zeros(inputs.shape[1])
    for epoch, order in enumerate(orders):
        heat = 1 - epoch / len(orders)
        for row in order:
            activation = _activation(weights, inputs[row])
            if (activation > 0) != (targets[row] > 0):
                step = heat * np.exp(-abs(activation) / (heat * _STARTING_TEMPERATURE))
                _move(weights, inputs[row], step * targets[row])
    return weights


@_shuffling
@kernel
def widrow_hoff(inputs: np.ndarray, targets: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Gradient descent on the squared error, a row at a time, at a falling rate."""
    weights = np.zeros(inputs.shape[1])
    for epoch, order in enumerate(orders):
        rate = 0.5 / len(weights) * (1 - epoch / len(orders))
        for row in order:
            _move(weights, inputs[row], rate * (targets[row] - _activation(weights, inputs[row])))
    return weights


TRAINERS: dict[str, Trainer] = {
    "pocket": pocket,
    "thermal": thermal,
    "widrow-hoff": widrow_hoff,
    "least-squares": lambda inputs, targets, *_: np.linalg.lstsq(inputs, targets)[0],
}
