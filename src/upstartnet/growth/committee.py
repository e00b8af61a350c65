"""Many randomised networks that vote. Unlike members pay, so there are two kinds."""

from dataclasses import replace

import numpy as np

from upstartnet.growth.answers import branch_counts, majority_labels, with_answers
from upstartnet.growth.options import DEFAULT_SPLIT_DEPTH, Options
from upstartnet.growth.training import Training
from upstartnet.network.record import Network
from upstartnet.training.rows import IGNORED, Sample, TrainingTable
from upstartnet.units.splits import BinnedSample
from upstartnet.workers import Workers

_CURVED_EVERY = 12  # One member in so many has curved nodes; the rest make one test a node.
_COLUMN_SHARE = 0.75  # That each curved member after the first may use,
_FEWEST_COLUMNS_TO_SHARE = 12  # if there are this many.
_MOST_NODES, _MOST_ANSWER_CELLS = 20_000, 800_000  # About, in one member.


def _curved_member(table: TrainingTable, sample: Sample, options: Options, first: bool) -> Network:
    usable = np.flatnonzero(table.n_codes != IGNORED)
    if not first and len(usable) >= _FEWEST_COLUMNS_TO_SHARE:
        hidden = np.random.default_rng(options.seed).permutation(usable)
        n_codes = table.n_codes.copy()
        n_codes[hidden[round(_COLUMN_SHARE * len(usable)) :]] = IGNORED
        table = replace(table, n_codes=n_codes)
    return Training(table, sample, options, Workers(silent=True)).run().network


def _split_member(binned: BinnedSample, options: Options) -> Network:
    table, sample, limits = binned.table, binned.sample, options.limits(DEFAULT_SPLIT_DEPTH)
    most_nodes = min(_MOST_NODES, _MOST_ANSWER_CELLS // table.n_classes)
    fewest_rows = max(round(len(sample) / most_nodes), 1)
    network = binned.grow(limits.max_depth, limits.min_errors, fewest_rows, options.seed)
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


def grow_committee(training: Training, size: int) -> tuple[tuple[Network, ...], np.ndarray]:
    """The members, and each one's share of the vote."""
    table, options, workers = training.table, training.options, training.workers
    n_curved = -(-size // _CURVED_EVERY)
    seeds = np.random.default_rng(options.seed).integers(2**31, size=size)
    binned = BinnedSample.of(table, training.distinct)

    def member(index: int) -> Network:
        own = replace(options, unit="curved" if index else "auto", seed=int(seeds[index]))
        if index < n_curved:
            network = _curved_member(table, training.sample, own, first=index == 0)
        else:
            network = _split_member(binned, own)
        workers.advance(votes[index])
        return network

    votes = np.ones(size)
    votes[:n_curved] = _CURVED_EVERY - 1  # Each weighs as much as the members that come with it.
    votes /= votes.sum()
    return tuple(workers.map(member, range(size))), votes
