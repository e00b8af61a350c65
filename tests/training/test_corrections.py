"""Corrections as a user meets them."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_gamma_deviance, mean_poisson_deviance
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.tree import DecisionTreeClassifier

import upstartnet
from upstartnet import UpstartClassifier, UpstartError, UpstartRegressor
from upstartnet.model.tree import Tree
from upstartnet.workers import progress_listener

PLAIN = {"unit": "linear", "max_depth": 0}  # Quick, and it leaves much to mend.


def tangled(n_rows=2000, seed=0):
    """A table with gaps, levels and a special code, and a signal of several columns at once."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    X["shop"] = rng.choice([*"pqrs", None], n_rows)
    X["days"] = np.where(rng.random(n_rows) < 0.2, 999, rng.integers(30, size=n_rows))
    signal = X.a + 2 * (X.b > 0) * np.sign(X.c) + 2 * (X.shop == "q") * (X.a < 0)
    signal -= 2 * (X.days == 999) * (X.b > 0) - X.days % 999 / 30
    X.loc[rng.random(n_rows) < 0.1, "a"] = np.nan
    return X, signal.to_numpy() + rng.normal(0, 0.3, n_rows)


X, SIGNAL = tangled()
NEW, NEW_SIGNAL = tangled(seed=1)


def classes(signal, count=2):
    return np.digitize(signal, np.quantile(SIGNAL, np.arange(1, count) / count))


@pytest.fixture(scope="module")
def model():
    return UpstartClassifier(**PLAIN, corrections="auto").fit(X, classes(SIGNAL))


@pytest.fixture(scope="module")
def regressor():
    return UpstartRegressor(**PLAIN, corrections=30).fit(X, SIGNAL)


def test_they_mend_what_the_network_cannot_hold_and_say_by_how_much(model):
    answers = [each.predict_proba(NEW) for each in (model.readable(), model)]
    alone, corrected = (log_loss(classes(NEW_SIGNAL), each) for each in answers)
    assert corrected < 0.6 * alone
    said = model.settings_
    assert said["corrections"] == len(model._fitted.corrections) > 0
    assert (said["readable_loss"], said["corrected_loss"]) == pytest.approx(
        (alone, corrected), abs=0.07
    )
    changed = np.mean(answers[0].argmax(axis=1) != answers[1].argmax(axis=1))
    assert said["changed_answers"] == pytest.approx(changed, abs=0.05)


@pytest.mark.parametrize("n_classes", [3, 11])
def test_one_correction_serves_every_class(n_classes):
    model = UpstartClassifier(**PLAIN, corrections=25).fit(X, classes(SIGNAL, n_classes))
    truth = classes(NEW_SIGNAL, n_classes)
    assert model.settings_["corrections"] == 25
    alone = log_loss(truth, model.readable().predict_proba(NEW))
    assert log_loss(truth, model.predict_proba(NEW)) < 0.85 * alone


@pytest.mark.parametrize(
    ("loss", "metric"),
    [("squared_error", rmse), ("poisson", mean_poisson_deviance), ("gamma", mean_gamma_deviance)],
)
def test_a_regression_is_mended_in_any_units(loss, metric):
    y, truth = (np.exp(each / 3) for each in (SIGNAL, NEW_SIGNAL))
    small, large = (
        UpstartRegressor(loss, **PLAIN, corrections=20).fit(X, y * unit) for unit in (1, 2.0**60)
    )
    assert_allclose(large.predict(NEW) / 2.0**60, small.predict(NEW), rtol=1e-4)
    corrected = metric(truth, small.predict(NEW))
    assert corrected < 0.7 * metric(truth, small.readable().predict(NEW))
    assert small.settings_["corrected_loss"] == pytest.approx(corrected, rel=0.4)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma"])
def test_they_keep_the_weighted_total_of_the_predictions(loss):
    y, weights = np.exp(SIGNAL), np.random.default_rng(0).lognormal(size=len(X))
    model = UpstartRegressor(loss, **PLAIN, corrections=4).fit(X, y, weights)
    corrected, alone = (fitted.predict(X) for fitted in (model, model.readable()))
    assert weights @ corrected == pytest.approx(weights @ alone, rel=2e-3)
    assert np.abs(corrected - alone).mean() > 0.05 * alone.mean()


def test_intervals_narrow_and_still_cover(regressor):
    bounds, wide = (each.predict_interval(NEW) for each in (regressor, regressor.readable()))
    assert 0.86 < np.mean((bounds[:, 0] <= NEW_SIGNAL) & (bounds[:, 1] >= NEW_SIGNAL)) < 0.96
    assert np.ptp(bounds, axis=1).mean() < 0.7 * np.ptp(wide, axis=1).mean()


@pytest.mark.parametrize("seed", range(3))
def test_none_are_kept_where_the_network_is_right(seed):
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(1500, 4))
    y = cells @ [1, -1, 0.5, 0] + rng.logistic(size=1500) > 0
    model = UpstartClassifier(**PLAIN, corrections="auto").fit(cells, y)
    assert model.settings_["corrections"] == 0
    assert_array_equal(model.predict_proba(cells), model.readable().predict_proba(cells))


def test_a_group_that_is_learnt_by_heart_is_no_gain():
    rng = np.random.default_rng(0)
    groups = np.arange(1500) // 15
    cells = rng.normal(size=(100, 3))[groups] + rng.normal(0, 0.01, (1500, 3))
    y = rng.integers(2, size=100)[groups]
    model = UpstartClassifier(**PLAIN, corrections="auto")
    assert model.fit(cells, y).settings_["corrections"] > 0
    assert model.fit(cells, y, groups=groups).settings_["corrections"] == 0


def test_the_readable_part_saves_as_a_fit_without_corrections(model, regressor, tmp_path):
    for fitted, y in (model, classes(SIGNAL)), (regressor, SIGNAL):
        fitted.save(tmp_path / "whole")
        loaded = upstartnet.load(tmp_path / "whole")
        loaded.readable().save(tmp_path / "part")
        type(fitted)(**PLAIN).fit(X, y).save(tmp_path / "plain")
        assert (tmp_path / "part").read_bytes() == (tmp_path / "plain").read_bytes()
        assert loaded.settings_ == fitted.settings_
        matrix = fitted._fitted.schema.encode(NEW)
        for copy in loaded, pickle.loads(pickle.dumps(fitted)):
            assert_array_equal(copy._fitted.scores(matrix), fitted._fitted.scores(matrix))
    assert_array_equal(loaded.predict_interval(NEW), regressor.predict_interval(NEW))


def test_contributions_cover_the_corrections(regressor):
    assert_allclose(regressor.contributions(NEW).sum(axis=1), regressor.predict(NEW), atol=1e-9)


def test_whole_weights_are_repeats_in_any_order_and_threads_change_nothing():
    cells, signal = tangled(20_000)
    weights = np.random.default_rng(0).integers(3, size=len(cells))
    repeated = np.random.default_rng(0).permutation(np.arange(len(cells)).repeat(weights))
    one, two = (UpstartRegressor(**PLAIN, corrections=3, n_jobs=n) for n in (1, 2))
    one.fit(cells, signal, weights)
    two.fit(cells.iloc[repeated], signal[repeated])
    assert_array_equal(one.predict(NEW), two.predict(NEW))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_direction_holds_for_any_row_but_not_for_a_special_code(sign):
    demands = {"monotonic_cst": {"a": sign, "days": sign}, "special": {"days": [999]}}
    model = UpstartRegressor(**PLAIN, corrections=40, **demands).fit(X, sign * SIGNAL)
    rows = NEW[:150]
    for name, values in ("a", np.linspace(-4, 4, 60)), ("days", [-5, *range(31), 998, 1000]):
        swept = sign * np.array([model.predict(rows.assign(**{name: x})) for x in values])
        assert (np.diff(swept, axis=0) >= -1e-12).all()
    rows = rows[rows.b > 0.5]
    coded, lowest = (sign * model.predict(rows.assign(days=days)) for days in (999, 0))
    assert np.mean(coded - lowest) < -1.4


def drawn_model(seed, **demands):
    """Of some loss, on a signal that turns and interacts in every column, whatever is demanded."""
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(900, 4)).round(rng.integers(3))
    signal = np.sin(2 * cells @ rng.normal(size=(4, 3))).sum(axis=1) + cells.prod(axis=1).clip(
        -2, 2
    )
    cells[rng.random(cells.shape) < 0.1 * (seed % 2)] = np.nan
    kind, y, loss = [
        (UpstartClassifier, signal > 0, {}),
        (UpstartRegressor, signal, {}),
        (UpstartRegressor, rng.poisson(np.exp(signal / 2)), {"loss": "poisson"}),
    ][seed % 3]
    model = kind(**PLAIN, **loss, **demands, corrections=12).fit(cells, y, rng.uniform(1, 3, 900))
    assert model.settings_["corrections"] == 12
    return lambda rows: model._fitted.scores(rows)[:, 0], cells


@pytest.mark.parametrize("seed", range(6))
def test_any_directions_hold_along_any_line(seed):
    signs = np.random.default_rng(seed).permutation([1, -1, (-1) ** seed, 0])
    score, cells = drawn_model(seed, monotonic_cst=signs.tolist())
    for column, sign in enumerate(signs):
        lines = np.tile(cells[:100], (161, 1, 1))
        lines[:, :, column] = np.linspace(-4, 4, 161)[:, None]
        rises = np.diff(score(lines.reshape(-1, 4)).reshape(161, 100), axis=0)
        assert (sign * rises).min() >= -1e-12 if sign else rises.min() < -1e-3 < 1e-3 < rises.max()


@pytest.mark.parametrize("seed", range(6))
def test_columns_that_may_not_act_together_add_up(seed):
    order = np.random.default_rng(seed).permutation(4).tolist()
    groups = [order[:2], order[1:3]]  # They overlap, and leave a column alone.
    score, cells = drawn_model(seed, interaction_cst=groups)
    interacting = set()
    for pair in combinations(range(4), 2):
        swaps = [np.isin(range(4), some) for some in ([], pair[0], pair[1], pair)]
        neither, one, other, both = (score(np.where(s, cells[::-1], cells)) for s in swaps)
        if abs(neither + both - one - other).max() > 1e-9:
            interacting.add(frozenset(pair))
    assert interacting
    assert interacting <= set(map(frozenset, groups))


@pytest.mark.parametrize("allowed", ["no_interactions", "pairwise", [["a", "shop"], ["b", "c"]]])
def test_a_path_tests_only_columns_that_may_act_together(allowed):
    model = UpstartRegressor(**PLAIN, corrections=15, interaction_cst=allowed).fit(X, SIGNAL)
    paths = []
    for tree in model._fitted.corrections:
        tested = {-1: frozenset()}
        for node, column in enumerate(tree.tests["column"]):
            tested[node] = tested[tree.wiring.parents[node]] | {X.columns[column]}
        paths += tested.values()
    assert max(map(len, paths)) == (1 if allowed == "no_interactions" else 2)
    if isinstance(allowed, list):
        assert {path for path in paths if len(path) > 1} == set(map(frozenset, allowed))


def test_they_follow_a_network_of_tests(rule_table):
    cells, y = rule_table
    assert UpstartClassifier(corrections="auto").fit(cells, y).settings_["corrections"] == 0
    model = UpstartClassifier(corrections=5).fit(cells, y)
    assert isinstance(model._fitted.networks[0], Tree)
    assert model.score(cells, y) == 1


@pytest.mark.parametrize("corrections", ["auto", 3])
@pytest.mark.parametrize("y", [[0, 0, 1, 1, 0, 1], [1] * 6, [0] * 40 + [1]])
def test_tiny_tables(corrections, y):
    cells = np.arange(len(y))[:, None] * 1.0
    model = UpstartClassifier(corrections=corrections).fit(cells, y)
    assert model.settings_["corrections"] <= 3
    assert_allclose(model.predict_proba(cells).sum(axis=1), 1)


def test_progress_rises_through_the_corrections():
    shares = []
    token = progress_listener.set(shares.append)
    UpstartRegressor(**PLAIN, corrections=10).fit(X[:300], SIGNAL[:300])
    progress_listener.reset(token)
    assert shares == sorted(shares)
    assert len(set(shares)) > 20
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        *(({"corrections": c}, "whole number") for c in (-1, 1.5, True, None, "all", 10**6, [1])),
        ({"corrections": 1, "unit": "scorecard"}, "points must add up"),
        *(
            ({"corrections": "auto", "unit": unit}, "no score to mend")
            for unit in ("sa", "ltu", DecisionTreeClassifier())
        ),
    ],
)
def test_refusals(parameters, reason):
    with pytest.raises(UpstartError, match=reason):
        UpstartClassifier(**parameters).fit(X, classes(SIGNAL))
