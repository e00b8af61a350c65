"""Trees and the paper's layers as ONNX loops, in which all rows move down one level a step.

`cells` has shape `(columns, rows)`. A row's place is a node, or `~leaf` once it has ended.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from upstartnet.export.arrays import branches_of, splits_of
from upstartnet.export.onnx.graph import DOUBLE, INT64, Graph, Typed
from upstartnet.model.layers import INPUT, NUMBER, LayerNetwork
from upstartnet.model.routers import ABOVE, LEVEL
from upstartnet.model.tree import Tree


def tree_values(g: Graph, trees: Sequence[Tree], cells: str, columns: list[int]) -> str:
    """With shape `(trees, outputs, rows)`."""
    splits = splits_of(trees)
    places = np.searchsorted(columns, splits.columns)

    def onward(at: str) -> str:
        x = g("GatherElements", cells, g.take(places, at))
        threshold = g.take(splits.thresholds, at)
        sides = (
            g("Cast", g(test, x, threshold), to=INT64) for test in ("GreaterOrEqual", "Greater")
        )
        outcome = g("Where", g("IsNaN", x), 3, g("Add", *sides))
        return g.take(splits.targets.ravel(), g("Add", g("Mul", at, 4), outcome))

    return _walk(g, splits.roots, onward, splits.leaves, cells)


def layer_values(g: Graph, network: LayerNetwork, cells: str, columns: list[int]) -> str:
    """With shape `(1, outputs, rows)`. All layers are padded to one size, with idle inputs."""
    roots, targets, leaves = branches_of([network])
    layers = network.layers
    n_inputs = max(1, *(len(layer.inputs) for layer in layers))
    n_neurons = network.wiring.n_branches.max()
    inputs = np.zeros((len(layers), n_inputs), INPUT)
    weights = np.zeros((len(layers), n_inputs, n_neurons))
    biases = np.full((len(layers), n_neurons), -np.inf)
    for node, layer in enumerate(layers):
        inputs[node, : len(layer.inputs)] = layer.inputs
        weights[node, : len(layer.inputs), : len(layer.bias)] = layer.weights.T
        biases[node, : len(layer.bias)] = layer.bias

    def onward(at: str) -> str:
        nodes = g("Squeeze", at, [0])

        def of_rows(by_node: np.ndarray) -> str:
            order = [*range(1, by_node.ndim), 0]
            return g("Transpose", g("Gather", by_node, nodes), perm=order)

        x = g("GatherElements", cells, of_rows(np.searchsorted(columns, inputs["column"])))
        kind, value = of_rows(inputs["kind"]), of_rows(inputs["value"])
        held = g("Min", g("Max", x, of_rows(inputs["low"])), of_rows(inputs["high"]))
        number = g("Mul", g("Sub", held, value), of_rows(inputs["slope"]))
        is_above = g("And", g("Equal", kind, ABOVE), g("Greater", x, value))
        is_level = g("And", g("Equal", kind, LEVEL), g("Equal", x, value))
        passes = g("Cast", g("Or", is_above, is_level), to=DOUBLE)
        weighed = g("Where", g("Equal", kind, NUMBER), number, passes)
        weighed = g("Where", g("IsNaN", x), of_rows(inputs["gap"]), weighed)
        products = g("Mul", g("Unsqueeze", weighed, [1]), of_rows(weights))
        scores = g.total(of_rows(biases[:, None]), products)
        first_branches = g.take(network.wiring.first_branches, at)
        return g.take(targets, g("Add", first_branches, g("ArgMax", scores, axis=0)))

    return _walk(g, roots, onward, leaves, cells)


def _walk(
    g: Graph, roots: np.ndarray, onward: Callable[[str], str], leaves: np.ndarray, cells: str
) -> str:
    def step(_: str, at: str) -> tuple[Any, list[Typed]]:
        at = g("Where", g("Less", at, 0), at, onward(g("Max", at, 0)))
        return g("GreaterOrEqual", g("ReduceMax", at, keepdims=0), 0), [(at, INT64)]

    starts = g.filled(roots[:, None], [1], g("Shape", cells, start=1))
    (ends,) = g.loop("", [(starts, INT64)], step)
    return g("Transpose", g("Gather", leaves, g("Sub", -1, ends)), perm=[0, 2, 1])
