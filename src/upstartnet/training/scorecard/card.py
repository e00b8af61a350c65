"""A value for every band of some columns: fitting them together, and merging or dropping some."""

from functools import partial

import numpy as np
from scipy import linalg, sparse

from upstartnet.training import config
from upstartnet.training.loss import LogLoss
from upstartnet.training.rows import Rows, Sample, ScoredSample
from upstartnet.training.scorecard.bands import Bands
from upstartnet.workers import stop_if_abandoned

_MOST_PASSES, _SETTLED_NATS, _BIAS_VARIANCE = 30, 0.5, 100.0
_LOSS, _SECOND = LogLoss(2), np.ones(1, np.int64)


class Card:
    """It minimises `precision * log loss + sum(values**2) / (2 * BAND_VARIANCE)`.

    Between refits the loss is taken as quadratic. So the `covariance` of the values tells what any
    merge would cost, and how the values of all other columns would make up for it.
    """

    def __init__(self, columns: list[Bands], precision: float) -> None:
        self.places = _laid_out(columns)  # Of each column's bands in `values`; the bias is first.
        self.values = np.zeros(1 + sum(map(len, columns)))
        self._precision = precision

    def refit(self, rows: Rows) -> None:
        """Newton's method, with a step halved until it helps."""
        values = self.values[np.concatenate([[0], *self.places.values()])]
        self.places = _laid_out(list(self.places))
        prior = 1 / np.append(_BIAS_VARIANCE, np.full(len(values) - 1, config.BAND_VARIANCE))
        least, step = np.inf, np.zeros_like(values)
        for _ in range(_MOST_PASSES):
            stop_if_abandoned()
            tried = values - step
            sums = rows.total(partial(_sums, self.places, tried, self._precision))
            loss, slopes = sums[0, 0] + prior @ tried**2 / 2, sums[1] + prior * tried
            if loss > least + _SETTLED_NATS:
                step /= 2
                continue
            values, least, self.shares = tried, loss, sums[2] / sums[2, 0]
            root = linalg.cho_factor(sums[3:] + np.diag(prior))
            step = linalg.cho_solve(root, slopes)
            if slopes @ step < _SETTLED_NATS:
                break
        self.values, self.covariance = values - step, linalg.cho_solve(root, np.eye(len(values)))

    def n_lines(self, bands: Bands) -> int:
        """Special codes and gaps that no row has are one line together."""
        unseen = np.count_nonzero(self.shares[self.places[bands][bands.n_ordinary :]] == 0)
        return len(bands) - max(int(unseen) - 1, 0)

    def worth(self, bands: Bands) -> float:
        """The nats that dropping this column would lose."""
        own = self.places[bands]
        if 0 < self.shares[own[: bands.n_ordinary]].sum() < config.BAND_SHARE:
            return -np.inf  # Not even one band could be filled.
        values, covariance = self.values[own], self.covariance[np.ix_(own, own)]
        return (
            float(values @ np.linalg.solve(covariance, values)) / 2 / bands.inflation - bands.luck
        )

    def cheapest_merge(self, bands: Bands) -> tuple[float, int, int]:
        """Its cost in nats, and two neighbouring bands. One that a rule demands costs below 0."""
        own = self.places[bands][: bands.n_ordinary]
        if len(own) < 2:
            return np.inf, 0, 0
        order = np.arange(len(own)) if bands.is_ordered else self.values[own].argsort(kind="stable")
        low, high, spread = own[order[:-1]], own[order[1:]], self.covariance
        rises = self.values[high] - self.values[low]
        costs = rises**2 / (spread[low, low] + spread[high, high] - 2 * spread[low, high]) / 2
        costs /= bands.inflation
        is_thin = np.minimum(self.shares[low], self.shares[high]) < config.BAND_SHARE
        if is_thin.any():
            costs = np.where(is_thin, -1 / (1 + costs), np.inf)
        elif (is_wrong := bands.sign * rises < 0).any():
            costs = np.where(is_wrong, -1 - costs, np.inf)
        best = int(costs.argmin())
        return float(costs[best]), int(order[best]), int(order[best + 1])

    def merge(self, bands: Bands, kept: int, gone: int) -> Bands:
        own, merged = self.places[bands], bands.merging(kept, gone)
        self._force_to_zero(own[[kept, gone]], np.array([[1.0], [-1.0]]))
        self.shares[own[kept]] += self.shares[own[gone]]
        del self.places[bands]
        self.places[merged] = np.delete(own, gone)
        return merged

    def drop(self, bands: Bands) -> None:
        own = self.places.pop(bands)
        self._force_to_zero(own, np.eye(len(own)))

    def _force_to_zero(self, places: np.ndarray, contrasts: np.ndarray) -> None:
        """Condition the values on `values[places] @ contrasts == 0`."""
        shared = contrasts.T @ self.covariance[places]
        moves = np.linalg.solve(shared[:, places] @ contrasts, shared)
        self.values -= self.values[places] @ contrasts @ moves
        self.covariance = linalg.blas.dgemm(
            -1.0, shared, moves, 1.0, self.covariance, trans_a=True, overwrite_c=True
        )


def _laid_out(columns: list[Bands]) -> dict[Bands, np.ndarray]:
    starts = np.cumsum([1, *map(len, columns)])
    return {
        bands: start + np.arange(len(bands)) for bands, start in zip(columns, starts, strict=False)
    }


def _sums(
    places: dict[Bands, np.ndarray],
    values: np.ndarray,
    precision: float,
    matrix: np.ndarray,
    sample: Sample,
) -> np.ndarray:
    """A row each for the loss, its slopes and the bands' weights, and then the curvatures."""
    taken = np.zeros((len(sample), 1 + len(places)), np.int32)
    for column, (bands, own) in enumerate(places.items(), 1):
        taken[:, column] = own[bands.of_rows(matrix, sample.rows)]
    starts = np.arange(len(sample) + 1, dtype=np.int32) * taken.shape[1]
    design = sparse.csr_array(
        (np.ones(taken.size), taken.ravel(), starts), (len(sample), len(values))
    )
    scored = ScoredSample(sample.rows, sample.labels, sample.weights, np.zeros((len(sample), 2)))
    weights, scores = sample.weights * precision, (design @ values)[:, None]
    loss, gradient, curvature = _LOSS.tangent(
        _LOSS.targets(scored, _SECOND), scores.astype(np.float32), weights.astype(np.float32)
    )
    curvatures = design.T @ (design * curvature).tocsr()
    return np.vstack(
        [np.full(len(values), loss), gradient.T @ design, weights @ design, curvatures.toarray()]
    )
