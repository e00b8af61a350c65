"""`upstartnet export`."""

import math
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from upstartnet.atomic import replacing
from upstartnet.cli.console import progress, say
from upstartnet.cli.options import ModelPath, Reading
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import features_for
from upstartnet.errors import InputError, UpstartError
from upstartnet.phrases import counted

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from upstartnet.export.checking import Agreement
    from upstartnet.export.plan import Plan

_SHOWN_ROWS = 5


def export(
    model_path: ModelPath,
    *,
    to: Annotated[Literal["onnx", "sql", "c"], Option(case_sensitive=False, help="The target.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="In place of standard output.")
    ] = None,
    dialect: Annotated[
        Literal["sqlite", "duckdb", "postgres", "spark", "snowflake", "bigquery"] | None,
        Option(case_sensitive=False, help="SQL: the database; sqlite unless given."),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="SQL: the table to score; data unless given.")
    ] = None,
    schema: Annotated[
        str | None, Option(metavar="NAME", help="SQL: the schema that holds the table.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="SQL: pass a column through; repeatable.")
    ] = None,
    prefix: Annotated[
        str | None, Option(metavar="NAME", help="C: what names start with; upstart unless given.")
    ] = None,
    precision: Annotated[
        Literal["double", "float"] | None,
        Option(case_sensitive=False, help="C: double unless given; float suits small devices."),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Of two classes, answer the positive one from this probability."),
    ] = None,
    positive: Annotated[
        str | None,
        Option(metavar="LABEL", help="The class for --threshold or --reasons."),
    ] = None,
    min_points: Annotated[
        float | None,
        Option(metavar="N", help="Of a scorecard, accept the rows with at least so many points."),
    ] = None,
    reasons: Annotated[
        int | None, Option(metavar="N", help="SQL: add each row's N strongest reasons.")
    ] = None,
    check: Annotated[
        str | None,
        Option(metavar="DATA", help="Run the export on this table and compare it with the model."),
    ] = None,
    reading: Reading,
) -> None:
    """Write a model as ONNX, SQL or C, to run without Python."""
    from upstartnet import load
    from upstartnet.export import checking, planned, to_onnx, to_sql
    from upstartnet.export.c.source import write_c
    from upstartnet.export.plan import plan_of
    from upstartnet.files.labels import find_class
    from upstartnet.fitted import fitted_of

    _require_target(
        "sql", to, dialect=dialect, table=table, schema=schema, keep=keep, reasons=reasons
    )
    _require_target("c", to, prefix=prefix, precision=precision)
    output = None if output == Path("-") else output
    if output is not None:
        check_output(output, model_path, *filter(None, [check]))
    elif to == "onnx" and check is None and sys.stdout.isatty():
        raise InputError("ONNX is not text. Name a file with --output FILE.")
    if check is not None and dialect == "postgres":
        raise InputError(
            "--check runs only embedded databases, and PostgreSQL is a server."
            " Check with --dialect duckdb."
        )
    model = load(model_path)
    fitted = fitted_of(model, "exported")
    classes = fitted.classes.tolist()
    if positive is not None and not fitted.is_regression:
        positive = classes[find_class(positive, classes, "--positive")]
    cut: dict[str, Any] = {"threshold": threshold, "positive": positive, "min_points": min_points}
    if reasons:
        cut["reasons"] = reasons
    plan = plan_of(fitted, **cut)
    if plan.cut:
        say(f"Answering {plan.cut.rule(classes)}.")
    engine, table = dialect or "sqlite", "data" if table is None else table
    keep = _listed(keep or (), {column.name for column in fitted.schema.columns})
    prefix, precision = "upstart" if prefix is None else prefix, precision or "double"
    with progress("Exporting", known_length=False):
        if to == "onnx":
            written = to_onnx(model, **cut).SerializeToString()
        elif to == "sql":
            query = to_sql(model, table, engine, keep, schema=schema, **cut)
            written = f"{query};\n".encode()
        else:
            program = write_c(planned(model, **cut), prefix, precision)
            written = program.source.encode()
    if to == "c":
        size, stack = (counted(n, "byte") for n in (program.table_bytes, program.stack_bytes))
        say(f"The tables take {size}, and the stack about {stack}.")
    if check is not None:
        X = features_for(model, check, reading)
        with progress("Checking", known_length=False):
            if to == "onnx":
                agreement = checking.check_onnx(plan, X, written)
            elif to == "c":
                agreement = checking.check_c(plan, X, program.source, prefix, precision)
            else:
                query = query if schema is None else to_sql(model, table, engine, keep, **cut)
                rows = _loaded(check, reading, plan, engine)
                told = _reasons(plan, X) if reasons else None
                agreement = checking.check_sql(plan, X, query, engine, rows, table, keep, told)
        if engine in ("snowflake", "bigquery"):
            say(f"The query was translated and run in DuckDB, not in {engine}.")
        _report(agreement, precision == "float")
    if output is not None:
        with replacing(output) as scratch:
            scratch.write_bytes(written)
        say(f"Wrote {counted(len(written), 'byte')} to {output}.")
    elif check is None:
        sys.stdout.buffer.write(written)


def _require_target(needed: str, given: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and needed != given:
            raise InputError(f"--{name} is for --to {needed}. Leave it out.")


def _reasons(plan: "Plan", X: Any) -> "np.ndarray":
    """As `predict` gives them, with a line for each row."""
    from upstartnet.explain.reasons import reasons
    from upstartnet.export.checking import answered_classes

    towards: Any = 1 if plan.fitted.is_regression else plan.reasons_for
    if towards is None:
        towards = answered_classes(plan, plan.fitted.schema.encode(X))
    return reasons(plan.fitted, X, plan.n_reasons, towards).T


def _loaded(data: str, reading: Reading, plan: "Plan", dialect: str) -> "pa.Table":
    """DATA as the engine's own loader finds it, or else as the file has it."""
    import numpy as np
    import pyarrow as pa

    from upstartnet.export import databases
    from upstartnet.files.cells import joined
    from upstartnet.files.following import columns_for, stream_features
    from upstartnet.files.sources import format_by_name

    fitted, options, batches = plan.fitted, reading.options, []
    names = [fitted.schema.columns[index].name for index in plan.columns]
    with warnings.catch_warnings(action="ignore"):  # The first reading gave them.
        for _, cells in stream_features(data, options, fitted.schema, fitted.target):
            spelled = columns_for(cells, fitted.schema)
            zeros = np.zeros(len(cells.table))  # A sparse file leaves out a column of them.
            columns = [cells.table[spelled[name]] if name in spelled else zeros for name in names]
            batches.append(replace(cells, table=pa.table(columns, names)))
    cells, reason = joined(batches), "the engine has no loader for it"
    is_parquet = (options.format or format_by_name(data)) == "parquet"
    if Path(data).is_file() and (is_parquet or (cells.separator and cells.named)):
        decimal = options.decimal or fitted.schema.dialect.decimal or "."
        file = databases.DataFile(data, cells.separator, decimal, options.encoding)
        try:
            loaded, loader = databases.load(file, databases.ENGINES[dialect])
        except InputError as error:
            reason = str(error).splitlines()[0]
        else:
            if len(loaded) == len(cells.table) and {*names} <= {*loaded.column_names}:
                say(f"The rows were loaded with {loader}.")
                return loaded.select(names)
            reason = f"{loader} finds other rows or column names in it"
    say(f"The cells were loaded as the file has them, since {reason}.")
    return cells.table


def _listed(given: Sequence[str], known: set[str]) -> list[str]:
    """The names in lists with commas, unless a comma is part of a `known` name."""
    lists = ([text] if text in known else map(str.strip, text.split(",")) for text in given)
    return [name for names in lists for name in names]


def _report(agreement: "Agreement", is_float: bool) -> None:
    expected, given, faulty = agreement.expected, agreement.given, agreement.faulty_rows
    n_rows, largest = len(agreement.differences), agreement.differences.max()
    rows, has_classes = counted(n_rows, "row"), expected.probabilities.size > 0
    measured = "probabilities" if has_classes else "predictions, relatively,"
    if agreement.passes:
        share = (
            f" on {math.floor(1e4 * (n_rows - len(faulty)) / n_rows) / 100:g}% of rows" * is_float
        )
        same = "labels and points" if expected.points is not None else "labels"
        same = f"the same {same}{share}" if has_classes else f"the same numbers{share}"
        same += ", the same reasons" * (expected.reasons is not None)
        print(
            f"The export agrees with the model on {rows}: {same}, "
            f"and {measured} within {largest:.1g}."
        )
        return
    for row in faulty[:_SHOWN_ROWS]:
        say(
            f"Row {row + 1}: the model says {expected.predictions[row]!r} and the export "
            f"{given.predictions[row]!r}; {measured} differ by {agreement.differences[row]:.3g}."
        )
        if expected.reasons is not None and given.reasons is not None:
            say(f"Their reasons are {[*expected.reasons[row]]} and {[*given.reasons[row]]}.")
    remedy = " Use --precision double." if is_float else ""
    raise UpstartError(
        f"The export disagrees with the model on {len(faulty):,} of {rows} "
        f"({len(faulty) / n_rows:.2%}), by up to {largest:.1g}, and was not written.{remedy}"
    )
