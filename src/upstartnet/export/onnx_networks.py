"""One network's scores or probabilities as ONNX operators.

`cells` has shape (columns, rows), and scores and probabilities have shape (classes, rows).
"""

from typing import Any

import numpy as np

from upstartnet.export.onnx_graph import DOUBLE, INT64, Graph, Typed
from upstartnet.export.onnx_tables import table_scores
from upstartnet.export.plan import Member, Plan, is_sloped
from upstartnet.export.splits import Splits
from upstartnet.network.terms import LEVEL, STEP


class Networks:
    """Adds the members of one plan to a graph, with one set of factor tables."""

    def __init__(self, graph: Graph, plan: Plan) -> None:
        self.g, self.plan = graph, plan
        factors, sloped = plan.factors, is_sloped(plan.factors)
        # Every factor is a ramp plus two tests, of which the parts that do not apply are worth 0.
        self.factor_tables = {
            "place": np.searchsorted(plan.columns, factors["column"]),
            **{f: np.where(sloped, factors[f], 0.0) for f in ("low", "high", "origin", "slope")},
            "above": np.where(factors["kind"] == STEP, factors["origin"], np.inf),
            "equal": np.where(factors["kind"] == LEVEL, factors["origin"], np.nan),
            "gap": factors["gap"].copy(),
        }
        self.factor_tables["above"][0], self.factor_tables["gap"][0] = -np.inf, 1.0
        self._factor_constants: dict[str, str] = {}

    def answers(self, member: Member, cells: str, n_rows: str) -> str:
        """A member's scores, with any corrections, if it gives scores; or its probabilities."""
        g, plan = self.g, self.plan
        if member.splits:
            ends = g("Squeeze", self._follow(member.splits, cells, n_rows), [0])
        else:
            ends, answers = self._descend(member, cells, n_rows)
            ends = g("Sub", ends, len(member.nodes))
        if not member.cumulative:
            answers = g("Transpose", g("Gather", member.answers, ends))
        if plan.corrections is None:
            return answers
        amounts = g("Gather", plan.amounts, self._follow(plan.corrections, cells, n_rows))
        return g("Transpose", g.total(g("Unsqueeze", g("Transpose", answers), [0]), amounts))

    def softmax(self, scores: str, floor: float) -> str:
        g = self.g
        raised = g("Exp", g("Sub", scores, g("ReduceMax", scores, axes=[0])))
        shares = g("Div", raised, g.total(raised))
        return g("Add", g("Mul", shares, 1.0 - floor), floor / self.plan.n_classes)

    def _follow(self, splits: Splits, cells: str, n_rows: str) -> str:
        """The answers, with shape (trees, rows). All rows of all trees move one level a step."""
        g, size, n_answers = self.g, len(splits.column), -splits.targets.min()
        resting = np.repeat(size + np.arange(n_answers), 3)  # An answer leads to itself.
        targets = np.append(_past_nodes(splits.targets, size), resting)
        places = np.pad(np.searchsorted(self.plan.columns, splits.column), (0, n_answers))
        levels = np.pad(splits.level, (0, n_answers))

        def step(_: str, at: str) -> tuple[Any, list[Typed]]:
            x = g("GatherElements", cells, g.take(places, at))
            holds = g("Greater", x, g.take(np.pad(splits.threshold, (0, n_answers)), at))
            outcome = g("Cast", g("Or", holds, g("Equal", x, g.take(levels, at))), to=INT64)
            at = g.take(targets, g("Add", g("Mul", at, 3), g("Where", g("IsNaN", x), 2, outcome)))
            return g("Less", g("ReduceMin", at, keepdims=0), size), [(at, INT64)]

        roots = g.filled(splits.roots[:, None], [1], n_rows)
        return g("Sub", g.loop("", [(roots, INT64)], step)[0], size)

    def _descend(self, member: Member, cells: str, n_rows: str) -> list[str]:
        """Score one node a step, on the rows that have reached it, so no weight is copied."""
        g, nodes = self.g, member.nodes
        # The bias is the weight of a first term that is worth 1.
        pairs = [np.vstack([[0, 0], node.pairs]) for node in nodes]
        distinct = [np.unique(pair.ravel(), return_inverse=True) for pair in pairs]
        weights = [np.vstack([node.bias, node.weights.T]).ravel() for node in nodes]

        def step(_: str, at: str, scores: str) -> tuple[Any, list[Typed]]:
            node = g("ReduceMin", at)

            def own(arrays: list[np.ndarray]) -> str:
                bounds = np.cumsum([0, *map(len, arrays)])
                start, end = g("Gather", bounds[:-1], node), g("Gather", bounds[1:], node)
                return g("Slice", np.concatenate(arrays), start, end)

            rows = g("Squeeze", g("NonZero", g("Equal", at, node)), [0])
            reached = g("Gather", cells, rows, axis=1)
            factors = self._factors(own([used for used, _ in distinct]), reached)
            sides = [g("Gather", factors, own([at[s::2] for _, at in distinct])) for s in (0, 1)]
            labels = own([node.labels for node in nodes])
            shape = g("Concat", [-1], g("Shape", labels), [1], axis=0)
            terms = g("Unsqueeze", g("Mul", *sides), [1])
            addends = [g("Mul", g("Reshape", own(weights), shape), terms)]
            if any(node.tables for node in nodes):
                addends.append(table_scores(g, nodes, self.plan.columns, own, reached))
            if member.cumulative:
                starts = g("Unsqueeze", g("Mul", labels, n_rows), [1])
                spots = g("Unsqueeze", g("Add", starts, rows), [2])
                addends.insert(0, g("Unsqueeze", g("GatherND", scores, spots), [0]))
            sums = g.total(*addends)
            if member.cumulative:
                scores = g("ScatterND", scores, spots, sums)
            leaning = g("Add", sums, g("Unsqueeze", own([node.lean for node in nodes]), [1]))
            targets = own([_past_nodes(node.targets, len(nodes)) for node in nodes])
            taken = g("ArgMax", leaning, axis=0, keepdims=0)
            if any(node.test_factor for node in nodes):
                test = own([np.array([node.test_factor]) for node in nodes])
                passes = g("Greater", g("Squeeze", self._factors(test, reached), [0]), 0.5)
                taken = g("Where", g("Equal", test, 0), taken, g("Cast", passes, to=INT64))
            at = g("ScatterElements", at, rows, g("GatherElements", targets, taken))
            go_on = g("Less", g("ReduceMin", at, keepdims=0), len(nodes))
            return go_on, [(at, INT64), (scores, DOUBLE)]

        zeros = g.filled(0.0, g("Mul", n_rows, self.plan.n_classes))
        ends, scores = g.loop("", [(g.filled(0, n_rows), INT64), (zeros, DOUBLE)], step)
        return [ends, g("Reshape", scores, [self.plan.n_classes, -1])]

    def _factors(self, wanted: str, cells: str) -> str:
        g = self.g
        if not self._factor_constants:
            self._factor_constants = {n: g.constant(t) for n, t in self.factor_tables.items()}

        def field(name: str) -> str:
            return g("Unsqueeze", g("GatherElements", self._factor_constants[name], wanted), [1])

        x = g("Gather", cells, g("Squeeze", field("place"), [1]))
        held = g("Min", g("Max", x, field("low")), field("high"))
        ramp = g("Mul", g("Sub", held, field("origin")), field("slope"))
        holds = g("Or", g("Greater", x, field("above")), g("Equal", x, field("equal")))
        value = g("Add", ramp, g("Cast", holds, to=DOUBLE))
        return g("Where", g("IsNaN", x), field("gap"), value)


def _past_nodes(targets: np.ndarray, n_nodes: int) -> np.ndarray:
    """Targets with the answers numbered after the nodes, since Gather wraps negative indices."""
    return np.where(targets < 0, n_nodes + ~targets, targets).ravel()
