"""The list of a model's effects."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.explain.importance import as_shares, input_strengths, node_gains
from upstartnet.explain.names import quantity_name, role_of
from upstartnet.explain.rules import Condition, all_of, conditions_of, input_test
from upstartnet.fitted import Fitted
from upstartnet.model.axis import CELL, DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY
from upstartnet.model.effect import Effect
from upstartnet.model.layers import NUMBER, LayerNetwork
from upstartnet.model.network import Network
from upstartnet.model.routers import Test
from upstartnet.model.tree import Tree

_KINDS = {DIFFERENCE: "difference", RATIO: "ratio", HOUR: "hour", WEEKDAY: "weekday"}
_KINDS |= {MONTH: "month"}


@dataclass(frozen=True)
class Listed:
    """One effect of a model. It is described only on demand, since a committee has very many."""

    fitted: Fitted = field(repr=False)
    network: int
    node: int
    # A table, a router's test, a column that a layer weighs, or None for the rule of a tree's node.
    subject: Effect | Test | int | None
    importance: float

    @property
    def name(self) -> str:
        return self.description[0]

    @property
    def kind(self) -> str:
        return self.description[1]

    @property
    def columns(self) -> tuple[int, ...]:
        return self.description[2]

    @property
    def where(self) -> str:
        """Its node; empty if the model has no other."""
        networks = self.fitted.networks
        if len(networks) > 1:
            return f"node {self.node} of network {self.network}"
        return f"node {self.node}" * (networks[0].wiring.n_nodes > 1)

    @cached_property
    def description(self) -> tuple[str, str, tuple[int, ...], int]:
        """Its name, kind, columns and number of weights."""
        network, subject = self.fitted.networks[self.network], self.subject
        schema = self.fitted.schema
        if isinstance(subject, Effect):
            name = " & ".join(quantity_name(quantity, schema) for quantity in subject.quantities)
            return name, _kind(self.fitted, subject), subject.columns, subject.n_weights
        if isinstance(subject, Test):
            return Condition.of(subject).text(schema), "test", (subject.column,), 0
        if isinstance(network, Tree):
            conditions = conditions_of(network, self.node)
            columns = tuple(dict.fromkeys(condition.column for condition in conditions))
            n_tests = sum(len(condition.tests) for condition in conditions)
            kind = "rule" if len(conditions) > 1 else "test"
            return all_of(conditions, schema), kind, columns, n_tests
        assert isinstance(network, LayerNetwork)
        assert subject is not None
        layer, column = network.layers[self.node], schema.columns[subject]
        weighed = (layer.inputs["column"] == subject) & layer.weights.any(axis=0)
        name, kind = column.name, "levels" if column.kind == "category" else "line"
        has_one_each = (np.count_nonzero(layer.weights, axis=1) <= 1).all()
        if has_one_each and (layer.inputs["kind"][weighed] != NUMBER).all():
            tests = (Condition((input_test(record),)) for record in layer.inputs[weighed])
            name, kind = "; ".join(test.text(schema) for test in tests), "test"
        return name, kind, (subject,), int(np.count_nonzero(layer.weights[:, weighed]))


def _kind(fitted: Fitted, effect: Effect) -> str:
    quantity = effect.quantities[0]
    is_straight = all(
        len(axis.knots) == 2 and axis.knots[0] < axis.knots[1] and not len(axis.codes)
        for axis in effect.axes
    )
    if len(effect.axes) == 2:
        return "product" if is_straight else "grid"
    if quantity.source != CELL:
        return _KINDS[quantity.source]
    if fitted.schema.columns[quantity.column].kind == "category":
        return "levels"
    return role_of(fitted, quantity.column) or ("line" if is_straight else "curve")


def list_effects(fitted: Fitted) -> list[Listed]:
    """Every effect of the networks, the most important first."""
    effects, sizes = [], []
    for index, vote in enumerate(fitted.votes):
        effects += (listed := effects_in(fitted, index))
        sizes += list(vote * as_shares(np.array([effect.importance for effect in listed])))
    shares = as_shares(np.array(sizes))
    order = np.argsort(-shares, kind="stable")
    return [replace(effects[place], importance=float(shares[place])) for place in order]


def effect_frame(fitted: Fitted) -> pd.DataFrame:
    def line(effect: Listed) -> tuple:
        name, kind, columns, n_weights = effect.description
        names = tuple(fitted.schema.columns[index].name for index in columns)
        return effect.network, effect.node, name, names, kind, effect.importance, n_weights

    headings = ["network", "node", "effect", "columns", "kind", "importance", "weights"]
    frame = pd.DataFrame(map(line, list_effects(fitted)), columns=headings)
    return frame if len(fitted.networks) > 1 else frame.drop(columns="network")


def effects_in(fitted: Fitted, index: int) -> list[Listed]:
    """Those of one network, by node. Their importances are comparable only with each other."""
    network, listed = fitted.networks[index], []
    if isinstance(network, Network):
        subjects: list[tuple[int, Any]] = [
            (place, subject)
            for place, node in enumerate(network.nodes)
            for subject in (*node.effects, node.router)[: node.n_effects]
        ]
        sizes = fitted.effect_importances[index] if fitted.effect_importances else np.zeros(0)
        if len(sizes) != len(subjects):
            sizes = np.array([_rough_size(network, *subject) for subject in subjects])
        return [Listed(fitted, index, *s, size) for s, size in zip(subjects, sizes, strict=True)]
    for node, gain in enumerate(node_gains(network).tolist()):
        if isinstance(network, LayerNetwork):
            layer = network.layers[node]
            columns, shares = layer.inputs["column"], input_strengths(layer, fitted.schema)
            sizes = np.bincount(columns, gain * as_shares(shares))
            weighed = np.unique(columns[layer.weights.any(axis=0)]).tolist()
            listed += [Listed(fitted, index, node, column, sizes[column]) for column in weighed]
        elif network.first_tests[node] < network.first_tests[node + 1]:
            listed.append(Listed(fitted, index, node, None, gain))
    return listed


def _rough_size(network: Network, node: int, subject: object) -> float:
    """For a model that was not measured on rows: the mean size of a table's values."""
    if not isinstance(subject, Effect):
        return 0.0
    sizes = np.abs(subject.values).mean(axis=-1)
    rows = np.ones_like(sizes) if subject.tally is None else subject.tally.rows + 1e-300
    return float(np.average(sizes, weights=rows)) * sum(network.nodes[node].branch_rows)


def calendar_note(effects: list[Listed]) -> str:
    tables = [effect.subject for effect in effects if isinstance(effect.subject, Effect)]
    if any(q.source in (HOUR, WEEKDAY, MONTH) for table in tables for q in table.quantities):
        return "Hours, weekdays and months are in UTC if the dates had a zone."
    return ""
