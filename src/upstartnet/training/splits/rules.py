"""Nodes that test a whole rule, such as `age > 40 and job in {clerk, cook}`.

A tree of single tests must repeat each rule under every branch of the others, on ever fewer rows.
So rules are sought on all rows, and offered to the same grower as further yes-or-no columns.
Of a category with very many levels, a rule tells apart only the commonest.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from upstartnet.compiling import frozen
from upstartnet.model.binning import GAP_BIN, N_BINS
from upstartnet.model.routers import ABOVE, LEVEL, MISSING
from upstartnet.model.tree import TEST
from upstartnet.training import config
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import OfferedRule, SplitLearner
from upstartnet.training.splits.rule_kernels import UNUSED, climb
from upstartnet.workers import stop_if_abandoned

_N_SLOTS = 21  # The conditions that a rule may start from.


@dataclass(frozen=True)
class BinnedRule:
    """Conditions that must all hold: for each, a binned column and the bins that pass."""

    places: np.ndarray
    masks: np.ndarray

    def holds(self, bins: np.ndarray) -> np.ndarray:
        passes = [mask[bins[place]] for place, mask in zip(self.places, self.masks, strict=True)]
        return np.all(passes, axis=0)

    def simplified(self, n_levels: np.ndarray) -> "BinnedRule":
        """The same rule in column order, with one condition a category and two a number at most."""
        conditions = []
        for place in np.unique(self.places):
            mask = self.masks[self.places == place].all(axis=0)
            from_low, to_high = mask.copy(), mask.copy()
            from_low[1:] = np.logical_or.accumulate(mask[1:])
            to_high[:0:-1] = np.logical_or.accumulate(mask[:0:-1])
            is_interval = not n_levels[place] and mask[1:].any() and not (mask[1] or mask[-1])
            conditions += [(place, from_low), (place, to_high)] if is_interval else [(place, mask)]
        return BinnedRule(*map(np.array, zip(*conditions, strict=True)))

    def tests(self, binned: BinnedSample) -> np.ndarray:
        """The same rule made of cells, as a `Tree` holds it."""
        conditions = zip(self.places, self.masks, strict=True)
        return np.concatenate([_tests_of(binned, place, mask) for place, mask in conditions])


def _tests_of(binned: BinnedSample, place: int, mask: np.ndarray) -> np.ndarray:
    """One condition as tests: either some of them must pass or, if they are negated, all."""
    points, n_levels = binned.binning.points[place], binned.binning.n_levels[place]
    if n_levels:  # The shorter list, which leaves out what training has not seen.
        seen = np.bincount(binned.bins[place], minlength=len(mask)) > 0
        has_pooled_levels = seen[n_levels + 1]  # Those are too many to list.
        negated = mask[n_levels + 1] if has_pooled_levels else np.sum(mask & seen) > seen.sum() / 2
        listed = (mask ^ negated) & seen
        named = [(LEVEL, code, False) for code in points[:n_levels][listed[1 : n_levels + 1]]]
        named += [(MISSING, 0.0, True)] * int(listed[GAP_BIN])
    else:
        negated = mask[1]
        listed = mask ^ negated
        if listed[1:].any():
            named = [(ABOVE, points[listed[1:].argmax() - 1], listed[GAP_BIN])]
        else:
            named = [(MISSING, 0.0, True)] * int(listed[GAP_BIN])
    tests = np.zeros(len(named), TEST)
    tests[["kind", "value", "gap_passes"]] = named
    tests["column"] = binned.binning.columns[place]
    tests["negated"] = negated
    tests["gap_passes"] ^= negated
    tests["is_alternative"][1:] = not negated
    return tests


class _Seeds:
    """The branches of a tree of single tests, as rules to start from. Each is used once."""

    def __init__(self, binned: BinnedSample) -> None:
        growth = SplitLearner(binned, fewest_rows=2).grow(_N_SLOTS - 1)
        self._splits, self._callers, consultants = growth.nodes, growth.callers, growth.consultants
        self._is_categorical, self._unused = binned.is_categorical, np.ones(len(consultants), bool)
        rows = np.arange(len(binned.sample) if len(growth.nodes) else 0)
        nodes, visits = np.zeros_like(rows), [np.zeros((2, 0), int)]
        while len(rows):
            splits = growth.nodes[nodes]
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
    ) -> Iterator[tuple[BinnedRule, int]]:
        """The branches that most exceed what is expected of a class, each with that class."""
        excess = self._members @ residuals.T
        spread = self._members @ curvatures.T
        merits = excess / np.sqrt(spread.clip(0) + 1)
        ranked = np.argsort(-merits.max(axis=1), kind="stable")
        for branch in ranked[self._unused[ranked]]:
            self._unused[branch] = False
            yield self._path(branch), int(merits[branch].argmax())

    def _path(self, branch: int) -> BinnedRule:
        path = BinnedRule(np.full(_N_SLOTS, UNUSED), np.zeros((_N_SLOTS, N_BINS), bool))
        for slot in range(_N_SLOTS):
            node, passed = divmod(branch, 2)
            path.places[slot] = self._splits["place"][node]
            path.masks[slot] = self._passes(self._splits[node], np.arange(N_BINS)) == passed
            if (branch := self._callers[node]) < 0:
                break
        return path


def _search(binned: BinnedSample, longest: int) -> Iterator[BinnedRule]:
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
        rule = BinnedRule(seed.places[seed.places != UNUSED], seed.masks[seed.places != UNUSED])
        yield rule.simplified(n_levels)
        inside = rule.holds(bins)
        sides = np.stack([~inside, inside]).astype(np.float64)
        expected += ((truths - expected) @ (sides * weights).T / (sides @ weights)) @ sides
        np.clip(expected, 0, 1, out=expected)


def find_rules(binned: BinnedSample, max_terms: int | None) -> list[OfferedRule]:
    """The rules of several tests that are worth offering."""
    if not len(binned.bins):
        return []
    n_rows = int(np.clip(config.RULE_CELLS // len(binned.bins), *config.RULE_ROWS))
    some = slice(None, None, -(-len(binned.sample) // n_rows))
    pooled = BinnedSample.pooled(binned.table, binned.sample, {})
    searched = replace(pooled, sample=pooled.sample[some], bins=pooled.bins[:, some].copy())
    rules = _search(searched, min(config.MOST_CONDITIONS, max_terms or config.MOST_CONDITIONS))
    offers = (OfferedRule(rule.tests(pooled), rule.holds(pooled.bins)) for rule in rules)
    return [offer for offer in offers if 1 < len(offer.tests) <= (max_terms or np.inf)]
