import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import upstartnet
from upstartnet import UpstartClassifier
from upstartnet.errors import InputError


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.lognormal(10, 0.6, 8000), "age": rng.integers(18, 80, 8000)})
    X["job"] = rng.choice(["clerk", "cook", "nurse", None], 8000)
    X["owner"], X["grade"] = rng.random(8000) < 0.3, rng.integers(3, size=8000)
    X["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=8000), "D")
    X["born"] = 2024 - X.age + rng.integers(2, size=8000)
    risk = np.log(X.income) - 10 + (X.age - 45) / 15 * X.owner + (X.job == "cook") + X.grade / 2 - 1
    X.loc[rng.random(8000) < 0.1, "income"] = np.nan
    y = np.where(rng.random(8000) < expit(risk), "yes", "no")
    return UpstartClassifier(categorical=["grade"]).fit(X, y), X


def mean_chances(model, X, column, bands):
    means = [model.predict_proba(X.assign(**{column: band})).mean(axis=0) for band in bands]
    return np.ravel(means)


@pytest.mark.parametrize("column", ["income", "job", "owner", "grade", "joined"])
def test_a_chance_is_the_mean_probability_with_the_column_set(customers, column):
    model, X = customers
    for rows, tolerance in ((X[:500], 1e-12), (None, 0.01)):
        frame, over = model.profile(column, rows), X if rows is None else rows
        assert list(frame) == ["band", "class", "chance", "rows"]
        assert frame["class"].tolist() == ["no", "yes"] * (len(frame) // 2)
        assert frame["rows"].sum() == 2 * len(over)
        expected = mean_chances(model, over, column, frame["band"][::2])
        assert_allclose(frame["chance"], expected, atol=tolerance)


def test_a_categorys_bands_are_its_levels(customers):
    model, X = customers
    rows = model.profile("job").query("`class` == 'yes'").set_index("band")["rows"]
    assert rows[rows.index.notna()].to_dict() == X.job.value_counts().to_dict()
    assert set(model.profile("grade")["band"]) == {0, 1, 2}


def test_a_tied_column_gets_a_warning(customers):
    model, X = customers
    for rows in (None, X):
        with pytest.warns(UserWarning, match="age is closely tied to born"):
            model.profile("age", rows)


@pytest.mark.filterwarnings("ignore:.*closely tied")
@pytest.mark.parametrize(
    "kind", ["card", "log link", "number", "consultant", "corrections", "committee", "classes"]
)
def test_stored_profiles_span_the_range_and_follow_their_recipe(trained, kind):
    model, X, y = trained(kind)
    is_number = y.dtype.kind in "if"
    spread = y.std() if is_number else pd.get_dummies(y).std().min()
    for column in ("age", "$x_1$", "</script>"):
        frame = model.profile(column)
        bands = frame["band"].drop_duplicates()
        if is_number:
            means = [model.predict(X.assign(**{column: band})).mean() for band in bands]
        else:
            means = mean_chances(model, X, column, bands)
        assert_allclose(frame["prediction" if is_number else "chance"], means, atol=0.02 * spread)
        assert (bands.min(), bands.max()) == (X[column].min(), X[column].max())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("kinds", "n_nodes"), [("E", 1), ("E", 3), ("ET", 2)])
def test_a_profile_on_given_rows_is_exact_for_any_tables(drawn, seed, kinds, n_nodes):
    model, X = drawn(seed, kinds, 2 + seed % 2, n_nodes=n_nodes)
    for column in ("x0", "x3"):
        frame = model.profile(column, X)[: 4 * len(model.classes_)]
        expected = mean_chances(model, X, column, frame["band"][:: len(model.classes_)])
        assert_allclose(frame["chance"], expected, atol=1e-9)


def test_the_readable_part_has_the_profiles_of_a_fit_without_corrections(drawn):
    model, X = drawn(1, n_corrections=2)
    alone = model._fitted.without_corrections()
    stored, rows = alone.profiles[0], alone.schema.encode(X).copy()
    rows[:, 0] = stored.bands[0]
    assert_allclose(stored.answers[0], alone.answers(rows).mean(axis=0))


def test_profiles_are_saved_with_the_whole_range(customers, tmp_path):
    model, X = customers
    model.save(tmp_path / "m")
    loaded = upstartnet.load(tmp_path / "m")
    pd.testing.assert_frame_equal(loaded.profile("income"), model.profile("income"))
    pd.testing.assert_frame_equal(loaded.effects(), model.effects())
    kept = set(loaded.profile("income")["band"]) & set(X.income.dropna())
    assert {X.income.min(), X.income.max()} <= kept
    assert len(kept) <= 4


def test_a_profile_needs_rows_and_a_known_column(customers):
    model, X = customers
    with pytest.raises(InputError, match="no rows"):
        model.profile("job", X[:0])
    with pytest.raises(InputError, match="Did you mean 'income'"):
        model.profile("incomes")


def test_a_far_code_stands_beside_the_curve():
    rng = np.random.default_rng(0)
    days = np.where(rng.random(3000) < 0.8, 999, rng.integers(30, size=3000))
    model = UpstartClassifier("linear").fit(days[:, None], (days < 15) ^ (rng.random(3000) < 0.2))
    profile = model._fitted.profiles[0]
    assert (profile.n_special, profile.bands[-1], profile.bands[-2] < 30) == (1, 999, True)
