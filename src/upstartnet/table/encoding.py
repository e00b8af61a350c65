"""Turning one column's cells into the numbers that its fitted description calls for."""

import math
import warnings
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from upstartnet.errors import InputError
from upstartnet.table.cells import (
    LARGEST_EXACT,
    MOMENTS,
    Cells,
    distinct_values,
    infinite_error,
    level_of,
    marks_gap,
    number_of,
    seconds_of,
    spread,
    typed_values,
)
from upstartnet.table.column import Column
from upstartnet.table.dates import first_non_date, parse_dates, unix_seconds
from upstartnet.table.dialect import marker_numbers

_TRUTHS = {"false": 0.0, "true": 1.0}
_FAR = 10  # Unix seconds this many times too small or large are in some other unit.


def encode_column(
    column: Column, cells: Cells, warn: bool = True, missing: tuple[str, ...] = ()
) -> np.ndarray:
    """Float64 values for a column that is not ignored.

    `warn` of a cell that nearly is a level. `missing` lists further markers of a gap.
    """
    if column.kind == "category":
        places, values = _distinct_unmarked(cells, missing)
        known: Any = column.spellings if column.holds == "text" else column.codes_by_value
        codes = [
            known[value]
            if type(value) in (str, int, float) and value in known
            else _code(column, value)
            for value in values
        ]
        if warn and column.holds == "text" and len(column.levels) in codes:
            _warn_of_near_level(column, values, codes)
        return spread(codes, places)
    typed = typed_values(cells)
    if typed is not None and (typed[1] != "dates" or column.kind == "date"):
        numbers = typed[0]
        if column.kind == "date" and typed[1] != "dates":
            _warn_of_other_clock(column, numbers)
    else:
        places, values = _distinct_unmarked(cells, missing)
        if column.kind == "date":
            seconds = _seconds(column, values)
            _warn_of_other_clock(column, seconds[[isinstance(value, Real) for value in values]])
            return spread(seconds, places)
        numbers = spread([_number(column, value) for value in values], places)
    if missing and column.kind == "number":
        return np.where(np.isin(numbers, marker_numbers(missing)), np.nan, numbers)
    return numbers


def _distinct_unmarked(cells: Cells, missing: tuple[str, ...]) -> tuple[np.ndarray, list[Any]]:
    places, values = distinct_values(cells)
    if missing:
        values = ["" if level_of(value).strip() in missing else value for value in values]
    return places, values


def _misfit(column: Column, value: Any) -> InputError:
    return InputError(
        f"Column {column.name!r} holds {column.kind}s, but has the value {str(value)[:80]!r}. "
        "Correct that cell, or leave it empty."
    )


def _number(column: Column, value: Any) -> float:
    number = number_of(value)
    if number is None:
        raise _misfit(column, value)
    return number


def _seconds(column: Column, values: list[Any]) -> np.ndarray:
    spelled = [p for p, v in enumerate(values) if isinstance(v, str) and not marks_gap(v)]
    seconds = np.array([_typed_seconds(column, value) for value in values], np.float64)
    if spelled:
        texts = [values[place] for place in spelled]
        dates = parse_dates(texts, column.name, column.day_first)
        if dates is None:
            raise _misfit(column, first_non_date(texts))
        seconds[spelled] = unix_seconds(dates.times)
    return seconds


def _typed_seconds(column: Column, value: Any) -> float:
    if isinstance(value, str):
        return math.nan
    return seconds_of(value) if isinstance(value, MOMENTS) else _number(column, value)


def _code(column: Column, value: Any) -> float:
    if isinstance(value, float) and math.isinf(value):
        raise infinite_error(column.name)
    other = len(column.levels)
    if column.holds != "text":
        number = _level_number(value)
        if number is not None and math.isinf(number):
            raise infinite_error(column.name)
        if number is None:
            return _code_by_truth(column, value)
        return math.nan if math.isnan(number) else column.codes_by_value.get(number, other)
    level = level_of(value)
    if not level:
        return math.nan
    code = column.spellings.get(level, other)
    if code == other and not isinstance(value, str):
        return _code_of_retyped(column, value)
    return code


def _level_number(value: Any) -> float | None:
    truth = _TRUTHS.get(value.strip().lower()) if isinstance(value, str) else None
    return number_of(value) if truth is None else truth


def _code_of_retyped(column: Column, value: Any) -> int:
    """The level that a reader turned into `value`: 7 was "007", and True was "TRUE" or "yes"."""
    number = number_of(value)
    if number is None or abs(number) >= LARGEST_EXACT:
        return len(column.levels)
    return _codes_by_reading(column.levels).get(number, _code_by_truth(column, value))


def _code_by_truth(column: Column, value: Any) -> int:
    level = column.level_by_truth(str(value))
    return len(column.levels) if level is None else column.levels.index(level)


@lru_cache(maxsize=64)
def _codes_by_reading(levels: tuple[str, ...]) -> dict[float | None, int]:
    return {_level_number(level): code for code, level in reversed(list(enumerate(levels)))}


def _warn_of_other_clock(column: Column, numbers: np.ndarray) -> None:
    far = numbers[(numbers < column.low / _FAR) | (numbers > column.high * _FAR)]
    if column.low > 0 and len(far):
        warnings.warn(
            f"Column {column.name!r} holds dates, so the number {far[0]:.15g} is read as seconds "
            "since 1970, far from any in training. Convert it to a date.",
            stacklevel=2,
        )


def _warn_of_near_level(column: Column, values: list[Any], codes: list[float]) -> None:
    folded = column.levels_by_folding
    for value, code in zip(values, codes, strict=True):
        if code != len(column.levels):
            continue
        if level := folded.get(str(value).strip().casefold(), column.level_by_truth(str(value))):
            warnings.warn(
                f"Column {column.name!r} has {value!r}, which counts as an unseen level. Levels "
                f"match by exact spelling: write {level!r} if that is what it means.",
                stacklevel=2,
            )
            return
