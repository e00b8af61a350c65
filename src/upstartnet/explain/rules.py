"""Reading a node of yes-or-no tests as a list of if-then rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from upstartnet.explain.names import level_name
from upstartnet.explain.wording import number, position
from upstartnet.fitted import AnyNetwork
from upstartnet.model.layers import NUMBER, Layer, LayerNetwork
from upstartnet.model.routers import ABOVE, LEVEL, MISSING, Test
from upstartnet.model.tree import Tree
from upstartnet.table.schema import Schema

_THRESHOLD_DIGITS = 6


@dataclass(frozen=True)
class Condition:
    """That one of some tests of a column passes or, unless it `holds`, that none does."""

    tests: tuple[Test, ...]  # None is negated.
    holds: bool = True

    @classmethod
    def of(cls, test: Test) -> "Condition":
        if not test.negated:
            return cls((test,))
        return cls((replace(test, negated=False, gap_passes=not test.gap_passes),), False)

    @property
    def column(self) -> int:
        return self.tests[0].column

    def opposite(self) -> "Condition":
        return replace(self, holds=not self.holds)

    def met(self, cells: np.ndarray) -> np.ndarray:
        return np.any([test.passes(cells) for test in self.tests], axis=0) == self.holds

    def on(self, row: np.ndarray) -> "Condition":
        """What is true of an encoded row: this, its opposite, or that it has a gap."""
        if np.isnan(row[self.column]):
            return Condition((Test(self.column, MISSING, gap_passes=True),))
        return self if self.met(row[self.column]) else self.opposite()

    def implies(self, other: "Condition") -> bool:
        """Whether this single test makes another on the same column go without saying."""
        test, second = self.tests[0], other.tests[0]
        are_alike = (test.kind, test.column) == (second.kind, second.column)
        if len(self.tests) + len(other.tests) > 2 or not are_alike:
            return False
        if test.kind == LEVEL:
            return self.holds and not other.holds
        rise = test.value - second.value
        return self.holds == other.holds and (rise > 0 if self.holds else rise < 0)

    def text(self, schema: Schema, digits: int = _THRESHOLD_DIGITS) -> str:
        column, holds = schema.columns[self.column], self.holds
        tests = [test for test in self.tests if test.kind != MISSING]
        if not tests:
            return f"{column.name} is {'missing' if holds else 'present'}"
        if tests[0].kind == ABOVE:
            told = f"{'>' if holds else '<='} {position(column, tests[0].value, digits)}"
        else:
            # A correction may test a number for a special code.
            is_code = column.kind != "category"
            levels = ", ".join(
                number(test.value, 15) if is_code else level_name(column, int(test.value))
                for test in tests
            )
            told = f"{'=' if holds else '!='} {levels}"
            if len(tests) > 1:
                told = f"{'in' if holds else 'not in'} {{{levels}}}"
        takes_gaps = column.gaps > 0 and any(test.gap_passes for test in self.tests) == holds
        return f"{column.name} {told}" + " or missing" * takes_gaps


@dataclass(frozen=True)
class Rule:
    """The first rule whose conditions are all met takes the row; the last has none."""

    branch: int  # Numbered through the whole network.
    conditions: tuple[Condition, ...] = ()


def all_of(conditions: Sequence[Condition], schema: Schema) -> str:
    tests = list(dict.fromkeys(condition.text(schema) for condition in conditions))
    if len(tests) > 1:
        tests = [f"({test})" if test.endswith(" or missing") else test for test in tests]
    return " and ".join(tests)


def rules_of(network: AnyNetwork, node: int) -> list[Rule] | None:
    """The node's rules in the order that they are tried, or None if it is a weighted sum."""
    if isinstance(network, Tree):
        conditions = conditions_of(network, node)
        return [Rule(2 * node + 1, conditions), Rule(2 * node)][: 1 + bool(conditions)]
    if not isinstance(network, LayerNetwork):
        return None
    layer = network.layers[node]
    inputs = layer.inputs[layer.weights.any(axis=0)]
    are_tests = (inputs["kind"] != NUMBER).all() and np.isin(inputs["gap"], (0, 1)).all()
    if not are_tests or (np.count_nonzero(layer.weights, axis=1) > 1).any():
        return None
    return _one_test_a_neuron(layer, int(network.wiring.first_branches[node]))


def conditions_of(tree: Tree, node: int) -> tuple[Condition, ...]:
    """The levels of a column that a rule excludes, one after another, are one condition."""
    conditions: list[Condition] = []
    for tests in tree.rule(node):
        condition = Condition(tests) if len(tests) > 1 else Condition.of(tests[0])
        pair = [*conditions[-1:], condition]
        excluded = [c.column for c in pair if not c.holds and c.tests[0].kind != ABOVE]
        if excluded == [condition.column] * 2:
            condition = Condition(conditions.pop().tests + condition.tests, False)
        conditions.append(condition)
    return tuple(conditions)


def input_test(record: np.void) -> Test:
    """A layer's yes-or-no input."""
    gap_passes = bool(record["gap"] > 0.5)
    return Test(int(record["column"]), int(record["kind"]), float(record["value"]), gap_passes)


def _one_test_a_neuron(layer: Layer, first: int) -> list[Rule]:
    """The neuron with the highest worst score wins unless one that can beat it does."""
    weights = layer.weights.sum(axis=1)
    best, worst = layer.bias + weights.clip(min=0), layer.bias + weights.clip(max=0)
    last = int(np.argmax(worst))
    rules: list[Rule] = []
    for place in np.argsort(-best, kind="stable").tolist():
        if (best[place], -place) <= (worst[last], -last):
            break
        test = input_test(layer.inputs[np.flatnonzero(layer.weights[place])[0]])
        condition = Condition((test,), bool(weights[place] > 0))
        tried = [rule.conditions[0] for rule in rules]
        if condition.opposite() in tried:  # Whatever failed the earlier test passes this one.
            last = place
            break
        if condition not in tried:
            rules.append(Rule(first + place, (condition,)))
    while rules and rules[-1].branch == first + last:
        rules.pop()
    return [*rules, Rule(first + last)]


def deciding_shares(rules: list[Rule], matrix: np.ndarray) -> np.ndarray:
    """Each column's share in settling each row, then the base's, which is all if nothing is tested.

    A condition settles a row by failing it, or by being in the rule that takes it.
    """
    counts, waiting = np.zeros((len(matrix), matrix.shape[1] + 1)), np.ones(len(matrix), bool)
    for rule in rules[:-1]:
        met = [condition.met(matrix[:, condition.column]) for condition in rule.conditions]
        taken = np.all(met, axis=0)
        for condition, is_met in zip(rule.conditions, met, strict=True):
            counts[:, condition.column] += waiting & (taken | ~is_met)
        waiting &= ~taken
    counts[:, -1] = len(rules) == 1
    return counts / counts.sum(axis=1, keepdims=True)


def reason(rules: list[Rule], row: np.ndarray, schema: Schema) -> str:
    """The tests that settle which rule takes an encoded row; empty if there are none."""
    failed: list[tuple[Condition, int]] = []
    for rule in rules:
        unmet = [c for c in rule.conditions if not c.met(row[c.column])]
        if not unmet:
            break
        failed += [(condition, rule.branch) for condition in unmet]
    settling = [*rule.conditions, *(c for c, branch in failed if branch != rule.branch)]
    facts = [condition.on(row) for condition in settling]
    return all_of([f for f in facts if not any(other.implies(f) for other in facts)], schema)
