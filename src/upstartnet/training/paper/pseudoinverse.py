"""Weighted least squares on a node's inputs, read a block of rows at a time."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from upstartnet.model.layers import INPUT, NUMBER, input_values

_BLOCK_CELLS = 500_000
_MOST_BLOCK_ROWS = 16_384
_FEWEST_BLOCK_ROWS = 1024
# The pseudoinverse is the limit of a vanishing ridge, which is ten times quicker to solve.
_RIDGE = 1e-11
_NEGLIGIBLE = 1e-9
_CONSTANT = np.array([(NUMBER, 0, 0.0, 1.0, 1.0, 1.0, 1.0)], INPUT)  # Any cell, held at 1.


class Design:
    """The values of `inputs`, then of a constant 1, on `rows`."""

    def __init__(self, matrix: np.ndarray, rows: np.ndarray, inputs: np.ndarray) -> None:
        self._matrix, self._rows = matrix, rows
        self._inputs = np.concatenate([inputs, _CONSTANT])
        self.width = len(self._inputs)
        self.wide = self.width > len(rows)
        self._step = min(max(_BLOCK_CELLS // self.width, _FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)

    @cached_property
    def whole(self) -> np.ndarray:
        """Every value, with shape `(width, rows)`: only for a small or a wide node."""
        return input_values(self._matrix, self._rows, self._inputs)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Spans of the rows, in order, with their values."""
        if len(self._rows) <= self._step:
            yield slice(None), self.whole
            return
        for start in range(0, len(self._rows), self._step):
            span = slice(start, start + self._step)
            yield span, input_values(self._matrix, self._rows[span], self._inputs)


def _targets(places: np.ndarray, neurons: np.ndarray) -> np.ndarray:
    return np.where(places[:, None] == neurons, 1.0, -1.0)


def _normal_equations(
    design: Design, places: np.ndarray, neurons: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    gram, moments = np.zeros((design.width, design.width)), np.zeros((design.width, len(neurons)))
    for span, values in design.blocks():
        roots = np.sqrt(shares[span])
        scaled = values * roots
        gram += scaled @ scaled.T
        moments += scaled @ (_targets(places[span], neurons) * roots[:, None])
    return gram, moments


def _solve(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    gram.flat[:: len(gram) + 1] += _RIDGE * gram.trace()
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return cho_solve(factor, right, check_finite=False)


def least_squares(
    design: Design, places: np.ndarray, neurons: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """For each of `neurons`, the shortest weights nearest to +1 on its rows and -1 on the rest."""
    if not design.wide:
        return _solve(*_normal_equations(design, places, neurons, shares)).T
    # With more inputs than rows, the rows' own Gram matrix is the smaller one.
    roots, gram = np.sqrt(shares), np.zeros((len(shares), len(shares)))
    for start in range(0, design.width, _FEWEST_BLOCK_ROWS):
        scaled = design.whole[start : start + _FEWEST_BLOCK_ROWS] * roots
        gram += scaled.T @ scaled
    mixture = _solve(gram, _targets(places, neurons) * roots[:, None])
    return (design.whole @ (mixture * roots[:, None])).T


def select_inputs(
    design: Design, places: np.ndarray, neurons: np.ndarray, shares: np.ndarray, most: int
) -> np.ndarray:
    """Up to `most` inputs, ascending, each added for lowering the summed squared error most."""
    if not design.wide:
        gram, moments = _normal_equations(design, places, neurons, shares)
        return _select_forward(gram.__getitem__, gram.diagonal(), moments, most)
    values = design.whole
    return _select_forward(
        lambda index: values @ (values[index] * shares),
        np.einsum("tr,tr,r->t", values, values, shares),
        values @ (_targets(places, neurons) * shares[:, None]),
        most,
    )


def _select_forward(
    gram_row: Callable[[int], np.ndarray], squares: np.ndarray, moments: np.ndarray, most: int
) -> np.ndarray:
    """A Cholesky factorisation that pivots on the constant, then on the most useful input."""
    factor = np.empty((most + 1, len(squares)))
    unexplained, chosen, index = squares.copy(), [], len(squares) - 1
    for step in range(most):
        length = np.sqrt(unexplained[index])
        factor[step] = (gram_row(index) - factor[:step, index] @ factor[:step]) / length
        moments = moments - np.outer(factor[step], moments[index] / length)
        unexplained -= factor[step] ** 2
        independent = unexplained > _NEGLIGIBLE * squares
        gains = (moments**2).sum(axis=1) / np.where(independent, unexplained, np.inf)
        if not independent.any():
            break
        index = int(np.argmax(independent & (gains >= gains.max() * (1 - _NEGLIGIBLE))))
        chosen.append(index)
    return np.sort(np.array(chosen, np.int64))
