"""The fitted description of a table's columns, which turns a frame into a matrix."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from upstartnet.errors import InputError
from upstartnet.table.cells import infinite_error
from upstartnet.table.column import Column
from upstartnet.table.dialect import Dialect
from upstartnet.table.encoding import encode_column
from upstartnet.table.scanning import has_infinite
from upstartnet.table.sources import Table, as_table, column_name, refuse_repeats
from upstartnet.table.text import listed

__all__ = ["Column", "Schema"]

_FLOAT64 = np.dtype(np.float64)
_CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class Schema:
    """Every training column in order, ignored ones too, so that an index means one thing."""

    columns: tuple[Column, ...]
    named: bool  # False for an array, whose columns are called x0, x1, ...
    dialect: Dialect = field(default_factory=Dialect)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Schema, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def n_codes(self) -> np.ndarray:
        """For each column: 0 if numeric, -1 if ignored, else its number of level codes."""
        codes = {"number": 0, "date": 0, "ignored": -1}
        return np.array([codes.get(c.kind, len(c.levels) + 1) for c in self.columns], np.int64)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def used(self) -> list[int]:
        """The indices of the columns that are not ignored."""
        return [index for index, column in enumerate(self.columns) if column.kind != "ignored"]

    @cached_property
    def _recoded(self) -> list[int]:
        """The columns in which a number may stand for something else."""
        if self.dialect.missing:
            return self.used
        return [
            i for i, c in enumerate(self.columns) if c.kind == "category" or c.holds == "serials"
        ]

    def encode(self, X: Any, needed: Collection[int] | None = None) -> np.ndarray:
        """A C-ordered float64 matrix with one column for each of `columns`.

        It may be `X` itself, so it must not be changed. An ignored column may hold anything, and so
        may one that is not among the `needed`, if those are given.
        """
        if (
            type(X) is np.ndarray
            and X.dtype == _FLOAT64
            and X.shape[1:] == (len(self.columns),)
            and not self._recoded
            and X.flags.c_contiguous
        ):
            return self._checked(X)
        return self.encode_table(as_table(X), needed=needed)

    def encode_chunks(self, X: Any, needed: Collection[int] | None = None) -> Iterator[np.ndarray]:
        """`encode(X)` as successive rows: at once, or for sparse `X` of any size some at a time."""
        if not sparse.issparse(X) or X.ndim != 2:
            yield self.encode(X, needed)
            return
        self._require_width(X.shape[1])
        by_row, step = X.tocsr(), max(1, _CHUNK_CELLS // X.shape[1])
        for start in range(0, max(X.shape[0], 1), step):
            yield self.encode(by_row[start : start + step], needed)

    def encode_table(
        self, table: Table, warn: bool = True, needed: Collection[int] | None = None
    ) -> np.ndarray:
        """`encode` for a table already viewed; `warn` of text that nearly is a level."""
        places = self.places_in(table)
        if table.numbers is None:
            matrix, pending = np.zeros((table.n_rows, len(self.columns))), self.used
        else:
            in_order = places == list(range(len(table.labels)))
            numbers = table.numbers if in_order else table.numbers.take(places, axis=1)
            dates = [index for index in self.used if self.columns[index].kind == "date"]
            pending = sorted({*self._recoded, *dates})
            matrix = np.array(numbers, np.float64, order="C", copy=True if pending else None)
        for index in (index for index in pending if needed is None or index in needed):
            cells = table.cells(places[index])
            matrix[:, index] = encode_column(self.columns[index], cells, self.dialect, warn)
        return self._checked(matrix)

    def _checked(self, matrix: np.ndarray) -> np.ndarray:
        if has_infinite(matrix):
            for index in self.used:
                if np.isinf(matrix[:, index]).any():
                    raise infinite_error(self.columns[index].name)
        return matrix

    def places_in(self, table: Table) -> list[int]:
        """Each column's place in `table`; any place will do for an ignored one that is absent."""
        if isinstance(table.labels, range):
            return self._by_position(table)
        names = [column_name(label, self.named) for label in table.labels]
        places = {name: place for place, name in enumerate(names)}
        needed = [self.columns[index].name for index in self.used]
        absent = [name for name in needed if name not in places]
        if absent or not places:
            unrelated = not any(column.name in places for column in self.columns)
            if not places or (unrelated and not (self.named and table.named)):
                return self._by_position(table)
            raise InputError(_describe_absent(absent, names))
        if len(places) < len(names):
            refuse_repeats(names, needed)
        return [places.get(column.name, 0) for column in self.columns]

    def _by_position(self, table: Table) -> list[int]:
        self._require_width(len(table.labels))
        return list(range(len(self.columns)))

    def _require_width(self, width: int) -> None:
        if width != len(self.columns):
            raise InputError(
                f"X has {width} features, but Upstart is expecting {len(self.columns)} features "
                "as input. Columns that cannot be matched by name must all be there, in the "
                "order of training."
            )


def _describe_absent(absent: list[str], present: list[str]) -> str:
    folded = {name.strip().casefold(): name for name in present}
    for name in absent:
        if (near := folded.get(name.strip().casefold())) is not None:
            remedy = f"Rename {near!r} to {name!r}: names match by exact spelling."
            break
    else:
        remedy = "Add what is missing; its cells may be empty."
    what = "the columns" if len(absent) > 1 else "the column"
    return f"The table is missing {what} {listed(absent)}, which the model was trained on. {remedy}"
