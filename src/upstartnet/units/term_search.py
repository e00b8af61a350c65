"""Choosing a softmax node's terms: each must save more loss than it costs."""

import numpy as np

from upstartnet.units.basis import STEP, Basis
from upstartnet.units.prior import PLAIN, Prior
from upstartnet.units.screening import Screen, important_rows
from upstartnet.units.search_kernels import pick_forward, products
from upstartnet.units.softmax import Sums, Targets, covariances, minimise
from upstartnet.workers import stop_if_abandoned

# There are far fewer single factors than products, so fewer of them look good by chance.
# A step's threshold was itself chosen on these rows.
_PRICE_BY_FAMILY, _STEP_SURCHARGE = (0.06, 0.25, 1.0, 0.0), 3.0
_KEEPING_PRICE = 0.5  # The share of a plain term's price that any term pays to stay.
_SOLVER_STEPS = 12


class TermSearch:
    """A set of terms with fitted weights, which grows and shrinks in batches.

    Term 0 is the bias. The second derivative is kept as one block for each class.
    """

    def __init__(
        self,
        basis: Basis,
        values: np.ndarray,
        targets: Targets,
        prior: Prior,
        curved: bool,
        noise: float,
    ) -> None:
        self._noise = noise
        self._basis, self._values, self._targets, self._prior = basis, values, targets, prior
        self._screen = Screen(basis, values, prior, curved)
        self._every_row = np.arange(len(values)), np.ones(len(values), np.float32)
        self.pairs = np.full((1, 2), len(basis) - 1, np.uint32)
        self.weights, self._own_sizes = np.zeros((targets.n_free, 1)), np.ones(1)
        self._design = self._term_values(self.pairs)
        self._sums(self.weights)
        self._solve(self._curvature_blocks(self.pairs))

    @property
    def n_terms(self) -> int:
        return len(self.pairs) - 1

    @property
    def variances(self) -> np.ndarray:
        return self._prior.variances(self.pairs) * self._own_sizes

    def extend(self, price: float, most: int) -> int:
        """Add up to `most` terms that each save `price`, refit, and say how many were added.

        The prior is learned again even if none is.
        """
        influence = (self.weights**2).sum(axis=0) * np.einsum("kii->i", self._blocks)
        length, size = max(64, 3 * most), len(self.pairs)
        shortlist = self._screen.shortlist(
            self.pairs, influence, self._residuals, self._row_curvatures(), length
        )
        blocks = self._curvature_blocks(np.vstack([self.pairs, shortlist]))
        covariance = covariances(blocks[:, :size, :size], self.variances)
        candidates = self._term_values(shortlist)
        picks = self._pick(shortlist, candidates, blocks, covariance, price, most)
        spreads = np.einsum("kii->ki", covariance)
        own_sizes = self._prior.learn(self.pairs, self._own_sizes, self.weights, spreads)
        self._own_sizes = np.append(own_sizes, np.ones(len(picks)))
        self.pairs = np.vstack([self.pairs, shortlist[picks]])
        self.weights = np.hstack([self.weights, np.zeros((len(self.weights), len(picks)))])
        self._design = np.hstack([self._design, candidates.take(picks, axis=1)])
        kept = np.append(np.arange(size), size + picks)
        self._solve(blocks.take(kept, axis=1).take(kept, axis=2))
        return len(picks)

    def trim(self, price: float, most_terms: int) -> None:
        """Drop terms that later ones have made idle, and the weakest of any over `most_terms`."""
        while self.n_terms:
            spreads = np.einsum("kii->ki", self.covariance)
            savings = (self.weights**2 / spreads).sum(axis=0)[1:] / 2
            rent = _KEEPING_PRICE * _PRICE_BY_FAMILY[PLAIN] * price
            idle = min(np.sum(savings < rent), self.n_terms // 3 + 1)
            excess = self.n_terms - most_terms
            if excess <= 0 and idle <= self.n_terms // 20:
                return
            # Two terms may each look idle only because of the other, so few go at a time.
            count = max(idle, 1, min(excess, self.n_terms // 8))
            kept = np.sort(np.append(0, 1 + np.argsort(savings, kind="stable")[count:]))
            self.pairs, self._own_sizes = self.pairs[kept], self._own_sizes[kept]
            self.weights, self._design = self.weights[:, kept], self._design.take(kept, axis=1)
            self._sums(self.weights)
            self._solve(self._blocks.take(kept, axis=1).take(kept, axis=2))

    def _pick(
        self,
        shortlist: np.ndarray,
        candidates: np.ndarray,
        blocks: np.ndarray,
        covariance: np.ndarray,
        price: float,
        most: int,
    ) -> np.ndarray:
        """Forward selection, once all that the present terms could do is taken out."""
        size, floors = len(self.pairs), (1 / self._prior.variances(shortlist)).astype(np.float32)
        shared = blocks[:, :size, size:]
        explained = covariance @ shared
        curvatures = blocks[:, size:, size:] - shared.transpose(0, 2, 1) @ explained
        curvatures += np.diag(floors)
        unsettled = self._slopes(self._design) - self.weights / self.variances
        slopes = self._slopes(candidates)
        slopes -= (unsettled.astype(np.float32)[:, None, :] @ explained)[:, 0]
        prices = price * np.take(_PRICE_BY_FAMILY, self._prior.families(shortlist))
        prices += _STEP_SURCHARGE * (self._basis.roles[shortlist] == STEP).any(axis=1)
        return pick_forward(curvatures, slopes, floors, prices, min(most, len(shortlist)))

    def _term_values(self, pairs: np.ndarray) -> np.ndarray:
        return products(self._values, *self._every_row, pairs)

    def _sums(self, weights: np.ndarray) -> Sums:
        scores = weights.astype(np.float32) @ self._design.T
        self._loss, self._probabilities, self._residuals = self._targets.assess(scores, self._noise)
        return self._loss, -self._slopes(self._design)

    def _slopes(self, design: np.ndarray) -> np.ndarray:
        return np.dot(self._residuals, design)  # `@` keeps the GIL if its result is small.

    def _row_curvatures(self) -> np.ndarray:
        return self._probabilities * (1 - self._probabilities) * self._targets.weights

    def _curvature_blocks(self, pairs: np.ndarray) -> np.ndarray:
        # A confident mistake has no curvature of its own, and would invite a wild step.
        by_row = np.maximum(self._row_curvatures(), np.float32(0.05) * np.abs(self._residuals))
        blocks = np.empty((len(by_row), len(pairs), len(pairs)), np.float32)
        most = max(500, (8 if len(by_row) < 3 else 3) * len(pairs))
        for curvature, block in zip(by_row, blocks, strict=True):
            stop_if_abandoned()
            rows, boosts = important_rows(curvature, most)
            scaled = products(self._values, rows, np.sqrt(curvature[rows] * boosts), pairs)
            np.matmul(scaled.T, scaled, out=block)
        return blocks

    def _solve(self, blocks: np.ndarray) -> None:
        variances = self.variances
        self._blocks, self.covariance = blocks, covariances(blocks, variances)
        start = self._loss, -self._slopes(self._design)
        self.weights = minimise(
            self._sums, self.weights, start, variances, self.covariance, _SOLVER_STEPS
        )
