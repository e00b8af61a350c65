import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from random_records import one_node
from scipy.special import expit
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

from upstartnet import UpstartClassifier
from upstartnet.errors import InputError
from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.link import Link
from upstartnet.model.network import Network
from upstartnet.model.routers import ScoreSide


def line(column, low, high, slope):
    axis = Axis(Quantity(column), np.array([low, high], float), runs_on=True)
    return Effect((axis,), np.array([[0.0], [slope * (high - low)], [0]]))


@pytest.fixture
def churn(model_of):
    """The root weighs age alone; its consultant for churn adds the plan."""
    X = pd.DataFrame({"age": [20.0, 45.0, 45.0, 70.0], "plan": ["free", "free", "paid", "paid"]})
    plan = Effect((Axis(Quantity(1), np.zeros(1), np.arange(2.0)),), np.c_[[0.0, 2, -2, 0]])
    root = one_node([line(0, 40, 50, -0.1)]).nodes[0]
    nodes = replace(root, router=ScoreSide(-1), consultants=(-1, 1)), one_node([plan]).nodes[0]
    return model_of(X, np.arange(4) == 1, Network(nodes, Link("logit"))), X


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    ("kinds", "n_corrections"), [("E", 0), ("T", 0), ("L", 0), ("E", 2), ("T", 2), ("ETL", 0)]
)
def test_contributions_and_bias_add_up_to_each_score(drawn, seed, n_classes, kinds, n_corrections):
    model, X = drawn(seed, kinds, n_classes, n_corrections=n_corrections)
    rows = list(model.explain(X))
    for step in (step for row in rows for step in row.steps):
        total = step.bias + sum(part.contribution for part in step.contributions)
        assert total == pytest.approx(step.score, abs=1e-10)
    assert [row.prediction for row in rows] == model.predict(X).tolist()
    assert_allclose([row.probability for row in rows], model.predict_proba(X).max(axis=1))
    assert ("With the corrections" in str(rows[0])) == bool(n_corrections)
    assert ("The committee says" in str(rows[0])) == (len(kinds) > 1)


def test_the_story_tells_of_a_referral_against_the_answer(churn):
    model, X = churn
    assert str(model.explain(X)[1]).splitlines() == [
        "Row 1: True (82%)",
        "",
        "Node 0 says False (62%), but refers the row to its consultant for True.",
        "     +0.500  age = 45",
        "     +0.000  base",
        "  =  +0.500  score of False over True",
        "",
        "Node 1 overturns that to True (82%).",
        "     before   change      now",
        "     +0.000   +2.000   +2.000  plan = free",
        "     -0.500   +0.000   -0.500  age = 45",
        "     +0.000   +0.000   +0.000  base",
        "  =  -0.500   +2.000   +1.500  score of True over False",
    ]
    assert [row.path for row in model.explain(X)] == [[0, 1], [0, 1], [0, 1], [0]]
    frame = model.explain(X).to_frame().query("node == 1 and column == 'plan'")
    assert frame[["verdict", "change"]].values.tolist()[1:] == [["overturned", 2], ["concurred", 2]]


def test_under_a_log_link_the_story_is_a_product(trained):
    model, X, _ = trained("log link")
    for row in model.explain(X[:20]):
        lines = [line.split(maxsplit=1) for line in str(row).split("\n\n")[1].splitlines()[1:-1]]
        assert [text[0] == "x" for text, _ in lines] == [True] * (len(lines) - 1) + [False]
        product = np.prod([float(text.lstrip("x")) for text, _ in lines])
        assert product == pytest.approx(row.steps[0].said, rel=0.01)
        assert sorted(name.rpartition(" ")[2] for _, name in lines if "(" in name) == [
            "(exposure)",
            "(offset)",
        ]
    assert model.explain(X[:1].assign(years=0.0))[0].prediction == 0


def test_a_cards_story_is_in_points(trained, points):
    model, X, _ = trained("card")
    totals = [sum(row.points.values()) for row in model.explain(X[:50])]
    assert totals == points(model, X[:50]).tolist()
    assert str(model.explain(X)[0]).endswith(f"{totals[0]}  points")


def test_a_floor_is_told_and_turns_the_score_into_the_probability(trained):
    model, X, _ = trained("consultant")
    row = model.explain(X[:1])[0]
    assert row.probability == pytest.approx(expit(row.steps[-1].score) * 0.98 + 0.01)
    assert str(row).endswith("the classes share 2% of the probability evenly.")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_gaps_and_unseen_levels_keep_the_users_words(churn, frame):
    told = churn[0].explain(frame({"plan": ["gold", None], "age": [30.0, 30.0]})).to_frame()
    assert told.query("column == 'plan'")["value"].tolist() == ["gold", None]


@pytest.mark.parametrize("steepness", [0.0, 1.0, 1e12])
def test_steep_scores_leave_nothing_over_for_a_committees_bias(model_of, steepness):
    X = np.random.default_rng(0).normal(size=(60, 2))
    network = one_node([line(0, 0, 1, steepness)], Link("logit", 0.3), [np.log(3)])
    frame = model_of(X, np.arange(60) % 2, network, network).explain(X).to_frame()
    assert_allclose(frame["bias"], 0.7 * np.where(frame["said"], 0.75, 0.25) + 0.15)
    assert_allclose(frame["bias"] + frame["contribution"], frame["probability"])


@pytest.mark.parametrize("kind", ["classes", "sa", "ltu", "corrections"])
def test_trained_models_explain_their_own_predictions(trained, kind):
    model, X, _ = trained(kind)
    explanation = pickle.loads(pickle.dumps(model.explain(X[:40])))
    assert [row.prediction for row in explanation] == model.predict(X[:40]).tolist()
    assert set(explanation.to_frame()["column"].dropna()) <= set(X.columns)
    assert "35 more rows" in str(explanation)


def test_a_model_of_one_class_and_no_effects_is_explained():
    model = UpstartClassifier().fit(np.zeros((5, 2)), ["only"] * 5)
    assert model.explain(np.ones((1, 2))).to_frame()["said"].tolist() == ["only"]
    assert "Row 0: only (100%)" in str(model.explain(np.ones((1, 2))))
    assert model.weights().empty
    assert "0 effects" in model._repr_html_()
    assert not model.feature_importances_.any()


def test_what_cannot_be_explained_says_why():
    X, y = load_wine(return_X_y=True)
    with pytest.raises(NotFittedError):
        UpstartClassifier().explain(X)
    wrapped = UpstartClassifier(DecisionTreeClassifier(max_depth=2)).fit(X, y)
    with pytest.raises(InputError, match="cannot be explained"):
        wrapped.explain(X)
    assert "<svg width" not in wrapped._repr_html_()
