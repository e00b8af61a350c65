"""`upstartnet predict`."""

import sys
from dataclasses import dataclass
from pathlib import Path

from upstartnet.cli.command import flag, switch
from upstartnet.cli.console import counted, progress, say
from upstartnet.cli.options import Data, ModelPath, Reading, checked_jobs
from upstartnet.cli.outputs import check_output

_MOST_SHARES = 1 << 22  # Probabilities held at a time.


@dataclass(frozen=True)
class Asked:
    """What to write, and where."""

    output: Path | None = flag(
        "FILE", "A .csv, .tsv, .csv.gz, .parquet or .xlsx file; else stdout.", "--output", "-o"
    )
    probabilities: bool = switch("--probabilities", "Add a column for each class.")
    points: bool = switch("--points", "Add a scorecard's total of points.")
    keep: list[str] | None = flag("COLUMN", "Copy this column; repeatable.")
    threshold: float | None = flag("P", "Answer the positive class from this probability.")
    positive: str | None = flag("LABEL", "The class for --threshold and --reasons.")
    reasons: int = flag("N", "Add the N columns that push a row most.", default=0, min=0, max=100)
    interval: float | None = flag("P", "Of a regression, add bounds that hold this share of rows.")
    jobs: int = flag("N", "Threads to use; -1 for every core.", default=-1)


def predict(model_path: ModelPath, data: Data, asked: Asked, reading: Reading) -> None:
    """Predict each row of a table, in order."""
    from upstartnet import load
    from upstartnet.cli.answers import Answers
    from upstartnet.files.following import stream_features
    from upstartnet.files.writing import table_writer

    if output := None if asked.output == Path("-") else asked.output:
        check_output(output, model_path, data)
    answers = Answers(load(model_path).set_params(n_jobs=checked_jobs(asked.jobs)), asked)
    fitted, most_rows = answers.fitted, max(_MOST_SHARES // (len(answers.classes) or 1), 1)
    batches = stream_features(data, reading.options, fitted.schema, fitted.target, None, most_rows)
    n_rows, fills_screen = 0, output is None and sys.stdout.isatty()
    with table_writer(output) as write, progress("Predicting", hidden=fills_screen) as advance:
        for features, cells in batches:
            write(answers.columns(features, cells))
            n_rows += len(features)
            advance(cells.share)
    if output is not None:
        say(f"Wrote {counted(n_rows, 'prediction')} to {output}.")
