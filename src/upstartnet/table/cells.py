"""What the cells of one column are worth, as numbers, moments or levels."""

import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.table.column import Holds, level_of_text
from upstartnet.table.dates import unix_seconds

Cells = Any  # A one-dimensional NumPy array or a pandas Series.

BOOLEANS = (bool, np.bool_)
MOMENTS = (date, np.datetime64)
LARGEST_EXACT = 2**53
# Among numbers or dates, these are gaps. Among text they are levels like any other.
_GAP_MARKERS = frozenset(["", "?", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"])
_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)")
_HOLDS: dict[str, Holds] = {
    "f": "numbers",
    "i": "numbers",
    "u": "numbers",
    "m": "numbers",
    "b": "booleans",
    "M": "dates",
}
_FEW_CELLS = 8


def typed_values(cells: Cells) -> tuple[np.ndarray, Holds] | None:
    """Float64 values and what they stand for, if the column's type alone settles that."""
    kind = cells.dtype.kind
    if kind == "O" and len(cells) > _FEW_CELLS and pd.api.types.infer_dtype(cells) == "floating":
        return np.where(pd.isna(cells), np.nan, cells).astype(np.float64), "numbers"
    if kind not in _HOLDS:
        return None
    if kind in "mM":
        plain = isinstance(cells.dtype, np.dtype)  # Arrow takes any time zone to UTC.
        return unix_seconds(np.asarray(cells if plain else pa.array(cells))), _HOLDS[kind]
    if isinstance(cells.dtype, np.dtype):
        return np.asarray(cells, np.float64), _HOLDS[kind]
    return cells.to_numpy(np.float64, na_value=np.nan), _HOLDS[kind]


def distinct_values(cells: Cells) -> tuple[np.ndarray, list[Any]]:
    """Each cell's place among some values, or -1 if it is null; a few values may repeat."""
    if len(cells) <= _FEW_CELLS and isinstance(cells, np.ndarray) and cells.dtype.kind in "Of":
        values = [None if pd.isna(cell) is True else _plain(cell) for cell in cells.tolist()]
        places = [-1 if value is None else place for place, value in enumerate(values)]
        return np.array(places, np.intp), ["" if value is None else value for value in values]
    try:
        places, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # Lists and dicts count as their text.
        places, distinct = pd.factorize(pd.Series(cells).map(str, na_action="ignore"))
    values = list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()
    return np.asarray(places), [_plain(value) for value in values]


def spread(per_value: Any, places: np.ndarray) -> np.ndarray:
    """Each cell's entry of `per_value`, with NaN for a null."""
    return np.array([*per_value, np.nan], np.float64)[places]


def _plain(value: Any) -> Any:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def marks_gap(value: Any) -> bool:
    """Whether a cell among numbers or dates is text that stands for no value."""
    return isinstance(value, str) and value.strip().lower() in _GAP_MARKERS


def number_of(value: Any) -> float | None:
    """A cell as a number, NaN if it marks a gap, or None if it is neither."""
    if isinstance(value, float):
        return value
    if isinstance(value, str):
        text = value.strip().lower()
        return float(text) if _NUMBER.fullmatch(text) else np.nan if text in _GAP_MARKERS else None
    if isinstance(value, timedelta | np.timedelta64):
        return float(unix_seconds(np.array(value, "m8[us]")))
    if isinstance(value, time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    if isinstance(value, Real | Decimal | np.bool_):
        try:
            return float(value)
        except OverflowError:
            return math.inf
    if isinstance(value, complex):
        raise InputError(f"Complex data not supported, such as {value}. Split it in two columns.")
    return None


def seconds_of(moment: date | np.datetime64) -> float:
    """Unix seconds; a moment without a time zone is in UTC."""
    if isinstance(moment, datetime) and moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return float(unix_seconds(np.array(moment, "M8[us]")))


def level_of(value: Any) -> str:
    """The text of the level that a cell names; empty for a gap."""
    if isinstance(value, str):
        return level_of_text(str(value))
    if isinstance(value, int | np.integer | np.bool_):
        return str(value)
    if isinstance(value, MOMENTS):
        return pd.Timestamp(value).isoformat(" ").removesuffix(" 00:00:00")
    number = number_of(value)
    if number is None:
        return str(value)
    if math.isnan(number):
        return ""
    return str(int(number)) if abs(number) <= LARGEST_EXACT and number % 1 == 0 else repr(number)


def infinite_error(name: str) -> InputError:
    return InputError(
        f"Column {name!r} contains infinity, or a number too large for float64. "
        "Replace it with a missing value or a finite number."
    )
