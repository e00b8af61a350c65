"""`upstartnet evaluate`."""

import json
from dataclasses import fields
from pathlib import Path

from upstartnet.cli.command import flag, switch
from upstartnet.cli.options import AsJson, Data, Reading, Scoring, Target, Training
from upstartnet.cli.tables import labelled_table_for, open_model, training_table
from upstartnet.errors import InputError

_FOR_SCORING = ("weight", "ignore", "jobs", "positive")


def evaluate(
    data: Data,
    *,
    target: Target = None,
    model: Path | None = flag("MODEL", "Score this saved model instead.", "--model"),
    folds: int = flag("N", "Folds of cross-validation.", default=5, min=2),
    repeats: int = flag("N", "Times to deal the folds.", default=1, min=1),
    ordered: bool = switch("--ordered", "Test only on rows later than the training ones."),
    scoring: Scoring,
    as_json: AsJson = False,
    training: Training,
    reading: Reading,
) -> None:
    """Cross-validate on a table, or score a saved model."""
    from upstartnet.cli.folds import Folds
    from upstartnet.cli.printing import print_scores
    from upstartnet.cli.survey import warn_of_leaks
    from upstartnet.cli.validation import cross_validate, score_saved

    plan, group = Folds(folds, repeats, ordered, training.seed), training.group
    if model is not None:
        if (folds, repeats, group, ordered) != (5, 1, None, False):
            raise InputError("--model takes no --folds, --repeats, --group or --ordered.")
        unused = [f.name for f in fields(training) if f.name not in _FOR_SCORING]
        training.refuse(unused, "--model, which is already trained")
        saved, fitted = open_model(model)
        positive = scoring.sought(fitted.classes.tolist(), training.positive, fitted.positive)
        table = labelled_table_for(saved, data, reading, target, training.weight, scoring)
        told = score_saved(saved, table, positive, scoring.costs)
    else:
        if ordered and (repeats > 1 or group is not None):
            raise InputError("--ordered has one way to split, so it takes no --repeats or --group.")
        table = training_table(data, reading, training, target, scoring)
        positive = scoring.sought(table.classes, training.positive)
        unfitted = training.estimator(table)
        if training.unit == "scorecard" and training.positive is None:
            positive = None  # Each fold's card says which label it guards against.
        warn_of_leaks(table)
        told = cross_validate(unfitted, table, plan, positive, scoring.costs)
    if as_json:
        print(json.dumps(told, indent=2))
    else:
        print_scores(told)
