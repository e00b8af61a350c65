"""Giving a column its kind: by a guess for training, and by the model's schema for prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, as_text, is_text, marks, note, without
from upstartnet.files.names import listed
from upstartnet.files.numbers import NumberReader, Numbers
from upstartnet.files.options import USUAL_MARKERS, ReadOptions
from upstartnet.files.spellings import matched, respelled, unified
from upstartnet.table.column import Column
from upstartnet.table.dates import Dates, first_non_date, looks_like_date, parse_dates
from upstartnet.table.dialect import Typing

_MOST_NUMBERED_LEVELS = 12  # As in 0, 1, 2, 3+: few numbers beside a word are levels.
_MOST_STRAY_WORDS = 3
_NEARLY_ALL = 0.95
_SAMPLE_ROWS = 1000
_WITH_UNIT = r"^[-+]?\d[\d.,]*\s?(?P<unit>[^\d.,]{1,12})$"
_AFTER_UNIT = r"^(?P<unit>[^\d.,]{1,4})\d[\d.,]*[.,]\d+$"  # Without a mark, it may be a code.
_FIRST_CELLS = 16
_CODE = r"^0\d{4,}$"  # As long as a postal code, and padded like one.


def as_series(text: pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(text.cast(pa.large_string())))


@dataclass
class Seen:
    """What the earlier batches of a file showed."""

    day_first: dict[str, bool] = field(default_factory=dict)
    with_new_levels: set[str] = field(default_factory=set)


class Typist:
    """Types the columns of one batch."""

    def __init__(self, cells: Cells, options: ReadOptions, seen: Seen | None = None) -> None:
        self._cells, self._options, self._seen = cells, options, seen or Seen()
        self._numbers = NumberReader(cells, options)

    def typing(self) -> Typing:
        """How the columns that have been read so far were written."""
        return Typing(self._numbers.dialect(), dict(self._seen.day_first))

    def text(self, name: str, kept: Sequence[str] = ()) -> pa.ChunkedArray:
        """The trimmed cells with null for a gap; a usual marker among `kept` is no gap."""
        column, markers = self._column(name), self._options.missing
        if not self._options.listed_markers:
            markers = tuple(set(markers) - {text.strip() for text in kept})
        return without(as_text(column), markers)

    def numbers(
        self, name: str, trained: tuple[float, float] | None = None, remedy: str = ""
    ) -> np.ndarray:
        """A column that must hold finite numbers or gaps."""
        return self._checked(name, self._read_numbers(name, trained), remedy)

    def guess(self, name: str) -> pd.Series:
        """A column as its cells, all of them, suggest."""
        column = self._column(name)
        if _is_time(column):
            return _times(column)
        if pa.types.is_dictionary(column.type):  # The file declares it a category.
            return as_series(self.declared_levels(name)).astype("category")
        if pa.types.is_boolean(column.type):
            return column.to_pandas().astype("boolean")
        if self._may_be_numbers(name):
            numbers = self._read_numbers(name)
            if not numbers.strays.any() or self._is_spoiled(name, numbers):
                self._note_codes(name)
                remedy = f" For levels add --categorical {name!r}, or drop it with --ignore."
                return pd.Series(self._checked(name, numbers, remedy), copy=False)
        text = self.text(name)
        if (dates := self._dates(name, text, None)) is not None:
            return pd.Series(dates.times)
        self._check_other_text(name, text)
        return as_series(unified(text, name))

    def follow(self, name: str, column: Column) -> pd.Series:
        """A column as the model has it."""
        cells = self._column(name)
        if column.kind == "number":
            return pd.Series(self.numbers(name, (column.low, column.high)), copy=False)
        if column.kind == "date":
            return _times(cells) if _is_time(cells) else self._required_dates(name, column)
        if column.holds == "numbers" and not is_text(cells):
            return pd.Series(self._read_numbers(name).values, copy=False)
        return as_series(self._levels(name, column))

    def _levels(self, name: str, column: Column) -> pa.ChunkedArray:
        """The cells, each spelled as the model's level that it means."""
        text = self.text(name, column.levels)
        found = _distinct(text)
        pairs = matched(found, column.levels)
        truths = {cell: column.level_by_truth(cell) for cell in found if cell not in pairs}
        pairs |= {cell: level for cell, level in truths.items() if level is not None}
        new = [cell for cell in found if cell not in pairs]
        if new and not column.pooled and name not in self._seen.with_new_levels:
            self._seen.with_new_levels.add(name)
            place = self._cells.where(pc.index(text, new[0]).as_py())
            note(
                f"{place}: column {name!r} has {new[0][:60]!r}, which the model has not seen. "
                f"Any such level counts as none of {listed(column.levels)}."
            )
        return respelled(text, pairs)

    def _note_codes(self, name: str) -> None:
        first = (self._cells.first_text or self._cells.table)[name][:_SAMPLE_ROWS]
        if not is_text(first):
            return
        first = as_text(first)
        if codes := _distinct(first.filter(pc.match_substring_regex(first, _CODE))):
            note(
                f"Column {name!r} is read as numbers, though it has values like {codes[0]!r}. "
                f"If they are codes, add --categorical {name!r}."
            )

    def _column(self, name: str) -> pa.ChunkedArray:
        column = self._cells.table[name]
        try:
            if not is_text(column) and not pa.types.is_primitive(column.type):
                column.cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(
                f"{self._cells.source}: column {name!r} holds {column.type}, not numbers, dates "
                "or text. Flatten it, or leave it out with --ignore."
            ) from None
        return column

    def _read_numbers(self, name: str, trained: tuple[float, float] | None = None) -> Numbers:
        self._column(name)
        return self._numbers.read(name, trained)

    def declared_levels(self, name: str) -> pa.ChunkedArray:
        """Gaps have their own form in such a file, so a level spelled None is a level."""
        return self.text(name, kept=[marker for marker in USUAL_MARKERS if marker != "?"])

    def _may_be_numbers(self, name: str) -> bool:
        """A cheap test that spares plain text the full parse."""
        column = self._cells.table[name]
        if not is_text(column):
            return True
        sample = pa.concat_arrays([chunk[:_FIRST_CELLS] for chunk in column.chunks[:8]])
        if pc.any(pc.match_substring_regex(sample, r"\p{Nd}")).as_py():
            return True
        return bool(pc.any(pc.match_substring_regex(column.unique(), r"\p{Nd}")).as_py())

    def _is_spoiled(self, name: str, numbers: Numbers) -> bool:
        """Whether these are measurements with a few strays, rather than levels or codes."""
        values = numbers.values[~np.isnan(numbers.values)]
        share = len(values) / (len(values) + numbers.strays.sum())
        words = as_text(self._cells.table[name].filter(numbers.strays)).unique()
        is_measured = len(np.unique(values)) > _MOST_NUMBERED_LEVELS
        if is_measured and (len(words) <= _MOST_STRAY_WORDS or share >= _NEARLY_ALL):
            return True
        if share >= 0.5 or (is_measured and share >= 0.2):
            note(
                f"{self._cells.where(int(np.argmax(numbers.strays)))}: column {name!r} has "
                f"{words[0].as_py()[:60]!r} among its numbers, so all of it is read as text. "
                "If that marks a gap, list it with --missing."
            )
        return False

    def _checked(self, name: str, numbers: Numbers, remedy: str) -> np.ndarray:
        if numbers.strays.any():
            problem = "which is not a number. Mend it, or list it with --missing if it marks a gap."
            raise self._cells.fault(name, numbers.strays, problem + remedy)
        if (infinite := np.isinf(numbers.values)).any():
            problem = "which is infinite. Put a number there, or leave the cell empty."
            raise self._cells.fault(name, infinite, problem)
        return numbers.values

    def _check_other_text(self, name: str, text: pa.ChunkedArray) -> None:
        """Speak up where dates or measurements are about to be taken for levels."""
        distinct = text.drop_null().unique()[:_SAMPLE_ROWS]
        dated = [looks_like_date(cell) for cell in distinct.to_pylist()]
        if (
            sum(dated) > 2
            and np.mean(dated) > 0.7
            and not all(map(looks_like_date, _distinct(text)))
        ):
            remedy = f"Mend it, list it with --missing, or add --categorical {name!r}."
            raise self._not_a_date(name, text, remedy)
        if len(distinct) > _MOST_NUMBERED_LEVELS and _are_measurements(distinct):
            note(
                f"Column {name!r} is read as text, since it has values like {distinct[0].as_py()!r}"
                ". If they are measurements, remove the unit."
            )

    def _dates(self, name: str, text: pa.ChunkedArray, trained: bool | None) -> Dates | None:
        asked = self._options.date_order
        day_first = asked == "day-first" if asked else self._seen.day_first.get(name, trained)
        try:
            dates = parse_dates(text.cast(pa.large_string()).combine_chunks(), name, day_first)
        except InputError as error:
            hint = "--date-order day-first or month-first gives the order."
            raise InputError(f"{self._cells.source}: {error} {hint}") from None
        if dates is not None and dates.day_first is not None:
            self._seen.day_first[name] = dates.day_first
        return dates

    def _required_dates(self, name: str, column: Column) -> pd.Series:
        text = self.text(name)
        if text.null_count == len(text):
            return pd.Series(np.full(len(text), np.datetime64("NaT", "us")))
        if (dates := self._dates(name, text, column.day_first)) is not None:
            return pd.Series(dates.times)
        raise self._not_a_date(name, text, "Write it as year-month-day (2024-01-31).")

    def _not_a_date(self, name: str, text: pa.ChunkedArray, remedy: str) -> InputError:
        faulty = marks(pc.equal(text, first_non_date(_distinct(text))))
        return self._cells.fault(name, faulty, f"which is not a date. {remedy}")


def _distinct(text: pa.ChunkedArray) -> list[str]:
    return text.unique().drop_null().to_pylist()


def _are_measurements(text: pa.Array) -> bool:
    """Whether nearly all are a number beside one and the same short unit."""
    found = (pc.extract_regex(text, form).drop_null() for form in (_WITH_UNIT, _AFTER_UNIT))
    units = max(found, key=len).field("unit")
    return len(units) > _NEARLY_ALL * len(text) and len(units.unique()) <= _MOST_STRAY_WORDS


def _is_time(column: pa.ChunkedArray) -> bool:
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def _times(column: pa.ChunkedArray) -> pd.Series:
    return pd.Series(column.cast(pa.timestamp("us"), safe=False).to_numpy())
