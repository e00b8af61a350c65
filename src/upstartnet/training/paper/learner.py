"""Growing and pruning a network whose nodes each name a class afresh, as the paper's do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from upstartnet.model.layers import Layer, LayerNetwork
from upstartnet.model.wiring import Wiring
from upstartnet.training import config
from upstartnet.training.answers import Counted, branch_counts
from upstartnet.training.grower import Level, LevelFit, NodeFit, NodeLearner, grow
from upstartnet.training.limits import Limits
from upstartnet.training.paper.single_attribute import SingleAttributeUnit
from upstartnet.training.paper.threshold import ThresholdUnit
from upstartnet.training.paper.wrapped import WrappedUnit
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.trained import Trained
from upstartnet.workers import Workers

PAPER_UNITS: dict[str, Any] = {"ltu": ThresholdUnit, "sa": SingleAttributeUnit}


class Unit(Protocol):
    """A way of training one node. `train` may run on several threads at once."""

    def train(self, table: TrainingTable, sample: Sample, seed: int) -> Layer:
        """A layer for `sample`, with a neuron for each class that it may name."""


@dataclass(frozen=True)
class UnitLearner(NodeLearner[Sample]):
    """Its nodes are layers, and a row errs if its neuron names another class."""

    table: TrainingTable
    unit: Unit
    seed: int

    def fit_node(self, sample: Sample, depth: int, parent: Any) -> NodeFit[Sample]:
        layer = self.unit.train(self.table, sample, self.seed)
        places = layer.winners(self.table.matrix, sample.rows)
        errors = sample.weights * (layer.labels[places] != sample.labels)
        return NodeFit(layer, len(layer.labels), places, errors, sample)

    def fit_level(self, level: Level[Sample], workers: Workers) -> LevelFit[Sample]:
        fit = super().fit_level(level, workers)
        workers.advance(1 / config.DEPTH)
        return fit


def train_with_unit(
    table: TrainingTable,
    sample: Sample,
    folds: Sequence[tuple[Sample, Sample]],
    unit: Any,
    limits: Limits,
    seed: int,
    workers: Workers,
) -> Trained:
    """`unit` is one of `PAPER_UNITS`, or a classifier. Without `folds`, nothing is pruned."""
    if isinstance(unit, str):
        # An input is at most one effect, so the root fits `max_effects`.
        max_terms = min(filter(None, (limits.max_terms, limits.max_effects)), default=None)
        name, trainer = unit, PAPER_UNITS[unit](table, sample, max_terms)
    else:
        name, trainer = type(unit).__name__, WrappedUnit(unit, table, sample)
    learner = UnitLearner(table, trainer, seed)

    def counted(rows: Sample) -> Counted:
        growth = grow(learner, rows, limits.depth(config.DEPTH), limits.min_errors, workers)
        wiring = Wiring.uncounted(growth.n_branches, growth.consultants)
        no_values = np.zeros((len(wiring.consultants), table.n_classes))
        network = LayerNetwork(wiring, tuple(growth.nodes), no_values)
        return Counted(network, branch_counts(network, table.matrix, rows), limits)

    whole = counted(sample)
    trained = whole.finished([counted(train).tried_on(table.matrix, held) for train, held in folds])
    return replace(trained, settings={"unit": name, **trained.settings})
