import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from upstartnet import UpstartClassifier
from upstartnet.cli.app import app


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


@pytest.fixture
def saved(trained, tmp_path):
    def save(kind="consultant"):
        model, X, y = trained(kind)
        model.save(tmp_path / "m.upstart")
        X[:120].assign(**{y.name or "label": y}).to_csv(tmp_path / "d.csv", index=False)
        return model, X[:120], tmp_path / "m.upstart", tmp_path / "d.csv"

    return save


def test_explain_counts_rows_from_one(saved):
    model, X, *files = saved()
    told = json.loads(run("explain", *files, "--row", 120, "--json").stdout)
    assert (told["row"], told["prediction"]) == (120, model.predict(X)[119])
    assert told["path"] == model.explain(X)[119].path
    for step in told["steps"]:
        total = step["bias"] + sum(part["contribution"] for part in step["contributions"])
        assert total == pytest.approx(step["score"])
    text = str(model.explain(X)[0]).replace("Row 0", "Row 1")
    assert run("explain", *files, "--row", 1).stdout == text + "\n"


@pytest.mark.parametrize("row", [0, -1, 121])
def test_explain_refuses_a_row_that_is_not_there(saved, row):
    result = run("explain", *saved()[2:], "--row", row)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "120 rows" in result.stderr


def test_show_prints_the_tree_and_says_how_to_see_the_rest(saved):
    result = run("show", saved()[2], "--nodes", 1)
    assert "... 1 more node" in result.stdout
    assert "--nodes 2" in result.stderr


def test_show_lists_a_committee_or_opens_one_member(saved):
    path = saved("committee")[2]
    assert "% of the vote" in run("show", path).stdout
    assert "node 0:" in run("show", path, "--network", 1).stdout
    assert "no network 9" in run("show", path, "--network", 9).stderr


def test_show_lists_every_level_when_asked(tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.integers(70, size=7000)
    X = pd.DataFrame({"town": [f"town {code}." for code in codes]})
    y = rng.random(7000) < rng.random(70)[codes]
    UpstartClassifier("curved").fit(X, y).save(tmp_path / "m")
    for flags, expected in (([], 24), (["--all-levels"], 70)):
        text = run("show", tmp_path / "m", "--terms", 0, *flags).stdout
        assert sum(f"  {town}  " in text for town in set(X.town)) == expected


@pytest.mark.parametrize("flags", [[], ["--positive", "$x_1$"]])
def test_reasons_are_the_largest_pushes_towards_a_class(saved, flags):
    model, X, *files = saved("classes")
    written = pd.read_csv(io.StringIO(run("predict", *files, "--reasons", 5, *flags).stdout))
    assert list(written) == ["prediction", *(f"reason_{rank}" for rank in range(1, 6))]
    pushes = {label: model.contributions(X, label).drop(columns="base") for label in model.classes_}
    for row, (said, *reasons) in enumerate(written.itertuples(index=False)):
        own = pushes[flags[1] if flags else said].iloc[row].sort_values(ascending=False)
        told = [reason for reason in reasons if isinstance(reason, str)]
        assert len(told) == (own > 1e-9).sum()
        for reason, (name, push) in zip(told, own.items(), strict=False):
            assert reason.startswith(f"{name} {'is missing' if pd.isna(X[name][row]) else '='}")
            assert float(reason.rpartition("(")[2][:-1]) == pytest.approx(push, abs=0.0051)


def test_predict_says_which_columns_are_beyond_the_training_range(saved):
    _, X, path, data = saved()
    assert "Beyond" not in run("predict", path, data).stderr
    X.assign(age=np.where(X.index < 3, 200, X.age), visits=-1).to_csv(data, index=False)
    told = run("predict", path, data).stderr
    assert "Beyond the training range, of 120 rows: visits in 120 rows, age in 3 rows." in told


def test_report_finds_the_target_and_numbers_rows_as_explain_does(saved, tmp_path):
    model, X, path, _ = saved("sa")
    labels = [None, *model.predict(X)[1:]]
    labels[7] = next(label for label in model.classes_ if label != labels[7])
    X.assign(truth=labels).to_csv(tmp_path / "other.csv", index=False)
    page = tmp_path / "page.html"
    assert run("report", path, tmp_path / "other.csv", "-o", page, "-t", "truth").exit_code == 0
    assert "tried on 119 rows" in page.read_text("utf-8")
    assert 'data-row="8"' in page.read_text("utf-8")


def test_a_failed_report_leaves_files_as_they_were(saved, tmp_path):
    *_, path, data = saved()
    page, before = tmp_path / "page.html", data.read_bytes()
    page.write_text("earlier")
    assert run("report", path, data, "-o", page, "--target", "absent").exit_code == 1
    assert "overwrite" in run("report", path, data, "-o", data).stderr
    assert (page.read_text(), data.read_bytes()) == ("earlier", before)
