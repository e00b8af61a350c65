"""Many randomised networks that vote. Unlike members pay, so there are two kinds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from upstartnet.fitted import AnyNetwork
from upstartnet.model.tree import Tree
from upstartnet.training import config
from upstartnet.training.answers import Counted, branch_counts
from upstartnet.training.limits import Limits
from upstartnet.training.rows import IGNORED, Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import grow_tree
from upstartnet.workers import Workers

# Fits one member on one thread, given its table, its unit ("auto" or "curved") and its seed.
FitMember = Callable[[TrainingTable, str, int], AnyNetwork]


def _with_some_columns(table: TrainingTable, seed: int) -> TrainingTable:
    usable = table.columns
    if len(usable) < config.FEWEST_COLUMNS_TO_SHARE:
        return table
    shuffled, n_codes = np.random.default_rng(seed).permutation(usable), table.n_codes.copy()
    n_codes[shuffled[round(config.COLUMN_SHARE * len(usable)) :]] = IGNORED
    return replace(table, n_codes=n_codes)


def _random_tree(binned: BinnedSample, limits: Limits, seed: int) -> Tree:
    table, sample = binned.table, binned.sample
    most_nodes = min(config.MEMBER_NODES, config.MEMBER_CELLS // table.n_classes)
    tree = grow_tree(binned, limits, max(round(len(sample) / most_nodes), 1), seed)
    return Counted(tree, branch_counts(tree, table.matrix, sample)).answering(smoothing=0.0)


def grow_committee(
    table: TrainingTable,
    sample: Sample,
    size: int,
    limits: Limits,
    seed: int,
    workers: Workers,
    fit_curved: FitMember,
) -> tuple[tuple[AnyNetwork, ...], np.ndarray]:
    """The members, and each one's share of the vote. `sample` must come in a shuffled order."""
    n_curved = -(-size // config.CURVED_EVERY)
    seeds = np.random.default_rng(seed).integers(2**31, size=size).tolist()
    binned = BinnedSample.of(table, sample)

    def member(index: int) -> AnyNetwork:
        if index == 0:
            network = fit_curved(table, "auto", seeds[0])
        elif index < n_curved:
            network = fit_curved(_with_some_columns(table, seeds[index]), "curved", seeds[index])
        else:
            network = _random_tree(binned, limits, seeds[index])
        workers.advance(votes[index])
        return network

    votes = np.ones(size)
    votes[:n_curved] = config.CURVED_EVERY - 1  # As much as the members that come with each.
    votes /= votes.sum()
    return tuple(workers.map(member, range(size))), votes
