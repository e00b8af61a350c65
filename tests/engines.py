"""Putting a test's rows into a database."""

import pandas as pd
import pyarrow as pa

POSTGRES_TYPES = {
    "double": "float8",
    "float": "real",
    "int64": "bigint",
    "bool": "boolean",
    "timestamp": "timestamp",
    "duration": "interval",
}


def arrow_of(X):
    """The cells as they stand, under the model's names for them."""
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    return pa.Table.from_pandas(frame, preserve_index=False)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def postgres_type(kind):
    if getattr(kind, "tz", None):
        return "timestamptz"
    return POSTGRES_TYPES.get(str(kind).partition("[")[0], "text")


def fill_postgres(connection, name, table, types=None):
    types = types or map(postgres_type, table.schema.types)
    columns = map("{} {}".format, map(quoted, table.column_names), types)
    connection.execute(f"CREATE TABLE {quoted(name)} ({', '.join(columns)})")
    with connection.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
        for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
            copy.write_row(row)


def run_postgres(connection, query, name, table, types=None):
    with connection.transaction(force_rollback=True):
        fill_postgres(connection, name, table, types)
        return connection.execute(query, ()).fetchall()  # With parameters, as pandas runs it.
