"""Turning one column's cells into the numbers that its fitted description calls for."""

import math
import warnings
from typing import Any

import numpy as np
import pyarrow as pa

from upstartnet.table.cells import (
    FEW_CELLS,
    LARGEST_EXACT,
    Cells,
    as_arrow,
    as_floats,
    distinct_values,
    infinite_error,
    level_of,
    number_of,
)
from upstartnet.table.column import Column, level_number
from upstartnet.table.dates import from_serials
from upstartnet.table.dialect import FRAME_MARKERS, PLAIN_NUMBER, Dialect, Rules, marker_numbers
from upstartnet.table.spellings import matched
from upstartnet.table.typer import Typer

_FAR = 10  # Unix seconds this many times too small or large are in some other unit.
_GAP_WORDS = frozenset(["", *map(str.lower, FRAME_MARKERS)])


def encode_column(column: Column, cells: Cells, dialect: Dialect, warn: bool = True) -> np.ndarray:
    """Float64 values for a column that is not ignored; `warn` of a cell that nearly is a level."""
    if column.kind == "category":
        return _codes(column, cells, dialect.missing, warn)
    if cells.dtype.kind in "fiu" and isinstance(cells.dtype, np.dtype):
        numbers = np.asarray(getattr(cells, "values", cells), np.float64)
    elif len(cells) <= FEW_CELLS and None not in (
        few := [_at_once(column, c, dialect) for c in cells]
    ):
        numbers = np.array(few, np.float64)
    else:
        given = as_arrow(cells, column.kind == "date" and column.holds != "serials")
        if not pa.types.is_floating(given.type) and not pa.types.is_integer(given.type):
            typer = Typer(Rules(missing=dialect.missing, trained=dialect))
            return as_floats(typer.follow(column.name, given, column))
        numbers = as_floats(given.to_numpy())
    if column.kind == "date":
        numbers = from_serials(numbers) if column.holds == "serials" else numbers
        _warn_of_other_clock(column, numbers)
    elif dialect.missing:
        return np.where(np.isin(numbers, marker_numbers(dialect.missing)), np.nan, numbers)
    return numbers


def _at_once(column: Column, cell: Any, dialect: Dialect) -> float | None:
    """A plain cell's number, which spares a single row the typer's fixed cost."""
    if isinstance(cell, str) and column.kind == "number" and dialect.decimal != ",":
        return float(cell) if PLAIN_NUMBER.fullmatch(cell) else None
    return math.nan if cell is None else number_of(cell) if type(cell) in (int, float) else None


def _codes(column: Column, cells: Cells, missing: tuple[str, ...], warn: bool) -> np.ndarray:
    places, values = distinct_values(cells)
    if missing:
        values = ["" if level_of(value).strip() in missing else value for value in values]
    exact: Any = column.spellings if column.holds == "text" else column.codes_by_value
    codes = [exact.get(value) if type(value) in (str, int, float) else None for value in values]
    unmatched = [place for place, code in enumerate(codes) if code is None]
    for place in unmatched:
        codes[place] = _code(column, values[place])
    if unmatched and warn and column.holds == "text":
        _warn_of_near_level(
            column, [values[p] for p in unmatched if codes[p] == len(column.levels)]
        )
    return np.array([*codes, np.nan], np.float64)[places]


def _code(column: Column, value: Any) -> float:
    """The code of a value that is not spelled or typed as the levels are."""
    is_text, other = isinstance(value, str), len(column.levels)
    if isinstance(value, float) and math.isinf(value):
        raise infinite_error(column.name)
    if column.holds == "text":
        level = level_of(value)
        if is_text or not level or level in column.spellings:
            return column.spellings.get(level, other) if level else math.nan
    elif is_text and value.strip().lower() in _GAP_WORDS:
        return math.nan
    number = level_number(value) if is_text else number_of(value)
    if column.holds == "text" and (number is None or abs(number) >= LARGEST_EXACT):
        return other
    if number is not None and math.isinf(number):
        raise infinite_error(column.name)
    if number is not None and (code := column.code_of_number(number)) is not None:
        return code
    truth = column.level_by_truth(str(value))
    return other if truth is None else column.levels.index(truth)


def _warn_of_other_clock(column: Column, numbers: np.ndarray) -> None:
    far = numbers[(numbers < column.low / _FAR) | (numbers > column.high * _FAR)]
    if column.low > 0 and len(far):
        warnings.warn(
            f"Column {column.name!r} holds dates, so the number {far[0]:.15g} is read as seconds "
            "since 1970, far from any in training. Convert it to a date.",
            stacklevel=2,
        )


def _warn_of_near_level(column: Column, unseen: list[Any]) -> None:
    near = matched(map(str, unseen), column.levels, lambda text: text.strip().casefold())
    for value in unseen:
        if level := near.get(str(value)) or column.level_by_truth(str(value)):
            warnings.warn(
                f"Column {column.name!r} has {value!r}, which counts as an unseen level. Levels "
                f"match by exact spelling: write {level!r} if that is what it means.",
                stacklevel=2,
            )
            return
