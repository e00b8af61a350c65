"""How much evidence a unit of weight is."""

import numpy as np

from upstartnet.training.losses import Loss
from upstartnet.training.rows import Sample


def baseline_precision(loss: Loss, sample: Sample) -> float:
    """The factor that puts the weighted loss in nats: the sandwich ratio at the best constant."""
    heaviest = sample.weights.max()
    scores = np.tile(loss.start(sample.labels, sample.weights), (len(sample), 1))
    _, gradient, curvature = loss.derivatives(scores, sample.labels, sample.weights / heaviest)
    return float(curvature.sum(dtype=float) / np.square(gradient, dtype=float).sum() / heaviest)
