"""Growing a cumulative network: Figure 3, with each consultant judged on held-out rows."""

from dataclasses import dataclass, field

import numpy as np

from upstartnet.growth.consulting import (
    Routing,
    Verdict,
    bar_for,
    consult,
    consult_unjudged,
    errors,
    scored,
)
from upstartnet.training.limits import Limits
from upstartnet.training.pruning import Grown
from upstartnet.training.rows import ScoredSample, TrainingTable
from upstartnet.units.sampling import true_probabilities
from upstartnet.units.softmax_unit import SoftmaxUnit
from upstartnet.workers import Workers


@dataclass(eq=False)
class Sprout:
    """A node of a growing network."""

    verdict: Verdict
    consultants: dict[int, "Sprout"] = field(default_factory=dict)  # By the neuron's place.

    def flattened(self) -> tuple[list["Sprout"], np.ndarray]:
        """This node and all below it, parents first, with each one's parent."""
        sprouts, parents = [self], [-1]
        for index, sprout in enumerate(sprouts):
            sprouts.extend(sprout.consultants.values())
            parents.extend([index] * len(sprout.consultants))
        return sprouts, np.array(parents)

    def prune(self, max_nodes: int | None) -> list["Sprout"]:
        """Cut the consultants that lack merit or exceed the budget; list the rest, best first."""
        sprouts, parents = self.flattened()
        merits, sizes = np.array([each.verdict.merit for each in sprouts]), np.zeros(len(sprouts))
        ranking = Grown(parents, merits, sizes, sizes).ranking(Limits(max_nodes=max_nodes))
        kept = [sprouts[node] for node in ranking.order]
        members = set(kept)
        for sprout in kept:
            sprout.consultants = {p: s for p, s in sprout.consultants.items() if s in members}
        return kept


@dataclass(frozen=True)
class Opening:
    """A node that may get consultants, with its rows as they reach it."""

    sprout: Sprout
    train: ScoredSample
    held: ScoredSample | None  # None if the network is not to be pruned.
    depth: int = 0
    failures: int = 0  # How many nodes in a row, ending with this one, lack merit.


def branch_totals(routing: Routing) -> np.ndarray:
    """For each neuron, the weight of its rows, of their errors and of their expected errors."""
    train = routing.sample
    expected = (1 - true_probabilities(train)) * train.weights
    return np.array([routing.totals(each) for each in (train.weights, errors(train), expected)])


@dataclass(frozen=True)
class CumulativeGrower:
    """The settings that every node of one network shares."""

    unit: SoftmaxUnit
    limits: Limits
    term_cost: float  # In held-out loss.

    def worth_consulting(self, sprout: Sprout, totals: np.ndarray, judged: bool) -> np.ndarray:
        """The places of the neurons that may get a consultant, given their `branch_totals`."""
        reached, wrong, expected = totals
        if np.count_nonzero(reached) < 2:  # A consultant would face the same problem again.
            return np.zeros(0, np.int64)
        if not judged:
            return np.flatnonzero(wrong > self.limits.min_errors)
        fewest = bar_for(self.unit).fewest_doubts
        doubts = np.maximum(wrong, expected) * sprout.verdict.fit.row_scale
        return np.flatnonzero((wrong > self.limits.min_errors) & (doubts >= fewest))

    def judge(
        self, table: TrainingTable, train: ScoredSample, held: ScoredSample | None
    ) -> Verdict | None:
        if held is None:
            return consult_unjudged(table, self.unit, train)
        if len(held) < bar_for(self.unit).fewest_held:
            return None
        return consult(table, self.unit, train, held, self.term_cost)

    def opened(
        self,
        table: TrainingTable,
        train: ScoredSample,
        held: ScoredSample | None,
        depth: int,
        failures_above: int,
    ) -> Opening | None:
        """A consultant for these rows, unless it would be one weak node too many."""
        verdict = self.judge(table, train, held)
        if verdict is None:
            return None
        failures = failures_above + 1 if held and verdict.merit <= 0 else 0
        if failures > bar_for(self.unit).patience:
            return None
        return Opening(Sprout(verdict), train, held, depth, failures)

    def grow(self, table: TrainingTable, start: Opening, workers: Workers) -> None:
        """Attach to `start.sprout` every consultant that might earn its place."""

        def consultants_of(parent: Opening) -> list[Opening]:
            layer = parent.sprout.verdict.fit.layer

            def routed(rows: ScoredSample) -> Routing:
                return Routing(layer, scored(layer, table.matrix, rows, workers))

            given = [parent.train] if parent.held is None else [parent.train, parent.held]
            train, *held = workers.map(routed, given)

            def open_branch(place: int) -> Opening | None:
                judges = held[0].rows_of(place) if held else None
                depth = parent.depth + 1
                return self.opened(table, train.rows_of(place), judges, depth, parent.failures)

            places = self.worth_consulting(parent.sprout, branch_totals(train), bool(held)).tolist()
            tried = zip(places, workers.map(open_branch, places), strict=True)
            openings = {place: opening for place, opening in tried if opening is not None}
            parent.sprout.consultants = {place: each.sprout for place, each in openings.items()}
            return list(openings.values())

        level = [start]
        while level and level[0].depth < self.limits.depth(10):
            level = [opening for below in workers.map(consultants_of, level) for opening in below]
            workers.advance(0.07)
