"""Parameters, labels and small frames as JSON, keeping their types."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.model_file.checks import require

_ARRAY_TYPE = re.compile(
    r"bool|u?int(8|16|32|64)|float(16|32|64)|str|bytes|object|(datetime|timedelta)64\[[A-Za-z]+\]"
)
_MOST_TEXT = 25_000_000  # Characters, once every text in an array is padded to the longest.


def value_to_json(value: Any) -> Any:
    """`value` itself if JSON has its type, or else `{type: content}`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, date):
        return {"datetime" if isinstance(value, datetime) else "date": value.isoformat()}
    if isinstance(value, timedelta):
        return {"timedelta": pd.Timedelta(value).isoformat()}
    if isinstance(value, pd.Interval):
        return {"interval": value_to_json([value.left, value.right, value.closed])}
    if isinstance(value, pd.Period):
        return {"period": [value.ordinal, value.freqstr]}
    if isinstance(value, Mapping):
        return {"dict": [[value_to_json(key), value_to_json(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [value_to_json(item) for item in value]}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return _generator_to_json(value)
    if np.iterable(value):
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        return [value_to_json(item) for item in items]
    raise InputError(f"{value!r} is not text, a number or a collection of them")


def value_from_json(stored: Any) -> Any:
    if isinstance(stored, list):
        return [value_from_json(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    ((tag, content),) = stored.items()
    return _READERS[tag](content)


def _generator_to_json(generator: np.random.RandomState | np.random.Generator) -> Any:
    """A seed plays no part in prediction, so one of another kind is dropped, not refused."""
    state: Any = generator.get_state(False) if isinstance(generator, np.random.RandomState) else {}
    if state.get("bit_generator") != "MT19937":
        return None
    key, position = state["state"]["key"].tolist(), state["state"]["pos"]
    return {"RandomState": [key, position, state["has_gauss"], state["gauss"]]}


def _random_state(content: Any) -> np.random.RandomState:
    key, position, has_gauss, gauss = content
    require(0 <= position <= len(key) == 624, "a RandomState is malformed")
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", np.array(key, np.uint32), position, has_gauss, gauss))
    return generator


def _interval(content: Any) -> pd.Interval:
    *ends, closed = value_from_json(content)
    left, right = (pd.Timestamp(end) if isinstance(end, datetime) else end for end in ends)
    return pd.Interval(left, right, closed)


_READERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "timedelta": pd.Timedelta,
    "interval": _interval,
    "period": lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    "dict": lambda pairs: dict(value_from_json(pairs)),
    "tuple": lambda items: tuple(value_from_json(items)),
    "RandomState": _random_state,
}


def array_to_json(array: np.ndarray) -> dict[str, Any]:
    """A one-dimensional array as its type's name and its values."""
    kind = array.dtype.kind
    name = {"U": "str", "S": "bytes", "T": "object"}.get(kind, array.dtype.name)
    require(_ARRAY_TYPE.fullmatch(name) is not None, f"values of type {name} cannot be stored")
    values = array.astype(np.int64) if kind in "mM" else array
    return {"type": name, "values": value_to_json(values.tolist())}


def array_from_json(stored: Any) -> np.ndarray:
    name, values = stored["type"], value_from_json(stored["values"])
    require(_ARRAY_TYPE.fullmatch(name) is not None, "an array is of an unknown type")
    if name in ("str", "bytes"):
        require(len(values) * max(map(len, values), default=0) <= _MOST_TEXT, "a text is too long")
    with np.errstate(all="ignore"):
        array = np.array(values, name)
    faithful = array.ndim == 1 and array_to_json(array)["values"] == stored["values"]
    require(faithful, f"an array's values are not of type {name}")
    return array


def frame_to_json(frame: pd.DataFrame) -> dict[str, Any]:
    return {"columns": {str(name): array_to_json(frame[name].to_numpy()) for name in frame}}


def frame_from_json(stored: Any) -> pd.DataFrame:
    return pd.DataFrame({name: array_from_json(cells) for name, cells in stored["columns"].items()})
