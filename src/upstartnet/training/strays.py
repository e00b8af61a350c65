"""Targets that no column explains, such as 99999 or one vast claim, must not rule a fit."""

import numpy as np

from upstartnet.training import config
from upstartnet.training.rows import Sample

_FEWEST_ROWS, _MOST_SHARE, _LEAST_DEVIATIONS = 20, 0.02, 3


def held_in(sample: Sample, means: np.ndarray, power: float) -> np.ndarray:
    """The targets, with strays drawn in to the largest ordinary residual from their `means`.

    Strays are the few rows whose residuals are parted from all others by a wide gap. A long tail
    has no such gap, and a segment that the model has learned has no large residuals.
    """
    targets = sample.labels
    values, counts = np.unique(targets, return_counts=True)
    # Beside a target that is mostly 0, every claim would stand apart.
    is_judged = (targets != values[counts.argmax()]) | (counts.max() == 1)
    if is_judged.sum() < _FEWEST_ROWS:
        return targets
    unit = np.abs(values).max()
    deviations = unit * np.maximum(np.abs(means) / unit, 1e-9) ** (power / 2)
    # A rate over a short exposure is wild by nature.
    deviations /= np.sqrt(np.minimum(sample.weights / np.median(sample.weights), 1))
    residuals = np.abs(targets - means) / deviations
    largest = -np.sort(-residuals[is_judged])[: int(_MOST_SHARE * is_judged.sum()) + 3]
    gaps = np.flatnonzero(largest[:-1] > config.STRAY_GAP * largest[1:])
    if not len(gaps):
        return targets
    ordinary = largest[gaps[-1] + 1]
    is_stray = is_judged & (residuals > ordinary)
    is_stray &= np.abs(targets - means) / unit > _LEAST_DEVIATIONS * np.std(
        targets[~is_stray] / unit
    )
    drawn_in = means + np.sign(targets - means) * ordinary * deviations
    others = targets[~is_stray]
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
