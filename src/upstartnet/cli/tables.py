"""Reading MODEL and DATA for a command. The readers are imported late, since they load pandas."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upstartnet.cli.console import progress, say
from upstartnet.cli.options import Reading, Scoring, Training

if TYPE_CHECKING:
    import pandas as pd

    from upstartnet.files.reading import Table
    from upstartnet.fitted import Fitted


_PLAIN = Scoring()


def open_model(path: Path) -> tuple[Any, "Fitted"]:
    """The estimator in a file, and its record."""
    from upstartnet import load

    model = load(path)
    return model, model._record()


def training_table(
    data: str, reading: Reading, training: Training, target: str | None, scoring: Scoring = _PLAIN
) -> "Table":
    """The labelled rows of DATA, with each column's kind guessed."""
    from upstartnet.files.reading import read_training_table

    roles = replace(training.roles(target), by=scoring.by, against=scoring.against)
    with progress("Reading") as advance:
        table = read_training_table(data, reading.options, roles, advance)
    announce_guess(training, table.loss)
    return table


def announce_guess(training: Training, loss: str) -> None:
    if loss != "log_loss" and training.roles(None).loss is None:
        say("The target's numbers are too many or too fine for classes, so this is a regression.")


def features_for(model: Any, data: str, reading: Reading) -> "pd.DataFrame":
    """Every row of DATA, typed by the model's schema and ready for `model.predict`."""
    from upstartnet.files.following import read_features

    fitted = model._record()
    with progress("Reading", known_length=False):
        features = read_features(data, reading.options, fitted.schema, fitted.target)
    if any(fitted.fixed_names):
        model.predict(features)  # It refuses a row whose exposure or offset cannot be used.
    return features


def labelled_table_for(
    model: Any,
    data: str,
    reading: Reading,
    target: str | None,
    weight: str | None = None,
    scoring: Scoring = _PLAIN,
) -> "Table":
    """The labelled rows of DATA as `.features` and `.labels`; the target defaults to the model's.

    The index of both counts all the rows of data from 0, those without a label too.
    """
    from upstartnet.files.following import read_scored_table
    from upstartnet.files.roles import Roles

    fitted = model._record()
    loss = getattr(model, "loss", fitted.loss)  # One that the fit chose itself refuses no target.
    exposure, offset = fitted.fixed_names
    roles = Roles(target, weight, by=scoring.by, against=scoring.against, loss=loss)
    roles = replace(roles, exposure=exposure, offset=offset)
    trained = fitted.schema, fitted.classes.tolist(), fitted.target
    with progress("Reading", known_length=False):
        return read_scored_table(data, reading.options, *trained, roles, fitted.weight)
