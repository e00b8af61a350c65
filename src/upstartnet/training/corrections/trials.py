"""Trying sizes of correction on held-out rows, and telling what the best one bought."""

from dataclasses import dataclass

import numpy as np

from upstartnet.training import config
from upstartnet.training.corrections.boosting import Booster, Correction, Problem
from upstartnet.training.losses import Deviance
from upstartnet.training.options import Options
from upstartnet.workers import Workers


@dataclass(frozen=True)
class SizeTrial:
    size: tuple[int, int]  # See `CORRECTION_SIZES`.
    rate: float
    corrections: list[Correction]
    held_loss: float
    held_scores: np.ndarray


def is_nearly_perfect(problem: Problem, n_train: int) -> bool:
    """Whether held-out labels are so sure that corrections could only make them surer."""
    held = problem.sample[n_train:]
    loss = np.average(
        problem.loss.losses(problem.scores[n_train:], held.labels), weights=held.weights
    )
    return problem.loss.link.has_classes and bool(loss < config.NEARLY_PERFECT)


def best_trial(problem: Problem, n_train: int, options: Options, workers: Workers) -> SizeTrial:
    """Large corrections that soon overfit give way to smaller ones, as long as those do better."""
    n_rounds = int(np.clip(config.CORRECTION_VISITS / n_train, *config.CORRECTION_ROUNDS))
    n_asked = int(np.ceil((options.corrections or 0) / config.CORRECTION_GROWTH))

    def run(size: tuple[int, int], rate: float, most: int, stops_early: bool) -> SizeTrial:
        booster = Booster(problem, n_train, rate, options, workers)

        def so_far() -> SizeTrial:
            corrections = booster.corrections.copy()
            return SizeTrial(size, rate, corrections, booster.held_loss, booster.held_scores)

        best = so_far()
        lowest_losses = [best.held_loss]
        for _ in range(most):
            booster.extend(size)
            workers.advance(1 / (n_rounds + n_asked))
            if booster.held_loss < best.held_loss or not stops_early:
                best = so_far()
            lowest_losses.append(best.held_loss)
            if stops_early and _has_stalled(lowest_losses):
                break
        return best

    rate = max(config.CORRECTION_RATE, config.CORRECTION_REACH / n_rounds)
    best = run(config.CORRECTION_SIZES[0], rate, n_rounds, True)
    for size in config.CORRECTION_SIZES[1:]:
        if len(best.corrections) * rate > config.CORRECTION_FAR_ENOUGH:
            break
        smaller = run(size, rate, n_rounds, True)
        if smaller.held_loss > best.held_loss:
            break
        best = smaller
    if not n_asked:
        return best
    # The number that was asked for goes as far in all as the best number did.
    rate = best.rate * max(len(best.corrections), 1) / n_asked
    return run(best.size, min(rate, config.CORRECTION_LONGEST_RATE), n_asked, False)


def _has_stalled(lowest_losses: list[float]) -> bool:
    n_rounds, least_saving = config.CORRECTION_PATIENCE
    if len(lowest_losses) <= n_rounds:
        return False
    return lowest_losses[-1] >= (1 - least_saving) * lowest_losses[-1 - n_rounds]


def clearly_helps(problem: Problem, trial: SizeTrial) -> bool:
    """A paired test on the held-out rows, in which a group is one observation."""
    is_held = slice(-len(trial.held_scores), None)
    held, groups = problem.sample[is_held], problem.binned.table.groups
    saved = problem.loss.losses(problem.scores[is_held], held.labels)
    saved -= problem.loss.losses(trial.held_scores, held.labels)
    shares = held.weights / held.weights.sum()
    scatter = shares * (saved - shares @ saved)
    if groups is not None:
        scatter = np.bincount(np.unique(groups[held.rows], return_inverse=True)[1], scatter)
    standard_error = np.sqrt(scatter @ scatter)
    return bool(trial.corrections and shares @ saved > config.CORRECTION_EVIDENCE * standard_error)


def held_out_figures(problem: Problem, trial: SizeTrial) -> dict[str, float]:
    """Log loss, root mean squared error or mean deviance, without corrections and with them."""
    loss, scale, held = problem.loss, problem.scale, problem.sample[-len(trial.held_scores) :]
    labels, shares = held.labels, held.weights / held.weights.sum()
    before, after = problem.scores[-len(held) :], trial.held_scores

    def figure(scores: np.ndarray) -> float:
        if not isinstance(loss, Deviance):
            return float(shares @ loss.losses(scores, labels))
        predictions = loss.link.answers(scores)  # Within their bounds.
        if not loss.power:
            return float(scale.unit * np.sqrt(shares @ (predictions[:, 0] - labels) ** 2))
        deviances = 2 * loss.losses(np.log(predictions.clip(1e-300)), labels)
        return float(scale.unit ** (2 - loss.power) * (shares @ deviances))

    figures = {"readable_loss": figure(before), "corrected_loss": figure(after)}
    if loss.link.has_classes:
        old_labels, new_labels = (loss.link.answers(s).argmax(axis=1) for s in (before, after))
        figures["changed_answers"] = float(shares @ (old_labels != new_labels))
    return figures
