"""A model as one SELECT, or the limit of the engine that it would pass."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from upstartnet.errors import InputError
from upstartnet.export.plan import Plan, plan_of
from upstartnet.export.sql_inputs import encoded
from upstartnet.export.sql_networks import Networks
from upstartnet.export.sql_stages import Stages
from upstartnet.export.sql_terms import Dialect, Sql, join, text, whole
from upstartnet.fitted import Fitted
from upstartnet.table.column import Column

DIALECTS = ("sqlite", "duckdb", "postgres")
LARGE_SIZE = 2_000  # Numbers in a model from which planning needs care.
_MOST_NUMBERS = 2_000_000
_MOST_DUCKDB_NODES = 150_000  # Each takes about 30 kB of buffers.
_MOST_COLUMNS = 1_590  # PostgreSQL allows 1,600, and SQLite 2,000.
_MOST_CLASSES = 500
_MOST_STAGES = 240
_MOST_SHARED_FACTORS = 600
_LONGEST_POSTGRES_NAME = 63
_SMALLER = "Export it to ONNX or C, or fit a smaller model"


def write_sql(fitted: Fitted, table: str, dialect_name: str, keep: Sequence[str]) -> str:
    if dialect_name not in DIALECTS:
        raise InputError(f"The dialect is one of {', '.join(DIALECTS)}, not {dialect_name!r}.")
    plan, labels = plan_of(fitted), fitted.classes.tolist()
    columns = {index: fitted.schema.columns[index] for index in plan.columns}
    answers = ["prediction", *_probability_names(labels, dialect_name)]
    _check_names([table], dialect_name)
    _check_names([column.name for column in columns.values()], dialect_name)
    _check_names([*keep, *answers], dialect_name)
    _check_texts([*map(str, labels), *(level for c in columns.values() for level in c.levels)])
    _warn_of_local_spellings(fitted, list(columns.values()))
    dialect = Dialect(dialect_name, _checked_size(plan, dialect_name) >= LARGE_SIZE)
    stages = Stages()
    kept = [stages.define("kept", _cell(name)) for name in keep]
    cells = {
        index: stages.define("x", encoded(column, _cell(column.name), dialect))
        for index, column in columns.items()
    } or {-1: stages.define("x", whole(0))}
    shares = _add_votes(stages, plan, cells, dialect, len(kept))
    prediction = dialect.first_top(shares, [_label(label, dialect) for label in labels])
    outputs = [
        exp.Alias(this=value, alias=_quoted(name))
        for name, value in zip([*keep, *answers], [*kept, prediction, *shares], strict=True)
    ]
    source = exp.Table(this=_quoted(table), alias=exp.TableAlias(this=exp.to_identifier("t")))
    stem = "step_" if table.lower().startswith("stage_") else "stage_"
    return stages.select(outputs, source, stem, dialect).sql(dialect_name, copy=False)


def _warn_of_local_spellings(fitted: Fitted, columns: Sequence[Column]) -> None:
    """Loaded as text, these would be gaps in SQLite, and PostgreSQL may swap day and month."""
    if dated := [repr(column.name) for column in columns if column.day_first is not None]:
        warnings.warn(
            f"This model reads dates like 03/04/2020 in {', '.join(dated)}, but its query does "
            "not: store them as dates, or as ISO 8601 text.",
            stacklevel=4,
        )
    if fitted.schema.dialect.decimal == ",":
        warnings.warn(
            "This model was trained on numbers like 1,5, which its query does not read as text: "
            "store them in a numeric type.",
            stacklevel=4,
        )


def _quoted(name: str) -> Sql:
    return exp.Identifier(this=name, quoted=True)


def _cell(name: str) -> Sql:
    """Qualified, since SQLite reads an unknown bare name as a string."""
    return exp.Column(this=_quoted(name), table=exp.to_identifier("t"))


def _label(label: Any, dialect: Dialect) -> Sql:
    if isinstance(label, bool):
        return exp.Boolean(this=label)
    if isinstance(label, float):
        return dialect.as_double(dialect.number(label))
    return whole(label) if isinstance(label, int) else text(str(label))


def _add_votes(
    stages: Stages, plan: Plan, cells: dict[int, Sql], dialect: Dialect, n_kept: int
) -> list[Sql]:
    """Each class's probability. Members run side by side, as many at a time as there is room."""
    each = plan.n_classes + 2
    room = _MOST_COLUMNS - n_kept - len(cells) - plan.n_classes
    if room < each:
        raise InputError(
            f"This query needs {_MOST_COLUMNS - room + each:,} columns at once, and the limit is "
            f"{_MOST_COLUMNS:,}. {_SMALLER} on fewer columns."
        )
    spare = min(_MOST_SHARED_FACTORS, len(plan.factors), (room - each) // 3)
    networks, at_once = Networks(stages, plan, cells, dialect, spare), (room - spare) // each
    totals: list[list[Sql]] = [[] for _ in range(plan.n_classes)]
    at_once = min(at_once, 200)  # One sum must not grow too deep.
    for start in range(0, len(plan.members), at_once):
        for member in plan.members[start : start + at_once]:
            for total, share in zip(totals, networks.probabilities(member), strict=True):
                total.append(join(exp.Mul, dialect.number(member.vote), share))
        stages.earliest = stages.last + 1
        totals = [[stages.define("p", join(exp.Add, *total))] for total in totals]
        stages.earliest += 1
        if stages.last >= _MOST_STAGES:
            raise InputError(
                f"This query needs more than {_MOST_STAGES} stages, which is the limit. "
                f"{_SMALLER} with a lower max_depth or fewer networks."
            )
    return [total[0] for total in totals]


def _checked_size(plan: Plan, dialect: str) -> int:
    size = sum(
        member.answers.size
        + (len(member.splits.column) if member.splits else 0)
        + sum(np.count_nonzero(node.weights) + len(node.bias) for node in member.nodes)
        for member in plan.members
    )
    limits = {"numbers": (size, _MOST_NUMBERS), "classes": (plan.n_classes, _MOST_CLASSES)}
    if dialect == "duckdb":
        limits["nodes"] = sum(len(member.depths) for member in plan.members), _MOST_DUCKDB_NODES
    for what, (count, most) in limits.items():
        if count > most:
            raise InputError(
                f"This model has {count:,} {what}, and the limit for {dialect} is {most:,}. "
                f"{_SMALLER} with max_nodes, a lower max_depth or fewer networks."
            )
    return int(size)


def _probability_names(labels: Sequence[Any], dialect: str) -> list[str]:
    """Named by label, or by the class's index where the engine could not tell those apart."""
    names = [f"probability_{label}" for label in labels]
    try:
        _check_names(names, dialect)
    except InputError:
        return [f"probability_{index}" for index in range(len(labels))]
    return names


def _check_names(names: Sequence[str], dialect: str) -> None:
    longest = _LONGEST_POSTGRES_NAME if dialect == "postgres" else math.inf
    seen: dict[bytes, str] = {}
    for name in names:
        if not isinstance(name, str) or not name or "\0" in name:
            raise InputError(f"{name!r} cannot be a name in SQL. Give the name as plain text.")
        if len(name.encode()) > longest:
            raise InputError(
                f"PostgreSQL cuts names at {longest} bytes, and {name!r} is longer. "
                "Rename it; if the model reads it, fit again."
            )
        key = name.encode() if dialect == "postgres" else name.encode().lower()
        if key in seen:
            raise InputError(
                f"The query would have the columns {seen[key]!r} and {name!r}, which are one name "
                f"to {dialect}. Rename one; if the model reads it, fit again."
            )
        seen[key] = name


def _check_texts(texts: Sequence[str]) -> None:
    if faulty := next((text for text in texts if "\0" in text), None):
        raise InputError(f"SQL text cannot hold the NUL in {faulty!r}. Remove it and fit again.")
