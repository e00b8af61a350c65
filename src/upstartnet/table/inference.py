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
    is_long_whole,
    level_of,
    number_of,
)
from upstartnet.table.column import Column, Holds
from upstartnet.table.dates import are_serials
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
    rows: np.ndarray  # They decide its kind and its levels.
    weights: np.ndarray  # They only give the shares.
    forced: bool  # Whether the user listed it as a category.


def fit_schema(table: Table, weights: np.ndarray, categorical: Any = None) -> Schema:
    """Describe the rows of `table` that have any weight."""
    refuse_repeats(table.names, table.names)
    forced, rows = forced_places(table, categorical), np.ones(table.n_rows)
    plain: dict[int, Column] = {}
    if table.numbers is not None:  # One pass over the matrix settles most of its columns.
        numbers = [Column(name, "number", holds="numbers") for name in table.names]
        ranged = enumerate(_with_ranges(numbers, table.numbers, weights))
        plain = {place: c for place, c in ranged if place not in forced and _is_plain(c)}
    places = [place for place in range(len(table.names)) if place not in plain]
    given = [Counted(table.names[p], table.cells(p), rows, weights, p in forced) for p in places]
    schema = describe_columns(given, table.named, table.typing)
    traits = table.typing.traits if table.typing else {}
    columns = {
        place: replace(c, **traits[c.name]) if c.name in traits else c for place, c in plain.items()
    }
    columns.update(zip(places, schema.columns, strict=True))
    return replace(schema, columns=tuple(columns[place] for place in sorted(columns)))


def _is_plain(column: Column) -> bool:
    """Whether a column's numbers can be neither long codes nor days."""
    is_exact = column.kind == "number" and max(-column.low, column.high) < LARGEST_EXACT
    return is_exact and not are_serials(column.name, column.low, column.high)


def describe_columns(given: Sequence[Counted], named: bool, typing: Typing | None) -> Schema:
    """The schema of these columns; `typing` is what a file reader already found."""

    def head() -> Iterator[pa.ChunkedArray]:
        for column in given:
            if column.cells.dtype.kind in "OUST" and not is_declared(column.cells):
                yield as_arrow(column.cells[: head_rows(len(given))])

    typer = Typer(Rules(), head=head)
    columns = [_fit_column(typer, *column) for column in given]
    typing = typing or typer.typing()
    written = (_as_written(column, typer.traits | typing.traits, typing) for column in columns)
    return Schema(tuple(written), named, typing.dialect)


def _as_written(column: Column, traits: dict[str, Any], typing: Typing) -> Column:
    """With what the raw cells showed, which later rows and exports must follow."""
    if column.kind in ("number", "date"):
        return replace(column, **traits.get(column.name, {}))
    levels = set(column.levels)
    respelled = typing.merged.get(column.name, {}) if column.holds == "text" else {}
    merged = [text for text, level in respelled.items() if level_of(level) in levels]
    return replace(column, merged=tuple(sorted(merged)))


def is_declared(cells: Cells) -> bool:
    """Whether the column's type says that it holds levels."""
    return isinstance(cells.dtype, pd.CategoricalDtype)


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


def _fit_column(
    typer: Typer, name: str, cells: Cells, rows: np.ndarray, weights: np.ndarray, forced: bool
) -> Column:
    if not weights.all():
        cells, rows, weights = cells[weights > 0], rows[weights > 0], weights[weights > 0]
    if not forced and not is_declared(cells):
        given = as_arrow(cells)
        if (values := typer.guess(name, given)) is not None:
            column = column_for(name, values)
            if is_text(given) and column.holds != "times":
                column = replace(column, holds="text")
            return _with_ranges([column], as_floats(values)[:, None], weights)[0]
    places, distinct = distinct_values(cells)
    counts, totals = (np.bincount(places + 1, by, len(distinct) + 1) for by in (rows, weights))
    shares = totals / weights.sum()
    return _fit_levels(name, ["", *distinct], counts.tolist(), shares.tolist(), forced)


def _with_ranges(columns: list[Column], values: np.ndarray, counts: np.ndarray) -> list[Column]:
    summary = summarise_columns(values, counts)
    summary[2] /= counts.sum()
    return list(map(_with_range, columns, *summary.tolist()))


def _with_range(column: Column, low: float, high: float, gaps: float) -> Column:
    if low > high:
        return Column(column.name, "ignored", gaps=1.0, reason="empty")
    if math.isinf(low) or math.isinf(high):
        raise infinite_error(column.name)
    if low == high and not gaps:
        return Column(column.name, "ignored", reason="constant")
    return replace(column, low=low + 0.0, high=high + 0.0, gaps=min(gaps, 1.0))  # No -0.0.


def _fit_levels(
    name: str, values: list[Any], rows: list[float], shares: list[float], forced: bool
) -> Column:
    """A category of these distinct `values`, given the rows and the share of the weight of each."""
    counts: dict[str, float] = defaultdict(float)
    share_of: dict[str, float] = defaultdict(float)
    for value, n_rows, share in zip(values, rows, shares, strict=True):
        if isinstance(value, float) and math.isinf(value):
            raise infinite_error(name)
        counts[level := level_of(value)] += n_rows
        share_of[level] += share
    gaps, empty_rows = min(share_of.pop(""), 1.0), counts.pop("")
    if not counts:
        return Column(name, "ignored", gaps=1.0, reason="empty")
    if len(counts) == 1 and not gaps:
        return Column(name, "ignored", reason="constant")
    kept = _repeated_levels(counts) or (list(counts) if forced else [])
    if not kept and empty_rows < _TELLING_GAPS * sum(rows):
        return Column(name, "ignored", gaps=gaps, reason=_what_never_repeats(list(counts)))
    holds = _what_levels_hold([value for value in values if not isinstance(value, str) or value])
    order: Any = _natural_order if holds != "numbers" else float
    kept = sorted(kept, key=order)
    commonest = set(sorted(kept, key=counts.__getitem__, reverse=True)[:MOST_LEVELS])
    levels = tuple(level for level in kept if level in commonest)
    pooled = len(levels) < len(counts)
    rest = math.fsum(share_of[level] for level in counts.keys() - commonest)
    sizes = tuple(min(share, 1.0) for share in (*map(share_of.__getitem__, levels), rest))
    return Column(name, "category", levels, gaps=gaps, holds=holds, pooled=pooled, shares=sizes)


def _repeated_levels(counts: dict[str, float]) -> list[str]:
    """The levels to learn from; none for an identifier."""
    repeated = {level: count for level, count in counts.items() if count > 1}
    if len(counts) <= (NEVER_POOLED if repeated else _MOST_UNIQUE):
        return list(counts)
    is_rare = sum(repeated.values()) < _FEW_REPEATS * sum(counts.values())
    return [] if is_rare and max(repeated.values(), default=0) < _COMMON_ROWS else list(repeated)


def _what_never_repeats(texts: list[str]) -> str:
    """Names and addresses are short, and their words start with capitals."""
    words = [text.split() for text in texts[:1000]]
    is_prose = np.mean([len(cell) > 6 or sum(map(str.islower, cell)) > 1 for cell in words]) > 0.5
    return "free text" if is_prose else "identifier"


def _what_levels_hold(values: list[Any]) -> Holds:
    if all(isinstance(value, BOOLEANS) for value in values):
        return "booleans"
    return "numbers" if all(map(_is_exact_number, values)) else "text"


def _is_exact_number(value: Any) -> bool:
    number = None if isinstance(value, BOOLEANS) or is_long_whole(value) else number_of(value)
    return number is not None and math.isfinite(number)


def _natural_order(level: str) -> tuple[list[Any], str]:
    """Sorts "a2" before "a10", and "apple" before "Bean"."""
    parts: list[Any] = _DIGITS.split(level.casefold())
    parts[1::2] = [(len(digits.lstrip("0")), digits.lstrip("0")) for digits in parts[1::2]]
    return parts, level
