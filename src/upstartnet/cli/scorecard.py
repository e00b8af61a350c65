"""`upstartnet scorecard`: the lines of points, to read or to hand on."""

from pathlib import Path
from typing import Annotated

from typer import Option

from upstartnet.cli.console import counted, print_table, results, say
from upstartnet.cli.options import ModelPath
from upstartnet.cli.outputs import check_output


def scorecard(
    model: ModelPath,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="An .xlsx, .csv, .tsv or .parquet file, or - for CSV on standard output.",
        ),
    ] = None,
) -> None:
    """List a scorecard's bands and their points."""
    import pyarrow as pa

    from upstartnet import load
    from upstartnet.explain.wording import amount
    from upstartnet.files.writing import table_writer

    card = load(model).scorecard()
    if output is None:
        lines = [
            (column, band, points, amount(rows), f"{rate:.1%}" if rows else "-")
            for column, band, points, rows, rate in card.itertuples(index=False)
        ]
        print_table(results, list(card), lines, "<<>>>")
        return
    if path := None if output == Path("-") else output:
        check_output(path, model)
    with table_writer(path, "scorecard") as write:
        write({name: pa.array(card[name]) for name in card})
    if path:
        say(f"Wrote {counted(len(card), 'line')} to {path}.")
