"""How much the rows favour a part of a node over its absence, and how far to shrink it.

A part's weights have one Gaussian prior. The logarithm of its variance is itself Gaussian, around
the centre of the part's family. Evidence is the log of the Bayes factor, in nats, under a quadratic
model of the loss in which each weight has a `pull` and a `curvature`.
"""

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.columns import LEVELS

_LOG_VARIANCES = np.arange(-12.0, 6.1, 1.0)
_VARIANCES = np.exp(_LOG_VARIANCES).astype(np.float32)


def weigh_evidence(
    pulls: np.ndarray,
    curvatures: np.ndarray,
    starts: np.ndarray,
    families: np.ndarray,
    expected: np.ndarray,
    inflation: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each part's evidence, and its variance for each score.

    A part has the weights from its start on. So many related rows as `inflation` count as one.
    """
    deflation = np.repeat(1 / inflation, np.diff(starts, append=len(pulls)))[:, None]
    squares = np.square(pulls * deflation).astype(np.float32)
    curvatures = (curvatures * deflation).astype(np.float32)
    by_score = np.empty((len(_VARIANCES), len(starts), pulls.shape[1]))
    step = max((1 << 16) // squares.size, 1)
    for first in range(0, len(_VARIANCES), step):
        variances = _VARIANCES[first : first + step, None, None]
        gained = 1 + variances * curvatures
        each = squares * variances / gained - np.log(gained)
        by_score[first : first + step] = np.add.reduceat(each, starts, axis=1) / 2
    spreads = np.where(families < LEVELS, config.TERM_SPREAD, config.TABLE_SPREAD)
    prior = _log_normal(np.log(expected)[families], spreads)
    evidence, shared = _posterior(by_score.sum(axis=2) + prior)
    own = shared[:, None]
    if pulls.shape[1] > 1:  # One class may need a part far more than another.
        own = _posterior(by_score + _log_normal(shared, config.TERM_SPREAD)[:, :, None])[1]
    return evidence, np.exp(own) / inflation[:, None]


def _log_normal(centres: np.ndarray, spreads: np.ndarray | float) -> np.ndarray:
    densities = -(((_LOG_VARIANCES[:, None] - centres) / spreads) ** 2) / 2
    return densities - np.log(np.exp(densities).sum(axis=0))


def _posterior(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log of the total over the variances, and the mean log variance."""
    top = joint.max(axis=0)
    chances = np.exp(joint - top)
    total = chances.sum(axis=0)
    return top + np.log(total), np.einsum("v,v...->...", _LOG_VARIANCES, chances) / total
