"""A regression's predictions beside the actual targets, as pricing teams read them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from upstartnet.errors import InputError
from upstartnet.explain.diagram import FAINT, INK, RULE, class_colour
from upstartnet.explain.wording import printable
from upstartnet.fitted import fitted_of
from upstartnet.plot.drawing import in_percent, name_ticks
from upstartnet.plot.style import axes, finish, legend
from upstartnet.scores import pricing
from upstartnet.scores.tested import Tested
from upstartnet.table.sources import as_table

_BAR_SHARE = 0.25  # Of the height, for the tallest bar of exposure.
_CURVE_POINTS = 500


def lift(model: Any, X: Any, y: Any, sample_weight: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw actual and expected rates for each tenth of exposure, from the lowest prediction."""
    return draw_tenths(axes(ax), pricing.lift(_tested(model, X, y, sample_weight)))


def double_lift(
    model: Any, X: Any, y: Any, against: Any, sample_weight: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw lift by the model's predictions over those in `against`, which has one for each row."""
    tested = _tested(model, X, y, sample_weight)
    present = pd.Series(_numbers(against, tested.rows))
    return draw_tenths(axes(ax), pricing.comparison(tested, present)["double_lift"])


def lorenz(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the share of the target against that of exposure, from the lowest prediction."""
    return draw_lorenz(axes(ax), _tested(model, X, y, sample_weight))


def actual_vs_expected(
    model: Any, X: Any, y: Any, column: Any, sample_weight: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw actual and expected rates over bars of exposure, by a column that need not be used."""
    tested, table = _tested(model, X, y, sample_weight), as_table(X, for_fitting=True)
    place = table.names.index(column) if column in table.names else column
    if not isinstance(place, int) or not 0 <= place < len(table.names):
        raise InputError(f"X has no column {column!r}. Give a name, or a position from 0.")
    lines = pricing.actual_and_expected(tested, pd.Series(table.cells(place)))
    return draw_groups(axes(ax), lines, printable(table.names[place], 60))


def _tested(model: Any, X: Any, y: Any, sample_weight: Any) -> Tested:
    fitted = fitted_of(model, "drawn")
    if not fitted.is_regression:
        raise InputError("This chart is for a regression, and the model predicts a class.")
    model.predict(X)  # It refuses a row whose exposure or offset cannot be used.
    matrix = fitted.schema.encode(X)
    weights = None if sample_weight is None else _numbers(sample_weight, matrix)
    return Tested.of(fitted, matrix, _numbers(y, matrix), weights)


def _numbers(given: Any, rows: np.ndarray) -> np.ndarray:
    check_consistent_length(given, rows)
    return column_or_1d(check_array(given, ensure_2d=False, dtype=float))


def _draw_rates(ax: Axes, lines: list[dict[str, Any]], line_style: str) -> None:
    styles: dict[str, dict[str, Any]] = {
        "actual": {"color": INK, "marker": "o", "ms": 4.5, "ls": "", "zorder": 3},
        "expected": {"color": class_colour(0), "marker": "_", "ms": 12, "mew": 2, "ls": line_style},
        "present": {"color": class_colour(1), "lw": 1.5, "ls": "--"},
    }
    names = [name for name in styles if name in lines[0]]
    drawn = [ax.plot([line[name] for line in lines], **styles[name])[0] for name in names]
    legend(ax, drawn, names, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, columnspacing=1)


def draw_tenths(ax: Axes, lines: list[dict[str, Any]]) -> Axes:
    _draw_rates(ax, lines, "-")
    ax.set_xticks(range(len(lines)), [str(line["tenth"]) for line in lines])
    order = "model / present" if "present" in lines[0] else "predicted rate"
    return finish(ax, "", f"tenth of exposure, by {order}", "rate")


def draw_groups(ax: Axes, lines: list[dict[str, Any]], name: str) -> Axes:
    _draw_rates(ax, lines, "")
    low, high = ax.get_ylim()
    ax.set_ylim(low - (high - low) * _BAR_SHARE / (1 - _BAR_SHARE), high)
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    exposures = np.array([line["exposure"] for line in lines])
    heights = _BAR_SHARE * exposures / exposures.max()
    ax.bar(range(len(lines)), heights, color=RULE, transform=ax.get_xaxis_transform())
    name_ticks(ax, np.arange(len(lines)), [line["group"] for line in lines], 20)
    return finish(ax, "", name, "rate")


def draw_lorenz(ax: Axes, tested: Tested) -> Axes:
    if (curve := pricing.lorenz_curve(tested)) is None:
        raise InputError("A Lorenz curve needs targets from 0 up, and some above 0.")
    shares = np.linspace(0, 1, _CURVE_POINTS)
    ax.plot([0, 1], [0, 1], color=FAINT, lw=1, ls="--")
    ax.plot(shares, np.interp(shares, *curve), color=class_colour(0), lw=2.2)
    in_percent(ax.xaxis)
    in_percent(ax.yaxis)
    return finish(ax, f"Gini {pricing.gini(tested):.3f}", "exposure, lowest rates first", "target")
