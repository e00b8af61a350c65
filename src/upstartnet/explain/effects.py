"""The list of a model's effects."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from upstartnet.explain.centring import Key
from upstartnet.explain.importances import as_shares, term_gains, term_strengths
from upstartnet.explain.names import quantity_name, term_names
from upstartnet.explain.rules import all_of, rules_of
from upstartnet.fitted import Fitted
from upstartnet.network.effects import Effect, effects_of
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import CELL, DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Quantity
from upstartnet.network.terms import COLUMN, ONE, as_terms
from upstartnet.table.schema import Schema

OWN_CURVES = (
    "This model's file has no profiles, so these are the nodes' own curves, "
    "which other columns and nodes can outweigh."
)
_KINDS = {DIFFERENCE: "difference", RATIO: "ratio"}
_KINDS |= {HOUR: "hour", WEEKDAY: "weekday", MONTH: "month"}


class Listed(NamedTuple):
    network: int
    node: int
    name: str
    quantities: Key
    kind: str
    importance: float
    n_weights: int


def list_effects(fitted: Fitted) -> list[Listed]:
    """Every effect of the networks, the most important first."""
    owns = [effects_in(fitted, index) for index in range(len(fitted.networks))]
    shares = [as_shares(np.array([effect.importance for effect in own])) for own in owns]
    shares = as_shares(np.concatenate(list(map(np.multiply, shares, fitted.votes)))).tolist()
    listed = [e._replace(importance=share) for e, share in zip(chain(*owns), shares, strict=True)]
    return sorted(listed, key=lambda effect: -effect.importance)


def effect_frame(fitted: Fitted) -> pd.DataFrame:
    names = [column.name for column in fitted.schema.columns]

    def line(effect: Listed) -> tuple:
        columns = tuple(dict.fromkeys(names[c] for q in effect.quantities for c in q.columns))
        described = effect.name, columns, effect.kind, effect.importance, effect.n_weights
        return effect.network, effect.node, *described

    headings = ["network", "node", "effect", "columns", "kind", "importance", "weights"]
    frame = pd.DataFrame(map(line, list_effects(fitted)), columns=headings)
    if not fitted.effect_importances and any(each.cumulative for each in fitted.networks):
        frame.attrs["note"] = "The importances are estimated from the nodes' own weights."
    return frame if len(fitted.networks) > 1 else frame.drop(columns="network")


def effects_in(fitted: Fitted, index: int) -> list[Listed]:
    network, schema = fitted.networks[index], fitted.schema
    if not network.cumulative and _has_one_test_a_node(network):
        return _tests_in(network, index, fitted)
    sizes = (term_strengths if network.cumulative else term_gains)(network, fitted)
    listed = []
    for node, first in enumerate(network.nodes["first_term"].tolist()):
        layer = network.layer(node)
        reach = network.neurons_of(node)["rows"].sum() + 1e-300 if network.cumulative else 1
        for effect in effects_of(layer, network.cumulative):
            name, kind = _describe(effect, network, node, schema)
            n_weights = np.count_nonzero(layer.weights[:, effect.terms])
            n_weights += sum(table.n_weights for table in effect.tables)
            size = reach * sizes[first + effect.terms].sum()
            listed.append(Listed(index, node, name, effect.quantities, kind, size, int(n_weights)))
    if not network.cumulative:
        return listed
    stored = fitted.effect_importances
    measured = stored[index] if stored else _by_column_importance(listed, fitted.importances)
    return [each._replace(importance=size) for each, size in zip(listed, measured, strict=True)]


def _has_one_test_a_node(network: Network) -> bool:
    kinds = network.terms["kind"]
    is_test = (kinds[:, 0] > COLUMN) & (network.terms["slope"][:, 0] == 0) & (kinds[:, 1] == ONE)
    return network.nodes["n_terms"].max() <= 1 and bool(is_test.all())


def _tests_in(network: Network, index: int, fitted: Fitted) -> list[Listed]:
    """Spares a tree of many thousand nodes the reading of each."""
    nodes = np.flatnonzero(network.nodes["n_terms"])
    owners = np.repeat(np.arange(len(nodes)), network.nodes["n_neurons"][nodes])
    counts = np.bincount(owners, network.weights != 0, len(nodes)).astype(np.int64)
    arrays = nodes, network.terms["column"][:, 0], term_gains(network, fitted), counts
    fields = [each.tolist() for each in arrays]
    names = term_names(network.terms, fitted.schema)
    return [
        Listed(index, node, name, (Quantity(column),), "test", gain, count)
        for name, node, column, gain, count in zip(names, *fields, strict=True)
        if count
    ]


def _by_column_importance(listed: list[Listed], importances: np.ndarray) -> np.ndarray:
    """Without rows to measure on, each column's importance is shared among its effects."""
    sizes = np.zeros((len(listed), len(importances)))
    for own, effect in zip(sizes, listed, strict=True):
        columns = [column for quantity in effect.quantities for column in quantity.columns]
        own[columns] = (effect.importance + 1e-300) / len(columns)
    return sizes / sizes.sum(axis=0).clip(1e-300) @ importances


def _describe(effect: Effect, network: Network, node: int, schema: Schema) -> tuple[str, str]:
    """A name and a kind."""
    layer = network.layer(node)
    if not effect.is_test:
        name = " & ".join(quantity_name(quantity, schema) for quantity in effect.quantities)
        return name, _kind(effect, layer, schema)
    if layer.test is not None:
        return term_names(as_terms(layer.test), schema)[0], "test"
    rules = rules_of(network, node)
    if rules and len(rules[0].conditions) > 1:
        return all_of(rules[0].conditions, schema), "rule"
    return "; ".join(term_names(layer.terms[effect.terms], schema)), "test"


def _kind(effect: Effect, layer: Layer, schema: Schema) -> str:
    if len(effect.quantities) == 2:
        return "grid" if effect.tables else "product"
    quantity, kinds = effect.quantities[0], layer.terms["kind"][effect.terms].tolist()
    if quantity.source != CELL:
        return _KINDS[quantity.source]
    if schema.columns[quantity.column].kind == "category":
        return "levels"
    return "line" if not effect.tables and kinds == [[COLUMN, ONE]] else "curve"
