"""`upstartnet fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from upstartnet.cli.cluster import Cluster, fit_on_cluster
from upstartnet.cli.console import progress, reporting_to, results
from upstartnet.cli.options import Data, Reading, Target, Training
from upstartnet.cli.outputs import check_output
from upstartnet.cli.tables import training_table
from upstartnet.phrases import counted, printable


def fit(
    data: Data,
    *,
    target: Target = None,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    training: Training,
    reading: Reading,
    cluster: Cluster,
) -> None:
    """Grow a network from a table, and save it."""
    from upstartnet.fitted import fitted_of

    check_output(output, data)
    if training.networks:
        training.refuse(["positive"], "--networks")
    if cluster.wanted:
        model = fit_on_cluster(data, target, training, reading, cluster)
    else:
        model = _fit_in_memory(data, target, training, reading)
    model.save(output)
    size = f"{counted(model.n_nodes_, 'node')}, {counted(model.n_weights_, 'weight')}"
    committee = f"{counted(training.networks, 'network')}, " if training.networks else ""
    results.print(printable(f"Saved {output}: {committee}{size}, depth {model.depth_}."))
    fitted = fitted_of(model, "saved")
    for sentence in fitted.constraints:
        results.print(printable(sentence))
    if fitted.scale:
        risk = printable(fitted.classes[fitted.positive])
        results.print(f"The card guards against {risk}: more points mean less risk of it.")
    if "corrections" in (settings := getattr(model, "settings_", {})):
        from upstartnet.explain.wording import bought

        results.print(bought(settings, getattr(model, "loss", "log_loss")))
        if cluster.wanted and settings["corrections"]:
            results.print(f"They trained on {counted(settings['correction_rows'], 'row')}.")


def _fit_in_memory(data: str, target: str | None, training: Training, reading: Reading) -> Any:
    from upstartnet.cli.survey import describe_table

    table = training_table(data, reading, training, target)
    model = training.estimator(table)
    describe_table(table, reading)
    with progress("Growing") as advance, reporting_to(advance):
        return model.fit(table.features_as_typed(), table.labels, table.weights, table.groups)
