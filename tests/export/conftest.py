import glob
import os
import shutil
import subprocess
import tempfile

import psycopg
import pyarrow as pa
import pytest
from support import need_program

from upstartnet.export import running, to_c, to_onnx, to_sql

TARGETS = ["onnx", "c", "sqlite", "duckdb", "postgres"]
POSTGRES_TYPES = {pa.float64(): "float8", pa.string(): "text", pa.bool_(): "boolean"}


@pytest.fixture(scope="session")
def postgres():
    """A connection to a server of our own, which listens only on a socket in its folder."""
    folders = [*sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ["PATH"]]
    control = need_program("pg_ctl", os.pathsep.join(folders))
    user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    # pytest's own folders are closed to other users, and can be too long for a socket's path.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            command = [control, "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder)

        run("initdb", "-o", "--no-sync --auth=trust --username=tester --encoding=UTF8 --locale=C")
        run("start", "-l", f"{folder}/log", "-o", f"-F -p 5432 -k {folder} -c listen_addresses=")
        try:
            address = {"host": folder, "hostaddr": "", "port": 5432, "dbname": "postgres"}
            with psycopg.connect(**address, user="tester", autocommit=True) as connection:
                connection.execute("SET statement_timeout = '100s'")
                yield connection
        finally:
            run("stop", "-m", "immediate")


def run_postgres(connection, query, name, table):
    columns = (f"{running.quoted(f.name)} {POSTGRES_TYPES[f.type]}" for f in table.schema)
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {running.quoted(name)} ({', '.join(columns)})")
        with cursor.copy(f"COPY {running.quoted(name)} FROM STDIN") as copy:
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                copy.write_row(row)
        return running.answers_of(cursor.execute(query).fetchall())


@pytest.fixture(params=TARGETS)
def target(request):
    return request.param


@pytest.fixture
def assert_agrees(request, target):
    """Checks that a model's export, run by the real tool, answers as the model does."""

    def run(model, raw, table):
        if target == "onnx":
            return running.run_onnx(to_onnx(model).SerializeToString(), raw)
        if target == "c":
            need_program("cc")
            return running.run_c(to_c(model), model._fitted, raw)
        query, rows = to_sql(model, table, target), running.sql_table(model._fitted, raw)
        if target == "postgres":
            return run_postgres(request.getfixturevalue("postgres"), query, table, rows)
        return running.run_sql(query, target, table, rows)

    def check(model, X, table="data"):
        answers = run(model, running.raw_columns(model._fitted.schema, X), table)
        assert answers.labels == model.predict(X).tolist()
        assert abs(answers.probabilities - model.predict_proba(X)).max() <= 1e-12

    return check
