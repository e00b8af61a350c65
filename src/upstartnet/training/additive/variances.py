"""Learning each part's prior variance from the marginal likelihood."""

from dataclasses import replace

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.effects import BIAS, PenalisedEffect
from upstartnet.training.additive.posterior import Posterior

TRIED_VARIANCES = np.geomspace(1e-6, 1, 7).astype(np.float32)  # By a score test.
_LOG_STEPS = np.linspace(-2.4, 2.4, 9)  # By which a variance may move in one round.
_FIRST_GUESS = 0.5  # How many parts it is worth, in a family's typical variance.
_LOG_LIMITS = np.log([1e-9, 1e3])


def log_evidence(
    pulls: np.ndarray, information: np.ndarray, variance: np.ndarray | float
) -> np.ndarray:
    """The log Bayes factor, against 0, of a weight with this prior variance.

    `pulls` is the square of the loss's slope by that weight at 0, and `information` its curvature.
    """
    strength = variance * information
    return (pulls * variance / (1 + strength) - np.log1p(strength)) / 2


def relearned(
    effects: list[PenalisedEffect], posterior: Posterior, inflations: np.ndarray
) -> list[PenalisedEffect]:
    """`effects`, whose weights are at their best, with better variances.

    Taking a weight's prior out of its posterior leaves what the rows say of it. From that, each
    part takes the posterior mean of its log variance, under a normal prior around its family's.
    Related rows make an effect's evidence smaller by its entry in `inflations`.
    """
    sizes = np.concatenate([np.bincount(effect.parts) for effect in effects])
    starts, n_parts = np.cumsum(sizes) - sizes, [len(effect.variances) for effect in effects]
    weights = np.concatenate([effect.weights for effect in effects])
    inflation = inflations.repeat(n_parts).repeat(sizes)[:, None]
    pulls = (np.square(weights / posterior.diagonal) / inflation).astype(np.float32)
    information = np.maximum(1 / posterior.diagonal - 1 / posterior.variances[:, None], 0)
    information = information.astype(np.float32)

    current = np.log(np.concatenate([effect.variances for effect in effects]))
    candidates = (current + _LOG_STEPS[:, None]).clip(*_LOG_LIMITS)
    likelihoods = np.empty_like(candidates)
    for step, variances in enumerate(np.exp(candidates).astype(np.float32)):
        evidence = log_evidence(pulls, information, variances.repeat(sizes)[:, None])
        likelihoods[step] = np.add.reduceat(evidence.sum(axis=1, dtype=float), starts)

    families = np.concatenate([effect.families for effect in effects])
    learned = current
    for _ in range(3):  # A family's centre and its members settle together.
        totals = np.bincount(families, learned) + _FIRST_GUESS * np.log(config.FIRST_VARIANCE)
        centres = (totals / (np.bincount(families) + _FIRST_GUESS))[families]
        logs = likelihoods - np.square((candidates - centres) / config.VARIANCE_SPREAD) / 2
        chances = np.exp(logs - logs.max(axis=0))
        learned = np.average(candidates, axis=0, weights=chances)
    # Parts that can stand in for each other would all move at once, and overshoot.
    learned = current + config.DAMPING * (learned - current)
    variances = np.split(np.exp(np.where(families == BIAS, current, learned)), np.cumsum(n_parts))
    return [replace(e, variances=v) for e, v in zip(effects, variances, strict=False)]
