"""Small sqlglot expressions, spelled so that each engine computes the model's own doubles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sqlglot import exp

from upstartnet.network.terms import LEVEL, STEP

Sql = Any  # A sqlglot expression; its base class differs between releases.

_MOST_ARGUMENTS = 100  # SQLite allows 127.
_FANOUT = 12
# PostgreSQL raises an error on underflow, so what is far too small to matter becomes zero.
_LOWEST_EXPONENT = -600
_NEGLIGIBLE = 1e-100


def whole(value: int) -> Sql:
    return exp.Literal(this=str(value), is_string=False)


def text(value: str) -> Sql:
    return exp.Literal.string(value)


def call(function: str, *arguments: Sql) -> Sql:
    return exp.Anonymous(this=function, expressions=list(arguments))


def cast(value: Sql, kind: str) -> Sql:
    return exp.Cast(this=value, to=exp.Var(this=kind))


def join(operator: Any, *operands: Sql) -> Sql:
    """The operands combined from left to right; the caller adds any brackets."""
    return reduce(lambda left, right: operator(this=left, expression=right), operands)


def bracket(operator: Any, *operands: Sql) -> Sql:
    return exp.Paren(this=join(operator, *operands))


def case(branches: Sequence[tuple[Sql, Sql]], default: Sql = None, subject: Sql = None) -> Sql:
    ifs = [exp.If(this=test, true=result) for test, result in branches]
    return exp.Case(this=subject, ifs=ifs, default=default) if ifs else default


def is_null(value: Sql) -> Sql:
    return join(exp.Is, value, exp.Null())


def switch(subject: Sql, results: Mapping[int, Sql], default: Sql) -> Sql:
    """The result under the key `subject`, searched for in a few steps however many there are."""

    def search(keys: list[int]) -> Sql:
        if len(keys) <= _FANOUT:
            return case([(whole(key), results[key]) for key in keys], default, subject)
        size = max(_FANOUT, -(-len(keys) // _FANOUT))
        parts = [keys[start : start + size] for start in range(0, len(keys), size)]
        tests = [(join(exp.LTE, subject, whole(part[-1])), search(part)) for part in parts]
        return case(tests, default)

    return search(sorted(results))


@dataclass(frozen=True)
class Dialect:
    """Arithmetic for one engine. For a `large` model it is spelled to keep planning quick."""

    name: str
    large: bool

    @property
    def double(self) -> str:
        return {"sqlite": "REAL", "duckdb": "DOUBLE", "postgres": "FLOAT8"}[self.name]

    def number(self, value: float) -> Sql:
        """A literal with an exponent, without which DuckDB would read a DECIMAL."""
        if self.name == "sqlite" and (abs(value) > 1e9 or value * 1024 % 1):
            digits = f"{value:.18e}"  # SQLite can misround the shortest spelling by one bit.
        else:
            digits = repr(float(value))
        return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)

    def as_double(self, value: Sql) -> Sql:
        """PostgreSQL computes in exact decimals until one operand is a double."""
        return cast(value, self.double) if self.name == "postgres" else value

    def operand(self, value: float, column: Sql) -> Sql:
        """A number beside an operator; `column` is any column in reach."""
        if self.large and self.name == "sqlite":
            # SQLite compares each constant with all earlier ones. This is not seen as constant.
            return call("coalesce", self.number(value), column)
        return self.number(value)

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

    def test(self, x: Sql, threshold: float, is_level: bool) -> Sql:
        if np.isinf(threshold):
            return exp.Boolean(this=bool(threshold < 0))
        return join(exp.EQ if is_level else exp.GT, x, self.operand(threshold, x))

    def factor(self, factor: np.void, x: Sql) -> Sql:
        kind, _, origin, slope, low, high, gap = factor.item()
        when_missing = is_null(x), self.number(gap)
        if kind in (STEP, LEVEL):
            holds = self.test(x, origin, kind == LEVEL), self.number(1)
            return self.as_double(case([when_missing, holds] if gap else [holds], self.number(0)))
        held = x
        for bound, greatest in ((low, True), (high, False)):
            if np.isfinite(bound):
                held = self.extreme([held, self.operand(bound, x)], greatest)
        centred = bracket(exp.Sub, held, self.operand(origin, x))
        value = join(exp.Mul, centred, self.operand(slope, x))
        if self.name == "postgres" and abs(origin * slope) < 1e20 * _NEGLIGIBLE:
            speck = self.number(_NEGLIGIBLE)
            value = join(exp.Sub, join(exp.Add, value, speck), speck)
        return case([when_missing], value)

    def exponential(self, value: Sql) -> Sql:
        negligible = join(exp.LT, value, whole(_LOWEST_EXPONENT))
        return case([(negligible, self.number(0))], call("exp", value))

    def array(self, values: Sequence[float]) -> Sql:
        """A constant array of doubles, for DuckDB or PostgreSQL."""
        ends = "{}" if self.name == "postgres" else "[]"
        listed = ",".join(repr(float(value)) for value in values)
        return cast(text(ends[0] + listed + ends[1]), f"{self.double}[]")

    def lookup(self, values: np.ndarray, end: Sql) -> Sql:
        """`values[~end]`."""
        if self.name != "sqlite" and len(values) > _FANOUT:
            place, array = exp.Neg(this=end), exp.Paren(this=self.array(values.tolist()))
            return exp.Bracket(this=array, expressions=[place], offset=1)
        distinct, counts = np.unique(values, return_counts=True)
        usual = distinct[counts.argmax()]
        results = {~i: self.number(v) for i, v in enumerate(values.tolist()) if v != usual}
        return self.as_double(switch(end, results, self.number(usual)))
