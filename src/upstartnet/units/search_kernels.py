"""The hot loops of a softmax node's search for terms."""

import numpy as np

from upstartnet.compiling import training_kernel


@training_kernel
def products(
    values: np.ndarray, rows: np.ndarray, scales: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """`scales[i] * values[rows[i], a] * values[rows[i], b]` for each `(a, b)` of `pairs`."""
    out = np.empty((len(rows), len(pairs)), np.float32)
    for i in range(len(rows)):
        row, scale = rows[i], scales[i]
        for term in range(len(pairs)):
            out[i, term] = scale * values[row, pairs[term, 0]] * values[row, pairs[term, 1]]
    return out


@training_kernel
def thin(importance: np.ndarray, cut: float) -> tuple[np.ndarray, np.ndarray]:
    """Every row at or above `cut` and a proportional share of the rest, with inverse chances."""
    rows, boosts = np.empty(len(importance), np.int64), np.empty(len(importance), np.float32)
    count, owed = 0, 0.5
    for row in range(len(importance)):
        chance = min(importance[row] / cut, 1.0)
        owed += chance
        if owed >= 1.0:
            owed -= 1.0
            rows[count], boosts[count] = row, 1 / chance
            count += 1
    return rows[:count], boosts[:count]


@training_kernel
def best_steps(
    cells: np.ndarray, order: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column of sorted `cells`, the place after which a step saves most, and how much.

    `order` gives each sorted cell's row of `residuals` and `curvatures`, which are by class.
    """
    n_classes = residuals.shape[1]
    places, gains = np.zeros(len(cells), np.int64), np.zeros(len(cells))
    total, below = np.zeros((2, n_classes), np.float32), np.zeros((2, n_classes), np.float32)
    for row in range(len(residuals)):
        for k in range(n_classes):
            total[0, k] += residuals[row, k]
            total[1, k] += curvatures[row, k]
    unsplit, one = 0.0, np.float32(1)
    for k in range(n_classes):
        unsplit += total[0, k] ** 2 / (total[1, k] + one)
    for column in range(len(cells)):
        below[:] = 0.0
        for i in range(cells.shape[1] - 1):
            row = order[column, i]
            for k in range(n_classes):
                below[0, k] += residuals[row, k]
                below[1, k] += curvatures[row, k]
            if cells[column, i + 1] > cells[column, i]:
                split = np.float32(0)
                for k in range(n_classes):
                    split += below[0, k] ** 2 / (below[1, k] + one)
                    split += (total[0, k] - below[0, k]) ** 2 / (total[1, k] - below[1, k] + one)
                if (split - unsplit) / 2 > gains[column]:
                    places[column], gains[column] = i, (split - unsplit) / 2
    return places, gains


@training_kernel
def pick_forward(
    curvatures: np.ndarray, slopes: np.ndarray, floors: np.ndarray, prices: np.ndarray, most: int
) -> np.ndarray:
    """Forward selection on a quadratic: take the candidate that saves most above its price.

    `curvatures` is (classes, candidates, candidates), with at least `floors` on its diagonal.
    Each pick is one step of a Cholesky factorisation, which discounts what it already explains.
    """
    n_classes, n_candidates = slopes.shape
    factor = np.zeros((n_classes, most, n_candidates), np.float32)
    left, slopes, prices = np.empty_like(slopes), slopes.copy(), prices.copy()
    for k in range(n_classes):
        for j in range(n_candidates):
            left[k, j] = max(curvatures[k, j, j], floors[j])
    picks, column = np.empty(most, np.int64), np.empty(n_candidates, np.float32)
    for step in range(most):
        best, best_profit = -1, 0.0
        for j in range(n_candidates):
            profit = -prices[j]
            for k in range(n_classes):
                profit += slopes[k, j] ** 2 / left[k, j] / 2
            if profit > best_profit:
                best, best_profit = j, profit
        if best < 0:
            return picks[:step]
        picks[step], prices[best] = best, 1e30
        for k in range(n_classes):
            for j in range(n_candidates):
                column[j] = curvatures[k, best, j]
            for earlier in range(step):
                shared = factor[k, earlier, best]
                for j in range(n_candidates):
                    column[j] -= shared * factor[k, earlier, j]
            scale = np.float32(1) / np.sqrt(left[k, best])
            explained = slopes[k, best] * scale
            for j in range(n_candidates):
                entry = column[j] * scale
                factor[k, step, j] = entry
                slopes[k, j] -= entry * explained
                left[k, j] = max(left[k, j] - entry * entry, floors[j])
    return picks
