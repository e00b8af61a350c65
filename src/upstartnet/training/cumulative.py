"""Choosing a network of effects: grow it without one fold, which then prunes and calibrates it."""

from dataclasses import replace
from typing import Any

import numpy as np

from upstartnet.compiling import sparing_kernels
from upstartnet.network.effects import effects_of
from upstartnet.training import config
from upstartnet.training.additive.learner import AdditiveLearner, Branching, FoldedSample
from upstartnet.training.calibration import Calibration, TargetScale, calibrated, most_noise
from upstartnet.training.grower import Growth, grow
from upstartnet.training.loss import POWERS, Deviance, LogLoss, Loss
from upstartnet.training.options import Options
from upstartnet.training.pruning import Grown, Trial, prune, within_limits
from upstartnet.training.refit import Plan
from upstartnet.training.rows import Sample, ScoredSample, TrainingTable
from upstartnet.training.trained import Draft
from upstartnet.workers import Workers


def choose_network(
    table: TrainingTable,
    given: Sample,
    folds: np.ndarray,
    n_folds: int,
    options: Options,
    workers: Workers,
    is_drawn: bool,
) -> Plan:
    """`given` is shuffled, and dealt to `folds`, of which the first `n_folds` may be held out."""
    loss: Loss
    if options.loss in POWERS:
        loss, scale = (
            Deviance(POWERS[options.loss]),
            TargetScale.of(given, POWERS[options.loss] > 0),
        )
        sample = scale.applied(given)
    else:
        scale, sample = None, given
        loss = LogLoss(table.n_classes, min(config.NOISE, most_noise(given) / 10))
    heaviest = sample.weights.max()  # Squares of sums of weights must stay finite.
    sample = replace(sample, weights=sample.weights / heaviest)
    start = loss.start(sample.labels, sample.weights, table.n_classes)
    scores = np.broadcast_to(start, (len(sample), len(start)))
    rows = FoldedSample(sample.rows, sample.labels, sample.weights, scores, folds)
    learner, limits = (
        AdditiveLearner(table, loss, options, n_folds, is_drawn, workers),
        options.limits,
    )
    tree = grow(learner, rows, limits.depth(config.DEPTH), limits.min_errors / heaviest, workers)

    held, path = rows[(folds == 0) & (n_folds > 0)], None
    plan = Plan(
        tuple(tree.nodes),
        tree.consultants,
        loss,
        start,
        scale,
        scale.undone if scale else Calibration(1.0, 0 * start),
    )
    if len(held):
        judged = learner.out_of_fold or _scored(plan, table, held, 1)
        kept, path = _pruned(tree, options, loss, judged, held.weights.sum())
        if scale:
            path["error"] *= scale.spread
            path["log_loss"] *= 2 * scale.spread ** (2 - POWERS[options.loss])
    if path is None or not options.prune:
        kept = within_limits(
            _grown(tree, options, [n.savings.promised for n in tree.nodes]), limits
        )
    numbers = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    consultants = numbers[tree.consultants[np.repeat(kept, tree.n_branches)]]
    plan = replace(plan, nodes=tuple(tree.nodes[kept]), consultants=consultants)

    draft = None
    if len(held):
        if not scale:
            judged = (kept.sum() == 1 and learner.out_of_fold) or _scored(plan, table, held, None)
            plan = replace(plan, calibration=calibrated(judged, start, most_noise(given)))
        draft = Draft(plan.network(plan.calibration), given[folds != 0], given[folds == 0])
    root, *others = plan.nodes
    assert learner.whole_root is not None
    if not others or limits.max_effects is None:  # Or it might take what its consultants spent.
        root = replace(root, effects=learner.whole_root)
    return replace(
        plan,
        nodes=tuple(
            replace(n, effects=replace(n.effects, precision=n.effects.precision / heaviest))
            for n in (root, *others)
        ),
        is_root_whole=root.effects is learner.whole_root and learner.is_root_whole,
        settings=_settings(root, plan, options),
        held_error=path["error"][-1] if path else 0.0,
        held_loss=path["log_loss"][-1] if path else 0.0,
        path=path if options.prune else None,
        draft=draft,
    )


@sparing_kernels()
def _scored(
    plan: Plan, table: TrainingTable, held: ScoredSample, n_nodes: int | None
) -> ScoredSample:
    return replace(held, scores=plan.network(None, n_nodes).descend(table.matrix[held.rows])[0])


def _grown(tree: Growth, options: Options, gains: Any) -> Grown:
    layers, n_effects = [node.effects.layer for node in tree.nodes], np.zeros(len(tree.nodes), int)
    if options.limits.max_effects is not None:
        n_effects += [len(effects_of(layer, True)) for layer in layers]
        n_effects[1:] += np.array([n.test is not None for n in tree.nodes])[tree.parents[1:]]
    n_weights = np.array([layer.n_weights for layer in layers])
    return Grown(tree.parents, np.array(gains), n_weights, n_effects)


def _pruned(
    tree: Growth, options: Options, loss: Loss, judged: ScoredSample, held_weight: float
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """`judged` has the root's held-out scores, perhaps of more folds than judge its consultants."""
    errors, saved, variances, promised = np.array([node.savings for node in tree.nodes]).T
    errors[0], saved[0] = (
        -held_weight * np.average(measure(judged.scores, judged.labels), weights=judged.weights)
        for measure in (loss.errors, loss.losses)
    )
    cost = config.NODE_COST * -saved[0] / np.sqrt(len(saved))
    grown = _grown(tree, options, saved + config.TRAINING_SAY * (promised - saved) - cost)
    luck = np.sqrt(variances[grown.ranking(options.limits).order[1:]].sum())
    trial = Trial(grown, errors, saved, saved - cost, held_weight)
    pruned = prune(grown, [trial], options.limits, config.LUCK * luck / held_weight)
    return pruned.kept, pruned.path


def _settings(root: Branching, plan: Plan, options: Options) -> dict[str, Any]:
    return {
        "unit": "linear" if options.unit == "linear" else "curved",
        "term_price": None,
        "root_terms": len(root.layer.terms)
        + sum(int(t.increments.any(axis=0).ravel()[1:].sum()) for t in root.layer.tables),
        "regularisation": float(np.median(1 / root.effects.variances)),
        "sharpness": None if plan.scale else plan.calibration.factor,
        "label_noise": None if plan.scale else plan.calibration.floor,
    }
