"""The report's last section: the network, and what each of its nodes does."""

from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from upstartnet.editing.card import scorecard_frame
from upstartnet.explain.branches import Branches
from upstartnet.explain.diagram import network_svg
from upstartnet.explain.panels import Grid, panel_of
from upstartnet.explain.sketch import Cells, curve_cells, grid_cells
from upstartnet.explain.units import base_texts, score_name
from upstartnet.explain.weights import node_terms
from upstartnet.explain.wording import grouped, number, printable
from upstartnet.model.network import Network
from upstartnet.report.scored import Scored

_MOST_CELLS = 60_000  # This keeps the page's size apart from that of the model.


def network(scored: Scored) -> dict[str, Any]:
    fitted, branches, room = scored.fitted, scored.branches, _MOST_CELLS
    tables: dict[int, list[tuple[str, Cells]] | None] = {}
    for node in sorted(branches.shown, key=lambda node: (-branches.rows[node], node)):
        tables[node] = None  # Unless there is room.
        if room > 0:
            tables[node] = made = [] if branches.rules(node) else list(_tables(branches, node))
            room -= sum(len(headings) * len(lines) for _, (headings, lines, _) in made)
    return {
        "card": fitted.scale and scorecard_frame(fitted).to_dict("records"),
        "diagram": Markup(network_svg(branches, linked=True)),
        "panels": [(n, _exits(branches, n), tables[n]) for n in sorted(branches.shown)],
        "has_effects": isinstance(branches.network, Network),
        "score_name": score_name(fitted),
    }


def _tables(branches: Branches, node: int) -> Iterator[tuple[str, Cells]]:
    """All that it takes to work out the node's scores by hand, with titles."""
    fitted, network = branches.fitted, branches.network
    if not isinstance(network, Network):
        labels, terms = node_terms(fitted, network, node)
        lines = [
            [printable(name or "bias", 160), *(grouped(number(w, 5)) for w in weights)]
            for name, weights in terms.items()
            if weights.any()
        ]
        headings = ["term", *(branches.labels[label] for label in labels)]
        yield "Weights", (headings, lines, "<" + ">" * len(labels))
        return
    bases = base_texts(fitted, node, network.nodes[node].bias)
    names = branches.labels if len(bases) > 1 else ["all rows"]
    yield "Base", (["", "base"], list(map(list, zip(names, bases, strict=True))), "<>")
    for effect in (effect for effect in branches.effects_at(node) if effect.kind != "test"):
        panel = panel_of(effect, whole=True)
        if not isinstance(panel, Grid):
            yield effect.name, curve_cells(fitted, panel)
            continue
        for line, label in enumerate(panel.labels):
            whose = f", for {branches.labels[label]}" if len(panel.labels) > 1 else ""
            yield effect.name + whose, grid_cells(panel, line, blanks=False)


def _exits(branches: Branches, node: int) -> list[tuple[str, int]]:
    """Each kind of row, and the node that it goes to; -1 if this one's answer is final."""
    if rules := branches.rules(node):
        below = branches.wiring.consultants[[rule.branch for rule in rules]]
        return list(zip(branches.rule_lines(rules), below.tolist(), strict=True))
    exits = [(f"for {branches.takes(below)}", below) for below in branches.consultants(node)]
    if len(exits) < branches.wiring.n_branches[node]:
        exits.append(("for any other row" if exits else "for every row", -1))
    return exits
