import pickle

from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from upstartnet import UpstartClassifier, UpstartForestClassifier, UpstartRegressor


def excused(model):
    if getattr(model, "unit", None) != "ltu":
        return {}
    reason = "the perceptron depends on the order of rows"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        UpstartClassifier(),
        UpstartClassifier("linear"),
        UpstartClassifier("sa"),
        UpstartClassifier("ltu"),
        UpstartForestClassifier(3),
        UpstartRegressor(),
    ],
    expected_failed_checks=excused,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_searched_pipeline_survives_pickling():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), UpstartClassifier())
    search = GridSearchCV(pipeline, {"upstartclassifier__unit": ["auto", "sa"]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.93
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))
