import signal
import socket
from contextlib import nullcontext

import dask
import numpy as np
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import upstartnet
from upstartnet.cli import cluster
from upstartnet.cli.app import app
from upstartnet.dask import files

QUICK = ("--target", "kind", "--unit", "linear", "--max-depth", "0")


@pytest.fixture(autouse=True)
def shared_cluster(client, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "local_client", lambda _: nullcontext(client))
    monkeypatch.setattr(files, "PIECE_CELLS", 2000)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame(make_frame):
    frame = make_frame(1500).sort_values("kind", ignore_index=True)
    frame.loc[[700, 1400], "kind"] = None
    frame.loc[1200, ["town", "kind"]] = " OSLO", "Right"
    days = np.datetime64("2024-01-01") + np.arange(1500) * 7 % 90
    return frame.assign(w=1 + frame.index % 2, day=[f"{d:%d/%m/%Y}" for d in days.tolist()])


def fit(data, *flags, status=0):
    arguments = ["fit", data, "-o", "m.upstart", *flags]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output, None if status else upstartnet.load("m.upstart")


def assert_same_as_plain_fit(data, where, *flags):
    output, ours = fit(data, *flags, *where)
    _, plain = fit(data, *flags)
    assert "Skipped 2 rows with no label" in output
    assert ours._fitted.classes.tolist() == plain._fitted.classes.tolist()
    assert ours._fitted.schema == plain._fitted.schema
    assert ours._fitted.table_hash == plain._fitted.table_hash
    assert ours.weights().equals(plain.weights())


def test_parquet_files_on_a_running_cluster(client, frame):
    for number, part in enumerate([frame[:900], frame[:0], frame[900:]]):
        part.to_parquet(f"part{number}.parquet", row_group_size=200)
    where = "--scheduler", client.scheduler.address
    assert_same_as_plain_fit("*.parquet", where, *QUICK, "--weight", "w", "--ignore", "b")


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_regression(client, frame, suffix):
    frame = frame.assign(kind=(frame.a + frame.b**2).where(frame.kind.notna()))
    frame["shop"] = frame.index % 40
    for number, part in enumerate([frame[:900], frame[900:]]):
        getattr(part, f"to_{suffix}")(f"part{number}.{suffix}", index=False)
    where = ["--dask"] if suffix == "csv" else ["--scheduler", client.scheduler.address]
    assert_same_as_plain_fit("part*", where, *QUICK, "--group", "shop")
    assert type(upstartnet.load("m.upstart")) is upstartnet.UpstartRegressor


def test_folders_that_stand_for_the_target(frame):
    frame = frame.assign(
        kind=frame.kind.map({"high": "1", "left": "2", "right": "3", "Right": "3"})
    )
    frame.to_parquet("table", partition_cols=["kind"])
    assert_same_as_plain_fit("table", ["--dask"], *QUICK, "--class-weight", "2=3")


@pytest.mark.parametrize(
    ("layout", "flags"),
    [
        ({"sep": ";", "decimal": ","}, ("--categorical", "w")),
        ({"header": False}, ("--no-header", "--target", "5", "--weight", "6")),
    ],
)
def test_text_files(frame, tmp_path, layout, flags):
    for number, part in enumerate([frame[:600], frame[600:]]):
        part.to_csv(tmp_path / f"part{number}.csv", index=False, **layout)
    assert_same_as_plain_fit("*.csv", ["--dask"], *QUICK, *flags)


def test_a_short_first_file_does_not_settle_the_kinds_alone(frame):
    frame[:5].assign(town=None).to_csv("part0.csv", index=False)
    frame[5:].iloc[:, ::-1].to_csv("part1.csv", index=False)
    assert_same_as_plain_fit("*.csv", ["--dask"], *QUICK)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_later_files_follow_the_types_that_the_first_declares(frame, suffix):
    frame = frame.assign(flag=frame.a > 0, code=np.where(frame.b > 0, "007", "010"))
    frame.loc[1000:, "code"] = "011"
    declared = frame.astype({"code": "category"})
    declared.to_parquet("whole.parquet")
    declared[:600].to_parquet("part0.parquet")
    later = frame[600:].astype({"flag": int})
    getattr(later, f"to_{suffix}")(f"part1.{suffix}", index=False)
    ours, whole = fit("part*", *QUICK, "--dask")[1], fit("whole.parquet", *QUICK)[1]
    assert ours._fitted.schema == whole._fitted.schema
    assert ours._fitted.table_hash == whole._fitted.table_hash
    later.assign(flag=2).to_parquet("part2.parquet")
    assert "part2.parquet, row 1: column 'flag'" in fit("part*", *QUICK, "--dask", status=1)[0]


def test_true_and_false_labels_that_a_later_file_spells_out(frame):
    frame = frame.assign(kind=frame.a > 0)
    frame[:600].to_parquet("part0.parquet")
    frame[600:].astype({"kind": str}).to_parquet("part1.parquet")
    _, model = fit("*.parquet", *QUICK, "--dask")
    assert model.classes_.tolist() == ["False", "True"]


def test_a_glob_takes_the_folders_that_are_named_as_tables(frame, tmp_path):
    for folder in ("data/b.parquet", "data/old"):
        (tmp_path / folder).mkdir(parents=True)
        frame[600:].to_parquet(f"{folder}/part0.parquet")
    frame[:600].to_parquet("data/a.parquet")
    (tmp_path / "data/_SUCCESS").touch()
    assert "Training on 1,498 rows" in fit("data/*", *QUICK, "--dask")[0]


def test_refusals(client, frame):
    frame.to_csv("a.csv", index=False)
    frame.assign(a="many").to_csv("b.csv", index=False)
    frame.to_parquet("a.parquet")
    frame.drop(columns="b").to_parquet("b.parquet")
    for message, (data, *flags) in {
        "in sequence": ("a.csv", "--dask", "--unit", "ltu"),
        "--networks cannot be used": ("a.csv", "--dask", "--networks", "3"),
        "must be Parquet": ("a.csv", "--scheduler", client.scheduler.address),
        "b.csv, line 2: column 'a' has 'many'": ("*.csv", "--dask"),
        "only one of them has 'b'": ("*.parquet", "--dask"),
    }.items():
        assert message in fit(data, "--target", "kind", *flags, status=1)[0]


def test_an_address_where_no_scheduler_listens(frame):
    frame.to_parquet("a.parquet")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        output, _ = fit("a.parquet", *QUICK, "--scheduler", address, status=1)
    assert "Give the address of a running" in output


@pytest.mark.parametrize(("later", "status"), [(["7", None], 0), (["007", "8"], 1), ([7.5, 8], 1)])
def test_a_kept_column_is_not_changed_to_suit_the_first_file(frame, later, status):
    frame[:2].assign(code=[1, 2]).to_parquet("part0.parquet")
    frame[:2].assign(code=later).to_parquet("part1.parquet")
    model = upstartnet.UpstartClassifier("linear", max_depth=0).fit(frame[["a"]], frame.b > 0)
    model.save("m.upstart")
    command = ["predict", "m.upstart", "part*", "--keep", "code", "-o", "out.parquet"]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == status
    if status:
        assert "column 'code' holds int64 in one file" in result.output
    else:
        assert pq.read_table("out.parquet")["code"].to_pylist() == [1, 2, 7, None]


def test_workers_leave_ctrl_c_to_their_parent(client):
    assert set(client.run(signal.getsignal, signal.SIGINT).values()) == {signal.SIG_IGN}
