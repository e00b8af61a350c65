"""An effect in training: a table that is a weighted sum of fixed shapes, under a Gaussian prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.kernels import FIRST_SLOT, lay_out
from upstartnet.training import config

# Parts of one family tend to have like variances.
BIAS, LINE, CURVE, FLAG, LEVELS, VALUES, PRODUCT, GRID = range(8)
_BIAS_VARIANCE = 1e4


class Part(NamedTuple):
    """Shapes whose weights share a prior variance."""

    family: int
    shapes: np.ndarray  # (slots, shapes).


@dataclass(frozen=True, eq=False)
class PenalisedEffect:
    """Its table is `shapes @ weights`, plus one further weight in each of `own_slots`.

    Those are the levels of a category, or a number's common values. They can be thousands, so
    they have no columns in `shapes`. They form the last part.
    """

    axes: tuple[Axis, ...]
    shapes: np.ndarray  # (slots, shapes), with a grid's slots flattened.
    own_slots: np.ndarray
    parts: np.ndarray  # For each weight.
    families: np.ndarray  # For each part.
    variances: np.ndarray  # For each part.
    weights: np.ndarray  # (weights, outputs).
    # The slope, by each slot, of the Lagrange terms that hold a column monotone.
    multipliers: np.ndarray | None = None
    price: float = 0.0  # The nats that it owes to luck, for being the best of many candidates.

    @classmethod
    def of(
        cls,
        axes: tuple[Axis, ...],
        parts: Sequence[Part],
        n_outputs: int,
        own: tuple[int, np.ndarray] | None = None,
    ) -> "PenalisedEffect":
        """An effect of 0. `own` has the family and the slots of a last part, if there is one."""
        n_slots = int(np.prod([axis.n_slots for axis in axes]))
        shapes = np.hstack([np.zeros((n_slots, 0)), *(part.shapes for part in parts)])
        own_family, own_slots = own or (LEVELS, np.zeros(0, np.int64))
        families = np.array([*(part.family for part in parts), own_family])
        sizes = np.array([*(part.shapes.shape[1] for part in parts), len(own_slots)])
        families, sizes = families[sizes > 0], sizes[sizes > 0]
        return cls(
            axes,
            shapes.astype(np.float32),
            own_slots,
            np.repeat(np.arange(len(sizes)), sizes),
            families,
            np.where(families == BIAS, _BIAS_VARIANCE, config.FIRST_VARIANCE),
            np.zeros((sizes.sum(), n_outputs)),
        )

    @classmethod
    def bias(cls, scores: np.ndarray, family: int = BIAS) -> "PenalisedEffect":
        """A node's bias is an effect too, with the same value in both slots of a blank axis.

        That of the family BIAS is all but free.
        """
        axis = Axis(Quantity(0), np.zeros(1))
        effect = cls.of((axis,), [Part(family, np.ones((2, 1)))], len(scores))
        return replace(effect, weights=scores[None].astype(float))

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        return tuple(axis.quantity for axis in self.axes)

    @property
    def is_pair(self) -> bool:
        return len(self.axes) == 2

    @cached_property
    def squared_shapes(self) -> np.ndarray:
        return np.square(self.shapes)

    def table(self, weights: np.ndarray, squared: bool = False) -> np.ndarray:
        """With shape `(slots, outputs)`."""
        shapes = self.squared_shapes if squared else self.shapes
        table = shapes @ weights[: shapes.shape[1]]
        if len(self.own_slots):
            table[self.own_slots] += weights[shapes.shape[1] :]
        return table

    def by_weight(self, by_slot: np.ndarray, squared: bool = False) -> np.ndarray:
        """The transpose of `table`: from derivatives by each slot to those by each weight."""
        of_shapes = (self.squared_shapes if squared else self.shapes).T @ by_slot
        return np.vstack([of_shapes, by_slot[self.own_slots]]) if len(self.own_slots) else of_shapes

    def columns(self, chosen: np.ndarray) -> np.ndarray:
        """The shapes of the `chosen` weights, which ascend, with those of own slots spelled out."""
        n_shapes = self.shapes.shape[1]
        of_shapes, own = chosen[chosen < n_shapes], chosen[chosen >= n_shapes] - n_shapes
        columns = np.zeros((len(self.shapes), len(chosen)), np.float32)
        columns[:, : len(of_shapes)] = self.shapes[:, of_shapes]
        columns[self.own_slots[own], np.arange(len(of_shapes), len(chosen))] = 1
        return columns


class EffectStack:
    """A node's effects, the bias first, with their weights in one array and slots in another."""

    def __init__(self, effects: Sequence[PenalisedEffect]) -> None:
        self.effects = tuple(effects)
        self.axes, self.layout, self.n_slots = lay_out([effect.axes for effect in effects])
        self.slot_spans = [
            slice(first, first + len(effect.shapes))
            for first, effect in zip(self.layout[:, FIRST_SLOT].tolist(), effects, strict=True)
        ]
        sizes = [len(effect.parts) for effect in effects]
        ends = np.cumsum(sizes).tolist()
        self.weight_spans = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        self.owners = np.repeat(np.arange(len(effects)), sizes)  # Each weight's effect.
        self.weights = np.concatenate([effect.weights for effect in effects])
        self.variances = np.concatenate([effect.variances[effect.parts] for effect in effects])

    def tables(self, weights: np.ndarray, squared: bool = False) -> np.ndarray:
        weights = weights.astype(np.float32)
        tables = np.zeros((self.n_slots, weights.shape[1]), np.float32)
        for effect, slots, span in zip(
            self.effects, self.slot_spans, self.weight_spans, strict=True
        ):
            tables[slots] = effect.table(weights[span], squared)
        return tables

    def by_weight(self, by_slot: np.ndarray, squared: bool = False) -> np.ndarray:
        by_slot, pairs = by_slot.astype(np.float32), zip(self.effects, self.slot_spans, strict=True)
        parts = [effect.by_weight(by_slot[slots], squared) for effect, slots in pairs]
        return np.concatenate(parts, dtype=float)

    def with_weights(self, weights: np.ndarray) -> list[PenalisedEffect]:
        pairs = zip(self.effects, self.weight_spans, strict=True)
        return [replace(effect, weights=weights[span]) for effect, span in pairs]
