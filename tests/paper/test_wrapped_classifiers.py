import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from upstartnet import UpstartClassifier
from upstartnet.compiling import frozen
from upstartnet.errors import InputError
from upstartnet.training.paper.wrapped import WrappedUnit
from upstartnet.training.rows import IGNORED, Sample, TrainingTable

X, y = make_moons(200, noise=0.35, random_state=0)


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.seen_ = X
        return self

    def predict(self, X):
        return np.zeros(len(X))


def table_and_sample(cells, labels, n_codes=(0, 0), weights=None):
    weights = np.ones(len(labels)) if weights is None else np.array(weights, float)
    table = TrainingTable(frozen(cells, float), np.array(n_codes), max(labels) + 1)
    return table, Sample(np.arange(len(labels)), np.array(labels), weights)


def root_layer(classifier, table, sample, seed=0):
    return WrappedUnit(classifier, table, sample).train(table, sample, seed)


def test_consultants_mend_a_weak_classifier():
    stump = DecisionTreeClassifier(max_depth=2)
    root = UpstartClassifier(stump, prune=False, max_depth=0).fit(X, y)
    grown = UpstartClassifier(stump, prune=False).fit(X, y)
    assert not hasattr(stump, "tree_")
    assert (root.predict(X) == stump.fit(X, y).predict(X)).all()
    assert grown.score(X, y) > root.score(X, y)


@pytest.mark.parametrize(
    "classifier",
    [
        KNeighborsClassifier(25),
        QuadraticDiscriminantAnalysis(),
        LinearSVC(),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_classifiers_of_every_kind_take_gaps_and_weights(classifier):
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    model = UpstartClassifier(classifier, prune=False).fit(gappy, y, 1.5 + np.sin(np.arange(200)))
    assert model.score(gappy, y) > 0.75
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(gappy), model.predict_proba(gappy))


@pytest.mark.parametrize(
    "unit",
    [LinearRegression(), KMeans(2), make_pipeline(LinearRegression()), LogisticRegression, "tree"],
    ids=repr,
)
def test_what_is_not_a_classifier_is_refused(unit):
    with pytest.raises(InputError, match="instance of a scikit-learn classifier"):
        UpstartClassifier(unit).fit(X, y)


def test_class_weights_by_label_are_refused_inside_the_unit():
    weighted = LogisticRegression(class_weight={1: 5})
    for unit in weighted, make_pipeline(weighted):
        with pytest.raises(InputError, match="class_weight to UpstartClassifier"):
            UpstartClassifier(unit).fit(X, y)
    assert (
        UpstartClassifier(LogisticRegression(class_weight="balanced")).fit(X, y).score(X, y) > 0.7
    )


def test_cutting_back_to_the_root_keeps_its_classifier():
    tree = DecisionTreeClassifier(max_depth=2)
    (network,) = UpstartClassifier(tree, prune=False).fit(X, y)._fitted.networks
    root = network.keeping(network.wiring.depths == 0)
    assert network.wiring.n_nodes > len(root.layers) == 1
    assert (root.answers(X).argmax(axis=1) == tree.fit(X, y).predict(X)).all()


def test_the_model_file_is_refused(tmp_path):
    model = UpstartClassifier(LogisticRegression(), prune=False).fit(X, y)
    with pytest.raises(InputError, match="pickle it"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_the_classifier_sees_filled_numbers_and_one_hot_levels():
    cells = [[1, 9, 1], [np.nan, 9, 0], [4, 9, np.nan]]
    table, sample = table_and_sample(cells, [0, 1, 1], (0, IGNORED, 2), [2, 1, 1])
    seen = root_layer(Recorder(), table, sample).classifier.seen_
    assert seen.tolist() == [[1, 0, 1], [1, 0, 1], [2, 1, 0], [4, 0, 0]]


def test_a_classifier_that_takes_gaps_and_weights_gets_them():
    table, sample = table_and_sample([[0], [1], [2], [np.nan]], [0, 0, 0, 1], (0,), [1, 1, 1, 4.5])
    layer = root_layer(DecisionTreeClassifier(), table, sample)
    assert layer.winners(table.matrix, sample.rows).tolist() == [0, 0, 0, 1]
    assert layer.classifier.tree_.weighted_n_node_samples[0] == 7.5


def test_only_unseeded_classifiers_are_seeded():
    pipeline = make_pipeline(StandardScaler(), ExtraTreeClassifier())
    data = table_and_sample(X, y)
    assert root_layer(pipeline, *data, seed=5).classifier[-1].random_state == 5
    assert root_layer(ExtraTreeClassifier(random_state=3), *data).classifier.random_state == 3


def test_a_node_too_small_for_the_classifier_names_its_heaviest_class():
    table, sample = table_and_sample(X[:8], [0, 1, 1, 0, 0, 0, 0, 1])
    layer = WrappedUnit(KNeighborsClassifier(5), table, sample).train(table, sample[:3], 0)
    assert layer.labels.tolist() == [1]


@pytest.mark.parametrize("n_rows", [200, 150])
def test_a_fault_that_the_whole_table_shows_too_surfaces(n_rows):
    table, sample = table_and_sample(X, y)
    with pytest.raises(ValueError, match="n_neighbors"):
        WrappedUnit(KNeighborsClassifier(500), table, sample).train(table, sample[:n_rows], 0)
