"""Trees whose nodes each make one test, for tables whose label is a rule.

Unlike the paper's single-attribute unit, a node has two branches, one for each outcome of the test
that leaves the purest sides. One kernel finds the tests of a whole level.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.model.tree import TEST, Tree
from upstartnet.model.wiring import Wiring
from upstartnet.training import config
from upstartnet.training.grower import Growth, Level, LevelFit, grow
from upstartnet.training.limits import Limits
from upstartnet.training.rows import Sample
from upstartnet.training.splits.bins import NO_TEST, SPLIT, BinnedSample
from upstartnet.training.splits.kernels import find_splits, room_for
from upstartnet.workers import Workers


@dataclass(frozen=True)
class OfferedRule:
    """Several tests that a node may make as one."""

    tests: np.ndarray  # Of TEST.
    holds: np.ndarray  # For each row of the sample.


class SplitLearner:
    """Takes the best test or, given a `seed`, the best of a few random ones.

    Its nodes are `SPLIT` records, in which each of the `rules` is a further place.
    """

    def __init__(
        self,
        binned: BinnedSample,
        fewest_rows: int = 1,
        seed: int | None = None,
        rules: Sequence[OfferedRule] = (),
    ) -> None:
        self._binned = binned
        self._fewest_rows = fewest_rows
        bins = binned.bins
        if rules:
            bins = np.vstack([bins, *(rule.holds + np.uint16(1) for rule in rules)])
        self._bins = frozen(bins, np.uint16)
        self._is_categorical = np.pad(binned.is_categorical, (0, len(rules)))
        n_random = int(np.ceil(config.COLUMNS_TRIED * np.sqrt(len(bins))))
        self._n_tried = len(bins) if seed is None else n_random
        self._state = np.array([0 if seed is None else 2 * seed + 1], np.uint64)

    def grow(self, max_depth: int, min_errors: float = 0.0) -> Growth:
        sample = self._binned.sample
        by_position = Sample(np.arange(len(sample)), sample.labels, sample.weights)
        slightest = config.SLIGHTEST_WEIGHT * sample.weights.mean()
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


def grow_tree(
    binned: BinnedSample,
    limits: Limits,
    fewest_rows: int = 1,
    seed: int | None = None,
    rules: Sequence[OfferedRule] = (),
) -> Tree:
    """A tree that is yet to be `Counted`, with at least `fewest_rows` on each branch."""
    learner = SplitLearner(binned, fewest_rows, seed, rules)
    growth = learner.grow(limits.depth(config.SPLIT_DEPTH), limits.min_errors)
    splits, n_classes = growth.nodes, binned.table.n_classes
    if not len(splits):
        lone_root = Wiring.uncounted(np.array([2]), np.array([-1, -1]))
        return Tree(lone_root, np.zeros(2, np.int64), np.zeros(0, TEST), np.zeros((2, n_classes)))
    rule_numbers = splits["place"] - len(binned.bins)
    is_single = rule_numbers < 0
    of_rules = [rules[number].tests for number in rule_numbers[~is_single]]
    sizes = np.ones(len(splits), np.int64)
    sizes[~is_single] = [len(tests) for tests in of_rules]
    tests = np.zeros(sizes.sum(), TEST)
    tests[is_single.repeat(sizes)] = binned.tests(splits[is_single])
    tests[~is_single.repeat(sizes)] = np.concatenate([tests[:0], *of_rules])
    wiring = Wiring.uncounted(growth.n_branches, growth.consultants)
    return Tree(wiring, np.append(0, sizes.cumsum()), tests, np.zeros((2 * len(splits), n_classes)))
