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
import pyarrow as pa
from dask.delayed import Delayed, delayed

from upstartnet.errors import InputError
from upstartnet.workers import single_threaded_blas

_FAN_IN = 16

# One partition of X, y, sample_weight or None, and groups or None.
Rows = tuple[Any, Any, Any, Any]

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


def aligned_partitions(X: Any, y: Any, sample_weight: Any, groups: Any = None) -> list[Recipe]:
    """The `Rows` of each partition."""
    features = partitions_of("X", X)

    def beside(name: str, column: Any) -> Sequence[Delayed | None]:
        if column is None and name != "y":
            return [None] * len(features)
        # Arrays of known length need not come in the same chunks.
        are_arrays = isinstance(X, da.Array) and isinstance(column, da.Array)
        if are_arrays and column.ndim and X.shape[0] == column.shape[0]:
            column = column.rechunk({0: X.chunks[0]})
        if len(parts := partitions_of(name, column)) != len(features):
            raise InputError(
                f"X has {len(features):,} partitions and {name} has {len(parts):,}. "
                "Take them from one frame, after any persist(), or give both as arrays of known "
                "length, with to_dask_array(lengths=True)."
            )
        return parts

    others = beside("y", y), beside("sample_weight", sample_weight), beside("groups", groups)
    return [Recipe(unchanged, (rows,)) for rows in zip(features, *others, strict=True)]


def partitions_of(name: str, collection: Any) -> list[Delayed]:
    if not hasattr(collection, "to_delayed") or not hasattr(collection, "ndim"):
        raise InputError(
            f"{name} must be a Dask frame, series or array, not {type(collection).__name__}. "
            "For a table that is in memory, use UpstartClassifier or UpstartRegressor."
        )
    if getattr(collection, "numblocks", ())[1:] not in ((), (1,)):  # Rows must be whole.
        collection = collection.rechunk({1: -1})
    # Optimising would fuse the partitions of X and y differently, and read each file twice.
    parts = collection.to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else parts.ravel().tolist()
