"""Score tests of what a fit misses within its own effects: single values, steps, finer cells."""

from collections.abc import Mapping

import numpy as np

from upstartnet.model.axis import Axis, Quantity
from upstartnet.training import config
from upstartnet.training.additive.columns import ColumnBasis, NumberBasis
from upstartnet.training.additive.design import LocatedRows
from upstartnet.training.additive.effects import PenalisedEffect
from upstartnet.training.additive.solution import Solution
from upstartnet.training.additive.variances import TRIED_VARIANCES, log_evidence
from upstartnet.training.knots import between

_MOST_STEPS = 4
_STEP_DOF = 5  # A curve that has had to follow a step has more degrees of freedom than this.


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


def with_detail(
    solution: Solution, located: LocatedRows, bases: Mapping[Quantity, ColumnBasis]
) -> list[PenalisedEffect]:
    """The effects, where each curve has the steps and the values apart that it plainly misses."""
    effects, curves = solution.relearned(), {}
    for index, effect in enumerate(effects[1:], 1):
        basis = bases[effect.quantities[0]]
        if isinstance(basis, NumberBasis) and basis.may_have_detail:
            curves[index] = basis
    tried = {i: (Axis(b.quantity, np.zeros(1), b.repeated[0]),) for i, b in curves.items()}
    for index, by_slot in evidence_by_slot(solution, located, tried).items():
        curve, basis = effects[index], curves[index]
        apart, variance = _values_apart(solution, curve, basis, by_slot[:, 1:-1])
        steps = _steps(solution, index, basis, located)
        if len(apart) or len(steps):
            effect = basis.curve(curve.weights.shape[1], steps, apart)
            effect.weights[: len(curve.weights)] = curve.weights
            effect.variances[:] = *curve.variances, *np.ones(len(steps)), *[variance][: len(apart)]
            effects[index] = effect
    return effects


def _values_apart(
    solution: Solution, curve: PenalisedEffect, basis: NumberBasis, evidence: np.ndarray
) -> tuple[np.ndarray, float]:
    """The common values, if they stray from the curve, and the variance by which they do.

    If that is as large as the curve's own, the column holds codes, and rarer values count too.
    """
    values, counts = basis.repeated
    of_values = TRIED_VARIANCES[evidence.sum(axis=1).argmax()]
    of_curve = curve.table(curve.weights)[: len(basis.knots)].var(axis=0).mean()
    stands_apart = (of_values > of_curve / 2) | (counts >= config.COMMON_ROWS)
    totals = evidence[:, stands_apart].sum(axis=1)
    price = solution.least_for_detail + config.VALUE_PRICE * stands_apart.sum()
    stands_apart &= totals.max() > price
    return values[stands_apart], float(TRIED_VARIANCES[totals.argmax()])


def _steps(solution: Solution, index: int, basis: NumberBasis, located: LocatedRows) -> np.ndarray:
    """The cuts at which the residuals of the rows just below and just above differ most clearly.

    The test is scaled by those residuals themselves, so that a few wild ones cannot pass it.
    """
    gradient, steps = solution.at.derivatives.gradient, list[float]()
    if gradient.shape[1] > 1 or solution.effective_dof[index] < _STEP_DOF:
        return np.zeros(0)
    cells = basis.quantity.read(located.matrix, located.rows)
    rows = np.flatnonzero(~np.isnan(cells) & ~np.isin(cells, basis.special))
    rows = rows[np.argsort(cells[rows], kind="stable")]
    cells, width = cells[rows], max(config.COMMON_ROWS, len(rows) // len(basis.knots) // 4)
    sums, squares = (np.append(0, np.cumsum(gradient[rows, 0].astype(float) ** p)) for p in (1, 2))
    cuts = np.arange(width, len(rows) - width + 1)
    contrasts = sums[cuts + width] - 2 * sums[cuts] + sums[cuts - width]
    nats = contrasts**2 / (squares[cuts + width] - squares[cuts - width] + 1e-300) / 2
    # A change beside a common value is that value's own.
    is_rare = (cells[cuts - width] < cells[cuts - 1]) & (cells[cuts] < cells[cuts + width - 1])
    nats *= is_rare & (cells[cuts - 1] < cells[cuts])
    while nats.max(initial=0) > config.STEP_NATS:
        best = int(np.abs(contrasts * (nats > config.STEP_NATS)).argmax())
        steps.append(float(between(cells[cuts[best] - 1], cells[cuts[best]])))
        nats[max(best - 8 * width, 0) : best + 8 * width] = 0  # The curve's ringing around it.
    inside = [step for step in steps[:_MOST_STEPS] if basis.knots[0] < step < basis.knots[-1]]
    return np.setdiff1d(inside, basis.knots)
