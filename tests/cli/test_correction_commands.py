import json

import numpy as np
import pandas as pd
import pytest
from shell import run
from sklearn.metrics import log_loss

import upstartnet

QUICK = ("a.csv", "--target", "y", "--unit", "linear", "--max-depth", "0")


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)).round(3), columns=[*"ab"])
    frame["y"] = np.where(frame.a.abs() > 0.7, "far", "near")
    frame.to_csv("a.csv", index=False)
    return frame


def test_every_command_says_what_they_bought(frame, tmp_path):
    said = " ".join(run("fit", *QUICK, "--corrections", 12, "-o", "m").stdout.split())
    sentence = said[said.index("On held-out rows, the readable network alone has log loss") :]
    assert "with 12 corrections" in sentence
    assert sentence in " ".join(run("show", "m").stdout.split())
    run("report", "m", "a.csv", "-o", "r.html")
    assert sentence in (tmp_path / "r.html").read_text()
    figures = json.loads(run("evaluate", "a.csv", "--model", "m", "--json").stdout)
    alone = upstartnet.load("m").readable().predict_proba(frame)
    assert figures["readable_loss"] == pytest.approx(log_loss(frame.y, alone))
    assert figures["corrected_loss"] == figures["log_loss"] < figures["readable_loss"] / 2


def test_cross_validation_compares_on_the_tested_rows():
    plain, corrected = (
        json.loads(run("evaluate", *QUICK, "--folds", 2, "--json", "--corrections", n).stdout)
        for n in (0, 5)
    )
    assert "corrections" not in plain
    assert (corrected["corrections"], corrected["readable_loss"]) == (5, plain["log_loss"])
    assert corrected["changed_answers"] + 1e-9 >= corrected["accuracy"] - plain["accuracy"] > 0.2
    number = "a.csv", "--target", "b", *QUICK[3:], "--folds", 2
    assert "alone has RMSE" in run("evaluate", *number, "--corrections", 2).stdout


def test_fit_says_when_none_were_kept():
    flags = "a.csv", "--target", "b", *QUICK[3:], "--corrections", "auto", "-o", "m"
    assert "No corrections were kept" in run("fit", *flags).stdout


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["many"], "auto or a number"),
        (["auto", "--networks", 3], "cannot be used with --networks"),
        ([3, "--unit", "sa"], "no score to mend"),
    ],
)
def test_refusals(flags, reason):
    refused = run("fit", *QUICK[:3], "-o", "m", "--corrections", *flags, status=1)
    assert reason in " ".join(refused.output.split())
