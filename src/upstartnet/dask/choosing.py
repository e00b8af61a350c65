"""What the local code does on one worker, with the rows drawn for a node."""

from dataclasses import dataclass, field, replace

import numpy as np

from upstartnet.dask.drawing import Drawn
from upstartnet.dask.partition import Branch, Census, Partition, for_sending, take_census
from upstartnet.growth.cumulative import CumulativeGrower, Sprout
from upstartnet.growth.finishing import refit_all
from upstartnet.growth.folds import fold_numbers, shuffled
from upstartnet.growth.training import Draft, Training
from upstartnet.training.options import Options
from upstartnet.training.pruning import Trained
from upstartnet.training.rows import Sample, ScoredSample
from upstartnet.units.sampling import evidence_kept, evidence_scale, true_probabilities
from upstartnet.workers import Workers


@dataclass(frozen=True)
class Choice:
    """A consultant; one whose rows were all on the worker comes finished, with its subtree."""

    sprout: Sprout
    failures: int = 0
    censuses: dict[Branch, Census] = field(default_factory=dict)  # Counted from `sprout`.


def by_branch(top: Sprout) -> dict[Branch, Sprout]:
    """`top` and every node below it."""
    nodes: list[tuple[Branch, Sprout]] = [((), top)]
    for branch, sprout in nodes:
        nodes += [((*branch, place), below) for place, below in sprout.consultants.items()]
    return dict(nodes)


def _training(drawn: Drawn, options: Options) -> Training:
    rows = drawn.boosted
    return Training(drawn.table, Sample(rows.rows, rows.labels, rows.weights), options, Workers())


def train_whole(drawn: Drawn, options: Options) -> Trained:
    return _training(drawn, options).run()


def choose_root(drawn: Drawn, options: Options) -> Draft | Trained:
    """A softmax root alone, or a whole network of single-attribute nodes."""
    training = _training(drawn, options)
    if options.unit == "sa":
        return training.run()
    draft = _training(drawn, replace(options, max_depth=0)).draft()
    # Only if they beat the root alone is it worth growing consultants on the sample to compare.
    if options.unit == "auto" and training.winning_split_trials(draft):  # noqa: SIM102
        if trials := training.winning_split_trials(training.draft()):
            return training.by_splits(trials)
    # The root has counted each drawn row once, and will now meet all the rows that it stood for.
    gain = evidence_scale(drawn.sample.weights) / evidence_scale(drawn.boosted.weights)
    _rescale(draft.root, row_scale=gain, covariance=1 / gain)
    return draft


def _rescale(sprout: Sprout, row_scale: float, covariance: float) -> None:
    fit = sprout.verdict.fit
    fit = replace(
        fit, row_scale=fit.row_scale * row_scale, covariance=fit.covariance * np.float32(covariance)
    )
    sprout.verdict = replace(sprout.verdict, fit=fit)


def _divided(drawn: Drawn, options: Options) -> tuple[ScoredSample, ScoredSample | None]:
    """The distinct rows, boosted: those to train on, and those held out if there is pruning."""
    distinct = shuffled(drawn.table, drawn.boosted, options.seed)
    rows = replace(drawn.sample[distinct.rows], weights=distinct.weights)
    if not options.prune:
        return rows, None
    is_held = fold_numbers(rows.labels) == 0
    return rows[~is_held], rows[is_held]


def choose_consultant(
    drawn: Drawn, options: Options, grower: CumulativeGrower, depth: int, failures: int
) -> Choice | None:
    """The terms of a consultant that is too large for a worker, if it earns its place."""
    train, held = _divided(drawn, options)
    boosts = drawn.boosts[train.rows]
    weights = train.weights / boosts
    doubts = weights / weights.max() * (1 - true_probabilities(train))
    evidence = evidence_kept(doubts, boosts)
    train = replace(train, weights=weights, shares=boosts * evidence)
    opening = grower.opened(drawn.table, train, held, depth, failures)
    if opening is None:
        return None
    _rescale(opening.sprout, row_scale=1.0, covariance=evidence)
    return Choice(opening.sprout, opening.failures)


def finish_consultant(
    drawn: Drawn, options: Options, grower: CumulativeGrower, depth: int, failures: int
) -> Choice | None:
    """A consultant whose rows are all in `drawn`, with everything below it."""
    opening = grower.opened(drawn.table, *_divided(drawn, options), depth, failures)
    if opening is None:
        return None
    grower.grow(drawn.table, opening, Workers())
    opening.sprout.prune(options.limits.max_nodes)
    refit_all(drawn.table, opening.sprout, drawn.sample, Workers())
    nodes = by_branch(opening.sprout)
    fits = {branch: sprout.verdict.fit for branch, sprout in nodes.items()}
    layers = {branch: fit.layer for branch, fit in fits.items()}
    censuses = take_census(Partition(drawn.table, drawn.sample), layers, fits)
    for sprout in nodes.values():
        sprout.verdict = replace(sprout.verdict, fit=for_sending(sprout.verdict.fit))
    return Choice(opening.sprout, censuses=censuses)
