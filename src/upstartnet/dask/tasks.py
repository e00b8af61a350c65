"""Running our functions as Dask tasks.

Nothing is scattered, and totals are added in the order of the partitions. So whatever a lost
worker held can be computed again, to the same bits.
"""

import logging
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
import pyarrow as pa
from dask.delayed import Delayed, delayed

from upstartnet.errors import InputError
from upstartnet.workers import single_threaded_blas

_FAN_IN = 16

Rows = tuple[Any, Any, Any]  # One partition of X, of y, and of sample_weight or None.

log = logging.getLogger("upstartnet.dask")


def _run(function: Callable[..., Any], *arguments: Any) -> Any:
    with single_threaded_blas():
        result = function(*arguments)
    # Dask would count what Arrow keeps of earlier partitions against the worker's limit.
    pa.default_memory_pool().release_unused()
    return result


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    """A lazy call. Dask searches `arguments` for other tasks, so wrap large ones with `shared`."""
    return _named_task(function.__name__, function, *arguments)


def _named_task(name: str, *call: Any) -> Delayed:
    """The scheduler learns how long tasks take, and which to hold back, by their names."""
    return delayed(_run)(*call, dask_key_name=f"{name}-{uuid4().hex}")


@dataclass(frozen=True)
class Recipe:
    """A partition that is made within each task that uses it, so Dask never holds or moves it."""

    make: Callable[..., Any]
    inputs: tuple[Any, ...]

    def then(self, function: Callable[..., Any], *arguments: Any) -> "Recipe":
        """The recipe for `function(partition, *arguments)`."""
        make = partial(_chained, self.make, len(self.inputs), function)
        return Recipe(make, (*self.inputs, *arguments))

    def task(self, function: Callable[..., Any], *arguments: Any) -> Delayed:
        """`function(partition, *arguments)`, lazily."""
        whole = self.then(function, *arguments)
        return _named_task(function.__name__, whole.make, *whole.inputs)


def _chained(first: Callable[..., Any], count: int, second: Callable[..., Any], *both: Any) -> Any:
    return second(first(*both[:count]), *both[count:])


def unchanged(value: Any) -> Any:
    return value


def shared(value: Any) -> Delayed:
    """A value that is sent to a worker once, however many tasks use it."""
    return delayed(value, traverse=False)


def total(parts: Sequence[Delayed]) -> Delayed:
    """The sum of `parts`, taken on the workers a few at a time."""
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [task(reduce, operator.add, list(parts[n : n + _FAN_IN])) for n in starts]
    return parts[0]


def aligned_partitions(X: Any, y: Any, sample_weight: Any) -> list[Recipe]:
    """Each partition of `X`, with its labels and its weights or None."""
    features = partitions_of("X", X)
    labels = partitions_of("y", _cut_like(X, y))
    weights: Sequence[Delayed | None] = [None] * len(features)
    if sample_weight is not None:
        weights = partitions_of("sample_weight", _cut_like(X, sample_weight))
    for name, parts in (("y", labels), ("sample_weight", weights)):
        if len(parts) != len(features):
            raise InputError(
                f"X has {len(features):,} partitions and {name} has {len(parts):,}. "
                "Take them from one frame, after any persist(), or give both as arrays of known "
                "length, with to_dask_array(lengths=True)."
            )
    return [Recipe(unchanged, (rows,)) for rows in zip(features, labels, weights, strict=True)]


def _cut_like(X: Any, column: Any) -> Any:
    """Arrays of known length need not come in the same chunks."""
    if isinstance(X, da.Array) and isinstance(column, da.Array) and X.shape[:1] == column.shape[:1]:
        return column if np.isnan(X.shape[0]) else column.rechunk({0: X.chunks[0]})
    return column


def partitions_of(name: str, collection: Any) -> list[Delayed]:
    if not hasattr(collection, "to_delayed") or not hasattr(collection, "ndim"):
        raise InputError(
            f"{name} must be a Dask frame, series or array, not {type(collection).__name__}. "
            "For a table that is in memory, use UpstartClassifier or UpstartRegressor."
        )
    # Optimising would fuse the partitions of X and y differently, and read each file twice.
    parts = _whole_rows(collection).to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else parts.ravel().tolist()


def _whole_rows(collection: Any) -> Any:
    """`collection` with no row divided between chunks."""
    is_divided = hasattr(collection, "numblocks") and collection.numblocks[1:] not in ((), (1,))
    return collection.rechunk({1: -1}) if is_divided else collection
