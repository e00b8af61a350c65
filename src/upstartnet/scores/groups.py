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
    """One group's line, whose baselines know the group's own mean or commonest class.

    A group with no weight has no scores.
    """
    firsts = np.unique(tested.rows, return_index=True)[1]
    counted = firsts[tested.volumes[firsts] > 0]
    line: dict[str, Any] = {"group": name, "rows": len(firsts)}
    if not len(counted):
        return line | {"too_small": True}
    scores, too_small = tested.scores, len(counted) < _FEWEST_ROWS
    if not tested.classes:
        line["mean_actual"] = tested.mean(tested.actual)
        line["mean_prediction"] = tested.mean(tested.answers[:, 0])
        line |= {key: scores[key] for key in ("rmse", "baseline_rmse", "mae")}
        size = tested.mean(np.abs(tested.actual))
        line["relative_error"] = scores["mae"] / size if size else None
        return line | {"too_small": too_small}
    recall = scores["balanced_accuracy"]  # The mean of the classes' recalls.
    if tested.positive is not None:
        is_positive = tested.actual == tested.positive
        line["rate"] = tested.mean(is_positive)
        line["mean_probability"] = tested.mean(tested.answers[:, tested.positive])
        too_small |= np.bincount(is_positive[counted], None, 2).min() < _FEWEST_OF_A_CLASS
        recall = scores["classes"][tested.positive]["recall"]
    line |= {key: scores[key] for key in ("roc_auc", "log_loss", "accuracy", "baseline_accuracy")}
    return line | {"recall": recall, "too_small": bool(too_small)}


def worst_first(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """By the least recall, or the largest relative error; groups too small to judge come last."""

    def merit(line: dict[str, Any]) -> tuple[bool, float]:
        return line["too_small"], (line.get("recall") or 0) - (line.get("relative_error") or 0)

    return sorted(lines, key=merit)


def size_note(lines: list[dict[str, Any]]) -> str:
    if not any(line["too_small"] for line in lines):
        return ""
    either = f", or under {_FEWEST_OF_A_CLASS} of either class" * any("rate" in g for g in lines)
    return f"* Too small to judge: under {_FEWEST_ROWS} rows{either}."


def by_group(tested: Tested, cells: pd.Series) -> list[dict[str, Any]]:
    """A summary for each group of `cells`, which has a value for each row of the table."""
    return [summary(name, tested[tests]) for name, tests in grouped(tested, cells).items()]


def grouped(
    tested: Tested, cells: pd.Series, most_levels: int = _MOST_LEVELS
) -> dict[str, np.ndarray]:
    """The places of each group's tests, in the column's own order."""
    cells = pd.Series(cells.array[tested.rows])
    groups = [*_groups(cells.dropna(), most_levels), (_GAPS, cells[cells.isna()])]
    return {name: members.index.to_numpy() for name, members in groups if len(members)}


def _groups(cells: pd.Series, most_levels: int) -> Iterator[tuple[str, pd.Series]]:
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    if cells.dtype.kind == "M":
        moments = cells if cells.dt.tz is None else cells.dt.tz_convert(None)
        choices = (moments.dt.to_period(period) for period in _PERIODS[:-1])
        few = (periods for periods in choices if periods.nunique() <= _MOST_PERIODS)
        periods = next(few, moments.dt.to_period(_PERIODS[-1]))
        yield from ((str(period), members) for period, members in cells.groupby(periods))
    elif cells.dtype.kind in "iuf":
        edges, counts = np.unique(cells, return_counts=True)
        if len(edges) > _MOST_VALUES:
            # A value that fills a band by itself, as a code for "never" does, shares it with none.
            below = edges[:-1][counts[1:] >= len(cells) / _N_BANDS]
            tenths = np.quantile(cells, np.arange(1, _N_BANDS) / _N_BANDS, method="lower")
            edges = np.union1d(tenths, below)
        bands = cells.groupby(np.searchsorted(edges, cells))
        every_end = np.union1d(bands.min(), bands.max())
        are_apart = (d for d in range(4, 300) if np.diff(every_end.round(d)).all())
        decimals = next(are_apart, 300)
        for _, band in bands:
            ends = dict.fromkeys(f"{round(end, decimals):.15g}" for end in (band.min(), band.max()))
            yield " to ".join(ends), band
    else:
        texts = cells.astype(str)
        levels = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        is_listed = texts.isin(levels.index[:most_levels])
        yield from cells[is_listed].groupby(texts[is_listed])
        yield f"({len(levels) - most_levels:,} rarer levels)", cells[~is_listed]
