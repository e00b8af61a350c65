"""What a reviewer asks of `show` and the report: constraints, cut-offs, groups and drift."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from shell import run

from upstartnet import UpstartClassifier
from upstartnet.explain.outline import outline
from upstartnet.model.scale import Scale
from upstartnet.scores.drift import drift


def loans(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"income": rng.normal(size=n_rows), "late": rng.poisson(0.3, n_rows)})
    X["job"] = rng.choice(["<b>clerk", "cook", "pilot"], n_rows, p=[0.6, 0.39, 0.01])
    bad = rng.random(n_rows) < expit(X.late - X.income - 1.3 + 0.8 * (X.job == "cook"))
    return X, pd.Series(np.where(bad, "Bad", "Good"), name="risk")


@pytest.fixture(scope="module")
def model():
    return UpstartClassifier(positive="Bad").fit(*loans(3000, 0))


def drift_in(model, X):
    return {
        each["column"]: each
        for each in drift(model._fitted, model._fitted.schema.encode(X))["columns"]
    }


@pytest.mark.parametrize("n_rows", [1, 15, 60, 2000])
def test_rows_like_those_of_training_have_not_drifted(model, n_rows):
    for seed in range(1, 11):
        found = drift_in(model, loans(n_rows, seed)[0]).values()
        assert {each["verdict"] for each in found} <= {"steady", "too few rows"}


def test_the_index_is_that_of_the_textbook(model):
    trained, X = loans(3000, 0)[0], loans(20_000, 1)[0]
    X["job"] = np.resize(["<b>clerk", "cook", "pilot"], len(X))
    old, new = (own.job.value_counts(normalize=True) for own in (trained, X))
    found = drift_in(model, X.assign(income=X.income + 0.4))
    assert found["job"]["psi"] == pytest.approx(((new - old) * np.log(new / old)).sum())
    # For a normal column it is the square of the shift, less a little for the bins.
    assert found["income"]["psi"] == pytest.approx(0.4**2, abs=0.04)
    assert [each["verdict"] for each in found.values()] == ["drifted", "shifted", "steady"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("column", "value"), [("income", np.nan), ("job", None), ("job", "vet")])
def test_new_gaps_and_levels_are_drift(model, column, value):
    X = loans(1000, 1)[0]
    X.loc[::5, column] = value
    assert drift_in(model, X)[column]["verdict"] == "drifted"


def test_the_report_agrees_with_evaluate(model, tmp_path):
    X, y = loans(800, 1)
    saved, data, page = tmp_path / "m", tmp_path / "d.csv", tmp_path / "r.html"
    model.save(saved)
    X.assign(income=X.income + 1, risk=y).to_csv(data, index=False)
    flags = "--by", "job", "--cost-miss", 5
    told = json.loads(run("evaluate", data, "--model", saved, *flags, "--json").stdout)
    run("report", saved, data, "-o", page, *flags)
    text = " ".join(re.sub("<[^>]*>", " ", page.read_text("utf-8")).split())
    assert f"chance of “Bad” is at least {told['cutoffs']['best']['threshold']}" in text
    assert f"KS statistic , is {told['cutoffs']['ks']:.3f}" in text
    clerks, _, pilots = told["groups"]
    assert f"&lt;b&gt;clerk {clerks['rows']} {clerks['rate']:.1%}" in text
    assert f"pilot * {pilots['rows']}" in text
    assert f"income {told['drift'][0]['psi']:.3f} drifted" in text
    assert "1 of 3 columns has changed" in text


def test_everything_speaks_of_the_positive_class(model):
    X = loans(50, 1)[0]
    pd.testing.assert_frame_equal(model.contributions(X), model.contributions(X, "Bad"))
    lines = outline(model._fitted, None, 9, 0)
    assert re.search("income: The chance of risk “Bad” is highest", "\n".join(lines))


def test_show_gives_the_constraints_and_the_scale(model):
    scale = Scale(0, 487.12, 20 / np.log(2))
    fitted = replace(model._fitted, constraints=("No columns act together.",), scale=scale)
    assert list(outline(fitted, None, 9, 0))[1:3] == [
        "No columns act together.",
        "It is a scorecard: 487.1 points mean even odds, and every 20 more double the odds "
        "against Bad.",
    ]
