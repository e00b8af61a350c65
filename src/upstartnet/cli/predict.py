"""`upstartnet predict`."""

import sys
from dataclasses import replace
from pathlib import Path

from upstartnet.cli.console import progress, say
from upstartnet.cli.options import Asked, Data, ModelPath, Reading
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import open_model
from upstartnet.phrases import counted

_MOST_SHARES = 1 << 22  # Probabilities held at a time.


def predict(model_path: ModelPath, data: Data, asked: Asked, reading: Reading) -> None:
    """Predict each row of a table, in order."""
    from upstartnet.cli.answers import Answers
    from upstartnet.files.following import stream_features
    from upstartnet.files.writing import table_writer

    if output := None if asked.output == Path("-") else asked.output:
        check_output(output, model_path, data)
    model, fitted = open_model(model_path)
    answers = Answers(model.set_params(n_jobs=asked.jobs), asked)
    columns = list(fitted.schema.columns)
    most_rows = max(_MOST_SHARES // (len(fitted.classes) or 1), 1)
    if asked.rate and fitted.exposure is not None:  # A rate needs no such column in the file.
        columns[fitted.exposure] = replace(columns[fitted.exposure], kind="ignored")
    schema = replace(fitted.schema, columns=tuple(columns))
    options = replace(reading.options, keeps_totals=True)
    batches = stream_features(data, options, schema, fitted.target, None, most_rows)
    n_rows, fills_screen = 0, output is None and sys.stdout.isatty()
    with table_writer(output) as write, progress("Predicting", hidden=fills_screen) as advance:
        for features, cells in batches:
            write(answers.columns(features, cells))
            n_rows += len(features)
            advance(cells.share)
    if note := answers.range_note(n_rows):
        say(note)
    if output is not None:
        say(f"Wrote {counted(n_rows, 'prediction')} to {output}.")
