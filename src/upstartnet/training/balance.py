"""Moving a network's bias until its answers on the training rows add up to their targets.

A fit alone misses that total where it capped weights, where predictions are held within bounds,
and under the losses of Tweedie and the gamma.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from upstartnet.model.network import Network
from upstartnet.model.routers import Router, ScoreSide, TopClass
from upstartnet.training.rows import Rows, Sample

_MOST_STEPS, _NEAR_ENOUGH = 6, 0.002  # Of the total.
_CHANCE = 2.0  # Standard errors by which a class's total may miss.


def balanced(network: Network, rows: Rows, weight_unit: float) -> Network:
    for _ in range(_MOST_STEPS):
        actual, expected, slope, size, scatter = rows.total(partial(_totals, network, weight_unit))
        miss = actual - expected
        if network.link.has_classes:  # To match a few heavy labels, it would have to be certain.
            miss = np.sign(miss) * np.maximum(np.abs(miss) - _CHANCE * np.sqrt(scatter), 0)
        if (np.abs(miss) <= _NEAR_ENOUGH * size).all() or not slope.all():
            break
        step = miss / slope
        network = shifted(network, step if network.link.name == "identity" else step.clip(-1, 1))
    return network


def _totals(network: Network, weight_unit: float, matrix: np.ndarray, sample: Sample) -> np.ndarray:
    """For each output: the targets, the answers, their slope by the bias, their size, and for
    classes the variance of their difference."""
    link, weights = network.link, sample.weights / weight_unit
    answers, actual = network.answers(matrix[sample.rows]), sample.labels[:, None]
    if link.has_classes:
        actual = (actual == np.arange(answers.shape[1]))[:, -network.n_outputs :]
        answers = answers[:, -network.n_outputs :]
        slopes, scatter = answers * (1 - answers), weights**2 @ np.square(actual - answers)
    else:
        slopes, scatter = answers if link.name == "log" else np.ones_like(answers), np.zeros(1)
    return np.array([*(weights @ x for x in (actual, answers, slopes, np.abs(actual))), scatter])


def shifted(network: Network, shift: np.ndarray) -> Network:
    """With `shift` added to every row's scores, and every row on the path that it had."""

    def moved(router: Router) -> Router:
        if isinstance(router, ScoreSide):
            return ScoreSide(router.cut + float(shift[0]))
        if isinstance(router, TopClass):
            offsets = router.offsets - shift[list(router.classes)]
            return TopClass(router.classes, tuple(offsets.tolist()))
        return router

    root, *others = (
        replace(node, router=moved(node.router)) if node.has_consultants else node
        for node in network.nodes
    )
    return replace(network, nodes=(replace(root, bias=root.bias + shift), *others))
