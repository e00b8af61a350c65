"""One network's scores as SQL. A row's place is a node's index, or `~answer` at the end."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from sqlglot import exp

from upstartnet.export.plan import Member, Node, Plan
from upstartnet.export.sql_effects import Effects
from upstartnet.export.sql_syntax import Sql, bracket, call, case, divided, join, whole
from upstartnet.export.sql_trees import Trees
from upstartnet.network.effects import effects_of
from upstartnet.network.tables import Axis, Table

LONGEST_SUM = 200  # Engines refuse expressions about 1,000 deep; a sum goes on in the next stage.
_DEEPEST_NAMED = 40  # Naming effects takes a further stage for each level.
_MOST_SHARED_FACTORS = 600
_FEWEST_SHARED_USES = 3

Addends = dict[tuple[int, int], list[Sql]]  # By node and neuron.


class Networks:
    """Adds the members of one plan to a query, in at most `room` further columns a stage."""

    def __init__(self, effects: Effects, plan: Plan, room: int) -> None:
        self.effects, self.plan = effects, plan
        self.stages, self.dialect = effects.stages, effects.dialect
        self.zero = self.dialect.exactly_double(0)
        self.class_names = [str(label) for label in plan.fitted.classes]
        for table in (table for node in plan.nodes for table in node.tables):
            for quantity in table.quantities:
                room -= quantity not in effects.quantities
                effects.derive(quantity)
        self.factors = {i: effects.factor(factor) for i, factor in enumerate(plan.factors[1:], 1)}
        uses = np.zeros(len(plan.factors), np.int64)
        for node in plan.nodes:
            np.add.at(uses, node.pairs, np.count_nonzero(node.weights, axis=0)[:, None])
            if len(plan.members) == 1:  # A product is read more easily as two names.
                uses[node.pairs[node.pairs[:, 1] > 0]] += _FEWEST_SHARED_USES
        most = min(_MOST_SHARED_FACTORS, max(room - plan.n_classes - 2, 0) // 3)
        shared = np.argsort(-uses[1:], kind="stable")[:most] + 1
        for index in np.sort(shared[uses[shared] >= _FEWEST_SHARED_USES]).tolist():
            name = f"x_{effects.name_of_factor(plan.factors[index])}"
            self.factors[index] = self.stages.define("derived", name, self.factors[index])
            room -= 1
        self.room = room

    def answers(self, member: Member) -> list[Sql]:
        """A member's scores, with any corrections, if it gives scores; or its probabilities."""
        dialect = self.dialect
        if member.splits:
            given = Trees(self.effects, member.splits).answers(0, member.answers)
            answers = [given.get(k, self.zero) for k in range(self.plan.n_classes)]
        else:
            end, answers = self._descend(member)
            if not member.cumulative:
                answers = [dialect.element(each, exp.Neg(this=end)) for each in member.answers.T]
        if splits := self.plan.corrections:
            trees, size = Trees(self.effects, splits), max(min(LONGEST_SUM, self.room // 2), 1)
            for start in range(0, len(splits.roots), size):
                self.stages.advance()
                roots = splits.roots[start : start + size].tolist()
                amounts = [trees.answers(root, self.plan.amounts) for root in roots]
                for k, score in enumerate(answers):
                    if own := [each[k] for each in amounts if k in each]:
                        total = join(exp.Add, score, *own)
                        answers[k] = self.stages.define("corrected", self._score_name(k), total)
        return answers

    def softmax(self, scores: Sequence[Sql], floor: float) -> list[Sql]:
        define, dialect = self.stages.define, self.dialect
        top = define("softmax_top", "top_score", dialect.extreme(scores))
        raised = [
            define("softmax_odds", f"odds_{name}", dialect.exponential(join(exp.Sub, score, top)))
            for name, score in zip(self.class_names, scores, strict=True)
        ]
        total = define("softmax_sum", "all_odds", join(exp.Add, *raised))
        shares = [divided(value, total) for value in raised]
        kept, even = map(dialect.number, (1 - floor, floor / len(scores)))
        return [bracket(exp.Add, join(exp.Mul, s, kept), even) for s in shares] if floor else shares

    def _score_name(self, label: int) -> str:
        return "score" if self.plan.fitted.is_regression else f"score_{self.class_names[label]}"

    def _step(
        self, title: str, stem: str, at: Sql, results: Mapping[int, Sql], otherwise: Sql
    ) -> Sql:
        """Define the result for the node at which a row is; `at` is None at the root."""
        chosen = results[0] if at is None else self.dialect.switch(at, results, otherwise)
        return self.stages.define(title, stem, chosen)

    def _descend(self, member: Member) -> tuple[Sql, list[Sql]]:
        at, zeros = None, [self.zero] * self.plan.n_classes
        scores = zeros
        for depth in range(member.depths.max() + 1):
            nodes = {i: member.nodes[i] for i in np.flatnonzero(member.depths == depth).tolist()}
            scores = list(scores if member.cumulative else zeros)
            # Elsewhere the terms keep the model's order, since a tie decides the whole answer.
            is_alone = member.cumulative and len(self.plan.members) == 1
            is_named = is_alone and member.depths.max() <= _DEEPEST_NAMED
            addends = self._named_effects(at, nodes) if is_named else None
            if addends is None:
                addends = self._terms_and_tables(at, nodes, scores)
            self._add(at, nodes, addends, scores)
            routes = {index: self._route(node, scores) for index, node in nodes.items()}
            if depth < member.depths.max() or not member.cumulative:
                at = self._step("routed", "node", at, routes, at)
        return at, scores

    def _route(self, node: Node, scores: list[Sql]) -> Sql:
        targets = [whole(target) for target in node.targets]
        if len(set(node.targets)) == 1:
            return targets[0]
        if node.test_factor:
            passes = join(exp.GT, self.factors[node.test_factor], self.dialect.number(0.5))
            return case([(passes, targets[1])], targets[0])
        leaning = [
            join(exp.Add, scores[k], self.dialect.operand(lean, scores[k])) if lean else scores[k]
            for k, lean in zip(node.labels, node.lean, strict=True)
        ]
        return self.dialect.first_top(leaning, targets)

    def _terms(self, node: Node) -> list[Sql]:
        sides = ([self.factors[f] for f in pair if f] for pair in node.pairs.tolist())
        one = self.dialect.exactly_double(1)
        return [bracket(exp.Mul, *s) if len(s) == 2 else s[0] if s else one for s in sides]

    def _weighed(self, weights: np.ndarray, terms: Sequence[Sql]) -> list[Sql]:
        anchor = next(iter(self.effects.quantities.values()))
        pairs = zip(weights.tolist(), terms, strict=True)
        return [join(exp.Mul, self.dialect.operand(w, anchor), term) for w, term in pairs if w]

    def _bias(self, node: Node, neuron: int) -> list[Sql]:
        """Even a bias of zero starts a sum, and so makes it one of doubles."""
        has_sum = node.weights[neuron].any() or any(t.values[neuron].any() for t in node.tables)
        return [self.dialect.exactly_double(node.bias[neuron])] * bool(node.bias[neuron] or has_sum)

    def _is_indexed(self, table: Table) -> bool:
        is_repeated = len(table.axes) == 2 or sum(map(np.any, table.values)) > 1
        return self.dialect.huge and self.dialect.has_arrays and is_repeated

    def _tables(self, at: Sql, nodes: Mapping[int, Node]) -> dict[Table, list[Sql]]:
        """Each table's value for each neuron, or None where that is always zero."""
        axes = {
            index: [axis for t in node.tables if self._is_indexed(t) for axis in t.axes]
            for index, node in nodes.items()
        }
        positions: dict[tuple[int, Axis], Sql] = {}
        width = max(map(len, axes.values()))
        for place in range(width if width < self.room // 2 else 0):
            own = {index: each[place] for index, each in axes.items() if place < len(each)}
            found = {index: self.effects.position(axis) for index, axis in own.items()}
            named = self._step("positions", "position", at, found, whole(1))
            positions |= dict.fromkeys(own.items(), named)

        def value(index: int, table: Table, values: np.ndarray) -> Sql:
            if positions and self._is_indexed(table):
                return self.effects.indexed([positions[index, a] for a in table.axes], values)
            return self.effects.table(table.axes, values)

        return {
            table: [
                value(index, table, values) if values.any() else None for values in table.values
            ]
            for index, node in nodes.items()
            for table in node.tables
        }

    def _named_effects(self, at: Sql, nodes: Mapping[int, Node]) -> Addends | None:
        """A column for each effect and class, or None if a stage cannot hold so many."""
        effects = {index: effects_of(node, True) for index, node in nodes.items()}
        live = [
            (index, neuron, effect)
            for index, node in nodes.items()
            for effect in effects[index]
            for neuron in range(len(node.labels))
            if node.weights[neuron, effect.terms].any()
            or any(table.values[neuron].any() for table in effect.tables)
        ]
        if len(live) > self.room or any(len(each.terms) > LONGEST_SUM for _, _, each in live):
            return None
        self.stages.advance()
        tables = self._tables(at, nodes)
        terms = {index: self._terms(node) for index, node in nodes.items()}
        addends = {(i, k): self._bias(n, k) for i, n in nodes.items() for k in range(len(n.labels))}
        self.stages.advance()
        for index, neuron, effect in live:
            node = nodes[index]
            own_terms = [terms[index][term] for term in effect.terms]
            parts = self._weighed(node.weights[neuron, effect.terms], own_terms)
            parts += [tables[t][neuron] for t in effect.tables if tables[t][neuron] is not None]
            about = "_by_".join(map(self.effects.name_of, effect.quantities))
            name = f"node_{index}_" * bool(index) + f"effect_{about}"
            if len({k for i, k, _ in live if i == index}) > 1:
                name += f"_for_{self.class_names[node.labels[neuron]]}"
            value = self.stages.define("effects", name, join(exp.Add, *parts))
            addends[index, neuron].append(value)
        return addends

    def _terms_and_tables(self, at: Sql, nodes: Mapping[int, Node], scores: list[Sql]) -> Addends:
        by_lists = self.dialect.large and self.dialect.name == "duckdb"
        if by_lists:
            self._add_by_lists(at, nodes, scores)
        tables, addends = self._tables(at, nodes), {}
        for index, node in nodes.items():
            terms = self._terms(node)
            for k, weights in enumerate(node.weights):
                own = [] if by_lists else self._bias(node, k) + self._weighed(weights, terms)
                looked_up = (tables[table][k] for table in node.tables)
                addends[index, k] = own + [value for value in looked_up if value is not None]
        return addends

    def _add(self, at: Sql, nodes: Mapping[int, Node], addends: Addends, scores: list[Sql]) -> None:
        parts: dict[tuple[int, int], dict[int, list[Sql]]] = defaultdict(dict)
        for (index, neuron), own in addends.items():
            for start in range(0, len(own), LONGEST_SUM):
                parts[nodes[index].labels[neuron], start][index] = own[start : start + LONGEST_SUM]
        for (label, _), by_node in sorted(parts.items()):
            before = [scores[label]] * (scores[label] is not self.zero)
            sums = {i: join(exp.Add, *before, *own) for i, own in by_node.items()}
            scores[label] = self._step("scores", self._score_name(label), at, sums, scores[label])

    def _add_by_lists(self, at: Sql, nodes: Mapping[int, Node], scores: list[Sql]) -> None:
        """DuckDB gives each operator a buffer of its own, but a list of weights is one constant."""
        dialect, one = self.dialect, self.dialect.exactly_double(1)
        listed = {i: call("list_value", one, *self._terms(node)) for i, node in nodes.items()}
        terms = self._step("listed", "terms", at, listed, call("list_value", one))
        weights: dict[int, dict[int, Sql]] = defaultdict(dict)
        for index, node in nodes.items():
            for label, bias, own in zip(node.labels, node.bias, node.weights, strict=True):
                weights[label][index] = dialect.array([bias, *own.tolist()])
        for label, by_node in weights.items():
            chosen = by_node[0] if at is None else dialect.switch(at, by_node, dialect.array([]))
            total = _folded(scores[label], chosen, terms)
            scores[label] = self.stages.define("scores", self._score_name(label), total)


def _folded(start: Sql, weights: Sql, terms: Sql) -> Sql:
    """`start` plus each weight times its term, in order, which list_dot_product does not keep."""
    a, b = exp.Var(this="_a"), exp.Var(this="_b")
    weigh = join(exp.Mul, a, call("list_extract", terms, b))
    weigh, add = (
        exp.Lambda(this=body, expressions=[a, b], colon=True)
        for body in (weigh, join(exp.Add, a, b))
    )
    addends = call("list_prepend", start, call("list_transform", weights, weigh))
    return call("list_reduce", addends, add)
