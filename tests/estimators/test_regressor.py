import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import upstartnet
from upstartnet import UpstartRegressor
from upstartnet.errors import InputError
from upstartnet.estimators.inputs import read_training_input
from upstartnet.training.fit import train
from upstartnet.training.options import Options
from upstartnet.training.spread import fit_spread
from upstartnet.workers import Workers

LOSS = "squared_error"


def made_up(n_rows, seed):
    """The noise grows with `shaky`, which says nothing of the mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n_rows, 3)), columns=["a", "b", "shaky"])
    X["town"] = rng.choice(["Cork", "Lima", "Oslo"], n_rows)
    mean = X.a**2 + X.b + 2 * (X.town == "Oslo")
    return X, (mean + rng.normal(0, 0.5 * np.exp(X.shaky / 2))).rename("price"), mean


@pytest.fixture(scope="module")
def model():
    return UpstartRegressor().fit(*made_up(5000, 0)[:2])


@pytest.fixture(scope="module")
def unseen():
    return made_up(10_000, 1)


def test_it_finds_the_mean(model, unseen):
    X, _, mean = unseen
    assert np.abs(model.predict(X) - mean).mean() < 0.08
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("coverage", [0.2, 0.5, 0.9, 0.99])
def test_intervals_cover_their_share_of_quiet_and_of_noisy_rows(model, unseen, coverage):
    X, y, _ = unseen
    lower, upper = model.predict_interval(X, coverage).T
    covered, is_noisy = (lower <= y) & (y <= upper), X.shaky > 0
    assert covered.mean() == pytest.approx(coverage, abs=0.04)
    assert covered[is_noisy].mean() == pytest.approx(covered[~is_noisy].mean(), abs=0.05)
    assert (upper - lower)[is_noisy].mean() > 2 * (upper - lower)[~is_noisy].mean()
    assert_array_equal(model.predict(X).clip(lower, upper), model.predict(X))


def test_intervals_from_few_rows_reach_beyond_the_errors_seen():
    rng, covered = np.random.default_rng(0), []
    for _ in range(8):
        X = rng.normal(size=(1040, 1))
        y = X[:, 0] + rng.normal(size=1040)
        model = UpstartRegressor(unit="linear", max_depth=0).fit(X[:40], y[:40])
        lower, upper = model.predict_interval(X[40:], 0.99).T
        covered.append((lower <= y[40:]) & (y[40:] <= upper))
    assert np.mean(covered) > 0.95  # The range of eight held-out errors would hold seven in nine.


def test_intervals_follow_a_refit_that_changes_the_errors(unseen):
    given = read_training_input(*made_up(5000, 0)[:2], None, None, None, LOSS)
    table, sample = given.rows()
    options = Options(loss=LOSS)
    draft = train(table, sample, options, Workers()).draft
    worse = train(table, sample, replace(options, unit="linear"), Workers()).network
    matrix, y = given.schema.encode(unseen[0]), unseen[1]
    spread = fit_spread(table, draft, worse)
    lower, upper = spread.bounds(matrix, worse.answers(matrix)[:, 0], 0.8, False).T
    assert y.between(lower, upper).mean() == pytest.approx(0.8, abs=0.04)


def test_a_saved_or_pickled_model_gives_the_same_numbers(model, unseen, tmp_path):
    model.save(tmp_path / "m.upstart")
    for copy in (upstartnet.load(tmp_path / "m.upstart"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is UpstartRegressor
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.predict(unseen[0]), model.predict(unseen[0]))
        assert_array_equal(copy.predict_interval(unseen[0]), model.predict_interval(unseen[0]))


def test_counts_over_an_exposure_give_rates():
    rng = np.random.default_rng(0)
    X, exposure = rng.uniform(-1, 1, (6000, 2)), rng.uniform(0.1, 2, 6000)
    rate = np.exp(X[:, 0] - 1)
    model = UpstartRegressor("poisson").fit(X, rng.poisson(rate * exposure) / exposure, exposure)
    assert np.abs(np.log(model.predict(X) / rate)).mean() < 0.1
    assert model.predict_interval(X).min() == 0


def test_the_units_of_the_target_do_not_matter():
    X, y, _ = made_up(400, 0)
    plain, scaled = (UpstartRegressor().fit(X, y * 2.0**power) for power in (0, 200))
    assert_allclose(scaled.predict_interval(X) / 2.0**200, plain.predict_interval(X), atol=0.02)


def test_constraints_are_kept(unseen):
    model = UpstartRegressor(monotonic_cst={"a": 1}, max_effects=2).fit(*made_up(1000, 0)[:2])
    X = unseen[0]
    assert (model.predict(X.assign(a=X.a + 0.3)) >= model.predict(X) - 1e-12).all()
    assert len(model.effects()) == 2


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma"])
def test_a_constant_target_is_predicted(loss):
    X = np.arange(60.0)[:, None]
    model = UpstartRegressor(loss).fit(X, np.full(60, 7))
    assert_allclose(model.predict_interval(X), 7)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, [1, "two", 3], "'two' at position 1.*UpstartClassifier"),
        ({}, [1, 2, np.inf], "inf at position 2.*Mend"),
        ({}, [1, None, 3], "position 1. Drop"),
        ({"loss": "poisson"}, [0, 1, -1], "-1.0 at position 2.*squared_error"),
        ({"loss": "gamma"}, [1, 0, 2], "0.0 at position 1.*poisson"),
        ({"loss": "huber"}, [1, 2, 3], "loss must be one of auto, squared_error, poisson"),
        ({"unit": "sa"}, [1, 2, 3], "unit must be one of auto, linear, curved"),
    ],
)
def test_bad_input_is_named(settings, y, message):
    with pytest.raises(InputError, match=message):
        UpstartRegressor(**settings).fit(np.eye(3), y)


def test_intervals_that_cannot_be_given(model, unseen):
    for coverage in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(InputError, match="between 0 and 1"):
            model.predict_interval(unseen[0], coverage)
    with pytest.raises(InputError, match="too few different rows"):
        UpstartRegressor().fit(np.eye(3), [1, 2, 4]).predict_interval(np.eye(3))
    with pytest.raises(NotFittedError):
        UpstartRegressor().predict_interval(np.eye(3))
