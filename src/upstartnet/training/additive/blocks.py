"""Tables in training. A block's values are `basis @ weights`, under one prior for all weights."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network.kernels import locate
from upstartnet.network.tables import Axis
from upstartnet.training import config

LANES = 4
_CURVE_SHAPES, _GRID_SHAPES, _FINE_GRID_SHAPES = 40, 120, 480  # At most, in a basis.
_NONE = np.zeros(0, np.float32)


class Places(NamedTuple):
    """Where some rows fall in a block. An axis of levels has no fractions."""

    slots: np.ndarray
    outer: np.ndarray  # Fractions along a grid's first axis,
    inner: np.ndarray  # and along the last.
    stride: int = 0

    @classmethod
    def on(cls, axis: Axis, cells: np.ndarray) -> "Places":
        slots, fractions = np.empty(len(cells), np.int64), np.empty(len(cells))
        by_code = bool(np.array_equal(axis.exact, np.arange(len(axis.exact))))
        points = frozen(axis.knots), frozen(axis.exact)
        locate(np.array(cells), *points, by_code, slots, fractions)
        inner = fractions.astype(np.float32) if len(axis.knots) > 1 else _NONE
        return cls(slots.astype(np.uint32), _NONE, inner)

    def of(self, rows: slice) -> "Places":
        return Places(self.slots[rows], self.outer[rows], self.inner[rows], self.stride)

    def across(self, second: "Places", n_slots: int) -> "Places":
        """In the grid of this axis and a second, which has fractions if this has."""
        return Places(
            self.slots * np.uint32(n_slots) + second.slots, self.inner, second.inner, n_slots
        )


def padded(by_row: np.ndarray) -> np.ndarray:
    """`by_row` with zeros to fill its last vector of lanes; a single column needs none."""
    width = by_row.shape[1]
    if width == 1 or width % LANES == 0:
        return np.ascontiguousarray(by_row)
    wider = np.zeros((len(by_row), width - width % LANES + LANES), np.float32)
    wider[:, :width] = by_row
    return wider


@dataclass(frozen=True, eq=False)
class Block:
    family: int
    axes: tuple[Axis, ...]
    reads: tuple[int, ...]  # Each axis's quantity, by its place in the node.
    basis: np.ndarray | None = None  # (slots, weights); None if each slot is a weight.

    @cached_property
    def n_slots(self) -> int:
        return self.axes[0].n_slots * (self.axes[1].n_slots if len(self.axes) > 1 else 1)

    @property
    def size(self) -> int:
        return self.n_slots if self.basis is None else self.basis.shape[1]

    def values(self, weights: np.ndarray) -> np.ndarray:
        return weights if self.basis is None else self.basis @ weights

    def _table(self, width: int) -> np.ndarray:
        """With room for the slots that the last ones are mixed with, by a fraction of 0."""
        return np.zeros((self.n_slots + self.axes[-1].n_slots + 1, width), np.float32)

    def add_scores(self, places: Places, weights: np.ndarray, scores: np.ndarray) -> None:
        table = self._table(scores.shape[1])
        table[: self.n_slots, : weights.shape[1]] = self.values(weights)
        _transfer(*places, table, scores, True)

    def histogram(self, places: Places, by_row: np.ndarray) -> np.ndarray:
        """The sums of `padded` rows, for each slot."""
        table = self._table(by_row.shape[1])
        _transfer(*places, table, by_row, False)
        return table[: self.n_slots]

    def slopes(self, sums: np.ndarray) -> np.ndarray:
        return sums if self.basis is None else self.basis.T @ sums

    def curvatures(self, sums: np.ndarray) -> np.ndarray:
        """Each weight's own, from those of the slots, less what a bias would take up."""
        if self.basis is None:
            return sums
        shared = self.slopes(sums) ** 2 / (sums.sum(axis=0) + 1)
        return np.maximum((self.basis**2).T @ sums - shared, 0)

    def rotated(self, masses: np.ndarray) -> "Block":
        """The same prior, in weights that rows with these `masses` a slot tell apart."""
        if self.basis is None:
            return self
        masses = masses / max(masses.sum(), 1e-30)
        centred = self.basis - masses @ self.basis
        spreads, turn = np.linalg.eigh((centred.T * masses) @ centred)
        seen = spreads >= 1e-6 * spreads[-1]
        return replace(self, basis=(centred @ turn[:, seen]).astype(np.float32))


@cache
def _waves(n_knots: int, roughness: float) -> np.ndarray:
    """Cosines over the knots, each fainter than the last, with a total variance of 1."""
    orders = np.arange(1, n_knots)
    waves = (
        np.cos(np.pi * (np.arange(n_knots)[:, None] + 0.5) * orders / n_knots) / orders**roughness
    )
    return waves / np.sqrt((waves**2).sum() / n_knots)


def curve_basis(axis: Axis) -> np.ndarray:
    waves = _waves(len(axis.knots), config.SMOOTHNESS)[:, :_CURVE_SHAPES]
    return np.vstack([waves, np.zeros(waves.shape[1])]).astype(np.float32)


def grid_shapes(axis: Axis, masses: np.ndarray) -> np.ndarray:
    """The shapes along one axis of a grid, each centred so that the grid holds no main effect."""
    if len(axis.knots) == 1:
        shapes = np.eye(axis.n_slots)[:, masses > 0]
    else:
        waves = _waves(len(axis.knots), config.SMOOTHNESS)
        shapes = np.zeros((axis.n_slots, waves.shape[1] + int(masses[-1] > 0)))
        shapes[-1, -1] = masses[-1] > 0
        shapes[:-1, : waves.shape[1]] = waves
    return (shapes - masses @ shapes / masses.sum()).astype(np.float32)


def grid_basis(shapes: list[np.ndarray], masses: list[np.ndarray], is_fine: bool) -> np.ndarray:
    """The products of two axes' shapes that vary most over the rows."""
    first, second = (mass @ each**2 for mass, each in zip(masses, shapes, strict=True))
    most = _FINE_GRID_SHAPES if is_fine else _GRID_SHAPES
    strongest = np.argsort(-np.outer(first, second), axis=None, kind="stable")[:most]
    a, b = np.divmod(strongest, len(second))
    return (shapes[0][:, None, a] * shapes[1][None, :, b]).reshape(-1, len(a))


def _transfer(*arguments: object) -> None:
    from upstartnet.training.additive.transfer import transfer

    transfer(*arguments)
