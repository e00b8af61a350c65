import glob
import importlib.util
import os
import shutil
import subprocess
import tempfile

import psycopg
import pytest
from engines import arrow_of, run_postgres
from support import need_program, unavailable

from upstartnet.export import checking, databases, running, to_c, to_onnx, to_sql
from upstartnet.export.plan import plan_of

TARGETS = ["onnx", "c", "sqlite", "duckdb", "postgres"]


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


@pytest.fixture(scope="session")
def spark():
    if importlib.util.find_spec("pyspark") is None:  # It is too large for the `test` extra.
        unavailable("upstartnet[spark] is not installed")
    need_program("java")
    session = databases.spark_session()
    yield session
    session.stop()


@pytest.fixture(params=TARGETS)
def target(request):
    return request.param


@pytest.fixture
def run_export(request, target):
    """Gives the answers of a model's export, run by the real tool."""

    def run(model, X, table="data", **cut):
        plan = plan_of(model._fitted, **cut)
        if target == "onnx":
            return running.run_onnx(to_onnx(model, **cut).SerializeToString(), plan, X)
        if target == "c":
            need_program("cc")
            return running.run_c(to_c(model, **cut), plan, X, "upstart", "double")
        query = to_sql(model, table, target, **cut)
        if target == "spark":
            request.getfixturevalue("spark")
        if target == "postgres":
            rows = run_postgres(request.getfixturevalue("postgres"), query, table, arrow_of(X))
        else:
            rows = databases.run_query(query, target, table, arrow_of(X))
        return running.answers_of(rows, bool(plan.fitted.scale), plan.n_reasons)

    return run


@pytest.fixture
def assert_agrees(run_export):
    """Checks that a model's export answers as the model does."""

    def check(model, X, table="data", **cut):
        given = run_export(model, X, table, **cut)
        agreement = checking.compare(plan_of(model._fitted, **cut), X, given)
        assert agreement.faulty_rows.tolist() == []
        assert agreement.differences.max() <= 1e-11
        if not cut and not model._fitted.is_regression:
            assert given.predictions == model.predict(X).tolist()
        return given

    return check
