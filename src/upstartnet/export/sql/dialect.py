"""The usual spelling of whatever differs between engines. `engines.py` has their exceptions."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sqlglot
from sqlglot import exp

from upstartnet.export.sql.syntax import Branch, case, first_given

# The spellings that a query reads, as patterns for trimmed text.
_NUMBER = "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"
_CLOCK = "-?[0-9]+:[0-5][0-9]:[0-5][0-9]([.][0-9]+)?"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = "[ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?"
_ZONE = " ?(Z|UTC|[-+][0-9]{2}(:?[0-9]{2})?)"
MOMENT = f"{_DAY}({_TIME}({_ZONE})?)?"

LARGE_SIZE = 2_000  # Numbers in a model from which planning needs care.
_FANOUT = 16
_MOST_LINES = 100


class Dialect:
    """A simple spelling is a template, which is called like a function."""

    name = ""
    double = "DOUBLE"
    has_arrays = False
    knows_types = True  # Or else there is no `is_typed`.

    as_text = "CAST({0} AS TEXT)".format
    as_number = "CAST({0} AS DOUBLE)".format
    # As a client gets it, and compared byte by byte whatever the column's collation.
    exact_text = "COLLATE(CAST({0} AS STRING), '')".format
    trimmed = r"BTRIM({0}, ' \t\r\n\u00a0')".format  # As the file readers trim a cell.
    without_start = "LTRIM({0}, '{1}')".format
    without_end = "RTRIM({0}, '{1}')".format
    colon = "POSITION(':' IN {0})".format
    matches = "REGEXP_LIKE({0}, '^{1}$')".format
    is_typed = "LEFT(UPPER(TYPEOF({0})), 4) NOT IN ('CHAR', 'ENUM', 'STRI', 'VARC')".format
    # Unix microseconds, from text without a zone, which is in UTC, and from text with one.
    local_micros = zoned_micros = "UNIX_MICROS(CAST({0} AS TIMESTAMP))".format
    # Whole Unix seconds as text such as 2024-01-31 13:05:00.
    clock_text = "CAST(TIMESTAMP '1970-01-01' + {0} * INTERVAL '1' SECOND AS TEXT)".format
    error = "ERROR({0})".format  # Stops the query with a message, in place of a number or text.
    indexed = "({0})[{1}]".format

    def __init__(self, size: int) -> None:
        """For a model of a large `size`, the spelling keeps planning quick."""
        self.is_large = size >= LARGE_SIZE
        self.is_huge = size >= 10 * LARGE_SIZE
        self._generator = sqlglot.Dialect.get_or_raise(self.name).generator()

    # Constants and names

    def text(self, value: str) -> str:
        return self._generator.sql(exp.Literal.string(value))

    def quoted(self, name: str) -> str:
        return self._generator.sql(exp.to_identifier(name, quoted=True))

    def digits(self, value: float) -> str:
        """With an exponent, or it would be read as a DECIMAL."""
        digits = repr(value)
        return digits if "e" in digits else digits.removesuffix(".0") + "e0"

    def number(self, value: float) -> str:
        is_small_whole = abs(value) < 1e4 and value == int(value)
        return str(int(value)) if is_small_whole else self.digits(float(value))

    def real(self, value: float) -> str:
        """A constant that makes its whole sum or CASE a double, not an integer or a decimal."""
        return self.digits(float(value))

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            return self.text(value)
        return str(value).upper() if isinstance(value, int) else self.number(value)

    def operand(self, value: Any, column: str) -> str:
        """A constant beside an operator; `column` is any column in reach."""
        return self.literal(value)

    def array(self, values: np.ndarray) -> str:
        return f"CAST('[{','.join(map(repr, values.tolist()))}]' AS DOUBLE[])"

    # Reading cells

    def is_number(self, cell: str) -> str:
        """Whether a cell is a finite number, or plainly spells one."""
        return self.matches(f"TRIM({self.as_text(cell)})", _NUMBER)

    def is_clock(self, text: str) -> str:
        return self.matches(text, _CLOCK)

    def micros(self, cell: str, is_zoned: bool) -> str:
        """Unix microseconds, or NULL unless the cell is a moment."""
        text = f"TRIM({self.as_text(cell)})"
        local = self.matches(text, f"{_DAY}({_TIME})?"), self.local_micros(text)
        return case([local, (self.matches(text, _DAY + _TIME + _ZONE), self.zoned_micros(text))])

    # Computing

    def among(self, value: str, keys: Sequence[Any]) -> str:
        if len(keys) == 1:
            return f"{value} = {self.literal(keys[0])}"
        return f"{value} IN ({', '.join(map(self.literal, keys))})"

    def switch(self, subject: str, results: Mapping[Any, str], default: str = "NULL") -> str:
        """The result under the key `subject`, reached in a few steps however many there are."""
        keys = sorted(results)
        if len(keys) <= 2 * _FANOUT:
            branches = [(self.operand(key, subject), results[key]) for key in keys]
            return case(branches, default, subject)
        size, branches = max(_FANOUT, math.ceil(len(keys) / _FANOUT)), []
        for start in range(0, len(keys), size):
            part = {key: results[key] for key in keys[start : start + size]}
            is_within = f"{subject} <= {self.operand(max(part), subject)}"
            branches.append((is_within, self.switch(subject, part, default)))
        return case(branches, default)

    def listing(
        self,
        before: list[Branch],
        subject: str,
        results: Mapping[Any, str],
        after: list[Branch],
        default: str,
    ) -> str:
        """A CASE with a line for each of the distinct `results`; or a search, if they are many."""
        keys = defaultdict(list)
        for key, result in sorted(results.items()):
            keys[result].append(key)
        if len(keys) <= _MOST_LINES:
            lines = [(self.among(subject, alike), result) for result, alike in keys.items()]
            return case([*before, *lines, *after], default)
        return case(before, first_given(self.switch(subject, results), case(after, default)))

    def element(self, values: np.ndarray, place: str) -> str:
        """The one of `values` at `place`, counting from 1."""
        if self.has_arrays and len(values) > _FANOUT:
            return self.indexed(self.array(values), place)
        distinct, counts = np.unique(values, return_counts=True)
        usual = distinct[counts.argmax()]
        results = {i: self.number(v) for i, v in enumerate(values.tolist(), 1) if v != usual}
        return self.switch(place, results, self.real(usual))

    def greatest(self, *values: str) -> str:
        return f"GREATEST({', '.join(values)})"

    def least(self, *values: str) -> str:
        return f"LEAST({', '.join(values)})"

    def held(self, value: str, low: float, high: float) -> str:
        if np.isfinite(low):
            value = self.greatest(value, self.number(low))
        return self.least(value, self.number(high)) if np.isfinite(high) else value

    def first_top(self, scores: Sequence[str], results: Sequence[str]) -> str:
        """The result beside the top score; the first wins a tie."""
        if len(scores) == 2:
            return case([(f"{scores[0]} >= {scores[1]}", results[0])], results[1])
        earlier = list(zip(scores[:-1], results, strict=False))
        return case(earlier, results[-1], self.greatest(*scores))

    def fence(self, n_steps: int) -> str:
        """Keeps the planner from pasting a step into the next, which repeats work exponentially."""
        return ""
