import socket
from contextlib import nullcontext

import dask
import numpy as np
import pytest
from typer.testing import CliRunner

import upstartnet
from upstartnet.cli import cluster
from upstartnet.cli.app import app
from upstartnet.dask import files

QUICK = ("--target", "kind", "--unit", "linear", "--max-depth", "1")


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
    assert ours.classes_.tolist() == plain.classes_.tolist()
    assert ours._fitted.schema == plain._fitted.schema
    assert ours._fitted.table_hash == plain._fitted.table_hash
    assert ours.weights().equals(plain.weights())


def test_parquet_files_on_a_running_cluster(client, frame):
    for number, part in enumerate([frame[:900], frame[:0], frame[900:]]):
        part.to_parquet(f"part{number}.parquet", row_group_size=200)
    where = "--scheduler", client.scheduler.address
    assert_same_as_plain_fit("*.parquet", where, *QUICK, "--weight", "w", "--ignore", "b")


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
