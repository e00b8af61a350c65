"""Growing and running a tree of single neurons, each wired to its parent by a large weight."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upstartnet.frean.trainers import Trainer

# Weights are multiples of this, so sums over 0/1 inputs are exact in any order.
_GRAIN = 2.0**-20


@dataclass(frozen=True)
class Neuron:
    """ON when `weights @ row + bias`, plus the `link` of each consultant that is ON, exceeds 0."""

    weights: np.ndarray
    bias: float
    parent: int  # An earlier neuron, or -1.
    link: float  # Negative if it mends its parent's wrongly ON rows, positive for wrongly OFF.
    errors: int  # On its own targets, before any consultant helps.
    depth: int


def grow(
    inputs: np.ndarray,
    targets: np.ndarray,
    train: Trainer,
    epochs: int,
    rng: np.random.Generator,
    max_nodes: int | None = None,
) -> list[Neuron]:
    """Add consultants, breadth first, until no neuron has an error left to mend.

    `inputs` are distinct rows between 0 and 1, and `targets` are booleans. On corners of the cube
    a consultant always errs less than its parent, so growth ends. Elsewhere, give `max_nodes`.
    """
    boolean = np.isin(inputs, (0, 1)).all()
    centred = np.ascontiguousarray(np.column_stack([2.0 * inputs - 1, np.ones(len(inputs))]))
    neurons: list[Neuron] = []
    pending = deque([(np.flatnonzero(targets), -1, 0.0)])
    while pending and len(neurons) != max_nodes:
        on_rows, parent, link = pending.popleft()
        wanted = np.zeros(len(inputs), bool)
        wanted[on_rows] = True
        trained = train(centred, np.where(wanted, 1.0, -1.0), epochs, rng)
        trained = np.round(trained / _GRAIN) * _GRAIN
        weights, bias = 2 * trained[:-1], trained[-1] - trained[:-1].sum()
        on = inputs @ weights + bias > 0
        if boolean and len(on_rows) and np.count_nonzero(on != wanted) >= len(on_rows):
            corner = inputs[on_rows[0]]  # Firing on this row alone is sure to be progress.
            weights, bias = 2 * corner - 1, 0.5 - corner.sum()
            on = inputs @ weights + bias > 0
        overriding = np.ceil(np.abs(weights).sum() + abs(bias)) + 1
        for wrong, sign in (on & ~wanted, -1), (~on & wanted, 1):  # Table 1 of the paper.
            if wrong.any():
                pending.append((np.flatnonzero(wrong), len(neurons), sign * overriding))
        errors, depth = int((on != wanted).sum()), neurons[parent].depth + 1 if neurons else 0
        neurons.append(Neuron(weights, float(bias), parent, float(link), errors, depth))
    return neurons


def output(neurons: Sequence[Neuron], inputs: np.ndarray) -> np.ndarray:
    """Whether the first neuron is ON for each row."""
    advice: dict[int, np.ndarray] = {}
    for index in reversed(range(len(neurons))):
        neuron = neurons[index]
        on = inputs @ neuron.weights + neuron.bias + advice.pop(index, 0.0) > 0
        advice[neuron.parent] = advice.get(neuron.parent, 0.0) + neuron.link * on
    return on


def describe(neurons: Sequence[Neuron], names: Sequence[str], on_label: str) -> str:
    """The neurons as an indented tree, one to a line."""
    consultants: list[list[int]] = [[] for _ in neurons]
    for index, neuron in enumerate(neurons[1:], 1):
        consultants[neuron.parent].append(index)
    lines, pending = [], [0]
    while pending:
        index = pending.pop()
        neuron = neurons[index]
        role = f"wrongly {'ON' if neuron.link < 0 else 'OFF'} (link {neuron.link:+g})"
        terms = "".join(
            f" {'-' if weight < 0 else '+'} {abs(weight):.4g} {name}"
            for weight, name in zip(neuron.weights, names, strict=True)
            if weight
        )
        lines.append(
            f"{'  ' * neuron.depth}{role if index else f'class {on_label}'}"
            f" if {neuron.bias + 0.0:.4g}{terms} > 0  [errors: {neuron.errors}]"
        )
        pending += reversed(consultants[index])
    return "\n".join(lines)
