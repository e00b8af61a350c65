"""Honest folds, the menu of sizes, a card's bands, and drift."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from shell import predicted, run

import upstartnet
from upstartnet import UpstartClassifier, UpstartRegressor, load
from upstartnet.cli.printing import _flags_for_sizes
from upstartnet.errors import StrayTargetWarning
from upstartnet.estimators.inputs import read_training_input


@pytest.fixture
def random(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


def as_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_repeats_of_a_row_stay_in_one_fold(random, jitter):
    table = pd.DataFrame(random.normal(size=(100, 4)).repeat(6, 0), columns=[*"abcd"])
    table += jitter * random.normal(size=table.shape)
    table.assign(y=np.repeat(random.choice([*"pq"], 100), 6)).sample(frac=1).to_csv(
        "a.csv", index=False
    )
    assert as_json("evaluate", "a.csv", "-t", "y", "--unit", "sa", "--no-prune")["accuracy"] < 0.7


def test_equal_rows_are_no_copies_where_few_are_possible(random):
    table = pd.DataFrame(random.choice([*"abc"], (400, 2)), columns=["first", "second"])
    table.assign(y=table["first"] == table["second"]).to_csv("a.csv", index=False)
    assert as_json("evaluate", "a.csv", "-t", "y", "--unit", "sa", "--no-prune")["accuracy"] == 1


def test_row_numbers_are_left_out_only_if_the_target_was_sorted(random):
    X = pd.DataFrame({"id": 1000 + 5 * np.arange(300), "x": np.sort(random.normal(size=300))})
    y, some = np.sort(X.x + random.normal(size=300) / 9), random.permutation(300)[:200]
    for model, target in ((UpstartRegressor(), -y), (UpstartClassifier(), np.digitize(y, [0, 1]))):
        assert "sorted" in model.fit(X.iloc[some], target[some]).ignored_columns_["id"]
    for trend in (X.id + 20 * random.normal(size=300), np.sqrt(X.id)):
        assert not UpstartRegressor().fit(X, trend).ignored_columns_


@pytest.mark.parametrize("blemish", ["blank", "repeated", "mistyped", "appended"])
def test_row_numbers_may_have_a_few_blemishes(random, blemish):
    numbers, few = np.arange(1000.0), random.choice(np.arange(1, 999), 20)
    if blemish == "appended":
        numbers[few] = 1000 + np.arange(20)
    else:
        numbers[few] = {"blank": np.nan, "repeated": few - 1, "mistyped": few + 1e6}[blemish]
    X, noise = pd.DataFrame({"id": numbers, "x": random.random(1000)}), random.normal(size=1000)

    def is_left_out(y, loss="squared_error"):
        return read_training_input(X, y, None, None, None, loss).schema.columns[0].kind == "ignored"

    assert is_left_out(np.sort(noise))
    assert is_left_out(-np.sort(noise).round())
    assert is_left_out(np.repeat([*"bca"], [500, 300, 200]), "log_loss")
    assert not any(is_left_out(X.index + size * noise) for size in (0, 0.1, 0.4, 3, 50))
    assert not any(is_left_out(y, "log_loss") for y in (noise > 2.3, X.index // 200 % 2))


def test_amounts_that_seldom_repeat_are_no_row_numbers(random):
    X = pd.DataFrame(random.integers(12_000, size=(1000, 2)))
    assert len(read_training_input(X, X[0] > 5000, None, None, None).schema.used) == 2


def test_stray_targets_are_named(random):
    table = pd.DataFrame({"x": random.normal(size=500)})
    table["y"] = np.where(table.index == 7, 4321.5, table.x + random.normal(size=500))
    with pytest.warns(StrayTargetWarning, match="4321.5 at position 7"):
        UpstartRegressor().fit(table[["x"]], table.y)
    table.assign(y=table.y.where(table.index != 2)).to_csv("a.csv", index=False)
    for command in (["fit", "-o", "m"], ["evaluate", "--folds", 2]):
        told = run(*command, "a.csv", "-t", "y").stderr
        assert (
            re.findall("Held in.*", told)
            == re.findall("Held in 1 .* 4321.5 at a.csv.*line 9.*", told)
            != []
        )


def test_each_flag_of_the_menu_gives_its_size(random):
    table = pd.DataFrame(random.normal(size=(3000, 8))).add_prefix("x")
    table["y"] = table @ 0.6 ** np.arange(8) + random.normal(size=3000)
    table.to_csv("a.csv", index=False)
    fit = "fit", "a.csv", "-t", "y", "-o", "m"
    menu = re.findall(r"(\d+) .*  (--\S+) (\S+)\n", run(*fit, "--tolerance", 0.03).stdout)
    assert {flag for _, flag, _ in menu} == {"--max-effects", "--tolerance"}
    for size, *flag in menu:
        assert f" {size} effect" in run(*fit, *flag).stdout


def test_the_menu_skips_a_step_that_is_no_better():
    path = pd.DataFrame({"effects": range(5), "log_loss": [9, 5, 6, 2, 1]})
    assert list(_flags_for_sizes(path.assign(tolerance=path.log_loss - 1), 4)) == [1, 3, 4]


@pytest.mark.parametrize("levels", [[*"fedcba"], list(range(40, 0, -1))])
def test_levels_that_training_lacks_keep_their_order(random, tmp_path, levels):
    every = pd.DataFrame({"grade": pd.Categorical(levels, levels, ordered=True)})
    codes = np.append(random.choice(np.arange(2, len(levels) - 1), 600), 0)
    model = UpstartRegressor(monotonic_cst={"grade": 1})
    model.fit(every.iloc[codes], codes + random.normal(size=601) / 9).save(tmp_path / "m")
    said = load(tmp_path / "m").predict(every)
    assert (np.diff(said) >= -1e-9).all()
    assert said[-1] > len(levels) - 3


def test_fit_says_when_it_takes_a_log_link(random):
    table = pd.DataFrame(random.normal(size=(600, 3)), columns=[*"abc"])
    table.assign(y=random.gamma(30, np.exp(table.sum(axis=1) / 2))).to_csv("a.csv", index=False)
    assert "log link" in run("fit", "a.csv", "-t", "y", "-o", "m").stdout


@pytest.mark.parametrize("library", ["pandas", "polars", "words"])
def test_ordered_levels_may_be_monotone(random, library):
    levels = ["No", "Yes"] if library == "words" else ["low", "mid", "high", "top"]
    codes = random.integers(len(levels), size=1200)
    y = np.array([0, 2, 1, 3])[codes] + random.normal(size=1200) / 3

    def frame(cells):
        if library == "polars":
            return pl.DataFrame({"size": pl.Series(cells, dtype=pl.Enum(levels))})
        return pd.DataFrame({"size": pd.Categorical(cells, levels, library == "pandas")})

    for sign in (1, -1):
        model = UpstartRegressor(monotonic_cst={"size": sign})
        said = model.fit(frame([levels[code] for code in codes]), y).predict(frame(levels))
        assert (sign * np.diff(said) >= -1e-9).all()
        assert (np.ptp(said) > 1) == (sign == 1)


@pytest.fixture
def loans(random):
    table = pd.DataFrame(random.normal(size=(1500, 3)), columns=["debt", "age", "noise"])
    table["home"] = random.choice(["owns", "rents"], 1500)
    risk = table.debt - table.age / 2 + (table.home == "rents") + random.logistic(size=1500)
    table["status"] = np.where(risk > 1.5, "bad", "good")
    table.to_csv("a.csv", index=False)
    run("fit", "a.csv", "-t", "status", "--unit", "scorecard", "-o", "card")
    return table


def test_a_cards_bands_and_cutoffs_are_in_the_points_of_predict(loans):
    told = as_json("evaluate", "a.csv", "--model", "card")
    points = predicted("card", "a.csv", "--points").points.astype(int)
    assert told["gini"] == pytest.approx(2 * told["roc_auc"] - 1)
    assert sum(band["rows"] for band in told["bands"]) == 1500
    for band in told["bands"]:
        members = loans[points.between(band["min_points"], band["max_points"])]
        assert band["bad_rate"] == pytest.approx((members.status == "bad").mean())
        assert band["accepted"] == pytest.approx((points >= band["min_points"]).mean())
    for line in told["cutoffs"]["thresholds"][::4]:
        by_points = predicted("card", "a.csv", "--min-points", line["min_points"])
        assert by_points.equals(predicted("card", "a.csv", "--threshold", line["threshold"]))
    folds = run("evaluate", "a.csv", "-t", "status", "--unit", "scorecard", "--folds", 2).stdout
    assert "Score bands" in folds
    assert "Flagging bad" in folds


def test_drift_is_exact_and_needs_no_labels(loans, tmp_path):
    told = as_json("drift", "card", "a.csv")
    assert {told["score"], *(line["psi"] for line in told["columns"])} == {0}
    new = loans.drop(columns="status").assign(home=np.resize(["owns"] + ["rents"] * 9, 1500))
    new.to_csv("b.csv", index=False)
    told = as_json("drift", "card", "b.csv")
    old, now = (table.home.value_counts(normalize=True) for table in (loans, new))
    assert told["columns"][0]["psi"] == pytest.approx(((now - old) * np.log(now / old)).sum())
    assert told["score"] > 0.01
    run("report", "card", "b.csv")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"index of {told['score']:.3f}" in page
    assert "How good is it?" not in page
    cuts = np.concatenate([h.cuts for h in upstartnet.load("card")._fitted.histograms.values()])
    assert not np.isin(cuts, loans.noise).any()


def test_groups_are_printed_worst_first(loans):
    flags = "evaluate", "a.csv", "--model", "card", "--by", "home"
    said, lines = predicted("card", "a.csv").prediction, as_json(*flags)["groups"]
    recalls = (said == "bad")[loans.status == "bad"].groupby(loans.home).mean()
    assert [line["recall"] for line in lines] == pytest.approx(recalls.tolist())
    assert re.findall("^(owns|rents)", run(*flags).stdout, re.M) == list(
        recalls.sort_values().index
    )
