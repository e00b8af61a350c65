"""A softmax node whose terms are chosen: its layer, and the sums that refit it on other rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upstartnet.network.layer import Layer, term_values
from upstartnet.network.terms import as_terms
from upstartnet.training.rows import ScoredSample
from upstartnet.units.basis import Basis
from upstartnet.units.softmax import Sums, Targets, minimise

_CHUNK_CELLS = 1 << 19
_FEWEST_CHUNK_ROWS = 2064  # Not a power of two, whose strides would collide in the cache.


@dataclass(frozen=True)
class NodeFit:
    """Weights on centred terms, each the product of a pair of the basis's factors."""

    labels: np.ndarray  # The classes that have a neuron,
    free: np.ndarray  # and those among them that have weights.
    lean: np.ndarray
    basis: Basis
    pairs: np.ndarray
    weights: np.ndarray
    variances: np.ndarray
    covariance: np.ndarray  # Of the weights, were all of the node's rows used.
    row_scale: float  # Turns the user's weights into numbers of rows.
    price: float  # What each term had to save.
    noise: float  # The share of labels that training takes to be random.
    sharpness: float = 1.0  # Multiplies the scores, to calibrate them.
    floor: float = 0.0  # Of a root: the share of probability to spread evenly.

    @cached_property
    def _expansion(self) -> tuple[np.ndarray, np.ndarray]:
        """The uncentred terms, and the matrix that carries weights to them and, last, the bias."""
        size, (first, second) = len(self.basis), self.pairs.T.astype(np.int64)
        one = np.full(len(first), size - 1)
        shift_first, shift_second = -self.basis.centres[first], -self.basis.centres[second]
        lefts = np.concatenate([first, first, second, one])
        codes = lefts * size + np.concatenate([second, one, one, one])
        amounts = np.stack(
            [np.ones(len(one)), shift_second, shift_first, shift_first * shift_second]
        )
        amounts = (amounts * self.basis.scales[first] * self.basis.scales[second]).ravel()
        used = np.flatnonzero(amounts)
        distinct, places = np.unique(codes[used], return_inverse=True)
        matrix = np.zeros((len(first), len(distinct)))
        np.add.at(matrix, (used % len(first), places), amounts[used])
        left, right = np.divmod(distinct[:-1], size)
        return as_terms(self.basis.factors[left], self.basis.factors[right]), matrix

    @cached_property
    def layer(self) -> Layer:
        terms, matrix = self._expansion
        weights = np.zeros((len(self.labels), len(terms) + 1))
        weights[np.searchsorted(self.labels, self.free)] = self.sharpness * self.weights @ matrix
        # Training knew no more digits than these, and exports can then store half as many.
        weights = weights.astype(np.float32).astype(np.float64)
        return Layer(self.labels, terms, weights[:, :-1], weights[:, -1], self.lean)

    def sums(self, matrix: np.ndarray, sample: ScoredSample, weights: np.ndarray) -> Sums:
        """The loss on `sample` at `weights`, and its gradient; both add up over samples."""
        terms, expansion = self._expansion
        expanded = (weights @ expansion).astype(np.float32)
        on_terms, targets = expanded[:, :-1].copy(), Targets.of(sample, self.free, self.row_scale)
        targets.offsets[: len(self.free)] += expanded[:, -1:]
        loss, slopes = 0.0, np.zeros(expanded.shape)
        length = max(_CHUNK_CELLS // max(len(terms), 32), _FEWEST_CHUNK_ROWS)
        for start in range(0, len(sample), length):
            chunk = slice(start, start + length)
            values = term_values(matrix, sample.rows[chunk], terms, np.float32)
            chunk_loss, _, residuals = targets[chunk].assess(on_terms @ values, self.noise)
            loss += chunk_loss
            slopes[:, :-1] += np.dot(residuals, values.T)  # Unlike `@`, it always frees the GIL.
            slopes[:, -1] += residuals.sum(axis=1)
        return loss, -slopes @ expansion.T

    def refitted(self, sums: Callable[[np.ndarray], Sums], max_steps: int) -> "NodeFit":
        """The same terms and prior, with the weights that suit the rows behind `sums`."""
        start = sums(self.weights)
        weights = minimise(sums, self.weights, start, self.variances, self.covariance, max_steps)
        return replace(self, weights=weights)
