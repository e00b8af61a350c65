"""A column's profile: the whole model's mean answer with that column set to each of some values."""

from typing import Any

import numpy as np

from upstartnet.compiling import sparing_kernels
from upstartnet.errors import InputError
from upstartnet.explain.bands import closest_ties, evenly, level_bands, number_bands, sample_rows
from upstartnet.explain.centring import factor_columns
from upstartnet.explain.wording import printable
from upstartnet.fitted import Fitted, Profile
from upstartnet.network.tables import Quantity

MOST_PROFILES = 200
# Bands of a number and of a category: in the fit, and on rows that the user gives.
_STORED_BANDS, _GIVEN_BANDS = (20, 50), (40, 100_000)
_FEWEST_ROWS = 12
_MOST_CELLS = 2_000_000  # Of the copies of rows that are scored at once.


def by_importance(fitted: Fitted) -> list[int]:
    """The columns that the model reads."""
    return sorted(fitted.schema.used, key=lambda index: -fitted.importances[index])


def profile_of(fitted: Fitted, index: int, X: Any) -> Profile | None:
    """On the rows of `X`; without them, what the fit stored, if it did."""
    if X is None:
        return fitted.profiles.get(index)
    return given_profiles(fitted, fitted.schema.encode(X), [index])[index]


def tie_note(fitted: Fitted, index: int, profile: Profile) -> str:
    if profile.tied_to < 0:
        return ""
    own, other = (printable(fitted.schema.columns[c].name, 48) for c in (index, profile.tied_to))
    return (
        f"{own} is closely tied to {other}, so changing it alone makes rows unlike any real ones. "
        "Read the two together."
    )


def answers(fitted: Fitted, matrix: np.ndarray) -> np.ndarray:
    """Each class's probability, or a regression's prediction as one column."""
    if fitted.is_regression:
        return fitted.predictions(matrix)[:, None]
    return fitted.probabilities(matrix)


def weighed_columns(fitted: Fitted) -> set[int]:
    """The columns that can change an answer."""
    columns: set[int] = set()
    for network in (*fitted.networks, *fitted.corrections):
        columns.update(np.unique(factor_columns(network.terms)).tolist())
        columns.update(network.tests["column"][network.tests["kind"] != 0].tolist())
        tables = (table for own in network.tables.values() for table in own)
        columns.update(c for table in tables for q in table.quantities for c in q.columns)
    return columns


def _bands(
    fitted: Fitted, index: int, cells: np.ndarray, stored: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """For `stored` ones, the schema tells the shares of levels better than a sample's cells."""
    column, most = fitted.schema.columns[index], _STORED_BANDS if stored else _GIVEN_BANDS
    if column.kind != "category":
        tables = (table for n in fitted.networks for own in n.tables.values() for table in own)
        exact = [a.exact for table in tables for a in table.axes if a.quantity == Quantity(index)]
        return number_bands(column, cells, np.concatenate([[], *exact]), most[0])
    if stored:
        return level_bands(np.array([*column.shares, column.gaps]) * len(cells), most[1])
    gap = len(column.levels) + 1
    return level_bands(
        np.bincount(np.nan_to_num(cells, nan=gap).astype(int), None, gap + 1), most[1]
    )


@sparing_kernels()
def stored_profiles(
    fitted: Fitted, sample: np.ndarray, n_rows: float, budget: int
) -> dict[int, Profile]:
    """From a sample of `n_rows` training rows, by scoring about `budget` copies of them."""
    columns, weighed = by_importance(fitted)[:MOST_PROFILES], weighed_columns(fitted)
    ties = closest_ties(sample, columns, fitted.schema.n_codes)
    given = answers(fitted, sample)
    ordered, profiles = sample[_in_order(given)], {}
    claims = np.sqrt(fitted.importances[columns] + 0.002) * np.isin(columns, list(weighed))
    for index, claim in zip(columns, claims / (claims.sum() or 1), strict=True):
        bands, rows, n_special = _bands(fitted, index, sample[:, index], stored=True)
        if index in weighed:
            means = _estimate(fitted, ordered, index, bands, rows.argmax(), int(budget * claim))
        else:
            means = np.tile(given.mean(axis=0), (len(bands), 1))
        rows = np.diff(np.rint(np.cumsum(rows) * (n_rows / len(sample))), prepend=0)
        profiles[index] = Profile(bands, rows, means, n_special, ties.get(index, -1))
    return profiles


def given_profiles(
    fitted: Fitted, matrix: np.ndarray, columns: list[int], budget: int = 5_000_000
) -> dict[int, Profile]:
    """On the user's rows: on all of them if that takes at most `budget` copies a column."""
    if not len(matrix):
        raise InputError("X has no rows, and a profile is an average over some.")
    related = list(dict.fromkeys([*columns, *by_importance(fitted)[:MOST_PROFILES]]))
    sample = matrix[sample_rows(np.ones(len(matrix)), 4096)]
    ties, profiles = closest_ties(sample, related, fitted.schema.n_codes), {}
    for index in columns:
        bands, rows, n_special = _bands(fitted, index, matrix[:, index], stored=False)
        if len(matrix) * len(bands) <= budget:
            means = _means(fitted, matrix, index, bands)
        else:
            some = matrix[sample_rows(np.ones(len(matrix)), budget // 2)]
            means = _estimate(fitted, some, index, bands, rows.argmax(), budget)
        profiles[index] = Profile(bands, rows, means, n_special, ties.get(index, -1))
    return profiles


def _estimate(
    fitted: Fitted, sample: np.ndarray, index: int, bands: np.ndarray, usual: np.intp, budget: int
) -> np.ndarray:
    """Score many rows at the usual band, and at every band a few that span their answers."""
    if len(sample) * len(bands) <= budget:
        return _means(fitted, sample, index, bands)
    many = evenly(sample, max(budget // 3, 8 * _FEWEST_ROWS))
    many[:, index] = bands[usual]
    given = answers(fitted, many)
    few = evenly(_in_order(given), max(budget * 2 // 3 // len(bands), _FEWEST_ROWS))
    means, truth = _means(fitted, many[few], index, bands), given.mean(axis=0)
    # What the few rows get wrong at the usual band, they get wrong at the others too.
    if fitted.is_regression and not fitted.has_log_link:
        return means + (truth - means[usual])
    means *= np.clip(truth / means[usual].clip(1e-300), 2 / 3, 3 / 2)
    return means if fitted.is_regression else means / means.sum(axis=1, keepdims=True)


def _means(fitted: Fitted, matrix: np.ndarray, index: int, bands: np.ndarray) -> np.ndarray:
    step, means = max(_MOST_CELLS // (matrix.size + len(matrix) * len(fitted.classes)), 1), []
    copies = np.tile(matrix, (min(step, len(bands)), 1))
    for start in range(0, len(bands), step):
        cells = bands[start : start + step].repeat(len(matrix))
        copies[: len(cells), index] = cells
        given = answers(fitted, copies[: len(cells)])
        means.append(np.einsum("brc->bc", given.reshape(-1, len(matrix), given.shape[1])))
    return np.concatenate(means) / len(matrix)


def _in_order(given: np.ndarray) -> np.ndarray:
    """Rows with like answers together."""
    if given.shape[1] <= 2:
        return np.argsort(given[:, -1], kind="stable")
    return np.lexsort((given.max(axis=1), given.argmax(axis=1)))
