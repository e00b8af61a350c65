"""Decision regions over two columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from upstartnet.errors import InputError
from upstartnet.explain.diagram import FAINT, class_colour
from upstartnet.explain.names import find_column, level_name
from upstartnet.explain.wording import printable
from upstartnet.fitted import Fitted, fitted_of
from upstartnet.plot.style import axes, finish, legend, on_axis
from upstartnet.table.schema import Column

_CELLS = 240
_MOST_POINTS = 1500
_MOST_TICKS = 20
_MOST_NAMED = 32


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
    pair = _two_columns(fitted, columns)
    across, up = (fitted.schema.columns[index] for index in pair)
    edges = [_edges(fitted.schema.columns[index], matrix[:, index]) for index in pair]
    said, confidence = _predict_plane(fitted, _typical_row(fitted, matrix), pair, edges)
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
    _name_classes(ax, fitted, np.union1d(said, labels[labels >= 0]))
    return finish(ax, "Decision regions", printable(across.name, 48), printable(up.name, 48))


def _two_columns(fitted: Fitted, columns: Sequence[str | int] | None) -> list[int]:
    if columns is None:
        pair = sorted(fitted.schema.used, key=lambda index: -fitted.importances[index])[:2]
    else:
        given = [columns] if isinstance(columns, str | int) else columns
        pair = [find_column(fitted.schema, column) for column in given]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError("Decision regions need two different columns that the model reads.")
    return pair


def _edges(column: Column, cells: np.ndarray) -> np.ndarray:
    if column.kind == "category":
        return np.arange(len(column.levels) + 1 + (cells == len(column.levels)).any()) - 0.5
    low, high = np.nanmin(cells, initial=column.low), np.nanmax(cells, initial=column.high)
    margin = (high * 0.04 - low * 0.04) or max(abs(low) * 0.04, 0.5)
    return np.linspace(low - margin, high + margin, _CELLS + 1)


def _typical_row(fitted: Fitted, matrix: np.ndarray) -> np.ndarray:
    row = np.full(matrix.shape[1], np.nan)
    for index in fitted.schema.used:
        cells = matrix[~np.isnan(matrix[:, index]), index]
        if len(cells) and fitted.schema.columns[index].kind == "category":
            row[index] = np.bincount(cells.astype(np.int64)).argmax()
        elif len(cells):
            row[index] = np.median(cells)
    return row


def _predict_plane(
    fitted: Fitted, typical: np.ndarray, pair: list[int], edges: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The top class and its probability in each cell, a line of cells at a time."""
    across, up = (ends[:-1] / 2 + ends[1:] / 2 for ends in edges)
    line = np.tile(typical, (len(across), 1))
    line[:, pair[0]] = across
    said, confidence = [], []
    for height in up:
        line[:, pair[1]] = height
        probabilities = fitted.probabilities(line.copy())
        said.append(probabilities.argmax(axis=1))
        confidence.append(probabilities.max(axis=1))
    return np.array(said), np.array(confidence)


def _point_labels(fitted: Fitted, matrix: np.ndarray, rows: np.ndarray, y: Any) -> np.ndarray:
    """Class indices, with -1 for a label that the model does not know."""
    if y is None:
        return fitted.probabilities(matrix[rows]).argmax(axis=1)
    given = np.ravel(y)
    if len(given) != len(matrix):
        raise InputError(f"X has {len(matrix):,} rows, but y has {len(given):,} labels.")
    places = {label: place for place, label in enumerate(fitted.classes.tolist())}
    return np.array([places.get(label, -1) for label in given[rows].tolist()])


def _points(column: Column, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if column.kind == "category":  # Rows of one level would otherwise hide each other.
        return cells + rng.uniform(-0.35, 0.35, len(cells))
    return on_axis(column, cells)


def _name_classes(ax: Axes, fitted: Fitted, labels: np.ndarray) -> None:
    named = labels[:_MOST_NAMED].tolist()
    handles = [Line2D([], [], marker="o", ls="", color=class_colour(label)) for label in named]
    legend(ax, handles, [printable(fitted.classes[label], 24) for label in named])
