"""Scores for each level, band or calendar period of a column."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from upstartnet.scores import score
from upstartnet.scores.cutoffs import Costs, Cutoffs, Sweep

FEWEST_ROWS, FEWEST_OF_A_CLASS = 30, 10  # With fewer, a group's scores are mostly chance.
_MOST_LEVELS, _MOST_VALUES, _MOST_PERIODS, _N_BANDS = 200, 20, 60, 10
_PERIODS = ("D", "M", "Q", "Y")
_GAPS = "(missing)"


@dataclass(frozen=True, eq=False)
class Tested:
    """Predictions beside the truth, one for each test of a row."""

    rows: np.ndarray  # Places in the table; repeated folds test a row several times.
    labels: np.ndarray
    answers: np.ndarray  # A probability for each class, or a regression's number as one column.
    classes: np.ndarray | None  # None for a regression.
    weights: np.ndarray | None = None
    positive: int | None = None  # The class whose rate is told.

    def __getitem__(self, tests: np.ndarray) -> "Tested":
        weights = None if self.weights is None else self.weights[tests]
        own = self.rows[tests], self.labels[tests], self.answers[tests]
        return Tested(*own, self.classes, weights, self.positive)

    @property
    def is_positive(self) -> np.ndarray:
        assert self.classes is not None
        return np.asarray(self.labels == self.classes[self.positive])

    def sweep(self) -> Sweep | None:
        """None unless a positive class is named, and occurs beside another."""
        if self.positive is None:
            return None
        return Sweep.of(self.is_positive, self.answers[:, self.positive], self.weights)

    def cutoffs(self, costs: Costs | None = None) -> Cutoffs | None:
        if self.classes is None or (sweep := self.sweep()) is None:
            return None
        return sweep.cutoffs(self.classes.tolist()[self.positive], costs)

    def summary(self, name: str) -> dict[str, Any]:
        """A line of plain values. A group with no weight has no scores."""
        firsts = np.unique(self.rows, return_index=True)[1]
        counted = firsts if self.weights is None else firsts[self.weights[firsts] > 0]
        too_small = len(counted) < FEWEST_ROWS
        if self.positive is not None:
            too_small |= np.bincount(self.is_positive[counted], None, 2).min() < FEWEST_OF_A_CLASS
        scores = self._scores() if len(counted) else {}
        return {"group": name, "rows": len(firsts), **scores, "too_small": bool(too_small)}

    def _scores(self) -> dict[str, Any]:
        def mean(values: np.ndarray) -> float:
            return float(np.average(values, weights=self.weights))

        if self.classes is None:
            pair, weights = (self.labels, self.answers[:, 0]), self.weights
            return {
                "mean_actual": mean(self.labels),
                "mean_prediction": mean(self.answers[:, 0]),
                "rmse": float(root_mean_squared_error(*pair, sample_weight=weights)),
                "mae": float(mean_absolute_error(*pair, sample_weight=weights)),
            }
        scores, rates = score(self.labels, self.answers, self.classes, self.weights), {}
        if self.positive is not None:
            rates["rate"] = mean(self.is_positive)
            rates["mean_probability"] = mean(self.answers[:, self.positive])
        return rates | {name: getattr(scores, name) for name in ("roc_auc", "log_loss", "accuracy")}


def by_group(tested: Tested, cells: pd.Series) -> list[dict[str, Any]]:
    """A summary for each group of `cells`, which has a value for each row of the table."""
    cells = pd.Series(cells.array[tested.rows])
    groups = [*_groups(cells.dropna()), (_GAPS, cells[cells.isna()])]
    return [tested[own.index.to_numpy()].summary(name) for name, own in groups if len(own)]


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
        edges = np.unique(cells)
        if len(edges) > _MOST_VALUES:
            edges = np.quantile(cells, np.arange(1, _N_BANDS) / _N_BANDS, method="lower")
        for _, own in cells.groupby(np.searchsorted(edges, cells)):
            yield " to ".join(dict.fromkeys(f"{end:.15g}" for end in (own.min(), own.max()))), own
    else:
        texts = cells.astype(str)
        levels = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        is_listed = texts.isin(levels.index[:_MOST_LEVELS])
        yield from cells[is_listed].groupby(texts[is_listed])
        yield f"({len(levels) - _MOST_LEVELS:,} rarer levels)", cells[~is_listed]
