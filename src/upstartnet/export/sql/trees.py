"""A tree as nested CASEs. A row's place is a node, or `~leaf` once it has ended."""

from collections.abc import Callable

import numpy as np

from upstartnet.export.arrays import branches_of
from upstartnet.export.sql.effects import Effects
from upstartnet.export.sql.syntax import case
from upstartnet.model.tree import Tree

_LEVELS_A_STEP = 6
_DEEPEST_NESTING = 10  # SQLite's parser holds some 20 nested CASEs.
_MOST_COPIES = 2  # Of a tree that is spelled anew for each output.


def tree_values(effects: Effects, tree: Tree) -> list[str]:
    """Each output's value at the leaf where a row ends."""
    dialect, depths = effects.dialect, tree.wiring.depths
    _, targets, leaves = branches_of([tree])
    sides = targets.reshape(-1, 2).tolist()

    def nested(node: int, n_levels: int, result: Callable[[int], str]) -> str:
        if node < 0 or n_levels == 0:
            return result(node)
        fails, holds = (nested(target, n_levels - 1, result) for target in sides[node])
        rule = " AND ".join(map(effects.any_passes, tree.rule(node)))
        return case([(rule, holds)], fails) if rule and holds != fails else holds

    def spelled(values: np.ndarray) -> str:
        return nested(0, _DEEPEST_NESTING, lambda end: dialect.real(values[~end]))

    if depths.max() < _DEEPEST_NESTING and leaves.any(axis=0).sum() <= _MOST_COPIES:
        return [spelled(values) if values.any() else dialect.real(0) for values in leaves.T]
    at = effects.steps.define("tests", "node", nested(0, _LEVELS_A_STEP, str))
    for depth in range(_LEVELS_A_STEP, depths.max() + 1, _LEVELS_A_STEP):
        tops = np.flatnonzero(depths == depth).tolist()
        onward = {node: nested(node, _LEVELS_A_STEP, str) for node in tops}
        at = effects.steps.define("tests", "node", dialect.switch(at, onward, at))
    return [dialect.element(values, f"-{at}") for values in leaves.T]
