"""The paper's layers, a level of nodes at a time. A row's place is a node, or `~leaf` at its end.

Sums keep the model's order, since a tie between neurons decides the whole answer.
"""

import numpy as np

from upstartnet.export.arrays import branches_of
from upstartnet.export.sql.effects import Effects
from upstartnet.export.sql.limits import LONGEST_SUM
from upstartnet.export.sql.syntax import case, total
from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.layers import NUMBER, Layer, LayerNetwork
from upstartnet.model.routers import LEVEL, Test

_MOST_LEVELS_SUMMED = 300  # A column with more is looked up.


class LayerValues:
    """`room` is how many further columns a step may have, to compute an input only once."""

    def __init__(self, effects: Effects, room: int) -> None:
        self.effects = effects
        self.steps = effects.steps
        self.dialect = effects.dialect
        self.room = room
        self._inputs: dict[tuple, str] = {}

    def of(self, network: LayerNetwork) -> list[str]:
        """Each output's value at the leaf where a row ends."""
        wiring, dialect, at = network.wiring, self.dialect, "0"
        _, targets, leaves = branches_of([network])
        for depth in range(wiring.depths.max() + 1):
            layers = {i: network.layers[i] for i in np.flatnonzero(wiring.depths == depth).tolist()}
            scores = self._scores(layers, at)
            routes = {}
            for index in layers:
                onward = list(map(str, targets[wiring.branches_of(index)]))
                routes[index] = dialect.first_top(scores[: len(onward)], onward)
            at = self.steps.define("routed", "node", dialect.switch(at, routes, at))
        return [dialect.element(values, f"-{at}") for values in leaves.T]

    def _scores(self, layers: dict[int, Layer], at: str) -> list[str]:
        """For the first neuron of the node that a row is `at`, for the second, and so on."""
        dialect, define = self.dialect, self.steps.define
        inputs, weights, tables = {}, {}, {}
        for index, layer in layers.items():
            is_summed, tables[index] = self._level_tables(layer)
            inputs[index] = list(map(self._input, layer.inputs[is_summed].tolist()))
            weights[index] = np.column_stack([layer.bias, layer.weights[:, is_summed]])
        listed = ""
        # DuckDB gives each operator a buffer of its own, but a list of weights is one constant.
        if dialect.name == "duckdb" and dialect.is_large:
            lists = {i: f"LIST_VALUE({', '.join(['1e0', *given])})" for i, given in inputs.items()}
            listed = define("listed", "inputs", dialect.switch(at, lists))
        scores = []
        for neuron in range(max(map(len, weights.values()))):
            present = {index: rows[neuron] for index, rows in weights.items() if neuron < len(rows)}
            score = dialect.real(0)
            if listed:
                arrays = {index: dialect.array(row) for index, row in present.items()}
                score = define("scores", "score", _dot(dialect.switch(at, arrays), listed))
            addends = {
                index: ([] if listed else self._products(row, inputs[index]))
                + tables[index][neuron]
                for index, row in present.items()
            }
            for start in range(0, max(map(len, addends.values())), LONGEST_SUM):
                some = slice(start, start + LONGEST_SUM)
                sums = {index: total([score, *parts[some]]) for index, parts in addends.items()}
                score = define("scores", "score", dialect.switch(at, sums, score))
            scores.append(score)
        return scores

    def _products(self, bias_and_weights: np.ndarray, inputs: list[str]) -> list[str]:
        bias, *weights = bias_and_weights.tolist()
        anchor = self.effects.cell(next(iter(self.effects.cells)))
        pairs = zip(weights, inputs, strict=True)
        products = [
            f"{x} * {self.dialect.operand(weight, anchor)}" for weight, x in pairs if weight
        ]
        return [self.dialect.number(bias), *products]

    def _level_tables(self, layer: Layer) -> tuple[np.ndarray, list[list[str]]]:
        """Which inputs are summed; and for each neuron, a table for each column of many levels."""
        inputs, is_summed = layer.inputs, np.count_nonzero(layer.weights, axis=0) > 0
        is_level = is_summed & (inputs["kind"] == LEVEL)
        tables: list[list[str]] = [[] for _ in layer.bias]
        for column in np.flatnonzero(np.bincount(inputs["column"][is_level]) > _MOST_LEVELS_SUMMED):
            taken = is_level & (inputs["column"] == column)
            codes, places = np.unique(inputs["value"][taken], return_inverse=True)
            axis = Axis(Quantity(int(column)), np.zeros(1), codes)
            for neuron, weights in enumerate(layer.weights[:, taken]):
                values = np.hstack(
                    [0, np.bincount(places, weights), weights @ inputs["gap"][taken]]
                )
                tables[neuron].append(self.effects.table([axis], values))
            is_summed &= ~taken
        return is_summed, tables

    def _input(self, record: tuple) -> str:
        if record in self._inputs:
            return self._inputs[record]
        kind, column, value, slope, low, high, gap = record
        dialect, x = self.dialect, self.effects.cell(column)
        branches = [(f"{x} IS NULL", dialect.number(gap))]
        if kind == NUMBER:
            distance = self.effects.shifted(dialect.held(x, low, high), value, x)
            spelled = case(branches, f"{distance} * {dialect.operand(slope, x)}")
        else:
            passes = self.effects.any_passes([Test(column, kind, value)])
            spelled = case([*branches, (passes, "1")], dialect.real(0))
        if len(self._inputs) < self.room:
            stem = f"input_{self.effects.title(Quantity(column))}"
            spelled = self._inputs[record] = self.steps.define("derived", stem, spelled)
        return spelled


def _dot(weights: str, inputs: str) -> str:
    """DuckDB's own list_dot_product does not keep the order."""
    products = f"LIST_TRANSFORM({weights}, LAMBDA _w, _i: _w * {inputs}[_i])"
    return f"LIST_REDUCE({products}, LAMBDA _sum, _product: _sum + _product)"
