"""Running our functions as Dask tasks.

Nothing is scattered, and totals are added in the order of the partitions. So whatever a lost
worker held can be computed again, to the same bits.
"""

import logging
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
from dask.delayed import Delayed, delayed

from upstartnet.errors import InputError
from upstartnet.workers import single_threaded_blas

_FAN_IN = 16

log = logging.getLogger("upstartnet.dask")


def _run(function: Callable[..., Any], *arguments: Any) -> Any:
    with single_threaded_blas():
        result = function(*arguments)
    # Dask would count what Arrow keeps of earlier partitions against the worker's limit.
    pa.default_memory_pool().release_unused()
    return result


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    """A lazy call. Dask searches `arguments` for other tasks, so wrap large ones with `shared`."""
    return delayed(_run, name=function.__name__)(function, *arguments)


def shared(value: Any) -> Delayed:
    """A value that is sent to a worker once, however many tasks use it."""
    return delayed(value, traverse=False)


def total(parts: Sequence[Delayed], add: Callable[[Any, Any], Any] = operator.add) -> Delayed:
    """The sum of `parts`, taken on the workers a few at a time."""
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [task(reduce, add, list(parts[start : start + _FAN_IN])) for start in starts]
    return parts[0]


def aligned_partitions(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """Each partition of `X`, with its labels and its weights or None."""
    features = partitions_of("X", X)
    labels = partitions_of("y", y)
    weights: Sequence[Delayed | None] = [None] * len(features)
    if sample_weight is not None:
        weights = partitions_of("sample_weight", sample_weight)
    for name, parts in (("y", labels), ("sample_weight", weights)):
        if len(parts) != len(features):
            raise InputError(
                f"X has {len(features):,} partitions and {name} has {len(parts):,}. "
                "Take them from one frame, or rechunk them to the same rows."
            )
    return list(zip(features, labels, weights, strict=True))


def partitions_of(name: str, collection: Any) -> list[Delayed]:
    if not hasattr(collection, "to_delayed") or not hasattr(collection, "ndim"):
        raise InputError(
            f"{name} must be a Dask frame, series or array, not {type(collection).__name__}. "
            "For a table that is in memory, use UpstartClassifier."
        )
    # Optimising would fuse the partitions of X and y differently, and read each file twice.
    parts = whole_rows(collection).to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else parts.ravel().tolist()


def whole_rows(collection: Any) -> Any:
    """`collection` with no row divided between chunks."""
    is_divided = hasattr(collection, "numblocks") and collection.numblocks[1:] not in ((), (1,))
    return collection.rechunk({1: -1}) if is_divided else collection
