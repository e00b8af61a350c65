from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import stranger
from numpy.testing import assert_allclose, assert_array_equal
from pinned import customers
from shell import run
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import log_loss

import upstartnet
from upstartnet.errors import InputError

RELEASED = Path(__file__).parents[1] / "released" / "format-2"
BANDS = ["up to 28", "over 28, up to 36", "over 36, up to 43", "over 43"]


def rewritten(table, effect, places=("",), values=np.nan):
    """With these lines, last, in place of the effect's own."""
    lines = pd.DataFrame({"node": 0, "effect": effect, "at": list(places), "value": values})
    return pd.concat([table[table["effect"] != effect], lines], ignore_index=True)


def with_value(table, effect, at, value):
    is_line = (table["effect"] == effect) & (table["at"] == at)
    assert is_line.sum() == 1
    return table.assign(value=table["value"].mask(is_line, value))


def values_of(model, effect):
    table = model.table()
    return table[table["effect"] == effect].set_index("at")["value"]


def test_a_committee_bands_a_ratio_and_makes_gaps_neutral(card, loans):
    X, y, _ = loans
    table = with_value(rewritten(card.table(), "ratio", BANDS), "age", "(missing)", 0)
    edited = card.edited(with_value(table, "(base)", "all rows", np.nan), X, y, note="Minute 4")
    ratio = values_of(edited, "ratio")
    assert ratio.index.tolist() == [*BANDS, "(missing)"]
    assert (np.diff(ratio[BANDS]) < 0).all()
    assert values_of(edited, "job").equals(values_of(card, "job"))
    assert values_of(edited, "age").equals(
        values_of(card, "age").mask(lambda v: v.index == "(missing)", 0)
    )
    chances = edited.predict_proba(X)[:, 0]
    assert chances.mean() == pytest.approx((y == "bad").mean(), abs=0.005)
    assert_allclose(stranger.answers(edited.table(), X[:30])[:, 0], chances[:30])
    (edit,) = edited._fitted.edits
    assert_allclose(edit.losses, [log_loss(y, model.predict_proba(X)) for model in (card, edited)])
    assert edit.n_flipped == (card.predict(X) != edited.predict(X)).sum()
    assert not card._fitted.edits


@pytest.mark.parametrize(
    "places",
    [
        ["<= 28", "28-36", "36 to 43", "> 43"],
        ["(-inf, 28]", "(28, 36]", "(36; 43]", "(43, inf)"],
        ["\u226428", ">28 and <=36", "> 36 - 43", "Above 43"],
    ],
)
def test_bands_are_read_as_people_write_them(card, places):
    table = rewritten(card.table(), "ratio", [*places, "missing"], [9, 5, 2, 0, 0])
    table["node"] = "0,0"
    assert values_of(card.edited(table), "ratio")[BANDS].tolist() == [9, 5, 2, 0]


def test_blanks_are_fitted_beside_what_consultants_add():
    model, (X, _) = upstartnet.load(RELEASED / "linear-regressor.upstart"), customers(1500, 2)
    y = model.predict(X) * np.random.default_rng(0).gamma(50, 1 / 50, len(X))
    edited = model.edited(model.table().assign(value=np.nan), X, y)
    assert np.std(y - edited.predict(X)) < 1.08 * np.std(y - model.predict(X))


def test_bands_and_groups_give_the_tariff_of_a_plain_glm(tariff, loans):
    X, _, claims = loans
    table = rewritten(
        tariff.table().query("effect == '(base)'"), "ratio", BANDS, [1, *[np.nan] * 3]
    )
    table = rewritten(table, "job", ['"cook, head", 007', "(any other level)"], [np.nan, 1])
    edited = tariff.edited(with_value(table, "(base)", "all rows", np.nan), X, claims)
    bands = np.eye(4)[np.searchsorted([28, 36, 43], X.ratio), 1:]
    design = np.column_stack([bands, X.job.isin(["cook, head", "007"])])
    glm = PoissonRegressor(alpha=0).fit(design, claims / X.years, X.years)
    assert_allclose(edited.predict(X), glm.predict(design) * X.years, 0.02)
    assert values_of(edited, "ratio")[BANDS[0]] == 1
    assert values_of(edited, "job").index[0] == '007, "cook, head"'
    low, high = edited.predict_interval(X, 0.8).T
    assert 0.74 < ((low <= claims) & (claims <= high)).mean() < 0.95


@pytest.mark.parametrize("name", ["card", "curves", "tariff"])
def test_all_blanks_refit_the_same_structure(name, loans, request):
    model, X, y = request.getfixturevalue(name), loans[0], loans[2 if name == "tariff" else 1]
    table = model.table()
    refitted = model.edited(table.assign(value=np.nan), X, y).table()
    assert refitted[["effect", "at"]].equals(table[["effect", "at"]])
    assert (np.abs(refitted["value"] - table["value"]) <= 2 * table["error"] + 1e-9)[1:].all()
    assert_allclose(refitted["error"].median(), table["error"].median(), 0.4)


@pytest.mark.parametrize("name", ["consulted-classes", "linear-regressor"])
def test_numbers_stay_as_written_among_blanks_anywhere(name):
    model, (X, _) = upstartnet.load(RELEASED / f"{name}.upstart"), customers(1500, 2)
    table, y = model.table(), model.predict(X)
    is_blank = np.random.default_rng(0).random(len(table)) < 0.2
    edited = model.edited(table.assign(value=table["value"].mask(is_blank)), X, y)
    keys = [key for key in ("node", "effect", "at", "and_at", "class") if key in table]
    kept = table[~is_blank].merge(edited.table(), on=keys)
    assert len(kept) > 0.95 * (~is_blank).sum()
    assert_array_equal(kept["value_x"], kept["value_y"])
    assert edited.score(X, y) > 0.85


@pytest.mark.parametrize("name", ["card", "curves"])
def test_effects_are_dropped_and_added_by_name(name, loans, request):
    model, (X, y, _) = request.getfixturevalue(name), loans
    y = y.mask((X.region == "east") & (X.years > 1), "bad")
    table = model.table().query("effect != 'job'")
    for effect in ("region", "years", "years & region"):
        table = rewritten(table, effect)
    edited = model.edited(table, X, y)
    assert set(edited.effects()["effect"]) == {"ratio", "age", "region", "years", "years & region"}
    assert set(edited._fitted.edits[0].changes) >= {"Dropped job.", "Added region."}
    chances = edited.predict_proba(X)[:, 0]
    assert chances[(X.region == "east") & (X.years > 1.5)].mean() > 0.9
    assert chances[(X.region == "east") & (X.years < 0.6)].mean() < 0.65
    assert_allclose(stranger.answers(edited.table(), X[:30])[:, 0], chances[:30])
    assert_allclose(edited.contributions(X[:9]).sum(axis=1), np.log(chances / (1 - chances))[:9])
    assert len(str(edited.explain(X[:2])[0]))


def test_blanks_keep_a_monotone_sign_against_the_data(curves, loans):
    X, y, _ = loans
    y = y.mask(X.ratio.between(36, 43) | (X.ratio > 55), "good")
    for places, values in (
        (BANDS, np.nan),
        (["10", "30", "40", "50", "60"], [-1, np.nan, np.nan, np.nan, 0.1]),
    ):
        edited = curves.edited(rewritten(curves.table(), "ratio", places, values), X, y)
        rises = np.diff(values_of(edited, "ratio")[places])
        assert rises.min() >= 0 < rises.max()


def test_a_blank_pair_keeps_the_sign_of_a_fixed_curve(curves, loans):
    X, y, _ = loans
    y = y.mask((X.ratio > 35) & (X.region == "east"), "good")
    edited = curves.edited(rewritten(curves.table(), "ratio & region"), X, y)
    assert values_of(edited, "ratio").equals(values_of(curves, "ratio"))
    rows = X.iloc[[0] * 200].assign(ratio=np.linspace(0, 70, 200))
    east, north = (edited.predict_proba(rows.assign(region=r))[:, 0] for r in ("east", "north"))
    assert np.diff([east, north]).min() > -1e-12
    assert np.ptp(east) < np.ptp(north) / 2


@pytest.mark.parametrize(
    ("effect", "places", "values", "line", "problem"),
    [
        ("ratio", ["up to 28", "over 30"], [1, 0], 2, "gap between 'up to 28' and 'over 30'"),
        ("ratio", ["up to 28", "over 20"], [1, 0], 2, "overlap between"),
        ("ratio", ["up to 28", "over 28, up to 40"], [1, 0], 2, "gap above"),
        ("ratio", ["< 28", "28+"], 1, 1, "cannot be read"),
        ("ratio", ["any value", "(missing)"], [np.nan, 0], 1, "blank.*give the data"),
        ("ratio", ["up to 28", "over 28"], [1, 0], 2, r"no line for '\(missing\)'"),
        ("ratio", [*BANDS, "missing"], [9, 5, 6, 0, 0], 3, "monotone sign of 'ratio'"),
        ("ratio", ["any value", "code 30", "missing"], [0, -5, 0], 1, "monotone sign"),
        ("ratio", ["10", "60", "missing"], [9, 0, 0], 1, "bands, not knots"),
        ("ratio / age", ["any value", "missing"], 0, 1, "monotone sign"),
        ("ratio", ["any value", "missing"], [0, 0.5], 2, "whole numbers"),
        ("ratio", ["any value", "missing"], [0, "#REF!"], 2, "no number"),
        ("job", ["clerk", "baker"], 1, 2, "no level 'baker'"),
        ("job", ["clerk", "007, clerk"], 1, 2, "overlaps 'clerk'"),
        ("job", ["clerk", "clerk"], 1, 2, "overlaps an earlier line"),
        ("agee", ["any value"], 1, 1, "Did you mean 'age'"),
    ],
)
def test_a_faulty_line_is_refused_by_its_number(card, effect, places, values, line, problem):
    table = rewritten(card.table(), effect, places, values)
    with pytest.raises(
        InputError, match=f"line {len(table) - len(places) + line + 1}: .*{problem}"
    ):
        card.edited(table)


def test_without_data_what_was_measured_is_said_to_be_absent(tariff, loans):
    X, table = loans[0][:50], tariff.table()
    edited = tariff.edited(with_value(table, "job", "clerk", 1.25))
    factors = np.where(X.job == "clerk", 1.25 / values_of(tariff, "job")["clerk"], 1)
    assert_allclose(edited.predict(X), tariff.predict(X) * factors)
    assert edited.table()["error"].isna().sum() == table["error"].isna().sum() + 1
    with pytest.raises(InputError, match="edited without data"):
        edited.predict_interval(X)
    with pytest.raises(InputError, match="X"):
        edited.profile("age")


def test_a_consultant_goes_with_its_lines():
    model = upstartnet.load(RELEASED / "every-effect.upstart")
    table = model.table()
    assert model.edited(table[table["node"] < 2]).n_nodes_ == 2
    with pytest.raises(InputError, match="node 2 follows node 1, which is gone"):
        model.edited(table[table["node"] != 1])


def test_corrections_are_refitted_or_the_edit_is_refused():
    model, (X, y) = upstartnet.load(RELEASED / "corrected-classifier.upstart"), customers(600, 0)
    table = model.table()
    table = table[table["effect"] != table["effect"].iloc[-1]]
    with pytest.raises(InputError, match=r"corrections.*Give the data"):
        model.edited(table)
    edited = model.edited(table, X, y)
    assert edited.settings_["corrections"] == 6
    assert log_loss(y, edited.predict_proba(X)) < log_loss(y, edited.readable().predict_proba(X))


def test_an_old_file_keeps_its_monotone_signs():
    model = upstartnet.load(RELEASED / "scorecard.upstart")
    table = rewritten(model.table(), "calls", ["up to 4", "over 4", "missing"], [0, 5, 0])
    with pytest.raises(InputError, match="monotone sign of 'calls'"):
        model.edited(table)


def test_the_command_reads_a_european_file_and_keeps_a_log(curves, loans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    curves.save("model")
    loans[0].assign(loan=loans[1]).to_parquet("loans.parquet")
    places = ["Up to 28,5", "over 28,5 and up to 43", "over 43"]
    table = rewritten(curves.table(), "ratio", places, [-1.125, np.nan, np.nan])
    table.to_csv("table.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    refusal = run("edit", "model", "table.csv", "-o", "new", status=1).stderr
    assert f"table.csv, line {len(table)}: the value is blank" in refusal
    printed = run(
        "edit", "model", "table.csv", "loans.parquet", "-o", "new", "--note", "<b>4"
    ).stdout
    assert values_of(upstartnet.load("new"), "ratio")["up to 28.5"] == -1.125
    assert all(words in printed for words in ("Changed ratio", "log loss went from", "flipped"))
    run("table", "new", "-o", "again.xlsx")
    run("edit", "new", "again.xlsx", "-o", "newer", "--note", "Signed off")
    shown = run("show", "newer").stdout
    assert "Edit 1: <b>4" in shown
    assert "nan" not in shown
    assert "Edit 2: Signed off" in shown
    run("report", "newer", "loans.parquet", "-o", "report.html")
    assert "Edit 1: &lt;b&gt;4" in Path("report.html").read_text(encoding="utf-8")
    run("export", "newer", "--to", "sql", "--check", "loans.parquet")
