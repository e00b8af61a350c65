"""A network's shape: what each node did in training, and which nodes there is room to show."""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.errors import InputError
from upstartnet.explain.effects import factor_columns, references, term_strengths
from upstartnet.explain.names import term_names, unit_scales
from upstartnet.explain.rules import Rule, all_of, rules_of
from upstartnet.explain.wording import amount, counted, percent, printable
from upstartnet.fitted import Fitted
from upstartnet.network.record import Network


def class_named(network: Network, neuron: int) -> int:
    """The class that a neuron stands for."""
    if network.cumulative:
        return int(network.neurons["label"][neuron])
    return int(network.answers[network.neurons["answer"][neuron]].argmax())


@dataclass(frozen=True)
class WeightedTerm:
    """A term with its largest weight, in the user's units, and the class that has it."""

    name: str
    weight: float
    label: int


class Branches:
    """One network of a model, cut down to the `max_nodes` nodes that saw the most rows."""

    def __init__(self, fitted: Fitted, index: int, max_nodes: int) -> None:
        if not 0 <= index < len(fitted.networks):
            size = counted(len(fitted.networks), "network")
            raise InputError(f"There is no network {index}: the model has {size}, numbered from 0.")
        self.schema, self.network = fitted.schema, fitted.networks[index]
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

    def record(self, node: int) -> str:
        """What the node did on its training rows."""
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
                label += f" ({percent(answer.max())})"
            if not rule.conditions:
                lines.append(f"{'else' if place else 'always'} {label}")
            else:
                test = printable(all_of(rule.conditions, self.schema))
                lines.append(f"{'else if' if place else 'if'} {test} then {label}")
        return lines

    def agree(self, rules: list[Rule]) -> bool:
        """Whether these are two rules for one class, which only divide the rows for later nodes."""
        return len(rules) == 2 and len({class_named(self.network, r.neuron) for r in rules}) == 1

    def n_terms(self, node: int) -> int:
        return int(self.network.layer(node).weights.any(axis=0).sum())

    def strengths(self, node: int) -> np.ndarray:
        _, _, first, n_terms, _ = self.network.nodes[node].item()
        return self._strengths[first : first + n_terms]

    def leading_columns(self, node: int) -> list[int]:
        """The columns that the node weighs, the strongest first."""
        owners = factor_columns(self.network.layer(node).terms).ravel()
        totals = np.bincount(owners, self.strengths(node).repeat(2))
        return np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)].tolist()

    def leading_terms(self, node: int, count: int) -> list[WeightedTerm]:
        layer = self.network.layer(node)
        order = np.argsort(-self.strengths(node), kind="stable")
        order = order[layer.weights[:, order].any(axis=0)][:count]
        terms, weights = layer.terms[order], layer.weights[:, order]
        # Of two opposite weights, the later class's is shown, so that its name stays the same.
        places = len(weights) - 1 - np.abs(weights[::-1]).astype(np.float32).argmax(axis=0)
        largest = weights[places, np.arange(len(order))] * unit_scales(terms, self.schema)
        names = map(printable, term_names(terms, self.schema, limits=False))
        return list(map(WeightedTerm, names, largest.tolist(), layer.labels[places].tolist()))

    @cached_property
    def typical(self) -> np.ndarray:
        return references(self.network, self.schema)

    @cached_property
    def _strengths(self) -> np.ndarray:
        return term_strengths(self.network, self.typical)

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
