"""A network's shape: what each node did in training, and which nodes there is room to show."""

import heapq
from functools import cached_property

import numpy as np

from upstartnet.errors import InputError
from upstartnet.explain.effects import Listed, effects_in
from upstartnet.explain.importances import term_strengths
from upstartnet.explain.names import condition, term_names, unit_scales
from upstartnet.explain.rules import Rule, all_of, rules_of
from upstartnet.explain.spelling import table_terms, term_spreads
from upstartnet.explain.wording import amount, chance, counted, printable, quantity
from upstartnet.fitted import Fitted
from upstartnet.network.record import Network


def class_named(network: Network, neuron: int) -> int:
    """The class that a neuron stands for."""
    if network.cumulative:
        return int(network.neurons["label"][neuron])
    return int(network.answers[network.neurons["answer"][neuron]].argmax())


class Branches:
    """One network of a model, cut down to the `max_nodes` nodes that saw the most rows."""

    def __init__(self, fitted: Fitted, index: int, max_nodes: int) -> None:
        if not 0 <= index < len(fitted.networks):
            size = counted(len(fitted.networks), "network")
            raise InputError(f"There is no network {index}: the model has {size}, numbered from 0.")
        self.fitted, self.schema, self.network = fitted, fitted.schema, fitted.networks[index]
        self.index = index
        self.labels = [printable(label, 32) for label in fitted.classes.tolist()]
        neurons, firsts = self.network.neurons, self.network.nodes["first_neuron"]
        self.rows = np.add.reduceat(neurons["rows"], firsts)
        self.errors = np.add.reduceat(neurons["errors"], firsts)
        self.shown = self._largest(max_nodes)

    def consultants(self, node: int) -> list[int]:
        """Shown or not, the largest first."""
        called = self.network.neurons_of(node)["consultant"]
        return sorted(called[called >= 0].tolist(), key=lambda below: -self.rows[below])

    def hidden_under(self, nodes: list[int]) -> int:
        """How many nodes are left out in and below those of `nodes` that are not shown."""
        return sum(self._sizes[node] for node in nodes if node not in self.shown)

    def checks(self, node: int) -> int:
        """The class whose consultant `node` is."""
        return class_named(self.network, self.network.callers[node])

    def takes(self, node: int) -> str:
        """Which of its parent's rows a consultant gets: a class, a test or a range."""
        parent = int(self.network.parents[node])
        layer = self.network.layer(parent)
        second = self.network.callers[node] > self.network.nodes["first_neuron"][parent]
        if layer.test is not None:
            return printable(condition(layer.test, bool(second), self.schema))
        if not self.fitted.is_regression:
            return self.labels[self.checks(node)]
        cut = layer.lean[0] - layer.lean[1]
        cut = np.exp(min(cut, 700)) if self.fitted.has_log_link else cut
        return f"predictions {'over' if second else 'up to'} {quantity(cut)}"

    def training(self, node: int) -> str:
        """The node's training rows, and what it did on them."""
        rows = counted(self.rows[node], "row")
        return rows if self.fitted.is_regression else f"{rows}, {self.record(node)}"

    def record(self, node: int) -> str:
        if node == 0:
            return f"{amount(self.errors[0])} wrong"
        given = self.network.neurons["errors"][self.network.callers[node]]
        mended = round(given - self.errors[node], 9)
        if mended < 0:
            return f"raises {counted(given, 'error')} to {amount(self.errors[node])}"
        return f"mends {amount(mended)} of {counted(given, 'error')}"

    def rules(self, node: int) -> list[Rule] | None:
        return rules_of(self.network, node)

    def rule_lines(self, rules: list[Rule]) -> list[str]:
        """Each rule as `if age > 40 then yes`, with a probability if the rules agree."""
        network, lines = self.network, []
        for place, rule in enumerate(rules):
            answer = network.answers[network.neurons["answer"][rule.neuron]]
            label = self.labels[answer.argmax()]
            if self.agree(rules):
                label += f" ({chance(answer.max())})"
            if not rule.conditions:
                lines.append(f"{'else' if place else 'always'} {label}")
            else:
                test = printable(all_of(rule.conditions, self.schema))
                lines.append(f"{'else if' if place else 'if'} {test} then {label}")
        return lines

    def agree(self, rules: list[Rule]) -> bool:
        """Whether these are two rules for one class, which only divide the rows for later nodes."""
        return len(rules) == 2 and len({class_named(self.network, r.neuron) for r in rules}) == 1

    def effects_at(self, node: int) -> list[Listed]:
        """The most important first."""
        return sorted((e for e in self._effects if e.node == node), key=lambda e: -e.importance)

    def leading_terms(self, node: int, count: int) -> tuple[list[tuple[str, float, str]], int]:
        """The strongest terms, each with its largest weight and that one's class; and how many."""
        first = self.network.nodes["first_term"][node]
        layer = self.network.layer(node)
        names = [np.array(term_names(layer.terms, self.schema), object)]
        blocks = [layer.weights * unit_scales(layer.terms, self.schema)]
        strengths = [self._strengths[first : first + len(layer.terms)]]
        for table in layer.tables:
            spelled, increments = table_terms(table, self.schema)
            names.append(spelled[1:])
            blocks.append(increments[:, 1:])
            strengths.append((increments.std(axis=0) * term_spreads(table))[1:])
        weights, order = np.hstack(blocks), np.argsort(-np.concatenate(strengths), kind="stable")
        weighed = weights[:, order].any(axis=0)
        order = order[weighed][:count]
        # Of two opposite weights, the later class's is shown, so that its name stays the same.
        sizes = np.abs(weights[::-1, order])
        places = len(weights) - 1 - (sizes >= sizes.max(axis=0) * (1 - 1e-7)).argmax(axis=0)
        shown = map(printable, np.concatenate(names)[order])
        labels = [self.labels[label] for label in layer.labels[places]]
        return list(zip(shown, weights[places, order], labels, strict=True)), int(weighed.sum())

    @cached_property
    def _effects(self) -> list[Listed]:
        return effects_in(self.fitted, self.index)

    @cached_property
    def _strengths(self) -> np.ndarray:
        return term_strengths(self.network, self.fitted)

    @cached_property
    def _sizes(self) -> list[int]:
        sizes, parents = [1] * self.network.n_nodes, self.network.parents.tolist()
        for node in range(len(sizes) - 1, 0, -1):
            sizes[parents[node]] += sizes[node]
        return sizes

    def _largest(self, count: int) -> set[int]:
        shown: set[int] = set()
        waiting = [(0.0, 0)]
        while waiting and len(shown) < max(count, 1):
            _, node = heapq.heappop(waiting)
            shown.add(node)
            for below in self.consultants(node):
                heapq.heappush(waiting, (-self.rows[below], below))
        return shown
