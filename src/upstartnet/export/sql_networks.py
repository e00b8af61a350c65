"""One network's probabilities as SQL. A row's place is a node's index, or `~answer` at the end."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from sqlglot import exp

from upstartnet.export.plan import Member, Node, Plan, Splits
from upstartnet.export.sql_stages import Stages
from upstartnet.export.sql_terms import (
    Dialect,
    Sql,
    bracket,
    call,
    case,
    is_null,
    join,
    switch,
    whole,
)

_LONGEST_SUM = 200  # Engines refuse expressions about 1,000 deep; a sum goes on in the next stage.
_TESTS_A_STAGE = 6  # SQLite's parser holds some 20 nested CASEs.
_FEWEST_SHARED_USES = 3


class Networks:
    """Adds the members of one plan to a query. `cells` has each column that the plan reads."""

    def __init__(
        self, stages: Stages, plan: Plan, cells: Mapping[int, Sql], dialect: Dialect, spare: int
    ) -> None:
        self.stages, self.plan, self.cells, self.dialect = stages, plan, cells, dialect
        self.factors = {
            index: dialect.factor(factor, cells[factor["column"]])
            for index, factor in enumerate(plan.factors[1:], 1)
        }
        uses = np.zeros(len(plan.factors), np.int64)
        for node in (node for member in plan.members for node in member.nodes):
            np.add.at(uses, node.pairs, np.count_nonzero(node.weights, axis=0)[:, None])
        for index in np.argsort(-uses[1:], kind="stable")[:spare] + 1:
            if uses[index] >= _FEWEST_SHARED_USES:
                self.factors[index] = stages.define("f", self.factors[index])

    def probabilities(self, member: Member) -> list[Sql]:
        if member.splits:
            end = self._follow(member.splits, member.depths)
        else:
            end, scores = self._descend(member)
        if not member.cumulative:
            return [self.dialect.lookup(shares, end) for shares in member.answers.T]
        define = self.stages.define
        top = define("top", self.dialect.extreme(scores))
        raised = [define("e", self.dialect.exponential(join(exp.Sub, s, top))) for s in scores]
        total = define("sum", join(exp.Add, *raised))
        kept, even = map(self.dialect.number, (1 - member.floor, member.floor / len(scores)))
        shares = (bracket(exp.Mul, bracket(exp.Div, value, total), kept) for value in raised)
        return [bracket(exp.Add, share, even) for share in shares]

    def _step(self, stem: str, at: Sql, results: Mapping[int, Sql], otherwise: Sql) -> Sql:
        """Define the result for the node at which a row is; `at` is None at the root."""
        chosen = results.get(0, otherwise) if at is None else switch(at, results, otherwise)
        return self.stages.define(stem, chosen)

    def _follow(self, splits: Splits, depths: np.ndarray) -> Sql:
        def onward(node: int, tests: int) -> Sql:
            if node < 0 or tests == 0:
                return whole(node)
            x, (fails, holds, gap) = self.cells[splits.column[node]], splits.targets[node].tolist()
            test = self.dialect.test(x, splits.threshold[node], splits.is_level[node])
            if gap == holds:
                test = join(exp.Or, test, is_null(x))
            ways = [(test, holds)] * (holds != fails) + [(is_null(x), gap)] * (
                gap not in (holds, fails)
            )
            branches = [(when, onward(target, tests - 1)) for when, target in ways]
            return case(branches, onward(fails, tests - 1))

        at = None
        for depth in range(0, depths.max() + 1, _TESTS_A_STAGE):
            tops = np.flatnonzero(depths == depth).tolist()
            at = self._step("node", at, {top: onward(top, _TESTS_A_STAGE) for top in tops}, at)
        return at

    def _descend(self, member: Member) -> tuple[Sql, list[Sql]]:
        dialect, at = self.dialect, None
        zeros = [dialect.as_double(dialect.number(0))] * self.plan.n_classes
        by_lists = dialect.large and dialect.name == "duckdb"
        add = self._add_by_lists if by_lists else self._add_term_by_term
        scores = zeros
        for depth in range(member.depths.max() + 1):
            nodes = {i: member.nodes[i] for i in np.flatnonzero(member.depths == depth).tolist()}
            scores = add(at, nodes, scores if member.cumulative else zeros)
            at = self._step("node", at, {i: self._route(n, scores) for i, n in nodes.items()}, at)
        return at, scores

    def _route(self, node: Node, scores: list[Sql]) -> Sql:
        if len(set(node.targets)) == 1:
            return whole(node.targets[0])
        leaning = [
            join(exp.Add, scores[k], self.dialect.operand(lean, scores[k])) if lean else scores[k]
            for k, lean in zip(node.labels, node.lean, strict=True)
        ]
        return self.dialect.first_top(leaning, [whole(target) for target in node.targets])

    def _terms(self, node: Node) -> list[Sql]:
        sides = ([self.factors[f] for f in pair if f] for pair in node.pairs.tolist())
        one = self.dialect.as_double(self.dialect.number(1))
        return [bracket(exp.Mul, *s) if len(s) == 2 else s[0] if s else one for s in sides]

    def _add_term_by_term(self, at: Sql, nodes: Mapping[int, Node], scores: list[Sql]) -> list[Sql]:
        parts: dict[tuple[int, int], dict[int, list[Sql]]] = defaultdict(dict)
        anchor = next(iter(self.cells.values())) if at is None else at
        for index, node in nodes.items():
            terms = self._terms(node)
            for label, bias, weights in zip(node.labels, node.bias, node.weights, strict=True):
                addends = [self.dialect.operand(bias, anchor)] + [
                    join(exp.Mul, self.dialect.operand(weight, anchor), term)
                    for weight, term in zip(weights.tolist(), terms, strict=True)
                    if weight
                ]
                for start in range(0, len(addends), _LONGEST_SUM):
                    parts[label, start][index] = addends[start : start + _LONGEST_SUM]
        scores = list(scores)
        for (label, _), by_node in sorted(parts.items()):
            sums = {i: join(exp.Add, scores[label], *addends) for i, addends in by_node.items()}
            scores[label] = self._step("s", at, sums, scores[label])
        return scores

    def _add_by_lists(self, at: Sql, nodes: Mapping[int, Node], scores: list[Sql]) -> list[Sql]:
        """DuckDB gives each operator a buffer of its own, but a list of weights is one constant."""
        one, scores = self.dialect.number(1), list(scores)
        listed = {i: call("list_value", one, *self._terms(node)) for i, node in nodes.items()}
        terms = self._step("terms", at, listed, call("list_value", one))
        weights: dict[int, dict[int, Sql]] = defaultdict(dict)
        for index, node in nodes.items():
            for label, bias, own in zip(node.labels, node.bias, node.weights, strict=True):
                weights[label][index] = self.dialect.array([bias, *own.tolist()])
        for label, by_node in weights.items():
            chosen = by_node[0] if at is None else switch(at, by_node, self.dialect.array([]))
            scores[label] = self.stages.define("s", _folded(scores[label], chosen, terms))
        return scores


def _folded(start: Sql, weights: Sql, terms: Sql) -> Sql:
    """`start` plus each weight times its term, in order, which list_dot_product does not keep."""
    a, b = exp.Var(this="a"), exp.Var(this="b")
    weigh = join(exp.Mul, a, call("list_extract", terms, b))
    weigh, add = (
        exp.Lambda(this=body, expressions=[a, b], colon=True)
        for body in (weigh, join(exp.Add, a, b))
    )
    addends = call("list_prepend", start, call("list_transform", weights, weigh))
    return call("list_reduce", addends, add)
