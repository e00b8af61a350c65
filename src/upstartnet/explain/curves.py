"""How an answer or a score moves with a column, ready to be drawn or told."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from upstartnet.explain.names import level_name
from upstartnet.explain.points import MISSING
from upstartnet.explain.units import ScoreUnit, factor_text, told_labels
from upstartnet.explain.wording import chance, grouped, position, printable, quantity
from upstartnet.fitted import Fitted, Profile
from upstartnet.table.schema import Column

Unit = Literal["chance", "prediction"] | ScoreUnit
MOST_LINES = 6


@dataclass(frozen=True)
class Curve:
    """Lines over some points: first places on a scale, then bands, levels, codes and the gap.

    Each array but `labels` and `places` ends in the dimension of the points.
    """

    column: Column
    unit: Unit
    labels: np.ndarray  # The class of each line.
    places: np.ndarray  # Ascending.
    names: list[str]  # Of all points.
    values: np.ndarray  # (lines, points).
    rows: np.ndarray  # In training, at or nearest to each point; zeros if unknown.
    lower: np.ndarray | None = None  # Two standard errors below `values`,
    upper: np.ndarray | None = None  # and above.
    weights: np.ndarray | None = None  # Of those rows, or their exposure.
    actual: np.ndarray | None = None  # Their mean target, like `values`; NaN without rows.
    expected: np.ndarray | None = None  # The mean of what the network answers for them.
    is_apart: np.ndarray | None = None  # A place with a value of its own, off the line.
    n_bands: int = 0  # So many of the first points are bands.
    n_hidden: int = 0  # Points left out.

    @property
    def heights(self) -> np.ndarray:
        return on_scale(self.unit, self.values)

    @property
    def main_line(self) -> int:
        """The one that moves most."""
        return int(self._moves().max(axis=1).argmax())

    @property
    def is_joined(self) -> np.ndarray:
        """Which points are places on the line."""
        is_place = np.arange(len(self.names)) < len(self.places)
        return is_place if self.is_apart is None else is_place & ~self.is_apart

    def text(self, value: float) -> str:
        return value_text(self.unit, value, self.values)

    def leading(self, most_levels: int = 14) -> "Curve":
        """For the classes and the levels that move most, and the highest and lowest of all."""
        moves = self._moves()
        lines = _largest(moves.max(axis=1), MOST_LINES)
        sizes = moves[lines].max(axis=0)
        main = self.values[self.main_line]
        sizes[[main.argmin(), main.argmax()]] = np.inf
        n_ordered = len(self.places) + self.n_bands
        levels = n_ordered + _largest(sizes[n_ordered:], most_levels)
        return self._at(np.append(np.arange(n_ordered), levels), lines).ranked()

    def ranked(self) -> "Curve":
        """With levels of text in falling order of a lone line."""
        if self.column.kind != "category" or self.column.holds != "text" or len(self.labels) > 1:
            return self
        return self._at(np.argsort(-self.values[0], kind="stable"), np.arange(1))

    def _at(self, points: np.ndarray, lines: np.ndarray) -> "Curve":
        """For these lines and points. Any places come first, in order."""
        cut: dict[str, Any] = {}
        for name in (field.name for field in fields(self) if field.name not in _NOT_BY_POINT):
            if isinstance(array := getattr(self, name), np.ndarray):
                cut[name] = array[points] if array.ndim == 1 else array[np.ix_(lines, points)]
        return replace(
            self,
            labels=self.labels[lines],
            places=self.places[points[points < len(self.places)]],
            names=[self.names[point] for point in points],
            n_hidden=self.n_hidden + len(self.names) - len(points),
            **cut,
        )

    def _moves(self) -> np.ndarray:
        """How far each point is from its line's mean, weighed by its rows."""
        weights = self.rows if self.rows.any() else np.ones(len(self.rows))
        sizes = np.abs(self.heights - (self.heights @ weights / weights.sum())[:, None])
        return (sizes + 1e-9 * sizes.max(initial=0) + 1e-300) * np.sqrt(weights)


_NOT_BY_POINT = "labels", "places"


def _largest(sizes: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-sizes, kind="stable")[:count])


def stretches(curve: Curve, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points of a line that count rows, and the edges of the stretch that each one counts."""
    points = np.flatnonzero(curve.is_joined)
    if not curve.rows[points].any():
        return points[:0], places[:0]
    first, last = np.flatnonzero(curve.rows[points])[[0, -1]]
    points = points[first : last + 1]
    middles = places[points[:-1]] / 2 + places[points[1:]] / 2
    return points, np.r_[places[0], middles, places[len(curve.places) - 1]]


def on_scale(unit: Unit, values: np.ndarray) -> np.ndarray:
    """On the scale on which they add up, and are drawn."""
    return np.log(values.clip(1e-300)) if unit == "factor" else values


def value_text(unit: Unit, value: float, among: np.ndarray) -> str:
    """With the digits that it takes to tell it from the others."""
    if unit == "points":
        return f"{value:+z,.0f}"
    if unit == "factor":
        return factor_text(value, 3)
    spread, largest = np.nanmax(among) - np.nanmin(among), np.nanmax(np.abs(among))
    if unit == "score":
        form = "+z,.0f" if 1e3 <= largest < 1e15 else "+z.3f" if 0.1 <= largest < 1e3 else "+z.3g"
        return format(value, form)
    if unit == "chance":
        return chance(value, int(spread < 0.1))
    # A profile's mean is of a sample, so its last digits say nothing.
    decimals = 2 - math.floor(math.log10(spread)) if 0 < spread < np.inf else 15
    return quantity(round(float(value), decimals), spread)


def shown_name(column: Column, name: str) -> str:
    """Numbers that differ little, such as postcodes, are names and get no separators."""
    is_amount = column.kind == "number" and column.low < 0.8 * column.high
    return grouped(name) if is_amount else printable(name)


def cell_name(column: Column, cell: float) -> str:
    if np.isnan(cell):
        return MISSING
    if column.kind == "category":
        return printable(level_name(column, int(cell)))
    if column.holds == "booleans":
        return str(bool(cell))
    return shown_name(column, position(column, cell, 5))


def profile_curve(fitted: Fitted, index: int, profile: Profile, stored: bool = True) -> Curve:
    """Of two classes, it is the positive one's."""
    column, labels = fitted.schema.columns[index], told_labels(fitted)
    n_places = int(np.sum(~np.isnan(profile.bands))) - profile.n_special
    if column.kind == "category" or n_places <= 2:  # A line would suggest values between them.
        n_places = 0
    n_seen = np.count_nonzero([*column.shares, column.gaps]) if column.kind == "category" else 0
    return Curve(
        column,
        "prediction" if fitted.is_regression else "chance",
        labels,
        profile.bands[:n_places],
        [cell_name(column, band) for band in profile.bands],
        profile.answers.T[labels % profile.answers.shape[1]],
        profile.rows,
        n_hidden=max(int(n_seen) - len(profile.bands), 0) if stored else 0,
    )
