"""Arrow columns as text, and how messages speak of their cells."""

import warnings
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MOST_LISTED = 12


class ReadingNote(UserWarning):
    """Something that was skipped or decided, which the user should hear of."""


def note(message: str) -> None:
    warnings.warn(message, ReadingNote, stacklevel=2)


def listed(names: Sequence[object]) -> str:
    shown = ", ".join(repr(str(name)[:60]) for name in names[:_MOST_LISTED])
    return shown + (f" and {len(names) - _MOST_LISTED:,} more" if names[_MOST_LISTED:] else "")


class Distinct(NamedTuple):
    """A column as a few texts, so that each is read once however often it occurs."""

    texts: pa.Array  # Trimmed, with null for a gap. Some may repeat.
    places: np.ndarray  # Each row's index into `texts`.

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Distinct":
        text = column if column.type in (pa.string(), pa.large_string()) else as_text(column)
        coded = text.dictionary_encode(null_encoding="encode").combine_chunks()
        return cls(without(as_text(coded.dictionary), ()), coded.indices.to_numpy())

    def without(self, gaps: Collection[str]) -> "Distinct":
        return self._replace(texts=without(self.texts, gaps))

    def first(self, marked: np.ndarray) -> tuple[int, str]:
        """The first row whose text is `marked`, and that text."""
        row = int(np.argmax(marked[self.places]))
        return row, self.texts[self.places[row]].as_py()


def is_text(column: pa.ChunkedArray) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without a dictionary or string views, which many kernels lack."""
    if not pa.types.is_dictionary(column.type):
        return column.cast(pa.string()) if column.type == pa.string_view() else column
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    parts = [decoded(chunk.dictionary).take(chunk.indices) for chunk in chunks]
    return pa.chunked_array(parts or [decoded(pa.array([], column.type.value_type))])


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as trimmed text, in which a whole number has no point and NaN is null."""
    column = decoded(column)
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64()) if column.type == pa.float16() else column
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        digits = pc.if_else(whole, column, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, column.cast(pa.string()))
    return pc.utf8_trim_whitespace(column.cast(pa.string()))


def without(text: pa.ChunkedArray, markers: Collection[str]) -> pa.ChunkedArray:
    """`text` with null for an empty cell and for each of `markers`."""
    gaps = pc.is_in(text, pa.array(["", *markers], text.type))
    return pc.if_else(gaps, None, text) if pc.any(gaps).as_py() else text


def marks(condition: pa.ChunkedArray) -> np.ndarray:
    """A condition as NumPy booleans, false where it is null."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def matching(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return marks(pc.match_substring_regex(text, pattern))
