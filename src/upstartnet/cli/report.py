"""`upstartnet report`: one HTML file to hand on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from upstartnet.atomic import replacing
from upstartnet.cli.command import flag
from upstartnet.cli.console import progress, say
from upstartnet.cli.options import Data, ModelPath, Reading, Scoring, Target
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import features_for, labelled_table_for, open_model
from upstartnet.errors import NoLabelsError
from upstartnet.extras import require

_USUAL_PAGE = Path("report.html")


def report(
    model: ModelPath,
    data: Data,
    reading: Reading,
    scoring: Scoring,
    output: Path = flag("FILE", "The page to write.", "--output", "-o", default=_USUAL_PAGE),
    target: Target = None,
    network: int = flag("N", "The network of a committee to draw, from 0.", default=0, min=0),
    weight: str | None = flag("COLUMN", "Row weights, if not those of the model."),
    positive: str | None = flag("LABEL", "Of two classes, the one to chart and flag."),
) -> None:
    """Write one offline page: how good the model is, what drives it, and where it errs."""
    for module in ("jinja2", "matplotlib"):  # Before a long read.
        require(module, "plot")
    import pandas as pd

    from upstartnet.report.page import render_report
    from upstartnet.report.scored import Scored

    check_output(output, model, data)
    estimator, fitted = open_model(model)
    if (sought := scoring.sought(fitted.classes.tolist(), positive, fitted.positive)) is not None:
        fitted = replace(fitted, positive=sought)
    rows: tuple[Any, ...]
    try:
        table = labelled_table_for(estimator, data, reading, target, weight, scoring)
        weights = None if table.weights is None else pd.Series(table.weights, name=table.weight)
        rows = (
            table.features,
            table.labels,
            network,
            table.by,
            scoring.costs,
            weights,
            table.against,
        )
    except NoLabelsError as error:
        if data == "-" or target or scoring != Scoring():  # A stream cannot be read again.
            raise
        say(f"{error} For now, the report has only the sections that need no labels.")
        rows = features_for(estimator, data, reading), None, network
    names = model.name, "standard input" if data == "-" else Path(data).name or data
    with progress("Scoring", known_length=False), replacing(output) as scratch:
        page = render_report(Scored(fitted, *rows), names)
        scratch.write_text(page, encoding="utf-8", errors="replace")
    say(f"Wrote {output}.")
