"""`upstartnet explain`: why one row got its label."""

import json
from dataclasses import asdict, replace
from typing import Annotated

from typer import Option

from upstartnet.cli.options import Data, ModelPath, Reading
from upstartnet.cli.tables import features_for
from upstartnet.errors import InputError
from upstartnet.phrases import counted


def explain(
    model: ModelPath,
    data: Data,
    reading: Reading,
    row: Annotated[int, Option(metavar="N", help="The row; the first row of data is 1.")] = 1,
    columns: Annotated[
        int, Option(metavar="N", min=1, help="Columns to list for each node; JSON has them all.")
    ] = 5,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Tell what each node said of one row, and which columns made it say so."""
    from upstartnet import load
    from upstartnet.explain.story import tell

    estimator = load(model)
    features = features_for(estimator, data, reading)
    if not 1 <= row <= len(features):
        size = counted(len(features), "row")
        raise InputError(f"--row {row}: {data} has {size} of data, and the first is row 1.")
    told = replace(estimator.explain(features.iloc[[row - 1]])[0], row=row)
    if as_json:
        print(json.dumps(asdict(told), indent=2, default=str))
    else:
        print(tell(told, columns))
