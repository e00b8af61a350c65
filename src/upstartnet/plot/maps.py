"""Decision regions over two columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from upstartnet.errors import InputError
from upstartnet.explain.diagram import FAINT, class_colour
from upstartnet.explain.names import find_column, level_name
from upstartnet.explain.profiles import by_importance
from upstartnet.explain.wording import printable
from upstartnet.fitted import Fitted, fitted_of
from upstartnet.plot.style import axes, finish, name_classes, on_axis
from upstartnet.table.schema import Column

_CELLS, _MOST_POINTS, _MOST_TICKS, _MOST_NAMED = 240, 1500, 20, 32


def regions(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    columns: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour the plane of two `columns`, by default the most important, by the class predicted.

    Other columns are held at their median or commonest level in `X`. A sample of its rows is drawn
    on top, coloured by `y`, or without it by their predictions.
    """
    fitted = fitted_of(model, "drawn")
    if fitted.is_regression:
        raise InputError("A regression has no classes to colour. Draw its effects or curves.")
    matrix = fitted.schema.encode(X)
    if not len(matrix):
        raise InputError("X has no rows, and the regions need some to hold other columns at.")
    pair = by_importance(fitted)[:2]
    if columns is not None:
        pair = [find_column(fitted.schema, column) for column in np.array(columns, object, ndmin=1)]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError("Decision regions need two different columns that the model reads.")
    across, up = (fitted.schema.columns[index] for index in pair)
    edges = [_edges(fitted.schema.columns[index], matrix[:, index]) for index in pair]
    said, confidence = _predict_plane(fitted, matrix, pair, edges)
    palette = to_rgba_array([*map(class_colour, range(len(fitted.classes))), FAINT])
    tint = (0.1 + 0.25 * confidence)[..., None]
    ax = axes(ax, 6.8, 4.6)
    shades = 1 - tint * (1 - palette[said, :3])
    ax.pcolormesh(on_axis(across, edges[0]), on_axis(up, edges[1]), shades, rasterized=True)

    rng = np.random.default_rng(0)
    rows = rng.permutation(len(matrix))[:_MOST_POINTS]
    labels = _point_labels(fitted, matrix, rows, y)
    points = [_points(fitted.schema.columns[index], matrix[rows, index], rng) for index in pair]
    size = 18 if len(rows) < 600 else 9
    ax.scatter(points[0], points[1], size, palette[labels], edgecolors="white", linewidths=0.4)
    for axis, column, ends in zip((ax.xaxis, ax.yaxis), (across, up), edges, strict=True):
        if column.kind == "category":
            codes = range(0, len(ends) - 1, 1 + len(ends) // _MOST_TICKS)
            axis.set_ticks(codes, [printable(level_name(column, code), 18) for code in codes])
    if across.kind == "date" or (across.kind == "category" and len(across.levels) > 4):
        ax.tick_params("x", labelrotation=30)
    named = np.union1d(said, labels[labels >= 0])[:_MOST_NAMED].tolist()
    keys = {label: Line2D([], [], marker="o", ls="", color=palette[label]) for label in named}
    name_classes(ax, fitted, keys)
    return finish(ax, "Decision regions", printable(across.name, 48), printable(up.name, 48))


def _edges(column: Column, cells: np.ndarray) -> np.ndarray:
    if column.kind == "category":
        return np.arange(len(column.levels) + 1 + (cells == len(column.levels)).any()) - 0.5
    low, high = np.nanmin(cells, initial=column.low), np.nanmax(cells, initial=column.high)
    margin = (high * 0.04 - low * 0.04) or max(abs(low) * 0.04, 0.5)
    return np.linspace(low - margin, high + margin, _CELLS + 1)


def _predict_plane(
    fitted: Fitted, matrix: np.ndarray, pair: list[int], edges: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The top class and its probability in each cell, a line of cells at a time."""
    cells, (across, up) = pd.DataFrame(matrix), (ends[:-1] / 2 + ends[1:] / 2 for ends in edges)
    commonest = cells.loc[:, fitted.schema.n_codes > 0].mode().min()
    line, tops = np.tile(commonest.combine_first(cells.median()), (len(across), 1)), []
    for height in up:
        line[:, pair[0]], line[:, pair[1]] = across, height
        probabilities = fitted.answers(line)
        tops.append((probabilities.argmax(axis=1), probabilities.max(axis=1)))
    return np.array([top[0] for top in tops]), np.array([top[1] for top in tops])


def _point_labels(fitted: Fitted, matrix: np.ndarray, rows: np.ndarray, y: Any) -> np.ndarray:
    """Class indices, with -1 for a label that the model does not know."""
    if y is None:
        return fitted.answers(matrix[rows]).argmax(axis=1)
    given = np.ravel(y)
    if len(given) != len(matrix):
        raise InputError(f"X has {len(matrix):,} rows, but y has {len(given):,} labels.")
    # A file's "1" may be the model's 1, so a label is also sought by its text.
    known = [pd.Index(fitted.classes.astype(kind), dtype=object) for kind in (object, str)]
    by_text = known[1].get_indexer(given[rows].astype(str))
    return np.maximum(known[0].get_indexer(given[rows].astype(object)), by_text)


def _points(column: Column, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if column.kind == "category":  # Rows of one level would otherwise hide each other.
        return cells + rng.uniform(-0.35, 0.35, len(cells))
    return on_axis(column, cells)
