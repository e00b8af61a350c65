"""Curves, levels and grids on axes. Plots and the report all draw them this way."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import Locator, LogLocator, MaxNLocator

from upstartnet.explain.curves import MISSING, Curve
from upstartnet.explain.diagram import FAINT, INK, RULE, class_colour, line_colours
from upstartnet.explain.shapes import Grid
from upstartnet.explain.wording import number, printable
from upstartnet.fitted import Fitted
from upstartnet.plot.style import finish, name_classes, on_axis

MOST_LINES = 6
_HISTOGRAM_BARS, _HISTOGRAM_HEIGHT, _HISTOGRAM_COLOUR = 24, 0.2, "#dfe4ea"
_BESIDE = 0.13  # The share of the range that each special code or gap adds to it.
_HEAT = LinearSegmentedColormap.from_list("heat", [class_colour(0), "#fafafa", class_colour(1)])


def unit_name(fitted: Fitted, curve: Curve) -> str:
    """What a curve's values are."""
    target = printable(fitted.target or "value", 32)
    if fitted.is_regression:
        change = "factor on" if fitted.has_log_link else "added to"
        return f"{change if curve.unit == 'score' else 'predicted'} {target}"
    own = printable(fitted.classes[curve.labels[0]], 32)
    if curve.unit == "score" and curve.rival is not None:
        return f"towards {own}, away from {printable(fitted.classes[curve.rival], 32)}"
    if curve.unit == "score":
        return "contribution to the score"
    if len(fitted.classes) > 2:
        return "chance"
    both = f"{target} = {own}"
    return f"chance of {both if fitted.target and len(both) <= 26 else f'“{own}”'}"


def draw_curve(ax: Axes, fitted: Fitted, curve: Curve, upright: bool = False) -> dict[int, Any]:
    """Lines over a histogram, or bars that lie flat unless `upright`. Returns keys by class."""
    colours = line_colours(curve.labels.tolist(), len(fitted.classes))
    across = not (len(curve.places) or upright)
    (ax.axvline if across else ax.axhline)(0, color=RULE, lw=1, visible=curve.unit != "prediction")
    if len(curve.places):
        handles = _draw_lines(ax, curve, colours)
    else:
        handles = _draw_bars(ax, curve, colours, upright)
    if curve.unit == "chance":
        in_percent(ax.xaxis if across else ax.yaxis)
        top = min(curve.values.max() * 1.18, 1.1 if across else 1.02) or 1
        (ax.set_xlim if across else ax.set_ylim)(0, top)
    elif curve.unit == "score" and fitted.has_log_link:
        as_factors(ax.xaxis if across else ax.yaxis)
    elif curve.unit == "prediction" and not across:
        low, high = curve.values.min(), curve.values.max()
        room = (high - low) or abs(high) or 1
        ax.set_ylim(low - 0.3 * room, high + 0.08 * room)
    needs_keys = len(fitted.classes) > 2 and curve.rival is None
    return dict(zip(curve.labels.tolist(), handles, strict=True)) if needs_keys else {}


def draw_alone(ax: Axes, fitted: Fitted, curve: Curve, title: str, above: bool = False) -> Axes:
    """With its axes named, and a legend beside or `above` it."""
    name_classes(ax, fitted, draw_curve(ax, fitted, curve), above)
    unit, name = unit_name(fitted, curve), printable(curve.column.name, 48)
    return finish(ax, title, *((name, unit) if len(curve.places) else (unit, "")))


def in_percent(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


class _RoundFactors(Locator):
    def __call__(self) -> Any:
        low, high = np.exp(np.clip(self.axis.get_view_interval(), -99, 99))  # type: ignore[union-attr]
        logarithmic = LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,))
        locator = logarithmic if high > 6 * low else MaxNLocator(5, steps=[1, 2, 5, 10])
        return np.log([tick for tick in locator.tick_values(low, high) if tick > 0])


def as_factors(axis: Axis) -> None:
    axis.set_major_locator(_RoundFactors())
    axis.set_major_formatter(lambda score, _: f"\N{MULTIPLICATION SIGN}{number(np.exp(score))}")


def _draw_lines(ax: Axes, curve: Curve, colours: list[str]) -> list[Any]:
    count, places = len(curve.places), on_axis(curve.column, curve.places)
    handles = [
        ax.plot(places, values[:count], color=colour, lw=2.2)[0]
        for colour, values in zip(colours, curve.values, strict=True)
    ]
    if len(handles) == 1 and curve.inherited is not None:
        ax.plot(
            places, curve.inherited[0, :count], color=FAINT, lw=1.2, ls="--", label="its parent"
        )
        ax.legend(edgecolor=RULE, fontsize=9)
    if curve.dots:
        spots, size = on_axis(curve.column, curve.dots[0]), 4 if len(curve.dots[0]) < 100 else 2
        for colour, values in zip(colours, curve.dots[1], strict=True):
            ax.plot(spots, values, ".", color=colour, ms=size, alpha=0.5, zorder=1)
    is_date = curve.column.kind == "date"
    low, high = date2num(places[[0, -1]]) if is_date else places[[0, -1]]
    reach = (high - low) or 1.0
    beside = high + reach * _BESIDE * (1.1 + np.arange(len(curve.names)))
    for colour, values in zip(colours, curve.values, strict=True) if curve.names else ():
        ax.plot(beside, values[count:], "o", color=colour)
    _draw_histogram(ax, curve, low, reach, beside)
    ax.set_xlim(low - 0.04 * reach, np.append(high - 0.04 * reach, beside)[-1] + 0.08 * reach)
    if is_date:
        locator = AutoDateLocator(minticks=2, maxticks=6)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        whole = bool((curve.places == np.round(curve.places)).all())
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
    if curve.names:
        ticks = ax.get_xticks()
        ax.set_xticks(ticks[(ticks >= low - 0.04 * reach) & (ticks <= high - 0.07 * reach)])
        names = ["missing" if name == MISSING else printable(name, 12) for name in curve.names]
        ax.set_xticks(beside, names, minor=True, rotation=90 if len(names) > 1 else 0)
        ax.axvline(high + 0.55 * _BESIDE * reach, color=RULE, lw=1, ls=":")
    return handles


def _draw_histogram(ax: Axes, curve: Curve, low: float, reach: float, beside: np.ndarray) -> None:
    """Each point's rows are spread over a stretch around it, unless they are very many."""
    own, others = np.split(curve.shares, [len(curve.places)])
    if not own.any():
        return
    spots = np.interp(curve.places[own > 0], curve.places[[0, -1]], (0, 1))
    heights, width = own[own > 0], 1 / _HISTOGRAM_BARS
    if len(spots) > 1 and (len(spots) > _HISTOGRAM_BARS or np.diff(spots).min() < width):
        edges = np.linspace(0, 1, _HISTOGRAM_BARS + 1)
        bounds = np.r_[-1e-9, spots[:-1] / 2 + spots[1:] / 2, 1 + 1e-9]
        room = np.where(heights > 0.15 * heights.sum(), 1e-9, 2 * width)
        starts, ends = np.maximum(bounds[:-1], spots - room), np.minimum(bounds[1:], spots + room)
        below = ((edges[1:-1, None] - starts) / (ends - starts + 1e-18)).clip(0, 1) @ heights
        heights = np.diff(below, prepend=0, append=heights.sum())
        spots = edges[:-1] + width / 2
    scale = _HISTOGRAM_HEIGHT / max(heights.max(), others.max(initial=0))
    ax.bar(
        np.append(low + reach * spots, beside),
        np.append(heights, others) * scale,
        0.92 * width * reach,
        color=_HISTOGRAM_COLOUR,
        transform=ax.get_xaxis_transform(),
        zorder=0,
    )


def _draw_bars(ax: Axes, curve: Curve, colours: list[str], upright: bool) -> list[Any]:
    width, places = 0.7 / len(colours), np.arange(len(curve.names))
    draw: Any = ax.bar if upright else ax.barh
    handles = [
        draw(places - 0.35 + width * (line + 0.5), curve.values[line], width, fc=colour)
        for line, colour in enumerate(colours)
    ]
    if curve.unit == "score" and len(handles) == 1:  # As in a map.
        for bar, value in zip(handles[0], curve.values[0], strict=True):
            bar.set_facecolor(class_colour(int(value > 0)))
    if upright:
        _name_ticks(ax, places, curve.names)
        return handles
    ax.set_yticks(places, [printable(name, 24) for name in curve.names])
    ax.set_ylim(len(places) - 0.4, -0.6)
    if len(handles) == 1 and curve.unit != "score":
        ax.bar_label(handles[0], list(map(curve.text, curve.values[0])), padding=3, color=INK)
        ax.margins(x=0.2)
    return handles


def _name_ticks(ax: Axes, places: np.ndarray, names: list[str]) -> None:
    names = [printable(name, 16) for name in names]
    is_crowded = (max(map(len, names)) + 1) * len(names) > 32
    slant: Any = {"rotation": 55, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(places, names, **slant)


def draw_grid(ax: Axes, grid: Grid, reach: float) -> Any:
    """A heat map whose strongest colours are at `reach`; the first of the pair runs across."""
    mesh = ax.pcolormesh(grid.values.T, cmap=_HEAT, vmin=-reach, vmax=reach, ec="face", lw=0.4)
    across, up = (np.arange(len(names)) + 0.5 for names in grid.names)
    ax.set_yticks(up, [printable(name, 12) for name in grid.names[1]])
    _name_ticks(ax, across, grid.names[0])
    return mesh
