import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, make_classification, make_moons
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from upstartnet import UpstartClassifier, UpstartError, UpstartForestClassifier

UNITS = ["auto", "linear", "curved", "ltu", "sa"]


def moons(seed, n_rows=2000):
    return make_moons(n_rows, noise=0.2, random_state=seed)


@pytest.mark.parametrize("unit", [*UNITS, DecisionTreeClassifier(max_depth=2)])
def test_pruning_leaves_little_of_a_network_grown_on_noise(unit):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 5)), rng.integers(2, size=1500)
    pruned, full = (UpstartClassifier(unit, prune=p).fit(X, y) for p in (True, False))
    assert pruned.n_nodes_ <= max(full.n_nodes_ // 4, 3)
    assert pruned.pruning_path_["error"].iloc[-1] > 0.44
    assert not hasattr(full, "pruning_path_")


def test_a_planted_product_is_found_among_idle_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 12)), columns=list("abcdefghijkl"))
    model = UpstartClassifier().fit(X, 4 * X.c * X.h + rng.logistic(size=3000) > 0)
    assert model.feature_importances_[[2, 7]].sum() > 0.9
    assert len(model.effects()) <= 2


def test_a_multiplexer_gets_nodes_that_make_one_test():
    X = np.random.default_rng(0).integers(2, size=(3000, 11))
    y = X[np.arange(3000), 3 + X[:, 0] + 2 * X[:, 1] + 4 * X[:, 2]]
    model = UpstartClassifier().fit(X[:2000], y[:2000])
    assert model.settings_["unit"] in ("single-attribute", "rule")
    assert model.score(X[2000:], y[2000:]) > 0.97


@pytest.mark.parametrize("limit", [{}, {"max_nodes": 2}, {"max_depth": 1}])
def test_each_planted_rule_takes_one_node(rule_table, limit):
    X, y = rule_table
    model = UpstartClassifier(**limit).fit(X[:3000], y[:3000])
    assert (model.settings_["unit"], model.n_nodes_) == ("rule", 2)
    assert model.score(X[3000:], y[3000:]) == 1


def test_a_column_of_many_waves_is_followed():
    x = np.random.default_rng(0).random((8000, 3))
    y = np.sin(60 * x[:, 0]) + x[:, 1] > 0.5
    assert UpstartClassifier("curved").fit(x[:6000], y[:6000]).score(x[6000:], y[6000:]) > 0.94


@pytest.mark.parametrize("nested", [False, True])
def test_the_repeats_of_a_category_are_evidence(nested):
    codes = np.random.default_rng(0).integers(40, size=4000)
    X = pd.DataFrame({"town": codes, "county": codes // 4 * nested}).astype(str).radd("t")
    model = UpstartClassifier().fit(X, codes % 3 == 0)
    assert model.score(X, codes % 3 == 0) == 1
    assert model.predict_proba(X).max(axis=1).min() > 0.9


@pytest.mark.parametrize("repeats", [1, 5, 250])
def test_a_truth_table_is_learned(repeats):
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (repeats, 1))
    assert UpstartClassifier().fit(X, X[:, 0] ^ X[:, 1]).score(X, X[:, 0] ^ X[:, 1]) == 1


def test_consultants_bend_a_linear_root():
    root, whole = (UpstartClassifier("linear", max_depth=d).fit(*moons(0)) for d in (0, None))
    assert root.score(*moons(1)) < 0.88 < 0.92 < whole.score(*moons(1))
    assert set(whole.weights()["term"]) == {"x0", "x1"}


def test_a_linear_root_divides_rows_that_it_cannot_tell_apart():
    quarter = np.random.default_rng(0).random((500, 2))
    X = np.vstack([quarter * signs for signs in ([1, 1], [1, -1], [-1, 1], [-1, -1])])
    y = X.prod(axis=1) > 0
    assert UpstartClassifier("linear").fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("prune", [True, False])
def test_linear_nodes_learn_a_binary_xor(seed, prune):
    X = np.random.default_rng(seed).integers(2, size=(5000, 2))
    y = X[:, 0] ^ X[:, 1]
    assert UpstartClassifier("linear", prune=prune).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("unit", ["linear", "ltu", "sa"])
def test_each_size_on_the_path_can_be_asked_for(unit):
    path = UpstartClassifier(unit).fit(*moons(0)).pruning_path_
    assert len(path) > 2
    assert path["error"].iloc[-1] < path["error"].iloc[0]
    for row in path.iloc[[0, len(path) // 2, -1]].itertuples():
        smaller = UpstartClassifier(unit, max_nodes=row.nodes).fit(*moons(0))
        assert 0.7 * row.nodes <= smaller.n_nodes_ <= row.nodes


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("prune", [True, False])
def test_limits_hold(unit, prune):
    X, y = make_classification(600, 8, n_informative=5, n_classes=3, random_state=0)
    model = UpstartClassifier(unit, prune=prune, max_terms=2, max_nodes=5, max_depth=2).fit(X, y)
    assert model.weights().groupby("node")["term"].nunique().max() <= 2
    assert 1 < model.n_nodes_ <= 5
    assert model.depth_ <= 2
    assert UpstartClassifier(unit, prune=prune, min_errors=600).fit(X, y).n_nodes_ == 1


@pytest.mark.parametrize("flips", [0.0, 0.3])
def test_probabilities_are_calibrated(flips):
    X, y = make_classification(24_000, 8, n_informative=4, flip_y=flips, random_state=0)
    model = UpstartClassifier().fit(X[:4000], y[:4000])
    said, truth = model.predict_proba(X[4000:])[:, 1], y[4000:]
    gaps = [(said - truth)[rows].mean() for rows in np.array_split(np.argsort(said), 8)]
    assert np.abs(gaps).mean() < 0.015 + flips / 10


def test_a_very_rare_class_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 4))
    y = 1.5 * X[:, 0] + rng.logistic(size=60_000) > 7.5
    assert y.mean() < 0.002
    said = UpstartClassifier().fit(X, y).predict_proba(X)[:, 1]
    assert roc_auc_score(y, said) > 0.8
    assert said.mean() == pytest.approx(y.mean(), rel=0.3)


def test_balancing_raises_a_rare_classs_recall():
    X, y = make_classification(8000, 8, weights=[0.96], class_sep=0.6, random_state=0)
    plain, balanced = (
        recall_score(
            y[4000:], UpstartClassifier(class_weight=w).fit(X[:4000], y[:4000]).predict(X[4000:])
        )
        for w in (None, "balanced")
    )
    assert balanced > plain + 0.15


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("factor", [1e-200, 1e-6, 1e6, 1e300])
def test_the_scale_of_the_weights_does_not_matter(factor):
    X, y = moons(0, 400)
    scaled = UpstartClassifier().fit(X, y, np.full(400, factor)).predict_proba(X)
    assert_allclose(scaled, UpstartClassifier().fit(X, y).predict_proba(X), atol=0.02)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    "column",
    [1.7e9 + np.arange(50), np.linspace(-1, 1, 50) * 1e300, np.arange(50) * 1e-200],
    ids=["timestamps", "huge", "tiny"],
)
def test_a_threshold_is_learned_at_any_magnitude(unit, column):
    X, y = column[:, None], np.arange(50) >= 20
    assert UpstartClassifier(unit).fit(X, y).score(X, y) >= 0.96


AWKWARD = {
    "one row": (np.ones((1, 2)), [3]),
    "one class": (np.arange(40.0).reshape(20, 2), ["a"] * 20),
    "equal rows": (np.ones((30, 2)), [0, 1, 1] * 10),
    "wide": (np.random.default_rng(0).normal(size=(12, 300)), [0, 1] * 6),
    "lone row": (np.arange(31.0)[:, None] * [1, 2, 0], [0] * 15 + [1] * 15 + [2]),
    "class a row": (np.arange(12.0)[:, None], list("abcdefghijkl")),
    "widest range": (np.resize([1.7e308, -1.7e308, 0, np.nan], (40, 1)), [0, 1, 1, 1] * 10),
    "one value": (np.append(np.full(39, np.nan), 1)[:, None], [0, 1] * 20),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(
    "model",
    [
        UpstartClassifier(),
        UpstartClassifier("linear", prune=False),
        UpstartClassifier("sa"),
        UpstartForestClassifier(3),
    ],
    ids=repr,
)
def test_awkward_tables_give_a_sound_model(model, name, tmp_path):
    X, y = AWKWARD[name]
    model.fit(X, y).save(tmp_path / "model")
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) >= pd.Series(y).value_counts(normalize=True).max()


def test_a_committee_beats_one_network_on_a_ragged_boundary():
    X, y = make_classification(
        3000, 6, n_informative=6, n_redundant=0, n_clusters_per_class=16, random_state=0
    )
    one, many = (
        m.fit(X[:1000], y[:1000]) for m in (UpstartClassifier(), UpstartForestClassifier())
    )
    assert many.score(X[1000:], y[1000:]) > one.score(X[1000:], y[1000:]) + 0.005
    assert_array_equal(many.predict(X), many.predict_proba(X).argmax(axis=1))


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_small_committee_is_about_as_good_as_one_network(size):
    one, few = (m.fit(*moons(0, 600)) for m in (UpstartClassifier(), UpstartForestClassifier(size)))
    assert few.score(*moons(1)) > one.score(*moons(1)) - 0.015


@pytest.mark.parametrize(
    "option",
    [
        {"unit": "cubic"},
        {"unit": DecisionTreeClassifier},
        {"max_depth": -1},
        {"max_nodes": 0},
        {"max_terms": 2.5},
        {"min_errors": np.nan},
        {"prune": "no"},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(UpstartError, match=next(iter(option))):
        UpstartClassifier(**option).fit(*load_iris(return_X_y=True))
