from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import stranger
from numpy.testing import assert_allclose, assert_array_equal
from pinned_format_2 import new_rows
from shell import run

import upstartnet
from upstartnet import UpstartRegressor
from upstartnet.errors import InputError

RELEASED = Path(__file__).parents[1] / "released" / "format-2"
KINDS = ["every-effect", "linear", "linear-regressor", "poisson", "scorecard", "consulted-classes"]


def answers_of(model, X):
    if model._fitted.is_regression:
        return model.predict(X)[:, None]
    chances = model.predict_proba(X)
    return chances if chances.shape[1] > 2 else chances[:, [model._fitted.positive]]


@pytest.fixture(params=[*KINDS, "card", "curves", "tariff", "offset"])
def model_and_rows(request, loans):
    if request.param in KINDS:
        return upstartnet.load(RELEASED / f"{request.param}.upstart"), new_rows()[:25]
    X = loans[0][:40].copy()
    X.loc[:2, ["ratio", "job"]] = [[-5, "new"], [500, None], [np.nan, "007"]]
    if request.param == "offset":
        return UpstartRegressor(offset="years", max_effects=2).fit(
            loans[0][:400], loans[2][:400]
        ), X
    return request.getfixturevalue(request.param), X


def test_a_stranger_computes_any_prediction_from_the_table(model_and_rows):
    model, X = model_and_rows
    assert_allclose(stranger.answers(model.table(), X), answers_of(model, X), 1e-9, 1e-12)


def test_a_table_that_comes_back_untouched_changes_nothing(model_and_rows, tmp_path):
    model, X = model_and_rows
    model.save(tmp_path / "model")
    tables = [model.table()]
    for name in ("table.xlsx", "table.csv"):
        run("table", tmp_path / "model", "--output", tmp_path / name)
        tables.append(tmp_path / name)
    for table in tables:
        edited = model.edited(table)
        assert edited._fitted.edits[0].changes == ()
        assert_array_equal(answers_of(edited, X), answers_of(model, X))


def test_the_counts_are_those_of_the_training_rows(card, tariff, loans):
    X, labels, claims = loans
    table = card.table()
    assert (table.groupby("effect")["rows"].sum() == len(X)).all()
    gap = table[(table["effect"] == "age") & (table["at"] == "(missing)")].iloc[0]
    is_gap, is_bad = X.age.isna(), labels == "bad"
    expected = card.predict_proba(X[is_gap])[:, 0].mean()
    assert_allclose(
        gap[["rows", "actual", "expected"]].tolist(),
        [is_gap.sum(), is_bad[is_gap].mean(), expected],
    )
    shares = is_gap[~is_bad].mean(), is_gap[is_bad].mean()
    assert gap["weight_of_evidence"] == pytest.approx(np.log(shares[0] / shares[1]))
    age = table[table["effect"] == "age"]
    good, bad = (
        age["rows"] * rate / (age["rows"] * rate).sum() for rate in (1 - age.actual, age.actual)
    )
    assert_allclose(age["information_value"], ((good - bad) * np.log(good / bad)).sum())
    clerks, line = X.job == "clerk", tariff.table().set_index("at").loc["clerk"]
    assert line["actual"] == pytest.approx(claims[clerks].sum() / X.years[clerks].sum())
    assert line["exposure"] == pytest.approx(X.years[clerks].sum())
    # A Poisson rate's standard error is about itself over the root of its claims.
    assert line["error"] / line["value"] == pytest.approx(claims[clerks].sum() ** -0.5, rel=0.3)


def test_the_workbook_keeps_text_as_text_under_a_frozen_header(tariff, tmp_path):
    tariff.save(tmp_path / "model")
    run("table", tmp_path / "model", "-o", tmp_path / "table.xlsx")
    book = openpyxl.load_workbook(tmp_path / "table.xlsx")
    places = {cell.value: cell for cell in book["table"]["C"]}
    assert book["table"].freeze_panes == "A2"
    assert {places[level].data_type for level in ("=1+1", "007")} == {"s"}
    assert set(tariff.table().attrs["notes"]) < {cell.value for cell in book["notes"]["A"]}
    assert_allclose([cell.value for cell in book["table"]["E"][1:]], tariff.table()["value"], 1e-14)
    printed = run("table", tmp_path / "model").stdout
    assert "cook, head" in printed
    assert "and then times years" in printed


def test_a_model_of_rules_has_no_table():
    with pytest.raises(InputError, match=r'tests, rules or layers.*"curved"'):
        upstartnet.load(RELEASED / "rule.upstart").table()


def test_two_errors_mostly_cover_a_true_curve_and_true_levels():
    levels, is_covered = pd.Series([-0.6, -0.3, 0, 0.1, 0.3, 0.7], list("abcdef")), []
    for rng in map(np.random.default_rng, range(12)):
        X = pd.DataFrame({"x": rng.uniform(-2, 2, 1500), "kind": rng.choice(levels.index, 1500)})
        curve, steps = np.sin(2 * X.x), X.kind.map(levels)
        model = UpstartRegressor("squared_error", max_depth=0, interaction_cst="no_interactions")
        table = model.fit(X, curve + steps + rng.normal(size=1500)).table().query("rows > 0")
        for line in table[1:].itertuples():
            if line.effect == "kind":
                truth = levels[line.at] - steps.mean()
            else:
                truth = np.sin(2 * float(line.at.removeprefix("over "))) - curve.mean()
            is_covered.append(abs(line.value - truth) <= 2 * line.error)
    assert 0.9 < np.mean(is_covered) < 0.985
