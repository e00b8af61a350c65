"""Loading a table into a local SQL engine as its users would, and running a query there."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.extras import require

# Where each dialect's query can be run here. The warehouses' are first translated.
ENGINES = {
    "sqlite": "sqlite",
    "duckdb": "duckdb",
    "spark": "spark",
    "snowflake": "duckdb",
    "bigquery": "duckdb",
}
_SPARK_SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.files.maxPartitionBytes": "1t",  # One part, so that rows keep their order.
}


class DataFile(NamedTuple):
    """A Parquet file, or with a `separator` delimited text under one row of names."""

    path: str
    separator: str = ""
    decimal: str = "."
    encoding: str = "utf-8"


def spark_session() -> Any:
    builder = require("pyspark.sql", "spark").SparkSession.builder
    folder = Path(tempfile.gettempdir(), f"upstartnet-spark-{os.getpid()}")
    return builder.config(
        map=_SPARK_SETTINGS | {"spark.sql.warehouse.dir": str(folder)}
    ).getOrCreate()


@contextmanager
def _failing_as(problem: str, engine: str) -> Iterator[None]:
    """Turn an engine's own errors into ours."""
    kinds: tuple[type[Exception], ...] = (sqlite3.Error, pd.errors.DatabaseError, ValueError)
    if engine == "duckdb":
        kinds = (require("duckdb", "sql").Error,)
    elif engine == "spark":
        errors = require("pyspark.errors", "spark")
        kinds = errors.PySparkException, require("py4j.protocol", "spark").Py4JError
    try:
        yield
    except kinds as error:
        raise InputError(f"{engine} could not {problem}: {str(error)[:500]}") from error


def load(file: DataFile, engine: str) -> tuple[pa.Table, str]:
    """The table in the types that the engine's usual loader guesses, and that loader's name."""
    path, separator, decimal, encoding = file
    with _failing_as("load the file", engine):
        if engine == "sqlite":
            options = {"low_memory": False, "float_precision": "round_trip", "encoding": encoding}
            options |= {"keep_default_na": False, "na_values": [""]}  # NA may be a level.
            if separator:
                frame = pd.read_csv(path, sep=separator, decimal=decimal, **options)
            else:
                frame = pd.read_parquet(path)
            return pa.Table.from_pandas(frame), "pandas and to_sql"
        if engine == "spark":
            reader, options = spark_session().read, {"header": True, "inferSchema": True}
            if not separator:
                return reader.parquet(path).toArrow(), "Spark's read.parquet"
            frame = reader.csv(path, sep=separator, encoding=encoding, escape='"', **options)
            return frame.toArrow(), "Spark's read.csv"
        with closing(require("duckdb", "sql").connect()) as database:
            if not separator:
                return pa.table(database.read_parquet(path)), "DuckDB's read_parquet"
            options = {"header": True, "sample_size": -1, "encoding": encoding}
            relation = database.read_csv(path, sep=separator, decimal=decimal, **options)
            return pa.table(relation), "DuckDB's read_csv"


def run_query(query: str, dialect: str, name: str, table: pa.Table) -> list[tuple]:
    """The rows that a query gives on `table` under `name`, in the table's order."""
    engine = ENGINES[dialect]
    if engine != dialect:
        query = require("sqlglot", "sql").transpile(query, dialect, engine, comments=False)[0]
    with _failing_as("run the query", engine):
        if engine == "spark":
            session = spark_session()
            view = "`" + name.replace("`", "``") + "`"
            # Or a time without a zone would be taken to be in that of the session.
            types = require("pyspark.sql.pandas.types", "spark")
            schema = types.from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
            session.createDataFrame(table, schema).createOrReplaceTempView(view)
            return [tuple(row) for row in session.sql(query).collect()]
        module = sqlite3 if engine == "sqlite" else require("duckdb", "sql")
        with closing(module.connect(":memory:")) as database:
            if engine == "sqlite":
                table.to_pandas(ignore_metadata=True).to_sql(name, database, index=False)
            else:
                database.execute("SET threads = 1")  # Each thread would take buffers of its own.
                database.register(name, table)
            return list(database.execute(query).fetchall())
