"""One encoded partition, and what a pass over the data asks of it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from upstartnet.compiling import frozen
from upstartnet.dask.survey import naming_partition, partition_weights
from upstartnet.dask.tasks import Rows
from upstartnet.errors import InputError
from upstartnet.estimators.labels import label_values
from upstartnet.growth.consulting import Routing, scored, unscored
from upstartnet.growth.cumulative import branch_totals
from upstartnet.growth.finishing import upright
from upstartnet.network.layer import Layer
from upstartnet.table.hashing import table_hash
from upstartnet.table.schema import Schema
from upstartnet.table.sources import as_table
from upstartnet.training.rows import Sample, ScoredSample, TrainingTable
from upstartnet.units.node_fit import NodeFit
from upstartnet.units.sampling import appeal, true_probabilities

_PIECE_SCORES = 1 << 16
_FEWEST_PIECE_ROWS = 2048

# A node's place in the network: the neuron taken at each node above it. The root's is empty.
Branch = tuple[int, ...]
Summand = TypeVar("Summand")


@dataclass(frozen=True)
class Encoding:
    """What turns a partition of the user's table into numbers."""

    schema: Schema
    classes: np.ndarray
    class_weights: np.ndarray
    lengths: tuple[int, ...]


@dataclass(frozen=True)
class Partition:
    """Encoded rows, of which those in `sample` have weight."""

    table: TrainingTable
    sample: ScoredSample
    start: int = 0  # The number of its first row in the whole table.
    hash: int = 0

    def __sizeof__(self) -> int:
        """Dask decides by this what to move and what to spill."""
        return self.table.matrix.nbytes + 3 * self.sample.weights.nbytes

    def arrivals(
        self, above: Mapping[Branch, Layer], wanted: Collection[Branch]
    ) -> Iterator[tuple[Branch, ScoredSample]]:
        """The rows that reach each wanted node, a few at a time, with inherited scores."""
        on_the_way = {branch[:depth] for branch in wanted for depth in range(len(branch) + 1)}
        length = max(_PIECE_SCORES // self.table.n_classes, _FEWEST_PIECE_ROWS)
        for start in range(0, len(self.sample), length):
            pending: list[tuple[Branch, ScoredSample]] = [((), self.sample[start : start + length])]
            while pending:
                branch, rows = pending.pop()
                if len(rows) and branch in wanted:
                    yield branch, rows
                onward = sorted(below for below in on_the_way if below and below[:-1] == branch)
                if len(rows) and onward:
                    layer = above[branch]
                    routing = Routing(layer, scored(layer, self.table.matrix, rows))
                    pending += [(below, routing.rows_of(below[-1])) for below in onward]


def encode(given_rows: Rows, number: int, encoding: Encoding) -> Partition:
    X, y, sample_weight = given_rows
    schema, given = encoding.schema, as_table(X, for_fitting=True)
    with naming_partition(number):
        labels = pd.Index(encoding.classes).get_indexer(label_values(y, given.n_rows))
        if len(labels) != encoding.lengths[number] or labels.min() < 0:
            raise InputError("its rows changed during the fit. They must be the same at each read.")
        matrix = schema.encode_table(given, warn=False)
    weights = partition_weights(sample_weight, len(labels)) * encoding.class_weights[labels]
    rows, n_classes = np.flatnonzero(weights > 0), len(encoding.classes)
    return Partition(
        TrainingTable(frozen(matrix), schema.n_codes, n_classes),
        unscored(Sample(rows, labels[rows], weights[rows]), n_classes),
        sum(encoding.lengths[:number]),
        int(table_hash(matrix, labels, schema), 16),
    )


def add_by_branch(
    first: Mapping[Branch, Summand], second: Mapping[Branch, Any]
) -> dict[Branch, Summand]:
    both = {branch: first[branch] + second[branch] for branch in first if branch in second}
    return {**first, **second, **both}


def for_sending(fit: NodeFit) -> NodeFit:
    """`fit` without its covariance, which is most of its size and only the solver needs."""
    return replace(fit, covariance=np.zeros(0, np.float32))


def loss_sums(
    partition: Partition, above: Mapping[Branch, Layer], fits: Mapping[Branch, NodeFit]
) -> dict[Branch, np.ndarray]:
    """Each node's loss at its weights, followed by the flattened gradient."""
    sums = {branch: np.zeros(1 + fit.weights.size) for branch, fit in fits.items()}
    for branch, rows in partition.arrivals(above, fits):
        fit = fits[branch]
        sums[branch] += np.append(*fit.sums(partition.table.matrix, rows, fit.weights))
    return sums


def importance(rows: ScoredSample) -> np.ndarray:
    """Each row's claim to a place in a sample."""
    return rows.weights * appeal(1 - true_probabilities(rows))


@dataclass(frozen=True)
class Census:
    """Totals for each neuron of one node."""

    leaning: np.ndarray  # `branch_totals`, if the node has consultants,
    upright: np.ndarray  # and if it has none.
    rows: np.ndarray  # (neurons, classes): how many it receives,
    importance: np.ndarray  # and the sum of their `importance`.

    @classmethod
    def of(cls, layer: Layer, rows: ScoredSample, plain: Layer) -> "Census":
        routing, shape = Routing(layer, rows), (len(layer.labels), rows.scores.shape[1])
        counts = np.bincount(routing.places * shape[1] + rows.labels, minlength=shape[0] * shape[1])
        totals = branch_totals(routing), branch_totals(Routing(plain, rows))
        return cls(*totals, counts.reshape(shape), routing.totals(importance(rows)))

    def __add__(self, other: "Census") -> "Census":
        return Census(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def take_census(
    partition: Partition, above: Mapping[Branch, Layer], fits: Mapping[Branch, NodeFit]
) -> dict[Branch, Census]:
    """The census of each node in `fits` that any row reaches."""
    plain = {branch: upright(fit).layer for branch, fit in fits.items()}
    censuses: dict[Branch, Census] = {}
    for branch, rows in partition.arrivals(above, fits):
        layer = fits[branch].layer
        census = Census.of(layer, scored(layer, partition.table.matrix, rows), plain[branch])
        censuses[branch] = censuses[branch] + census if branch in censuses else census
    return censuses
