"""Networks whose nodes each make one test, for tables whose label is a rule.

Unlike the paper's single-attribute unit, a node has two neurons, one for each outcome of the test
that leaves the purest sides. Thousands of such nodes are grown in one kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network import terms
from upstartnet.network.layer import NEURON
from upstartnet.network.record import Network, lay_out_nodes
from upstartnet.training.rows import IGNORED, NUMERIC, Sample, TrainingTable
from upstartnet.units import split_kernels as kernels
from upstartnet.workers import stop_if_abandoned

_N_EDGES = 255
N_BINS = _N_EDGES + 2  # With one for gaps.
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
class CompoundTest:
    """A test that passes where `bias + weights @ factors` is 1, and elsewhere is at most 0."""

    factors: np.ndarray
    weights: np.ndarray
    bias: float
    passes: np.ndarray  # For each row of the sample.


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
        self,
        max_depth: int,
        min_errors: float,
        fewest_rows: int = 1,
        seed: int | None = None,
        compounds: Sequence[CompoundTest] = (),
    ) -> Network:
        """Grow by the best tests or, given a `seed`, by the best of a few random ones."""
        nodes, _ = self.grow_nodes(max_depth, min_errors, fewest_rows, seed, compounds)
        return self._as_network(nodes, compounds)

    def grow_nodes(
        self,
        max_depth: int,
        min_errors: float,
        fewest_rows: int = 1,
        seed: int | None = None,
        compounds: Sequence[CompoundTest] = (),
    ) -> tuple[np.ndarray, np.ndarray]:
        """The kernel's table of nodes, and the order of rows in which each node has a span."""
        bins = self.bins
        if compounds:
            bins = np.vstack([bins, *(test.passes + np.uint16(1) for test in compounds)])
        n_columns, n_rows = bins.shape
        nodes = np.full((n_rows // fewest_rows + 1, kernels.N_FIELDS), -1)
        nodes[0, [kernels.BEGIN, kernels.END, kernels.DEPTH]] = 0, n_rows, 0
        n_tried = n_columns if seed is None else int(np.ceil(1.5 * np.sqrt(n_columns)))
        state = np.array([0 if seed is None else 2 * seed + 1], np.uint64)
        is_categorical = np.pad(self.table.n_codes[self.columns] != NUMERIC, (0, len(compounds)))
        order, progress = np.arange(n_rows), np.array([0, int(np.ptp(self.sample.labels) > 0)])
        min_errors = max(min_errors, _SLIGHTEST_ERROR * self.sample.weights.mean())
        while progress[0] < progress[1]:
            stop_if_abandoned()
            kernels.grow_tests(
                bins, is_categorical, frozen(self.sample.labels), frozen(self.sample.weights),
                self.table.n_classes, (int(max_depth), float(min_errors), fewest_rows, n_tried),
                state, order, nodes, progress,
            )  # fmt: skip
        return nodes[: max(progress[1], 1)], order

    def _single_tests(self, nodes: np.ndarray) -> np.ndarray:
        place, cut = nodes[:, kernels.COLUMN], nodes[:, kernels.CUT]
        column = self.columns[place]
        threshold = self.edges[place, np.clip(cut - 1, 0, _N_EDGES - 1)]
        tests = terms.step_factors(column, threshold, nodes[:, kernels.GAP])
        is_level, is_gap = self.table.n_codes[column] != NUMERIC, cut == kernels.GAP_BIN
        tests[is_level] = terms.level_factors(column[is_level], cut[is_level] - 1)
        tests[is_gap] = terms.missing_factors(column[is_gap])
        return tests

    def _as_network(self, nodes: np.ndarray, compounds: Sequence[CompoundTest]) -> Network:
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
        sizes, factors, weights, bias = self._sums(nodes, compounds)
        neurons["bias"] = np.where(passes, bias[:, None], 0.5)
        blocks = np.zeros(2 * len(weights))
        blocks[np.repeat(passes.ravel() == 1, sizes.repeat(2))] = weights
        layout = lay_out_nodes(np.full(len(nodes), 2), sizes)
        return Network(layout, neurons.ravel(), terms.as_terms(factors), blocks, no_answers, False)

    def _sums(self, nodes: np.ndarray, compounds: Sequence[CompoundTest]) -> tuple[np.ndarray, ...]:
        """Each node's number of factors, all the factors and their weights, and each one's bias."""
        numbers = nodes[:, kernels.COLUMN] - len(self.columns)
        is_single = numbers < 0
        used = [compounds[number] for number in numbers[~is_single]]
        sizes, bias = np.ones(len(nodes), int), np.zeros(len(nodes))
        sizes[~is_single] = [len(test.weights) for test in used]
        bias[~is_single] = [test.bias for test in used]
        alone = is_single.repeat(sizes)
        factors, weights = np.zeros(len(alone), terms.FACTOR), np.ones(len(alone))
        factors[alone] = self._single_tests(nodes[is_single])
        if used:
            factors[~alone] = np.concatenate([test.factors for test in used])
            weights[~alone] = np.concatenate([test.weights for test in used])
        return sizes, factors, weights, bias
