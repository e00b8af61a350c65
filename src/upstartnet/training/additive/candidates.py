"""Everything that one node could weigh, laid out over its rows."""

from dataclasses import replace

import numpy as np

from upstartnet.compiling import training_kernel
from upstartnet.network import terms
from upstartnet.network.tables import CELL, DIFFERENCE, RATIO, Axis
from upstartnet.training import config
from upstartnet.training.additive import columns
from upstartnet.training.additive.blocks import Block, Places, curve_basis, grid_basis, grid_shapes
from upstartnet.training.additive.columns import BIAS, CURVE, FLAG, GRID, JUMP, LINE, Menu, Offer
from upstartnet.training.additive.design import factor_values
from upstartnet.training.additive.screening import best_cut, jump_gain
from upstartnet.training.loss import Tangent
from upstartnet.training.rows import TrainingTable
from upstartnet.training.validation import design_effects

MOST_SHAPED = 200  # Numbers that are offered more than a straight line.
_MOST_BLOCK_WEIGHTS = 1 << 21
_FEW_LEVELS = 12
_GLANCE = 2048  # Rows, for a figure that may be rough.


class Candidates:
    """Factors, with their `values` on the rows, and blocks. Factor 0 is the constant 1.

    Each reads one of `quantities`, by its place. The constant reads -1, so the arrays that
    describe quantities have a last entry for it.
    """

    def __init__(self, table: TrainingTable, rows: np.ndarray, tangent: Tangent, menu: Menu):
        self.menu, self.quantities = menu, columns.quantities_of(table, rows, menu)
        self.cells = np.empty((len(self.quantities), len(rows)))
        for start in range(0, len(rows), _GLANCE):  # A few rows at a time stay in the cache.
            some = table.matrix[rows[start : start + _GLANCE]]
            for cells, quantity in zip(self.cells, self.quantities, strict=True):
                cells[start : start + _GLANCE] = quantity.read(some)
        sources = np.array([*(quantity.source for quantity in self.quantities), CELL])
        self.is_cell, self.is_contrast = sources == CELL, np.isin(sources, (DIFFERENCE, RATIO))
        read_columns = [quantity.column for quantity in self.quantities]
        self.n_codes = np.append(table.n_codes[read_columns], 1)
        self._signs = np.array([*(menu.constraints.signs.get(c, 0) for c in read_columns), 0])
        self.offers = self._offers(tangent)
        self.has_many_levels = (self.n_codes > _FEW_LEVELS) & menu.tables
        self._lay_out_factors()
        self.inflation = np.ones(len(sources))
        if table.groups is not None:
            each = design_effects(table.groups[rows], tangent.gradient, self.values)
            np.maximum.at(self.inflation, self.reads[1:], each[1:])
        self._orders: dict[int, np.ndarray] = {}
        self._places: dict[Axis, Places] = {}
        self._shapes: dict[Axis, tuple[np.ndarray, np.ndarray]] = {}
        self.blocks = [
            Block(family, (axis,), (read,), curve_basis(axis) if family == CURVE else None)
            for read, offer in enumerate(self.offers)
            for family, axis in offer.axes.items()
            if family not in (GRID, columns.FINE)
            and axis.n_slots * tangent.gradient.shape[1] <= _MOST_BLOCK_WEIGHTS
        ]

    def _offers(self, tangent: Tangent) -> list[Offer]:
        numeric, straight = np.flatnonzero(self.n_codes == 0), set()
        if len(numeric) > MOST_SHAPED and self.menu.curved:
            gains = [
                best_cut(self.cells[q], _order(self.cells[q]), *tangent[1:])[1] for q in numeric
            ]
            straight = set(numeric[np.argsort(np.negative(gains), kind="stable")[MOST_SHAPED:]])
        offers = []
        for read, (quantity, cells) in enumerate(zip(self.quantities, self.cells, strict=True)):
            menu = replace(self.menu, curved=False) if read in straight else self.menu
            if n_codes := self.n_codes[read]:
                offers.append(columns.level_offer(quantity, cells, n_codes, menu))
            else:
                offers.append(columns.number_offer(quantity, cells, menu))
        return offers

    def _lay_out_factors(self) -> None:
        listed = [
            (read, factors, family)
            for read, offer in enumerate(
                [Offer([(np.zeros(1, terms.FACTOR), BIAS)]), *self.offers], -1
            )
            for factors, family in offer.factors
            if len(factors)
        ]
        reads, factors, families = zip(*listed, strict=True)
        sizes = [len(each) for each in factors]
        self.reads, self.families = np.repeat(reads, sizes), np.repeat(families, sizes)
        self.factors = np.frombuffer(bytearray().join(map(bytes, factors)), terms.FACTOR)
        sloped = self.factors["kind"] == terms.COLUMN
        # A gap counts as the mean. But beside a listed code a line is stored as a table, where
        # that would be one more term, so under a limit on terms it counts as the line's start.
        special = self.menu.constraints.special
        has_codes = np.array([*(each.column in special for each in self.quantities), False])
        gap_at_start = sloped & has_codes[self.reads] & (not self.menu.tables)
        self.factors["gap"][sloped & ~gap_at_start] = np.nan
        self.values = factor_values(self.factors, self.reads, self.cells)
        means, spreads, reach = np.repeat([[0.0], [1.0], [0.0]], len(self.values), axis=1)
        standardise(self.values, sloped, self.families == LINE, means, spreads, reach)
        slopes = np.where(sloped, self.factors["slope"], 1)
        self.factors["origin"] += means / slopes
        self.factors["slope"] /= spreads
        self.factors["gap"][sloped] = np.where(gap_at_start, -means / spreads, 0)[sloped]
        # A special code is a level of a number, which only that number's own table can hold.
        is_special = (self.factors["kind"] == terms.LEVEL) & (self.n_codes[self.reads] == 0)
        is_wild = (self.families == LINE) & (reach > config.WILD_LINE)
        is_free = ~self.is_contrast[self.reads] & (self._signs[self.reads] == 0)
        self.may_pair = is_free & ~is_special & ~is_wild & (self.reads >= 0)
        # Listed codes start in the node, unless terms are limited: then they compete for room.
        origins = self.factors["origin"]
        self.required = np.array(
            [
                index
                for index in np.flatnonzero(is_special & self.menu.tables)
                if origins[index] in special.get(self.quantities[self.reads[index]].column, ())
            ],
            np.int64,
        )

    def signs(self, factors: np.ndarray) -> np.ndarray:
        """The sign that each one's weight must have, or 0: gaps and codes are out of the order."""
        rises = np.isin(self.factors["kind"][factors], (terms.COLUMN, terms.STEP))
        return self._signs[self.reads[factors]] * rises

    def breadths(self, factors: np.ndarray) -> np.ndarray:
        """How much of the rows each factor tells apart, which makes it a better half of a pair."""
        some, families = self.values[factors, :_GLANCE], self.families[factors]
        inner = (some > some.min(axis=1, keepdims=True)) & (some < some.max(axis=1, keepdims=True))
        of_others = np.where(families == FLAG, 8 * some.var(axis=1), 0.3 + 1.5 * inner.mean(axis=1))
        return np.where(families == LINE, 4, of_others)

    def add_jumps(self, tangent: Tangent) -> None:
        """Offer a step wherever what is left to explain breaks sharply along a number."""
        reads, steps = [], []
        for read in (q for q, offer in enumerate(self.offers) if offer.may_jump):
            cells = self.cells[read]
            if read not in self._orders:
                self._orders[read] = _order(cells)
            order = self._orders[read][self._orders[read] < len(tangent.gradient)]
            rank, gain = best_cut(cells, order, *tangent[1:])
            if (
                gain > config.FAMILIES["ramp"][1]
                and jump_gain(cells, order, rank, tangent) > config.JUMP_EVIDENCE
            ):
                step = terms.step_factors(0, columns.between(*cells[order[rank : rank + 2]]))
                if not (self.factors[self.reads == read] == step).any():
                    reads.append(read)
                    steps.append(step)
        if reads:
            new, added = np.array(reads), np.concatenate(steps)
            self.values = np.vstack([self.values, factor_values(added, new, self.cells)])
            self.factors, self.reads = np.append(self.factors, added), np.append(self.reads, new)
            self.families = np.append(self.families, np.full(len(new), JUMP))
            self.may_pair = np.append(
                self.may_pair, ~self.is_contrast[new] & (self._signs[new] == 0)
            )

    def effect_keys(self, reads: np.ndarray) -> np.ndarray:
        """One number for each row of two `reads`, the same in either order; the bias has 0."""
        return (np.sort(reads, axis=1) + 1) @ [len(self.quantities) + 1, 1]

    def may_act_together(self, reads: np.ndarray) -> np.ndarray:
        """For each row of two `reads`, neither of which is the constant."""
        if not self.menu.constraints.limits_pairs:
            return np.ones(len(reads), bool)
        _, firsts, places = np.unique(self.effect_keys(reads), True, True)
        pairs = ((self.quantities[a], self.quantities[b]) for a, b in reads[firsts])
        return np.array([self.menu.allows(*a.columns, *b.columns) for a, b in pairs], bool)[places]

    def places(self, block: Block) -> Places:
        first, *second = (self._on(*each) for each in zip(block.axes, block.reads, strict=True))
        return first.across(second[0], block.axes[1].n_slots) if second else first

    def _on(self, axis: Axis, read: int) -> Places:
        if axis not in self._places:
            self._places[axis] = Places.on(axis, self.cells[read])
        return self._places[axis]

    def with_shares(self, axis: Axis, read: int) -> Axis:
        """`axis` with the share of the rows that each slot has."""
        ones = np.ones((self.cells.shape[1], 1), np.float32)
        masses = Block(GRID, (axis,), (read,)).histogram(self._on(axis, read), ones)[:, 0]
        return replace(axis, shares=masses / masses.sum(dtype=float))

    def grid(self, pair: list[int], is_fine: bool = False) -> Block:
        """An axis of levels goes first, as `Places.across` needs."""
        reads = sorted(pair, key=lambda read: len(self.offers[read].axes[GRID].knots) > 1)
        offered = (self.offers[read].axes for read in reads)
        axes = tuple(own.get(columns.FINE if is_fine else GRID, own[GRID]) for own in offered)
        for read, axis in zip(reads, axes, strict=True):
            if axis not in self._shapes:
                masses = self.with_shares(axis, read).shares
                self._shapes[axis] = grid_shapes(axis, masses), masses
        shapes, masses = zip(*(self._shapes[axis] for axis in axes), strict=True)
        basis = grid_basis(list(shapes), list(masses), is_fine)
        return Block(GRID, axes, tuple(reads), basis)

    def is_coarse(self, block: Block) -> bool:
        """Whether `block` is a grid that could be finer."""
        offered = (self.offers[read].axes for read in block.reads)
        return block.family == GRID and any(
            axis.n_slots < own.get(columns.FINE, axis).n_slots
            for axis, own in zip(block.axes, offered, strict=True)
        )


def _order(cells: np.ndarray) -> np.ndarray:
    """The rows without a gap, by rising value."""
    known = np.flatnonzero(cells == cells).astype(np.int32)
    return known[np.argsort(cells[known])]


@training_kernel
def standardise(
    values: np.ndarray,
    to_centre: np.ndarray,
    to_scale: np.ndarray,
    means: np.ndarray,
    spreads: np.ndarray,
    reach: np.ndarray,
) -> None:
    """In place, with 0 for a gap. Fills in each factor's mean, its divisor and its reach.

    Centred, a product holds no main effect. A line gets about the spread of a 0/1 fact.
    """
    for factor in range(len(values)):
        if not to_centre[factor]:
            continue
        own, count, total, squares = values[factor], 0.0, 0.0, 0.0
        for i in range(len(own)):
            x = np.float64(own[i]) if own[i] == own[i] else 0.0
            count, total, squares = count + (own[i] == own[i]), total + x, squares + x * x
        means[factor] = total / count
        if to_scale[factor]:
            spreads[factor] = 2 * np.sqrt(max(squares - total * means[factor], 1e-12) / len(own))
        mean, scale = np.float32(means[factor]), np.float32(1 / spreads[factor])
        for i in range(len(own)):
            own[i] = (own[i] - mean) * scale if own[i] == own[i] else np.float32(0.0)
        reach[factor] = max(means[factor], 1 - means[factor]) * scale
