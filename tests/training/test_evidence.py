"""Weights, repeats and rare rows have the say that they should."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

from upstartnet import UpstartClassifier, UpstartRegressor
from upstartnet.errors import StrayTargetWarning

WEIGHTS = {
    "equal": lambda rng, n: np.ones(n),
    "days": lambda rng, n: rng.integers(1, 366, n) * 1.0,
    "a few heavy": lambda rng, n: np.where(np.arange(n) < 5, 1e4, 1.0),
    "skewed": lambda rng, n: rng.lognormal(0, 3, n),
}


def table(rng, n_rows, signal=1.0):
    X = rng.normal(size=(n_rows, 6))
    return X, signal * (X[:, 0] + np.sin(2 * X[:, 1])) + rng.logistic(size=n_rows) / 2


def answers(X, y, weights, new):
    if y.dtype == bool:
        return UpstartClassifier("curved").fit(X, y, weights).predict_proba(new)[:, 1]
    return UpstartRegressor().fit(X, y, weights).predict(new)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("has_classes", [True, False])
def test_scaling_or_nudging_weights_barely_changes_the_model(kind, has_classes):
    rng = np.random.default_rng(0)
    (X, y), weights = table(rng, 800), WEIGHTS[kind](rng, 800)
    y = y > 0 if has_classes else y
    said = answers(X, y, weights, X)
    assert_allclose(answers(X, y, weights / 7e5, X), said, atol=0.01)
    assert_allclose(answers(X, y, weights * (1 + 1e-3 * rng.random(800)), X), said, atol=0.03)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize(("n_rows", "signal"), [(150, 0), (600, 0), (600, 0.2)])
def test_a_model_is_never_clearly_worse_than_the_baseline(kind, n_rows, signal):
    rng = np.random.default_rng(n_rows)
    (X, y), (new, truth) = table(rng, n_rows, signal), table(rng, 3000, signal)
    weights = WEIGHTS[kind](rng, n_rows)
    errors = answers(X, y, weights, new) - truth
    assert np.square(errors).mean() < 1.1 * np.square(np.average(y, weights=weights) - truth).mean()
    rate = np.full(3000, np.average(y > 0, weights=weights))
    assert log_loss(truth > 0, answers(X, y > 0, weights, new)) < 1.05 * log_loss(truth > 0, rate)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma", "tweedie"])
def test_predictions_add_up_to_the_weighted_total(kind, loss):
    rng = np.random.default_rng(1)
    (X, y), weights = table(rng, 600), WEIGHTS[kind](rng, 600)
    amounts = np.exp(y / 2)
    said = UpstartRegressor(loss).fit(X, amounts, weights).predict(X)
    assert weights @ said == pytest.approx(weights @ amounts, rel=0.005)


def test_a_table_of_counts_is_as_much_evidence_as_its_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(4, size=(20_000, 3)), columns=list("abc")).astype(str).radd("v")
    chances = expit(0.4 * (X.a == "v0") - 0.3 * (X.b == "v1"))
    counts = X.assign(y=rng.random(20_000) < chances).value_counts().reset_index()
    model = UpstartClassifier().fit(counts[list("abc")], counts["y"], counts["count"])
    assert np.abs(model.predict_proba(X)[:, 1] - chances).max() < 0.03


@pytest.mark.parametrize("loss", ["auto", "gamma"])
def test_strays_are_held_in_and_a_marked_segment_is_not(loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"plan": rng.choice(["a", "b", "big"], 4000, p=[0.5, 0.49, 0.01])})
    X["age"] = rng.random(4000)
    means = X["plan"].map({"a": 20, "b": 50, "big": 5000}).to_numpy()
    y, strays = means * rng.lognormal(0, 0.1, 4000), np.flatnonzero(means < 100)[:3]
    y[strays] = 99_999, 99_999, 999_999
    with pytest.warns(StrayTargetWarning):
        model = UpstartRegressor(loss).fit(X, y)
    assert model.settings_["held_in_rows"] == strays.tolist()
    assert_allclose(model.predict(X), means, rtol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_long_tail_is_not_held_in(seed):
    rng = np.random.default_rng(seed)
    X, y = table(rng, 1500)
    assert "held_in_rows" not in UpstartRegressor().fit(X, np.exp(y / 1.5)).settings_


@pytest.mark.parametrize(
    "codes", [[99_999] * 3, [99_999, 9999, 999] * 3, np.geomspace(150, 1e5, 9)]
)
@pytest.mark.filterwarnings("ignore::upstartnet.errors.StrayTargetWarning")
def test_repeated_and_varied_stray_codes_do_not_rule_the_fit(codes):
    X, truth = table(np.random.default_rng(0), 2000)
    y = truth[:1000].copy()
    y[np.argsort(-X[:1000, 2])[:2]] = codes[:2]  # At the very end of a column.
    y[: len(codes) - 2] = codes[2:]
    assert np.std(UpstartRegressor().fit(X[:1000], y).predict(X[1000:]) - truth[1000:]) < 1


@pytest.mark.parametrize("unit", ["auto", "scorecard"])
def test_a_small_table_of_counts(unit):
    X, y = pd.DataFrame({"arm": list("aabb")}), [True, False] * 2
    model = UpstartClassifier(unit).fit(X, y, [100, 900, 300, 700])
    assert_allclose(model.predict_proba(X)[::2, 1], [0.1, 0.3], atol=0.015)


@pytest.mark.parametrize("n_regions", [2, 4, 10])
def test_a_small_table_of_rates(n_regions):
    rng = np.random.default_rng(0)
    regions, is_young = np.divmod(np.arange(2 * n_regions), 2)
    X = pd.DataFrame({"region": [f"r{code}" for code in regions], "is_young": is_young})
    rates = np.linspace(0.05, 0.25, n_regions)[regions] * (1 + is_young / 2)
    years = np.geomspace(5000, 20_000, len(X))[rng.permutation(len(X))].round()
    model = UpstartRegressor("poisson").fit(X, rng.poisson(rates * years) / years, years)
    assert_allclose(model.predict(X), rates, rtol=0.15)


def test_one_odd_row_does_not_speak_for_new_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": ["typo", *rng.choice(["a", "b"], 500)]})
    y = 200 + 30 * (X["shop"] == "a") + 150 * (X["shop"] == "typo") + rng.normal(0, 20, 501)
    assert 200 < UpstartRegressor().fit(X, y).predict(pd.DataFrame({"shop": ["new"]}))[0] < 230


@pytest.mark.parametrize(("n_groups", "least"), [(15, 0.7), (30, 0.8)])
def test_intervals_for_new_groups_when_groups_are_few(n_groups, least):
    rng, covered = np.random.default_rng(0), []
    for _ in range(6):
        X = rng.normal(size=(n_groups + 500, 5))
        y = 2 * X[:, 0] + 2 * rng.normal(size=len(X))
        groups = np.arange(n_groups).repeat(20)
        noisy = y[groups] + rng.normal(0, 0.5, len(groups))
        model = UpstartRegressor().fit(X[groups], noisy, groups=groups)
        low, high = model.predict_interval(X[n_groups:]).T
        covered.append(np.mean((low <= y[n_groups:]) & (y[n_groups:] <= high)))
    assert np.mean(covered) > least


@pytest.mark.parametrize("unit", ["auto", "scorecard"])
@pytest.mark.parametrize("jitter", [0, 0.01], ids=["copies", "near copies"])
def test_the_luck_of_a_few_large_groups_is_not_learned(unit, jitter):
    day = np.arange(40).repeat(200)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(40, 3))[day] + rng.normal(0, jitter, (len(day), 3))
        y = rng.random(len(day)) < rng.beta(1, 1, 40)[day]
        assert len(UpstartClassifier(unit).fit(X, y, groups=day).effects()) <= 1
