"""A panel for each effect."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from upstartnet.errors import InputError
from upstartnet.explain.curves import Curve
from upstartnet.explain.diagram import FAINT
from upstartnet.explain.effects import OWN_CURVES, Listed, list_effects
from upstartnet.explain.shapes import Grid, effect_shape
from upstartnet.explain.wording import counted, percent, printable
from upstartnet.fitted import Fitted, fitted_of
from upstartnet.plot.drawing import MOST_LINES, as_factors, draw_curve, draw_grid, unit_name
from upstartnet.plot.style import abbreviate, finish, name_classes, plain_texts

_PANEL_INCHES = 3.3, 2.7
_MOST_LEVELS = 12


def effects(model: Any, *, max_effects: int = 24, figure: Figure | None = None) -> Figure:
    """Draw a panel for each of the `max_effects` leading effects, largest first, on one scale.

    A number is a curve over a histogram of the rows, with gaps and special codes beside it. Levels
    are bars, and a pair is a heat map. Returns `figure`, or a new one.
    """
    fitted = fitted_of(model, "drawn")
    listed = list_effects(fitted)
    if max_effects < 1:
        raise InputError("max_effects must be at least 1.")
    shown = listed[:max_effects]
    shapes, limits = shapes_of(fitted, shown, _MOST_LEVELS)
    n_across = min(max(len(shown), 1), 3 if len(shown) <= 9 else 4)
    n_down = max(math.ceil(len(shown) / n_across), 1)
    if figure is None:
        from matplotlib import pyplot

        size = max(_PANEL_INCHES[0] * n_across, 5), _PANEL_INCHES[1] * n_down + 0.5
        figure = pyplot.figure(figsize=size, layout="constrained")
    keys: dict[int, Any] = {}
    for number, (effect, shape) in enumerate(zip(shown, shapes, strict=True), start=1):
        ax = figure.add_subplot(n_down, n_across, number)
        keys |= draw_effect(ax, fitted, effect, shape, limits)
    name_classes(figure, fitted, keys)
    notes = [] if shown else ["The model has no effects: it gives every row the same answer."]
    if len(listed) > len(shown):
        notes.append(f"The {len(shown)} largest of {counted(len(listed), 'effect')}.")
    if any(isinstance(shape, Curve) and shape.dots for shape in shapes):
        notes.append("Small dots are values that have a weight of their own.")
    if not fitted.profiles and shown:
        notes.append(OWN_CURVES)
    if notes:
        note = textwrap.fill(" ".join(notes), int(figure.bbox.width / figure.dpi * 14))
        figure.supxlabel(note, fontsize=9, color=FAINT)
    plain_texts(figure)
    return figure


def shapes_of(
    fitted: Fitted, listed: list[Listed], most_levels: int | None
) -> tuple[list[Curve | Grid], tuple[float, float]]:
    """What to draw of each effect, and the limits of a scale for them all."""
    shapes = [effect_shape(fitted, effect) for effect in listed]
    shapes = [s if isinstance(s, Grid) else s.leading(MOST_LINES, most_levels) for s in shapes]
    dots = [shape.dots[1] for shape in shapes if isinstance(shape, Curve) and shape.dots]
    values = np.concatenate([[0.0], *dots, *(shape.values for shape in shapes)], axis=None)
    room = np.ptp(values) or 1.0
    return shapes, (values.min() - 0.12 * room, values.max() + 0.05 * room)


def draw_effect(
    ax: Axes, fitted: Fitted, effect: Listed, shape: Curve | Grid, limits: tuple[float, float]
) -> dict[int, Any]:
    """Returns the key of each class drawn, where there are more than two."""
    title = textwrap.fill(f"{printable(effect.name, 84)}  {percent(effect.importance)}", 32)
    where = [f"network {effect.network}"] * (len(fitted.networks) > 1)
    where += [f"node {effect.node}"] * (effect.node > 0)
    title += f"\n{', '.join(where)}" * bool(where)
    if isinstance(shape, Grid):
        mesh = draw_grid(ax, shape, max(-limits[0], limits[1]))
        bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
        bar.ax.tick_params(labelsize=8, labelcolor=FAINT, length=0)
        bar.outline.set_visible(False)
        (as_factors if fitted.has_log_link else abbreviate)(bar.ax.yaxis)
        if not fitted.is_regression:
            bar.set_label(f"towards {printable(fitted.classes[shape.label], 20)}", size=8)
        finish(ax, title, *(printable(column.name, 28) for column in shape.columns))
        ax.tick_params(labelsize=8, length=0)
        return {}
    keys = draw_curve(ax, fitted, shape.ranked(), upright=True)
    ax.set_ylim(limits)
    hidden = f"and {counted(shape.n_hidden, 'more level')}" if shape.n_hidden else ""
    finish(ax, title, hidden, unit_name(fitted, shape).partition(", away from")[0])
    return keys
