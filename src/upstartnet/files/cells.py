"""Rows as a file holds them, before any column is given a kind."""

import warnings
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.errors import InputError


class ReadingNote(UserWarning):
    """Something that was skipped or decided, which the user should hear of."""


def note(message: str) -> None:
    warnings.warn(message, ReadingNote, stacklevel=2)


@dataclass(frozen=True)
class Cells:
    """A batch of rows. A column is text unless the format itself gives it a type."""

    table: pa.Table
    source: str  # The file's name, for messages.
    where: Callable[[int], str]  # A row's file and line, for messages.
    share: float = 1.0  # How much of the data has been read by the end of this batch.
    separator: str = ""  # Between the cells of delimited text.
    named: bool = True  # False if the names only number the columns.
    target: str | None = None  # The labels, where the format says which they are.
    sparse: bool = False  # An absent column is all zeros.
    first_text: pa.Table | None = None  # The first rows as typed, where `table` has lost that.

    @property
    def names(self) -> list[str]:
        return self.table.column_names

    def keeping(self, kept: np.ndarray) -> "Cells":
        """The rows marked in `kept`."""
        if kept.all():
            return self
        rows, where = np.flatnonzero(kept), self.where
        return replace(self, table=self.table.filter(kept), where=lambda row: where(rows[row]))

    def without_empty_end(self) -> "Cells":
        """Headerless cells without the empty last column that trailing separators leave."""
        *others, last = self.names
        if self.named or not others or pc.any(pc.not_equal(as_text(self.table[last]), "")).as_py():
            return self
        return replace(self, table=self.table.select(others))

    def fault(self, name: str, faulty: np.ndarray, problem: str) -> InputError:
        """The error for the first cell marked in `faulty`; `problem` follows its value."""
        row = int(np.argmax(faulty))
        cell = self.table[name][row].as_py()
        value = "" if cell is None else str(cell).strip()
        return InputError(f"{self.where(row)}: column {name!r} has {value[:80]!r}, {problem}")


def locator(prefix: str, numbers: Sequence[int] | np.ndarray) -> Callable[[int], str]:
    return lambda row: f"{prefix} {numbers[row]}"


def joined(batches: Sequence[Cells]) -> Cells:
    """The batches as one. They have the same columns, unless they are sparse."""
    tables = [batch.table for batch in batches]
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Files differ in a column's type.
        texts = [pa.table([as_text(c) for c in t.columns], t.column_names) for t in tables]
        table = pa.concat_tables(texts, promote_options="permissive")
    starts = [0, *accumulate(len(part) for part in tables)]
    locators = [batch.where for batch in batches]

    def where(row: int) -> str:
        batch = bisect_right(starts, row) - 1
        return locators[batch](row - starts[batch])

    separator = max(batch.separator for batch in batches)  # A semicolon is the most wary.
    return replace(batches[0], table=table, where=where, separator=separator)


def is_text(column: pa.ChunkedArray) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as trimmed text, in which a whole number has no point and NaN is null."""
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64()) if column.type == pa.float16() else column
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        digits = pc.if_else(whole, column, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, column.cast(pa.string()))
    return pc.utf8_trim_whitespace(column.cast(pa.string()))


def without(text: pa.ChunkedArray, markers: Sequence[str]) -> pa.ChunkedArray:
    """`text` with null for an empty cell and for each of `markers`."""
    gaps = pc.is_in(text, pa.array(["", *markers], pa.string()))
    return pc.if_else(gaps, None, text) if pc.any(gaps).as_py() else text


def marks(condition: pa.ChunkedArray) -> np.ndarray:
    """A condition as NumPy booleans, false where it is null."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)
