"""A shortlist of the terms that best match what a node still gets wrong."""

from functools import lru_cache

import numpy as np

from upstartnet.units.basis import FLAG, NUMBER, Basis
from upstartnet.units.prior import Prior
from upstartnet.units.search_kernels import thin

_POOL, _POOL_FOR_MANY_CLASSES = 192, 128  # Factors whose products are all screened.
_ROWS, _ROWS_FOR_MANY_CLASSES = 4000, 1000  # For each class.
_POOL_PRIORITY = np.array([12, 6, 1, 2, 0.3, 0.1, 0])  # By role.
_SINGLE_BONUS = 3  # A single factor overlaps more with the terms present, which hides its gain.


def important_rows(importance: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """About `most` rows, drawn by importance, and the weights that keep sums over them true."""
    cut = float(importance.sum()) / most * (0.1 if 2 * len(importance) <= most else 1.0)
    return thin(importance, max(cut, 1e-12))


@lru_cache(maxsize=4)
def _upper_triangle(size: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(size)


class Screen:
    """Scores each candidate as if it were the only term added."""

    def __init__(self, basis: Basis, values: np.ndarray, prior: Prior, curved: bool) -> None:
        self._basis, self._values, self._prior, self._curved = basis, values, prior, curved
        self._squares = values * values
        spread = self._squares[:2048].mean(axis=0) - values[:2048].mean(axis=0) ** 2
        self._priority = _POOL_PRIORITY[basis.roles] * np.where(basis.roles == FLAG, spread, 1)

    def shortlist(
        self,
        present: np.ndarray,
        influence: np.ndarray,
        residuals: np.ndarray,
        curvatures: np.ndarray,
        length: int,
    ) -> np.ndarray:
        """The best pairs that are not `present`; `influence` is that of each one that is."""
        size = len(self._basis)
        singles = np.column_stack([np.arange(size), np.full(size, size - 1)])
        floors = 1 / self._prior.variances(singles)
        gains = np.dot(residuals, self._values) ** 2 / (np.dot(curvatures, self._squares) + floors)
        codes, gains = singles @ [size, 1], _SINGLE_BONUS * gains.sum(axis=0)
        if self._curved:
            pool = self._pool(present, influence, len(residuals))
            first, second = _upper_triangle(len(pool))
            product_gains = self._product_gains(pool, residuals, curvatures)[first, second]
            codes = np.append(codes, pool[first] * size + pool[second])
            gains = np.append(gains, product_gains)
        leading = min(length + len(present), len(gains))
        top = np.argpartition(-gains, leading - 1)[:leading]
        top = top[(gains[top] > 0) & ~np.isin(codes[top], present @ [size, 1])]
        top = top[np.lexsort((codes[top], -gains[top]))[:length]]
        return np.column_stack(np.divmod(codes[top], size)).astype(np.uint32)

    def _pool(self, present: np.ndarray, influence: np.ndarray, n_classes: int) -> np.ndarray:
        """Plain factors first, then shapes, leaning to the columns that the node already uses."""
        columns = self._prior.columns
        by_column = np.bincount(columns[present].ravel(), influence.repeat(2), columns.max() + 1)
        weight = by_column[columns[:-1]]
        priority = np.sqrt(weight + 0.02 * weight.mean() + 1e-9) * self._priority[:-1]
        size = _POOL if n_classes < 3 else _POOL_FOR_MANY_CLASSES
        return np.sort(np.argsort(-priority, kind="stable")[:size])

    def _product_gains(
        self, pool: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray
    ) -> np.ndarray:
        floors = 1 / self._prior.product_variances(pool)
        gains = np.zeros_like(floors)
        most = _ROWS if len(residuals) < 3 else _ROWS_FOR_MANY_CLASSES
        for residual, curvature in zip(residuals, curvatures, strict=True):
            rows, boosts = important_rows(np.abs(residual) + curvature, most)
            values = self._values[rows].take(pool, axis=1)
            slopes = (values.T * (residual[rows] * boosts)) @ values
            values *= values
            values *= np.sqrt(curvature[rows] * boosts)[:, None]
            gains += slopes * slopes / (values.T @ values + floors)
        # Within a column only the square is new: ramps already give it any other shape.
        columns = self._prior.columns[pool]
        squares = gains.diagonal() * (self._basis.roles[pool] == NUMBER)
        gains[columns[:, None] == columns] = 0
        np.fill_diagonal(gains, squares)
        return gains
