"""A network's shape: what each node did in training, and which nodes there is room to show."""

import heapq
from collections import defaultdict
from functools import cached_property

import numpy as np

from upstartnet.errors import InputError
from upstartnet.explain.effects import Listed, effects_in
from upstartnet.explain.rules import Condition, Rule, all_of, rules_of
from upstartnet.explain.wording import amount, chance, counted, number, printable, quantity
from upstartnet.fitted import AnyNetwork, Fitted
from upstartnet.model.network import Network
from upstartnet.model.routers import ScoreSide, Test, TopClass, plain_router


def class_named(network: AnyNetwork, branch: int) -> int:
    """The class that a branch stands for; else its place among those of its node."""
    if not isinstance(network, Network):
        return int(network.values[branch].argmax())
    node = network.wiring.owners[branch]
    router, place = network.nodes[node].router, int(branch - network.wiring.first_branches[node])
    return router.classes[place] if isinstance(router, TopClass) else place


class Branches:
    """One network of a model, cut down to the `max_nodes` nodes that saw the most rows."""

    def __init__(self, fitted: Fitted, index: int, max_nodes: int) -> None:
        if not 0 <= index < len(fitted.networks):
            size = counted(len(fitted.networks), "network")
            raise InputError(f"There is no network {index}: the model has {size}, numbered from 0.")
        self.fitted, self.schema, self.index = fitted, fitted.schema, index
        self.network = fitted.networks[index]
        self.wiring = self.network.wiring
        self.labels = [printable(label, 32) for label in fitted.classes.tolist()]
        firsts = self.wiring.first_branches[:-1]
        self.rows = np.add.reduceat(self.wiring.rows, firsts)
        self.errors = np.add.reduceat(self.wiring.errors, firsts)
        self.shown = self._largest(max_nodes)

    def consultants(self, node: int) -> list[int]:
        """Shown or not, the largest first."""
        called = self.wiring.consultants[self.wiring.branches_of(node)]
        return sorted(called[called >= 0].tolist(), key=lambda below: -self.rows[below])

    def hidden_under(self, nodes: list[int]) -> int:
        """How many nodes are left out in and below those of `nodes` that are not shown."""
        return sum(self._sizes[node] for node in nodes if node not in self.shown)

    def checks(self, node: int) -> int:
        """The class whose consultant `node` is."""
        return class_named(self.network, self.wiring.callers[node])

    def takes(self, node: int) -> str:
        """Which of its parent's rows a consultant gets: a class, a test or a range."""
        router, side = self._router(self.wiring.parents[node]), self.checks(node)
        if isinstance(router, Test):
            condition = Condition.of(router)
            return printable((condition if side else condition.opposite()).text(self.schema))
        if isinstance(router, ScoreSide) and self.fitted.is_regression:
            cut = np.exp(min(router.cut, 700)) if self.fitted.has_log_link else router.cut
            return f"predictions {'over' if side else 'up to'} {quantity(cut)}"
        return self.labels[side]

    def routing(self, node: int) -> str:
        """How a node picks its consultant, if it is not simply by the likeliest class."""
        router, fitted = self._router(node), self.fitted
        if fitted.is_regression or not self.consultants(node):
            return ""
        if isinstance(router, ScoreSide) and router.cut:
            cut = number(router.cut, 5)
            return f"A row is referred as {self.labels[1]} if the log-odds of that are over {cut}."
        if not isinstance(router, TopClass) or router == plain_router(len(fitted.classes)):
            return ""
        pairs = zip(router.classes, router.offsets, strict=True)
        offsets = ", ".join(f"{self.labels[label]} {offset:+z.3f}" for label, offset in pairs)
        return f"A row is referred by its top score among these, after adding: {offsets}."

    def training(self, node: int) -> str:
        """The node's training rows, their weight if that differs, and what it did on them."""
        fitted, weight = self.fitted, self.rows[node]
        tables = self.network.nodes[node].effects if isinstance(self.network, Network) else ()
        weighed = f"{'weight' if fitted.exposure is None else 'exposure'} {amount(weight)}"
        if tables and (tally := tables[0].tally):
            n_rows = tally.rows.sum()
            told = counted(n_rows, "row") + f", {weighed}" * (amount(n_rows) != amount(weight))
        else:
            has_weights = fitted.weight is not None or fitted.exposure is not None
            told = weighed if has_weights else counted(weight, "row")
        return told if fitted.is_regression else f"{told}, {self.record(node)}"

    def record(self, node: int) -> str:
        if node == 0:
            return f"{amount(self.errors[0])} wrong"
        given = self.wiring.errors[self.wiring.callers[node]]
        mended = round(given - self.errors[node], 9)
        if mended < 0:
            return f"raises {counted(given, 'error')} to {amount(self.errors[node])}"
        return f"mends {amount(mended)} of {counted(given, 'error')}"

    def rules(self, node: int) -> list[Rule] | None:
        return rules_of(self.network, node)

    def rule_lines(self, rules: list[Rule]) -> list[str]:
        """Each rule as `if age > 40 then yes`, with a probability if the rules agree."""
        assert not isinstance(self.network, Network)
        lines = []
        for place, rule in enumerate(rules):
            answer = self.network.values[rule.branch]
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
        return len(rules) == 2 and len({class_named(self.network, r.branch) for r in rules}) == 1

    def effects_at(self, node: int) -> list[Listed]:
        """The most important first."""
        return sorted(self._effects[node], key=lambda effect: -effect.importance)

    def _router(self, node: int) -> object:
        return self.network.nodes[node].router if isinstance(self.network, Network) else None

    @cached_property
    def _effects(self) -> dict[int, list[Listed]]:
        by_node = defaultdict(list)
        for effect in effects_in(self.fitted, self.index):
            by_node[effect.node].append(effect)
        return by_node

    @cached_property
    def _sizes(self) -> list[int]:
        sizes, parents = [1] * self.wiring.n_nodes, self.wiring.parents.tolist()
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
