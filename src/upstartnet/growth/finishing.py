"""The last pass over a cumulative network: refitting it on every row, and making its record."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from upstartnet.growth.consulting import Routing, errors, scored
from upstartnet.growth.cumulative import Sprout
from upstartnet.network.record import Network
from upstartnet.training.rows import ScoredSample, TrainingTable
from upstartnet.units.node_fit import NodeFit
from upstartnet.units.softmax import Sums
from upstartnet.units.softmax_unit import SEARCH_ROWS
from upstartnet.workers import Workers, pieces_of

_PROBE_ROWS, _MOST_REROUTED = 2000, 0.1
_STEPS, _STEPS_ON_MANY_ROWS = 12, 2  # Many rows move the weights little, and each pass is dear.

# For each neuron, the weight of the rows routed to it and of those that it answers wrongly.
Tally = tuple[np.ndarray, np.ndarray]


def refit_steps(n_rows: int) -> int:
    return _STEPS if n_rows <= SEARCH_ROWS else _STEPS_ON_MANY_ROWS


def _refit(fit: NodeFit, matrix: np.ndarray, sample: ScoredSample, workers: Workers) -> NodeFit:
    pieces = [sample[piece] for piece in pieces_of(len(sample))]

    def sums(weights: np.ndarray) -> Sums:
        parts = workers.map(lambda piece: fit.sums(matrix, piece, weights), pieces)
        return sum(loss for loss, _ in parts), np.sum([slopes for _, slopes in parts], axis=0)

    return fit.refitted(sums, refit_steps(len(sample))) if pieces else fit


def adopt(sprout: Sprout, fit: NodeFit, matrix: np.ndarray, sample: ScoredSample) -> None:
    """Give `sprout` a better `fit`, unless its consultants would lose the rows they were made for.

    That happens where a node has little to say itself, and mainly divides the rows.
    """
    if sprout.consultants and len(sample):
        some = sample[:: len(sample) // _PROBE_ROWS + 1]
        layers = sprout.verdict.fit.layer, fit.layer
        old, new = (Routing(layer, scored(layer, matrix, some)).places for layer in layers)
        if np.mean(old != new) > _MOST_REROUTED:
            return
    sprout.verdict = replace(sprout.verdict, fit=fit)


def refit_all(
    table: TrainingTable, root: Sprout, sample: ScoredSample, workers: Workers
) -> dict[Sprout, Tally]:
    """Refit each node's weights on all of its rows, parents first."""
    tallies = {}

    def finish(job: tuple[Sprout, ScoredSample]) -> list[tuple[Sprout, ScoredSample]]:
        sprout, rows = job
        adopt(sprout, _refit(sprout.verdict.fit, table.matrix, rows, workers), table.matrix, rows)
        fit = sprout.verdict.fit
        rows = scored(fit.layer, table.matrix, rows, workers)
        routing = Routing(fit.layer if sprout.consultants else upright(fit).layer, rows)
        tallies[sprout] = routing.totals(rows.weights), routing.totals(errors(rows))
        below = workers.map(routing.rows_of, sprout.consultants)
        return list(zip(sprout.consultants.values(), below, strict=True))

    level = [(root, sample)]
    while level:
        level = [job for jobs in workers.map(finish, level) for job in jobs]
        workers.advance(0.03)
    return tallies


def upright(fit: NodeFit) -> NodeFit:
    """A node without consultants has no use for a lean."""
    return replace(fit, lean=np.zeros_like(fit.lean))


def as_network(root: Sprout, tallies: Mapping[Sprout, Tally], n_classes: int) -> Network:
    sprouts, _ = root.flattened()
    numbers = {sprout: number for number, sprout in enumerate(sprouts)}
    layers, consultants = [], []
    for sprout in sprouts:
        fit = sprout.verdict.fit
        layers.append(fit.layer if sprout.consultants else upright(fit).layer)
        below = {place: numbers[other] for place, other in sprout.consultants.items()}
        consultants += [below.get(place, -1) for place in range(len(fit.labels))]
    rows, wrong = np.concatenate([tallies[sprout] for sprout in sprouts], axis=1)
    no_answers = np.zeros((0, n_classes))
    network = Network.from_layers(
        layers, no_answers, True, consultant=consultants, rows=rows, errors=wrong
    )
    return replace(network, floor=root.verdict.fit.floor)
