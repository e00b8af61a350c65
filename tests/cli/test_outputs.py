"""Writing results loses nothing, whatever the shell and the disk do."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from shell import predicted, run

import upstartnet

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX descriptors and limits")

TABLE = "x,y\n" + "".join(f"{n},{'ab'[n >= 1000]}\n" for n in range(2000))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(TABLE)
    run("fit", "in.csv", "-t", "y", "-o", "model", "--unit", "sa", "--no-prune")
    return tmp_path


def predict(*arguments, first="pass", **streams):
    code = f"{first}; import upstartnet.cli; upstartnet.cli.main()"
    command = [sys.executable, "-c", code, "predict", "model", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **streams)


def test_standard_input_is_not_overwritten(folder):
    with open("in.csv", "rb") as given:
        assert "also an input" in predict("-", "-o", "in.csv", stdin=given).stderr
    assert (folder / "in.csv").read_text() == TABLE


def test_a_log_behind_standard_output_is_appended_to(folder):
    (folder / "log").write_text("earlier\n")
    with open("log", "ab") as log:
        assert predict("in.csv", "-o", "/dev/stdout", stdout=log).returncode == 0
    assert (folder / "log").read_text() == "earlier\nprediction\n" + "a\n" * 1000 + "b\n" * 1000


@pytest.mark.parametrize("room", [20_000, 120_000])
def test_a_workbook_without_room_leaves_nothing_behind(folder, room):
    (folder / "temporary").mkdir()
    (folder / "out.xlsx").write_text("earlier")
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    environment = os.environ | {"TMPDIR": str(folder / "temporary")}
    result = predict("in.csv", "-o", "out.xlsx", first=limit, env=environment)
    assert (result.returncode, result.stderr) == (1, "Error: out.xlsx: File too large\n")
    assert (folder / "out.xlsx").read_text() == "earlier"
    assert {path.name for path in folder.rglob("*")} == {"in.csv", "model", "out.xlsx", "temporary"}


def test_scoring_some_rows_at_a_time_changes_nothing(folder, monkeypatch):
    whole, frame = predicted("model", "in.csv", "--keep", "x"), pd.read_csv("in.csv")
    monkeypatch.setattr("upstartnet.cli.predict._MOST_SHARES", 600)
    monkeypatch.setattr("upstartnet.estimators.base._MOST_PROBABILITIES", 600)
    assert predicted("model", "in.csv", "--keep", "x").equals(whole)
    assert upstartnet.load("model").predict(frame).tolist() == frame["y"].tolist()


X = pd.DataFrame({"x": np.arange(2000.0)})
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(X["x"], "h")


@pytest.mark.parametrize(
    "y",
    [
        pd.cut(X["x"], 3),
        pd.cut(X["x"], [0, 500, np.inf], right=False),
        pd.cut(DAYS, 2),
        DAYS.dt.to_period("M"),
    ],
)
def test_labels_of_pandas_own_types_are_saved_and_written(folder, y):
    upstartnet.UpstartClassifier("sa", prune=False).fit(X, y).save("model")
    assert upstartnet.load("model").predict(X).tolist() == y.tolist()
    assert predicted("model", "in.csv")["prediction"].tolist() == list(map(str, y))
    run("predict", "model", "in.csv", "-o", "out.xlsx")
