import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from upstartnet import UpstartClassifier
from upstartnet.compiling import frozen
from upstartnet.model.layers import input_values
from upstartnet.model.routers import MISSING
from upstartnet.training.paper.single_attribute import SingleAttributeUnit
from upstartnet.training.paper.threshold import ThresholdUnit
from upstartnet.training.rows import IGNORED, NUMERIC, Sample, TrainingTable

both_units = pytest.mark.parametrize("unit", ["ltu", "sa"])
both_classes = pytest.mark.parametrize("make", [ThresholdUnit, SingleAttributeUnit])


def paper_model(unit, **options):
    return UpstartClassifier(unit, prune=False, **options)


def table_and_sample(X, y, n_codes=None, weights=None):
    n_codes = np.full(X.shape[1], NUMERIC) if n_codes is None else np.array(n_codes)
    y = np.asarray(y, np.int64)
    sample = Sample(np.arange(len(y)), y, np.ones(len(y)) if weights is None else weights)
    return TrainingTable(frozen(X, float), n_codes, y.max() + 1), sample


def train(make, X, y, n_codes=None, weights=None, max_terms=None):
    table, sample = table_and_sample(X, y, n_codes, weights)
    layer = make(table, sample, max_terms).train(table, sample, 0)
    return layer, layer.labels[layer.winners(table.matrix, sample.rows)]


def awkward_tables():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 1))
    y = (x[:, 0] > 0).astype(int)
    x += np.sign(x) * 2
    yield pytest.param(np.hstack([x, np.full_like(x, 0.1)]), y, id="constant column")
    yield pytest.param(np.hstack([x, 3 * x, 1 - x]), y, id="collinear")
    yield pytest.param(rng.normal(size=(40, 3000)), np.arange(40) % 3, id="wide")
    yield pytest.param(np.vstack([x, [[30.0]]]), np.append(y, 2), id="class of one row")
    yield pytest.param(x * 1e300, y, id="huge")
    yield pytest.param(x * 1e-300, y, id="tiny")
    yield pytest.param(np.sign(x) * 1.7e308, y, id="largest")
    yield pytest.param(np.vstack([x, [[1e300]]]), np.append(y, 1), id="huge outlier")
    yield pytest.param(np.where(y, np.nextafter(1, 2), 1)[:, None], y, id="adjacent floats")


@both_units
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("X", "y"), list(awkward_tables()))
def test_awkward_tables_are_learned(unit, X, y):
    assert paper_model(unit).fit(X, y).score(X, y) == 1


@both_units
def test_every_threshold_on_timestamps_is_learned(unit):
    X = 1.7e9 + np.arange(50.0)[:, None]
    for first in range(1, 50):
        y = np.arange(50) >= first
        assert paper_model(unit).fit(X, y).score(X, y) == 1, first


@both_units
def test_identical_rows_get_their_commonest_label(unit):
    X, y = np.repeat([[0.0], [1.0]], 5, axis=0), np.array(list("aaabbbbbba"))
    model = paper_model(unit, max_depth=100_000).fit(X, y)
    assert model.predict([[0.0], [1.0]]).tolist() == ["a", "b"]
    assert model.depth_ <= 1


@both_units
def test_growth_ends_on_figure_2(unit):
    X = np.mgrid[:6, :6].reshape(2, -1).T + np.random.default_rng(0).uniform(-0.2, 0.2, (36, 2))
    y = np.isin(np.arange(36), (14, 21))
    model = paper_model(unit, max_depth=100_000).fit(X, y)
    assert 1 < model.n_nodes_ < 12
    assert np.sum(model.predict(X) != y) <= 2


@both_classes
def test_a_gap_reads_as_the_weighted_mean_of_the_whole_table(make):
    X = np.append(np.arange(20.0), [np.nan, 14.0])[:, None]
    weights = np.append(np.ones(19), 19.0)  # The mean is (171 + 361) / 38.
    table, sample = table_and_sample(X, np.arange(20) > 5, weights=weights)
    layer = make(table, sample).train(table, sample[np.arange(9)[::-1]], 0)
    gap, mean, low = layer.scores(table.matrix, np.array([20, 21, 4]))
    np.testing.assert_allclose(gap, mean)
    assert gap.argmax() != low.argmax()


@both_classes
def test_levels_have_no_order_and_ignored_columns_are_not_read(make):
    codes = np.arange(60) % 5
    y = codes == 2
    layer, named = train(make, np.column_stack([y, codes]), y, [IGNORED, 6])
    assert (named == y).all()
    assert (layer.inputs["column"] == 1).all()


@both_classes
def test_a_missing_level_can_be_told_apart(make):
    codes = np.tile([0, 1, 2, np.nan], 10)
    layer, named = train(make, codes[:, None], np.isnan(codes), [4])
    assert (named == np.isnan(codes)).all()
    assert make is ThresholdUnit or layer.inputs["kind"][0] == MISSING


@both_classes
def test_without_a_varying_column_the_heaviest_class_wins(make):
    X = np.column_stack([np.full(4, 0.1), np.full(4, np.nan), np.ones(4)])
    layer, named = train(make, X, [0, 0, 1, 2], [0, 0, 3], np.array([1.0, 1.0, 9.0, 1.0]))
    assert len(layer.inputs) == 0
    assert (named == 1).all()


@both_classes
@pytest.mark.parametrize(("weight", "named"), [(0.01, [0, 1]), (1e-6, [0]), (1e-300, [0])])
def test_only_a_class_of_next_to_no_weight_is_left_out(make, weight, named):
    y = np.arange(20) >= 10
    layer, _ = train(make, np.arange(20.0)[:, None], y, weights=np.where(y, weight, 1.0))
    assert layer.labels.tolist() == named


@both_classes
@pytest.mark.parametrize("n_columns", [12, 400])
def test_max_terms_keeps_the_telling_columns(make, n_columns):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, n_columns)), np.arange(200) % 4
    X[:, 3] += 8 * (y == 0)
    X[:, 7] += 8 * (y == 1)
    layer, _ = train(make, X, y, max_terms=2)
    assert sorted(layer.inputs["column"]) == [3, 7]


@pytest.mark.parametrize("n_rows", [10, 80])
def test_forward_selection_matches_refitting_each_choice(n_rows):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, 15)) @ rng.normal(size=(15, 15)), np.arange(n_rows) % 3
    weights = rng.uniform(0.2, 3, n_rows)
    roots = np.sqrt(weights)[:, None]

    def squared_error(columns):
        design = np.column_stack([X[:, columns], np.ones(n_rows)])
        return np.linalg.lstsq(design * roots, np.eye(3)[y] * roots)[1].sum()

    chosen = []
    for _ in range(4):
        chosen.append(min(set(range(15)) - set(chosen), key=lambda c: squared_error([*chosen, c])))
    layer, _ = train(ThresholdUnit, X, y, weights=weights, max_terms=4)
    assert layer.inputs["column"].tolist() == sorted(chosen)


@pytest.mark.parametrize("seed", range(20))
def test_single_attribute_weights_equal_repeats_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(4, size=(25, 4)) * [0.1, 0.7, 1, 1]
    X[rng.random(X.shape) < 0.15] = np.nan
    y, counts, n_codes = rng.integers(4, size=25), rng.integers(1, 4, 25), [0, 0, 0, 5]
    repeats = rng.permutation(np.arange(25).repeat(counts))
    weighted, _ = train(SingleAttributeUnit, X, y, n_codes, counts * 0.1)
    repeated, _ = train(SingleAttributeUnit, X[repeats], y[repeats], n_codes)
    rows = np.arange(25)
    np.testing.assert_array_equal(weighted.scores(X, rows), repeated.scores(X, rows))
    np.testing.assert_allclose(weighted.inputs["value"], repeated.inputs["value"])


def test_a_single_attribute_layer_is_a_list_of_rules():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 3)), rng.integers(5, size=100)
    layer, _ = train(SingleAttributeUnit, X, y)
    assert (np.count_nonzero(layer.weights, axis=1) == 1).all()
    assert set(input_values(X, np.arange(100), layer.inputs).ravel()) == {0, 1}
    scores = layer.scores(X, np.arange(100))
    assert sorted(scores.max(axis=0)) == [1, 2, 3, 4, 5]
    assert sorted(scores.min(axis=0)) == [0, 0, 0, 0, 0.5]


@both_units
def test_threads_do_not_change_the_model(unit):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 4)), rng.integers(3, size=400)
    one, two = (paper_model(unit, n_jobs=n).fit(X, y).predict_proba(X + 0.1) for n in (1, 2))
    np.testing.assert_array_equal(one, two)


@both_units
def test_scikit_learn_checks(unit):
    order = "the perceptron visits a weighted row once, and repeated rows one after another"
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    excused = dict.fromkeys(names if unit == "ltu" else [], order)
    check_estimator(paper_model(unit), expected_failed_checks=excused, on_skip=None)


@both_units
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_mean_accuracy_reaches_table_3(unit, shared_data):
    manifest = pd.read_csv(shared_data / "paper" / "manifest.csv").dropna(subset="file")
    percents, folds = [], StratifiedKFold(10, shuffle=True, random_state=0)
    for file in manifest["file"].replace("zoo-with-name.csv", "zoo.csv"):
        frame = pd.read_csv(shared_data / "paper" / file, dtype={"class": str}, na_values="?")
        y, X = frame.pop("class"), frame.to_numpy(float)
        percents.append(100 * cross_val_score(paper_model(unit), X, y, cv=folds).mean())
    assert np.mean(percents) >= manifest[unit].mean() - 1
