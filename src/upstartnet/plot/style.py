"""The look that all plots share."""

from difflib import get_close_matches
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

from upstartnet.errors import InputError
from upstartnet.explain.diagram import FAINT, INK, RULE
from upstartnet.table.schema import Column, Schema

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
    """Label and tidy `ax`, and keep users' text from being read as mathematics."""
    ax.set_title(title, loc="left", fontsize=11, color=INK)
    ax.set_xlabel(across, color=INK)
    ax.set_ylabel(up, color=INK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(RULE)
    ax.tick_params(which="both", color=RULE, labelcolor=FAINT, labelsize=9)
    for text in ax.findobj(Text):
        if "$" in text.get_text() and "\\mathdefault" not in text.get_text():
            text.set_parse_math(False)
            text.set_usetex(False)
        if not text.get_text().isascii():
            text.set_fontfamily([*text.get_fontfamily(), *_installed_fonts()])
    return ax


def legend(ax: Axes, handles: list, names: list[str], inside: bool = False) -> None:
    """Beside the plot, where it hides nothing, unless it is small enough to go `inside`."""
    made = ax.legend(
        handles,
        [""] * len(names),
        loc="best" if inside else "upper left",
        bbox_to_anchor=None if inside else (1.01, 1),
        frameon=inside,  # Or its key would pass for one of the marks around it.
        edgecolor=RULE,
        fontsize=9,
        ncols=1 + (len(names) - 1) // 16,
    )
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set_text(name)  # Given above, a name that starts with "_" would be dropped.


def find_column(schema: Schema, column: str | int) -> int:
    """The index of a column that the model reads, from its name or position."""
    names = [known.name for known in schema.columns]
    if str(column) in names:
        index = names.index(str(column))
    elif isinstance(column, int | np.integer) and -len(names) <= column < len(names):
        index = int(column) % len(names)
    else:
        near = get_close_matches(str(column), names, n=1)
        hint = f"Did you mean {near[0]!r}?" if near else "Give a name or a position from 0."
        raise InputError(f"The model has no column {column!r}. {hint}")
    if schema.columns[index].kind == "ignored":
        reason = schema.columns[index].reason
        raise InputError(f"The model leaves out the column {names[index]!r} ({reason}).")
    return index


def on_axis(column: Column, encoded: np.ndarray) -> np.ndarray:
    """Encoded values as matplotlib should place them."""
    return np.round(encoded * 1e6).astype("datetime64[us]") if column.kind == "date" else encoded


@cache
def _installed_fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _WIDER_FONTS if name in installed]
