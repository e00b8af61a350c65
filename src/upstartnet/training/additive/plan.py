"""A chosen network of effects in the units of training, and the model that it makes."""

from dataclasses import dataclass, replace

import numpy as np

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ScoreSide, Test, TopClass, plain_router
from upstartnet.training.additive.tables import ChosenNode, without_straight_knots
from upstartnet.training.losses import Loss, TargetScale
from upstartnet.training.rows import Sample, ScoredSample


@dataclass(frozen=True)
class Plan:
    nodes: tuple[ChosenNode, ...]
    loss: Loss  # In the units of `scale`.
    scale: TargetScale
    weight_unit: float  # Weights are divided by it, so that single precision can hold them.
    offset: int | None
    bounds: tuple[float, float]  # Of a predicted number, in the user's units.
    target_limits: tuple[float, float] | None = None  # For rows that were not searched for strays.

    def start(self, matrix: np.ndarray, sample: Sample) -> ScoredSample:
        """`sample` in the units of training, with the scores that it brings to the root."""
        if self.target_limits:
            sample = replace(sample, labels=sample.labels.clip(*self.target_limits))
        sample = self.scale.applied(sample)
        n_outputs = len(self.loss.start(sample.labels[:1], np.ones(1)))
        scores = np.broadcast_to(0.0, (len(sample), n_outputs))
        if self.offset is not None:
            scores = matrix[sample.rows, self.offset, None] / self.scale.factor
        return ScoredSample(sample.rows, sample.labels, sample.weights / self.weight_unit, scores)

    def network(self, n_nodes: int | None = None, with_errors: bool = False) -> Network:
        """The model of the first nodes, in the user's units."""
        chosen, factor, shift = self.nodes[:n_nodes], self.scale.factor, self.scale.shift
        nodes = list[Node]()
        for node in chosen:
            bias, tables = node.tables
            effects = node.with_standard_errors(tables) if with_errors else tables
            effects = [without_straight_knots(_times(effect, factor)) for effect in effects]
            if self.offset is not None and not nodes:
                line = Axis(Quantity(self.offset), np.array([0.0, 1.0]), runs_on=True)
                effects.append(Effect((line,), np.array([[0.0], [1.0], [0.0]])))
            router = node.router
            if isinstance(router, ScoreSide):
                router = ScoreSide(shift + factor * router.cut)
            consultants = tuple(-1 if index >= len(chosen) else index for index in node.consultants)
            has_classes = self.loss.link.has_classes
            if max(node.consultants) < 0 and (has_classes or isinstance(router, Test)):
                is_lone_class = len(bias) == 1 and self.loss.link.name == "softmax"
                router = TopClass((0,), (0.0,)) if is_lone_class else plain_router(len(bias))
                consultants = (-1,) * router.n_branches
            bias, nothing = factor * bias + shift * (not nodes), (0.0,) * router.n_branches
            nodes.append(Node(bias, tuple(effects), router, consultants, nothing, nothing))
        low, high = self.bounds
        return Network(tuple(nodes), replace(self.loss.link, low=low, high=high))


def _times(effect: Effect, factor: float) -> Effect:
    errors = None if effect.standard_errors is None else factor * effect.standard_errors
    return replace(effect, values=factor * effect.values, standard_errors=errors)
