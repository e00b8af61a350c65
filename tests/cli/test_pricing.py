"""Exposure, offsets and remembered weights, and what pricing teams read of a model."""

import json
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from shell import predicted, run
from sklearn import metrics

import upstartnet
from upstartnet import UpstartClassifier, UpstartRegressor, plot
from upstartnet.errors import InputError
from upstartnet.scores import pricing, tested

portfolio = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "portfolio.py"))["portfolio"]
COLUMNS = ["age", "region", "power", "colour", "years"]
FLAGS = "-t", "claims", "--exposure", "years", "--ignore", "cost,tariff"


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("book"), portfolio(3000)
    frame["tariff"] /= 1500
    frame.to_csv(data := folder / "policies.csv", index=False)
    run("fit", data, *FLAGS, "-o", model := folder / "m.upstart")
    return frame, data, model


def evaluated(*arguments):
    return json.loads(run("evaluate", *arguments, "--json").stdout)


def test_a_prediction_is_a_rate_times_the_exposure_and_balances(book):
    frame, data, model = book
    counts, rates = (predicted(model, data, *f).prediction.astype(float) for f in ([], ["--rate"]))
    assert_allclose(counts, rates * frame.years)
    assert counts.sum() == pytest.approx(frame.claims.sum(), rel=0.005)
    assert_allclose(upstartnet.load(model).predict(frame.assign(years=7)), 7 * rates)
    frame.drop(columns="years").to_csv(quotes := data.with_name("quotes.csv"), index=False)
    assert_allclose(predicted(model, quotes, "--rate").prediction.astype(float), rates)


def test_a_rate_with_few_values_is_a_number(book, tmp_path):
    frame = book[0][:300].assign(rate=book[0].claims / 0.75)[["age", "rate"]]
    frame.to_csv(data := tmp_path / "rates.csv", index=False)
    assert "regression" in run("fit", data, "-t", "rate", "-o", tmp_path / "model").stderr


@pytest.mark.parametrize("years", [1, 0.5])
def test_an_exposure_that_never_varied_still_multiplies(book, years):
    frame = book[0][:500].assign(years=years)
    model = UpstartRegressor(exposure="years").fit(frame[COLUMNS], frame.claims)
    assert model.predict(frame.assign(years=2 * years)).sum() == pytest.approx(
        2 * frame.claims.sum(), rel=0.005
    )


@pytest.mark.parametrize(("loss", "mean"), [("auto", 0.2), ("auto", 20), ("tweedie", 3)])
def test_intervals_hold_at_every_exposure(loss, mean):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=8000), "years": np.resize([0.25, 1, 10], 8000)})
    y = random.poisson(mean * np.exp(X.a / 2) * X.years)
    y = random.gamma(2 * y, 500) if loss == "tweedie" else y
    model = UpstartRegressor(loss, exposure="years").fit(X[:2000], y[:2000])
    lower, upper = model.predict_interval(X).T
    held = pd.Series((lower <= y) & (y <= upper))[2000:].groupby(X.years).mean()
    assert held.between(0.85, 0.99).all()


@pytest.mark.parametrize("loss", [None, "auto", "poisson"])
def test_an_offset_is_added_to_the_score_as_it_is(loss):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1500, 2)), columns=["a", "given"])
    score = X.a / 2 + X.given
    model, y, link = {
        None: (UpstartClassifier(), random.random(1500) < expit(score), None),
        "auto": (UpstartRegressor(), score + random.normal(size=1500), np.asarray),
        "poisson": (UpstartRegressor("poisson"), random.poisson(np.exp(score)), np.log),
    }[loss]
    model.set_params(offset="given").fit(X, y)

    def scores(rows):
        if link is None:
            return np.diff(np.log(model.predict_proba(rows)))[:, 0]
        return link(model.predict(rows))

    usual = X[score.abs() < 1]
    assert_allclose(scores(usual.assign(given=usual.given + 0.25)) - scores(usual), 0.25)
    assert np.abs(scores(usual) - score[usual.index]).mean() < 0.1
    with pytest.raises(InputError, match="offset 'given' is nan at position 0"):
        model.predict(X.assign(given=np.nan))


@pytest.mark.parametrize(
    ("years", "problem"), [(-1, "from 0 up"), (None, "from 0 up"), (0, "not 0")]
)
def test_a_bad_exposure_is_refused_with_its_row(book, tmp_path, years, problem):
    frame, data = book[0][:60].copy(), tmp_path / "bad.csv"
    frame.loc[4, ["years", "claims"]] = years, 1
    frame.to_csv(data, index=False)
    commands = [("fit", data, *FLAGS, "-o", tmp_path / "m"), ("evaluate", data, "--model", book[2])]
    for command in commands + [("predict", book[2], data)] * (years != 0):
        message = run(*command, status=1).stderr
        assert "line 6: column 'years'" in message
        assert problem in message
    with pytest.raises(InputError, match=f"position 4.*{problem}"):
        UpstartRegressor(exposure="years").fit(frame[COLUMNS], frame.claims)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--loss", "squared_error"], "needs a log link"),
        (["--power", 1.2], "any --loss but tweedie"),
        (["--loss", "tweedie", "--power", 2], "between 1 and 2"),
        (["--weight", "years"], "another role"),
        (["--offset", "years"], "both the exposure and the offset"),
        (["--offset", "region"], "not a number"),
        (["--task", "classification"], "--exposure cannot be used"),
    ],
)
def test_refusals(book, tmp_path, flags, message):
    assert message in run("fit", book[1], *FLAGS, *flags, "-o", tmp_path / "m", status=1).stderr


def test_evaluate_agrees_with_sums_by_hand(book):
    frame, data, model = book
    told = evaluated(data, "--model", model, "--against", "tariff")
    frame = frame.assign(said=upstartnet.load(model).predict(frame))
    rates = frame[["claims", "said", "tariff"]].div(frame.years, axis=0)
    for name, deviance in (("said", told["deviance"]), ("tariff", told["against"]["deviance"])):
        pair = rates.claims, rates[name]
        assert deviance == pytest.approx(
            metrics.mean_poisson_deviance(*pair, sample_weight=frame.years)
        )
    columns = {column["column"]: column["groups"] for column in told["actual_vs_expected"]}
    totals = frame.groupby("colour")[["years", "claims", "said"]].sum()
    lines = pd.DataFrame(columns["colour"])
    assert list(columns) == COLUMNS
    assert_allclose(lines[["actual", "expected"]], totals.div(totals.years, axis=0).iloc[:, 1:])
    assert_allclose(lines.exposure, totals.years)
    double = pd.DataFrame(told["against"]["double_lift"])
    assert (double.expected / double.present).is_monotonic_increasing
    assert "Double lift" in run("evaluate", data, "--model", model, "--against", "tariff").stdout


def test_the_column_to_compare_with_is_not_learned_from(book):
    told = evaluated(book[1], *FLAGS[:4], "--ignore", "tariff", "--against", "cost", "--folds", 2)
    assert [column["column"] for column in told["actual_vs_expected"]] == COLUMNS


@pytest.mark.parametrize("seed", range(3))
def test_gini_and_lift_agree_with_single_units_of_exposure(seed):
    random = np.random.default_rng(seed)
    years, rates = random.permutation(np.resize([1.0, 2, 3, 4], 80)), random.integers(1, 6, 80)
    claims, said = random.poisson(rates * years), (rates * years)[:, None]
    rows = tested.Tested(np.arange(80), claims, said, [], np.ones(80), exposures=years)
    units = pd.DataFrame({"rate": rates, "actual": claims / years}).loc[
        np.arange(80).repeat(years.astype(int))
    ]
    units = units.assign(actual=units.groupby("rate").actual.transform("mean")).sort_values("rate")
    rate, actual = units.to_numpy().T
    pairs = np.sign(rate[:, None] - rate) * (actual[:, None] - actual)
    assert pricing.gini(rows) == pytest.approx(pairs.mean() / (2 * actual.mean()))
    lift = pd.DataFrame(pricing.lift(rows))
    assert_allclose(lift[["expected", "actual"]], units.to_numpy().reshape(10, 20, 2).mean(axis=1))


def test_the_charts_and_the_report_show_the_same_rates(book, tmp_path):
    matplotlib.use("agg")
    frame, data, saved = book
    told, given = evaluated(data, "--model", saved), (upstartnet.load(saved), frame, frame.claims)
    assert_allclose(plot.lift(*given).lines[0].get_ydata(), [t["actual"] for t in told["lift"]])
    assert f"{told['gini']:.3f}" in plot.lorenz(*given).get_title("left")
    assert len(plot.double_lift(*given, frame.tariff).lines) == 3
    assert len(plot.actual_vs_expected(*given, "colour").patches) == 3
    run("report", saved, data, "--against", "tariff", "-o", page := tmp_path / "r.html")
    assert f"Gini {told['gini']:.3f}" in page.read_text("utf-8")
    assert "Double lift" in page.read_text("utf-8")


def test_a_model_remembers_its_weights(book, tmp_path):
    frame = book[0].assign(rate=book[0].claims / book[0].years)[["age", "years", "rate"]]
    frame.to_csv(data := tmp_path / "rates.csv", index=False)
    run(
        "fit",
        data,
        "-t",
        "rate",
        "--loss",
        "poisson",
        "--weight",
        "years",
        "-o",
        model := tmp_path / "m",
    )
    frequency = book[0].claims.sum() / frame.years.sum()
    assert evaluated(data, "--model", model)["baseline_prediction"] == pytest.approx(frequency)
    UpstartRegressor().fit(frame[["age"]], frame.rate, frame.years).save(model)
    run("report", model, data, "-o", page := tmp_path / "r.html")
    assert f"the actual rate was {frequency:.4g}" in page.read_text("utf-8")
    frame.drop(columns="years").to_csv(data, index=False)
    assert "weighted by 'years'" in run("evaluate", data, "--model", model).stderr


def test_a_book_without_exposure_is_refused_and_one_without_claims_is_free(book, tmp_path):
    frame, data = book[0][:100].assign(claims=0), tmp_path / "a.csv"
    frame.assign(years=0).to_csv(data, index=False)
    assert "0 in every row" in run("evaluate", data, "--model", book[2], status=1).stderr
    with pytest.raises(InputError, match="0 in every row"):
        UpstartRegressor(exposure="years").fit(frame[COLUMNS].assign(years=0), frame.claims)
    for loss in ("poisson", "tweedie"):
        model = UpstartRegressor(loss, exposure="years").fit(frame[COLUMNS], frame.claims)
        assert model.predict_interval(frame).max() < 1e-3
