"""C constants: numbers, and arrays of numbers and of text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_LONGEST_LITERAL = 4095  # What C99 promises to compile.
_WHOLE_TYPES = ("uint8", "int8", "uint16", "int16", "int32")
_PLAIN_BYTES = set(range(32, 127)) - set(b'"\\?')  # A "?" may start a trigraph.
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_POINTER_BYTES = 4  # On a microcontroller.


class Array(NamedTuple):
    source: str
    n_bytes: int


def real(value: float, precision: str) -> str:
    if not np.isfinite(value):
        return f"{value}".replace("inf", "INFINITY")
    if precision == "float":
        return f"{np.float32(min(max(value, -_LARGEST_FLOAT), _LARGEST_FLOAT))!s}f"
    return repr(float(value))


def numbers(name: str, given: np.ndarray, precision: str) -> Array:
    """Reals in that precision, and integers in the narrowest type that holds them."""
    values = given.ravel() if given.size else np.zeros(1, given.dtype)  # C has no empty arrays.
    if values.dtype.kind == "f":
        literals = [real(value, precision) for value in values.tolist()]
        size = 4 if precision == "float" else 8
        return Array(_array(f"static const {precision}", name, literals, 4), size * len(values))
    kind = next(kind for kind in _WHOLE_TYPES if (values.astype(kind) == values).all())
    source = _array(f"static const {kind}_t", name, list(map(str, values.tolist())), 14)
    return Array(source, values.astype(kind).nbytes)


def texts(name: str, given: Sequence[str], is_public: bool = True) -> Array:
    encoded, before, items = [text.encode() for text in given or [""]], "", []
    for place, text in enumerate(encoded):
        if len(text) > _LONGEST_LITERAL:
            letters = [f"'\\{byte:03o}'" for byte in (*text, 0)]
            before += _array("static const char", f"{name}_{place}", letters, 12)
            items.append(f"{name}_{place}")
        else:
            escaped = (chr(byte) if byte in _PLAIN_BYTES else f"\\{byte:03o}" for byte in text)
            items.append(f'"{"".join(escaped)}"')
    source = _array("static " * (not is_public) + "const char *const", name, items, 1)
    return Array(before + source, sum(len(text) + 1 + _POINTER_BYTES for text in encoded))


def _array(kind: str, name: str, items: Sequence[str], a_line: int) -> str:
    lines = (", ".join(items[start : start + a_line]) for start in range(0, len(items), a_line))
    return f"{kind} {name}[] = {{\n    " + ",\n    ".join(lines) + "\n};\n"
