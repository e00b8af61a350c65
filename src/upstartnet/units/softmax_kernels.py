"""The arithmetic on either side of a softmax's exponential, which NumPy does faster.

As a dozen small array operations, it would keep threads waiting for the GIL.
"""

import numpy as np

from upstartnet.compiling import training_kernel

_LOWEST_SCORE = -30.0  # Smaller probabilities would bring slow subnormal numbers.


@training_kernel
def below_top(offsets: np.ndarray, own_scores: np.ndarray) -> np.ndarray:
    """Each class's score less the row's top score; `own_scores` add to the first classes."""
    n_classes, n_rows = offsets.shape
    scores, top = offsets.copy(), np.full(n_rows, -np.inf, np.float32)
    for k in range(len(own_scores)):
        for i in range(n_rows):
            scores[k, i] += own_scores[k, i]
    for k in range(n_classes):
        for i in range(n_rows):
            top[i] = scores[k, i] if scores[k, i] > top[i] else top[i]
    for k in range(n_classes):
        for i in range(n_rows):
            gap = scores[k, i] - top[i]
            scores[k, i] = np.float32(_LOWEST_SCORE) if gap < _LOWEST_SCORE else gap
    return scores


@training_kernel
def loss_and_residuals(
    shares: np.ndarray, places: np.ndarray, weights: np.ndarray, kept: float, chance: float
) -> tuple[float, np.ndarray]:
    """Turn `shares` into probabilities in place; a label's own is then `kept * p + chance`."""
    n_classes, n_rows = shares.shape
    totals, pulls = np.zeros(n_rows, np.float32), np.empty(n_rows, np.float32)
    for k in range(n_classes):
        for i in range(n_rows):
            totals[i] += shares[k, i]
    loss = 0.0
    for i in range(n_rows):
        earned = np.float32(kept) * shares[places[i], i] / totals[i]
        whole = earned + np.float32(chance)
        loss -= weights[i] * np.log(whole)
        pulls[i] = weights[i] * (earned / whole)
    residuals = np.empty_like(shares)
    for k in range(n_classes):
        for i in range(n_rows):
            shares[k, i] /= totals[i]
            residuals[k, i] = pulls[i] * (np.float32(places[i] == k) - shares[k, i])
    return loss, residuals
