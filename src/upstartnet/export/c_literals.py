"""Constant C arrays of numbers and of text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_LONGEST_LITERAL = 4095  # What C99 promises to compile.
_WHOLE_TYPES = ("uint8", "int8", "uint16", "int16", "int32")
# Without "?", which starts a trigraph, and "$", which the templates would read.
_PLAIN_BYTES = set(range(32, 127)) - set(b'"\\?$')
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_POINTER_BYTES = 4  # On a microcontroller.


class Array(NamedTuple):
    source: str
    n_bytes: int


def real(value: float, single: bool) -> str:
    if not np.isfinite(value):
        return f"{value}".replace("inf", "INFINITY")
    if single:
        return f"{np.float32(min(max(value, -_LARGEST_FLOAT), _LARGEST_FLOAT))!s}f"
    return repr(float(value))


def numbers(name: str, given: Sequence[float], single: bool, may_be_whole: bool = True) -> Array:
    """A table of the narrowest type that holds `given` exactly, or as well as `single` can."""
    values = np.array(given or [0], np.float64)
    with np.errstate(all="ignore"):
        for whole in _WHOLE_TYPES if may_be_whole else ():
            if (values.astype(whole) == values).all():
                source = _array(f"static const {whole}_t", name, [f"{v:.0f}" for v in values], 14)
                return Array(source, values.astype(whole).nbytes)
        single = single or bool((values.astype(np.float32) == values).all())
    kind, size = ("float", 4) if single else ("double", 8)
    literals = [real(value, single) for value in values.tolist()]
    return Array(_array(f"static const {kind}", name, literals, 4), size * len(values))


def texts(name: str, given: Sequence[str], is_public: bool = True) -> Array:
    encoded, before, items = [text.encode() for text in given or [""]], "", []
    for place, text in enumerate(encoded):
        if len(text) > _LONGEST_LITERAL:
            letters = [f"'\\{byte:03o}'" for byte in (*text, 0)]
            before += _array("static const char", f"{name}_{place}", letters, 12)
            items.append(f"${{p}}_{name}_{place}")
        else:
            escaped = (chr(byte) if byte in _PLAIN_BYTES else f"\\{byte:03o}" for byte in text)
            items.append(f'"{"".join(escaped)}"')
    source = _array("static " * (not is_public) + "const char *const", name, items, 1)
    return Array(before + source, sum(len(text) + 1 + _POINTER_BYTES for text in encoded))


def _array(kind: str, name: str, items: Sequence[str], a_line: int) -> str:
    lines = (", ".join(items[start : start + a_line]) for start in range(0, len(items), a_line))
    return f"{kind} ${{p}}_{name}[] = {{\n    " + ",\n    ".join(lines) + "\n};\n"
