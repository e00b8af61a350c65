"""Turning weights into amounts of evidence, and a large node's rows into a telling few."""

from dataclasses import replace

import numpy as np

from upstartnet.network.kernels import softmax_in_place
from upstartnet.training.rows import ScoredSample
from upstartnet.units.search_kernels import thin

_FLOOR = 0.03  # Even a row that is surely right has some chance to be drawn.
_WIDEST_RATIO = 1e-9  # Of a typical weight to the greatest, which must fit single precision.


def probabilities_of(scores: np.ndarray) -> np.ndarray:
    probabilities = np.array(scores, order="C")
    softmax_in_place(probabilities, 0.0)
    return probabilities


def true_probabilities(sample: ScoredSample) -> np.ndarray:
    """The probability that each row's scores give to its label."""
    return probabilities_of(sample.scores)[np.arange(len(sample)), sample.labels]


def evidence_scale(weights: np.ndarray) -> float:
    """The factor that brings weights to their effective number of rows (Kish's formula)."""
    # A few rows that stand for many repeats should not devalue all the others.
    place = len(weights) - 1 - min(10, len(weights) // 20)
    ceiling = max(np.partition(weights, place)[place], _WIDEST_RATIO * weights.max())
    capped = np.minimum(weights, ceiling) / ceiling
    return float(capped.sum() / (capped @ capped) / ceiling)


def appeal(doubt: np.ndarray) -> np.ndarray:
    """How much a row of weight 1 deserves to be drawn, if its label lacks this probability."""
    return doubt + np.sqrt(doubt) / 2 + _FLOOR


def evidence_kept(weighted_doubt: np.ndarray, boosts: np.ndarray) -> float:
    """The share of the evidence that drawn rows hold; `boosts` are their inverse chances."""
    noise = weighted_doubt**2 * boosts + 1e-300
    return float(noise.sum() / (noise @ boosts))


def focused(sample: ScoredSample, most: int) -> tuple[ScoredSample, float]:
    """At most about `most` rows, favouring the doubtful, with shares that keep sums true.

    Also returns how much of the whole sample's evidence they hold.
    """
    if len(sample) <= most:
        return sample, 1.0
    doubt = 1 - true_probabilities(sample)
    weights = sample.weights / sample.weights.max() * sample.shares
    importance = (weights * appeal(doubt)).astype(np.float32)
    rows, boosts = thin(importance, float(importance.sum(dtype=np.float64)) / most)
    order = np.random.default_rng(len(rows)).permutation(len(rows))
    rows, boosts = rows[order], boosts[order]
    drawn, evidence = sample[rows], evidence_kept(weights[rows] * doubt[rows], boosts)
    return replace(drawn, shares=drawn.shares * boosts), evidence
