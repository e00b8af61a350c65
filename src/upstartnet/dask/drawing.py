"""Bringing a node's rows to one worker: all of them if they fit, and otherwise a telling few."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.dask.partition import Branch, Partition, importance
from upstartnet.network.layer import Layer
from upstartnet.training.rows import ScoredSample, TrainingTable

_ROWS_OF_A_RARE_CLASS = 200
_SHARE_FOR_RARE_CLASSES = 0.25


@dataclass(frozen=True)
class Quota:
    """A row's chance to be drawn: `rate` times its importance, or at least its class's floor."""

    rate: float
    floors: np.ndarray

    @classmethod
    def of_all(cls, n_classes: int) -> "Quota":
        return cls(0.0, np.ones(n_classes))

    @classmethod
    def of_about(cls, size: int, class_rows: np.ndarray, total_importance: float) -> "Quota":
        each = _SHARE_FOR_RARE_CLASSES * size / np.count_nonzero(class_rows)
        floors = min(_ROWS_OF_A_RARE_CLASS, each) / np.maximum(class_rows, 1)
        return cls(size / total_importance, floors)

    def chances(self, rows: ScoredSample) -> np.ndarray:
        return np.clip(self.rate * importance(rows), np.minimum(self.floors, 1)[rows.labels], 1)


@dataclass(frozen=True)
class Drawn:
    """Rows with a matrix of their own."""

    table: TrainingTable
    sample: ScoredSample
    boosts: np.ndarray  # How many of the node's rows each one stands for.

    @property
    def boosted(self) -> ScoredSample:
        """The sample, weighted so that its sums estimate those of all the node's rows."""
        return replace(self.sample, weights=self.sample.weights * self.boosts)

    def __sizeof__(self) -> int:
        """Dask decides by this what to move and what to spill."""
        return self.table.matrix.nbytes + self.sample.scores.nbytes


def draw(
    partition: Partition, above: Mapping[Branch, Layer], quotas: Mapping[Branch, Quota], seed: int
) -> dict[Branch, list[Drawn]]:
    """The partition's share of each node's sample."""
    table, drawn = partition.table, {branch: list[Drawn]() for branch in quotas}
    # A row's lot follows from its number in the table, wherever the partitions are cut.
    # A hash of its content would take all of a million equal rows, or none.
    stream = np.random.PCG64([seed, max(map(len, quotas))]).advance(partition.start)
    lots = np.random.Generator(stream).random(len(table.matrix))
    for branch, rows in partition.arrivals(above, quotas):
        chances = quotas[branch].chances(rows)
        won = lots[rows.rows] < chances
        own = replace(table, matrix=table.matrix[rows.rows[won]])
        drawn[branch].append(Drawn(own, rows[won], 1 / chances[won]))
    return drawn


def join(shares: Sequence[Sequence[Drawn]]) -> Drawn:
    """One node's sample, from each partition's share of it."""
    pieces = [piece for share in shares for piece in share]
    matrix = np.concatenate([piece.table.matrix for piece in pieces])
    sample = ScoredSample(
        *(np.concatenate([getattr(p.sample, f.name) for p in pieces]) for f in fields(ScoredSample))
    )
    return Drawn(
        replace(pieces[0].table, matrix=frozen(matrix)),
        replace(sample, rows=np.arange(len(matrix))),
        np.concatenate([piece.boosts for piece in pieces]),
    )
