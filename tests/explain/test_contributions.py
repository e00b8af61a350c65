import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from random_records import one_node
from scipy import sparse

from upstartnet import UpstartClassifier
from upstartnet.errors import InputError
from upstartnet.explain import attribution
from upstartnet.explain.reasons import reasons
from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.link import Link


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("kinds", "n_corrections"), [("E", 0), ("E", 3), ("T", 2)])
def test_a_line_sums_to_the_lead_in_score(drawn, seed, n_classes, kinds, n_corrections):
    model, X = drawn(seed, kinds, n_classes, n_corrections=n_corrections)
    scores = model._fitted.scores(model._fitted.schema.encode(X))
    leads = scores * [-1, 1] if n_classes == 2 else scores - scores.mean(axis=1, keepdims=True)
    frames = [model.contributions(X, towards=label) for label in model.classes_]
    assert list(frames[0]) == [*X, "base"]
    assert_allclose(np.transpose([frame.sum(axis=1) for frame in frames]), leads, atol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kinds", ["T", "L", "ETEL"])
def test_trees_and_committees_sum_to_the_lead_in_probability(drawn, n_classes, kinds):
    model, X = drawn(n_classes, kinds, n_classes)
    sums = [model.contributions(X, towards=label).sum(axis=1) for label in model.classes_]
    assert_allclose(np.transpose(sums), model.predict_proba(X) - 1 / n_classes, atol=1e-12)


@pytest.mark.parametrize("name", ["identity", "log"])
@pytest.mark.parametrize("n_corrections", [0, 2])
def test_a_regression_sums_to_its_prediction_even_where_that_is_held(drawn, name, n_corrections):
    low, high = np.quantile(predictions(*drawn(0, "E", 0, Link(name))), [0.2, 0.8])
    model, X = drawn(0, "E", 0, Link(name, low=low, high=high), n_corrections)
    predicted, link = predictions(model, X), np.log if name == "log" else np.asarray
    assert_allclose(model.contributions(X).sum(axis=1), link(predicted), atol=1e-10)
    told = model.explain(X)
    assert_allclose([row.prediction for row in told], predicted)
    assert_allclose([row.steps[-1].score for row in told], link(predicted))
    assert "held at the highest" in str(told[predicted.argmax()])
    assert "held at the lowest" in str(told[predicted.argmin()])


def predictions(model, X):
    return model._fitted.predictions(model._fitted.schema.encode(X))


def test_an_exposure_and_an_offset_contribute_themselves(trained):
    model, X, _ = trained("log link")
    frame = model.contributions(X)
    assert_allclose(frame[["years", "tariff"]], np.c_[np.log(X.years), X.tariff], atol=1e-12)
    assert_allclose(np.exp(frame.sum(axis=1)), model.predict(X))
    told = reasons(model._fitted, X[:1], 9)[:, 0]
    assert f"tariff = {X.tariff[0]:.6g} (offset, x{np.exp(X.tariff[0]):.2f})" in told
    assert not any(reason.startswith("years") for reason in filter(None, told))


@pytest.mark.parametrize("kind", ["effects", "card", "number"])
def test_importance_is_the_mean_size_of_a_contribution(trained, kind):
    model, X, _ = trained(kind)
    sizes = model.contributions(X).drop(columns="base").abs().mean()
    assert_allclose(model.feature_importances_, sizes / sizes.sum(), atol=1e-9)


@pytest.mark.parametrize("kind", ["effects", "linear", "ltu", "sa", "committee"])
def test_positive_means_towards_the_label(trained, kind):
    model, X, _ = trained(kind)
    assert model.contributions(X, towards="no")["$x_1$"].corr(X["$x_1$"], "spearman") > 0.5


def test_a_pair_is_shared_equally(model_of):
    X = np.array([[0.0, 0.0], [0, 1], [1, 0], [1, 1]])
    values = np.pad([[2.0, -2], [-2, 2]], (0, 1))[..., None]
    pair = Effect(tuple(Axis(Quantity(c), np.arange(2.0)) for c in (0, 1)), values)
    model = model_of(X, np.array([1, 0, 0, 1]), one_node([pair], bias=[0.5]))
    assert_allclose(
        model.contributions(X), [[1, 1, 0.5], [-1, -1, 0.5], [-1, -1, 0.5], [1, 1, 0.5]]
    )


def test_what_a_test_brings_is_owed_to_its_column(trained):
    model, X, _ = trained("consultant")
    assert model.contributions(X)["base"].nunique() == 1
    assert "its consultant for age > 50.5." in str(model.explain(X[X.age > 50])[0])
    assert model.effects().query("kind == 'test'")["importance"].item() > 0.01


def test_rows_are_explained_alike_in_any_batch(drawn, monkeypatch):
    model, X = drawn(1, "E", 3, n_corrections=1)
    whole = model.explain(X).to_frame(), model.contributions(X, model.classes_[0])
    monkeypatch.setattr(attribution, "_CHUNK_CELLS", 400)
    pd.testing.assert_frame_equal(model.explain(X).to_frame(), whole[0])
    pd.testing.assert_frame_equal(model.contributions(X, model.classes_[0]), whole[1])
    assert model.explain(X[:0]).to_frame().columns.equals(whole[0].columns)


def test_the_frame_keeps_the_rows_index_and_a_column_called_base():
    X = pd.DataFrame({"base": np.arange(40.0), "same": 1.0}, index=np.arange(40)[::-1])
    model = UpstartClassifier("linear").fit(X, X["base"] > 20)
    frame = model.contributions(X, towards=True)
    assert (list(frame), list(frame.index)) == (["base", "same", "base_"], list(X.index))
    assert_allclose(model.contributions(sparse.csr_array(X)), frame)
    assert model.contributions(X[:0]).shape == (0, 3)


def test_more_than_two_classes_need_a_label(drawn):
    model, X = drawn(0, "E", 3)
    for towards in (None, "absent"):
        with pytest.raises(InputError, match="Pass one of"):
            model.contributions(X, towards)


def test_shaps_own_plots_take_the_contributions_and_dates(drawn):
    import shap
    from matplotlib import pyplot

    model, X = drawn(0)
    explanation, dated = model.to_shap(X), X.x3.first_valid_index()
    assert_allclose(np.c_[explanation.values, explanation.base_values], model.contributions(X))
    shap.plots.waterfall(explanation[dated], show=False)
    labels = [label.get_text() for label in pyplot.gcf().axes[0].get_yticklabels()]
    assert any(str(X.x3[dated].date()) in label for label in labels)
    pyplot.close("all")
    years = shap.plots.scatter(explanation[:, "x3"], show=False).get_xticks()
    assert len(years) < 12
    assert 1800 <= years[1] < years[-2] <= 2100
    pyplot.close("all")
