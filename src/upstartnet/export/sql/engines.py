"""Where each engine departs from the usual `Dialect`."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from upstartnet.export.sql.dialect import Dialect
from upstartnet.export.sql.syntax import BREAK, case

_MANY_STEPS = 40
_MOST_ARGUMENTS = 100  # SQLite allows 127.

# SQLite takes an offset only as +02:00, rounds to milliseconds, and has a 30 February.
_SQLITE_MICROS = """(
  SELECT STRFTIME('%s', clock || CASE
    WHEN zone IN ('', 'Z', 'UTC') THEN ''
    ELSE SUBSTR(zone, 1, 3) || ':' || SUBSTR(LTRIM(SUBSTR(zone, 4), ':') || '00', 1, 2)
  END) * 1e6 + ROUND(CASE WHEN fraction GLOB '.*' THEN fraction ELSE 0 END * 1e6)
  FROM (SELECT
    SUBSTR({0}, 1, 16 + 3 * (SUBSTR({0}, 17, 1) = ':')) AS clock,
    SUBSTR({0}, 20, 7) AS fraction,
    LTRIM(SUBSTR({0}, 17), ':.0123456789 ') AS zone)
  WHERE DATE(SUBSTR(clock, 1, 10), '+0 days') = SUBSTR(clock, 1, 10)
)""".replace("\n", BREAK)


class SQLite(Dialect):
    name = "sqlite"
    exact_text = "({0} || '')".format  # Unlike a cast, this leaves the collation behind.
    trimmed = "TRIM({0}, CHAR(32, 9, 13, 10, 160))".format
    colon = "INSTR({0}, ':')".format
    is_typed = "TYPEOF({0}) IN ('integer', 'real')".format
    clock_text = "DATETIME({0}, 'unixepoch')".format
    error = "JSON_EXTRACT('0', {0})".format  # It has no such function, but quotes a bad JSON path.

    def digits(self, value: float) -> str:
        """SQLite could misround a shortest spelling that lies almost as near another double."""
        error = abs(Decimal(repr(value)) - Decimal(value))
        is_safe = not value or (1e-10 < abs(value) < 1e20 and float(error) < 0.48 * math.ulp(value))
        return repr(value) if is_safe else f"{value:.18e}"

    def operand(self, value: Any, column: str) -> str:
        """SQLite compares each constant with all earlier ones, but does not see this as one."""
        return f"COALESCE({self.literal(value)}, {column})" if self.is_huge else self.literal(value)

    def is_number(self, cell: str) -> str:
        """The comparison converts only text that is a number, where a cast makes 0 of any other."""
        return f"CAST({cell} AS NUMERIC) = {cell} AND ABS({self.as_number(cell)}) < 9e999"

    def is_clock(self, text: str) -> str:
        shape = f"{text} GLOB '*[0-9]:[0-5][0-9]:[0-5][0-9]*'"
        rest = f"RTRIM(LTRIM({text}, '-0123456789'), '0123456789')"
        return f"{shape} AND ({rest} GLOB ':??:' OR {rest} GLOB ':??:??.')"

    def micros(self, cell: str, is_zoned: bool) -> str:
        return _SQLITE_MICROS.format(f"TRIM({cell})")

    def greatest(self, *values: str) -> str:
        if len(values) > _MOST_ARGUMENTS:
            half = len(values) // 2
            return self.greatest(self.greatest(*values[:half]), self.greatest(*values[half:]))
        return f"MAX({', '.join(values)})"

    def least(self, *values: str) -> str:
        return f"MIN({', '.join(values)})"

    def fence(self, n_steps: int) -> str:
        return " LIMIT -1 OFFSET 0"


class DuckDB(Dialect):
    name = "duckdb"
    has_arrays = True
    exact_text = '(CAST({0} AS TEXT) COLLATE "C")'.format
    trimmed = r"TRIM({0}, E' \t\r\n' || CHR(160))".format
    matches = "REGEXP_FULL_MATCH({0}, '{1}')".format
    local_micros = "EPOCH_US(CAST({0} AS TIMESTAMP))".format
    zoned_micros = "EPOCH_US(CAST({0} AS TIMESTAMPTZ))".format
    clock_text = "CAST(MAKE_TIMESTAMP({0} * 1000000) AS TEXT)".format

    def is_number(self, cell: str) -> str:
        return f"ISFINITE(TRY_CAST({cell} AS DOUBLE))"

    def among(self, value: str, keys: Sequence[Any]) -> str:
        """An IN of five or more becomes a join, and hundreds of any take minutes to plan."""
        if len(keys) < (2 if self.is_large else 5):
            return super().among(value, keys)
        return f"LIST_CONTAINS([{', '.join(map(self.literal, keys))}], {value})"


class Postgres(Dialect):
    name = "postgres"
    double = "FLOAT8"
    has_arrays = True
    # Through text, as clients get it: a `real` 0.6 would otherwise be 0.6000000238.
    as_number = "CAST(CAST({0} AS TEXT) AS FLOAT8)".format
    exact_text = '(CONCAT({0}) COLLATE "C")'.format  # A cast would strip a char(n)'s padding.
    trimmed = r"BTRIM({0}, E' \t\r\n\u00a0')".format
    matches = "{0} COLLATE \"C\" ~ '^{1}$'".format
    is_typed = (
        "PG_TYPEOF({0}) = ANY(CAST('{{bool,int2,int4,int8,numeric,float4,float8,"
        "date,time,timestamp,timestamptz,interval}}' AS REGTYPE[]))"
    ).format
    local_micros = "EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMP)) * 1000000".format
    zoned_micros = "EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMPTZ)) * 1000000".format
    error = "CAST(CAST({0} AS INTEGER) AS {1})".format  # It quotes a bad number.

    def text(self, value: str) -> str:
        return self._without_percent(super().text(value))

    def quoted(self, name: str) -> str:
        return self._without_percent(super().quoted(name))

    def _without_percent(self, spelled: str) -> str:
        """psycopg takes each % for a placeholder."""
        escaped = spelled.replace("\\", "\\\\").replace("%", r"\0025")
        return f"U&{escaped}" if "%" in spelled else spelled

    def digits(self, value: float) -> str:
        return repr(value)

    def real(self, value: float) -> str:
        return f"CAST({self.number(value)} AS FLOAT8)"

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
    has_arrays = True
    as_text = "CAST({0} AS STRING)".format
    # Through text, since Spark refuses a whole query that might cast a date to a number.
    as_number = (
        "IF(TYPEOF({0}) = 'float', CAST(CAST(CAST({0} AS STRING) AS FLOAT) AS DOUBLE), "
        "CAST(CAST({0} AS STRING) AS DOUBLE))"
    ).format
    exact_text = "(CAST({0} AS STRING) COLLATE UTF8_BINARY)".format
    without_start = "TRIM(LEADING '{1}' FROM {0})".format
    without_end = "TRIM(TRAILING '{1}' FROM {0})".format
    local_micros = "UNIX_MICROS(CAST(CAST({0} AS TIMESTAMP_NTZ) || 'Z' AS TIMESTAMP_LTZ))".format
    zoned_micros = "UNIX_MICROS(CAST({0} AS TIMESTAMP_LTZ))".format
    clock_text = "CAST(TIMESTAMP_NTZ '1970-01-01' + {0} * INTERVAL '1' SECOND AS STRING)".format
    error = "RAISE_ERROR({0})".format
    indexed = "TRY_ELEMENT_AT({0}, {1})".format

    def text(self, value: str) -> str:
        return super().text(value).replace("${", r"$\u007B")  # Or it would name a variable.

    def array(self, values: np.ndarray) -> str:
        return f"ARRAY({', '.join(map(self.real, values))})"

    def micros(self, cell: str, is_zoned: bool) -> str:
        """Spark makes an instant even of a local clock, in the zone of its own setting.

        Its text is that clock again. So only a column that had zones in training is an instant.
        """
        instant = f"TYPEOF({cell}) = 'timestamp'", self.zoned_micros(cell)
        return case([instant] if is_zoned else [], super().micros(cell, is_zoned))


class Snowflake(Dialect):
    name = "snowflake"
    knows_types = False
    trimmed = r"TRIM({0}, ' \t\r\n' || CHR(160))".format
    local_micros = "DATE_PART(EPOCH_MICROSECOND, CAST({0} AS TIMESTAMP_NTZ))".format
    zoned_micros = "DATE_PART(EPOCH_MICROSECOND, CAST({0} AS TIMESTAMP_TZ))".format
    clock_text = (
        "TO_CHAR(DATEADD(SECOND, {0}, CAST('1970-01-01' AS TIMESTAMP_NTZ)), "
        "'YYYY-MM-DD HH24:MI:SS')"
    ).format
    error = "CAST(CAST({0} AS INTEGER) AS {1})".format  # It quotes a bad number.

    def real(self, value: float) -> str:
        return f"CAST({self.number(value)} AS DOUBLE)"


class BigQuery(Dialect):
    name = "bigquery"
    double = "FLOAT64"
    knows_types = False
    as_text = "CAST({0} AS STRING)".format
    as_number = "CAST(CAST({0} AS STRING) AS FLOAT64)".format  # As for Spark.
    trimmed = "TRIM({0})".format
    colon = "STRPOS({0}, ':')".format
    matches = "REGEXP_CONTAINS({0}, '^{1}$')".format
    clock_text = "FORMAT_TIMESTAMP('%Y-%m-%d %H:%M:%S', TIMESTAMP_SECONDS({0}))".format


DIALECTS = {kind.name: kind for kind in (SQLite, DuckDB, Postgres, Spark, Snowflake, BigQuery)}
