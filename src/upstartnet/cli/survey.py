"""Telling the user how a table was read, before the long work starts."""

import shlex
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from upstartnet.cli.console import messages, print_table, say, warn
from upstartnet.cli.options import Reading
from upstartnet.explain.wording import grouped
from upstartnet.files.reading import Table
from upstartnet.phrases import counted
from upstartnet.table.inference import fit_schema
from upstartnet.table.schema import Column, Schema
from upstartnet.table.sources import as_table
from upstartnet.table.targets import LOG_LOSS
from upstartnet.table.text import listed

_MOST_COLUMNS_SHOWN = 60
_MOST_CLASSES_SHOWN = 8
_MOST_LEAKS_SHOWN = 5
_LEAK_CELLS = 2_000_000
_LEAK_SHARE = 0.05
_LEAK_BANDS = np.arange(1, 10) / 10  # A number's deciles stand for its classes.
_FEWEST_CHANCE_CHANGES = 15


def describe_table(table: Table, reading: Reading) -> None:
    """Print the rows, the target and each column's kind, and warn of leaks."""
    schema = _schema_of(table)
    say(f"Read {counted(len(table.labels), 'row')}.")
    say(f"Target {table.labels.name!r} {_target(table)}")
    _print_columns(table, schema)
    if markers := [marker for marker in reading.options.listed_markers if marker]:
        say(f"The model keeps {listed(markers)} as gaps. An export needs nulls in their place.")
    warn_of_leaks(table, schema)


def _target(table: Table) -> str:
    if table.loss != LOG_LOSS:
        low, middle, high = map(grouped, map(_number, np.quantile(table.labels, [0, 0.5, 1])))
        return f"runs from {low} to {high}, with median {middle}; loss {table.loss}."
    counts = table.labels.value_counts()
    shown = [f"{label} ({rows:,})" for label, rows in counts.iloc[:_MOST_CLASSES_SHOWN].items()]
    more = ", ..." if len(counts) > len(shown) else ""
    return f"has {counted(len(counts), 'class', 'classes')}: {', '.join(shown)}{more}"


def _schema_of(table: Table) -> Schema:
    weights = np.ones(len(table.labels)) if table.weights is None else table.weights
    frame = as_table(table.features, for_fitting=True)
    return fit_schema(frame, weights, list(table.categorical) or None)


def _print_columns(table: Table, schema: Schema) -> None:
    fixed = {table.exposure: "exposure", table.offset: "offset"}
    columns = [c for c in schema.columns if c.name not in table.set_aside and c.name not in fixed]
    shown, rest = columns[:_MOST_COLUMNS_SHOWN], columns[_MOST_COLUMNS_SHOWN:]
    rows = [
        (c.name, _kind(c), f"{table.features[c.name].isna().sum():,}", _values(c)) for c in shown
    ]
    rows += [(name, role, "", "") for name, role in fixed.items() if name]
    rows += [(name, "left out", "", flag) for name, flag in table.set_aside.items()]
    print_table(messages, ("column", "kind", "gaps", "values"), rows, "<<><")
    if rest:
        kinds = Counter(map(_kind, rest))
        say(f"{len(rest):,} more: {', '.join(f'{n:,} {kind}' for kind, n in kinds.items())}.")


def _kind(column: Column) -> str:
    return "left out" if column.kind == "ignored" else column.kind


def _values(column: Column) -> str:
    if column.kind == "number":
        return " to ".join(_number(end) for end in (column.low, column.high))
    if column.kind == "date":
        days = (np.datetime64(int(end // 86_400), "D") for end in (column.low, column.high))
        return " to ".join(map(str, days))
    if column.kind == "ignored":
        return column.reason
    return counted(len(column.levels), "level") + ", and rare ones pooled" * column.pooled


def _number(value: float) -> str:
    return f"{value:.15g}" if value % 1 == 0 else f"{value:.8g}"


def warn_of_leaks(table: Table, schema: Schema | None = None) -> None:
    """Warn of each column that nearly gives the label away by itself."""
    leaks = list(_leaks(table, schema or _schema_of(table)))
    for name in leaks[:_MOST_LEAKS_SHOWN]:
        warn(
            f"Column {name!r} alone nearly gives the label away. If it is a leak, such as a row "
            f"number or something known only afterwards, drop it: --ignore {shlex.quote(name)}"
        )
    if rest := leaks[_MOST_LEAKS_SHOWN:]:
        warn(f"The same goes for {counted(len(rest), 'more column')}.")


def _leaks(table: Table, schema: Schema) -> Iterator[str]:
    """The columns that, when sorted by, change the label far less often than chance would."""
    size = min(max(_LEAK_CELLS // len(schema.columns), 500), 50_000)
    rows = np.random.default_rng(0).permutation(len(table.labels))[:size]  # Shuffles ties too.
    labels = table.labels.iloc[rows]
    if table.loss != LOG_LOSS:
        labels = np.searchsorted(np.quantile(labels, _LEAK_BANDS), labels)
    labels = pd.factorize(labels)[0]
    matrix = schema.encode_table(as_table(table.features.iloc[rows]), warn=False)
    fewest = labels.max()
    by_chance = len(rows) - np.square(np.bincount(labels)).sum() / len(rows) - fewest
    for index in schema.used if by_chance >= _FEWEST_CHANCE_CHANGES else ():
        changes = np.count_nonzero(np.diff(labels[np.argsort(matrix[:, index], kind="stable")]))
        if changes - fewest <= _LEAK_SHARE * by_chance:
            yield schema.columns[index].name
