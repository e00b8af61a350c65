"""The factors from which one softmax node may build its terms, placed to suit its own rows."""

from dataclasses import dataclass

import numpy as np

from upstartnet.network import terms
from upstartnet.network.layer import term_values
from upstartnet.training.rows import NUMERIC, TrainingTable
from upstartnet.units.ramps import NARROWEST, SortedColumns, ramp_counts
from upstartnet.units.search_kernels import best_steps

# A factor's role: a number as it is, a 0/1 fact, or a shape cut from a number.
NUMBER, FLAG, WIDE_RAMP, STEP, NARROW_RAMP, FINE_RAMP, CONSTANT = range(7)

_TAIL = 0.002  # The share of values beyond each of a column's limits.
_ROWS_FOR_KNOTS = 4096
_CELLS_FOR_KNOTS = 1 << 23
_MOST_PLAIN = 2048  # Of numbers, and of levels.
_MOST_SHAPED = 128  # Columns with ramps and a step.
_LEAST_STEP_GAIN = 4.0
_HALF_RANGE = np.finfo(np.float64).max / 4  # Differences of values within it are finite.


@dataclass(frozen=True)
class Basis:
    """Factors, and how training shifts and scales them. The last one is the constant 1."""

    factors: np.ndarray
    roles: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    def __len__(self) -> int:
        return len(self.factors)

    def __getitem__(self, index: np.ndarray) -> "Basis":
        return Basis(
            self.factors[index], self.roles[index], self.centres[index], self.scales[index]
        )


def _strongest(gains: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.argsort(-gains, kind="stable")[:most])


def _mean_and_spread(cells: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scaled = cells / size[:, None]  # Squares of values near 1e300 would overflow.
    present = ~np.isnan(scaled)
    scaled[~present] = 0
    mean = scaled.sum(axis=1) / present.sum(axis=1)
    variance = (((scaled - mean[:, None]) * present) ** 2).sum(axis=1) / present.sum(axis=1)
    return mean * size, np.sqrt(variance) * size


def _numeric_factors(
    matrix: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    curved: bool,
) -> list[tuple[np.ndarray, int]]:
    cells = np.clip(matrix[rows[:, None], columns].T, -_HALF_RANGE, _HALF_RANGE, order="C")
    order = np.argsort(cells, axis=1)
    cells = np.take_along_axis(cells, order, axis=1)
    last = np.maximum((~np.isnan(cells)).sum(axis=1) - 1, 0)
    varied = cells[np.arange(len(cells)), last] - cells[:, 0] > NARROWEST
    made = [(terms.missing_factors(columns[np.isnan(cells[:, -1])]), FLAG)]
    places, gains = best_steps(cells, order, residuals, curvatures)
    kept = np.flatnonzero(varied)[_strongest(gains[varied], _MOST_PLAIN)]
    columns, cells, last, places, gains = (a[kept] for a in (columns, cells, last, places, gains))
    each, tail = np.arange(len(cells)), (_TAIL * curved * last).astype(np.int64)
    least, greatest = cells[:, 0], cells[each, last]
    tail[cells[each, last - tail] - cells[each, tail] <= NARROWEST] = 0
    low, high = cells[each, tail], cells[each, last - tail]
    held = np.clip(cells, low[:, None], high[:, None])
    centre, spread = _mean_and_spread(held, np.maximum(np.abs(low), np.abs(high)))
    limits = (low, high) if curved else ()
    plain = terms.column_factors(columns, centre, spread, *limits)
    two_valued = ~((cells > least[:, None]) & (cells < greatest[:, None])).any(axis=1)
    flags = terms.column_factors(columns, low, high - low, *limits)
    flags["gap"] = (centre - low) / (high - low)
    made += [(plain[~two_valued], NUMBER), (flags[two_valued], FLAG)]
    if curved:
        shaped = np.flatnonzero(~two_valued)[_strongest(gains[~two_valued], _MOST_SHAPED)]
        sorted_columns = SortedColumns(*(a[shaped] for a in (columns, cells, low, high, centre)))
        narrow, wide = sorted_columns.usual_ramps()
        counts = ramp_counts(order[kept[shaped]], last[shaped] + 1, residuals, curvatures)
        made += [(narrow, NARROW_RAMP), (wide, WIDE_RAMP)]
        made += [(ramps, FINE_RAMP) for ramps in sorted_columns.fine_ramps(counts)]
        sharp = shaped[gains[shaped] > _LEAST_STEP_GAIN + residuals.shape[1] / 2]
        below, above = cells[sharp, places[sharp]], cells[sharp, places[sharp] + 1]
        threshold = np.where((below + above) / 2 < above, (below + above) / 2, below)
        made.append(
            (terms.step_factors(columns[sharp], threshold, centre[sharp] > threshold), STEP)
        )
    return made


def _level_factors(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    found, frequencies = [terms.missing_factors(columns[:0])], [np.zeros(0)]
    for column in columns:
        cells = matrix[rows, column]
        counts = np.bincount(np.where(np.isnan(cells), 0, cells + 1).astype(np.int64))
        seen = np.flatnonzero(counts)
        seen = seen[1:] if len(seen) <= 2 else seen  # One of two values says it all.
        factors = terms.level_factors(column, seen - 1)
        if len(seen) and seen[0] == 0:
            factors[:1] = terms.missing_factors(column)
        found.append(factors)
        frequencies.append(counts[seen].astype(np.float64))
    return np.concatenate(found)[_strongest(np.concatenate(frequencies), _MOST_PLAIN)]


def lay_basis(
    table: TrainingTable,
    rows: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    curved: bool,
    centred: bool,
) -> tuple[Basis, np.ndarray]:
    """The basis for shuffled `rows`, and its values with shape `(rows, factors)`."""
    numeric = np.flatnonzero(table.n_codes == NUMERIC)
    made = [(_level_factors(table.matrix, rows, np.flatnonzero(table.n_codes > 0)), FLAG)]
    if len(numeric):
        first = slice(min(_ROWS_FOR_KNOTS, max(_CELLS_FOR_KNOTS // len(numeric), 256)))
        by_row = [np.ascontiguousarray(each[:, first].T) for each in (residuals, curvatures)]
        made += _numeric_factors(table.matrix, rows[first], numeric, by_row[0], by_row[1], curved)
    made.append((np.zeros(1, terms.FACTOR), CONSTANT))
    factors = np.concatenate([factors for factors, _ in made])
    roles = np.repeat([role for _, role in made], [len(factors) for factors, _ in made])
    values = term_values(table.matrix, rows, terms.as_terms(factors), np.float32)
    # A fact or shape that is on for half of the rows gets the spread of a standardised number.
    # A rare one stays smaller, and so is shrunk more.
    bounded = (roles != NUMBER) & (roles != CONSTANT)
    centres = values @ (weights / weights.sum()) * (bounded & centred)
    scales = np.where(bounded, 2, 1).astype(np.float32)
    values -= centres[:, None]
    values *= scales[:, None]
    basis = Basis(factors, roles, centres.astype(np.float64), scales.astype(np.float64))
    return basis, np.ascontiguousarray(values.T)
