"""Many randomised networks that vote. Unlike members pay, so there are two kinds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from upstartnet.network.record import Network
from upstartnet.training import config
from upstartnet.training.answers import branch_counts, majority_labels, with_answers
from upstartnet.training.limits import Limits
from upstartnet.training.rows import IGNORED, Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import grow_network
from upstartnet.workers import Workers

_MOST_NODES, _MOST_ANSWER_CELLS = 20_000, 800_000  # About, in one member.

# Fits one member on one thread, given its table, its unit ("auto" or "curved") and its seed.
FitMember = Callable[[TrainingTable, str, int], Network]


def _with_some_columns(table: TrainingTable, seed: int) -> TrainingTable:
    usable = table.columns
    if len(usable) < config.FEWEST_COLUMNS_TO_SHARE:
        return table
    shuffled, n_codes = np.random.default_rng(seed).permutation(usable), table.n_codes.copy()
    n_codes[shuffled[round(config.COLUMN_SHARE * len(usable)) :]] = IGNORED
    return replace(table, n_codes=n_codes)


def _split_member(binned: BinnedSample, limits: Limits, seed: int) -> Network:
    table, sample = binned.table, binned.sample
    most_nodes = min(_MOST_NODES, _MOST_ANSWER_CELLS // table.n_classes)
    network = grow_network(binned, limits, max(round(len(sample) / most_nodes), 1), seed)
    counts = branch_counts(network, table, sample)
    network = with_answers(network, counts, majority_labels(network, counts), smoothing=0.0)
    # Most branches end pure, and can share their class's row of answers.
    answers, neurons = network.answers, network.neurons.copy()
    mixed = answers.max(axis=1) < 1
    neurons["answer"] = np.where(
        mixed, table.n_classes + np.cumsum(mixed) - 1, answers.argmax(axis=1)
    )
    answers = np.vstack([np.eye(table.n_classes), answers[mixed]])
    return replace(network, neurons=neurons, answers=answers).keeping(
        np.ones(network.n_nodes, bool)
    )


def grow_committee(
    table: TrainingTable,
    sample: Sample,
    size: int,
    limits: Limits,
    seed: int,
    workers: Workers,
    fit_curved: FitMember,
) -> tuple[tuple[Network, ...], np.ndarray]:
    """The members, and each one's share of the vote. `sample` must come in a shuffled order."""
    n_curved = -(-size // config.CURVED_EVERY)
    seeds = np.random.default_rng(seed).integers(2**31, size=size).tolist()
    binned = BinnedSample.of(table, sample)

    def member(index: int) -> Network:
        if index == 0:
            network = fit_curved(table, "auto", seeds[0])
        elif index < n_curved:
            network = fit_curved(_with_some_columns(table, seeds[index]), "curved", seeds[index])
        else:
            network = _split_member(binned, limits, seeds[index])
        workers.advance(votes[index])
        return network

    votes = np.ones(size)
    votes[:n_curved] = config.CURVED_EVERY - 1  # As much as the members that come with each.
    votes /= votes.sum()
    return tuple(workers.map(member, range(size))), votes
