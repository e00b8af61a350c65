"""Reading a node of yes-or-no terms as a list of if-then rules."""

from dataclasses import dataclass

import numpy as np

from upstartnet.explain.names import condition
from upstartnet.network.layer import Layer, term_values
from upstartnet.network.record import Network
from upstartnet.network.terms import FACTOR, LEVEL, MISSING, ONE, STEP, as_terms
from upstartnet.table.schema import Schema


@dataclass(frozen=True)
class Rule:
    """The first rule whose test holds takes the row; the last has no test."""

    neuron: int  # An index into `Network.neurons`.
    factor: np.void | None = None
    holds: bool = True


def rules_of(network: Network, node: int) -> list[Rule] | None:
    """The node's rules in the order that they are tried, or None if it is a weighted sum."""
    layer = network.layer(node)
    if network.cumulative or not _has_one_test_a_neuron(layer):
        return None
    first = int(network.nodes["first_neuron"][node])
    weights = layer.weights.sum(axis=1)
    off, on = layer.bias + layer.lean, layer.bias + weights + layer.lean
    best, worst = np.maximum(off, on), np.minimum(off, on)
    last = int(np.argmax(worst))
    rules: list[Rule] = []
    for place in np.argsort(-best, kind="stable").tolist():
        if (best[place], -place) <= (worst[last], -last):
            break
        factor = layer.terms[np.flatnonzero(layer.weights[place])[0], 0]
        rule = Rule(first + place, factor, bool(weights[place] > 0))
        tried = [earlier.holds for earlier in rules if earlier.factor == factor]
        if not tried:
            rules.append(rule)
        elif tried[0] != rule.holds:  # Whatever failed the earlier test passes this one.
            last = place
            break
    while rules and rules[-1].neuron == first + last:
        rules.pop()
    return [*rules, Rule(first + last)]


def reason(rules: list[Rule], cells: np.ndarray, schema: Schema) -> str:
    """The tests that settle which rule takes the encoded row `cells`; empty if there are none."""
    factors = np.array([rule.factor for rule in rules[:-1]], FACTOR)
    values = term_values(cells[None], np.arange(1), as_terms(factors))[:, 0] > 0
    taker = next((i for i, value in enumerate(values) if value == rules[i].holds), len(values))
    settling = [
        (factors[place], bool(values[place]))
        for place in (taker, *range(taker))
        if place < len(values) and (place == taker or rules[place].neuron != rules[taker].neuron)
    ]
    tests = [
        condition(*fact, schema)
        for fact in settling
        if not any(_implies(*other, *fact) for other in settling)
    ]
    if len(tests) > 1:
        tests = [f"({test})" if test.endswith(" or missing") else test for test in tests]
    return " and ".join(tests)


def _implies(factor: np.void, holds: bool, other: np.void, other_holds: bool) -> bool:
    """Whether one outcome makes another on the same column go without saying."""
    if any(factor[field] != other[field] for field in ("kind", "column")):
        return False
    if factor["kind"] == LEVEL:
        return holds and not other_holds
    tighter = factor["origin"] > other["origin"] if holds else factor["origin"] < other["origin"]
    return bool(tighter) and holds == other_holds


def _has_one_test_a_neuron(layer: Layer) -> bool:
    terms = layer.terms[layer.weights.any(axis=0)]
    return bool(
        (np.count_nonzero(layer.weights, axis=1) <= 1).all()
        and np.isin(terms["kind"][:, 0], (STEP, LEVEL, MISSING)).all()
        and (terms["kind"][:, 1] == ONE).all()
        and np.isin(terms["gap"][:, 0], (0, 1)).all()
    )
