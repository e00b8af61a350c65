"""Fitting a schema: each column's kind, its levels and its range."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.table.cells import (
    BOOLEANS,
    LARGEST_EXACT,
    Cells,
    as_arrow,
    as_floats,
    distinct_values,
    infinite_error,
    level_of,
    number_of,
)
from upstartnet.table.column import Column, Holds
from upstartnet.table.decimal_mark import head_rows
from upstartnet.table.dialect import Rules, Typing
from upstartnet.table.scanning import summarise_columns
from upstartnet.table.schema import Schema
from upstartnet.table.sources import Table, refuse_repeats
from upstartnet.table.text import is_text
from upstartnet.table.typer import Typer, column_for

MOST_LEVELS = 50_000  # With the pooled level and a gap, every code fits in two bytes.
NEVER_POOLED = 32  # A column with at most this many levels keeps them all.
_MOST_UNIQUE = 10  # Up to this many, levels that never repeat may be a small table's.
_FEW_REPEATS = 0.1  # With a lower share of its rows in repeated levels, a column names rows,
_COMMON_ROWS = 5  # unless some level has this many.
_DIGITS = re.compile("([0-9]+)")
_TELLING_GAPS = 0.1  # With this share of gaps, having an identifier at all may say something.


class Counted(NamedTuple):
    """A column's cells, each standing for some number of rows."""

    name: str
    cells: Cells
    counts: np.ndarray
    forced: bool  # Whether the user listed it as a category.


def fit_schema(table: Table, weights: np.ndarray, categorical: Any = None) -> Schema:
    """Describe `table`, counting each row by its weight."""
    refuse_repeats(table.names, table.names)
    forced, counts = forced_places(table, categorical), _row_counts(weights)
    places = range(len(table.names)) if table.numbers is None else sorted(forced)
    given = [Counted(table.names[p], table.cells(p), counts, p in forced) for p in places]
    schema = describe_columns(given, table.named, table.typing)
    if table.numbers is None:
        return schema
    numbers = [Column(name, "number", holds="numbers") for name in table.names]
    columns = dict(enumerate(_with_ranges(numbers, table.numbers, counts)))
    columns.update(zip(places, schema.columns, strict=True))
    return replace(schema, columns=tuple(columns.values()))


def describe_columns(given: Sequence[Counted], named: bool, typing: Typing | None) -> Schema:
    """The schema of these columns; `typing` is what a file reader already found."""

    def head() -> Iterator[pa.ChunkedArray]:
        for each in given:
            if each.cells.dtype.kind in "OUST" and not is_declared(each.cells):
                yield as_arrow(each.cells[: head_rows(len(given))])

    typer = Typer(Rules(), head=head)
    columns = [_fit_column(typer, *each) for each in given]
    typing = typing or typer.typing()
    orders = typer.day_first | typing.day_first
    columns = [replace(column, day_first=orders.get(column.name)) for column in columns]
    columns = [_as_written(column, typing) for column in columns]
    return Schema(tuple(columns), named, typing.dialect)


def _as_written(column: Column, typing: Typing) -> Column:
    """With what an export must know of the raw cells, which it reads without the typer."""
    levels = set(column.levels)
    respelled = typing.merged.get(column.name, {})
    merged = [text for text, level in respelled.items() if level_of(level) in levels]
    zoned = column.kind == "date" and column.name in typing.zoned
    return replace(column, merged=tuple(sorted(merged)), zoned=zoned)


def is_declared(cells: Cells) -> bool:
    """Whether the column's type says that it holds levels."""
    return isinstance(cells.dtype, pd.CategoricalDtype)


def _row_counts(weights: np.ndarray) -> np.ndarray:
    """Whole weights are counts of rows. Any others have no such scale, so they average one."""
    if np.array_equal(weights, np.floor(weights)):
        return weights
    shares = weights / weights.max()
    return shares * (np.count_nonzero(shares) / shares.sum())


def forced_places(table: Table, categorical: Any) -> set[int]:
    """The places of the columns that `categorical` names."""
    if categorical is None:
        return set()
    several = np.iterable(categorical) and not isinstance(categorical, str)
    entries, n_columns = list(categorical) if several else [categorical], len(table.names)
    if len(entries) == n_columns and all(isinstance(entry, BOOLEANS) for entry in entries):
        return set(np.flatnonzero(entries).tolist())
    places = {name: place for place, name in enumerate(table.names)}
    forced = set()
    for entry in entries:
        whole = isinstance(entry, int | np.integer) and not isinstance(entry, bool)
        if str(entry) in places and (not whole or entry in table.labels):
            forced.add(places[str(entry)])
        elif whole and -n_columns <= entry < n_columns:
            forced.add(int(entry) % n_columns)
        else:
            raise InputError(
                f"categorical names {entry!r}, which is not a column. Give column names, "
                f"positions below {n_columns}, or one boolean for each column."
            )
    return forced


def _fit_column(typer: Typer, name: str, cells: Cells, counts: np.ndarray, forced: bool) -> Column:
    if not counts.all():
        cells, counts = cells[counts > 0], counts[counts > 0]
    if not forced and not is_declared(cells):
        given = as_arrow(cells)
        if (values := typer.guess(name, given)) is not None:
            column = column_for(name, values)
            if is_text(given) and column.holds != "times":
                column = replace(column, holds="text")
            return _with_ranges([column], as_floats(values)[:, None], counts)[0]
    places, distinct = distinct_values(cells)
    nulls, *totals = np.bincount(places + 1, counts, len(distinct) + 1).tolist()
    return _fit_levels(name, list(zip(distinct, totals, strict=True)), counts.sum(), nulls, forced)


def _with_ranges(columns: list[Column], values: np.ndarray, counts: np.ndarray) -> list[Column]:
    summary = summarise_columns(values, counts)
    summary[2] /= counts.sum()
    return [_with_range(c, *found) for c, found in zip(columns, summary.T.tolist(), strict=True)]


def _with_range(column: Column, low: float, high: float, gaps: float) -> Column:
    if low > high:
        return Column(column.name, "ignored", gaps=1.0, reason="empty")
    if math.isinf(low) or math.isinf(high):
        raise infinite_error(column.name)
    if low == high and not gaps:
        return Column(column.name, "ignored", reason="constant")
    return replace(column, low=low + 0.0, high=high + 0.0, gaps=min(gaps, 1.0))  # No -0.0.


def _fit_levels(
    name: str, seen: list[tuple[Any, float]], total: float, nulls: float, forced: bool
) -> Column:
    counts: dict[str, float] = defaultdict(float)
    for value, count in seen:
        if isinstance(value, float) and math.isinf(value):
            raise infinite_error(name)
        counts[level_of(value)] += count
    gaps = min(float((nulls + counts.pop("", 0.0)) / total), 1.0)
    if not counts:
        return Column(name, "ignored", gaps=1.0, reason="empty")
    if len(counts) == 1 and not gaps:
        return Column(name, "ignored", reason="constant")
    kept = _repeated_levels(counts) or (list(counts) if forced else [])
    if not kept and gaps < _TELLING_GAPS:
        return Column(name, "ignored", gaps=gaps, reason="identifier")
    kept = kept or [min(counts, key=lambda level: (-counts[level], level))]  # A category needs one.
    holds = _what_levels_hold([value for value, _ in seen if not isinstance(value, str) or value])
    order: Any = _natural_order if holds != "numbers" else float
    kept = sorted(kept, key=order)
    commonest = set(sorted(kept, key=counts.__getitem__, reverse=True)[:MOST_LEVELS])
    levels = tuple(level for level in kept if level in commonest)
    pooled = len(levels) < len(counts)
    rest = math.fsum(counts[level] for level in counts.keys() - commonest)
    sizes = [*(counts[level] for level in levels), rest]
    shares = tuple(min(float(count / total), 1.0) for count in sizes)
    return Column(name, "category", levels, gaps=gaps, holds=holds, pooled=pooled, shares=shares)


def _repeated_levels(counts: dict[str, float]) -> list[str]:
    """The levels to learn from; none for an identifier."""
    total = math.fsum(counts.values())
    if len(counts) > _MOST_UNIQUE and total < len(counts) + 0.5:
        return []
    if len(counts) <= NEVER_POOLED:
        return list(counts)
    # The margin keeps rescaled weights from losing a level to rounding.
    repeated = {level: count for level, count in counts.items() if count >= 2 - 1e-9}
    is_rare = math.fsum(repeated.values()) < _FEW_REPEATS * total
    return [] if is_rare and max(repeated.values(), default=0) < _COMMON_ROWS else list(repeated)


def _what_levels_hold(values: list[Any]) -> Holds:
    if all(isinstance(value, BOOLEANS) for value in values):
        return "booleans"
    return "numbers" if all(map(_is_exact_number, values)) else "text"


def _is_exact_number(value: Any) -> bool:
    if isinstance(value, (str, *BOOLEANS)):
        return False
    if isinstance(value, int | np.integer):
        return abs(int(value)) <= LARGEST_EXACT
    number = number_of(value)
    return number is not None and math.isfinite(number)


def _natural_order(level: str) -> tuple[list[Any], str]:
    """Sorts "a2" before "a10", and "apple" before "Bean"."""
    parts: list[Any] = _DIGITS.split(level.casefold())
    parts[1::2] = [(len(digits.lstrip("0")), digits.lstrip("0")) for digits in parts[1::2]]
    return parts, level
