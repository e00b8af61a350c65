"""The axis and the shapes of each quantity: alone, and as one side of a grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.model.axis import CELL, Axis, Quantity
from upstartnet.model.routers import ABOVE, LEVEL, MISSING, Test
from upstartnet.training import config
from upstartnet.training.additive.allowed import AllowedEffects
from upstartnet.training.additive.effects import (
    CURVE,
    FLAG,
    LEVELS,
    LINE,
    VALUES,
    Part,
    PenalisedEffect,
)
from upstartnet.training.knots import HALF_RANGE, between, special_codes
from upstartnet.training.rows import TrainingTable

_LONGEST_LINE = 12  # In standard deviations.
_NARROWEST = 1e-290  # Of the gap between two knots, so that dividing by it is safe.
_MOST_COMMON_VALUES, _MOST_LEVEL_TERMS, _MOST_TESTED_LEVELS = 20_000, 64, 3


@dataclass(frozen=True, eq=False)
class GridSide:
    """One axis of a grid, with shapes that average 0. A grid's shapes are their products."""

    axis: Axis
    shapes: np.ndarray
    is_plain: np.ndarray  # For each shape: whether it is a line or a flag, and not a wave.
    amplitudes: np.ndarray  # Each shape's root mean square over the rows.

    @classmethod
    def of(cls, axis: Axis, shapes: np.ndarray, n_plain: int, counts: np.ndarray) -> "GridSide":
        shares = counts / counts.sum()
        shapes = shapes - shares @ shapes
        return cls(axis, shapes, np.arange(shapes.shape[1]) < n_plain, np.sqrt(shares @ shapes**2))


@dataclass(frozen=True, eq=False)
class LevelBasis:
    """A category. Each level that enough rows have gets a value, and the others share one."""

    quantity: Quantity
    counts: np.ndarray  # For each code, the last of which is any other level; then for a gap.
    allowed: AllowedEffects

    @classmethod
    def of(
        cls, quantity: Quantity, cells: np.ndarray, n_codes: int, allowed: AllowedEffects
    ) -> "LevelBasis":
        codes = np.nan_to_num(cells, nan=n_codes).astype(np.int64)
        return cls(quantity, np.bincount(codes, minlength=n_codes + 1), allowed)

    def _axis(self, levels: np.ndarray) -> tuple[Axis, np.ndarray]:
        """An axis that tells these levels apart, and the rows in each of its slots."""
        levels = np.sort(levels)
        others = self.counts[:-1].sum() - self.counts[levels].sum()
        counts = np.r_[others, self.counts[levels], self.counts[-1]]
        return Axis(self.quantity, np.zeros(1), levels.astype(float)), counts

    def _commonest(self, most: int) -> np.ndarray:
        levels = np.argsort(-self.counts[:-2], kind="stable")[:most]
        return levels[self.counts[levels] >= self.allowed.fewest_rows]

    def effects(self, n_outputs: int) -> list[PenalisedEffect]:
        allowed = self.allowed
        if np.count_nonzero(self.counts) < 2:
            return []
        levels = self._commonest(_MOST_LEVEL_TERMS if allowed.counts_terms else len(self.counts))
        is_monotone = self.quantity.column in allowed.constraints.signs
        has_every_level = is_monotone or (allowed.is_drawn and not allowed.counts_terms)
        axis, counts = self._axis(np.arange(len(self.counts) - 2) if has_every_level else levels)
        is_free = counts >= allowed.fewest_rows
        is_free[1:-1] = True
        slots = np.flatnonzero(is_free)
        if allowed.counts_terms:
            own = [(FLAG, slots[[i]]) for i in np.flatnonzero(slots)]
        else:
            own = [(LEVELS, slots)] if len(slots) else []
        return [PenalisedEffect.of((axis,), [], n_outputs, part) for part in own]

    def grid_side(self, n_knots: int) -> GridSide:
        axis, counts = self._axis(self._commonest(2 * n_knots))
        flags = np.eye(axis.n_slots)[:, counts >= self.allowed.fewest_rows]
        if np.count_nonzero(counts) == 2:  # One flag says all, and is scaled as a line is.
            flags = 2 * flags[:, :1]
        return GridSide.of(axis, flags, flags.shape[1], counts)

    def tests(self) -> list[Test]:
        """Those that a node may route by."""
        levels = self._commonest(min(_MOST_TESTED_LEVELS, int(np.count_nonzero(self.counts)) - 1))
        return [Test(self.quantity.column, LEVEL, float(code)) for code in levels]


@dataclass(frozen=True, eq=False)
class NumberBasis:
    """A number: a line, plus a random walk over its knots, plus values that stand apart."""

    quantity: Quantity
    values: np.ndarray  # The distinct ones, ascending, without special codes.
    counts: np.ndarray
    special: np.ndarray
    flag_counts: np.ndarray  # For each special code, and then for gaps.
    allowed: AllowedEffects

    @classmethod
    def of(cls, quantity: Quantity, cells: np.ndarray, allowed: AllowedEffects) -> "NumberBasis":
        ordered = np.sort(cells.clip(-HALF_RANGE, HALF_RANGE))
        ordered = ordered[: np.searchsorted(ordered, np.nan)]
        # 0.3 - 0.1 and 0.4 - 0.2 differ by rounding alone, and must not become two knots.
        rounding = 1e-9 * np.abs(ordered) if quantity.other >= 0 else 0.0
        starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > _NARROWEST + rounding)
        values, counts = ordered[starts], np.diff(starts, append=len(ordered))
        special = np.array(allowed.constraints.special.get(quantity.column, ()), float)
        if allowed.has_free_values(quantity) and quantity.source == CELL:
            is_usual = ~np.isin(values, special)
            special = np.union1d(special, special_codes(values[is_usual], counts[is_usual]))
        flag_counts = [
            *(counts[values == code].sum() for code in special),
            len(cells) - len(ordered),
        ]
        is_usual = ~np.isin(values, special)
        usual = values[is_usual], counts[is_usual]
        return cls(quantity, *usual, special, np.array(flag_counts), allowed)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """How many rows are at or below each value."""
        return np.cumsum(self.counts)

    @property
    def _most_knots(self) -> int:
        return int(np.clip(config.KNOT_DENSITY * self.counts.sum() ** 0.5, 8, config.MOST_KNOTS))

    @cached_property
    def knots(self) -> np.ndarray:
        """At quantiles, with some rows at or beyond every knot and between any two."""
        if len(self.values) < 2 or self.allowed.runs_on:
            return np.unique(self.values[[0, -1]]) if len(self.values) else np.zeros(1)
        ranks, n_rows = self._ranks, self._ranks[-1]
        fewest = min(self.allowed.fewest_rows, n_rows // 10 + 1)
        tail = max(fewest, config.END_SHARE * n_rows if len(ranks) > config.MOST_KNOTS else 0)
        first, last = np.searchsorted(ranks, [tail, n_rows - tail + 1])
        most = self._most_knots
        places = np.arange(first, last + 1)
        if len(places) > most:
            # A value that many rows share takes more knots than a rare one, but far from its share.
            reach = np.cumsum(np.sqrt(self.counts[places])) - np.sqrt(self.counts[places]) / 2
            even = np.linspace(0, 1, most)
            finer_at_ends = (even + (1 - np.cos(np.pi * even)) / 2) / 2
            wanted = reach[0] + finer_at_ends * (reach[-1] - reach[0])
            places = np.unique(np.rint(np.interp(wanted, reach, places)).astype(np.int64))
        kept = [first]
        for place in places[1:-1].tolist():
            if min(ranks[place] - ranks[kept[-1]], n_rows - tail - ranks[place] + 1) >= fewest:
                kept.append(place)
        return self.values[np.unique([*kept, last])]

    def _axis(self, knots: np.ndarray, common: np.ndarray) -> tuple[Axis, np.ndarray, np.ndarray]:
        """An axis, the rows in each of its slots, and flags for special codes and gaps."""
        axis = Axis(self.quantity, knots, np.union1d(self.special, common), self.allowed.runs_on)
        middles = knots[:-1] / 2 + knots[1:] / 2
        below = np.append(0, self._ranks)[np.searchsorted(self.values, middles, side="right")]
        counts = np.zeros(axis.n_slots)
        counts[: len(knots)] = np.diff(below, prepend=0, append=self.counts.sum())
        flagged = np.append(len(knots) + np.searchsorted(axis.codes, self.special), len(counts) - 1)
        counts[flagged] = self.flag_counts
        flagged = flagged[self.flag_counts >= self.allowed.fewest_rows]
        return axis, counts, (np.arange(len(counts))[:, None] == flagged).astype(float)

    def waves(self, axis: Axis, counts: np.ndarray) -> np.ndarray:
        """A line of unit variance, and then the waves of a random walk, the broadest first.

        They average 0 over the rows, and are 0 for gaps and special codes.
        """
        knots, n_knots = axis.knots, len(axis.knots)
        if n_knots < 2:
            return np.zeros((axis.n_slots, 0))
        line = (knots - knots[0]) / (knots[-1] - knots[0])
        # The walk's clock runs partly by rank, so that a long tail does not take all of its time.
        ticks = 1 + np.minimum(np.diff(line) * (n_knots - 1), 4)
        clock = np.append(0, np.cumsum(ticks) / ticks.sum())
        orders = np.arange(1, n_knots if n_knots > 2 else 1)
        waves = 2**0.5 * np.cos(np.pi * np.outer(clock, orders)) / orders**config.SMOOTHNESS
        at_knots, shares = np.column_stack([line, waves]), counts[:n_knots] / counts[:n_knots].sum()
        at_knots -= shares @ at_knots
        # A line that is steep only over a few far rows would let those rows set its slope.
        at_knots[:, 0] /= max(np.sqrt(shares @ at_knots[:, 0] ** 2), 1 / _LONGEST_LINE)
        at_codes = _on_curve(axis, at_knots) * ~np.isin(axis.codes, self.special)[:, None]
        return np.vstack([at_knots, at_codes, np.zeros(at_knots.shape[1])])

    def effects(self, n_outputs: int) -> list[PenalisedEffect]:
        if self.allowed.counts_terms:
            return self._terms(n_outputs)
        effect = self.curve(n_outputs, np.zeros(0), np.zeros(0))
        n_kinds = len(self.values) + np.count_nonzero(self.flag_counts)
        return [effect] if len(effect.parts) and n_kinds > 1 else []

    def curve(self, n_outputs: int, steps: np.ndarray, apart: np.ndarray) -> PenalisedEffect:
        """With a last weight for each of the `steps`, and then for each value `apart`."""
        axis, counts, flags = self._axis(self.knots, apart)
        waves = self.waves(axis, counts)
        parts = [Part(LINE, waves[:, :1]), Part(CURVE, waves[:, 1:])]
        parts += [Part(FLAG, flag[:, None]) for flag in flags.T]
        if self._is_free and self._has_few_values:  # These are knots, so they leave no cliff.
            common = np.isin(self.knots, self.values[self.counts >= config.COMMON_ROWS])
            parts.append(Part(VALUES, np.eye(axis.n_slots)[:, np.flatnonzero(common)]))
        if len(steps):
            axis, parts = self._with_steps(axis, parts, steps)
        own_slots = len(axis.knots) + np.flatnonzero(np.isin(axis.codes, apart))
        return PenalisedEffect.of((axis,), parts, n_outputs, (VALUES, own_slots))

    def _with_steps(
        self, smooth: Axis, parts: list[Part], steps: np.ndarray
    ) -> tuple[Axis, list[Part]]:
        axis = Axis(self.quantity, np.sort([*smooth.knots, *steps, *steps]), smooth.codes)
        to_knots = interpolation(Axis(self.quantity, smooth.knots), axis.knots)[:, :-1]
        n_knots = len(smooth.knots)
        parts = [
            Part(family, np.vstack([to_knots @ shapes[:n_knots], shapes[n_knots:]]))
            for family, shapes in parts
        ]
        is_ordinary = np.r_[np.ones(len(axis.knots)), ~np.isin(axis.codes, self.special), 0]
        for step in steps:
            is_above = np.r_[axis.knots, axis.codes, 0] > step
            is_above[np.searchsorted(axis.knots, step) + 1] = True
            share = self.counts[self.values > step].sum() / self.counts.sum()
            parts.append(Part(FLAG, (is_ordinary * (is_above - share))[:, None]))
        return axis, parts

    @property
    def may_have_detail(self) -> bool:
        """Whether it may have steps, and values that stand apart."""
        return self._is_free and not self._has_few_values

    @property
    def _is_free(self) -> bool:
        return self.allowed.has_free_values(self.quantity) and len(self.knots) > 3

    @property
    def _has_few_values(self) -> bool:
        return len(self.values) <= self._most_knots

    @cached_property
    def repeated(self) -> tuple[np.ndarray, np.ndarray]:
        """Values that might stand apart, and their rows. Even rare whole numbers may be codes."""
        fewest = config.COMMON_ROWS if (self.values % 1).any() else self.allowed.fewest_rows
        places = np.sort(np.argsort(-self.counts, kind="stable")[:_MOST_COMMON_VALUES])
        places = places[self.counts[places] >= fewest]
        return self.values[places], self.counts[places]

    def _terms(self, n_outputs: int) -> list[PenalisedEffect]:
        """One effect for each term that can be counted: a line, each half of it, and flags."""
        knots = self._some_knots(3)
        axis, counts, flags = self._axis(knots, np.zeros(0))
        ramps = np.zeros((len(knots), 0))
        if len(knots) > 1:
            ramps = (knots - knots[0])[:, None] / (knots[-1] - knots[0])
        if len(knots) > 2:
            ramps = np.column_stack([ramps, [0, 0.5, 0.5], [0, 0, 0.5]])
        shapes = np.vstack([ramps, _on_curve(axis, ramps), np.zeros(ramps.shape[1])])
        parts = [Part(CURVE if i else LINE, 4 * shapes[:, [i]]) for i in range(shapes.shape[1])]
        parts += [Part(FLAG, flag[:, None]) for flag in flags.T]
        if np.count_nonzero(counts) < 2:
            return []
        return [PenalisedEffect.of((axis,), [part], n_outputs) for part in parts]

    def _some_knots(self, most: int) -> np.ndarray:
        places = np.linspace(0, len(self.knots) - 1, min(most, len(self.knots)))
        return self.knots[np.rint(places).astype(np.int64)]

    def grid_side(self, n_knots: int) -> GridSide:
        knots = self.knots if len(self.knots) <= 1.5 * n_knots else self._some_knots(n_knots)
        axis, counts, flags = self._axis(knots, np.zeros(0))
        waves = self.waves(axis, counts)
        return GridSide.of(axis, np.hstack([flags, waves]), flags.shape[1] + 1, counts)

    def tests(self) -> list[Test]:
        """Those that a node may route by: at the quartiles, and for gaps."""
        column, values = self.quantity.column, self.values
        quartiles = np.array([0.25, 0.5, 0.75]) * self.counts.sum()
        places = np.searchsorted(self._ranks, quartiles).clip(max=len(values) - 2)
        places = np.unique(places[places >= 0])
        cuts = between(values[places], values[places + 1]).tolist()
        for_gaps = [Test(column, MISSING, gap_passes=True)] if self.flag_counts[-1] else []
        return [Test(column, ABOVE, cut) for cut in cuts] + for_gaps


ColumnBasis = LevelBasis | NumberBasis


def basis_of(
    quantity: Quantity, table: TrainingTable, rows: np.ndarray, allowed: AllowedEffects
) -> ColumnBasis:
    cells = quantity.read(table.matrix, rows)
    if n_codes := table.n_codes[quantity.column]:
        return LevelBasis.of(quantity, cells, n_codes, allowed)
    return NumberBasis.of(quantity, cells, allowed)


def interpolation(axis: Axis, points: np.ndarray) -> np.ndarray:
    """The matrix that takes a table's slots to its values at `points`."""
    slots, fractions = axis.locate(points)
    matrix = np.zeros((len(points), axis.n_slots + 1))
    matrix[np.arange(len(points)), slots] = 1 - fractions
    matrix[np.arange(len(points)), slots + 1] = fractions
    return matrix[:, :-1]


def _on_curve(axis: Axis, at_knots: np.ndarray) -> np.ndarray:
    """Where the codes of `axis` would be, if they lay on the curves through its knots."""
    curve = Axis(axis.quantity, axis.knots, runs_on=axis.runs_on)
    return interpolation(curve, axis.codes)[:, :-1] @ at_knots
