"""`upstartnet scorecard`: the lines of points, to read or to hand on."""

from pathlib import Path
from typing import Annotated

from typer import Option

from upstartnet.cli.console import print_table, results, say
from upstartnet.cli.options import ModelPath
from upstartnet.cli.outputs import check_output
from upstartnet.phrases import counted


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
    from upstartnet.explain.figures import tabulated
    from upstartnet.explain.scorecard import scorecard_frame
    from upstartnet.files.writing import table_writer
    from upstartnet.fitted import fitted_of

    card = scorecard_frame(fitted_of(load(model), "listed"))
    if output is None:
        print_table(results, *tabulated(card.to_dict("records")))
        return
    if path := None if output == Path("-") else output:
        check_output(path, model)
    with table_writer(path, "scorecard") as write:
        write({name: pa.array(card[name]) for name in card})
    if path:
        say(f"Wrote {counted(len(card), 'line')} to {path}.")
