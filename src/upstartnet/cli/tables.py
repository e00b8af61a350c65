"""Reading DATA for a command. The readers are imported late, since they load pandas."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from upstartnet.cli.console import progress, say
from upstartnet.cli.options import Reading, Training

if TYPE_CHECKING:
    import pandas as pd

    from upstartnet.files.reading import Table


def training_table(
    data: str,
    reading: Reading,
    training: Training,
    target: str | None,
    by: str | None = None,
    against: str | None = None,
) -> "Table":
    """The labelled rows of DATA, with each column's kind guessed."""
    from upstartnet.files.reading import read_training_table

    roles = replace(training.roles(target), by=by, against=against)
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
    from upstartnet.fitted import fitted_of

    fitted = fitted_of(model, "used on a file")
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
    by: str | None = None,
    against: str | None = None,
) -> "Table":
    """The labelled rows of DATA as `.features` and `.labels`; the target defaults to the model's.

    The index of both counts all the rows of data from 0, those without a label too.
    """
    from upstartnet.files.following import read_scored_table
    from upstartnet.files.roles import Roles
    from upstartnet.fitted import fitted_of

    fitted = fitted_of(model, "used on a file")
    loss = getattr(model, "loss", fitted.loss)  # One that the fit chose itself refuses no target.
    roles = Roles(target, weight, None, (), (), by, loss, *fitted.fixed_names, against)
    trained = fitted.schema, fitted.classes.tolist(), fitted.target
    with progress("Reading", known_length=False):
        return read_scored_table(data, reading.options, *trained, roles, fitted.weight)
