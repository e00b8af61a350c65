"""Scoring rows with a flat record. Nothing here checks bounds: `checks.py` does that first.

Every score is summed in one order: what it inherits, plus the bias, then each non-zero weight
times its term, first term first. So a row gets the same bits alone and in a batch.
"""

import numpy as np

from upstartnet.compiling import kernel
from upstartnet.network.terms import COLUMN, LEVEL, MISSING, ONE, RAMP, STEP

# A block's rows are sorted by node as they descend, so that each node scores them in vector
# lanes, a strip at a time. Both sizes keep the working set in the processor's cache.
BLOCK_ROWS = 2048
STRIP_ROWS = 128


@kernel
def _factor_value(factor: np.void, x: float) -> float:
    kind = factor["kind"]
    if kind == ONE:
        return 1.0
    if np.isnan(x):
        return factor["gap"]
    if kind == STEP:
        return 1.0 if x > factor["origin"] else 0.0
    if kind == LEVEL:
        return 1.0 if x == factor["origin"] else 0.0
    if kind == MISSING:
        return 0.0
    return (min(max(x, factor["low"]), factor["high"]) - factor["origin"]) * factor["slope"]


@kernel
def _same_factor(one: np.void, other: np.void) -> bool:
    return (
        (one["origin"] == other["origin"])
        & (one["kind"] == other["kind"])
        & (one["slope"] == other["slope"])
        & (one["low"] == other["low"])
        & (one["high"] == other["high"])
        & (one["gap"] == other["gap"])
    )


@kernel
def _plan(terms: np.ndarray, latest: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that `terms` read, their distinct factors, and each term's two among those.

    Factor 0 is the constant 1. `latest` has a zero for each column, before and after.
    """
    factors, earlier = np.empty(terms.size + 1, terms.dtype), np.empty(terms.size + 1, np.int64)
    columns, pairs = np.empty(terms.size, np.uint64), np.empty((len(terms), 2), np.uint64)
    n_columns, n_factors = 0, 1
    for term in range(len(terms)):
        for side in range(2):
            factor, found = terms[term, side], 0
            if factor["kind"] != ONE:
                column = factor["column"]
                found = latest[column]
                if not found:
                    columns[n_columns] = column
                    n_columns += 1
                while found and not _same_factor(factors[found], factor):
                    found = earlier[found]
                if not found:
                    factors[n_factors], earlier[n_factors] = factor, latest[column]
                    found = latest[column] = n_factors
                    n_factors += 1
            pairs[term, side] = found
    for place in range(n_columns):
        latest[columns[place]] = 0
    return columns[:n_columns], factors[:n_factors], pairs


@kernel
def _fill_strip(
    matrix: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    factors: np.ndarray,
    cells: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write each factor's value on each of `rows` to `values[factor, row]`."""
    count = len(rows)
    for i in range(count):
        row = np.uint64(rows[i])  # Unsigned indices spare the test for wrapping around.
        values[0, i] = 1.0
        for place in range(len(columns)):
            cells[columns[place], i] = matrix[row, columns[place]]
    for index in range(1, len(factors)):
        factor = factors[index]
        kind, column, origin, gap = (
            factor["kind"],
            factor["column"],
            factor["origin"],
            factor["gap"],
        )
        low, high, slope = factor["low"], factor["high"], factor["slope"]
        if kind in (COLUMN, RAMP):
            for i in range(count):
                x = cells[column, i]
                held = low if x < low else x
                held = high if held > high else held
                values[index, i] = gap if x != x else (held - origin) * slope
        else:
            for i in range(count):
                x = cells[column, i]
                passes = ((kind == STEP) & (x > origin)) | ((kind == LEVEL) & (x == origin))
                values[index, i] = gap if x != x else (1.0 if passes else 0.0)


@kernel
def _add_weighted_terms(
    pairs: np.ndarray, weights: np.ndarray, values: np.ndarray, count: int, sums: np.ndarray
) -> None:
    n_terms = len(pairs)
    for neuron in range(len(weights) // max(n_terms, 1)):
        own, term = weights[neuron * n_terms :], 0
        while term < n_terms:
            w, a, b = own[term], pairs[term, 0], pairs[term, 1]
            if w != 0.0 and term + 1 < n_terms and own[term + 1] != 0.0:  # Two for one store.
                v, c, d = own[term + 1], pairs[term + 1, 0], pairs[term + 1, 1]
                for i in range(count):
                    first = sums[neuron, i] + w * (values[a, i] * values[b, i])
                    sums[neuron, i] = first + v * (values[c, i] * values[d, i])
                term += 1
            elif w != 0.0:
                for i in range(count):
                    sums[neuron, i] += w * (values[a, i] * values[b, i])
            term += 1


@kernel
def _fill_term_values(
    matrix: np.ndarray, rows: np.ndarray, terms: np.ndarray, out: np.ndarray
) -> None:
    columns, factors, pairs = _plan(terms, np.zeros(matrix.shape[1], np.int64))
    cells, values = np.empty((matrix.shape[1], STRIP_ROWS)), np.empty((len(factors), STRIP_ROWS))
    for start in range(0, len(rows), STRIP_ROWS):
        count = min(STRIP_ROWS, len(rows) - start)
        _fill_strip(matrix, rows[start : start + count], columns, factors, cells, values)
        for term in range(len(terms)):
            a, b = pairs[term, 0], pairs[term, 1]
            for i in range(count):
                out[term, np.uint64(start + i)] = values[a, i] * values[b, i]


@kernel
def double_term_values(matrix: np.ndarray, rows: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The value of each term on each of `rows`, with shape `(terms, rows)`."""
    out = np.empty((len(terms), len(rows)))
    _fill_term_values(matrix, rows, terms, out)
    return out


@kernel
def single_term_values(matrix: np.ndarray, rows: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The same, rounded to single precision for training."""
    out = np.empty((len(terms), len(rows)), np.float32)
    _fill_term_values(matrix, rows, terms, out)
    return out


@kernel
def add_layer_scores(
    matrix: np.ndarray, rows: np.ndarray, terms: np.ndarray, weights: np.ndarray, scores: np.ndarray
) -> None:
    """Add one node's weighted terms to `scores[row, neuron]`; `weights` is flat, by neuron."""
    columns, factors, pairs = _plan(terms, np.zeros(matrix.shape[1], np.int64))
    cells, values = np.empty((matrix.shape[1], STRIP_ROWS)), np.empty((len(factors), STRIP_ROWS))
    sums = np.empty((scores.shape[1], STRIP_ROWS))
    for start in range(0, len(rows), STRIP_ROWS):
        count = min(STRIP_ROWS, len(rows) - start)
        _fill_strip(matrix, rows[start : start + count], columns, factors, cells, values)
        for i in range(count):
            for neuron in range(len(sums)):
                sums[neuron, i] = scores[start + i, neuron]
        _add_weighted_terms(pairs, weights, values, count, sums)
        for i in range(count):
            for neuron in range(len(sums)):
                scores[start + i, neuron] = sums[neuron, i]


@kernel
def descend_by_row(
    matrix: np.ndarray,
    nodes: np.ndarray,
    neurons: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    cumulative: bool,
    scores: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Walk each row to its last neuron, `ends[row]`: best for few rows or few terms a node.

    A cumulative network also adds to `scores[row, class]`, which must start at zero.
    """
    sums = np.empty(scores.shape[1])
    for row in range(len(matrix)):
        index = 0
        while index >= 0:
            node = nodes[index]
            first, n_neurons, n_terms = node["first_neuron"], node["n_neurons"], node["n_terms"]
            for place in range(n_neurons):
                neuron = neurons[first + place]
                sums[place] = (scores[row, neuron["label"]] if cumulative else 0.0) + neuron["bias"]
            for term in range(n_terms):
                left, right = (
                    terms[node["first_term"] + term, 0],
                    terms[node["first_term"] + term, 1],
                )
                value = _factor_value(left, matrix[row, left["column"]])
                value *= _factor_value(right, matrix[row, right["column"]])
                for place in range(n_neurons):
                    weight = weights[node["first_weight"] + place * n_terms + term]
                    if weight != 0.0:
                        sums[place] += weight * value
            top, top_score = first, -np.inf
            for place in range(n_neurons):
                neuron = neurons[first + place]
                if cumulative:
                    scores[row, neuron["label"]] = sums[place]
                if sums[place] + neuron["lean"] > top_score:
                    top, top_score = first + place, sums[place] + neuron["lean"]
            ends[row] = top
            index = neurons[top]["consultant"]


@kernel
def descend_by_block(
    matrix: np.ndarray,
    nodes: np.ndarray,
    neurons: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    cumulative: bool,
    scores: np.ndarray,
    ends: np.ndarray,
) -> None:
    """The same result as `descend_by_row`, faster for many rows and many terms a node."""
    n_columns, n_classes = matrix.shape[1], scores.shape[1]
    cells, values = np.empty((n_columns, STRIP_ROWS)), np.empty((1, STRIP_ROWS))
    sums, latest = np.empty((n_classes, STRIP_ROWS)), np.zeros(n_columns, np.int64)
    order, moved = np.empty(BLOCK_ROWS, np.int64), np.empty(BLOCK_ROWS, np.int64)
    cursors = np.empty(n_classes, np.int64)
    pending = np.empty((BLOCK_ROWS, 3), np.int64)  # Node, and its span of `order`.
    for block in range(0, len(matrix), BLOCK_ROWS):
        size = min(BLOCK_ROWS, len(matrix) - block)
        for i in range(size):
            order[i] = block + i
        pending[0, 0], pending[0, 1], pending[0, 2] = 0, 0, size
        n_pending = 1
        while n_pending:
            n_pending -= 1
            node = nodes[pending[n_pending, 0]]
            begin, end = pending[n_pending, 1], pending[n_pending, 2]
            first, n_neurons = node["first_neuron"], node["n_neurons"]
            own_terms = terms[node["first_term"] : node["first_term"] + node["n_terms"]]
            own_weights = weights[node["first_weight"] :][: n_neurons * node["n_terms"]]
            columns, factors, pairs = _plan(own_terms, latest)
            if len(factors) > len(values):
                values = np.empty((len(factors), STRIP_ROWS))
            for place in range(n_neurons):
                cursors[place] = 0
            for start in range(begin, end, STRIP_ROWS):
                rows = order[start : min(start + STRIP_ROWS, end)]
                _fill_strip(matrix, rows, columns, factors, cells, values)
                for place in range(n_neurons):
                    label, bias = neurons[first + place]["label"], neurons[first + place]["bias"]
                    for i in range(len(rows)):
                        sums[place, i] = (scores[rows[i], label] if cumulative else 0.0) + bias
                _add_weighted_terms(pairs, own_weights, values, len(rows), sums)
                for i in range(len(rows)):
                    top, top_score = 0, -np.inf
                    for place in range(n_neurons):
                        neuron = neurons[first + place]
                        if cumulative:
                            scores[rows[i], neuron["label"]] = sums[place, i]
                        score = sums[place, i] + neuron["lean"]
                        top = place if score > top_score else top
                        top_score = score if score > top_score else top_score
                    ends[rows[i]] = first + top
                    cursors[top] += 1
            n_waiting, start = n_pending, begin
            for place in range(n_neurons):
                count, consultant = cursors[place], neurons[first + place]["consultant"]
                cursors[place] = start
                if count and consultant >= 0:
                    pending[n_pending, 0], pending[n_pending, 1] = consultant, start
                    pending[n_pending, 2] = start + count
                    n_pending += 1
                start += count
            if n_pending > n_waiting:
                for i in range(begin, end):
                    place = ends[order[i]] - first
                    moved[cursors[place]] = order[i]
                    cursors[place] += 1
                for i in range(begin, end):
                    order[i] = moved[i]


@kernel
def softmax_in_place(scores: np.ndarray, floor: float) -> None:
    """Turn each row of scores into probabilities, of which the share `floor` is spread evenly."""
    kept, even = 1 - floor, floor / scores.shape[1]
    for row in range(len(scores)):
        top, total = -np.inf, 0.0
        for label in range(scores.shape[1]):
            top = max(top, scores[row, label])
        for label in range(scores.shape[1]):
            below = scores[row, label] - top
            scores[row, label] = 1.0 if below == 0.0 else np.exp(below)
            total += scores[row, label]
        for label in range(scores.shape[1]):
            scores[row, label] = scores[row, label] / total * kept + even
