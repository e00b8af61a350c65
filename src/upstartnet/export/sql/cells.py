"""A table's raw cell as the value that the model reads, or else an error that names its column.

A query computes on typed cells and on a few plain spellings. It never guesses at other text.
A number or a date becomes a double, a category the key of its level, and a gap NULL.
"""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from upstartnet.export.sql.dialect import MOMENT
from upstartnet.export.sql.steps import Steps
from upstartnet.export.sql.syntax import Branch, case, first_given
from upstartnet.fitted import Fitted
from upstartnet.table.column import TRUTHS, Column
from upstartnet.table.dates import SERIAL_OF_EPOCH
from upstartnet.table.dialect import FRAME_MARKERS, SHEET_ERRORS, marker_numbers

_FAR = 100  # So many times the longest duration in training, a number is in some other unit.


def moments_of(column: Column) -> list[float]:
    """If a category's levels are all moments, which engines spell in many ways, their seconds."""
    if not all(re.fullmatch(MOMENT, level) for level in column.levels):
        return []
    moments = pd.to_datetime(list(column.levels), format="ISO8601", utc=True, errors="coerce")
    if moments.hasnans or not moments.is_unique:
        return []
    return (moments.as_unit("us").asi8 / 1e6).tolist()


class Cell:
    """How a query reads one column. `levels.py` has the way for a category of text."""

    def __init__(self, fitted: Fitted, index: int, steps: Steps) -> None:
        self.column = fitted.schema.columns[index]
        self.written = fitted.schema.dialect
        self.is_exposure = index == fitted.exposure
        self.is_offset = index == fitted.offset
        self.steps = steps
        self.dialect = steps.dialect
        # Qualified, since SQLite reads an unknown bare name as text.
        self.raw = f"t.{self.dialect.quoted(self.column.name)}"
        self.text = f"TRIM({self.dialect.as_text(self.raw)})"

    @cached_property
    def keys(self) -> Sequence[str] | Sequence[float]:
        """The value of each level of a category."""
        return moments_of(self.column) or self.column.level_values

    @cached_property
    def spelled(self) -> str:
        """A name for the cell's text."""
        return self.steps.read(f"{self.column.name}_text", self.text)

    def read(self) -> str:
        """A name for the cell's value."""
        return self.steps.read(self.column.name, self._value())

    def _value(self) -> str:
        column = self.column
        if column.kind == "date" or moments_of(column):
            return self._moment()
        if column.holds == "booleans":
            return self._truth()
        number = self._seconds() if column.holds == "times" else self._number()
        for marker in marker_numbers(self.written.missing):
            number = f"NULLIF({number}, {self.dialect.number(marker)})"
        if self.is_exposure:
            error = self.error("an exposure of 0 or more", self.dialect.double)
            return case([(f"{number} >= 0", number)], error)
        if self.is_offset:
            return first_given(number, self.error("an offset", self.dialect.double))
        return number

    def error(self, wanted: str, kind: str, text: str = "") -> str:
        problem = f"Column {self.column.name} must hold {wanted}, but has: "
        message = f"{self.dialect.text(problem)} || COALESCE({text or self.text}, 'NULL')"
        return self.dialect.error(message, kind)

    def _refusal(self, wanted: str) -> Branch:
        """The last branch for a cell that is no level: an error, unless it marks a gap."""
        markers = ["", "-nan", *FRAME_MARKERS, *self.written.missing, *self.column.gap_words]
        if self.written.from_file and self.column.gaps:
            markers += SHEET_ERRORS
        words = list(dict.fromkeys(marker.lower() for marker in markers))
        is_gap = self.dialect.among(f"LOWER({self.text})", words)
        return f"NOT {is_gap}", self.error(wanted, self.dialect.double)

    @property
    def _is_number(self) -> str:
        is_number = self.dialect.is_number(self.raw)
        if self.written.decimal != ",":
            return is_number
        # To this model, the text 1.234 is over a thousand.
        is_typed = self.dialect.is_typed(self.raw) if self.dialect.knows_types else "TRUE"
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
        micros = dialect.micros(self.raw, self.column.zoned or has_zones)
        return first_given(f"{micros} / {dialect.real(1e6)}", case([*branches, refusal]))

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
