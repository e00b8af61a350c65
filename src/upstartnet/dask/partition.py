"""One encoded partition, and the sample that is drawn from many."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from upstartnet.dask.survey import naming_partition, partition_weights
from upstartnet.dask.tasks import Rows
from upstartnet.errors import InputError
from upstartnet.estimators.inputs import TrainingInput
from upstartnet.table.row_numbers import without_row_numbers
from upstartnet.table.schema import Schema
from upstartnet.table.sources import as_table
from upstartnet.training.rows import RowsInMemory, Sample
from upstartnet.workers import Workers


@dataclass(frozen=True)
class Partition:
    """Some rows, under the whole table's schema and classes."""

    given: TrainingInput
    start: int = 0  # The number of its first row in the whole table.

    @property
    def by_row(self) -> dict[str, Any]:
        """The fields of `given` that have an entry for each row."""
        names = "matrix", "labels", "weights", "groups"
        return {name: array for name in names if (array := getattr(self.given, name)) is not None}

    def __sizeof__(self) -> int:
        """Dask decides by this what to move and what to spill."""
        return sum(array.nbytes for array in self.by_row.values())


def encode(rows: Rows, number: int, heading: TrainingInput, lengths: tuple[int, ...]) -> Partition:
    """`heading` is the table without its rows."""
    X, y, sample_weight, groups = rows
    table = as_table(X, for_fitting=True)
    with naming_partition(number):
        if table.n_rows != lengths[number]:
            raise InputError("its rows changed during the fit. They must be the same at each read.")
        weights = partition_weights(sample_weight, table.n_rows)
        given = heading.with_rows(table, heading.labels_of(y, table.n_rows), weights, groups)
    return Partition(given, sum(lengths[:number]))


def sums(partition: Partition, function: Callable[[np.ndarray, Sample], np.ndarray]) -> np.ndarray:
    table, sample = partition.given.rows()
    return RowsInMemory(table.matrix, sample, Workers()).total(function)


def draw(partition: Partition, chances: np.ndarray, seed: int) -> Partition:
    """Each row by its class's chance, weighted as if every class had the least of `chances`."""
    given, odds = partition.given, chances[partition.given.strata]
    # A row's lot follows from its number in the table, wherever the partitions are cut.
    # A hash of its content would take all of a million equal rows, or none.
    lots = np.random.Generator(np.random.PCG64(seed).advance(partition.start)).random(len(odds))
    won = (lots < odds) & (given.weights > 0)
    drawn = {name: array[won] for name, array in partition.by_row.items()}
    drawn["weights"] *= chances.min() / odds[won]
    return Partition(replace(given, **drawn))


def join(draws: Sequence[Partition], schema: Schema, share: float) -> Partition:
    """The drawn rows, this `share` of the table, together."""
    whole: Any = {name: np.concatenate([d.by_row[name] for d in draws]) for name in draws[0].by_row}
    fixed = draws[0].given.fixed
    schema = without_row_numbers(schema, whole["matrix"], whole["labels"], fixed, share)
    return Partition(replace(draws[0].given, **whole, schema=schema))
