import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from upstartnet.network.tables import HOUR, MONTH, RATIO, WEEKDAY, Axis, Quantity, Table

CURVE = Table(
    (Axis(Quantity(0), np.array([0.0, 2, 2, 4]), np.array([3.0, 999])),),
    np.array([[1.0, 3, 7, 9, -5, -6, -7]]),
)


def test_a_curve_is_mixed_between_knots_and_held_beyond_them():
    at = np.array([-9, 0, 1, 2, 2.5, 3, 4, 50, 999, np.nan])
    assert_array_equal(CURVE.at(at)[:, 0], [1, 1, 2, 3, 7.5, -5, 9, 9, -6, -7])


def test_increments_spell_the_same_curve():
    x = np.array([-9, 1, 2, 2.5, 3, 50, 999, np.nan])
    ramps = np.nan_to_num([np.clip(x / 2, 0, 1), x > 2, np.clip(x / 2 - 1, 0, 1)])
    terms = np.vstack([np.ones(8), ramps, x == 3, x == 999, np.isnan(x)])
    assert_allclose(CURVE.increments @ terms, CURVE.at(x).T)
    assert CURVE.n_weights == 6


@pytest.mark.parametrize(
    ("source", "part"), [(HOUR, "hour"), (WEEKDAY, "day_of_week"), (MONTH, "month")]
)
def test_the_parts_of_a_date_are_the_calendars(source, part):
    seconds = np.random.default_rng(0).uniform(-9e9, 9e9, (3000, 1))
    expected = getattr(pd.to_datetime(np.floor(seconds[:, 0]), unit="s"), part)
    assert_array_equal(Quantity(0, source).read(seconds), expected)


def test_a_ratio_over_zero_is_a_gap():
    assert_array_equal(Quantity(0, RATIO, 1).read(np.array([[1.0, 0], [1, 4]])), [np.nan, 0.25])
