"""How much each effect and each column matters to a network."""

import numpy as np

from upstartnet.fitted import Fitted
from upstartnet.model.layers import NUMBER, Layer, LayerNetwork
from upstartnet.model.network import Network
from upstartnet.model.routers import LEVEL, MISSING, Test
from upstartnet.model.tree import Tree
from upstartnet.table.schema import Schema


def as_shares(sizes: np.ndarray) -> np.ndarray:
    return sizes / sizes.sum() if sizes.any() else sizes


def contrasts(n_outputs: int, labels: np.ndarray | int) -> np.ndarray:
    """The factors on the outputs that give each label's log-odds, or its lead over the mean."""
    column = np.asarray(labels)[..., None]
    if n_outputs == 1:
        return 2.0 * column - 1
    return (column == np.arange(n_outputs)) - 1 / n_outputs


def mean_contributions(
    fitted: Fitted, network: Network, matrix: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Their mean size towards the class predicted: for each column, and for each effect.

    Effects are in the order of the nodes, and a node's test follows its tables.
    """
    said = network.scores(matrix).argmax(axis=1)
    blends = contrasts(network.n_outputs, said)
    firsts = np.cumsum([0, *(node.n_effects for node in network.nodes)])
    by_column = {column: np.zeros(len(matrix)) for column in network.columns}
    by_effect = np.zeros(firsts[-1])
    for visit in network.visits(matrix):
        node, rows = network.nodes[visit.node], visit.rows
        for place, effect in enumerate(node.effects, firsts[visit.node]):
            pushes = np.einsum("ro,ro->r", effect.scores(matrix, rows), blends[rows])
            if effect.columns == (fitted.offset,):  # The one effect that is not centred.
                pushes -= np.average(pushes, weights=weights[rows])
            by_effect[place] = np.abs(pushes) @ weights[rows]
            for column in effect.columns:
                by_column[column][rows] += pushes / len(effect.columns)
        parent = network.wiring.parents[visit.node]
        if parent >= 0 and isinstance(test := network.nodes[parent].router, Test):
            pushes = blends[rows] @ node.bias
            by_effect[firsts[parent + 1] - 1] += np.abs(pushes) @ weights[rows]
            by_column[test.column][rows] += pushes
    of_columns = np.zeros(matrix.shape[1])
    for column, pushes in by_column.items():
        of_columns[column] = np.abs(pushes) @ weights
    return of_columns, by_effect


def column_gains(network: Tree | LayerNetwork, schema: Schema) -> np.ndarray:
    """The fall in Gini impurity that is owed to each column."""
    gains, n_columns = node_gains(network), len(schema.columns)
    if isinstance(network, Tree):
        n_tests = np.diff(network.first_tests)
        by_test = np.repeat(gains / n_tests.clip(1), n_tests)
        return np.bincount(network.tests["column"], by_test, n_columns).astype(np.float64)
    total = np.zeros(n_columns)
    for gain, layer in zip(gains, network.layers, strict=True):
        shares = as_shares(input_strengths(layer, schema))
        np.add.at(total, layer.inputs["column"], gain * shares)
    return total


def node_gains(network: Tree | LayerNetwork) -> np.ndarray:
    """The fall in Gini impurity at each node: the spread of its branches' class shares."""
    rows, shares = network.wiring.rows, _class_shares(network)
    firsts = network.wiring.first_branches[:-1]
    totals = np.add.reduceat(rows[:, None] * shares, firsts)
    sizes = np.add.reduceat(rows, firsts)
    apart = np.add.reduceat(rows * np.square(shares).sum(axis=1), firsts)
    together = (totals * (totals / np.where(sizes > 0, sizes, 1)[:, None])).sum(axis=1)
    return np.maximum(apart - together, 0)


def _class_shares(network: Tree | LayerNetwork) -> np.ndarray:
    """Each branch's answer, with its top class's share put back to what training counted."""
    rows, shares = network.wiring.rows, network.values.copy()
    top = np.arange(len(shares)), shares.argmax(axis=1)
    wrong = network.wiring.errors / np.where(rows > 0, rows, 1)
    shares[top] = 0
    shares *= (wrong / np.maximum(shares.sum(axis=1), 1e-300))[:, None]
    shares[top] = 1 - wrong
    return shares


def typical_inputs(layer: Layer, schema: Schema) -> np.ndarray:
    """About the mean of each input: training fills a number's gaps with that."""
    typical = np.where(layer.inputs["kind"] == NUMBER, layer.inputs["gap"], 0.5)
    for place, (kind, index, value) in enumerate(
        layer.inputs[["kind", "column", "value"]].tolist()
    ):
        if kind == MISSING:
            typical[place] = schema.columns[index].gaps
        elif kind == LEVEL:
            typical[place] = schema.columns[index].shares[int(value)]
    return typical


def input_strengths(layer: Layer, schema: Schema) -> np.ndarray:
    """Roughly how far each input moves the neurons' scores apart. Numbers are standardised."""
    shares = typical_inputs(layer, schema)
    variances = np.where(layer.inputs["kind"] == NUMBER, 1.0, (shares * (1 - shares)).clip(0.002))
    return layer.weights.std(axis=0) * np.sqrt(variances)
