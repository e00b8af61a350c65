"""How a node divides its rows among consultants: by its answer, or by a test."""

from typing import NamedTuple

import numpy as np

from upstartnet.model.axis import CELL
from upstartnet.model.routers import Router, ScoreSide, Test, TopClass
from upstartnet.training import config
from upstartnet.training.additive.design import Design
from upstartnet.training.additive.effects import EffectStack
from upstartnet.training.additive.search import Search
from upstartnet.training.additive.solution import Solution
from upstartnet.training.additive.variances import TRIED_VARIANCES, log_evidence

_SCREENED_ROWS, _TESTED_COLUMNS, _SCREENED_COLUMNS = 8000, 5, 24


class Route(NamedTuple):
    gain: float  # About the loss that consultants would save.
    router: Router


def by_answer(search: Search, scores: np.ndarray) -> Router:
    """A number goes by its side of the mean, as in Frean's two daughters. A class is named as if
    the classes were equally common, or the commonest would take every row."""
    sample, loss = search.fitter.sample, search.fitter.problem.loss
    if not loss.link.has_classes:
        return ScoreSide(float(np.average(scores[:, 0], weights=sample.weights)))
    start = loss.start(sample.labels, sample.weights)
    if loss.link.name == "logit":
        return ScoreSide(float(start[0]))
    present = np.unique(sample.labels)
    return TopClass(tuple(present.tolist()), tuple((start.max() - start[present]).tolist()))


def _routers(search: Search, solution: Solution) -> list[Router]:
    allowed, constraints = search.allowed, search.allowed.constraints
    # The scores depend on every column, so under a constraint they may not route.
    is_free = not (constraints.signs or constraints.limits_pairs)
    tested = [
        quantity
        for quantity in search.by_strength(solution)
        if quantity.source == CELL
        and quantity.column not in constraints.signs
        and len(allowed.routed_by | {quantity.column}) < (constraints.most_together or np.inf)
    ]
    tests = [
        test for quantity in tested[:_TESTED_COLUMNS] for test in search.bases[quantity].tests()
    ]
    return [by_answer(search, solution.at.scores)] * is_free + [*tests]


def best_route(search: Search, solution: Solution) -> Route | None:
    """The way whose branches most clearly want other weights, by a score test on some rows."""
    sample, matrix = search.fitter.sample, search.fitter.problem.table.matrix
    strongest = set(search.by_strength(solution)[:_SCREENED_COLUMNS])
    singles = [e for e in search.single_effects[1:] if e.quantities[0] in strongest]
    grids = [effect for effect in solution.effects if effect.is_pair]
    stack = EffectStack([search.single_effects[0], *singles, *grids])
    some = slice(_SCREENED_ROWS // int(solution.at.scores.shape[1] ** 0.5))
    rows, scores = sample.rows[some], solution.at.scores[some]
    design = Design.of(stack, matrix, rows)
    gradient, curvature = (solution.precision * part[some] for part in solution.at.derivatives[1:])
    starts = [span.start for span in stack.weight_spans]
    inflation = solution.inflations.max()

    def gain_of(router: Router) -> float:
        branches = router.branches(matrix, rows, scores)
        # With a branch for each class, each class's score is tested within its own branch.
        sides = branches[:, None].astype(np.float32)
        if isinstance(router, TopClass):
            sides = np.take(router.classes, branches)[:, None] == np.arange(scores.shape[1])
        contrasts = sides - (sides * curvature).sum(axis=0) / (curvature.sum(axis=0) + 1e-30)
        pulls = np.square(stack.by_weight(design.histogram(gradient * contrasts))) / inflation
        information = stack.by_weight(design.histogram(curvature * contrasts**2), squared=True)
        evidence = [log_evidence(pulls, information, v).sum(axis=1) for v in TRIED_VARIANCES[3:]]
        by_effect = np.add.reduceat(evidence, starts, axis=1).max(axis=0)
        gain = np.maximum(by_effect - config.ROUTING_PRICE, 0).sum() * len(sample) / len(rows)
        if search.fitter.problem.loss.link.has_classes and not isinstance(router, Test):
            # Rows that the node has fitted closely have chosen their own class's branch.
            gain -= config.SELF_SELECTION * solution.effective_dof.sum()
        return float(gain) / solution.precision

    routers = _routers(search, solution)
    gains = search.fitter.problem.workers.map(gain_of, routers)
    if max(gains, default=0) <= 0:
        return None
    return Route(max(gains), routers[int(np.argmax(gains))])
