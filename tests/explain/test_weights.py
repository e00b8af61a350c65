import numpy as np
import pandas as pd
import pytest

from upstartnet import UpstartClassifier, UpstartForestClassifier
from upstartnet.explain.names import term_names, unit_scales
from upstartnet.explain.wording import number, percent
from upstartnet.network import terms
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.table.schema import Column, Schema

NEW_YEAR = 1_577_836_800.0
SCHEMA = Schema(
    (
        Column("age", "number", low=18, high=90, gaps=0.1),
        Column("job", "category", ("clerk", "cook")),
        Column("joined", "date", low=NEW_YEAR, high=NEW_YEAR + 1e8),
        Column("stamp", "number", low=1.7e9, high=1.7e9 + 49),
    ),
    named=True,
)


@pytest.mark.parametrize(
    ("factors", "name"),
    [
        ([terms.column_factors(0, 41.0, 10.0)], "age"),
        ([terms.column_factors(0, 41.0, 10.0, 20, 80)], "clip(age, 20 to 80)"),
        ([terms.column_factors(0, 41.0, 10.0, 18, 80)], "min(age, 80)"),
        ([terms.ramp_factors(0, 30.04, 40.0)], "ramp(age, 30 to 40)"),
        ([terms.step_factors(0, 40.5)], "age > 40.5"),
        ([terms.step_factors(0, 40.5, gap=1)], "age > 40.5 or missing"),
        ([terms.step_factors(3, 1.7e9 + 24.5)], "stamp > 1700000024.5"),
        ([terms.step_factors(2, NEW_YEAR + 43_200)], "joined > 2020-01-01 12:00:00"),
        (
            [terms.ramp_factors(2, NEW_YEAR, NEW_YEAR + 1e6)],
            "ramp(joined, 2020-01-01 to 2020-01-12)",
        ),
        ([terms.column_factors(2, NEW_YEAR, 1e7)], "joined (days)"),
        ([terms.level_factors(1, 2)], "job = (rare or new)"),
        ([terms.missing_factors(0)], "age is missing"),
        (
            [terms.column_factors(0, 41.2, 9.0), terms.level_factors(1, 0)],
            "(age - 41.2) * (job = clerk)",
        ),
    ],
)
def test_terms_read_in_the_users_words(factors, name):
    assert term_names(terms.as_terms(*factors), SCHEMA) == [name]


def test_close_knots_get_the_digits_that_tell_them_apart():
    knots = 40 + np.array([0, 1e-9, 2e-9, 1e-3, 5])
    factors = np.concatenate([terms.step_factors(0, knots), terms.ramp_factors(0, knots, 50.0)])
    names = term_names(terms.as_terms(factors), SCHEMA)
    assert len(set(names)) == len(names)
    assert {"age > 45", "age > 40.000000001"} <= set(names)


def test_a_dates_weight_is_for_one_day():
    made = terms.as_terms(terms.column_factors(2, NEW_YEAR, 10 * 86_400))
    assert unit_scales(made, SCHEMA) == pytest.approx([0.1])


def test_numbers_are_short_and_never_claim_certainty():
    values = 0.0, -0.012345, 123456.7, 1e300, 2.5e-9
    assert list(map(number, values)) == ["0", "-0.0123", "123457", "1e+300", "2.5e-09"]
    assert list(map(percent, (0.9999, 1.0, 0.001))) == [">99%", "100%", "<1%"]


def test_a_columns_weight_is_the_change_in_score_for_one_unit(model_of):
    X = pd.DataFrame({"grams": [1000.0, 1001.0, 4000.0], "idle": [0.0, 0.0, 1.0]})
    factors = terms.column_factors([0, 1], 2000.0, 500.0)
    weights = np.array([[0.0, 0.0], [2.0, 0.0]])
    layer = Layer(np.arange(2), terms.as_terms(factors), weights, np.zeros(2), np.zeros(2))
    model = model_of(X, ["a", "a", "b"], Network.from_layers([layer], np.zeros((0, 2)), True))
    log_odds = np.diff(np.log(model.predict_proba(X)))[:, 0]
    assert model.weights().to_dict("records") == [
        {"node": 0, "class": "b", "term": "grams", "weight": pytest.approx(np.diff(log_odds)[0])}
    ]
    assert model.feature_importances_.tolist() == [1.0, 0.0]


@pytest.mark.parametrize("kinds", [[True], [False], [True, False]])
def test_there_is_one_line_for_each_weight(random_model, kinds):
    model, _, _ = random_model(3, 4, kinds)
    frame = model.weights()
    assert list(frame) == ["network"] * (len(kinds) > 1) + ["node", "class", "term", "weight"]
    assert len(frame) == model.n_weights_
    assert frame["weight"].ne(0).all()


@pytest.mark.parametrize(
    "model",
    [*map(UpstartClassifier, ["auto", "sa", "ltu"]), UpstartForestClassifier(n_estimators=4)],
    ids=repr,
)
def test_importances_find_the_columns_that_make_the_label(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 3)) * [1e-3, 1, 1e6], columns=["weak", "key", "noise"])
    X["code"] = rng.choice(30, 1000, p=[0.855] + [0.005] * 29).astype(str).astype(object) + "x"
    X["same"] = 1.0
    y = 1e3 * X["weak"] + 2 * X["key"] > 0
    weak, key, noise, code, same = model.fit(X, y).feature_importances_
    assert key > weak > max(noise, code)
    assert (same, weak + key + noise + code) == (0, pytest.approx(1))
