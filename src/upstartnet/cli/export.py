"""`upstartnet export`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from upstartnet.atomic import replacing
from upstartnet.cli.console import counted, progress, say
from upstartnet.cli.options import ModelPath, Reading
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import features_for
from upstartnet.errors import InputError, UpstartError

if TYPE_CHECKING:
    from upstartnet.export.running import Agreement

_SHOWN_ROWS = 5


def export(
    model_path: ModelPath,
    *,
    to: Annotated[Literal["onnx", "sql", "c"], Option(case_sensitive=False, help="The target.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="In place of standard output.")
    ] = None,
    dialect: Annotated[
        Literal["sqlite", "duckdb", "postgres"] | None,
        Option(case_sensitive=False, help="SQL: the database; sqlite unless given."),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="SQL: the table to score; data unless given.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="SQL: pass a column through; repeatable.")
    ] = None,
    prefix: Annotated[
        str | None, Option(metavar="NAME", help="C: what names start with; upstart unless given.")
    ] = None,
    check: Annotated[
        str | None,
        Option(metavar="DATA", help="Run the export on this table and compare it with the model."),
    ] = None,
    reading: Reading,
) -> None:
    """Write a model as ONNX, SQL or C, to run without Python."""
    from upstartnet import load
    from upstartnet.export import to_c, to_onnx, to_sql
    from upstartnet.fitted import fitted_of

    _require_target("sql", to, dialect=dialect, table=table, keep=keep)
    _require_target("c", to, prefix=prefix)
    output = None if output == Path("-") else output
    if output is not None:
        check_output(output, model_path, *filter(None, [check]))
    elif to == "onnx" and check is None and sys.stdout.isatty():
        raise InputError("ONNX is not text. Name a file with --output FILE.")
    if check is not None and dialect == "postgres":
        raise InputError("--check runs only embedded databases. Use --dialect sqlite or duckdb.")
    model = load(model_path)
    dialect, table = dialect or "sqlite", "data" if table is None else table
    keep = _listed(keep or (), {c.name for c in fitted_of(model, "exported").schema.columns})
    prefix = "upstart" if prefix is None else prefix
    with progress("Exporting", known_length=False):
        if to == "onnx":
            written = to_onnx(model).SerializeToString()
        elif to == "sql":
            written = f"{to_sql(model, table, dialect, keep)};\n".encode()
        else:
            written = to_c(model, prefix).encode()
    if check is not None:
        from upstartnet.export.running import check_export

        features = features_for(model, check, reading)
        with progress("Checking", known_length=False):
            target = dialect if to == "sql" else to
            agreement = check_export(model, features, target, written, table, keep, prefix)
        _report(agreement)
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


def _listed(given: Sequence[str], known: set[str]) -> list[str]:
    """The names in lists with commas, unless a comma is part of a `known` name."""
    lists = ([text] if text in known else map(str.strip, text.split(",")) for text in given)
    return [name for names in lists for name in names]


def _report(agreement: "Agreement") -> None:
    rows, faulty = counted(len(agreement.differences), "row"), agreement.faulty_rows
    if len(faulty) == 0:
        print(
            f"The export agrees with the model on {rows}: the same labels, and probabilities "
            f"within {agreement.differences.max(initial=0):.1g}."
        )
        return
    for row in faulty[:_SHOWN_ROWS]:
        say(
            f"Row {row + 1}: the model says {agreement.expected.labels[row]!r} and the export "
            f"{agreement.given.labels[row]!r}; probabilities differ by "
            f"{agreement.differences[row]:.3g}."
        )
    raise UpstartError(
        f"The export disagrees with the model on {len(faulty):,} of {rows}, and was not written."
    )
