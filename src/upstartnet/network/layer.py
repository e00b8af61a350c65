"""One node's neurons: what a unit leaves behind."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network.kernels import add_layer_scores, double_term_values, single_term_values


def term_values(
    matrix: np.ndarray, rows: np.ndarray, terms: np.ndarray, dtype: Any = np.float64
) -> np.ndarray:
    """The value of each term on each of `rows`, with shape `(terms, rows)`."""
    evaluate = single_term_values if dtype == np.float32 else double_term_values
    return evaluate(frozen(matrix), frozen(rows, np.int64), frozen(terms))


@dataclass(frozen=True)
class Layer:
    """`score[neuron] = bias[neuron] + weights[neuron] @ terms(row)`, plus any inherited score."""

    labels: np.ndarray  # Each neuron's class index, ascending.
    terms: np.ndarray  # (terms, 2) of FACTOR.
    weights: np.ndarray  # (neurons, terms).
    bias: np.ndarray
    lean: np.ndarray  # Added to the scores for routing alone; zero in the paper's units.

    def scores(
        self, matrix: np.ndarray, rows: np.ndarray, inherited: np.ndarray | None = None
    ) -> np.ndarray:
        """Scores with shape `(rows, neurons)`; `inherited` has a column for every class."""
        scores = np.empty((len(rows), len(self.labels)))
        scores[:] = self.bias if inherited is None else inherited[:, self.labels] + self.bias
        weights = frozen(self.weights.ravel(), np.float64)
        add_layer_scores(
            frozen(matrix), frozen(rows, np.int64), frozen(self.terms), weights, scores
        )
        return scores

    def route(self, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The neuron that takes each row when nothing is inherited; the first wins a tie."""
        return np.argmax(self.scores(matrix, rows) + self.lean, axis=1)
