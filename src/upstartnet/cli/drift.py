"""`upstartnet drift`."""

import json

from upstartnet.cli.console import progress, results
from upstartnet.cli.options import AsJson, Data, ModelPath, Reading
from upstartnet.cli.tables import open_model
from upstartnet.errors import InputError
from upstartnet.phrases import counted


def drift(model_path: ModelPath, data: Data, reading: Reading, as_json: AsJson = False) -> None:
    """Say how far the score and each column have moved since training. It needs no labels."""
    from upstartnet.cli.printing import print_lines
    from upstartnet.files.following import stream_features
    from upstartnet.scores.drift import DRIFTED, SHIFTED, bin_counts, stability

    _, fitted = open_model(model_path)
    if not fitted.histograms:
        raise InputError(
            f"{model_path} has no counts of its training rows: it is from an earlier release, or "
            "was edited without data. Fit it again, or edit it with data."
        )
    batches = stream_features(data, reading.options, fitted.schema, fitted.target)
    with progress("Reading", known_length=False):
        counts = [bin_counts(fitted, fitted.schema.encode(features)) for features, _ in batches]
    told = stability(fitted, sum(counts[1:], counts[0]))
    if as_json:
        print(json.dumps(told, indent=2))
        return
    results.print(
        f"On {counted(told['rows'], 'row')}, the score's population stability index (PSI) is "
        f"{told['score']:.3f}: {told['verdict']}. From {SHIFTED} is shifted, and from {DRIFTED} "
        "drifted."
    )
    print_lines("", told["columns"])
