"""The levels of a category, for learners whose work grows with their number."""

import numpy as np

MOST_LEVELS = 254


def commonest_levels(codes: np.ndarray, weights: np.ndarray, n_codes: int) -> np.ndarray:
    """The ascending codes to tell apart. The others act as one, so a single other needs no cut."""
    if n_codes <= MOST_LEVELS + 1:
        return np.arange(n_codes)
    known = ~np.isnan(codes)
    totals = np.bincount(codes[known].astype(np.int64), weights[known], n_codes)
    return np.sort(np.argsort(-totals, kind="stable")[:MOST_LEVELS])
