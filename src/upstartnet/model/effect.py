"""An effect: all that one node says about one quantity, or about one pair, as one table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.model.axis import Axis, Quantity, mix


@dataclass(frozen=True, eq=False)
class Tally:
    """The node's training rows, each counted in the slot that is nearest to it.

    Each array begins with the dimensions of the slots. A file from an older release may lack
    all but `rows`.
    """

    rows: np.ndarray
    weights: np.ndarray | None = None  # Their total weight, times any exposure.
    # Weighted totals, for each output: of the target (1 for a row of the output's class),
    actual: np.ndarray | None = None
    expected: np.ndarray | None = None  # and of what the network answers.


@dataclass(frozen=True, eq=False)
class Effect:
    """What one or two axes add to each output's score.

    It averages 0 over the node's training rows, and a pair holds only what its two columns
    cannot do alone. A grid is mixed along its second axis first.
    """

    axes: tuple[Axis, ...]
    values: np.ndarray  # (slots, outputs), or (slots, slots, outputs).
    tally: Tally | None = None
    standard_errors: np.ndarray | None = None  # Of `values`.

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return tuple(axis.quantity for axis in self.axes)

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(c for quantity in self.quantities for c in quantity.columns))

    def scores(self, matrix: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """What it adds to these rows, with shape `(rows, outputs)`."""
        return self.at(*(axis.quantity.read(matrix, rows) for axis in self.axes))

    def at(self, *quantities: np.ndarray) -> np.ndarray:
        """What it adds where its axes' quantities have these values."""
        table = self._padded
        i, along_first = self.axes[0].locate(quantities[0])
        if len(self.axes) == 1:
            return mix(table[i], table[i + 1], along_first[:, None])
        j, along_second = self.axes[1].locate(quantities[1])
        low = mix(table[i, j], table[i, j + 1], along_second[:, None])
        high = mix(table[i + 1, j], table[i + 1, j + 1], along_second[:, None])
        return mix(low, high, along_first[:, None])

    @cached_property
    def _padded(self) -> np.ndarray:
        """The last slot is mixed, by a fraction of 0, with one that follows it."""
        return np.pad(self.values, [(0, 1)] * len(self.axes) + [(0, 0)])

    def nearest(self, matrix: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The slot in which each row is counted, as an index into the flattened slots."""
        slots = [axis.nearest(axis.quantity.read(matrix, rows)) for axis in self.axes]
        return np.ravel_multi_index(slots, self.values.shape[:-1])

    @cached_property
    def increments(self) -> np.ndarray:
        """`values` spelled along every axis by `Axis.increments`; a grid's terms are products."""
        spelled = self.axes[0].increments(self.values)
        if len(self.axes) == 2:
            spelled = self.axes[1].increments(spelled.swapaxes(0, 1)).swapaxes(0, 1)
        # What rounding leaves of a flat stretch is no weight.
        return np.where(np.abs(spelled) > 1e-12 * np.abs(self.values).max(), spelled, 0.0)

    @property
    def n_weights(self) -> int:
        return int(self._counted().sum())

    @property
    def n_terms(self) -> int:
        """A term counts once, however many outputs weigh it."""
        return int(self._counted().any(axis=-1).sum())

    def _counted(self) -> np.ndarray:
        """The non-zero increments, but for the constant and for gaps that training never saw."""
        counted = self.increments != 0
        counted[(0,) * len(self.axes)] = False
        for side in range(len(self.axes)):
            if self.tally is not None and not self.tally.rows.take(-1, axis=side).any():
                np.moveaxis(counted, side, 0)[-1] = False
        return counted
