"""One row's contributions, and loss against size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from sklearn.utils.validation import check_is_fitted

from upstartnet.errors import InputError
from upstartnet.explain import story
from upstartnet.explain.diagram import FAINT, INK, LINK, class_colour
from upstartnet.explain.explanation import Explanation
from upstartnet.explain.units import points_for
from upstartnet.explain.wording import counted, printable, quantity
from upstartnet.fitted import fitted_of
from upstartnet.plot.drawing import as_factors
from upstartnet.plot.style import axes, finish, legend

_LOGARITHMIC_FROM = 60  # Effects.
_FARTHEST = 12.0  # An exposure of 0 has no logarithm.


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
    scores, before = np.array(totals), np.subtract(totals, changes)
    total = f"adds up to {quantity(step.score)}, the {story.score_name(step)}"
    if fitted.scale and told.points:
        scores = np.array([points_for(fitted.scale, s, classes.index(step.said)) for s in scores])
        total = f"points, on a base of {told.points['(base)']}: {sum(told.points.values())} in all"
    elif fitted.has_log_link:
        scores = scores.clip(-_FARTHEST, _FARTHEST)
        total = f"factors on a base of {quantity(np.exp(totals[-1]))}"
        as_factors(ax.xaxis)
    if fitted.has_log_link or fitted.scale:
        names, places, scores, before = names[:-1], places[:-1], scores[:-1], before[:-1]
    ax.barh(places, scores, 0.66, color=colours)
    if story.inherits(step):
        marks = ax.plot(before, places, "|", color=INK, ms=11, mew=1.5)
        name = "this step" if step.node is None else f"node {step.node}"
        legend(ax, marks, [f"before {name}"])
    ax.axvline(0, color=FAINT, lw=0.8)
    ax.set_yticks(places, [printable(name, 40) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.use_sticky_edges = False
    at = "" if step.node is None else f" at node {step.node}"
    title = f"Row {row}{at}: {printable(story.answer(step.said, step.probability), 40)}"
    return finish(ax, title, total)


def pruning_path(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the loss on new rows against the number of effects, and mark the size that was kept."""
    check_is_fitted(model)
    path = getattr(model, "pruning_path_", None)
    if path is None:
        raise InputError(
            "This model has no pruning path. Fit an UpstartClassifier with prune=True to get one."
        )
    size, kept = "nodes", model.n_nodes_  # All that an old file or wrapped classifiers have.
    if "effects" in path and not model._fitted.is_wrapped:
        size, kept = "effects", model._fitted.networks[0].n_effects
    loss = "log_loss" if "log_loss" in path and path["log_loss"].notna().all() else "error"
    ax = axes(ax)
    marker = "o" if len(path) <= _LOGARITHMIC_FROM else ""
    ax.plot(path[size], path[loss], color=class_colour(0), lw=2, marker=marker, ms=4)
    mark = ax.axvline(kept, color=class_colour(1), lw=1.2, ls="--")
    legend(ax, [mark], [f"kept: {counted(kept, size[:-1])}"])
    if path[size].max() > _LOGARITHMIC_FROM:
        ax.set_xscale("symlog", linthresh=1)
        ax.xaxis.set_major_formatter(ScalarFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    name = "deviance" if model._fitted.is_regression else loss.replace("_", " ")
    return finish(ax, "Loss against size", size, f"{name} on new rows")
