"""`upstartnet evaluate`."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from typer import Option

from upstartnet.cli.options import (
    Against,
    AsJson,
    By,
    CostAlarm,
    CostMiss,
    Data,
    Reading,
    Target,
    Training,
    checked_costs,
    checked_jobs,
    checked_positive,
)
from upstartnet.cli.tables import labelled_table_for, training_table
from upstartnet.errors import InputError

_FOR_SCORING = ("weight", "ignore", "jobs", "positive")


def evaluate(
    data: Data,
    *,
    target: Target = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Score this saved model instead.")
    ] = None,
    folds: Annotated[int, Option(metavar="N", min=2, help="Folds of cross-validation.")] = 5,
    repeats: Annotated[int, Option(metavar="N", min=1, help="Times to deal the folds.")] = 1,
    ordered: Annotated[
        bool, Option("--ordered", help="Test only on rows later than the training ones.")
    ] = False,
    by: By = None,
    cost_miss: CostMiss = None,
    cost_alarm: CostAlarm = None,
    against: Against = None,
    as_json: AsJson = False,
    training: Training,
    reading: Reading,
) -> None:
    """Cross-validate on a table, or score a saved model."""
    from upstartnet import load
    from upstartnet.cli.folds import Folds
    from upstartnet.cli.printing import print_scores
    from upstartnet.cli.survey import warn_of_leaks
    from upstartnet.cli.validation import cross_validate, score_saved
    from upstartnet.fitted import fitted_of

    plan, group = Folds(folds, repeats, ordered, training.seed), training.group
    costs = checked_costs(cost_miss, cost_alarm)
    if model is not None:
        if (folds, repeats, group, ordered) != (5, 1, None, False):
            raise InputError("--model takes no --folds, --repeats, --group or --ordered.")
        unused = [f.name for f in fields(training) if f.name not in _FOR_SCORING]
        training.refuse(unused, "--model, which is already trained")
        saved = load(model).set_params(n_jobs=checked_jobs(training.jobs))
        fitted = fitted_of(saved, "evaluated")
        classes = fitted.classes.tolist()
        positive = checked_positive(classes, training.positive, costs, fitted.positive)
        table = labelled_table_for(saved, data, reading, target, training.weight, by, against)
        told = score_saved(saved, table, positive, costs)
    else:
        if ordered and (repeats > 1 or group is not None):
            raise InputError("--ordered has one way to split, so it takes no --repeats or --group.")
        table = training_table(data, reading, training, target, by, against)
        positive = checked_positive(table.classes, training.positive, costs)
        unfitted = training.estimator(table)
        if training.unit == "scorecard" and training.positive is None:
            positive = None  # Each fold's card says which label it guards against.
        warn_of_leaks(table)
        told = cross_validate(unfitted, table, plan, positive, costs)
    if as_json:
        print(json.dumps(told, indent=2))
    else:
        print_scores(told)
