"""An effect: all that one node says about one quantity, or about one pair."""

from dataclasses import dataclass

import numpy as np

from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import Quantity, Table
from upstartnet.network.terms import LEVEL, MISSING, ONE, STEP


@dataclass(frozen=True, eq=False)
class Effect:
    """Some of a layer's terms and tables or, if `is_test`, a test or rule that routes rows."""

    quantities: tuple[Quantity, ...]
    terms: np.ndarray  # Indices into the layer's terms; none for a cumulative node's test.
    tables: tuple[Table, ...] = ()
    is_test: bool = False

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(c for quantity in self.quantities for c in quantity.columns))


def effects_of(layer: Layer, cumulative: bool) -> list[Effect]:
    """A layer's effects. Its non-zero weights and its tables each belong to exactly one."""
    weighed = np.flatnonzero(layer.weights.any(axis=0))
    groups: dict[tuple[Quantity, ...], tuple[list[int], list[Table]]] = {}
    for term, factors in zip(weighed.tolist(), layer.terms[weighed], strict=True):
        columns = sorted(set(factors["column"][factors["kind"] != ONE].tolist()))
        groups.setdefault(tuple(map(Quantity, columns)), ([], []))[0].append(term)
    only_tests = bool(np.isin(layer.terms["kind"], (ONE, STEP, LEVEL, MISSING)).all())
    is_rule = np.count_nonzero(layer.weights.any(axis=1)) == 1 and only_tests
    if not cumulative and is_rule and (np.abs(layer.weights[layer.weights != 0]) == 1).all():
        return [Effect(tuple(q for key in groups for q in key), weighed, is_test=True)]
    for table in layer.tables:
        groups.setdefault(tuple(sorted(table.quantities)), ([], []))[1].append(table)
    effects = [
        Effect(key, np.array(terms, np.int64), tuple(tables), only_tests and not cumulative)
        for key, (terms, tables) in groups.items()
    ]
    if layer.test is not None:
        effects.append(Effect((Quantity(int(layer.test["column"][0])),), weighed[:0], is_test=True))
    return effects


def effects_by_node(network: Network) -> np.ndarray:
    """How many effects each node has."""
    counts = np.minimum(network.nodes["n_terms"], 1)  # Spares a large tree of tests the loop.
    plain = network.nodes["n_terms"].max() <= 1 and not network.cumulative
    for node in range(0 if plain else network.n_nodes):
        counts[node] = len(effects_of(network.layer(node), network.cumulative))
    return counts
