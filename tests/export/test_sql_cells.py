"""Whatever column `fit` accepts, loaded as its users load it, the query agrees or raises."""

import csv
import sqlite3
import warnings
from contextlib import closing
from functools import cache
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from engines import arrow_of, fill_postgres, run_postgres
from random_records import model_of, one_node
from shell import predicted, run

import upstartnet
from upstartnet import UpstartRegressor
from upstartnet.export import to_sql
from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.link import Link
from upstartnet.table.column import Column

N_VALUES = 24
NAME = "cell %"


def spelled_columns(rng):
    """Columns of a file: first those that a query must read, then those that it may refuse."""
    numbers = np.sort(rng.choice(np.arange(-9000, 9000), N_VALUES, replace=False))
    moments = pd.Timestamp("2021-04-01") + pd.to_timedelta(numbers * 4001, "s")
    clocks = [f"{'-' * int(n < 0)}{abs(n) // 600:02}:{abs(n) % 60:02}:{n % 59:02}" for n in numbers]
    plain = {
        "numbers": [*map(str, numbers / 7), "NA", "", " 12 ", "1e3", "#DIV/0!"],
        "days": [*moments.strftime("%Y-%m-%d"), ""],
        "local times": moments.strftime("%Y-%m-%d %H:%M:%S"),
        "zoned times": moments.strftime("%Y-%m-%dT%H:%M:%S.25+05:30"),
        "durations": clocks,
        "times of day": moments.strftime("%H:%M"),
        "spellings": [
            "Paris",
            "PARIS",
            "paris\t",
            "Évry",
            "ÉVRY",
            "St  Ives",
            "St Ives.",
            "5%",
            "?",
        ],
        "cases": ["a", "A", "Aa", "AA", "Rome", "ROME", "İzmir", "${x}", "it's\\"],
        "answers": ["Yes", "No"],
        "truths": ["TRUE", "FALSE", ""],
        "codes": ["007", "010", "", "42", "1.50"],
        "long codes": [str(10**17 + k) for k in range(4)],
        "fraction codes": ["0.5", "1.25", "2", "2.75"],
        "day codes": moments.strftime("%Y-%m-%d")[::6],
    }
    forms = "%Y-%m", "%Y/%m/%d", "%d/%m/%Y", "%d-%b-%Y", "%F %I:%M %p", "%F %T EST"
    local = {form: moments.strftime(form) for form in forms} | {
        "dollars": [f"${abs(n) * 3:,}" for n in numbers],
        "percent": [f"{n / 8}%" for n in numbers],
        "decimal commas": [f"{n / 4:,}".translate(str.maketrans(",.", ".,")) for n in numbers],
        "laps": [f"{abs(n) // 900}:{n % 60:02}.4" for n in numbers],
        "minutes": [*(f"{25 + k}:00" for k in range(N_VALUES)), "1:05:00"],
        "units": [f"{n / 10} kg" for n in numbers],
        "twin codes": ["7", "007", "8"],
        "long codes with gaps": [*plain["long codes"], ""],
        "slashed codes": ["25/01/2020", "26/01/2020", "03/02/2020"],
    }
    return plain, local


def typed_columns(rng):
    numbers = np.sort(rng.choice(900, N_VALUES, replace=False))
    moments = pd.Timestamp("2021-04-01") + pd.to_timedelta(numbers * 40_001, "s")
    return {
        "doubles": numbers / 7,
        "moments": moments,
        "instants": moments.tz_localize("UTC"),
        "moment codes": moments.normalize()[::6],
        "number codes": [0.1, 0.6, 7.0, np.nan],
        "booleans": [True, False],
        "padded": ["a", "a ", " b", "B", "NA", "1", "1.0", None],
    }


class Case(NamedTuple):
    kind: str
    model: UpstartRegressor
    expected: np.ndarray
    source: object  # A CSV file's path, or a frame.
    must_agree: bool = True


def rows_of(values, rng):
    """Each value often enough to be learned, and a target that tells them apart."""
    places = rng.permutation(np.arange(12 * len(values)) % len(values))
    return pd.Series(values)[places].reset_index(drop=True), places + rng.normal(size=len(places))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    rng, folder, cases = np.random.default_rng(0), tmp_path_factory.mktemp("cells"), []
    plain, local = spelled_columns(rng)
    for number, (kind, values) in enumerate((plain | local).items()):
        data, model = folder / f"{number}.csv", folder / f"{number}.upstart"
        cells, y = rows_of(values, rng)
        pd.DataFrame({NAME: cells, "y": y}).to_csv(data, index=False)
        flags = ["--categorical", NAME] * ("codes" in kind)
        run("fit", data, "--target", "y", "--max-depth", 0, *flags, "--output", model)
        expected = predicted(model, data).prediction.to_numpy(float)
        assert expected.std() > 0.1, kind
        cases.append(Case(kind, upstartnet.load(model), expected, data, kind in plain))
    return cases


@cache
def frames():
    rng, cases = np.random.default_rng(1), []
    columns = typed_columns(rng) | {"timedeltas": pd.to_timedelta(np.arange(-9, 15) * 9000, "s")}
    for kind, values in columns.items():
        cells, y = rows_of(values, rng)
        X = cells.to_frame(NAME)
        if kind == "timedeltas":
            X = X.astype("m8[ms]")
        model = UpstartRegressor(max_depth=0, categorical=[NAME] * ("codes" in kind)).fit(X, y)
        cases.append(Case(kind, model, model.predict(X), X, kind != "timedeltas"))
    return cases


def assert_agrees_or_raises(cases, dialect, answer, errors):
    for case in cases:
        try:
            given = [row[0] for row in answer(to_sql(case.model, "data", dialect), case.source)]
        except errors as error:
            refusal = str(error)
        else:
            np.testing.assert_allclose(given, case.expected, 1e-9, 1e-9, err_msg=case.kind)
            continue
        assert not case.must_agree, f"{case.kind}: {refusal}"
        assert f"Column {NAME} must hold" in refusal, case.kind


def as_text(path):
    with open(path, newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    return pd.DataFrame(rows, columns=names)


@pytest.mark.parametrize("load", [pd.read_csv, as_text])
def test_sqlite(files, load):
    def answer(query, source):
        frame = source if isinstance(source, pd.DataFrame) else load(source)
        is_text = pd.api.types.infer_dtype(frame[NAME]) == "string"
        with closing(sqlite3.connect(":memory:")) as database:
            with warnings.catch_warnings(action="ignore"):  # That it stores timedeltas as integers.
                frame.to_sql(
                    "data", database, dtype={NAME: "TEXT COLLATE NOCASE"} if is_text else None
                )
            return database.execute(query).fetchall()

    assert_agrees_or_raises(files + frames(), "sqlite", answer, sqlite3.Error)


@pytest.mark.parametrize("all_varchar", [False, True])
def test_duckdb(files, all_varchar):
    def answer(query, source):
        is_frame = isinstance(source, pd.DataFrame)
        rows = database.from_df(source) if is_frame else database.read_csv(source, **options)
        rows.create_view("data")
        return database.execute(query).fetchall()

    options = {"header": True, "all_varchar": all_varchar}
    with duckdb.connect() as database:
        database.execute("SET TimeZone = 'America/New_York'; SET default_collation = 'nocase'")
        assert_agrees_or_raises(files + frames(), "duckdb", answer, duckdb.Error)


def test_postgres(files, postgres):
    def answer(query, source):
        assert "%" not in query
        rows = source if isinstance(source, pd.DataFrame) else as_text(source)
        return run_postgres(postgres, query, "data", arrow_of(rows))

    with postgres.transaction(force_rollback=True):
        postgres.execute("SET TIME ZONE 'America/New_York'")
        assert_agrees_or_raises(files + frames(), "postgres", answer, psycopg.Error)


@pytest.mark.parametrize(
    ("kind", "values"), [("char(5)", ["a", "bb", "ccc"]), ("real", np.arange(1, 25) / 10)]
)
def test_postgres_agrees_with_what_a_client_reads(postgres, kind, values):
    cells, y = rows_of(values, np.random.default_rng(2))
    with postgres.transaction(force_rollback=True):
        fill_postgres(postgres, "data", arrow_of(cells.to_frame("x")), [kind])
        X = pd.DataFrame(postgres.execute("SELECT x FROM data").fetchall(), columns=["x"])
        model = UpstartRegressor(max_depth=0).fit(X, y)
        given = [row[0] for row in postgres.execute(to_sql(model, "data", "postgres"))]
    np.testing.assert_allclose(given, model.predict(X), 1e-12)


def test_spark(files, spark):
    from pyspark.errors import PySparkException

    def answer(query, path):
        rows = spark.read.csv(str(path), header=True, inferSchema=True, escape='"')
        rows.createOrReplaceTempView("data")
        return spark.sql(query).collect()

    kinds = "local times", "zoned times", "cases", "codes", "dollars"
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    cases = [case for case in files if case.kind in kinds]
    assert_agrees_or_raises(cases, "spark", answer, PySparkException)
    data = cases[0].source
    done = run(
        "export", data.with_suffix(".upstart"), "--to=sql", "--dialect=spark", "--check", data
    )
    assert "loaded with Spark's read.csv" in done.stderr
    assert spark.conf.get("spark.sql.session.timeZone") == "America/New_York"


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgres"])
def test_a_date_may_be_a_spreadsheets_count_of_days(assert_agrees):
    days, y = rows_of(44_000.25 + 9 * np.arange(N_VALUES), np.random.default_rng(4))
    model = UpstartRegressor().fit(days.to_frame("date"), y)
    assert model._fitted.schema.columns[0].holds == "serials"
    assert_agrees(model, days.to_frame("date"))
    assert_agrees(model, pd.DataFrame({"date": ["2020-08-01", None]}))


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgres"])
@pytest.mark.parametrize(("level", "cells"), [("Yes", [True, False]), ("02.50", [2.5, 1.25])])
def test_a_retyped_cell_of_a_level_that_was_not_kept_is_unseen(run_export, level, cells):
    effect = Effect((Axis(Quantity(0), np.zeros(1), np.zeros(1)),), np.array([[5.0], [7], [9]]))
    model = model_of([one_node([effect], Link("identity"))], 0, [Column("x", "category", (level,))])
    assert run_export(model, pd.DataFrame({"x": [*cells, None]})).predictions == [7, 5, 9]


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgres"])
def test_spellings_that_training_lacked_are_read_as_by_predict(run_export, files, tmp_path):
    case = next(case for case in files if case.kind == "spellings")
    X = pd.DataFrame({NAME: ["pARIS.", " évry", "ST IVES", "st  ives.", "Leeds", "#REF!"]})
    X.to_csv(tmp_path / "new.csv", index=False)
    expected = predicted(case.source.with_suffix(".upstart"), tmp_path / "new.csv").prediction
    assert run_export(case.model, X).predictions == pytest.approx(expected.to_numpy(float))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_check_runs_on_the_cells_that_the_file_has(tmp_path, suffix):
    def check(values):
        cells, y = rows_of(values, np.random.default_rng(3))
        data, model = tmp_path / f"data.{suffix}", tmp_path / "model.upstart"
        write = pd.DataFrame.to_excel if suffix == "xlsx" else pd.DataFrame.to_parquet
        write(pd.DataFrame({"x": cells, "y": y}), data, index=False)
        run("fit", data, "--target", "y", "--output", model)
        return "export", model, "--to", "sql", "--check", data

    assert "agrees" in run(*check(["a ", "b ", "Leeds", "LEEDS", "NA"])).stdout
    refused = run(*check([f"${k}" for k in range(N_VALUES)]), status=1)
    assert "Column x must hold a plain number, but has: $" in " ".join(refused.stderr.split())
