"""Dealing a table's rows to the folds of `evaluate`."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn import model_selection

from upstartnet.cli.console import say, warn
from upstartnet.errors import InputError
from upstartnet.estimators.inputs import repeated_rows
from upstartnet.files.reading import Table
from upstartnet.phrases import counted
from upstartnet.table.text import listed

_MOST_STRATIFIED_GROUPS = 2000  # Dealing them is slow, and so many balance themselves.


@dataclass(frozen=True)
class Folds:
    count: int
    repeats: int
    ordered: bool
    seed: int


def groups_of(table: Table) -> np.ndarray | None:
    """The user's groups, or else those of rows that repeat one another."""
    if table.groups is not None:
        return table.groups
    groups = repeated_rows(
        table.features, table.labels, list(table.categorical) or None, table.loss
    )
    if groups is not None:
        repeats = counted(len(groups) - groups.max() - 1, "row repeats", "rows repeat")
        say(
            f"{repeats} the cells, or the measurements, of another, and each set stays in one fold."
        )
    return groups


def check_folds(
    folds: Folds, classes: np.ndarray, codes: np.ndarray, groups: np.ndarray | None
) -> None:
    units, noun = (len(codes), "row") if groups is None else (len(np.unique(groups)), "group")
    if folds.count + folds.ordered > units:
        raise InputError(
            f"{folds.count} folds are too many for {counted(units, noun)}. Lower --folds."
        )
    if len(classes) and (rare := classes[np.bincount(codes) < folds.count].tolist()):
        warn(f"Some classes have fewer rows than folds, so their scores are rough: {listed(rare)}.")


def splits(
    folds: Folds, codes: np.ndarray, groups: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    if folds.ordered:
        yield from model_selection.TimeSeriesSplit(folds.count).split(codes)
        return
    can_stratify = codes.any() and np.bincount(codes).max() >= folds.count
    if groups is None:
        dealer = model_selection.StratifiedKFold if can_stratify else model_selection.KFold
    elif can_stratify and groups.max() < _MOST_STRATIFIED_GROUPS:
        dealer = model_selection.StratifiedGroupKFold
    else:
        dealer = model_selection.GroupKFold
    random = np.random.RandomState(folds.seed)  # Its first deal is that of `random_state=seed`.
    for _ in range(folds.repeats):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            deal = list(
                dealer(folds.count, shuffle=True, random_state=random).split(codes, codes, groups)
            )
        if not all(len(test) for _, test in deal):  # Stratifying few groups can leave a fold empty.
            plain = model_selection.GroupKFold(folds.count, shuffle=True, random_state=random)
            deal = list(plain.split(codes, codes, groups))
        yield from deal
