"""The last pass over a cumulative network: refitting it on every row, and making its record."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from upstartnet.growth.consulting import Routing, errors, scored
from upstartnet.growth.cumulative import Sprout
from upstartnet.network.record import Network
from upstartnet.units.node_fit import NodeFit
from upstartnet.units.protocol import ScoredSample, TrainingTable
from upstartnet.units.softmax import Sums
from upstartnet.units.softmax_unit import SEARCH_ROWS
from upstartnet.workers import Workers

_PIECE_ROWS = 32_768
_STEPS, _STEPS_ON_MANY_ROWS = 12, 2  # Many rows move the weights little, and each pass is dear.

# For each neuron, the weight of the rows routed to it and of those that it answers wrongly.
Tally = tuple[np.ndarray, np.ndarray]


def refit_steps(n_rows: int) -> int:
    return _STEPS if n_rows <= SEARCH_ROWS else _STEPS_ON_MANY_ROWS


def _refit(fit: NodeFit, matrix: np.ndarray, sample: ScoredSample, workers: Workers) -> NodeFit:
    pieces = [sample[start : start + _PIECE_ROWS] for start in range(0, len(sample), _PIECE_ROWS)]

    def sums(weights: np.ndarray) -> Sums:
        parts = workers.map(lambda piece: fit.sums(matrix, piece, weights), pieces)
        return sum(loss for loss, _ in parts), np.sum([slopes for _, slopes in parts], axis=0)

    return fit.refitted(sums, refit_steps(len(sample))) if pieces else fit


def refit_all(
    table: TrainingTable, root: Sprout, sample: ScoredSample, workers: Workers
) -> dict[Sprout, Tally]:
    """Refit each node's weights on all of its rows, parents first."""
    tallies = {}

    def finish(job: tuple[Sprout, ScoredSample]) -> list[tuple[Sprout, ScoredSample]]:
        sprout, rows = job
        fit = _refit(sprout.verdict.fit, table.matrix, rows, workers)
        sprout.verdict = replace(sprout.verdict, fit=fit)
        rows = scored(fit.layer, table.matrix, rows)
        routing = Routing(fit.layer if sprout.consultants else upright(fit).layer, rows)
        tallies[sprout] = routing.totals(rows.weights), routing.totals(errors(rows))
        return [(below, routing.training_rows(p)) for p, below in sprout.consultants.items()]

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
    return Network.from_layers(
        layers, no_answers, True, consultant=consultants, rows=rows, errors=wrong
    )
