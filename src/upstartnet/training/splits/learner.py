"""Networks whose nodes each make one test, for tables whose label is a rule.

Unlike the paper's single-attribute unit, a node has two neurons, one for each outcome of the test
that leaves the purest sides. One kernel finds the tests of a whole level.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network import terms
from upstartnet.network.layer import NEURON
from upstartnet.network.record import Network, lay_out_nodes
from upstartnet.training import config
from upstartnet.training.grower import Growth, Level, LevelFit, grow
from upstartnet.training.limits import Limits
from upstartnet.training.rows import Sample
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.kernels import NO_TEST, SPLIT, find_splits, room_for
from upstartnet.workers import Workers

_SLIGHTEST_ERROR = 1e-3  # Of an average row's weight: a class weighted to nothing is let go.


@dataclass(frozen=True)
class CompoundTest:
    """A test that passes where `bias + weights @ factors` is 1, and elsewhere is at most 0."""

    factors: np.ndarray
    weights: np.ndarray
    bias: float
    passes: np.ndarray  # For each row of the sample.


class SplitLearner:
    """Takes the best test or, given a `seed`, the best of a few random ones.

    Its nodes are `SPLIT` records. Branch 0 takes the rows that fail, and 1 those that pass.
    """

    def __init__(
        self,
        binned: BinnedSample,
        fewest_rows: int = 1,
        seed: int | None = None,
        compounds: Sequence[CompoundTest] = (),
    ) -> None:
        self._binned, self._fewest_rows, bins = binned, fewest_rows, binned.bins
        if compounds:
            bins = np.vstack([bins, *(test.passes + np.uint16(1) for test in compounds)])
        self._bins = frozen(bins, np.uint16)
        self._is_categorical = np.pad(binned.is_categorical, (0, len(compounds)))
        n_random = int(np.ceil(config.COLUMNS_TRIED * np.sqrt(len(bins))))
        self._n_tried = len(bins) if seed is None else n_random
        self._state = np.array([0 if seed is None else 2 * seed + 1], np.uint64)

    def tree(self, max_depth: int, min_errors: float = 0.0) -> Growth:
        given = self._binned.sample
        by_position = Sample(np.arange(len(given)), given.labels, given.weights)
        slightest = _SLIGHTEST_ERROR * given.weights.mean()
        return grow(self, by_position, max_depth, max(min_errors, slightest))

    def fit_level(self, level: Level[Sample], workers: Workers) -> LevelFit[Sample]:
        sample, splits = level.sample, np.zeros(len(level), SPLIT)
        rows = frozen(sample.rows), frozen(sample.labels, np.int64), frozen(sample.weights, float)
        room = room_for(len(sample), len(self._bins), self._binned.table.n_classes)
        find_splits(
            self._bins, self._is_categorical, *rows, level.bounds, self._fewest_rows,
            self._n_tried, self._state, splits, room,
        )  # fmt: skip
        branches, errors, *_ = room
        return LevelFit(splits, 2 * (splits["place"] != NO_TEST), branches, errors, sample)


def grow_network(
    binned: BinnedSample,
    limits: Limits,
    fewest_rows: int = 1,
    seed: int | None = None,
    compounds: Sequence[CompoundTest] = (),
) -> Network:
    """A network without answers, with at least `fewest_rows` on each branch."""
    learner = SplitLearner(binned, fewest_rows, seed, compounds)
    tree = learner.tree(limits.depth(config.SPLIT_DEPTH), limits.min_errors)
    no_answers = np.zeros((0, binned.table.n_classes))
    if not len(tree.nodes):
        only = np.zeros(1, NEURON)
        only["label"] = np.bincount(binned.sample.labels, binned.sample.weights).argmax()
        only["consultant"] = -1
        no_terms = np.zeros((0, 2), terms.FACTOR)
        return Network(lay_out_nodes([1], [0]), only, no_terms, np.zeros(0), no_answers, False)
    labels = np.column_stack([tree.nodes["failing_label"], tree.nodes["passing_label"]])
    passes = np.argsort(labels, axis=1)  # For each neuron, in the order of the classes.
    neurons = np.zeros(labels.shape, NEURON)
    neurons["label"] = np.take_along_axis(labels, passes, axis=1)
    neurons["consultant"] = np.take_along_axis(tree.consultants.reshape(-1, 2), passes, axis=1)
    sizes, factors, weights, bias = _sums(binned, tree.nodes, compounds)
    neurons["bias"] = np.where(passes, bias[:, None], 0.5)
    blocks = np.zeros(2 * len(weights))
    blocks[np.repeat(passes.ravel() == 1, sizes.repeat(2))] = weights
    layout = lay_out_nodes(tree.n_branches, sizes)
    return Network(layout, neurons.ravel(), terms.as_terms(factors), blocks, no_answers, False)


def _sums(
    binned: BinnedSample, splits: np.ndarray, compounds: Sequence[CompoundTest]
) -> tuple[np.ndarray, ...]:
    """Each node's number of factors, all the factors and their weights, and each one's bias."""
    numbers = splits["place"] - len(binned.bins)
    is_single = numbers < 0
    used = [compounds[number] for number in numbers[~is_single]]
    sizes, bias = np.ones(len(splits), int), np.zeros(len(splits))
    sizes[~is_single] = [len(test.weights) for test in used]
    bias[~is_single] = [test.bias for test in used]
    alone = is_single.repeat(sizes)
    factors, weights = np.zeros(len(alone), terms.FACTOR), np.ones(len(alone))
    factors[alone] = binned.factors(splits[is_single])
    if used:
        factors[~alone] = np.concatenate([test.factors for test in used])
        weights[~alone] = np.concatenate([test.weights for test in used])
    return sizes, factors, weights, bias
