"""A model spelled as a sum of named terms. Numbers in names are exact, so the sum is too."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np
import pandas as pd

from upstartnet.explain.names import as_column, level_name, unit_of
from upstartnet.explain.points import had_gaps
from upstartnet.explain.rules import Condition, conditions_of, input_test
from upstartnet.explain.wording import ALL_DIGITS, DAY, position
from upstartnet.fitted import AnyNetwork, Fitted
from upstartnet.model.axis import Axis
from upstartnet.model.effect import Effect
from upstartnet.model.layers import NUMBER, Layer
from upstartnet.model.network import Network
from upstartnet.model.routers import MISSING
from upstartnet.model.tree import Tree
from upstartnet.table.schema import Column, Schema

BIAS = ""  # The name of the term that is always 1; no column has it.
Terms = Iterator[tuple[str, np.ndarray]]  # Names, which may repeat, and a weight for each class.


def weight_frame(fitted: Fitted, bias: bool = False) -> pd.DataFrame:
    """Columns `node`, `class`, `term` and `weight`, after `network` if there are several."""
    networks, lines = (*fitted.networks, *fitted.corrections), []
    for index, network in enumerate(networks):
        for node in range(network.wiring.n_nodes):
            labels, terms = node_terms(fitted, network, node)
            lines += [
                (index, node, label, name or "bias", weights[place])
                for place, label in enumerate(labels)
                for name, weights in terms.items()
                if (weights[place] if name else bias)
            ]
    kinds = {"network": np.int64, "node": np.int64, "class": np.int64, "term": str, "weight": float}
    frame = pd.DataFrame(lines, columns=list(kinds)).astype(kinds)
    if fitted.is_regression:
        del frame["class"]
    else:
        frame["class"] = fitted.classes[frame["class"]]
    return frame if len(networks) > 1 else frame.drop(columns="network")


def node_terms(
    fitted: Fitted, network: AnyNetwork, node: int
) -> tuple[list[int], dict[str, np.ndarray]]:
    """The classes that a node scores, and each of its terms once, the bias first."""
    schema = fitted.schema
    if isinstance(network, Network):
        labels = list(range(max(len(fitted.classes), network.n_outputs)))[-network.n_outputs :]
        spelled = [(BIAS, network.nodes[node].bias)]
        spelled += [t for e in network.nodes[node].effects for t in _effect_terms(e, schema)]
    elif isinstance(network, Tree):
        lead = network.values[2 * node + 1] - network.values[2 * node]
        labels = [int(lead.argmax() if len(lead) > 1 else lead[0] > 0 and len(fitted.classes) > 1)]
        spelled = list(_rule_terms(conditions_of(network, node), schema))
    else:
        labels = network.layers[node].labels.tolist()
        spelled = list(_layer_terms(network.layers[node], schema))
    terms: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(labels)))
    for name, weights in spelled:
        terms[name] += weights
    return labels, terms


def _effect_terms(effect: Effect, schema: Schema) -> Terms:
    weights, sides = effect.increments.copy(), []
    for side, axis in enumerate(effect.axes):
        by_slot = np.moveaxis(weights, side, 0)
        sides.append(_axis_terms(axis, schema, by_slot))
        if not had_gaps(effect, side, schema):
            by_slot[-1] = 0
    is_square = len(set(effect.quantities)) < len(effect.axes)
    for names, weight in zip(product(*sides), weights.reshape(-1, weights.shape[-1]), strict=True):
        factors = [name for name in (sorted(names) if is_square else names) if name]
        if len(factors) == 2:
            factors = [f"({name})" if _needs_brackets(name) else name for name in factors]
        yield " * ".join(factors), weight


def _needs_brackets(name: str) -> bool:
    return " " in name and not name.startswith(("ramp(", "min(", "max("))


def _axis_terms(axis: Axis, schema: Schema, weights: np.ndarray) -> list[str]:
    """The names of `Axis.increments`. A line that runs on is weighed by unit, in `weights`."""
    column, unit = as_column(axis, schema), unit_of(axis.quantity, schema)
    segments = list(pairwise((axis.knots / unit).tolist()))
    names, name = [BIAS], column.name
    for slot, (low, high) in enumerate(segments, 1):
        floor = -np.inf if axis.runs_on and slot == 1 else low
        cap = np.inf if axis.runs_on and slot == len(segments) else high
        if low == high:
            names.append(f"{name} > {position(column, low)}")
        elif (floor, cap) == (low, high):
            names.append(f"ramp({name}, {position(column, low)} to {position(column, high)})")
        else:
            # The ramp is (x - low) / (high - low), and 0 at a gap, where x counts as 0.
            names.append(_held(column, floor, cap))
            slopes = weights[slot] / (high - low)
            weights[0] -= slopes * low
            weights[-1] += slopes * low
            weights[slot] = slopes * (DAY if column.kind == "date" else 1)
    for code in (axis.codes / unit).tolist():
        is_level = column.kind == "category"
        value = level_name(column, int(code)) if is_level else position(column, code)
        names.append(f"{name} = {value}")
    return [*names, f"{name} is missing"]


def _held(column: Column, low: float, high: float) -> str:
    """A column's name, with the limits that it is held within."""
    name = column.name
    if np.isfinite(low) and np.isfinite(high):
        name = f"clip({name}, {position(column, low)} to {position(column, high)})"
    elif np.isfinite(low):
        name = f"max({name}, {position(column, low)})"
    elif np.isfinite(high):
        name = f"min({name}, {position(column, high)})"
    return name + " (days)" * (column.kind == "date")


def _rule_terms(conditions: tuple[Condition, ...], schema: Schema) -> Terms:
    """They sum to more than 0 just where the rule holds."""
    yield BIAS, np.array([0.5 - sum(condition.holds for condition in conditions)])
    for condition in conditions:
        for test in condition.tests:
            name = Condition((test,)).text(schema, ALL_DIGITS)
            yield name, np.array([1.0 if condition.holds else -1.0])


def _layer_terms(layer: Layer, schema: Schema) -> Terms:
    yield BIAS, layer.bias
    for record, weights in zip(layer.inputs, layer.weights.T, strict=True):
        column, at_gap = schema.columns[record["column"]], record["gap"]
        if record["kind"] == NUMBER:
            per_unit = record["slope"] * (DAY if column.kind == "date" else 1)
            yield _held(column, record["low"], record["high"]), weights * per_unit
            yield BIAS, -weights * record["slope"] * record["value"]
            at_gap += record["slope"] * record["value"]
        else:
            test = input_test(record)
            if column.gaps or test.kind != MISSING:
                yield Condition((test,)).text(schema, ALL_DIGITS), weights
            at_gap -= test.gap_passes
        if column.gaps:
            yield f"{column.name} is missing", weights * at_gap
