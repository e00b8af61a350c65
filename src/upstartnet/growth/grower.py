"""Figure 3 of the paper: train a node, then a consultant for each class that it wrongly names."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.training.rows import Sample, TrainingTable, Unit
from upstartnet.workers import Workers


@dataclass(frozen=True)
class Limits:
    """When growth stops."""

    max_depth: int
    min_errors: float = 0.0
    max_nodes: int | None = None


def grow(
    table: TrainingTable,
    sample: Sample,
    unit: Unit,
    limits: Limits,
    seed: int,
    workers: Workers,
    assemble: Callable[..., Network] = Network.from_layers,
) -> Network:
    """Grow a network level by level. `answers.py` gives it its probabilities."""

    def train(part: Sample) -> tuple[Layer, np.ndarray]:
        layer = unit.train(table, part, seed)
        return layer, layer.route(table.matrix, part.rows)

    layers: list[Layer] = []
    consultants: list[int] = []
    level, depth, n_nodes = [sample], 0, 1
    while level:
        following = []
        for part, (layer, places) in zip(level, workers.map(train, level), strict=True):
            layers.append(layer)
            wrong = layer.labels[places] != part.labels
            errors = np.bincount(places, part.weights * wrong, len(layer.labels))
            # A consultant that got all of its parent's rows would face the same problem forever.
            splits = depth < limits.max_depth and np.ptp(places) > 0
            for place in range(len(layer.labels)):
                if splits and errors[place] > limits.min_errors:
                    following.append(part[places == place])
                    consultants.append(n_nodes)
                    n_nodes += 1
                else:
                    consultants.append(-1)
        workers.advance(0.1)
        level, depth = following, depth + 1
    return assemble(layers, np.zeros((0, table.n_classes)), False, consultant=consultants)
