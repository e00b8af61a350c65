"""Any record of the model as JSON and one run of arrays, led by its fields' annotations.

So a field that is added to a record is stored with no more code, and its default serves the files
that lack it. Only the types that the annotations name are ever built.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from upstartnet.errors import InputError
from upstartnet.model.layers import INPUT
from upstartnet.model.spread import TREND
from upstartnet.model.tree import TEST

_ARRAY_TYPES = {
    "float64": np.dtype("<f8"),
    "int64": np.dtype("<i8"),
    "test": TEST,
    "input": INPUT,
    "trend": TREND,
}
_NOT_FINITE = ("inf", "-inf", "nan")  # JSON has no such numbers, so they are text.


@cache
def _annotations(record_type: type) -> dict[str, Any]:
    hints = get_type_hints(record_type)
    return {field.name: hints[field.name] for field in fields(record_type) if field.init}


def _alternatives(annotation: Any) -> list[Any]:
    """The types that it allows, None aside."""
    is_union = get_origin(annotation) in (Union, UnionType)
    return [t for t in get_args(annotation) if t is not NoneType] if is_union else [annotation]


def _item_types(annotation: Any, length: int) -> tuple[Any, ...]:
    types = get_args(annotation)
    return types[:1] * length if types[-1] is Ellipsis else types


class RecordWriter:
    def __init__(self) -> None:
        self.arrays = bytearray()

    def write(self, annotation: Any, value: Any) -> Any:
        if value is None:
            return None
        alternatives = _alternatives(annotation)
        if is_dataclass(value):
            types = _annotations(cast(type, type(value)))
            stored = {name: self.write(types[name], getattr(value, name)) for name in types}
            return {"type": type(value).__name__, **stored} if len(alternatives) > 1 else stored
        (annotation,) = alternatives
        if annotation is np.ndarray:
            return self._array(value)
        if get_origin(annotation) is tuple:
            return list(map(self.write, _item_types(annotation, len(value)), value))
        if get_origin(annotation) in (Mapping, dict):
            key_type, item_type = get_args(annotation)
            return [[self.write(key_type, k), self.write(item_type, v)] for k, v in value.items()]
        value = value.item() if isinstance(value, np.generic) else value
        return repr(value) if isinstance(value, float) and not math.isfinite(value) else value

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        name = "float64" if array.dtype.kind == "f" else "int64"
        if array.dtype.names:
            (name,) = (name for name, dtype in _ARRAY_TYPES.items() if dtype == array.dtype)
        start = len(self.arrays)
        self.arrays += array.astype(_ARRAY_TYPES[name], casting="same_kind").tobytes()
        return {"array": name, "shape": list(array.shape), "start": start}


class RecordReader:
    def __init__(self, arrays: bytes) -> None:
        self._arrays = arrays
        self.n_unread = len(arrays)

    def read(self, annotation: Any, stored: Any) -> Any:
        if stored is None and NoneType in get_args(annotation):
            return None
        annotation, *others = alternatives = _alternatives(annotation)
        if others:
            stored = dict(stored)
            annotation = {record.__name__: record for record in alternatives}[stored.pop("type")]
        origin = get_origin(annotation)
        if isinstance(annotation, type) and is_dataclass(annotation):
            types = _annotations(annotation)
            return annotation(**{name: self.read(types[name], v) for name, v in stored.items()})
        if annotation is np.ndarray:
            return self._array(stored)
        if origin is tuple and type(stored) is list:
            pairs = zip(_item_types(annotation, len(stored)), stored, strict=True)
            return tuple(self.read(item_type, item) for item_type, item in pairs)
        if origin in (Mapping, dict):
            key_type, item_type = get_args(annotation)
            return {self.read(key_type, key): self.read(item_type, item) for key, item in stored}
        if annotation is float and stored in _NOT_FINITE:
            return float(stored)
        is_choice = origin is Literal and stored in get_args(annotation)
        if is_choice or type(stored) is annotation or (annotation, type(stored)) == (float, int):
            return stored
        raise InputError(f"{stored!r:.40} is not of the type {annotation.__name__}")

    def _array(self, stored: Any) -> np.ndarray:
        dtype, shape = _ARRAY_TYPES[stored["array"]], stored["shape"]
        size, start = math.prod(shape), stored["start"]
        # Arrays that shared their bytes could stand for far more than the file's limit.
        self.n_unread -= size * dtype.itemsize
        if min(shape) < 0 or self.n_unread < 0 or start % 8:
            raise InputError("the arrays do not add up")
        return np.frombuffer(self._arrays, dtype, size, start).reshape(shape)
