"""Turning weights into amounts of evidence, and a large node's rows into a telling few."""

from dataclasses import replace

import numpy as np

from upstartnet.network.kernels import softmax_in_place
from upstartnet.units.protocol import ScoredSample
from upstartnet.units.search_kernels import thin

_FLOOR = 0.03  # Even a row that is surely right has some chance to be drawn.


def probabilities_of(scores: np.ndarray) -> np.ndarray:
    probabilities = np.array(scores, order="C")
    softmax_in_place(probabilities)
    return probabilities


def true_probabilities(sample: ScoredSample) -> np.ndarray:
    """The probability that each row's scores give to its label."""
    return probabilities_of(sample.scores)[np.arange(len(sample)), sample.labels]


def evidence_scale(weights: np.ndarray) -> float:
    """The factor that brings weights to their effective number of rows (Kish's formula)."""
    # A few rows that stand for many repeats should not devalue all the others.
    place = len(weights) - 1 - min(10, len(weights) // 20)
    ceiling = np.partition(weights, place)[place]
    capped = np.minimum(weights, ceiling) / ceiling
    return float(capped.sum() / (capped @ capped) / ceiling)


def focused(sample: ScoredSample, most: int) -> tuple[ScoredSample, float]:
    """At most about `most` rows, favouring the doubtful, with shares that keep sums true.

    Also returns how much of the whole sample's evidence they hold.
    """
    if len(sample) <= most:
        return sample, 1.0
    doubt = 1 - true_probabilities(sample)
    weights = sample.weights / sample.weights.max() * sample.shares
    importance = (weights * (doubt + np.sqrt(doubt) / 2 + _FLOOR)).astype(np.float32)
    rows, boosts = thin(importance, float(importance.sum(dtype=np.float64)) / most)
    order = np.random.default_rng(len(rows)).permutation(len(rows))
    rows, boosts = rows[order], boosts[order]
    noise = (weights[rows] * doubt[rows]) ** 2 * boosts + 1e-300
    drawn = sample[rows]
    return replace(drawn, shares=drawn.shares * boosts), float(noise.sum() / (noise @ boosts))
