"""Reading a node of yes-or-no terms as a list of if-then rules."""

from dataclasses import dataclass

import numpy as np

from upstartnet.explain.names import condition
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.terms import LEVEL, MISSING, ONE, STEP
from upstartnet.table.schema import Schema


@dataclass(frozen=True)
class Rule:
    """The first rule whose test holds takes the row; the last has no test."""

    neuron: int  # An index into `Network.neurons`.
    factor: np.void | None = None
    holds: bool = True

    def test(self, schema: Schema, passed: bool = True) -> str:
        assert self.factor is not None
        return condition(self.factor, self.holds == passed, schema)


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


def reason(rules: list[Rule], neuron: int, schema: Schema) -> str:
    """What is true of every row that these rules give to `neuron`; empty if that is nothing."""
    ways = []
    for place, rule in enumerate(rules):
        if rule.neuron != neuron:
            continue
        failed = [r.test(schema, passed=False) for r in rules[:place] if r.neuron != neuron]
        tests = failed if rule.factor is None else [rule.test(schema), *failed]
        if len(tests) > 1:
            tests = [f"({test})" if test.endswith(" or missing") else test for test in tests]
        ways.append(" and ".join(tests))
    return "; or ".join(ways)


def _has_one_test_a_neuron(layer: Layer) -> bool:
    terms = layer.terms[layer.weights.any(axis=0)]
    return bool(
        (np.count_nonzero(layer.weights, axis=1) <= 1).all()
        and np.isin(terms["kind"][:, 0], (STEP, LEVEL, MISSING)).all()
        and (terms["kind"][:, 1] == ONE).all()
        and np.isin(terms["gap"][:, 0], (0, 1)).all()
    )
