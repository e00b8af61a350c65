"""The one place that decides a column's kind and its gaps, for frames, files and partitions.

`guess` reads a column for training, and `follow` reads it as a model has it. Either gives numbers,
moments or durations as an array, and levels as a categorical.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.errors import InputError
from upstartnet.table.cells import LARGEST_EXACT, as_floats, durations
from upstartnet.table.column import BOOLEAN_LEVELS, Column, truth_of
from upstartnet.table.dates import (
    DayError,
    are_serials,
    first_year_around,
    from_serials,
    has_zone,
    look_like_dates,
    parse_dates,
)
from upstartnet.table.decimal_mark import Head, MarkContext
from upstartnet.table.dialect import (
    FRAME_MARKERS,
    MARKER_WORDS,
    SHEET_ERRORS,
    Dialect,
    Rules,
    Typing,
    marker_numbers,
)
from upstartnet.table.numbers import Readings, plain_numbers, units_of, without_unit
from upstartnet.table.spellings import commonest_spellings, matched
from upstartnet.table.text import Distinct, as_text, is_text, listed, marks, matching, note, without
from upstartnet.table.times import in_minutes, look_like_times, parse_times, shows_minutes_first

_MOST_NUMBERED_LEVELS = 12  # As in 0, 1, 2, 3+: few numbers beside a word are levels.
_MOST_STRAY_WORDS = 3
_MOST_CODES = 20
_MOST_COMPARED = 100_000  # More distinct values than this are identifiers, not levels.
_NEARLY_ALL = 0.95
_SAMPLE = 1000
_DIGIT = r"[\d\x{ff10}-\x{ff19}]"
_PADDED_CODE = r"^0\d{4,}$"  # As long as a postal code, and padded like one.


@dataclass
class Typer:
    """Reads the columns of one table, and remembers what they showed.

    A file differs from a frame in three ways. Its spellings of one level are merged, its markers
    are gaps among text too, and its text of a few whole numbers is no codes. And where a file's
    cells stop the work with a flag to settle them, a frame has no flags, so a default applies.
    """

    rules: Rules
    where: Callable[[int], str] | None = None  # A row's file and line; None for a frame.
    separator: str = ""
    head: Head = tuple
    offers_levels: bool = True  # As a remedy for text among numbers.
    traits: dict[str, dict[str, Any]] = field(default_factory=dict)  # As in `Typing`.
    merged: dict[str, dict[str, str]] = field(default_factory=dict)
    _has_decimal_commas: bool = False
    _with_new_levels: set[str] = field(default_factory=set)

    @cached_property
    def mark(self) -> MarkContext:
        return MarkContext(self.rules, self.separator if self.where else None, self.head)

    def typing(self) -> Typing:
        """How the columns that have been read so far were written."""
        shown = self.mark.shown if self.where else "," if self._has_decimal_commas else None
        dialect = Dialect(self.rules.listed_markers, self.separator, self.rules.decimal or shown)
        dialect = replace(dialect, from_file=bool(self.where), first_year=self.rules.first_year)
        return Typing(dialect, dict(self.traits), dict(self.merged))

    def guess(self, name: str, cells: pa.ChunkedArray) -> Any:
        """A column as all its cells suggest. None if a frame's are levels, which need no change."""
        if pa.types.is_boolean(cells.type):
            return pd.array(cells.to_pandas(), "boolean") if self.where else None
        if pa.types.is_dictionary(cells.type):  # The file declares it a category.
            return self.levels(name, cells)
        values = self._measurements(name, cells)
        if values is not None and not _rounds_codes_together(cells, values):
            return self._as_dates_if_they_are(name, cells, self._checked(name, values))
        if not self.where:
            return None
        levels = self.levels(name, cells)
        words = [word for word in MARKER_WORDS if word in levels.categories]
        if words and not self.rules.listed_markers:
            note(f"Column {name!r} has other gaps, so kept {listed(words)} apart. See --missing.")
        if len(levels.categories) > _MOST_COMPARED:
            return levels
        spellings = commonest_spellings(counts_of(levels), name)
        self.merged[name] = {text: level for text, level in spellings.items() if text != level}
        return _respelled(levels, spellings)

    def follow(self, name: str, cells: pa.ChunkedArray, column: Column) -> Any:
        """A column as the model has it."""
        typed = _typed(cells)
        if column.kind == "category":
            if column.holds == "numbers" and typed is not None and typed.dtype.kind != "M":
                return typed
            return self._known_levels(name, cells, column)
        if typed is not None and (typed.dtype.kind == "M") == (column.kind == "date"):
            return self._checked(name, typed)
        if column.kind == "number" and (plain := self.plain(cells)) is not None:
            return self._checked(name, durations(plain) if column.holds == "times" else plain)
        text = self._without_gaps(self._distinct(name, cells)).without(column.gap_words)
        if column.kind == "date":
            return self._known_dates(name, text, column)[text.places]
        values = self._numbers(name, text, column.unit, column)
        if column.holds == "times":
            seconds = parse_times(text.texts, name)
            seconds = in_minutes(text.texts, seconds, column.minutes_first, column.high)
            values = durations(np.fmax(values, seconds))
        elif column.holds == "booleans":
            truths = [truth_of(cell or "") for cell in text.texts.to_pylist()]
            values = np.fmax(values, np.array(truths, np.float64))
        if (strays := np.isnan(values) & marks(text.texts.is_valid())).any():
            raise self._stray(name, text, strays, "time" if column.holds == "times" else "number")
        return self._checked(name, values[text.places])

    def amounts(self, name: str, cells: pa.ChunkedArray) -> np.ndarray:
        """A column that can only be numbers, such as a target. Durations are seconds."""
        if (values := self.guess_amounts(name, cells)) is None:
            values = replace(self, offers_levels=False).follow(name, cells, Column(name, "number"))
        return as_floats(self._checked(name, values))

    def guess_amounts(self, name: str, cells: pa.ChunkedArray) -> np.ndarray | None:
        values = replace(self, offers_levels=False, traits={})._measurements(name, cells)
        return None if values is None or values.dtype.kind == "M" else values

    def levels(
        self, name: str, cells: pa.ChunkedArray, kept: Collection[str] | None = None
    ) -> pd.Categorical:
        """A file's cells as they were typed, but trimmed. A usual marker among `kept` is no gap.

        If `kept` is None, a word such as NA is kept where the column spells its gaps otherwise.
        """
        text, markers = self._distinct(name, cells), set(self.rules.missing)
        markers.update(SHEET_ERRORS if self.rules.trained.errors_are_gaps else ())
        if kept is None:
            is_declared = pa.types.is_dictionary(cells.type)  # It has its own form for a gap.
            kept = markers - {"?"} if is_declared else _words_beside_gaps(text.texts)
        markers -= set(map(str.strip, kept)) - set(self.rules.listed_markers)
        return _categorical(text.without(markers))

    def plain(self, cells: pa.ChunkedArray) -> np.ndarray | None:
        """Text that is just numbers and gaps, by a cast: the same as a full reading, but quick."""
        if cells.type not in (pa.string(), pa.large_string()):
            return None
        mark = self.mark.certain
        if (values := plain_numbers(cells, mark)) is not None:
            return values
        if plain_numbers(without(as_text(cells[:_SAMPLE]), self._markers), mark) is None:
            return None
        return plain_numbers(without(as_text(cells), self._markers), mark)

    def are_plain(self, name: str, cells: pa.ChunkedArray) -> bool:
        """Whether the cells have plain numbers, none of which a double would round."""
        values = self.plain(cells)
        if values is None or not np.fmax.reduce(np.abs(values)) < LARGEST_EXACT:
            return False
        self._note_codes(name, cells)
        return True

    def _note_codes(self, name: str, cells: pa.ChunkedArray) -> None:
        """Speak up where padded codes are being read as numbers."""
        first = as_text(cells[:_SAMPLE])
        if len(codes := first.filter(matching(first, _PADDED_CODE))):
            note(
                f"Column {name!r} is read as numbers, though it has values like "
                f"{codes[0].as_py()!r}. If they are codes, {self._for_levels(name)}."
            )

    # Gaps and levels

    @cached_property
    def _markers(self) -> tuple[str, ...]:
        """What stands for a gap among numbers and dates, in any letter case."""
        usual = () if self.where else FRAME_MARKERS
        return (*self.rules.missing, *usual, *SHEET_ERRORS)

    def _without_gaps(self, text: Distinct) -> Distinct:
        gaps = pc.is_in(
            pc.utf8_lower(text.texts), pa.array(["nan", *map(str.lower, self._markers)])
        )
        return text._replace(texts=pc.if_else(gaps, None, text.texts))

    def _distinct(self, name: str, cells: pa.ChunkedArray) -> Distinct:
        try:
            return Distinct.of(cells)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            problem = "not numbers, dates or text. Flatten it, or leave it out with --ignore."
            raise InputError(f"{self._column(name, 0)} holds {cells.type}, {problem}") from None

    def _are_levels(self, cells: pa.ChunkedArray) -> bool:
        """Whether a frame's text plainly is: it starts with words, or is a few whole numbers."""
        for part in (cells[:_SAMPLE], cells):
            text = self._without_gaps(Distinct.of(part)).texts.drop_null()
            if len(text) and not matching(text, _DIGIT).any():
                return True
            if len(text) > _MOST_CODES or not matching(text, r"^-?\d+$").all():
                return False
        return True

    def _known_levels(self, name: str, cells: pa.ChunkedArray, column: Column) -> pd.Categorical:
        """The cells, each spelled as the model's level that it means."""
        levels = self.levels(name, cells, column.levels)
        found = levels.categories.tolist()
        pairs = matched(found, column.levels)
        if column.holds == "text":
            self.merged[name] = {cell: level for cell, level in pairs.items() if cell != level}
        truths = {cell: column.level_by_truth(cell) for cell in found if cell not in pairs}
        pairs |= {cell: level for cell, level in truths.items() if level is not None}
        new = [cell for cell in found if cell not in pairs]
        if new and not column.pooled and name not in self._with_new_levels:
            self._with_new_levels.add(name)
            note(
                f"{self._column(name, np.argmax(levels == new[0]))} has {new[0][:60]!r}, which the "
                f"model has not seen. Any such level counts as none of {listed(column.levels)}."
            )
        return _respelled(levels, pairs)

    # Numbers, times and dates

    def _measurements(self, name: str, cells: pa.ChunkedArray) -> np.ndarray | None:
        """The number, time or date in each row, unless the cells are levels."""
        if (typed := _typed(cells)) is not None:
            return typed
        if not self.where and self._are_levels(cells):
            return None
        if (plain := self.plain(cells)) is not None and not np.isnan(plain).all():
            self._note_codes(name, cells)
            return plain
        text = self._without_gaps(self._distinct(name, cells))
        sample = text.texts.drop_null()[:_SAMPLE]
        if not matching(sample, _DIGIT).any():
            return None
        if look_like_times(sample):
            values = self._guess_times(name, text)
        elif look_like_dates(sample).mean() > 0.7:
            values = self._guess_dates(name, text)
        else:
            values = self._guess_numbers(name, text, sample)
        return None if values is None else values[text.places]

    def _guess_times(self, name: str, text: Distinct) -> np.ndarray | None:
        seconds = np.where(matching(text.texts, "^0$"), 0, parse_times(text.texts, name))
        if not self._fills_column(name, text, seconds, "time"):
            return None
        self._remember(
            name, minutes_first=(first := shows_minutes_first(text.texts, seconds, name))
        )
        return durations(in_minutes(text.texts, seconds, first, np.inf))

    def _guess_dates(self, name: str, text: Distinct) -> np.ndarray | None:
        if (dates := self._dates(name, text, None)) is not None:
            return dates
        is_dated = look_like_dates(text.texts)
        strays = marks(text.texts.is_valid()) & ~is_dated
        if is_dated.sum() <= 2 or not strays.any():
            return None
        return self._dates(name, text.without(self._gap_words(name, text, strays, "date")), None)

    def _guess_numbers(self, name: str, text: Distinct, sample: pa.Array) -> np.ndarray | None:
        is_varied = len(sample) > _MOST_NUMBERED_LEVELS or not self.offers_levels
        unit = self._unit(name, sample) if is_varied else ""
        if not unit and np.isnan(Readings.of(sample).under(None)).all():
            return None
        numbers = self._numbers(name, text, unit, None)
        if not self._fills_column(name, text, numbers, "number"):
            return None
        self._note_codes(name, sample)
        self._remember(name, unit=unit)
        return numbers

    def _unit(self, name: str, sample: pa.Array) -> str:
        """The one unit of a column's numbers, if they have any. Several are refused."""
        units = units_of(sample)
        is_measured = units.total() >= _NEARLY_ALL * len(sample) - _MOST_STRAY_WORDS
        if not units.keys() & {"k", "m", "b"}:  # 900 beside 1.5k is in another unit.
            del units[""]
        if not is_measured or units.total() < len(sample) / 2 or len(units) > _MOST_STRAY_WORDS:
            return ""
        if len(units) > 1 and matching(sample, r"\d[ .,]").any():  # 12A and 12B are seats.
            raise InputError(
                f"Column {name!r} has numbers in the units {listed(list(units))}. Convert them to "
                f"one or, to train on levels, {self._for_levels(name)}."
            )
        return next(iter(units)) if len(units) == 1 else ""

    def _fills_column(self, name: str, text: Distinct, values: np.ndarray, what: str) -> bool:
        """Whether the column is measurements, of which a few may be unreadable."""
        is_read = ~np.isnan(values)
        if not (strays := ~is_read & marks(text.texts.is_valid())).any():
            return True
        rows = np.bincount(text.places, minlength=len(values))
        share = rows[is_read].sum() / rows[is_read | strays].sum()
        is_measured = len(np.unique(values[is_read])) > _MOST_NUMBERED_LEVELS
        n_words = len(text.texts.filter(strays).unique())
        if is_measured and (n_words <= _MOST_STRAY_WORDS or share >= _NEARLY_ALL):
            self._gap_words(name, text, strays, what)
            return True
        if share >= 0.5 or (is_measured and share >= 0.2):
            row, word = text.first(strays)
            remedy = "list it with --missing" if self.where else "make it a missing value"
            note(
                f"{self._column(name, row)} has {word[:60]!r} among its {what}s, so all of it is "
                f"read as text. If that marks a gap, {remedy}."
            )
        return False

    def _gap_words(self, name: str, text: Distinct, strays: np.ndarray, what: str) -> list[str]:
        """Take a frame's few stray words for gaps. A file has --missing, so it is refused."""
        words = sorted(text.texts.filter(strays).unique().to_pylist())
        if self.where or len(words) > _MOST_STRAY_WORDS:
            raise self._stray(name, text, strays, what)
        note(f"Column {name!r} has {listed(words)} among its {what}s, which is read as a gap.")
        self._remember(name, gap_words=tuple(words))
        return words

    def _as_dates_if_they_are(
        self, name: str, cells: pa.ChunkedArray, values: np.ndarray
    ) -> np.ndarray:
        if values.dtype.kind == "M" and has_zone(cells[:_SAMPLE]):
            self._remember(name, zoned=True)
        if values.dtype.kind != "f" or not are_serials(name, *_range_of(values)):
            return values
        note(f"Column {name!r} is read as dates, counted in days as a spreadsheet does.")
        self._remember(name, holds="serials")
        return _moments(from_serials(values))

    def _remember(self, name: str, **traits: Any) -> None:
        self.traits[name] = self.traits.get(name, {}) | traits

    def _numbers(self, name: str, text: Distinct, unit: str, trained: Column | None) -> np.ndarray:
        """The value of each text, or NaN."""
        readings = Readings.of(without_unit(text.texts, unit))
        if self.rules.decimal:
            return readings.point if self.rules.decimal == "." else readings.comma
        mark, doubtful = readings.mark, readings.doubtful
        n_strays = np.isnan(readings.under(None)).sum() - text.texts.null_count
        are_numbers = n_strays <= (0 if self.where else _MOST_STRAY_WORDS)
        if mark is None and doubtful.any() and are_numbers:
            mark = self.mark.of(text.texts.filter(doubtful), readings, trained)
            if mark is None:
                mark = self._assumed_mark(name, *text.first(doubtful))
        self._has_decimal_commas |= mark == "," and are_numbers
        return readings.under(mark)

    def _assumed_mark(self, name: str, row: int, cell: str) -> str:
        problem = "and nothing shows whether that mark is for decimals or thousands."
        if self.where:
            remedy = "Give the decimal mark: --decimal . or --decimal ,"
            raise self._fault(name, row, cell, f"{problem} {remedy}")
        mark = self.mark.shown or "."
        remedy = f"The decimal mark is taken to be {mark!r}; if it is not, convert the column."
        note(str(self._fault(name, row, cell, f"{problem} {remedy}")))
        return mark

    def _known_dates(self, name: str, text: Distinct, column: Column) -> np.ndarray:
        serials = np.full(len(text.texts), np.nan)
        if column.holds == "serials":
            serials = self._checked(name, self._numbers(name, text, "", None))
            text = text._replace(
                texts=pc.if_else(matching(text.texts, r"^-?\d+[.,]?\d*$"), None, text.texts)
            )
        if (dates := self._dates(name, text, column)) is not None:
            return np.where(np.isnan(serials), dates, _moments(from_serials(serials)))
        strays = marks(text.texts.is_valid())
        shapeless = strays & ~look_like_dates(text.texts)
        problem = "which is not a date. Write it as year-month-day (2024-01-31)."
        raise self._fault(name, *text.first(shapeless if shapeless.any() else strays), problem)

    def _dates(self, name: str, text: Distinct, trained: Column | None) -> np.ndarray | None:
        day_first = self.traits.get(name, {}).get("day_first", trained and trained.day_first)
        if self.rules.date_order:
            day_first = self.rules.date_order == "day-first"
        first_year = self.rules.first_year or self.rules.trained.first_year
        if trained and not first_year:
            first_year = first_year_around(trained.low, trained.high)
        try:
            dates = parse_dates(text.texts, name, day_first, first_year)
        except DayError as error:
            if not self.where:
                raise
            row, _ = text.first(marks(pc.match_substring(text.texts, error.spelled)))
            hint = "--date-order day-first or month-first gives the order, and --missing any gap."
            raise InputError(f"{self.where(row)}: {error} {hint}") from None
        if dates is not None and dates.day_first is not None:
            self._remember(name, day_first=dates.day_first)
        return None if dates is None else dates.times

    def _checked(self, name: str, values: np.ndarray) -> np.ndarray:
        """Numbers without those that mark a gap, and in a file without infinity."""
        if values.dtype.kind == "f" and (gaps := marker_numbers(self.rules.missing)):
            values = np.where(np.isin(values, gaps), np.nan, values)
        if values.dtype.kind == "f" and self.where and (infinite := np.isinf(values)).any():
            cell = str(values[row := infinite.argmax()])
            problem = f"which is infinite. Mend it or, if it marks a gap, add --missing={cell}."
            raise self._fault(name, row, cell, problem)
        return values

    # Messages

    def _column(self, name: str, row: Any) -> str:
        return f"{self.where(int(row))}: column {name!r}" if self.where else f"Column {name!r}"

    def _for_levels(self, name: str) -> str:
        return f"add --categorical {name!r}" if self.where else "list the column in `categorical`"

    def _fault(self, name: str, row: Any, cell: str, problem: str) -> InputError:
        return InputError(f"{self._column(name, row)} has {cell[:80]!r}, {problem}")

    def _stray(self, name: str, text: Distinct, strays: np.ndarray, what: str) -> InputError:
        gap = "list it with --missing" if self.where else "leave it empty"
        problem = f"which is not a {what}. Mend it, or {gap} if it marks a gap."
        levels = f" To train on levels, {self._for_levels(name)}." if self.offers_levels else ""
        return self._fault(name, *text.first(strays), problem + levels)


def column_for(name: str, values: Any) -> Column:
    """What `follow` needs, besides the traits, to read more rows as `guess` read these."""
    if values.dtype.kind in "fmM":
        holds: Any = {"f": "numbers", "m": "times", "M": "dates"}[values.dtype.kind]
        low, high = _range_of(as_floats(values))
        return Column(name, "date" if holds == "dates" else "number", (), low, high, holds=holds)
    if values.dtype.kind == "b":
        return Column(name, "category", BOOLEAN_LEVELS, holds="booleans")
    return Column(name, "category", tuple(values.categories[:_MOST_COMPARED]), pooled=True)


def counts_of(levels: pd.Categorical) -> dict[str, int]:
    """The rows of each level that has any."""
    rows = np.bincount(levels.codes.astype(np.intp) + 1, minlength=len(levels.categories) + 1)[1:]
    return dict(zip(levels.categories[rows > 0].tolist(), rows[rows > 0].tolist(), strict=True))


def _typed(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The values of a column whose type alone settles what they are."""
    kind = cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return cells.cast(pa.timestamp("us"), safe=False).to_numpy()
    if pa.types.is_time(kind):
        cells = cells.cast(pa.time64("us"), safe=False).cast(pa.int64())
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        return cells.cast(pa.duration("us"), safe=False).to_numpy()
    if not is_text(cells) and not pa.types.is_dictionary(kind):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cells.cast(pa.float64(), safe=False).to_numpy()
    return None


def _categorical(text: Distinct) -> pd.Categorical:
    coded = text.texts.dictionary_encode()
    codes = coded.indices.fill_null(-1).to_numpy()[text.places]
    return pd.Categorical.from_codes(codes, coded.dictionary.to_pandas(), validate=False)


def _respelled(levels: pd.Categorical, spellings: Mapping[str, str]) -> pd.Categorical:
    if all(old == new for old, new in spellings.items()):
        return levels
    texts = [spellings.get(level, level) for level in levels.categories.tolist()]
    return _categorical(Distinct(pa.array([*texts, None]), levels.codes))


def _range_of(numbers: np.ndarray) -> tuple[float, float]:
    known = numbers[~np.isnan(numbers)]
    return (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)


def _moments(seconds: np.ndarray) -> np.ndarray:
    return np.datetime64(0, "us") + durations(seconds)


def _words_beside_gaps(texts: pa.Array) -> list[str]:
    """A column has one spelling for a gap, the plainest that it shows. Other words are levels."""
    spellings = [None, "?", "NaN", "nan", *MARKER_WORDS]
    is_shown = marks(pc.is_in(pa.array(spellings, texts.type), texts))
    gap = str(spellings[is_shown.argmax()] or "").lower()
    return [word for word in MARKER_WORDS if word.lower() != gap]


def _rounds_codes_together(cells: pa.ChunkedArray, values: np.ndarray) -> bool:
    """Whether different long whole numbers become one double, and more often than by chance."""
    if values.dtype.kind != "f" or pa.types.is_floating(cells.type):
        return False
    if not (is_long := np.abs(values) >= LARGEST_EXACT).any():
        return False
    codes = as_text(cells.filter(is_long)).unique()
    are_whole = matching(codes, r"^-?\d+$").all()
    return bool(are_whole and len(np.unique(values[is_long])) < 0.999 * len(codes))
