"""What differs between engines. `Dialect` is the usual spelling, and a subclass its exceptions."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import sqlglot
from sqlglot import exp

from upstartnet.export.sql.syntax import BREAK, case, indented

# The spellings that a query reads, as patterns for trimmed text.
_NUMBER = "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"
_CLOCK = "-?[0-9]+:[0-5][0-9]:[0-5][0-9]([.][0-9]+)?"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = "[ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?"
_ZONE = " ?(Z|UTC|[-+][0-9]{2}(:?[0-9]{2})?)"
MOMENT = f"{_DAY}({_TIME}({_ZONE})?)?"

LARGE_SIZE = 2_000  # Numbers in a model from which planning needs care.
_MANY_STEPS = 40
_FANOUT = 16
_MOST_ARGUMENTS = 100  # SQLite allows 127.


class Dialect:
    name = ""
    double = "DOUBLE"
    string = "TEXT"
    local_time = "TIMESTAMP"
    zoned_time = "TIMESTAMPTZ"
    padding = r"' \t\r\n\u00a0'"  # What the file readers trim from a cell.
    has_arrays = False

    def __init__(self, size: int) -> None:
        """For a model of a large `size`, the spelling keeps planning quick."""
        self.is_large = size >= LARGE_SIZE
        self.is_huge = size >= 10 * LARGE_SIZE
        self.prefers_arrays = self.has_arrays and self.is_huge
        self.prefers_lists = False
        self._generator = sqlglot.Dialect.get_or_raise(self.name).generator()

    # Constants and names

    def text(self, value: str) -> str:
        return self._generator.sql(exp.Literal.string(value))

    def quoted(self, name: str) -> str:
        return self._generator.sql(exp.to_identifier(name, quoted=True))

    def number(self, value: float) -> str:
        if abs(value) < 1e4 and value == int(value):
            return str(int(value))
        return self._digits(float(value))

    def _digits(self, value: float) -> str:
        """With an exponent, or it would be read as a DECIMAL."""
        digits = repr(value)
        return digits if "e" in digits else digits.removesuffix(".0") + "e0"

    def real(self, value: float) -> str:
        """A constant that makes its whole sum or CASE a double, not an integer or a decimal."""
        return self._digits(float(value))

    def literal(self, value: Any) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bool):
            return str(value).upper()
        return str(value) if isinstance(value, int) else self.number(value)

    def operand(self, value: Any, column: str) -> str:
        """A constant beside an operator; `column` is any column in reach."""
        return self.literal(value)

    def array(self, values: np.ndarray) -> str:
        return f"CAST('[{','.join(map(repr, values.tolist()))}]' AS DOUBLE[])"

    # Reading cells

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS {self.string})"

    def exact_text(self, cell: str) -> str:
        """As a client gets it, and compared byte by byte whatever the column's collation."""
        return self.as_text(cell)

    def trimmed(self, text: str) -> str:
        return f"TRIM({text}, {self.padding})"

    def without_start(self, text: str, letters: str) -> str:
        return f"LTRIM({text}, '{letters}')"

    def without_end(self, text: str, letters: str) -> str:
        return f"RTRIM({text}, '{letters}')"

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_LIKE({text}, '^{pattern}$')"

    def is_typed(self, cell: str) -> str | None:
        """Whether a cell's type is other than text; None if the engine cannot tell."""
        return None

    def is_number(self, cell: str) -> str:
        """Whether a cell is a finite number, or plainly spells one."""
        return self.matches(f"TRIM({self.as_text(cell)})", _NUMBER)

    def as_number(self, cell: str) -> str:
        return f"CAST({cell} AS {self.double})"

    def is_clock(self, text: str) -> str:
        return self.matches(text, _CLOCK)

    def colon(self, text: str) -> str:
        """The place of the first colon."""
        return f"POSITION(':' IN {text})"

    def moment(self, cell: str, is_zoned: bool) -> str:
        """Unix seconds, or NULL unless the cell is a moment. One without a zone is in UTC."""
        text = f"TRIM({self.as_text(cell)})"
        local = self.matches(text, f"{_DAY}({_TIME})?")
        zoned = self.matches(text, _DAY + _TIME + _ZONE)
        return case(
            [
                (local, self.epoch(f"CAST({text} AS {self.local_time})")),
                (zoned, self.epoch(f"CAST({text} AS {self.zoned_time})")),
            ]
        )

    def epoch(self, timestamp: str) -> str:
        return f"UNIX_MICROS({timestamp}) / {self.real(1e6)}"

    def error(self, message: str, kind: str) -> str:
        """Stops the query with `message`, where a value of the type `kind` is due."""
        return f"CAST(CAST({message} AS {self.double}) AS {kind})"

    # Computing

    def among(self, value: str, keys: Sequence[Any]) -> str:
        if len(keys) == 1:
            return f"{value} = {self.literal(keys[0])}"
        return f"{value} IN ({', '.join(map(self.literal, keys))})"

    def switch(self, subject: str, results: Mapping[Any, str], default: str = "NULL") -> str:
        """The result under the key `subject`, reached in a few steps however many there are."""

        def search(keys: list[Any]) -> str:
            if len(keys) <= 2 * _FANOUT:
                return case(
                    [(self.operand(key, subject), results[key]) for key in keys], default, subject
                )
            size = max(_FANOUT, math.ceil(len(keys) / _FANOUT))
            *parts, last = (keys[start : start + size] for start in range(0, len(keys), size))
            branches = [
                (f"{subject} <= {self.operand(part[-1], subject)}", search(part)) for part in parts
            ]
            return case(branches, search(last))

        return search(sorted(results))

    def first_given(self, *values: str) -> str:
        return f"COALESCE({indented(values, ',')}{BREAK})"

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

    def element(self, values: np.ndarray, place: str) -> str:
        """The one of `values` at `place`, counting from 1."""
        if self.has_arrays and len(values) > _FANOUT:
            return self._indexed(self.array(values), place)
        distinct, counts = np.unique(values, return_counts=True)
        usual = distinct[counts.argmax()]
        results = {i: self.number(v) for i, v in enumerate(values.tolist(), 1) if v != usual}
        return self.switch(place, results, self.real(usual))

    def _indexed(self, array: str, place: str) -> str:
        return f"({array})[{place}]"

    def fence(self, n_steps: int) -> str:
        """Keeps the planner from pasting a step into the next, which repeats work exponentially."""
        return ""

    def clock_text(self, seconds: str) -> str:
        """Whole Unix seconds as text such as 2024-01-31 13:05:00."""
        start = f"CAST('1970-01-01 00:00:00' AS {self.local_time})"
        return self.as_text(f"{start} + {seconds} * INTERVAL '1' SECOND")


class SQLite(Dialect):
    name = "sqlite"
    double = "REAL"
    padding = "CHAR(32, 9, 13, 10, 160)"

    def _digits(self, value: float) -> str:
        """SQLite could misround a shortest spelling that lies almost as near another double."""
        error = abs(Decimal(repr(value)) - Decimal(value))
        is_safe = not value or (1e-10 < abs(value) < 1e20 and float(error) < 0.48 * math.ulp(value))
        return repr(value) if is_safe else f"{value:.18e}"

    def operand(self, value: Any, column: str) -> str:
        """SQLite compares each constant with all earlier ones, but does not see this as one."""
        return f"COALESCE({self.literal(value)}, {column})" if self.is_huge else self.literal(value)

    def exact_text(self, cell: str) -> str:
        return f"({cell} || '')"  # Unlike a cast, this leaves the collation behind.

    def is_typed(self, cell: str) -> str:
        return f"TYPEOF({cell}) IN ('integer', 'real')"

    def is_number(self, cell: str) -> str:
        """The comparison converts only text that is a number, where a cast makes 0 of any other."""
        return f"CAST({cell} AS NUMERIC) = {cell} AND ABS({self.as_number(cell)}) < 9e999"

    def is_clock(self, text: str) -> str:
        shape = f"{text} GLOB '*[0-9]:[0-5][0-9]:[0-5][0-9]*'"
        rest = f"RTRIM(LTRIM({text}, '-0123456789'), '0123456789')"
        return f"{shape} AND ({rest} GLOB ':??:' OR {rest} GLOB ':??:??.')"

    def colon(self, text: str) -> str:
        return f"INSTR({text}, ':')"

    def moment(self, cell: str, is_zoned: bool) -> str:
        """SQLite takes an offset only as +02:00, rounds to milliseconds, and has a 30 February."""
        lines = """\
SELECT (STRFTIME('%s', clock || CASE
  WHEN zone IN ('', 'Z', 'UTC') THEN ''
  ELSE SUBSTR(zone, 1, 3) || ':' || SUBSTR(LTRIM(SUBSTR(zone, 4), ':') || '00', 1, 2)
END) * 1e6 + ROUND(CASE WHEN fraction GLOB '.*' THEN fraction ELSE 0 END * 1e6)) / 1e6
FROM (SELECT
  SUBSTR({text}, 1, 16 + 3 * (SUBSTR({text}, 17, 1) = ':')) AS clock,
  SUBSTR({text}, 20, 7) AS fraction,
  LTRIM(SUBSTR({text}, 17), ':.0123456789 ') AS zone)
WHERE DATE(SUBSTR(clock, 1, 10), '+0 days') = SUBSTR(clock, 1, 10)""".splitlines()
        return f"({indented([line.format(text=f'TRIM({cell})') for line in lines])}{BREAK})"

    def error(self, message: str, kind: str) -> str:
        """SQLite has no function for this, but it quotes a malformed JSON path in its error."""
        return f"JSON_EXTRACT('0', {message})"

    def greatest(self, *values: str) -> str:
        if len(values) > _MOST_ARGUMENTS:
            half = len(values) // 2
            return self.greatest(self.greatest(*values[:half]), self.greatest(*values[half:]))
        return f"MAX({', '.join(values)})"

    def least(self, *values: str) -> str:
        return f"MIN({', '.join(values)})"

    def fence(self, n_steps: int) -> str:
        return " LIMIT -1 OFFSET 0"

    def clock_text(self, seconds: str) -> str:
        return f"DATETIME({seconds}, 'unixepoch')"


class DuckDB(Dialect):
    name = "duckdb"
    padding = r"E' \t\r\n' || CHR(160)"
    has_arrays = True

    def __init__(self, size: int) -> None:
        super().__init__(size)
        # DuckDB gives each operator a buffer of its own, but a list of weights is one constant.
        self.prefers_lists = self.is_large

    def exact_text(self, cell: str) -> str:
        return f'({self.as_text(cell)} COLLATE "C")'

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_FULL_MATCH({text}, '{pattern}')"

    def is_typed(self, cell: str) -> str:
        return f"LEFT(TYPEOF({cell}), 4) NOT IN ('VARC', 'ENUM')"

    def is_number(self, cell: str) -> str:
        return f"ISFINITE(TRY_CAST({cell} AS DOUBLE))"

    def epoch(self, timestamp: str) -> str:
        return f"EPOCH_US({timestamp}) / {self.real(1e6)}"

    def clock_text(self, seconds: str) -> str:
        return self.as_text(f"MAKE_TIMESTAMP({seconds} * 1000000)")

    def error(self, message: str, kind: str) -> str:
        return f"ERROR({message})"

    def among(self, value: str, keys: Sequence[Any]) -> str:
        """An IN of five or more becomes a join, and hundreds of any take minutes to plan."""
        if len(keys) < (2 if self.is_large else 5):
            return super().among(value, keys)
        return f"LIST_CONTAINS([{', '.join(map(self.literal, keys))}], {value})"


class Postgres(Dialect):
    """No % is written as itself, since psycopg takes each for a placeholder."""

    name = "postgres"
    double = "FLOAT8"
    padding = r"E' \t\r\n\u00a0'"
    has_arrays = True

    def text(self, value: str) -> str:
        return self._without_percent(super().text(value))

    def quoted(self, name: str) -> str:
        return self._without_percent(super().quoted(name))

    def _without_percent(self, spelled: str) -> str:
        escaped = spelled.replace("\\", "\\\\").replace("%", r"\0025")
        return f"U&{escaped}" if "%" in spelled else spelled

    def _digits(self, value: float) -> str:
        return repr(value)

    def real(self, value: float) -> str:
        return f"CAST({self.number(value)} AS {self.double})"

    def exact_text(self, cell: str) -> str:
        return f'(CONCAT({cell}) COLLATE "C")'  # A cast would strip the padding of a char(n).

    def trimmed(self, text: str) -> str:
        return f"BTRIM({text}, {self.padding})"

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} COLLATE \"C\" ~ '^{pattern}$'"

    def is_typed(self, cell: str) -> str:
        types = "bool,int2,int4,int8,numeric,float4,float8,date,time,timestamp,timestamptz,interval"
        return f"PG_TYPEOF({cell}) = ANY(CAST('{{{types}}}' AS REGTYPE[]))"

    def as_number(self, cell: str) -> str:
        """Through text, as clients get it: a `real` 0.6 would otherwise be 0.6000000238."""
        return super().as_number(self.as_text(cell))

    def epoch(self, timestamp: str) -> str:
        return f"CAST(EXTRACT(EPOCH FROM {timestamp}) AS FLOAT8)"

    def array(self, values: np.ndarray) -> str:
        return f"CAST('{{{','.join(map(repr, values.tolist()))}}}' AS FLOAT8[])"

    def fence(self, n_steps: int) -> str:
        """The limit is none at all, but PostgreSQL guesses that it keeps a tenth of the rows.

        The cost then stays too low to start the JIT compiler, which takes minutes on a long query.
        """
        is_long = self.is_large or n_steps > _MANY_STEPS
        return " LIMIT (SELECT CAST(NULL AS BIGINT))" * is_long + " OFFSET 0"


class Spark(Dialect):
    name = "spark"
    string = "STRING"
    local_time = "TIMESTAMP_NTZ"
    zoned_time = "TIMESTAMP_LTZ"
    has_arrays = True

    def text(self, value: str) -> str:
        return super().text(value).replace("${", r"$\u007B")  # Or it would name a variable.

    def exact_text(self, cell: str) -> str:
        return f"({self.as_text(cell)} COLLATE UTF8_BINARY)"

    def trimmed(self, text: str) -> str:
        return f"BTRIM({text}, {self.padding})"

    def without_start(self, text: str, letters: str) -> str:
        return f"TRIM(LEADING '{letters}' FROM {text})"

    def without_end(self, text: str, letters: str) -> str:
        return f"TRIM(TRAILING '{letters}' FROM {text})"

    def is_typed(self, cell: str) -> str:
        return f"LEFT(TYPEOF({cell}), 4) NOT IN ('stri', 'char', 'varc')"

    def as_number(self, cell: str) -> str:
        """Spark refuses a whole query that might cast a date or an interval to a number."""
        widened = f"CAST(CAST({self.as_text(cell)} AS FLOAT) AS DOUBLE)"
        return f"IF(TYPEOF({cell}) = 'float', {widened}, CAST({self.as_text(cell)} AS DOUBLE))"

    def moment(self, cell: str, is_zoned: bool) -> str:
        """Spark makes an instant even of a local clock, in the zone of its own setting.

        Its text is that clock again. So only a column that had zones in training is an instant.
        """
        instant = f"UNIX_MICROS(CAST({cell} AS TIMESTAMP_LTZ)) / {self.real(1e6)}"
        branches = [(f"TYPEOF({cell}) = 'timestamp'", instant)] if is_zoned else []
        return case(branches, super().moment(cell, is_zoned))

    def epoch(self, timestamp: str) -> str:
        if timestamp.endswith("NTZ)"):
            timestamp = f"CAST({self.as_text(timestamp)} || 'Z' AS TIMESTAMP_LTZ)"
        return super().epoch(timestamp)

    def error(self, message: str, kind: str) -> str:
        return f"RAISE_ERROR({message})"

    def array(self, values: np.ndarray) -> str:
        return f"ARRAY({', '.join(map(self.real, values))})"

    def _indexed(self, array: str, place: str) -> str:
        return f"TRY_ELEMENT_AT({array}, {place})"


class Snowflake(Dialect):
    name = "snowflake"
    string = "VARCHAR"
    local_time = "TIMESTAMP_NTZ"
    zoned_time = "TIMESTAMP_TZ"
    padding = r"' \t\r\n' || CHR(160)"

    def real(self, value: float) -> str:
        return f"CAST({self.number(value)} AS {self.double})"

    def exact_text(self, cell: str) -> str:
        return f"COLLATE({self.as_text(cell)}, '')"

    def epoch(self, timestamp: str) -> str:
        return f"DATE_PART(EPOCH_MICROSECOND, {timestamp}) / {self.real(1e6)}"

    def clock_text(self, seconds: str) -> str:
        moment = f"DATEADD(SECOND, {seconds}, CAST('1970-01-01' AS TIMESTAMP_NTZ))"
        return f"TO_CHAR({moment}, 'YYYY-MM-DD HH24:MI:SS')"


class BigQuery(Dialect):
    name = "bigquery"
    double = "FLOAT64"
    string = "STRING"
    zoned_time = "TIMESTAMP"

    def exact_text(self, cell: str) -> str:
        return f"COLLATE({self.as_text(cell)}, '')"

    def trimmed(self, text: str) -> str:
        return f"TRIM({text})"

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_CONTAINS({text}, '^{pattern}$')"

    def as_number(self, cell: str) -> str:
        """Through text, since BigQuery refuses a query that might cast a time to a number."""
        return super().as_number(self.as_text(cell))

    def colon(self, text: str) -> str:
        return f"STRPOS({text}, ':')"

    def error(self, message: str, kind: str) -> str:
        return f"ERROR({message})"

    def clock_text(self, seconds: str) -> str:
        return f"FORMAT_TIMESTAMP('%Y-%m-%d %H:%M:%S', TIMESTAMP_SECONDS({seconds}))"


DIALECTS = {kind.name: kind for kind in (SQLite, DuckDB, Postgres, Spark, Snowflake, BigQuery)}
