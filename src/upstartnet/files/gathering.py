"""All the batches of DATA as one table of cells, unless it will not fit in memory."""

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.files.batches import read_batches
from upstartnet.files.cells import Cells, is_text, joined
from upstartnet.files.formats import SPARSE_PREFIX
from upstartnet.files.memory import require_dense_room, require_room
from upstartnet.files.names import listed, matches
from upstartnet.files.numbers import NumberReader
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import files_named

_SHORT_FILE_SHARE = 0.25


class _NotPlainError(Exception):
    """A column that began with plain numbers goes on with something else."""


def gather(
    data: str,
    options: ReadOptions,
    text_columns: Callable[[Cells], Collection[str | None]],
    on_progress: Callable[[float], None],
) -> Cells:
    """Read everything. `text_columns` names, from the first batch, those needed as typed.

    In a long text file, columns that begin with plain numbers are parsed straight to numbers,
    which saves most of the memory. If one of them proves to be anything else, all is read again.
    """
    batches = read_batches(data, options)
    first = next(batches)
    as_typed = text_columns(first)
    is_long_text = bool(first.separator) and first.share < _SHORT_FILE_SHARE
    if not is_long_text or data == "-" or not all(map(os.path.isfile, files_named(data))):
        return _whole(chain([first], batches), data, on_progress)
    numbers = NumberReader(first, options)
    plain = frozenset(n for n in first.names if n not in as_typed and numbers.is_plain(n))
    quick = replace(options, numbers=plain)
    try:
        parsed = (_with_numbers(cells, quick) for cells in read_batches(data, quick))
        return replace(_whole(parsed, data, on_progress), first_text=first.table)
    except _NotPlainError:
        return _whole(chain([first], batches), data, on_progress)


def _with_numbers(cells: Cells, options: ReadOptions) -> Cells:
    """Finish what the parser left as text, as it does around an empty line."""
    columns = dict(zip(cells.names, cells.table.columns, strict=True))
    reader = NumberReader(cells, replace(options, decimal="."))
    for name in options.numbers:
        if name not in columns:
            raise _NotPlainError
        if is_text(columns[name]):
            if (values := reader.read_plain(name)) is None:
                raise _NotPlainError
            columns[name] = values
    return replace(cells, table=pa.table(columns))


def _whole(batches: Iterable[Cells], data: str, on_progress: Callable[[float], None]) -> Cells:
    parts: list[Cells] = []
    names: set[str] = set()
    n_rows = n_bytes = 0
    for cells in batches:
        parts.append(named_like(parts[0], cells) if parts else cells)
        names.update(parts[-1].names)
        n_rows, n_bytes = n_rows + len(cells.table), n_bytes + cells.table.nbytes
        if cells.sparse:
            require_dense_room(data, n_rows, len(names), cells.share)
        require_room(data, n_rows, len(names), n_bytes, cells.share)
        on_progress(cells.share)
    whole = joined(parts)
    return _with_zeros(whole) if whole.sparse else whole


def named_like(first: Cells, cells: Cells) -> Cells:
    if cells.names == first.names or (cells.sparse and first.sparse):
        return cells
    pairs = matches(first.names, cells.names)
    odd = [n for n in first.names if n not in pairs] + sorted({*cells.names} - {*pairs.values()})
    if odd:
        raise InputError(
            f"{cells.source} and {first.source} must have the same columns, but only one of them "
            f"has {listed(odd)}."
        )
    return replace(cells, table=pa.table({name: cells.table[pairs[name]] for name in first.names}))


def _with_zeros(cells: Cells) -> Cells:
    """Sparse columns in the order of their indices, with zero where a batch lacked one."""
    names = sorted(cells.names[1:], key=lambda name: int(name.removeprefix(SPARSE_PREFIX)))
    columns = [cells.table.column(0), *(cells.table[name].fill_null(0.0) for name in names)]
    return replace(cells, table=pa.table(columns, [cells.names[0], *names]))
