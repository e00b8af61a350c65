"""Letting extreme class weights count, though the geometric mean treats all classes alike."""

import numpy as np

from upstartnet.training import config
from upstartnet.training.rows import Sample


def without_light_classes(sample: Sample) -> Sample:
    """Leave out each class that, in all, weighs next to nothing beside the average row."""
    totals = np.bincount(sample.labels, sample.weights)
    heavy = (totals >= config.SLIGHTEST_WEIGHT * sample.weights.mean())[sample.labels]
    return sample if heavy.all() else sample[heavy]
