"""Targets that no column explains, such as 99999 or one vast claim, must not rule a fit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from upstartnet.training import config
from upstartnet.training.rows import Sample

_FEWEST_ROWS, _MOST_SHARE = 20, 0.02
_SEARCHED_ROWS, _EXPLAINED_SHARE = 8000, 0.15


def far_and_unexplained(
    sample: Sample, fit: Callable[[Sample, Sample], tuple[np.ndarray, float]]
) -> np.ndarray:
    """A first guess at the strays: targets far from all others, towards which no column points.

    A fit to the targets would bend to them, so this one is only to whether a target is far.
    `fit` takes rows to train on and rows to predict, and gives the predictions first.
    """
    median = np.median(sample.labels)
    is_far = held_in(sample, np.full(len(sample), median), 0) != sample.labels
    if not is_far.any():
        return is_far
    marked = replace(sample, labels=is_far.astype(float))
    train = marked[is_far | (np.arange(len(marked)) < _SEARCHED_ROWS)]
    chances = fit(train, marked[is_far])[0]
    is_explained = chances > max(_EXPLAINED_SHARE, 2 * train.labels.mean())
    if is_explained.sum() > config.FEWEST_ROWS:  # Fewer could explain themselves.
        is_far[is_far] = ~is_explained
    return is_far


def held_in(sample: Sample, means: np.ndarray, power: float) -> np.ndarray:
    """The targets, with strays drawn in to a large but ordinary distance from their `means`.

    A stray's residual lies far beyond where the tail of the others leads, however long that is.
    It is also far larger than what the model says of its row, so a segment of large targets that
    the model has learned has none.
    """
    targets = sample.labels
    values, counts = np.unique(targets, return_counts=True)
    # Beside a target that is mostly 0, every claim would stand apart.
    is_judged = (targets != values[counts.argmax()]) | (counts.max() < len(targets) / 10)
    if (n_judged := is_judged.sum()) < _FEWEST_ROWS:
        return targets
    unit = np.abs(values).max()
    deviations = unit * np.maximum(np.abs(means) / unit, 1e-9) ** (power / 2)
    # A rate over a short exposure is wild by nature.
    deviations /= np.sqrt(np.minimum(sample.weights / np.median(sample.weights), 1))
    misses = np.abs(targets - means)
    residuals = misses / deviations
    # Each tenfold in rarity multiplies a residual by `growth`, at most. The limit is for a tenfold
    # more than there are rows.
    rank = min(int(_MOST_SHARE * len(targets)) + 3, n_judged // 15)
    far, near = -np.sort(-residuals[is_judged])[[rank, 10 * rank]]
    growth = min(far / (near + 1e-300), 1e3)
    is_stray = is_judged & (residuals > 2 * far * growth ** (np.log10(rank) + 1))
    is_stray &= misses > config.STRAY_LEAD * np.abs(means - np.median(means))
    is_stray &= misses / unit > config.STRAY_LEAD * np.std(targets[~is_stray] / unit)
    others = targets[~is_stray]
    drawn_in = means + np.sign(targets - means) * far * deviations
    return np.where(is_stray, drawn_in.clip(others.min(), others.max()), targets)


def capped_claims(sample: Sample, means: np.ndarray, has_exposure: bool) -> np.ndarray:
    """The targets with the largest claims capped, as actuaries do before they fit a tariff.

    Those are mostly luck, and would drown what the others show. The cap is higher for a row whose
    mean is, and balancing then spreads the excess over all rows.
    """
    exposures = sample.weights if has_exposure else np.ones(len(sample))
    amounts = sample.labels * exposures
    if np.count_nonzero(amounts) < 1 / _MOST_SHARE:
        return sample.labels
    relativities = np.maximum(means / np.average(means, weights=sample.weights), 1)
    cap = np.quantile((amounts / relativities)[amounts > 0], 1 - _MOST_SHARE)
    return np.minimum(sample.labels, cap * relativities / exposures)
