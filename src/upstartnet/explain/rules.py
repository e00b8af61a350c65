"""Reading a node of yes-or-no terms as a list of if-then rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from upstartnet.explain.names import condition
from upstartnet.network.layer import Layer, term_values
from upstartnet.network.record import Network
from upstartnet.network.terms import LEVEL, MISSING, ONE, STEP, as_terms, missing_factors
from upstartnet.table.schema import Schema


@dataclass(frozen=True)
class Condition:
    """That one of some factors of a column is on or, unless it `holds`, that none is."""

    factors: np.ndarray
    holds: bool

    @property
    def column(self) -> int:
        return int(self.factors["column"][0])

    def text(self, schema: Schema) -> str:
        return condition(self.factors, self.holds, schema)

    def met(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return term_values(matrix, rows, as_terms(self.factors)).any(axis=0) == self.holds

    def on(self, cells: np.ndarray) -> "Condition":
        """What is true of the encoded row `cells`: this, its opposite, or that it has a gap."""
        if np.isnan(cells[self.column]):
            return Condition(missing_factors(self.column), True)
        return (
            self if self.met(cells[None], np.arange(1))[0] else replace(self, holds=not self.holds)
        )

    def implies(self, other: "Condition") -> bool:
        """Whether this single test makes another on the same column go without saying."""
        own, others = self.factors[0], other.factors[0]
        if len(self.factors) + len(other.factors) > 2 or any(
            own[field] != others[field] for field in ("kind", "column")
        ):
            return False
        if own["kind"] == LEVEL:
            return self.holds and not other.holds
        rise = own["origin"] - others["origin"]
        return self.holds == other.holds and bool(rise > 0 if self.holds else rise < 0)


@dataclass(frozen=True)
class Rule:
    """The first rule whose conditions are all met takes the row; the last has none."""

    neuron: int  # An index into `Network.neurons`.
    conditions: tuple[Condition, ...] = ()


def all_of(conditions: Sequence[Condition], schema: Schema) -> str:
    tests = list(dict.fromkeys(each.text(schema) for each in conditions))
    if len(tests) > 1:
        tests = [f"({test})" if test.endswith(" or missing") else test for test in tests]
    return " and ".join(tests)


def rules_of(network: Network, node: int) -> list[Rule] | None:
    """The node's rules in the order that they are tried, or None if it is a weighted sum."""
    layer = network.layer(node)
    if network.cumulative or not _are_tests(layer.terms[layer.weights.any(axis=0)]):
        return None
    first = int(network.nodes["first_neuron"][node])
    if (np.count_nonzero(layer.weights, axis=1) <= 1).all():
        return _one_test_a_neuron(layer, first)
    return _conjunction(layer, first)


def _are_tests(terms: np.ndarray) -> bool:
    return bool(
        np.isin(terms["kind"][:, 0], (STEP, LEVEL, MISSING)).all()
        and (terms["kind"][:, 1] == ONE).all()
        and np.isin(terms["gap"][:, 0], (0, 1)).all()
    )


def _conjunction(layer: Layer, first: int) -> list[Rule] | None:
    """The rule of a node that sets 1, less the conditions that fail, against a half."""
    place = int(layer.weights.any(axis=1).argmax())
    signs, factors, bias = layer.weights[place], layer.terms[:, 0], layer.bias + layer.lean
    if len(bias) != 2 or layer.weights[1 - place].any() or (np.abs(signs) != 1).any():
        return None
    is_step = factors["kind"] == STEP
    starts = is_step[1:] | is_step[:-1] | (np.diff(factors["column"]) != 0) | (np.diff(signs) != 0)
    spans = np.split(np.arange(len(signs)), np.flatnonzero(starts) + 1)
    conditions = tuple(Condition(factors[span], bool(signs[span[0]] > 0)) for span in spans)
    if bias[1 - place] != 0.5 or bias[place] != 1 - sum(each.holds for each in conditions):
        return None
    return [Rule(first + place, conditions), Rule(first + 1 - place)]


def _one_test_a_neuron(layer: Layer, first: int) -> list[Rule]:
    weights = layer.weights.sum(axis=1)
    off, on = layer.bias + layer.lean, layer.bias + weights + layer.lean
    best, worst = np.maximum(off, on), np.minimum(off, on)
    last = int(np.argmax(worst))
    rules: list[Rule] = []
    for place in np.argsort(-best, kind="stable").tolist():
        if (best[place], -place) <= (worst[last], -last):
            break
        factors = layer.terms[np.flatnonzero(layer.weights[place]), 0]
        test = Condition(factors, bool(weights[place] > 0))
        tried = [each for rule in rules for each in rule.conditions if each.factors == factors]
        if not tried:
            rules.append(Rule(first + place, (test,)))
        elif tried[0].holds != test.holds:  # Whatever failed the earlier test passes this one.
            last = place
            break
    while rules and rules[-1].neuron == first + last:
        rules.pop()
    return [*rules, Rule(first + last)]


def deciding_tests(
    rules: list[Rule], matrix: np.ndarray, rows: np.ndarray
) -> list[tuple[int, np.ndarray]]:
    """Each condition's column, and whether it settles a row: by failing it, or in its own rule."""
    settling, waiting = [], np.ones(len(rows), bool)
    for rule in rules[:-1]:
        met = [each.met(matrix, rows) for each in rule.conditions]
        taken = np.all(met, axis=0)
        for each, own in zip(rule.conditions, met, strict=True):
            settling.append((each.column, waiting & (taken | ~own)))
        waiting &= ~taken
    return settling or [(-1, waiting)]  # Without a condition, it is the base's.


def reason(rules: list[Rule], cells: np.ndarray, schema: Schema) -> str:
    """The tests that settle which rule takes the encoded row `cells`; empty if there are none."""
    failed: list[tuple[Condition, int]] = []
    for rule in rules:
        unmet = [each for each in rule.conditions if not each.met(cells[None], np.arange(1))[0]]
        if not unmet:
            break
        failed += [(each, rule.neuron) for each in unmet]
    settling = [*rule.conditions, *(each for each, neuron in failed if neuron != rule.neuron)]
    facts = [each.on(cells) for each in settling]
    return all_of([f for f in facts if not any(other.implies(f) for other in facts)], schema)
