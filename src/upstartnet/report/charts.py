"""Matplotlib charts as SVG inside the page."""

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from upstartnet.explain.diagram import FAINT
from upstartnet.plot.drawing import in_percent
from upstartnet.plot.style import as_svg, finish

_INCHES = 4.1  # So wide that its text is still legible on a telephone.


def new_chart(height: float = 2.9, width: float = _INCHES) -> Axes:
    return Figure(figsize=(width, height), layout="constrained").subplots()


def share_chart(across: str, up: str, guide: tuple[float, float], width: float = _INCHES) -> Axes:
    """Axes from 0% to 100%, with a dashed line between the two heights of `guide`."""
    ax = new_chart(width=width)
    ax.plot([0, 1], guide, color=FAINT, lw=1, ls="--")
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    in_percent(ax.xaxis)
    in_percent(ax.yaxis)
    return finish(ax, "", across, up)


def inline(ax: Axes, description: str) -> Markup:
    return Markup(as_svg(ax.figure, description))
