"""One row's contributions, and error against size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter
from sklearn.utils.validation import check_is_fitted

from upstartnet.errors import InputError
from upstartnet.explain import story
from upstartnet.explain.diagram import FAINT, INK, LINK, class_colour
from upstartnet.explain.explanation import Explanation
from upstartnet.explain.wording import counted, printable
from upstartnet.fitted import fitted_of
from upstartnet.plot.style import axes, finish, legend

_LOGARITHMIC_FROM = 60  # Nodes.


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
    towards = class_colour(1 if fitted.is_regression else classes.index(step.said))
    away = FAINT if step.rival is None else class_colour(classes.index(step.rival))
    colours = [*(towards if total > 0 else away for total in totals[:-1]), LINK]
    places = np.arange(len(names))
    ax.barh(places, totals, 0.66, color=colours)
    if story.inherits(step):
        before = np.subtract(totals, changes)
        marks = ax.plot(before, places, "|", color=INK, ms=11, mew=1.5)
        name = "this step" if step.node is None else f"node {step.node}"
        legend(ax, marks, [f"before {name}"])
    ax.axvline(0, color=FAINT, lw=0.8)
    ax.set_yticks(places, [printable(name, 40) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.use_sticky_edges = False
    at = "" if step.node is None else f" at node {step.node}"
    title = f"Row {row}{at}: {printable(story.answer(step.said, step.probability), 40)}"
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
    legend(ax, [kept], [f"kept: {counted(model.n_nodes_, 'node')}"])
    if path["nodes"].max() > _LOGARITHMIC_FROM:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(ScalarFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(path) == 1:
        ax.set_ylim(0, max(2 * path["error"].max(), 0.01))
    if hasattr(model, "classes_"):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    return finish(ax, "Error against size", "nodes", "held-out error")
