"""One node's neurons: what a learner leaves behind."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network.kernels import descend_by_block, double_term_values, single_term_values
from upstartnet.network.lookups import Lookups
from upstartnet.network.tables import Table
from upstartnet.network.terms import FACTOR, factor_values

NODE = np.dtype(
    [
        (name, "<i8")
        for name in ("first_neuron", "n_neurons", "first_term", "n_terms", "first_weight")
    ]
)
NEURON = np.dtype(
    [
        ("label", "<i8"),  # The class's index.
        ("consultant", "<i8"),  # A later node, or -1.
        ("answer", "<i8"),  # A row of `answers`; -1 in a cumulative network.
        ("bias", "<f8"),
        ("lean", "<f8"),  # Added to the score for routing alone.
        ("rows", "<f8"),  # Weight of the training rows routed here,
        ("errors", "<f8"),  # and of those that this node's own answer gets wrong.
    ]
)
NO_TESTS = frozen(np.zeros(0, FACTOR))
_NO_LOOKUPS = Lookups.of({}, 1)
_TERMS_AT_ONCE = 64


def term_values(
    matrix: np.ndarray, rows: np.ndarray, terms: np.ndarray, dtype: Any = np.float64
) -> np.ndarray:
    """The value of each term on each of `rows`, with shape `(terms, rows)`."""
    evaluate = single_term_values if dtype == np.float32 else double_term_values
    if evaluate.pays_for(len(rows)):
        return evaluate(frozen(matrix), frozen(rows, np.int64), frozen(terms))
    first, second = (factor_values(matrix, rows, terms[:, side]) for side in (0, 1))
    return (first * second).astype(dtype, copy=False)


@dataclass(frozen=True)
class Layer:
    """A neuron's score is `bias + weights @ terms(row) + tables(row)`, plus any inherited score."""

    labels: np.ndarray  # Each neuron's class index, ascending.
    terms: np.ndarray  # (terms, 2) of FACTOR.
    weights: np.ndarray  # (neurons, terms).
    bias: np.ndarray
    lean: np.ndarray  # Added to the scores for routing alone; zero in the paper's units.
    tables: tuple[Table, ...] = field(default=(), kw_only=True)
    # One step, level or is-missing factor that routes in place of the scores: a row takes the
    # second neuron's branch if it passes, and the first's if not.
    test: np.ndarray | None = field(default=None, kw_only=True)

    @property
    def n_weights(self) -> int:
        return int(np.count_nonzero(self.weights)) + sum(table.n_weights for table in self.tables)

    @cached_property
    def _as_network(self) -> tuple[Any, ...]:
        """The kernel's arguments for a network of this node alone."""
        size = len(self.labels)
        node, neurons = np.array([(0, size, 0, len(self.terms), 0)], NODE), np.zeros(size, NEURON)
        neurons["label"], neurons["consultant"], neurons["bias"] = np.arange(size), -1, self.bias
        flat = map(frozen, (node, neurons, self.terms, self.weights.ravel().astype(np.float64)))
        return *flat, NO_TESTS, Lookups.of({0: self.tables}, 1) if self.tables else _NO_LOOKUPS

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_as_network"}

    def scores(
        self, matrix: np.ndarray, rows: np.ndarray, inherited: np.ndarray | None = None
    ) -> np.ndarray:
        """Scores with shape `(rows, neurons)`; `inherited` has a column for every class."""
        scores, ends = np.zeros((len(rows), len(self.labels))), np.empty(len(rows), np.int64)
        if inherited is not None:
            scores[:] = inherited[:, self.labels]
        if descend_by_block.pays_for(len(rows)):
            chosen = frozen(matrix), frozen(rows, np.int64)
            descend_by_block(*chosen, *self._as_network, True, scores, ends)
            return scores
        sums = np.add(scores.T, self.bias[:, None], order="C")  # Summed in the kernel's order.
        for start in range(0, len(self.terms), _TERMS_AT_ONCE):
            values = term_values(matrix, rows, self.terms[start : start + _TERMS_AT_ONCE])
            for term, value in enumerate(values, start):
                sums += self.weights[:, term, None] * value
        scores[:] = sums.T
        for table in self.tables:
            scores += table.scores(matrix, rows)
        return scores

    def route(
        self, matrix: np.ndarray, rows: np.ndarray, scores: np.ndarray | None = None
    ) -> np.ndarray:
        """The neuron that takes each row, given its `scores` if it inherits; first wins a tie."""
        if self.test is not None:
            return (factor_values(matrix, rows, self.test)[0] > 0.5).astype(np.int64)
        return np.argmax((self.scores(matrix, rows) if scores is None else scores) + self.lean, 1)
