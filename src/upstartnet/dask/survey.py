"""The first pass: every column's values and every class, counted over all rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.dask.tasks import Rows
from upstartnet.errors import InputError
from upstartnet.estimators.labels import (
    MOST_CLASSES,
    label_values,
    read_labels,
    read_sample_weights,
    read_targets,
    target_name,
)
from upstartnet.fitted import LOG_LOSS
from upstartnet.table.cells import LARGEST_EXACT, Cells, as_arrow, as_floats, distinct_values
from upstartnet.table.dialect import Typing
from upstartnet.table.inference import (
    MOST_LEVELS,
    Counted,
    describe_columns,
    forced_places,
    is_declared,
)
from upstartnet.table.schema import Schema
from upstartnet.table.sources import as_table, refuse_repeats

MOST_VALUES = 4 * MOST_LEVELS  # Kept for one column.
ENOUGH_REPEATS = 100  # To show that a label is a class, and not a measurement.


@dataclass(frozen=True)
class Digest:
    """A few cells that stand for a column: its distinct values or, if measured, its extremes."""

    values: pd.Series
    sizes: np.ndarray  # For each value, its rows and their weight.
    is_levels: bool  # Whether its type or the user says so.
    forced: bool

    @property
    def cells(self) -> pd.Series:
        return self.values.astype("category") if self.is_levels and not self.forced else self.values

    @classmethod
    def of(cls, cells: Cells, sizes: np.ndarray, is_levels: bool, forced: bool) -> "Digest":
        is_measured = not is_levels and cells.dtype.kind in "fiumM"
        numbers = as_floats(as_arrow(cells).to_numpy()) if is_measured else np.zeros(0)
        may_be_codes = cells.dtype.kind in "iu" and (np.abs(numbers) >= LARGEST_EXACT).any()
        if is_measured and not may_be_codes:
            rows, totals = _extremes(numbers, sizes)
        else:
            rows, totals = _commonest(cells, sizes)
        values = cells.iloc[rows] if isinstance(cells, pd.Series) else pd.Series(cells[rows])
        if is_declared(values):  # Partitions differ in their categories.
            values = values.astype(object)
        return cls(values.reset_index(drop=True), totals, is_levels, forced)

    def __add__(self, other: "Digest") -> "Digest":
        both = [self.values, other.values]
        if self.values.dtype != other.values.dtype:  # A partition of gaps may have any type.
            both = [part.astype(object) for part in both]
        sizes = np.concatenate([self.sizes, other.sizes])
        return Digest.of(pd.concat(both), sizes, self.is_levels or other.is_levels, self.forced)


def _commonest(cells: Cells, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each of the commonest values and for the gaps, with their sizes."""
    places = distinct_values(cells)[0] + 1
    totals = np.column_stack([np.bincount(places, size) for size in sizes.T])
    rows = np.zeros(len(totals), np.int64)
    rows[places] = np.arange(len(places))
    order = 1 + np.argsort(-totals[1:, 0], kind="stable")
    if len(order) > MOST_VALUES:  # The gaps keep their share.
        totals[0] *= totals[order[:MOST_VALUES]].sum(axis=0) / totals[order].sum(axis=0)
    kept = np.append(0, order[:MOST_VALUES])
    kept = kept[totals[kept, 0] > 0]
    return rows[kept], totals[kept]


def _extremes(values: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the least value, the greatest and a gap, which share all rows and weight."""
    is_gap = np.isnan(values)
    shares = {is_gap.argmax(): sizes[is_gap].sum(axis=0)} if is_gap.any() else {}
    if not is_gap.all():
        ends = {np.nanargmin(values), np.nanargmax(values)}
        shares |= dict.fromkeys(sorted(ends), sizes[~is_gap].sum(axis=0) / len(ends))
    return np.array(list(shares)), np.array(list(shares.values()))


@dataclass(frozen=True)
class Survey:
    """What some partitions hold. Rows without weight show only in `lengths` and `labels`."""

    lengths: tuple[int, ...]
    names: tuple[str, ...] = ()
    named: bool = True
    typing: Typing | None = None
    target: str | None = None
    columns: tuple[Digest, ...] = ()
    labels: pd.DataFrame | None = None  # The `rows` and `weight` of each label.
    weight: str | None = None

    def __add__(self, other: "Survey") -> "Survey":
        if self.names and other.names and self.names != other.names:
            raise InputError(
                "The partitions of X must have the same columns in the same order, but one has "
                f"{list(self.names)} and another {list(other.names)}."
            )
        columns = self.columns or other.columns
        if self.columns and other.columns:
            columns = tuple(a + b for a, b in zip(self.columns, other.columns, strict=True))
        first = self if self.names else other
        if self.typing and other.typing:  # Each file may spell a level in its own way.
            ours, theirs = self.typing.merged, other.typing.merged
            merged = {name: ours.get(name, {}) | theirs.get(name, {}) for name in ours | theirs}
            first = replace(first, typing=replace(self.typing, merged=merged))
        counted = [part.labels for part in (self, other) if part.labels is not None]
        labels = _by_label(pd.concat(counted)) if counted else None
        return replace(first, lengths=self.lengths + other.lengths, columns=columns, labels=labels)

    def classes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sorted classes, with the number and the weight of their rows."""
        if self.labels is None or not self.names:
            raise InputError("The table has no rows or no columns. There is nothing to learn from.")
        rows, weights = self.labels["rows"].to_numpy(), self.labels["weight"].to_numpy()
        repeats = np.minimum(rows, ENOUGH_REPEATS)
        classes, codes = read_labels(np.repeat(self.labels.index, repeats), repeats.sum())
        read_sample_weights(weights, len(weights))  # Refuses a total of zero.
        order = np.argsort(codes[np.cumsum(repeats) - 1])
        return classes, rows[order], weights[order]

    def schema(self) -> Schema:
        """The schema that `fit_schema` would give the whole table."""
        columns = [
            Counted(name, digest.cells, digest.sizes[:, 0], digest.sizes[:, 1], digest.forced)
            for name, digest in zip(self.names, self.columns, strict=True)
        ]
        return describe_columns(columns, self.named, self.typing)


def _by_label(counts: pd.DataFrame) -> pd.DataFrame:
    counts = counts.groupby(level=0, sort=False).sum()
    refuse_many_classes(len(counts))
    return counts


def refuse_many_classes(n_classes: int) -> None:
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"The target has more than {MOST_CLASSES:,} values, so it looks continuous or like an "
            "identifier. For a number, use DaskUpstartRegressor or --task regression."
        )


@contextmanager
def naming_partition(number: int) -> Iterator[None]:
    """Positions in an error's message count from the start of this partition."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Partition {number}: {error}") from None


def partition_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """One weight for each row; unlike a table, a partition may have none but zeros."""
    if sample_weight is not None and np.array_equal(sample_weight, np.zeros(n_rows)):
        return np.zeros(n_rows)
    return read_sample_weights(sample_weight, n_rows)


def survey(rows: Rows, number: int, categorical: Any, loss: str = LOG_LOSS) -> Survey:
    """Check and summarise one partition."""
    X, y, sample_weight, _ = rows
    table = as_table(X, for_fitting=True)
    refuse_repeats(table.names, table.names)
    forced = forced_places(table, categorical)
    with naming_partition(number):
        labels = label_values(y, table.n_rows)
        if not table.n_rows:
            return Survey((0,))
        if loss != LOG_LOSS:  # A regression's rows are counted as one class.
            labels = np.zeros_like(read_targets(labels, table.n_rows, loss), np.int64)
        weights = partition_weights(sample_weight, table.n_rows)
    counts = _by_label(pd.DataFrame({"rows": 1, "weight": weights}, labels))
    kept, columns = weights > 0, []
    sizes = np.column_stack([np.ones(kept.sum()), weights[kept]])
    for place in range(len(table.names) if kept.any() else 0):
        cells = table.cells(place) if kept.all() else table.cells(place)[kept]
        is_levels = place in forced or is_declared(cells)
        columns.append(Digest.of(cells, sizes, is_levels, place in forced))
    names = tuple(table.names)
    return Survey(
        (table.n_rows,), names, table.named, table.typing, target_name(y), tuple(columns), counts,
        target_name(sample_weight),
    )  # fmt: skip
