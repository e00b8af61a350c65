import pickle
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from upstartnet.errors import InputError
from upstartnet.estimators.inputs import read_training_input

NAN = np.nan
DAY = 86_400
CELLS = {
    "size": [1.5, None, -2.0],
    "count": [1, 2, None],
    "job": ["b", None, "a"],
    "member": [True, False, None],
    "born": [date(1970, 1, 2), None, date(1969, 12, 31)],
    "seen": [datetime(1970, 1, 1, 0, 0, 1, 500_000, UTC), datetime(1970, 1, 3, tzinfo=UTC), None],
    "price": [Decimal("0.25"), Decimal("1.00"), None],
    "opens": [time(0, 1), None, time(1)],
}
ENCODED = [
    [1.5, 1, 1, 1, DAY, 1.5, 0.25, 60],
    [NAN, 2, NAN, 0, NAN, 2 * DAY, 1, NAN],
    [-2, NAN, 0, NAN, -DAY, NAN, NAN, 3600],
]
MAKERS = {
    "pandas": pd.DataFrame,
    "nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "zoned": lambda cells: pd.DataFrame(cells).assign(
        seen=lambda frame: frame["seen"].dt.tz_convert("Asia/Tokyo")
    ),
    "arrow-backed": lambda cells: pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "objects": lambda cells: pd.DataFrame(cells).to_numpy(object),
    "lists": lambda cells: [list(row) for row in zip(*cells.values(), strict=True)],
}


def trained_on(X, categorical=None):
    return read_training_input(X, np.arange(np.shape(X)[0]) % 2, None, None, categorical)


def codes(training, cells, categorical=None):
    """The same in a few rows as in many, which take different paths."""
    schema = trained_on(pd.DataFrame({"c": training}), categorical).schema
    few, many = (schema.encode(pd.DataFrame({"c": cells * n}))[:, 0] for n in (1, 10))
    assert_array_equal(np.tile(few, 10), many)
    return few


@pytest.mark.parametrize("maker", MAKERS)
def test_every_kind_of_table_encodes_alike(maker):
    few, many = (MAKERS[maker]({name: c * n for name, c in CELLS.items()}) for n in (1, 5))
    given = trained_on(many)
    assert_array_equal(given.matrix, ENCODED * 5)
    assert_array_equal(given.schema.encode(few), ENCODED)
    assert_array_equal(given.schema.encode(few[1:2]), ENCODED[1:2])
    assert_array_equal(pickle.loads(pickle.dumps(given.schema)).encode(few), ENCODED)


def test_nan_in_polars_and_masked_cells_are_gaps():
    assert_array_equal(trained_on(pl.DataFrame({"a": [1, NAN]}, strict=False)).matrix, [[1], [NAN]])
    assert_array_equal(trained_on(np.ma.masked_equal([[1], [9]], 9)).matrix, [[1], [NAN]])


@pytest.mark.parametrize("dtype", [str, bytes])
def test_arrays_of_text(dtype):
    X = np.array([["1.5", "b"], ["nan", "a"], ["3", ""]], dtype)
    assert_array_equal(trained_on(X).matrix, [[1.5, 1], [NAN, 0], [3, NAN]])


@pytest.mark.parametrize("training", [[1, 2], [1.0, 2.0], ["1", "2"], ["1.0", "2.0"], [1, "x"]])
def test_one_matches_in_any_type(training):
    assert_array_equal(codes(training, [1, 1.0, "1", "1.0", "z", None], "c"), [0, 0, 0, 0, 2, NAN])


def test_levels_that_a_reader_retyped_still_match():
    assert_array_equal(codes([True, False], [1, 0.0, "TRUE", "false", ""]), [1, 0, 1, 0, NAN])
    assert_array_equal(codes(["007", "TRUE"], [7, True, "7"]), [0, 1, 2])


def test_long_integers_stay_distinct_levels():
    long = 2**60
    assert_array_equal(codes([long, long + 1], [long + 1, long, long + 2], "c"), [1, 0, 2])


def test_another_letter_case_is_unseen_and_says_so():
    with pytest.warns(UserWarning, match="' Male'.*unseen.*'male'"):
        assert_array_equal(codes(["female", "male"], [" Male", "male"]), [2, 1])


@pytest.mark.filterwarnings("ignore:.*read as seconds since 1970")
def test_the_order_of_day_and_month_is_remembered():
    cells = ["02/01/1970", "1970-01-03", pd.Timestamp("1970-01-04"), 5.0, "?"]
    assert_array_equal(codes(["31/01/2020", "01/02/2020"], cells), [DAY, 2 * DAY, 3 * DAY, 5, NAN])


@pytest.mark.parametrize("training", [[1.0, 2.0], ["2020-01-01", "2020-01-02"]])
def test_a_cell_of_the_wrong_kind_is_named(training):
    with pytest.raises(InputError, match=r"'c'.*'tall'"):
        codes(training, [None, "tall"])


@pytest.mark.parametrize("n_rows", [2, 20])
@pytest.mark.parametrize("job", [["x", "y"], [3.0, 4.0]])
def test_columns_are_matched_by_name(n_rows, job):
    table = pd.DataFrame({"fixed": 1, "a": np.arange(n_rows), "job": job * (n_rows // 2)})
    given = trained_on(table)
    shuffled = table.assign(extra=np.inf)[["extra", "job", "a"]]
    assert_array_equal(given.schema.encode(shuffled)[:, 1:], given.matrix[:, 1:])
    with pytest.raises(InputError, match=r"missing the column 'job'.*Rename 'JOB'"):
        given.schema.encode(table.rename(columns={"job": "JOB"}))
    with pytest.raises(InputError, match="2 columns are named 'a'"):
        given.schema.encode(table[["a", "a", "job"]])


@pytest.mark.parametrize("kept", [[0, 1], [1, 2]])
def test_numbered_columns_are_matched_by_number(kept):
    table = pd.DataFrame(np.arange(9.0).reshape(3, 3))
    schema = trained_on(table[kept]).schema
    assert_array_equal(schema.encode(table), table[kept])
    assert_array_equal(schema.encode(table[kept[::-1]]), table[kept])


def test_a_float_array_is_neither_copied_nor_changed():
    X = np.random.default_rng(0).integers(5, 8, (30, 3)).astype(float)
    X[:, 1], before = 4, X[:, 0].copy()
    given = trained_on(X)
    assert given.matrix is X
    assert given.schema.encode(X) is X
    assert_array_equal(trained_on(X, categorical=[0]).matrix[:, 0], before - 5)
    assert_array_equal(X[:, 0], before)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array, np.object_])
@pytest.mark.parametrize("categorical", [None, [2]])
def test_infinity_is_refused_by_column_unless_ignored(form, categorical):
    clean, ignored, used = [1.0, 2.0, 3.0], [np.inf, 2.0, 3.0], [1.0, 2.0, -np.inf]
    schema = trained_on(form([clean, [1.0, 0.0, 0.0]]), categorical).schema
    assert schema.encode(form([ignored]))[0, 1] == 2
    with pytest.raises(InputError, match="'x2' contains infinity"):
        schema.encode(form([clean, used]))
    with pytest.raises(InputError, match="'x2' contains infinity"):
        trained_on(form([clean, used]), categorical)


def test_large_sparse_tables_are_refused_for_fitting_and_encoded_in_chunks():
    rows = np.arange(100_000)
    X = sparse.csr_array((rows + 1.0, (rows, rows % 20_000)))
    with pytest.raises(InputError, match=r"100,000,000 cells.*fewer columns"):
        trained_on(X)
    schema = trained_on(X[:3]).schema
    assert next(schema.encode_chunks(X)).nbytes < 50e6
    sums = [chunk.sum(axis=1) for chunk in schema.encode_chunks(X[:450].tocoo())]
    assert len(sums) > 1
    assert_array_equal(np.concatenate(sums), rows[:450] + 1)
