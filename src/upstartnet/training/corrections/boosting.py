"""Adding corrections one at a time to a network's scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.fitted import AnyNetwork, scores_before_corrections
from upstartnet.model.corrections import find_ends, passing_ranges
from upstartnet.model.network import Network
from upstartnet.model.routers import ABOVE
from upstartnet.model.tree import Tree
from upstartnet.model.wiring import Wiring
from upstartnet.training import config
from upstartnet.training.corrections.kernels import add_amounts, draw_rows, fit_amounts
from upstartnet.training.corrections.learner import CorrectionLearner
from upstartnet.training.evidence import Evidence
from upstartnet.training.grower import Growth
from upstartnet.training.losses import Deviance, LogLoss, Loss, TargetScale
from upstartnet.training.options import Options
from upstartnet.training.rows import Sample
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.workers import Workers, pieces_of

_MOST_SEARCHED = 7  # Outputs whose derivatives fit in a row's lanes, and so choose the tests.


@dataclass(frozen=True)
class Correction:
    growth: Growth  # Of `SPLIT` records.
    amounts: np.ndarray  # (branches, outputs), in the units of training.
    rows: np.ndarray  # The weight at each branch.


@dataclass(frozen=True)
class Problem:
    """Rows with the scores that a network gives them, both in the units of training."""

    binned: BinnedSample
    sample: Sample
    scores: np.ndarray
    loss: Loss
    scale: TargetScale
    precision: float  # Brings weights to the units that `CORRECTION_PENALTY` is set in.

    @classmethod
    def of(
        cls,
        binned: BinnedSample,
        evidence: Evidence,
        network: AnyNetwork,
        power: float | None,
        workers: Workers,
    ) -> Self:
        """`power` is that of a regression's deviance."""
        table, sample = binned.table, binned.sample

        def score(piece: slice) -> np.ndarray:
            return scores_before_corrections(network, table.matrix[sample.rows[piece]])

        scores = np.concatenate(workers.map(score, pieces_of(len(sample))))
        if power is None:
            loss = LogLoss(table.n_classes)
            precision = evidence.baseline_precision(sample, loss)
            return cls(binned, sample, scores, loss, TargetScale(), precision)
        assert isinstance(network, Network)
        scale = TargetScale.of(sample, power > 0)
        bounds = (np.array([network.link.low, network.link.high]) - scale.centre) / scale.unit
        scores = (scores - scale.shift) / scale.factor
        n_observations = evidence.observations[sample.rows].sum()
        precision = config.NUMBER_CURVATURE * n_observations / sample.weights.sum()
        return cls(
            binned, scale.applied(sample), scores, Deviance(power, *bounds), scale, precision
        )

    def tree(self, correction: Correction) -> Tree:
        """`correction` as the model has it: of cells, and in the user's units."""
        growth, rows = correction.growth, correction.rows
        wiring = Wiring(growth.n_branches, growth.consultants, rows, np.zeros(len(rows)))
        values = self.scale.factor * correction.amounts.astype(float)
        return Tree(wiring, np.arange(wiring.n_nodes + 1), self.binned.tests(growth.nodes), values)


class Booster:
    """Learns from the first `n_train` rows of a problem, and scores the rest too."""

    def __init__(
        self, problem: Problem, n_train: int, rate: float, options: Options, workers: Workers
    ) -> None:
        self._problem = problem
        self._n_train = n_train
        self._rate = rate
        self._workers = workers
        self._rng = np.random.default_rng([options.seed, n_train])
        self._learner = CorrectionLearner(problem.binned, options.constraints, self._rng)
        n_rows, n_outputs = problem.scores.shape
        trained = [slice(piece.start, min(piece.stop, n_train)) for piece in pieces_of(n_train)]
        held = [slice(p.start + n_train, p.stop + n_train) for p in pieces_of(n_rows - n_train)]
        self._pieces = trained + held
        self._first_held = len(trained)
        self._weights = (problem.sample.weights * problem.precision).astype(np.float32)
        self._scores = problem.scores.astype(np.float32, order="C")
        self._gradient, self._curvature = np.zeros((2, n_rows, n_outputs), np.float32)
        self._ends = np.zeros(n_rows, np.uint32)
        self.corrections: list[Correction] = []
        self.held_loss = self._move(np.zeros((1, n_outputs), np.float32))

    @property
    def held_scores(self) -> np.ndarray:
        return self._scores[self._n_train :].astype(float)

    def _move(self, amounts: np.ndarray) -> float:
        """Add the amounts of the branches where rows end. Return the loss of those held out."""

        def move(piece: slice) -> float:
            add_amounts(self._scores[piece], amounts, self._ends[piece])
            derivatives = self._problem.loss.derivatives(
                self._scores[piece], self._problem.sample.labels[piece], self._weights[piece]
            )
            self._gradient[piece] = derivatives.gradient
            self._curvature[piece] = derivatives.curvature
            return derivatives.loss

        return sum(self._workers.map(move, self._pieces)[self._first_held :])

    def refit(self, growth: Growth) -> None:
        """Add a correction with these tests, and with amounts that are fitted here."""
        binned, splits, ends = self._problem.binned, growth.nodes, self._ends
        is_step = binned.kinds(splits) == ABOVE
        ranges = passing_ranges(
            splits["place"], splits["cut"], splits["gap"], is_step, growth.callers
        )
        self._workers.map(
            lambda piece: find_ends(binned.bins, piece.start, ranges, ends[piece]), self._pieces
        )
        steps, rows = fit_amounts(
            ends[: self._n_train], self._gradient, self._curvature,
            frozen(self._problem.sample.weights), growth.callers, frozen(splits["sign"]),
            float(config.CORRECTION_PENALTY),
        )  # fmt: skip
        amounts = (steps * self._rate).astype(np.float32)
        self.held_loss = self._move(amounts)
        self.corrections.append(Correction(growth, amounts, rows))

    def extend(self, size: tuple[int, int]) -> None:
        """Grow and add one correction, unless the columns that its root tries offer nothing."""
        n_train, rng = self._n_train, self._rng
        searched = rng.permutation(self._scores.shape[1])[:_MOST_SEARCHED]
        n_drawn = float(np.clip(config.CORRECTION_ROWS * n_train, *config.CORRECTION_DRAWN))
        derivatives = self._gradient[:n_train], self._curvature[:n_train]
        rows, lanes = draw_rows(*derivatives, rng.random(n_train, np.float32), n_drawn, searched)
        growth = self._learner.grow(rows, lanes, size, self._workers)
        if len(growth.nodes):
            self.refit(growth)
