import csv
import gzip
import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from shell import predicted, run

import upstartnet
from upstartnet.cli import validation
from upstartnet.cli.options import Training

QUICK = ("--unit", "sa", "--no-prune", "--max-depth", "3")


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-03") + pd.to_timedelta(np.arange(120) * 37 % 300, "D")
    frame = pd.DataFrame({"id": [f"{n:04}x" for n in range(120)], "day": days})
    frame["size"] = rng.uniform(1, 3, 120).round(3)
    frame["town"] = rng.choice(["[red]Oslo", "Cork", "007"], 120)
    is_high = (frame["size"] > 2.3) | (frame["town"] == "007") | (days.month > 8)
    return frame.assign(kind=np.where(is_high, "+", "007"))


@pytest.fixture
def data(frame, tmp_path):
    frame.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


@pytest.fixture
def model(data, tmp_path):
    run("fit", data, "--target", "kind", "--output", tmp_path / "model", *QUICK)
    return tmp_path / "model"


def test_the_shell_gives_the_librarys_answers(frame, data, model):
    library = upstartnet.UpstartClassifier("sa", prune=False, max_depth=3, random_state=0)
    shares = library.fit(frame.drop(columns="kind"), frame["kind"]).predict_proba(frame)
    answers = predicted(model, data, "--probabilities", "--keep", "ID")
    assert list(answers) == ["id", "prediction", "probability_+", "probability_007"]
    assert answers["id"].tolist() == frame["id"].tolist()
    assert answers["prediction"].tolist() == library.predict(frame).tolist()
    assert answers.iloc[:, 2:].map(float).to_numpy().tolist() == shares.tolist()


def test_fit_says_how_it_read_the_table(frame, tmp_path):
    odd = frame.rename(columns={"town": "[/b]\x1b[2J"}).assign(number=frame["kind"] == "+")
    odd.loc[:1, "size"], odd.loc[5, "kind"] = np.nan, None
    odd.to_csv(path := tmp_path / "odd.csv", index=False)
    fit = "fit", path, "-t", "kind", "-o", tmp_path / "model", *QUICK
    said = " ".join(run(*fit).stderr.split())
    for part in ("119 rows", "Skipped 1 row", "id left out 0 identifier", "size number 2"):
        assert part in said
    assert r"[/b]\x1b[2J category 0 3 levels" in said
    assert said.count("gives the label away") == said.count("--ignore number") == 1
    assert "label away" not in run(*fit, "--ignore", "number").stderr


def test_one_row_gets_the_answer_that_it_has_in_the_whole_file(frame, tmp_path):
    path, model = tmp_path / "german.csv", tmp_path / "model"
    frame.to_csv(path, index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    run("fit", path, "-t", "kind", "-o", model, *QUICK)
    whole = predicted(model, path, "--probabilities")
    header, *lines = path.read_text().splitlines()
    for row in range(12):
        alone = predicted(model, "-", "--probabilities", stdin=f"{header}\n{lines[row]}")
        assert alone.iloc[0].tolist() == whole.iloc[row].tolist()


def test_predict_takes_any_format_order_and_case(frame, data, model, tmp_path):
    expected = predicted(model, data, "--probabilities")
    other = frame.iloc[:, -2:0:-1].rename(columns=str.upper).assign(extra=1)
    other["TOWN"] = other["TOWN"].str.lower()
    (folder := tmp_path / "parts").mkdir()
    other[:50].to_parquet(folder / "1.parquet")
    other[50:90].to_excel(folder / "2.xlsx", index=False)
    other[90:].to_csv(folder / "10.tsv", sep="\t")
    assert predicted(model, folder, "--probabilities").equals(expected)
    packed = gzip.compress(data.read_bytes())
    assert predicted(model, "-", "--probabilities", stdin=packed).equals(expected)


def test_a_headerless_file_may_lack_the_target(frame, data, model, tmp_path):
    path, bare = tmp_path / "bare.csv", tmp_path / "bare"
    moved = frame[["kind", "day", "size", "town", "id"]]
    moved.to_csv(path, header=False, index=False)
    run("fit", path, "--no-header", "-t", "1", "--ignore", "last", "-o", bare, *QUICK)
    expected = predicted(model, data)
    assert predicted(bare, path, "--no-header").equals(expected)
    moved.iloc[:, 1:].to_csv(path, header=False, index=False)
    assert predicted(bare, path, "--no-header").equals(expected)
    assert "--no-header" in run("predict", bare, path, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "yes", "no"), [((), "007", "+"), (("--positive", "+"), "+", "007")]
)
def test_threshold(data, model, flags, yes, no):
    shares = predicted(model, data, "--probabilities")[f"probability_{yes}"].map(float)
    moved = predicted(model, data, "--threshold", shares.max(), *flags)["prediction"]
    assert moved.tolist() == np.where(shares == shares.max(), yes, no).tolist()
    assert set(predicted(model, data, "--threshold", 0, *flags)["prediction"]) == {yes}


def test_weights_and_class_weights_reach_the_model(frame, tmp_path):
    weighted = frame.assign(w=np.arange(120) % 4)
    weighted.to_csv(path := tmp_path / "w.csv", index=False)
    flags = "--weight", "w", "--class-weight", "007=5", "--categorical", "size"
    run("fit", path, "-t", "kind", "-o", tmp_path / "model", *flags, *QUICK)
    typed = frame.assign(size=frame["size"].astype(str))
    library = upstartnet.UpstartClassifier(
        "sa", prune=False, max_depth=3, class_weight={"007": 5, "+": 1}, categorical=["size"]
    ).fit(typed.drop(columns="kind"), frame["kind"], weighted["w"])
    loaded = upstartnet.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(typed), library.predict_proba(typed))


def test_every_estimator_option_is_a_flag():
    chosen = {"unit": "ltu", "prune": False, "max_depth": 2, "min_errors": 3, "max_nodes": 4}
    chosen |= {
        "max_terms": 5,
        "max_effects": 7,
        "tolerance": 0.1,
        "offset": "x",
        "class_weight": "balanced",
    }
    table = SimpleNamespace(
        classes=[0, 1], categorical=["x"], names=["x"], exposure=None, offset="x"
    )
    made = Training(**chosen, seed=6, jobs=2).estimator(table)
    expected = upstartnet.UpstartClassifier(**chosen, categorical=["x"], random_state=6, n_jobs=2)
    assert made.get_params() == expected.get_params()


def test_a_committee(tmp_path):
    result = run("fit", "example:iris", "--networks", 3, "--max-depth", 1, "-o", tmp_path / "model")
    assert "3 networks" in result.stdout
    assert upstartnet.load(tmp_path / "model").max_depth == 1
    assert isinstance(upstartnet.load(tmp_path / "model"), upstartnet.UpstartForestClassifier)
    assert len(predicted(tmp_path / "model", "example:iris")) == 150


def test_evaluate_agrees_with_scikit_learn(frame, data):
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    library = upstartnet.UpstartClassifier("sa", prune=False, max_depth=3)
    folds = StratifiedKFold(4, shuffle=True, random_state=0)
    expected = cross_val_score(library, frame.drop(columns="kind"), frame["kind"], cv=folds)
    evaluate = "evaluate", data, "-t", "kind", "--folds", 4, *QUICK
    found = json.loads(run(*evaluate, "--repeats", 2, "--json").stdout)
    assert (found["rows"], found["tests"]) == (120, 240)
    assert found["fold_accuracies"][:4] == pytest.approx(expected)
    assert found["accuracy"] == pytest.approx(np.mean(found["fold_accuracies"]))
    assert f"{expected.mean():.1%}" in run(*evaluate).stdout


def test_evaluate_a_saved_model(frame, data, model):
    right = predicted(model, data)["prediction"] == frame["kind"]
    frame.assign(kind=[None, *frame["kind"][1:]]).to_csv(data, index=False)
    found = json.loads(run("evaluate", data, "--model", model, "--json").stdout)
    assert (found["rows"], found["accuracy"]) == (119, pytest.approx(right[1:].mean()))


def test_groups_stay_together_and_ordered_folds_look_forward(frame, data, monkeypatch):
    trained, fitted_on = [], validation.fitted_to

    def watched(model, table, rows):
        trained.append(rows)
        return fitted_on(model, table, rows)

    monkeypatch.setattr(validation, "fitted_to", watched)
    run("evaluate", data, "-t", "kind", "--folds", 3, "--group", "town", *QUICK)
    assert [frame["town"].iloc[rows].nunique() for rows in trained] == [2, 2, 2]
    trained.clear()
    result = run("evaluate", data, "-t", "kind", "--folds", 3, "--ordered", "--json", *QUICK)
    assert [rows.tolist() for rows in trained] == [list(range(end)) for end in (30, 60, 90)]
    assert json.loads(result.stdout)["tests"] == 90


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit data.csv -o new", "--target"),
        ("fit data.csv -t knid -o new", "Did you mean 'kind'"),
        ("fit data.csv -t size --task classification -o new", "classifier"),
        ("fit absent.csv -t kind -o new", "absent.csv: No such file"),
        ("fit example:beer -o new", "wine, iris"),
        ("fit data.csv -t kind -o data.csv", "also an input"),
        ("fit data.csv -t kind -o absent/new", "no folder"),
        ("fit data.csv -t kind -o new --weight town", "line 2"),
        ("fit data.csv -t kind -o new --class-weight x=2", "no class 'x'"),
        ("fit data.csv -t kind -o new --encoding klingon", "unknown"),
        ("fit data.csv -t kind -o new --networks 3 --unit sa", "--unit cannot be used"),
        ("predict data.csv data.csv", "data.csv"),
        ("predict model example:iris -o new", "lacks 'day', 'size', 'town'"),
        ("predict model data.csv -o new.json", "choose a .csv"),
        ("predict model data.csv --threshold nan", "from 0 to 1"),
        ("evaluate data.csv -t kind --folds 500", "too many for 120 rows"),
        ("evaluate data.csv --model model --max-depth 2", "--max-depth cannot be used"),
    ],
)
def test_mistakes_get_a_message_and_no_output(model, command, message, monkeypatch):
    monkeypatch.chdir(model.parent)
    result = run(*command.split(), status=1)
    assert message in result.stderr
    assert not result.stdout
    assert sorted(os.listdir()) == ["data.csv", "model"]


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from upstartnet.cli.app import app; app(['fit', '-h'], standalone_mode=False);"
        "print({'numpy', 'pandas', 'numba', 'pyarrow'} & set(sys.modules))"
    )
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--max-terms" in shown.stdout
    assert shown.stdout.endswith("set()\n")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "work", ["time.sleep(600)", "hashlib.pbkdf2_hmac('md5', b'', b'', 2**31-1)"]
)
def test_ctrl_c_stops_even_native_code_and_keeps_the_earlier_model(tmp_path, work):
    (path := tmp_path / "model").write_text("earlier")
    code = (
        "import hashlib, signal, time, upstartnet.cli, upstartnet.cli.fit as fit;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"fit.training_table = lambda *_: (print('working', flush=True), {work});"
        "upstartnet.cli.main()"
    )
    command = [sys.executable, "-c", code, "fit", "example:iris", "-o", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"working\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
        assert b"Traceback" not in process.stderr.read()
    assert path.read_text() == "earlier"


def raw_arguments(entry):
    if entry["target"].startswith("last"):
        return ["--no-header"], ["--target", "last"]
    return [], [] if entry["target"].startswith("first") else ["--target", entry["target"]]


def test_published_files_keep_their_rows(shared_data, tmp_path):
    with (shared_data / "raw" / "manifest.csv").open(encoding="utf-8") as manifest:
        entries = list(csv.DictReader(manifest))
    assert len(entries) == 10
    for entry in entries:
        path, (reading, target) = shared_data / "raw" / entry["file"], raw_arguments(entry)
        fit = "fit", path, *reading, *target, "-o", tmp_path / "model", *QUICK
        run(*fit)
        assert len(predicted(tmp_path / "model", path, *reading)) == int(entry["rows"])
        scored = run("evaluate", path, *reading, "--model", tmp_path / "model", "--json")
        assert json.loads(scored.stdout)["rows"] == int(entry["rows"])


def test_the_row_number_of_glass_is_called_a_leak(shared_data, tmp_path):
    path = shared_data / "paper" / "glass-with-id.csv"
    said = run("fit", path, "-t", "class", "-o", tmp_path / "model", *QUICK).stderr
    assert said.count("gives the label away") == 1
    assert "--ignore id" in said.lower()
    assert "label away" not in run("fit", "example:iris", "-o", tmp_path / "model", *QUICK).stderr
