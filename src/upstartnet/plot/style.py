"""The look that all plots share."""

import io
import re
import warnings
from functools import cache
from html import escape
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, ScalarFormatter

from upstartnet.explain.cells import moments
from upstartnet.explain.diagram import FAINT, INK, RULE
from upstartnet.explain.wording import printable
from upstartnet.fitted import Fitted
from upstartnet.table.schema import Column

# Matplotlib's own font has no Chinese, Japanese or Korean; these are the usual systems' fonts.
_WIDER_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Hiragino Sans", "PingFang SC"),
    *("Arial Unicode MS", "Yu Gothic", "Microsoft YaHei", "Malgun Gothic"),
)


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def finish(ax: Axes, title: str = "", across: str = "", up: str = "") -> Axes:
    ax.set_title(title, loc="left", fontsize=11, color=INK)
    ax.set_xlabel(across, color=INK)
    ax.set_ylabel(up, color=INK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(RULE)
    ax.tick_params(which="both", color=RULE, labelcolor=FAINT, labelsize=9)
    abbreviate(ax.xaxis)
    abbreviate(ax.yaxis)
    plain_texts(ax)
    return ax


def abbreviate(axis: Axis) -> None:
    """Write 250k and 1.5M, where matplotlib would put a power of ten in the corner."""
    ends = axis.get_view_interval()
    is_plain = isinstance(axis.get_major_formatter(), ScalarFormatter)
    if is_plain and np.ptp(ends) >= 2e4 and np.abs(ends).max() < 1e9:
        axis.set_major_formatter(EngFormatter(sep=""))


def plain_texts(artist: Artist) -> None:
    """Keep users' text from being read as mathematics, and find fonts for its letters."""
    for text in artist.findobj(Text):
        if "$" in text.get_text() and "\\mathdefault" not in text.get_text():
            text.set_parse_math(False)
            text.set_usetex(False)
        if not text.get_text().isascii():
            text.set_fontfamily([*text.get_fontfamily(), *_installed_fonts()])


def legend(owner: Any, handles: list, names: list[str], **place: Any) -> None:
    """On axes or a figure. Without a `place` it goes inside, where its keys need a frame."""
    made = owner.legend(
        handles, [""] * len(names), frameon=not place, edgecolor=RULE, fontsize=9, **place
    )
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set_text(name)  # Given above, a name that starts with "_" would be dropped.


def name_classes(owner: Any, fitted: Fitted, keys: dict[int, Any], above: bool = False) -> None:
    """A legend of any `keys` by class, beside or `above` the plot, where it hides nothing."""
    if not (names := [printable(fitted.classes[label], 24) for label in sorted(keys)]):
        return
    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "ncols": 1 + (len(names) - 1) // 16}
    if above:
        place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "handlelength": 1}
        place |= {"ncols": max(40 // (max(map(len, names)) + 4), 1), "columnspacing": 1}
    elif not isinstance(owner, Axes):
        place = {"loc": "outside right upper"}
    legend(owner, [keys[label] for label in sorted(keys)], names, **place)


def on_axis(column: Column, encoded: np.ndarray) -> np.ndarray:
    """Encoded values as matplotlib should place them."""
    return moments(encoded) if column.kind == "date" else encoded


def as_svg(figure: Any, description: str) -> str:
    """For a page: with its text as text, and a `description` for those who cannot see it."""
    text, blank = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": description}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        figure.savefig(text, format="svg", metadata=blank, transparent=True)
    svg = re.sub(r"<style.*?</style>", "", text.getvalue().partition("<svg")[2])
    svg = re.sub(r'<g id="\w+"', "<g", svg)
    return f'<svg role="img" aria-label="{escape(description)}"{svg}'


@cache
def _installed_fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _WIDER_FONTS if name in installed]
