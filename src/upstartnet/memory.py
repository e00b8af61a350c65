"""Telling early, as from a file's first rows, that a table will not fit in memory."""

import os
from contextlib import suppress
from pathlib import Path

from upstartnet.errors import InputError

MOST_SPARSE_CELLS = 100_000_000
# The frame, the encoded matrix and the working copies of a fit, at eight bytes each.
_BYTES_A_CELL = 24
_BYTES_A_SCORE, _SURELY_FREE = 32, 1 << 28
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """The bytes that this process may use: the least of the machine's, container's and ulimit's."""
    limits = [float("inf")]
    with suppress(AttributeError, ImportError, ValueError):  # Windows tells neither.
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits += [
            resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
        ]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def require_room(data: str, n_rows: int, n_columns: int, n_bytes: int, share: float) -> None:
    """Stop if the table, of which a `share` has this size as read, is too large to hold."""
    n_cells = n_rows * n_columns
    needed, limit = max(_BYTES_A_CELL * n_cells, n_bytes + 8 * n_cells) / share, memory_limit()
    if needed > limit:
        raise InputError(
            f"{data} will not fit in memory: about {n_rows / share:,.0f} rows of {n_columns:,} "
            f"columns need about {needed / 1e9:,.1f} GB, and the limit here is {limit / 1e9:,.1f} "
            "GB. Train with `fit --dask`, or use fewer rows or columns."
        )


def require_room_for_classes(n_rows: int, n_classes: int) -> None:
    """Stop if fitting or scoring cannot hold its few numbers for each row and class."""
    needed = _BYTES_A_SCORE * n_rows * n_classes
    if needed > _SURELY_FREE and needed > (limit := memory_limit()):
        raise InputError(
            f"{n_rows:,} rows of {n_classes:,} classes need about {needed / 1e9:,.1f} GB, and "
            f"the memory limit here is {limit / 1e9:,.1f} GB. Use fewer classes or rows."
        )


def require_dense_room(what: str, n_rows: float, n_columns: int) -> None:
    """Stop if a sparse table is too large to be held dense."""
    if n_rows * n_columns > MOST_SPARSE_CELLS:
        raise InputError(
            f"{what} has {n_rows:,.0f} rows by {n_columns:,} columns. A sparse table is held "
            f"dense, and the limit is {MOST_SPARSE_CELLS:,} cells (800 MB). Keep fewer columns "
            "(SelectKBest, TruncatedSVD) or fewer rows, or pass one-hot columns as the categories "
            "that they came from."
        )
