"""Nodes as C tables: each lists its factors, and a neuron weighs products of two of them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from upstartnet.export.plan import Node, is_sloped
from upstartnet.network.lookups import Lookups
from upstartnet.network.terms import LEVEL

Tables = defaultdict[str, list[Any]]


def add_node(node: Node, factors: np.ndarray, tables: Tables) -> int:
    """Add all but the node's targets. Returns how many values it lists: 1, its ramps, its tests."""
    used = np.setdiff1d(np.append(node.pairs, node.test_factor), [0])
    ramps, tests = used[is_sloped(factors[used])], used[~is_sloped(factors[used])]
    for field in ("column", "low", "high", "origin", "slope", "gap"):
        tables[f"ramp_{field}"] += factors[field][ramps].tolist()
    for field in ("column", "origin", "gap"):
        tables[f"test_{field}"] += factors[field][tests].tolist()
    tables["test_level"] += (factors["kind"][tests] == LEVEL).tolist()
    places = {factor: place for place, factor in enumerate([0, *ramps, *tests])}
    tables["router"].append(places[node.test_factor])
    for own in node.weights:
        tables["weight"] += own[own != 0].tolist()
        for side, name in enumerate(("left", "right")):
            tables[name] += [places[factor] for factor in node.pairs[own != 0, side]]
        tables["first_weight"].append(len(tables["weight"]))
    for name, values in (("label", node.labels), ("bias", node.bias), ("lean", node.lean)):
        tables[name] += values.tolist()
    for name, counted in (("ramp", "ramp_gap"), ("test", "test_gap"), ("neuron", "label")):
        tables[f"first_{name}"].append(len(tables[counted]))
    return len(places)


def add_lookups(nodes: Sequence[Node], tables: Tables) -> int:
    """Add the curves, levels and grids of all nodes, and return the most axes in a node."""
    spans, axes, planes, points, values = Lookups.of(
        dict(enumerate(n.tables for n in nodes)), len(nodes)
    )
    tables["first_axis"], tables["first_plane"] = spans.T.tolist()
    tables["exact"] = []
    for axis in axes:
        own = points[axis["first_point"] :][: axis["n_knots"] + axis["n_exact"]].tolist()
        tables["knot"] += own[: axis["n_knots"]]
        tables["exact"] += [] if axis["by_code"] else own[axis["n_knots"] :]
        for name in ("knot", "exact"):
            tables[f"first_{name}"].append(len(tables[name]))
    for field in ("source", "column", "other", "n_exact"):
        tables[f"axis_{field}"] = axes[field].tolist()
    for field in planes.dtype.names or ():
        tables[f"plane_{field}"] = planes[field].tolist()
    tables["entry"] = [*values.tolist(), 0.0]
    return int(np.diff(spans[:, 0]).max())
