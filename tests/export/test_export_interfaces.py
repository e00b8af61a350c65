"""What is particular to each target, and the command."""

import sqlite3
import subprocess
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from shell import run
from sklearn.tree import DecisionTreeClassifier
from support import need_program
from typer.testing import CliRunner

from upstartnet import UpstartClassifier, export
from upstartnet.cli.app import app
from upstartnet.errors import InputError
from upstartnet.export import running, to_c, to_onnx, to_sql


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"same": 1, "age": rng.normal(size=200), "job": rng.choice([*"abc"], 200)})
    return X, pd.Series(np.where(X.age + (X.job == "a") > 0.5, "yes", "no"), name="buys")


@pytest.fixture(scope="module")
def model(table):
    return UpstartClassifier("ltu", prune=False).fit(*table)


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    """A dialect, and a connection to its engine in a time zone other than UTC."""
    if request.param == "postgres":
        connection = request.getfixturevalue("postgres")
        with connection.transaction(force_rollback=True):
            connection.execute("SET TIME ZONE 'Asia/Tokyo'")
            yield request.param, connection
        return
    connection = (sqlite3 if request.param == "sqlite" else duckdb).connect(":memory:")
    if request.param == "duckdb":
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
    yield request.param, connection
    connection.close()


def test_sql_keeps_columns_and_reads_nan_as_a_gap(model, database):
    dialect, connection = database
    connection.execute('CREATE TABLE people ("my id" INTEGER, age FLOAT8, job TEXT)')
    connection.execute("INSERT INTO people VALUES (7, 'NaN', 'b'), (3, 2, NULL), (5, NULL, 'z')")
    cursor = connection.execute(to_sql(model, "people", dialect, keep=["my id", "job"]))
    given = pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])
    X = pd.DataFrame({"age": [np.nan, 2, np.nan], "job": ["b", None, "z"]})
    assert list(given) == ["my id", "job", "prediction", "probability_no", "probability_yes"]
    assert given["my id"].tolist() == [7, 3, 5]
    np.testing.assert_allclose(given.iloc[:, 3:], model.predict_proba(X), atol=1e-12)


def test_sql_fails_on_a_missing_column(model, database):
    dialect, connection = database
    connection.execute("CREATE TABLE people (job TEXT)")
    with pytest.raises(Exception, match="age"):
        connection.execute(to_sql(model, "people", dialect))


def test_duckdb_scores_a_csv_file_in_which_it_sees_booleans(tmp_path):
    X = pd.DataFrame({"married": ["Yes", "No", "No", None] * 10})
    model = UpstartClassifier("ltu", prune=False).fit(X, X.married == "Yes")
    X.assign(n=1).to_csv(tmp_path / "people.csv", index=False)
    with duckdb.connect() as connection:
        people = connection.read_csv(str(tmp_path / "people.csv"))
        assert people.types[0] == "BOOLEAN"
        people.create("people")
        given = running.answers_of(connection.execute(to_sql(model, "people", "duckdb")).fetchall())
    assert given.predictions == [True, False, False, False] * 10


@pytest.mark.parametrize("kind", ["TEXT", "TIMESTAMP", "TIMESTAMPTZ", "DATE"])
def test_sql_reads_dates_as_utc(database, kind):
    dialect, connection = database
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(-50, 50), unit="h")
    model = UpstartClassifier("linear").fit(pd.DataFrame({"t": times}), np.arange(100) > 49)
    zoned = ["2024-03-01T03:00:00.999999+02:00", "2024-02-29 23:30:00Z"]
    plain = ["2024-03-01", "2024-03-01 00:20:00.25"]
    cells = {"TEXT": zoned + plain, "TIMESTAMP": plain, "TIMESTAMPTZ": zoned, "DATE": plain[:1]}
    connection.execute(f"CREATE TABLE events (t {kind})")
    connection.execute("INSERT INTO events VALUES " + ", ".join(f"('{c}')" for c in cells[kind]))
    given = running.answers_of(connection.execute(to_sql(model, "events", dialect)).fetchall())
    expected = model.predict_proba(pd.DataFrame({"t": cells[kind]}))
    assert expected.min() > 0.01
    assert abs(given.probabilities - expected).max() < 1e-13


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("t", "oracle"), "sqlite, duckdb, postgres"),
        (("", "sqlite"), "cannot be a name"),
        (("t" * 64, "postgres"), "63 bytes"),
        (("t", "duckdb", ["Prediction"]), "one name"),
    ],
)
def test_sql_refuses_names_that_it_cannot_write(model, arguments, message):
    with pytest.raises(InputError, match=message):
        to_sql(model, *arguments)


@pytest.mark.parametrize("n_rows", [0, 1, 10_001])
def test_onnx_is_valid_and_scores_batches_of_any_size(model, table, n_rows):
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    inputs = [(given.name, given.type, given.shape) for given in session.get_inputs()]
    assert inputs == [("age", "tensor(double)", ["N", 1]), ("job", "tensor(string)", ["N", 1])]
    rows = np.arange(n_rows) % 200
    feed = {name: table[0][[name]].to_numpy()[rows] for name in ("age", "job")}
    labels, probabilities = session.run(["label", "probabilities"], feed)
    assert labels.tolist() == model.predict(table[0])[rows].tolist()
    np.testing.assert_array_equal(probabilities, model.predict_proba(table[0])[rows])


def test_two_c_models_share_a_program(model, tmp_path):
    need_program("cc")
    main = """int main(void) {
        const double row[ONE_N_COLUMNS] = {0, 3, one_level(2, "a")};
        return one_predict(row, 0) + 2 * (two_classes[two_predict(row, 0)][0] == 'y');
    }\n"""
    program = running.compile_c(to_c(model, "one") + to_c(model, "two_") + main, tmp_path)
    assert subprocess.run(program).returncode == 3


def test_c_refuses_a_bad_prefix_and_fast_math(model, tmp_path):
    need_program("cc")
    with pytest.raises(InputError, match="not a C name"):
        to_c(model, "my model")
    with pytest.raises(InputError, match="without -ffast-math"):
        running.compile_c(to_c(model), tmp_path, "-c", "-ffast-math")


def test_wrapped_nodes_are_refused(table):
    with pytest.raises(InputError, match="cannot be exported"):
        to_c(UpstartClassifier(DecisionTreeClassifier(max_depth=2)).fit(*table))


@pytest.fixture
def command(model, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    pd.concat(table, axis=1).to_csv("data.csv", index=False)
    return lambda line: CliRunner().invoke(app, ["export", "model", *line.split()])


@pytest.mark.parametrize(
    "options", ["onnx", "c --prefix mine", "sql --keep same,AGE", "sql --dialect duckdb --table t"]
)
def test_command_checks_and_writes(command, tmp_path, options):
    need_program("cc")
    done = command(f"--to {options} --check data.csv --output out")
    assert "agrees with the model on 200 rows" in done.stdout
    assert (tmp_path / "out").read_bytes() == command(f"--to {options}").stdout_bytes


def test_command_answers_as_predict_does_with_a_threshold(command, table):
    query = command("--to sql --threshold 0.9 --positive no").stdout
    with closing(sqlite3.connect(":memory:")) as database:
        table[0].to_sql("data", database)
        given = [row[0] for row in database.execute(query)]
    predicted = run("predict", "model", "data.csv", "--threshold", "0.9", "--positive", "no")
    assert given == predicted.stdout.split()[1:]


def test_command_reports_on_single_precision(command):
    need_program("cc")
    done = command("--to c --precision float --check data.csv")
    assert "the same labels on 100% of rows, and probabilities within" in done.stdout
    assert "bytes, and the stack about" in done.stderr


def test_command_keeps_a_list_of_columns(command):
    listed = command("--to sql --keep same,age --keep job").stdout
    assert 't."same"' in listed
    assert listed == command("--to sql --keep same --keep age --keep job").stdout


@pytest.mark.parametrize(
    ("cell", "fitting", "to", "warning"),
    [
        ("{}", "--missing=-999,unknown", "onnx", "reads '-999', 'unknown' as a gap"),
        ("{}", "--missing=-999", "c", "reads '-999' as a gap"),
        ("{}", "--missing=-999", "sql", None),
        ("{}/01/2020", "--seed=0", "c", None),
    ],
)
def test_command_warns_of_cells_that_only_the_model_reads(tmp_path, cell, fitting, to, warning):
    data, model = tmp_path / "data.csv", tmp_path / "model.upstart"
    data.write_text("x;y\n" + "".join(f"{cell.format(n)};{n > 15}\n" for n in range(1, 31)) * 2)
    run("fit", data, "--target", "y", "--unit", "ltu", fitting, "--output", model)
    said = run("export", model, "--to", to).stderr
    assert warning in said if warning else "Warning" not in said


def test_command_reports_a_disagreement(command, table, tmp_path, monkeypatch):
    other = UpstartClassifier("sa", max_depth=0).fit(*table)
    monkeypatch.setattr(export, "to_onnx", lambda *_, **__: to_onnx(other))
    done = command("--to onnx --check data.csv --output out")
    assert done.exit_code == 1
    assert "disagrees" in done.stderr
    assert "Row 1:" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--to c --table t", "is for --to sql"),
        ("--to sql --dialect postgres --check data.csv", "embedded"),
        ("--to sql --table sqlite_t --check data.csv", "sqlite could not run"),
        ("--to c --positive no", "Give a threshold"),
        ("--to c --threshold 2", "from 0 to 1"),
        ("--to c --output model", "model"),
    ],
)
def test_command_refuses(command, line, message):
    done = command(line)
    assert done.exit_code == 1
    assert message in done.stderr
