"""The report's last section: the network, and what each of its nodes does."""

from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from upstartnet.explain.branches import Branches, WeightedTerm
from upstartnet.explain.outline import summary
from upstartnet.explain.svg import markup, network_svg
from upstartnet.report.scored import Scored

# These keep the page's size apart from that of the model.
_MOST_NODES = 400
_MOST_TERMS = 20_000
_FEWEST_TERMS = 30  # For each node, once the larger ones have had the rest.


@dataclass(frozen=True)
class Exit:
    """Some of a node's rows, and the node that they go to; -1 if its answer is final."""

    text: str
    node: int


@dataclass(frozen=True)
class Panel:
    node: int
    exits: list[Exit]
    terms: list[WeightedTerm] | None  # None for a node of rules.


def network(scored: Scored) -> dict[str, Any]:
    branches = Branches(scored.fitted, scored.network, _MOST_NODES)
    panels, room = {}, _MOST_TERMS
    for node in sorted(branches.shown, key=lambda node: (-branches.rows[node], node)):
        panels[node] = _panel(branches, node, max(room * 3 // 4, _FEWEST_TERMS))
        room -= len(panels[node].terms or ())
    return {
        "branches": branches,
        "summary": summary(scored.fitted),
        "diagram": Markup(markup(network_svg(branches, linked=True))),
        "panels": [panels[node] for node in sorted(panels)],
    }


def _panel(branches: Branches, node: int, most_terms: int) -> Panel:
    if rules := branches.rules(node):
        below = branches.network.neurons["consultant"][[rule.neuron for rule in rules]]
        return Panel(node, list(map(Exit, branches.rule_lines(rules), below.tolist())), None)
    consultants = branches.consultants(node)
    exits = [Exit(f"for {branches.takes(below)}", below) for below in consultants]
    if len(consultants) < len(branches.network.neurons_of(node)):
        exits.append(Exit("for any other row" if consultants else "for every row", -1))
    return Panel(node, exits, branches.leading_terms(node, most_terms))
