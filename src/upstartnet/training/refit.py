"""A chosen cumulative network, refitted on all rows a level at a time, wherever the rows are."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from upstartnet.compiling import sparing_kernels
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.training.additive.design import Design
from upstartnet.training.additive.learner import Branching
from upstartnet.training.additive.node import AdditiveNode
from upstartnet.training.additive.solver import Sums, minimise, preconditioner, within_signs
from upstartnet.training.calibration import Calibration, TargetScale
from upstartnet.training.loss import Loss, Targets
from upstartnet.training.rows import Rows, Sample, ScoredSample
from upstartnet.training.trained import Draft, Trained
from upstartnet.workers import pieces_of

# Of the solver in each level, after the one that finds where it starts. Later steps gain little,
# so fewer are taken where each must lay out the rows again.
_MOST_PASSES, _MOST_COSTLY_PASSES = 8, 3


@dataclass(frozen=True)
class Plan:
    """A cumulative network whose effects are chosen. Its nodes are in the order of their depth."""

    nodes: tuple[Branching, ...]
    consultants: np.ndarray  # For each neuron.
    loss: Loss
    start: np.ndarray  # The scores that the root inherits.
    scale: TargetScale | None
    calibration: Calibration
    held_error: float = 0.0
    held_loss: float = 0.0
    is_root_whole: bool = False  # Whether the root has been fitted to all rows already.
    settings: dict[str, Any] = field(default_factory=dict)
    path: dict[str, np.ndarray] | None = None
    draft: Draft | None = None

    def network(
        self, calibration: Calibration | None = None, n_nodes: int | None = None
    ) -> Network:
        """The record of the first nodes; without `calibration`, it has the scores of training."""
        layers, first = list[Layer](), 0
        for node in self.nodes[:n_nodes]:
            layer, is_root = node.layer, not layers
            layer = replace(layer, bias=layer.bias + self.start[layer.labels] * is_root)
            layer = calibration.applied(layer, is_root) if calibration else layer
            if self.consultants[first : (first := first + len(layer.labels))].max() < 0:
                layer = replace(layer, test=None, lean=layer.lean * (self.scale is not None))
            layers.append(layer)
        consultants = np.where(self.consultants < len(layers), self.consultants, -1)[:first]
        network = Network.from_layers(
            layers, np.zeros((0, len(self.start))), True, consultant=consultants
        )
        return replace(network, floor=calibration.floor) if calibration else network


def finish(plan: Plan, rows: Rows) -> Trained:
    """Refit the weights of `plan` to `rows`, and count the rows and errors of each branch."""
    sizes = [len(node.lean) for node in plan.nodes]
    owners, depths = np.repeat(np.arange(len(sizes)), sizes), np.zeros(len(sizes), int)
    for neuron in np.flatnonzero(plan.consultants >= 0):
        depths[plan.consultants[neuron]] = depths[owners[neuron]] + 1
    for depth in range(int(plan.is_root_whole), depths.max() + 1):
        first, end = np.searchsorted(depths, [depth, depth + 1])
        nodes = plan.nodes[first:end]
        level = _Level(
            [node.effects for node in nodes],
            plan.network(None, first) if first else None,
            plan.consultants - first,
            plan.loss,
            plan.start,
            plan.scale,
            {} if rows.fits_in_memory else None,
        )
        refitted = (replace(n, effects=e) for n, e in zip(nodes, level.refitted(rows), strict=True))
        plan = replace(plan, nodes=(*plan.nodes[:first], *refitted, *plan.nodes[end:]))
    network = plan.network(plan.calibration)
    neurons = network.neurons.copy()
    neurons["rows"], neurons["errors"] = rows.total(
        partial(branch_tallies, network, plan.scale is None)
    )
    return Trained(replace(network, neurons=neurons), plan.settings, plan.path, plan.draft)


def branch_tallies(
    network: Network, has_classes: bool, matrix: np.ndarray, sample: Sample
) -> np.ndarray:
    """For each neuron, the weight of the rows routed to it, and of those that it gets wrong."""
    tallies = np.zeros((2, len(network.neurons)))
    for visit in network.visits(matrix[sample.rows], np.arange(len(sample))):
        weights = sample.weights[visit.rows]
        tallies[0] += np.bincount(visit.neurons, weights, tallies.shape[1])
        if has_classes:
            wrong = visit.scores.argmax(axis=1) != sample.labels[visit.rows]
            tallies[1] += np.bincount(visit.neurons, weights * wrong, tallies.shape[1])
    return tallies


_Prepared = dict[int, tuple[Design, Targets, np.ndarray]]  # By node: with its rows' weights.


@dataclass(frozen=True)
class _Level:
    """The nodes at one depth. They share each pass, with all of their weights in one vector."""

    nodes: list[AdditiveNode]
    above: Network | None
    callees: np.ndarray  # For each neuron above, its place in `nodes`, or any other number.
    loss: Loss
    start: np.ndarray
    scale: TargetScale | None
    cache: dict[int, _Prepared] | None  # By the address of a piece's rows, which outlive it.

    def refitted(self, rows: Rows) -> list[AdditiveNode]:
        def sums(weights: np.ndarray) -> Sums:
            totals = rows.total(partial(self._sums, weights, False))
            return totals[0, 0], totals[0, 1:]

        weights, variances = (
            np.concatenate([getattr(n, name).ravel() for n in self.nodes])
            for name in ("weights", "variances")
        )
        totals = rows.total(partial(self._sums, weights, True))
        steps = []
        for node, curvatures in zip(self.nodes, self._split(totals[1, 1:]), strict=True):
            growth = np.maximum(curvatures[0] / (node.information + 1e-9), 1).astype(np.float32)
            covariance = node.covariance / growth[:, None, None]
            steps.append(preconditioner(covariance, curvatures[len(node.pairs) :], node.variances))

        def precondition(slopes: np.ndarray) -> np.ndarray:
            parts = zip(steps, self._split(slopes), strict=True)
            return np.concatenate([step(own).ravel() for step, own in parts])

        most = _MOST_PASSES if rows.fits_in_memory else _MOST_COSTLY_PASSES
        weights = minimise(
            sums, weights, (totals[0, 0], totals[0, 1:]), variances, precondition, most
        )
        nodes = []
        for node, own in zip(self.nodes, self._split(weights), strict=True):
            own[: len(node.pairs)] = within_signs(
                own[: len(node.pairs)], node.covariance, node.signs
            )
            nodes.append(replace(node, weights=own))
        return nodes

    def _split(self, flat: np.ndarray) -> list[np.ndarray]:
        parts = np.split(flat, np.cumsum([node.weights.size for node in self.nodes])[:-1])
        return [
            own.reshape(node.weights.shape) for node, own in zip(self.nodes, parts, strict=True)
        ]

    def _sums(
        self, weights: np.ndarray, with_curvatures: bool, matrix: np.ndarray, sample: Sample
    ) -> np.ndarray:
        """The loss and its slopes; and in a second row, the curvatures of biases and blocks."""
        totals, by_node = np.zeros((1 + with_curvatures, 1 + len(weights))), self._split(weights)
        slopes, curvatures = self._split(totals[0, 1:]), self._split(totals[-1, 1:])
        for piece in pieces_of(len(sample)):
            for place, (design, targets, own) in self._prepared(matrix, sample[piece]).items():
                tangent = self.loss.tangent(targets, design.scores(by_node[place]), own)
                totals[0, 0] += tangent.loss
                slopes[place] += design.slopes(tangent.gradient)
                if with_curvatures:
                    curvatures[place][0] += tangent.curvature.sum(axis=0, dtype=float)
                    curvatures[place][len(design.terms) :] += design.block_curvatures(
                        tangent.curvature
                    )
        return totals

    @sparing_kernels()
    def _prepared(self, matrix: np.ndarray, sample: Sample) -> _Prepared:
        key = sample.rows.ctypes.data
        if self.cache is not None and key in self.cache:
            return self.cache[key]
        matrix, sample = matrix[sample.rows], self.scale.applied(sample) if self.scale else sample
        if self.above is None:
            scores, places = np.tile(self.start, (len(sample), 1)), np.zeros(len(sample), int)
        else:
            scores, ends = self.above.descend(matrix)
            places = self.callees[ends]
        scored, prepared = ScoredSample(sample.rows, sample.labels, sample.weights, scores), {}
        for place, node in enumerate(self.nodes):
            if (reach := places == place).any():
                own, design = scored[reach], node.design(matrix if reach.all() else matrix[reach])
                weights = (own.weights * node.precision).astype(np.float32)
                prepared[place] = design, self.loss.targets(own, node.free), weights
        if self.cache is not None:
            self.cache[key] = prepared
        return prepared
