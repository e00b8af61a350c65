"""The scores of a network of effects, a level of nodes at a time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from upstartnet.export.sql.effects import Effects
from upstartnet.export.sql.limits import LONGEST_SUM
from upstartnet.export.sql.syntax import case, total
from upstartnet.model.effect import Effect
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ScoreSide, Test


class Term(NamedTuple):
    """What some columns add to each output, for the rows where `is_reached`, or for all."""

    columns: tuple[int, ...]
    values: list[str]
    is_reached: str


class NetworkScores:
    """`room` is how many further columns a step may have, to give each effect a name."""

    def __init__(self, effects: Effects, outputs: Sequence[str], room: int) -> None:
        self.effects = effects
        self.steps = effects.steps
        self.dialect = effects.dialect
        self.outputs = outputs  # Their names; "" for a lone one.
        self.room = room
        self.terms: list[Term] = []
        self._positions: dict[tuple, str] = {}

    def of(self, network: Network, stem: str = "effect") -> list[str]:
        depths, at = network.wiring.depths, ""
        scores = [""] * network.n_outputs
        for depth in range(depths.max() + 1):
            nodes = {i: network.nodes[i] for i in np.flatnonzero(depths == depth).tolist()}
            addends = self._addends(nodes, at, stem)
            for index in nodes if at else ():  # A node's bias is owed to any test that leads to it.
                router = network.nodes[network.wiring.parents[index]].router
                if isinstance(router, Test):
                    biases = [parts[0] for parts in addends[index]]
                    self.terms.append(Term((router.column,), biases, f"{at} = {index}"))
            for output, name in enumerate(self.outputs):
                by_node = {index: parts[output] for index, parts in addends.items()}
                scores[output] = self._added(scores[output], by_node, at, f"score_{name}")
            routes = {i: self._route(n, scores) for i, n in nodes.items() if n.has_consultants}
            if routes:
                route = self.dialect.switch(at, routes, "-1") if at else routes[0]
                at = self.steps.define("routed", "node", route)
        return scores

    def _addends(self, nodes: Mapping[int, Node], at: str, stem: str) -> dict[int, list[list[str]]]:
        """For each node and output: the bias, and then each effect."""
        n_effects = sum(len(node.effects) for node in nodes.values())
        is_named = n_effects * len(self.outputs) <= self.room
        if is_named:
            self.steps.advance()
        addends = {}
        for index, node in nodes.items():
            spell = self.dialect.number if node.bias.dtype.kind == "i" else self.dialect.real
            addends[index] = [[spell(bias)] for bias in node.bias.tolist()]
            for effect in node.effects:
                about = (
                    f"node_{index}_" * bool(index)
                    + f"{stem}_{self.effects.title(*effect.quantities)}"
                )
                values = self._values(effect)
                for output, name in enumerate(self.outputs):
                    if is_named:
                        named = f"{about}_for_{name}" if name else about
                        values[output] = self.steps.define("effects", named, values[output])
                    addends[index][output].append(values[output])
                self.terms.append(Term(effect.columns, values, f"{at} = {index}" if at else ""))
        return addends

    def _values(self, effect: Effect) -> list[str]:
        tables = np.moveaxis(effect.values, -1, 0)
        is_repeated = len(effect.axes) * len(tables) > 1
        has_room = len(self._positions) < self.room // 2
        runs_on = any(axis.runs_on for axis in effect.axes)
        prefers_arrays = self.dialect.has_arrays and self.dialect.is_huge
        if not (prefers_arrays and is_repeated and has_room) or runs_on:
            return [self.effects.table(effect.axes, table) for table in tables]
        for axis in effect.axes:
            if axis.key not in self._positions:
                self._positions[axis.key] = self.effects.position(axis)
        positions = [self._positions[axis.key] for axis in effect.axes]
        return [self.effects.looked_up(positions, table) for table in tables]

    def _added(self, score: str, addends: Mapping[int, list[str]], at: str, stem: str) -> str:
        """A name for `score` plus the addends of the node that a row is `at`."""
        for start in range(0, max(map(len, addends.values())), LONGEST_SUM):
            sums = {
                index: total([*filter(None, [score]), *parts[start : start + LONGEST_SUM]])
                for index, parts in addends.items()
            }
            chosen = self.dialect.switch(at, sums, score) if at else sums[0]
            score = self.steps.define("scores", stem, chosen)
        return score

    def _route(self, node: Node, scores: list[str]) -> str:
        router, dialect, targets = node.router, self.dialect, list(map(str, node.consultants))
        if isinstance(router, Test):
            return case([(self.effects.any_passes([router]), targets[1])], targets[0])
        if isinstance(router, ScoreSide):
            return case([(f"{scores[0]} > {dialect.number(router.cut)}", targets[1])], targets[0])
        leads = [
            f"{scores[label]} + {dialect.number(offset)}" if offset else scores[label]
            for label, offset in zip(router.classes, router.offsets, strict=True)
        ]
        return dialect.first_top(leads, targets)
