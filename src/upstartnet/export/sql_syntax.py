"""Small sqlglot expressions, and their layout as lines of text."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

Sql = Any  # A sqlglot expression; its base class differs between releases.

INDENT = "  "
_WIDTH = 88


def whole(value: int) -> Sql:
    return exp.Literal(this=str(value), is_string=False)


def text(value: str) -> Sql:
    return exp.Literal.string(value)


def quoted(name: str) -> Sql:
    return exp.Identifier(this=name, quoted=True)


def call(function: str, *arguments: Sql) -> Sql:
    return exp.Anonymous(this=function, expressions=list(arguments))


def cast(value: Sql, kind: str) -> Sql:
    return exp.Cast(this=value, to=exp.Var(this=kind))


def join(operator: Any, *operands: Sql) -> Sql:
    """The operands combined from left to right; the caller adds any brackets."""
    return reduce(lambda left, right: operator(this=left, expression=right), operands)


def bracket(operator: Any, *operands: Sql) -> Sql:
    return exp.Paren(this=join(operator, *operands))


def divided(numerator: Sql, denominator: Sql) -> Sql:
    """The engine's own division, to which sqlglot adds no cast."""
    return exp.Div(this=numerator, expression=denominator, typed=True)


def case(branches: Sequence[tuple[Sql, Sql]], default: Sql = None, subject: Sql = None) -> Sql:
    ifs = [exp.If(this=test, true=result) for test, result in branches]
    return exp.Case(this=subject, ifs=ifs, default=default) if ifs else default


def is_null(value: Sql) -> Sql:
    return join(exp.Is, value, exp.Null())


def laid_out(value: Sql, spell: Callable[[Sql], str], margin: str) -> str:
    """`value` with a line for each branch of a long CASE, and for each addend of a long sum."""
    inner = margin + INDENT
    if isinstance(value, exp.Case):
        subject, default = value.args.get("this"), value.args.get("default")
        lines = [f"CASE {spell(subject)}" if subject else "CASE"]
        for branch in value.args["ifs"]:
            result = laid_out(branch.args["true"], spell, inner)
            lines.append(f"WHEN {spell(branch.this)} THEN {result}")
        lines += [f"ELSE {laid_out(default, spell, inner)}"] if default else []
        if _fit(lines, margin) and len(value.args["ifs"]) == 1:
            return " ".join([*lines, "END"])
        return f"\n{inner}".join(lines) + f"\n{margin}END"
    if isinstance(value, exp.Coalesce):
        parts = (laid_out(part, spell, inner) for part in (value.this, *value.expressions))
        return f"COALESCE(\n{inner}" + f",\n{inner}".join(parts) + f"\n{margin})"
    lines = []
    while isinstance(value, exp.Add):
        lines.append(f"+ {laid_out(value.expression, spell, inner)}")
        value = value.this
    if not lines:
        return spell(value)
    lines.append(laid_out(value, spell, margin))
    is_short = _fit(lines, "" if len(lines) == 2 else margin)  # A line of a curve stays whole.
    return (" " if is_short else f"\n{inner}").join(reversed(lines))


def _fit(lines: Sequence[str], margin: str) -> bool:
    return sum(map(len, lines)) + len(margin) < _WIDTH and not any("\n" in line for line in lines)
