"""Following rows through a network, keeping what each node said and why."""

from dataclasses import dataclass

import numpy as np

from upstartnet.explain.effects import NetworkEffects, scoring_nodes
from upstartnet.network.record import Network, Visit
from upstartnet.table.schema import Schema

STEP = np.dtype(
    [(name, "<i8") for name in ("row", "node", "neuron", "said", "rival", "earlier", "n_parts")]
    + [(name, "<f8") for name in ("probability", "score", "bias", "bias_change")]
)
PART = np.dtype([("column", "<i8"), ("contribution", "<f8"), ("change", "<f8")])
NOBODY = -1  # In place of a node, a neuron, a class or a column.
_CHUNK_CELLS = 1 << 20


@dataclass(frozen=True)
class Trace:
    """One step for each row at each node, by row and then by depth, and each step's parts."""

    steps: np.ndarray
    parts: np.ndarray

    @classmethod
    def joining(cls, pieces: list[tuple[np.ndarray, np.ndarray]]) -> "Trace":
        """From pairs of steps and their `(steps, parts)` arrays, parents before consultants."""
        steps = np.concatenate([np.zeros(0, STEP), *(piece[0] for piece in pieces)])
        parts = np.concatenate([np.zeros(0, PART), *(piece[1].ravel() for piece in pieces)])
        part_rows = np.repeat(steps["row"], steps["n_parts"])
        return cls(
            steps[np.argsort(steps["row"], kind="stable")],
            parts[np.argsort(part_rows, kind="stable")],
        )


def blank_piece(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Steps and parts to fill in. A step that weighs nothing keeps one part, to hold its place."""
    steps = np.zeros(len(rows), STEP)
    parts = np.zeros((len(rows), max(len(columns), 1)), PART)
    steps["node"] = steps["neuron"] = steps["rival"] = steps["earlier"] = NOBODY
    steps["row"], steps["n_parts"] = rows, parts.shape[1]
    parts["column"] = columns if len(columns) else NOBODY
    return steps, parts


def trace_network(network: Network, schema: Schema, matrix: np.ndarray) -> Trace:
    """Each step's score is the lead of the class said over its rival."""
    effects = NetworkEffects(network, schema)
    said = np.full(len(matrix), NOBODY)
    pieces = []
    size = max(_CHUNK_CELLS // int(network.nodes["n_terms"].max() + network.n_classes), 1)
    for start in range(0, len(matrix), size):
        rows = np.arange(start, min(start + size, len(matrix)))
        for visit in network.visits(matrix, rows):
            pieces.append(_explain_visit(network, effects, matrix, visit, said[visit.rows]))
            said[visit.rows] = pieces[-1][0]["said"]
    return Trace.joining(pieces)


def _explain_visit(
    network: Network, effects: NetworkEffects, matrix: np.ndarray, visit: Visit, earlier: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    chain = [effects[node] for node in scoring_nodes(network, visit.node)]
    columns = np.unique(np.concatenate([link.columns for link in chain]))
    steps, parts = blank_piece(visit.rows, columns)
    steps["node"], steps["neuron"], steps["earlier"] = visit.node, visit.neurons, earlier
    blends = _judge(network, visit, steps)
    steps["score"] = (blends * visit.scores).sum(axis=1)
    for link in chain:
        places = np.searchsorted(columns, link.columns)
        own = link.contributions(matrix, visit.rows, blends)
        own_bias = blends[:, link.labels] @ link.bias
        parts["contribution"][:, places] += own
        steps["bias"] += own_bias
    parts["change"][:, places], steps["bias_change"] = own, own_bias
    return steps, parts


def _judge(network: Network, visit: Visit, steps: np.ndarray) -> np.ndarray:
    """Fill in what the node said and against what; return that contrast as a blend of scores."""
    each = np.arange(len(steps))
    contenders = visit.scores.copy()
    if network.cumulative:
        probabilities = network.probabilities_from(visit.scores.copy())
        winners = probabilities.argmax(axis=1)
    else:
        neurons = network.neurons[visit.neurons]
        probabilities, winners = network.answers[neurons["answer"]], neurons["label"]
        absent = np.ones(network.n_classes, bool)
        absent[network.neurons_of(visit.node)["label"]] = False
        contenders[:, absent] = -np.inf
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
    return blends
