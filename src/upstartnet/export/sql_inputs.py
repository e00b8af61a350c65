"""A table's raw column, in whatever type a loader gave it, as the value that the model reads.

A number or date becomes a double, a category its level as text or as a number, and a gap NULL.
"""

import re

from sqlglot import exp

from upstartnet.export.sql_dialects import Dialect
from upstartnet.export.sql_syntax import (
    Sql,
    call,
    case,
    cast,
    divided,
    is_null,
    join,
    text,
    whole,
)
from upstartnet.table.column import WHOLE, Column
from upstartnet.table.dialect import FRAME_MARKERS, SHEET_ERRORS, USUAL_MARKERS, marker_numbers
from upstartnet.table.dialect import Dialect as Spelling

# In lower case. NaN is among them, since most engines rank it above every number.
_GAP_WORDS = ("", "-nan", *(marker.lower() for marker in FRAME_MARKERS if marker[0] != "#"))
_TRUTHS = dict.fromkeys(("yes", "true", "t"), "true") | dict.fromkeys(("no", "false", "f"), "false")
_ZONED = ".*:[0-9][0-9]([.][0-9]+)? ?[-+A-Za-z].*"
_DECIMAL = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?")
_TEXT_TYPES = {"sqlite": "text", "duckdb": "VARCHAR", "spark": "string"}

# SQLite takes an offset only as +02:00, and rounds to milliseconds, so a fraction is read apart.
_SQLITE_SECONDS = """(
      SELECT CASE WHEN TYPEOF({cell}) = 'text' THEN (
        STRFTIME('%s', clock || CASE
          WHEN zone GLOB '[-+]*'
            THEN SUBSTR(zone, 1, 3) || ':' || SUBSTR(LTRIM(SUBSTR(zone, 4), ':') || '00', 1, 2)
          ELSE REPLACE(zone, 'UTC', 'Z')
        END) * 1e6 + ROUND(CASE WHEN fraction GLOB '.*' THEN fraction ELSE 0 END * 1e6)
      ) / 1e6 ELSE CAST({cell} AS REAL) END
      FROM (SELECT
        SUBSTR(TRIM({cell}), 1, 16 + 3 * (SUBSTR(TRIM({cell}), 17, 1) = ':')) AS clock,
        SUBSTR(TRIM({cell}), 20, 7) AS fraction,
        LTRIM(SUBSTR(TRIM({cell}), 17), ':.0123456789 ') AS zone)
    )"""


class Inputs:
    def __init__(self, dialect: Dialect, spelling: Spelling) -> None:
        self.dialect, self.listed = dialect, spelling.missing
        # The file readers trim cells and know the markers of a gap. A frame's text is as it stands.
        self.from_file = bool(spelling.separator)
        self.errors = SHEET_ERRORS if self.from_file and spelling.edition > 1 else ()

    def cleaned(self, column: Column, cell: Sql) -> Sql:
        if column.kind == "date":
            return self._seconds(cell)
        if column.kind == "category" and column.holds == "text":
            return self._level(column, cell)
        if column.holds == "booleans":
            words = [("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")]
            tests = [self.dialect.among(self._folded(cell), each) for each in words]
            other = self._is_given(cell), whole(-1)
            return case([(tests[0], whole(1)), (tests[1], whole(0)), other])
        number = self._clock(cell) if column.holds == "times" else self._number(cell)
        for marker in marker_numbers(self.listed):
            number = call("nullif", number, self.dialect.number(marker))
        return number

    def _trimmed(self, cell: Sql) -> Sql:
        return call("trim", self.dialect.as_text(cell))

    def _folded(self, cell: Sql) -> Sql:
        return call("lower", self._trimmed(cell))

    def _is_given(self, cell: Sql) -> Sql:
        """Neither NULL, a marker of a gap, nor a spreadsheet's error such as #DIV/0!."""
        words = dict.fromkeys([*_GAP_WORDS, *map(str.lower, self.listed)])
        is_no_error = exp.Not(this=join(exp.Like, self._trimmed(cell), text("#%")))
        return join(exp.And, self.dialect.among(self._folded(cell), [*words], False), is_no_error)

    def _number(self, cell: Sql) -> Sql:
        if self.dialect.name == "sqlite":  # A bare cast would read any text as 0.
            return case([(join(exp.EQ, cast(cell, "NUMERIC"), cell), cast(cell, "REAL"))])
        return case([(self._is_given(cell), cast(cell, self.dialect.double))])

    def _clock(self, cell: Sql) -> Sql:
        """Seconds, from a number or from a time like 9:05 or 13:05:00.5."""
        dialect, spelled = self.dialect, self._trimmed(cell)
        colon = exp.StrPosition(this=spelled, substr=text(":"))
        after = [join(exp.Add, colon, whole(step)) for step in (1, 4)]
        hours = call("substr", spelled, whole(1), join(exp.Sub, colon, whole(1)))
        minutes = call("substr", spelled, after[0], whole(2))
        seconds = join(exp.DPipe, text("0"), call("substr", spelled, after[1]))
        parts = zip((hours, minutes, seconds), (3600, 60, 1), strict=True)
        total = join(exp.Add, *(join(exp.Mul, cast(p, dialect.double), whole(n)) for p, n in parts))
        has_no_letter = join(exp.EQ, call("lower", spelled), call("upper", spelled))
        is_clock = join(exp.And, join(exp.Like, spelled, text("%:%")), has_no_letter)
        # Through text, since an engine may refuse to cast its type for times to a number at all.
        number = self._number(cell if dialect.name == "sqlite" else spelled)
        return case([(is_clock, total)], number)

    def _level(self, column: Column, cell: Sql) -> Sql:
        dialect = self.dialect
        spelled = self._trimmed(cell) if self.from_file else dialect.as_text(cell)
        markers = {*self.listed, *(USUAL_MARKERS if self.from_file and not self.listed else ())}
        markers.update(self.errors if column.gaps else ())  # Too many to list for every column.
        gaps = ["", *sorted(markers - set(column.levels))]
        branches = [(dialect.among(spelled, gaps), exp.Null())]
        if retyped := {k: dialect.literal(v) for k, v in _retyped_levels(column).items()}:
            branches.append((self._is_retyped(cell), dialect.switch(spelled, retyped, spelled)))
        if all(map(WHOLE.fullmatch, column.levels)):  # A gap makes pandas turn 7 into 7.0.
            length = join(exp.Sub, call("length", spelled), whole(2))
            stem = call("substr", spelled, whole(1), length)
            return case([*branches, (join(exp.Like, spelled, text("_%.0")), stem)], spelled)
        aliases = {f"{level}.0": text(level) for level in column.levels if WHOLE.fullmatch(level)}
        return case(branches, dialect.switch(spelled, aliases, spelled))

    def _is_retyped(self, cell: Sql) -> Sql:
        if self.dialect.name == "postgres":
            kinds = "text", "character varying", "character"
            return self.dialect.among(self.dialect.as_text(call("pg_typeof", cell)), kinds, False)
        if self.dialect.name in _TEXT_TYPES:
            return join(exp.NEQ, call("typeof", cell), text(_TEXT_TYPES[self.dialect.name]))
        return exp.Not(this=is_null(cell))

    def _seconds(self, cell: Sql) -> Sql:
        """Unix seconds. A time without a zone is UTC, whatever the session's zone is."""
        dialect, spelled = self.dialect, self._trimmed(cell)
        if dialect.name == "sqlite":
            return exp.Var(this=_SQLITE_SECONDS.format(cell=cell.sql("sqlite")))
        million = dialect.exactly_double(1e6)

        def since_1970(moment: Sql) -> Sql:
            if dialect.name == "postgres":
                return cast(exp.Extract(this=exp.Var(this="EPOCH"), expression=moment), "FLOAT8")
            if dialect.name == "snowflake":
                unit = exp.Var(this="EPOCH_MICROSECOND")
                return divided(call("date_part", unit, moment), million)
            return divided(
                call("epoch_us" if dialect.name == "duckdb" else "unix_micros", moment), million
            )

        is_zoned = join(exp.RegexpLike, spelled, text(_ZONED))
        if dialect.name == "bigquery":
            seconds = since_1970(cast(spelled, "TIMESTAMP"))
        elif dialect.name == "spark":
            is_instant = join(exp.EQ, call("typeof", cell), text("timestamp"))
            in_utc = call("concat", dialect.as_text(cast(spelled, "TIMESTAMP_NTZ")), text("Z"))
            zoned = join(exp.Or, is_instant, is_zoned), since_1970(cast(cell, "TIMESTAMP_LTZ"))
            seconds = case([zoned], since_1970(cast(in_utc, "TIMESTAMP_LTZ")))
        else:
            plain = "TIMESTAMP_NTZ" if dialect.name == "snowflake" else "TIMESTAMP"
            zoned = is_zoned, since_1970(cast(spelled, "TIMESTAMPTZ"))
            seconds = case([zoned], since_1970(cast(spelled, plain)))
        return case([(self._is_given(cell), seconds)])


def _retyped_levels(column: Column) -> dict[str, str]:
    """How an engine spells the booleans and numbers that a loader makes of "Yes" or "007"."""
    found: dict[str, str] = {}
    for level in column.levels:
        word = level.strip().lower()
        spellings = [_TRUTHS[word]] if word in _TRUTHS else []
        if word in ("true", "false"):
            word = str(int(word == "true"))
        if _DECIMAL.fullmatch(word) and len(word) < 16:
            spellings += [repr(float(word)), repr(float(word)).removesuffix(".0")]
        for spelling in spellings:
            found.setdefault(spelling, level)
    return {key: level for key, level in found.items() if key not in column.spellings}
