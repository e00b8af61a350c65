import json
import zipfile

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
    for rows, tolerance in ((X[:500], 1e-12), (None, 0.02)):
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


@pytest.mark.parametrize("shape", [{"n_classes": 3, "n_corrections": 2}, {"kinds": [True, False]}])
def test_a_profile_covers_the_whole_model(varied, shape):
    model, X, _ = varied(1, **shape)
    frame = model.profile("plain", X)
    expected = mean_chances(model, X, "plain", frame["band"][:: len(model.classes_)])
    assert_allclose(frame["chance"], expected)


def test_the_readable_part_has_the_profiles_of_a_fit_without_corrections(varied):
    alone = varied(1, n_corrections=2)[0]._fitted.without_corrections()
    assert_allclose(alone.profiles[2].answers, varied(1)[0]._fitted.profiles[2].answers)


def test_a_regression_has_predictions(varied):
    model, X, _ = varied(1, loss="poisson")
    frame, fitted = model.profile("plain", X), model._fitted
    assert list(frame) == ["band", "prediction", "rows"]
    rows = fitted.schema.encode(X.assign(plain=frame["band"][3]))
    assert frame["prediction"][3] == pytest.approx(fitted.predictions(rows).mean())


def test_profiles_are_saved_without_any_row(customers, tmp_path):
    model, X = customers
    model.save(tmp_path / "m")
    loaded = upstartnet.load(tmp_path / "m")
    pd.testing.assert_frame_equal(loaded.profile("income"), model.profile("income"))
    pd.testing.assert_frame_equal(loaded.effects(), model.effects())
    assert not set(loaded.profile("income")["band"].dropna()) & set(X.income)


@pytest.mark.parametrize(
    "change", [{"column": 99}, {"bands": 1000}, {"special": 99}, {"tied_to": 9}]
)
def test_a_damaged_profile_is_refused(customers, tmp_path, change):
    customers[0].save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as whole, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        header = json.loads(whole.read("header.json"))
        header["profiles"][0] |= change
        for name in whole.namelist():
            bad.writestr(name, json.dumps(header) if name == "header.json" else whole.read(name))
    with pytest.raises(InputError, match="inconsistent"):
        upstartnet.load(tmp_path / "bad")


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
