"""A trained model as ONNX, SQL or C, to be run without Python."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from upstartnet.export.c.source import write_c
from upstartnet.export.plan import Plan, plan_of
from upstartnet.extras import require
from upstartnet.fitted import fitted_of

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["to_c", "to_onnx", "to_sql"]


def planned(model: Any, **decision: Any) -> Plan:
    """The plan for ONNX or C, with a warning of cells that only the model reads."""
    fitted = fitted_of(model, "exported")
    if markers := fitted.schema.dialect.missing:
        warnings.warn(
            f"This model reads {', '.join(map(repr, markers))} as a gap, but its export does not: "
            "give it nulls or NaN in their place.",
            stacklevel=3,
        )
    if times := [column.name for column in fitted.schema.columns if column.holds == "times"]:
        warnings.warn(
            f"This model reads {', '.join(map(repr, times))} as times of day or durations. "
            "Give its export their seconds, as numbers.",
            stacklevel=3,
        )
    return plan_of(fitted, **decision)


def to_onnx(
    model: Any,
    *,
    threshold: float | None = None,
    positive: Any = None,
    min_points: float | None = None,
) -> "ModelProto":
    """A graph of standard operators with the outputs `label` and `probabilities`.

    A scorecard also has `points`, and a regression only `prediction`.
    Each column that the model reads is an input of shape `[N, 1]`, under its own name: doubles
    with NaN for a gap (dates as Unix seconds), or for text levels strings with "" for a gap.

    Of two classes, every export answers `positive` (by default the model's own) where its
    probability is at least `threshold`, if that is given. With `min_points`, a scorecard answers
    the class that it guards against only where its total is lower.
    """
    plan = planned(model, threshold=threshold, positive=positive, min_points=min_points)
    require("onnx", "onnx")
    from upstartnet.export.onnx.model import write_onnx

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
    min_points: float | None = None,
    reasons: int = 0,
) -> str:
    """One `SELECT` that scores each row of `table`, which is one name, in `schema` if given.

    `dialect` is "sqlite", "duckdb", "postgres", "spark", "snowflake" or "bigquery". The columns are
    those in `keep`, `prediction`, `probability_LABEL` for each class, a scorecard's `points`,
    and so many `reasons` as `predict` gives, from `reason_1` on.
    """
    plan = plan_of(fitted_of(model, "exported"), threshold, positive, min_points, reasons)
    require("sqlglot", "sql")
    from upstartnet.export.sql.query import write_sql

    return write_sql(plan, table, schema, dialect, [keep] if isinstance(keep, str) else list(keep))


def to_c(
    model: Any,
    prefix: str = "upstart",
    *,
    precision: str = "double",
    threshold: float | None = None,
    positive: Any = None,
    min_points: float | None = None,
) -> str:
    """One file of C99 or C++ that needs only libm, with functions whose names start with `prefix`.

    `int upstart_predict(const double *row, double *probabilities)` takes every training column in
    order and returns the class's index; a regression's takes only the row and returns its number.
    `double upstart_level(int column, const char *text)` gives the code that stands for a level in
    `row`. With `precision="float"` the same functions compute in `float` alone.
    """
    plan = planned(model, threshold=threshold, positive=positive, min_points=min_points)
    return write_c(plan, prefix, precision).source
