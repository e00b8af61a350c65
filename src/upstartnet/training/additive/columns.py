"""What a node may say about each quantity: its factors, and the axes of its tables."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from upstartnet.network import terms
from upstartnet.network.tables import DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Axis, Quantity
from upstartnet.training import config
from upstartnet.training.levels import MOST_LEVELS
from upstartnet.training.options import Constraints
from upstartnet.training.rows import NUMERIC, TrainingTable

# What a part of a node is, which decides its price and with which others it shares a prior.
BIAS, LINE, FLAG, RAMP, JUMP, PLAIN_PRODUCT, PRODUCT, LEVELS, CURVE, EXACT, GRID = range(11)
N_FAMILIES = GRID + 1
FINE = N_FAMILIES  # The axis of a grid that has outgrown its first.

HALF_RANGE = np.finfo(np.float64).max / 4  # Differences of values within it are finite.
_BIAS_VARIANCE = 30.0
_NARROWEST = 1e-290  # Of a range, so that a slope is finite.
_MOST_KNOTS, _MOST_GRID_KNOTS, _MOST_EXACT, _MOST_PAIRED_LEVELS = 64, 20, 20_000, 16
_MONOTONE_RAMPS = 16
# Between sextiles: each half, the middle, and each sixth.
_RAMPS = ((0, 3), (3, 6), (1, 5), *pairwise(range(7)))
_MOST_SPECIAL, _MOST_COMPARED, _COMPARED_ROWS, _MOST_CONTRASTS = 3, 64, 1000, 6


def family_settings() -> np.ndarray:
    """The variances, then the prices, by family. The bias is all but free."""
    return np.array([(_BIAS_VARIANCE, 0.0), *config.FAMILIES.values()]).T


@dataclass(frozen=True)
class Menu:
    """Which kinds of effect a node may have."""

    curved: bool
    tables: bool  # Without them, a node is a list of terms that can be counted.
    constraints: Constraints
    routed_by: frozenset[int] = frozenset()  # The columns tested on the way to it.
    extrapolates: bool = False  # Whether a line goes on beyond the node's rows.
    every_level: bool = False  # Whether tables need room for levels that its rows lack.

    def allows(self, *columns: int) -> bool:
        return self.constraints.allows(self.routed_by.union(columns))


@dataclass(frozen=True)
class Offer:
    """One quantity. Its factors read column 0, until the node gives it a place."""

    factors: list[tuple[np.ndarray, int]] = field(default_factory=list)  # With their family.
    axes: dict[int, Axis] = field(default_factory=dict)  # By family; GRID's is half of a pair.
    cuts: np.ndarray = field(default_factory=lambda: np.zeros(0, terms.FACTOR))  # To route by.
    may_jump: bool = False


def quantities_of(table: TrainingTable, rows: np.ndarray, menu: Menu) -> list[Quantity]:
    """Each column, then the parts of dates, then contrasts of columns that move together."""
    quantities = [Quantity(column) for column in table.columns.tolist() if menu.allows(column)]
    if not (menu.curved and menu.tables):
        return quantities
    bound = {*menu.constraints.signs, *menu.constraints.special}
    free = np.array([each.column for each in quantities if each.column not in bound], np.int64)
    dates = [column for column in free.tolist() if column in table.dates]
    quantities += [Quantity(date, part) for date in dates for part in (HOUR, WEEKDAY, MONTH)]
    numeric = free[table.n_codes[free] == NUMERIC][:_MOST_COMPARED]
    return quantities + _contrasts(table, table.matrix[rows[:_COMPARED_ROWS]], numeric, menu)


def _contrasts(
    table: TrainingTable, some: np.ndarray, numeric: np.ndarray, menu: Menu
) -> list[Quantity]:
    """Ratios and differences of the columns that are most alike on `some` rows."""
    steps = np.diff(np.sort(some[:, numeric], axis=0), axis=0)
    numeric = numeric[(steps > 0).sum(axis=0) > _MOST_KNOTS]
    if len(numeric) < 2:
        return []
    likeness, contrasts = np.triu(_rank_correlations(some[:, numeric]), 1), []
    for best in np.argsort(-likeness, axis=None, kind="stable")[:_MOST_CONTRASTS]:
        a, b = numeric[list(divmod(best, len(numeric)))].tolist()
        if likeness.flat[best] > config.LIKE_COLUMNS and menu.allows(a, b):
            are_amounts = not (some[:, [a, b]] < 0).any() and a not in table.dates
            sources = (RATIO, DIFFERENCE) if are_amounts else (DIFFERENCE,)
            contrasts += [Quantity(a, source, b) for source in sources]

    def is_new(contrast: Quantity) -> bool:
        """One that rises with either column would only share that column's effect."""
        cells = np.column_stack([contrast.read(some), some[:, contrast.columns]])
        return bool(np.abs(_rank_correlations(cells)[0, 1:]).max() < config.NEW_CONTRAST)

    return list(filter(is_new, contrasts))


def _rank_correlations(cells: np.ndarray) -> np.ndarray:
    """Between the columns of `cells`, with a gap in the middle rank."""
    ranks = np.ma.masked_where(np.isnan(cells), cells.argsort(0, kind="stable").argsort(0))
    centred = (ranks - ranks.mean(axis=0)).filled(0)
    lengths = np.linalg.norm(centred, axis=0) + 1e-9
    return (centred.T @ centred / np.outer(lengths, lengths)).round(9)


def level_offer(quantity: Quantity, cells: np.ndarray, n_codes: int, menu: Menu) -> Offer:
    counts = np.bincount(np.nan_to_num(cells, nan=n_codes).astype(np.int64), minlength=n_codes + 1)
    if np.count_nonzero(counts) < 2:
        return Offer()
    seen = np.flatnonzero(counts[: n_codes - 1] + menu.every_level).astype(np.float64)
    most = _MOST_PAIRED_LEVELS if menu.tables else MOST_LEVELS
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), most)]
    flags = terms.level_factors(0, commonest)
    flags[commonest == n_codes] = terms.missing_factors(0)
    paired = np.sort(commonest[commonest < n_codes - 1]).astype(np.float64)
    axes = {GRID: Axis(quantity, np.zeros(1), paired)}
    if np.count_nonzero(counts) > 2:
        axes[LEVELS] = Axis(quantity, np.zeros(1), seen)
    # Beside the bias, a level that most rows have says nothing that the others do not.
    is_implied = np.count_nonzero(counts) == 2 or 2 * counts.max() > len(cells)
    flags = flags[int(is_implied) :]
    return Offer([(flags, FLAG)], axes if menu.tables else {}, flags[:3])


def number_offer(quantity: Quantity, cells: np.ndarray, menu: Menu) -> Offer:
    curved, is_monotone = menu.curved, quantity.column in menu.constraints.signs
    listed = np.array(menu.constraints.special.get(quantity.column, ()), np.float64)
    ordered = np.sort(cells[~np.isin(cells, listed)] if len(listed) else cells)
    n_known = int(np.searchsorted(ordered, np.nan))
    gaps = terms.missing_factors(0)[
        : int(n_known < len(ordered) and len(ordered) - n_known < len(cells))
    ]
    ordered = ordered[:n_known].clip(-HALF_RANGE, HALF_RANGE)
    # 0.3 - 0.1 and 0.4 - 0.2 differ by rounding alone, and must not become two knots.
    rounding = 1e-9 * np.abs(ordered) if quantity.other >= 0 else 0.0
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > _NARROWEST + rounding)
    values, counts = ordered[starts], np.diff(starts, append=n_known)
    factors = [(gaps, FLAG), (terms.level_factors(0, listed), FLAG)]
    if len(values) < 2:
        return Offer(factors, cuts=gaps)
    low, high = values[0], values[-1]
    if curved and menu.tables and not is_monotone:
        usual = usual_values(values, counts)
        special = np.delete(values, usual)
        factors.append((terms.level_factors(0, special), FLAG))
        values, counts = values[usual], counts[usual]
    # A value that many rows share takes more knots than a rare one, but far from its share.
    reach = np.cumsum(np.sqrt(counts)) - np.sqrt(counts) / 2

    def quantiles(shares: np.ndarray) -> np.ndarray:
        places = np.interp(reach[0] + shares * (reach[-1] - reach[0]), reach, np.arange(len(reach)))
        return values[np.rint(places).astype(np.int64)]

    if curved:  # A few wild values must not set the scale.
        least, middle, most = quantiles(np.array([0.01, 0.5, 0.99]))
        with np.errstate(over="ignore"):
            low = max(values[0], least - 3 * (middle - least))
            high = min(values[-1], most + 3 * (most - middle))
    # Listed codes put the line in a table, which needs ends.
    limits = (-np.inf, np.inf) if menu.extrapolates and not len(listed) else (low, high)
    factors.append(
        (terms.column_factors(0, low, high - low, *limits), LINE if len(values) > 2 else FLAG)
    )

    def knots(count: float) -> np.ndarray:
        even = np.linspace(0, 1, int(count))
        finer_at_ends = (even + (1 - np.cos(np.pi * even)) / 2) / 2
        return np.unique(
            (values if len(values) <= count else quantiles(finer_at_ends)).clip(low, high)
        )

    quartiles = np.unique(ordered[(np.array([0.25, 0.5, 0.75]) * (n_known - 1)).astype(np.int64)])
    above = np.searchsorted(values, quartiles, side="right")
    above = above[(above > 0) & (above < len(values))]
    cuts = np.append(terms.step_factors(0, between(values[above - 1], values[above])), gaps)
    if not curved or (len(listed) and not menu.tables):
        return Offer(factors, cuts=cuts)
    has_tables = menu.tables and not is_monotone
    grid = Axis(
        quantity, knots(np.clip(config.GRID_KNOTS * len(cells) ** 0.25, 3, _MOST_GRID_KNOTS))
    )
    if len(values) == 2:
        return Offer(factors, {GRID: grid} if has_tables else {}, cuts)
    bends = quantiles(np.linspace(0, 1, 7)).clip(low, high)
    ends = {(bends[a], bends[b]) for a, b in _RAMPS}
    ends.add(tuple(quantiles(np.array([0.03, 0.97])).clip(low, high)))
    if is_monotone:  # It gets no curve, whose sign could not be held.
        ends.update(pairwise(knots(_MONOTONE_RAMPS)))
    if counts[0] > n_known / 4:  # Whether there is any at all, as of money spent.
        ends.add((low, values[1]))
    ends = {(a, b) for a, b in ends if b > a} - {(low, high)}
    if ends:
        lows, highs = np.array(sorted(ends)).T
        factors.append((terms.column_factors(0, lows, highs - lows, lows, highs), RAMP))
    curve = knots(np.clip(config.CURVE_KNOTS * len(cells) ** 0.5, 6, _MOST_KNOTS))
    if not has_tables:
        return Offer(factors, cuts=cuts, may_jump=True)
    axes, repeated = {CURVE: Axis(quantity, curve), GRID: grid}, np.flatnonzero(counts > 1)
    axes[FINE] = Axis(quantity, knots(2.2 * len(grid.knots)))
    if len(repeated) and len(values) > 6:
        commonest = repeated[np.argsort(-counts[repeated], kind="stable")[:_MOST_EXACT]]
        axes[EXACT] = Axis(quantity, np.zeros(1), values[np.sort(commonest)])
    return Offer(factors, axes, cuts, len(values) > len(curve))


def between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Thresholds that part neighbouring values."""
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


def usual_values(values: np.ndarray, counts: np.ndarray) -> slice:
    """All but codes such as 999 or -7: values at an end that repeat, far from their neighbours."""

    def n_special(values: np.ndarray, counts: np.ndarray) -> int:
        steps = np.abs(np.diff(values[: _MOST_SPECIAL + 12]))
        common = counts[:_MOST_SPECIAL] >= max(5, counts.sum() / 1000)
        for size in range(min(_MOST_SPECIAL, len(values) - 5), 0, -1):
            if common[size - 1] and steps[size - 1] / 4 > steps[size:].max():
                return size
        return 0

    first = n_special(values, counts)
    return slice(first, len(values) - n_special(values[first:][::-1], counts[first:][::-1]))
