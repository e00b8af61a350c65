"""The local fit, spread out: a worker chooses the network on a sample, and all rows refit it."""

import warnings
from dataclasses import replace

import numpy as np

from upstartnet.dask.partition import Partition
from upstartnet.dask.table import SpreadTable
from upstartnet.dask.tasks import shared, task
from upstartnet.estimators.constraints import Demands
from upstartnet.estimators.finishing import completed
from upstartnet.fitted import Fitted
from upstartnet.scores.drift import bin_counts, with_counts
from upstartnet.training.answers import recounted
from upstartnet.training.fit import Chosen, Training, train
from upstartnet.training.options import Options
from upstartnet.training.trained import Trained
from upstartnet.workers import Workers


def train_spread(table: SpreadTable, demands: Demands) -> tuple[Fitted, Trained]:
    options, progress, share = demands.options, Workers(), float(table.chances.min())
    progress.advance(0.1)
    sample = table.sample(options.seed, demands.schema)
    trained = table.run(task(_choose, sample, shared(options), share), "draw")
    progress.advance(0.3)
    if not isinstance(trained, Trained):
        trained = trained.finish(table)
    elif share < 1:
        trained = _recounted(table, trained)
    progress.advance(0.5)
    fitted = table.run(task(_complete, sample, shared(trained), shared(demands), share))
    totals = table.summed(_counts_and_hash, fitted, "counts")
    fitted = with_counts(fitted, totals[:-1].astype(np.int64))
    return replace(fitted, table_hash=f"{totals[-1]:016x}"), trained


def _choose(sample: Partition, options: Options, share: float) -> Chosen | Trained:
    """`sample` has this `share` of the table's weight."""
    if share == 1:
        return train(*sample.given.rows(), options, Workers())
    limits = replace(options.limits, min_errors=share * options.limits.min_errors)
    scaled = replace(options, limits=limits)
    return Training(*sample.given.rows(), scaled, Workers(), is_drawn=True).choose()


def _complete(sample: Partition, trained: Trained, demands: Demands, share: float) -> Fitted:
    given = replace(sample.given, weights=sample.given.weights / share)
    return completed(given, given.rows(), trained, demands, Workers())


def _counts_and_hash(partition: Partition, fitted: Fitted) -> np.ndarray:
    """The rows in each bin, and last their hash, whose sum wraps around as it must."""
    given = partition.given.under(fitted.schema)
    return np.array([*bin_counts(fitted, given.matrix), int(given.table_hash, 16)], np.uint64)


def _recounted(table: SpreadTable, trained: Trained) -> Trained:
    """Single-attribute nodes keep the sample's tests, and count every row for their answers."""
    n_rows = table.class_rows.sum()
    warnings.warn(
        f"The tests of this network's single-attribute nodes were chosen on a sample of about "
        f"{table.worker_rows:,} rows; their probabilities count all {n_rows:,}. With the unit "
        '"curved", every weight is fitted to all the rows.',
        stacklevel=5,
    )
    return recounted(trained, table, n_rows)
