"""Which rows are held out.

Equal rows are merged, and the rest are shuffled by a seeded hash of their content. So a row of
weight 3 and three copies of it give the same sample, and a held-out row has no twin in training.
"""

from dataclasses import replace

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.training import config
from upstartnet.training.evidence import Evidence
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.workers import Workers, pieces_of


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
    limits = np.array([np.fmin.reduce(ranges[:, 0]), np.fmax.reduce(ranges[:, 1])])
    columns = table.columns
    parts = workers.map(lambda span: row_keys(matrix, rows[span], columns, limits, seed), spans)
    exact, unitless = np.hstack(parts)
    return (unitless & np.uint64(0xFFFFFFFF << 32)) | (exact >> np.uint64(32))


def distinct_rows(
    table: TrainingTable, sample: Sample, seed: int, workers: Workers
) -> tuple[Sample, Evidence]:
    """The distinct rows of `sample`, each with its total weight, in a seeded order."""
    keys = _content_keys(table, sample.rows, seed, workers)
    order = np.argsort(keys)
    is_new = np.append(True, np.diff(keys[order]) != 0)
    cells = np.cumsum(is_new) - 1
    if not is_new.all():
        groups = sample.labels if table.groups is None else table.groups[sample.rows]
        order = np.lexsort((groups, sample.labels, keys))
        is_new[1:] |= (np.diff(sample.labels[order]) != 0) | (np.diff(groups[order]) != 0)
    starts = np.flatnonzero(is_new)
    weights = np.add.reduceat(sample.weights[order], starts)
    distinct = replace(sample[order[starts]], weights=weights)
    copies = np.diff(starts, append=len(order))
    return distinct, Evidence.of(table, distinct, copies, cells[starts])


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


def folds_of_observations(
    distinct: Sample, observations: np.ndarray, n_folds: int, seed: int
) -> list[tuple[Sample, Sample]]:
    """For a table whose rows recur, as a truth table's do: new rows will repeat them too.

    Each of a row's `observations` is dealt out on its own, so a tree may be judged on its memory.
    """
    most = max(config.TRIAL_ROWS, 2 * len(distinct))
    copies = np.ceil(observations * min(most / observations.sum(), 1)).astype(np.int64)
    order = np.random.default_rng(seed).permutation(np.arange(len(distinct)).repeat(copies))
    dealt = replace(distinct, weights=distinct.weights / copies)[order]
    numbers = np.arange(len(dealt)) % config.N_FOLDS
    return [(dealt[numbers != fold], dealt[numbers == fold]) for fold in range(n_folds)]
