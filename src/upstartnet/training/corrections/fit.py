"""Choosing corrections on held-out rows, and refitting them on all.

They are tried behind the draft, a network that has not seen the held-out rows either. Its scores
on its own rows flatter it just as the final network's do, so the trial shows what is really gained.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from upstartnet.model.corrections import CorrectionSum
from upstartnet.model.network import Network
from upstartnet.model.tree import Tree
from upstartnet.training import config
from upstartnet.training.corrections.boosting import Booster, Correction, Problem
from upstartnet.training.corrections.trials import (
    best_trial,
    clearly_helps,
    held_out_figures,
    is_nearly_perfect,
)
from upstartnet.training.fit import Training, train
from upstartnet.training.losses import POWERS, TargetScale
from upstartnet.training.options import Options
from upstartnet.training.rows import IGNORED, Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.trained import Draft, Trained
from upstartnet.workers import Workers, pieces_of

_TRIAL_PROGRESS = 0.7
_BALANCING_STEPS = 4  # One is exact, unless predictions meet their bounds.


@dataclass(frozen=True)
class Corrected:
    trees: tuple[Tree, ...] = ()
    settings: dict[str, Any] = field(default_factory=lambda: {"corrections": 0})
    # What the trial added to the scores of the draft's held-out rows, with shape (rows, outputs).
    held_amounts: np.ndarray | None = None


def fit_corrections(
    table: TrainingTable, sample: Sample, trained: Trained, options: Options, workers: Workers
) -> Corrected:
    """Corrections for the network that was `trained` on `sample`."""
    testable = _testable(table, options)
    loss_name = trained.settings.get("loss", options.loss)
    power = options.power if loss_name == "tweedie" else POWERS.get(loss_name)
    if not len(testable.columns) or (power is None and table.n_classes < 2):
        return Corrected()
    training = Training(table, sample, options, workers.between(0, 0))
    draft, count = trained.draft or _draft(training), options.corrections
    if draft is None and count is None:
        return Corrected()
    distinct, evidence = training.distinct, training.merged[1]
    if draft is not None:
        rows = draft.train.followed_by(draft.held)
    else:
        rows = distinct if trained.sample is None else trained.sample
    binned = BinnedSample.pooled(testable, rows, options.constraints.special)

    size, rate = config.CORRECTION_SIZES[-1], min(1 / (count or 1), config.CORRECTION_LONGEST_RATE)
    tried: list[Correction] = []
    figures, held_amounts = {}, None
    if draft is not None:
        problem = Problem.of(binned, evidence, draft.network, power, workers)
        n_train = len(draft.train)
        if count is None and is_nearly_perfect(problem, n_train):
            return Corrected()
        trial = best_trial(problem, n_train, options, workers.between(0, _TRIAL_PROGRESS))
        if count is None and not clearly_helps(problem, trial):
            return Corrected()
        size, rate, tried = trial.size, trial.rate, trial.corrections
        figures = held_out_figures(problem, trial)
        held_amounts = problem.scale.factor * (trial.held_scores - problem.scores[n_train:])
    count = count or int(np.ceil(len(tried) * config.CORRECTION_GROWTH))

    problem = Problem.of(binned, evidence, trained.network, power, workers)
    booster = Booster(problem, len(rows), rate, options, workers)
    for step in range(2 * count):  # A round may add nothing.
        if step < len(tried):
            booster.refit(tried[step].growth)
        elif len(booster.corrections) < count:
            booster.extend(size)
        workers.between(_TRIAL_PROGRESS, 1).advance((step + 1) / count)
    trees = [problem.tree(correction) for correction in booster.corrections]
    if not trees:
        return Corrected()
    if power is not None:
        assert isinstance(trained.network, Network)
        shift = _balancing_shift(trained.network, trees, table.matrix, sample, problem.scale)
        trees[0] = replace(trees[0], values=trees[0].values + shift)
    settings = figures | {
        "corrections": len(trees),
        "correction_depth": size[0],
        "correction_rate": float(rate),
        "correction_rows": len(sample),
    }
    return Corrected(tuple(trees), settings, held_amounts)


def _testable(table: TrainingTable, options: Options) -> TrainingTable:
    """Without the offset, and without monotone categories: a test of one level has no direction."""
    barred = [column for column in options.constraints.signs if table.n_codes[column] > 0]
    if options.offset is not None:
        barred.append(options.offset)
    n_codes = table.n_codes.copy()
    n_codes[barred] = IGNORED
    return replace(table, n_codes=n_codes)


def _draft(training: Training) -> Draft | None:
    """For a kind of network that leaves none behind; None if no rows can be held out."""
    for rows, held in training.folds(1)[:1]:
        network = train(training.table, rows, training.options, training.workers).network
        return Draft(network, rows, held)
    return None


def _balancing_shift(
    network: Network, trees: list[Tree], matrix: np.ndarray, sample: Sample, scale: TargetScale
) -> float:
    """What to add to corrected scores to keep the network's weighted total of predictions."""
    scores, corrections = np.empty((2, len(sample), 1)), CorrectionSum(trees)
    for piece in pieces_of(len(sample)):
        cells = matrix[sample.rows[piece]]
        scores[:, piece] = network.scores(cells)
        corrections.add_to(scores[1, piece], cells)
    shares = sample.weights / sample.weights.sum()

    def level(scores: np.ndarray) -> float:
        mean = shares @ network.link.answers(scores)[:, 0]
        return float(np.log(max(mean, 1e-300)) if scale.has_log_link else mean)

    wanted, shift = level(scores[0]), 0.0
    for _ in range(_BALANCING_STEPS):
        shift += wanted - level(scores[1] + shift)
    # Rounding hides the order in which the rows were summed.
    return round(shift / scale.factor, 7) * scale.factor
