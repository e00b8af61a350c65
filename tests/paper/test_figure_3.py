"""The fast path against the literal transcription."""

from functools import partial

import figure_3
import numpy as np
import pytest

from upstartnet import UpstartClassifier
from upstartnet.training.paper import filled_columns, perceptron, pseudoinverse
from upstartnet.training.paper.threshold import ThresholdUnit

SEED = 7


@pytest.fixture(autouse=True)
def one_seed_at_every_node(monkeypatch):
    train = ThresholdUnit.train
    monkeypatch.setattr(
        ThresholdUnit, "train", lambda unit, table, sample, seed: train(unit, table, sample, SEED)
    )


def random_table(rng, n_rows, n_columns):
    X = rng.normal(size=(n_rows + 100, n_columns))
    scores = np.sin(X @ rng.normal(size=(n_columns, rng.integers(2, 5))))
    y = np.argmax(scores + rng.normal(0, 0.3, scores.shape), axis=1)[:n_rows]
    return X * 10.0 ** rng.integers(-3, 4, n_columns), y, rng.integers(1, 4, n_rows).astype(float)


def assert_same_network(unit, X, y, weights, max_depth=10, min_errors=0):
    """`X` has further, unlabelled rows after the training ones."""
    model = UpstartClassifier(unit, prune=False, max_depth=max_depth, min_errors=min_errors)
    model.fit(X[: len(y)], y, sample_weight=weights)
    known = np.ma.masked_invalid(X[: len(y)])
    filled = np.where(np.isnan(X), np.ma.average(known, axis=0, weights=weights).data, X)
    literal = {
        "ltu": partial(figure_3.threshold_unit, seed=SEED),
        "sa": figure_3.single_attribute_unit,
    }[unit]
    network = figure_3.upstart(filled[: len(y)], y, weights, literal, max_depth, min_errors)
    assert model.n_nodes_ == figure_3.count_nodes(network)
    assert model.predict(X).tolist() == [figure_3.classify(network, row) for row in filled]


@pytest.mark.parametrize("unit", ["ltu", "sa"])
@pytest.mark.parametrize("seed", range(12))
def test_random_tables(unit, seed):
    rng = np.random.default_rng(seed)
    X, y, weights = random_table(rng, rng.integers(20, 120), rng.integers(2, 6))
    if seed % 2:
        X[:, 0][rng.random(len(X)) < 0.2] = np.nan
    assert_same_network(unit, X, y, weights, rng.choice([1, 3, 10]), rng.choice([0, 0, 3]))


@pytest.mark.parametrize("seed", range(12))
def test_single_attribute_ties(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(90, 3)).astype(float)
    assert_same_network("sa", X, rng.integers(2 + seed % 4, size=60), np.ones(60))


def test_more_columns_than_rows():
    assert_same_network("ltu", *random_table(np.random.default_rng(0), 30, 1100))


@pytest.mark.parametrize(("unit", "n_rows"), [("ltu", 2600), ("sa", 100)])
def test_a_node_read_in_pieces(unit, n_rows, monkeypatch):
    monkeypatch.setattr(pseudoinverse, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(filled_columns, "_GROUP_CELLS", 1)
    monkeypatch.setattr(perceptron, "_MOST_SCORES", 1)
    assert_same_network(unit, *random_table(np.random.default_rng(1), n_rows, 4), max_depth=1)
