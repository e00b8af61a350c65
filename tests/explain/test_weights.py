import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from upstartnet import UpstartClassifier, UpstartForestClassifier
from upstartnet.explain.wording import grouped, number, percent
from upstartnet.model.link import Link


def quantity_of(name, X):
    if part := re.fullmatch(r"(hour|weekday|month) of (\w+)", name):
        return getattr(X[part[2]].dt, part[1].replace("weekday", "day_of_week"))
    return X[name] if name in X else X.eval(name).replace([np.inf, -np.inf], np.nan)


def value_of(term, X):
    """A term's values from its name alone, as the manual defines them."""
    if term == "bias":
        return np.ones(len(X))
    if " * " in term:
        return np.prod([value_of(re.sub(r"^\((.*)\)$", r"\1", f), X) for f in term.split(" * ")], 0)
    if term.endswith(" or missing"):
        term = term.removesuffix(" or missing")
        return value_of(term, X) + quantity_of(re.split(" [>=] ", term)[0], X).isna()
    if call := re.fullmatch(r"(ramp|clip|min|max)\((.+), (\S+)(?: to (\S+))?\)", term):
        cells, ends = quantity_of(call[2], X), [float(end) for end in call.groups()[2:] if end]
        limits = {"min": [None, *ends], "max": [*ends, None]}.get(call[1], ends)
        held = cells.clip(*limits)
        return (held if call[1] != "ramp" else (held - ends[0]) / (ends[1] - ends[0])).fillna(0)
    if not (test := re.fullmatch(r"(.+?) (>|=|is) (.+)", term)):
        return quantity_of(term, X).fillna(0)
    cells = quantity_of(test[1], X)
    if test[2] == "is":
        return 1.0 * cells.isna()
    if cells.dtype.kind not in "if":
        return 1.0 * (cells.replace("unseen", "(rare or new)") == test[3])
    return 1.0 * (cells > float(test[3]) if test[2] == ">" else cells == float(test[3]))


def spelled_scores(lines, X):
    by_class = lines.groupby("class") if "class" in lines else [(None, lines)]
    return np.column_stack(
        [
            sum(w * value_of(t, X) for t, w in part[["term", "weight"]].values)
            for _, part in by_class
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_terms_and_biases_give_the_score_of_any_tables(drawn, seed):
    n_classes = [2, 3, 0][seed % 3]
    model, X = drawn(seed, "E", n_classes, None if n_classes else Link("identity"), n_nodes=1)
    lines = model.weights(bias=True)
    assert not lines.drop(columns="weight").duplicated().any()
    scores = model._fitted.scores(model._fitted.schema.encode(X))
    assert_allclose(spelled_scores(lines, X), scores, atol=1e-9)


@pytest.mark.parametrize("kind", ["effects", "linear", "card", "classes", "log link", "ltu"])
def test_terms_and_biases_give_the_root_of_a_trained_model(trained, kind):
    model, X, _ = trained(kind)
    X = X.assign(age=X.age * 2 - 40)  # Also beyond the training range.
    network, matrix = model._fitted.networks[0], model._fitted.schema.encode(X)
    visit = next(network.visits(matrix))
    lines = model.weights(bias=True).query("node == 0")
    assert_allclose(
        spelled_scores(lines, X), visit[2] if kind == "ltu" else visit.scores, atol=1e-9
    )
    assert not lines["term"].str.contains("(?:age|visits) is missing").any()
    assert kind != "linear" or "age" in set(lines["term"])


def test_a_rules_terms_are_positive_just_where_it_holds(rule_table):
    X, y = rule_table
    model = UpstartClassifier().fit(X, y)
    _, _, passes = next(model._fitted.networks[0].visits(model._fitted.schema.encode(X)))
    lines = model.weights(bias=True).query("node == 0")
    assert (spelled_scores(lines, X)[:, 0] > 0).tolist() == passes.tolist()
    assert len(model.weights()) == model.n_weights_


def test_a_dates_weight_is_for_one_day():
    X = pd.DataFrame({"joined": pd.date_range("2020-01-01", periods=400)})
    y = np.arange(400) + np.arange(400) % 9 * 30 > 320
    model = UpstartClassifier("linear", max_nodes=1, max_effects=1).fit(X, y)
    days = (X.joined - pd.Timestamp(0)).dt.days
    bias, slope = model.weights(bias=True).set_index("term")["weight"][["bias", "joined (days)"]]
    assert_allclose(bias + slope * days, model._fitted.scores(model._fitted.schema.encode(X))[:, 0])


@pytest.mark.parametrize(("kinds", "n_corrections"), [("E", 0), ("EL", 0), ("E", 1)])
def test_the_frames_columns(drawn, kinds, n_corrections):
    frame = drawn(3, kinds, 4, n_corrections=n_corrections)[0].weights()
    are_several = len(kinds) + n_corrections > 1
    assert list(frame) == ["network"] * are_several + ["node", "class", "term", "weight"]
    assert frame["weight"].ne(0).all()


def test_numbers_are_short_and_never_claim_certainty():
    values = 0.0, -0.012345, 123456.7, 1e300, 2.5e-9
    assert list(map(number, values)) == ["0", "-0.0123", "123457", "1e+300", "2.5e-09"]
    assert list(map(percent, (0.9999, 1.0, 0.001))) == [">99%", "100%", "<1%"]
    assert grouped("2024 to -1234567.123456") == "2024 to -1,234,567.123456"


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
