"""Growing a cumulative network over partitions, one level for each set of passes."""

from dataclasses import dataclass, field, replace

import numpy as np

from upstartnet.dask.choosing import Choice, by_branch, choose_consultant, finish_consultant
from upstartnet.dask.drawing import Quota
from upstartnet.dask.partition import (
    Branch,
    Census,
    add_by_branch,
    for_sending,
    loss_sums,
    take_census,
)
from upstartnet.dask.solving import refit_together
from upstartnet.dask.table import SpreadTable
from upstartnet.dask.tasks import shared, task, total
from upstartnet.growth.consulting import TERM_COST
from upstartnet.growth.cumulative import CumulativeGrower
from upstartnet.growth.finishing import Tally, as_network, refit_steps
from upstartnet.growth.folds import N_FOLDS
from upstartnet.growth.training import Draft, path_of, settings_of, softmax_unit
from upstartnet.network.layer import Layer
from upstartnet.training.options import Options
from upstartnet.training.pruning import Trained
from upstartnet.units.node_fit import NodeFit
from upstartnet.units.softmax_unit import SEARCH_ROWS
from upstartnet.workers import Workers

Level = dict[Branch, Choice]


@dataclass
class LevelGrowth:
    """One network in the making. A level holds the nodes too large to finish on a worker."""

    table: SpreadTable
    options: Options
    draft: Draft  # The root, with its terms chosen.
    progress: Workers
    layers: dict[Branch, Layer] = field(default_factory=dict)
    censuses: dict[Branch, Census] = field(default_factory=dict)

    def run(self) -> Trained:
        level: Level = {(): Choice(self.draft.root)}
        depth, limit = 0, self.options.limits.depth(10)
        if self.options.prune and self.draft.path is None:  # Too few distinct rows to judge by.
            limit = 0
        while level:
            self._refit(level, depth)
            self.progress.advance(0.4 / 2**depth)
            depth += 1
            level = self._consult(level, depth) if depth <= limit else {}
        return self._finish()

    @property
    def _held_weight(self) -> float:
        """What the held-out rows of the samples stand for."""
        return float(self.table.class_totals.sum()) / N_FOLDS

    @property
    def _grower(self) -> CumulativeGrower:
        path, cost = self.draft.path, 0.0
        if self.options.prune and path is not None:
            cost = TERM_COST * path["log_loss"][0] * self._held_weight
        unit = softmax_unit(self.options).below(self.draft.root.verdict.fit)
        return CumulativeGrower(unit, self.options.limits, cost)

    def _refit(self, level: Level, depth: int) -> None:
        """Fit the weights of each node to all of its rows, and count where it sends them."""
        table = self.table

        def sums(fits: dict[Branch, NodeFit]) -> dict[Branch, np.ndarray]:
            parts = table.each(loss_sums, dict(self.layers), fits)
            return table.run(total(parts, add_by_branch), depth, "sums")

        chosen = {branch: choice.sprout.verdict.fit for branch, choice in level.items()}
        refitted = refit_together(chosen, sums, refit_steps(table.worker_rows + 1))
        fits = {branch: for_sending(fit) for branch, fit in refitted.items()}
        parts = table.each(take_census, dict(self.layers), fits)
        self.censuses |= table.run(total(parts, add_by_branch), depth, "census")
        for branch, fit in refitted.items():
            sprout = level[branch].sprout
            sprout.verdict, self.layers[branch] = replace(sprout.verdict, fit=fit), fit.layer

    def _quotas(self, level: Level) -> dict[Branch, Quota]:
        """How to draw the rows of each consultant that is worth trying below `level`."""
        quotas, most = {}, self.table.worker_rows
        size = min(most, N_FOLDS * SEARCH_ROWS)  # So that the held-out fold fills a search.
        for branch, choice in level.items():
            census, judged = self.censuses[branch], self.options.prune
            for place in self._grower.worth_consulting(choice.sprout, census.leaning, judged):
                rows = census.rows[place]
                quotas[*branch, int(place)] = (
                    Quota.of_all(len(rows))
                    if rows.sum() <= most
                    else Quota.of_about(size, rows, census.importance[place])
                )
        return quotas

    def _consult(self, parents: Level, depth: int) -> Level:
        """Attach consultants to `parents`, and return those that still need all their rows."""
        if not (quotas := self._quotas(parents)):
            return {}
        samples = self.table.samples(self.layers, quotas, self.options.seed)
        settings = shared(self.options), shared(self._grower), depth
        work = [
            task(
                choose_consultant if quota.rate else finish_consultant,
                samples[branch], *settings, parents[branch[:-1]].failures,
            )
            for branch, quota in quotas.items()
        ]  # fmt: skip
        level = {}
        for branch, choice in zip(quotas, self.table.run(work, depth, "draw"), strict=True):
            if choice is not None:
                parents[branch[:-1]].sprout.consultants[branch[-1]] = choice.sprout
                self.censuses |= {branch + below: c for below, c in choice.censuses.items()}
                if not choice.censuses:
                    level[branch] = choice
        return level

    def _finish(self) -> Trained:
        root, alone = self.draft.root, self.draft.path
        kept = root.prune(self.options.limits.max_nodes)
        tallies = {
            s: self._tally(b, s.verdict.fit, bool(s.consultants))
            for b, s in by_branch(root).items()
        }
        path = None
        if self.options.prune and alone is not None:
            path = path_of(kept, alone["error"][0], alone["log_loss"][0], self._held_weight)
        network = as_network(root, tallies, len(self.table.class_rows))
        return Trained(network, settings_of(root, softmax_unit(self.options)), path)

    def _tally(self, branch: Branch, fit: NodeFit, has_consultants: bool) -> Tally:
        if (census := self.censuses.get(branch)) is None:  # Its parent's refit took all its rows.
            return np.zeros(len(fit.labels)), np.zeros(len(fit.labels))
        rows, wrong, _ = census.leaning if has_consultants else census.upright
        return rows, wrong
