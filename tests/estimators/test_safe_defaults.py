"""What a fit with no options points at, and what it leaves behind."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from shell import run

from upstartnet import UpstartClassifier, UpstartError, UpstartRegressor, load
from upstartnet.estimators import finishing
from upstartnet.export import to_c
from upstartnet.table.hashing import table_hash

RNG = np.random.default_rng(0)
INCOME = pd.DataFrame({"income": RNG.integers(10, 100, 400)})
PAYS = INCOME["income"] / 15 - 3 + RNG.logistic(size=400) > 0


def outcomes(risk, other, name="y"):
    return pd.Series(np.where(PAYS, other, risk), name=name)


@pytest.mark.parametrize(
    ("risk", "other"),
    [("bad", "good"), ("Charged Off", "Fully Paid"), ("default", "no default"), (1, 0), ("Y", "n")],
)
def test_more_points_mean_less_risk(risk, other):
    card = UpstartClassifier("scorecard").fit(INCOME, outcomes(risk, other)).scorecard()
    assert card["points"].iloc[1] < 0 < card["points"].iloc[-2]
    assert str(risk) in card["band"].iloc[0]


@pytest.mark.parametrize(
    ("y", "signs"),
    [
        (outcomes("left", "stayed"), None),
        (outcomes(0, 1, "repaid"), None),
        (outcomes("bad", "good"), {"income": 1}),
    ],
)
def test_a_card_asks_where_its_direction_is_unclear(y, signs):
    with pytest.raises(UpstartError, match="--positive"):
        UpstartClassifier("scorecard", monotonic_cst=signs).fit(INCOME, y)


def test_the_commands_name_the_risk(tmp_path):
    INCOME.assign(y=outcomes("bad", "good")).to_csv(data := tmp_path / "t.csv", index=False)
    said = run("fit", data, "-t", "y", "--unit", "scorecard", "-o", tmp_path / "m").stdout
    assert "guards against bad" in said
    assert "risk of bad" in run("scorecard", tmp_path / "m", "-o", "-").stdout


@pytest.mark.parametrize("estimator", [UpstartClassifier, UpstartRegressor])
def test_an_unused_column_leaves_no_values_behind(estimator, tmp_path):
    X = INCOME.assign(email=[f"user{row % 200}@corp.example" for row in range(400)])
    y = PAYS.to_numpy(np.int64 if estimator is UpstartClassifier else np.float64)
    estimator().fit(X, y).save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as stored:
        assert not any(b"@corp" in stored.read(name) for name in stored.namelist())
    model = load(tmp_path / "m")
    assert "@corp" not in to_c(model)
    schema = model._fitted.schema
    assert table_hash(schema.encode(X), y, schema) == model._fitted.table_hash


@pytest.mark.parametrize("unit", ["sa", "scorecard"])
def test_only_the_levels_that_matter_are_kept(unit, monkeypatch):
    users = np.where(np.arange(1200) < 600, 50 + np.arange(1200) % 2 * 70, np.arange(1200) % 200)
    X = pd.DataFrame({"email": [f"user{user}@corp.example" for user in users]})
    X.loc[[500, 501], "email"] = "USER50@corp.example"
    X["row"] = np.sin(np.arange(1200))
    y = (X["email"] == "user50@corp.example") ^ (np.arange(1200) % 23 == 0)
    model = UpstartClassifier(unit, max_nodes=1).fit(X, y)
    levels = model._fitted.schema.columns[0].levels
    assert {"user50@corp.example", "USER50@corp.example"} <= set(levels)
    assert len(levels) < 20
    monkeypatch.setattr(finishing, "finished", lambda fitted, given: fitted)
    whole = UpstartClassifier(unit, max_nodes=1).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), whole.predict_proba(X))
