"""Networks whose nodes each make one test, for tables whose label is a rule.

Unlike the paper's single-attribute unit, a node has two neurons, one for each outcome of the test
that leaves the purest sides. Thousands of such nodes are grown in one kernel.
"""

from dataclasses import dataclass

import numpy as np

from upstartnet.network import terms
from upstartnet.network.compiling import frozen
from upstartnet.network.record import NEURON, Network, lay_out_nodes
from upstartnet.units import split_kernels as kernels
from upstartnet.units.protocol import IGNORED, NUMERIC, Sample, TrainingTable
from upstartnet.workers import stop_if_abandoned

_N_EDGES = 255
_ROWS_FOR_EDGES = 20_000
_SLIGHTEST_ERROR = 1e-3  # Of an average row's weight: a class weighted to nothing is let go.
_CHUNK_CELLS = 1 << 24


def _edges(cells: np.ndarray) -> np.ndarray:
    """Thresholds midway between neighbouring values: all of them, or some at even quantiles."""
    cells = np.sort(cells[~np.isnan(cells)])
    rises = np.flatnonzero(cells[1:] > cells[:-1])
    if len(rises) > _N_EDGES:
        wanted = np.linspace(0, rises[-1], _N_EDGES + 1)[1:]
        rises = rises[np.unique(np.searchsorted(rises, wanted))]
    below, above = cells[rises], cells[rises + 1]
    middle = below / 2 + above / 2
    padding = np.full(_N_EDGES - len(rises), np.inf)
    return np.append(np.where(middle < above, middle, below), padding)


@dataclass(frozen=True)
class BinnedSample:
    """A sample with its cells in bins, ready to grow any number of networks."""

    table: TrainingTable
    sample: Sample
    columns: np.ndarray
    edges: np.ndarray
    bins: np.ndarray

    @classmethod
    def of(cls, table: TrainingTable, sample: Sample) -> "BinnedSample":
        columns = np.flatnonzero(table.n_codes != IGNORED)
        edges = np.full((len(columns), _N_EDGES), np.nan)
        spread_rows = sample.rows[:: -(-len(sample) // _ROWS_FOR_EDGES)]
        for place in np.flatnonzero(table.n_codes[columns] == NUMERIC):
            edges[place] = _edges(table.matrix[spread_rows, columns[place]])
        matrix, rows = frozen(table.matrix), frozen(sample.rows)
        bins = np.empty((len(columns), len(sample)), np.uint16)
        width = max(_CHUNK_CELLS // len(sample), 1)
        for start in range(0, len(columns), width):
            part = slice(start, start + width)
            kernels.fill_bins(matrix, rows, columns[part], edges[part], bins[part])
        return cls(table, sample, columns, edges, bins)

    def grow(
        self, max_depth: int, min_errors: float, fewest_rows: int = 1, seed: int | None = None
    ) -> Network:
        """Grow by the best tests or, given a `seed`, by the best of a few random ones."""
        n_rows, n_columns = len(self.sample), len(self.columns)
        nodes = np.full((n_rows // fewest_rows + 1, kernels.N_FIELDS), -1)
        nodes[0, [kernels.BEGIN, kernels.END, kernels.DEPTH]] = 0, n_rows, 0
        n_tried = n_columns if seed is None else int(np.ceil(1.5 * np.sqrt(n_columns)))
        state = np.array([0 if seed is None else 2 * seed + 1], np.uint64)
        is_categorical = self.table.n_codes[self.columns] != NUMERIC
        order, progress = np.arange(n_rows), np.array([0, int(np.ptp(self.sample.labels) > 0)])
        min_errors = max(min_errors, _SLIGHTEST_ERROR * self.sample.weights.mean())
        while progress[0] < progress[1]:
            stop_if_abandoned()
            kernels.grow_tests(
                self.bins, is_categorical, frozen(self.sample.labels), frozen(self.sample.weights),
                self.table.n_classes, (int(max_depth), float(min_errors), fewest_rows, n_tried),
                state, order, nodes, progress,
            )  # fmt: skip
        return self._as_network(nodes[: max(progress[1], 1)])

    def _tests(self, nodes: np.ndarray) -> np.ndarray:
        place, cut = nodes[:, kernels.COLUMN], nodes[:, kernels.CUT]
        column = self.columns[place]
        threshold = self.edges[place, np.clip(cut - 1, 0, _N_EDGES - 1)]
        tests = terms.step_factors(column, threshold, nodes[:, kernels.GAP])
        is_level, is_gap = self.table.n_codes[column] != NUMERIC, cut == kernels.GAP_BIN
        tests[is_level] = terms.level_factors(column[is_level], cut[is_level] - 1)
        tests[is_gap] = terms.missing_factors(column[is_gap])
        return terms.as_terms(tests)

    def _as_network(self, nodes: np.ndarray) -> Network:
        no_answers = np.zeros((0, self.table.n_classes))
        has_test = nodes[:, kernels.COLUMN] >= 0
        if not has_test[0]:
            only = np.zeros(1, NEURON)
            only["label"] = np.bincount(self.sample.labels, self.sample.weights).argmax()
            only["consultant"] = -1
            no_terms = np.zeros((0, 2), terms.FACTOR)
            return Network(lay_out_nodes([1], [0]), only, no_terms, np.zeros(0), no_answers, False)
        renumbered = np.append(np.where(has_test, np.cumsum(has_test) - 1, -1), -1)
        nodes = nodes[has_test]
        labels = nodes[:, kernels.LABEL : kernels.LABEL + 2]
        passes = np.argsort(labels, axis=1)  # For each neuron, in the order of the classes.
        neurons = np.zeros(labels.shape, NEURON)
        neurons["label"] = np.take_along_axis(labels, passes, axis=1)
        neurons["consultant"] = renumbered[
            np.take_along_axis(nodes, kernels.CHILD + passes, axis=1)
        ]
        neurons["bias"] = 0.5 * (1 - passes)
        layout = lay_out_nodes(np.full(len(nodes), 2), np.ones(len(nodes), int))
        weights = passes.ravel().astype(np.float64)
        return Network(layout, neurons.ravel(), self._tests(nodes), weights, no_answers, False)
