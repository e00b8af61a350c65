"""Named expressions, laid out as a chain of common table expressions."""

from collections.abc import Sequence

from sqlglot import exp

from upstartnet.export.sql_terms import Dialect, Sql, whole

_MANY_STAGES = 40


class Stages:
    """Each value is computed as early as it can be, and carried along only while it is needed."""

    def __init__(self) -> None:
        self.earliest = 0  # No new value goes in a stage before this.
        self.last = 0
        self._values: dict[str, Sql] = {}
        self._born: dict[str, int] = {}
        self._reads: dict[str, set[str]] = {}

    def define(self, stem: str, value: Sql) -> Sql:
        """A name for `value`, which later values can use."""
        name = f"{stem}_{len(self._values)}"
        self._reads[name] = self._names_in(value)
        born = max([self.earliest, *(self._born[read] + 1 for read in self._reads[name])])
        self._values[name], self._born[name] = value, born
        self.last = max(self.last, born)
        return exp.Var(this=name)

    def select(self, outputs: Sequence[Sql], source: Sql, stem: str, dialect: Dialect) -> Sql:
        """The query of `outputs`, whose first stage reads `source`."""
        needed, stages = set().union(*map(self._names_in, outputs)), []
        long = dialect.large or self.last > _MANY_STAGES
        order = {name: place for place, name in enumerate(self._values)}
        for stage in range(self.last, -1, -1):
            new = {name for name in needed if self._born[name] == stage}
            columns = [
                exp.Alias(this=self._values[name], alias=exp.to_identifier(name))
                if name in new
                else exp.Var(this=name)
                for name in sorted(needed, key=order.__getitem__)
            ]
            needed = (needed - new).union(*(self._reads[name] for name in new))
            below = exp.table_(f"{stem}{stage - 1}") if stage else source
            query = exp.Select(expressions=columns or [whole(0)]).from_(below, copy=False)
            stages.append((f"{stem}{stage}", _fenced(query, dialect.name, long)))
        query = exp.Select(expressions=list(outputs))
        query.from_(exp.table_(f"{stem}{self.last}"), copy=False)
        for name, body in reversed(stages):
            query.with_(exp.TableAlias(this=exp.to_identifier(name)), body, copy=False)
        return query

    def _names_in(self, value: Sql) -> set[str]:
        return {var.this for var in value.find_all(exp.Var)} & self._values.keys()


def _fenced(query: Sql, dialect: str, long: bool) -> Sql:
    """Keep the planner from pasting a stage into the next, which repeats work exponentially."""
    if dialect == "duckdb":
        return query
    if dialect == "sqlite":
        query.limit(whole(-1), copy=False)
    elif long:
        # No limit at all, but PostgreSQL guesses that it keeps a tenth of the rows. The cost then
        # stays too low to start its JIT compiler, which would spend minutes on so long a query.
        nothing = exp.Cast(this=exp.Null(), to=exp.Var(this="BIGINT"))
        query.limit(exp.Subquery(this=exp.Select(expressions=[nothing])), copy=False)
    return query.offset(whole(0), copy=False)
