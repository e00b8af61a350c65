import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from shell import run
from sklearn import metrics

import upstartnet
from upstartnet.scores import groups, tested
from upstartnet.scores.cutoffs import Costs, Sweep


@pytest.mark.parametrize("seed", range(6))
def test_cutoffs_agree_with_flagging_rows_one_threshold_at_a_time(seed):
    rng = np.random.default_rng(seed)
    chances = rng.beta(1, 3, 300).round(1 + seed % 3)  # Ties, some of them on a threshold.
    truth, weights = rng.random(300) < chances, rng.integers(0, 4, 300)
    costs = Costs(*rng.choice([0.0, 1, 7], 2))
    answers = np.column_stack([1 - chances, chances])
    found = Sweep.of(tested.Tested(np.arange(300), truth, answers, [0, 1], weights, 1)).cutoffs(
        costs
    )
    chances, truth = chances.repeat(weights), truth.repeat(weights)

    def cost(threshold):
        flagged = chances >= threshold
        return np.mean(costs.miss * (truth & ~flagged) + costs.alarm * (flagged & ~truth))

    assert found["ks"] == pytest.approx(ks_2samp(chances[truth], chances[~truth]).statistic)
    assert found["best"]["cost"] == pytest.approx(min(map(cost, [*np.unique(chances), 2])))
    for each in [*found["thresholds"], found["best"]]:
        flagged = chances >= each["threshold"]
        expected = flagged.mean(), flagged[truth].mean(), cost(each["threshold"])
        assert (each["flagged"], each["recall"], each["cost"]) == pytest.approx(expected)
        precision = truth[flagged].mean() if flagged.any() else None
        assert each["precision"] == pytest.approx(precision)
        assert each["lift"] == pytest.approx(precision and precision / truth.mean())


def test_a_regression_is_summed_up_by_its_errors():
    actual, weights = np.array([1.0, 3, 5, 9]), np.array([1.0, 1, 1, 0])
    rows = tested.Tested(np.arange(4), actual, np.full((4, 1), 2.0), [], weights)
    first, second, weightless = groups.by_group(rows, pd.Series([1.5, 1.5, 2, np.nan]))
    assert (first["group"], first["mean_actual"], first["rmse"], second["mae"]) == ("1.5", 2, 1, 3)
    assert weightless == {"group": "(missing)", "rows": 1, "too_small": True}


def test_the_rarest_of_many_levels_are_pooled():
    rows = tested.Tested(np.arange(300), np.ones(300), np.ones((300, 1)), [], np.ones(300))
    found = groups.by_group(rows, pd.Series([f"n{row % 250}" for row in range(300)]))
    assert (len(found), found[-1]["group"], found[-1]["rows"]) == (201, "(50 rarer levels)", 50)


def test_a_code_that_most_rows_have_is_a_group_of_its_own():
    rows = tested.Tested(np.arange(900), np.ones(900), np.ones((900, 1)), [], np.ones(900))
    found = groups.by_group(rows, pd.Series([*range(30), *[999] * 870]))
    assert [(each["group"], each["rows"]) for each in found] == [("0 to 29", 30), ("999", 870)]


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("loans")
    frame = pd.DataFrame(
        {
            "debt": rng.normal(size=600).round(3),
            "region": rng.choice(["north", "south", "isle", None], 600, p=[0.5, 0.4, 0.02, 0.08]),
            "opened": pd.date_range("2023-01-01", periods=600).strftime("%Y-%m-%d"),
        }
    )
    frame["status"] = np.where(frame["debt"] + rng.logistic(size=600) > 0, "Bad", "Good")
    frame.to_csv(data := folder / "loans.csv", index=False)
    flags = "--unit", "linear", "--ignore", "region,opened", "--positive", "bad"
    run("fit", data, "-t", "status", "-o", model := folder / "loans.upstart", *flags)
    return frame, data, model


def evaluated(*arguments):
    return json.loads(run("evaluate", *arguments, "--json").stdout)


def test_a_saved_model_is_scored_by_a_column_that_it_ignores(loans):
    frame, data, model = loans
    result = evaluated(data, "--model", model, "--by", "Region")
    assert (result["by"], result["cutoffs"]["positive"]) == ("region", "Bad")
    assert [g["group"] for g in result["groups"]] == ["isle", "north", "south", "(missing)"]
    assert [g["too_small"] for g in result["groups"]] == [True, False, False, False]
    north = frame[frame["region"] == "north"]
    truth, chances = north["status"] == "Bad", upstartnet.load(model).predict_proba(north)[:, 0]
    expected = {
        "rows": len(north),
        "rate": truth.mean(),
        "mean_probability": chances.mean(),
        "roc_auc": metrics.roc_auc_score(truth, chances),
        "log_loss": metrics.log_loss(truth, chances),
    }
    assert {key: result["groups"][1][key] for key in expected} == pytest.approx(expected)


def test_numbers_fall_in_bands_and_dates_in_periods(loans):
    _, data, model = loans
    bands = evaluated(data, "--model", model, "--by", "debt")["groups"]
    assert len(bands) == 10
    assert bands[0]["rate"] < 0.3 < 0.7 < bands[-1]["rate"]
    months = evaluated(data, "--model", model, "--by", "opened")["groups"]
    assert [(g["group"], g["rows"]) for g in months[:2]] == [("2023-01", 31), ("2023-02", 28)]


def test_folds_give_periods_and_count_each_row_once(loans):
    flags = loans[1], "-t", "status", "--unit", "linear", "--folds", 2
    periods = evaluated(*flags, "--ordered")["periods"]
    assert [(p["group"], p["rows"]) for p in periods] == [("201 to 400", 200), ("401 to 600", 200)]
    repeated = evaluated(*flags, "--repeats", 2, "--by", "region", "--ignore", "region")
    assert sum(group["rows"] for group in repeated["groups"]) == 600
    assert (repeated["periods"], repeated["cutoffs"]["positive"]) == (None, "Good")


def test_the_best_threshold_is_printed_as_predict_takes_it(loans):
    _, data, model = loans
    flags = data, "--model", model, "--cost-miss", 5, "--by", "region"
    best, text = evaluated(*flags)["cutoffs"]["best"], run("evaluate", *flags).stdout
    assert f"is {best['threshold']}: it costs" in text
    assert "KS 0." in text
    assert "* Too small" in text
    answers = run("predict", model, data, "--threshold", best["threshold"]).stdout.split()[1:]
    assert answers.count("Bad") / 600 == pytest.approx(best["flagged"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--by", "regoin"], "Did you mean 'region'?"),
        (["--cost-miss", "nan"], "finite numbers"),
        (["--positive", "Ugly"], "no class 'Ugly'"),
        (["--increasing", "debt"], "already trained"),
    ],
)
def test_a_bad_flag_is_named(loans, flags, message):
    assert message in run("evaluate", loans[1], "--model", loans[2], *flags, status=1).stderr


def test_costs_need_two_classes():
    assert "two classes" in run("evaluate", "example:iris", "--cost-alarm", 2, status=1).stderr
