"""A network's tables as four flat arrays."""

from collections.abc import Mapping, Sequence

import numpy as np

from upstartnet.network.checks import require
from upstartnet.network.tables import Axis, Quantity, Table

_TABLE = np.dtype([("node", "<i8"), ("n_axes", "<i8")])
_AXIS = np.dtype([(name, "<i8") for name in ("column", "source", "other", "n_knots", "n_exact")])
ARRAYS = {"tables": _TABLE, "axes": _AXIS, "points": np.dtype("<f8"), "values": np.dtype("<f8")}


def tables_to_arrays(tables: Mapping[int, Sequence[Table]]) -> dict[str, np.ndarray]:
    listed = [(node, table) for node in sorted(tables) for table in tables[node]]
    axes = [axis for _, table in listed for axis in table.axes]
    described = [(*vars(a.quantity).values(), len(a.knots), len(a.exact)) for a in axes]
    return {
        "tables": np.array([(node, len(table.axes)) for node, table in listed], _TABLE),
        "axes": np.array(described, _AXIS),
        "points": np.concatenate([[], *(np.r_[a.knots, a.exact, a.shares] for a in axes)]),
        "values": np.concatenate([[], *(table.values.ravel() for _, table in listed)]),
    }


def tables_from_arrays(
    arrays: Mapping[str, np.ndarray], n_neurons: np.ndarray
) -> dict[int, tuple[Table, ...]]:
    """The inverse, for nodes with these numbers of neurons."""
    left = dict(arrays)

    def take(name: str, count: int) -> np.ndarray:
        require(0 <= count <= len(left[name]), f"the {name} of the tables end too soon")
        taken, left[name] = left[name][:count], left[name][count:]
        return taken

    def axis(column: int, source: int, other: int, n_knots: int, n_exact: int) -> Axis:
        sizes = n_knots, n_exact, n_knots + n_exact + 1
        return Axis(Quantity(column, source, other), *(take("points", size) for size in sizes))

    tables: dict[int, list[Table]] = {}
    for node, n_axes in take("tables", len(arrays["tables"])).tolist():
        require(0 <= node < len(n_neurons) and n_axes in (1, 2), "a table's place is impossible")
        axes = tuple(axis(*fields) for fields in take("axes", n_axes).tolist())
        shape = int(n_neurons[node]), *(each.n_slots for each in axes)
        values = take("values", int(np.prod(shape, dtype=object))).reshape(shape)
        tables.setdefault(node, []).append(Table(axes, values))
    require(not any(map(len, left.values())), "the tables have numbers to spare")
    return {node: tuple(own) for node, own in tables.items()}
