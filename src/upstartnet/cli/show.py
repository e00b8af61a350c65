"""`upstartnet show`: the effects, the columns and the network as text."""

from typing import Annotated

from typer import Option

from upstartnet.cli.console import say
from upstartnet.cli.options import ModelPath


def show(
    model: ModelPath,
    nodes: Annotated[
        int, Option(metavar="N", min=1, help="Show the N nodes that saw the most rows.")
    ] = 100,
    terms: Annotated[int, Option(metavar="N", min=0, help="Effects to name at each node.")] = 5,
    network: Annotated[
        int | None, Option(metavar="N", min=0, help="One network of a committee, from 0.")
    ] = None,
    effects: Annotated[
        int, Option(metavar="N", min=0, help="Show the N leading effects.")
    ] = 40,
    all_levels: Annotated[
        bool, Option("--all-levels", help="List every level and point of each effect.")
    ] = False,
) -> None:
    """Print each effect's table, how each column changes the answer, and the network."""
    from upstartnet import load
    from upstartnet.explain.outline import outline
    from upstartnet.fitted import fitted_of

    fitted = fitted_of(load(model), "shown")
    for line in outline(fitted, network, nodes, terms, effects, all_levels):
        print(line)
    if network is None and len(fitted.networks) > 1:
        say("Add --network N to see one of them.")
    elif (size := fitted.networks[network or 0].wiring.n_nodes) > nodes:
        say(f"These are the {nodes:,} largest of {size:,} nodes. See all with --nodes {size}.")
