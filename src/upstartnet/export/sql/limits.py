"""What each engine cannot hold: models past a size, and some names and texts."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from upstartnet.errors import InputError
from upstartnet.export.plan import Plan
from upstartnet.model.network import Network

MOST_COLUMNS = 1_590  # PostgreSQL allows 1,600, and SQLite 2,000.
MOST_STEPS = 240
LONGEST_SUM = 200  # Engines refuse expressions about 1,000 deep; a sum goes on in the next step.
_MOST_NUMBERS = 2_000_000
_MOST_DUCKDB_NODES = 150_000  # Each takes about 30 kB of buffers.
_MOST_CLASSES = 500
_MOST_CHARACTERS = {"bigquery": 1_024_000}
_LONGEST_NAME = {"postgres": 63, "snowflake": 255, "bigquery": 300}
_NOT_IN_BIGQUERY = re.compile(r"""[!"$()*,./;?@[\\\]^`{}~\n]""")
_CASE_SENSITIVE = ("postgres", "snowflake")


def require_at_most(count: int, most: int, what: str, dialect: str) -> None:
    if count > most:
        raise InputError(
            f"This query needs {count:,} {what}, and the limit for {dialect} is {most:,}. Export "
            "it to ONNX or C, or fit a smaller model: with max_effects, max_nodes, a lower "
            "max_depth, or fewer columns, networks or corrections."
        )


def checked_size(plan: Plan, dialect: str) -> int:
    """The count of a model's weights, table values, tests and stored answers."""
    size = n_nodes = 0
    for network in plan.fitted.networks + plan.fitted.corrections:
        n_nodes += network.wiring.n_nodes
        if isinstance(network, Network):
            effects = [effect for node in network.nodes for effect in node.effects]
            # Each value of a table takes an edge and a slope too, along every axis.
            size += sum(int(np.count_nonzero(e.values)) * 2 ** len(e.axes) for e in effects)
        else:
            leaves = network.values[network.wiring.consultants < 0]
            size += network.n_weights + int(np.count_nonzero(leaves))
    require_at_most(size, _MOST_NUMBERS, "numbers", dialect)
    require_at_most(plan.n_answers, _MOST_CLASSES, "classes", dialect)
    if dialect == "duckdb":
        require_at_most(n_nodes, _MOST_DUCKDB_NODES, "nodes", dialect)
    return size


def check_length(query: str, dialect: str) -> None:
    require_at_most(len(query), _MOST_CHARACTERS.get(dialect, len(query)), "characters", dialect)


def probability_names(labels: Sequence[Any], dialect: str) -> list[str]:
    """Named by label, or by the class's index where the engine could not hold those names."""
    names = [f"probability_{label}" for label in labels]
    try:
        check_columns(names, dialect)
    except InputError:
        return [f"probability_{index}" for index in range(len(labels))]
    return names


def check_name(name: str, dialect: str) -> None:
    if not isinstance(name, str) or not name or "\0" in name:
        raise InputError(f"{name!r} cannot be a name in SQL. Give the name as plain text.")
    if len(name.encode()) > (longest := _LONGEST_NAME.get(dialect, np.inf)):
        raise InputError(
            f"A name in {dialect} has at most {longest} bytes, and {name!r} is longer. "
            "Rename it; if the model reads it, fit again."
        )
    if dialect == "spark" and "${" in name:
        raise InputError(f"Spark would read a variable in the name {name!r}. Rename it.")


def check_columns(names: Sequence[str], dialect: str) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        check_name(name, dialect)
        if dialect == "bigquery" and (mark := _NOT_IN_BIGQUERY.search(name)):
            raise InputError(
                f"A column in BigQuery cannot have {mark[0]!r} in its name, as {name!r} does. "
                "Rename it; if the model reads it, fit again."
            )
        key = name.encode() if dialect in _CASE_SENSITIVE else name.encode().lower()
        if key in seen:
            raise InputError(
                f"The query would have the columns {seen[key]!r} and {name!r}, which are one name "
                f"to {dialect}. Rename one; if the model reads it, fit again."
            )
        seen[key] = name


def check_texts(texts: Sequence[str]) -> None:
    if faulty := next((text for text in texts if "\0" in text), None):
        raise InputError(f"SQL text cannot hold the NUL in {faulty!r}. Remove it and fit again.")
