"""Planted effects are found again, and what was not planted is left out."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from upstartnet import UpstartClassifier, UpstartRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drawn(rng, log_odds):
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(int)


def fitted_and_regret(rng, X, log_odds, **options):
    """A model of half of the rows, and its log loss on the others beyond that of the truth."""
    log_odds, half = np.asarray(log_odds), len(X) // 2
    y = drawn(rng, log_odds)
    model = UpstartClassifier(**options).fit(X[:half], y[:half])
    ours = log_loss(y[half:], model.predict_proba(X[half:]))
    return model, ours - log_loss(y[half:], expit(log_odds[half:]))


def used(model):
    return {column for columns in model.effects()["columns"] for column in columns}


def test_a_special_code_gets_its_own_value(rng):
    days = np.where(rng.random(6000) < 0.3, 999, rng.integers(30, size=6000))
    X = pd.DataFrame({"days": days})
    model, regret = fitted_and_regret(rng, X, np.where(days == 999, -2, days / 8 - 1.5))
    last, code = model.predict_proba(pd.DataFrame({"days": [29, 999]}))[:, 1]
    assert regret < 0.012
    assert last > 0.8
    assert code < 0.17


def test_a_jump_is_sharp(rng):
    x = rng.random(3000)
    y = x + 2 * (x > 0.37) + rng.normal(0, 0.2, 3000)
    below, above = UpstartRegressor().fit(x[:, None], y).predict([[0.365], [0.375]])
    assert above - below == pytest.approx(2, abs=0.15)


@pytest.mark.filterwarnings("ignore::upstartnet.errors.StrayTargetWarning")
def test_two_outliers_get_no_jump(rng):
    x = np.append(rng.random(600), [1.01, 1.02])
    y = np.append(x[:600] + rng.normal(0, 0.1, 600), [-2, -2])
    assert UpstartRegressor().fit(x[:, None], y).predict([[1.015]])[0] > 0


def test_a_thousand_levels_each_tell_a_little(rng):
    codes = rng.integers(1250, size=24_000)
    X = pd.DataFrame({"shop": np.char.add("shop ", codes.astype(str))})
    model, regret = fitted_and_regret(rng, X, rng.normal(0, 1.5, 1250)[codes])
    assert regret < 0.055
    assert model.n_weights_ > 1000


def test_codes_stored_as_numbers_are_not_read_as_a_line(rng):
    codes = rng.integers(60, size=10_000)
    _, regret = fitted_and_regret(rng, pd.DataFrame({"code": codes}), rng.normal(0, 1.5, 60)[codes])
    assert regret < 0.015


def test_close_amounts_are_compared(rng):
    billed = rng.lognormal(6, 1.5, 4000)
    X = pd.DataFrame({"billed": billed, "paid": billed * rng.normal(1, 0.02, 4000)})
    model, regret = fitted_and_regret(rng, X, 100 * (X["paid"] / billed - 1))
    assert regret < 0.02
    assert model.effects()["kind"][0] == "ratio"


def test_a_ratio_that_only_follows_a_column_is_not_offered(rng):
    length = rng.lognormal(1, 0.5, 3000)
    X = pd.DataFrame({"length": length, "weight": length**3 * rng.normal(1, 0.02, 3000)})
    model = UpstartRegressor().fit(X, length**2 + rng.normal(size=3000))
    assert "ratio" not in set(model.effects()["kind"])


def test_a_date_offers_its_hour_and_weekday(rng):
    when = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(5e7, size=6000), "s")
    log_odds = 3 * (when.hour < 8) + 2 * (when.day_of_week > 4) - 2
    assert fitted_and_regret(rng, pd.DataFrame({"when": when}), log_odds)[1] < 0.02


def test_a_surface_gets_a_grid(rng):
    X = pd.DataFrame(rng.random((6000, 2)), columns=["east", "north"])
    y = np.sin(9 * X["east"]) * np.cos(7 * X["north"]) + rng.normal(0, 0.3, 6000)
    model = UpstartRegressor(max_depth=0).fit(X[:3000], y[:3000])
    assert np.std(model.predict(X[3000:]) - y[3000:]) < 0.33
    assert model.effects()["kind"][0] == "grid"


def table_with_noise(rng, n_rows=2500):
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["a", "b", "c", "normal"])
    X["text"], X["row"] = rng.choice(list("klmnopqrstuvwxyz"), n_rows), rng.permutation(n_rows)
    return X, drawn(rng, 2 * X["a"] - np.abs(1.5 * X["b"]) + 0.6 * X["c"] + 1)


def test_noise_columns_seldom_get_an_effect():
    tables = (table_with_noise(np.random.default_rng(seed)) for seed in range(7))
    columns = [used(UpstartClassifier().fit(X, y)) for X, y in tables]
    assert all(own >= set("abc") for own in columns)
    assert sum(len(own - set("abc")) for own in columns) <= 2


@pytest.mark.parametrize("unit", ["auto", "curved", "linear"])
def test_the_order_of_named_columns_does_not_matter(rng, unit):
    X, y = table_with_noise(rng, 800)
    X["twin"] = X["a"]
    first, second = (UpstartClassifier(unit).fit(each, y) for each in (X, X[X.columns[::-1]]))
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("most", [1, 2])
def test_a_bound_on_effects_keeps_the_most_useful(rng, most):
    model = UpstartClassifier(max_effects=most).fit(*table_with_noise(rng))
    assert len(model.effects()) == most
    assert used(model) == set("ab"[:most])


def test_groups_count_as_related_evidence(rng):
    customers = np.arange(3000) // 30
    X = rng.normal(size=(100, 5))[customers] + rng.normal(0, 0.3, (3000, 5))
    y, new = rng.integers(2, size=100)[customers], rng.normal(size=(500, 5))
    model = UpstartClassifier().fit(X, y, groups=customers)
    assert log_loss(rng.integers(2, size=500), model.predict_proba(new)) < 0.76


def test_a_few_heavy_rows_are_not_all_the_evidence(rng):
    X = rng.normal(size=(4000, 4))
    y = drawn(rng, X @ [1.5, -1, 1, 0])
    model = UpstartClassifier().fit(X[:2000], y[:2000], rng.lognormal(0, 4, 2000))
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < 0.56


def test_no_counted_answer_is_certain(rng):
    X = rng.integers(2, size=(2000, 6))
    model = UpstartClassifier().fit(X, X[np.arange(2000), 2 + X[:, 0] + 2 * X[:, 1]])
    assert model.settings_["unit"] != "curved"
    assert model.predict_proba(X).min() > 1e-4


def with_codes(rng):
    X = pd.DataFrame(rng.normal(size=(1000, 6)), columns=list("abcdef"))
    y = X.a + X.b + rng.normal(0, 0.5, 1000) > 0
    return X.mask(rng.random(X.shape) < 0.05, -7).mask(rng.random(X.shape) < 0.05, -8), y


@pytest.mark.parametrize("unit", ["curved", "linear"])
@pytest.mark.parametrize("max_terms", [3, 6])
def test_listed_codes_compete_for_a_limited_number_of_terms(rng, unit, max_terms):
    X, y = with_codes(rng)
    model = UpstartClassifier(unit, special=[-7, -8], max_terms=max_terms, max_depth=0).fit(X, y)
    assert model.settings_["root_terms"] <= max_terms
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize(("n_rows", "exposure"), [(150, 1e6), (500, 5000)])
def test_a_log_link_recovers_from_a_wild_first_step(n_rows, exposure):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(n_rows + 400, 4))
    y, weights = rng.poisson(np.exp(X[:, 0] - 2))[:n_rows], np.ones(n_rows)
    y[1], weights[1] = 0, exposure
    model = UpstartRegressor("poisson").fit(X[:n_rows], y, weights)
    assert model.predict(X).max() < 100 * y.max()


def test_gamma_predictions_stay_finite_beside_a_heavy_row_near_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(550, 4))
    y, weights = rng.poisson(np.exp(X[:, 0] - 2))[:150] + 1e-9, np.ones(150)
    y[1], weights[1] = 1e-9, 1e12
    model = UpstartRegressor("gamma").fit(X[:150], y, weights)
    assert np.isfinite(model.predict_interval(X)).all()


def test_a_faint_signal_does_not_give_thousands_of_values_a_line_each():
    rng = np.random.default_rng(0)
    amounts, luck = rng.choice(10**6, 3000, replace=False), rng.normal(0, 0.4, 3000)
    which, other = rng.integers(0, 3000, 15_000), rng.normal(size=15_000)
    chances = expit(other + 0.4 * (amounts[which] / 1e6 - 0.5) + luck[which])
    X, y = np.column_stack([amounts[which], other]), rng.random(15_000) < chances
    assert len(UpstartClassifier(tolerance=0).fit(X, y).table()) < 200
