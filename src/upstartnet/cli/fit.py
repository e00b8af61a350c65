"""`upstartnet fit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from upstartnet.cli.console import counted, printable, progress, reporting_to, results
from upstartnet.cli.options import Data, Reading, Target, Training
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import training_table


def fit(
    data: Data,
    *,
    target: Target = None,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    training: Training,
    reading: Reading,
) -> None:
    """Grow a network from a table, and save it."""
    from upstartnet.cli.survey import describe_table

    check_output(output, data)
    table = training_table(data, reading, training, target)
    model = training.estimator(table.labels.unique().tolist(), table.categorical)
    describe_table(table, reading)
    with progress("Growing") as advance, reporting_to(advance):
        model.fit(table.features_as_typed(), table.labels, sample_weight=table.weights)
    model.save(output)
    size = f"{counted(model.n_nodes_, 'node')}, {counted(model.n_weights_, 'weight')}"
    committee = f"{counted(training.networks, 'network')}, " if training.networks else ""
    results.print(printable(f"Saved {output}: {committee}{size}, depth {model.depth_}."))
