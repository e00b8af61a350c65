"""Figure 3 of the paper: train a node, then a consultant for each class that it wrongly names."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.units.protocol import Sample, TrainingTable, Unit
from upstartnet.workers import Workers


@dataclass(frozen=True)
class Limits:
    """When growth stops."""

    max_depth: int
    min_errors: float = 0.0


def grow(
    table: TrainingTable,
    sample: Sample,
    unit: Unit,
    limits: Limits,
    seed: int,
    workers: Workers,
    assemble: Callable[..., Network] = Network.from_layers,
) -> Network:
    """Grow a network level by level."""
    layers: list[Layer] = []
    counts, consultants, priors = [], [], []
    prior = np.bincount(sample.labels, sample.weights, table.n_classes) / sample.weights.sum()
    level, depth, n_nodes = [(sample, prior)], 0, 1
    while level:
        trained = workers.map(lambda job: unit.train(table, job[0], seed), level)
        following = []
        for (part, prior), layer in zip(level, trained, strict=True):
            places = layer.route(table.matrix, part.rows)
            layers.append(layer)
            for place, label in enumerate(layer.labels):
                branch = part[places == place]
                count = np.bincount(branch.labels, branch.weights, table.n_classes)
                shares = (count + prior) / (count.sum() + 1)
                wrong = np.delete(count, label).sum()
                consulted = wrong > limits.min_errors and depth < limits.max_depth
                if consulted and len(branch) < len(part):
                    following.append((branch, shares.copy()))
                    consultants.append(n_nodes)
                    n_nodes += 1
                else:
                    consultants.append(-1)
                shares[label] = max(shares[label], np.delete(shares, label).max(initial=0) * 1.001)
                priors.append(shares / shares.sum())
                counts.append((count.sum(), wrong))
        level, depth = following, depth + 1
    rows, errors = np.transpose(counts)
    return replace(
        assemble(
            layers,
            np.array(priors),
            False,
            consultant=consultants,
            answer=np.arange(len(priors)),
            rows=rows,
            errors=errors,
        )
    )
