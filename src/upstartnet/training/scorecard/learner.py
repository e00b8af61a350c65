"""Fitting a scorecard: start from fine bands, and raise the price of a line until few are left."""

from dataclasses import dataclass, replace

import numpy as np

from upstartnet.model.axis import Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ScoreSide
from upstartnet.model.scale import Scale
from upstartnet.training import config
from upstartnet.training.balance import balanced
from upstartnet.training.evidence import Evidence
from upstartnet.training.options import Options
from upstartnet.training.rows import Rows, RowsInMemory, Sample, TrainingTable
from upstartnet.training.scorecard.bands import Bands, finest
from upstartnet.training.scorecard.card import LOSS, Card
from upstartnet.training.tallies import tallied
from upstartnet.training.trained import Trained
from upstartnet.workers import Workers

# The price of a line rises in small steps, and the card is refitted once so few values are left.
_FIRST_PRICE, _PRICE_GROWTH, _REFIT_SHARE = 0.02, 1.1, 0.6
_GROUPED_ROUNDS = 4


@dataclass(frozen=True)
class Scorecard:
    """Bands that were chosen on some rows, and await the rest."""

    card: Card
    scale: Scale

    def finish(self, rows: Rows, fitted_to: Rows | None = None) -> Trained:
        """Refit until the values break no rule, round them, and count the `rows` as given.

        The values are `fitted_to` those too, unless the distinct rows are given for that.
        """
        card, scale = self.card, self.scale
        if fitted_to is None:
            fitted_to, card.observations = rows, None
        card.refit(fitted_to)
        while _sweep(card, 0.0) or _is_long(card):
            if _is_long(card):  # Rare codes have turned up, each with a line of its own.
                card.drop(min(card.places, key=card.worth))
            card.refit(fitted_to)
        network = Network((_in_whole_points(card, scale.point),), LOSS.link)
        (root,) = balanced(network, rows, 1 / card.precision).nodes
        root = replace(root, bias=scale.bias_for(np.rint(scale.offset + root.bias / scale.point)))
        network = tallied(replace(network, nodes=(root,)), rows)
        return Trained(network, {"unit": "scorecard", "root_terms": network.n_weights})


def choose_bands(
    table: TrainingTable, distinct: Sample, evidence: Evidence, options: Options, workers: Workers
) -> Scorecard:
    """`distinct` is in a shuffled order."""
    assert options.scale is not None
    sample = distinct[: config.CARD_ROWS]
    precision = evidence.baseline_precision(distinct, LOSS)
    columns = _starting_bands(table, sample, evidence, options, precision)
    related, matrix = evidence.related(table.groups, sample), table.matrix
    rows = RowsInMemory(matrix, sample, workers)
    if related:
        columns = [
            replace(bands, likeness=related.likeness(bands.of_rows(matrix, sample.rows)))
            for bands in columns
        ]

    def chosen(columns: list[Bands], clustering: float) -> Card:
        card = Card(columns, precision, evidence, options.offset)
        card.clustering = clustering
        card.refit(rows)
        if evidence.cells is not None:
            _, derivatives = card.derivatives(card.values, matrix, sample)
            dof = float(np.count_nonzero(card.n_rows) - len(columns))
            in_nats = replace(sample, weights=sample.weights * precision)
            card.precision *= evidence.precision_of_cells(in_nats, derivatives, dof, last=1.0)
            card.refit(rows)
        _shorten(card, rows, options.limits.max_effects or len(columns))
        return card

    if not related:
        return Scorecard(chosen(columns, 1.0), options.scale)
    # What the columns explain of a group is not its noise, but a fine card would explain all. So
    # each card is chosen by the errors of the last, and the first by half of the labels' own.
    clustering = (1 + chosen([], 1.0).clustering_left(related, matrix, sample)) / 2
    for _ in range(_GROUPED_ROUNDS):
        card = chosen(columns, clustering)
        card.refit(rows)
        clustering = card.clustering_left(related, matrix, sample)
    return Scorecard(card, options.scale)


def _shorten(card: Card, rows: Rows, most_columns: int) -> None:
    price = _FIRST_PRICE
    while price < config.LINE_PRICE or len(card.places) > most_columns or _is_long(card):
        if price >= config.LINE_PRICE and len(card.places) > most_columns:
            card.drop(min(card.places, key=card.worth))
        else:
            _sweep(card, price := price * _PRICE_GROWTH)
        if 1 + sum(map(len, card.places)) < _REFIT_SHARE * len(card.values):
            card.refit(rows)


def _starting_bands(
    table: TrainingTable, sample: Sample, evidence: Evidence, options: Options, precision: float
) -> list[Bands]:
    """The finest bands of the columns that promise most."""
    usable = [column for column in table.columns.tolist() if column != options.offset]
    columns = [finest(table, sample, evidence, column, options.constraints) for column in usable]
    weights = sample.weights * precision
    rate = np.average(sample.labels, weights=weights)
    residuals = weights * (sample.labels - rate)
    if len(columns) > config.CARD_COLUMNS:
        places = (bands.of_rows(table.matrix, sample.rows) for bands in columns)
        gains = np.array([_gain_alone(bands, residuals, weights, rate) for bands in places])
        columns = [columns[i] for i in np.argsort(-gains, kind="stable")[: config.CARD_COLUMNS]]
    return columns


def _is_long(card: Card) -> bool:
    return sum(map(card.n_lines, card.places)) > config.MOST_LINES


def _sweep(card: Card, price: float) -> bool:
    """Remove the lines that break a rule or are worth under `price` nats; say if there were any."""
    before = set(card.places)
    for bands in sorted(card.places, key=lambda bands: card.worth(bands) / card.n_lines(bands)):
        if price > config.LINE_PRICE * _PRICE_GROWTH and not _is_long(card):
            break
        while (merge := card.cheapest_merge(bands))[0] < price or (
            price > config.LINE_PRICE and bands.n_ordinary > config.MOST_BANDS
        ):
            bands = card.merge(bands, *merge[1:])
        if card.worth(bands) < price * card.n_lines(bands):
            card.drop(bands)
    return set(card.places) != before


def _gain_alone(
    bands: np.ndarray, residuals: np.ndarray, weights: np.ndarray, rate: float
) -> float:
    """From each row's band: chi-square less its degrees of freedom, times the label's variance."""
    sizes, excess = np.bincount(bands, weights), np.bincount(bands, residuals)
    return float(np.sum(excess[sizes > 0] ** 2 / sizes[sizes > 0] - rate * (1 - rate)))


def _in_whole_points(card: Card, point: float) -> Node:
    """Each column's points average about 0, which is also what a band of too few rows gets."""
    bias, effects = card.values[0], []
    for bands in sorted(card.places, key=card.worth, reverse=True):
        places = card.places[bands]
        values, shares = card.values[places], card.shares[places]
        has_rows = card.n_rows[places] >= card.fewest_rows
        points = np.rint((values - shares @ values) / point) * has_rows
        bias += shares @ (values - points * point)
        if points.any():
            standard_errors = card.standard_errors(bands) * has_rows
            effects.append(bands.effect(points * point + 0.0, standard_errors))
    if card.offset is not None:
        axis = Axis(Quantity(card.offset), np.array([0.0, 1.0]), runs_on=True)
        effects.append(Effect((axis,), np.array([[0.0], [1.0], [0.0]])))
    return Node(np.array([bias]), tuple(effects), ScoreSide(), (-1, -1), (0.0, 0.0), (0.0, 0.0))
