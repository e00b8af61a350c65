"""A node's scores as one column varies, with every other column at its reference."""

from dataclasses import dataclass

import numpy as np

from upstartnet.explain.branches import Branches
from upstartnet.explain.diagram import line_colours
from upstartnet.explain.effects import factor_columns, factor_values, scoring_nodes
from upstartnet.explain.names import level_name
from upstartnet.explain.wording import printable
from upstartnet.network.record import Network
from upstartnet.network.terms import ONE, STEP
from upstartnet.table.schema import Column

_SMOOTH_POINTS = 33


@dataclass(frozen=True)
class Curve:
    """What a column contributes to some classes' scores."""

    column: Column
    places: np.ndarray  # Encoded values of the column, ascending; a category's gap comes last.
    labels: np.ndarray  # The class of each line.
    colours: list[str]
    rival: int | None  # What a lone line is measured against; else it is the classes' mean.
    scores: np.ndarray  # (lines, places).
    inherited: np.ndarray  # The part of `scores` that comes from the node's parent.
    missing: np.ndarray | None  # Each line's value for a gap in a number, if training had any.
    n_hidden: int  # Levels left out.

    @property
    def is_flat(self) -> bool:
        """Whether the column adds nothing by itself, even as a gap."""
        return not (self.scores.any() or (self.missing is not None and self.missing.any()))

    @property
    def level_names(self) -> list[str]:
        return [
            "(missing)" if np.isnan(code) else printable(level_name(self.column, int(code)), 28)
            for code in self.places
        ]


def node_curve(
    branches: Branches, node: int, index: int, most_lines: int, most_levels: int
) -> Curve:
    """The curve of column `index`, for the classes and levels that it moves most."""
    network, column = branches.network, branches.schema.columns[index]
    held, weights = _terms_reading(network, node, index)
    terms, earlier = network.terms[held], held < network.nodes["first_term"][node]
    varying = (terms["column"] == index) & (terms["kind"] != ONE)
    places = _places(column, terms, varying)
    moves = _moves(terms, varying, branches.typical[held], np.append(places, np.nan))
    labels = np.arange(network.n_classes) if network.cumulative else network.layer(node).labels
    rival = int(labels[0]) if len(labels) == 2 else None
    weights = weights[labels]
    if rival is not None:
        labels, weights = labels[1:], weights[1:] - weights[0]
    elif len(labels) > 1:
        weights -= weights.mean(axis=0)
    scores = weights @ moves
    if column.kind == "category":
        # Weighed by their shares, so that neither a strong level nor a common one is left out.
        places, shares = np.append(places, np.nan), np.array([*column.shares, column.gaps])
        sizes = np.abs(scores) * np.sqrt(shares)
        lines = _largest(sizes.max(axis=1), most_lines)
        seen = np.flatnonzero(shares)
        shown = seen[_largest(sizes[lines].max(axis=0)[seen], most_levels)]
        missing, n_hidden = None, len(seen) - len(shown)
    else:
        lines = _largest(np.ptp(scores, axis=1), most_lines)
        shown = np.arange(len(places))
        missing, n_hidden = scores[lines, -1] if column.gaps else None, 0
    return Curve(
        column,
        places[shown],
        labels[lines],
        line_colours(labels[lines].tolist(), network.n_classes),
        rival,
        scores[np.ix_(lines, shown)],
        (weights[lines] * earlier) @ moves[:, shown],
        missing,
        n_hidden,
    )


def _largest(sizes: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-sizes, kind="stable")[:count])


def _terms_reading(network: Network, node: int, column: int) -> tuple[np.ndarray, np.ndarray]:
    """The terms of `column` in the scores at `node`, and their `(classes, terms)` weights."""
    held, blocks = [], []
    for above in scoring_nodes(network, node):
        layer = network.layer(above)
        reading = (factor_columns(layer.terms) == column).any(axis=1) & layer.weights.any(axis=0)
        held.append(network.nodes["first_term"][above] + np.flatnonzero(reading))
        blocks.append(np.zeros((network.n_classes, len(held[-1]))))
        blocks[-1][layer.labels] = layer.weights[:, reading]
    return np.concatenate(held), np.hstack(blocks)


def _places(column: Column, terms: np.ndarray, varying: np.ndarray) -> np.ndarray:
    """Every level, or else the column's range with each place where the curve bends or jumps."""
    if column.kind == "category":
        return np.arange(len(column.levels) + 1.0)
    factors = terms[varying]
    jumps = factors["origin"][factors["kind"] == STEP]
    bends = factors[factors["slope"] != 0]
    shares = np.linspace(0, 1, _SMOOTH_POINTS if varying.all(axis=1).any() else 2)
    spread = column.low * (1 - shares) + column.high * shares
    places = [spread, jumps, np.nextafter(jumps, np.inf), bends["low"], bends["high"]]
    return np.unique(np.clip(np.concatenate(places), column.low, column.high))


def _moves(
    terms: np.ndarray, varying: np.ndarray, typical: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """How far each term is from its reference at each of `cells`."""
    alone = terms.copy()
    alone["column"] = 0
    typical = typical[:, :, None]
    values = factor_values(cells[:, None], np.arange(len(cells)), alone)
    return np.where(varying[:, :, None], values, typical).prod(axis=1) - typical.prod(axis=1)
