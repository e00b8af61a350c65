"""The learner whose nodes make the one test that most lowers the loss, to second order."""

from dataclasses import replace

import numpy as np

from upstartnet.model.binning import GAP_BIN, N_BINS
from upstartnet.model.corrections import MOST_NODES
from upstartnet.training import config
from upstartnet.training.corrections.kernels import (
    divide_nodes,
    fill_histogram,
    gather_slots,
)
from upstartnet.training.grower import Growth, Level, LevelFit, grow
from upstartnet.training.options import Constraints
from upstartnet.training.splits.bins import NO_TEST, SPLIT, BinnedSample
from upstartnet.workers import Workers

_TASK_CELLS, _MOST_TASKS = 1 << 18, 8  # Fewer cells are not worth a thread.


class CorrectionLearner:
    """Grows one correction at a time. While it grows, a node is a number, in the order met.

    The rows stay in one array that is parted in place, so the grower is given a span for each node.
    """

    def __init__(
        self, binned: BinnedSample, constraints: Constraints, rng: np.random.Generator
    ) -> None:
        self._binned, self._constraints, self._rng = binned, constraints, rng
        signs = [constraints.signs.get(column, 0) for column in binned.binning.columns.tolist()]
        self._kinds = np.column_stack([binned.is_categorical, signs * ~binned.is_categorical])
        self._n_bins = (binned.binning.points < np.inf).sum(axis=1) + 2
        self._memory = np.empty(0, np.float32)  # Kept, since fresh pages cost more than the sums.

    def grow(
        self, rows: np.ndarray, lanes: np.ndarray, size: tuple[int, int], workers: Workers
    ) -> Growth:
        """For these rows of the sample. `size` is the depth, and about how many branches end."""
        self._depth = size[0] - 1
        self._fewest = max(len(rows) / size[1], config.CORRECTION_FEWEST)
        self._places, merged, firsts = self._draw_places()
        n_sums = (1 + MOST_NODES) * firsts[-1] * lanes.shape[1]  # The root's, and each node's.
        if n_sums > len(self._memory):
            self._memory = np.empty(n_sums, np.float32)
        histograms = self._memory[:n_sums].reshape(-1, firsts[-1], lanes.shape[1])
        slots = gather_slots(self._binned.bins, rows, self._places, merged)
        cells = slots, firsts, lanes, np.arange(len(rows), dtype=np.uint32)
        fill_histogram(*cells, histograms[0])
        self._shared = *cells, histograms, self._kinds[self._places]
        self._n_tasks = min(slots.size // _TASK_CELLS + 1, _MOST_TASKS)
        self._draws = self._rng.random((MOST_NODES, len(self._places)), np.float32)
        self._splits, self._n_nodes = np.zeros(2 * MOST_NODES + 1, SPLIT), 0
        self._splits["place"], self._paths = NO_TEST, [frozenset[int]()]
        # Every row counts as an error, so a branch is divided until it has its share of the rows.
        growth = grow(self, np.array([[0, len(rows), 0]]), self._depth, self._fewest, workers)
        splits = self._splits[growth.nodes]
        # From slots back to bins.
        splits["cut"] = (merged[splits["place"]] <= splits["cut"][:, None]).sum(axis=1) - 1
        splits["place"] = self._places[splits["place"]]
        return replace(growth, nodes=splits)

    def _draw_places(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some places, the slot of each of their bins, and where each one's slots begin.

        A number's bins are merged from a random start, so that every cut has its turn.
        """
        count = round(config.CORRECTION_COLUMNS * len(self._kinds))
        places = self._rng.permutation(len(self._kinds))
        places = np.sort(places[: np.clip(count, *config.CORRECTION_PLACES)])
        n_bins = self._n_bins[places]
        widths = np.where(self._kinds[places, 0], 1, -(-n_bins // config.CORRECTION_SLOTS))[:, None]
        merged = (np.arange(N_BINS) + widths - 1 + self._rng.integers(widths)) // widths
        merged[:, 0] = GAP_BIN
        n_slots = merged[np.arange(len(places)), n_bins - 1] + 1
        return places, merged.astype(np.uint8), np.append(0, n_slots.cumsum())

    def _forbid(self, parents: np.ndarray, draws: np.ndarray) -> None:
        """Rule out each place that may not act together with the columns tested above it."""
        columns = self._binned.binning.columns[self._places].tolist()
        paths = [self._paths[node] | {columns[self._splits["place"][node]]} for node in parents]
        self._paths += paths
        allowed = {p: [self._constraints.allows(p | {c}) for c in columns] for p in set(paths)}
        for node_draws, path in zip(draws, paths, strict=False):
            node_draws[np.logical_not(allowed[path])] = np.inf

    def fit_level(self, level: Level[np.ndarray], workers: Workers) -> LevelFit[np.ndarray]:
        first, count = self._n_nodes, len(level)
        self._n_nodes += count
        splits, branches = self._splits[first : first + count], np.zeros((2 * count, 3), np.int64)
        draws = self._draws[first : first + count]  # Any nodes beyond these are declined.
        if level.depth and self._constraints.limits_pairs:
            self._forbid(level.parents, draws)
        fewest = float(self._fewest) if level.depth < self._depth else np.inf
        nodes = level.sample, draws, config.CORRECTION_COLUMNS, fewest, first, splits, branches
        tasks = np.arange(len(draws))
        workers.map(
            lambda task: divide_nodes(*self._shared, *nodes, tasks[task :: self._n_tasks].copy()),
            range(min(self._n_tasks, len(draws))),
        )
        order = np.arange(2 * count + 1)
        by_branch = order[:-1] % 2, branches[:, 1] - branches[:, 0], branches
        n_branches = 2 * (splits["place"] != NO_TEST)
        return LevelFit(first + order[:count], n_branches, *by_branch, bounds=order[::2])
