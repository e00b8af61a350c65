"""A node's scores as those of a typical row, plus parts that each average zero.

Measured from zero, the low end of a ramp or the level with no weight could never be the reason for
anything. And a pair hands what each of its columns does on average over to that column, so that a
column's own part is all that the node makes of it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upstartnet.fitted import Fitted
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import Quantity, Table
from upstartnet.network.terms import FACTOR, LEVEL, MISSING, ONE, STEP, as_terms

Key = tuple[Quantity, ...]  # What a part is about, in order, as in `Effect.quantities`.
_BLOCK_COLUMNS = 64


def references(terms: np.ndarray, cumulative: bool, fitted: Fitted) -> np.ndarray:
    """The value of each factor on a typical row, as far as the model knows it."""
    kinds = terms["kind"]
    typical = terms["gap"].copy()  # Training fills a gap with about the factor's mean.
    typical[kinds == ONE] = 1.0
    if not cumulative:  # A rule sends gaps to whichever side suits them.
        typical[kinds == STEP] = 0.5
    missing, levels = terms[kinds == MISSING], terms[kinds == LEVEL]
    columns = fitted.schema.columns
    typical[kinds == MISSING] = [columns[index].gaps for index in missing["column"].tolist()]
    typical[kinds == LEVEL] = [
        columns[index].shares[int(code)] for index, code in levels[["column", "origin"]].tolist()
    ]
    # A step gives gaps a side and not its mean, which only the profile's rows can tell.
    for place in map(tuple, np.argwhere((kinds == STEP) & cumulative)):
        if profile := fitted.profiles.get((step := terms[place])["column"]):
            passing = np.where(np.isnan(profile.bands), step["gap"], profile.bands > step["origin"])
            typical[place] = np.average(passing, weights=profile.rows + 1e-300)
    return typical


def factor_columns(terms: np.ndarray) -> np.ndarray:
    """The two columns that share each term; a plain term names its own twice."""
    return np.where(terms["kind"] == ONE, terms["column"][:, ::-1], terms["column"])


@dataclass(frozen=True)
class Centred:
    """A node's scores are `bias + weights @ (terms - typical)`, plus the tables."""

    labels: np.ndarray
    bias: np.ndarray
    terms: np.ndarray
    weights: np.ndarray
    typical: np.ndarray
    owners: np.ndarray  # (terms, 2): the column that each term is about, twice, or the pair.
    sources: np.ndarray  # The owners of the node's term that it came from; -1 if from a test.
    tables: list[tuple[Table, Key]]  # Each with the quantities of the table that it came from.

    @cached_property
    def columns(self) -> np.ndarray:
        read = [c for table, _ in self.tables for q in table.quantities for c in q.columns]
        return np.union1d(self.owners, read).astype(np.int64)

    def homes(self, keys: list[Key]) -> tuple[np.ndarray, list[int]]:
        """For each term and table, the place in `keys` of what it is about, or else came from."""
        places = {key: place for place, key in enumerate(keys)}
        plain = {
            (key[0].column, key[-1].column): place
            for key, place in places.items()
            if key and all(quantity == Quantity(quantity.column) for quantity in key)
        }
        of_terms = [
            -1 if c < 0 else plain.get((a, b), plain.get((c, d), -1))
            for a, b, c, d in np.hstack([self.owners, self.sources]).tolist()
        ]
        return np.array(of_terms, np.int64), [
            places.get(tuple(sorted(table.quantities)), places.get(source, -1))
            for table, source in self.tables
        ]

    def by_column(self, blend: np.ndarray, width: int) -> list[tuple[np.ndarray, Layer]]:
        """Some of the `width` columns at a time, and a layer whose neurons score their parts.

        Those are to the sum of the class scores times `blend`. A pair's part is split evenly,
        which gives each column its Shapley value.
        """
        own = blend[self.labels]
        halves, layers = own @ self.weights / 2, []
        distinct, places = np.unique(self.terms.view(f"V{2 * FACTOR.itemsize}"), False, True)
        terms, places = distinct.view(FACTOR).reshape(-1, 2), places.ravel()
        for start in range(0, len(self.columns), _BLOCK_COLUMNS):
            size = len(columns := self.columns[start : start + _BLOCK_COLUMNS])
            weights, bias, tables = np.zeros((size, len(terms))), np.zeros(size), []
            for neurons in np.searchsorted(self.columns, self.owners.T) - start:
                held = (neurons >= 0) & (neurons < size)
                np.add.at(weights, (neurons[held], places[held]), halves[held])
                np.add.at(bias, neurons[held], -(halves * self.typical)[held])
            for table, _ in self.tables:
                if (shares := column_shares(table, width)[columns]).any():
                    values = np.multiply.outer(shares, np.tensordot(own, table.values, 1))
                    tables.append(Table(table.axes, values))
            used = np.flatnonzero(weights.any(axis=0))
            used = used[np.argsort(np.argmax(weights[:, used] != 0, axis=0), kind="stable")]
            fields = np.arange(size), terms[used], weights[:, used], bias, np.zeros(size)
            layers.append((columns, Layer(*fields, tables=tuple(tables))))
        return layers


def column_shares(table: Table, width: int) -> np.ndarray:
    """Each column's share of a table: its axes have equal ones, as have an axis's columns."""
    shares = np.zeros(width)
    for quantity in table.quantities:
        shares[list(quantity.columns)] += 1 / len(quantity.columns) / len(table.axes)
    return shares


def centre(fitted: Fitted, network: Network, node: int) -> Centred:
    layer = network.layer(node)
    weighed = layer.weights.any(axis=0)
    terms, weights = layer.terms[weighed], layer.weights[:, weighed]
    parts, bias = _term_parts(terms, weights, references(terms, network.cumulative, fitted))
    bias += layer.bias
    tables = []
    for table in layer.tables:
        # A scorecard's parts stay its own points, which already average about zero.
        own, mean = ([table], 0.0) if fitted.scale else _table_parts(table)
        tables += [(part, tuple(sorted(table.quantities))) for part in own]
        bias += mean
    parent = network.parents[node]
    if node and len(network.tests) and network.tests["kind"][parent] != ONE:
        # What any row gains by coming here, it owes to the test that sent it.
        tested = np.full((1, 2), network.tests["column"][parent])
        parts.append((np.zeros((1, 2), FACTOR), bias[None], [0.0], tested, [[-1, -1]]))
        bias = np.zeros_like(bias)
    terms, weights, typical, owners, sources = map(np.concatenate, zip(*parts, strict=True))
    kept = weights.any(axis=1)
    fields = terms[kept], weights[kept].T, typical[kept], owners[kept], sources[kept]
    return Centred(layer.labels, bias, *fields, tables)


def _term_parts(
    terms: np.ndarray, weights: np.ndarray, typical: np.ndarray
) -> tuple[list[tuple], np.ndarray]:
    """Runs of the fields of `Centred`, and the typical scores.

    With references a' and b', `ab - a'b'` is `(a - a')(b - b') + b'(a - a') + a'(b - b')`.
    """
    columns = factor_columns(terms)
    owners, paired = np.sort(columns, axis=1), columns[:, 0] != columns[:, 1]
    # A sloped factor takes its reference into its origin, and so needs no further terms.
    sloped, moved, left = paired[:, None] & (terms["slope"] != 0), terms.copy(), typical.copy()
    moved["origin"][sloped] += typical[sloped] / terms["slope"][sloped]
    shifts = (moved["origin"] - terms["origin"]) * terms["slope"]
    moved["gap"] -= shifts
    left[sloped], typical = 0.0, np.where(sloped, shifts, typical)
    parts = [(moved, weights.T, left.prod(axis=1), owners, owners)]
    for side in (0, 1) if paired.any() else ():
        alone, own, pair = as_terms(moved[paired, side]), weights.T[paired], owners[paired]
        column, reference = columns[paired][:, [side, side]], left[paired, side]
        parts.append((alone, -own * left[paired, 1 - side, None], reference, pair, pair))
        parts.append((alone, own * typical[paired, 1 - side, None], reference, column, pair))
    return parts, weights @ typical.prod(axis=1)


def _table_parts(table: Table) -> tuple[list[Table], np.ndarray]:
    """Tables that average zero along every axis, and the mean that they leave."""
    first, values = table.axes[0], table.values
    if len(table.axes) == 1:
        mean = values @ first.shares
        return [replace(table, values=values - mean[:, None])], mean
    second = table.axes[1]
    mean = values @ second.shares @ first.shares
    values = values - mean[:, None, None]
    across, down = values @ second.shares, first.shares @ values
    joint = Table(table.axes, values - across[:, :, None] - down[:, None, :])
    return [joint, Table((first,), across), Table((second,), down)], mean


def scoring_nodes(network: Network, node: int) -> list[int]:
    """The nodes whose weights make up the scores at `node`, which comes last."""
    nodes = [node]
    while network.cumulative and nodes[0] > 0:
        nodes.insert(0, int(network.parents[nodes[0]]))
    return nodes


def contrast(n_classes: int, label: int) -> np.ndarray:
    """The blend of scores that sets a class against the other one, or against the mean of all."""
    blend = np.full(n_classes, -1 / n_classes)
    blend[label] += 1
    return 2 * blend if n_classes == 2 else blend
