"""How good a regression's predictions are, beside always answering the mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import mean_tweedie_deviance

from upstartnet.fitted import REGRESSION_LOSSES


@dataclass(frozen=True)
class Errors:
    """Plain Python values throughout, so that `dataclasses.asdict` gives JSON."""

    rows: int
    loss: str
    rmse: float
    mae: float
    deviance: float
    baseline_prediction: float
    baseline_rmse: float
    baseline_mae: float
    baseline_deviance: float
    r2: float | None  # None if the target never varies.


def errors_of(actual: Any, predicted: np.ndarray, loss: str, weights: Any = None) -> Errors:
    power = REGRESSION_LOSSES.index(loss)  # They are in the order of their Tweedie powers.

    def sizes(said: np.ndarray) -> tuple[float, float, float]:
        squared, absolute = (np.average(abs(actual - said) ** n, weights=weights) for n in (2, 1))
        means = np.maximum(said, np.finfo(float).tiny) if power else said
        deviance = mean_tweedie_deviance(actual, means, sample_weight=weights, power=power)
        return float(np.sqrt(squared)), float(absolute), float(deviance)

    mean = float(np.average(actual, weights=weights))
    own, baseline = sizes(predicted), sizes(np.full(len(actual), mean))
    r2 = 1 - (own[0] / baseline[0]) ** 2 if np.ptp(actual) and baseline[0] else None
    return Errors(len(actual), loss, *own, mean, *baseline, r2)
