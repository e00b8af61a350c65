"""Finding subjects that were seen several times, where the user gave no `groups`.

Rows that agree in some finely measured columns may be a subject's, or may merely share a place or a
day. They are a subject's if they agree in most such columns, or if their targets are far more alike
than those of the most similar other rows. Distances are in shares of the rows, so units are moot.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from upstartnet.training.rows import NUMERIC, TrainingTable

_FEWEST_SUBJECTS = 10  # So a fine column has at least as many values.
_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 12
_SCALE_ROWS, _SEARCHED_ROWS, _N_PROBES, _N_PAIRS = 512, 4096, 32, 1024  # These bound the time.
_MOST_JITTER = 0.02  # The usual distance between two rows of a subject, in one column.
_WIDENINGS = (1, 1.5, 2.25, 3.5, 5)
_STRANGERS = (0.15, 0.5)  # Between two subjects it is about 0.3.
_EXACTLY = 1e-4  # Of the reach, where twins are equal.
_N_KNOTS = 9  # Of a column's ranks. With more, a subject's own rows would be stretched apart.
_REPEATED_ROWS = 0.5  # The least share of rows that have a twin.
_NEARLY_ALL = 0.85  # The same, where the target is not asked.
_MOSTLY = 0.7  # Of pairs of rows, since some are no twins.
_UNLIKENESS = 0.5  # Of twins' targets, at most, as a share of that of similar strangers'.
_CHANCE_COPIES = 1 / 3  # If shuffled columns make this share of a table's copies, all are chance.
_BLOCK = 20  # So many times the usual number of copies, with several labels, are a common case.
_RUNS_A_VALUE = 10  # Values that come back more often are kinds of thing, and not subjects.
_LINKS = 8  # To a row's nearest neighbours: enough to connect a subject of any size.

Scales = dict[int, np.ndarray]  # For each fine column, the values of a sample, ascending.
# A code for each row, and the rows' places in each space where nearness might explain like targets.
Candidate = tuple[np.ndarray, list[np.ndarray]]


def find_groups(table: TrainingTable, rows: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """A code for every row of the matrix, if many of `rows` (in any order) repeat a subject."""
    order = np.argsort(rows)
    rows, labels = rows[order], labels[order]
    scales = _fine_columns(table, rows)
    if not scales:
        return None
    for groups, kinds_of_places in chain(
        _twins(table.matrix, rows, scales),
        _ties(table, rows, scales),
        _runs(table.matrix, rows, scales),
    ):
        tests = (_share_a_target(groups[rows], places, labels) for places in kinds_of_places)
        if _are_repeated(groups[rows]) and all(tests):
            return groups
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
    subjects = find_groups(table, firsts, labels[firsts])
    if subjects is not None or len(firsts) == len(matrix):
        return subjects
    shuffled = np.random.default_rng(0).permuted(matrix, axis=0)
    if len(matrix) - len(equal_rows(shuffled)[1]) >= _CHANCE_COPIES * (len(matrix) - len(firsts)):
        return find_groups(table, np.arange(len(matrix)), labels)
    sizes = np.bincount(copies)
    is_disputed = np.bincount(copies, labels != labels[firsts][copies]) > 0
    is_block = is_disputed & (sizes >= _BLOCK * np.median(sizes))
    codes = np.where(is_block[copies], -1 - np.arange(len(copies)), copies)
    groups = pd.factorize(codes)[0]
    return groups if groups.max() + 1 < len(groups) else None


def _fine_columns(table: TrainingTable, rows: np.ndarray) -> Scales:
    """Some columns of many numbers, none of them very common."""
    drawn = np.random.default_rng(0).choice(rows, min(len(rows), _SCALE_ROWS), replace=False)
    scales = {}
    for column in table.columns[table.n_codes[table.columns] == NUMERIC].tolist():
        values, counts = np.unique(table.matrix[drawn, column], return_counts=True)
        if len(values) >= _FEWEST_SUBJECTS and counts.max() < len(drawn) / 4:
            scales[column] = values[~np.isnan(values)]
        if len(scales) == _MOST_COLUMNS:
            break
    return scales


def _are_repeated(groups: np.ndarray) -> bool:
    sizes = np.bincount(groups)
    sizes = sizes[sizes > 1]
    is_common = len(sizes) >= _FEWEST_SUBJECTS and sizes.sum() >= _REPEATED_ROWS * len(groups)
    return bool(is_common and sizes.max() <= 2 * len(groups) / _FEWEST_SUBJECTS)


def _share_a_target(groups: np.ndarray, places: np.ndarray, labels: np.ndarray) -> bool:
    """Whether targets are alike within groups, beyond what the groups' `places` explain."""
    from scipy.spatial import KDTree

    random = np.random.default_rng(0)
    order = np.lexsort((random.random(len(groups)), groups))
    _, starts, members, sizes = np.unique(groups[order], True, True, True)
    pairs = random.permutation(np.flatnonzero(np.diff(members) == 0))[:_N_PAIRS]
    centres, labels = places[order[starts]], labels[order]
    two = KDTree(centres).query(centres[members[pairs]], 2)[1]
    nearest = np.where(two[:, 0] == members[pairs], two[:, 1], two[:, 0])
    others = [pairs + 1, starts[nearest] + random.integers(sizes[nearest]), pairs[::-1]]
    if labels.dtype.kind == "f":  # By rank, or a few large targets would decide.
        labels = np.searchsorted(np.sort(labels), labels) / len(labels)
        twin, stranger, anyone = np.square(labels[others] - labels[pairs])
    else:
        twin, stranger, anyone = (labels[others] != labels[pairs]).astype(float)
    gain = stranger - twin
    is_clear = gain.mean() > max(3 * gain.std() / len(gain) ** 0.5, 0.05 * anyone.mean())
    return bool(is_clear and twin.mean() < _UNLIKENESS * stranger.mean())


def _ties(table: TrainingTable, rows: np.ndarray, scales: Scales) -> Iterator[Candidate]:
    """Rows, in any order, that are equal in several fine columns, or in one and an ID."""
    ids = table.columns[table.n_codes[table.columns] > _FEWEST_SUBJECTS][:_MOST_COLUMNS]
    columns = np.array([*scales, *ids])
    cells = table.matrix[np.ix_(rows[:_SEARCHED_ROWS], columns)]
    keys = set()
    for index in range(len(columns)):
        is_tie = np.diff(cells[np.argsort(cells[:, index], kind="stable")], axis=0) == 0
        is_shared = is_tie[is_tie[:, index]].sum(axis=0) > _MOSTLY * is_tie[:, index].sum()
        keys.add(tuple(columns[is_shared].tolist()))
    for key in sorted(keys, key=len, reverse=True):
        if len(key) > 1 and key[0] in scales:
            ranks = _ranks(table.matrix, rows, {c: scales[c] for c in key if c in scales})
            yield equal_rows(table.matrix[:, key])[0], [ranks.T]


def _runs(matrix: np.ndarray, rows: np.ndarray, scales: Scales) -> Iterator[Candidate]:
    """Adjacent rows in which some columns stay, and then jump as no time series would."""
    reaches = {}
    all_steps = np.abs(np.diff(_ranks(matrix, rows[:_SEARCHED_ROWS], scales)))
    for column, steps in zip(scales, all_steps, strict=True):
        reach = 10 * np.quantile(steps, np.mean(steps <= 2 * _MOST_JITTER) / 2)
        jumps = steps[steps > reach]
        is_still = 0 < len(jumps) < (1 - _REPEATED_ROWS / 2) * len(steps)
        if is_still and max(_STRANGERS[0], 5 * reach) < np.median(jumps) < _STRANGERS[1]:
            reaches[column] = reach
    if reaches:
        ranks = _ranks(matrix, np.arange(len(matrix)), {c: scales[c] for c in reaches})
        steps = np.abs(np.diff(ranks, prepend=ranks[:, :1]))
        is_jump = steps > np.array(list(reaches.values()))[:, None]
        runs = np.cumsum(is_jump.any(axis=0))
        if runs[-1] < _RUNS_A_VALUE * len(equal_rows(ranks.T)[1]):
            yield runs, [ranks.T[rows], rows[:, None]]


def _twins(matrix: np.ndarray, rows: np.ndarray, scales: Scales) -> Iterator[Candidate]:
    """Rows, in any order, that nearly agree in most fine columns, while all others lie far off."""
    if len(scales) < _FEWEST_COLUMNS:
        return
    searches = [rows[:_SEARCHED_ROWS]]
    if len(rows) > _SEARCHED_ROWS:  # The lowest in a column are whole subjects in any order.
        cells = matrix[rows, list(scales)[len(scales) // 2]]
        searches.append(rows[np.argpartition(cells, _SEARCHED_ROWS)[:_SEARCHED_ROWS]])
    for searched in searches:
        if reaches := _reaches(_ranks(matrix, searched, scales), scales):
            ranks = _ranks(matrix, np.arange(len(matrix)), {c: scales[c] for c in reaches})
            groups = _linked(ranks.T / np.array(list(reaches.values())))
            sizes = np.bincount(groups[rows])[groups[rows]]
            if np.mean(sizes > 1) >= _NEARLY_ALL and sizes.max() <= len(rows) / _FEWEST_SUBJECTS:
                yield groups, []


def _ranks(matrix: np.ndarray, rows: np.ndarray, scales: Scales) -> np.ndarray:
    """Each cell's place in its column from 0 to 1, or -1 for a gap, as `(columns, rows)`."""
    places = np.linspace(0, 1, _N_KNOTS)
    ranks = [
        np.interp(matrix[rows, column], np.quantile(values, places), places)
        for column, values in scales.items()
    ]
    return np.nan_to_num(np.array(ranks, np.float32), nan=-1)


def _reaches(ranks: np.ndarray, scales: Scales) -> dict[int, float]:
    """The columns that a subject's rows share, and how far apart they may be in each; or none."""
    probes = np.linspace(0, ranks.shape[1] - 1, min(_N_PROBES, ranks.shape[1]), dtype=int)
    steps = np.array([1 / (len(values) - 1) for values in scales.values()], np.float32)
    # A probe's likeliest twin has the least product of distances, which one far column hardly mars.
    products = np.ones((len(probes), ranks.shape[1]), np.float32)
    for cells, step in zip(ranks, steps, strict=True):
        products *= np.abs(cells[probes, None] - cells) + step
    products[np.arange(len(probes)), probes] = np.inf
    from_twins = np.abs(ranks[:, probes] - ranks[:, products.argmin(axis=1)])
    jitters = np.quantile(from_twins, _MOSTLY, axis=1)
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
        if np.mean((n_within > 1) & (n_within_double <= 1.2 * n_within)) >= _MOSTLY:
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
