"""Rows as a file holds them, before any column is given a kind."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.errors import InputError
from upstartnet.files.names import matches
from upstartnet.table.decimal_mark import head_rows
from upstartnet.table.dialect import Rules
from upstartnet.table.text import as_text, listed
from upstartnet.table.typer import Typer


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
    weight: str | None = None  # Likewise the rows' weights.
    row_names: tuple[str, ...] = ()  # The columns that only name the rows.
    sparse: bool = False  # An absent column is all zeros.
    unsaved: dict[str, str] = field(default_factory=dict)  # Where a column's formula has no value.

    @property
    def names(self) -> list[str]:
        return self.table.column_names

    def typer(self, rules: Rules) -> Typer:
        head = self.table.slice(0, head_rows(self.table.num_columns)).columns
        return Typer(rules, self.where, self.separator, lambda: head)

    def keeping(self, kept: np.ndarray) -> "Cells":
        """The rows marked in `kept`."""
        if kept.all():
            return self
        rows, where = np.flatnonzero(kept), self.where
        return replace(self, table=self.table.filter(kept), where=lambda row: where(rows[row]))

    def sliced(self, start: int, length: int) -> "Cells":
        where, table = self.where, self.table.slice(start, length)
        return replace(self, table=table, where=lambda row: where(start + row))

    def without_empty_end(self) -> "Cells":
        """Headerless cells without the empty last column that trailing separators leave."""
        *others, last = self.names
        if self.named or not others or pc.any(pc.not_equal(as_text(self.table[last]), "")).as_py():
            return self
        return replace(self, table=self.table.select(others))

    def named_like(self, first: "Cells") -> "Cells":
        """With the columns of the `first` file, in its order. Row names may come and go."""
        if self.names == first.names or (self.sparse and first.sparse):
            return self
        pairs = matches(first.names, self.names)
        odd = [name for name in first.names if name not in (*pairs, *first.row_names)]
        if odd := odd + sorted({*self.names} - {*pairs.values(), *self.row_names}):
            raise InputError(
                f"{self.source} and {first.source} must have the same columns, but only one of "
                f"them has {listed(odd)}."
            )
        absent = pa.nulls(len(self.table))
        columns = {
            name: self.table[pairs[name]] if name in pairs else absent for name in first.names
        }
        return replace(self, table=pa.table(columns))

    def require_saved(self, names: Iterable[str | None]) -> None:
        for name in sorted(self.unsaved.keys() & set(names)):
            raise InputError(
                f"{self.unsaved[name]}: column {name!r} has a formula with no saved value. Open "
                "the workbook in a spreadsheet program and save it, or --ignore that column."
            )

    def require(self, name: str, is_sound: np.ndarray, problem: str) -> None:
        """Refuse the first cell that is not sound; `problem` follows its value."""
        if not is_sound.all():
            cell = self.table[name][row := int(np.argmin(is_sound))].as_py()
            value = "" if cell is None else str(cell).strip()
            raise InputError(f"{self.where(row)}: column {name!r} has {value[:80]!r}, {problem}")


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
    unsaved = {name: place for batch in batches for name, place in batch.unsaved.items()}
    return replace(batches[0], table=table, where=where, separator=separator, unsaved=unsaved)
