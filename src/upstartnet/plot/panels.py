"""A panel for each effect."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from upstartnet.errors import InputError
from upstartnet.explain.curves import Curve
from upstartnet.explain.diagram import FAINT, INK, class_colour, line_colours
from upstartnet.explain.effects import list_effects
from upstartnet.explain.panels import ON_TOP, Grid, panel_of, shared_limits
from upstartnet.explain.wording import counted, percent, printable
from upstartnet.fitted import Fitted, fitted_of
from upstartnet.plot import drawing
from upstartnet.plot.style import abbreviate, as_svg, finish, name_classes, plain_texts

_PANEL_INCHES = 3.4, 3.4
_STRIP = 0.38  # Of a panel's height, for the training rows.
_HEAT = LinearSegmentedColormap.from_list("heat", [class_colour(0), "#ececec", class_colour(1)])


def effects(model: Any, *, max_effects: int = 24, figure: Figure | None = None) -> Figure:
    """Draw a panel for each of the `max_effects` leading effects, largest first.

    Each is the effect's table over its whole range, in a band of two standard errors. Below it are
    the training rows, with their actual and expected means. A pair is a map, blank where there
    were no rows. Panels share a scale, which is widened for one that needs it. Returns
    `figure`, or a new one.
    """
    from matplotlib import pyplot

    fitted = fitted_of(model, "drawn")
    if max_effects < 1:
        raise InputError("max_effects must be at least 1.")
    return _draw_effects(
        fitted, max_effects, figure or pyplot.figure(layout="constrained"), not figure
    )


def effects_svg(fitted: Fitted, max_effects: int) -> str:
    figure = _draw_effects(fitted, max_effects, Figure(layout="constrained"), True)
    svg = as_svg(figure, "A panel for each effect of the model.")
    return svg.replace("<svg", '<svg style="max-width: 100%; height: auto; background: #fff"', 1)


def _draw_effects(fitted: Fitted, max_effects: int, figure: Figure, is_new: bool) -> Figure:
    listed = list_effects(fitted)
    shown = listed[:max_effects]
    panels = [panel_of(effect).leading() for effect in shown]
    n_across = min(max(len(shown), 1), 3 if len(shown) <= 9 else 4)
    n_down = max(math.ceil(len(shown) / n_across), 1)
    if is_new:
        figure.set_size_inches(max(_PANEL_INCHES[0] * n_across, 5), _PANEL_INCHES[1] * n_down + 0.5)
    keys: dict[int, Any] = {}
    for number, (effect, panel) in enumerate(zip(shown, panels, strict=True), start=1):
        ax = figure.add_subplot(n_down, n_across, number)
        title = textwrap.fill(f"{printable(effect.name, 84)}  {percent(effect.importance)}", 32)
        if effect.node or len(fitted.networks) > 1:
            title += f"\n{effect.where}"
        keys |= draw_panel(ax, fitted, panel, shared_limits(panels), title)
    name_classes(figure, fitted, keys)
    notes = [] if shown else ["The model has no effects: it gives every row the same answer."]
    if len(listed) > len(shown):
        notes.append(f"The {len(shown)} largest of {counted(len(listed), 'effect')}.")
    if any(isinstance(panel, Curve) and panel.actual is not None for panel in panels):
        notes.append("Below each: training rows (bars), actual (dots) and expected (line).")
    if any(isinstance(panel, Grid) for panel in panels):
        notes.append(f"A map comes {ON_TOP}, and is blank where there were no rows.")
    if notes:
        note = textwrap.fill(" ".join(notes), int(figure.bbox.width / figure.dpi * 14))
        figure.supxlabel(note, fontsize=9, color=FAINT)
    plain_texts(figure)
    return figure


def draw_panel(
    ax: Axes, fitted: Fitted, panel: Curve | Grid, limits: tuple[float, float], title: str = ""
) -> dict[int, Any]:
    """Returns the key of each class drawn, where there are more than two."""
    if isinstance(panel, Grid):
        _draw_map(ax, fitted, panel, title)
        return {}
    colours = line_colours(panel.labels.tolist(), len(fitted.classes))
    spots, note = drawing.lay_out(ax, panel)
    handles = drawing.draw_values(ax, panel, spots, colours)
    if panel.unit != "chance":
        low, high = min(limits[0], ax.dataLim.y0), max(limits[1], ax.dataLim.y1)
        room = (high - low) or 1.0
        ax.set_ylim(low - 0.06 * room, high + 0.06 * room)
    if panel.n_hidden:
        note = f"and {counted(panel.n_hidden, 'more level')}"
    finish(ax, title, note, drawing.unit_name(fitted, panel))
    if panel.actual is None:
        drawing.draw_rows(ax, panel, spots, 0.2)
    else:
        _draw_means(_strip_under(ax), fitted, panel, spots, colours)
    return drawing.class_keys(fitted, panel, handles)


def _strip_under(ax: Axes) -> Axes:
    """Axes in the lowest part of `ax`, whose own drawing moves up to make room."""
    (low, high), ticks = ax.get_ylim(), ax.get_yticks()
    ax.set_yticks(ticks[(ticks >= low) & (ticks <= high)])
    ax.set_ylim(high - (high - low) / (1 - _STRIP), high)
    ax.yaxis.label.set_y((1 + _STRIP) / 2)
    ax.spines["left"].set_bounds(low, high)
    strip = ax.inset_axes((0, 0, 1, _STRIP - 0.06), sharex=ax)
    strip.xaxis.set_visible(False)
    return strip


def _draw_means(
    ax: Axes, fitted: Fitted, curve: Curve, spots: np.ndarray, colours: list[str]
) -> None:
    assert curve.actual is not None
    assert curve.expected is not None
    drawing.draw_rows(ax, curve, spots, 0.9)
    is_joined = curve.is_joined | (np.arange(len(spots)) < curve.n_bands)
    dash = min(10, 200 / len(spots))
    sizes = 4 + 16 * curve.rows / (curve.rows.max() or 1)
    for colour, actual, expected in zip(colours, curve.actual, curve.expected, strict=True):
        joined = is_joined & ~np.isnan(expected)
        ax.plot(spots[joined], expected[joined], color=colour, lw=1.2)
        ax.plot(spots[~is_joined], expected[~is_joined], "_", color=colour, ms=dash)
        ax.scatter(spots, actual, sizes, INK if len(colours) == 1 else colour, lw=0, zorder=3)
    ax.margins(y=0.15)
    ax.yaxis.set_major_locator(MaxNLocator(3))
    if not fitted.is_regression:
        drawing.in_percent(ax.yaxis, 3)
    finish(ax, up="mean")


def _draw_map(ax: Axes, fitted: Fitted, grid: Grid, title: str) -> None:
    """The first of the pair runs across. Its colours have a scale of their own."""
    heights = np.ma.masked_where(grid.rows == 0, grid.heights[grid.main_line])
    reach = np.abs(heights.filled(0)).max() or 1.0
    mesh = ax.pcolormesh(heights.T, cmap=_HEAT, vmin=-reach, vmax=reach, ec="white", lw=0.4)
    across, up = (np.arange(len(names)) + 0.5 for names in grid.names)
    ax.set_yticks(up, [printable(name, 14) for name in grid.names[1]])
    drawing.name_ticks(ax, across, grid.names[0])
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    bar.ax.tick_params(labelsize=8, labelcolor=FAINT, length=0)
    bar.outline.set_visible(False)
    (drawing.as_factors if grid.unit == "factor" else abbreviate)(bar.ax.yaxis)
    if not fitted.is_regression:
        label = printable(fitted.classes[grid.labels[grid.main_line]], 20)
        bar.set_label(f"towards {label}", size=8, parse_math=False)
    finish(ax, title, *(printable(column.name, 28) for column in grid.columns))
    ax.tick_params(labelsize=8, length=0)
