"""`upstartnet show`: the effects, the columns and the network as text."""

from upstartnet.cli.command import flag, switch
from upstartnet.cli.console import say
from upstartnet.cli.options import ModelPath
from upstartnet.cli.tables import open_model


def show(
    model: ModelPath,
    nodes: int = flag("N", "Show the N nodes that saw the most rows.", default=100, min=1),
    terms: int = flag("N", "Effects to name at each node.", default=5, min=0),
    network: int | None = flag("N", "One network of a committee, from 0.", min=0),
    effects: int = flag("N", "Show the N leading effects.", default=40, min=0),
    all_levels: bool = switch("--all-levels", "List every level and point of each effect."),
) -> None:
    """Print each effect's table, how each column changes the answer, and the network."""
    from upstartnet.explain.outline import outline

    _, fitted = open_model(model)
    for line in outline(fitted, network, nodes, terms, effects, all_levels):
        print(line)
    if network is None and len(fitted.networks) > 1:
        say("Add --network N to see one of them.")
    elif (size := fitted.networks[network or 0].wiring.n_nodes) > nodes:
        say(f"These are the {nodes:,} largest of {size:,} nodes. See all with --nodes {size}.")
