"""Dropping and adding terms, one at a time, on a quadratic model of the loss."""

from typing import NamedTuple

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.columns import LINE, N_FAMILIES, PRODUCT
from upstartnet.training.additive.design import products, row_sums
from upstartnet.training.additive.evidence import weigh_evidence
from upstartnet.training.additive.joint import JointFit
from upstartnet.training.additive.prices import Prices, families_of
from upstartnet.training.additive.screening import product_gains
from upstartnet.training.additive.solver import Pivots, covariances

_CACHED_CELLS = 1 << 17


class Screened(NamedTuple):
    """Products that are on offer, with the loss that each would save alone."""

    pairs: np.ndarray
    gains: np.ndarray

    @classmethod
    def none(cls) -> "Screened":
        return cls(np.zeros((0, 2), np.int64), np.zeros(0))

    @classmethod
    def of(cls, fit: JointFit) -> "Screened":
        """Those of the broadest factors of the quantities that matter most so far."""
        found, influence = fit.found, fit.influence()[1]
        influence = np.sqrt(influence + 0.02 * influence.sum() / (len(influence) + 1) + 1e-9)
        pool = np.flatnonzero(found.may_pair)
        priority = influence[found.reads[pool]] * found.breadths(pool)
        most = fit.allowance(config.POOL, config.POOL_BUDGET)
        pool = np.sort(pool[np.argsort(-priority, kind="stable")[:most]])
        gains = product_gains(found.values, pool, fit.tangent, fit.expected[PRODUCT])
        first, second = np.nonzero(found.reads[pool, None] < found.reads[pool])
        pairs = np.column_stack([pool[first], pool[second]])
        allowed = found.may_act_together(found.reads[pairs]) & fit.is_open_to(found.reads[pairs])
        return cls(pairs[allowed], gains[first, second][allowed])

    def counts(self, fit: JointFit) -> np.ndarray:
        return np.bincount(families_of(fit.found, self.pairs), minlength=N_FAMILIES)


def shortlist(
    fit: JointFit, screened: Screened, prices: Prices, length: int, is_first: bool
) -> np.ndarray:
    """The plain terms and products that look best alone."""
    found, (_, gradient, curvature) = fit.found, fit.tangent
    singles = np.setdiff1d(np.arange(len(found.factors)), fit.pairs[fit.pairs[:, 1] == 0, 0])
    listed = singles[:, None] * [1, 0]
    # A contrast waits until the columns themselves have had their turn.
    listed = listed[
        fit.is_open_to(found.reads[listed]) & ~(found.is_contrast[found.reads[singles]] & is_first)
    ]
    if len(listed) > length // 2:
        spreads = np.outer(np.square(found.values[:, :1024]).mean(axis=1), curvature.sum(axis=0))
        gains = (row_sums(found.values[:, : len(gradient)], gradient) ** 2 / (spreads + 2)).sum(
            axis=1
        )
        gains[found.families == LINE] *= 4  # Lines often pay only together.
        listed = listed[np.argsort(-gains[listed[:, 0]], kind="stable")]
    pairs, gains = screened
    families, code = families_of(found, pairs), [len(found.factors), 1]
    gains = gains - prices.of(families, found.reads[pairs]) / 2
    is_new = found.is_cell[found.reads[pairs]].all(axis=1) & ~np.isin(
        pairs @ code, fit.pairs @ code
    )
    promising = np.flatnonzero(is_new & (gains > 0))
    top = promising[np.argsort(-gains[promising], kind="stable")[:length]]
    return np.vstack([listed[: max(length // 2, length - len(top))], pairs[top]])


def revise_terms(fit: JointFit, listed: np.ndarray, prices: Prices, batch: int, room: int) -> None:
    """Drop the idle terms, then add up to `batch` of `listed`, to make at most `room`."""
    size, pairs = len(fit.pairs), np.vstack([fit.pairs, listed])
    gram, unsettled = fit.gram(pairs), fit.term_slopes()
    covariance = covariances(gram[:, :size, :size], fit.variances)
    variances, dropping = _review(fit, covariance, unsettled, prices, room)
    kept = np.setdiff1d(np.arange(size), dropping.taken)
    picks = kept[:0]
    if len(listed) and len(kept) < room:
        expected = fit.expected[families_of(fit.found, listed)]
        slopes, inflation = _slopes(fit, listed)
        expected = expected / _relatedness(fit, listed)
        shared = gram[:, :, size:].take(kept, axis=1)
        explained = dropping.matrices(kept) @ shared
        precisions = gram[:, size:, size:] - shared.transpose(0, 2, 1) @ explained
        # The extra share covers what single precision lost.
        np.einsum("kii->ki", precisions)[:] += (
            1 / expected + 1e-4 * np.einsum("kii->ki", gram)[:, size:]
        )
        slopes = slopes.T - (unsettled[kept].T.astype(np.float32)[:, None] @ explained)[:, 0]
        most = min(batch, room - len(kept))
        picks = _pick(fit, listed, Pivots(precisions, slopes), expected, inflation, prices, most)
        variances = np.vstack([variances, np.tile(expected[:, None], fit.n_scores)])
    chosen = np.append(kept, size + picks)
    weights = np.vstack([dropping.vectors.T[kept], np.zeros((len(picks), fit.n_scores))])
    gram = gram.take(chosen, axis=1).take(chosen, axis=2)
    fit.set_terms(pairs[chosen], weights, variances[chosen], covariances(gram, variances[chosen]))


def _relatedness(fit: JointFit, pairs: np.ndarray) -> np.ndarray:
    """A product varies within a group if either factor does."""
    first, second = fit.found.inflation[fit.found.reads[pairs.T]]
    return np.where(pairs[:, 1] == 0, first, np.minimum(first, second))


def _slopes(fit: JointFit, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The loss's slope by each term, and how many times more it varies than the loss supposes."""
    (_, gradient, curvature), values = fit.tangent, fit.found.values
    scatter = np.column_stack([np.square(gradient).sum(axis=1), curvature.sum(axis=1)])
    slopes, scatters = np.zeros((len(listed), fit.n_scores)), np.zeros((len(listed), 2))
    step = max(_CACHED_CELLS // len(listed), 512)
    for start in range(0, len(gradient), step):
        rows = slice(start, min(start + step, len(gradient)))
        some = products(values, listed, start, values[0, rows])
        slopes += np.dot(some, gradient[rows])
        if fit.is_regression:
            scatters += np.dot(np.square(some, out=some), scatter[rows])
    inflation = np.maximum(scatters[:, 0] / (scatters[:, 1] + 1e-9), 1)
    return slopes, inflation * _relatedness(fit, listed)


def _pick(
    fit: JointFit,
    listed: np.ndarray,
    adding: Pivots,
    variances: np.ndarray,
    inflation: np.ndarray,
    prices: Prices,
    most: int,
) -> np.ndarray:
    """Forward selection: the places in `listed` of the terms that pay, given those before."""
    families, reads = families_of(fit.found, listed), fit.found.reads[listed]
    signs, costs = fit.found.signs(listed[:, 0]), np.zeros(len(listed))
    for count in range(most):
        adding.diagonals = np.maximum(adding.diagonals, 1 / variances)
        if count % 8 == 0:  # They change slowly.
            costs = prices.of_terms(families, reads, adding.diagonals * variances)
            costs[adding.taken] = np.inf
        gains = adding.worth() / inflation * (adding.vectors[-1] * signs <= 0) - costs
        if not gains[best := int(gains.argmax())] > 0:
            break
        adding.take(best)
        costs[best] = np.inf
    return np.array(adding.taken, np.int64)


def _review(
    fit: JointFit, covariance: np.ndarray, unsettled: np.ndarray, prices: Prices, room: int
) -> tuple[np.ndarray, Pivots]:
    """Learn the terms' variances again, and drop those that do not pay or have no room."""
    dropping = Pivots(covariance, fit.weights.T)
    # The bias and the listed codes come first. A budget of effects may have dropped some codes.
    fixed = 1 + int(np.isin(fit.pairs[:, 0], fit.found.required).sum())
    if len(fit.pairs) == fixed:
        return fit.variances, dropping
    settled = fit.weights - (covariance @ unsettled.T.astype(np.float32)[:, :, None])[:, :, 0].T
    spreads, pairs = dropping.diagonals.T, fit.pairs
    families, inflation = families_of(fit.found, pairs), _relatedness(fit, pairs)
    curvatures = np.maximum(1 / spreads - 1 / fit.variances, 0)
    starts = np.arange(len(pairs))
    _, variances = weigh_evidence(
        settled / spreads, curvatures, starts, families, fit.expected, inflation
    )
    variances[:fixed] = fit.variances[:fixed]
    gained = np.maximum(fit.variances / spreads, 1).T
    costs = config.KEEP * prices.of_terms(families, fit.found.reads[pairs], gained)
    costs[:fixed] = -np.inf
    for size in range(len(pairs), fixed, -1):
        margins = dropping.worth() / inflation - costs
        if margins[worst := int(margins.argmin())] >= 0 and size <= room:
            break
        dropping.take(worst)
        costs[worst] = -np.inf
    return variances, dropping
