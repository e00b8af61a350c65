import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit, logit
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

from upstartnet import UpstartClassifier
from upstartnet.errors import InputError
from upstartnet.explain import tracing
from upstartnet.network import terms
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network


def with_unseen_levels(X):
    changed = X.copy()
    changed.iloc[::7, 3] = "never seen"
    return changed


def binary_layer(factors, weights, bias, lean=0.0, second=None):
    rows = np.array([np.zeros(len(weights)), weights])
    made = terms.as_terms(np.concatenate(factors), second)
    return Layer(np.arange(2), made, rows, np.array([0.0, bias]), np.array([0.0, lean]))


@pytest.fixture
def churn(model_of):
    """The root weighs age alone; its consultant for churn adds the plan."""
    X = pd.DataFrame({"age": [20.0, 45.0, 45.0, 70.0], "plan": ["free", "free", "paid", "paid"]})
    layers = [
        binary_layer([terms.column_factors(0, 40.0, 10.0)], [-1.0], 0.0, lean=1.0),
        binary_layer([terms.level_factors(1, 0)], [4.0], -2.0),
    ]
    network = Network.from_layers(layers, np.zeros((0, 2)), True, consultant=[-1, 1, -1, -1])
    return model_of(X, [False, True, False, False], network), X


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("cumulative", [True, False])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_contributions_and_bias_add_up_to_each_score(random_model, seed, cumulative, n_classes):
    model, X, _ = random_model(seed, n_classes, [cumulative], chain=seed % 2 == 0, tables=seed > 3)
    X = with_unseen_levels(X)
    explanation = model.explain(X)
    nodes = explanation.to_frame().groupby(["row", "node"])
    total = nodes["contribution"].sum() + nodes["bias"].first()
    np.testing.assert_allclose(total, nodes["score"].first(), atol=1e-11)
    last = nodes.first().groupby("row").last()
    assert last["said"].tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(last["probability"], model.predict_proba(X).max(axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_the_last_score_of_two_classes_is_the_log_odds(random_model, seed):
    model, X, _ = random_model(seed, 2, n_nodes=4, most_terms=4)
    scores = [row.steps[-1].score for row in model.explain(X)]
    floor = model._fitted.networks[0].floor
    rival = (model.predict_proba(X).min(axis=1) - floor / 2) / (1 - floor)
    np.testing.assert_allclose(scores, -logit(rival), atol=1e-6)


def test_a_consultant_that_overturns_shows_what_it_changed(churn):
    model, X = churn
    root, consultant = model.explain(X)[1].steps
    assert (root.said, root.verdict, root.consulted) == (False, None, True)
    assert (consultant.said, consultant.verdict, consultant.rival) == (True, "overturned", False)
    parts = [(p.column, p.value, p.contribution, p.change) for p in consultant.contributions]
    assert parts == [("plan", "free", 2.0, 2.0), ("age", 45.0, -0.5, 0.0)]
    assert (consultant.bias, consultant.score) == (0.0, 1.5)


def test_the_story_tells_of_a_referral_against_the_answer(churn):
    model, X = churn
    assert str(model.explain(X)[1]).splitlines() == [
        "Row 1: True (82%)",
        "",
        "Node 0 says False (62%), but refers the row to its consultant for True.",
        "     +0.500  age = 45",
        "     +0.000  bias",
        "  =  +0.500  score of False over True",
        "",
        "Node 1 overturns that to True (82%).",
        "     before   change      now",
        "     +0.000   +2.000   +2.000  plan = free",
        "     -0.500   +0.000   -0.500  age = 45",
        "     +0.000   +0.000   +0.000  bias",
        "  =  -0.500   +2.000   +1.500  score of True over False",
    ]
    assert [row.path for row in model.explain(X)] == [[0, 1], [0, 1], [0, 1], [0]]
    assert model.explain(X)[2].steps[1].verdict == "concurred"


def test_a_consultant_that_concurs_lists_only_what_it_changed(model_of):
    X = np.array([[1.0, 2.0, 3.0], [0.0, 0.0, 0.0]])
    layers = [
        binary_layer([terms.column_factors([0, 1, 2], 0.0, 1.0)], [100.0, 1.0, 1.0], 0.0),
        binary_layer([terms.column_factors(1, 0.0, 1.0)], [1.0], 0.0),
    ]
    network = Network.from_layers(layers, np.zeros((0, 2)), True, consultant=[-1, 1, -1, -1])
    assert str(model_of(X, [1, 0], network).explain(X)[0]).splitlines()[-5:] == [
        "      before    change       now",
        "      +2.000    +2.000    +4.000  x1 = 2",
        "    +103.000    +0.000  +103.000  2 other columns",
        "      +0.000    +0.000    +0.000  bias",
        "  = +105.000    +2.000  +107.000  score of 1 over 0",
    ]


def test_a_floor_is_told_and_turns_the_score_into_the_probability(churn, model_of):
    model, X = churn
    floored = model_of(X, [0, 1, 0, 0], replace(model._fitted.networks[0], floor=0.2))
    row = floored.explain(X)[1]
    assert row.probability == pytest.approx(expit(1.5) * (1 - row.floor) + row.floor / 2)
    assert str(row).endswith("the classes share 20% of the probability evenly.")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_gaps_and_unseen_levels_keep_the_users_words(churn, frame):
    told = str(churn[0].explain(frame({"plan": ["gold\x1b[2J"], "age": [30.0]})))
    assert "plan = gold\\x1b[2J" in told
    assert "plan is missing" in str(churn[0].explain(frame({"plan": [None], "age": [30.0]})))


@pytest.mark.parametrize("usual", [["common"] * 95, [f"solo {n}" for n in range(95)], [None] * 95])
def test_a_category_is_measured_from_its_mean_in_training(model_of, usual):
    X = pd.DataFrame({"ticket": ["a group"] * 5 + usual})
    layer = binary_layer([terms.level_factors(0, 0)], [2.0], 0.5)
    model = model_of(X, np.arange(100) < 5, Network.from_layers([layer], np.zeros((0, 2)), True))
    assert model.explain(X[4:6]).to_frame()["contribution"].tolist() == pytest.approx([1.9, -0.1])


def test_the_usual_side_of_a_step_is_a_small_reason():
    X = pd.DataFrame({"speed": np.arange(2000.0)})
    model = UpstartClassifier(max_terms=1, max_nodes=1).fit(X, X["speed"] >= 1900)
    assert model.weights()["term"].str.startswith("speed >").all()
    usual, fast = model.explain(X[::1999]).to_frame()["contribution"]
    assert abs(usual) == pytest.approx(fast * 100 / 1900, rel=0.5)


def test_a_product_is_shared_between_its_columns(model_of):
    X = np.array([[2.0, 3.0], [0.0, 0.0]])
    first, second = terms.column_factors([0, 1], 0.0, 1.0).reshape(2, 1)
    layer = binary_layer([first], [1.0], 0.0, second=second)
    model = model_of(X, [1, 0], Network.from_layers([layer], np.zeros((0, 2)), True))
    parts = model.explain(X)[0].steps[0].contributions
    assert {part.column: part.contribution for part in parts} == {"x0": 3.0, "x1": 3.0}


@pytest.mark.parametrize("seed", range(4))
def test_a_committee_adds_up_to_its_probability(random_model, seed):
    model, X, _ = random_model(seed, 4, [True, False, True, False], tables=seed > 1)
    rows = model.explain(X).to_frame().groupby("row")
    total = rows["contribution"].sum() + rows["bias"].first()
    np.testing.assert_allclose(total, model.predict_proba(X).max(axis=1), atol=1e-12)
    assert "The committee says" in str(model.explain(X))


def test_a_committees_bias_is_its_probability_before_any_column(model_of):
    X = np.array([[3.0, 1.0], [0.5, 2.0], [4.0, 0.0]])
    layer = binary_layer([terms.column_factors(0, 0.0, 1.0)], [2.0], logit(0.6))
    smooth = Network.from_layers([layer], np.zeros((0, 2)), True)
    split = binary_layer([terms.step_factors(1, 0.5)], [1.0], -0.5)
    answers = np.array([[0.6, 0.4], [0.2, 0.8]])
    tree = Network.from_layers([split], answers, False, answer=[0, 1], rows=[30, 10])
    frame = model_of(X, [0, 1, 1], smooth, tree).explain(X).to_frame()
    np.testing.assert_allclose(frame["bias"], (0.6 + 0.5) / 2)
    np.testing.assert_allclose(frame.query("column == 'x1'")["contribution"], [0.15, 0.15, -0.05])


@pytest.mark.parametrize("steepness", [0.0, 1.0, 100.0, 1e12])
def test_steep_scores_leave_nothing_over_for_a_committees_bias(model_of, steepness):
    rng = np.random.default_rng(0)
    X, prior = rng.normal(size=(60, 2)), np.array([0.1, 0.3, 0.6])
    made, weights = terms.as_terms(terms.column_factors([0, 1], 0.0, 1.0)), rng.normal(size=(3, 2))
    layer = Layer(np.arange(3), made, steepness * weights, np.log(prior), np.zeros(3))
    network = replace(Network.from_layers([layer], np.zeros((0, 3)), True), floor=0.3)
    frame = model_of(X, np.arange(60) % 3, network, network).explain(X).to_frame()
    np.testing.assert_allclose(frame["bias"], 0.7 * prior[frame["said"]] + 0.1)


@pytest.mark.parametrize("unit", ["auto", "sa", "ltu"])
def test_trained_models_explain_their_own_predictions(unit):
    X, y = load_wine(return_X_y=True, as_frame=True)
    model = UpstartClassifier(unit).fit(X, y)
    explanation = pickle.loads(pickle.dumps(model.explain(X)))
    assert [row.prediction for row in explanation] == model.predict(X).tolist()
    assert set(explanation.to_frame()["column"].dropna()) <= set(X.columns)
    assert "173 more rows" in str(explanation)
    assert str(model.explain(sparse.csr_array(X[:1]))) == str(explanation[0])


def test_rows_are_explained_alike_in_any_batch(random_model, monkeypatch):
    model, X, _ = random_model(1)
    whole = model.explain(X).to_frame()
    monkeypatch.setattr(tracing, "_CHUNK_CELLS", 70)
    pd.testing.assert_frame_equal(model.explain(X).to_frame(), whole)
    assert model.explain(X[:0]).to_frame().columns.equals(whole.columns)


def test_a_model_of_one_class_and_no_terms_is_explained():
    model = UpstartClassifier().fit(np.zeros((5, 2)), ["only"] * 5)
    assert model.explain(np.ones((1, 2))).to_frame()["said"].tolist() == ["only"]
    assert "Row 0: only (100%)" in str(model.explain(np.ones((1, 2))))
    assert model.weights().empty
    assert not model.feature_importances_.any()


def test_what_cannot_be_explained_says_why():
    X, y = load_wine(return_X_y=True)
    with pytest.raises(NotFittedError):
        UpstartClassifier().explain(X)
    wrapped = UpstartClassifier(DecisionTreeClassifier(max_depth=2)).fit(X, y)
    with pytest.raises(InputError, match="cannot be explained"):
        wrapped.explain(X)
    assert "<svg width" not in wrapped._repr_html_()
