"""What pricing teams read of a regression: its ranking, and its totals beside the actual ones.

Amounts are told for each unit of exposure. Without one, a row's exposure is its weight.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.scores.groups import grouped
from upstartnet.scores.tested import Tested

_N_PARTS, _MOST_LEVELS = 10, 20


def pricing_scores(
    tested: Tested, features: pd.DataFrame, present: pd.Series | None = None
) -> dict[str, Any]:
    """`features`, and the `present` predictions to compare with, have each row of the table."""
    columns = [
        {"column": name, "groups": actual_and_expected(tested, cells)}
        for name, cells in features.items()
        if cells.notna().any()
    ]
    return {
        "gini": gini(tested),
        "lift": lift(tested),
        "actual_vs_expected": columns,
        "against": None if present is None else comparison(tested, present),
    }


def _running_totals(tested: Tested, keys: np.ndarray, *amounts: np.ndarray) -> list[np.ndarray]:
    """Of the exposure and of each weighted amount: 0, then at each distinct key, ascending."""
    codes = np.unique(keys, return_inverse=True)[1]
    parts = [tested.volumes, *(tested.weights * amount for amount in amounts)]
    return [np.append(0, np.bincount(codes, part).cumsum()) for part in parts]


def lorenz_curve(tested: Tested) -> tuple[np.ndarray, np.ndarray] | None:
    """Shares of exposure and of the target, from the lowest predicted rate up, if it has any."""
    exposure, actual = _running_totals(tested, tested.rates(tested.answers[:, 0]), tested.actual)
    if tested.actual.min() < 0 or not actual[-1]:
        return None
    return exposure / exposure[-1], actual / actual[-1]


def gini(tested: Tested) -> float | None:
    """Twice the area between the Lorenz curve and the diagonal."""
    if (curve := lorenz_curve(tested)) is None:
        return None
    exposure, actual = curve
    return float(1 - np.diff(exposure) @ (actual[1:] + actual[:-1]))


def _by_tenth(tested: Tested, keys: np.ndarray, **amounts: np.ndarray) -> list[dict[str, Any]]:
    """Rows with equal keys share a boundary in proportion, so their order does not matter."""
    exposure, *totals = _running_totals(tested, keys, *amounts.values())
    edges = np.linspace(0, exposure[-1], _N_PARTS + 1)
    tenths = pd.DataFrame({"tenth": range(1, _N_PARTS + 1)})
    tenths["exposure"] = edges[1] / _tests_a_row(tested)
    for name, total in zip(amounts, totals, strict=True):
        tenths[name] = np.diff(np.interp(edges, exposure, total)) / edges[1]
    return tenths.to_dict("records")


def _tests_a_row(tested: Tested) -> int:
    return int(np.bincount(tested.rows).max())


def lift(tested: Tested) -> list[dict[str, Any]]:
    """Each tenth of the exposure, from the lowest predicted rate up."""
    expected = tested.answers[:, 0]
    return _by_tenth(tested, tested.rates(expected), actual=tested.actual, expected=expected)


def comparison(tested: Tested, present: pd.Series) -> dict[str, Any]:
    """The scores of other predictions, and the double lift: tenths by the model's over theirs."""
    expected, others = tested.answers[:, 0], present.to_numpy(float)[tested.rows]
    is_ratio = (others[tested.volumes > 0] > 0).all()
    keys = expected / np.where(others > 0, others, 1) if is_ratio else expected - others
    return {
        "column": present.name,
        "deviance": tested.deviance(others),
        "gini": gini(replace(tested, answers=others[:, None])),
        "double_lift": _by_tenth(
            tested, keys, actual=tested.actual, expected=expected, present=others
        ),
    }


def actual_and_expected(tested: Tested, cells: pd.Series) -> list[dict[str, Any]]:
    """For each group of a column. `z` is the difference of its totals, in standard errors."""
    lines, repeats, expected = [], _tests_a_row(tested), tested.answers[:, 0]
    errors = tested.weights * (tested.actual - expected)
    # A group with no claim has tiny errors, so variances come from the loss and from all rows.
    rates = tested.rates(expected).clip(0) ** tested.power
    variances = tested.weights * tested.volumes * rates
    variances = variances * (errors @ errors) / (variances.sum() or 1)
    for name, tests in grouped(tested, cells, _MOST_LEVELS).items():
        if exposure := float(tested.volumes[tests].sum()):
            weights = tested.weights[tests]
            deviation = np.sqrt(repeats * variances[tests].sum())
            lines.append(
                {
                    "group": name,
                    "rows": len(tests) // repeats,
                    "exposure": exposure / repeats,
                    "actual": float(weights @ tested.actual[tests]) / exposure,
                    "expected": float(weights @ expected[tests]) / exposure,
                    "z": float(errors[tests].sum() / deviation) if deviation else 0.0,
                }
            )
    return lines


def furthest_off(columns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of `actual_vs_expected`, each column's group that chance explains least, worst first."""

    def doubt(line: dict[str, Any]) -> float:
        return abs(line["z"])

    lines = [{"column": one["column"], **max(one["groups"], key=doubt)} for one in columns]
    return sorted(lines, key=doubt, reverse=True)
