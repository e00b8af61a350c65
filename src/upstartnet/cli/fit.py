"""`upstartnet fit`."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from upstartnet.cli.cluster import Cluster, fit_on_cluster
from upstartnet.cli.console import progress, reporting_to, results, say, warn
from upstartnet.cli.options import Data, NewModel, Reading, Target, Training
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import training_table
from upstartnet.errors import StrayTargetWarning
from upstartnet.phrases import counted, printable

if TYPE_CHECKING:
    from upstartnet.files.reading import Table

_MOST_STRAYS_SHOWN = 5


def fit(
    data: Data,
    *,
    target: Target = None,
    output: NewModel,
    training: Training,
    reading: Reading,
    cluster: Cluster,
) -> None:
    """Grow a network from a table, and save it."""
    from upstartnet.cli.printing import print_choices

    check_output(output, data)
    if training.networks:
        training.refuse(["positive"], "--networks")
    if cluster.wanted:
        model = fit_on_cluster(data, target, training, reading, cluster)
    else:
        model = _fit_in_memory(data, target, training, reading)
    model.save(output)
    fitted = model._record()
    counts = {"node": model.n_nodes_, "effect": sum(n.n_effects for n in fitted.networks)}
    counts["weight"] = model.n_weights_
    size = ", ".join(counted(count, noun) for noun, count in counts.items())
    committee = f"{counted(training.networks, 'network')}, " if training.networks else ""
    results.print(printable(f"Saved {output}: {committee}{size}, depth {model.depth_}."))
    for sentence in fitted.constraints:
        results.print(printable(sentence))
    if fitted.scale:
        risk = printable(fitted.classes[fitted.positive])
        results.print(f"The card guards against {risk}: more points mean less risk of it.")
    if "corrections" in (settings := getattr(model, "settings_", {})):
        from upstartnet.explain.wording import bought

        results.print(bought(settings, fitted.loss))
        if cluster.wanted and settings["corrections"]:
            results.print(f"They trained on {counted(settings['correction_rows'], 'row')}.")
    print_choices(model, fitted)


def _fit_in_memory(data: str, target: str | None, training: Training, reading: Reading) -> Any:
    from upstartnet.cli.survey import describe_table
    from upstartnet.table.row_numbers import SORTED_ROW_NUMBERS

    table = training_table(data, reading, training, target)
    model = training.estimator(table)
    describe_table(table, reading)
    with progress("Growing") as advance, reporting_to(advance):
        strays = fitted_to(model, table, slice(None))
    warn_of_strays(table, strays)
    for name, reason in model.ignored_columns_.items():
        if reason == SORTED_ROW_NUMBERS:  # The others were in the table of columns.
            say(f"Left out column {name!r}: {reason}.")
    return model


def fitted_to(model: Any, table: "Table", rows: Any) -> list[int]:
    """Fit `model` to some rows, and return the places among them of any stray targets."""
    import pandas as pd

    weights = None if table.weights is None else pd.Series(table.weights[rows], name=table.weight)
    groups = None if table.groups is None else table.groups[rows]
    with warnings.catch_warnings(action="ignore", category=StrayTargetWarning):
        model.fit(table.features_as_typed().iloc[rows], table.labels.iloc[rows], weights, groups)
    return list(getattr(model, "settings_", {}).get("held_in_rows", ()))


def warn_of_strays(table: "Table", rows: Sequence[int]) -> None:
    if rows:
        shown = rows[:_MOST_STRAYS_SHOWN]
        places = "; ".join(f"{table.labels.iloc[row]:.10g} at {table.where(row)}" for row in shown)
        warn(
            f"Held in {counted(len(rows), 'stray target')} that no column explains: {places}"
            f"{'; and more' * (len(rows) > len(shown))}. Mend any that is a mistake or a code."
        )
