"""What one node adds to the scores, as its quantities vary."""

from dataclasses import dataclass

import numpy as np

from upstartnet.explain.bands import between, evenly
from upstartnet.explain.centring import Centred, Key, centre, scoring_nodes
from upstartnet.explain.curves import Curve, n_places, point_name
from upstartnet.explain.effects import Listed
from upstartnet.explain.importances import as_shares
from upstartnet.explain.names import as_column, unit_of
from upstartnet.explain.rules import rules_of
from upstartnet.explain.wording import printable
from upstartnet.fitted import Fitted
from upstartnet.network.effects import effects_of
from upstartnet.network.layer import term_values
from upstartnet.network.record import Network
from upstartnet.network.tables import CELL, MONTH, WEEKDAY, Axis, Quantity
from upstartnet.network.terms import STEP
from upstartnet.table.schema import Column

_SMOOTH_POINTS = 33
_LEAST_CHANCE = 1e-3  # A pure branch would otherwise have no end to its bar.
_MOST_CELLS = 12  # Along each side of a pair's map.


@dataclass(frozen=True)
class Grid:
    """What a pair adds to one class's score."""

    columns: list[Column]
    names: list[list[str]]  # Of the points along each side.
    label: int
    values: np.ndarray


@dataclass(frozen=True)
class _Points:
    """Where a quantity is told: the first `n_places` of the values lie on its scale."""

    column: Column
    values: np.ndarray
    shares: np.ndarray
    n_places: int = 0


def node_curve(fitted: Fitted, network: int, node: int, index: int) -> Curve:
    """What a column adds by itself to the scores at `node`, with what that node inherits."""
    record, key = fitted.networks[network], (Quantity(index),)
    chain = [centre(fitted, record, above) for above in scoring_nodes(record, node)]
    return _curve(fitted, record, [(link, [key]) for link in chain], key)


def effect_shape(fitted: Fitted, effect: Listed) -> Curve | Grid:
    """What a pair does through one column alone is shown with that column's effect, if any."""
    record, key = fitted.networks[effect.network], effect.quantities
    if effect.kind in ("test", "rule"):
        return _branches(fitted, effect)
    centred, layer = centre(fitted, record, effect.node), record.layer(effect.node)
    others = [e.quantities for e in effects_of(layer, record.cumulative) if not e.is_test]
    keys = [key, *(other for other in others if other != key)]
    if len(key) == 1:
        return _curve(fitted, record, [(centred, keys)], key)
    sides = [_cells(_points(fitted, quantity, [centred], False)) for quantity in key]
    across, down = np.meshgrid(*(side.values for side in sides), indexing="ij")
    scores = _scores(record, centred, keys, [across.ravel(), down.ravel()])
    labels, _, values = _contrasts(fitted, _scored(record, centred), scores)
    line = int(np.abs(values).mean(axis=1).argmax())
    names = [
        [point_name(side.column, value / unit_of(quantity, fitted.schema)) for value in side.values]
        for side, quantity in zip(sides, key, strict=True)
    ]
    columns = [side.column for side in sides]
    return Grid(columns, names, int(labels[line]), values[line].reshape(across.shape))


def _branches(fitted: Fitted, effect: Listed) -> Curve:
    """A test as a bar for each of its branches: what going that way adds to the log-odds."""
    network = fitted.networks[effect.network]
    neurons, rules = network.neurons_of(effect.node), rules_of(network, effect.node)
    if network.cumulative:
        neurons, names, scores = neurons[:2], ["no", "yes"], np.zeros((network.n_classes, 2))
        for place in np.flatnonzero(neurons["consultant"] >= 0):
            below = centre(fitted, network, neurons["consultant"][place])
            owed = below.weights[:, below.sources[:, 0] < 0]
            scores[below.labels, place] = owed.sum(axis=1)
    else:
        names = [f"says {printable(fitted.classes[label])}" for label in neurons["label"]]
        if rules and len(rules) == 2:
            neurons = network.neurons[[rule.neuron for rule in reversed(rules)]]
            holds = rules[0].conditions[0].holds or effect.kind == "rule"
            names = ["no", "yes"] if holds else ["yes", "no"]
        answers = network.answers[neurons["answer"]].clip(_LEAST_CHANCE)
        before = np.average(answers, axis=0, weights=neurons["rows"] + 1e-300)
        scores = np.log(answers / before).T
    labels, rival, values = _contrasts(fitted, np.arange(network.n_classes), scores)
    column, shares = Column(effect.name, "category", holds="booleans"), as_shares(neurons["rows"])
    return Curve(column, "score", labels, np.zeros(0), names, values, shares, rival)


def _curve(
    fitted: Fitted, network: Network, chain: list[tuple[Centred, list[Key]]], key: Key
) -> Curve:
    links, unit = [link for link, _ in chain], unit_of(key[0], fitted.schema)
    points, axes = _points(fitted, key[0], links, True), _axes(key[0], links)
    count, cells = points.n_places, points.values.copy()
    exact = np.unique(np.concatenate([[], *(axis.exact for axis in axes)]))
    if count and not (is_exact := np.isin(cells[:count], exact)).all():
        # The line shows the curve, and dots the values that have a weight of their own.
        cells[:count][is_exact] = np.nextafter(cells[:count][is_exact], -np.inf)
        exact = exact[(exact >= points.values[0]) & (exact <= points.values[count - 1])]
    else:
        exact = exact[:0]
    own = [_scores(network, link, keys, [np.append(cells, exact)]) for link, keys in chain]
    scored = _scored(network, links[-1])
    labels, rival, values = _contrasts(fitted, scored, np.sum(own, axis=0))
    inherited = values - _contrasts(fitted, scored, own[-1])[2]
    return Curve(
        points.column,
        "score",
        labels,
        points.values[:count] / unit,
        [point_name(points.column, value / unit) for value in points.values[count:]],
        values[:, : len(cells)],
        points.shares,
        rival,
        inherited[:, : len(cells)] if inherited.any() else None,
        (exact / unit, values[:, len(cells) :]) if len(exact) else None,
    )


def _scores(
    network: Network, centred: Centred, keys: list[Key], cells: list[np.ndarray]
) -> np.ndarray:
    """With shape `(classes, cells)`: the parts whose home is the first of `keys`."""
    of_terms, of_tables = centred.homes(keys)
    terms, held = centred.terms[of_terms == 0], of_terms == 0
    terms["column"] = (terms["column"] == keys[0][-1].column) * (len(cells) - 1)
    values = term_values(np.column_stack(cells), np.arange(len(cells[0])), terms)
    scores = np.zeros((network.n_classes, len(cells[0])))
    scores[centred.labels] = centred.weights[:, held] @ (values - centred.typical[held, None])
    given = dict(zip(keys[0], cells, strict=True))
    for (table, _), home in zip(centred.tables, of_tables, strict=True):
        if home == 0:
            scores[centred.labels] += table.at(*(given[q] for q in table.quantities)).T
    return scores


def _scored(network: Network, centred: Centred) -> np.ndarray:
    return np.arange(network.n_classes) if network.cumulative else centred.labels


def _contrasts(
    fitted: Fitted, labels: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, int | None, np.ndarray]:
    """The classes, a rival if there are just two, and their leads over it or over the mean."""
    if len(labels) == 2:
        rival, own = labels if fitted.positive else labels[::-1]
        return np.array([own]), int(rival), scores[[own]] - scores[rival]
    scores = scores[labels]
    return labels, None, scores - scores.mean(axis=0) * (len(labels) > 1)


def _axes(quantity: Quantity, links: list[Centred]) -> list[Axis]:
    axes = (axis for link in links for table, _ in link.tables for axis in table.axes)
    return sorted((a for a in axes if a.quantity == quantity), key=lambda axis: -axis.n_slots)


def _points(fitted: Fitted, quantity: Quantity, links: list[Centred], bends: bool) -> _Points:
    """Every level, or else values over the range, with each place where a curve `bends`."""
    axes = _axes(quantity, links)
    column = as_column(quantity, fitted.schema, axes[0].knots if axes else np.zeros(1))
    if quantity.source in (WEEKDAY, MONTH):
        first = quantity.source == MONTH
        values = np.arange(first, len(column.levels), dtype=np.float64)
        return _Points(column, values, axes[0].shares[axes[0].locate(values)[0]])
    if column.kind == "category":
        shares = np.array([*column.shares, column.gaps])
        values = np.append(np.arange(len(column.shares)), np.nan)
        return _Points(column, values[shares > 0], shares[shares > 0])
    if quantity.source != CELL:
        axis = axes[0]
        values, shares = np.r_[axis.knots, axis.exact], axis.shares[:-1]
        values, places = np.unique(values, return_inverse=True)
        count, shares = len(values), np.bincount(places, shares)
        if axis.shares[-1]:
            values, shares = np.append(values, np.nan), np.append(shares, axis.shares[-1])
    elif profile := fitted.profiles.get(quantity.column):
        count, values = n_places(column, profile), profile.bands
        shares = profile.rows / (profile.rows.sum() or 1)
    else:
        count = 2 if bends else _MOST_CELLS
        values = np.append(between(column.low, column.high, count), [np.nan] * (column.gaps > 0))
        shares = np.zeros(len(values))
    if count <= 2 and shares.any() and quantity.source == CELL:
        return _Points(column, values, shares)
    if not bends or any(np.isin(values[:count], axis.exact).all() for axis in axes):
        return _Points(column, values, shares, count)
    places = np.concatenate([values[:count], _bends(quantity, links, values[0], values[count - 1])])
    places = np.unique(places.clip(values[0], values[count - 1]))
    own = np.zeros(len(places))
    own[np.searchsorted(places, values[:count])] = shares[:count]
    return _Points(column, np.r_[places, values[count:]], np.r_[own, shares[count:]], len(places))


def _bends(quantity: Quantity, links: list[Centred], low: float, high: float) -> np.ndarray:
    """Where a curve turns, and both sides of each jump."""
    knots = [axis.knots for axis in _axes(quantity, links)]
    jumps = [own[1:][np.diff(own) == 0] for own in knots]
    for link in links if quantity.source == CELL else ():
        terms = link.terms[(link.owners == quantity.column).all(axis=1)]
        sloped = terms[terms["slope"] != 0]
        jumps.append(terms["origin"][terms["kind"] == STEP])
        knots += [sloped["low"], sloped["high"]]
        if terms["kind"].all(axis=1).any():  # A product within one column is no straight line.
            knots.append(between(low, high, _SMOOTH_POINTS))
    return np.concatenate([[], *knots, *jumps, *(np.nextafter(own, np.inf) for own in jumps)])


def _cells(points: _Points) -> _Points:
    """Few enough of `points` for one side of a map."""
    named = np.arange(points.n_places, len(points.values))
    named = np.sort(named[np.argsort(-points.shares[named], kind="stable")[:_MOST_CELLS]])
    kept = np.append(evenly(np.arange(points.n_places), _MOST_CELLS - len(named) // 2), named)
    return _Points(points.column, points.values[kept], points.shares[kept])
