"""Curves, contributions, and error against size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter
from sklearn.utils.validation import check_is_fitted

from upstartnet.errors import InputError
from upstartnet.explain import story
from upstartnet.explain.branches import Branches
from upstartnet.explain.curves import Curve, node_curve
from upstartnet.explain.diagram import FAINT, INK, LINK, RULE, class_colour
from upstartnet.explain.explanation import Explanation
from upstartnet.explain.wording import counted, percent, printable
from upstartnet.fitted import fitted_of
from upstartnet.plot.style import axes, find_column, finish, legend, on_axis

_MOST_LINES = 6
_MOST_LEVELS = 16
_LOGARITHMIC_FROM = 60  # Nodes.


def curve(
    model: Any, column: str | int, *, node: int = 0, network: int = 0, ax: Axes | None = None
) -> Axes:
    """Draw what `column` contributes to a node's scores, for the six classes that it moves most."""
    fitted = fitted_of(model, "drawn")
    branches = Branches(fitted, network, 1)
    if not 0 <= node < branches.network.n_nodes:
        size = counted(branches.network.n_nodes, "node")
        raise InputError(f"There is no node {node}: the network has {size}, numbered from 0.")
    index = find_column(fitted.schema, column)
    drawn = node_curve(branches, node, index, _MOST_LINES, _MOST_LEVELS)
    names = [branches.labels[label] for label in drawn.labels]
    score = "contribution to the score"
    if drawn.rival is not None:
        score = f"towards {names[0]}, away from {branches.labels[drawn.rival]}"
    ax, title = axes(ax), f"{printable(drawn.column.name, 48)} at node {node}"
    if len(fitted.networks) > 1:
        title += f" of network {network}"
    if drawn.column.kind == "category":
        handles, labels = _draw_levels(ax, drawn), (score, "")
    else:
        handles, labels = _draw_lines(ax, drawn), (printable(drawn.column.name, 48), score)
    if drawn.is_flat:
        weighed = index in branches.leading_columns(node)
        title += ", only in products" if weighed else ", which does not weigh it"
    elif drawn.n_hidden:
        title += f" ({len(drawn.places)} of {len(drawn.places) + drawn.n_hidden} levels)"
    if len(handles) > len(names):
        legend(ax, handles, [f"node {node}", "its parent"], inside=True)
    elif drawn.rival is None:
        legend(ax, handles, names)
    return finish(ax, title, *labels)


def _draw_lines(ax: Axes, drawn: Curve) -> list[Any]:
    places = on_axis(drawn.column, drawn.places)
    ax.axhline(0, color=RULE, lw=1)
    handles = [
        ax.plot(places, scores, color=colour, lw=2.2)[0]
        for colour, scores in zip(drawn.colours, drawn.scores, strict=True)
    ]
    if len(handles) == 1 and drawn.inherited.any():
        handles += ax.plot(places, drawn.inherited[0], color=FAINT, lw=1.2, ls="--")
    if drawn.missing is not None:
        beside: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "clip_on": False}
        for colour, score in zip(drawn.colours, drawn.missing, strict=True):
            ax.plot([0.96], [score], "o", color=colour, **beside)
        ax.text(0.96, 0.01, "missing", transform=ax.transAxes, ha="center", size=8, color=FAINT)
        left, right = ax.get_xlim()
        ax.set_xlim(left, right + (right - left) * 0.08)
    if drawn.column.kind == "date":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    return handles


def _draw_levels(ax: Axes, drawn: Curve) -> list[Any]:
    names, scores = drawn.level_names, drawn.scores
    height, places = 0.7 / len(scores), np.arange(len(names))
    handles = [
        ax.barh(places - 0.35 + height * (line + 0.5), scores[line], height, fc=colour)
        for line, colour in enumerate(drawn.colours)
    ]
    ax.axvline(0, color=RULE, lw=1)
    ax.set_yticks(places, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    return handles


def contributions(
    model: Any,
    X: Any,
    row: int = 0,
    *,
    node: int | None = None,
    max_columns: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw what each column adds to one row's score, at `node` or else at the last on its path.

    `row` is a position in `X`, from 0. One rule says little, so a path of rules is drawn whole.
    """
    fitted = fitted_of(model, "drawn")
    told = Explanation(fitted, X, only_row=row)[0]
    if node is None and told.steps[-1].rule is not None:
        told = Explanation(fitted, X, only_row=row, one_step=True)[0]
    if node is not None and node not in told.path:
        raise InputError(f"Row {row} does not reach node {node}; its path is {told.path}.")
    step = told.steps[-1 if node is None else told.path.index(node)]
    names, totals, changes = zip(*story.addends(step, max_columns, by_change=False), strict=True)
    ax = axes(ax, 7.0, 1.3 + 0.3 * len(names))
    classes = fitted.classes.tolist()
    towards = class_colour(classes.index(step.said))
    away = FAINT if step.rival is None else class_colour(classes.index(step.rival))
    colours = [*(towards if total > 0 else away for total in totals[:-1]), LINK]
    places = np.arange(len(names))
    ax.barh(places, totals, 0.66, color=colours)
    if story.inherits(step):
        before = np.subtract(totals, changes)
        marks = ax.plot(before, places, "|", color=INK, ms=11, mew=1.5)
        legend(ax, marks, [f"before node {step.node}"], inside=True)
    ax.axvline(0, color=FAINT, lw=0.8)
    ax.set_yticks(places, [printable(name, 40) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.use_sticky_edges = False
    at = "" if step.node is None else f" at node {step.node}"
    title = f"Row {row}{at}: {printable(step.said, 32)} ({percent(step.probability)})"
    return finish(ax, title, f"adds up to {step.score:+.2f}, the {story.score_name(step)}")


def pruning_path(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw held-out error against the number of nodes, and mark the size that was kept."""
    check_is_fitted(model)
    path = getattr(model, "pruning_path_", None)
    if path is None:
        raise InputError(
            "This model has no pruning path. Fit an UpstartClassifier with prune=True to get one."
        )
    ax = axes(ax)
    marker = "o" if len(path) <= _LOGARITHMIC_FROM else ""
    ax.plot(path["nodes"], path["error"], color=class_colour(0), lw=2, marker=marker, ms=4)
    kept = ax.axvline(model.n_nodes_, color=class_colour(1), lw=1.2, ls="--")
    legend(ax, [kept], [f"kept: {counted(model.n_nodes_, 'node')}"], inside=True)
    if path["nodes"].max() > _LOGARITHMIC_FROM:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(ScalarFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(path) == 1:
        ax.set_ylim(0, max(2 * path["error"].max(), 0.01))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return finish(ax, "Error against size", "nodes", "held-out error")
