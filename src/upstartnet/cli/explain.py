"""`upstartnet explain`: why one row got its label."""

import json
from dataclasses import asdict, replace

from upstartnet.cli.command import flag
from upstartnet.cli.options import AsJson, Data, ModelPath, Reading
from upstartnet.cli.tables import features_for, open_model
from upstartnet.errors import InputError
from upstartnet.phrases import counted


def explain(
    model: ModelPath,
    data: Data,
    reading: Reading,
    row: int = flag("N", "The row; the first row of data is 1.", default=1),
    columns: int = flag("N", "Columns to list for each node; JSON has all.", default=5, min=1),
    as_json: AsJson = False,
) -> None:
    """Tell what each node said of one row, and which columns made it say so."""
    from upstartnet.explain.story import tell

    estimator, _ = open_model(model)
    features = features_for(estimator, data, reading)
    if not 1 <= row <= len(features):
        size = counted(len(features), "row")
        raise InputError(f"--row {row}: {data} has {size} of data, and the first is row 1.")
    told = replace(estimator.explain(features.iloc[[row - 1]])[0], row=row)
    if as_json:
        print(json.dumps(asdict(told), indent=2, default=str))
    else:
        print(tell(told, columns))
