"""Finding subjects that were seen several times, where the user gave no `groups`.

A subject's rows agree in most of the finely measured columns, exactly or but for a little noise,
and other subjects lie far off. That gap tells them from a time series, or from correlated columns,
where neighbours come at every distance. Distances are in shares of the rows, so units are moot.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from upstartnet.training.rows import NUMERIC, TrainingTable

_FEWEST_SUBJECTS = 20  # So a fine column has at least as many values.
_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 12
_SCALE_ROWS, _SEARCHED_ROWS, _N_PROBES = 512, 4096, 32  # These bound the time.
_MOST_JITTER = 0.02  # The usual distance between two rows of a subject, in one column.
_WIDENINGS = (1, 1.5, 2.25, 3.5, 5)
_EXACTLY = 1e-4  # Of the reach, where twins are equal.
_N_KNOTS = 9  # Of a column's ranks. With more, a subject's own rows would be stretched apart.
_REPEATED_ROWS = 0.85  # The least share of rows that have a twin,
_REPEATED_PROBES = 0.7  # and of probes, which may fall short by chance.
_CHANCE_COPIES = 1 / 3  # If shuffled columns make this share of a table's copies, all are chance.
_BLOCK = 20  # So many times the usual number of copies, with several labels, are a common case.
_LINKS = 8  # To a row's nearest neighbours: enough to connect a subject of any size.


def find_groups(table: TrainingTable, rows: np.ndarray) -> np.ndarray | None:
    """A code for every row of the matrix, if most of `rows` (in any order) repeat a subject."""
    is_given = np.zeros(len(table.matrix), bool)
    is_given[rows] = True
    rows = np.flatnonzero(is_given)
    scales = _fine_columns(table, rows)
    if len(scales) < _FEWEST_COLUMNS:
        return None
    for searched in _searched_rows(table.matrix, rows, list(scales)):
        reaches = _reaches(_ranks(table.matrix, searched, scales), scales)
        if not reaches:
            continue
        shared = {column: scales[column] for column in reaches}
        ranks = _ranks(table.matrix, np.arange(len(table.matrix)), shared)
        groups = _linked(ranks.T / np.array(list(reaches.values())))
        sizes = np.bincount(groups[rows])
        is_repeated = sizes[sizes > 1].sum() >= _REPEATED_ROWS * len(rows)
        if is_repeated and np.count_nonzero(sizes > 1) >= _FEWEST_SUBJECTS:
            return groups if sizes.max() <= 2 * len(rows) / _FEWEST_SUBJECTS else None
    return None


def related_rows(table: TrainingTable, labels: np.ndarray) -> np.ndarray | None:
    """A code for each row that its copies, and other rows of its subject, share; if any do.

    Where few different rows are possible, equal ones are separate observations, and new rows will
    equal them too.
    """
    matrix = table.matrix[:, table.columns]
    if not matrix.size:
        return None
    copies, firsts = equal_rows(matrix)
    if (subjects := find_groups(table, firsts)) is not None:
        return subjects
    if len(firsts) == len(matrix):
        return None
    n_by_chance = len(matrix) - len(
        equal_rows(np.random.default_rng(0).permuted(matrix, axis=0))[1]
    )
    if n_by_chance >= _CHANCE_COPIES * (len(matrix) - len(firsts)):
        return None
    sizes = np.bincount(copies)
    is_disputed = np.bincount(copies, labels != labels[firsts][copies]) > 0
    is_block = is_disputed & (sizes >= _BLOCK * np.median(sizes))
    codes = np.where(is_block[copies], -1 - np.arange(len(copies)), copies)
    groups = pd.factorize(codes)[0]
    return groups if groups.max() + 1 < len(groups) else None


def _fine_columns(table: TrainingTable, rows: np.ndarray) -> dict[int, np.ndarray]:
    """For some columns of many numbers, none of them very common: those of a sample, ascending."""
    drawn = np.random.default_rng(0).choice(rows, min(len(rows), _SCALE_ROWS), replace=False)
    scales = {}
    for column in table.columns[table.n_codes[table.columns] == NUMERIC].tolist():
        values, counts = np.unique(table.matrix[drawn, column], return_counts=True)
        if len(values) >= _FEWEST_SUBJECTS and counts.max() < len(drawn) / 4:
            scales[column] = values[~np.isnan(values)]
        if len(scales) == _MOST_COLUMNS:
            break
    return scales


def _searched_rows(
    matrix: np.ndarray, rows: np.ndarray, columns: list[int]
) -> Iterator[np.ndarray]:
    """Of many rows, some that hold whole subjects: the first, then the lowest in a column."""
    yield rows[:_SEARCHED_ROWS]
    if len(rows) > _SEARCHED_ROWS:
        cells = matrix[rows, columns[len(columns) // 2]]
        yield rows[np.argpartition(cells, _SEARCHED_ROWS)[:_SEARCHED_ROWS]]


def _ranks(matrix: np.ndarray, rows: np.ndarray, scales: dict[int, np.ndarray]) -> np.ndarray:
    """Each cell's place in its column from 0 to 1, or -1 for a gap, as `(columns, rows)`."""
    places = np.linspace(0, 1, _N_KNOTS)
    ranks = [
        np.interp(matrix[rows, column], np.quantile(values, places), places)
        for column, values in scales.items()
    ]
    return np.nan_to_num(np.array(ranks, np.float32), nan=-1)


def _reaches(ranks: np.ndarray, scales: dict[int, np.ndarray]) -> dict[int, float]:
    """The columns that a subject's rows share, and how far apart they may be in each; or none."""
    probes = np.linspace(0, ranks.shape[1] - 1, min(_N_PROBES, ranks.shape[1]), dtype=int)
    steps = np.array([1 / (len(values) - 1) for values in scales.values()], np.float32)
    # A probe's likeliest twin has the least product of distances, which one far column hardly mars.
    products = np.ones((len(probes), ranks.shape[1]), np.float32)
    for cells, step in zip(ranks, steps, strict=True):
        products *= np.abs(cells[probes, None] - cells) + step
    products[np.arange(len(probes)), probes] = np.inf
    from_twins = np.abs(ranks[:, probes] - ranks[:, products.argmin(axis=1)])
    jitters = np.quantile(from_twins, _REPEATED_PROBES, axis=1)
    shared = np.flatnonzero(jitters <= _MOST_JITTER)
    # A postcode and its coordinates go together too, so the other columns must be clearly fewer.
    if len(shared) < max(_FEWEST_COLUMNS, len(scales) - len(shared) + 2):
        return {}
    reaches = np.maximum(2 * jitters, 0.6 * steps)[shared]  # Short of the next whole number.
    distances = np.zeros_like(products)
    for cells, reach in zip(ranks[shared], reaches, strict=True):
        np.maximum(distances, np.abs(cells[probes, None] - cells) / reach, out=distances)
    is_exact = not np.median(from_twins[shared], axis=1).any()
    # The nearest twin understates a large subject's width, so wider reaches are tried in turn.
    for widening in [1] if is_exact else _WIDENINGS:
        n_within = np.count_nonzero(distances <= widening, axis=1)
        n_within_double = np.count_nonzero(distances <= 2 * widening, axis=1)
        if np.mean((n_within > 1) & (n_within_double <= 1.2 * n_within)) >= _REPEATED_PROBES:
            columns = np.array(list(scales))[shared].tolist()
            reaches *= _EXACTLY if is_exact else 1.5 * widening
            return dict(zip(columns, reaches.tolist(), strict=True))
    return {}


def _linked(points: np.ndarray) -> np.ndarray:
    """A code for each set of points that are joined by steps of at most 1 in every dimension."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    codes, firsts = equal_rows(points)
    distinct = points[firsts]
    distances, nearest = KDTree(distinct).query(distinct, _LINKS, p=np.inf, distance_upper_bound=1)
    is_link = np.isfinite(distances)
    ends = np.nonzero(is_link)[0], nearest[is_link]
    links = coo_array((is_link[is_link], ends), shape=(len(distinct), len(distinct)))
    return connected_components(links, directed=False)[1][codes].astype(np.int64)


def equal_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code that equal rows share, and the first row of each code."""
    keys = pd.util.hash_pandas_object(pd.DataFrame(matrix + 0.0), index=False)  # No -0.0.
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return codes, firsts
