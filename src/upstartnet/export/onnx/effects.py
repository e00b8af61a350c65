"""A network of effects as ONNX operators. The last dimension of every tensor is the rows."""

import numpy as np

from upstartnet.export.arrays import Lookups, starts_of
from upstartnet.export.onnx.graph import DOUBLE, INT64, Graph
from upstartnet.model.axis import CELL, DIFFERENCE, HOUR, LAST_SECOND, RATIO, WEEKDAY, Quantity
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ABOVE, LEVEL, Router, ScoreSide, Test


class EffectScores:
    """Every node scores every row, and a row keeps the scores of the nodes that it reaches."""

    def __init__(self, g: Graph, network: Network, cells: str, columns: list[int]) -> None:
        self.g = g
        self.network = network
        self.cells = cells
        self.columns = columns
        if effects := [effect for node in network.nodes for effect in node.effects]:
            self.lookups = Lookups(effects, network.n_outputs)
            self.values = g.constant(self.lookups.values.ravel())
            self.slots, self.fractions = self._locate()

    def scores(self) -> str:
        """With shape `(outputs, rows)`."""
        g, n_rows = self.g, self.g("Shape", self.cells, start=1)
        scores = g.filled(0.0, [self.network.n_outputs], n_rows)
        at = g.filled(0, n_rows)
        for index, node in enumerate(self.network.nodes):
            is_here = g("Equal", at, index)
            after = g("Add", scores, node.bias[:, None])
            if node.effects:
                after = g.total(g("Unsqueeze", after, [0]), self._effects(node))
            scores = g("Where", is_here, after, scores)
            if node.has_consultants:
                onward = g.take(node.consultants, self._branches(node.router, scores))
                at = g("Where", is_here, onward, at)
        return scores

    def _cell(self, column: int) -> str:
        return self.g("Gather", self.cells, self.columns.index(column))

    def _read(self, quantity: Quantity) -> str:
        g, x = self.g, self._cell(quantity.column)
        if quantity.source == CELL:
            return x
        if quantity.source == DIFFERENCE:
            return g("Sub", x, self._cell(quantity.other))
        if quantity.source == RATIO:
            other = self._cell(quantity.other)
            return g("Where", g("Equal", other, 0.0), np.nan, g("Div", x, other))
        return _date_part(g, quantity.source, x)

    def _locate(self) -> tuple[str, str]:
        """The slots and fractions on each axis, as `Lookups` describes."""
        g, lookups = self.g, self.lookups
        quantities, parts = list(lookups.points), list(lookups.points.values())
        x = g("Concat", *(g("Unsqueeze", self._read(q), [0]) for q in quantities), axis=0)
        starts = starts_of(parts)[:, None]
        firsts, counts = starts[:-1], np.diff(starts, axis=0)
        points = g.constant(np.concatenate([*parts, [np.nan]]))
        below = g.count_below(points, firsts, counts, x)
        is_equal = g("Equal", g.take(points, g("Add", below, firsts)), x)
        is_equal = g("And", is_equal, g("Less", below, counts))
        cells = g("Add", g("Mul", below, 2), g("Cast", is_equal, to=INT64))
        is_gap = g("IsNaN", x)
        cells, x = g("Where", is_gap, 2 * counts + 1, cells), g("Where", is_gap, 0.0, x)

        read = [quantities.index(axis.quantity) for axis in lookups.axes]
        cells = g("Add", g("Gather", cells, read), lookups.first_cells[:-1, None])
        slots = g.take(lookups.slots, cells)
        at = g("Add", slots, lookups.first_slots[:-1, None])
        offsets = g("Sub", g("Gather", x, read), g.take(lookups.origins, at))
        fractions = g("Div", offsets, g.take(lookups.widths, at))
        least, most = lookups.reaches.T[:, :, None]
        fractions = g("Min", g("Where", g("Greater", fractions, least), fractions, least), most)
        # A curve is taken as a grid whose second axis, -1, is this last row of zeros.
        return g("Pad", slots, [0, 0, 1, 0]), g("Pad", fractions, [0, 0, 1, 0])

    def _effects(self, node: Node) -> str:
        """What each adds, with shape `(effects, outputs, rows)`."""
        g, n_outputs = self.g, self.network.n_outputs
        first, second, strides, starts = np.array([self.lookups.layout[e] for e in node.effects]).T
        strides, starts = strides[:, None, None], starts[:, None, None]

        def on(tensor: str, axes: np.ndarray) -> str:
            return g("Gather", tensor, axes[:, None])

        def mix(low: str, high: str, axes: np.ndarray) -> str:
            return g("Add", low, g("Mul", on(self.fractions, axes), g("Sub", high, low)))

        slots = g("Add", g("Mul", on(self.slots, first), strides), on(self.slots, second))
        at = g(
            "Add", g("Mul", slots, n_outputs), starts * n_outputs + np.arange(n_outputs)[:, None]
        )
        steps = 0, 1, strides, strides + 1
        corners = [g.take(self.values, g("Add", at, step * n_outputs)) for step in steps]
        return mix(mix(corners[0], corners[1], second), mix(corners[2], corners[3], second), first)

    def _branches(self, router: Router, scores: str) -> str:
        g = self.g
        if isinstance(router, ScoreSide):
            return g("Cast", g("Greater", g("Gather", scores, 0), float(router.cut)), to=INT64)
        if isinstance(router, Test):
            x = self._cell(router.column)
            value = float(router.value) if router.kind in (ABOVE, LEVEL) else np.nan
            holds = g("Greater" if router.kind == ABOVE else "Equal", x, value)
            passes = g("Cast", g("Xor", holds, bool(router.negated)), to=INT64)
            return g("Where", g("IsNaN", x), int(router.gap_passes), passes)
        offsets = np.array(router.offsets, np.float64)[:, None]
        leads = g("Add", g("Gather", scores, router.classes), offsets)
        return g("ArgMax", leads, axis=0, keepdims=0)


def _date_part(g: Graph, source: int, x: str) -> str:
    def floored(value: str, divisor: int) -> str:
        return g("Div", g("Sub", value, g("Mod", value, divisor)), divisor)

    is_gap = g("IsNaN", x)
    held = g("Min", g("Max", g("Where", is_gap, 0.0, x), -LAST_SECOND), LAST_SECOND)
    seconds = g("Cast", g("Floor", held), to=INT64)
    if source == HOUR:
        part = g("Mod", floored(seconds, 3600), 24)
    elif source == WEEKDAY:
        part = g("Mod", g("Add", floored(seconds, 86_400), 3), 7)
    else:  # The calendar repeats after 400 years, which have 4,800 months.
        month_starts = np.arange(4800).astype("M8[M]").astype("M8[D]").astype(np.int32)
        day = g("Mod", floored(seconds, 86_400), 146_097)
        begun = g.count_below(g.constant(month_starts), 0, 4800, g("Add", day, 1))
        part = g("Add", g("Mod", g("Sub", begun, 1), 12), 1)
    return g("Where", is_gap, np.nan, g("Cast", part, to=DOUBLE))
