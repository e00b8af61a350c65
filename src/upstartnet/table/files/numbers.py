"""Text as numbers, with a point or a comma as the decimal mark.

A cell such as 12,5 or 1,234.5 has one reading. Only one like 1,234 or 1.234 needs its context.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.table.files.cells import Cells, as_text, is_text, marks, without
from upstartnet.table.files.options import ReadOptions

_WITH_POINT = r"^[-+]?(([1-9]\d{0,2}(,\d\d)*(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?|,\d+)([eE][-+]?\d+)?$"
_DOUBTFUL = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SPACED = r"^[-+]?\d{1,3}([ '\x{2019}]\d{3})+([.,]\d+)?$"
_SAMPLE_CELLS = 100_000
_FIRST_CELLS = 64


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
        self._gap_values = _cast(pa.array(_matching(options.missing, _WITH_POINT), pa.string()))

    def read(self, name: str, trained: tuple[float, float] | None = None) -> Numbers:
        """One column. Its `trained` range settles 1,234 where nothing else does."""
        column = self._cells.table[name]
        numbers = self._read_plain(column)
        if numbers is None:
            text = without(as_text(column), self._options.missing)
            numbers = self._read_plain(text) or self._read_spelled(name, text, trained)
        if self._gap_values is None or len(self._gap_values) == 0:
            return numbers
        gaps = np.isin(numbers.values, self._gap_values)
        return Numbers(np.where(gaps, np.nan, numbers.values), numbers.strays)

    def _read_plain(self, column: pa.ChunkedArray) -> Numbers | None:
        """The whole column in one cast, where `_read_spelled` would give the same."""
        if is_text(column):
            if self._plain_mark is None or pa.types.is_dictionary(column.type):
                return None
            if self._plain_mark == ",":
                if pc.any(pc.match_substring(column, ".")).as_py():
                    return None
                column = pc.replace_substring(column, ",", ".")
        values = None if _cast(column[:_FIRST_CELLS]) is None else _cast(column)
        return None if values is None else Numbers(values, np.zeros(len(values), bool))

    @cached_property
    def _plain_mark(self) -> str | None:
        if self._options.decimal is None and self._cells.separator == ",":
            return "."
        return self._options.decimal or self._table_mark

    @cached_property
    def _table_mark(self) -> str | None:
        table = self._cells.table
        head = table.slice(0, max(_SAMPLE_CELLS // table.num_columns, _FIRST_CELLS))
        chunks = [chunk for c in head.columns if is_text(c) for chunk in as_text(c).chunks]
        text = pa.chunked_array(chunks, pa.string())
        # A lone mark only: 192.168.100.200 says nothing of how its neighbours are written.
        return _mark_shown(text.filter(pc.match_substring_regex(text, r"^[^.,]*[.,][^.,]*$")))

    def _read_spelled(
        self, name: str, text: pa.ChunkedArray, trained: tuple[float, float] | None
    ) -> Numbers:
        coded = text.cast(pa.large_string()).fill_null("").combine_chunks().dictionary_encode()
        rows = coded.indices.to_numpy()
        tidy, scale = _tidied(coded.dictionary)
        point, comma = _reading(tidy, ".") / scale, _reading(tidy, ",") / scale
        doubtful = marks(pc.match_substring_regex(tidy, _DOUBTFUL))
        mark = self._options.decimal
        if mark is not None:
            values = point if mark == "." else comma
        else:
            values = np.where(np.isnan(point), comma, point)
            if doubtful.any() and not np.isnan(values[rows]).mean() > 0.99:
                mark = _mark_shown(tidy) or self._mark_by_context(
                    tidy.filter(doubtful), point[doubtful], comma[doubtful], trained
                )
                if mark is None:
                    raise self._cells.fault(
                        name,
                        np.argmax(doubtful[rows]),
                        "and nothing shows whether that mark is for decimals or thousands. "
                        "Give the decimal mark: --decimal . or --decimal ,",
                    )
                values = np.where(doubtful & (mark == ","), comma, values)
        values[marks(pc.match_substring_regex(tidy, r"(?i)^[-+]?inf(inity)?$"))] = np.inf
        markers = ["", "nan", *(marker.lower() for marker in self._options.missing)]
        gaps = marks(pc.is_in(pc.utf8_lower(coded.dictionary), pa.array(markers, tidy.type)))
        return Numbers(values[rows], (np.isnan(values) & ~gaps)[rows])

    def _mark_by_context(
        self,
        doubtful: pa.Array,
        point: np.ndarray,
        comma: np.ndarray,
        trained: tuple[float, float] | None,
    ) -> str | None:
        has_commas = pc.any(pc.match_substring(doubtful, ",")).as_py()
        if self._cells.separator == "," and not has_commas:
            return "."
        if self._table_mark is not None:
            return self._table_mark
        if trained is not None:
            point_fits, comma_fits = (
                ((trained[0] <= values) & (values <= trained[1])).all() for values in (point, comma)
            )
            if point_fits != comma_fits:
                return "." if point_fits else ","
        return None if has_commas or self._cells.separator == ";" else "."


def _matching(texts: Sequence[str], pattern: str) -> list[str]:
    return [text for text in texts if re.match(pattern, text, re.ASCII)]


def _cast(column: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return None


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
