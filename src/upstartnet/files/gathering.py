"""All the batches of DATA as one table of cells, unless it will not fit in memory."""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from upstartnet.files.batches import read_batches
from upstartnet.files.cells import Cells, joined
from upstartnet.files.formats import SPARSE_PREFIX
from upstartnet.files.options import ReadOptions
from upstartnet.files.roles import Plan, Roles
from upstartnet.files.sources import files_named
from upstartnet.memory import require_dense_room, require_room
from upstartnet.table.text import is_text
from upstartnet.table.typer import Typer

_SHORT_FILE_SHARE = 0.25


class _NotPlainError(Exception):
    """A column that began with plain numbers goes on with something else."""


def gather(
    data: str, options: ReadOptions, roles: Roles, on_progress: Callable[[float], None]
) -> tuple[Cells, Cells]:
    """The first batch as it was read, and all the rows.

    In a long text file, the features that begin with plain numbers are kept as
    numbers, which saves most of the memory. If one proves to be anything else, all is read again.
    """
    batches = read_batches(data, options)
    first = next(batches)
    # A mistyped name does not wait for a long read. In a sparse file, more columns are to come.
    plan = Plan.of(first.without_empty_end(), Roles(roles.target) if first.sparse else roles)
    names, typer = [n for n in plan.features if n not in plan.categorical], first.typer(options)
    is_long_text = bool(first.separator) and first.share < _SHORT_FILE_SHARE
    can_reread = is_long_text and data != "-" and all(map(os.path.isfile, files_named(data)))
    if can_reread and typer.mark.certain == ".":
        plain = frozenset(name for name in names if typer.are_plain(name, first.table[name]))
        quick = read_batches(data, replace(options, numbers=plain))
        parsed = (_with_numbers(cells, first, plain, typer) for cells in quick)
        with suppress(_NotPlainError):
            return first, _whole(parsed, data, on_progress)
    rest = (cells.named_like(first) for cells in batches)
    return first, _whole(chain([first], rest), data, on_progress)


def _with_numbers(cells: Cells, first: Cells, names: Collection[str], typer: Typer) -> Cells:
    """Finish what the parser left as text, as it does around an empty line."""
    cells = cells.named_like(first)
    columns = dict(zip(cells.names, cells.table.columns, strict=True))
    columns |= {name: typer.plain(columns[name]) for name in names if is_text(columns[name])}
    if cells.separator != first.separator or any(column is None for column in columns.values()):
        raise _NotPlainError
    return replace(cells, table=pa.table(columns))


def _whole(batches: Iterable[Cells], data: str, on_progress: Callable[[float], None]) -> Cells:
    parts: list[Cells] = []
    names: set[str] = set()
    n_rows = n_bytes = 0
    for cells in batches:
        parts.append(cells)
        names.update(cells.names)
        n_rows, n_bytes = n_rows + len(cells.table), n_bytes + cells.table.nbytes
        if cells.sparse:
            require_dense_room(f"{data}, to judge by its start,", n_rows / cells.share, len(names))
        require_room(data, n_rows, len(names), n_bytes, cells.share)
        on_progress(cells.share)
    whole = joined(parts)
    return _with_zeros(whole) if whole.sparse else whole


def _with_zeros(cells: Cells) -> Cells:
    """Sparse columns in the order of their indices, with zero where a batch lacked one."""
    names = sorted(cells.names[1:], key=lambda name: int(name.removeprefix(SPARSE_PREFIX)))
    columns = [cells.table.column(0), *(cells.table[name].fill_null(0.0) for name in names)]
    return replace(cells, table=pa.table(columns, [cells.names[0], *names]))
