"""The cells of a frame's column as the typer takes them, and what single values are worth."""

import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.table.column import level_of_text
from upstartnet.table.numbers import unmistakable

Cells = Any  # A one-dimensional NumPy array or a pandas Series.

BOOLEANS = (bool, np.bool_)
LARGEST_EXACT = 2**53
FEW_CELLS = 8
_MOMENTS = (date, np.datetime64)
_TIMES = (time, timedelta, np.timedelta64)


def as_arrow(cells: Cells, numbers_are_dates: bool = False) -> pa.ChunkedArray:
    """A column in one type. Values of several types become text that spells them."""
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = np.asarray(cells)
    if cells.dtype.kind in "fiubmM" or isinstance(cells.dtype, pd.StringDtype):
        array = pa.array(_for_arrow(cells), from_pandas=True)
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    if cells.dtype == object and pd.api.types.infer_dtype(cells) == "floating":
        return as_arrow(np.where(pd.isna(cells), np.nan, cells).astype(np.float64))
    places, values = distinct_values(cells)
    return pa.chunked_array(
        [_alike(values, numbers_are_dates).take(pa.array(places, mask=places < 0))]
    )


def _for_arrow(cells: Cells) -> Cells:
    """Arrow lacks some of NumPy's types, such as long doubles and days."""
    if not isinstance(cells.dtype, np.dtype) or (
        cells.dtype.kind in "biu" and cells.dtype.isnative
    ):
        return cells
    return np.asarray(cells, f"{cells.dtype.kind}8[us]" if cells.dtype.kind in "mM" else np.float64)


def _alike(values: list[Any], numbers_are_dates: bool) -> pa.Array:
    if all(isinstance(value, BOOLEANS) for value in values):
        return pa.array(values, pa.bool_())
    if all(isinstance(value, _MOMENTS) for value in values):
        return pa.array(np.array([_in_utc(value) for value in values]))
    numbers = [number_of(value) for value in values]
    if None in numbers or any(map(is_long_whole, values)):
        texts = [_spelled(*pair, numbers_are_dates) for pair in zip(values, numbers, strict=True)]
        return pa.array([text.encode(errors="replace") for text in texts], pa.large_string())
    if all(isinstance(value, _TIMES) for value in values):
        return pa.array(durations(np.array(numbers)))
    return pa.array(numbers, pa.float64())


def _spelled(value: Any, number: float | None, is_date: bool) -> str:
    if number is None:
        return str(_in_utc(value) if isinstance(value, _MOMENTS) else value)
    if is_date and abs(number) < LARGEST_EXACT / 1e6:
        return str(np.datetime64(round(number * 1e6), "us"))
    if isinstance(value, _TIMES):
        return str(timedelta(seconds=number))
    return str(value) if is_long_whole(value) else unmistakable(repr(number))


def is_long_whole(value: Any) -> bool:
    """Whether it is an integer that a double may round."""
    return isinstance(value, int | np.integer) and abs(int(value)) > LARGEST_EXACT


def _in_utc(moment: Any) -> np.datetime64:
    if isinstance(moment, datetime) and moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return np.datetime64(moment, "us")


def durations(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * 1e6).astype("m8[us]")


def as_floats(values: np.ndarray) -> np.ndarray:
    """Numbers as they are, and moments or durations as seconds."""
    if values.dtype.kind not in "mM":
        return np.asarray(values, np.float64)
    ticks = values.astype(f"{values.dtype.kind}8[us]")  # So that every unit rounds alike.
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)


def distinct_values(cells: Cells) -> tuple[np.ndarray, list[Any]]:
    """Each cell's place among some values, or -1 if it is null; a few values may repeat."""
    if len(cells) <= FEW_CELLS and isinstance(cells, np.ndarray) and cells.dtype.kind in "Of":
        values, places = list[Any](), []
        for cell in cells.tolist():
            places.append(-1 if (is_null := pd.isna(cell) is True) else len(values))
            values += [] if is_null else [_plain(cell)]
        return np.array(places, np.intp), values
    if isinstance(cells.dtype, pd.StringDtype) and cells.dtype.storage == "pyarrow":
        # pandas does the same in Arrow, but then spends as long again on wrapping the result.
        encoded = cells.array.__arrow_array__().dictionary_encode().combine_chunks()
        indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        return indices.to_numpy().astype(np.intp), encoded.dictionary.to_pylist()
    try:
        places, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # Lists and dicts count as their text.
        places, distinct = pd.factorize(pd.Series(cells).map(str, na_action="ignore"))
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories[distinct.codes]
    values = list(distinct) if distinct.dtype.kind in "mM" else distinct.tolist()
    return np.asarray(places), [_plain(value) for value in values]


def _plain(value: Any) -> Any:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def number_of(value: Any) -> float | None:
    """A cell as a number, if its type makes it one."""
    if isinstance(value, str):
        return None
    if isinstance(value, timedelta | np.timedelta64):
        return float(as_floats(np.array(value, "m8[us]")))
    if isinstance(value, time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    if isinstance(value, float | int | Real | Decimal | np.bool_):
        try:
            return float(value)
        except OverflowError:
            return math.inf
    if isinstance(value, complex):
        raise InputError(f"Complex data not supported, such as {value}. Split it in two columns.")
    return None


def level_of(value: Any) -> str:
    """The text of the level that a cell names; empty for a gap."""
    if isinstance(value, str):
        return level_of_text(str(value))
    if isinstance(value, int | np.integer | np.bool_):
        return str(value)
    if isinstance(value, _MOMENTS):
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
