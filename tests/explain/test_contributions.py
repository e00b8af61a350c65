import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from upstartnet import UpstartClassifier
from upstartnet.errors import InputError
from upstartnet.explain import centring
from upstartnet.explain.reasons import Reasons
from upstartnet.network import terms
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import Axis, Quantity, Table

NO_TERMS = np.zeros((0, 2), terms.FACTOR), np.zeros((2, 0))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_corrections", [0, 3])
def test_a_line_sums_to_the_lead_in_score(varied, seed, n_classes, n_corrections):
    model, X, _ = varied(seed, n_classes, n_corrections=n_corrections, chain=seed % 2 == 0)
    scores = model._fitted.scores(model._fitted.schema.encode(X))
    leads = (scores - scores.mean(axis=1, keepdims=True)) * (2 if n_classes == 2 else 1)
    frames = [model.contributions(X, towards=label) for label in model.classes_]
    assert list(frames[0]) == [*X, "base"]
    assert_allclose(np.transpose([frame.sum(axis=1) for frame in frames]), leads, atol=1e-10)
    assert_allclose(sum(frames).sum(axis=1) if n_corrections else sum(frames), 0, atol=1e-10)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kinds", [[False], [True, False, True]])
def test_trees_and_committees_sum_to_the_lead_in_probability(varied, seed, kinds):
    model, X, _ = varied(seed, 3, kinds=kinds)
    sums = [model.contributions(X, towards=label).sum(axis=1) for label in model.classes_]
    assert_allclose(np.transpose(sums), model.predict_proba(X) - 1 / 3, atol=1e-12)


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
@pytest.mark.parametrize("n_corrections", [0, 2])
def test_a_regression_sums_to_its_prediction(varied, loss, n_corrections):
    model, X, _ = varied(0, loss=loss, n_corrections=n_corrections)
    predicted = model._fitted.predictions(model._fitted.schema.encode(X))
    link = np.log if loss == "gamma" else np.asarray
    if not n_corrections:  # Those made here also move the first class's score.
        assert_allclose(model.contributions(X).sum(axis=1), link(predicted), atol=1e-10)
    told = model.explain(X)
    assert_allclose([row.prediction for row in told], predicted)
    for last in (row.steps[-1] for row in told):
        assert last.bias + sum(p.contribution for p in last.contributions) == pytest.approx(
            last.score
        )
    assert "%" not in str(told[0]).partition("To allow")[0]
    assert "prediction" in told.to_frame()


def test_corrections_are_the_last_step_of_a_story(varied):
    model, X, _ = varied(1, 3, n_corrections=4)
    told = model.explain(X)
    assert [row.prediction for row in told] == model.predict(X).tolist()
    for last in (row.steps[-1] for row in told):
        assert last.bias + sum(p.contribution for p in last.contributions) == pytest.approx(
            last.score
        )
    assert "With the corrections" in str(told[0])


@pytest.mark.parametrize("unit", ["curved", "linear", "ltu", "sa"])
def test_positive_means_towards_the_label(unit):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["up", "down"])
    y = np.where(X.up - X.down + rng.normal(size=1500) / 3 > 0, "yes", "no")
    pushes = UpstartClassifier(unit).fit(X, y).contributions(X, towards="yes")
    assert pushes.up.corr(X.up) > 0.6
    assert pushes.down.corr(X.down) < -0.6


def test_a_grid_gives_each_column_its_shapley_value(model_of):
    X = np.array([[0.0, 0.0], [0, 1], [1, 0], [1, 1]])
    axes = [Axis(Quantity(c), np.arange(2.0), shares=np.array([0.5, 0.5, 0])) for c in (0, 1)]
    values = np.zeros((2, 3, 3))
    values[1, :2, :2] = [[0, 0], [4, 12]]
    layer = Layer(
        np.arange(2), *NO_TERMS, np.zeros(2), np.zeros(2), tables=(Table(tuple(axes), values),)
    )
    model = model_of(X, [0, 0, 1, 1], Network.from_layers([layer], np.zeros((0, 2)), True))
    assert_allclose(model.contributions(X), [[-3, -1, 4], [-5, 1, 4], [3, -3, 4], [5, 3, 4]])


def test_what_a_test_brings_is_owed_to_its_column(model_of):
    X = pd.DataFrame({"age": [20.0, 70.0]})
    root = Layer(np.arange(2), *NO_TERMS, np.zeros(2), np.zeros(2), test=terms.step_factors(0, 65))
    old = Layer(np.arange(2), *NO_TERMS, np.array([0, 2.0]), np.zeros(2))
    network = Network.from_layers([root, old], np.zeros((0, 2)), True, consultant=[-1, 1, -1, -1])
    model = model_of(X, [0, 1], network)
    assert_allclose(model.contributions(X), [[0, 0], [2, 0]])
    assert Reasons(model._fitted, 1).of(X).tolist() == [[None, "age = 70 (+2.00)"]]
    assert "refers the row to its consultant for age > 65." in str(model.explain(X)[1])
    assert model.effects().values.tolist() == [[0, "age > 65", ("age",), "test", 1.0, 0]]


def test_columns_may_be_taken_in_blocks(varied, monkeypatch):
    model, X, _ = varied(2, 3)
    whole = model.contributions(X, model.classes_[0])
    monkeypatch.setattr(centring, "_BLOCK_COLUMNS", 3)
    pd.testing.assert_frame_equal(model.contributions(X, model.classes_[0]), whole)


def test_the_frame_keeps_the_rows_index_and_a_column_called_base():
    X = pd.DataFrame({"base": np.arange(40.0), "same": 1.0}, index=np.arange(40)[::-1])
    model = UpstartClassifier("linear").fit(X, X["base"] > 20)
    frame = model.contributions(X, towards=True)
    assert (list(frame), list(frame.index)) == (["base", "same", "base_"], list(X.index))
    assert_allclose(model.contributions(sparse.csr_array(X)), frame)
    assert model.contributions(X[:0]).shape == (0, 3)


def test_more_than_two_classes_need_a_label(varied):
    model, X, _ = varied(0, 3)
    for towards in (None, "absent"):
        with pytest.raises(InputError, match="Pass one of"):
            model.contributions(X, towards)


def test_shaps_own_plots_take_the_contributions(varied):
    import shap
    from matplotlib import pyplot

    model, X, _ = varied(0)
    explanation = model.to_shap(X, towards=model.classes_[0])
    frame = model.contributions(X, towards=model.classes_[0])
    assert_allclose(np.column_stack([explanation.values, explanation.base_values]), frame)
    for ax in (
        shap.plots.waterfall(explanation[0], show=False),
        shap.plots.beeswarm(explanation, show=False),
    ):
        assert ax is not None
    pyplot.close("all")
