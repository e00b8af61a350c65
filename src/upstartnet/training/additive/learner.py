"""Growing a network whose nodes are sums of effects, each adding to the scores that it inherits."""

from dataclasses import dataclass, replace

import numpy as np

from upstartnet.model.routers import Router, Test
from upstartnet.training import config
from upstartnet.training.additive.allowed import AllowedEffects
from upstartnet.training.additive.design import Design
from upstartnet.training.additive.effects import FLAG, PenalisedEffect
from upstartnet.training.additive.fitting import NodeFitter, Problem
from upstartnet.training.additive.path import Step, path_down
from upstartnet.training.additive.routing import best_route, by_answer
from upstartnet.training.additive.search import Search
from upstartnet.training.additive.solution import Solution
from upstartnet.training.grower import NodeFit, NodeLearner
from upstartnet.training.options import Options
from upstartnet.training.rows import ScoredSample
from upstartnet.workers import pieces_of

_MOST_CELLS, _FEWEST_SEARCHED = 1 << 24, 4000  # A wide table is searched on fewer rows.


@dataclass(frozen=True, eq=False)
class GrowingNode:
    """A node before the network's size is chosen."""

    fitter: NodeFitter
    precision: float
    steps: list[Step]  # From its best model down to its bias.
    without: Step  # The rows as they came.
    router: Router
    routed_by: frozenset[int]  # The columns that are tested on the way to its consultants.
    is_drawn: bool  # Whether it was fitted to only some of its rows.
    root_risk: float


@dataclass(frozen=True)
class AdditiveLearner(NodeLearner[ScoredSample]):
    problem: Problem
    options: Options
    is_drawn: bool  # Whether its rows are a draw from more.

    def search(self, sample: ScoredSample, parent: GrowingNode | None = None) -> Search:
        drawn = self._drawn(sample)
        allowed = AllowedEffects(
            runs_on=self.options.unit == "linear",
            counts_terms=self.options.limits.max_terms is not None,
            constraints=self.options.constraints,
            fewest_rows=self.problem.evidence.fewest_rows,
            is_drawn=self.is_drawn or len(drawn) < len(sample),
            routed_by=parent.routed_by if parent else frozenset(),
        )
        # A consultant's bias is shrunk, or it would rule out each class that its rows lack.
        bias = PenalisedEffect.bias(np.zeros(sample.scores.shape[1]), FLAG)
        fitter = NodeFitter(self.problem, drawn, is_root=not parent)
        if not parent:
            bias = PenalisedEffect.bias(fitter.usual_bias)
        return Search(fitter, allowed, bias)

    def fit_node(
        self, sample: ScoredSample, depth: int, parent: GrowingNode | None
    ) -> NodeFit[ScoredSample] | None:
        search, limits, loss = self.search(sample, parent), self.options.limits, self.problem.loss
        fitter, solution = search.fitter, search.best()
        most = min(limits.max_effects or np.inf, limits.max_terms or np.inf)
        steps = path_down(fitter, solution, most)
        if len(steps) - 1 > most:  # Consultants must mend the node that can be kept.
            steps = steps[-1 - int(most) :]
            solution = fitter.settle(steps[0].effects, 1, solution.precision)
        root_risk = parent.root_risk if parent else min(step.risk for step in steps)

        drawn = fitter.sample
        least_gain = self._least_share() * root_risk
        least_gain += config.ROUTING_NATS / solution.precision * self.options.prune
        price = least_gain / 10 + config.ROUTING_PRICE / solution.precision
        without = Step(
            [],
            fitter.baseline - price,
            float(drawn.weights @ loss.errors(drawn.scores, drawn.labels)),
        )
        # A node without pairs may gain nothing itself, and still divide its rows to good effect.
        has_failed = (
            parent and search.allowed.has_tables and min(s.risk for s in steps) > without.risk
        )
        may_route = depth < limits.depth(config.DEPTH) and not has_failed
        route = best_route(search, solution) if may_route else None
        is_final = route is None or route.gain < least_gain
        router = by_answer(search, solution.at.scores) if is_final or not route else route.router
        tested = {router.column} if isinstance(router, Test) else set()
        node = GrowingNode(
            fitter,
            solution.precision,
            steps,
            without,
            router,
            search.allowed.routed_by | tested,
            search.allowed.is_drawn,
            root_risk,
        )
        if is_final:
            nothing = np.zeros(len(sample), np.int64)
            return NodeFit(node, router.n_branches, nothing, nothing, sample, True)
        after = replace(sample, scores=self.scores(solution, sample))
        branches = router.branches(self.problem.table.matrix, sample.rows, after.scores)
        # Even the right class may be named with too little confidence, unless errors are counted.
        measure = loss.errors if limits.min_errors else loss.losses
        errors = sample.weights * measure(after.scores, sample.labels)
        return NodeFit(node, router.n_branches, branches, errors, after)

    def _least_share(self) -> float:
        """Of the root's risk, that consultants must promise to be worth their time."""
        if not self.options.prune:
            return 0.0
        has_pairs = self.options.unit != "linear" and self.options.limits.max_terms is None
        share = config.ROUTING_SHARE if has_pairs else config.ROUTING_SHARE / 4
        if self.options.limits.max_depth is None:  # Each node costs passes over all the rows.
            share *= max(len(self.problem.table.matrix) / config.NODE_ROWS, 1)
        return share

    def _drawn(self, sample: ScoredSample) -> ScoredSample:
        """Few enough of the shuffled rows to search on, weighted to stand for all.

        Common classes are thinned first.
        """
        n_outputs = sample.scores.shape[1]
        most = _MOST_CELLS // (len(self.problem.table.columns) + 12 * n_outputs)
        most = int(np.clip(most, max(_FEWEST_SEARCHED, 4 * n_outputs), config.NODE_ROWS))
        if len(sample) <= most:
            return sample
        has_classes = self.problem.loss.link.has_classes
        strata = sample.labels if has_classes else np.zeros(len(sample), np.int64)
        counts = np.bincount(strata)
        ordered = np.sort(counts)
        caps = (most - np.cumsum(ordered) + ordered) / np.arange(len(counts), 0, -1)
        rates = np.minimum(caps[np.argmax(caps < ordered)] / np.maximum(counts, 1), 1)
        chosen = np.flatnonzero(np.arange(len(sample)) < rates[strata] * len(sample))
        # Any first rows of the draw are to be a fair sample of it.
        chosen = chosen[np.argsort(chosen / rates[strata[chosen]], kind="stable")]
        drawn = sample[chosen]
        return replace(drawn, weights=drawn.weights / rates[strata[chosen]])

    def scores(self, solution: Solution, sample: ScoredSample) -> np.ndarray:
        """Those of `sample` after the node."""
        stack, matrix = solution.stack, self.problem.table.matrix
        tables = stack.tables(stack.weights)

        def of_piece(span: slice) -> np.ndarray:
            return Design.of(stack, matrix, sample.rows[span]).scores(tables)

        return sample.scores + np.vstack(self.problem.workers.map(of_piece, pieces_of(len(sample))))
