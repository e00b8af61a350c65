"""One encoded partition, and the sample that is drawn from many."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.dask.survey import naming_partition, partition_weights
from upstartnet.dask.tasks import Rows
from upstartnet.errors import InputError
from upstartnet.estimators.inputs import TrainingInput
from upstartnet.estimators.labels import label_values, read_groups, read_targets
from upstartnet.fitted import LOG_LOSS, Fitted
from upstartnet.scores.drift import bin_counts
from upstartnet.table.hashing import table_hash
from upstartnet.table.row_numbers import without_row_numbers
from upstartnet.table.schema import Schema
from upstartnet.table.sources import as_table
from upstartnet.training.rows import RowsInMemory, Sample
from upstartnet.workers import Workers


@dataclass(frozen=True)
class Partition:
    """Some rows, under the whole table's schema and classes, with a hash of their own."""

    given: TrainingInput
    start: int = 0  # The number of its first row in the whole table.

    @property
    def by_row(self) -> dict[str, Any]:
        """The fields of `given` that have an entry for each row."""
        names = "matrix", "labels", "weights", "groups"
        return {name: own for name in names if (own := getattr(self.given, name)) is not None}

    def __sizeof__(self) -> int:
        """Dask decides by this what to move and what to spill."""
        return sum(array.nbytes for array in self.by_row.values())


def encode(rows: Rows, number: int, heading: TrainingInput, lengths: tuple[int, ...]) -> Partition:
    """`heading` is the table without its rows."""
    X, y, sample_weight, groups = rows
    table, is_regression = as_table(X, for_fitting=True), heading.loss != LOG_LOSS
    with naming_partition(number):
        if is_regression:
            labels = read_targets(y, table.n_rows, heading.loss)
        else:
            labels = pd.Index(heading.classes).get_indexer(label_values(y, table.n_rows))
        if len(labels) != lengths[number] or not (is_regression or labels.min() >= 0):
            raise InputError("its rows changed during the fit. They must be the same at each read.")
        matrix = heading.schema.encode_table(table, warn=False)
        heading.fixed.check(heading.schema, matrix, labels)
        groups = read_groups(groups, len(labels))
    weights = partition_weights(sample_weight, len(labels))
    given = replace(heading, matrix=matrix, labels=labels, weights=weights, groups=groups)
    given = replace(given, table_hash=table_hash(matrix, labels, heading.schema))
    return Partition(given, sum(lengths[:number]))


def sums(partition: Partition, function: Callable[[np.ndarray, Sample], np.ndarray]) -> np.ndarray:
    table, sample = partition.given.rows()
    return RowsInMemory(table.matrix, sample, Workers()).total(function)


def hash_under(partition: Partition, schema: Schema) -> int:
    return int(partition.given.under(schema).table_hash, 16)


def bins_under(partition: Partition, fitted: Fitted) -> np.ndarray:
    return bin_counts(fitted, partition.given.under(fitted.schema).matrix)


def draw(partition: Partition, chances: np.ndarray, seed: int) -> Partition:
    """Each row by its class's chance, weighted as if every class had the least of `chances`."""
    given, own = partition.given, chances[partition.given.strata]
    # A row's lot follows from its number in the table, wherever the partitions are cut.
    # A hash of its content would take all of a million equal rows, or none.
    lots = np.random.Generator(np.random.PCG64(seed).advance(partition.start)).random(len(own))
    won = (lots < own) & (given.weights > 0)
    drawn = {name: array[won] for name, array in partition.by_row.items()}
    drawn["weights"] *= chances.min() / own[won]
    return Partition(replace(given, **drawn))


def join(draws: Sequence[Partition], schema: Schema, share: float) -> Partition:
    """The drawn rows, this `share` of the table, together and with the hash of all its rows."""
    hashed = f"{sum(int(each.given.table_hash, 16) for each in draws) % 2**64:016x}"
    whole: Any = {name: np.concatenate([d.by_row[name] for d in draws]) for name in draws[0].by_row}
    fixed = draws[0].given.fixed
    schema = without_row_numbers(schema, whole["matrix"], whole["labels"], fixed, share)
    return Partition(replace(draws[0].given, **whole, schema=schema, table_hash=hashed))
