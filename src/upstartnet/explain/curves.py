"""How an answer or a score moves with a column, ready to be drawn or told."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from upstartnet.explain.names import level_name
from upstartnet.explain.wording import chance, position, printable, quantity
from upstartnet.fitted import Fitted, Profile
from upstartnet.table.schema import Column

MISSING = "(missing)"


@dataclass(frozen=True)
class Curve:
    """Lines over some points: first places on a scale, then levels, special codes and the gap."""

    column: Column
    unit: Literal["chance", "prediction", "score"]
    labels: np.ndarray  # The class of each line.
    places: np.ndarray  # Ascending.
    names: list[str]  # Of the other points.
    values: np.ndarray  # (lines, points).
    shares: np.ndarray  # Of the rows, at or near each point; zeros if unknown.
    rival: int | None = None  # What a lone score is measured against; else it is the classes' mean.
    inherited: np.ndarray | None = None  # The part of a score that comes from the node's parent.
    dots: tuple[np.ndarray, np.ndarray] | None = None  # Places with values of their own, and those.
    n_hidden: int = 0  # Levels left out.

    @property
    def is_flat(self) -> bool:
        return not np.any(np.ptp(self.values, axis=1) > 1e-12 * np.abs(self.values).max(initial=0))

    def text(self, value: float) -> str:
        if self.unit == "score":
            return f"{value:+z.2f}" if 0.01 <= np.abs(self.values).max() < 1e3 else f"{value:+z.3g}"
        if self.unit == "chance":
            return chance(value, int(np.ptp(self.values) < 0.1))
        return quantity(value, np.ptp(self.values))

    def place_text(self, place: float) -> str:
        return position(self.column, place, 3)

    def leading(self, most_lines: int, most_levels: int | None) -> "Curve":
        """For the classes and levels that move most, a level's move being weighed by its rows."""
        weights = self.shares if self.shares.any() else np.ones(len(self.shares))
        sizes = np.abs(self.values - (self.values @ weights / weights.sum())[:, None])
        sizes = (sizes + 1e-9 * sizes.max(initial=0) + 1e-300) * np.sqrt(weights)
        lines, points = _largest(sizes.max(axis=1), most_lines), np.arange(len(weights))
        if not len(self.places):
            points = _largest(sizes[lines].max(axis=0), most_levels)
        kept = self.at(points, lines)
        return replace(kept, n_hidden=self.n_hidden + len(weights) - len(points))

    def ranked(self) -> "Curve":
        """With levels of text in falling order of a lone line."""
        if self.column.kind != "category" or self.column.holds != "text" or len(self.labels) > 1:
            return self
        return self.at(np.argsort(-self.values[0], kind="stable"), np.arange(1))

    def at(self, points: np.ndarray, lines: np.ndarray) -> "Curve":
        """For these lines, and for `points`, which include every place."""
        cut, first = np.ix_(lines, points), len(self.places)
        return replace(
            self,
            labels=self.labels[lines],
            names=[self.names[point - first] for point in points[first:]],
            values=self.values[cut],
            shares=self.shares[points],
            inherited=None if self.inherited is None else self.inherited[cut],
            dots=self.dots and (self.dots[0], self.dots[1][lines]),
        )


def _largest(sizes: np.ndarray, count: int | None) -> np.ndarray:
    return np.sort(np.argsort(-sizes, kind="stable")[:count])


def point_name(column: Column, value: float) -> str:
    if np.isnan(value):
        return MISSING
    if column.kind == "category":
        return printable(level_name(column, int(value)))
    return position(column, value, 6)


def n_places(column: Column, profile: Profile) -> int:
    """How many of the bands lie on the column's scale."""
    if column.kind == "category":
        return 0
    return int(np.sum(~np.isnan(profile.bands))) - profile.n_special


def profile_curve(fitted: Fitted, index: int, profile: Profile, stored: bool = True) -> Curve:
    """Of two classes, it is the positive one's."""
    column, values = fitted.schema.columns[index], profile.answers.T
    labels, count = np.arange(len(fitted.classes)), n_places(column, profile)
    if len(labels) == 2:
        labels, values = labels[[fitted.positive]], values[[fitted.positive % len(values)]]
    seen = np.count_nonzero([*column.shares, column.gaps]) if column.kind == "category" else 0
    if count <= 2:  # A line would suggest values between them.
        count = 0
    return Curve(
        column,
        "prediction" if fitted.is_regression else "chance",
        labels,
        profile.bands[:count],
        [point_name(column, band) for band in profile.bands[count:]],
        values,
        profile.rows / (profile.rows.sum() or 1),
        n_hidden=max(int(seen) - len(profile.bands), 0) if stored else 0,
    )
