import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.special import softmax

from upstartnet.growth.consulting import unscored
from upstartnet.training.rows import Sample, ScoredSample, TrainingTable
from upstartnet.units import search_kernels
from upstartnet.units.sampling import evidence_scale, focused
from upstartnet.units.softmax import Targets, covariances, likeliest_noise, minimise
from upstartnet.units.softmax_unit import SoftmaxUnit

seeds = pytest.mark.parametrize("seed", range(4))


def scored_rows(rng, n_rows, n_classes):
    labels, weights = rng.integers(n_classes, size=n_rows), rng.random(n_rows) + 0.5
    scores = rng.normal(size=(n_rows, n_classes)) + 2 * np.eye(n_classes)[labels]
    return ScoredSample(np.arange(n_rows), labels, weights, scores, np.ones(n_rows))


@seeds
def test_products_match_numpy(seed):
    rng = np.random.default_rng(seed)
    values, scales = rng.random((30, 7), np.float32), rng.random(12, np.float32)
    rows, pairs = rng.integers(30, size=12), rng.integers(7, size=(9, 2), dtype=np.uint32)
    expected = scales[:, None] * values[rows][:, pairs].prod(axis=2)
    assert_allclose(search_kernels.products(values, rows, scales, pairs), expected, rtol=1e-6)


@seeds
def test_thinning_keeps_the_important_rows_and_the_total(seed):
    importance = np.random.default_rng(seed).random(5000, np.float32) ** 4
    rows, boosts = search_kernels.thin(importance, 0.5)
    assert set(np.flatnonzero(importance >= 0.5)) <= set(rows)
    assert len(rows) == pytest.approx(np.minimum(importance / 0.5, 1).sum(), abs=1)
    assert importance[rows] @ boosts == pytest.approx(importance.sum(), abs=0.5)


@seeds
def test_best_steps_match_trying_every_cut(seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(12, size=(3, 60)).astype(float)
    residuals, curvatures = rng.random((2, 60, 2), np.float32) - np.float32([[[0.5]], [[0]]])

    def saving(rows):
        return (residuals[rows].sum(axis=0) ** 2 / (curvatures[rows].sum(axis=0) + 1)).sum() / 2

    ordered = np.sort(cells)
    places, gains = search_kernels.best_steps(ordered, np.argsort(cells), residuals, curvatures)
    for column, values in enumerate(cells):
        tried = {
            cut: saving(values <= cut) + saving(values > cut) for cut in np.unique(values)[:-1]
        }
        assert ordered[column, places[column]] == max(tried, key=tried.get)
        assert gains[column] == pytest.approx(max(tried.values()) - saving(values >= 0), abs=1e-4)


@seeds
def test_forward_picks_match_solving_each_subset(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(2, 20, 10))
    curvatures = (design.transpose(0, 2, 1) @ design + np.eye(10)).astype(np.float32)
    slopes, prices = 4 * rng.normal(size=(2, 10)).astype(np.float32), rng.random(10)

    def profit(picks):
        solved = np.linalg.solve(curvatures[:, picks][:, :, picks], slopes[:, picks, None])
        return np.vdot(solved, slopes[:, picks]) / 2 - prices[picks].sum()

    expected, so_far = [], 0.0
    while len(expected) < 8:
        best = max(set(range(10)) - set(expected), key=lambda term: profit([*expected, term]))
        if profit([*expected, best]) <= so_far:
            break
        expected.append(best)
        so_far = profit(expected)
    picks = search_kernels.pick_forward(curvatures, slopes, np.ones(10, np.float32), prices, 8)
    assert_array_equal(picks, expected)


@seeds
@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_the_solver_reaches_the_stated_objectives_minimum(seed, noise):
    rng = np.random.default_rng(seed)
    sample, design = scored_rows(rng, 200, 3), rng.normal(size=(4, 200)).astype(np.float32)
    design[0] += sample.labels
    free, variances = np.array([0, 2]), rng.random(4) + 0.1
    targets = Targets.of(sample, free)

    def stated(flat):
        weights, scores = flat.reshape(2, 4), sample.scores.copy()
        scores[:, free] += (weights @ design).T
        chances = (1 - noise) * softmax(scores, axis=1)[np.arange(200), sample.labels] + noise / 3
        return -sample.weights @ np.log(chances) + (weights**2 / variances).sum() / 2

    def sums(weights):
        loss, _, residuals = targets.assess(weights.astype(np.float32) @ design, noise)
        return loss, -(residuals @ design.T)

    covariance = covariances(np.stack([design @ design.T / 8] * 2), variances)
    start = np.zeros((2, 4))
    found = minimise(sums, start, sums(start), variances, covariance, 20)
    least = optimize.minimize(stated, start.ravel()).fun
    assert stated(start) > least + 5
    assert stated(found) < least + 0.2


@pytest.mark.parametrize("noise", [0.0, 0.2])
@pytest.mark.parametrize("free", [[1], [0, 2], [0, 1, 2, 3]])
def test_the_loss_and_residuals_of_a_span_are_those_of_a_plain_softmax(free, noise):
    rng = np.random.default_rng(0)
    labels, weights, scores = rng.choice(free, 50), rng.random(50), rng.normal(size=(50, 4))
    sample = ScoredSample(np.arange(50), labels, weights, scores, np.ones(50))
    own = rng.normal(size=(len(free), 40)).astype(np.float32)
    loss, shares, residuals = Targets.of(sample, np.array(free))[10:].assess(own, noise)
    scores[10:, free] += own.T
    expected, is_true = softmax(scores[10:], axis=1), np.eye(4)[labels[10:]]
    earned = (1 - noise) * (expected * is_true).sum(axis=1)
    assert loss == pytest.approx(-weights[10:] @ np.log(earned + noise / 4), rel=1e-5)
    assert_allclose(shares, expected.T[free], atol=1e-6)
    pulls = weights[10:] * earned / (earned + noise / 4)
    assert_allclose(residuals, (is_true - expected).T[free] * pulls, atol=1e-6)


def test_planted_label_noise_is_found():
    truths = np.where(np.random.default_rng(0).random(5000) < 0.15, 1e-6, 1.0).astype(np.float32)
    noise, _ = likeliest_noise(truths, np.ones(5000, np.float32), n_classes=4)
    assert noise == pytest.approx(0.2, rel=0.2)


def test_evidence_ignores_the_scale_of_weights_and_a_few_huge_ones():
    assert evidence_scale(np.full(500, 1e-6)) == pytest.approx(1e6)
    assert evidence_scale(np.append(np.ones(500), 1e4)) == pytest.approx(1)


def test_focusing_keeps_each_class_total_and_favours_mistakes():
    sample = scored_rows(np.random.default_rng(0), 40_000, 3)
    drawn, evidence = focused(sample, 4000)
    assert len(drawn) == pytest.approx(4000, abs=2)
    assert 0.1 < evidence < 1
    totals = np.bincount(drawn.labels, drawn.weights * drawn.shares)
    assert_allclose(totals, np.bincount(sample.labels, sample.weights), rtol=0.1)
    wrong = [np.mean(rows.scores.argmax(axis=1) != rows.labels) for rows in (drawn, sample)]
    assert wrong[0] > 1.5 * wrong[1]


def test_a_fits_sums_are_those_of_its_layer_and_add_up_over_parts():
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.normal(size=600), rng.integers(3, size=600)])
    labels = ((np.abs(matrix[:, 0]) > 0.7) ^ (matrix[:, 1] == 1)).astype(np.int64)
    sample = unscored(Sample(np.arange(600), labels, np.ones(600)), 2)
    *_, fit = SoftmaxUnit(curved=True).stages(
        TrainingTable(matrix, np.array([0, 3]), 2), sample, True
    )
    truths = softmax(fit.layer.scores(matrix, sample.rows), axis=1)[sample.rows, labels]
    assert np.mean(truths > 0.5) > 0.97
    loss, slopes = fit.sums(matrix, sample, fit.weights)
    assert loss == pytest.approx(-np.log(truths * (1 - fit.noise) + fit.noise / 2).sum(), rel=1e-4)
    halves = [fit.sums(matrix, half, fit.weights)[1] for half in (sample[:250], sample[250:])]
    assert_allclose(sum(halves), slopes, atol=1e-3)
