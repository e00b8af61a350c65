"""What differs between engines, so that each computes the model's own doubles."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from sqlglot import exp

from upstartnet.export.sql import dialects
from upstartnet.export.sql_syntax import Sql, call, case, cast, is_null, join, text, whole

# Each engine's types for a double and for text.
TYPES = {
    "sqlite": ("REAL", "TEXT"),
    "duckdb": ("DOUBLE", "TEXT"),
    "postgres": ("FLOAT8", "TEXT"),
    "spark": ("DOUBLE", "STRING"),
    "snowflake": ("DOUBLE", "VARCHAR"),
    "bigquery": ("FLOAT64", "STRING"),
}
FANOUT = 16
_LONGEST_DUCKDB_IN = 4  # A longer one becomes a join, and hundreds of any take minutes to plan.
_MOST_ARGUMENTS = 100  # SQLite allows 127.
# PostgreSQL raises an error on underflow, so what is far too small to matter becomes zero.
_LOWEST_EXPONENT = -600


@dataclass(frozen=True)
class Dialect:
    """One engine. For a `large` or `huge` model, the spelling keeps planning quick."""

    name: str
    large: bool = False
    huge: bool = False

    @cached_property
    def engine(self) -> dialects.Dialect:
        return dialects.DIALECTS[self.name]()

    @property
    def double(self) -> str:
        return TYPES[self.name][0]

    @property
    def has_arrays(self) -> bool:
        return self.name in ("duckdb", "postgres", "spark")

    def as_text(self, value: Sql) -> Sql:
        return cast(value, TYPES[self.name][1])

    def literal(self, value: Any) -> Sql:
        if not isinstance(value, str):
            return exp.Boolean(this=value) if isinstance(value, bool) else self.number(value)
        return exp.Var(this=self.engine.text(value))

    def number(self, value: float) -> Sql:
        if abs(value) < 1e4 and value == int(value):
            return whole(int(value))
        digits = repr(float(value))
        if self.name == "sqlite" and _is_nearly_halfway(float(value)):
            digits = f"{value:.18e}"  # SQLite could misround the shortest spelling by one bit.
        if "e" not in digits and self.name not in ("sqlite", "postgres"):
            digits = digits.removesuffix(".0") + "e0"  # Or it would be read as a DECIMAL.
        return exp.Literal(this=digits, is_string=False)

    def exactly_double(self, value: float) -> Sql:
        """A constant that makes its whole sum or CASE a double, not an integer or a decimal."""
        number = self.number(value)
        if self.name in ("postgres", "snowflake"):
            return cast(number, self.double)
        if number.this.lstrip("-").isdigit():
            return exp.Literal(
                this=number.this + (".0" if self.name == "sqlite" else "e0"), is_string=False
            )
        return number

    def operand(self, value: Any, column: Sql) -> Sql:
        """A constant beside an operator; `column` is any column in reach."""
        if self.huge and self.name == "sqlite":
            # SQLite compares each constant with all earlier ones. This is not seen as constant.
            return call("coalesce", self.literal(value), column)
        return self.literal(value)

    def among(self, value: Sql, keys: Sequence[Any], holds: bool = True) -> Sql:
        """Whether `value` is one of `keys` or, unless `holds`, none. A NULL may pass the latter."""
        if len(keys) == 1:
            return join(exp.EQ if holds else exp.NEQ, value, self.operand(keys[0], value))
        options = list(map(self.literal, keys))
        if self.name == "duckdb" and (self.large or len(keys) > _LONGEST_DUCKDB_IN):
            place = call("list_position", exp.Array(expressions=options), value)
            return join(exp.GT, place, whole(0)) if holds else is_null(place)
        found = exp.In(this=value, expressions=options)
        return found if holds else exp.Not(this=found)

    def extreme(self, values: Sequence[Sql], greatest: bool = True) -> Sql:
        names = ("min", "max") if self.name == "sqlite" else ("least", "greatest")
        if len(values) > _MOST_ARGUMENTS:
            starts = range(0, len(values), _MOST_ARGUMENTS)
            values = [self.extreme(values[s : s + _MOST_ARGUMENTS], greatest) for s in starts]
        return call(names[greatest], *values) if len(values) > 1 else values[0]

    def first_top(self, scores: Sequence[Sql], results: Sequence[Sql]) -> Sql:
        """The result beside the top score; the first wins a tie."""
        if len(scores) == 2:
            return case([(join(exp.GTE, *scores), results[0])], results[1])
        earlier = list(zip(scores[:-1], results, strict=False))
        return case(earlier, results[-1], self.extreme(scores))

    def exponential(self, value: Sql) -> Sql:
        if self.name != "postgres":
            return call("exp", value)
        return case([(join(exp.LT, value, whole(_LOWEST_EXPONENT)), whole(0))], call("exp", value))

    def floor(self, value: Sql) -> Sql:
        """As an integer that can index an array."""
        return cast(call("floor", value), "INT64" if self.name == "bigquery" else "INTEGER")

    def switch(self, subject: Sql, results: Mapping[Any, Sql], default: Sql) -> Sql:
        """The result under the key `subject`, found in a few steps however many there are."""
        ordered = subject
        if self.name == "postgres" and any(isinstance(key, str) for key in results):
            ordered = exp.Collate(this=subject, expression=exp.Identifier(this="C", quoted=True))

        def search(keys: list[Any]) -> Sql:
            if len(keys) <= 2 * FANOUT:
                return case(
                    [(self.operand(k, subject), results[k]) for k in keys], default, subject
                )
            size = max(FANOUT, -(-len(keys) // FANOUT))
            *parts, last = (keys[start : start + size] for start in range(0, len(keys), size))
            tests = [join(exp.LTE, ordered, self.operand(part[-1], subject)) for part in parts]
            return case(list(zip(tests, map(search, parts), strict=True)), search(last))

        return search(sorted(results))

    def array(self, values: Sequence[float]) -> Sql:
        if self.name == "spark":
            return call("array", *map(self.exactly_double, values))
        ends = "{}" if self.name == "postgres" else "[]"
        listed = ",".join(repr(float(value)) for value in values)
        return cast(text(ends[0] + listed + ends[1]), f"{self.double}[]")

    def element(self, values: np.ndarray, place: Sql) -> Sql:
        """The one of `values` at `place`, counting from 1."""
        if not self.has_arrays or len(values) <= FANOUT:
            distinct, counts = np.unique(values, return_counts=True)
            usual = distinct[counts.argmax()]
            results = {i: self.number(v) for i, v in enumerate(values.tolist(), 1) if v != usual}
            return self.switch(place, results, self.exactly_double(usual))
        array = self.array(values.tolist())
        if self.name == "postgres":
            return exp.Bracket(this=exp.Paren(this=array), expressions=[place], offset=1)
        return call("try_element_at" if self.name == "spark" else "list_extract", array, place)


def _is_nearly_halfway(value: float) -> bool:
    """Whether the shortest spelling lies almost as near another double, or is of extreme size."""
    error = abs(Decimal(repr(value)) - Decimal(value))
    return not 1e-10 < abs(value) < 1e20 or float(error) > 0.48 * math.ulp(value)
