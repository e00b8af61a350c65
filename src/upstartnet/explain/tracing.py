"""Following rows through a model, keeping what each node said and why."""

from collections.abc import Iterable, Iterator

import numpy as np

from upstartnet.explain import attribution
from upstartnet.explain.attribution import BASE
from upstartnet.explain.profiles import weighed_columns
from upstartnet.explain.rules import deciding_shares, rules_of
from upstartnet.fitted import Fitted
from upstartnet.model.layers import LayerNetwork
from upstartnet.model.network import Network
from upstartnet.model.tree import Tree

# A step's answer is the probability of the class said, or a regression's prediction.
STEP = np.dtype(
    [(name, "<i8") for name in ("row", "node", "branch", "said", "rival", "earlier", "n_parts")]
    + [(name, "<f8") for name in ("answer", "score", "bias", "bias_change", "held")]
)
PART = np.dtype([("column", "<i8"), ("contribution", "<f8"), ("change", "<f8")])
NOBODY = -1  # In place of a node, a branch, a class or a column.
_Piece = tuple[np.ndarray, np.ndarray]  # Steps, and their `(steps, parts)` array.


def trace(fitted: Fitted, matrix: np.ndarray, one_step: bool) -> tuple[np.ndarray, np.ndarray]:
    """One step for each row at each node, by row and then by depth, and each step's parts."""
    all_steps, all_parts = [np.zeros(0, STEP)], [np.zeros(0, PART)]
    for rows in attribution.chunks(fitted, matrix):
        tracer = _Tracer(fitted, matrix[rows])
        for steps, parts in tracer.as_a_whole() if one_step else tracer.node_by_node():
            steps["row"] += rows.start
            all_steps.append(steps)
            all_parts.append(parts.ravel())
    steps, parts = np.concatenate(all_steps), np.concatenate(all_parts)
    parts = parts[np.argsort(np.repeat(steps["row"], steps["n_parts"]), kind="stable")]
    return steps[np.argsort(steps["row"], kind="stable")], parts


class _Tracer:
    def __init__(self, fitted: Fitted, matrix: np.ndarray) -> None:
        self.fitted, self.matrix = fitted, matrix
        self.said = np.full(len(matrix), NOBODY)  # By each row's latest step.

    def as_a_whole(self) -> Iterator[_Piece]:
        """The score is the probability of the class said."""
        steps = self._steps(np.arange(len(self.matrix)), self.fitted.answers(self.matrix))
        parts = attribution.contributions(self.fitted, self.matrix, steps["said"])
        parts[:, BASE] += 1 / len(self.fitted.classes)
        yield self._piece(steps, weighed_columns(self.fitted), parts, parts)

    def node_by_node(self) -> Iterator[_Piece]:
        fitted, matrix, network = self.fitted, self.matrix, self.fitted.networks[0]
        if isinstance(network, Network):
            yield from self._effects(network)
        else:
            yield from self._tests(network) if isinstance(network, Tree) else self._layers(network)
        if fitted.corrections:
            steps, blends = self._scored_steps(np.arange(len(matrix)), fitted.scores(matrix))
            change = attribution.no_parts(matrix)
            attribution.add_corrections(change, fitted, matrix, blends)
            total = attribution.score_parts(fitted, matrix, blends) + change
            yield self._piece(steps, weighed_columns(fitted), total, change)

    def _effects(self, network: Network) -> Iterator[_Piece]:
        """The score is the lead of the class said over its rival, through all nodes so far."""
        wiring = network.wiring
        for visit in network.visits(self.matrix):
            steps, blends = self._scored_steps(visit.rows, visit.scores)
            steps["node"] = visit.node
            steps["branch"] = wiring.first_branches[visit.node] + visit.branches
            chain, cells = [visit.node], self.matrix[visit.rows]
            while chain[-1] > 0:
                chain.append(wiring.parents[chain[-1]])
            added = [attribution.node_parts(network, node, cells, blends) for node in chain]
            columns = {attribution.bias_owner(network, node) for node in chain} - {BASE}
            columns.update(*(e.columns for node in chain for e in network.nodes[node].effects))
            yield self._piece(steps, columns, np.sum(added, axis=0), added[0])

    def _tests(self, tree: Tree) -> Iterator[_Piece]:
        """The score is the probability of the class said, and the bias is what that was before."""
        changes = attribution.branch_changes(tree, tree.values)
        for node, rows, passes in tree.visits(self.matrix):
            branches, rules = 2 * node + passes, rules_of(tree, node) or []
            steps = self._steps(rows, tree.values[branches])
            steps["node"], steps["branch"] = node, branches
            moves = changes[branches, steps["said"]]
            parts = moves[:, None] * deciding_shares(rules, self.matrix[rows])
            parts[:, BASE] += steps["answer"] - moves
            yield self._piece(steps, {c.column for c in rules[0].conditions}, parts, parts)

    def _layers(self, network: LayerNetwork) -> Iterator[_Piece]:
        """The score is the lead of the winning neuron over its rival."""
        for node, rows, scores in network.visits(self.matrix):
            layer, winners = network.layers[node], scores.argmax(axis=1)
            branches = network.wiring.first_branches[node] + winners
            steps = self._steps(rows, network.values[branches])
            steps["node"], steps["branch"] = node, branches
            blends = _contest(steps, scores, winners, layer.labels)
            parts = attribution.layer_parts(self.fitted.schema, layer, self.matrix[rows], blends)
            yield self._piece(steps, layer.inputs["column"].tolist(), parts, parts)

    def _steps(self, rows: np.ndarray, answers: np.ndarray) -> np.ndarray:
        steps = np.zeros(len(rows), STEP)
        steps["node"] = steps["branch"] = steps["rival"] = NOBODY
        steps["row"], steps["earlier"] = rows, self.said[rows]
        steps["said"] = self.said[rows] = answers.argmax(axis=1)
        steps["score"] = steps["answer"] = answers.max(axis=1)
        return steps

    def _scored_steps(self, rows: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Steps, and the blends of the outputs that are their scores."""
        fitted = self.fitted
        steps = self._steps(rows, fitted.link.answers(scores))
        if fitted.is_regression:
            steps["held"] = attribution.held_by(fitted, scores[:, 0])
            steps["score"] = scores[:, 0] + steps["held"]
            return steps, np.ones_like(scores)
        n_classes, n_outputs = len(fitted.classes), scores.shape[1]
        by_class = np.pad(scores, [(0, 0), (n_classes - n_outputs, 0)])
        return steps, _contest(steps, by_class, steps["said"], np.arange(n_classes))[:, -n_outputs:]

    def _piece(
        self, steps: np.ndarray, weighed: Iterable[int], total: np.ndarray, change: np.ndarray
    ) -> _Piece:
        """A step that weighs nothing keeps one part, to hold its place."""
        exposure, columns = self.fitted.exposure, set(weighed)
        if exposure is not None:
            columns.add(exposure)
            attribution.add_exposure(total, self.fitted, self.matrix[steps["row"]])
            change[:, exposure] = total[:, exposure] if steps["node"][0] == 0 else 0
            steps["score"] += total[:, exposure]
            steps["answer"] *= self.matrix[steps["row"], exposure]
        order = sorted(columns)
        parts = np.zeros((len(steps), max(len(order), 1)), PART)
        parts["column"] = order or NOBODY
        if order:
            parts["contribution"], parts["change"] = total[:, order], change[:, order]
        steps["n_parts"] = parts.shape[1]
        steps["bias"] = total[:, BASE] + steps["held"]
        steps["bias_change"] = change[:, BASE] + steps["held"]
        return steps, parts


def _contest(
    steps: np.ndarray, scores: np.ndarray, winners: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Fill in each winner's rival and its lead over that; return the lead as a blend of `scores`.

    The rival is the class that was overturned, or else the runner-up.
    """
    is_winner = np.arange(len(labels)) == winners[:, None]
    was_said = labels == steps["earlier"][:, None]
    rivals = np.where(is_winner, -np.inf, np.where(was_said, np.inf, scores)).argmax(axis=1)
    blends = 1.0 * is_winner
    if len(labels) > 1:
        blends[np.arange(len(steps)), rivals] = -1
        # A neuron may answer with a class that it is not named for.
        steps["rival"] = np.where(labels[winners] == steps["said"], labels[rivals], NOBODY)
    steps["score"] = (blends * scores).sum(axis=1)
    return blends
