"""Each kind of network in C: the tables that it needs, and the statement that scores it."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from upstartnet.export.arrays import Lookups, branches_of, splits_of, starts_of
from upstartnet.export.c import literals
from upstartnet.export.plan import Plan
from upstartnet.fitted import AnyNetwork
from upstartnet.model.axis import CELL, DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Quantity
from upstartnet.model.layers import INPUT, LayerNetwork
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ABOVE, LEVEL, Router, ScoreSide, Test
from upstartnet.model.tree import Tree

_READINGS = {
    CELL: "row[{0}]",
    DIFFERENCE: "row[{0}] - row[{1}]",
    RATIO: "row[{1}] == 0 ? NAN : row[{0}] / row[{1}]",
    HOUR: "upstart_hour(row[{0}])",
    WEEKDAY: "upstart_weekday(row[{0}])",
    MONTH: "upstart_month(row[{0}])",
}


def function(signature: str, statements: Sequence[str]) -> str:
    return signature + "\n{\n" + "".join(f"    {line}\n" for line in statements) + "}"


class Networks:
    """Collects the `tables` and the `functions` of all a model's networks and corrections."""

    def __init__(self, plan: Plan, precision: str) -> None:
        self.plan = plan
        self.precision = precision
        self.tables: dict[str, np.ndarray] = {}
        self.functions: list[str] = []
        self.n_places = 0  # The most that a row has on the stack at once.
        self._roots: dict[AnyNetwork, int] = {}
        networks = [member.network for member in plan.members] + [*plan.fitted.corrections]
        if trees := [network for network in networks if isinstance(network, Tree)]:
            self._store_trees(trees)
        if layered := [network for network in networks if isinstance(network, LayerNetwork)]:
            self._store_layers(layered)
        self._store_effects([network for network in networks if isinstance(network, Network)])

    def real(self, value: float) -> str:
        return literals.real(value, self.precision)

    def scoring(self, network: AnyNetwork, sums: str = "scores", vote: float = 1.0) -> str:
        """The statement that adds what `network` gives the row to `sums`."""
        root = self._roots[network]
        if isinstance(network, Network):
            return f"upstart_network_{root}(row, {sums});"
        kind = "tree" if isinstance(network, Tree) else "layers"
        return f"upstart_add_{kind}(row, {root}, {self.real(vote)}, {sums});"

    def _store_trees(self, trees: list[Tree]) -> None:
        splits = splits_of(trees)
        self._roots.update(zip(trees, splits.roots.tolist(), strict=True))
        self.tables |= {
            "split_columns": splits.columns,
            "split_thresholds": splits.thresholds,
            "split_targets": splits.targets,
            "tree_leaves": splits.leaves,
        }

    def _store_layers(self, networks: list[LayerNetwork]) -> None:
        roots, targets, leaves = branches_of(networks)
        self._roots.update(zip(networks, roots.tolist(), strict=True))
        layers = [layer for network in networks for layer in network.layers]
        for name, plural, parts in (
            ("neuron", "biases", [layer.bias for layer in layers]),
            ("weight", "weights", [layer.weights.T.ravel() for layer in layers]),
        ):
            self.tables[f"first_{name}"] = starts_of(parts)
            self.tables[plural] = np.concatenate(parts).astype(np.float64)
        inputs = np.concatenate([layer.inputs for layer in layers])
        self.tables |= {f"input_{field}": inputs[field] for field in INPUT.names or ()}
        self.tables["first_input"] = starts_of([layer.inputs for layer in layers])
        self.tables |= {"neuron_targets": targets, "layer_leaves": leaves}

    # Effects are written out, so that the compiler knows every table's place and size.

    def _store_effects(self, networks: list[Network]) -> None:
        nodes = [node for network in networks for node in network.nodes]
        if effects := [effect for node in nodes for effect in node.effects]:
            self.lookups = lookups = Lookups(effects, self.plan.n_scores)
            points = list(lookups.points.values())
            self._first_points = dict(zip(lookups.points, starts_of(points).tolist(), strict=False))
            self.tables |= {
                "marks": np.concatenate(points),
                "slots": lookups.slots,
                "origins": lookups.origins,
                "widths": lookups.widths,
                "values": lookups.values,
            }
        first_node = 0
        for network in networks:
            self._roots[network] = first_node
            self._write_network(network, first_node)
            first_node += len(network.nodes)

    def _write_network(self, network: Network, first_node: int) -> None:
        read = {q for node in network.nodes for effect in node.effects for q in effect.quantities}
        cells = {quantity: place for place, quantity in enumerate(sorted(read))}
        for index, node in reversed(list(enumerate(network.nodes, first_node))):
            parameters = "const real *row, const upstart_place *cells, real *scores"
            statements = [*self._add_node(node, cells), *self._route(node, first_node)]
            signature = f"static void upstart_node_{index}({parameters})"
            self.functions.append(function(signature, [*statements, "(void)row, (void)cells;"]))
        statements = [f"upstart_place cells[{len(cells) or 1}]{'' if cells else ' = {{0, 0}}'};"]
        for quantity, place in cells.items():
            value = _READINGS[quantity.source].format(*quantity.columns)
            points = f"{self._first_points[quantity]}, {len(self.lookups.points[quantity])}"
            statements.append(f"cells[{place}] = upstart_locate({value}, {points});")
        statements.append(f"upstart_node_{first_node}(row, cells, scores);")
        signature = f"static void upstart_network_{first_node}(const real *row, real *scores)"
        self.functions.append(function(signature, statements))

    def _add_node(self, node: Node, cells: dict[Quantity, int]) -> Iterator[str]:
        for output, bias in enumerate(node.bias.tolist()):
            yield f"scores[{output}] += {self.real(bias)};"
        located: set[int] = set()
        for effect in node.effects:
            first_axis, second_axis, stride, first_slot = self.lookups.layout[effect]
            for axis in sorted({first_axis, second_axis} - {-1} - located):
                yield self._on_axis(axis, cells)
                located.add(axis)
            names = " and ".join(self.plan.fitted.schema.columns[c].name for c in effect.columns)
            remark = "/* " + re.sub(r"[^\w ]", "_", names[:60], flags=re.ASCII) + " */"
            if second_axis < 0:
                yield f"upstart_add_curve(scores, {first_slot}, a{first_axis}); {remark}"
            else:
                axes = f"a{first_axis}, a{second_axis}"
                yield f"upstart_add_grid(scores, {first_slot}, {stride}, {axes}); {remark}"
        self.n_places = max(self.n_places, len(cells) + len(located))

    def _on_axis(self, axis: int, cells: dict[Quantity, int]) -> str:
        lookups = self.lookups
        cell = f"cells[{cells[lookups.axes[axis].quantity]}]"
        starts = f"{lookups.first_cells[axis]}, {lookups.first_slots[axis]}"
        reach = ", ".join(map(self.real, lookups.reaches[axis]))
        return f"const upstart_place a{axis} = upstart_on_axis({cell}, {starts}, {reach});"

    def _route(self, node: Node, first_node: int) -> Iterator[str]:
        if not node.has_consultants:
            return
        yield from self._choose_branch(node.router)
        for branch, consultant in enumerate(node.consultants):
            if consultant >= 0:
                call = f"upstart_node_{first_node + consultant}(row, cells, scores);"
                yield f"if (branch == {branch}) {call}"

    def _choose_branch(self, router: Router) -> Iterator[str]:
        if isinstance(router, ScoreSide):
            yield f"const int branch = scores[0] > {self.real(router.cut)};"
        elif isinstance(router, Test):
            x, value = f"row[{router.column}]", self.real(router.value)
            holds = {ABOVE: f"({x} > {value})", LEVEL: f"({x} == {value})"}.get(router.kind, "0")
            outcome = "!" * router.negated + holds
            yield f"const int branch = isnan({x}) ? {int(router.gap_passes)} : {outcome};"
        else:
            pairs = zip(router.classes, router.offsets, strict=True)
            leads = ", ".join(f"scores[{label}] + {self.real(offset)}" for label, offset in pairs)
            yield f"const real leads[] = {{{leads}}};"
            yield f"const int branch = upstart_top(leads, {router.n_branches});"
