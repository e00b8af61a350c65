"""Which rows are held out, and how much evidence each row is.

Equal rows are merged, and the rest are shuffled by a seeded hash of their content. So a row of
weight 3 and three copies of it give the same sample, and a held-out row has no twin in training.
Where repeats are separate observations, they are dealt out as copies instead.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from upstartnet.compiling import frozen, kernel
from upstartnet.training import config
from upstartnet.training.rows import NUMERIC, Sample, TrainingTable
from upstartnet.workers import Workers, pieces_of

_MOST_COPIES = 50_000
_TWIN_ROWS, _FEWEST_TWIN_GROUPS, _FEWEST_TWIN_COLUMNS = 20_000, 50, 3


def evidence_scale(weights: np.ndarray) -> float:
    """The factor that brings weights to their effective number of rows (Kish's formula)."""
    shares = weights / weights.max()
    return float(shares.sum(dtype=float) / np.square(shares).sum(dtype=float) / weights.max())


@kernel
def _scramble(key: np.uint64) -> np.uint64:
    key = (key ^ (key >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(29))


@kernel
def row_keys(
    matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, limits: np.ndarray, seed: int
) -> np.ndarray:
    """Two hashes of each row: one of its exact values, and one that ignores the columns' units.

    `limits` has half of each column's least and greatest value.
    """
    keys = np.empty((2, len(rows)), np.uint64)
    for i in range(len(rows)):
        fine = coarse = _scramble(np.uint64(seed + 1))
        for column in columns:
            x = matrix[rows[i], column]
            cell = np.float64(np.inf if x != x else x + 0.0)  # One spelling each of NaN and zero.
            position = (cell / 2 - limits[0, column]) / (limits[1, column] - limits[0, column])
            grid = np.int64(position * 65_521.0 + 0.381966) if 0.0 <= position <= 1.0 else -1
            fine = _scramble(_scramble(fine ^ cell.view(np.uint64)))
            coarse = _scramble(coarse + np.uint64(grid + 2))
        keys[0, i], keys[1, i] = fine, _scramble(coarse)
    return keys


def _content_keys(
    table: TrainingTable, rows: np.ndarray, seed: int, workers: Workers
) -> np.ndarray:
    """A hash of each row whose order is the same, all but surely, in any units of the columns."""
    matrix, rows, spans = frozen(table.matrix), frozen(rows), pieces_of(len(rows))

    def half_range(span: slice) -> np.ndarray:
        cells = matrix[rows[span]]
        return np.array([np.fmin.reduce(cells), np.fmax.reduce(cells)]) / 2

    ranges = np.array(workers.map(half_range, spans))
    limits, columns = (
        np.array([np.fmin.reduce(ranges[:, 0]), np.fmax.reduce(ranges[:, 1])]),
        table.columns,
    )
    parts = workers.map(lambda span: row_keys(matrix, rows[span], columns, limits, seed), spans)
    exact, unitless = np.hstack(parts)
    return (unitless & np.uint64(0xFFFFFFFF << 32)) | (exact >> np.uint64(32))


def shuffled(table: TrainingTable, sample: Sample, seed: int, workers: Workers) -> Sample:
    """The distinct rows of `sample`, each with its total weight, in a seeded order."""
    keys = _content_keys(table, sample.rows, seed, workers)
    order = np.argsort(keys)
    is_new = np.append(True, np.diff(keys[order]) != 0)
    if is_new.all():
        cells = np.arange(len(order))
    else:
        groups = sample.labels if table.groups is None else table.groups[sample.rows]
        order = np.lexsort((groups, sample.labels, keys))
        cells = np.cumsum(is_new) - 1
        is_new[1:] |= (np.diff(sample.labels[order]) != 0) | (np.diff(groups[order]) != 0)
    starts = np.flatnonzero(is_new)
    weights = np.add.reduceat(sample.weights[order], starts)
    are_counts = np.all(sample.weights == np.rint(sample.weights))
    distinct = replace(sample[order[starts]], weights=weights if are_counts else _trimmed(weights))
    counts = weights if are_counts else np.diff(starts, append=len(order)).astype(np.float64)
    copies = _copies(table, distinct, counts, cells[starts])
    if copies.max() == 1:
        return distinct
    each = replace(distinct, weights=distinct.weights / copies)
    return each[np.random.default_rng(seed).permutation(np.repeat(np.arange(len(each)), copies))]


def _trimmed(weights: np.ndarray) -> np.ndarray:
    """Where a handful of many rows hold nearly all the weight, they would be all the evidence."""
    fewest = config.FEWEST_WEIGHTY_ROWS
    if len(weights) < 10 * fewest or evidence_scale(weights) * weights.sum() >= fewest:
        return weights
    return np.minimum(weights, np.partition(weights, -fewest)[-fewest])


def _copies(
    table: TrainingTable, distinct: Sample, counts: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """How many separate observations each distinct row is; `cells` numbers them, labels aside."""
    disputed = np.bincount(cells)[cells] > 1
    if counts.mean() >= config.FEWEST_REPEATS and _fills_its_cells(table, distinct, disputed):
        copies = counts
    else:
        # Repeating the whole table adds nothing, but a block of equal rows is many observations.
        copies = counts / np.median(counts)
        heavy = copies >= config.BLOCK_REPEATS
        copies = np.where(heavy & (disputed | (heavy.mean() < 0.01)), copies, 1)
    thinning = min(1.0, max(_MOST_COPIES, 2 * len(copies)) / copies.sum())
    return np.maximum(np.rint(copies * thinning), 1).astype(np.int64)


def _fills_its_cells(table: TrainingTable, distinct: Sample, disputed: np.ndarray) -> bool:
    """Whether so few rows are possible that new rows will repeat the training rows too."""
    most = config.SATURATION * len(distinct)
    if config.SATURATION * table.n_codes.max() >= len(distinct) or disputed.mean() > 0.1:
        return True
    possible = 1
    for column in table.columns:
        possible *= len(np.unique(table.matrix[distinct.rows, column]))
        if possible > most:
            return False
    return len(table.columns) > 1 or len(distinct) <= 16  # One column spells only its own values.


def with_twin_groups(table: TrainingTable, distinct: Sample) -> TrainingTable:
    """`table` with groups, if rows come in sets that share a label and several fine measurements.

    Those are one subject seen several times, which must not be counted as several.
    """
    rows, partitions = distinct.rows[:_TWIN_ROWS], dict[bytes, list[int]]()
    numeric = table.columns[table.n_codes[table.columns] == NUMERIC]
    for column in numeric if len(numeric) >= _FEWEST_TWIN_COLUMNS else ():
        cells = table.matrix[rows, column]
        n_values = len(np.unique(cells))
        if _FEWEST_TWIN_GROUPS <= n_values <= len(rows) / 2:
            same_as_next = np.packbits([cells[:512, None] == cells[:512]]).tobytes()
            partitions.setdefault(same_as_next + n_values.to_bytes(8), []).append(column)
    alike = max(partitions.values(), key=len, default=[])
    if len(alike) < _FEWEST_TWIN_COLUMNS:
        return table
    groups = np.unique(table.matrix[:, alike[0]], return_inverse=True)[1]
    n_groups = len(np.unique(groups[rows]))
    n_labelled = len(np.unique(groups[rows] + 1j * distinct.labels[: len(rows)]))
    return replace(table, groups=groups) if n_labelled < 1.1 * n_groups else table


def design_effects(groups: np.ndarray, gradient: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many related rows are worth one, as evidence on each row of `values` (Moulton's factor).

    That takes both errors and values that are alike within a group.
    """
    codes = np.unique(groups, return_inverse=True)[1]
    sizes, members = (
        np.bincount(codes),
        csr_array((np.ones(len(codes), np.float32), (codes, np.arange(len(codes))))),
    )
    errors = gradient - gradient.mean(axis=0)
    of_errors = np.square(members @ errors).sum() / (np.square(errors).sum() + 1e-30)
    means = values.mean(axis=1)
    between = np.array(
        [
            np.square(members @ own - sizes * mean).sum()
            for own, mean in zip(values, means, strict=True)
        ]
    )
    of_values = between / (len(codes) * values.var(axis=1) + 1e-30)
    likeness = (of_values - 1) / max(sizes @ sizes / len(codes) - 1, 1e-9)
    return 1 + max(of_errors - 1, 0) * likeness.clip(0, 1)


def fold_numbers(table: TrainingTable, distinct: Sample) -> np.ndarray:
    """Deal shuffled rows, or whole groups, to folds; -1 keeps a class's only row in training."""
    labels, is_regression = distinct.labels, distinct.labels.dtype.kind == "f"
    if table.groups is None:
        firsts = members = np.arange(len(labels))
    else:
        _, firsts, members = np.unique(table.groups[distinct.rows], True, True)
        members, firsts = np.argsort(np.argsort(firsts))[members], np.sort(firsts)
    strata = np.zeros(len(firsts), np.uint8) if is_regression else labels[firsts].astype(np.uint16)
    folds = np.empty(len(firsts), np.int8)
    folds[np.argsort(strata, kind="stable")] = np.arange(len(firsts)) % config.N_FOLDS
    folds = folds[members]
    if not is_regression:
        alone = np.bincount(labels)[labels] == 1
        folds[np.isin(members, members[alone]) if alone.any() else alone] = -1
    # That may empty a fold, so the others close up.
    is_dealt = folds >= 0
    numbers = np.cumsum(np.bincount(folds[is_dealt]) > 0) - 1
    folds[is_dealt] = numbers[folds[is_dealt]]
    return folds


def folds_needed(sample: Sample, n_classes: int, most_work: int) -> int:
    """How many folds to hold out in turn: all on a small table, and one on a large one."""
    work = len(sample) * max(n_classes - 1, 1) ** 0.7
    return int(np.clip(round(most_work / work), 1, config.N_FOLDS))
