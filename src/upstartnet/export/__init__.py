"""A trained model as ONNX, SQL or C, to be run without Python."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from upstartnet.extras import require
from upstartnet.fitted import Fitted, fitted_of

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["to_c", "to_onnx", "to_sql"]


def _exportable(model: Any) -> Fitted:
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
    return fitted


def to_onnx(model: Any) -> "ModelProto":
    """A graph of standard operators with the outputs `label` and `probabilities`.

    Each column that the model reads is an input of shape `[N, 1]`, under its own name: doubles
    with NaN for a gap (dates as Unix seconds), or for text levels strings with "" for a gap.
    """
    fitted = _exportable(model)
    require("onnx", "onnx")
    from upstartnet.export.onnx_model import write_onnx

    return write_onnx(fitted)


def to_sql(model: Any, table: str, dialect: str, keep: Sequence[str] = ()) -> str:
    """One `SELECT` that scores each row of `table`, in "sqlite", "duckdb" or "postgres".

    Its columns are those in `keep`, then `prediction`, then `probability_LABEL` for each class.
    `table` is one name, taken as text.
    """
    fitted = _exportable(model)
    require("sqlglot", "sql")
    from upstartnet.export.sql_query import write_sql

    return write_sql(fitted, table, dialect, [keep] if isinstance(keep, str) else list(keep))


def to_c(model: Any, prefix: str = "upstart") -> str:
    """One C99 file that needs only libm, with two functions whose names start with `prefix`.

    `int upstart_predict(const double *row, double *probabilities)` takes every training column in
    order and returns the class's index. `double upstart_level(int column, const char *text)`
    gives the code that stands for a level in `row`.
    """
    fitted = _exportable(model)
    from upstartnet.export.c_source import write_c

    return write_c(fitted, prefix)
