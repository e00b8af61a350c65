import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upstartnet.errors import InputError
from upstartnet.table.inference import MOST_LEVELS, fit_schema
from upstartnet.table.sources import as_table


def schema_of(X, weights=None, categorical=None):
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    return fit_schema(as_table(X, for_fitting=True), weights, categorical)


def column_of(cells, weights=None, categorical=None):
    return schema_of(pd.DataFrame({"c": cells}), weights, categorical).columns[0]


def varied_table(rng, n_rows):
    return pd.DataFrame(
        {
            "number": rng.choice([-1.5, 0.0, -0.0, 7.0, np.nan], n_rows),
            "nearly_constant": np.where(rng.random(n_rows) < 0.02, 1.0, 0.0),
            "skewed": [f"v{value}" for value in rng.zipf(1.3, n_rows)],
            "id": [f"row {row}" for row in range(n_rows)],
            "flag": rng.choice(np.array([True, False, None]), n_rows),
        }
    )


@pytest.mark.parametrize(
    ("cells", "kind", "holds"),
    [
        ([1, 2, 2], "number", "numbers"),
        ([1.0, 1.0, None], "number", "numbers"),
        (["1.5", " ", "?", "2e3"], "number", "text"),
        (["1", "2", "1"], "category", "text"),
        ([True, False, None], "category", "booleans"),
        (pd.Categorical([3, 1, 3]), "category", "numbers"),
        ([1, "a", {"b": 2}], "category", "text"),
        (pd.to_datetime(["2020-01-01", "2021-01-01"]), "date", "dates"),
        (["31/01/2020", "NA", "01/02/2020"], "date", "text"),
        (pd.to_timedelta([1, 2], unit="h"), "number", "times"),
        (["9:30", "NA", "26:00:00"], "number", "times"),
    ],
)
def test_kinds(cells, kind, holds):
    column = column_of(cells)
    assert (column.kind, column.holds) == (kind, holds)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([5, 5], "constant"),
        (["a", "a"], "constant"),
        ([np.nan, np.nan], "empty"),
        ([None, ""], "empty"),
        ([f"id{row}" for row in range(15)], "identifier"),
        ([f"Smith, Mr. John {row}" for row in range(15)], "identifier"),
        ([f"Parcel {row} came late" for row in range(15)], "free text"),
        ([f"id{row % 1950}" for row in range(2000)], "identifier"),
    ],
)
def test_ignored_columns_say_why(cells, reason):
    column = column_of(cells)
    assert (column.kind, column.reason) == ("ignored", reason)


def test_levels_are_in_natural_order_and_small_tables_keep_them():
    assert column_of(["a10", "B", "a2", "NA"]).levels == ("a2", "a10", "B", "NA")
    assert column_of([10, -1, 2.5], categorical="c").levels == ("-1", "2.5", "10")


def test_only_useful_levels_are_kept():
    assert column_of([f"r{n}" for n in range(50_000)] + ["x", "y"] * 500).levels == ("x", "y")
    column = column_of([f"v{n}" for n in range(1250)] * 2 + ["once"])
    assert (len(column.levels), column.pooled) == (1250, True)


def test_past_the_limit_the_commonest_levels_are_kept():
    column = column_of([*range(MOST_LEVELS + 5)] * 2 + [MOST_LEVELS + 4], categorical="c")
    assert (len(column.levels), column.level_values[-1]) == (MOST_LEVELS, MOST_LEVELS + 4)


@given(st.integers(0, 1000), st.integers(5, 300))
def test_whole_weights_of_numbers_equal_repeated_rows_in_any_order(seed, n_rows):
    rng = np.random.default_rng(seed)
    table, weights = varied_table(rng, n_rows), np.append(1, rng.integers(4, size=n_rows - 1))
    table = table.select_dtypes("number")
    repeated = table.iloc[rng.permutation(np.repeat(np.arange(n_rows), weights))]
    assert schema_of(table, weights) == schema_of(repeated)


@pytest.mark.parametrize("weight", [1e-300, 1 / 1000, 2.5])
def test_the_scale_of_other_weights_does_not_matter(weight):
    table = varied_table(np.random.default_rng(0), 1000)
    scaled, plain = schema_of(table, np.full(1000, weight)), schema_of(table)
    assert [c.levels for c in scaled.columns] == [c.levels for c in plain.columns]
    assert len(scaled.columns[2].levels) > 5


@given(st.integers(0, 1000))
def test_ranges_and_gaps_match_numpy(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(60, 5)) * 1e300, rng.integers(3, size=60)
    X[rng.random(X.shape) < 0.2] = np.nan
    for column, cells in zip(schema_of(X, weights).columns, X.T, strict=True):
        counted = np.repeat(cells, weights)
        assert (column.low, column.high) == (np.nanmin(counted), np.nanmax(counted))
        assert column.gaps == pytest.approx(np.isnan(counted).mean())


@pytest.mark.parametrize("categorical", ["b", ["b"], [1], [-1], np.array([False, True])])
def test_categorical_overrides_the_guess(categorical):
    table = pd.DataFrame({"a": range(50), "b": range(50)})
    assert schema_of(table, categorical=categorical).n_codes.tolist() == [0, 51]


@pytest.mark.parametrize("categorical", [["z"], [1], [True, True], 0.5])
def test_categorical_must_name_columns(categorical):
    with pytest.raises(InputError, match="categorical names"):
        column_of([1, 2], categorical=categorical)


def test_kinds_count_rows_and_not_weight():
    table = pd.DataFrame({"policy": [f"P{row}" for row in range(200)]})
    days = np.random.default_rng(0).integers(1, 366, 200)
    assert schema_of(table, days).columns[0].reason == "identifier"


@pytest.mark.parametrize(("n_gaps", "kind"), [(2, "ignored"), (20, "category")])
def test_an_identifier_is_kept_for_its_gaps_if_there_are_many(n_gaps, kind):
    assert column_of([f"id{row}" for row in range(50)] + [None] * n_gaps).kind == kind


@pytest.mark.parametrize(
    ("trained", "given"),
    [(["no", "yes"], [False, True]), (["N", "Y"], [0, 1]), ([False, True], ["No", "y"])],
)
def test_yes_and_no_match_across_types(trained, given):
    schema = schema_of(pd.DataFrame({"c": trained}))
    assert schema.encode(pd.DataFrame({"c": given})).ravel().tolist() == [0, 1]


def test_only_a_column_of_yes_and_no_matches_a_truth():
    schema = schema_of(pd.DataFrame({"c": ["F", "M"]}))
    assert schema.encode(pd.DataFrame({"c": [False, 0]})).ravel().tolist() == [2, 2]


@pytest.mark.parametrize("n_rows", [1, 20])
@pytest.mark.parametrize("beside", [1.5, "text"])
@pytest.mark.parametrize("number", [20240105, 1.7e12])
def test_a_number_that_is_no_unix_time_is_pointed_out(n_rows, beside, number):
    schema = schema_of(pd.DataFrame({"c": ["2024-01-01", "2024-02-01"]}))
    with pytest.warns(UserWarning, match="read as seconds since 1970"):
        schema.encode(pd.DataFrame({"c": [number] * n_rows, "other": beside}))


def test_shares_count_weight_and_end_with_the_pooled_levels():
    cells = [*"bbbaa", None, *(f"rare {n}" for n in range(40))]
    table = as_table(pd.DataFrame({"job": cells}), for_fitting=True)
    (column,) = fit_schema(table, np.array([10.0] * 6 + [1.0] * 40)).columns
    assert (column.levels, column.shares, column.gaps) == (("a", "b"), (0.2, 0.3, 0.4), 0.1)
