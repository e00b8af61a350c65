"""Fitting a scorecard: start from fine bands, and raise the price of a line until few are left."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from upstartnet.model.scale import Scale
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import Table
from upstartnet.network.terms import FACTOR
from upstartnet.training import config
from upstartnet.training.options import Options
from upstartnet.training.refit import branch_tallies
from upstartnet.training.rows import Rows, RowsInMemory, Sample, TrainingTable
from upstartnet.training.scorecard.bands import Bands, finest
from upstartnet.training.scorecard.card import Card
from upstartnet.training.trained import Trained
from upstartnet.training.validation import design_effects, evidence_scale
from upstartnet.workers import Workers

_SEARCHED_ROWS, _SEARCHED_COLUMNS = 50_000, 40
_FIRST_PRICE, _PRICE_GROWTH, _REFIT_SHARE = 0.02, 1.1, 0.6
_GRAIN = 2.0**-44  # Multiples of this add up exactly, so equal totals give equal probabilities.


@dataclass(frozen=True)
class Scorecard:
    """Bands that were chosen on some rows, and await the rest."""

    card: Card
    scale: Scale

    def finish(self, rows: Rows) -> Trained:
        """Refit to `rows` until the values that they give break no rule, and round those."""
        card = self.card
        card.refit(rows)
        while _sweep(card, 0.0) or _is_long(card):
            if _is_long(card):  # Rare codes have turned up, each with a line of its own.
                card.drop(min(card.places, key=card.worth))
            card.refit(rows)
        layer = _rounded(card, self.scale)
        tallies = rows.total(partial(_slot_tallies, layer.tables))
        shares = tallies.sum(axis=1) / tallies[0].sum()
        own = np.split(shares, np.cumsum([1, *(table.axes[0].n_slots for table in layer.tables)]))
        tables = tuple(
            Table((replace(table.axes[0], shares=shares),), table.values)
            for table, shares in zip(layer.tables, own[1:-1], strict=True)
        )
        network = Network.from_layers([replace(layer, tables=tables)], np.zeros((0, 2)), True)
        neurons = network.neurons.copy()
        neurons["rows"], neurons["errors"] = rows.total(partial(branch_tallies, network, True))
        settings = dict.fromkeys(("term_price", "sharpness", "label_noise")) | {
            "unit": "scorecard",
            "root_terms": network.n_weights,
            "regularisation": 1 / config.BAND_VARIANCE,
        }
        return Trained(replace(network, neurons=neurons), settings)


def choose_bands(
    table: TrainingTable, distinct: Sample, options: Options, workers: Workers
) -> Scorecard:
    """`distinct` is in a shuffled order."""
    assert options.scale is not None
    sample, precision = distinct[:_SEARCHED_ROWS], evidence_scale(distinct.weights)
    columns = [
        finest(table, sample, column, options.constraints) for column in table.columns.tolist()
    ]
    if len(columns) > _SEARCHED_COLUMNS:
        gains = [_gain_alone(bands, table.matrix, sample, precision) for bands in columns]
        columns = [
            columns[i] for i in np.argsort(np.negative(gains), kind="stable")[:_SEARCHED_COLUMNS]
        ]
    if table.groups is not None and columns:
        places = np.array([bands.of_rows(table.matrix, sample.rows) for bands in columns], float)
        errors = sample.weights * (
            sample.labels - np.average(sample.labels, weights=sample.weights)
        )
        factors = design_effects(table.groups[sample.rows], errors[:, None] * precision, places)
        columns = [replace(b, inflation=f) for b, f in zip(columns, factors.tolist(), strict=True)]
    card, rows = Card(columns, precision), RowsInMemory(table.matrix, sample, workers)
    card.refit(rows)
    price, most_columns = _FIRST_PRICE, options.limits.max_effects or len(columns)
    while price < config.LINE_PRICE or len(card.places) > most_columns or _is_long(card):
        if price >= config.LINE_PRICE and len(card.places) > most_columns:
            card.drop(min(card.places, key=card.worth))
        else:
            _sweep(card, price := price * _PRICE_GROWTH)
        if 1 + sum(map(len, card.places)) < _REFIT_SHARE * len(card.values):
            card.refit(rows)
    return Scorecard(card, options.scale)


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


def _gain_alone(bands: Bands, matrix: np.ndarray, sample: Sample, precision: float) -> float:
    """Chi-square beyond its degrees of freedom, times the variance of the label."""
    places, weights = bands.of_rows(matrix, sample.rows), sample.weights * precision
    rate = np.average(sample.labels, weights=weights)
    sizes, excess = (
        np.bincount(places, weights),
        np.bincount(places, weights * (sample.labels - rate)),
    )
    return float(np.sum(excess[sizes > 0] ** 2 / sizes[sizes > 0] - rate * (1 - rate)))


def _rounded(card: Card, scale: Scale) -> Layer:
    """Each column's points average about 0, which is also what a band without rows gets."""
    point = round((1 - 2 * scale.positive) / scale.factor / _GRAIN) * _GRAIN
    bias, tables = card.values[0], []
    for bands in sorted(card.places, key=card.worth, reverse=True):
        values, shares = card.values[card.places[bands]], card.shares[card.places[bands]]
        points = np.rint((values - shares @ values) / point) * (shares > 0)
        bias += shares @ (values - points * point)
        if points.any():
            tables.append(bands.table(points * point + 0.0))
    base = round(scale.offset + bias / point)
    biases = np.array([0, round((base - scale.offset) * point / _GRAIN) * _GRAIN])
    terms, weights = np.zeros((0, 2), FACTOR), np.zeros((2, 0))
    return Layer(np.arange(2), terms, weights, biases, np.zeros(2), tables=tuple(tables))


def _slot_tallies(tables: tuple[Table, ...], matrix: np.ndarray, sample: Sample) -> np.ndarray:
    """The weight of each class: among all rows, and then in each slot of each table."""
    tallies = [np.bincount(sample.labels, sample.weights, 2)]
    for (axis,) in (table.axes for table in tables):
        slots = axis.locate(axis.quantity.read(matrix, sample.rows))[0]
        tallies.append(np.bincount(2 * slots + sample.labels, sample.weights, 2 * axis.n_slots))
    return np.concatenate(tallies).reshape(-1, 2)
