"""`upstartnet edit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from upstartnet.cli.console import results, say
from upstartnet.cli.options import ModelPath, Reading, Target
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import labelled_table_for
from upstartnet.errors import InputError
from upstartnet.phrases import printable


def edit(
    model: ModelPath,
    table: Annotated[str, Argument(metavar="TABLE", help="The model's table, as you edited it.")],
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="Labelled rows, to fit the blanks to.")
    ] = None,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    note: Annotated[str | None, Option(metavar="TEXT", help="Why, for the model's log.")] = None,
    target: Target = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="The rows' weights; else the model's column.")
    ] = None,
    reading: Reading,
) -> None:
    """Make a new model from an edited table: numbers stay as written, and blanks are fitted."""
    from upstartnet import load
    from upstartnet.editing.lines import read_lines
    from upstartnet.editing.values import network_of
    from upstartnet.explain.wording import edit_lines
    from upstartnet.files.options import ReadOptions
    from upstartnet.fitted import fitted_of

    check_output(output, model, table, *filter(None, [data]))
    if data is None and (target or weight):
        raise InputError("--target and --weight name columns of DATA. Give it, or leave them out.")
    saved = load(model)
    network_of(fitted_of(saved, "edited"))
    # The flags for reading are those of DATA, if there is any. One program saved both, though.
    options = ReadOptions(encoding=reading.options.encoding) if data else reading.options
    lines = read_lines(table, replace(options, decimal=reading.options.decimal))
    if data is None:
        edited = saved.edited(lines, note=note)
    else:
        rows = labelled_table_for(saved, data, reading, target, weight)
        edited = saved.edited(lines, rows.features, rows.labels, rows.weights, note)
    edited.save(output)
    fitted = fitted_of(edited, "edited")
    for line in edit_lines(fitted.edits[-1:], fitted.loss, len(fitted.edits)):
        results.print(printable(line))
    say(f"Saved {output}.")
