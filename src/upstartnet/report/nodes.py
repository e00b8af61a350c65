"""The report's last section: the network, and what each of its nodes does."""

from typing import Any

from markupsafe import Markup

from upstartnet.explain.branches import Branches
from upstartnet.explain.scorecard import scorecard_lines
from upstartnet.explain.svg import network_svg
from upstartnet.report.scored import Scored

# These keep the page's size apart from that of the model.
_MOST_TERMS = 20_000
_FEWEST_TERMS = 30  # For each node, once the larger ones have had the rest.


def network(scored: Scored) -> dict[str, Any]:
    branches, terms, room = scored.branches, {}, _MOST_TERMS
    for node in sorted(branches.shown, key=lambda node: (-branches.rows[node], node)):
        if not branches.rules(node):
            terms[node] = branches.leading_terms(node, max(room * 3 // 4, _FEWEST_TERMS))
            room -= len(terms[node][0])
    return {
        "card": scored.fitted.tallies and scorecard_lines(scored.fitted),
        "diagram": Markup(network_svg(branches, linked=True)),
        "panels": [(n, _exits(branches, n), terms.get(n)) for n in sorted(branches.shown)],
    }


def _exits(branches: Branches, node: int) -> list[tuple[str, int]]:
    """Each kind of row, and the node that it goes to; -1 if this one's answer is final."""
    if rules := branches.rules(node):
        below = branches.network.neurons["consultant"][[rule.neuron for rule in rules]]
        return list(zip(branches.rule_lines(rules), below.tolist(), strict=True))
    exits = [(f"for {branches.takes(below)}", below) for below in branches.consultants(node)]
    if len(exits) < len(branches.network.neurons_of(node)):
        exits.append(("for any other row" if exits else "for every row", -1))
    return exits
