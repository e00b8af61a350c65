"""Fitting the blanks of a network, which are NaN, around values that must stay as they are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from upstartnet.model.effect import Effect
from upstartnet.model.network import Network, Node
from upstartnet.training import config
from upstartnet.training.additive.allowed import AllowedEffects
from upstartnet.training.additive.blanks import Blanks, PartlyFixed
from upstartnet.training.additive.effects import EffectStack, PenalisedEffect
from upstartnet.training.additive.fitting import NodeFitter, Problem
from upstartnet.training.additive.ordering import in_order
from upstartnet.training.additive.solution import Solution
from upstartnet.training.additive.tables import ChosenNode
from upstartnet.training.balance import balanced
from upstartnet.training.fit import Training
from upstartnet.training.losses import POWERS, Deviance, LogLoss, Loss, TargetScale
from upstartnet.training.rows import RowsInMemory, Sample, ScoredSample
from upstartnet.training.strays import held_in
from upstartnet.training.trained import Draft, Trained

# By node and effect: a number for each slot. Slots with the same one share their value.
Ties = Mapping[tuple[int, int], np.ndarray]
_ROUNDS = 2  # Over a network of several nodes, since each one's fit moves the others' rows.


def _has_blanks(node: Node) -> bool:
    return any(np.isnan(values).any() for values in (node.bias, *(e.values for e in node.effects)))


def allowed_in(training: Training) -> AllowedEffects:
    options, evidence = training.options, training.merged[1]
    return AllowedEffects(
        options.unit == "linear", False, options.constraints, evidence.fewest_rows
    )


def refilled(network: Network, unedited: Network, ties: Ties, training: Training) -> Trained:
    """`network` with its blanks fitted, and a draft of it if intervals or corrections need one.

    `unedited` has the same wiring and no blanks, and a node of it stands in until that is filled.
    """
    options, matrix, sample = training.options, training.table.matrix, training.distinct
    power = options.power if options.loss == "tweedie" else POWERS.get(options.loss)
    refill = _Refill(network, unedited, ties, training, power)
    filled = refill.fitted_to(sample)
    if power is not None and filled is not network:
        targets = held_in(sample, filled.answers(matrix[sample.rows])[:, 0], power)
        if (targets != sample.labels).any():
            filled = refill.fitted_to(sample := replace(sample, labels=targets))
    if np.isnan(network.nodes[0].bias).all():
        # A large claim is no mistake, so a tariff must pay for it even where it was held in.
        totals = replace(sample, weights=training.merged[0].weights)
        totals = training.sample if options.has_exposure or options.loss == "tweedie" else totals
        rows = RowsInMemory(matrix, totals, training.workers)
        filled = balanced(filled, rows, totals.weights.max())
    draft = None
    for _, held in training.folds(1)[: int(power is not None or options.corrections != 0)]:
        is_held = np.isin(sample.rows, held.rows)
        draft = Draft(refill.fitted_to(sample[~is_held]), sample[~is_held], sample[is_held])
    return Trained(filled, {"loss": options.loss}, None, draft, sample)


@dataclass(frozen=True)
class _Refill:
    written: Network
    unedited: Network
    ties: Ties
    training: Training
    power: float | None  # Of a regression's deviance.

    def fitted_to(self, sample: Sample) -> Network:
        """Each node in turn, parents first, on its rows and beside all that the others add."""
        written, training = self.written, self.training
        if not any(map(_has_blanks, written.nodes)):
            return written
        link, scale = written.link, TargetScale()
        loss: Loss = LogLoss(training.table.n_classes)
        if self.power is not None:
            scale = TargetScale.of(sample, self.power > 0)
            low, high = min(link.low, sample.labels.min()), max(link.high, sample.labels.max())
            link = replace(link, low=float(low), high=float(high))
            loss = Deviance(self.power, *((end - scale.centre) / scale.unit for end in (low, high)))
        constraints, evidence = training.options.constraints, training.merged[1]
        problem = Problem(training.grouped, loss, evidence, constraints, training.workers)
        rows = scale.applied(replace(sample, weights=sample.weights / sample.weights.max()))
        blank = [index for index, node in enumerate(written.nodes) if _has_blanks(node)]
        nodes = [self.unedited.nodes[i] if i in blank else n for i, n in enumerate(written.nodes)]
        for index in blank * min(len(nodes), _ROUNDS):
            reaching = self._reaching(Network(tuple(nodes), link), index, rows, scale)
            if len(reaching):
                nodes[index] = self._node(index, NodeFitter(problem, reaching), scale)
            else:
                nodes[index] = _without_blanks(written.nodes[index])
        return Network(tuple(nodes), link)

    def _is_fitted(self, effect: Effect) -> bool:
        """A fixed effect takes part too if it shares in keeping a column monotone."""
        signs = self.training.options.constraints.signs
        return bool(np.isnan(effect.values).any() or signs.keys() & set(effect.columns))

    def _reaching(
        self, network: Network, index: int, sample: Sample, scale: TargetScale
    ) -> ScoredSample:
        """A node's rows, with what its fixed effects and the other nodes on their paths add."""
        matrix, rows = self.training.table.matrix[sample.rows], np.zeros(0, int)
        rows = next((visit.rows for visit in network.visits(matrix) if visit.node == index), rows)
        scores = network.scores(matrix)[rows]
        scores -= network.nodes[index].scores(matrix, rows, np.zeros_like(scores))
        for effect in self.written.nodes[index].effects:
            if not self._is_fitted(effect):
                scores += effect.scores(matrix, rows)
        scores = (scores - scale.shift * (index > 0)) / scale.factor
        return ScoredSample(sample.rows[rows], sample.labels[rows], sample.weights[rows], scores)

    def _node(self, index: int, fitter: NodeFitter, scale: TargetScale) -> Node:
        node, shift = self.written.nodes[index], scale.shift * (index == 0)
        places = [place for place, effect in enumerate(node.effects) if self._is_fitted(effect)]
        subjects, is_blank = {effect.quantities for effect in node.effects}, np.isnan(node.bias)
        blanks = Blanks(fitter, allowed_in(self.training), subjects, bool(is_blank.all()))
        laid_out = [
            blanks.effect(_scaled(node.effects[place], 1 / scale.factor), self.ties[index, place])
            for place in places
        ]
        start = np.where(is_blank, fitter.usual_bias, (node.bias - shift) / scale.factor)
        bias = PenalisedEffect.bias(np.zeros(len(start)))
        bias = PartlyFixed.around(bias, np.tile(start, (2, 1)), np.tile(is_blank, (2, 1)))
        solution = fitter.settle([bias, *laid_out], config.MOST_ROUNDS)
        for _ in range(2):  # Those steps were few, and fixed values may have set them off far away.
            solution = fitter.settle(solution.effects, 1, solution.precision)

        level, fitted = _tables(solution, fitter, node, bool(is_blank.all()))
        effects = list(node.effects)
        for place, effect in zip(places, fitted, strict=True):
            effect = _scaled(effect, scale.factor)
            effects[place] = _merged(node.effects[place], effect, self.ties[index, place])
        movable = [
            np.where(np.isnan(effect.values[..., 0]), self.ties[index, place], -1)
            for place, effect in enumerate(node.effects)
        ]
        effects = in_order(effects, movable, fitter.problem.constraints)
        bias_values = np.where(is_blank, shift + scale.factor * level, node.bias)
        return replace(node, bias=bias_values, effects=tuple(effects))


def _without_blanks(node: Node) -> Node:
    effects = tuple(replace(e, values=np.nan_to_num(e.values)) for e in node.effects)
    return replace(node, bias=np.nan_to_num(node.bias), effects=effects)


def _scaled(effect: Effect, factor: float) -> Effect:
    errors = None if effect.standard_errors is None else factor * effect.standard_errors
    return replace(effect, values=factor * effect.values, standard_errors=errors)


def _tables(
    solution: Solution, fitter: NodeFitter, node: Node, may_centre: bool
) -> tuple[np.ndarray, list[Effect]]:
    """The bias, and the effects with their standard errors. A wholly blank one is centred."""
    stack, weights = solution.stack, solution.design.histogram(fitter.sample.weights[:, None])[:, 0]
    bias, effects = stack.effects[0].table(stack.effects[0].weights)[0], []
    for effect, slots in zip(stack.effects[1:], stack.slot_spans[1:], strict=True):
        assert isinstance(effect, PartlyFixed)
        values = effect.table(effect.weights)
        if may_centre and effect.is_blank.all() and not effect.is_pair:
            mean = np.average(values, axis=0, weights=weights[slots])
            is_moved = values.any(axis=1) | (weights[slots] > 0)  # A slot with no rows is neutral.
            bias, values = bias + mean, values - is_moved[:, None] * mean
        effects.append(Effect(effect.axes, values.reshape(*(a.n_slots for a in effect.axes), -1)))
    moves = EffectStack([replace(e, start=0.0) for e in stack.effects])  # type: ignore[call-arg]
    chosen = ChosenNode(
        stack=moves,
        posterior=solution.posterior,
        precision=solution.precision,
        inflations=solution.inflations,
        slot_weights=weights,
        curvature=0.0,
        scatter=0.0,
        is_drawn=False,
        constraints=fitter.problem.constraints,
        router=node.router,
        consultants=node.consultants,
    )
    return bias, chosen.with_standard_errors(effects)


def _merged(written: Effect, fitted: Effect, ties: np.ndarray) -> Effect:
    """`written` with its blanks from `fitted`. Those of one tie get the very same bits."""
    is_blank, known = np.isnan(written.values), written.standard_errors
    values, errors = (
        np.reshape(table, (ties.size, -1))[ties]
        for table in (fitted.values, np.asarray(fitted.standard_errors))
    )
    errors = np.where(is_blank, errors, np.nan if known is None else known)
    return Effect(written.axes, np.where(is_blank, values, written.values), None, errors)
