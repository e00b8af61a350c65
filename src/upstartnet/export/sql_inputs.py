"""A table's raw column as the number that the model reads, with NULL for a gap."""

from sqlglot import exp

from upstartnet.export.sql_terms import (
    Dialect,
    Sql,
    bracket,
    call,
    case,
    cast,
    is_null,
    join,
    text,
    whole,
)
from upstartnet.table.column import Column

_TRUTHS = dict.fromkeys(("yes", "true", "t"), "true") | dict.fromkeys(("no", "false", "f"), "false")
_ZONED = ":[0-9][0-9]([.][0-9]+)? ?[-+A-Za-z]"


def encoded(column: Column, cell: Sql, dialect: Dialect) -> Sql:
    if column.kind == "date":
        return _sqlite_seconds(cell) if dialect.name == "sqlite" else _seconds(cell, dialect)
    if column.kind != "category":
        return _number(cell, dialect, column.holds == "text")
    other = whole(len(column.levels))
    if column.holds == "numbers":
        number = _number(cell, dialect, parsed=False)
        codes = [(dialect.number(v), whole(code)) for code, v in enumerate(column.level_values)]
        return case([(is_null(number), exp.Null())], case(codes, other, number))
    spelled, spellings = call("coalesce", cast(cell, "TEXT"), text("")), column.spellings
    if column.holds == "booleans":
        spelled = call("lower", call("trim", spelled))
        spellings = {
            spelling: code
            for code, value in enumerate(column.level_values)
            for spelling in (str(bool(value)).lower(), f"{value:.0f}", f"{value:.1f}")
        }
    elif dialect.name == "duckdb":
        spelled = _before_retyping(column, cell, spelled)
    codes = [(text(spelling), whole(code)) for spelling, code in spellings.items()]
    return case([(text(""), exp.Null()), *codes], other, spelled)


def _before_retyping(column: Column, cell: Sql, spelled: Sql) -> Sql:
    """DuckDB's CSV reader turns "Yes" and "No" into booleans, which would match no level."""
    truths = [(text(_TRUTHS[v.lower()]), text(v)) for v in column.levels if v.lower() in _TRUTHS]
    is_boolean = join(exp.EQ, call("typeof", cell), text("BOOLEAN"))
    return case([(is_boolean, case(truths, spelled, spelled))] if truths else [], spelled)


def _trimmed(cell: Sql) -> Sql:
    return call("nullif", call("trim", cast(cell, "TEXT")), text(""))


def _number(cell: Sql, dialect: Dialect, parsed: bool) -> Sql:
    if dialect.name == "sqlite":  # A bare cast would read blank text or "NA" as 0.
        return case([(join(exp.EQ, cast(cell, "NUMERIC"), cell), cast(cell, "REAL"))])
    # The other engines have NaN, which they rank above every number.
    number = cast(_trimmed(cell) if parsed else cell, dialect.double)
    return call("nullif", number, cast(text("NaN"), dialect.double))


def _seconds(cell: Sql, dialect: Dialect) -> Sql:
    """Unix seconds. A time without a zone is UTC, whatever the session's zone is."""
    spelled = _trimmed(cell)

    def since_1970(kind: str) -> Sql:
        moment = cast(spelled, kind)
        if dialect.name == "duckdb":
            return join(exp.Div, call("epoch_us", moment), dialect.number(1e6))
        return cast(exp.Extract(this=exp.Var(this="EPOCH"), expression=moment), dialect.double)

    zoned = join(exp.RegexpLike, spelled, text(_ZONED))
    return case([(zoned, since_1970("TIMESTAMPTZ"))], since_1970("TIMESTAMP"))


def _sqlite_seconds(cell: Sql) -> Sql:
    """Unix seconds. The fraction is read apart, since SQLite rounds it to milliseconds."""
    spelled, million = call("trim", cell), whole(1_000_000)
    zone = call("ltrim", call("substr", spelled, whole(20)), text(".0123456789"))
    moment = join(exp.DPipe, call("substr", spelled, whole(1), whole(19)), zone)
    seconds = cast(call("strftime", text("%s"), moment), "REAL")
    fraction = cast(call("substr", spelled, whole(20), whole(7)), "REAL")
    has_fraction = join(exp.EQ, call("substr", spelled, whole(20), whole(1)), text("."))
    extra = case([(has_fraction, call("round", join(exp.Mul, fraction, million)))], whole(0))
    ticks = bracket(exp.Add, join(exp.Mul, seconds, million), extra)
    is_text = join(exp.EQ, call("typeof", cell), text("text"))
    return case([(is_text, join(exp.Div, ticks, million))], cast(cell, "REAL"))
