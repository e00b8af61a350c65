"""Decision trees as nested CASEs. A row's place is a node's index, or `~answer` at the end."""

from collections.abc import Callable

import numpy as np
from sqlglot import exp

from upstartnet.export.splits import Splits
from upstartnet.export.sql_effects import Effects
from upstartnet.export.sql_syntax import Sql, case, is_null, join, whole

_TESTS_A_STAGE = 6
_DEEPEST_NESTING = 10  # SQLite's parser holds some 20 nested CASEs.
_MOST_COPIES = 2  # Of a tree that is spelled anew for each class that it scores.


class Trees:
    def __init__(self, effects: Effects, splits: Splits) -> None:
        self.effects, self.splits = effects, splits

    def answers(self, root: int, table: np.ndarray) -> dict[int, Sql]:
        """Each class's entry in the row of `table` that a tree leads to, unless all are zero."""
        dialect, layers = self.effects.dialect, [[root]]
        while below := sorted({t for t in self.splits.targets[layers[-1]].flat if t >= 0}):
            layers.append(below)
        targets = self.splits.targets[np.concatenate(layers)]
        ends = ~targets[targets < 0]
        first, own = ends.min(), table[ends.min() : ends.max() + 1]
        classes = np.flatnonzero(own.any(axis=0)).tolist()

        def spelled(k: int) -> Sql:
            return self._nested(
                root, len(layers), lambda end: dialect.exactly_double(table[~end, k])
            )

        if len(layers) <= _DEEPEST_NESTING and len(classes) <= _MOST_COPIES:
            return {k: spelled(k) for k in classes}

        def place(target: int) -> Sql:
            return whole(target if target >= 0 else target + first)

        define = self.effects.stages.define
        at = define("tests", "node", self._nested(root, _TESTS_A_STAGE, place))
        for tops in layers[_TESTS_A_STAGE::_TESTS_A_STAGE]:
            onward = {int(top): self._nested(top, _TESTS_A_STAGE, place) for top in tops}
            at = define("tests", "node", dialect.switch(at, onward, at))
        return {k: dialect.element(own[:, k], exp.Neg(this=at)) for k in classes}

    def _nested(self, node: int, n_tests: int, result: Callable[[int], Sql]) -> Sql:
        if node < 0 or n_tests == 0:
            return result(node)
        splits, effects = self.splits, self.effects
        column, (fails, holds, gap) = splits.column[node], splits.targets[node].tolist()
        if not np.isnan(splits.level[node]):
            test = effects.is_level(column, splits.level[node])
        else:
            test = effects.is_above(column, splits.threshold[node])
        is_gap = is_null(effects.cell(column))
        ways = [(join(exp.Or, test, is_gap) if gap == holds else test, holds)] * (holds != fails)
        ways += [(is_gap, gap)] * (gap not in (holds, fails))
        branches = [(when, self._nested(target, n_tests - 1, result)) for when, target in ways]
        return case(branches, self._nested(fails, n_tests - 1, result))
