"""Text as numbers, with a point or a comma as the decimal mark.

A cell such as 12,5 or 1,234.5 has one reading. Only one like 1,234 or 1.234 needs its context.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.files.cells import Cells, as_text, is_text, marks, without
from upstartnet.files.options import ReadOptions
from upstartnet.table.dates import unix_seconds
from upstartnet.table.dialect import Dialect, marker_numbers

_WITH_POINT = r"^[-+]?(([1-9]\d{0,2}(,\d\d)*(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$"
_DOUBTFUL = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SPACED = r"^[-+]?\d{1,3}([ '\x{2019}]\d{3})+([.,]\d+)?$"
_SAMPLE_CELLS = 10_000
_FEWEST_SAMPLE_ROWS = 32
_FIRST_CELLS = 256

Range = tuple[float, float]


class Numbers(NamedTuple):
    values: np.ndarray  # NaN for a gap or a stray.
    strays: np.ndarray  # Which cells hold something other than a number.


def unmistakable(number: str) -> str:
    """A number written with a point, in a form that cannot be taken for thousands."""
    return number + "0" if re.match(_DOUBTFUL, number) else number


class NumberReader:
    """Reads the columns of one batch, whose cells together show the decimal mark."""

    def __init__(self, cells: Cells, options: ReadOptions) -> None:
        self._cells, self._options = cells, options
        self._gap_values = marker_numbers(options.missing)
        # A file with another separator comes from elsewhere, so it may have another mark too.
        is_alike = cells.separator == options.trained.separator
        self._trained_mark = options.trained.decimal if is_alike else None

    def dialect(self) -> Dialect:
        """How these cells are written."""
        decimal = self._options.decimal or self._table_mark
        return Dialect(self._options.listed_markers, self._cells.separator, decimal)

    def read(self, name: str, trained: Range | None = None) -> Numbers:
        """One column. Its `trained` range settles 1,234 where nothing else does."""
        if (values := self.read_plain(name)) is None:
            values, strays = self._read_spelled(name, trained)
        else:
            strays = np.zeros(len(values), bool)
        if self._gap_values:
            values[np.isin(values, self._gap_values)] = np.nan
        return Numbers(values, strays)

    def is_plain(self, name: str) -> bool:
        """Whether the column's text is just numbers and gaps, and a point can only be decimal."""
        mark = self._options.decimal or self._table_mark
        has_points = mark == "." or (mark is None and self._cells.separator != ";")
        values = self.read_plain(name) if has_points else None
        return values is not None and not np.isnan(values).all()

    def read_plain(self, name: str) -> np.ndarray | None:
        """The whole column by a cast, where `_read_spelled` would give the same."""
        column, markers = self._cells.table[name], self._options.missing
        if pa.types.is_time(column.type):
            column = (
                column.cast(pa.time64("us"), safe=False).cast(pa.int64()).cast(pa.duration("us"))
            )
        if pa.types.is_duration(column.type):
            return unix_seconds(column.to_numpy())
        if not is_text(column):
            return None if pa.types.is_dictionary(column.type) else _cast(column)
        if column.type == pa.string():  # The cheapest way first: trimming costs as much as casting.
            if (values := self._cast_text(column)) is not None:
                return values
            if (values := self._cast_text(without(column, markers))) is not None:
                return values
        return self._cast_text(without(as_text(column), markers))

    def _cast_text(self, text: pa.ChunkedArray) -> np.ndarray | None:
        mark = self._options.decimal or self._table_mark
        if mark == "," or (mark is None and not self._expects_points):
            if _any_has(text, "."):
                return None
            text = pc.replace_substring(text, ",", ".") if mark == "," else text
        # A cast that fails still works through every cell, so a few are tried first.
        is_hopeless = len(text) > 8 * _FIRST_CELLS and _cast(text[:_FIRST_CELLS]) is None
        return None if is_hopeless else _cast(text)

    @property
    def _expects_points(self) -> bool:
        return self._cells.separator == "," and self._trained_mark != ","

    @cached_property
    def _table_mark(self) -> str | None:
        table = self._cells.first_text or self._cells.table
        head = table.slice(0, max(_SAMPLE_CELLS // table.num_columns, _FEWEST_SAMPLE_ROWS))
        chunks = [chunk for c in head.columns if is_text(c) for chunk in as_text(c).chunks]
        text = pa.chunked_array(chunks, pa.string())
        # A lone mark only: 192.168.100.200 says nothing of how its neighbours are written.
        return _mark_shown(text.filter(pc.match_substring_regex(text, r"^[^.,]*[.,][^.,]*$")))

    def _read_spelled(self, name: str, trained: Range | None) -> Numbers:
        text = without(as_text(self._cells.table[name]), self._options.missing)
        coded = text.cast(pa.large_string()).fill_null("").combine_chunks().dictionary_encode()
        rows = coded.indices.to_numpy()
        tidy, scale = _tidied(coded.dictionary)
        point, comma = _reading(tidy, ".") / scale, _reading(tidy, ",") / scale
        mark = self._options.decimal
        either = np.where(np.isnan(point), comma, point)
        values = {".": point, ",": comma, None: either}[mark]
        values[marks(pc.match_substring_regex(tidy, r"(?i)^[-+]?inf(inity)?$"))] = np.inf
        markers = ["", "nan", *(marker.lower() for marker in self._options.missing)]
        gaps = marks(pc.is_in(pc.utf8_lower(coded.dictionary), pa.array(markers, tidy.type)))
        strays = np.isnan(values) & ~gaps
        doubtful = marks(pc.match_substring_regex(tidy, _DOUBTFUL))
        if mark is None and doubtful.any() and not strays.any():
            readings = point[doubtful], comma[doubtful]
            mark = _mark_shown(tidy) or self._mark_by_context(
                tidy.filter(doubtful), readings, trained
            )
            if mark is None:
                problem = (
                    "and nothing shows whether that mark is for decimals or thousands. "
                    "Give the decimal mark: --decimal . or --decimal ,"
                )
                raise self._cells.fault(name, doubtful[rows], problem)
            values = np.where(doubtful & (mark == ","), comma, values)
        return Numbers(values[rows], strays[rows])

    def _mark_by_context(
        self, doubtful: pa.Array, readings: Sequence[np.ndarray], trained: Range | None
    ) -> str | None:
        """The decimal mark of cells like 1,234, given their `readings` with a point and a comma."""
        separator, has_commas = self._cells.separator, _any_has(doubtful, ",")
        if self._expects_points and not has_commas:
            # Quoted cells like "1,5" elsewhere may be decimals, or lists.
            return None if self._table_mark == "," else "."
        if self._table_mark is not None:
            return self._table_mark
        if trained is not None:
            fits = [((trained[0] <= each) & (each <= trained[1])).all() for each in readings]
            if fits[0] != fits[1]:
                return "." if fits[0] else ","
        return self._trained_mark or (None if has_commas or separator == ";" else ".")


def _any_has(text: pa.Array | pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(text, mark)).as_py())


def _cast(column: pa.ChunkedArray) -> np.ndarray | None:
    values, done = np.empty(len(column)), 0
    try:
        for chunk in column.chunks:  # Each fits in the processor's cache.
            part = chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            values[done : done + len(part)] = part
            done += len(part)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return values


def _tidied(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Plain digits and signs, without currency, percent or spaces; and what to divide by."""
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    scale = np.where(marks(pc.ends_with(text, "%")), 100.0, 1.0)
    text = pc.replace_substring_regex(text, r"^([-+]?)\p{Sc} ?| ?[%\p{Sc}]$", r"\1")
    closed_up = pc.replace_substring_regex(text, r"[ '\x{2019}]", "")
    return pc.if_else(pc.match_substring_regex(text, _SPACED), closed_up, text), scale


def _reading(text: pa.Array, mark: str) -> np.ndarray:
    """Each cell's value if `mark` is the decimal mark; NaN where it cannot be."""
    pattern, thousands = (_WITH_POINT, ",") if mark == "." else (_WITH_COMMA, ".")
    text = pc.if_else(pc.match_substring_regex(text, pattern), text, None)
    text = pc.replace_substring(pc.replace_substring(text, thousands, ""), ",", ".")
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _mark_shown(text: pa.Array | pa.ChunkedArray) -> str | None:
    """The decimal mark, if some cells show one and none shows the other."""
    point, comma = (marks(pc.match_substring_regex(text, p)) for p in (_WITH_POINT, _WITH_COMMA))
    shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if shows_point == shows_comma else "." if shows_point else ","
