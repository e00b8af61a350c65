"""The learner whose nodes make the one test that most lowers the loss, to second order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.training import config
from upstartnet.training.corrections.bins import ByteBins
from upstartnet.training.corrections.kernels import NO_TEST, SPLIT, find_tests
from upstartnet.training.grower import Level, LevelFit
from upstartnet.training.options import Constraints
from upstartnet.workers import Workers

_TASK_CELLS = 1 << 18  # Fewer are not worth a thread.


class Paths:
    """Numbers the sets of columns that paths have tested, and knows what each may test next."""

    def __init__(self, columns: np.ndarray, constraints: Constraints) -> None:
        self._columns, self._constraints = columns.tolist(), constraints
        self._used: list[frozenset[int]] = [frozenset()]
        self._numbers = {self._used[0]: 0}
        self.allowed = [np.ones(len(columns), bool)]

    def after(self, path: int, place: int) -> int:
        used = self._used[path] | {self._columns[place]}
        if used not in self._numbers:
            self._numbers[used] = len(self._used)
            self._used.append(used)
            allows = self._constraints.allows
            self.allowed.append(np.array([allows(used | {column}) for column in self._columns]))
        return self._numbers[used]


@dataclass(frozen=True)
class CorrectionLearner:
    """Its rows are indices into `bins` and `lanes`, and its nodes are `SPLIT` records."""

    binned: ByteBins
    constraints: Constraints
    bins: np.ndarray
    lanes: np.ndarray
    n_free: int
    rng: np.random.Generator

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.binned.columns, self.constraints)

    def fit_level(self, level: Level[np.ndarray], workers: Workers) -> LevelFit[np.ndarray]:
        rows, bounds, places = frozen(level.sample), level.bounds, self.binned.places
        splits, sides = np.zeros(len(level), SPLIT), np.zeros(len(rows), np.int64)
        draws = self.rng.random((len(level), len(places)))
        if self.constraints.limits_pairs and level.depth:
            splits["path"] = [self._paths.after(*each) for each in level.parents[["path", "place"]]]
            draws[~np.array([self._paths.allowed[path] for path in splits["path"]])] = np.inf
        # A node tries some of the columns that it may use, and at least one.
        least = draws.min(axis=1, keepdims=True).clip(max=1)
        draws /= np.maximum(config.CORRECTION_COLUMNS, 1.01 * least)

        def find(nodes: slice) -> None:
            own = bounds[nodes.start : nodes.stop + 1], places, draws[nodes], self.n_free
            find_tests(self.bins, self.lanes, rows, *own, splits[nodes], sides)

        n_tasks = min(len(level), len(rows) * len(places) // _TASK_CELLS + 1, 8)
        edges = [len(level) * task // n_tasks for task in range(n_tasks + 1)]
        workers.map(find, map(slice, edges, edges[1:]))
        return LevelFit(splits, 2 * (splits["place"] != NO_TEST), sides, np.ones(len(rows)), rows)
