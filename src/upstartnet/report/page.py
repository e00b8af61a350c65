"""Scoring a table and filling in the page's template."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upstartnet import __version__
from upstartnet.explain import story, wording
from upstartnet.explain.branches import Branches
from upstartnet.explain.diagram import class_colour
from upstartnet.explain.explanation import Explanation
from upstartnet.explain.outline import leading_columns, summary
from upstartnet.explain.svg import markup, network_svg
from upstartnet.extras import require
from upstartnet.fitted import Fitted
from upstartnet.report.calibration import calibration_svg
from upstartnet.report.overview import overview
from upstartnet.report.panels import node_panels
from upstartnet.scores import Scores, score
from upstartnet.table.hashing import table_hash

# These keep the page's size apart from that of the table and of the model.
MOST_NODES = 400
MOST_MISTAKES = 100
MOST_CLASSES = 40
MOST_COLUMNS = 12


def render_report(
    fitted: Fitted, X: pd.DataFrame, labels: pd.Series, names: tuple[str, str], network: int = 0
) -> str:
    """The page for `X`, whose index counts rows from 0. `names` are the model's and the table's."""
    branches = Branches(fitted, network, MOST_NODES)
    matrix = fitted.schema.encode(X)
    probabilities = fitted.probabilities(matrix)
    scores = score(labels, probabilities, fitted.classes)
    places = {known.label: place for place, known in enumerate(scores.classes)}
    actual = np.array([places[label] for label in labels.tolist()], np.int64)
    wrong = np.flatnonzero(probabilities.argmax(axis=1) != actual)
    ends = branches.network.descend(matrix[wrong])[1]
    listed = wrong[_telling(probabilities[wrong].max(axis=1), branches.network.owners[ends])]
    stories = Explanation(fitted, X.iloc[listed])
    diagram = network_svg(branches)
    return _template().render(
        fitted=fitted,
        names=names,
        summary=summary(fitted),
        trained_on=table_hash(matrix, actual, fitted.schema) == fitted.table_hash,
        scores=scores,
        shown_classes=_largest_classes(scores),
        calibration=calibration_svg(probabilities, actual),
        importances=leading_columns(fitted, MOST_COLUMNS),
        network=network,
        branches=branches,
        diagram=markup(diagram),
        diagram_width=diagram.get("width"),
        overview=overview(branches),
        panels=node_panels(branches),
        n_wrong=len(wrong),
        mistakes=[
            {
                "told": replace(told, row=int(X.index[row]) + 1),
                "actual": scores.classes[actual[row]].label,
                "path": _path(branches, matrix[row]),
            }
            for row, told in zip(listed, stories, strict=True)
        ],
    )


def _telling(confidence: np.ndarray, last_nodes: np.ndarray) -> np.ndarray:
    """The most confident mistake on each path, then the second most, and so on."""
    ranks = pd.Series(-confidence).groupby(last_nodes).rank(method="first")
    return np.lexsort((-confidence, ranks))[:MOST_MISTAKES]


def _largest_classes(scores: Scores) -> list[int]:
    sizes = np.array([known.rows for known in scores.classes])
    return sorted(np.argsort(-sizes, kind="stable")[:MOST_CLASSES].tolist())


def _path(branches: Branches, cells: np.ndarray) -> list[int]:
    """The row's nodes in the network drawn, which in a committee the story does not tell."""
    return [visit.node for visit in branches.network.visits(cells[None], np.arange(1))]


def _template() -> Any:
    jinja2 = require("jinja2", "plot")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(story=story, version=__version__, colour=class_colour)
    for write in (
        *(wording.amount, wording.counted, wording.floor_note),
        *(wording.percent, wording.printable, wording.signed),
    ):
        environment.filters[write.__name__] = write
    return environment.get_template("page.html")
