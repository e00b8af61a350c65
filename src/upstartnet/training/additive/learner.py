"""The learner whose nodes are sums of effects, each adding to the scores that it inherits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from upstartnet.network.layer import Layer
from upstartnet.training import config
from upstartnet.training.additive.candidates import MOST_SHAPED, Candidates
from upstartnet.training.additive.columns import Menu
from upstartnet.training.additive.joint import JointFit
from upstartnet.training.additive.node import AdditiveNode
from upstartnet.training.additive.routing import best_route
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


@dataclass(frozen=True, eq=False)
class Branching:
    """A node of a growing network, and what it saved on held-out rows, in the user's weights."""

    effects: AdditiveNode
    lean: np.ndarray
    test: np.ndarray | None
    routed_by: frozenset[int]  # The columns that are tested on the way to its consultants.
    errors_saved: float
    loss_saved: float
    doubt: float  # The variance of `loss_saved`.
    promised: float  # What its training rows suggest that it should save there.
    failures: int  # How many nodes in a row, ending with this one, saved nothing.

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
    root_loss: float = 0.0
    is_root_whole: bool = False  # Whether that took every row, not a draw.
    out_of_fold: ScoredSample | None = None  # Held-out rows, as scored by roots without them.

    def fit_node(
        self, sample: FoldedSample, depth: int, parent: Branching | None
    ) -> NodeFit[FoldedSample] | None:
        is_held = (sample.folds == 0) & (self.n_folds > 0)
        if parent and not self._is_worth_a_search(sample, is_held):
            return None
        drawn, shift = self._drawn(sample)
        labels, free = self.loss.neurons(drawn)
        labels = labels if parent else np.arange(self.table.n_classes)
        routed_by = parent.routed_by if parent else frozenset()
        menu = Menu(
            self.options.unit != "linear",
            self.options.limits.max_terms is None,
            self.options.constraints,
            routed_by,
            self.options.unit == "linear" and isinstance(self.loss, LogLoss),
            self.is_drawn or len(drawn) < len(sample),
        )
        search, held = self._search(
            drawn, free, menu, self.n_folds if not parent else min(self.n_folds, 1), not parent
        )
        fit = search.fits[0]
        effects = fit.node(labels, free)
        if not parent:
            self.whole_root = search.finished(drawn.weights).node(labels, free) if held else effects
            self.is_root_whole = not menu.every_level
            if len(drawn) == len(sample) and held:
                self.out_of_fold = _held_out(drawn, held, search.fits, free)
        after = self._scored(effects.layer, sample)
        lean = self.loss.lean(after, labels)
        leaning = drawn.scores - shift
        leaning[: len(fit.own), free] += fit.own
        route = None
        if depth < self.options.limits.depth(config.DEPTH_E) and len(labels) > 1:
            route = best_route(fit, (leaning[:, labels] + lean).argmax(axis=1))
        is_full = len(fit.pairs) >= search.room and not menu.tables
        if not parent:
            self.root_loss = fit.tangent.loss / fit.nats_per_weight
            self.n_held = 0.25
        n_branches = 2 if route and route.test is not None else len(labels)
        least = config.ROUTING_NATS + n_branches * config.ROUTING_SHARE * self.root_loss * fit.nats_per_weight * self.options.prune
        is_open = route is not None and (is_full or route.gain > least)
        n_effects = len(effect_keys(fit))
        if parent and not (n_effects or is_open):
            return None

        test = route.test if route else None
        savings = (
            self.loss.losses(sample.scores, sample.labels)
            - self.loss.losses(after.scores, sample.labels)
        ) * sample.weights
        errors = self.loss.errors(after.scores, sample.labels) * sample.weights
        on_held = savings[is_held]
        ratio = sample.weights[is_held].sum() / sample.weights[~is_held].sum()
        promised = savings[~is_held].sum() - config.OPTIMISM * fit.freedom / fit.nats_per_weight
        node = Branching(
            effects,
            lean,
            test,
            routed_by if test is None else routed_by | {int(test["column"][0])},
            (
                self.loss.errors(sample.scores[is_held], sample.labels[is_held])
                * sample.weights[is_held]
                - errors[is_held]
            ).sum(),
            on_held.sum(),
            on_held @ on_held,
            promised * (ratio or 1),
            parent.failures + 1 if parent and self.options.prune and on_held.sum() <= config.FAIL * self.root_loss * self.n_held else 0,
        )
        if config.DEBUG:
            print(
                " node",
                depth,
                "saved",
                round(node.loss_saved, 1),
                "+-",
                round(node.doubt**0.5, 1),
                "promised",
                round(node.promised, 1),
                "strict",
                search.strictness,
                "test" if test is not None else "class",
                is_open, round(__import__("time").thread_time(), 2)
            )
        self.workers.advance(0.4 / (depth + 1) ** 3)
        branches = node.layer.route(self.table.matrix, sample.rows, after.scores[:, labels])
        is_spent = n_effects >= (self.options.limits.max_effects or np.inf)
        is_final = not is_open or is_spent or node.failures > config.PATIENCE
        return NodeFit(node, len(labels), branches, errors * ~is_held, after, is_final)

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
        drawn = sample[chosen[np.argsort(-(sample.folds[chosen] % 8), kind="stable")]]
        return replace(drawn, scores=drawn.scores + shift), shift

    def _search(
        self, drawn: FoldedSample, free: np.ndarray, menu: Menu, n_folds: int, is_root: bool
    ) -> tuple[Search, list[slice]]:
        """The search once it has run, and the rows that were held out of each of its fits."""
        targets, falling = self.loss.targets(drawn, free), -(drawn.folds % 8)
        held = [slice(*np.searchsorted(falling, [-fold, 1 - fold])) for fold in range(n_folds)]
        weights = [drawn.weights[: held[0].start if held else None]]
        weights += [drawn.weights * (drawn.folds != fold) for fold in range(1, n_folds)]
        scaled = (drawn.weights / drawn.weights.max()).astype(np.float32)
        tangent = self.loss.tangent(targets, np.zeros((len(drawn), len(free)), np.float32), scaled)
        found = Candidates(self.table, drawn.rows, tangent, menu)
        # The strongest effects show on a few rows.
        first = max(config.FIRST_ROWS, len(weights[0]) // 4)
        search = Search(
            [JointFit(found, self.loss, targets, own[:first]) for own in weights],
            self.options.limits,
        )
        # Calibration will temper a root's scores, so it is judged at its best.
        tempers = config.TEMPERS if is_root and isinstance(self.loss, LogLoss) else (1,)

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


def _held_out(
    drawn: FoldedSample, held: list[slice], fits: Sequence[JointFit], free: np.ndarray
) -> FoldedSample:
    rows = drawn[np.r_[*held]]
    rows.scores[:, free] += np.concatenate(
        [fit.scores(own) for fit, own in zip(fits, held, strict=True)]
    )
    return rows
