"""Scores for each level, band or calendar period of a column."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.scores.tested import Tested

_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 30, 10  # With fewer, a group's scores are mostly chance.
_MOST_LEVELS, _MOST_VALUES, _MOST_PERIODS, _N_BANDS = 200, 20, 60, 10
_PERIODS = ("D", "M", "Q", "Y")
_GAPS = "(missing)"


def summary(name: str, tested: Tested) -> dict[str, Any]:
    """One group's line. A group with no weight has no scores."""
    firsts = np.unique(tested.rows, return_index=True)[1]
    counted, line = firsts[tested.weights[firsts] > 0], {"group": name, "rows": len(firsts)}
    if not len(counted):
        return line | {"too_small": True}
    too_small, keys = len(counted) < _FEWEST_ROWS, ["roc_auc", "log_loss", "accuracy"]
    if not tested.classes:
        line["mean_actual"], keys = tested.mean(tested.actual), ["rmse", "mae"]
        line["mean_prediction"] = tested.mean(tested.answers[:, 0])
    elif tested.positive is not None:
        is_positive = tested.actual == tested.positive
        line["rate"] = tested.mean(is_positive)
        line["mean_probability"] = tested.mean(tested.answers[:, tested.positive])
        too_small |= np.bincount(is_positive[counted], None, 2).min() < _FEWEST_OF_A_CLASS
    return line | {key: tested.scores[key] for key in keys} | {"too_small": bool(too_small)}


def size_note(lines: list[dict[str, Any]]) -> str:
    if not any(line["too_small"] for line in lines):
        return ""
    either = f", or under {_FEWEST_OF_A_CLASS} of either class" * any("rate" in g for g in lines)
    return f"* Too small to judge: under {_FEWEST_ROWS} rows{either}."


def by_group(tested: Tested, cells: pd.Series) -> list[dict[str, Any]]:
    """A summary for each group of `cells`, which has a value for each row of the table."""
    cells = pd.Series(cells.array[tested.rows])
    groups = [*_groups(cells.dropna()), (_GAPS, cells[cells.isna()])]
    return [summary(name, tested[own.index.to_numpy()]) for name, own in groups if len(own)]


def _groups(cells: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    if cells.dtype.kind == "M":
        moments = cells if cells.dt.tz is None else cells.dt.tz_convert(None)
        choices = (moments.dt.to_period(period) for period in _PERIODS[:-1])
        few = (periods for periods in choices if periods.nunique() <= _MOST_PERIODS)
        periods = next(few, moments.dt.to_period(_PERIODS[-1]))
        yield from ((str(period), own) for period, own in cells.groupby(periods))
    elif cells.dtype.kind in "iuf":
        edges, counts = np.unique(cells, return_counts=True)
        if len(edges) > _MOST_VALUES:
            # A value that fills a band by itself, as a code for "never" does, shares it with none.
            below = edges[:-1][counts[1:] >= len(cells) / _N_BANDS]
            tenths = np.quantile(cells, np.arange(1, _N_BANDS) / _N_BANDS, method="lower")
            edges = np.union1d(tenths, below)
        for _, own in cells.groupby(np.searchsorted(edges, cells)):
            yield " to ".join(dict.fromkeys(f"{end:.15g}" for end in (own.min(), own.max()))), own
    else:
        texts = cells.astype(str)
        levels = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        is_listed = texts.isin(levels.index[:_MOST_LEVELS])
        yield from cells[is_listed].groupby(texts[is_listed])
        yield f"({len(levels) - _MOST_LEVELS:,} rarer levels)", cells[~is_listed]
