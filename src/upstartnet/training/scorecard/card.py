"""A value for every band of some columns: fitting them together, and merging or dropping some."""

from functools import partial

import numpy as np
from scipy import linalg, sparse

from upstartnet.training import config
from upstartnet.training.evidence import Evidence, RelatedRows
from upstartnet.training.losses import LogLoss, LossDerivatives
from upstartnet.training.rows import Rows, Sample
from upstartnet.training.scorecard.bands import Bands
from upstartnet.workers import stop_if_abandoned

LOSS = LogLoss(2)
_MOST_PASSES, _SETTLED_NATS, _BIAS_VARIANCE = 30, 0.5, 100.0


class Card:
    """It minimises `precision * log loss + sum(values**2 / variances) / 2`.

    Between refits the loss is taken as quadratic. So the `covariance` of the values tells what any
    merge would cost, and how the values of all other columns would make up for it.
    """

    def __init__(
        self, columns: list[Bands], precision: float, evidence: Evidence, offset: int | None = None
    ) -> None:
        self.places = _laid_out(columns)  # Of each column's bands in `values`; the bias is first.
        self.values = np.zeros(1 + sum(map(len, columns)))
        self.precision = precision
        self.offset = offset  # A column that is added to the log-odds as it is.
        self.fewest_rows = evidence.fewest_rows  # In a band, however strong their evidence seems.
        # How many rows each row of the matrix counts as; None if rows come as they were given.
        self.observations: np.ndarray | None = evidence.observations
        self.clustering = 1.0  # How many related rows are worth one, where their column is alike.

    def refit(self, rows: Rows) -> None:
        """Newton's method, with a step halved until it helps."""
        values = self.values[np.concatenate([[0], *self.places.values()])]
        self.places = _laid_out(list(self.places))
        # The prior has heavy tails: it widens to keep a decisive band within two deviations.
        variances = np.maximum(config.BAND_VARIANCE, (values / 2) ** 2)
        variances[0] = _BIAS_VARIANCE
        least, step = np.inf, np.zeros_like(values)
        for _ in range(_MOST_PASSES):
            stop_if_abandoned()
            tried = values - step
            sums = rows.total(partial(self._sums, tried))
            loss = sums[0, 0] + np.sum(tried**2 / variances) / 2
            if loss > least + _SETTLED_NATS:
                step /= 2
                continue
            values, least = tried, loss
            slopes = sums[1] + tried / variances
            self.shares = sums[2] / sums[2, 0]  # Of the weight, in each band.
            self.n_rows = sums[3]
            root = linalg.cho_factor(sums[4:] + np.diag(1 / variances))
            step = linalg.cho_solve(root, slopes)
            if slopes @ step < _SETTLED_NATS:
                break
        self.values = values - step
        self.covariance = linalg.cho_solve(root, np.eye(len(values)))
        # What each band's own rows tell: their curvature, and their pull against the prior.
        self._told = np.column_stack([sums[4:].diagonal() + 1e-9, self.values / variances])

    def clustering_left(self, related: RelatedRows, matrix: np.ndarray, sample: Sample) -> float:
        """`clustering`, as this card's errors show it."""
        dof = 1 + sum(bands.likeness * (bands.n_ordinary - 1) for bands in self.places)
        _, derivatives = self.derivatives(self.values, matrix, sample)
        return float(related.inflation(derivatives.gradient, np.ones(1), dof)[0])

    def _inflation(self, bands: Bands) -> float:
        return 1 + (self.clustering - 1) * bands.likeness

    def derivatives(
        self, values: np.ndarray, matrix: np.ndarray, sample: Sample
    ) -> tuple[sparse.csr_array, LossDerivatives]:
        """A 1 for each row's place in `values` in every column, and the loss under those."""
        taken = np.zeros((len(sample), 1 + len(self.places)), np.int32)
        for column, (bands, places) in enumerate(self.places.items(), 1):
            taken[:, column] = places[bands.of_rows(matrix, sample.rows)]
        starts = np.arange(len(sample) + 1, dtype=np.int32) * taken.shape[1]
        design = sparse.csr_array(
            (np.ones(taken.size), taken.ravel(), starts), (len(sample), len(values))
        )
        scores = design @ values
        if self.offset is not None:
            scores += matrix[sample.rows, self.offset]
        weights = sample.weights * self.precision
        return design, LOSS.derivatives(scores[:, None], sample.labels, weights)

    def _sums(self, values: np.ndarray, matrix: np.ndarray, sample: Sample) -> np.ndarray:
        """A row each for the loss, its slopes, the bands' weights and rows; then the Hessian."""
        design, (loss, gradient, curvature) = self.derivatives(values, matrix, sample)
        hessian = design.T @ (design * curvature).tocsr()
        counts = (
            np.ones(len(sample)) if self.observations is None else self.observations[sample.rows]
        )
        by_row = np.vstack([gradient.T, sample.weights, counts])
        return np.vstack([np.full(len(values), loss), by_row @ design, hessian.toarray()])

    def n_lines(self, bands: Bands) -> int:
        """Special codes and gaps that no row has are one line together."""
        unseen = np.count_nonzero(self.n_rows[self.places[bands][bands.n_ordinary :]] == 0)
        return len(bands) - max(int(unseen) - 1, 0)

    def worth(self, bands: Bands) -> float:
        """The nats that dropping this column would lose."""
        places = self.places[bands]
        values, covariance = self.values[places], self.covariance[np.ix_(places, places)]
        nats = float(values @ np.linalg.solve(covariance, values)) / 2
        return nats / self._inflation(bands) - bands.luck

    def standard_errors(self, bands: Bands) -> np.ndarray:
        """Of each band's value less the column's mean."""
        places = self.places[bands]
        centring = np.eye(len(places)) - self.shares[places]
        covariance = centring @ self.covariance[np.ix_(places, places)] @ centring.T
        return np.sqrt(self._inflation(bands) * covariance.diagonal().clip(0))

    def cheapest_merge(self, bands: Bands) -> tuple[float, int, int]:
        """Its cost in nats, and two neighbouring bands. One that a rule demands costs below 0."""
        places = self.places[bands][: bands.n_ordinary]
        if len(places) < 2:
            return np.inf, 0, 0
        order = np.arange(len(places))
        if not bands.is_ordered:
            order = self.values[places].argsort(kind="stable")
        low, high, covariance = places[order[:-1]], places[order[1:]], self.covariance
        rises = self.values[high] - self.values[low]
        variances = covariance[low, low] + covariance[high, high] - 2 * covariance[low, high]
        # The prior draws a thin band away from its neighbours, but only rows may part them.
        information, pulls = self._told.T
        unshrunk = self.values + pulls / information
        of_rows = (unshrunk[high] - unshrunk[low]) ** 2 / (1 / information[[low, high]]).sum(axis=0)
        costs = np.minimum(rises**2 / variances, of_rows) / 2 / self._inflation(bands)
        is_thin = np.minimum(self.n_rows[low], self.n_rows[high]) < self.fewest_rows
        if is_thin.any():
            costs = np.where(is_thin, -1 / (1 + costs), np.inf)
        elif (is_wrong := bands.sign * rises < 0).any():
            costs = np.where(is_wrong, -1 - costs, np.inf)
        best = int(costs.argmin())
        return float(costs[best]), int(order[best]), int(order[best + 1])

    def merge(self, bands: Bands, kept: int, gone: int) -> Bands:
        places, merged = self.places[bands], bands.merging(kept, gone)
        self._force_to_zero(places[[kept, gone]], np.array([[1.0], [-1.0]]))
        self._told[places[kept]] += self._told[places[gone]]
        self.shares[places[kept]] += self.shares[places[gone]]
        self.n_rows[places[kept]] += self.n_rows[places[gone]]
        del self.places[bands]
        self.places[merged] = np.delete(places, gone)
        return merged

    def drop(self, bands: Bands) -> None:
        places = self.places.pop(bands)
        self._force_to_zero(places, np.eye(len(places)))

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
