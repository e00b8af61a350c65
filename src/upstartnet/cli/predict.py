"""`upstartnet predict`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from upstartnet.cli.console import counted, progress, say
from upstartnet.cli.options import Data, Jobs, ModelPath, Reading, checked_jobs
from upstartnet.cli.outputs import check_output
from upstartnet.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from upstartnet.files.cells import Cells

_MOST_SHARES = 1 << 22  # Probabilities held at a time.


def predict(
    model_path: ModelPath,
    data: Data,
    *,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .csv.gz, .parquet or .xlsx file, in place of standard output.",
        ),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class.")
    ] = False,
    points: Annotated[bool, Option("--points", help="Add a scorecard's total of points.")] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy this column; repeatable.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Of two classes, answer the positive one from this probability."),
    ] = None,
    positive: Annotated[
        str | None,
        Option(metavar="LABEL", help="The class for --threshold and --reasons."),
    ] = None,
    reasons: Annotated[
        int,
        Option(metavar="N", min=0, max=100, help="Add the N columns that push each row most."),
    ] = 0,
    interval: Annotated[
        float | None,
        Option(metavar="P", help="Of a regression, add bounds that hold for this share of rows."),
    ] = None,
    jobs: Jobs = -1,
    reading: Reading,
) -> None:
    """Predict each row of a table, in order."""
    from upstartnet import load
    from upstartnet.explain.reasons import Reasons
    from upstartnet.explain.scorecard import scale_of
    from upstartnet.files.following import stream_features
    from upstartnet.files.labels import find_class
    from upstartnet.files.writing import table_writer
    from upstartnet.fitted import fitted_of

    output = None if output == Path("-") else output
    if output is not None:
        check_output(output, model_path, data)
    model = load(model_path).set_params(n_jobs=checked_jobs(jobs))
    fitted = fitted_of(model, "used on a file")
    classes = fitted.classes.tolist()
    if fitted.is_regression and (probabilities or (threshold, positive) != (None, None)):
        raise InputError(
            "--probabilities, --threshold and --positive are for classes, and this model predicts "
            "a number. For its uncertainty, add --interval 0.9."
        )
    if interval is not None and not fitted.is_regression:
        raise InputError("--interval is for a regression. For classes, add --probabilities.")
    if positive is not None and threshold is None and not reasons:
        raise InputError("--positive names the class for --threshold or --reasons. Add one.")
    towards = None if positive is None else find_class(positive, classes, "--positive")
    cut = _cut(threshold, fitted.positive if towards is None else towards, classes)
    explainer = Reasons(fitted, reasons)
    scale = scale_of(fitted) if points else None
    most_rows = max(_MOST_SHARES // len(classes), 1)
    batches = stream_features(data, reading.options, fitted.schema, fitted.target, None, most_rows)
    n_rows, fills_screen = 0, output is None and sys.stdout.isatty()
    with table_writer(output) as write, progress("Predicting", hidden=fills_screen) as advance:
        for features, cells in batches:
            if fitted.is_regression:
                answers, said = _numbers(model, features, interval), 1
            else:
                answers = _answers(model.predict_proba(features), classes, cut, probabilities)
                said = answers["prediction"].indices.to_numpy()
            if scale:
                answers["points"] = scale.points(fitted.scores(fitted.schema.encode(features)))
            if reasons:
                answers |= _reasons(explainer.of(features, said if towards is None else towards))
            write(_kept(cells, keep or (), list(answers)) | answers)
            n_rows += len(features)
            advance(cells.share)
    if output is not None:
        say(f"Wrote {counted(n_rows, 'prediction')} to {output}.")


def _cut(
    threshold: float | None, positive: int, classes: Sequence[Any]
) -> tuple[int, float] | None:
    """The positive class's index, and the probability from which it is answered."""
    if threshold is None:
        return None
    if not 0 <= threshold <= 1:
        raise InputError("--threshold takes a probability from 0 to 1.")
    if len(classes) != 2:
        raise InputError(
            f"--threshold is for two classes, and this model has {len(classes)}. "
            "Use --probabilities to apply a rule of your own."
        )
    say(f"Answering {classes[positive]!r} where its probability is at least {threshold:g}.")
    return positive, threshold


def _answers(
    shares: "np.ndarray", classes: list[Any], cut: tuple[int, float] | None, with_shares: bool
) -> dict[str, Any]:
    import numpy as np
    import pyarrow as pa

    from upstartnet.files.writing import labels_column

    if cut is None:
        top = shares.argmax(axis=1)
    else:
        top = np.where(shares[:, cut[0]] >= cut[1], cut[0], 1 - cut[0])
    columns = {"prediction": pa.DictionaryArray.from_arrays(top, labels_column(classes))}
    if with_shares:
        columns |= {f"probability_{label}": shares[:, k] for k, label in enumerate(classes)}
    return columns


def _numbers(model: Any, features: Any, coverage: float | None) -> dict[str, Any]:
    columns = {"prediction": model.predict(features)}
    if coverage is not None:
        columns["lower"], columns["upper"] = model.predict_interval(features, coverage).T
    return columns


def _reasons(texts: "np.ndarray") -> dict[str, Any]:
    import pyarrow as pa

    return {f"reason_{rank}": pa.array(own, pa.string()) for rank, own in enumerate(texts, 1)}


def _kept(cells: "Cells", keep: Sequence[str], taken: Sequence[str]) -> dict[str, Any]:
    from upstartnet.files.names import find_columns
    from upstartnet.table.text import as_text, is_text

    columns = {}
    for name in find_columns(keep, cells.names, cells.source, "--keep"):
        if name in taken:
            raise InputError(f"--keep {name}: the output has a column of that name. Rename it.")
        column = cells.table[name]
        columns[name] = as_text(column) if is_text(column) else column
    return columns
