"""Quick looks at what a node still gets wrong: for products, jumps and tests to route by."""

import numpy as np

from upstartnet.compiling import training_kernel
from upstartnet.training import config
from upstartnet.training.additive.design import gather, products
from upstartnet.training.loss import Tangent


def important_rows(importance: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """About `most` rows, drawn by importance, and the weights that keep sums over them true."""
    total = float(importance.sum(dtype=float))
    cut = max(total / most * (0.1 if 2 * len(importance) <= most else 1.0), 1e-30)
    chances = np.minimum(importance / np.float32(cut), 1)
    reach = (np.cumsum(chances, dtype=float) + 0.5).astype(np.int32)
    rows = np.flatnonzero(np.diff(reach, prepend=0))
    return rows, 1 / chances[rows]


def _telling_rows(
    tangent: Tangent, score: int, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some rows for one score, with their gradient and curvature scaled up to stand for all."""
    gradient, curvature = tangent.gradient[:, score], tangent.curvature[:, score]
    most = int(most / tangent.gradient.shape[1] ** 0.6)
    rows, boosts = important_rows(np.abs(gradient) + curvature / 2, most)
    return rows, gradient[rows] * boosts, curvature[rows] * boosts


def product_gains(
    values: np.ndarray, pool: np.ndarray, tangent: Tangent, variance: float
) -> np.ndarray:
    """What the product of each two factors of `pool` would save if it were added alone."""
    gains = np.zeros((len(pool), len(pool)), np.float32)
    for score in range(tangent.gradient.shape[1]):
        rows, gradient, curvature = _telling_rows(tangent, score, config.SCREENED_ROWS)
        some = gather(values, pool, rows)
        slopes = (some * gradient) @ some.T
        some *= some
        some *= np.sqrt(curvature)
        gains += slopes * slopes / (some @ some.T + np.float32(1 / variance))
    return gains / 2


def routing_gains(
    sides: np.ndarray, values: np.ndarray, pairs: np.ndarray, tangent: Tangent
) -> np.ndarray:
    """For each way to divide the rows, how clearly the sides want other weights for these terms."""
    used, places = np.unique(pairs, return_inverse=True)
    gains = np.zeros(len(sides))
    for score in range(tangent.gradient.shape[1]):
        rows, gradient, curvature = _telling_rows(tangent, score, 4 * config.SCREENED_ROWS)
        inside = gather(sides, np.arange(len(sides)), rows)
        slopes = products(
            gather(values, used, rows), places.reshape(-1, 2), 0, np.ones_like(gradient)
        )
        spreads = slopes * slopes * ((gradient * gradient + curvature) / 2)
        slopes *= gradient
        within = inside @ spreads.T
        shares = within / (spreads.sum(axis=1) + 1e-9)
        contrasts = inside @ slopes.T - shares * slopes.sum(axis=1)
        gains += np.maximum(contrasts**2 / (np.abs(within * (1 - shares)) + 1) - 4, 0).sum(axis=1)
    return gains / 2


@training_kernel
def best_cut(
    cells: np.ndarray, order: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> tuple[int, float]:
    """The rank in `order` after which a step would save most, and what it would save."""
    width = gradient.shape[1]
    sums = np.zeros((4, width))  # Gradient and curvature: of all rows, and of those passed.
    for row in range(len(gradient)):
        for k in range(width if cells[row] == cells[row] else 0):
            sums[0, k] += gradient[row, k]
            sums[1, k] += curvature[row, k]
    best, best_gain, fewest = 0, 0.0, 10  # On fewer rows, a step would only fit outliers.
    for rank in range(len(order) - 1):
        at = np.uint32(order[rank])
        for k in range(width):
            sums[2, k] += gradient[at, k]
            sums[3, k] += curvature[at, k]
        if (
            cells[np.uint32(order[rank + 1])] > cells[at]
            and fewest <= rank + 1 <= len(order) - fewest
        ):
            gain = 0.0
            for k in range(width):
                share = sums[3, k] / (sums[1, k] + 1e-9)
                gain += (sums[2, k] - share * sums[0, k]) ** 2 / (sums[3, k] * (1 - share) + 1)
            if gain > best_gain:
                best, best_gain = rank, gain
    return best, best_gain / 2


def jump_gain(cells: np.ndarray, order: np.ndarray, rank: int, tangent: Tangent) -> float:
    """What a step after `rank` saves on the rows around it, beyond what a slope would."""
    reach = max(len(order) // 16, 20)
    first = max(rank - reach, 0)
    rows = order[first : rank + 1 + reach]
    ranks = np.searchsorted(cells[rows], cells[rows]) + np.searchsorted(
        cells[rows], cells[rows], "right"
    )
    shapes = np.array([np.ones(len(rows)), ranks / len(rows) - 1, cells[rows] > cells[order[rank]]])
    slopes = (shapes @ tangent.gradient[rows]).T
    inverse = np.linalg.inv(
        (shapes * tangent.curvature[rows].T[:, None]) @ shapes.T + 0.1 * np.eye(3)
    )
    steps = (inverse[:, 2] * slopes).sum(axis=1)
    return float(np.maximum(steps**2 / inverse[:, 2, 2] - 1, 0).sum() / 2)
