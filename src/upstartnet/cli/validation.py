"""Scoring a model on rows that it did not train on."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from upstartnet.cli.console import progress, reporting_to, warn
from upstartnet.cli.fit import fitted_to, warn_of_strays
from upstartnet.cli.folds import Folds, check_folds, groups_of, splits
from upstartnet.files.reading import Table
from upstartnet.fitted import Fitted
from upstartnet.memory import require_room_for_classes
from upstartnet.scores.cutoffs import Costs, Sweep, score_bands
from upstartnet.scores.drift import drift
from upstartnet.scores.groups import by_group, summary
from upstartnet.scores.pricing import pricing_scores
from upstartnet.scores.tested import Tested
from upstartnet.table.sources import as_table
from upstartnet.table.targets import LOG_LOSS

Trial = tuple[Any, np.ndarray]  # A model, and the rows to test it on.


def score_saved(
    model: Any, table: Table, positive: int | None, costs: Costs | None
) -> dict[str, Any]:
    """The keys of `evaluate --json`, as `cross_validate` gives them too."""
    fitted, rows = model._record(), np.arange(len(table.labels))
    classes = fitted.classes.tolist()
    require_room_for_classes(len(rows), len(classes) or 1)
    told, _ = _tried([(model, rows)], table, classes, positive, costs)
    moved = drift(fitted, fitted.schema.encode_table(as_table(table.features), warn=False))
    told |= {"method": "saved model", "periods": None, "drift": moved and moved["columns"]}
    return told | {"fold_accuracies" if classes else "fold_rmses": []}


def cross_validate(
    unfitted: Any, table: Table, folds: Folds, positive: int | None, costs: Costs | None
) -> dict[str, Any]:
    classes, codes = np.zeros(0), np.zeros(len(table.labels), np.int64)
    if table.loss == LOG_LOSS:
        classes, codes = np.unique(table.labels.to_numpy(), return_inverse=True)
    groups = None if folds.ordered else groups_of(table)
    check_folds(folds, classes, codes, groups)
    require_room_for_classes(len(codes) * folds.repeats, codes.max() + 1)
    trials = _trials(unfitted, table, list(splits(folds, codes, groups)))
    told, parts = _tried(trials, table, classes.tolist(), positive, costs)
    kind = "ordered " if folds.ordered else "" if table.groups is None else "grouped "
    told["method"] = f"{folds.count} {kind}folds" + f" x {folds.repeats}" * (folds.repeats > 1)
    name, key = ("fold_accuracies", "accuracy") if len(classes) else ("fold_rmses", "rmse")
    told[name] = [part.scores[key] for part in parts if part.volumes.any()]
    periods = (summary(f"{p.rows[0] + 1:,} to {p.rows[-1] + 1:,}", p) for p in parts)
    return told | {"periods": list(periods) if folds.ordered else None, "drift": None}


def _trials(
    unfitted: Any, table: Table, deals: list[tuple[np.ndarray, np.ndarray]]
) -> Iterator[Trial]:
    strays: set[int] = set()
    with progress("Cross-validating") as advance:
        for done, (train, test) in enumerate(deals):
            model = clone(unfitted)
            if isinstance(getattr(model, "class_weight", None), dict):  # A fold may lack a class.
                labels = table.labels.iloc[train].unique().tolist()
                model.class_weight = {label: model.class_weight[label] for label in labels}
            with reporting_to(advance, done / len(deals), 1 / len(deals)):
                strays.update(train[fitted_to(model, table, train)].tolist())
            yield model, test
    warn_of_strays(table, sorted(strays))


def _tried(
    trials: Iterable[Trial],
    table: Table,
    classes: list[Any],
    positive: int | None,
    costs: Costs | None,
) -> tuple[dict[str, Any], list[Tested]]:
    """What is told of all the trials' answers together, and each one's tests."""
    parts, readable_parts, sizes = [], [], []
    for model, rows in trials:
        fitted = model._record()
        parts.append(_tested(fitted, table, rows, classes, positive))
        sizes.append({"nodes": model.n_nodes_, "depth": model.depth_, "weights": model.n_weights_})
        sizes[-1]["effects"] = sum(network.n_effects for network in fitted.networks)
        if getattr(model, "corrections", 0):
            alone = fitted.without_corrections()
            readable_parts.append(_tested(alone, table, rows, classes, positive))
            sizes[-1]["corrections"] = len(fitted.corrections)
    pooled = Tested.pooled(parts)
    told = {"rows": len(table.labels), "tests": len(pooled.rows), **pooled.scores}
    told |= {key: statistics.mean(size[key] for size in sizes) for key in sizes[0]}
    if readable_parts:
        readable = Tested.pooled(readable_parts)
        told |= {"readable_loss": readable.main_loss, "corrected_loss": pooled.main_loss}
        if classes:
            changed = readable.answers.argmax(axis=1) != pooled.answers.argmax(axis=1)
            told["changed_answers"] = pooled.mean(changed)
    if (sweep := Sweep.of(pooled)) is None and costs:
        warn("Only one class occurs in these rows, so no threshold can be costed.")
    told |= {"cutoffs": sweep and sweep.cutoffs(costs), "bands": score_bands(pooled)}
    if not classes:
        told["exposure"] = fitted.fixed_names[0]
        told |= pricing_scores(pooled, table.features, table.against)
    if table.by is None:
        return told | {"by": None, "groups": None}, parts
    return told | {"by": str(table.by.name), "groups": by_group(pooled, table.by)}, parts


def _tested(
    fitted: Fitted, table: Table, rows: np.ndarray, classes: list[Any], positive: int | None
) -> Tested:
    matrix = fitted.schema.encode(table.features.iloc[rows])
    weights = None if table.weights is None else table.weights[rows]
    sought = fitted if positive is None else replace(fitted, positive=positive)
    tested = Tested.of(sought, matrix, table.labels.to_numpy()[rows], weights)
    if tested.classes != classes:  # A fold may lack a rare class.
        shares = np.zeros((len(rows), len(classes)))
        shares[:, list(map(classes.index, tested.classes))] = tested.answers
        tested = replace(tested, answers=shares, classes=classes)
    return replace(tested, rows=rows, positive=tested.positive if fitted.scale else positive)
