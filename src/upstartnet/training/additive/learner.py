"""The learner whose nodes are sums of effects, each adding to the scores that it inherits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from upstartnet.network.layer import Layer
from upstartnet.training import config
from upstartnet.training.additive.candidates import MOST_SHAPED, Candidates
from upstartnet.training.additive.columns import Menu
from upstartnet.training.additive.joint import JointFit
from upstartnet.training.additive.node import AdditiveNode
from upstartnet.training.additive.routing import Route, best_route
from upstartnet.training.additive.search import Search, effect_keys
from upstartnet.training.grower import NodeFit, NodeLearner
from upstartnet.training.loss import LogLoss, Loss
from upstartnet.training.options import Options
from upstartnet.training.rows import ScoredSample, TrainingTable
from upstartnet.workers import Workers, pieces_of

_MOST_CELLS, _FEWEST_ROWS = 1 << 26, 4000  # A wide table is searched on fewer rows.


@dataclass(frozen=True)
class FoldedSample(ScoredSample):
    """Fold 0 is held out of every node, to judge it."""

    folds: np.ndarray


class Savings(NamedTuple):
    """What a node saves on held-out rows, in the user's weights."""

    errors: float
    loss: float
    variance: float  # Of `loss`.
    promised: float  # The loss that its training rows suggest that it should save there.


@dataclass(frozen=True, eq=False)
class Branching:
    """A node of a growing network."""

    effects: AdditiveNode
    lean: np.ndarray
    test: np.ndarray | None
    routed_by: frozenset[int]  # The columns that are tested on the way to its consultants.
    savings: Savings
    failures: int  # How many nodes in a row, ending with this one, saved next to nothing.

    @property
    def layer(self) -> Layer:
        return replace(self.effects.layer, lean=self.lean, test=self.test)


@dataclass
class AdditiveLearner(NodeLearner[FoldedSample]):
    """It fits one network, and keeps what the root's search leaves besides the node."""

    table: TrainingTable
    loss: Loss
    options: Options
    n_folds: int  # That are held out of the root in turn.
    is_drawn: bool  # Whether its rows are a draw from more.
    workers: Workers
    whole_root: AdditiveNode | None = None  # With no rows held out.
    root_loss: float = 0.0  # On its training rows, in the user's weights.
    is_root_whole: bool = False  # Whether that took every row, not a draw.
    out_of_fold: ScoredSample | None = None  # Held-out rows, as scored by roots without them.

    def fit_node(
        self, sample: FoldedSample, depth: int, parent: Branching | None
    ) -> NodeFit[FoldedSample] | None:
        is_held = (sample.folds == 0) & (self.n_folds > 0)
        if parent and not self._is_worth_a_search(sample, is_held):
            return None
        options, (drawn, shift) = self.options, self._drawn(sample)
        labels, free = self.loss.neurons(drawn)
        labels = labels if parent else np.arange(self.table.n_classes)
        menu = Menu(
            curved=options.unit != "linear",
            tables=options.limits.max_terms is None,
            constraints=options.constraints,
            routed_by=parent.routed_by if parent else frozenset(),
            extrapolates=options.unit == "linear" and isinstance(self.loss, LogLoss),
            every_level=self.is_drawn or len(drawn) < len(sample),
        )
        search, held = self._search(drawn, free, menu, is_root=not parent)
        fit = search.fits[0]
        effects = fit.node(labels, free)
        if not parent:
            self.whole_root = search.finished(drawn.weights).node(labels, free) if held else effects
            self.is_root_whole = not menu.every_level
            self.root_loss = fit.tangent.loss / fit.nats_per_weight
            if len(drawn) == len(sample) and held:
                self.out_of_fold = _held_out(drawn, held, search.fits, free)
        after = self._scored(effects.layer, sample)
        lean, route = self.loss.lean(after, labels), None
        if depth < options.limits.depth(config.DEPTH) and len(labels) > 1:
            leaning = drawn.scores - shift
            leaning[: len(fit.own), free] += fit.own
            route = self._route(search, leaning[:, labels] + lean)
        n_effects = len(effect_keys(fit))
        if parent and not (n_effects or route):
            return None

        test = route.test if route else None
        routed_by = menu.routed_by.union(() if test is None else test["column"].tolist())
        errors = self.loss.errors(after.scores, sample.labels) * sample.weights
        savings = self._savings(fit, sample, after, is_held)
        has_failed = options.prune and savings.loss <= self._least_saving()
        failures = parent.failures + 1 if parent and has_failed else 0
        node = Branching(effects, lean, test, routed_by, savings, failures)
        self.workers.advance(0.4 / (depth + 1) ** 3)
        branches = node.layer.route(self.table.matrix, sample.rows, after.scores[:, labels])
        is_final = not route or failures > 1 or n_effects >= (options.limits.max_effects or np.inf)
        return NodeFit(node, len(labels), branches, errors * ~is_held, after, is_final)

    def _least_saving(self) -> float:
        """On held-out rows, below which a consultant has failed."""
        return 2 * config.NODE_COST * self.root_loss / (config.N_FOLDS - 1)

    def _route(self, search: Search, leaning: np.ndarray) -> Route | None:
        """None where consultants are unlikely to be worth their time."""
        fit = search.fits[0]
        route = best_route(fit, leaning.argmax(axis=1))
        if route is None or (len(fit.pairs) >= search.room and not fit.found.menu.tables):
            return route
        n_branches = leaning.shape[1] if route.test is None else 2
        share = config.ROUTING_SHARE * n_branches * self.options.prune
        if self.options.limits.max_depth is None:  # Each level costs passes over all the rows.
            share *= max(len(self.table.matrix) / config.NODE_ROWS, 1) ** 2
        least = config.ROUTING_NATS + share * self.root_loss * fit.nats_per_weight
        return route if route.gain > least else None

    def _savings(
        self, fit: JointFit, before: FoldedSample, after: FoldedSample, is_held: np.ndarray
    ) -> Savings:
        errors, losses = (
            (measure(before.scores, before.labels) - measure(after.scores, before.labels))
            * before.weights
            for measure in (self.loss.errors, self.loss.losses)
        )
        ratio = before.weights[is_held].sum() / before.weights[~is_held].sum()
        # Akaike's nat for each fitted weight, and half again since the weights were chosen.
        promised = losses[~is_held].sum() - 1.5 * fit.freedom / fit.nats_per_weight
        on_held = losses[is_held]
        return Savings(
            errors[is_held].sum(), on_held.sum(), on_held @ on_held, promised * (ratio or 1)
        )

    def _is_worth_a_search(self, sample: FoldedSample, is_held: np.ndarray) -> bool:
        """Whether some rows can train a consultant, and some can judge it."""
        return np.sum(~is_held) >= 4 and (np.sum(is_held) >= 3 or not self.options.prune)

    def _drawn(self, sample: FoldedSample) -> tuple[FoldedSample, np.ndarray]:
        """Few enough rows to search on, sorted by falling fold, and the shift in their scores.

        Common classes are thinned first, and the shift makes up for that.
        """
        n_columns, n_scores = len(self.table.columns), sample.scores.shape[1]
        width = 2 * n_columns + 9 * min(n_columns, MOST_SHAPED) + 8 * n_scores
        most, shift = (
            int(np.clip(_MOST_CELLS // width, max(_FEWEST_ROWS, 4 * n_scores), config.NODE_ROWS)),
            np.zeros(n_scores),
        )
        if len(sample) > most and isinstance(self.loss, LogLoss):
            counts = np.bincount(sample.labels, minlength=n_scores)
            ordered = np.sort(counts)
            caps = (most - np.cumsum(ordered) + ordered) / np.arange(n_scores, 0, -1)
            rates = np.minimum(caps[np.argmax(caps < ordered)] / np.maximum(counts, 1), 1)
            chosen = np.flatnonzero(np.arange(len(sample)) < rates[sample.labels] * len(sample))
            shift = np.log(rates)
        else:
            chosen = np.arange(min(len(sample), most))
        drawn = sample[chosen[np.argsort(_falling(sample.folds[chosen]), kind="stable")]]
        return replace(drawn, scores=drawn.scores + shift), shift

    def _search(
        self, drawn: FoldedSample, free: np.ndarray, menu: Menu, is_root: bool
    ) -> tuple[Search, list[slice]]:
        """The search once it has run, and the rows that were held out of each of its fits."""
        n_folds = self.n_folds if is_root else min(self.n_folds, 1)
        targets, falling = self.loss.targets(drawn, free), _falling(drawn.folds)
        held = [slice(*np.searchsorted(falling, [-fold, 1 - fold])) for fold in range(n_folds)]
        weights = [drawn.weights[: held[0].start if held else None]]
        weights += [drawn.weights * (drawn.folds != fold) for fold in range(1, n_folds)]
        scaled = (drawn.weights / drawn.weights.max()).astype(np.float32)
        tangent = self.loss.tangent(targets, np.zeros((len(drawn), len(free)), np.float32), scaled)
        found = Candidates(self.table, drawn.rows, tangent, menu)
        # The strongest effects show on a few rows.
        first = max(2 * _FEWEST_ROWS, len(weights[0]) // 4)
        search = Search(
            [JointFit(found, self.loss, targets, own[:first]) for own in weights],
            self.options.limits,
        )
        # Calibration will temper a root's scores, so it is judged at its best.
        tempers = (1.25, 1, 0.8) if is_root and isinstance(self.loss, LogLoss) else (1,)

        def held_losses(fits: Sequence[JointFit]) -> np.ndarray:
            if not held:
                return np.zeros(0)
            rows, plain = (
                _held_out(drawn, held, fits, free),
                np.concatenate([drawn.scores[each] for each in held]),
            )
            losses = (
                self.loss.losses(plain + t * (rows.scores - plain), rows.labels)
                * rows.weights
                / drawn.weights.max()
                for t in tempers
            )
            return min(losses, key=np.sum)

        search.run(weights, held_losses)
        return search, held

    def _scored(self, layer: Layer, sample: FoldedSample) -> FoldedSample:
        scores = np.array(sample.scores)

        def score(piece: slice) -> None:
            own = layer.scores(self.table.matrix, sample.rows[piece], scores[piece])
            scores[piece, layer.labels] = own

        self.workers.map(score, pieces_of(len(sample)))
        return replace(sample, scores=scores)


def _falling(folds: np.ndarray) -> np.ndarray:
    """A sort key that puts fold 0 last, and first the rows that are never held out."""
    return -np.where(folds < 0, config.N_FOLDS, folds)


def _held_out(
    drawn: FoldedSample, held: list[slice], fits: Sequence[JointFit], free: np.ndarray
) -> FoldedSample:
    rows = drawn[np.r_[*held]]
    rows.scores[:, free] += np.concatenate(
        [fit.scores(own) for fit, own in zip(fits, held, strict=True)]
    )
    return rows
