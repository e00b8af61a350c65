"""How far each column of new rows has moved from training: the population stability index."""

from typing import Any

import numpy as np
from scipy.special import chdtri

from upstartnet.fitted import Fitted, Profile
from upstartnet.table.schema import Column

SHIFTED, DRIFTED = 0.1, 0.25  # The marks that lenders use.
_BY_CHANCE = 0.001  # How seldom sampling alone may pass for a change.
_NUMBER_BINS, _MOST_LEVELS = 10, 20
_SAMPLE_ROWS = 1024  # The fewest that the shares of a large table's numbers come from.


def drift(fitted: Fitted, matrix: np.ndarray) -> list[dict[str, Any]]:
    """For each column that has a profile, the most changed first."""
    found = []
    for index, profile in fitted.profiles.items():
        column, n_trained = fitted.schema.columns[index], max(profile.rows.sum(), 1)
        if column.kind == "category":
            before, now = _by_level(column, matrix[:, index])
        else:
            before, now = _by_band(profile, matrix[:, index])
            n_trained = min(n_trained, _SAMPLE_ROWS)
        line = {"column": column.name, **_compared(before * n_trained, now)}
        found.append(line | {"importance": float(fitted.importances[index])})
    return sorted(found, key=lambda each: -each["psi"])


def _by_level(column: Column, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Training's shares and the new counts of the commonest levels, the rest, new ones and gaps."""
    ranks = np.argsort(np.argsort(-np.array(column.shares[:-1]), kind="stable"))
    bins = np.append(ranks.clip(max=_MOST_LEVELS) + 2, [1, 0])
    now = np.bincount(bins[np.nan_to_num(cells, nan=-1).astype(np.int64)], None, bins.max() + 1)
    return np.bincount(bins, [*column.shares, column.gaps]), now


def _by_band(profile: Profile, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for runs of bands with about a tenth of the rows, each special code and gaps."""
    known, shares = ~np.isnan(profile.bands), profile.rows / max(profile.rows.sum(), 1)
    bands, count = profile.bands[known], known.sum() - profile.n_special
    middles = np.cumsum(shares[:count]) - shares[:count] / 2
    bins = np.append(middles * _NUMBER_BINS, _NUMBER_BINS + np.arange(profile.n_special + 1))
    bins = bins.astype(np.int64)
    places = np.searchsorted(bands[:count][:-1] / 2 + bands[1:count] / 2, cells)
    for place in range(count, len(bands)):
        places[cells == bands[place]] = place
    places[np.isnan(cells)] = len(bands)
    before = np.bincount(bins, np.append(shares[known], shares[~known].sum()))
    return before, np.bincount(bins[places], minlength=len(before))


def _compared(before: np.ndarray, now: np.ndarray) -> dict[str, Any]:
    """From two sets of counts. An empty bin counts as half a row of the smaller table."""
    used, sizes = (before > 0) | (now > 0), np.array([before.sum(), now.sum()]).clip(1)
    old, new = (np.array([before, now])[:, used] / sizes[:, None]).clip(0.5 / sizes.min())
    psi = float((new - old) @ np.log(new / old))
    verdict = "steady" if psi < SHIFTED else "shifted" if psi < DRIFTED else "drifted"
    if SHIFTED <= psi < chdtri(used.sum() - 1, _BY_CHANCE) * (1 / sizes).sum():
        verdict = "too few rows"
    return {"psi": psi, "verdict": verdict}
