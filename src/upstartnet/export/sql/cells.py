"""A table's raw cell as the value that the model reads, or else an error that names its column.

A query computes on typed cells and on a few plain spellings. It never guesses at other text.
A number or a date becomes a double, a category the key of its level, and a gap NULL.
"""

import re
import string
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from upstartnet.export.sql.dialects import MOMENT, Dialect
from upstartnet.export.sql.syntax import Branch, case
from upstartnet.fitted import Fitted
from upstartnet.table.cells import LARGEST_EXACT
from upstartnet.table.column import TRUTHS, level_number, truth_of
from upstartnet.table.dates import SERIAL_OF_EPOCH
from upstartnet.table.dialect import FRAME_MARKERS, SHEET_ERRORS, USUAL_MARKERS, marker_numbers
from upstartnet.table.spellings import matched

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_FAR = 100  # So many times the longest duration in training, a number is in some other unit.


class Cell:
    """How a query reads one column: `value` is the expression, and `keys` name the levels."""

    def __init__(self, fitted: Fitted, index: int, dialect: Dialect) -> None:
        self.column = column = fitted.schema.columns[index]
        self.dialect = dialect
        self.written = fitted.schema.dialect
        self.is_exposure = index == fitted.exposure
        self.is_offset = index == fitted.offset
        self.raw = f"t.{dialect.quoted(column.name)}"  # SQLite reads an unknown bare name as text.
        self.text = f"TRIM({dialect.as_text(self.raw)})"

    @cached_property
    def keys(self) -> Sequence[str] | Sequence[float]:
        """What `value` is for each level of a category."""
        if self.column.holds != "text":
            return self.column.level_values
        return self._moments or [
            level.lower() if self._ignores_case else level for level in self.column.levels
        ]

    @property
    def value(self) -> str:
        column = self.column
        if column.kind == "date" or self._moments:
            return self._moment()
        if column.kind == "category" and column.holds == "text":
            return self._level()
        if column.holds == "booleans":
            return self._truth()
        number = self._seconds() if column.holds == "times" else self._number()
        for marker in marker_numbers(self.written.missing):
            number = f"NULLIF({number}, {self.dialect.number(marker)})"
        if self.is_exposure:
            error = self._error("an exposure of 0 or more", self.dialect.double)
            return case([(f"{number} >= 0", number)], error)
        if self.is_offset:
            return self.dialect.first_given(number, self._error("an offset", self.dialect.double))
        return number

    def _error(self, wanted: str, kind: str) -> str:
        problem = f"Column {self.column.name} must hold {wanted}, but has: "
        message = f"{self.dialect.text(problem)} || COALESCE({self.text}, 'NULL')"
        return self.dialect.error(message, kind)

    def _refusal(self, wanted: str) -> Branch:
        """The last branch for a cell that is no level: an error, unless it marks a gap."""
        markers = ["", "-nan", *FRAME_MARKERS, *self.written.missing, *self.column.gap_words]
        if self.written.from_file and self.column.gaps:
            markers += SHEET_ERRORS
        words = list(dict.fromkeys(marker.lower() for marker in markers))
        is_gap = self.dialect.among(f"LOWER({self.text})", words)
        return f"NOT {is_gap}", self._error(wanted, self.dialect.double)

    # Numbers

    @property
    def _is_number(self) -> str:
        is_number = self.dialect.is_number(self.raw)
        if self.written.decimal != ",":
            return is_number
        # To this model, the text 1.234 is over a thousand.
        is_typed = self.dialect.is_typed(self.raw) or "TRUE"
        return f"{is_number} AND ({is_typed} OR {self.text} = REPLACE({self.text}, '.', ''))"

    def _number(self) -> str:
        number = self.dialect.as_number(self.raw)
        if self.column.kind == "category":
            number = self.dialect.switch(number, self._rounded_levels(), number)
        return case([(self._is_number, number), self._refusal("a plain number")])

    def _rounded_levels(self) -> dict[float, str]:
        """A level is also matched where it, or the cell, went through single precision."""
        rounded = {}
        for level in self.column.level_values:
            single = np.float32(level if abs(level) < 1e38 else 0)
            for value in (float(single), float(str(single))):
                code = self.column.code_of_number(value)
                if code is not None and value != self.column.level_values[code]:
                    rounded[value] = self.dialect.number(self.column.level_values[code])
        return rounded

    def _moment(self) -> str:
        dialect, branches = self.dialect, []
        refusal = self._refusal("a date such as 2024-01-31 or 2024-01-31 13:05:00")
        if self.column.holds == "serials":
            days = dialect.as_number(self.raw)
            seconds = f"ROUND(({days} - {SERIAL_OF_EPOCH}) * 86400)"
            branches.append((self._is_number, case([(f"ABS({days}) < 1e6", seconds), refusal])))
        has_zones = any(re.search(":.*[-+ZU]", level) for level in self.column.levels)
        moment = dialect.moment(self.raw, self.column.zoned or has_zones)
        return dialect.first_given(moment, case([*branches, refusal]))

    def _seconds(self) -> str:
        dialect, text = self.dialect, self.text
        if self.column.minutes_first is False:  # Training showed that 13:05 is hours and minutes.
            is_short = f"{dialect.colon(text)} > 0 AND {dialect.colon(text)} = LENGTH({text}) - 2"
            text = case([(is_short, f"{text} || ':00'")], text)
        colon = dialect.colon(text)
        hours = f"ABS(CAST(SUBSTR({text}, 1, {colon} - 1) AS {dialect.double}))"
        minutes = f"CAST(SUBSTR({text}, {colon} + 1, 2) AS {dialect.double})"
        seconds = f"CAST(SUBSTR({text}, {colon} + 4) AS {dialect.double})"
        # Counted in whole microseconds, as by the model, so that a band's edge falls alike.
        ticks = f"ROUND(({hours} * 3600 + {minutes} * 60 + {seconds}) * {dialect.real(1e6)})"
        sign = case([(f"SUBSTR({text}, 1, 1) = '-'", "-1")], "1")
        clock = f"{sign} * {ticks} / {dialect.real(1e6)}"
        # pandas stores a duration in SQLite as a count of its ticks, which are seldom seconds.
        number = dialect.as_number(self.raw)
        longest = dialect.number(_FAR * max(-self.column.low, self.column.high, 1))
        refusal = self._refusal("seconds, or a time such as 13:05:00")
        plausible = case([(f"ABS({number}) <= {longest}", number), refusal])
        return case([(dialect.is_clock(text), clock), (self._is_number, plausible), refusal])

    def _truth(self) -> str:
        branches = []
        for truth in (True, False):
            words = [word for word, meaning in TRUTHS.items() if meaning == truth]
            branches.append((self.dialect.among(f"LOWER({self.text})", words), str(int(truth))))
        return case([*branches, self._refusal("true or false")])

    # Levels

    @cached_property
    def _moments(self) -> list[float]:
        """Levels that are all moments, as Unix seconds, since each engine spells them its way."""
        levels = self.column.levels
        if not all(re.fullmatch(MOMENT, level) for level in levels):
            return []
        moments = pd.to_datetime(list(levels), format="ISO8601", utc=True, errors="coerce")
        if moments.hasnans or not moments.is_unique:
            return []
        return (moments.as_unit("us").asi8 / 1e6).tolist()

    @cached_property
    def _ignores_case(self) -> bool:
        """The file readers do, unless that would merge two levels."""
        levels = self.column.levels
        is_distinct = len({level.lower() for level in levels}) == len(levels)
        return self.written.from_file and is_distinct

    @property
    def spelled(self) -> str:
        """A level's text, as the model is given it."""
        text = self.dialect.exact_text(self.raw)
        return self.dialect.trimmed(text) if self.written.from_file else text

    def _level(self) -> str:
        dialect, written = self.dialect, self.written
        text, markers = self.spelled, set(written.missing)
        if written.from_file:
            markers.update(written.missing or USUAL_MARKERS)
            markers.update(SHEET_ERRORS if written.errors_are_gaps else ())
        gaps = ["", *sorted(markers - self.column.spellings.keys())]
        branches = [(dialect.among(text, gaps), "NULL"), *self._retyped(text)]
        if self._ignores_case:
            text = f"LOWER({text})"
        return case(branches, dialect.switch(text, self._respellings(), text))

    def _respellings(self) -> dict[str, str]:
        """The key for each text that names a level but, as the engine sees it, is not its key."""
        column = self.column
        codes = dict(column.spellings)
        if self.written.from_file:
            changes = str.lower, str.upper, str.title, lambda text: text.lstrip("0") or "0"
            variants = {change(text) for text in codes for change in changes}
            levels = {word: column.level_by_truth(word) for word in TRUTHS}
            levels |= matched(variants, column.levels)
            codes = {text: codes[level] for text, level in levels.items() if level} | codes
        return {
            seen: self.dialect.literal(self.keys[code])
            for text, code in codes.items()
            for seen in (_lowered(text) if self._ignores_case else [text])
            if seen != self.keys[code]
        }

    def _retyped(self, text: str) -> list[Branch]:
        """For a loader that made numbers or booleans of levels such as 007 or Yes."""
        dialect, levels = self.dialect, self.column.levels
        meanings: dict[float, list[str]] = defaultdict(list)
        for level, key in zip(levels, self.keys, strict=True):
            value = level_number(level.replace(self.written.decimal or ".", "."))
            value = truth_of(level) if value is None else value
            if value is not None and abs(value) < LARGEST_EXACT:
                meanings[float(value)].append(dialect.literal(key))
        is_typed = dialect.is_typed(self.raw)
        if not meanings and not (is_typed and any(re.search(r"\d[-/:\d]", v) for v in levels)):
            return []
        error = self._error("text, as in training", dialect.string)
        by_value = {value: keys[0] if len(keys) == 1 else error for value, keys in meanings.items()}
        by_word = {"nan": "NULL"}
        for word in ("true", "t", "false", "f"):
            by_word[word] = by_value.get(TRUTHS[word], text)
        number = dialect.as_number(self.raw)
        is_exact = f"ABS({number}) < {dialect.number(LARGEST_EXACT)}"
        # A longer code is known only by its digits, which a double would have lost.
        long_code = case([(dialect.without_start(text, "-0123456789") + " = ''", text)], error)
        of_number = case([(is_exact, dialect.switch(number, by_value, text))], long_code)
        is_number = dialect.is_number(self.raw)
        if is_typed is None:
            looks_typed = f"{is_number} OR {dialect.among(text, ['true', 'false'])}"
            is_typed = f"({looks_typed}) AND NOT {dialect.among(text, levels)}"
        of_other = dialect.switch(f"LOWER({text})", by_word, error)
        is_retyped = f"{is_typed} AND {self.raw} IS NOT NULL"
        return [(is_retyped, case([(is_number, of_number)], of_other))]


def _lowered(text: str) -> set[str]:
    """What LOWER may make of a text: some engines change only ASCII, or letter by letter."""
    by_letter = "".join(letter.lower()[0] for letter in text)
    return {text.lower(), text.translate(_ASCII_LOWER), by_letter}
