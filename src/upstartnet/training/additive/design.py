"""A node's terms and blocks on some rows: from weights to scores, and from gradients back."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from upstartnet.compiling import training_kernel
from upstartnet.network.layer import term_values
from upstartnet.network.terms import as_terms
from upstartnet.training.additive.blocks import Block, Places, padded

_STRIP = 256


def factor_values(factors: np.ndarray, reads: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Each factor on the row of `cells` that it reads; -1 stands for the constant."""
    values, rows = np.empty((len(factors), cells.shape[1]), np.float32), np.arange(cells.shape[1])
    values[reads < 0], plain = 1, as_terms(factors)
    for read in np.unique(reads[reads >= 0]):
        own = reads == read
        values[own] = term_values(cells[read, :, None], rows, plain[own], np.float32)
    return values


@training_kernel
def products(values: np.ndarray, pairs: np.ndarray, start: int, scales: np.ndarray) -> np.ndarray:
    """Each pair of factors' `values` multiplied, and by `scales`, on the rows from `start` on."""
    out = np.empty((len(pairs), len(scales)), np.float32)
    for term in range(len(pairs)):
        first, second = values[pairs[term, 0], start:], values[pairs[term, 1], start:]
        for i in range(len(scales)):
            out[term, i] = first[i] * second[i] * scales[i]
    return out


@training_kernel
def gather(values: np.ndarray, factors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[np.ix_(factors, rows)]`, several times faster."""
    out = np.empty((len(factors), len(rows)), np.float32)
    for place in range(len(factors)):
        own = values[factors[place]]
        for i in range(len(rows)):
            out[place, i] = own[np.uint64(rows[i])]
    return out


def row_sums(values: np.ndarray, by_row: np.ndarray) -> np.ndarray:
    """`values @ by_row`. For a few scores, BLAS is twice as fast on a few rows at a time."""
    if not 1 < by_row.shape[1] <= 12:
        return np.dot(values, by_row)
    whole = len(by_row) - len(by_row) % _STRIP
    strips = values[:, :whole].reshape(len(values), -1, _STRIP).transpose(1, 0, 2)
    sums = strips @ by_row[:whole].reshape(-1, _STRIP, by_row.shape[1])
    return sums.sum(axis=0) + values[:, whole:] @ by_row[whole:]


@dataclass(frozen=True)
class Design:
    """Weights have a row for each term, then for each block's own, and a column for each score."""

    terms: np.ndarray  # Their values, with shape (terms, rows).
    blocks: Sequence[Block]
    places: Sequence[Places]

    def split(self, weights: np.ndarray) -> list[np.ndarray]:
        """The weights of the terms, then of each block."""
        sizes = [len(self.terms), *(block.size for block in self.blocks)]
        return [
            weights[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)
        ]

    def scores(self, weights: np.ndarray) -> np.ndarray:
        on_terms, *on_blocks = self.split(weights.astype(np.float32))
        # Unlike `@`, `dot` always frees the GIL.
        scores = np.dot(self.terms.T, on_terms)
        if not self.blocks:
            return scores
        scores = padded(scores)
        for block, places, own in zip(self.blocks, self.places, on_blocks, strict=True):
            block.add_scores(places, own, scores)
        return np.ascontiguousarray(scores[:, : weights.shape[1]])

    def _histograms(self, by_row: np.ndarray) -> list[tuple[Block, np.ndarray]]:
        wide, width = padded(by_row) if self.blocks else by_row, by_row.shape[1]
        return [
            (b, b.histogram(p, wide)[:, :width])
            for b, p in zip(self.blocks, self.places, strict=True)
        ]

    def slopes(self, gradient: np.ndarray) -> np.ndarray:
        slopes = [block.slopes(sums) for block, sums in self._histograms(gradient)]
        return np.concatenate([row_sums(self.terms, gradient), *slopes], dtype=np.float64)

    def block_curvatures(self, curvature: np.ndarray) -> np.ndarray:
        own = [block.curvatures(sums) for block, sums in self._histograms(curvature)]
        return np.concatenate([curvature[:0], *own], dtype=np.float64)
