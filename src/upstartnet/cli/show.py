"""`upstartnet show`: the network as an indented tree."""

from typing import Annotated

from typer import Option

from upstartnet.cli.console import say
from upstartnet.cli.options import ModelPath


def show(
    model: ModelPath,
    nodes: Annotated[
        int, Option(metavar="N", min=1, help="Show the N nodes that saw the most rows.")
    ] = 100,
    terms: Annotated[int, Option(metavar="N", min=0, help="Terms to show for each node.")] = 5,
    network: Annotated[
        int | None, Option(metavar="N", min=0, help="One network of a committee, from 0.")
    ] = None,
) -> None:
    """Print the network as a tree, with each node's rows, errors mended and leading terms."""
    from upstartnet import load
    from upstartnet.explain.outline import outline
    from upstartnet.fitted import fitted_of

    fitted = fitted_of(load(model), "shown")
    for line in outline(fitted, network, nodes, terms):
        print(line)
    if network is None and len(fitted.networks) > 1:
        say("Add --network N to see one of them.")
    elif (size := fitted.networks[network or 0].n_nodes) > nodes:
        say(f"These are the {nodes:,} largest of {size:,} nodes. See all with --nodes {size}.")
