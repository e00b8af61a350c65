"""`upstartnet edit`."""

from dataclasses import replace
from typing import Annotated

from typer import Argument

from upstartnet.cli.command import flag
from upstartnet.cli.console import results, say
from upstartnet.cli.options import ModelPath, NewModel, Reading, Target
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import labelled_table_for, open_model
from upstartnet.errors import InputError
from upstartnet.phrases import printable


def edit(
    model: ModelPath,
    table: Annotated[str, Argument(metavar="TABLE", help="The model's table, as you edited it.")],
    data: Annotated[str | None, Argument(metavar="[DATA]", help="Rows to fit blanks to.")] = None,
    *,
    output: NewModel,
    note: str | None = flag("TEXT", "Why, for the model's log."),
    target: Target = None,
    weight: str | None = flag("COLUMN", "The rows' weights; else the model's column."),
    reading: Reading,
) -> None:
    """Make a new model from an edited table: numbers stay as written, and blanks are fitted."""
    from upstartnet.editing.lines import read_lines
    from upstartnet.editing.values import network_of
    from upstartnet.explain.wording import edit_lines
    from upstartnet.files.options import ReadOptions

    check_output(output, model, table, *filter(None, [data]))
    if data is None and (target or weight):
        raise InputError("--target and --weight name columns of DATA. Give it, or leave them out.")
    saved, fitted = open_model(model)
    network_of(fitted)
    # The flags for reading are those of DATA, if there is any. One program saved both, though.
    options = ReadOptions(encoding=reading.options.encoding) if data else reading.options
    lines = read_lines(table, replace(options, decimal=reading.options.decimal))
    if data is None:
        edited = saved.edited(lines, note=note)
    else:
        rows = labelled_table_for(saved, data, reading, target, weight)
        edited = saved.edited(lines, rows.features, rows.labels, rows.weights, note)
    edited.save(output)
    for line in edit_lines(edited._record().edits[-1:], fitted.loss, len(fitted.edits) + 1):
        results.print(printable(line))
    say(f"Saved {output}.")
