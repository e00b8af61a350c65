"""Scoring a model on rows that it did not train on."""

import statistics
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone

from upstartnet.cli.console import progress, reporting_to, warn
from upstartnet.errors import InputError
from upstartnet.files.reading import Table
from upstartnet.fitted import fitted_of
from upstartnet.memory import require_room_for_classes
from upstartnet.phrases import counted
from upstartnet.scores.cutoffs import Costs, Sweep
from upstartnet.scores.drift import drift
from upstartnet.scores.groups import by_group, summary
from upstartnet.scores.tested import Tested
from upstartnet.table.sources import as_table
from upstartnet.table.targets import LOG_LOSS
from upstartnet.table.text import listed

_MOST_STRATIFIED_GROUPS = 2000  # Dealing them is slow, and so many balance themselves.


@dataclass(frozen=True)
class Folds:
    count: int
    repeats: int
    ordered: bool
    seed: int


def score_saved(
    model: Any, table: Table, positive: int | None, costs: Costs | None
) -> dict[str, Any]:
    """The keys of `evaluate --json`, as `cross_validate` gives them too."""
    fitted, rows = fitted_of(model, "evaluated"), np.arange(len(table.labels))
    classes = [] if fitted.is_regression else fitted.classes.tolist()
    require_room_for_classes(len(rows), len(classes) or 1)
    told, _ = _tried([(model, rows)], table, classes, positive, costs)
    moved = drift(fitted, fitted.schema.encode_table(as_table(table.features), warn=False))
    told |= {"method": "saved model", "periods": None, "drift": moved or None}
    return told | {"fold_accuracies" if classes else "fold_rmses": []}


def cross_validate(
    unfitted: Any, table: Table, folds: Folds, positive: int | None, costs: Costs | None
) -> dict[str, Any]:
    classes, codes = np.zeros(0), np.zeros(len(table.labels), np.int64)
    if table.loss == LOG_LOSS:
        classes, codes = np.unique(table.labels.to_numpy(), return_inverse=True)
    _check_folds(folds, classes, codes, table.groups)
    require_room_for_classes(len(codes) * folds.repeats, codes.max() + 1)
    trials = _trials(unfitted, table, folds, codes)
    told, parts = _tried(trials, table, classes.tolist(), positive, costs)
    kind = "ordered " if folds.ordered else "" if table.groups is None else "grouped "
    told["method"] = f"{folds.count} {kind}folds" + f" x {folds.repeats}" * (folds.repeats > 1)
    name, key = ("fold_accuracies", "accuracy") if len(classes) else ("fold_rmses", "rmse")
    told[name] = [part.scores[key] for part in parts if part.weights.any()]
    periods = (summary(f"{p.rows[0] + 1:,} to {p.rows[-1] + 1:,}", p) for p in parts)
    return told | {"periods": list(periods) if folds.ordered else None, "drift": None}


def _trials(
    unfitted: Any, table: Table, folds: Folds, codes: np.ndarray
) -> Iterator[tuple[Any, np.ndarray]]:
    """Each fold's model, and the rows to test it on."""
    with progress("Cross-validating") as advance:

        def advance_within_fold(share: float) -> None:
            advance((done + share) / (folds.count * folds.repeats))

        for done, (train, test) in enumerate(_splits(folds, codes, table.groups)):  # noqa: B007
            with reporting_to(advance_within_fold):
                model = _fitted_on(unfitted, table, train)
            advance_within_fold(1)
            yield model, test


def _tried(
    trials: Iterable[tuple[Any, np.ndarray]],
    table: Table,
    classes: list[Any],
    positive: int | None,
    costs: Costs | None,
) -> tuple[dict[str, Any], list[Tested]]:
    """What is told of all the trials' answers together, and each one's own."""
    tests, answers, alone, sizes = [], [], [], []
    for model, rows in trials:
        tests.append(rows)
        answers.append(_answers(model, table.features.iloc[rows], classes))
        sizes.append({"nodes": model.n_nodes_, "depth": model.depth_, "weights": model.n_weights_})
        if getattr(model, "corrections", 0):
            alone.append(_answers(model.readable(), table.features.iloc[rows], classes))
            sizes[-1]["corrections"] = len(fitted_of(model, "evaluated").corrections)
    rows, labels = np.concatenate(tests), table.labels.to_numpy()
    weights = np.ones(len(rows), int) if table.weights is None else table.weights[rows]
    pooled = Tested(rows, labels[rows], np.vstack(answers), classes, weights, positive, table.loss)
    told = {"rows": len(labels), "tests": len(rows), **pooled.scores}
    told |= {key: statistics.mean(each[key] for each in sizes) for key in sizes[0]}
    if alone:
        key = {LOG_LOSS: LOG_LOSS, "squared_error": "rmse"}.get(table.loss, "deviance")
        readable = replace(pooled, answers=np.vstack(alone))
        told |= {"readable_loss": readable.scores[key], "corrected_loss": told[key]}
        if classes:
            changed = readable.answers.argmax(axis=1) != pooled.answers.argmax(axis=1)
            told["changed_answers"] = pooled.mean(changed)
    if (sweep := Sweep.of(pooled)) is None and costs:
        warn("Only one class occurs in these rows, so no threshold can be costed.")
    told |= {"cutoffs": sweep and sweep.cutoffs(costs), "by": None, "groups": None}
    if table.by is not None:
        told |= {"by": str(table.by.name), "groups": by_group(pooled, table.by)}
    places = np.split(np.arange(len(rows)), np.cumsum(list(map(len, tests)))[:-1])
    return told, [pooled[own] for own in places]


def _answers(model: Any, X: Any, classes: list[Any]) -> np.ndarray:
    if not classes:
        return model.predict(X)[:, None]
    shares = np.zeros((len(X), len(classes)))  # A fold may lack a rare class.
    shares[:, list(map(classes.index, model.classes_.tolist()))] = model.predict_proba(X)
    return shares


def _fitted_on(unfitted: Any, table: Table, rows: np.ndarray) -> Any:
    model, labels = clone(unfitted), table.labels.iloc[rows]
    if isinstance(getattr(model, "class_weight", None), dict):
        model.class_weight = {name: model.class_weight[name] for name in labels.unique().tolist()}
    weights, groups = (None if own is None else own[rows] for own in (table.weights, table.groups))
    return model.fit(table.features.iloc[rows], labels, weights, groups)


def _check_folds(
    folds: Folds, classes: np.ndarray, codes: np.ndarray, groups: np.ndarray | None
) -> None:
    units, noun = (len(codes), "row") if groups is None else (len(np.unique(groups)), "group")
    if folds.count + folds.ordered > units:
        raise InputError(
            f"{folds.count} folds are too many for {counted(units, noun)}. Lower --folds."
        )
    if len(classes) and (rare := classes[np.bincount(codes) < folds.count].tolist()):
        warn(f"Some classes have fewer rows than folds, so their scores are rough: {listed(rare)}.")


def _splits(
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
