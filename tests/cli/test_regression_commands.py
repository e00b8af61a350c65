import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shell import predicted, run
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_predict

import upstartnet

QUICK = ("--target", "y", "--unit", "linear", "--max-depth", "0")


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=300).round(3), "shop": rng.choice([*"abc"], 300)})
    frame["y"] = rng.gamma(4, np.exp(frame.x / 2)).round(3)
    frame.to_csv("a.csv", index=False)
    return frame


def fit(*flags, data="a.csv", status=0):
    output = run("fit", data, *QUICK, "-o", "m.upstart", *flags, status=status).output
    return output, None if status else upstartnet.load("m.upstart")


def test_the_example_goes_through_every_command(frame):
    data = "example:diabetes"
    assert "this is a regression" in run("fit", data, "-o", "m.upstart").stderr
    answers = predicted("m.upstart", data, "--interval", 0.8, "--reasons", 1)
    assert list(answers) == ["prediction", "lower", "upper", "reason_1"]
    assert (answers.lower.astype(float) < answers.prediction.astype(float)).all()
    assert "bmi" in run("show", "m.upstart").stdout
    assert "bmi" in run("explain", "m.upstart", data, "--row", 1).stdout
    assert "R squared" in run("evaluate", data, "--model", "m.upstart").stdout
    assert "agrees" in run("export", "m.upstart", "--to", "sql", "--check", data).output
    run("report", "m.upstart", data)


def test_a_file_gives_the_numbers_of_the_library(frame):
    frame.to_csv("a.csv", index=False, sep=";", decimal=",")
    fit("--loss", "gamma")
    model = upstartnet.UpstartRegressor("gamma", unit="linear", max_depth=0)
    expected = model.fit(frame.drop(columns="y"), frame.y).predict(frame)
    assert_allclose(predicted("m.upstart", "a.csv").prediction.astype(float), expected)


def test_numbers_that_may_be_codes_need_a_task(frame):
    frame.assign(y=frame.index % 25).to_csv("a.csv", index=False)
    assert "--task regression" in fit(status=1)[0]
    assert len(fit("--task", "classification")[1].classes_) == 25
    assert isinstance(fit("--task", "regression")[1], upstartnet.UpstartRegressor)


@pytest.mark.parametrize(
    ("spell", "unit"), [("${:,.2f}".format, 1), (lambda n: f"{n // 60}:{n % 60:02}:00", 60)]
)
def test_prices_and_durations_are_numbers_too(frame, spell, unit):
    frame.assign(y=frame.index.map(spell)).to_csv("a.csv", index=False)
    assert fit()[1].predict(frame).mean() == pytest.approx(149.5 * unit, rel=0.01)
    frame.assign(y=(frame.index % 25).map(spell)).to_csv("a.csv", index=False)
    assert isinstance(fit()[1], upstartnet.UpstartRegressor)


def test_levels_are_no_remedy_for_a_target_or_a_weight(frame):
    frame.assign(y=frame.y.astype(object).where(frame.index != 7, "ask")).to_csv("b.csv")
    for data, *flags in (
        ["a.csv", "--target", "shop", "--task", "regression"],
        ["a.csv", "--weight", "shop"],
        ["b.csv"],
    ):
        output = fit(*flags, data=data, status=1)[0]
        assert "which is not a number" in output
        assert "--categorical" not in output


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_column_of_booleans_can_be_monotone(frame, suffix):
    frame = frame.assign(big=frame.y > 4, small=(frame.y < 2).astype("boolean"))
    frame.loc[3, "small"] = None
    getattr(frame, f"to_{suffix}")(data := f"b.{suffix}", index=False)
    model = fit("--increasing", "big,small", data=data)[1]
    no, yes = (model.predict(frame.assign(big=value)) for value in (False, True))
    assert (yes > no + 1).all()
    assert_allclose(*(model.predict(frame.assign(small=value)) for value in (False, True)))
    assert_allclose(model.predict(frame[:1].assign(big="yes")), yes[:1])
    assert_allclose(predicted("m.upstart", data).prediction.astype(float), model.predict(frame))
    for flags in (["sql"], ["sql", "--dialect", "duckdb"], ["onnx"]):
        run("export", "m.upstart", "--check", data, "-o", "exported", "--to", *flags)


def test_the_scores_are_those_of_scikit_learn(frame):
    flags = "--loss", "poisson", "--by", "shop", "--json"
    scores = json.loads(run("evaluate", "a.csv", *QUICK, *flags).stdout)
    model = upstartnet.UpstartRegressor("poisson", unit="linear", max_depth=0)
    folds = KFold(5, shuffle=True, random_state=0)
    pair = frame.y, cross_val_predict(model, frame.drop(columns="y"), frame.y, cv=folds)
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(*pair))
    assert scores["r2"] == pytest.approx(metrics.r2_score(*pair))
    assert scores["deviance"] == pytest.approx(metrics.mean_poisson_deviance(*pair))
    assert scores["baseline_rmse"] == pytest.approx(frame.y.std(ddof=0))
    assert len(scores["fold_rmses"]) == 5
    assert [group["group"] for group in scores["groups"]] == [*"abc"]


@pytest.mark.parametrize(
    ("flags", "told"), [(["--ordered"], "151 to 225"), (["--group", "shop"], "3 grouped folds")]
)
def test_other_folds(frame, flags, told):
    assert told in run("evaluate", "a.csv", *QUICK, "--folds", 3, *flags).stdout


@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        ("soon", [], "line 6: column 'y' has 'soon', which is not a number"),
        ("inf", ["--task", "regression"], "line 6: column 'y' has 'inf'"),
        ("0", ["--loss", "gamma"], "line 6: column 'y' has '0', but the gamma loss"),
        ("1", ["--task", "classification"], "--task regression"),
        ("1", ["--task", "classification", "--loss", "gamma"], "--loss cannot be used"),
        ("1", ["--class-weight", "balanced"], "--class-weight cannot be used with a regression"),
    ],
)
def test_refusals(frame, cell, flags, message):
    frame.assign(y=frame.y.astype(str).where(frame.index != 4, cell)).to_csv("a.csv", index=False)
    assert message in fit(*flags, status=1)[0]


def test_gaps_in_the_target_and_leaks_are_told(frame):
    frame.assign(y=frame.y.where(frame.index != 4), tax=frame.y / 5).to_csv("a.csv", index=False)
    output = fit()[0]
    assert "Skipped 1 row" in output
    assert "--ignore tax" in output


def test_flags_of_the_other_task_are_refused(frame):
    fit()
    assert "for classes" in run("predict", "m.upstart", "a.csv", "--probabilities", status=1).output
    fit("--target", "shop")
    assert "regression" in run("predict", "m.upstart", "a.csv", "--interval", 0.9, status=1).output
