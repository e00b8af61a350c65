"""Letting extreme class weights count, though the geometric mean treats all classes alike."""

import numpy as np

from upstartnet.training.rows import Sample

_LEAST_SHARE_OF_A_ROW = 1e-3


def without_light_classes(sample: Sample) -> Sample:
    """Leave out each class that, in all, weighs under a thousandth of the average row."""
    totals = np.bincount(sample.labels, sample.weights)
    heavy = (totals >= _LEAST_SHARE_OF_A_ROW * sample.weights.mean())[sample.labels]
    return sample if heavy.all() else sample[heavy]
