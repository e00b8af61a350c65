"""Adding corrections one at a time to a network's scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network.corrections import find_ends, ranges_of, scores_before
from upstartnet.network.record import Network
from upstartnet.training import config
from upstartnet.training.calibration import TargetScale
from upstartnet.training.corrections.kernels import add_amounts, draw_rows, fit_amounts
from upstartnet.training.corrections.learner import CorrectionLearner
from upstartnet.training.grower import Growth
from upstartnet.training.loss import POWERS, Deviance, LogLoss, Loss
from upstartnet.training.options import Options
from upstartnet.training.rows import ScoredSample
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.validation import evidence_scale
from upstartnet.workers import Workers, pieces_of

_MOST_DRAWN = 100_000  # Rows.
_MOST_SEARCHED = 7  # Classes that choose one correction's tests; its amounts are for all.
_ROW_CURVATURE = 0.4  # Of a regression's row, which tells more than a doubtful label's 0.25.


@dataclass(frozen=True)
class Problem:
    """Rows with the scores that a network gives them, in the units of training."""

    binned: BinnedSample
    sample: ScoredSample
    loss: Loss
    scale: TargetScale | None

    @classmethod
    def of(cls, binned: BinnedSample, network: Network, options: Options, workers: Workers) -> Self:
        table, sample = binned.table, binned.sample

        def score(piece: slice) -> np.ndarray:
            return scores_before(network, table.matrix[sample.rows[piece]])

        scores = np.concatenate(workers.map(score, pieces_of(len(sample))))
        loss: Loss = LogLoss(table.n_classes, network.floor)
        scale = None
        if options.loss in POWERS:
            loss = Deviance(POWERS[options.loss])
            scale = TargetScale.of(sample, POWERS[options.loss] > 0)
            sample = scale.applied(sample)
            scores = (scores - scale.undone.shift) / scale.undone.factor
        return cls(
            binned, ScoredSample(sample.rows, sample.labels, sample.weights, scores), loss, scale
        )

    @property
    def free(self) -> np.ndarray:
        n_classes = self.sample.scores.shape[1]
        return np.arange(n_classes == 2, n_classes)

    def widened(self, own: np.ndarray) -> np.ndarray:
        """Amounts for the `free` scores as amounts for all."""
        return np.pad(own.astype(np.float64), ((0, 0), (self.free[0], 0)))


@dataclass(frozen=True)
class Correction:
    tree: Growth  # Of `SPLIT` records.
    amounts: np.ndarray  # (branches, free scores).
    rows: np.ndarray  # The weight at each branch.


class Booster:
    """Learns from the first `n_train` rows of a problem, and scores the rest too."""

    def __init__(
        self, problem: Problem, n_train: int, rate: float, options: Options, workers: Workers
    ) -> None:
        self._problem, self._n_train, self._rate = problem, n_train, rate
        self._rng, self._workers = np.random.default_rng([options.seed, n_train]), workers
        self._learner = CorrectionLearner(problem.binned, options.constraints, self._rng)
        sample, free = problem.sample, problem.free
        self._pieces = [slice(p.start, min(p.stop, n_train)) for p in pieces_of(n_train)]
        self._first_held = len(self._pieces)
        held = pieces_of(len(sample) - n_train)
        self._pieces += [slice(p.start + n_train, p.stop + n_train) for p in held]
        self._targets = [problem.loss.targets(sample[piece], free) for piece in self._pieces]
        weights = sample.weights * evidence_scale(sample.weights)
        self._weights = (weights * (_ROW_CURVATURE if problem.scale else 1)).astype(np.float32)
        self.own, self._gradient, self._curvature = np.zeros(
            (3, len(sample), len(free)), np.float32
        )
        self._ends = np.zeros(len(sample), np.uint32)
        self.corrections: list[Correction] = []
        self.held_loss = self._move(np.zeros((1, len(free)), np.float32))

    def _move(self, amounts: np.ndarray) -> float:
        """Add the amounts of the branches where rows end. Return the loss of those held out."""

        def move(index: int) -> float:
            piece = self._pieces[index]
            add_amounts(self.own[piece], amounts, self._ends[piece])
            rows = self._targets[index], self.own[piece], self._weights[piece]
            loss, self._gradient[piece], self._curvature[piece] = self._problem.loss.tangent(*rows)
            return loss

        return sum(self._workers.map(move, range(len(self._pieces)))[self._first_held :])

    def refit(self, tree: Growth) -> None:
        """Add a correction with these tests, and with amounts that are fitted here."""
        binned, ends = self._problem.binned, self._ends
        place, cut, gap = tree.nodes["place"], tree.nodes["cut"], tree.nodes["gap"]
        ranges = ranges_of(place, cut, gap, (cut > 0) & ~binned.is_categorical[place], tree.callers)
        self._workers.map(lambda p: find_ends(binned.bins, p.start, ranges, ends[p]), self._pieces)
        steps, rows = fit_amounts(
            ends[: self._n_train], self._gradient, self._curvature,
            frozen(self._problem.sample.weights), tree.callers, frozen(tree.nodes["sign"]),
            float(config.CORRECTION_PENALTY),
        )  # fmt: skip
        amounts = (steps * self._rate).astype(np.float32)
        self.held_loss = self._move(amounts)
        self.corrections.append(Correction(tree, amounts, rows))

    def extend(self, size: tuple[int, int]) -> None:
        """Grow and add one correction, unless the columns that its root tries offer nothing."""
        n_train, rng = self._n_train, self._rng
        searched = rng.permutation(self.own.shape[1])[:_MOST_SEARCHED]
        count = min(
            max(config.CORRECTION_ROWS * n_train, 4.0 * config.CORRECTION_FEWEST),
            float(_MOST_DRAWN),
        )
        slopes = self._gradient[:n_train], self._curvature[:n_train]
        rows, lanes = draw_rows(*slopes, rng.random(n_train, np.float32), count, searched)
        tree = self._learner.tree(rows, lanes, size, self._workers)
        if len(tree.nodes):
            self.refit(tree)
