"""Named expressions, written as a chain of common table expressions."""

import re
from collections.abc import Iterable, Mapping
from itertools import count
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from upstartnet.export.sql_dialects import Dialect
from upstartnet.export.sql_syntax import INDENT, Sql, laid_out

_MANY_STAGES = 40
_LONGEST_STEM = 54  # Bytes, which leaves room for a number within PostgreSQL's 63.
_NAMES_A_LINE = 5


class _Value(NamedTuple):
    expression: Sql
    stage: int
    reads: set[str]


class Stages:
    """Each value is computed as early as it can be, and carried along only while it is needed."""

    def __init__(self, dialect: Dialect, reserved: Iterable[str]) -> None:
        self.dialect = dialect
        self.earliest = 0  # No new value goes in a stage before this.
        self.last = 0
        self._values: dict[str, _Value] = {}
        self._titles: dict[int, str] = {}
        self._taken = {name.casefold() for name in reserved}
        self._next_number: dict[str, count] = {}
        self._generator = sqlglot.Dialect.get_or_raise(dialect.name).generator()

    def spell(self, value: Sql) -> str:
        return self._generator.sql(value)

    def advance(self) -> None:
        """Put later values after all earlier ones."""
        self.earliest = self.last + 1

    def define(self, title: str, stem: str, value: Sql, as_given: bool = False) -> Sql:
        """A name like `stem` for `value`. A stage takes the `title` of its first value."""
        if not as_given:
            stem = re.sub(r"\W+", "_", stem).strip("_")
        name = self._unique(stem)
        if as_given or not name.isascii():
            name = self.dialect.engine.quoted(name)
        reads = self._names_in(value)
        stage = max([self.earliest, *(self._values[read].stage + 1 for read in reads)])
        self._values[name] = _Value(value, stage, reads)
        self._titles.setdefault(stage, title)
        self.last = max(self.last, stage)
        return exp.Var(this=name)

    def select(self, outputs: Mapping[str, Sql], source: str) -> str:
        """The query of `outputs`, whose first stage reads `source`."""
        needed, stages = set().union(*map(self._names_in, outputs.values())), []
        order = {name: place for place, name in enumerate(self._values)}
        for stage in range(self.last, -1, -1):
            names = sorted(needed, key=order.__getitem__)
            new = [name for name in names if self._values[name].stage == stage]
            needed = needed.difference(new).union(*(self._values[name].reads for name in new))
            carried = [name for name in names if self._values[name].stage < stage]
            starts = range(0, len(carried), _NAMES_A_LINE)
            lines = [", ".join(carried[start : start + _NAMES_A_LINE]) for start in starts]
            lines += [self._line(self._values[name].expression, name, 2) for name in new]
            if new or stage == 0:
                stages.append((self._titles[stage], lines or ["0 AS nothing_read"]))
        blocks = []
        for title, lines in reversed(stages):
            title, body = self._unique(title), f",\n{INDENT * 2}".join(lines)
            select = f"{INDENT}SELECT\n{INDENT * 2}{body}\n{INDENT}FROM {source}{self._fence()}"
            blocks.append(f"{title} AS (\n{select}\n)")
            source = title
        lines = [
            self._line(value, self.dialect.engine.quoted(name), 1)
            for name, value in outputs.items()
        ]
        chain, body = ",\n".join(blocks), f",\n{INDENT}".join(lines)
        return f"WITH {chain}\nSELECT\n{INDENT}{body}\nFROM {source}"

    def _line(self, value: Sql, name: str, depth: int) -> str:
        return f"{laid_out(value, self.spell, INDENT * depth)} AS {name}"

    def _unique(self, stem: str) -> str:
        name = stem = stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
        while name.casefold() in self._taken:
            name = f"{stem}_{next(self._next_number.setdefault(stem, count(2)))}"
        self._taken.add(name.casefold())
        return name

    def _names_in(self, value: Sql) -> set[str]:
        return {var.this for var in value.find_all(exp.Var)} & self._values.keys()

    def _fence(self) -> str:
        """Keep the planner from pasting a stage into the next, which repeats work exponentially."""
        if self.dialect.name == "sqlite":
            return " LIMIT -1 OFFSET 0"
        if self.dialect.name != "postgres":
            return ""
        # No limit at all, but PostgreSQL guesses that it keeps a tenth of the rows. The cost then
        # stays too low to start its JIT compiler, which would spend minutes on so long a query.
        is_long = self.dialect.large or self.last > _MANY_STAGES
        return " LIMIT (SELECT CAST(NULL AS BIGINT))" * is_long + " OFFSET 0"
