import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from upstartnet import UpstartRegressor
from upstartnet.dask import DaskUpstartRegressor
from upstartnet.errors import InputError
from upstartnet.scores.drift import drift

pytestmark = pytest.mark.usefixtures("client", "small_workers")


def split(frame):
    return frame.drop(columns="y"), frame["y"]


@pytest.fixture(scope="module")
def frame(make_frame):
    frame = make_frame(30_000).drop(columns="kind")
    mean = np.exp(np.tanh(frame.a) + frame.b.clip(-1, 1) / 2 + (frame.town == "Oslo"))
    return frame.assign(y=np.random.default_rng(0).gamma(9, mean / 9))


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_it_is_as_good_as_a_local_fit_and_answers_lazily(frame, loss):
    train, test = frame[:20_000], frame[20_000:]
    model = DaskUpstartRegressor(loss, max_depth=1).fit(*split(dd.from_pandas(train, 3)))
    ours, local = model.to_local(), UpstartRegressor(loss, max_depth=1).fit(*split(train))
    assert type(ours) is UpstartRegressor
    assert ours._fitted.table_hash == local._fitted.table_hash
    assert ours.score(*split(test)) > local.score(*split(test)) - 0.01
    X, y = split(dd.from_pandas(test, 3))
    assert model.score(X, y) == pytest.approx(ours.score(*split(test)))
    assert_array_equal(model.predict(X).compute(), ours.predict(test))
    lower, upper = model.predict_interval(X, 0.8).compute().T
    assert np.mean((lower <= test.y) & (test.y <= upper)) == pytest.approx(0.8, abs=0.05)


def test_constraints_outlast_the_refit(frame):
    frame = frame.assign(b=frame.b > 0)
    model = DaskUpstartRegressor(monotonic_cst={"a": -1, "b": 1}, max_effects=3)
    model = clone(model).fit(*split(dd.from_pandas(frame, 3)))
    for column, sign in model.monotonic_cst.items():
        moved = frame.assign(**{column: frame[column] + 0.2})
        assert (sign * (model.predict(moved) - model.predict(frame)) >= -1e-12).all()
    assert len(model.effects()) <= 3


def test_groups_are_held_out_as_in_a_local_fit(frame):
    X, y = split(frame := frame[:900])
    groups = frame.index.to_series() % 30
    local = UpstartRegressor(max_depth=0).fit(X, y, groups=groups)
    lazy = dd.from_pandas(frame.assign(shop=groups.astype(float)), 3)
    model = DaskUpstartRegressor(max_depth=0).fit(lazy[[*X]], lazy.y, groups=lazy.shop)
    assert_array_equal(model.predict_interval(X), local.predict_interval(X))
    assert (local.predict_interval(X) != local.fit(X, y).predict_interval(X)).any()


def test_a_target_outside_the_loss_is_named():
    X, y = da.ones((10, 2), chunks=5), da.from_array(7.0 - np.arange(10), 5)
    with pytest.raises(InputError, match=r"Partition 1: y is -1\.0 at position 3"):
        DaskUpstartRegressor("poisson").fit(X, y)


def test_corrections_train_on_the_rows_of_one_worker(frame):
    X, y = split(dd.from_pandas(frame, 3))
    model = DaskUpstartRegressor(unit="linear", max_depth=0, corrections=10).fit(X, y)
    assert 1000 < model.settings_["correction_rows"] < len(frame) / 2
    assert model.score(X, y) > model.readable().score(X, y) + 0.03


def test_an_exposure_an_offset_and_exact_counts_span_the_partitions(frame):
    random = np.random.default_rng(0)
    X = frame[["a", "b"]].assign(years=random.choice([0.25, 1, 4], len(frame)))
    y = pd.Series(random.poisson(np.exp(X.a / 2 + X.b) * X.years), X.index)
    model = DaskUpstartRegressor(exposure="years", offset="b")
    local = model.fit(dd.from_pandas(X, 3), dd.from_pandas(y, 3)).to_local()
    said = local.predict(X)
    assert said.sum() == pytest.approx(y.sum(), rel=0.005)
    assert np.median(np.abs(np.log(said / X.years) - X.a / 2 - X.b)) < 0.03
    moved = drift(local._fitted, local._fitted.schema.encode(X))
    assert {moved["score"], *(line["psi"] for line in moved["columns"])} == {0}
