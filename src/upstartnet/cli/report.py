"""`upstartnet report`: one HTML file to hand on."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from upstartnet.atomic import replacing
from upstartnet.cli.console import progress, say
from upstartnet.cli.options import (
    Against,
    By,
    CostAlarm,
    CostMiss,
    Data,
    ModelPath,
    Reading,
    Target,
    checked_costs,
    checked_positive,
)
from upstartnet.cli.tables import features_for, labelled_table_for
from upstartnet.errors import InputError, NoLabelsError
from upstartnet.extras import require


def report(
    model: ModelPath,
    data: Data,
    reading: Reading,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("report.html"),
    target: Target = None,
    network: Annotated[
        int, Option(metavar="N", min=0, help="The network of a committee to draw, from 0.")
    ] = 0,
    by: By = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="Row weights, if not those of the model.")
    ] = None,
    against: Against = None,
    positive: Annotated[
        str | None, Option(metavar="LABEL", help="Of two classes, the one to chart and flag.")
    ] = None,
    cost_miss: CostMiss = None,
    cost_alarm: CostAlarm = None,
) -> None:
    """Write one offline page: how good the model is, what drives it, and where it errs."""
    for module in ("jinja2", "matplotlib"):  # Before a long read.
        require(module, "plot")
    import pandas as pd

    from upstartnet import load
    from upstartnet.fitted import fitted_of
    from upstartnet.report.page import render_report
    from upstartnet.report.scored import Scored

    if output.resolve() in (model.resolve(), Path(data).resolve()):
        raise InputError(f"--output {output} would overwrite an input. Name another file.")
    estimator = load(model)
    fitted, costs = fitted_of(estimator, "reported on"), checked_costs(cost_miss, cost_alarm)
    classes = fitted.classes.tolist()
    if (sought := checked_positive(classes, positive, costs)) is not None and positive:
        fitted = replace(fitted, positive=sought)
    rows: tuple[Any, ...]
    with replacing(output) as scratch:
        try:
            table = labelled_table_for(estimator, data, reading, target, weight, by, against)
            weights = None if table.weights is None else pd.Series(table.weights, name=table.weight)
            rows = table.features, table.labels, network, table.by, costs, weights, table.against
        except NoLabelsError as error:
            if data == "-" or target or by or against or costs:  # A stream cannot be read again.
                raise
            say(f"{error} For now, the report has only the sections that need no labels.")
            rows = features_for(estimator, data, reading), None, network
        names = model.name, "standard input" if data == "-" else Path(data).name or data
        with progress("Scoring", known_length=False):
            page = render_report(Scored(fitted, *rows), names)
        scratch.write_text(page, encoding="utf-8", errors="replace")
    say(f"Wrote {output}.")
