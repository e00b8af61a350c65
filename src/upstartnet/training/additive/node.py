"""A fitted node of effects: its weights as training holds them, and its layer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upstartnet.network import terms
from upstartnet.network.layer import Layer, term_values
from upstartnet.network.tables import CELL, Axis, Quantity, Table
from upstartnet.training.additive.blocks import Block, Places
from upstartnet.training.additive.design import Design, factor_values, products

_IDLE_KNOT = 0.02  # Nats.


@dataclass(frozen=True, eq=False)
class AdditiveNode:
    """Term 0 is the bias. Factors and blocks read `quantities` by their place."""

    labels: np.ndarray  # The scores that have a neuron,
    free: np.ndarray  # and those among them that have weights.
    quantities: list[Quantity]
    factors: np.ndarray
    reads: np.ndarray
    pairs: np.ndarray  # Each term's two factors; a plain term's second is factor 0.
    blocks: tuple[Block, ...]
    weights: np.ndarray
    variances: np.ndarray
    covariance: np.ndarray  # Of the terms' weights, for each free score.
    precision: float  # Puts the loss in nats.
    signs: np.ndarray  # For each term: 1 or -1 if its weight must have that sign, and else 0.
    information: np.ndarray  # The sum of the rows' curvatures, for each free score.
    folded: dict[int, Axis]  # The axis of each quantity whose own parts become one table.

    def design(self, matrix: np.ndarray) -> Design:
        cells = np.empty((len(self.quantities), len(matrix)))
        for read in {*self.reads[1:].tolist(), *(r for block in self.blocks for r in block.reads)}:
            cells[read] = self.quantities[read].read(matrix)
        values = factor_values(self.factors, self.reads, cells)
        places, located = [], dict[tuple[int, bytes, bytes], Places]()

        def on(axis: Axis, read: int) -> Places:
            if (key := (read, axis.knots.tobytes(), axis.exact.tobytes())) not in located:
                located[key] = Places.on(axis, cells[read])
            return located[key]

        for block in self.blocks:
            first, *second = map(on, block.axes, block.reads)
            places.append(first.across(second[0], block.axes[1].n_slots) if second else first)
        return Design(products(values, self.pairs, 0, values[0]), self.blocks, places)

    @cached_property
    def layer(self) -> Layer:
        n_terms = len(self.pairs)
        ends = np.cumsum([n_terms, *(block.size for block in self.blocks)])
        on_terms, *on_blocks = np.split(self.weights, ends[:-1])
        tables = {
            block: Table(
                block.axes, block.values(own).T.reshape(-1, *(a.n_slots for a in block.axes))
            )
            for block, own in zip(self.blocks, on_blocks, strict=True)
        }
        owners = np.where(self.pairs[:, 1] == 0, self.reads[self.pairs[:, 0]], -1)
        made = [table for block, table in tables.items() if len(block.reads) == 2]
        for read, axis in self.folded.items():
            own = [table for block, table in tables.items() if block.reads == (read,)]
            single = self.factors[self.pairs[owners == read, 0]], on_terms[owners == read]
            made.append(_simplified(_one_table(axis, own, *single), self.information))
        factors = self.factors.copy()
        factors["column"][1:] = [self.quantities[read].column for read in self.reads[1:]]
        kept = np.flatnonzero(~np.isin(owners, list(self.folded)))[1:]
        return Layer(
            self.labels,
            factors[self.pairs[kept]],
            self._by_neuron(on_terms[kept].T),
            self._by_neuron(on_terms[0]),
            np.zeros(len(self.labels)),
            tables=tuple(replace(t, values=self._by_neuron(t.values)) for t in made),
        )

    def _by_neuron(self, by_score: np.ndarray) -> np.ndarray:
        by_neuron = np.zeros((len(self.labels), *by_score.shape[1:]))
        by_neuron[np.searchsorted(self.labels, self.free)] = by_score
        return by_neuron


def needs_table(quantity: Quantity, factors: np.ndarray, is_category: bool) -> bool:
    """Whether these factors of `quantity` cannot be stored as terms."""
    return quantity.source != CELL or (not is_category and terms.LEVEL in factors["kind"])


def folding_axis(quantity: Quantity, axes: list[Axis], factors: np.ndarray, n_codes: int) -> Axis:
    """An axis on which a table can be the exact sum of tables on `axes` and terms of `factors`."""
    kinds = factors["kind"]
    exact = np.unique(
        np.concatenate([factors["origin"][kinds == terms.LEVEL], *(a.exact for a in axes)])
    )
    if n_codes:
        return Axis(quantity, np.zeros(1), exact)
    jumps, sloped = factors["origin"][kinds == terms.STEP], factors[kinds == terms.COLUMN]
    knots = np.concatenate(
        [jumps, sloped["low"], sloped["high"], *(a.knots for a in axes if len(a.knots) > 1)]
    )
    return Axis(
        quantity, np.sort(np.append(np.unique(knots), jumps)) if len(knots) else np.zeros(1), exact
    )


def _one_table(axis: Axis, tables: list[Table], factors: np.ndarray, weights: np.ndarray) -> Table:
    n_knots, after_jump = len(axis.knots), np.append(False, np.diff(axis.knots) == 0)
    knots = np.where(after_jump, np.nextafter(axis.knots, np.inf), axis.knots)
    points = np.concatenate([knots, axis.exact, [np.nan]])
    on_terms = term_values(points[:, None], np.arange(len(points)), terms.as_terms(factors))
    on_terms[factors["kind"] == terms.LEVEL, :n_knots] = 0  # A knot may stand on an exact value.
    values = on_terms.T @ weights
    for table in tables:
        own = table.at(points)
        if len(table.axes[0].knots) == 1:
            own[:n_knots] = table.values[:, 0]
        values += own
    return Table((axis,), values.T)


def _simplified(table: Table, information: np.ndarray) -> Table:
    """`table` without the knots that the rows could not tell from a straight line."""
    (axis,), values = table.axes, table.values
    knots, shares, kept = axis.knots, axis.shares.copy(), np.arange(len(axis.knots))
    on_curve = np.bincount(
        Axis(axis.quantity, knots).locate(axis.exact)[0], shares[len(knots) : -1], len(knots)
    )
    masses = shares[: len(knots)] + on_curve + 1e-3
    while len(kept) > 2:
        before, middle, after = kept[:-2], kept[1:-1], kept[2:]
        fractions = (knots[middle] - knots[before]) / (knots[after] - knots[before])
        line = values[:, before] + fractions * (values[:, after] - values[:, before])
        losses = information @ (values[:, middle] - line) ** 2 * masses[middle] / 2
        losses[(knots[middle] == knots[before]) | (knots[middle] == knots[after])] = np.inf
        around = np.pad(losses, 1, constant_values=np.inf)
        idle = (losses < _IDLE_KNOT) & (losses < around[:-2]) & (losses <= around[2:])
        if not idle.any():
            break
        for each in (shares, masses):
            each[before[idle]] += each[middle[idle]] * (1 - fractions[idle])
            each[after[idle]] += each[middle[idle]] * fractions[idle]
        kept = np.delete(kept, 1 + np.flatnonzero(idle))
    slots = np.append(kept, np.arange(len(knots), axis.n_slots))
    return Table((replace(axis, knots=knots[kept], shares=shares[slots]),), values[:, slots])
