"""Following rows through a model, keeping what each node said and why."""

from collections.abc import Iterator

import numpy as np

from upstartnet.explain.attribution import Attribution
from upstartnet.explain.centring import scoring_nodes
from upstartnet.explain.profiles import weighed_columns
from upstartnet.fitted import Fitted

STEP = np.dtype(
    [(name, "<i8") for name in ("row", "node", "neuron", "said", "rival", "earlier", "n_parts")]
    + [(name, "<f8") for name in ("probability", "score", "bias", "bias_change")]
)
PART = np.dtype([("column", "<i8"), ("contribution", "<f8"), ("change", "<f8")])
NOBODY = -1  # In place of a node, a neuron, a class or a column.
_CHUNK_CELLS = 1 << 20
_Piece = tuple[np.ndarray, np.ndarray]  # Steps, and their `(steps, parts)` array.


def trace(fitted: Fitted, matrix: np.ndarray, one_step: bool) -> tuple[np.ndarray, np.ndarray]:
    """One step for each row at each node, by row and then by depth, and each step's parts.

    A step's score is the lead of the class said over its rival; `one_step`'s, a probability.
    """
    attribution, pieces = Attribution(fitted), []
    size = max(_CHUNK_CELLS // (matrix.shape[1] + len(fitted.classes)), 1)
    for start in range(0, len(matrix), size):
        follow = _as_a_whole if one_step else _node_by_node
        for steps, parts in follow(fitted, attribution, matrix[start : start + size]):
            steps["row"] += start
            pieces.append((steps, parts.ravel()))
    steps = np.concatenate([np.zeros(0, STEP), *(piece[0] for piece in pieces)])
    parts = np.concatenate([np.zeros(0, PART), *(piece[1] for piece in pieces)])
    parts = parts[np.argsort(np.repeat(steps["row"], steps["n_parts"]), kind="stable")]
    return steps[np.argsort(steps["row"], kind="stable")], parts


def _as_a_whole(fitted: Fitted, attribution: Attribution, matrix: np.ndarray) -> Iterator[_Piece]:
    probabilities, steps = fitted.probabilities(matrix), _blank_steps(np.arange(len(matrix)))
    steps["said"] = probabilities.argmax(axis=1)
    steps["score"] = steps["probability"] = probabilities.max(axis=1)
    parts = attribution.towards(matrix, steps["said"])
    parts[:, -1] += 1 / len(fitted.classes)
    yield _piece(steps, sorted(weighed_columns(fitted)), parts, parts)


def _node_by_node(fitted: Fitted, attribution: Attribution, matrix: np.ndarray) -> Iterator[_Piece]:
    network, own = fitted.networks[0], attribution.networks[0]
    every_row, said = np.arange(len(matrix)), np.full(len(matrix), NOBODY)
    for visit in network.visits(matrix, every_row):
        steps = _blank_steps(visit.rows)
        steps["node"], steps["neuron"] = visit.node, visit.neurons
        steps["earlier"] = said[visit.rows]
        blends, chain = _judge(fitted, visit.scores, steps), scoring_nodes(network, visit.node)
        said[visit.rows] = steps["said"]
        added = [own.at_node(node, matrix, visit.rows, blends) for node in chain]
        columns = np.unique(np.concatenate([own.centred(node).columns for node in chain]))
        yield _piece(steps, columns.tolist(), np.sum(added, axis=0), added[-1])
    if fitted.corrections:
        steps = _blank_steps(every_row)
        steps["earlier"] = said
        blends = _judge(fitted, fitted.scores(matrix), steps)
        before, change = own.of_scores(matrix, blends), attribution.of_corrections(matrix, blends)
        yield _piece(steps, sorted(weighed_columns(fitted)), before + change, change)


def _blank_steps(rows: np.ndarray) -> np.ndarray:
    steps = np.zeros(len(rows), STEP)
    steps["node"] = steps["neuron"] = steps["rival"] = steps["earlier"] = NOBODY
    steps["row"] = rows
    return steps


def _piece(steps: np.ndarray, columns: list[int], total: np.ndarray, change: np.ndarray) -> _Piece:
    """A step that weighs nothing keeps one part, to hold its place."""
    parts = np.zeros((len(steps), max(len(columns), 1)), PART)
    parts["column"] = columns or NOBODY
    if columns:
        parts["contribution"], parts["change"] = total[:, columns], change[:, columns]
    steps["n_parts"] = parts.shape[1]
    steps["bias"], steps["bias_change"] = total[:, -1], change[:, -1]
    return steps, parts


def _judge(fitted: Fitted, scores: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Fill in what is said and against what; return that contrast as a blend of the scores."""
    if fitted.is_regression:
        steps["said"], steps["probability"], steps["score"] = 1, np.nan, scores[:, 1]
        return np.tile([0.0, 1.0], (len(steps), 1))
    network, each, contenders = fitted.networks[0], np.arange(len(steps)), scores.copy()
    if network.cumulative or steps["node"][0] == NOBODY:
        probabilities = network.probabilities_from(scores.copy())
        winners = probabilities.argmax(axis=1)
    else:
        neurons, present = network.neurons[steps["neuron"]], network.neurons_of(steps["node"][0])
        probabilities, winners = network.answers[neurons["answer"]], neurons["label"]
        contenders[:, np.setdiff1d(range(network.n_classes), present["label"])] = -np.inf
    steps["said"], steps["probability"] = probabilities.argmax(axis=1), probabilities.max(axis=1)
    contenders[each, winners] = -np.inf
    contested = np.isfinite(contenders).any(axis=1)
    earlier = steps["earlier"]
    overturned = (earlier != NOBODY) & np.isfinite(contenders[each, earlier])
    rivals = np.where(overturned, earlier, contenders.argmax(axis=1))
    # A two-way split of many classes may answer with a class that neither neuron is named for.
    steps["rival"] = np.where(contested & (winners == steps["said"]), rivals, NOBODY)
    blends = np.zeros_like(contenders)
    blends[each, winners] = 1.0
    blends[each, rivals] -= contested
    steps["score"] = (blends * scores).sum(axis=1)
    return blends
