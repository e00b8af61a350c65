"""From a row's scores to its answer."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, softmax

LARGEST_EXPONENT = 700.0  # A double overflows a little above it.


@dataclass(frozen=True)
class Link:
    """Two classes have one score, the second's log-odds, and more have a score each.

    A number has one score: itself, or its logarithm.
    """

    name: Literal["logit", "softmax", "identity", "log"]
    floor: float = 0.0  # The share of probability that is spread evenly over the classes.
    low: float = -np.inf  # A predicted number is held between these.
    high: float = np.inf

    @classmethod
    def of_classes(cls, n_classes: int, floor: float = 0.0) -> "Link":
        return cls("logit" if n_classes == 2 else "softmax", floor)

    @property
    def has_classes(self) -> bool:
        return self.name in ("logit", "softmax")

    def answers(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities with shape `(rows, classes)`, or numbers with shape `(rows, 1)`."""
        if self.name == "identity":
            return scores.clip(self.low, self.high)
        if self.name == "log":
            return np.exp(np.minimum(scores, LARGEST_EXPONENT)).clip(self.low, self.high)
        if self.name == "logit":
            probabilities = expit(np.concatenate([-scores, scores], axis=1))
        else:
            probabilities = softmax(scores, axis=1)
        if self.floor:
            return (1 - self.floor) * probabilities + self.floor / probabilities.shape[1]
        return probabilities


def scores_of(probabilities: np.ndarray) -> np.ndarray:
    """Scores that give these probabilities, for corrections to add to."""
    logarithms = np.log(probabilities.clip(1e-300))
    return np.diff(logarithms, axis=1) if probabilities.shape[1] == 2 else logarithms
