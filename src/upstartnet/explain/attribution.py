"""Sharing a row's score out among its columns, for any kind of model.

*Parts* have a line for each row, with each column's contribution and then the base.
*Blends* have a line for each row too: the score shared out is the outputs times those factors.
"""

import numpy as np
from scipy.special import exprel, log_softmax

from upstartnet.explain.importance import contrasts, typical_inputs
from upstartnet.explain.rules import deciding_shares, rules_of
from upstartnet.fitted import AnyNetwork, Fitted
from upstartnet.model.layers import Layer, LayerNetwork, input_values
from upstartnet.model.link import scores_of
from upstartnet.model.network import Network
from upstartnet.model.routers import Test
from upstartnet.model.tree import Tree
from upstartnet.table.schema import Schema

BASE, _SEVERAL = -1, -2  # In place of a column.
_CHUNK_CELLS = 1 << 21


def in_probability(fitted: Fitted) -> bool:
    """The members of a committee, and the nodes of a tree, have no score in common."""
    is_lone = len(fitted.networks) == 1 and isinstance(fitted.networks[0], Network)
    return not (is_lone or fitted.corrections)


def contributions(fitted: Fitted, matrix: np.ndarray, towards: np.ndarray | int) -> np.ndarray:
    """The parts towards one class, or each row's own: see `ReadableMixin.contributions`."""
    labels, parts = np.broadcast_to(towards, len(matrix)), no_parts(matrix)
    n_classes = len(fitted.classes)
    for rows in chunks(fitted, matrix):
        if in_probability(fitted):
            for vote, network in zip(fitted.votes, fitted.networks, strict=True):
                _add_probability(parts[rows], fitted, network, vote, matrix[rows], labels[rows])
            parts[rows, BASE] -= 1 / n_classes
            continue
        blends = contrasts(n_classes if n_classes > 2 else 1, labels[rows])
        parts[rows] = score_parts(fitted, matrix[rows], blends)
        add_corrections(parts[rows], fitted, matrix[rows], blends)
        if fitted.is_regression:
            parts[rows, BASE] += held_by(fitted, fitted.scores(matrix[rows])[:, 0])
            add_exposure(parts[rows], fitted, matrix[rows])
    return parts


def chunks(fitted: Fitted, matrix: np.ndarray) -> list[slice]:
    size = max(_CHUNK_CELLS // (matrix.shape[1] + len(fitted.classes)), 1)
    return [slice(start, start + size) for start in range(0, len(matrix), size)]


def no_parts(matrix: np.ndarray) -> np.ndarray:
    return np.zeros((len(matrix), matrix.shape[1] + 1), order="F")


def held_by(fitted: Fitted, scores: np.ndarray) -> np.ndarray:
    """How far a regression's bounds move these scores."""
    bounds = np.array([fitted.link.low, fitted.link.high])
    if fitted.has_log_link:
        with np.errstate(divide="ignore"):
            bounds = np.log(bounds.clip(0))
    return scores.clip(*bounds) - scores


def add_exposure(parts: np.ndarray, fitted: Fitted, matrix: np.ndarray) -> None:
    if fitted.exposure is not None:
        with np.errstate(divide="ignore"):
            parts[:, fitted.exposure] += np.log(matrix[:, fitted.exposure])


def add_corrections(
    parts: np.ndarray, fitted: Fitted, matrix: np.ndarray, blends: np.ndarray
) -> None:
    for tree in fitted.corrections:
        _add_path(parts, fitted.schema, tree, tree.values, matrix, blends)


def score_parts(fitted: Fitted, matrix: np.ndarray, blends: np.ndarray) -> np.ndarray:
    """Of a single network's last scores, before any corrections."""
    network = fitted.networks[0]
    if isinstance(network, Network):
        return _effect_parts(network, matrix, blends)
    parts = no_parts(matrix)
    _add_path(parts, fitted.schema, network, scores_of(network.values), matrix, blends)
    return parts


def node_parts(network: Network, node: int, matrix: np.ndarray, blends: np.ndarray) -> np.ndarray:
    """What one node adds. An effect's value is shared equally among its columns."""
    parts = no_parts(matrix)
    for effect in network.nodes[node].effects:
        pushes = np.einsum("ro,ro->r", effect.scores(matrix), blends) / len(effect.columns)
        for column in effect.columns:
            parts[:, column] += pushes
    parts[:, bias_owner(network, node)] += blends @ network.nodes[node].bias
    return parts


def bias_owner(network: Network, node: int) -> int:
    """A node's bias is owed to the column of any test that sent the row there."""
    router = network.nodes[network.wiring.parents[node]].router if node else None
    return router.column if isinstance(router, Test) else BASE


def layer_parts(schema: Schema, layer: Layer, matrix: np.ndarray, blends: np.ndarray) -> np.ndarray:
    """Of a blend of the neurons' scores, measured from a typical row."""
    parts, typical = no_parts(matrix), typical_inputs(layer, schema)
    values = input_values(matrix, np.arange(len(matrix)), layer.inputs) - typical[:, None]
    np.add.at(parts.T, layer.inputs["column"], values * (blends @ layer.weights).T)
    parts[:, BASE] = blends @ (layer.bias + layer.weights @ typical)
    return parts


def branch_changes(network: Tree | LayerNetwork, values: np.ndarray) -> np.ndarray:
    """How far each branch's `values` are from those before: its caller's, or the root's mean."""
    wiring, root = network.wiring, network.wiring.branches_of(0)
    mean = np.average(values[root], axis=0, weights=wiring.rows[root] + 1e-300)
    return values - np.vstack([values, mean])[wiring.callers[wiring.owners]]


def _effect_parts(network: Network, matrix: np.ndarray, blends: np.ndarray) -> np.ndarray:
    parts = node_parts(network, 0, matrix, blends)
    for visit in network.visits(matrix) if len(network.nodes) > 1 else ():
        if visit.node > 0:
            rows = visit.rows
            parts[rows] += node_parts(network, visit.node, matrix[rows], blends[rows])
    return parts


def _add_probability(
    parts: np.ndarray,
    fitted: Fitted,
    network: AnyNetwork,
    vote: float,
    matrix: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Log-odds are rescaled to the change in probability from a typical row of the path."""
    is_label = labels[:, None] == np.arange(len(fitted.classes))
    if not isinstance(network, Network):
        _add_path(parts, fitted.schema, network, network.values, matrix, vote * is_label)
        return
    typical, scores = np.zeros((2, *is_label.shape))
    outputs = slice(-network.n_outputs, None)  # Of two classes, the first scores 0.
    for visit in network.visits(matrix):
        scores[visit.rows, outputs] = visit.scores
        if bias_owner(network, visit.node) == BASE:
            typical[visit.rows, outputs] += network.nodes[visit.node].bias
    slopes = (1 - network.link.floor) * _secant_slopes(typical, scores, is_label)
    parts[:, :BASE] += _effect_parts(network, matrix, vote * slopes[:, outputs])[:, :BASE]
    parts[:, BASE] += vote * network.link.answers(typical[:, outputs])[is_label]


def _add_path(
    parts: np.ndarray,
    schema: Schema,
    network: Tree | LayerNetwork,
    values: np.ndarray,
    matrix: np.ndarray,
    blends: np.ndarray,
) -> None:
    """Credit each node's columns with the change that it makes in the branches' `values`."""
    wiring, changes = network.wiring, branch_changes(network, values)
    parts[:, BASE] += blends @ (values[0] - changes[0])
    branches, lone_columns = network.ends(matrix), _lone_columns(network)
    depths = wiring.depths[wiring.owners]
    for depth in range(depths[branches].max(), -1, -1):
        rows = np.flatnonzero(depths[branches] == depth)
        nodes = wiring.owners[branches[rows]]
        moves = np.einsum("ro,ro->r", changes[branches[rows]], blends[rows])
        is_lone = lone_columns[nodes] != _SEVERAL
        parts[rows[is_lone], lone_columns[nodes[is_lone]]] += moves[is_lone]
        for node in np.unique(nodes[~is_lone]):
            here, move = rows[nodes == node], moves[nodes == node, None]
            if rules := rules_of(network, node):
                parts[here] += move * deciding_shares(rules, matrix[here])
            elif isinstance(network, LayerNetwork):
                worth = blends[here] @ values[wiring.branches_of(node)].T
                leads = worth - worth.mean(axis=1, keepdims=True)
                pushes = layer_parts(schema, network.layers[node], matrix[here], leads)
                parts[here] += move * _shares_by_push(pushes * np.sign(move))
        branches[rows] = wiring.callers[nodes]


def _lone_columns(network: Tree | LayerNetwork) -> np.ndarray:
    """For each node of a tree that makes one test, its column; these need no sharing."""
    columns = np.full(network.wiring.n_nodes, _SEVERAL)
    if isinstance(network, Tree):
        is_lone = np.diff(network.first_tests) == 1
        columns[is_lone] = network.tests["column"][network.first_tests[:-1][is_lone]]
    return columns


def _shares_by_push(pushes: np.ndarray) -> np.ndarray:
    """Shares of a change that sum to 1, and are negative for a column that pushed against it."""
    pushes[:, BASE] = ~pushes[:, :BASE].any(axis=1)
    pushes = np.where((pushes > 0).any(axis=1, keepdims=True), pushes, -pushes)
    against, towards = np.minimum(pushes, 0), np.maximum(pushes, 0)
    against /= np.abs(pushes).sum(axis=1, keepdims=True)
    rest = (1 - against.sum(axis=1)) / towards.sum(axis=1)
    return against + towards * rest[:, None]


def _secant_slopes(start: np.ndarray, end: np.ndarray, is_label: np.ndarray) -> np.ndarray:
    """Slopes whose product with `end - start` is exactly the change in the label's softmax.

    That softmax is p = 1 / sum(odds), with each class's odds against the label, so it changes by
    -p(start) p(end) times the sum of the changes in the odds. Each of those is the change in the
    log-odds times the logarithmic mean of the odds.
    """
    before, after = log_softmax(start, axis=1), log_softmax(end, axis=1)
    first, second = before + after[is_label][:, None], after + before[is_label][:, None]
    slopes = -np.exp(np.maximum(first, second)) * exprel(-np.abs(second - first))
    slopes[is_label] = 0
    slopes[is_label] = -slopes.sum(axis=1)
    return slopes
