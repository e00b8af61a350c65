import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from upstartnet import UpstartClassifier
from upstartnet.errors import InputError
from upstartnet.estimators.inputs import read_training_input
from upstartnet.table.hashing import table_hash

FOUR_ROWS = np.arange(8.0).reshape(4, 2)


def read(X=FOUR_ROWS, y=("a", "a", "a", "b"), sample_weight=None, class_weight=None):
    return read_training_input(X, y, sample_weight, class_weight, None)


@pytest.mark.parametrize("pair", [["b", "007"], [True, False], [10.0, 2.0], [-1, 2**60]])
@pytest.mark.parametrize(
    "form", [list, np.array, np.object_, pd.Series, pd.Categorical, pd.array, pl.Series, pa.array]
)
def test_labels_come_back_as_given(pair, form):
    given = read(y=form(pair * 2))
    back = given.classes[given.labels].tolist()
    assert [(label, type(label)) for label in back] == [(label, type(label)) for label in pair * 2]


def test_the_target_keeps_its_name():
    assert read(y=pd.Series([0, 1, 0, 1], name="churn")).target == "churn"
    assert read(y=pl.Series([0, 1, 0, 1])).target is None
    with pytest.warns(UserWarning, match="column-vector"):
        assert read(y=pl.DataFrame({"churn": [0, 1, 0, 1]})).target == "churn"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a", None, "b", "a"]}, "no label.*position 1"),
        ({"y": ["a", "b", np.nan, "a"]}, "no label.*position 2"),
        ({"y": pd.array([1, 2, 1, None])}, "no label.*position 3"),
        ({"y": [0.5, 1, 2, 3]}, "continuous.*classifier"),
        ({"X": np.eye(200), "y": np.arange(200) * 7}, "continuous"),
        ({"X": np.eye(200), "y": np.arange(200).astype(str)}, "identifier"),
        ({"y": [1, "a", 1, "a"]}, "int, str"),
        ({"y": [0, 1]}, "4 rows and 2 labels"),
        ({"y": np.eye(4)}, "one label for each row"),
        ({"X": pd.DataFrame(FOUR_ROWS, columns=["a", "a"])}, "2 columns are named 'a'"),
        ({"X": pd.DataFrame(FOUR_ROWS, columns=[1, "1"])}, "2 columns are named '1'"),
        ({"X": pa.table([[1] * 4, [2] * 4], names=["a", "a"])}, "duplicate"),
        ({"X": [[1, 2], [3], [4, 5], [6, 7]]}, "differ in length"),
        ({"X": pl.LazyFrame({"a": [1, 2, 3, 4]})}, "collect"),
        ({"X": pd.DataFrame({"a": [1j, 2, 3, 4]})}, "Complex"),
        ({"X": "table.csv"}, "rows and columns"),
        ({"sample_weight": [1, -1, 1, 1]}, "-1.0 at position 1"),
        ({"sample_weight": [1, 1, np.nan, 1]}, "nan at position 2"),
        ({"sample_weight": [1, 1]}, "one weight for each row"),
        ({"sample_weight": "heavy"}, "must hold numbers"),
        ({"sample_weight": [1e308] * 4}, "overflows"),
        ({"sample_weight": [1e-320] * 4}, "underflows"),
        ({"class_weight": "auto"}, "must be None"),
        ({"class_weight": {"A": 2}}, "'A', which is not a label"),
        ({"class_weight": {"a": -2}}, "not negative"),
        ({"class_weight": {"a": 0, "b": 0}}, "zero"),
    ],
)
def test_bad_arguments_get_a_clear_error(arguments, message):
    with pytest.raises(InputError, match=message):
        read(**arguments)


def test_class_weights():
    assert_allclose(read(class_weight="balanced").class_weights, [2 / 3, 2])
    assert_allclose(
        read(sample_weight=[1, 1, 0, 6], class_weight="balanced").class_weights, [2, 2 / 3]
    )
    assert_allclose(read(sample_weight=[1, 1, 1, 0], class_weight="balanced").class_weights, [1, 1])
    assert_array_equal(read(class_weight={"b": 3}).class_weights, [1, 3])
    assert_array_equal(read(class_weight={"a": 2, "b": 3, "c": 4}).class_weights, [2, 3])


def test_the_hash_knows_a_table_in_any_order_and_no_other():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 4)), rng.integers(3, size=40)
    X[:, 0], X[0, 1], X[1, 1] = 5, np.nan, 0.0
    given = read(X, y)

    def recognised(matrix, labels):
        return table_hash(matrix, labels, given.schema) == given.table_hash

    same, order = X.copy(), rng.permutation(40)
    same[:, 0], same[0, 1], same[1, 1], same[2, 1] = 9, -np.nan, -0.0, np.nextafter(X[2, 1], 9)
    assert recognised(same[order], y[order])
    assert not recognised(X, y[order])
    assert not recognised(X[1:], y[1:])
    assert not recognised(X[:, [0, 2, 1, 3]], y)
    assert not recognised(X * [1, 1, 1, 1.000001], y)


def test_a_column_that_the_model_does_not_read_is_not_encoded():
    X = pd.DataFrame({"signal": np.arange(60.0) + 0.5, "noise": np.arange(60.0) % 2})
    model = UpstartClassifier("linear", max_effects=1).fit(X, X.signal > 30)
    assert model.predict(X.assign(noise="no number")).tolist() == model.predict(X).tolist()
    with pytest.raises(ValueError, match="signal"):
        model.predict(X.assign(signal="no number"))
