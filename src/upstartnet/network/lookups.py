"""The tables of a network's nodes, as the flat arrays that the kernels read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network.tables import Axis, Table

AXIS = np.dtype(
    [
        (name, "<i8")
        for name in ("source", "column", "other", "first_point", "n_knots", "n_exact", "by_code")
    ]
)
# One neuron's values of one table. Its axes count from the node's first; a curve's second is -1.
PLANE = np.dtype([(name, "<i8") for name in ("neuron", "first", "second", "stride", "first_value")])


class Lookups(NamedTuple):
    spans: np.ndarray  # (nodes + 1, 2): each node's first axis and first plane.
    axes: np.ndarray
    planes: np.ndarray
    points: np.ndarray  # Each axis's knots, then its exact values.
    values: np.ndarray

    @classmethod
    def of(cls, tables: Mapping[int, Sequence[Table]], n_nodes: int) -> "Lookups":
        """Tables of one node share their equal axes, and a plane of zeros is left out."""
        sizes = np.zeros((n_nodes + 1, 2), np.int64)
        axes, planes, points, values, n_points, n_values = [], [], [np.zeros(0)], [], 0, 0
        for node in sorted(tables):
            places: dict[tuple, int] = {}
            for table in tables[node]:
                for axis in table.axes:
                    if _key(axis) not in places:
                        places[_key(axis)] = len(places)
                        axes.append(_record(axis, n_points))
                        points += [axis.knots, axis.exact]
                        n_points += axis.n_slots - 1
                first, second = [*(places[_key(axis)] for axis in table.axes), -1][:2]
                for neuron, own in enumerate(table.values):
                    if own.any():
                        planes.append((neuron, first, second, own.shape[-1], n_values))
                        values.append(own.ravel())
                        n_values += own.size
                        sizes[node + 1, 1] += 1
            sizes[node + 1, 0] = len(places)
        # The last slot is mixed, by a fraction of 0, with whatever follows it.
        values.append(np.zeros(max((plane[3] for plane in planes), default=0) + 1))
        flat = np.array(axes, AXIS), np.array(planes, PLANE), *map(np.concatenate, (points, values))
        return cls(*map(frozen, (sizes.cumsum(axis=0), *flat)))


def _key(axis: Axis) -> tuple:
    return axis.quantity, axis.knots.tobytes(), axis.exact.tobytes()


def _record(axis: Axis, first_point: int) -> tuple[int, ...]:
    read, n_exact = axis.quantity, len(axis.exact)
    by_code = np.array_equal(axis.exact, np.arange(n_exact))
    return read.source, read.column, read.other, first_point, len(axis.knots), n_exact, by_code
