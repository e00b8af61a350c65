"""The kernels and the algebra behind nodes of effects, each against a naive version."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from upstartnet.training import config
from upstartnet.training.additive.candidates import standardise
from upstartnet.training.additive.columns import LEVELS, N_FAMILIES
from upstartnet.training.additive.design import gather, products, row_sums
from upstartnet.training.additive.evidence import weigh_evidence
from upstartnet.training.additive.screening import best_cut, important_rows
from upstartnet.training.additive.solver import Pivots, covariances, minimise, within_signs
from upstartnet.training.additive.transfer import transfer
from upstartnet.training.loss import Deviance, LogLoss, Targets
from upstartnet.training.rows import ScoredSample

pytestmark = pytest.mark.parametrize("seed", range(3))


def singles(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def test_products_and_gather(seed):
    rng = np.random.default_rng(seed)
    values, pairs, scales = singles(rng, 6, 50), rng.integers(6, size=(9, 2)), singles(rng, 20)
    naive = values[pairs[:, 0], 7:27] * values[pairs[:, 1], 7:27] * scales
    np.testing.assert_allclose(products(values, pairs, 7, scales), naive, rtol=1e-6)
    factors, rows = rng.integers(6, size=4), rng.integers(50, size=30)
    np.testing.assert_array_equal(gather(values, factors, rows), values[np.ix_(factors, rows)])


@pytest.mark.parametrize("n_rows", [10, 512, 700])
def test_row_sums_are_a_matrix_product(seed, n_rows):
    rng = np.random.default_rng(seed)
    values, by_row = singles(rng, 5, n_rows), singles(rng, n_rows, 1 + 2 * seed)
    np.testing.assert_allclose(row_sums(values, by_row), values @ by_row, atol=1e-4)


def test_standardise_centres_scales_and_fills_gaps(seed):
    rng = np.random.default_rng(seed)
    given = np.where(rng.random((3, 80)) < 0.2, np.nan, rng.random((3, 80))).astype(np.float32)
    values, (means, spreads, reach) = given.copy(), np.repeat([[0.0], [1.0], [0.0]], 3, axis=1)
    standardise(values, np.arange(3) < 2, np.arange(3) < 1, means, spreads, reach)
    centred = np.nan_to_num(given - np.nanmean(given, axis=1, keepdims=True))
    np.testing.assert_allclose(values[0], centred[0] / (2 * centred[0].std()), atol=1e-5)
    np.testing.assert_allclose(values[1], centred[1], atol=1e-6)
    np.testing.assert_array_equal(values[2], given[2])
    assert np.abs(values[0]).max() <= reach[0]


@pytest.mark.parametrize("width", [1, 4, 8])
@pytest.mark.parametrize("n_mixed", [0, 1, 2])
def test_transfer_is_a_sparse_matrix_and_its_transpose(seed, width, n_mixed):
    rng, n_rows, stride = np.random.default_rng(seed), 40, 5
    slots = rng.integers(20, size=n_rows).astype(np.uint32)
    inner, outer = (rng.random(n_rows * (n_mixed > k)).astype(np.float32) for k in (0, 1))
    mix, rows = np.zeros((n_rows, 26)), np.arange(n_rows)
    f, g = (each if len(each) else 0.0 for each in (outer, inner))
    for down, across in np.ndindex(2, 2):
        mix[rows, slots + down * stride + across] += (f if down else 1 - f) * (
            g if across else 1 - g
        )
    table, by_row = singles(rng, 26, width), singles(rng, n_rows, width)
    scores, sums = by_row.copy(), table.copy()
    transfer(slots, outer, inner, stride, table, scores, True)
    transfer(slots, outer, inner, stride, sums, by_row, False)
    np.testing.assert_allclose(scores, by_row + mix @ table, atol=1e-5)
    np.testing.assert_allclose(sums, table + mix.T @ by_row, atol=1e-5)


def test_the_best_cut_is_the_best_of_all_that_leave_ten_rows(seed):
    rng = np.random.default_rng(seed)
    cells = np.where(rng.random(90) < 0.1, np.nan, rng.integers(30, size=90))
    gradient, curvature = singles(rng, 90, 2), np.abs(singles(rng, 90, 2))
    order = np.argsort(cells)[: np.sum(cells == cells)].astype(np.int32)

    def gain(below):
        share = curvature[below].sum(0) / curvature[order].sum(0)
        pull = gradient[below].sum(0) - share * gradient[order].sum(0)
        return (pull**2 / (curvature[below].sum(0) * (1 - share) + 1)).sum() / 2

    cuts = [cut for cut in range(30) if min(np.sum(cells <= cut), np.sum(cells > cut)) >= 10]
    rank, found = best_cut(cells, order, gradient, curvature)
    assert found == pytest.approx(max(gain(cells <= cut) for cut in cuts), rel=1e-4)
    assert found == pytest.approx(gain(order[: rank + 1]), rel=1e-4)


def test_important_rows_keep_sums_true(seed):
    importance = np.random.default_rng(seed).exponential(size=20_000).astype(np.float32) ** 2
    rows, boosts = important_rows(importance, 2000)
    assert len(rows) <= 2000
    assert importance[rows] @ boosts == pytest.approx(importance.sum(), rel=0.01)


@pytest.mark.parametrize("loss", [LogLoss(4), LogLoss(4, 0.1), *map(Deviance, range(3))])
def test_a_losss_gradient_is_its_slope(seed, loss):
    rng, has_classes = np.random.default_rng(seed), isinstance(loss, LogLoss)
    labels = rng.integers(4, size=12) if has_classes else 0.1 + rng.random(12)
    free, weights = np.array([1, 3][: 1 + has_classes]), np.abs(singles(rng, 12))
    scores, own = rng.normal(size=(12, 4 if has_classes else 2)), singles(rng, 12, len(free))
    if has_classes:  # The classes that are not free count as one, so no row may have them.
        labels = free[labels % 2]

    def naive(own):
        moved = scores.copy()
        moved[:, free] += own
        return loss.losses(moved, labels) * weights

    targets = loss.targets(ScoredSample(np.arange(12), labels, weights, scores), free)
    tangent = loss.tangent(targets, own, weights)
    assert tangent.loss == pytest.approx(naive(own).sum(), rel=1e-4)
    for score, step in enumerate(1e-5 * np.eye(len(free))):
        slopes = (naive(own + step) - naive(own - step)) / 2e-5
        np.testing.assert_allclose(tangent.gradient[:, score], slopes, rtol=1e-3, atol=1e-5)


def test_the_log_losss_curvature_is_the_variance_of_a_label(seed):
    rng = np.random.default_rng(seed)
    own, offsets = singles(rng, 9, 3) / 3, np.zeros((9, 4), np.float32)
    targets = Targets(offsets, rng.integers(4, size=9))
    chances = softmax(np.pad(own, ((0, 0), (0, 1))), axis=1)[:, :3]
    tangent = LogLoss(4).tangent(targets, own, np.ones(9, np.float32))
    np.testing.assert_allclose(tangent.curvature, chances * (1 - chances), rtol=1e-4)


def test_evidence_is_a_bayes_factor(seed):
    rng, variances = np.random.default_rng(seed), np.exp(np.arange(-12.0, 7))
    curvatures, means = 1 + 20 * rng.random(6), rng.normal(size=6)
    prior = softmax(-((np.log(variances / 0.1) / config.TABLE_SPREAD) ** 2) / 2)
    seen = [norm.logpdf(means, 0, (v + 1 / curvatures) ** 0.5).sum() for v in [0, *variances]]
    pulls, parts = (means * curvatures)[:, None], (np.array([0]), np.array([LEVELS]))
    found, _ = weigh_evidence(
        pulls, curvatures[:, None], *parts, np.full(N_FAMILIES, 0.1), np.ones(1)
    )
    assert found[0] == pytest.approx(logsumexp(seen[1:], b=prior) - seen[0], rel=1e-4)


def ridge_problem(seed):
    rng = np.random.default_rng(seed)
    X, y, variances = rng.normal(size=(60, 5)), 5 * rng.normal(size=(60, 1)), 1 + rng.random((5, 1))

    def solved(kept):
        precision = X[:, kept].T @ X[:, kept] + np.diag(1 / variances[kept, 0])
        return np.linalg.solve(precision, X[:, kept].T @ y)

    return X, y, variances, solved


def test_the_solver_finds_the_ridge_solution(seed):
    X, y, variances, solved = ridge_problem(seed)

    def sums(weights):
        errors = X @ weights - y
        return 1e3 * ((errors**2).sum() / 2 - least), 1e3 * X.T @ errors

    best, start = solved(slice(None)), np.zeros((5, 1))
    least = ((X @ best - y) ** 2).sum() / 2
    found = minimise(sums, start, sums(start), variances / 1e3, lambda slopes: slopes / 6e4, 50)
    np.testing.assert_allclose(found, best, atol=0.01)


def test_dropping_a_weight_equals_refitting_without_it(seed):
    X, _, variances, solved = ridge_problem(seed)
    covariance, weights = covariances((X.T @ X)[None], variances), solved(slice(None))
    pivots = Pivots(covariance, weights.T)
    for index in (3, 0):
        pivots.take(index)
    np.testing.assert_allclose(pivots.vectors.T[[1, 2, 4]], solved([1, 2, 4]), atol=1e-3)
    forbidding = np.where(np.arange(5) == 2, -np.sign(weights[2]), 0)
    held = within_signs(weights, covariance, forbidding)
    np.testing.assert_allclose(held, np.insert(solved([0, 1, 3, 4]), 2, 0, axis=0), atol=1e-3)
