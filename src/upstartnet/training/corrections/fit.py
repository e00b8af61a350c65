"""Choosing corrections on held-out rows, and refitting them on all.

They are tried behind the draft, a network that has not seen the held-out rows either. Its scores
on its own rows flatter it just as the final network's do, so the trial shows what is really gained.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from upstartnet.network.corrections import FACTOR_FIELDS, TEST, Corrections
from upstartnet.network.record import Network
from upstartnet.training import config
from upstartnet.training.corrections.boosting import Booster, Correction, Problem
from upstartnet.training.fit import Training, train
from upstartnet.training.loss import POWERS
from upstartnet.training.options import Options
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.trained import Draft, Trained
from upstartnet.workers import Workers

# A trial has as many rounds as visit so many rows, within bounds.
_ROW_VISITS, _ROUNDS = 20_000_000, (80, 600)
_PATIENCE, _SLIGHTEST_GAIN = 30, 0.0005  # So many rounds must save this share of the loss.
_LONGEST_RATE = 0.5
_FAR_ENOUGH = 10.0  # Shrinkage times rounds. A size that helps for so long is not too large.
_TRIED_SHARE = 1 - 1 / config.N_FOLDS  # More rows bear more corrections.
_TRIAL_PROGRESS = 0.7


@dataclass(frozen=True)
class Corrected:
    networks: tuple[Network, ...] = ()
    settings: dict[str, Any] = field(default_factory=lambda: {"corrections": 0})
    held_amounts: np.ndarray | None = None  # What the trial added to the draft's held-out scores.


@dataclass(frozen=True)
class SizeTrial:
    size: tuple[int, int]
    rate: float
    corrections: list[Correction]
    loss: float = 0.0  # Of the held-out rows,
    own: np.ndarray | None = None  # and what was added to their free scores.


def fit_corrections(
    table: TrainingTable, sample: Sample, trained: Trained, options: Options, workers: Workers
) -> Corrected:
    """Corrections for the network that was `trained` on `sample`."""
    if table.n_classes < 2 or not len(table.columns):
        return Corrected()
    training, count = Training(table, sample, options, workers.between(0, 0)), options.corrections
    draft = trained.draft or _draft(training)
    if draft is None and count is None:
        return Corrected()
    rows = training.distinct if draft is None else _joined(draft.train, draft.held)
    binned = BinnedSample.pooled(table, rows, options.constraints.special)
    settings: dict[str, Any] = {}
    trial = SizeTrial(config.CORRECTION_SIZES[-1], min(1 / (count or 1), _LONGEST_RATE), [])
    if draft is not None:
        problem = Problem.of(binned, draft.network, options, workers)
        trial = _search(problem, len(draft.train), options, workers.between(0, _TRIAL_PROGRESS))
        assert trial.own is not None
        added = problem.widened(trial.own)
        if count is None and not _clearly_helps(problem, added, table.groups):
            return Corrected()
        settings = _bought(problem, added, draft.held, options.loss)
        count = count or int(np.ceil(len(trial.corrections) / _TRIED_SHARE))
    assert count is not None
    problem = Problem.of(binned, trained.network, options, workers)
    booster = Booster(problem, len(rows), trial.rate, options, workers)
    for step in range(2 * count):  # A round may add nothing.
        if step < len(trial.corrections):
            booster.refit(trial.corrections[step].tree)
        elif len(booster.corrections) < count:
            booster.extend(trial.size)
        workers.between(_TRIAL_PROGRESS, 1).advance((step + 1) / count)
    if not booster.corrections:
        return Corrected()
    unit = problem.scale.undone.factor if problem.scale else 1.0
    settings |= {
        "corrections": len(booster.corrections),
        "correction_depth": trial.size[0],
        "correction_rate": float(trial.rate),
        "correction_rows": len(sample),
    }
    held_amounts = None if trial.own is None else unit * problem.widened(trial.own)
    return Corrected(_networks(problem, booster.corrections, unit), settings, held_amounts)


def _draft(training: Training) -> Draft | None:
    """For a kind of network that leaves none behind; None if no rows can be held out."""
    for own, held in training.folds(1)[:1]:
        network = train(training.table, own, training.options, training.workers).network
        return Draft(network, own, held)
    return None


def _joined(first: Sample, second: Sample) -> Sample:
    names = (each.name for each in fields(Sample))
    return Sample(*(np.append(getattr(first, name), getattr(second, name)) for name in names))


def _search(problem: Problem, n_train: int, options: Options, workers: Workers) -> SizeTrial:
    """Large corrections that soon overfit give way to smaller ones, as long as those do better."""
    n_rounds = int(np.clip(_ROW_VISITS / n_train, *_ROUNDS))
    count = int(np.ceil((options.corrections or 0) * _TRIED_SHARE))

    def run(size: tuple[int, int], rate: float, most: int, stops_early: bool) -> SizeTrial:
        booster = Booster(problem, n_train, rate, options, workers)
        best = SizeTrial(size, rate, [], booster.held_loss, booster.own[n_train:].copy())
        lowest = [best.loss]
        for done in range(1, most + 1):
            booster.extend(size)
            workers.advance(1 / (n_rounds + count))
            if booster.held_loss < best.loss or not stops_early:
                found = booster.corrections.copy(), booster.held_loss, booster.own[n_train:].copy()
                best = SizeTrial(size, rate, *found)
            lowest.append(best.loss)
            is_stalled = best.loss >= (1 - _SLIGHTEST_GAIN) * lowest[max(done - _PATIENCE, 0)]
            if stops_early and done >= _PATIENCE and is_stalled:
                break
        return best

    trials: list[SizeTrial] = []
    rate = max(config.CORRECTION_RATE, config.CORRECTION_REACH / n_rounds)
    for size in config.CORRECTION_SIZES:
        trials.insert(0, run(size, rate, n_rounds, True))
        if len(trials[0].corrections) * rate > _FAR_ENOUGH or trials[0].loss > trials[-1].loss:
            break
    best = min(trials, key=lambda trial: trial.loss)
    if not count:
        return best
    # The number that was asked for goes as far in all as the best number did.
    rate = best.rate * max(len(best.corrections), 1) / count
    return run(best.size, min(rate, _LONGEST_RATE), count, False)


def _clearly_helps(problem: Problem, added: np.ndarray, groups: np.ndarray | None) -> bool:
    """A paired test on the held-out rows, in which a group is one observation."""
    held, losses = problem.sample[-len(added) :], problem.loss.losses
    saved = losses(held.scores, held.labels) - losses(held.scores + added, held.labels)
    shares = held.weights / held.weights.sum()
    scatter = shares * (saved - shares @ saved)
    if groups is not None:
        scatter = np.bincount(np.unique(groups[held.rows], return_inverse=True)[1], scatter)
    return bool(shares @ saved > config.CORRECTION_EVIDENCE * np.sqrt(scatter @ scatter))


def _bought(problem: Problem, added: np.ndarray, held: Sample, loss: str) -> dict[str, float]:
    """Held-out log loss, root mean squared error or mean deviance, without them and with them."""
    before, scale = problem.sample.scores[-len(held) :], problem.scale
    after, shares = before + added, held.weights / held.weights.sum()
    if scale is not None:  # Wild targets count in full here.
        held = replace(held, labels=(held.labels - scale.centre) / scale.spread)
    means = np.array([shares @ problem.loss.losses(each, held.labels) for each in (before, after)])
    if scale is None:
        changed = {"changed_answers": float(shares @ (before.argmax(1) != after.argmax(1)))}
    else:
        means = 2 * means if POWERS[loss] else np.sqrt(2 * means)
        means, changed = means * (1.0 if loss == "gamma" else scale.spread), {}
    return {"readable_loss": float(means[0]), "corrected_loss": float(means[1]), **changed}


def _networks(problem: Problem, corrections: list[Correction], unit: float) -> tuple[Network, ...]:
    factors = problem.binned.factors(np.concatenate([each.tree.nodes for each in corrections]))
    tests = np.zeros(len(factors), TEST)
    tests[FACTOR_FIELDS] = factors[FACTOR_FIELDS]
    tests["consultants"] = np.vstack([each.tree.consultants.reshape(-1, 2) for each in corrections])
    tests["rows"] = np.vstack([each.rows.reshape(-1, 2) for each in corrections])
    amounts = unit * problem.widened(np.concatenate([each.amounts for each in corrections]))
    sizes = np.array([len(each.tree.nodes) for each in corrections])
    return Corrections(sizes, tests, amounts).networks()
