"""Matplotlib charts as SVG inside the page."""

import io
import re
import warnings
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_INCHES = 4.1  # So wide that its text is still legible on a telephone.


def new_chart(height: float = 2.9) -> Axes:
    return Figure(figsize=(_INCHES, height), layout="constrained").subplots()


def inline(ax: Axes, description: str) -> Markup:
    """The chart, with its text as text, and a `description` for those who cannot see it."""
    text, figure = io.StringIO(), ax.figure
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": description}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        figure.savefig(text, format="svg", metadata=blank, transparent=True)  # type: ignore[union-attr]
    svg = text.getvalue().partition("<svg")[2]
    svg = re.sub(r'<g id="\w+"|<style.*?</style>', lambda found: "<g" * (found[0][1] == "g"), svg)
    return Markup('<svg role="img" aria-label="{}"').format(description) + Markup(svg)
