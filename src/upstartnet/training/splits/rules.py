"""Nodes that test a whole rule, such as `age > 40 and job in {clerk, cook}`.

A tree of single tests must repeat each rule under every branch of the others, on ever fewer rows.
So rules are sought on all rows, and offered to the same grower as further yes-or-no columns.
A rule is a weighted sum like any node: 1, less the number of its conditions that fail.
Of a category with very many levels, a rule tells apart only the commonest.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from upstartnet.compiling import frozen
from upstartnet.network import terms
from upstartnet.network.binning import GAP_BIN, N_BINS
from upstartnet.training import config
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import CompoundTest, SplitLearner
from upstartnet.training.splits.rule_kernels import UNUSED, climb
from upstartnet.workers import stop_if_abandoned

_SEARCH_ROWS, _SEARCH_CELLS = 10_000, 500_000
_N_SLOTS = 21  # The conditions that a rule may start from.


@dataclass(frozen=True)
class Rule:
    """Conditions that must all hold: for each, a binned column and the bins that pass."""

    places: np.ndarray
    masks: np.ndarray

    def holds(self, bins: np.ndarray) -> np.ndarray:
        passes = [mask[bins[place]] for place, mask in zip(self.places, self.masks, strict=True)]
        return np.all(passes, axis=0)

    def simplified(self, n_levels: np.ndarray) -> "Rule":
        """The same rule in column order, with one condition a category and two a number at most."""
        conditions = []
        for place in np.unique(self.places):
            mask = self.masks[self.places == place].all(axis=0)
            from_low, to_high = mask.copy(), mask.copy()
            from_low[1:] = np.logical_or.accumulate(mask[1:])
            to_high[:0:-1] = np.logical_or.accumulate(mask[:0:-1])
            is_interval = not n_levels[place] and mask[1:].any() and not (mask[1] or mask[-1])
            conditions += [
                (place, each) for each in ([from_low, to_high] if is_interval else [mask])
            ]
        return Rule(*map(np.array, zip(*conditions, strict=True)))

    def as_test(self, binned: BinnedSample) -> CompoundTest:
        conditions = [
            _condition(binned, *each) for each in zip(self.places, self.masks, strict=True)
        ]
        factors, negated = zip(*conditions, strict=True)
        weights = np.repeat(np.where(negated, -1.0, 1.0), [len(each) for each in factors])
        bias = 1.0 - len(negated) + sum(negated)
        return CompoundTest(np.concatenate(factors), weights, bias, self.holds(binned.bins))


def _condition(binned: BinnedSample, place: int, mask: np.ndarray) -> tuple[np.ndarray, bool]:
    """Factors of which one is on if the condition holds, or, if it is negated, if it fails."""
    column, origins = binned.binning.columns[place], binned.binning.origins[place]
    codes = origins[: binned.binning.n_levels[place]]
    negated, on = bool(mask[1]), mask ^ mask[1]
    if len(codes):  # The shorter list, which leaves out what training has not seen.
        seen = np.bincount(binned.bins[place], minlength=len(mask)) > 0
        negated = bool(np.sum(mask & seen) > seen.sum() / 2)
        if seen[len(codes) + 1]:  # The pooled levels are too many to list.
            negated = bool(mask[len(codes) + 1])
        on = (mask ^ negated) & seen
    gaps = terms.missing_factors(column)[: int(on[GAP_BIN])]
    if len(codes):
        levels = terms.level_factors(column, codes[on[1 : len(codes) + 1]])
        return np.concatenate([levels, gaps]), negated
    if not on[1:].any():
        return gaps, negated
    return terms.step_factors(column, origins[on[1:].argmax() - 1], on[GAP_BIN]), negated


class _Seeds:
    """The branches of a tree of single tests, as rules to start from. Each is used once."""

    def __init__(self, binned: BinnedSample) -> None:
        tree = SplitLearner(binned, fewest_rows=2).tree(_N_SLOTS - 1)
        self._splits, self._callers, consultants = tree.nodes, tree.callers, tree.consultants
        self._is_categorical, self._unused = binned.is_categorical, np.ones(len(consultants), bool)
        rows = np.arange(len(binned.sample) if len(tree.nodes) else 0)
        nodes, visits = np.zeros_like(rows), [np.zeros((2, 0), int)]
        while len(rows):
            splits = tree.nodes[nodes]
            branches = 2 * nodes + self._passes(splits, binned.bins[splits["place"], rows])
            visits.append(np.array([branches, rows]))
            goes_on = consultants[branches] >= 0
            rows, nodes = rows[goes_on], consultants[branches[goes_on]]
        cells, shape = np.hstack(visits), (len(consultants), len(binned.sample))
        self._members = csr_array((np.ones(cells.shape[1]), tuple(cells)), shape)

    def _passes(self, splits: np.ndarray, bins: np.ndarray) -> np.ndarray:
        cut = splits["cut"]
        by_equality = self._is_categorical[splits["place"]] | (cut == GAP_BIN)
        passes = np.where(by_equality, bins == cut, bins > cut)
        return np.where(bins == GAP_BIN, splits["gap"] == 1, passes)

    def best_first(
        self, residuals: np.ndarray, curvatures: np.ndarray
    ) -> Iterator[tuple[Rule, int]]:
        """The branches that most exceed what is expected of a class, each with that class."""
        excess, spread = (self._members @ each.T for each in (residuals, curvatures))
        merits = excess / np.sqrt(spread.clip(0) + 1)
        ranked = np.argsort(-merits.max(axis=1), kind="stable")
        for branch in ranked[self._unused[ranked]]:
            self._unused[branch] = False
            yield self._path(branch), int(merits[branch].argmax())

    def _path(self, branch: int) -> Rule:
        path = Rule(np.full(_N_SLOTS, UNUSED), np.zeros((_N_SLOTS, N_BINS), bool))
        for slot in range(_N_SLOTS):
            node, passed = divmod(branch, 2)
            path.places[slot] = self._splits["place"][node]
            path.masks[slot] = self._passes(self._splits[node], np.arange(N_BINS)) == passed
            if (branch := self._callers[node]) < 0:
                break
        return path


def _search(binned: BinnedSample, longest: int) -> Iterator[Rule]:
    """Rules that each explain some of what the earlier ones leave."""
    sample, bins = binned.sample, frozen(binned.bins)
    n_levels = binned.table.n_codes[binned.binning.columns].astype(int).clip(max=N_BINS - 1)
    costs = float(config.CONDITION_PENALTY) + n_levels
    shares = sample.weights / sample.weights.sum()
    weights = shares / (shares @ shares)  # They add up to the effective number of rows.
    truths = sample.labels == np.arange(binned.table.n_classes)[:, None]
    expected = np.outer(truths @ weights / weights.sum(), np.ones(len(sample)))
    seeds = _Seeds(binned)
    for _ in range(config.MOST_RULES):
        curvatures = (expected * (1 - expected) + config.LEAST_VARIANCE) * weights
        residuals = (truths - expected) * weights
        residuals -= curvatures * (residuals.sum(axis=1) / curvatures.sum(axis=1))[:, None]
        for seed, label in islice(seeds.best_first(residuals, curvatures), config.RULE_PATIENCE):
            stop_if_abandoned()
            score = climb(
                bins, n_levels, costs, float(config.CONDITION_SHARE), residuals[label],
                curvatures[label], longest, seed.places, seed.masks,
            )  # fmt: skip
            if score > 2 * config.CONDITION_PENALTY:  # The best of many starts needs a lead.
                break
        else:
            return
        rule = Rule(seed.places[seed.places != UNUSED], seed.masks[seed.places != UNUSED])
        yield rule.simplified(n_levels)
        inside = rule.holds(bins)
        sides = np.stack([~inside, inside]).astype(np.float64)
        expected += ((truths - expected) @ (sides * weights).T / (sides @ weights)) @ sides
        np.clip(expected, 0, 1, out=expected)


def find_rules(binned: BinnedSample, max_terms: int | None) -> list[CompoundTest]:
    """Tests of several terms that are worth offering."""
    if not len(binned.bins):
        return []
    n_rows = min(_SEARCH_ROWS, max(_SEARCH_CELLS // len(binned.bins), _SEARCH_ROWS // 10))
    some = slice(None, None, -(-len(binned.sample) // n_rows))
    pooled = BinnedSample.pooled(binned.table, binned.sample, {})
    searched = replace(pooled, sample=pooled.sample[some], bins=pooled.bins[:, some].copy())
    rules = _search(searched, min(config.MOST_CONDITIONS, max_terms or config.MOST_CONDITIONS))
    tests = (rule.as_test(pooled) for rule in rules)
    return [test for test in tests if 1 < len(test.weights) <= (max_terms or np.inf)]
