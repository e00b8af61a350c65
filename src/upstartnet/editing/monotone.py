"""Refusing an edit under which some row's score could move against a declared sign."""

from collections.abc import Mapping

import numpy as np

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.network import Network
from upstartnet.table.schema import Schema
from upstartnet.training.additive.ordering import ordered_points
from upstartnet.training.options import Constraints

_ROUNDING = 1e-12


def require_monotone(
    network: Network,
    constraints: Constraints,
    schema: Schema,
    sources: Mapping[tuple[int, int], np.ndarray],
) -> None:
    """Over every stretch of a column, the least rises of the effects on a row's path must sum to
    the right sign. A stretch that meets a blank passes. `sources` has each value's line."""
    for column, sign in constraints.signs.items():
        read_by_node: list[list[tuple[Axis, np.ndarray, np.ndarray]]] = []
        for index, node in enumerate(network.nodes):
            read = list(read_by_node[network.wiring.parents[index]]) if index else []
            for place, effect in enumerate(node.effects):
                for side, axis in enumerate(effect.axes):
                    if axis.quantity == Quantity(column):
                        tables = effect.values, sources[index, place]
                        values, lines = (np.moveaxis(table, side, 0) for table in tables)
                        read.append((axis, values.reshape(axis.n_slots, -1), lines))
            read_by_node.append(read)
            if not read or min(node.consultants) >= 0:  # No row ends here.
                continue
            points = ordered_points([axis for axis, _, _ in read], constraints)
            steps = (np.diff(_at(axis, table, points), axis=0) for axis, table, _ in read)
            rises = np.array([(sign * by_other_slot).min(axis=1) for by_other_slot in steps])
            size = max(np.nan_to_num(np.abs(table)).max() for _, table, _ in read)
            for stretch in np.flatnonzero(rises.sum(axis=0) < -_ROUNDING * size):
                axis, _, lines = read[rises[:, stretch].argmin()]
                slots, fractions = axis.locate(points[stretch + 1 :][:1])
                line = lines[slots[0] + (fractions[0] > 0)].flat[0]
                raise line.fault(
                    f"this breaks the monotone sign of {schema.columns[column].name!r}. "
                    "Keep its values in their declared order, or leave some blank"
                )


def _at(axis: Axis, table: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A blank spoils only the points that it has a part in."""
    blanks = Effect((axis,), np.isnan(table) * 1.0).at(points)
    return np.where(blanks != 0, np.nan, Effect((axis,), np.nan_to_num(table)).at(points))
