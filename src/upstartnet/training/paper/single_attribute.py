"""The paper's single-attribute unit."""

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.model.layers import INPUT, Layer, input_values
from upstartnet.model.routers import ABOVE, LEVEL, MISSING
from upstartnet.training.paper.filled_columns import FilledColumns
from upstartnet.training.paper.light_classes import without_light_classes
from upstartnet.training.rows import NUMERIC, Sample, TrainingTable

# Shares closer than this are equal, and the first wins: sums of weights differ in their last bits.
_TIE = 1e-11
_OTHERWISE = 0.5
# The fields of a class's best split. A rule that is `negated` holds where its input is 0.
_MERIT, _COLUMN, _VALUE, _NEGATED = range(4)


class SingleAttributeUnit:
    """One test of one column for each class, with the best geometric mean of the accuracies.

    A layer is a list of if-then rules, the most precise first. Each input is one step, level or
    is-missing test, and a neuron has at most one non-zero weight. So a neuron has two scores,
    `bias` where its input is 0 and `bias + weight` where it is 1. The higher one marks where its
    rule holds and is the rule's priority, a whole number from 1 up; the highest priority wins. The
    lower one is 0, except for the class that takes the rows under no rule, where it is 0.5.

    With two classes, only the second has a rule. Under `max_terms`, the classes with the best
    tests keep theirs.
    """

    def __init__(self, table: TrainingTable, sample: Sample, max_terms: int | None = None) -> None:
        self._columns = FilledColumns(table, sample)
        self._max_terms = max_terms

    def train(self, table: TrainingTable, sample: Sample, seed: int) -> Layer:
        sample = without_light_classes(sample)
        labels, places = np.unique(sample.labels, return_inverse=True)
        splits = self._best_splits(table, sample, places)
        tests: dict[tuple[int, float], int] = {}
        input_of: dict[int, int] = {}
        for neuron in _best_first(splits[:, _MERIT]):
            test = int(splits[neuron, _COLUMN]), splits[neuron, _VALUE]
            if splits[neuron, _MERIT] > 0 and (test in tests or len(tests) != self._max_terms):
                input_of[neuron] = tests.setdefault(test, len(tests))
        inputs = np.array([self._input(table, *test) for test in tests], INPUT)

        ruled = np.array(sorted(input_of), np.int64)
        tested = np.array([input_of[neuron] for neuron in ruled], np.int64)
        negated = splits[ruled, _NEGATED] > 0
        holds = (input_values(table.matrix, sample.rows, inputs) > 0)[tested] != negated[:, None]
        silent, firing = _rule_scores(ruled, holds, places, sample.weights)
        weights, bias = np.zeros((len(labels), len(inputs))), silent.copy()
        weights[ruled, tested] = np.where(negated, -1, 1) * (firing - silent[ruled])
        bias[ruled[negated]] = firing[negated]
        return Layer(labels, inputs, weights, bias)

    def _best_splits(self, table: TrainingTable, sample: Sample, places: np.ndarray) -> np.ndarray:
        totals = np.bincount(places, sample.weights)
        splits = np.zeros((len(totals), 4))
        if len(totals) == 1:
            return splits
        rests = np.array([np.delete(totals, place).sum() for place in range(len(totals))])
        sides = frozen(places, np.int64), frozen(sample.weights, np.float64), totals, rests
        columns, passes = self._columns, 1 + len(totals) // 32
        for group, cells in columns.groups(table.matrix, sample.rows, columns.used, passes):
            by_column = frozen(cells.T)
            is_numeric = table.n_codes[group] == NUMERIC
            improve_splits(by_column, by_column.argsort(), group, is_numeric, *sides, splits)
        return splits

    def _input(self, table: TrainingTable, column: int, value: float) -> tuple[float, ...]:
        """The fields of an INPUT."""
        fill = self._columns.fills[column]
        if table.n_codes[column] == NUMERIC:
            return ABOVE, column, value, 0, 0, 0, fill > value
        if value == fill:
            return MISSING, column, 0, 0, 0, 0, 1
        return LEVEL, column, value, 0, 0, 0, 0


def _best_first(shares: np.ndarray) -> np.ndarray:
    """Indices from the largest share to the smallest, equal ones in their own order."""
    order = np.argsort(-shares)
    ranked = shares[order]
    tiers = np.cumsum(np.diff(ranked, prepend=ranked[:1]) < -_TIE)
    return order[np.lexsort((order, tiers))]


def _rule_scores(
    ruled: np.ndarray, holds: np.ndarray, places: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each neuron's score when silent, and the priority of each of the `ruled` ones."""
    shares = weights / weights.sum()
    totals = np.bincount(places, shares)
    precisions = [
        shares[held & (places == neuron)].sum() / shares[held].sum()
        for neuron, held in zip(ruled, holds, strict=True)
    ]
    priorities = np.empty(len(ruled))
    priorities[_best_first(np.array(precisions))] = np.arange(len(ruled), 0, -1)
    uncovered = ~holds.any(axis=0)
    claims = np.bincount(places, shares * uncovered) if uncovered.any() else totals
    if len(ruled) and (holds[priorities.argmax()] | uncovered).all():
        claims[ruled[priorities.argmax()]] = -1  # Or this class would take every row.
    silent = np.zeros(len(totals))
    silent[_best_first(claims)[0]] = _OTHERWISE
    return silent, priorities


@kernel
def improve_splits(
    cells: np.ndarray,
    orders: np.ndarray,
    columns: np.ndarray,
    is_numeric: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    rests: np.ndarray,
    splits: np.ndarray,
) -> None:
    """Replace each class's split with any better one in `cells[column, row]`."""
    n_rows, n_classes = len(places), len(totals)
    inside = np.empty(n_classes)  # Weight at or below the value, or of the level.
    for index in range(len(columns)):
        order, numeric = orders[index], is_numeric[index]
        if cells[index, order[0]] == cells[index, order[-1]]:
            continue
        fresh, all_inside = True, 0.0
        for rank in range(n_rows - 1 if numeric else n_rows):
            if fresh:
                for place in range(n_classes):
                    inside[place] = 0.0
                fresh, all_inside = False, 0.0
            row = order[rank]
            inside[places[row]] += weights[row]
            all_inside += weights[row]
            value = cells[index, row]
            following = cells[index, order[rank + 1]] if rank + 1 < n_rows else np.inf
            if following == value:
                continue
            fresh = not numeric
            middle = value / 2 + following / 2
            if numeric and value <= middle < following:
                value = middle
            for place in range(1 if n_classes == 2 else 0, n_classes):
                share = inside[place] / totals[place]
                rest = (all_inside - inside[place]) / rests[place]
                merit_on, merit_off = share * (1 - rest), (1 - share) * rest
                if numeric:
                    merit_on, merit_off = merit_off, merit_on
                negated = merit_off > merit_on + _TIE
                merit = merit_off if negated else merit_on
                if merit > splits[place, _MERIT] + _TIE:
                    splits[place, _MERIT], splits[place, _NEGATED] = merit, 1.0 if negated else 0.0
                    splits[place, _COLUMN], splits[place, _VALUE] = columns[index], value
