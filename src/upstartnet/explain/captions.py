"""What a chart shows, in a sentence that is true of all its points, drawn or not."""

import numpy as np

from upstartnet.explain.curves import Curve, value_text
from upstartnet.explain.panels import ON_TOP, Grid
from upstartnet.explain.points import MISSING
from upstartnet.explain.units import class_name, score_name
from upstartnet.explain.wording import printable
from upstartnet.fitted import Fitted

_MOST_TIED = 3


def caption(fitted: Fitted, panel: Curve | Grid) -> str:
    label = panel.labels[panel.main_line]
    if panel.unit == "chance":
        subject = f"The chance of {class_name(fitted, label)}"
    elif panel.unit == "prediction":
        subject = f"The predicted {printable(fitted.target or 'value', 32)}"
    elif panel.unit == "factor":
        subject = f"Its factor on {score_name(fitted)}"
    else:
        subject = f"Its effect on {'the ' * bool(fitted.scale)}{score_name(fitted, label)}"
    if isinstance(panel, Grid):
        return f"This comes {ON_TOP}. {subject} is {_corners(panel)}."
    values = panel.values[panel.main_line]
    low, high = panel.text(values.min()), panel.text(values.max())
    if low == high:
        return f"{subject} is about {low} throughout."
    highest, lowest = _where(panel, high), _where(panel, low)
    return f"{subject} is highest {highest} ({high}) and lowest {lowest} ({low})."


def _where(curve: Curve, text: str) -> str:
    """All the points whose value is printed as `text`."""
    texts = np.array(list(map(curve.text, curve.values[curve.main_line])))
    tied = np.flatnonzero(texts == text)
    places, named = tied[tied < len(curve.places)], tied[tied >= len(curve.places)]
    names, told = [printable(name, 40) for name in curve.names], []
    for run in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1) if len(places) else ():
        first, last = names[run[0]], names[run[-1]]
        told.append(f"from {first} to {last}" if len(run) > 1 else f"at {first}")
    for point in named:
        name = "values " * int(point < curve.n_bands) + names[point]
        told.append("when it is missing" if name == MISSING else f"for {name}")
    if len(told) == 1:
        return told[0]
    rest = [f"{len(told) - _MOST_TIED:,} more"] * (len(told) > _MOST_TIED)
    *firsts, last = told[:_MOST_TIED] + rest
    return f"{', '.join(firsts)} and {last}, which tie"


def _corners(grid: Grid) -> str:
    values = grid.values[grid.main_line]
    told = []
    for word, cell in zip(("highest", "lowest"), map(tuple, grid.extremes), strict=True):
        sides = zip(grid.columns, grid.names, cell, strict=True)
        where = " with ".join(f"{printable(c.name, 32)} {printable(n[i], 32)}" for c, n, i in sides)
        told.append(f"{word} for {where} ({value_text(grid.unit, values[cell], values)})")
    return " and ".join(told)
