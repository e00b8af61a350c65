"""An effect of which only some values are to be fitted, and the shapes that those may take."""

from dataclasses import dataclass, replace

import numpy as np

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.training.additive.allowed import AllowedEffects
from upstartnet.training.additive.columns import GridSide, NumberBasis
from upstartnet.training.additive.effects import (
    BIAS,
    CURVE,
    FLAG,
    LEVELS,
    LINE,
    Part,
    PenalisedEffect,
)
from upstartnet.training.additive.fitting import NodeFitter
from upstartnet.training.additive.pairs import grid

_CONSTANT_VARIANCE = 1.0  # Of what an effect's blanks share, in the units of training.


@dataclass(frozen=True, eq=False, kw_only=True)
class PartlyFixed(PenalisedEffect):
    """Its table is `start`, and its weights move only the values that are blank."""

    start: np.ndarray  # (slots, outputs).
    is_blank: np.ndarray  # The same shape.

    @classmethod
    def around(
        cls, effect: PenalisedEffect, start: np.ndarray, is_blank: np.ndarray
    ) -> "PartlyFixed":
        shapes = effect.shapes * is_blank.any(axis=1, keepdims=True)
        return cls(**vars(replace(effect, shapes=shapes)), start=start, is_blank=is_blank)

    def table(self, weights: np.ndarray, squared: bool = False) -> np.ndarray:
        return self.is_blank * super().table(weights, squared) + (0 if squared else self.start)

    def by_weight(self, by_slot: np.ndarray, squared: bool = False) -> np.ndarray:
        return super().by_weight(self.is_blank * by_slot, squared)


@dataclass(frozen=True)
class Blanks:
    """It lays out the blanks of one node."""

    fitter: NodeFitter
    allowed: AllowedEffects
    subjects: set[tuple[Quantity, ...]]  # Of all the node's effects.
    has_blank_bias: bool

    def effect(self, effect: Effect, ties: np.ndarray) -> PartlyFixed:
        """`effect` has NaN for a blank, and slots with one number in `ties` share a value.

        A wholly blank curve or grid is smooth, as in any fit. Other blanks vary on their own.
        """
        values, ties = effect.values.reshape(ties.size, -1), ties.ravel()
        is_blank, n_knots = np.isnan(values), len(effect.axes[0].knots)
        nearest = tuple(self.fitter.located.nearest(effect.axes))
        counts = np.bincount(
            np.ravel_multi_index(nearest, effect.values.shape[:-1]), None, len(ties)
        )
        has_rows = np.bincount(ties, counts)[ties] >= self.allowed.fewest_rows
        is_apart = is_blank.any(axis=1) & has_rows
        parts, start = list[Part](), np.nan_to_num(values)
        if len(effect.axes) == 2 and is_blank.all():
            parts, is_apart = self._grid(effect.axes), np.zeros_like(is_apart)
        elif len(effect.axes) == 1 and self._is_number(effect.axes[0]):
            waves, is_special = self._waves(effect.axes[0], counts)
            parts = [
                Part(FLAG, _members(ties, [t])) for t in np.unique(ties[is_apart & is_special])
            ]
            is_apart &= ~is_special
            if is_blank[:n_knots].all():
                parts += [Part(LINE, waves[:, :1]), Part(CURVE, waves[:, 1:])]
                is_apart[:n_knots] = False
            else:
                start = _between_neighbours(effect.axes[0], values, is_special)
        is_tied = np.bincount(ties)[ties] > 1
        parts.append(Part(LEVELS, _members(ties, np.unique(ties[is_apart & is_tied]))))
        # Together, blanks may also make up for a fixed bias, or stand off from fixed values.
        is_level_set = self.has_blank_bias and is_blank[has_rows].all()
        constant = (has_rows | is_blank.all()) * (not is_level_set) * 1.0
        if len(effect.axes) == 1 and n_knots > 1 and is_blank[:n_knots].all():
            constant[:n_knots] = not is_level_set
        parts = [Part(family, _evened(shapes, ties)) for family, shapes in parts]
        parts.insert(0, Part(BIAS, constant[:, None]))
        apart = LEVELS, np.flatnonzero(is_apart & ~is_tied)
        penalised = PenalisedEffect.of(effect.axes, parts, values.shape[1], apart)
        penalised.variances[0] = _CONSTANT_VARIANCE
        return PartlyFixed.around(penalised, _evened(start, ties), is_blank)

    def _is_number(self, axis: Axis) -> bool:
        return not self.fitter.problem.table.n_codes[axis.quantity.column]

    def _waves(self, axis: Axis, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A number's smooth shapes, and a mark for the slots that stand outside its order."""
        table, rows = self.fitter.problem.table, self.fitter.sample.rows
        basis = NumberBasis.of(axis.quantity, axis.quantity.read(table.matrix, rows), self.allowed)
        is_special = np.r_[[False] * len(axis.knots), np.isin(axis.codes, basis.special), True]
        if len(axis.knots) == 2 and axis.knots[0] == axis.knots[1]:  # One step is a line by rank.
            axis = replace(axis, knots=np.array([0.0, 1.0]))
        return basis.waves(axis, counts + 1e-9), is_special

    def _grid(self, axes: tuple[Axis, ...]) -> list[Part]:
        """Pure shapes, and those of each column that has no effect of its own."""
        located, sides = self.fitter.located, []
        for axis, nearest in zip(axes, located.nearest(axes), strict=True):
            counts = np.bincount(nearest, minlength=axis.n_slots)
            waves, is_flag = np.zeros((axis.n_slots, 0)), np.ones(axis.n_slots, bool)
            if self._is_number(axis):
                waves, is_flag = self._waves(axis, counts)
            flagged = np.flatnonzero(is_flag & (counts >= self.allowed.fewest_rows))
            shapes = np.hstack([_members(np.arange(axis.n_slots), flagged), waves])
            sides.append(GridSide.of(axis, shapes, len(flagged) + 1, counts))
        first, second = sides
        pure = grid(
            located, self.fitter.sample.weights, (first, second), self.allowed.fewest_rows, 1
        )
        parts = [Part(f, pure.shapes[:, pure.parts == i]) for i, f in enumerate(pure.families)]
        if (first.axis.quantity,) not in self.subjects:
            parts.append(Part(CURVE, first.shapes.repeat(second.axis.n_slots, axis=0)))
        if (second.axis.quantity,) not in self.subjects:
            parts.append(Part(CURVE, np.tile(second.shapes, (first.axis.n_slots, 1))))
        return parts


def _members(ties: np.ndarray, chosen: np.ndarray | list[int]) -> np.ndarray:
    """A shape for each chosen tie, which is 1 in its slots."""
    return (ties[:, None] == np.asarray(chosen)) * 1.0


def _evened(by_slot: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """With the mean of each tie in all of its slots."""
    sums = np.zeros_like(by_slot)
    np.add.at(sums, ties, by_slot)
    return sums[ties] / np.bincount(ties)[ties, None]


def _between_neighbours(axis: Axis, values: np.ndarray, is_special: np.ndarray) -> np.ndarray:
    """`values` with each blank on the curve through the fixed knots, or else at 0."""
    places, start = np.concatenate([axis.knots, axis.codes, [0.0]]), np.nan_to_num(values)
    for output, at_knots in enumerate(values[: len(axis.knots)].T):
        if (is_fixed := ~np.isnan(at_knots)).any():
            moved = np.isnan(values[:, output]) & ~is_special
            start[moved, output] = np.interp(
                places[moved], axis.knots[is_fixed], at_knots[is_fixed]
            )
    return start
