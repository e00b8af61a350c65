"""The closed list of terms that a node can weigh.

A term is the product of two factors, so `T` terms are an array of `FACTOR` with shape `(T, 2)`.
A plain term has `ONE` as its second factor. For a cell `x` of the factor's column:

    ONE      1
    COLUMN   (min(max(x, low), high) - origin) * slope
    RAMP     the same, with origin = low and slope = 1 / (high - low): 0 below, 1 above
    STEP     1 if x > origin else 0
    LEVEL    1 if x == origin else 0, where x is a level's code
    MISSING  0

Where `x` is missing (NaN), every factor but `ONE` is worth its `gap` instead.
"""

from typing import Any

import numpy as np

ONE, COLUMN, RAMP, STEP, LEVEL, MISSING = range(6)

FACTOR = np.dtype(
    [
        ("kind", "<i4"),
        ("column", "<i4"),
        ("origin", "<f8"),
        ("slope", "<f8"),
        ("low", "<f8"),
        ("high", "<f8"),
        ("gap", "<f8"),
    ]
)

# In standard deviations. Beyond any real value, yet a product of two stays far from overflow.
_FARTHEST_REACH = 1e12
_LARGEST = float(np.finfo(np.float64).max)


def _factors(kind: int, column: Any, **fields: Any) -> np.ndarray:
    factors = np.zeros(np.broadcast(np.atleast_1d(column), *fields.values()).shape, FACTOR)
    factors["kind"], factors["column"] = kind, column
    for name, values in fields.items():
        factors[name] = values
    return factors


def column_factors(
    column: Any, centre: Any, spread: Any, low: Any = -np.inf, high: Any = np.inf
) -> np.ndarray:
    """Standardised columns, held between `low` and `high`; a gap counts as `centre`."""
    with np.errstate(over="ignore"):
        spread = np.maximum(spread, 1 / _LARGEST * 4)
        reach = np.minimum(spread * _FARTHEST_REACH, _LARGEST / 2)
        low = np.maximum(np.maximum(low, centre - reach), -_LARGEST)
        high = np.minimum(np.minimum(high, centre + reach), _LARGEST)
    return _factors(COLUMN, column, origin=centre, slope=1 / spread, low=low, high=high)


def ramp_factors(column: Any, low: Any, high: Any, gap: Any = 0.0) -> np.ndarray:
    """Ramps from 0 at `low` to 1 at `high`."""
    slope = 1 / np.subtract(high, low)
    return _factors(RAMP, column, origin=low, slope=slope, low=low, high=high, gap=gap)


def step_factors(column: Any, threshold: Any, gap: Any = 0.0) -> np.ndarray:
    """Tests of `column > threshold`."""
    return _factors(STEP, column, origin=threshold, gap=gap)


def level_factors(column: Any, code: Any) -> np.ndarray:
    """Tests of `column = level`."""
    return _factors(LEVEL, column, origin=code)


def missing_factors(column: Any) -> np.ndarray:
    """Tests of `column is missing`."""
    return _factors(MISSING, column, gap=1.0)


def as_terms(first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
    """Plain terms from factors, or products if `second` is given."""
    terms = np.zeros((len(first), 2), FACTOR)
    terms[:, 0] = first
    if second is not None:
        terms[:, 1] = second
    return terms


def factor_values(matrix: np.ndarray, rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Each factor on each of `rows`, with shape `(factors, rows)` and the kernels' own bits."""
    values = np.ones((len(factors), len(rows)))
    for kind in set(factors["kind"].tolist()) - {ONE}:
        own = factors[chosen := factors["kind"] == kind, None]
        x = matrix[rows, own["column"]]
        if kind in (COLUMN, RAMP):
            found = (x.clip(own["low"], own["high"]) - own["origin"]) * own["slope"]
        else:
            found = x > own["origin"] if kind == STEP else (x == own["origin"]) & (kind == LEVEL)
        values[chosen] = np.where(np.isnan(x), own["gap"], found)
    return values
