"""Curves and levels on axes. Plots and the report all draw them this way."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import EngFormatter, Locator, LogLocator, MaxNLocator

from upstartnet.explain.curves import Curve, on_scale, stretches
from upstartnet.explain.diagram import FAINT, INK, RULE, line_colours
from upstartnet.explain.points import MISSING
from upstartnet.explain.units import class_name
from upstartnet.explain.wording import number, printable
from upstartnet.fitted import Fitted
from upstartnet.plot.style import finish, name_classes, on_axis

_ROWS_COLOUR = "#d5dce4"
_BESIDE = 0.13  # The share of the range that each special code or gap adds to it.
_CROWDED = 0.15  # If nine rows in ten lie within this share of the range, it is stretched.


def unit_name(fitted: Fitted, curve: Curve) -> str:
    """What a curve's values are."""
    if fitted.is_regression:
        words = {"factor": "factor on", "score": "added to"}.get(curve.unit, "predicted")
        return f"{words} {printable(fitted.target or 'the value', 20)}"
    if curve.unit == "points":
        return "points"
    if len(fitted.classes) != 2:
        return "chance" if curve.unit == "chance" else "added to the score"
    name = class_name(fitted, fitted.positive)
    name = name if len(name) <= 20 else f"“{printable(fitted.classes[fitted.positive], 16)}”"
    return f"{'chance of' if curve.unit == 'chance' else 'towards'} {name}"


def draw_alone(ax: Axes, fitted: Fitted, curve: Curve, title: str, above: bool = False) -> Axes:
    """With its axes named, and a legend beside or `above` it. Levels lie flat."""
    colours = line_colours(curve.labels.tolist(), len(fitted.classes))
    unit = unit_name(fitted, curve)
    if len(curve.places):
        spots, note = lay_out(ax, curve)
        handles = draw_values(ax, curve, spots, colours)
        draw_rows(ax, curve, spots, 0.2)
        labels = f"{printable(curve.column.name, 48)} {note}".strip(), unit
    else:
        handles, labels = _draw_flat(ax, curve, colours), (unit, "")
    name_classes(ax, fitted, class_keys(fitted, curve, handles), above)
    return finish(ax, title, *labels)


def class_keys(fitted: Fitted, curve: Curve, handles: list[Any]) -> dict[int, Any]:
    keys = dict(zip(curve.labels.tolist(), handles, strict=True))
    return keys if len(fitted.classes) > 2 else {}


def lay_out(ax: Axes, curve: Curve) -> tuple[np.ndarray, str]:
    """Set up the horizontal axis. Returns where each point goes, and a note on the scale."""
    n_places = len(curve.places)
    if not n_places:
        spots = np.arange(len(curve.names))
        name_ticks(ax, spots, [_lower_edge(name) for name in curve.names])
        ax.set_xlim(-0.6, max(len(spots), 1) - 0.4)
        return spots, ""
    is_date = curve.column.kind == "date"
    places = date2num(on_axis(curve.column, curve.places)) if is_date else curve.places
    low, high, note = places[0], places[-1], ""
    reach = (high - low) or 1.0
    beside = high + reach * _BESIDE * (1.1 + np.arange(len(curve.names) - n_places))
    shares = np.cumsum(curve.rows[:n_places]) / (curve.rows[:n_places].sum() or 1)
    middle = places[np.searchsorted(shares, [0.05, 0.95]).clip(max=n_places - 1)]
    distinct, firsts = np.unique(places, return_index=True)
    if is_date:
        locator = AutoDateLocator(minticks=2, maxticks=6)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    elif curve.names[0].isalpha():  # Weekdays or months.
        name_ticks(ax, places, curve.names[:n_places])
    elif shares.any() and len(distinct) > 3 and np.ptp(middle) < _CROWDED * reach:
        given = np.r_[low - 99 * reach, distinct, high + 99 * reach]
        drawn = np.r_[given[0], np.linspace(low, high, len(distinct)), given[-1]]
        maps = (lambda x: np.interp(x, given, drawn)), (lambda x: np.interp(x, drawn, given))
        ax.set_xscale("function", functions=maps)
        ticks = firsts[np.unique(np.linspace(0, len(firsts) - 1, 4).round().astype(int))]
        ax.set_xticks(places[ticks], [_short(places[tick]) for tick in ticks])
        note = "(uneven scale)"
    else:
        is_whole = bool((places == np.round(places)).all())
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=is_whole))
    ax.set_xlim(low - 0.04 * reach, np.append(high - 0.04 * reach, beside)[-1] + 0.08 * reach)
    if len(beside):
        ticks = ax.get_xticks()
        if not note and not curve.names[0].isalpha():
            ax.set_xticks(ticks[(ticks >= low - 0.04 * reach) & (ticks <= high - 0.07 * reach)])
        names = ["missing" if n == MISSING else printable(n, 12) for n in curve.names[n_places:]]
        ax.set_xticks(beside, names, minor=True, rotation=90 if len(names) > 1 or note else 0)
    return np.append(places, beside), note


def _short(value: float) -> str:
    return EngFormatter(sep="")(float(f"{value:.3g}")) if abs(value) >= 1e4 else number(value)


def _lower_edge(band: str) -> str:
    """A band needs no upper edge beside the next one."""
    return band.partition(", up to ")[0] if band.startswith("over ") else band


def draw_values(ax: Axes, curve: Curve, spots: np.ndarray, colours: list[str]) -> list[Any]:
    """A line through places, stairs over bands, and bars for levels; each with its error band."""
    n_places, n_bands, handles = len(curve.places), curve.n_bands, []
    others = ~curve.is_joined & (np.arange(len(spots)) >= n_bands)
    ends = [on_scale(curve.unit, end) for end in (curve.lower, curve.upper) if end is not None]
    for line, (colour, heights) in enumerate(zip(colours, curve.heights, strict=True)):
        xs, points = spots[curve.is_joined], np.flatnonzero(curve.is_joined)
        if n_bands:
            points = np.arange(n_bands).repeat(2)
            xs = points + np.tile([-0.5, 0.5], n_bands)
        handles += ax.plot(xs, heights[points], color=colour, lw=2.2)
        if ends and len(points):
            ax.fill_between(xs, *(end[line, points] for end in ends), fc=colour, alpha=0.2, lw=0)
        xs, width = spots[others], 0.7 / len(colours)
        if n_places or n_bands:
            ax.plot(xs, heights[others], "o", color=colour, ms=5 if len(xs) < 12 else 2.5)
        else:
            xs = xs - 0.35 + width * (line + 0.5)
            ax.bar(xs, heights, width, color=colour, alpha=0.75)
        if ends:
            ax.vlines(xs, *(end[line, others] for end in ends), color=INK, lw=0.7, zorder=1.5)
    _scale(ax.yaxis, curve)
    if curve.unit == "chance":
        ax.set_ylim(0, min(curve.values.max() * 1.18, 1.02) or 1)
    elif curve.unit == "prediction":
        low, high = curve.values.min(), curve.values.max()
        room = (high - low) or abs(high) or 1
        ax.set_ylim(low - 0.3 * room, high + 0.08 * room)
    else:
        ax.axhline(0, color=RULE, lw=1, zorder=0)
    return handles


def draw_rows(ax: Axes, curve: Curve, spots: np.ndarray, height: float) -> None:
    """A grey bar for each point. On a line, it spans the values whose rows it counts."""
    tops = height * curve.rows / (curve.rows.max() or 1)
    style: Any = {"color": _ROWS_COLOUR, "zorder": 0, "transform": ax.get_xaxis_transform()}
    points, edges = stretches(curve, spots)
    if len(points):
        ax.bar(edges[:-1], tops[points], np.diff(edges), align="edge", ec="white", lw=0.5, **style)
    others = ~curve.is_joined
    ax.vlines(spots[others], 0, tops[others], lw=np.clip(130 / len(spots), 1, 14), **style)


def _draw_flat(ax: Axes, curve: Curve, colours: list[str]) -> list[Any]:
    width, spots = 0.7 / len(colours), np.arange(len(curve.names))
    handles = [
        ax.barh(spots - 0.35 + width * (line + 0.5), curve.heights[line], width, fc=colour)
        for line, colour in enumerate(colours)
    ]
    ax.set_yticks(spots, [printable(name, 24) for name in curve.names])
    ax.set_ylim(len(spots) - 0.4, -0.6)
    ax.axvline(0, color=FAINT, lw=0.8)
    _scale(ax.xaxis, curve)
    if len(handles) == 1:
        ax.bar_label(handles[0], list(map(curve.text, curve.values[0])), padding=3, color=INK)
        ax.margins(x=0.25)
    return handles


def _scale(axis: Axis, curve: Curve) -> None:
    if curve.unit in ("chance", "factor"):
        (in_percent if curve.unit == "chance" else as_factors)(axis)


def name_ticks(ax: Axes, places: np.ndarray, names: list[str], longest: int = 16) -> None:
    names = [printable(name, longest) for name in names]
    n_spots = 1 + np.ptp(places) / np.diff(places).min() if len(names) > 1 else 1
    is_crowded = (max(map(len, names), default=0) + 1) * n_spots > 32
    slant: Any = {"rotation": 55, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(places, names, **slant)


def in_percent(axis: Axis, n_ticks: int = 5) -> None:
    axis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


class _RoundFactors(Locator):
    def __call__(self) -> Any:
        low, high = np.exp(np.clip(self.axis.get_view_interval(), -99, 99))  # type: ignore[union-attr]
        logarithmic = LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,))
        locator = logarithmic if high > 6 * low else MaxNLocator(6, steps=[1, 2, 2.5, 5, 10])
        return np.log([tick for tick in locator.tick_values(low, high) if tick > 0])


def as_factors(axis: Axis) -> None:
    """For an axis of logarithms."""
    axis.set_major_locator(_RoundFactors())
    axis.set_major_formatter(lambda score, _: f"\N{MULTIPLICATION SIGN}{number(np.exp(score))}")
