"""`upstartnet table` and `upstartnet scorecard`: the whole model, to read or to hand on."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from upstartnet.cli.console import print_table, results, say
from upstartnet.cli.options import ModelPath
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import open_model
from upstartnet.phrases import counted, printable

if TYPE_CHECKING:
    import pandas as pd

_FILES = "An .xlsx, .csv, .tsv or .parquet file, or - for CSV on standard output."
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help=_FILES)]


def table(model: ModelPath, output: Output = None) -> None:
    """List every value of the model, as a table that `edit` takes back."""
    from upstartnet.editing.table import table_of
    from upstartnet.editing.workbook import write_workbook

    _, fitted = open_model(model)
    frame = table_of(fitted)
    if output is None:
        shown = frame if frame["and_at"].any() else frame.drop(columns="and_at")
        align = "".join(">" if kind.kind in "fi" else "<" for kind in shown.dtypes)
        print_table(results, list(shown), (list(map(_cell, row)) for row in shown.values), align)
        results.print("\n".join(["", *map(printable, frame.attrs["notes"])]))
    elif output.suffix.lower() == ".xlsx":
        check_output(output, model)
        write_workbook(frame, output, has_shares=not fitted.is_regression)
        say(f"Wrote {counted(len(frame), 'line')} and the notes to {output}.")
    else:
        _write(frame, output, model, "table")
        say("\n".join(["The notes, which only a workbook can hold:", *frame.attrs["notes"]]))


def scorecard(model: ModelPath, output: Output = None) -> None:
    """List a scorecard's bands and their points."""
    from upstartnet.editing.card import scorecard_frame
    from upstartnet.explain.figures import tabulated

    card = scorecard_frame(open_model(model)[1])
    if output is None:
        print_table(results, *tabulated(card.to_dict("records")))
    else:
        _write(card, output, model, "scorecard")


def _cell(value: Any) -> str:
    from upstartnet.explain.wording import number

    if not isinstance(value, float):
        return str(value)
    return number(value, 5) if value == value else "-"


def _write(frame: "pd.DataFrame", output: Path, model: Path, sheet: str) -> None:
    import pyarrow as pa

    from upstartnet.files.writing import labels_column, table_writer

    if path := None if output == Path("-") else output:
        check_output(path, model)
    columns = {
        name: pa.array(frame[name].tolist(), from_pandas=True) for name in frame if name != "class"
    }
    if "class" in frame:
        columns["class"] = labels_column(frame["class"].tolist())
    with table_writer(path, sheet) as write:
        write({name: columns[name] for name in frame})
    if path:
        say(f"Wrote {counted(len(frame), 'line')} to {path}.")
