import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from shell import predicted, run
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import upstartnet
from upstartnet import UpstartClassifier
from upstartnet.errors import InputError
from upstartnet.model.scale import Scale
from upstartnet.training import config
from upstartnet.training.evidence import Evidence
from upstartnet.training.options import Constraints, Options
from upstartnet.training.rows import RowsInMemory, Sample, TrainingTable
from upstartnet.training.scorecard.bands import finest
from upstartnet.training.scorecard.card import Card
from upstartnet.training.scorecard.learner import choose_bands
from upstartnet.workers import Workers


def applicants(n_rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.5, n_rows),
            "pdays": np.where(rng.random(n_rows) < 0.2, 999, rng.integers(0, 30, n_rows)),
            "job": rng.choice(["cook", "clerk", "smith", "=pilot"], n_rows),
            "opened": pd.Timestamp("2015") + pd.to_timedelta(rng.integers(0, 3000, n_rows), "D"),
            "noise": rng.normal(size=n_rows),
            "branch": rng.choice([f"b{k}" for k in range(25)], n_rows),
        }
    )
    risk = 1.5 * (X["income"] <= 20_000) + np.where(X["pdays"] == 999, -1, X["pdays"] / 20) - 2
    risk += X["job"].isin(["cook", "smith"]) + 1.0 * (X["opened"] > "2020")
    X.loc[rng.random(n_rows) < 0.1, "income"] = np.nan
    return X, pd.Series(np.where(rng.random(n_rows) < expit(risk), "Bad", "Good"), name="status")


X, y = applicants()
SETTINGS = {"positive": "Bad", "monotonic_cst": {"pdays": 1}, "special": {"pdays": [999, -1]}}


@pytest.fixture(scope="module")
def model():
    return UpstartClassifier("scorecard", **SETTINGS).fit(X, y)


def is_in(band, cells):
    """Read a band's name as a person would."""
    value = pd.Timestamp if cells.dtype.kind == "M" else float
    inside = cells.notna() & ~cells.isin([999, -1])
    if limits := re.findall(r"(over|up to) ([^,]+)", band):
        for side, edge in limits:
            inside &= cells > value(edge) if side == "over" else cells <= value(edge)
        return inside
    names = band.split(", ")
    listed = [float(name[5:]) if name.startswith("code ") else name for name in names]
    others = ("(any other level)" in names) & inside & ~cells.isin(X[cells.name])
    return cells.astype(object).isin(listed) | others | (cells.isna() & ("missing" in names))


def added_up(card, rows):
    total = np.full(len(rows), card["points"][0])
    for column, lines in card[1:].groupby("column"):
        taken = np.array([is_in(band, rows[column]) for band in lines["band"]])
        assert (taken.sum(axis=0) == 1).all()
        total += lines["points"].to_numpy() @ taken
    return total


def test_the_printed_points_are_the_model(model):
    rows = applicants(500, seed=1)[0]
    rows.loc[:3, "income"], rows.loc[:3, "pdays"] = [20_000, -1e300, 1e300, np.nan], [-1, 500, 0, 9]
    rows.loc[:1, "job"], rows.loc[2, "opened"] = ["new", None], pd.NaT
    total, chances = added_up(model.scorecard(), rows), model.predict_proba(rows)[:, 0]
    assert_allclose((1 - chances) / chances, 50 * 2 ** ((total - 600) / 20), rtol=1e-9)
    assert (pd.Series(chances).groupby(total).nunique() == 1).all()


def test_planted_bands_are_found_and_noise_is_left_out(model):
    card = model.scorecard()
    assert list(card) == ["column", "band", "points", "rows", "rate"]
    bands = card[1:].groupby("column")["band"].agg(list)
    assert set(bands.index) == {"income", "pdays", "job", "opened"}
    assert any(band.endswith("up to 20000") for band in bands["income"])
    assert bands["pdays"][-2:] == ["code 999", "code -1, missing"]
    assert any("over 2020-01-01" in band for band in bands["opened"])
    assert any(band.startswith("cook, smith") for band in bands["job"])
    assert (np.diff(card.query("column == 'pdays'")["points"][:-2]) < 0).all()


def test_rows_and_rates_are_the_tables_own_under_any_weights():
    weights = np.random.default_rng(0).integers(0, 3, len(X))
    model = UpstartClassifier("scorecard", class_weight="balanced", **SETTINGS)
    card = model.fit(X, y, weights).scorecard()
    assert (card["rows"][0], card["rate"][0]) == pytest.approx(
        (weights.sum(), np.average(y == "Bad", weights=weights))
    )
    for line in card[1:].query("rows > 0").itertuples():
        own = weights * is_in(line.band, X[line.column])
        assert (line.rows, line.rate) == pytest.approx((own.sum(), own @ (y == "Bad") / own.sum()))


@pytest.mark.parametrize("scale", [(1000, 1, 2), (0, 0.01, 10_000)])
def test_any_scale_and_a_budget_of_effects(scale):
    model = UpstartClassifier("scorecard", scale=scale, max_effects=2).fit(X, y)
    card, chances = model.scorecard(), model.predict_proba(X)[:, 0]
    assert card["column"].nunique() - 1 == len(model.effects()) == 2
    odds = scale[1] * 2 ** ((added_up(card, X) - scale[0]) / scale[2])
    assert_allclose((1 - chances) / chances, odds, rtol=1e-6)


def test_a_wide_table_gives_a_short_card_that_is_refitted_to_all_rows(monkeypatch):
    monkeypatch.setattr(config, "CARD_ROWS", 3000)
    monkeypatch.setattr(config, "CARD_COLUMNS", 24)
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(4000, 45))
    labels = wide[:, 25:].sum(axis=1) + 6 * wide[:, 44] + rng.logistic(size=4000) > 0
    card = UpstartClassifier("scorecard").fit(wide, labels).scorecard()
    assert config.MOST_LINES - 5 < len(card) - 1 <= config.MOST_LINES
    assert (card["column"][1], card["rows"][0]) == ("x44", 4000)
    ordinary = card[1:].query("band != 'missing'")
    assert ordinary["rows"].min() >= config.FEWEST_ROWS
    assert ordinary["column"].value_counts().max() <= config.MOST_BANDS


def test_a_card_agrees_with_ridge_logistic_regression_before_and_after_a_merge():
    rng = np.random.default_rng(0)
    matrix = rng.integers(0, 4, (3000, 2)).astype(float)
    sample = Sample(
        np.arange(3000), 1 * (rng.random(3000) < expit(matrix @ [0.2, -0.3])), np.ones(3000)
    )
    table, rows = (
        TrainingTable(matrix, np.zeros(2, int), 2),
        RowsInMemory(matrix, sample, Workers()),
    )
    evidence = Evidence(np.ones(3000))
    columns = [finest(table, sample, evidence, column, Constraints()) for column in (0, 1)]
    card = Card(columns, 1.0, evidence)
    card.refit(rows)
    for tolerance in (2e-3, 2e-2):
        taken = [own[bands.of_rows(matrix, sample.rows)] for bands, own in card.places.items()]
        design = np.eye(len(card.values))[taken].sum(axis=0)
        naive = LogisticRegression(C=config.BAND_VARIANCE, tol=1e-8).fit(design, sample.labels)
        scores = design @ card.values + card.values[0]
        assert_allclose(scores, naive.decision_function(design), atol=tolerance)
        card.merge(next(iter(card.places)), 1, 2)


@pytest.mark.parametrize(
    ("kind", "share"), [("level", 0.015), ("level", 0.004), ("flag", 0.004), ("tail", 0.01)]
)
def test_a_rare_decisive_band_gets_its_line(kind, share):
    rng = np.random.default_rng(0)
    usual, draws = rng.normal(size=8000), rng.random(8000)
    is_rare = draws < share
    marks = {"level": np.where(is_rare, "yes", "no"), "flag": 1 * is_rare, "tail": draws}[kind]
    rows = pd.DataFrame({"usual": usual, "mark": marks})
    labels = np.where(is_rare, rng.random(8000) < 0.95, usual - 3 + rng.logistic(size=8000) > 0)
    model = UpstartClassifier("scorecard").fit(rows, labels)
    assert model.predict_proba(rows[is_rare])[:, 1].mean() > 0.75


def test_no_points_rest_on_a_row_or_two():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(3000, 1))
    labels = cells[:, 0] - 3 + rng.logistic(size=3000) > 0
    cells[:4, 0], labels[:4] = [np.nan, np.nan, -50, -51], True
    model = UpstartClassifier("scorecard").fit(cells, labels, np.where(np.arange(3000) < 4, 5, 1))
    assert model.predict_proba(cells[:4])[:, 1].max() < 0.15


@pytest.mark.parametrize("one_in", [40, 100])
def test_good_loans_that_were_sampled_and_weighted_back(one_in):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(100_000, 3))
    risk = cells @ [0.6, -0.4, 0] - 5.8
    bad = rng.random(len(cells)) < expit(risk)
    kept = bad | (rng.random(len(cells)) < 1 / one_in)
    weights = np.where(bad, 1, one_in)[kept]
    model = UpstartClassifier("scorecard").fit(cells[kept], bad[kept], weights)
    chances = model.predict_proba(cells)[:, 1]
    assert roc_auc_score(bad, chances) > roc_auc_score(bad, risk) - 0.025
    assert chances.mean() == pytest.approx(bad.mean(), rel=0.15)


def test_a_table_of_counts_gives_the_card_of_its_rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.binomial(4, 0.3, size=(20_000, 3)), columns=list("abc"))
    rows["bad"] = rng.random(len(rows)) < expit(0.3 * rows.a - 0.2 * rows.b - 1)
    counts = rows.value_counts().reset_index()
    whole = UpstartClassifier("scorecard").fit(rows[list("abc")], rows["bad"])
    counted = UpstartClassifier("scorecard").fit(counts[list("abc")], counts.bad, counts["count"])
    chances = [model.predict_proba(counts[list("abc")]) for model in (whole, counted)]
    assert_allclose(*chances, atol=0.02)
    assert np.ptp(chances[1][:, 1]) > 0.2


def card_of(matrix, n_codes, sample, options):
    table, evidence = TrainingTable(matrix, np.array(n_codes), 2), Evidence(np.ones(len(matrix)))
    chosen = choose_bands(table, sample, evidence, options, Workers())
    return chosen.finish(RowsInMemory(matrix, sample, Workers())).network


@pytest.mark.parametrize("sign", [1, -1])
def test_the_levels_of_a_monotone_category_keep_their_order(sign):
    rng, order = np.random.default_rng(0), (3, 0, 4, 1, 2)
    ranks = rng.integers(5, size=4000)
    labels = sign * np.array([-2, 0.5, -0.5, 1, 2])[ranks] + rng.logistic(size=4000) > 0
    constraints = Constraints({0: sign}, orders={0: order})
    options = Options("scorecard", constraints=constraints, scale=Scale(1, 600.0, 100.0))
    codes = np.array(order, float)[:, None]
    sample = Sample(np.arange(4000), 1 * labels, np.ones(4000))
    scores = card_of(codes[ranks], [6], sample, options).scores(codes)[:, 0]
    assert_array_equal(np.sign(np.diff(scores)), [sign, 0, sign, sign])


def test_an_offset_is_added_as_it_is_and_standard_errors_are_the_textbooks():
    rng = np.random.default_rng(0)
    flag = np.arange(6000) % 2
    matrix = np.column_stack([flag, rng.normal(size=6000) + flag])
    truth = matrix @ [0.7, 1] - 1
    sample = Sample(np.arange(6000), 1 * (rng.random(6000) < expit(truth)), np.ones(6000))
    options = Options("scorecard", scale=Scale(1, 600.0, 100.0), offset=1)
    network = card_of(matrix, [0, 0], sample, options)
    assert_allclose(network.scores(matrix)[:, 0], truth, atol=0.12)
    information = np.bincount(flag, expit(truth) * expit(-truth))
    standard_errors = network.nodes[0].effects[0].standard_errors[:2, 0]
    assert_allclose(standard_errors, np.sqrt(np.sum(1 / information)) / 2, rtol=0.1)


def test_a_column_of_nothing_but_codes_is_kept():
    codes = np.where(y == "Bad", -7.0, -8.0)[:, None]
    card = UpstartClassifier("scorecard", special=[-7, -8]).fit(codes, y).scorecard()[1:]
    signs = dict(zip(card["band"], np.sign(card["points"]), strict=True))
    assert signs == {"any value": 0, "code -8": 1, "code -7": -1, "missing": 0}


def test_related_rows_are_not_taken_for_separate_evidence():
    rng, who = np.random.default_rng(0), np.arange(60).repeat(30)
    visits = rng.normal(size=(60, 3))[who] + rng.normal(0, 0.01, (len(who), 3))
    labels = rng.integers(0, 2, 60)[who]
    apart, grouped, found = (
        len(UpstartClassifier("scorecard").fit(visits, labels, groups=groups).scorecard())
        for groups in (np.arange(len(who)), who, None)
    )
    assert max(grouped, found) < apart / 2


def test_what_columns_explain_of_groups_is_not_taken_for_their_noise():
    rng, day = np.random.default_rng(0), np.arange(80).repeat(200)
    economy = rng.normal(size=(80, 3))[day] + rng.normal(0, 0.01, (len(day), 3))
    labels = rng.random(len(day)) < expit(economy @ [1.5, 0.5, 0.3] - 1)
    card = UpstartClassifier("scorecard").fit(economy, labels, groups=day)
    assert len(card.effects()) == 3


def test_the_commands_give_the_librarys_card_and_totals(model, tmp_path):
    model.save(path := tmp_path / "card.upstart")
    X[:200].to_csv(data := tmp_path / "new.csv", index=False)
    card = upstartnet.load(path).scorecard()
    pd.testing.assert_frame_equal(card, model.scorecard())
    run("scorecard", path, "--output", tmp_path / "card.xlsx")
    sheet = pd.read_excel(tmp_path / "card.xlsx", "scorecard", engine="calamine")
    pd.testing.assert_frame_equal(sheet, card)
    assert "code 999" in run("scorecard", path).stdout
    assert run("scorecard", path, "-o", "-").stdout.startswith("column,band,points,rows,rate\n")
    assert_array_equal(
        predicted(path, data, "--points")["points"].astype(int), added_up(card, X[:200])
    )
    run("export", path, "--to", "sql", "--check", data)


def test_reasons_and_stories_are_in_the_cards_own_points(model, tmp_path):
    model.save(path := tmp_path / "card.upstart")
    X[:60].assign(y=y[:60]).to_csv(data := tmp_path / "new.csv", index=False)
    card, stories = model.scorecard(), model.explain(X[:60])
    for name, own in card[1:].groupby("column"):
        expected = added_up(pd.concat([card[:1], own]), X[:60]) - card["points"][0]
        assert_array_equal([story.points[name] for story in stories], expected)
    assert_array_equal([sum(story.points.values()) for story in stories], added_up(card, X[:60]))
    assert str(stories[0]).endswith(f" {added_up(card, X[:1])[0]}  points")
    worst = predicted(path, data, "--reasons", 1, "--positive", SETTINGS["positive"])["reason_1"]
    for reason, story in zip(worst, stories, strict=True):
        lost = min(story.points.values())
        assert f" ({lost} point" in reason if lost < 0 else not reason
    run("report", path, data, "--target", "y", "-o", page := tmp_path / "card.html")
    assert all(band in page.read_text("utf-8") for band in card["band"])
    shown = run("show", path).stdout
    assert all(f" {points:+} " in shown for points in card[1:].query("rows > 0")["points"])


def test_what_is_no_scorecard_is_refused(tmp_path):
    run("fit", "example:iris", "--unit", "sa", "-o", path := tmp_path / "iris.upstart")
    run("fit", "example:diabetes", "--unit", "linear", "-o", number := tmp_path / "number.upstart")
    for command in (
        ["scorecard", path],
        ["scorecard", number],
        ["predict", path, "example:iris", "--points"],
    ):
        assert "has no points" in run(*command, status=1).stderr
    with pytest.raises(InputError, match="has 4 classes"):
        UpstartClassifier("scorecard").fit(X, X["job"])
    with pytest.raises(InputError, match="max_effects"):
        UpstartClassifier("scorecard", max_terms=5).fit(X, y)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_accepts_it():
    results = check_estimator(UpstartClassifier("scorecard"), on_fail=None)
    assert not [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]


def test_a_thin_band_does_not_reverse_the_risk():
    rng = np.random.default_rng(0)
    debt = np.r_[rng.uniform(10, 45, 4000), rng.uniform(46, 70, 80), rng.uniform(110, 200, 6)]
    is_bad = rng.random(len(debt)) < np.where(debt > 100, 1, np.where(debt > 45, 0.94, 0.05))
    model = UpstartClassifier("scorecard").fit(pd.DataFrame({"debt": debt}), is_bad)
    high, higher = model.predict_proba(pd.DataFrame({"debt": [60, 150]}))[:, 1]
    assert higher >= high > 0.8
