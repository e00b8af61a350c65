"""The same cells give the same numbers from a file, a frame and partitions."""

import operator
import tracemalloc
from datetime import time, timedelta
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from upstartnet.dask.survey import survey
from upstartnet.errors import InputError
from upstartnet.files.following import read_features
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles
from upstartnet.model_file.migrate import _schema
from upstartnet.model_file.records import RecordReader, RecordWriter
from upstartnet.table.inference import fit_schema
from upstartnet.table.schema import Column, Schema
from upstartnet.table.sources import as_table
from upstartnet.table.text import ReadingNote

NAN, HOUR, JULY = np.nan, 3600, pd.Timestamp("2021-07-01").timestamp()


def schema_of(X, categorical=None):
    return fit_schema(as_table(X, for_fitting=True), np.ones(len(X)), categorical)


def encoded(schema, cells, dtype=None):
    """The same in a few rows as in many, which take different paths."""
    few, many = (pd.DataFrame({"c": pd.array(cells * n, dtype or object)}) for n in (1, 10))
    assert_array_equal(np.tile(schema.encode(few), (10, 1)), schema.encode(many))
    return schema.encode(few)[:, 0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["$1,200", "$85", "NA"], [1200, 85, NAN]),
        (["($103.50)", "$1,092.00", "#DIV/0!"], [-103.5, 1092, NAN]),
        (["4,5", "1.234", "1.234,5"], [4.5, 1234, 1234.5]),
        (["45%", "1.5 %", "#CALC!"], [0.45, 0.015, NAN]),
        (["05:30:00", "9:30", "26:00:30"], [5.5 * HOUR, 9.5 * HOUR, 26 * HOUR + 30]),
        (["12:15 AM", "3:30 p.m.", "3:30 PM GMT+8"], [HOUR / 4, 15.5 * HOUR, 7.5 * HOUR]),
        (["1 day, 2:00:00", "-1 days +23:00:00", "-0:30"], [26 * HOUR, -HOUR, -HOUR / 2]),
        (["1:23.4", "0:59.9", "1:00:00.5"], [83.4, 59.9, HOUR + 0.5]),
        (["2021-07", "2021-08", "?"], [JULY, JULY + 31 * 24 * HOUR, NAN]),
        (["01JUL2021:09:30:00", "1 July 2021 3:30 PM EST"], JULY + np.array([9.5, 20.5]) * HOUR),
    ],
)
def test_text_is_read_alike_by_every_route(tmp_path, texts, values):
    frame, y = pd.DataFrame({"c": texts * 4}), np.arange(4 * len(texts)) % 2
    frame.assign(y=y).to_csv(path := tmp_path / "t.csv", index=False)
    table = read_training_table(str(path), ReadOptions(), Roles("y"))
    parts = (survey((frame[at : at + 2], y[:2], None, None), 0, None) for at in range(0, len(y), 2))
    schemas = [schema_of(X) for X in (frame, frame.astype(object), pl.from_pandas(frame))]
    schemas += [schema_of(table.features_as_typed()), reduce(operator.add, parts).schema()]
    for schema in schemas:
        from_file = read_features(str(path), ReadOptions(), schema, "y")
        assert_allclose(schema.encode(from_file)[: len(texts), 0], values, rtol=1e-14)
        assert_allclose([encoded(schema, [text])[0] for text in texts], values, rtol=1e-14)


@pytest.mark.parametrize("texts", [["9:00-10:00", "10:00-11:00"], ["2011-12", "2012-13"]])
def test_spans_are_levels(texts):
    assert schema_of(pd.DataFrame({"c": texts})).columns[0].levels == tuple(texts)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1,234", "5,678"], "decimals or thousands"),
        (["2021-07-01 9:30 IST", "2021-07-02 9:30 IST"], "time zone IST"),
    ],
)
def test_a_doubtful_reading_is_spoken_of(texts, message):
    with pytest.warns(ReadingNote, match=message):
        assert schema_of(pd.DataFrame({"c": texts})).columns[0].kind != "category"


def test_only_a_column_of_times_takes_times():
    times = schema_of(pd.DataFrame({"c": [time(1), time(2)]}))
    assert_array_equal(encoded(times, ["0:01", 5, timedelta(hours=30), None]), [60, 5, 108e3, NAN])
    with pytest.raises(InputError, match="'9:30', which is not a number"):
        encoded(schema_of(pd.DataFrame({"c": [1, 2]})), ["9:30"])


def test_a_model_of_format_1_reads_cells_as_it_did(tmp_path):
    columns = Column("c", "number", high=5000), Column("d", "category", ("$1", "9:30"), pooled=True)
    dialect = {"decimal": ",", "separator": ""}
    stored = RecordWriter().write(Schema, Schema(columns, True)) | {"dialect": dialect}
    schema = RecordReader(b"").read(Schema, _schema(stored))
    assert schema.encode(pd.DataFrame({"c": ["1.234"], "d": ["9:30"]})).tolist() == [[1.234, 1]]
    (path := tmp_path / "t.csv").write_text("c,d\n1,#REF!\n2,$1\n")
    assert schema.encode(read_features(str(path), ReadOptions(), schema, None))[:, 1].tolist() == [
        2,
        0,
    ]


WORDS = ["b", None, "a"] * 4
ARROW_COLUMNS = {
    "dictionary": pa.array(WORDS).dictionary_encode(),
    "null in the dictionary": pa.array(WORDS).dictionary_encode(null_encoding="encode"),
    "views": pa.array(WORDS, pa.string_view()),
    "dictionary of views": pa.DictionaryArray.from_arrays(
        [0, None, 1] * 4, pa.array(["b", "a"], pa.string_view())
    ),
}


@pytest.mark.parametrize("kind", ARROW_COLUMNS)
@pytest.mark.parametrize("in_pandas", [False, True])
def test_arrows_kinds_of_text(kind, in_pandas):
    def table(rows):
        made = pa.table({"c": ARROW_COLUMNS[kind][:rows], "n": range(rows)})
        return made.to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else made

    schema = schema_of(table(12))
    assert schema.columns[0].levels == ("a", "b")
    for rows in (3, 12):
        assert_array_equal(schema.encode(table(rows))[:3, 0], [1, NAN, 0])


@pytest.mark.parametrize("rows", [3, 12])
def test_integers_of_128_bits(rows):
    frame = pl.DataFrame({"c": pl.Series([2**70, None, 1] * 4, dtype=pl.Int128)})
    assert_array_equal(schema_of(frame).encode(frame[:rows])[:3, 0], [2.0**70, NAN, 1])
    assert_array_equal(schema_of(frame, "c").encode(frame[:rows])[:3, 0], [1, NAN, 0])


@pytest.mark.parametrize(("trained", "given"), [("float64", "float32"), ("float32", "float64")])
def test_levels_match_across_precisions(trained, given):
    schema = schema_of(pd.DataFrame({"c": [0.1, 0.7]}, dtype=trained), "c")
    assert_array_equal(encoded(schema, [0.7, 0.1, 0.1001], given), [1, 0, 2])


def test_one_long_cell_does_not_pad_the_others():
    rows = [[n, "x" * 100_000 if n == 0 else "y"] for n in range(1000)]
    tracemalloc.start()
    as_table(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1e6
    with pytest.raises(InputError, match="differ in length"):
        as_table([*rows, [1]])
