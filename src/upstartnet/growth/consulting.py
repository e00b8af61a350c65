"""The steps of growing a cumulative network: judging one consultant, and dividing a node's rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from upstartnet.network.layer import Layer
from upstartnet.training.rows import Sample, ScoredSample, TrainingTable
from upstartnet.units.node_fit import NodeFit
from upstartnet.units.sampling import evidence_scale, focused, true_probabilities
from upstartnet.units.softmax_unit import PRICES, SEARCH_ROWS, SoftmaxUnit
from upstartnet.workers import Workers, pieces_of

TERM_COST = 1e-4  # The share of the network's held-out loss that a term must save.
_UNJUDGED_PRICE = PRICES[2]


@dataclass(frozen=True)
class Bar:
    """What a consultant must clear to be tried, and to stay."""

    fewest_doubts: float  # Rows' worth of error, made or expected, among those that it would get.
    fewest_held: int
    floor: float  # Bounds the loss of one held-out row, so that a few cannot decide.
    cost_share: float  # Of `TERM_COST`.
    node_cost: int  # In terms.
    standard_errors: float  # Of what it saves,
    nats: float  # and a fixed amount: both are margins for luck.
    patience: int  # How many nodes in a row may fall short, in case they prepare the next.


# Beside a strong root most gains are luck, while a network of weak nodes needs many small ones.
_STRONG_BAR = Bar(8.0, 5, 0.0, 1.0, 10, 1.25, 0.0, 0)
_WEAK_BAR = Bar(1.0, 3, 0.3, 0.1, 2, 0.0, 0.5, 5)


def bar_for(unit: SoftmaxUnit) -> Bar:
    return _STRONG_BAR if unit.is_strong else _WEAK_BAR


@dataclass(frozen=True)
class Verdict:
    """A consultant, and what it saved on held-out rows, in the user's weights."""

    fit: NodeFit
    loss_saved: float = 0.0
    errors_saved: float = 0.0
    merit: float = 0.0  # What it saved by its `Bar`, less its cost and the margins for luck.


def unscored(sample: Sample, n_classes: int) -> ScoredSample:
    """A root's rows, which inherit nothing."""
    scores = np.broadcast_to(0.0, (len(sample), n_classes))
    shares = np.broadcast_to(1.0, len(sample))
    return ScoredSample(sample.rows, sample.labels, sample.weights, scores, shares)


def scored(
    layer: Layer, matrix: np.ndarray, sample: ScoredSample, workers: Workers | None = None
) -> ScoredSample:
    """`sample` once it has passed through `layer`."""
    scores = np.empty(sample.scores.shape)

    def score(piece: slice) -> None:
        scores[piece] = inherited = sample.scores[piece]
        scores[piece, layer.labels] = layer.scores(matrix, sample.rows[piece], inherited)

    (workers or Workers()).map(score, pieces_of(len(sample)))
    return replace(sample, scores=scores)


def losses(sample: ScoredSample, floor: float) -> np.ndarray:
    """Each row's weighted log loss."""
    chances = (1 - floor) * true_probabilities(sample) + floor / sample.scores.shape[1]
    return -np.log(chances + 1e-15) * sample.weights * sample.shares


def errors(sample: ScoredSample) -> np.ndarray:
    """Each row's weight if its top score is wrong, else 0."""
    return (sample.scores.argmax(axis=1) != sample.labels) * sample.weights


class Routing:
    """Where a layer sends the rows that it has just scored."""

    def __init__(self, layer: Layer, sample: ScoredSample) -> None:
        self.sample = sample
        self._leaning = sample.scores.T[layer.labels] + layer.lean[:, None]
        self._top = self._leaning.max(axis=0, initial=-np.inf)
        self.places = np.zeros(len(sample), np.int64)
        for place in range(len(layer.labels) - 1, -1, -1):  # The first neuron wins a tie.
            self.places[self._leaning[place] == self._top] = place

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each neuron, the sum of `values` over the rows routed to it."""
        return np.bincount(self.places, values, len(self._leaning))

    def rows_of(self, place: int) -> ScoredSample:
        return self.sample[self.places == place]


def fit_at(stages: Iterator[NodeFit], price: float) -> NodeFit:
    return next(fit for fit in stages if fit.price <= price)


def consult_unjudged(
    table: TrainingTable, unit: SoftmaxUnit, train: ScoredSample
) -> Verdict | None:
    """A consultant for a network that is not pruned, ranked by what it saves in training."""
    fit = fit_at(unit.stages(table, train, is_root=False), _UNJUDGED_PRICE)
    if not len(fit.layer.terms):
        return None
    saved = float(
        losses(train, unit.floor).sum()
        - losses(scored(fit.layer, table.matrix, train), unit.floor).sum()
    )
    return Verdict(fit, merit=max(saved, 0.0))


def consult(
    table: TrainingTable, unit: SoftmaxUnit, train: ScoredSample, held: ScoredSample, cost: float
) -> Verdict | None:
    """The consultant that does best on `held`, when each of its terms has this `cost`."""
    judges, _ = focused(held, SEARCH_ROWS)
    bar = bar_for(unit)
    floor, cost = max(unit.floor, bar.floor), cost * bar.cost_share
    best, least, size, setbacks = None, np.inf, 0, 0
    before = losses(judges, floor).sum()
    for fit in unit.stages(table, train, is_root=False):
        earlier_size, size = size, len(fit.layer.terms)
        if not size:
            if unit.is_strong and fit.price <= _UNJUDGED_PRICE:
                break
            continue
        outcome = losses(scored(fit.layer, table.matrix, judges), floor).sum() + cost * size
        if outcome < min(least, before):
            setbacks = 0
        elif size != earlier_size or outcome > least:
            setbacks += 1
        if outcome < least:
            best, least = fit, outcome
        if setbacks >= (2 if size < 32 else 1):
            break
    if best is None:
        return None
    after = scored(best.layer, table.matrix, held)
    saved = losses(held, unit.floor).sum() - losses(after, unit.floor).sum()
    savings, scale = losses(held, floor) - losses(after, floor), evidence_scale(held.weights)
    luck = bar.standard_errors * np.linalg.norm((savings - savings.mean()) * scale) + bar.nats
    merit = savings.sum() - luck / scale - cost * (len(best.layer.terms) + bar.node_cost)
    return Verdict(best, saved, errors(held).sum() - errors(after).sum(), merit)
