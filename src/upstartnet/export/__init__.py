"""A trained model as ONNX, SQL or C, to be run without Python."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from upstartnet.export.c_source import write_c
from upstartnet.export.plan import Plan, cut_of, plan_of
from upstartnet.extras import require
from upstartnet.fitted import fitted_of

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["to_c", "to_onnx", "to_sql"]


def planned(
    model: Any, threshold: float | None = None, positive: Any = None, is_sql: bool = False
) -> Plan:
    """The plan of a model's export, with a warning of cells that only the model reads."""
    fitted = fitted_of(model, "exported")
    if (markers := fitted.schema.dialect.missing) and not is_sql:
        warnings.warn(
            f"This model reads {', '.join(map(repr, markers))} as a gap, but its export does not: "
            "give it nulls or NaN in their place.",
            stacklevel=3,
        )
    times = [column.name for column in fitted.schema.columns if column.holds == "times"]
    if times and not is_sql:
        warnings.warn(
            f"This model reads {', '.join(map(repr, times))} as times of day or durations. "
            "Give its export their seconds, as numbers.",
            stacklevel=3,
        )
    return plan_of(fitted, cut_of(fitted, threshold, positive), by_effects=is_sql)


def to_onnx(model: Any, *, threshold: float | None = None, positive: Any = None) -> "ModelProto":
    """A graph of standard operators with the outputs `label` and `probabilities`.

    A scorecard also has `points`, and a regression only `prediction`.
    Each column that the model reads is an input of shape `[N, 1]`, under its own name: doubles
    with NaN for a gap (dates as Unix seconds), or for text levels strings with "" for a gap.

    Of two classes, every export answers `positive` (by default the model's own) where its
    probability is at least `threshold`, if that is given.
    """
    plan = planned(model, threshold, positive)
    require("onnx", "onnx")
    from upstartnet.export.onnx_model import write_onnx

    return write_onnx(plan)


def to_sql(
    model: Any,
    table: str,
    dialect: str,
    keep: Sequence[str] = (),
    *,
    schema: str | None = None,
    threshold: float | None = None,
    positive: Any = None,
) -> str:
    """One `SELECT` that scores each row of `table`, which is one name, in `schema` if given.

    `dialect` is "sqlite", "duckdb", "postgres", "spark", "snowflake" or "bigquery". The columns are
    those in `keep`, `prediction`, `probability_LABEL` for each class, and a scorecard's `points`.
    """
    plan = planned(model, threshold, positive, is_sql=True)
    require("sqlglot", "sql")
    from upstartnet.export.sql_query import write_sql

    return write_sql(plan, table, schema, dialect, [keep] if isinstance(keep, str) else list(keep))


def to_c(
    model: Any,
    prefix: str = "upstart",
    *,
    precision: str = "double",
    threshold: float | None = None,
    positive: Any = None,
) -> str:
    """One file of C99 or C++ that needs only libm, with functions whose names start with `prefix`.

    `int upstart_predict(const double *row, double *probabilities)` takes every training column in
    order and returns the class's index; a regression's takes only the row and returns its number.
    `double upstart_level(int column, const char *text)` gives the code that stands for a level in
    `row`. With `precision="float"` the same functions compute in `float` alone.
    """
    return write_c(planned(model, threshold, positive), prefix, precision).source
