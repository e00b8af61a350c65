"""Dropping and adding blocks, each whole, on its evidence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.blocks import Block, Places, padded
from upstartnet.training.additive.columns import GRID
from upstartnet.training.additive.evidence import weigh_evidence
from upstartnet.training.additive.joint import JointFit, Member
from upstartnet.training.additive.prices import Prices
from upstartnet.training.additive.term_search import Screened


class Assessment(NamedTuple):
    """Of some blocks, each as if it were the only one to change."""

    evidence: np.ndarray
    variances: np.ndarray
    masses: list[np.ndarray]  # The curvature in each slot.
    steps: list[np.ndarray]  # The best weights.


def assess(
    fit: JointFit,
    blocks: Sequence[Block],
    places: Sequence[Places],
    derivatives: np.ndarray,
    weights: Sequence[np.ndarray] | None = None,
) -> Assessment:
    """`derivatives` has the gradient, then the curvature. Blocks in the node have `weights`."""
    size, masses, curvatures, pulls = fit.n_scores, [], [], []
    for index, (block, where) in enumerate(zip(blocks, places, strict=True)):
        sums = block.histogram(where.of(slice(len(derivatives))), derivatives)
        masses.append(sums[:, size : 2 * size])
        curvatures.append(block.curvatures(masses[-1]))
        held = 0 if weights is None else curvatures[-1] * weights[index]
        pulls.append(held - block.slopes(sums[:, :size]))
    evidence, variances = weigh_evidence(
        np.concatenate(pulls),
        np.concatenate(curvatures),
        np.cumsum([0, *(block.size for block in blocks[:-1])]),
        np.array([block.family for block in blocks]),
        fit.expected,
        np.array([min(fit.found.inflation[read] for read in block.reads) for block in blocks]),
    )
    steps = [p * v / (1 + v * c) for p, c, v in zip(pulls, curvatures, variances, strict=True)]
    return Assessment(evidence, variances, masses, steps)


def assess_members(fit: JointFit, derivatives: np.ndarray) -> Assessment:
    blocks, places, weights = zip(
        *((m.block, m.places, m.weights) for m in fit.members), strict=True
    )
    return assess(fit, blocks, places, derivatives, weights)


def derivatives_of(fit: JointFit) -> np.ndarray:
    return padded(np.hstack(fit.tangent[1:]))


def _reads_of(blocks: Sequence[Block]) -> np.ndarray:
    return np.array([(*block.reads, -1)[:2] for block in blocks], int).reshape(-1, 2)


def keys_of(fit: JointFit, blocks: Sequence[Block]) -> np.ndarray:
    return fit.found.effect_keys(_reads_of(blocks))


def revise_blocks(
    fit: JointFit, screened: Screened, prices: Prices, is_first: bool, with_singles: bool
) -> None:
    """Drop the blocks that no longer pay, then add those that do, best first."""

    def costs(blocks: Sequence[Block]) -> np.ndarray:
        families = np.array([block.family for block in blocks])
        return prices.of(families, _reads_of(blocks)) * fit.n_scores**0.5

    found, derivatives, size = fit.found, derivatives_of(fit), fit.n_scores
    present = {(member.block.family, member.block.reads) for member in fit.members}
    refined = []

    def move(block: Block, where: Places, weights: np.ndarray) -> None:
        moved = padded(np.zeros_like(fit.own))
        block.add_scores(where.of(slice(len(moved))), weights.astype(np.float32), moved)
        derivatives[:, :size] += fit.tangent.curvature * moved[:, :size]

    if fit.members:
        evidence, variances, masses, _ = assess_members(fit, derivatives)
        pays = evidence > config.KEEP * costs([member.block for member in fit.members])
        for i, member in enumerate(fit.members):
            gained = 1 + member.block.curvatures(masses[i]) * variances[i]
            if (
                pays[i]
                and found.is_coarse(member.block)
                and np.mean(1 - 1 / gained) > config.REFINE
            ):
                move(member.block, member.places, -member.weights)
                refined.append(found.grid(list(member.block.reads), True))
                pays[i] = False
        fit.members = tuple(
            replace(fit.members[i], variance=variances[i]) for i in np.flatnonzero(pays)
        )
    blocks = [
        block
        for block, key in zip(found.blocks, keys_of(fit, found.blocks).tolist(), strict=True)
        if with_singles
        and (block.family, block.reads) not in present
        and not (is_first and found.is_contrast[block.reads[0]])
        and (fit.only is None or key in fit.only)
    ]
    blocks += refined + [
        b
        for b in _promising_grids(fit, screened)
        if set(b.reads) not in [set(r.reads) for r in refined]
    ]
    if not blocks:
        return
    places = [found.places(block) for block in blocks]
    evidence, _, masses, _ = assess(fit, blocks, places, derivatives)
    each_costs = costs(blocks)
    margins = evidence - each_costs
    # Of nested categories the coarser goes first, or the finer would take all the credit.
    sizes = [block.n_slots * (block.basis is None) for block in blocks]
    for index in (i for i in np.lexsort((-margins, sizes)) if margins[i] > 0):
        block, where = blocks[index], places[index]
        # Each must pay for what those before it leave.
        if assess(fit, [block], [where], derivatives).evidence[0] <= each_costs[index]:
            continue
        block = block.rotated(masses[index].sum(axis=1))
        (own,), (variance,), _, (step,) = assess(fit, [block], [where], derivatives)
        if own > each_costs[index]:
            move(block, where, 0.7 * step)
            # A full step on a likelihood that is far from quadratic can be beyond recovery.
            fit.members += (Member(block, where, 0.7 * step * fit.is_regression, variance),)


def _promising_grids(fit: JointFit, screened: Screened) -> list[Block]:
    """Those of the pairs whose products are in the node already, or look best."""
    found = fit.found
    if not (found.menu.tables and len(screened.pairs)):
        return []
    taken = fit.pairs[fit.pairs[:, 1] > 0]
    reads = found.reads[np.vstack([screened.pairs, taken])]
    keys, firsts, places = np.unique(found.effect_keys(reads), True, True)
    promise = np.maximum(screened.gains - fit.n_scores / 2, 0) ** 2
    promise = np.bincount(places, np.append(promise, np.full(len(taken), 10.0)))
    promise = promise * np.where(np.isin(keys, list(fit.tried_grids)), 0.2, 1)
    promise[np.isin(keys, keys_of(fit, [member.block for member in fit.members]))] = 0
    has_grid = np.array([GRID in offer.axes for offer in found.offers])
    promise *= has_grid[reads[firsts]].all(axis=1)
    best = np.argsort(-promise, kind="stable")[: min(config.GRIDS, np.count_nonzero(promise))]
    fit.tried_grids |= set(keys[best].tolist())
    return [found.grid(pair) for pair in reads[firsts[best]].tolist()]
