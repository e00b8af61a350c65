"""The paper's linear threshold unit."""

import numpy as np

from upstartnet.network.compiling import frozen, kernel
from upstartnet.network.layer import Layer
from upstartnet.network.terms import FACTOR, as_terms, column_factors, level_factors
from upstartnet.units.filled_columns import FilledColumns, weighted_moments
from upstartnet.units.protocol import Sample, TrainingTable
from upstartnet.units.pseudoinverse import Design, least_squares, select_terms

_RATE = 0.1
# Judging the weights after every update is quadratic, so a larger node judges them less often.
_MOST_ROWS_ALWAYS_JUDGED = 1000
_JUDGEMENTS = 32
_TIE = 1e-11


class ThresholdUnit:
    """One hyperplane for each class against the rest, on the node's standardised columns.

    A neuron starts from least squares on +1/-1 targets. One perceptron epoch follows, in a seeded
    order, in which its class and the rest weigh the same. It keeps the first weights with the best
    geometric mean of the accuracies on those two sides. With two classes the neurons would mirror
    each other, so the first is left at zero.
    """

    def __init__(self, table: TrainingTable, sample: Sample, max_terms: int | None = None) -> None:
        self._columns = FilledColumns(table, sample)
        self._max_terms = max_terms

    def train(self, table: TrainingTable, sample: Sample, seed: int) -> Layer:
        labels, places = np.unique(sample.labels, return_inverse=True)
        if len(labels) == 1:
            return Layer(labels, np.zeros((0, 2), FACTOR), np.zeros((1, 0)), *np.zeros((2, 1)))
        terms = self._varying_terms(table, sample)
        order = np.random.default_rng(seed).permutation(len(sample))
        rows, places = sample.rows[order], places[order]
        shares = sample.weights[order] / sample.weights.sum()
        neurons = np.arange(1 if len(labels) == 2 else 0, len(labels))
        design = Design(table.matrix, rows, terms)
        if self._max_terms is not None and self._max_terms < len(terms):
            terms = terms[select_terms(design, places, neurons, shares, self._max_terms)]
            design = Design(table.matrix, rows, terms)
        start = least_squares(design, places, neurons, shares)
        weights = np.zeros((len(labels), design.width))
        weights[neurons] = _Epoch(design, places, neurons, shares).best_weights(start)
        return Layer(labels, terms, weights[:, :-1], weights[:, -1], np.zeros(len(labels)))

    def _varying_terms(self, table: TrainingTable, sample: Sample) -> np.ndarray:
        """A term for each numeric column and each level that is not constant in `sample`."""
        columns, factors = self._columns, [np.zeros(0, FACTOR)]
        for group, cells in columns.groups(table.matrix, sample.rows, columns.numeric):
            centre, spread = weighted_moments(cells, sample.weights)
            varying = spread > 0
            made = column_factors(group[varying], centre[varying], spread[varying])
            held = np.clip(columns.fills[made["column"]], made["low"], made["high"])
            made["gap"] = (held - made["origin"]) * made["slope"]
            factors.append(made)
        for group, cells in columns.groups(table.matrix, sample.rows, columns.categorical):
            for column, codes in zip(group, cells.T, strict=True):
                counts = np.bincount(codes.astype(np.int64))[: table.n_codes[column]]
                present = np.flatnonzero((counts > 0) & (counts < len(sample)))
                factors.append(level_factors(column, present))
        return as_terms(np.concatenate(factors))


class _Epoch:
    """One pass of the perceptron rule for each neuron of a node."""

    def __init__(
        self, design: Design, places: np.ndarray, neurons: np.ndarray, shares: np.ndarray
    ) -> None:
        self._design, self._places, self._neurons, self._shares = design, places, neurons, shares
        totals = np.bincount(places, shares)
        self._sides = [(totals[neuron], np.delete(totals, neuron).sum()) for neuron in neurons]

    def best_weights(self, start: np.ndarray) -> np.ndarray:
        trails = self._trails(start)
        hits = [np.zeros((2, len(trail))) for trail in trails]
        for span, values in self._design.blocks():
            for index, trail in enumerate(trails):
                signed = self._signed_shares(index, span)
                fires = trail @ values > 0
                hits[index][0] += fires @ np.maximum(signed, 0)
                hits[index][1] += ~fires @ np.maximum(-signed, 0)
        merits = [own * rest for own, rest in hits]
        return np.array(
            [
                trail[np.argmax(merit >= merit.max() - _TIE)]
                for trail, merit in zip(trails, merits, strict=True)
            ]
        )

    def _signed_shares(self, index: int, span: slice) -> np.ndarray:
        """Each row's share of its side: positive in the neuron's class, negative in the rest."""
        own, rest = self._sides[index]
        return self._shares[span] / np.where(self._places[span] == self._neurons[index], own, -rest)

    def _trails(self, start: np.ndarray) -> list[np.ndarray]:
        """For each neuron, the weights to be judged, in the order met."""
        n_rows = len(self._places)
        judged = np.full(n_rows, n_rows <= _MOST_ROWS_ALWAYS_JUDGED)
        judged[np.arange(1, _JUDGEMENTS + 1) * n_rows // _JUDGEMENTS - 1] = True
        trails = [[weights[None]] for weights in start]
        current = np.array(start, order="C")
        for span, values in self._design.blocks():
            rates = _RATE * n_rows / 2 / np.einsum("tr,tr->r", values, values)
            met = np.empty((np.count_nonzero(judged[span]), len(values)))
            for index, trail in enumerate(trails):
                steps = rates * self._signed_shares(index, span)
                count = _perceptron_pass(frozen(values), steps, judged[span], current[index], met)
                trail.append(met[:count].copy())
        return [np.concatenate(trail) for trail in trails]


@kernel
def _perceptron_pass(
    values: np.ndarray, steps: np.ndarray, judged: np.ndarray, weights: np.ndarray, met: np.ndarray
) -> int:
    """Update `weights` on each wrong row, copying them to `met` after `judged` rows; count those.

    A row's step is positive if the neuron should fire on it.
    """
    count, moved = 0, True  # An earlier block may have moved them.
    for row in range(len(steps)):
        score = 0.0
        for term in range(len(weights)):
            score += weights[term] * values[term, row]
        if (score > 0) != (steps[row] > 0):
            moved = True
            for term in range(len(weights)):
                weights[term] += steps[row] * values[term, row]
        if moved and judged[row]:
            for term in range(len(weights)):
                met[count, term] = weights[term]
            count, moved = count + 1, False
    return count
