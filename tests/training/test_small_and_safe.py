"""A default model has few effects, each of which rests on rows, and gives no absurd answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from upstartnet import UpstartClassifier, UpstartRegressor
from upstartnet.training.additive.columns import interpolation


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 8))).add_prefix("x")
    X["area"] = rng.lognormal(5, 0.5, 4000)
    X["baths"] = (X["area"] / 20 + rng.normal(size=4000)).round().clip(4, 20) / 4
    X["town"] = rng.choice([*"abcd", "rare"], 4000, p=[0.25, 0.25, 0.25, 0.2496, 0.0004])
    X.loc[rng.random(4000) < 0.1, "x1"] = np.nan
    score = np.log(X["area"]) + X["baths"] / 10 + (X["town"] == "a") * (0.3 + X["x0"] / 4)
    score += X.iloc[:, 1:6].fillna(0) @ [0.2, 0.1, 0.05, 0.02, 0.012] + X["x0"] * X["x2"] / 5
    y = 1000 * np.exp(score + rng.normal(0, 0.2, 4000))
    return X, y, UpstartRegressor().fit(X, y)


def test_prices_multiply_and_sums_add(houses):
    X, _, model = houses
    assert model.settings_["loss"] == "poisson"
    total = 50 + 5 * X["x0"] + 5 * X["x2"] + X["x7"].to_numpy()[::-1]
    assert UpstartRegressor().fit(X, total).settings_["loss"] == "squared_error"


def test_the_smallest_size_within_the_tolerance_is_kept(houses):
    X, y, model = houses
    path = model.pruning_path_
    assert path["effects"].tolist() == list(range(len(path)))
    assert path["effects"][path["tolerance"] <= model.tolerance].min() == len(model.effects())
    best, small = (
        clone(model).set_params(**p).fit(X, y) for p in ({"tolerance": 0}, {"max_effects": 3})
    )
    assert len(small.effects()) == 3 < len(model.effects()) < len(best.effects()) == len(path) - 1


def test_effects_are_centred_pure_and_rest_on_rows(houses):
    X, _, model = houses
    matrix, (root,) = model._fitted.schema.encode(X), model._fitted.networks[0].nodes
    assert any(len(effect.axes) == 2 for effect in root.effects)
    assert len({effect.quantities for effect in root.effects}) == len(root.effects)
    for effect in root.effects:
        scores = effect.scores(matrix)[:, 0]
        assert scores.mean() == pytest.approx(0, abs=1e-5)
        if len(effect.axes) == 2:
            assert not effect.values[effect.tally.rows < 3].any()
            mixes = [interpolation(axis, axis.quantity.read(matrix)) for axis in effect.axes]
            weighted = mixes[0].T @ mixes[1] / len(X) * effect.values[..., 0]
            assert_allclose([*weighted.sum(axis=0), *weighted.sum(axis=1)], 0, atol=1e-6)


def test_an_ordered_column_is_smooth_between_its_values(houses):
    X, _, model = houses
    low, between, high = (model.predict(X[:50].assign(baths=value)) for value in (2, 2.1, 2.25))
    assert (
        (between > 0.99 * np.minimum(low, high)) & (between < 1.01 * np.maximum(low, high))
    ).all()


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma"])
def test_no_mistyped_cell_leads_past_the_targets(houses, loss):
    X, y, _ = houses
    model = UpstartRegressor(loss).fit(X[:600], y[:600])
    wild = X[600:1000].copy()
    wild.iloc[:, :10] *= np.random.default_rng(0).choice([1, 1e3, -1e300], (400, 10))
    said = model.predict(wild)
    assert y[:600].min() <= said.min() < said.max() <= y[:600].max()


def test_a_line_runs_on_and_a_curves_interval_widens():
    x = np.arange(400.0)[:, None]
    y = 100 + 0.5 * x[:, 0] + np.random.default_rng(0).normal(size=400)
    assert UpstartRegressor(unit="linear").fit(x, y).predict([[800]]) == pytest.approx(
        500, rel=0.01
    )
    curved = UpstartRegressor().fit(x, y)
    assert curved.predict([[800]]) < 301
    assert curved.predict_interval([[500], [800]])[:, 1].tolist() > [350, 500]


def test_a_monotone_column_joins_a_pair():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"debt": rng.random(4000), "job": rng.choice(["a", "b"], 4000)})
    y = 6 * (X["debt"] - 0.5) * (X["job"] == "a") + rng.logistic(size=4000) > 0
    model = UpstartClassifier(monotonic_cst={"debt": 1}).fit(X, y)
    ladder = np.linspace(0, 1, 50)
    steep, flat = (
        model.predict_proba(pd.DataFrame({"debt": ladder, "job": job}))[:, 1] for job in "ab"
    )
    assert np.ptp(steep) > 0.8
    assert np.ptp(flat) < 0.15
    assert min(np.diff(steep).min(), np.diff(flat).min()) > -1e-12
