"""From a surveyed table to a trained model."""

import warnings
from dataclasses import replace

import numpy as np
from dask.delayed import Delayed

from upstartnet.dask.choosing import choose_root, train_whole
from upstartnet.dask.drawing import Drawn, Quota
from upstartnet.dask.growing import LevelGrowth
from upstartnet.dask.partition import Partition, importance
from upstartnet.dask.table import SpreadTable
from upstartnet.dask.tasks import shared, task, total
from upstartnet.explain.measuring import measured
from upstartnet.fitted import Fitted
from upstartnet.growth.consulting import unscored
from upstartnet.growth.training import Draft
from upstartnet.network.record import Network
from upstartnet.training.answers import Counted, branch_counts
from upstartnet.training.options import Options
from upstartnet.training.pruning import Trained
from upstartnet.training.rows import Sample
from upstartnet.workers import Workers


def train(table: SpreadTable, options: Options) -> tuple[Fitted, Trained]:
    """Draw the root's rows; finish with them if they are the whole table, or else go on."""
    progress, quota = Workers(), _root_quota(table)
    progress.advance(0.05)
    sample, hashes = table.client.persist(
        [table.samples({}, {(): quota}, options.seed)[()], total(table.each(_hash_of))]
    )
    start = task(choose_root if quota.rate else train_whole, sample, shared(options))
    trained, hash_sum = table.run([start, hashes], 0, "draw")
    progress.advance(0.1)
    if isinstance(trained, Draft):
        trained = LevelGrowth(table, options, trained, progress).run()
    elif quota.rate:
        trained = _answering_from_all_rows(table, trained, by_majority=options.unit != "sa")
    return _record(table, trained.network, sample, hash_sum), trained


def _root_quota(table: SpreadTable) -> Quota:
    n_classes = len(table.class_rows)
    if table.class_rows.sum() <= table.worker_rows:
        return Quota.of_all(n_classes)
    each = np.arange(n_classes)  # At the root, rows differ in importance only by their weight.
    claims = importance(unscored(Sample(each, each, table.class_totals), n_classes))
    return Quota.of_about(table.worker_rows, table.class_rows, claims.sum())


def _hash_of(partition: Partition) -> int:
    return partition.hash


def _count_branches(partition: Partition, network: Network) -> np.ndarray:
    return branch_counts(network, partition.table, partition.sample)


def _answering_from_all_rows(table: SpreadTable, trained: Trained, by_majority: bool) -> Trained:
    """Single-attribute nodes keep the sample's tests, and count every row for their answers."""
    n_rows = table.class_rows.sum()
    warnings.warn(
        f"The tests of this network's single-attribute nodes were chosen on a sample of about "
        f"{table.worker_rows:,} rows; their probabilities count all {n_rows:,}. With the unit "
        '"curved", every weight is fitted to all the rows.',
        stacklevel=5,
    )
    parts = table.each(_count_branches, trained.network)
    counted = Counted(trained.network, table.run(total(parts), 0, "census"), by_majority)
    smoothing = trained.settings.get("smoothing", 1.0) * table.class_totals.sum() / n_rows
    return replace(trained, network=counted.answering(smoothing))


def _measured(drawn: Drawn, fitted: Fitted) -> Fitted:
    rows = drawn.boosted
    return measured(fitted, drawn.table.matrix, rows.weights)


def _record(table: SpreadTable, network: Network, sample: Delayed, hash_sum: int) -> Fitted:
    described = table.encoding.schema, table.encoding.classes, (network,), np.ones(1), table.target
    fitted = Fitted(*described, np.zeros(0), f"{hash_sum % 2**64:016x}")
    return table.client.compute(task(_measured, sample, shared(fitted))).result()
