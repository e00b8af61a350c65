"""Choosing a node's effects, in rounds: parts come and go on their evidence.

Once a round saves little, the prices of pairs and bends fall, for as long as held-out rows gain.
"""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive import block_search, term_search
from upstartnet.training.additive.joint import JointFit
from upstartnet.training.additive.prices import Prices
from upstartnet.training.additive.solver import Pivots
from upstartnet.training.additive.term_search import Screened
from upstartnet.training.limits import Limits

_EARLY_ROUNDS = 3  # Jumps and tables of one column are sought in these, and in the last.


@dataclass
class Search:
    """Fits of one node to the same candidates, each without another fold of the rows."""

    fits: list[JointFit]
    limits: Limits
    strictness: float = 1.0

    @property
    def room(self) -> int:
        """The most terms, with the bias."""
        most = self.fits[0].allowance(config.MOST_TERMS, config.TERM_BUDGET)
        return 1 + min(most, self.limits.max_terms or most)

    def run(
        self, weights: Sequence[np.ndarray], held_losses: Callable[[Sequence[JointFit]], np.ndarray]
    ) -> None:
        """`weights` has each fit's training rows, of which it may have started on only some."""
        for fit, own in zip(self.fits, weights, strict=True):
            self._round(fit, 0)
            if len(own) > len(fit.own):
                fit.use_rows(own)
        best, least = self, np.zeros(0)
        for number in range(1, config.MOST_ROUNDS):
            shares = [self._round(fit, number) for fit in self.fits]
            if self.strictness == 1 and np.mean(shares) > config.SETTLED:
                continue
            losses = held_losses(self.fits)
            savings = least - losses if len(least) else losses
            margin = savings.sum() - config.LEAST_SAVING * least.sum()
            if savings.sum() > config.LEAST_SAVING * least.sum():
                best, least = replace(self, fits=[fit.snapshot() for fit in self.fits]), losses
            # Lower prices could buy no more, or clearly do not pay.
            if len(self.fits[0].pairs) >= self.room or margin + np.linalg.norm(savings) <= 0:
                break
            self.strictness *= config.FALL
        self.fits, self.strictness = best.fits, best.strictness
        for fit in self.fits:
            self._keep_to_budget(fit)

    def finished(self, weights: np.ndarray) -> JointFit:
        """The first fit, carried on with the rows that were held out of it."""
        fit = self.fits[0].snapshot()
        fit.use_rows(weights)
        self._round(fit, config.MOST_ROUNDS)
        self._keep_to_budget(fit)
        return fit

    def _round(self, fit: JointFit, number: int) -> float:
        """Returns the share of the loss that it saved."""
        found, before, is_first = fit.found, fit.tangent.loss, number == 0
        with_singles = number < _EARLY_ROUNDS or number == config.MOST_ROUNDS
        if number < _EARLY_ROUNDS:
            found.add_jumps(fit.tangent)
        screened = Screened.of(fit) if found.menu.curved and not is_first else Screened.none()
        prices = Prices(fit, self.strictness, screened.counts(fit))
        batch = max(config.BATCH, int(0.7 * len(fit.pairs)), 2 * len(found.quantities) * is_first)
        batch = min(batch, config.MOST_TERMS)
        listed = term_search.shortlist(fit, screened, prices, 3 * batch // 2, is_first)
        # Buying past a user's limit and then trimming swaps in better terms.
        spare = 0 if self.limits.max_terms is None else self.room // 2
        term_search.revise_terms(fit, listed, prices, batch, self.room + spare)
        if found.menu.tables:
            fit.solve(config.PASSES // 2)
            block_search.revise_blocks(fit, screened, prices, is_first, with_singles)
        elif len(fit.pairs) > self.room:
            fit.solve(config.PASSES // 2)
            term_search.revise_terms(fit, listed[:0], prices, 0, self.room)
        fit.solve(config.PASSES)
        if fit.tangent.loss > 1.05 * before:  # Where rows are separable, a dropped part is missed.
            fit.solve(2 * config.PASSES)
        saved = before - fit.tangent.loss
        share = saved / fit.tangent.loss if saved > 3 and fit.tangent.loss > 0 else 0.0
        fit.rescale()
        return share

    def _keep_to_budget(self, fit: JointFit) -> None:
        """Drop effects in stages, so that those that stay can take over from the others."""
        most = self.limits.max_effects
        if most is None:
            return
        while len(keys := effect_keys(fit)) > most:
            _keep_effects(fit, most + (len(keys) - most) // 3)
            fit.solve(config.PASSES // 2)
            self._round(fit, _EARLY_ROUNDS)


def effect_keys(fit: JointFit) -> np.ndarray:
    of_blocks = block_search.keys_of(fit, [member.block for member in fit.members])
    return np.union1d(fit.found.effect_keys(fit.found.reads[fit.pairs[1:]]), of_blocks)


def _keep_effects(fit: JointFit, count: int) -> None:
    """Confine `fit` to so many effects, dropping in turn the one that has the least evidence."""
    of_terms = fit.found.effect_keys(fit.found.reads[fit.pairs])
    of_blocks = block_search.keys_of(fit, [member.block for member in fit.members])
    evidence = np.zeros(0)
    if fit.members:
        evidence = block_search.assess_members(fit, block_search.derivatives_of(fit)).evidence
    dropping = Pivots(fit.covariance, fit.weights.T)

    def worth(key: int) -> float:
        own = np.flatnonzero(of_terms == key)
        weights, spreads = dropping.vectors[:, own, None], dropping.matrices(own).astype(float)
        pulls = np.linalg.solve(spreads + 1e-9 * np.eye(len(own)), weights)
        return float((weights * pulls).sum() - weights.size) / 2 + evidence[of_blocks == key].sum()

    heap = sorted((worth(key), key) for key in effect_keys(fit).tolist())
    while len(heap) > count:
        _, key = heapq.heappop(heap)
        if (now := worth(key)) > heap[0][0]:  # It has taken over from one that was dropped.
            heapq.heappush(heap, (now, key))
            continue
        for term in np.flatnonzero(of_terms == key).tolist():
            dropping.take(term)
    fit.only = np.array([key for _, key in heap])
    kept = np.setdiff1d(np.arange(len(fit.pairs)), dropping.taken)
    fit.members = tuple(m for m, key in zip(fit.members, of_blocks, strict=True) if key in fit.only)
    weights, covariance = dropping.vectors.T[kept], dropping.matrices(kept)
    fit.set_terms(fit.pairs[kept], weights, fit.variances[kept], covariance)
