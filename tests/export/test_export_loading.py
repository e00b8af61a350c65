"""A query on tables as people load them, and what each dialect allows."""

import re
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from shell import run
from sqlglot import exp

import upstartnet
from upstartnet.errors import InputError
from upstartnet.export import running, to_sql

CELLS = {
    "flag": ["True", "False"],
    "flag with gaps": ["TRUE", "FALSE", ""],
    "answer": ["Yes", "No"],
    "amount": ["1.5", "20", " ", "#DIV/0!", "3e1", "7"],
    "code": ["007", "010", "", "042"],
    "job": ["clerk", " cook ", "NA", "#REF!", "it's"],
    "day": ["2024-01-05", "2024-03-01", "2023-07-09", ""],
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A CSV file, and a model that reads each of its columns."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("loading")
    frame = pd.DataFrame({name: rng.choice(cells, 300) for name, cells in CELLS.items()})
    data, model = folder / "data.csv", folder / "model.upstart"
    frame.assign(y=rng.choice(["a", "b"], 300)).to_csv(data, index=False)
    options = [
        "--target",
        "y",
        "--unit",
        "ltu",
        "--no-prune",
        "--max-depth",
        "1",
        "--categorical",
        "code",
    ]
    run("fit", data, *options, "--output", model)
    return data, model


@pytest.mark.parametrize(("dialect", "loader"), [("sqlite", "to_sql"), ("duckdb", "read_csv")])
def test_check_loads_the_file_as_the_engines_users_do(files, dialect, loader):
    done = run("export", files[1], "--to", "sql", "--dialect", dialect, "--check", files[0])
    assert re.search(f"loaded with .*{loader}", done.stderr)
    assert "agrees with the model on 300 rows" in done.stdout


@pytest.mark.parametrize(
    "types", ["text " * 7, "boolean boolean boolean text integer varchar date"]
)
def test_postgres_copy(files, postgres, types):
    data, model = files[0], upstartnet.load(files[1])
    columns = ", ".join(f'"{name}" {kind}' for name, kind in zip(CELLS, types.split(), strict=True))
    with postgres.transaction(force_rollback=True), postgres.cursor() as cursor:
        cursor.execute(f"CREATE SCHEMA sales; CREATE TABLE sales.data ({columns}, y text)")
        with cursor.copy("COPY sales.data FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(data.read_bytes())
        rows = cursor.execute(to_sql(model, "data", "postgres", schema="sales")).fetchall()
    expected = [line.split(",")[0] for line in run("predict", files[1], data).stdout.split()[1:]]
    assert running.answers_of(rows).predictions == expected


def test_a_dot_is_part_of_a_tables_name(files):
    model = upstartnet.load(files[1])
    with duckdb.connect() as database:
        database.execute("CREATE SCHEMA s")
        database.execute("""CREATE TABLE s."a.b" AS FROM read_csv(?)""", [str(files[0])])
        assert len(database.execute(to_sql(model, "a.b", "duckdb", schema="s")).fetchall()) == 300


def test_sqlite_reads_every_spelling_of_an_offset():
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(-50, 50), unit="h")
    model = upstartnet.UpstartClassifier("linear")
    model.fit(pd.DataFrame({"t": times}), np.arange(100) > 49)
    clocks = ["02:00:00+02", "02:00:00+0200", "02:00+02:00", "05:30:00.0 +0530", "00:00:00 UTC"]
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame({"t": [f"2024-03-01 {clock}" for clock in clocks]}).to_sql("data", database)
        given = running.answers_of(database.execute(to_sql(model, "data", "sqlite")).fetchall())
    expected = model.predict_proba(pd.DataFrame({"t": [times[50]] * len(clocks)}))
    np.testing.assert_allclose(given.probabilities, expected, atol=1e-13)


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery"])
def test_a_warehouse_gets_only_functions_that_it_has(files, dialect):
    query = to_sql(upstartnet.load(files[1]), "t", dialect, schema="shop.sales")
    parsed = sqlglot.parse_one(query, dialect)
    assert {f.name.lower() for f in parsed.find_all(exp.Anonymous)} <= {
        "error"
    }  # sqlglot lacks it.
    assert ("shop", "sales", "t") in {(t.catalog, t.db, t.name) for t in parsed.find_all(exp.Table)}


def test_bigquery_refuses_a_name_that_it_cannot_hold(files):
    with pytest.raises(InputError, match=r"BigQuery cannot have '\.'"):
        to_sql(upstartnet.load(files[1]), "t", "bigquery", keep=["a.b"])
