"""Inner folds that depend on what the rows hold, not on their order or on repeats.

Equal rows are merged, and the rest are shuffled by a seeded hash of their content. So a row of
weight 3 and three copies of it give the same sample, and a held-out row has no twin in training.
A table of few distinct rows, whose repeats are all its evidence, is dealt out as copies instead.
"""

from dataclasses import replace

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.training.rows import IGNORED, Sample, TrainingTable
from upstartnet.workers import Workers, pieces_of

N_FOLDS = 5
_FEWEST_REPEATS, _MOST_COPIES = 1.5, 50_000
_SATURATION = 4  # The rows fill a table if its columns can spell at most this many times more.
_MOST_DISPUTED = 0.1  # The share of rows that may have a twin with another label by accident.


@kernel
def _scramble(key: np.uint64) -> np.uint64:
    key = (key ^ (key >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(29))


@kernel
def half_ranges(
    matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Half of each column's least and greatest value: halves cannot overflow when subtracted."""
    low, high = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
    for row in rows:
        for place in range(len(columns)):
            half = matrix[row, columns[place]] / 2
            low[place] = half if half < low[place] else low[place]
            high[place] = half if half > high[place] else high[place]
    return low, high


@kernel
def row_keys(
    matrix: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    columns: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Two hashes of each row: one of its exact values, and one that ignores the columns' units."""
    keys = np.empty((2, len(rows)), np.uint64)
    cells = np.empty(len(columns))
    bits = cells.view(np.uint64)
    for i in range(len(rows)):
        for place in range(len(columns)):
            x = matrix[rows[i], columns[place]]
            cells[place] = np.inf if np.isnan(x) else x + 0.0  # One spelling each of NaN and zero.
        fine = coarse = _scramble(_scramble(np.uint64(seed + 1)) + np.uint64(labels[i]))
        for place in range(len(columns)):
            position = (cells[place] / 2 - low[place]) / (high[place] - low[place])
            grid = np.int64(position * 65_521.0 + 0.381966) if position <= 1.0 else -1
            fine = _scramble(_scramble(fine ^ bits[place]))
            coarse = _scramble(coarse + np.uint64(grid + 2))
        keys[0, i], keys[1, i] = fine, _scramble(coarse)
    return keys


def _keys(
    table: TrainingTable, sample: Sample, columns: np.ndarray, seed: int, workers: Workers
) -> np.ndarray:
    matrix, rows, labels = frozen(table.matrix), frozen(sample.rows), frozen(sample.labels)
    spans = pieces_of(len(rows))
    ranges = np.array(workers.map(lambda span: half_ranges(matrix, rows[span], columns), spans))
    limits = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)
    return np.hstack(
        workers.map(
            lambda span: row_keys(matrix, rows[span], labels[span], columns, *limits, seed), spans
        )
    )


def shuffled(
    table: TrainingTable, sample: Sample, seed: int, workers: Workers | None = None
) -> Sample:
    """The distinct rows of `sample`, each with its total weight, in a seeded order."""
    columns = np.flatnonzero(table.n_codes != IGNORED)
    exact, unitless = _keys(table, sample, columns, seed, workers or Workers())
    keys = (unitless & np.uint64(0xFFFFFFFF << 32)) | (exact >> np.uint64(32))
    order = np.argsort(keys)
    exact = exact[order]
    starts = np.flatnonzero(np.append(True, exact[1:] != exact[:-1]))
    firsts = order[starts]
    weights = np.add.reduceat(sample.weights[order], starts)
    distinct = Sample(sample.rows[firsts], sample.labels[firsts], weights)
    are_counts = np.all(sample.weights == np.rint(sample.weights))
    counts = weights if are_counts else np.diff(starts, append=len(order))
    if _repeats_are_evidence(table, distinct, counts, columns):
        return _copied_out(distinct, counts, seed)
    return distinct


def _repeats_are_evidence(
    table: TrainingTable, distinct: Sample, counts: np.ndarray, columns: np.ndarray
) -> bool:
    """Whether equal rows are separate observations, so that new rows will repeat them too."""
    if counts.mean() < _FEWEST_REPEATS or len(distinct) > _MOST_COPIES // 2:
        return False
    if _SATURATION * table.n_codes.max() >= len(distinct):  # A row may be all that a level has.
        return True
    unlabelled = replace(distinct, labels=np.zeros_like(distinct.labels))
    keys, _ = _keys(table, unlabelled, columns, 0, Workers())
    _, cells, n_labels = np.unique(keys, return_inverse=True, return_counts=True)
    if np.average(n_labels[cells] > 1, weights=counts) > _MOST_DISPUTED:
        return True
    possible = 1
    for column in columns:
        possible *= len(np.unique(table.matrix[distinct.rows, column]))
        if possible > _SATURATION * len(distinct):
            return False
    return len(columns) > 1 or len(distinct) <= 16  # Any one column spells only its own values.


def _copied_out(distinct: Sample, counts: np.ndarray, seed: int) -> Sample:
    """Split weights back into copies: holding out a whole cell of such a table tests nothing."""
    thinning = min(1.0, _MOST_COPIES / counts.sum())
    copies = np.maximum(np.rint(counts * thinning), 1).astype(np.int64)
    each = Sample(distinct.rows, distinct.labels, distinct.weights / copies)
    return each[np.random.default_rng(seed).permutation(np.repeat(np.arange(len(each)), copies))]


def fold_numbers(labels: np.ndarray) -> np.ndarray:
    """Deal shuffled rows to folds, class by class; -1 keeps a class's only row in training."""
    order = np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")
    folds = np.empty(len(labels), np.int8)
    folds[order] = np.arange(len(labels)) % N_FOLDS
    folds[np.bincount(labels)[labels] == 1] = -1
    return folds


def folds_needed(sample: Sample, n_classes: int) -> int:
    """How many folds to hold out in turn: all on a small table, and one on a large one."""
    work = len(sample) * max(n_classes - 1, 1) ** 0.7
    return int(np.clip(round(12_000 / work), 1, N_FOLDS))
