"""Trained models and awkward tables, on every target."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from upstartnet import UpstartClassifier, UpstartForestClassifier
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles

HOSTILE = [
    "it's",
    'say "no"',
    "'); DROP TABLE data; --",
    "back\\slash\\",
    "*/ ??/ $p %s :x ?",
    "年齢\n2",
]


@cache
def fitted_on(path, target, committee):
    table = read_training_table(str(path), ReadOptions(), Roles(target))
    model = UpstartForestClassifier() if committee else UpstartClassifier()
    return model.fit(table.features, table.labels), table.features[:1000]


@pytest.mark.filterwarnings("ignore:.*among its numbers")
@pytest.mark.parametrize(
    ("file", "label", "committee"),
    [
        ("suite/german.csv", "class", False),
        ("suite/vowel.csv", "class", False),
        ("raw/titanic.csv", "Survived", False),
        ("raw/Telco-Customer-Churn.csv", "Churn", False),
        ("suite/vehicle.csv", "class", True),
    ],
)
def test_public_tables(assert_agrees, shared_data, file, label, committee):
    assert_agrees(*fitted_on(shared_data / file, label, committee))


@pytest.mark.parametrize("unit", ["ltu", "sa", "linear", "curved"])
def test_each_unit_with_gaps_first_seen_at_prediction(assert_agrees, unit):
    X, y = load_wine(return_X_y=True)
    model = UpstartClassifier(unit, prune=False).fit(X, y)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    assert_agrees(model, X)


def test_rule_nodes_with_gaps_and_unseen_levels(assert_agrees, rule_table):
    X, y = rule_table
    model = UpstartClassifier().fit(X, y)
    assert model.settings_["unit"] == "rule"
    X = X.copy()
    X.loc[::7, "job"] = "unseen"
    assert_agrees(model, X[:500].mask(np.random.default_rng(0).random((500, 8)) < 0.1))


@pytest.mark.parametrize("unit", ["ltu", "sa"])
@pytest.mark.parametrize("labels", [[False, True], [2.0, 10.0], [-3, 2**40]])
def test_large_offsets_and_labels_of_each_type(assert_agrees, unit, labels):
    X, y = 1.7e9 + np.arange(50.0)[:, None], np.repeat(labels, 25)
    model = UpstartClassifier(unit, prune=False).fit(X, y)
    assert (model.predict(X) == y).all()
    assert_agrees(model, np.vstack([X, X + 0.5]))


def test_names_levels_and_labels_stay_text(assert_agrees):
    rng = np.random.default_rng(1)
    codes = rng.integers(len(HOSTILE), size=(300, len(HOSTILE)))
    X = pd.DataFrame(np.array(HOSTILE)[codes], columns=HOSTILE)
    X.insert(0, "constant", 1.0)
    model = UpstartClassifier("ltu", prune=False, max_depth=1).fit(X, X[HOSTILE[0]])
    assert "constant" in model.ignored_columns_
    X.iloc[:4, 1] = ["unseen", None, "IT'S x", ""]
    assert_agrees(model, X, table='my "table"; --')


def test_levels_of_each_type_and_dates(assert_agrees):
    rng = np.random.default_rng(2)
    X = pd.DataFrame(
        {
            "stage_0": rng.choice([0.1, 0.1 + 1e-12, 7], 300),
            "x_1": rng.random(300) < 0.5,
            "_1": rng.choice(["1", "2", "a" * 5000], 300),
            "when": pd.to_datetime(
                1_700_000_000 * 10**6 + rng.integers(10**7, size=300), unit="us"
            ),
        }
    )
    model = UpstartClassifier("ltu", prune=False, max_depth=2, categorical=["stage_0"])
    model.fit(X, rng.integers(3, size=300))
    X = X.astype({"x_1": "boolean"})
    X.loc[0], X.loc[1, "stage_0"], X.loc[2, "_1"] = None, 3.0, "1.0"
    assert_agrees(model, X, table="stage_0")
