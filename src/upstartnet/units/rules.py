"""Nodes that test a whole rule, such as `age > 40 and job in {clerk, cook}`.

A tree of single tests must repeat each rule under every branch of the others, on ever fewer rows.
So rules are sought on all rows, and offered to the same grower as further yes-or-no columns.
A rule is a weighted sum like any node: 1, less the number of its conditions that fail.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network import terms
from upstartnet.units import split_kernels as fields
from upstartnet.units.rule_kernels import UNUSED, climb
from upstartnet.units.sampling import evidence_scale
from upstartnet.units.split_kernels import GAP_BIN
from upstartnet.units.splits import N_BINS, BinnedSample, CompoundTest
from upstartnet.workers import stop_if_abandoned

_SEARCH_ROWS, _SEARCH_CELLS = 10_000, 500_000
_MOST_RULES, _PATIENCE = 40, 12  # The search ends after so many seeds in a row lead nowhere.
_SEED_DEPTH, _MOST_CONDITIONS = 20, 6
_CONDITION_COST, _LEVEL_COST, _RULE_COST = 5.0, 1.0, 10.0  # In chi-square.
_LEAST_VARIANCE = 0.02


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
    column = binned.columns[place]
    n_codes = binned.table.n_codes[column]
    negated, on = bool(mask[1]), mask ^ mask[1]
    if n_codes:  # The shorter of the two lists, which leaves out what training has not seen.
        seen = np.bincount(binned.bins[place], minlength=len(mask)) > 0
        negated = bool(np.sum(mask & seen) > seen.sum() / 2)
        on = (mask ^ negated) & seen
    gaps = terms.missing_factors(column)[: int(on[GAP_BIN])]
    if n_codes:
        levels = terms.level_factors(column, np.flatnonzero(on[1 : n_codes + 1]))
        return np.concatenate([levels, gaps]), negated
    if not on[1:].any():
        return gaps, negated
    return terms.step_factors(
        column, binned.edges[place, on[1:].argmax() - 1], on[GAP_BIN]
    ), negated


class _Seeds:
    """The branches of a tree of single tests, as rules to start from. Each is used once."""

    def __init__(self, binned: BinnedSample, n_levels: np.ndarray) -> None:
        self._n_levels = n_levels
        self._nodes, self._order = binned.grow_nodes(_SEED_DEPTH, 0.0, fewest_rows=2)
        spans = self._nodes[:, [fields.BEGIN, fields.MIDDLE, fields.MIDDLE, fields.END]]
        self._begins, self._ends = spans.reshape(-1, 2).T
        self._unused = (self._nodes[:, fields.COLUMN] >= 0).repeat(2)
        children = self._nodes[:, fields.CHILD : fields.CHILD + 2].ravel()
        self._callers = np.full(len(self._nodes), -1)
        self._callers[children[children >= 0]] = np.flatnonzero(children >= 0)

    def best_first(
        self, residuals: np.ndarray, curvatures: np.ndarray
    ) -> Iterator[tuple[Rule, int]]:
        """The branches that most exceed what is expected of a class, each with that class."""
        excess, spread = (self._totals(each) for each in (residuals, curvatures))
        merits = excess / np.sqrt(spread.clip(0) + 1)
        ranked = np.argsort(-merits.max(axis=1), kind="stable")
        for branch in ranked[self._unused[ranked]]:
            self._unused[branch] = False
            yield self._path(branch), int(merits[branch].argmax())

    def _totals(self, values: np.ndarray) -> np.ndarray:
        running = np.zeros((len(self._order) + 1, len(values)))
        np.cumsum(values.T[self._order], axis=0, out=running[1:])
        return running[self._ends] - running[self._begins]

    def _path(self, branch: int) -> Rule:
        bins = np.arange(max(N_BINS, self._n_levels.max() + 1))
        path = Rule(np.full(_SEED_DEPTH + 1, UNUSED), np.zeros((_SEED_DEPTH + 1, len(bins)), bool))
        for slot in range(_SEED_DEPTH + 1):
            node, passed = divmod(branch, 2)
            place, cut, gap = self._nodes[node, [fields.COLUMN, fields.CUT, fields.GAP]]
            passes = bins == cut if self._n_levels[place] or cut == GAP_BIN else bins > cut
            passes[GAP_BIN] = gap
            path.places[slot], path.masks[slot] = place, passes == passed
            if (branch := self._callers[node]) < 0:
                break
        return path


def _search(binned: BinnedSample, longest: int) -> Iterator[Rule]:
    """Rules that each explain some of what the earlier ones leave."""
    sample, bins = binned.sample, frozen(binned.bins)
    n_levels = binned.table.n_codes[binned.columns].astype(np.int64)
    costs = _CONDITION_COST + _LEVEL_COST * n_levels
    weights = sample.weights * evidence_scale(sample.weights)
    truths = sample.labels == np.arange(binned.table.n_classes)[:, None]
    expected = np.outer(truths @ weights / weights.sum(), np.ones(len(sample)))
    seeds = _Seeds(binned, n_levels)
    for _ in range(_MOST_RULES):
        curvatures = (expected * (1 - expected) + _LEAST_VARIANCE) * weights
        residuals = (truths - expected) * weights
        residuals -= curvatures * (residuals.sum(axis=1) / curvatures.sum(axis=1))[:, None]
        for seed, label in islice(seeds.best_first(residuals, curvatures), _PATIENCE):
            stop_if_abandoned()
            score = climb(
                bins, n_levels, costs, residuals[label], curvatures[label], longest,
                seed.places, seed.masks,
            )  # fmt: skip
            if score > _RULE_COST:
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
    if not len(binned.columns):
        return []
    n_rows = min(_SEARCH_ROWS, max(_SEARCH_CELLS // len(binned.columns), _SEARCH_ROWS // 10))
    some = slice(None, None, -(-len(binned.sample) // n_rows))
    searched = replace(binned, sample=binned.sample[some], bins=binned.bins[:, some].copy())
    rules = _search(searched, min(_MOST_CONDITIONS, max_terms or _MOST_CONDITIONS))
    tests = (rule.as_test(binned) for rule in rules)
    return [test for test in tests if 1 < len(test.weights) <= (max_terms or np.inf)]
