"""Named expressions, written as a chain of common table expressions."""

import re
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

from upstartnet.export.sql import limits
from upstartnet.export.sql.dialect import Dialect
from upstartnet.export.sql.syntax import BREAK, indented

_LONGEST_STEM = 54  # Bytes, which leaves room for a number within PostgreSQL's 63.
_NAMES_A_LINE = 5


class _Value(NamedTuple):
    expression: str
    step: int
    reads: set[str]


class Steps:
    """Each value is computed as early as it can be, and carried along only while it is needed."""

    def __init__(self, dialect: Dialect, table: str) -> None:
        self.dialect = dialect
        self._earliest = 1  # No new value goes in a step before this.
        self._values: dict[str, _Value] = {}
        self._quoted_names: list[str] = []
        self._titles = {0: "inputs"}
        self._taken = {table.casefold()}
        self._next_number: dict[str, count] = {}

    def read(self, name: str, expression: str) -> str:
        """A name like `name` for a value of the first step, which alone sees the table."""
        return self._add(self.dialect.quoted(self._unique(name)), _Value(expression, 0, set()))

    def define(self, title: str, stem: str, expression: str, as_given: bool = False) -> str:
        """A name like `stem` for a later value. A step takes the `title` of its first value."""
        name = self._unique(stem if as_given else re.sub(r"\W+", "_", stem).strip("_"))
        reads = self._names_in(expression)
        step = max([self._earliest, *(self._values[read].step + 1 for read in reads)])
        self._titles.setdefault(step, title)
        name = self.dialect.quoted(name) if as_given or not name.isascii() else name
        return self._add(name, _Value(expression, step, reads))

    def advance(self) -> None:
        """Put later values after all earlier ones."""
        self._earliest = len(self._titles)

    def select(self, outputs: Mapping[str, str], source: str) -> str:
        """The query of `outputs`, whose first step reads `source`."""
        dialect = self.dialect
        steps = self._needed_lines(set().union(*map(self._names_in, outputs.values())))
        limits.require_at_most(len(steps), limits.MOST_STEPS, "steps", dialect.name)
        blocks = []
        for title, lines in steps:
            body = [f"SELECT{indented(lines, ',')}", f"FROM {source}{dialect.fence(len(steps))}"]
            source = self._unique(title)
            blocks.append(f"{source} AS ({indented(body)}{BREAK})")
        lines = [f"{value} AS {dialect.quoted(name)}" for name, value in outputs.items()]
        chain = ",\n".join(blocks)
        return f"WITH {chain}\nSELECT{indented(lines, ',')}\nFROM {source}".replace(BREAK, "\n")

    def _needed_lines(self, needed: set[str]) -> list[tuple[str, list[str]]]:
        """Each step's title and columns, working back from the names that the last must give."""
        order = {name: place for place, name in enumerate(self._values)}
        steps = []
        for step in reversed(range(len(self._titles))):
            names = sorted(needed, key=order.__getitem__)
            limits.require_at_most(len(names), limits.MOST_COLUMNS, "columns", self.dialect.name)
            new = [name for name in names if self._values[name].step == step]
            carried = [name for name in names if self._values[name].step < step]
            needed = set(carried).union(*(self._values[name].reads for name in new))
            starts = range(0, len(carried), _NAMES_A_LINE)
            lines = [", ".join(carried[start : start + _NAMES_A_LINE]) for start in starts]
            lines += [f"{self._values[name].expression} AS {name}" for name in new]
            if new or step == 0:
                steps.append((self._titles[step], lines or ["0 AS nothing_read"]))
        return steps[::-1]

    def _add(self, name: str, value: _Value) -> str:
        self._values[name] = value
        if not name.isidentifier():
            self._quoted_names.append(name)
        return name

    def _unique(self, stem: str) -> str:
        name = stem = stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
        while name.casefold() in self._taken:
            name = f"{stem}_{next(self._next_number.setdefault(stem, count(2)))}"
        self._taken.add(name.casefold())
        return name

    def _names_in(self, expression: str) -> set[str]:
        """A level that happens to spell a name only makes that name be carried further."""
        plain = self._values.keys() & set(re.findall(r"[A-Za-z]\w*", expression))
        return plain.union(name for name in self._quoted_names if name in expression)
