"""The passes, the posterior and the solver against dense linear algebra."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.link import Link
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ScoreSide
from upstartnet.training.additive.design import DenseShapes, Design
from upstartnet.training.additive.effects import CURVE, LEVELS, EffectStack, Part, PenalisedEffect
from upstartnet.training.additive.fitting import NodeFitter, Problem
from upstartnet.training.additive.pairs import cross_histograms
from upstartnet.training.additive.path import Elimination
from upstartnet.training.additive.posterior import _inverse
from upstartnet.training.additive.solver import minimise
from upstartnet.training.evidence import Evidence
from upstartnet.training.losses import Deviance, LogLoss
from upstartnet.training.options import Constraints
from upstartnet.training.rows import RowsInMemory, Sample, ScoredSample, TrainingTable
from upstartnet.training.tallies import tallied
from upstartnet.workers import Workers

N_ROWS = 700
ROWS = np.arange(N_ROWS)
NUMBER = Axis(Quantity(0), np.array([-1.0, 0, 0.5, 2]), np.array([0.3]))
CATEGORY = Axis(Quantity(1), np.zeros(1), np.arange(3.0))


def matrix_and_effects(rng, n_outputs):
    matrix = np.column_stack([rng.normal(size=N_ROWS).round(1), rng.integers(4, size=N_ROWS)])
    matrix[rng.random(matrix.shape) < 0.05] = np.nan
    effects = [
        PenalisedEffect.bias(np.zeros(n_outputs)),
        PenalisedEffect.of((NUMBER,), [Part(CURVE, rng.normal(size=(6, 3)))], n_outputs),
        PenalisedEffect.of((CATEGORY,), [], n_outputs, (LEVELS, np.arange(1, 5))),
        PenalisedEffect.of((CATEGORY, NUMBER), [Part(CURVE, rng.normal(size=(30, 9)))], n_outputs),
    ]
    return matrix, effects


def dense_design(matrix, effects):
    """A column for each weight, by the model's own evaluation."""
    tables = (e.columns(np.arange(len(e.parts))).astype(float) for e in effects)
    shaped = (
        Effect(e.axes, table.reshape(*(axis.n_slots for axis in e.axes), -1))
        for e, table in zip(effects, tables, strict=True)
    )
    return np.hstack([effect.scores(matrix) for effect in shaped])


@pytest.mark.parametrize("n_outputs", [1, 3, 11])
def test_passes_equal_products_with_the_dense_design(n_outputs):
    rng = np.random.default_rng(n_outputs)
    matrix, effects = matrix_and_effects(rng, n_outputs)
    stack, dense = EffectStack(effects), dense_design(matrix, effects)
    design, span = Design.of(stack, matrix, ROWS), slice(100, 690)
    weights, amounts = rng.normal(size=stack.weights.shape), rng.normal(size=(590, n_outputs))
    assert_allclose(design.scores(stack.tables(weights), span), dense[span] @ weights, atol=1e-4)
    slopes = stack.by_weight(design.histogram(amounts, span))
    assert_allclose(slopes, dense[span].T @ amounts, atol=1e-3)
    chosen, factors = np.array([0, 2, 3, 5, 9, 16]), rng.random(50)
    some = design.dense(DenseShapes(stack, chosen), ROWS[::14], factors)
    assert_allclose(some, factors[:, None] * dense[::14, chosen], atol=1e-5)


def test_cross_histograms_equal_products_of_indicators():
    rng = np.random.default_rng(0)
    sizes, amounts = [3, 5, 2], rng.random((200, 2), np.float32)
    nearest = np.array([rng.integers(size, size=200) for size in sizes], np.uint16)
    for array in (nearest, amounts):
        array.flags.writeable = False
    sums = np.zeros((10, 10, 2), np.float32)
    cross_histograms(nearest, np.cumsum([0, *sizes]), amounts, sums)
    flags = np.hstack([np.eye(size)[slots] for size, slots in zip(sizes, nearest, strict=True)])
    for side in range(2):
        assert_allclose(sums[..., side], np.triu(flags.T * amounts[:, side] @ flags), rtol=1e-5)


def test_tallies_count_each_row_in_its_nearest_slot():
    rng = np.random.default_rng(0)
    matrix, _ = matrix_and_effects(rng, 1)
    effects = (
        Effect((NUMBER,), rng.random((6, 1))),
        Effect((CATEGORY, NUMBER), np.ones((5, 6, 1))),
    )
    network = Network((Node(np.ones(1), effects, ScoreSide(), (-1, -1), (), ()),), Link("identity"))
    targets, weights = rng.random((2, N_ROWS))
    counted = tallied(network, RowsInMemory(matrix, Sample(ROWS, targets, weights), Workers()))
    expected = weights * network.answers(matrix)[:, 0]
    for effect in counted.nodes[0].effects:
        tally, slots = effect.tally, effect.nearest(matrix)
        totals = tally.rows, tally.weights, tally.actual, tally.expected
        for total, amounts in zip(
            totals, (None, weights, weights * targets, expected), strict=True
        ):
            assert_allclose(total.ravel(), np.bincount(slots, amounts, total.size))


def test_a_fit_and_its_eliminations_equal_ridge_regression():
    rng = np.random.default_rng(0)
    matrix, effects = matrix_and_effects(rng, 1)
    dense = dense_design(matrix, effects)
    targets = dense @ rng.normal(0, 0.2, dense.shape[1]) + rng.normal(size=N_ROWS)
    table, evidence = TrainingTable(matrix, np.array([0, 4]), 0), Evidence(np.ones(N_ROWS))
    problem = Problem(table, Deviance(0), evidence, Constraints(), Workers())
    fitter = NodeFitter(
        problem, ScoredSample(ROWS, targets, np.ones(N_ROWS), np.zeros((N_ROWS, 1)))
    )
    solution = fitter.settle(effects, 1, precision=1.0)
    hessian = dense.T @ dense + np.diag(1 / solution.stack.variances)
    assert_allclose(
        solution.stack.weights[:, 0], np.linalg.solve(hessian, dense.T @ targets), atol=2e-3
    )
    assert_allclose(solution.posterior.diagonal[:, 0], np.linalg.inv(hessian).diagonal(), rtol=0.01)

    elimination = Elimination(solution, Constraints())
    elimination.next_cost()
    elimination.drop()
    kept = np.isin(solution.stack.owners, elimination.kept)
    refitted = np.linalg.solve(hessian[np.ix_(kept, kept)], dense[:, kept].T @ targets)
    assert_allclose(EffectStack(elimination.remaining()).weights[:, 0], refitted, atol=2e-3)


@pytest.mark.parametrize("guess", [1e-3, 1.0, 30])
def test_the_solver_survives_a_poor_inverse_hessian(guess):
    targets = np.array([0.1, 3.0, 40.0])

    def objective(weights):
        means = np.exp(np.minimum(weights, 300))
        return float((means - targets * weights).sum()), means - targets

    best = minimise(objective, np.zeros(3), objective(np.zeros(3)), lambda g: guess * g, 60, 1e-10)
    assert_allclose(best, np.log(targets), atol=1e-3)


@pytest.mark.parametrize("loss", [LogLoss(2), LogLoss(4), *map(Deviance, (0, 1, 1.5, 2))], ids=repr)
def test_a_gradient_is_the_slope_of_its_loss(loss):
    rng = np.random.default_rng(0)
    labels = rng.integers(loss.n_classes, size=50) if loss.link.has_classes else rng.random(50)
    weights = rng.random(50)
    scores, way = rng.normal(size=(2, 50, len(loss.start(labels, weights))))
    derivatives = loss.derivatives(scores, labels, weights)
    ahead, behind = (weights @ loss.losses(scores + step * way, labels) for step in (1e-5, -1e-5))
    assert derivatives.loss == pytest.approx(weights @ loss.losses(scores, labels), rel=1e-5)
    assert np.vdot(derivatives.gradient, way) == pytest.approx((ahead - behind) / 2e-5, rel=1e-3)


def test_a_target_on_a_bound_loses_nothing_by_a_score_beyond_it():
    loss = replace(Deviance(0), low=0.0, high=10.0)
    losses = loss.losses(np.array([[-2.0], [12], [-2], [8]]), np.array([0.0, 10, 1, 10]))
    assert_allclose(losses, [0, 0, 4.5, 2])


def test_cross_products_that_rounding_left_indefinite_still_give_a_covariance():
    cross_products = 1e9 * np.array([[1, 1.0005], [1.0005, 1]], np.float32)
    covariance = _inverse(cross_products, np.ones(2))
    assert (np.linalg.eigvalsh(covariance) > 0).all()
    assert covariance.sum() == pytest.approx(1e-9, rel=0.01)
