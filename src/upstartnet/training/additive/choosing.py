"""Choosing a network of effects: its loss, its nodes, and its size."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.fitting import Problem
from upstartnet.training.additive.learner import AdditiveLearner, GrowingNode
from upstartnet.training.additive.path import Step
from upstartnet.training.additive.plan import Plan
from upstartnet.training.additive.sizing import Size, chosen_place, merged_path, tolerances
from upstartnet.training.additive.tables import ChosenNode
from upstartnet.training.additive.thinning import thinned
from upstartnet.training.evidence import Evidence
from upstartnet.training.grower import grow
from upstartnet.training.losses import POWERS, Deviance, LogLoss, TargetScale
from upstartnet.training.options import Options
from upstartnet.training.rows import Sample, ScoredSample, TrainingTable
from upstartnet.workers import Workers

_LINK_ROWS = 8000  # That each link is tried on.
_FARTHEST_FACTOR = 10  # Times the largest target, that a line under a log link may reach.


@dataclass(frozen=True)
class Choice:
    plan: Plan
    settings: dict[str, Any]
    path: dict[str, np.ndarray]  # The columns of `pruning_path_`.
    place: int  # The row of `path` that was chosen.

    @property
    def estimates(self) -> tuple[float, float]:
        """The error and the loss to expect on new rows."""
        return float(self.path["error"][self.place]), float(self.path["log_loss"][self.place])


@dataclass(frozen=True)
class Chooser:
    table: TrainingTable
    evidence: Evidence
    options: Options
    workers: Workers
    is_drawn: bool = False  # Whether its rows are a draw from more.

    def _learner(self, sample: Sample, loss_name: str) -> tuple[AdditiveLearner, Plan]:
        """A learner for this loss, and a plan that has its units but no nodes yet."""
        options, unit = self.options, float(sample.weights.max())
        bounds = (-np.inf, np.inf)
        plan = Plan((), LogLoss(self.table.n_classes), TargetScale(), unit, options.offset, bounds)
        if loss_name != "log_loss":
            power = POWERS.get(loss_name, options.power)
            scale = TargetScale.of(sample, power > 0)
            bounds = self._bounds(sample.labels, power > 0)
            low, high = ((bound - scale.centre) / scale.unit for bound in bounds)
            plan = replace(plan, loss=Deviance(power, low, high), scale=scale, bounds=bounds)
        problem = Problem(self.table, plan.loss, self.evidence, options.constraints, self.workers)
        return AdditiveLearner(problem, options, self.is_drawn), plan

    def _bounds(self, targets: np.ndarray, has_log_link: bool) -> tuple[float, float]:
        """A prediction stays among the targets seen, unless a line or an offset may lead on."""
        low, high = float(targets.min()), float(targets.max())
        if self.options.unit != "linear" and self.options.offset is None:
            return low, high
        is_held = has_log_link and self.options.offset is None
        return 0.0 if low >= 0 else -np.inf, _FARTHEST_FACTOR * high if is_held else np.inf

    def quick_means(self, train: Sample, rows: Sample, loss_name: str) -> tuple[np.ndarray, float]:
        """What a short search on `train` predicts for `rows`, and its degrees of freedom."""
        learner, plan = self._learner(train, loss_name)
        matrix = self.table.matrix
        solution = learner.search(plan.start(matrix, train)).best(most_rounds=1)
        answers = plan.loss.link.answers(learner.scores(solution, plan.start(matrix, rows)))[:, 0]
        return plan.scale.centre + plan.scale.unit * answers, float(solution.effective_dof.sum())

    def better_loss(self, sample: Sample, is_held: np.ndarray) -> str:
        """Squared error, or Poisson's with its log link where that predicts the mean better."""
        if sample.labels.min() < 0 or not np.ptp(sample.labels):
            return "squared_error"
        trained, held = np.flatnonzero(~is_held)[:_LINK_ROWS], np.flatnonzero(is_held)[:_LINK_ROWS]
        train, rows = sample[trained], sample[np.append(trained, held)]
        weights, unit = rows.weights / rows.weights.max(), sample.labels.max()

        def squared_error(loss_name: str) -> float:
            # Held-out rows alone are noisy, so the others count too, with Akaike's correction.
            means, dof = self.quick_means(train, rows, loss_name)
            squares = weights * np.square((means - rows.labels) / unit)
            return squares.sum() + squares[: len(train)].sum() * 2 * dof / len(train)

        adding, multiplying = self.workers.map(squared_error, ["squared_error", "poisson"])
        mean = np.average(rows.labels, weights=weights)
        baseline = weights @ np.square((rows.labels - mean) / unit)
        margin = config.LINK_LEAD * min(adding, abs(baseline - adding))
        return "poisson" if multiplying < adding - margin else "squared_error"

    def choose(self, sample: Sample, loss_name: str) -> Choice:
        """`sample` is distinct and shuffled."""
        options, (learner, plan) = self.options, self._learner(sample, loss_name)
        rows, limits = plan.start(self.table.matrix, sample), options.limits
        least_errors = limits.min_errors / plan.weight_unit
        grown = grow(learner, rows, limits.depth(config.DEPTH), least_errors, self.workers)
        nodes = list(grown.nodes)
        sizes = merged_path(nodes, grown.parents, options)
        risks = np.array([size.risk for size in sizes])
        needed = tolerances(risks, plan.loss.link.has_classes, rows.weights.sum())
        place = chosen_place(sizes, needed, options)

        steps = sizes[place].steps
        is_kept = np.array([step is not None for step in steps])
        numbers = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)
        consultants = np.split(numbers[grown.consultants], np.cumsum(grown.n_branches)[:-1])
        chosen = [
            _settled(node, step, tuple(callees.tolist()))
            for node, step, callees in zip(nodes, steps, consultants, strict=True)
            if step is not None
        ]
        plan = replace(plan, nodes=tuple(chosen))
        shown = _shown(sizes, place)
        path = _path([sizes[index] for index in shown], plan, rows)
        settings = {"unit": "linear" if options.unit == "linear" else "curved", "loss": loss_name}
        return Choice(plan, settings, path | {"tolerance": needed[shown]}, shown.index(place))


def _settled(node: GrowingNode, step: Step, consultants: tuple[int, ...]) -> ChosenNode:
    fitter, constraints = node.fitter, node.fitter.problem.constraints
    solution = fitter.settle(step.effects, 1, node.precision)
    effects = solution.effects
    if len({effect.quantities for effect in effects[1:]}) == len(effects) - 1:
        effects = thinned(solution, constraints.signs)
    solution = fitter.settle(effects, 3 if constraints.signs else 1, node.precision)
    derivatives = solution.at.derivatives
    return ChosenNode(
        solution.stack,
        solution.posterior,
        solution.precision,
        solution.inflations,
        solution.design.histogram(fitter.sample.weights[:, None])[:, 0],
        float(derivatives.curvature.sum(dtype=float)),
        float(np.square(derivatives.gradient, dtype=float).sum()),
        node.is_drawn,
        constraints,
        node.router,
        consultants,
    )


def _shown(sizes: list[Size], place: int) -> list[int]:
    """One size for each number of effects, ascending, as far as the best or the chosen one."""
    largest = min(int(np.argmin([size.risk for size in sizes])), place)
    by_count = {sizes[index].n_effects: index for index in reversed(range(largest, len(sizes)))}
    by_count[sizes[place].n_effects] = place
    return list(by_count.values())


def _path(sizes: list[Size], plan: Plan, rows: ScoredSample) -> dict[str, np.ndarray]:
    """Errors and losses are means, in the user's units; a regression's loss is its deviance."""
    total, scale, loss = rows.weights.sum(), plan.scale, plan.loss
    per_deviance = 2 * scale.unit ** (2 - loss.power) if isinstance(loss, Deviance) else 1.0
    tables = ([e for step in size.steps if step for e in step.effects[1:]] for size in sizes)
    return {
        "nodes": np.array([size.n_nodes for size in sizes]),
        "effects": np.array([size.n_effects for size in sizes]),
        "weights": np.array([sum(effect.weights.size for effect in effects) for effects in tables]),
        "error": np.array([size.error for size in sizes]) / total * scale.unit,
        "log_loss": np.array([size.risk for size in sizes]) / total * per_deviance,
    }
