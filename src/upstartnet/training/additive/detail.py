"""Score tests of what a fit misses within its own effects: single values, and finer cells."""

from collections.abc import Mapping

import numpy as np

from upstartnet.model.axis import Axis, Quantity
from upstartnet.training import config
from upstartnet.training.additive.columns import ColumnBasis, NumberBasis
from upstartnet.training.additive.design import LocatedRows
from upstartnet.training.additive.effects import PenalisedEffect
from upstartnet.training.additive.fitting import Solution
from upstartnet.training.additive.variances import TRIED_VARIANCES, log_evidence


def evidence_by_slot(
    solution: Solution, located: LocatedRows, tried: Mapping[int, tuple[Axis, ...]]
) -> dict[int, np.ndarray]:
    """For some of the effects: the nats that a further weight in each slot of these axes would
    gain, with shape `(tried variances, slots)`."""
    if not tried:
        return {}
    evidence = {}
    totals = located.totals(list(tried.values()), np.hstack(solution.derivatives_in_nats))
    for index, by_slot in zip(tried, totals, strict=True):
        slopes, curvature = np.split(by_slot, 2, axis=1)
        pulls = np.square(slopes) / solution.inflations[index]
        nats = log_evidence(pulls, curvature * solution.overlap, TRIED_VARIANCES[:, None, None])
        evidence[index] = nats.sum(axis=2) / solution.overlap
    return evidence


def with_values_apart(
    solution: Solution, located: LocatedRows, bases: Mapping[Quantity, ColumnBasis]
) -> list[PenalisedEffect]:
    """The effects, where a curve that plainly misses common values has a weight for each.

    If those vary as much as the curve does, the column holds codes, and rarer values count too.
    """
    effects, curves = solution.relearned(), {}
    for index, effect in enumerate(effects[1:], 1):
        basis = bases[effect.quantities[0]]
        if isinstance(basis, NumberBasis) and len(basis.repeated[0]):
            curves[index] = basis
    tried = {i: (Axis(b.quantity, np.zeros(1), b.repeated[0]),) for i, b in curves.items()}
    for index, by_slot in evidence_by_slot(solution, located, tried).items():
        curve, basis, evidence = effects[index], curves[index], by_slot[:, 1:-1]
        values, counts = basis.repeated
        of_values = TRIED_VARIANCES[evidence.sum(axis=1).argmax()]
        of_curve = curve.table(curve.weights)[: len(basis.knots)].var(axis=0).mean()
        stands_apart = (of_values > of_curve / 2) | (counts >= config.COMMON_ROWS)
        totals = evidence[:, stands_apart].sum(axis=1)
        if totals.max() > solution.least_for_detail:
            effect = basis.with_values(values[stands_apart], curve.weights.shape[1])
            effect.weights[: len(curve.weights)] = curve.weights
            effect.variances[:] = *curve.variances, TRIED_VARIANCES[totals.argmax()]
            effects[index] = effect
    return effects
