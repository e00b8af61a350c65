"""Choosing how many terms the root of a cumulative network buys, and how sure it should sound."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from upstartnet.growth.consulting import TERM_COST, errors, losses, scored
from upstartnet.training.rows import ScoredSample, TrainingTable
from upstartnet.units.node_fit import NodeFit
from upstartnet.units.sampling import evidence_scale, focused
from upstartnet.units.softmax import Targets, likeliest_noise
from upstartnet.units.softmax_unit import PRICES, SEARCH_ROWS, SoftmaxUnit
from upstartnet.workers import Workers

_LEAST_TERM_COST = 0.01  # In nats, so that a small table does not buy terms for next to nothing.
_SHARPNESS_RANGE = (0.25, 3.0)
_SHARPNESS_PULL = 2.0  # Towards 1, in nats: a few held-out rows prove little.


@dataclass(frozen=True)
class RootChoice:
    """The root fitted without the first fold, and how such roots did on all folds tried."""

    fit: NodeFit
    error: float
    log_loss: float


def _calibrated(
    held: Sequence[ScoredSample], scale: float, most_floor: float
) -> tuple[float, float, float]:
    """The sharpness and floor that suit the scores of `held`, and the loss that they leave."""
    every_class = np.arange(held[0].scores.shape[1])
    folds = [Targets.of(sample, every_class, scale) for sample in held]
    weights = np.concatenate([targets.weights for targets in folds])

    def floor_and_loss(log_sharpness: float) -> tuple[float, float]:
        extra = np.float32(np.expm1(log_sharpness))
        truths = [each.truths(extra * each.offsets) for each in folds]
        floor, loss = likeliest_noise(np.concatenate(truths), weights, len(every_class), most_floor)
        return floor, loss + _SHARPNESS_PULL * log_sharpness**2

    best = minimize_scalar(
        lambda x: floor_and_loss(x)[1], bounds=np.log(_SHARPNESS_RANGE), options={"xatol": 0.03}
    )
    return float(np.exp(best.x)), *floor_and_loss(best.x)


def choose_root(
    table: TrainingTable,
    unit: SoftmaxUnit,
    folds: Sequence[tuple[ScoredSample, ScoredSample]],
    workers: Workers,
) -> RootChoice:
    """Lower the price of a term on every (training, held-out) fold, until it stops paying."""
    searches = [unit.stages(table, train, is_root=True) for train, _ in folds]
    judges = [focused(held, SEARCH_ROWS)[0] for _, held in folds]
    scale = evidence_scale(np.concatenate([held.weights for _, held in folds]))
    most_floor = unit.most_floor(np.bincount(folds[0][0].labels, folds[0][0].weights))
    patience = 1 if len(folds) == 1 else 2
    best, least, setbacks, size = None, np.inf, 0, 0.0
    for _ in PRICES:
        fits = workers.map(next, searches)
        held = [scored(f.layer, table.matrix, rows) for f, rows in zip(fits, judges, strict=True)]
        sharpness, floor, loss = _calibrated(held, scale, most_floor)
        earlier_size, size = size, float(np.mean([len(fit.layer.terms) for fit in fits]))
        outcome = loss * (1 + TERM_COST * size) + _LEAST_TERM_COST * size
        if best is None or outcome < least:
            best, least, setbacks = (
                [replace(f, sharpness=sharpness, floor=floor) for f in fits],
                outcome,
                0,
            )
        elif size > 1.2 * earlier_size:
            setbacks += 1
        workers.advance(0.05)
        if setbacks >= patience:
            break
    assert best is not None
    held = [scored(f.layer, table.matrix, rows) for f, (_, rows) in zip(best, folds, strict=True)]
    weight = sum(rows.weights.sum() for rows in held)
    return RootChoice(
        best[0],
        error=sum(errors(rows).sum() for rows in held) / weight,
        log_loss=sum(losses(rows, best[0].floor).sum() for rows in held) / weight,
    )
