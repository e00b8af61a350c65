"""A network of effects: a tree of nodes, each of which adds its tables to a row's scores."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.model.effect import Effect
from upstartnet.model.kernels import FlatEffects, add_effects, flatten
from upstartnet.model.link import Link
from upstartnet.model.routers import Router, Test
from upstartnet.model.wiring import Wiring


@dataclass(frozen=True, eq=False)
class Node:
    """It adds its bias and then each effect in turn, and its router then picks a branch."""

    bias: np.ndarray  # For each output.
    effects: tuple[Effect, ...]  # No two read the same quantities.
    router: Router
    consultants: tuple[int, ...]  # For each branch: a later node, or -1.
    branch_rows: tuple[float, ...]  # See `Wiring`.
    branch_errors: tuple[float, ...]

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Node, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def has_consultants(self) -> bool:
        return max(self.consultants) >= 0

    @property
    def n_effects(self) -> int:
        """A test counts as one."""
        return len(self.effects) + isinstance(self.router, Test)

    @cached_property
    def _flat(self) -> FlatEffects:
        return flatten(self.effects, len(self.bias))

    def scores(self, matrix: np.ndarray, rows: np.ndarray, inherited: np.ndarray) -> np.ndarray:
        """The scores of `rows` after this node, given those that they bring to it."""
        scores = np.add(inherited, self.bias, order="C")
        if self.effects and add_effects.pays_for(len(rows)):
            add_effects(frozen(matrix), frozen(rows), *self._flat, scores)
            return scores
        for effect in self.effects:
            scores += effect.scores(matrix, rows)
        return scores


@dataclass(frozen=True)
class Visit:
    """Some rows at one node."""

    node: int
    rows: np.ndarray
    scores: np.ndarray  # (rows, outputs), with what they inherit.
    branches: np.ndarray  # Where each goes next, counted from the node's first.


@dataclass(frozen=True, eq=False)
class Network:
    """A row starts at node 0 with scores of 0, and goes on for as long as its branch has a
    consultant. The link turns its last scores into its answer."""

    nodes: tuple[Node, ...]
    link: Link

    @property
    def n_outputs(self) -> int:
        return len(self.nodes[0].bias)

    @property
    def n_effects(self) -> int:
        return sum(node.n_effects for node in self.nodes)

    @property
    def n_weights(self) -> int:
        return sum(effect.n_weights for node in self.nodes for effect in node.effects)

    @property
    def columns(self) -> set[int]:
        """Those that it reads."""
        tested = {node.router.column for node in self.nodes if isinstance(node.router, Test)}
        return tested.union(*(effect.columns for node in self.nodes for effect in node.effects))

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(
            np.array([len(node.consultants) for node in self.nodes]),
            np.concatenate([node.consultants for node in self.nodes]),
            np.concatenate([node.branch_rows for node in self.nodes]),
            np.concatenate([node.branch_errors for node in self.nodes]),
        )

    def visits(self, matrix: np.ndarray) -> Iterator[Visit]:
        """Every node that some rows reach, parents first."""
        pending = [(0, np.arange(len(matrix)), np.zeros((len(matrix), self.n_outputs)))]
        while pending:
            index, rows, inherited = pending.pop()
            node = self.nodes[index]
            scores = node.scores(matrix, rows, inherited)
            branches = node.router.branches(matrix, rows, scores)
            yield Visit(index, rows, scores, branches)
            for branch, consultant in enumerate(node.consultants):
                if consultant >= 0 and len(taken := np.flatnonzero(branches == branch)):
                    pending.append((consultant, rows[taken], scores[taken]))

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        """Each row's last scores."""
        scores = np.zeros((len(matrix), self.n_outputs))
        if len(self.nodes) == 1:
            return self.nodes[0].scores(matrix, np.arange(len(matrix)), scores)
        for visit in self.visits(matrix):
            scores[visit.rows] = visit.scores
        return scores

    def answers(self, matrix: np.ndarray) -> np.ndarray:
        return self.link.answers(self.scores(matrix))
