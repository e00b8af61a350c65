"""All the batches of DATA as one table of cells, unless it will not fit in memory."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from upstartnet.files.batches import read_batches
from upstartnet.files.cells import Cells, joined
from upstartnet.files.formats import SPARSE_PREFIX
from upstartnet.files.memory import require_dense_room, require_room
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import files_named

_SHORT_FILE_SHARE = 0.25


class _NotPlainError(Exception):
    """A column that began with plain numbers goes on with something else."""


def gather(
    data: str,
    options: ReadOptions,
    guessed: Callable[[Cells], Collection[str]],
    on_progress: Callable[[float], None],
) -> tuple[Cells, Cells]:
    """The first batch as it was read, and all the rows.

    In a long text file, those of the `guessed` columns that begin with plain numbers are kept as
    numbers, which saves most of the memory. If one proves to be anything else, all is read again.
    """
    batches = read_batches(data, options)
    first = next(batches)
    names, batches = guessed(first), (cells.named_like(first) for cells in chain([first], batches))
    is_long_text = bool(first.separator) and first.share < _SHORT_FILE_SHARE
    if is_long_text and data != "-" and all(map(os.path.isfile, files_named(data))):
        try:
            return first, _whole(_with_numbers(batches, first, names, options), data, on_progress)
        except _NotPlainError:
            batches = (cells.named_like(first) for cells in read_batches(data, options))
    return first, _whole(batches, data, on_progress)


def _with_numbers(
    batches: Iterable[Cells], first: Cells, names: Collection[str], options: ReadOptions
) -> Iterator[Cells]:
    typer = first.typer(options)
    found = ((name, typer.plain(first.table[name])) for name in names)
    plain = [name for name, values in found if values is not None and not np.isnan(values).all()]
    for name in plain:
        typer.note_codes(name, first.table[name])
    for cells in batches:
        columns = dict(zip(cells.names, cells.table.columns, strict=True))
        for name in plain:
            columns[name] = typer.plain(columns[name])
            if columns[name] is None or cells.separator != first.separator:
                raise _NotPlainError
        yield replace(cells, table=pa.table(columns))


def _whole(batches: Iterable[Cells], data: str, on_progress: Callable[[float], None]) -> Cells:
    parts: list[Cells] = []
    names: set[str] = set()
    n_rows = n_bytes = 0
    for cells in batches:
        parts.append(cells)
        names.update(cells.names)
        n_rows, n_bytes = n_rows + len(cells.table), n_bytes + cells.table.nbytes
        if cells.sparse:
            require_dense_room(data, n_rows, len(names), cells.share)
        require_room(data, n_rows, len(names), n_bytes, cells.share)
        on_progress(cells.share)
    whole = joined(parts)
    return _with_zeros(whole) if whole.sparse else whole


def _with_zeros(cells: Cells) -> Cells:
    """Sparse columns in the order of their indices, with zero where a batch lacked one."""
    names = sorted(cells.names[1:], key=lambda name: int(name.removeprefix(SPARSE_PREFIX)))
    columns = [cells.table.column(0), *(cells.table[name].fill_null(0.0) for name in names)]
    return replace(cells, table=pa.table(columns, [cells.names[0], *names]))
