"""Scoring a model on rows that it did not train on."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone

from upstartnet.cli.console import counted, progress, reporting_to, warn
from upstartnet.errors import InputError
from upstartnet.files.reading import Table
from upstartnet.fitted import fitted_of
from upstartnet.memory import require_room_for_classes
from upstartnet.scores import Scores, score
from upstartnet.scores.drift import Drift, drift
from upstartnet.scores.errors import Errors, errors_of
from upstartnet.scores.groups import Tested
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


@dataclass(frozen=True)
class Result:
    method: str
    rows: int  # Those with a label, each counted once.
    scores: Scores | Errors  # Over every test of every row.
    by_fold: list[float]  # Each one's accuracy, or its RMSE.
    size: dict[str, float]  # The mean over the folds.
    tested: Tested
    periods: list[dict[str, Any]] = field(default_factory=list)  # Each ordered fold's summary.
    drift: list[Drift] = field(default_factory=list)  # From a saved model's training rows.
    corrections: dict[str, float] | None = None  # What they bought, by the keys of `settings_`.


def score_saved(model: Any, table: Table, positive: int | None) -> Result:
    classes, rows = getattr(model, "classes_", None), np.arange(len(table.labels))
    require_room_for_classes(len(rows), 1 if classes is None else len(classes))
    answers = _answers(model, table.features, classes)
    tested = Tested(rows, table.labels.to_numpy(), answers, classes, table.weights, positive)
    fitted, scores = fitted_of(model, "evaluated"), _scores(tested, table.loss)
    moved = drift(fitted, fitted.schema.encode_table(as_table(table.features), warn=False))
    result = Result("saved model", scores.rows, scores, [], _size(model), tested, drift=moved)
    if not fitted.corrections:
        return result
    alone = _answers(model.readable(), table.features, classes)
    return _with_corrections(result, alone, len(fitted.corrections))


def _with_corrections(result: Result, alone: np.ndarray, count: float) -> Result:
    """`result`, compared with the answers of the readable network `alone`."""
    tested, loss = result.tested, getattr(result.scores, "loss", LOG_LOSS)
    key = {LOG_LOSS: LOG_LOSS, "squared_error": "rmse"}.get(loss, "deviance")
    figures = {
        "corrections": count,
        "readable_loss": getattr(_scores(replace(tested, answers=alone), loss), key),
        "corrected_loss": getattr(result.scores, key),
    }
    if loss == LOG_LOSS:
        changed = alone.argmax(axis=1) != tested.answers.argmax(axis=1)
        figures["changed_answers"] = float(np.average(changed, weights=tested.weights))
    return replace(result, corrections=figures)


def _answers(model: Any, X: Any, classes: np.ndarray | None) -> np.ndarray:
    if classes is None:
        return model.predict(X)[:, None]
    shares = np.zeros((len(X), len(classes)))  # A fold may lack a rare class.
    shares[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(X)
    return shares


def _scores(tested: Tested, loss: str) -> Scores | Errors:
    if tested.classes is None:
        return errors_of(tested.labels, tested.answers[:, 0], loss, tested.weights)
    return score(tested.labels, tested.answers, tested.classes, tested.weights)


def cross_validate(unfitted: Any, table: Table, folds: Folds, positive: int | None) -> Result:
    labels = table.labels.to_numpy()
    classes, codes = None, np.zeros(len(labels), np.int64)
    if table.loss == LOG_LOSS:
        classes, codes = np.unique(labels, return_inverse=True)
    _check_folds(folds, classes, codes, table.groups)
    require_room_for_classes(len(codes) * folds.repeats, codes.max() + 1)
    weights = np.ones(len(codes)) if table.weights is None else table.weights
    tested: list[np.ndarray] = []
    answers, by_fold, sizes, alone, counts = [], [], [], [], []
    with progress("Cross-validating") as advance:

        def advance_within_fold(share: float) -> None:
            advance((len(tested) + share) / (folds.count * folds.repeats))

        for train, test in _splits(folds, codes, table.groups):
            with reporting_to(advance_within_fold):
                model = _fitted_on(unfitted, table, train)
            own = _answers(model, table.features.iloc[test], classes)
            if weights[test].any() and classes is None:
                by_fold.append(errors_of(labels[test], own[:, 0], table.loss, weights[test]).rmse)
            elif weights[test].any():
                right = own.argmax(axis=1) == codes[test]
                by_fold.append(float(np.average(right, weights=weights[test])))
            if getattr(model, "corrections", 0):
                alone.append(_answers(model.readable(), table.features.iloc[test], classes))
                counts.append(model.settings_["corrections"])
            tested.append(test)
            answers.append(own)
            sizes.append(_size(model))
            advance_within_fold(0)
    rows = np.concatenate(tested)
    given = None if table.weights is None else weights[rows]
    pooled = Tested(rows, labels[rows], np.vstack(answers), classes, given, positive)
    scores = _scores(pooled, table.loss)
    size = {name: float(np.mean([each[name] for each in sizes])) for name in sizes[0]}
    periods = [
        pooled[np.isin(rows, test)].summary(f"{test[0] + 1:,} to {test[-1] + 1:,}")
        for test in (tested if folds.ordered else ())
    ]
    result = Result(_method(folds, table), len(codes), scores, by_fold, size, pooled, periods)
    return _with_corrections(result, np.vstack(alone), float(np.mean(counts))) if alone else result


def _fitted_on(unfitted: Any, table: Table, rows: np.ndarray) -> Any:
    model, labels = clone(unfitted), table.labels.iloc[rows]
    if isinstance(getattr(model, "class_weight", None), dict):
        model.class_weight = {name: model.class_weight[name] for name in labels.unique().tolist()}
    weights, groups = (None if own is None else own[rows] for own in (table.weights, table.groups))
    return model.fit(table.features.iloc[rows], labels, weights, groups)


def _size(model: Any) -> dict[str, float]:
    return {"nodes": model.n_nodes_, "depth": model.depth_, "weights": model.n_weights_}


def _method(folds: Folds, table: Table) -> str:
    kind = "ordered " if folds.ordered else "" if table.groups is None else "grouped "
    return f"{folds.count} {kind}folds" + (f" x {folds.repeats}" if folds.repeats > 1 else "")


def _check_folds(
    folds: Folds, classes: np.ndarray | None, codes: np.ndarray, groups: np.ndarray | None
) -> None:
    units, noun = (len(codes), "row") if groups is None else (len(np.unique(groups)), "group")
    if folds.count + folds.ordered > units:
        raise InputError(
            f"{folds.count} folds are too many for {counted(units, noun)}. Lower --folds."
        )
    if classes is not None and (rare := classes[np.bincount(codes) < folds.count].tolist()):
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
