"""Choosing a network's size: the nodes' paths merged into one, and the smallest good step on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upstartnet.model.routers import Test
from upstartnet.training import config
from upstartnet.training.additive.learner import GrowingNode
from upstartnet.training.additive.path import Step
from upstartnet.training.options import Options


class Size(NamedTuple):
    steps: list[Step | None]  # For each node; None for one that is gone.
    n_effects: int
    risk: float
    error: float

    @property
    def n_nodes(self) -> int:
        return sum(step is not None for step in self.steps)


def merged_path(nodes: Sequence[GrowingNode], parents: np.ndarray, options: Options) -> list[Size]:
    """From all that was grown down to the root's bias, always by the cheapest step.

    A consultant's last step is to go, which it may once its own consultants have gone.
    """
    paths = [[*node.steps, node.without] for node in nodes]
    risks = [np.array([step.risk for step in path]) for path in paths]
    places, is_kept = np.zeros(len(nodes), int), np.ones(len(nodes), bool)

    def is_leaf(node: int) -> bool:
        return not is_kept[parents == node].any()

    def slope(node: int) -> float:
        """The least cost for each effect, of any run of steps from here."""
        may_go = node > 0 and is_leaf(node)
        ahead = risks[node][places[node] : None if may_go else -1]
        return float(((ahead[1:] - ahead[0]) / np.arange(1, len(ahead))).min(initial=np.inf))

    def size() -> Size:
        steps = [paths[n][places[n]] if is_kept[n] else None for n in range(len(nodes))]
        n_effects, risk, error = 0, nodes[0].without.risk, nodes[0].without.error
        for index, (node, step) in enumerate(zip(nodes, steps, strict=True)):
            if step is not None:
                n_effects += step.n_effects + (isinstance(node.router, Test) and not is_leaf(index))
                risk += step.risk - node.without.risk
                error += step.error - node.without.error
        return Size(steps, n_effects, max(risk, 0.0), max(error, 0.0))

    while is_kept.sum() > (options.limits.max_nodes or np.inf):
        leaves = [node for node in np.flatnonzero(is_kept).tolist() if is_leaf(node)]
        is_kept[min(leaves, key=lambda node: risks[node][-1] - risks[node].min())] = False
    sizes = [size()]
    while np.isfinite(
        min(slopes := np.where(is_kept, list(map(slope, range(len(nodes)))), np.inf))
    ):
        node = int(slopes.argmin())
        places[node] += 1
        is_kept[node] = places[node] < len(nodes[node].steps)
        sizes.append(size())
    return sizes


def tolerances(risks: np.ndarray, has_classes: bool, total_weight: float) -> np.ndarray:
    """For each size of a path that ends at the baseline, the least tolerance that admits it.

    That is the share by which it is worse than the best: in log loss, or in the root of the
    deviance. Where the best gains little on the baseline, it is measured against that gain.
    """
    best, gain = risks.min(), risks[-1] - risks.min()
    # Once a loss is next to nothing, a share of it is not worth an effect.
    scale = best + config.NEGLIGIBLE_LOSS * total_weight if has_classes else 2 * best
    return (risks - best) / (min(scale, config.GAIN_FACTOR * gain) + 1e-300)


def chosen_place(sizes: Sequence[Size], needed: np.ndarray, options: Options) -> int:
    """The smallest size within the tolerance or, if limits rule those out, the best one left."""
    is_allowed = np.array([s.n_effects <= (options.limits.max_effects or np.inf) for s in sizes])
    if not options.prune:
        n_nodes = np.array([size.n_nodes for size in sizes])
        is_allowed &= n_nodes == n_nodes[is_allowed].max()
    is_good = is_allowed & (needed <= max(options.tolerance, needed[is_allowed].min()))
    return int(np.flatnonzero(is_good)[-1])
