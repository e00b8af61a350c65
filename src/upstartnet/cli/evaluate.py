"""`upstartnet evaluate`."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated

from typer import Option

from upstartnet.cli.options import Data, Reading, Target, Training, checked_jobs
from upstartnet.cli.tables import labelled_table_for, training_table
from upstartnet.errors import InputError


def evaluate(
    data: Data,
    *,
    target: Target = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Score this saved model instead.")
    ] = None,
    folds: Annotated[int, Option(metavar="N", min=2, help="Folds of cross-validation.")] = 5,
    repeats: Annotated[int, Option(metavar="N", min=1, help="Times to deal the folds.")] = 1,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows that share this value in one fold.")
    ] = None,
    ordered: Annotated[
        bool, Option("--ordered", help="Test only on rows later than the training ones.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    training: Training,
    reading: Reading,
) -> None:
    """Cross-validate on a table, or score a saved model."""
    from upstartnet import load
    from upstartnet.cli.scorecard import print_json, print_scores
    from upstartnet.cli.survey import warn_of_leaks
    from upstartnet.cli.validation import Folds, cross_validate, score_saved

    plan = Folds(folds, repeats, ordered, training.seed)
    if model is not None:
        if (folds, repeats, group, ordered) != (5, 1, None, False):
            raise InputError("--model takes no --folds, --repeats, --group or --ordered.")
        unused = [f.name for f in fields(training) if f.name not in ("weight", "ignore", "jobs")]
        training.refuse(unused, "--model, which is already trained")
        saved = load(model).set_params(n_jobs=checked_jobs(training.jobs))
        result = score_saved(
            saved, labelled_table_for(saved, data, reading, target, training.weight)
        )
    else:
        if ordered and (repeats > 1 or group is not None):
            raise InputError("--ordered has one way to split, so it takes no --repeats or --group.")
        table = training_table(data, reading, training, target, group)
        unfitted = training.estimator(table.labels.unique().tolist(), table.categorical)
        warn_of_leaks(table)
        result = cross_validate(unfitted, table, plan)
    (print_json if as_json else print_scores)(result)
