"""A node's scores as one column varies, with every other column at its reference."""

from dataclasses import dataclass

import numpy as np

from upstartnet.explain.effects import factor_values, references, scoring_nodes
from upstartnet.explain.names import level_name
from upstartnet.explain.wording import printable
from upstartnet.network.record import Network
from upstartnet.network.terms import LEVEL, ONE, STEP
from upstartnet.table.schema import Column, Schema

_SMOOTH_POINTS = 33


@dataclass(frozen=True)
class Curve:
    """What a column contributes to some classes' scores."""

    column: Column
    places: np.ndarray  # Encoded values of the column, ascending.
    labels: np.ndarray  # The class of each line, the widest swing first.
    rival: int | None  # What a lone line is measured against; else it is the classes' mean.
    scores: np.ndarray  # (lines, places).
    inherited: np.ndarray  # The part of `scores` that comes from the node's parent.
    missing: np.ndarray | None  # Each line's value for a gap, if training had any.

    @property
    def level_names(self) -> list[str]:
        return [printable(level_name(self.column, int(code)), 28) for code in self.places]


def node_curve(
    network: Network, schema: Schema, node: int, index: int, most_lines: int, most_levels: int
) -> Curve:
    """The curve of column `index`, for the classes and levels that it moves most."""
    column = schema.columns[index]
    layers = [network.layer(above) for above in scoring_nodes(network, node)]
    terms = np.concatenate([layer.terms for layer in layers])
    weights = np.zeros((network.n_classes, len(terms)))
    first = 0
    for layer in layers:
        weights[layer.labels, first : first + len(layer.terms)] = layer.weights
        first += len(layer.terms)
    earlier = np.arange(len(terms)) < len(terms) - len(layers[-1].terms)
    varying = (terms["column"] == index) & (terms["kind"] != ONE)
    kept = varying.any(axis=1) & weights.any(axis=0)
    terms, varying, weights, earlier = terms[kept], varying[kept], weights[:, kept], earlier[kept]

    places = _places(column, terms, varying)
    moves = _moves(terms, varying, schema, np.append(places, np.nan))
    labels = np.arange(network.n_classes) if network.cumulative else layers[-1].labels
    rival = int(labels[0]) if len(labels) == 2 else None
    weights = weights[labels]
    if rival is not None:
        labels, weights = labels[1:], weights[1:] - weights[0]
    elif len(labels) > 1:
        weights -= weights.mean(axis=0)
    scores = weights @ moves
    lines = np.argsort(-np.ptp(scores[:, :-1], axis=1), kind="stable")[:most_lines]
    shown = np.arange(len(places))
    if column.kind == "category":
        shown = np.sort(np.argsort(-np.abs(scores[lines, :-1]).max(axis=0))[:most_levels])
    return Curve(
        column,
        places[shown],
        labels[lines],
        rival,
        scores[np.ix_(lines, shown)],
        (weights[lines] * earlier) @ moves[:, shown],
        scores[lines, -1] if column.gaps else None,
    )


def _places(column: Column, terms: np.ndarray, varying: np.ndarray) -> np.ndarray:
    """Every level, or else the column's range with each place where the curve bends or jumps."""
    factors = terms[varying]
    if column.kind == "category":
        named = np.arange(len(column.levels), dtype=np.float64)
        return np.union1d(named, factors["origin"][factors["kind"] == LEVEL])
    jumps = factors["origin"][factors["kind"] == STEP]
    bends = factors[factors["slope"] != 0]
    shares = np.linspace(0, 1, _SMOOTH_POINTS if varying.all(axis=1).any() else 2)
    spread = column.low * (1 - shares) + column.high * shares
    places = [spread, jumps, np.nextafter(jumps, np.inf), bends["low"], bends["high"]]
    return np.unique(np.clip(np.concatenate(places), column.low, column.high))


def _moves(terms: np.ndarray, varying: np.ndarray, schema: Schema, cells: np.ndarray) -> np.ndarray:
    """How far each term is from its reference at each of `cells`."""
    alone = terms.copy()
    alone["column"] = 0
    typical = references(terms, schema)[:, :, None]
    values = factor_values(cells[:, None], np.arange(len(cells)), alone)
    return np.where(varying[:, :, None], values, typical).prod(axis=1) - typical.prod(axis=1)
