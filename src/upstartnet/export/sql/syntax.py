"""Expressions that every engine spells alike, laid out to be read. An expression is its text."""

from collections.abc import Sequence

# Stands for a line break until the query is whole. A real one may be part of a level or a name,
# which indenting must not change; a NUL cannot be.
BREAK = "\0"
_WIDTH = 80

Branch = tuple[str, str]  # What follows WHEN, and what follows THEN.


def indented(lines: Sequence[str], separator: str = "") -> str:
    """Each of `lines` on a new line, one step further in."""
    return (BREAK + (separator + BREAK).join(lines)).replace(BREAK, BREAK + "  ")


def case(branches: Sequence[Branch], default: str = "NULL", subject: str = "") -> str:
    if not branches:
        return default
    opening = f"CASE {subject}".strip()
    lines = [f"WHEN {test} THEN {result}" for test, result in branches]
    if default != "NULL":
        lines.append(f"ELSE {default}")
    if len(branches) == 1 and _fit_one_line(lines):
        return " ".join([opening, *lines, "END"])
    return f"{opening}{indented(lines)}{BREAK}END"


def total(addends: Sequence[str]) -> str:
    if len(addends) == 1 or _fit_one_line(addends):
        return " + ".join(addends)
    return addends[0] + indented([f"+ {addend}" for addend in addends[1:]])


def first_given(*values: str) -> str:
    return f"COALESCE({indented(values, ',')}{BREAK})"


def _fit_one_line(parts: Sequence[str]) -> bool:
    return sum(map(len, parts)) < _WIDTH and not any(BREAK in part for part in parts)
