"""Nodes as C tables: each lists its factors and their products, and a neuron weighs that list."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from upstartnet.export.plan import Member, Node, is_sloped
from upstartnet.network.lookups import Lookups
from upstartnet.network.terms import FACTOR, LEVEL, ONE, STEP

Tables = defaultdict[str, list[Any]]

_UNIT, _BOUNDED, _LEVEL = range(3)  # The groups in which a node's factors are stored.


def clamped(factors: np.ndarray) -> np.ndarray:
    """Factors with `low` and `high` as bounds on the value `(x - origin) * slope`, not on `x`.

    Rounding keeps order, so the value is the model's to the last bit.
    """
    made, kinds = factors.astype(FACTOR), factors["kind"]
    with np.errstate(invalid="ignore"):
        ends = [(factors[end] - factors["origin"]) * factors["slope"] for end in ("low", "high")]
    made["low"] = np.where(is_sloped(factors), np.minimum(*ends), kinds == ONE)
    made["high"] = np.where(is_sloped(factors), np.maximum(*ends), 1.0)
    made["slope"][kinds == STEP] = np.inf
    made["gap"][kinds == ONE] = 1.0
    return made


def most_drift(member: Member, factors: np.ndarray) -> float:
    """How far apart two orders of adding can leave a score; `factors` are `clamped`."""
    reach = np.abs([factors[field] for field in ("low", "high", "gap")]).max(axis=0)
    paths = {-1: (0, 0.0)}  # The additions on the way to a node, and the most that they sum to.
    for index, node in enumerate(member.nodes):
        sizes = abs(node.weights) @ reach[node.pairs].prod(axis=1) + abs(node.bias) + abs(node.lean)
        sizes += sum(abs(table.values).max() for table in node.tables)
        count, size = paths[member.parents[index] if member.cumulative else -1]
        paths[index] = count + len(node.pairs) + len(node.tables) + 2, size + sizes.max()
    return float(np.max([count * size for count, size in paths.values()]) * np.finfo(float).eps)


def start_nodes(tables: Tables) -> None:
    for name in ("neuron", "factor", "product", "term", "weight"):
        tables[f"first_{name}"] = [0]
    tables["least"], tables["most"] = [0.0, 0.0], [1.0, 1.0]  # For all factors from 0 to 1.


def add_node(node: Node, factors: np.ndarray, tables: Tables) -> int:
    """Add all but the node's targets, and return how many values it lists."""
    # A factor's own place holds one term; a repeat of that term is a product with ONE.
    is_plain = np.zeros(len(node.pairs), bool)
    is_plain[np.unique(node.pairs, axis=0, return_index=True)[1]] = True
    is_plain &= node.pairs[:, 1] == 0
    products = node.pairs[~is_plain]
    used = np.union1d(node.pairs[is_plain, 0], products)
    used = np.union1d(used, [node.test_factor]) if node.test_factor else used
    slots = _add_factors(used, factors, tables)
    tables["test"].append(1 + slots[node.test_factor] if node.test_factor else 0)
    places = np.array([slots[left] for left in node.pairs[:, 0].tolist()], np.int64)
    places[~is_plain] = len(slots) + np.arange(len(products))
    weights = np.zeros((len(node.labels), len(slots) + len(products)))
    weights[:, places] = node.weights
    for side, name in enumerate(("left", "right")):
        tables[name] += [slots[factor] for factor in products[:, side].tolist()]
    for own in weights:
        tables["weight"] += own.tolist() if own.any() else []
        tables["first_weight"].append(len(tables["weight"]))
    tables["term"] += places.tolist()
    tables["label"] += node.labels.tolist()
    tables["bias"] += node.bias.tolist()
    tables["lean"] += node.lean.tolist()
    for name, counted in (("product", "left"), ("term", "term"), ("neuron", "label")):
        tables[f"first_{name}"].append(len(tables[counted]))
    return weights.shape[1]


def _add_factors(used: np.ndarray, factors: np.ndarray, tables: Tables) -> dict[int, int]:
    """Add one node's factors, and return the place of each among its values."""
    own = factors[used]
    is_unit = (own["low"] == 0) & (own["high"] == 1)
    groups = np.select([own["kind"] == LEVEL, is_unit], [_LEVEL, _UNIT], _BOUNDED)
    tables["first_bound"].append(len(tables["least"]))
    tables["least"] += own["low"][groups == _BOUNDED].tolist()
    tables["most"] += own["high"][groups == _BOUNDED].tolist()
    for group in (_UNIT, _BOUNDED, _LEVEL):
        for field in ("column", "origin", "slope", "gap"):
            tables[field] += own[field][groups == group].tolist()
        tables["first_factor"].append(len(tables["column"]))
    stored = used[np.argsort(groups, kind="stable")]
    return {factor: slot for slot, factor in enumerate(stored.tolist())}


def add_lookups(nodes: Sequence[Node], tables: Tables) -> int:
    """Add the curves, levels and grids of all nodes, and return the most axes in a node."""
    spans, axes, planes, points, values = Lookups.of(
        dict(enumerate(n.tables for n in nodes)), len(nodes)
    )
    tables["first_axis"], tables["first_plane"] = spans.T.tolist()
    tables["first_knot"], tables["first_exact"], tables["exact"] = [0], [0], []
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


def end_nodes(tables: Tables) -> None:
    """Factors are read in pairs, so their tables end with a spare pair."""
    for name in ("column", "origin", "slope", "least", "most"):
        tables[name] += [0] * 2
