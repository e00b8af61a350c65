"""The terms and blocks that a node has so far, with their weights, all fitted together."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.blocks import Block, Places
from upstartnet.training.additive.candidates import Candidates
from upstartnet.training.additive.columns import FLAG, GRID, family_settings
from upstartnet.training.additive.design import Design, gather, products, row_sums
from upstartnet.training.additive.node import AdditiveNode, folding_axis, needs_table
from upstartnet.training.additive.screening import important_rows
from upstartnet.training.additive.solver import Sums, minimise, preconditioner, within_signs
from upstartnet.training.loss import Deviance, Loss, Targets
from upstartnet.workers import stop_if_abandoned

_GRAM_ROWS = 7  # For each term. The matrix only guides the solver and the choice of terms.
_WILD_START, _RETREATS = 10, (1, 0.5, 0.2, 0.05, 0)  # Times the last loss; shares of the weights.


@dataclass(frozen=True)
class Member:
    """A block that is in the node."""

    block: Block
    places: Places
    weights: np.ndarray
    variance: np.ndarray  # For each score.


class JointFit:
    """No array is changed in place, so a shallow `snapshot` is a way back."""

    def __init__(self, found: Candidates, loss: Loss, targets: Targets, weights: np.ndarray):
        self.found, self._loss, self._all_targets = found, loss, targets
        self.n_scores, self.is_regression = targets.n_free, isinstance(loss, Deviance)
        self._has_log_link = isinstance(loss, Deviance) and loss.power > 0
        # A term is two factors, by their places; a plain term's second is the constant.
        self.pairs = np.append(0, found.required)[:, None] * [1, 0]
        self.weights = np.zeros((len(self.pairs), self.n_scores))
        self.variances = (
            np.where(self.pairs[:, :1] == 0, family_settings()[0, 0], 1.0) + self.weights
        )
        self.covariance = np.zeros((self.n_scores, 0, 0), np.float32)  # Of the terms' weights.
        self.members: tuple[Member, ...] = ()
        self.freedom = 0.0  # How many weights the rows have decided, rather than the prior.
        self.only: np.ndarray | None = None  # The keys of the effects to which it is confined.
        self.tried_grids: frozenset[int] = frozenset()
        self.use_rows(weights)

    def use_rows(self, weights: np.ndarray) -> None:
        """Fit to the first rows, one for each of `weights`."""
        self._rows, self._unit = slice(0, len(weights)), weights.max()
        self._given = (weights / self._unit).astype(np.float32)
        self._targets = Targets(*(each[self._rows] for each in self._all_targets))
        self._forget_values()
        self.own = self._design().scores(self._every_weight()[0])
        self.rescale()

    def rescale(self) -> None:
        """Put the loss in nats, which for a number depends on how much is still unexplained."""
        plain = self._loss.tangent(self._targets, self.own, self._given)
        self._precision = self._loss.precision(plain, self._given, self.freedom)
        self._row_weights = self._given * np.float32(self._precision)
        self.tangent = plain.times(self._precision)
        # A weight's variance, by family, follows what the scores vary by, shared among the columns.
        is_empty = len(self.pairs) == 1 and not self.members
        signal = (
            3.0 if is_empty else min(1 + self.own[:4096].var(axis=0).mean(), config.MOST_SIGNAL)
        )
        signal /= 1 + self.is_regression  # A standardised target varies less than log-odds do.
        self.expected = family_settings()[0]
        self.expected[1:] *= signal**config.SIGNAL_POWER / max(len(self.found.quantities), 1) ** 0.5

    @property
    def nats_per_weight(self) -> float:
        return self._precision / self._unit

    def allowance(self, most: int, budget: int) -> int:
        """`most`, or fewer where the scores are so many that they must share `budget`."""
        return min(most, max(budget // self.n_scores, config.LEAST_ALLOWANCE))

    @cached_property
    def _values(self) -> np.ndarray:
        """Of the terms. It is the largest array by far, so no two are kept at once."""
        return self._term_values(self._rows)

    def _forget_values(self) -> None:
        vars(self).pop("_values", None)

    def snapshot(self) -> "JointFit":
        other = copy(self)
        other._forget_values()
        return other

    def _term_values(self, rows: slice) -> np.ndarray:
        return products(self.found.values, self.pairs, rows.start, self.found.values[0, rows])

    def _design(self, rows: slice | None = None) -> Design:
        values = self._values if rows is None else self._term_values(rows)
        places = [member.places.of(rows or self._rows) for member in self.members]
        return Design(values, [member.block for member in self.members], places)

    def _every_weight(self) -> tuple[np.ndarray, np.ndarray]:
        weights = np.concatenate([self.weights, *(member.weights for member in self.members)])
        of_blocks = (np.broadcast_to(m.variance, m.weights.shape) for m in self.members)
        return weights, np.concatenate([self.variances, *of_blocks])

    def scores(self, rows: slice) -> np.ndarray:
        return self._design(rows).scores(self._every_weight()[0])

    def term_slopes(self) -> np.ndarray:
        """Of the loss and the prior together: 0 once the weights have settled."""
        return row_sums(self._values, self.tangent.gradient) + self.weights / self.variances

    def influence(self) -> tuple[np.ndarray, np.ndarray]:
        """Roughly the variance that each term, and each quantity, gives to the scores."""
        some = self._term_values(slice(0, min(len(self.own), 1024)))
        of_terms = (self.weights**2).sum(axis=1) * (some**2).mean(axis=1)
        of_reads = np.zeros(len(self.found.quantities) + 1)
        np.add.at(of_reads, self.found.reads[self.pairs], of_terms[:, None])
        for member in self.members:
            size = member.block.size if member.block.basis is None else 1
            of_reads[list(member.block.reads)] += (member.weights**2).sum() / size / 2
        return of_terms, of_reads[:-1]

    def is_open_to(self, reads: np.ndarray) -> np.ndarray:
        """Whether the effect of each row of two `reads` may be added to."""
        if self.only is None:
            return np.ones(len(reads), bool)
        return np.isin(self.found.effect_keys(reads), self.only)

    def gram(self, pairs: np.ndarray) -> np.ndarray:
        """For each score, the loss's curvature by each two of these terms, from a draw of rows."""
        used, places = np.unique(pairs, return_inverse=True)
        grams = np.empty((self.n_scores, len(pairs), len(pairs)), np.float32)
        most = max(1000, int(_GRAM_ROWS * len(pairs) / self.n_scores**0.4))
        for curvature, gram in zip(self.tangent.curvature.T, grams, strict=True):
            stop_if_abandoned()
            rows, boosts = important_rows(curvature, most)
            values, scales = (
                gather(self.found.values, used, rows),
                np.sqrt(curvature[rows] * boosts),
            )
            scaled = products(values, places.reshape(-1, 2), 0, scales)
            np.matmul(scaled, scaled.T, out=gram)
        return grams

    def set_terms(
        self, pairs: np.ndarray, weights: np.ndarray, variances: np.ndarray, covariance: np.ndarray
    ) -> None:
        if not np.array_equal(pairs, self.pairs):
            self._forget_values()
        self.pairs, self.weights = pairs, weights
        self.variances, self.covariance = variances, covariance

    def solve(self, most_passes: int) -> None:
        design, (weights, variances) = self._design(), self._every_weight()

        def sums(weights: np.ndarray) -> Sums:
            self.own = design.scores(weights)
            self.tangent = self._loss.tangent(self._targets, self.own, self._row_weights)
            return self.tangent.loss, design.slopes(self.tangent.gradient)

        before, start, n_terms = self.tangent.loss, sums(weights), len(self.pairs)
        if self._has_log_link and start[0] > _WILD_START * before:
            # New parts start from a quadratic model, and an exponential can leave that far behind.
            weights = min((weights * share for share in _RETREATS), key=lambda w: sums(w)[0])
            start = sums(weights)
        curvatures = design.block_curvatures(self.tangent.curvature)
        self.freedom = float(
            (1 - 1 / (1 + curvatures * variances[n_terms:])).sum()
            + (1 - np.einsum("kii->ik", self.covariance) / self.variances).sum()
        )
        precondition = preconditioner(self.covariance, curvatures, variances)
        weights = minimise(sums, weights, start, variances, precondition, most_passes)
        if self._targets.is_closed:  # Only the prior minds a shift of every score, so it decides.
            precisions = 1 / variances
            weights = weights - (weights * precisions).sum(1, keepdims=True) / precisions.sum(
                1, keepdims=True
            )
        free, *on_blocks = design.split(weights)
        self.members = tuple(
            replace(m, weights=own) for m, own in zip(self.members, on_blocks, strict=True)
        )
        self.weights = within_signs(free, self.covariance, self.found.signs(self.pairs[:, 0]))
        if self.weights is not free:
            sums(self._every_weight()[0])

    def node(self, labels: np.ndarray, free: np.ndarray) -> AdditiveNode:
        found = self.found
        blocks = [member.block for member in self.members]
        for index, block in enumerate(blocks):
            if block.family == GRID:
                blocks[index] = replace(
                    block, axes=tuple(map(found.with_shares, block.axes, block.reads))
                )
        singles, folded = self.pairs[self.pairs[:, 1] == 0, 0][1:], {}
        for read in sorted(
            {*found.reads[singles].tolist(), *(b.reads[0] for b in blocks if len(b.reads) == 1)}
        ):
            own = singles[found.reads[singles] == read]
            axes = [block.axes[0] for block in blocks if block.reads == (read,)]
            quantity, n_codes = found.quantities[read], found.n_codes[read]
            is_bent = found.menu.tables and (found.families[own] > FLAG).any()
            if axes or is_bent or needs_table(quantity, found.factors[own], n_codes > 0):
                axis = folding_axis(quantity, axes, found.factors[own], n_codes)
                folded[read] = found.with_shares(axis, read)
        used, pairs = np.unique(self.pairs, return_inverse=True)
        return AdditiveNode(
            labels,
            free,
            found.quantities,
            found.factors[used],
            found.reads[used],
            pairs.reshape(-1, 2),
            tuple(blocks),
            *self._every_weight(),
            self.covariance,
            self.nats_per_weight,
            found.signs(self.pairs[:, 0]),
            self.tangent.curvature.sum(axis=0, dtype=float),
            folded,
        )
