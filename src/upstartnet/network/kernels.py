"""Scoring rows with a flat record. Nothing here checks bounds: `checks.py` does that first.

Every score is summed in one order: what it inherits, plus the bias, then each non-zero weight
times its term, first term first, then each table. So a row gets the same bits alone and in a batch.
"""

import numpy as np

from upstartnet.compiling import kernel
from upstartnet.network.lookups import Lookups
from upstartnet.network.tables import CELL, DIFFERENCE, HOUR, RATIO, WEEKDAY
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
def _derived(source: int, x: float, other: float) -> float:
    """A `Quantity` that is not a plain cell."""
    if source == DIFFERENCE:
        return x - other
    if source == RATIO:
        return np.nan if other == 0.0 else x / other
    if x != x:
        return x
    seconds = np.int64(np.floor(min(max(x, -(2.0**53)), 2.0**53)))
    if source == HOUR:
        return float(seconds // 3600 % 24)
    if source == WEEKDAY:
        return float((seconds // 86_400 + 3) % 7)
    day = (seconds // 86_400 + 719_468) % 146_097  # Of a 400-year cycle that starts on 1 March.
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    return float(((5 * day + 2) // 153 + 2) % 12 + 1)


@kernel
def locate(
    cells: np.ndarray,
    knots: np.ndarray,
    exact: np.ndarray,
    by_code: bool,
    slots: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """`Axis.locate`, into `slots` and `fractions`; `by_code` if `exact` is 0, 1, 2 and so on."""
    count, n_knots, n_exact = len(cells), len(knots), len(exact)
    for i in range(count):
        slots[i], fractions[i] = 0, 0.0
    if n_knots > 1:
        for knot in knots:  # In vector lanes, counting beats searching.
            for i in range(count):
                slots[i] += cells[i] > knot
        for i in range(count):
            above = np.uint64(min(slots[i], n_knots - 1))
            below = np.uint64(max(slots[i] - 1, 0))
            fraction = (cells[i] - knots[below]) / (knots[above] - knots[below])
            slots[i], fractions[i] = below, 0.0 if above == below else fraction
    for i in range(count if n_exact else 0):
        x, place = cells[i], 0
        if by_code:
            place = int(x) if 0 <= x < n_exact else 0
        else:
            size = n_exact
            while size > 1:
                half = size >> 1
                place += half if exact[np.uint64(place + half)] <= x else 0
                size -= half
        found = exact[np.uint64(place)] == x
        slots[i], fractions[i] = (
            n_knots + place if found else slots[i],
            0.0 if found else fractions[i],
        )
    for i in range(count):
        slots[i] = n_knots + n_exact if cells[i] != cells[i] else slots[i]


@kernel
def _add_tables(
    matrix: np.ndarray,
    rows: np.ndarray,
    node: int,
    lookups: Lookups,
    slots: np.ndarray,
    fractions: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add a node's tables for a strip. The last row of `fractions` is scratch."""
    spans, axes, planes, points, values = lookups
    count, cells = len(rows), fractions[-1, : len(rows)]
    for place in range(spans[node + 1, 0] - spans[node, 0]):
        axis = axes[spans[node, 0] + place]
        column, source = np.uint64(axis["column"]), axis["source"]
        for i in range(count):
            cells[i] = matrix[np.uint64(rows[i]), column]
        for i in range(count if source != CELL else 0):
            cells[i] = _derived(source, cells[i], matrix[rows[i], axis["other"]])
        start, middle = axis["first_point"], axis["first_point"] + axis["n_knots"]
        knots, exact = points[start:middle], points[middle : middle + axis["n_exact"]]
        locate(cells, knots, exact, axis["by_code"] > 0, slots[place], fractions[place])
    one = np.uint64(1)
    for place in range(spans[node, 1], spans[node + 1, 1]):
        plane = planes[place]
        a, b, neuron = plane["first"], plane["second"], plane["neuron"]
        start, stride = plane["first_value"], plane["stride"]
        if b < 0:
            for i in range(count):
                at = np.uint64(start + slots[a, i])
                sums[neuron, i] += values[at] + fractions[a, i] * (values[at + one] - values[at])
            continue
        for i in range(count):
            at = np.uint64(start + slots[a, i] * stride + slots[b, i])
            low = values[at] + fractions[b, i] * (values[at + one] - values[at])
            at += np.uint64(stride)
            high = values[at] + fractions[b, i] * (values[at + one] - values[at])
            sums[neuron, i] += low + fractions[a, i] * (high - low)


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
def descend_by_row(
    matrix: np.ndarray,
    nodes: np.ndarray,
    neurons: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    ends: np.ndarray,
) -> None:
    """Walk each row to its last neuron in a network that is not cumulative and has no tables."""
    sums = np.empty(n_classes)
    for row in range(len(matrix)):
        index = 0
        while index >= 0:
            node = nodes[index]
            first, n_neurons, n_terms = node["first_neuron"], node["n_neurons"], node["n_terms"]
            for place in range(n_neurons):
                sums[place] = 0.0 + neurons[first + place]["bias"]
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
                if sums[place] + neuron["lean"] > top_score:
                    top, top_score = first + place, sums[place] + neuron["lean"]
            ends[row] = top
            index = neurons[top]["consultant"]


@kernel
def descend_by_block(
    matrix: np.ndarray,
    chosen: np.ndarray,
    nodes: np.ndarray,
    neurons: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    tests: np.ndarray,
    lookups: Lookups,
    cumulative: bool,
    scores: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Walk row `chosen[i]` to its last neuron, `ends[i]`, a node at a time.

    A cumulative network adds to `scores[i, class]`.
    """
    strip = min(STRIP_ROWS, len(chosen))
    slots, fractions = np.empty((0, strip), np.int64), np.empty((1, strip))
    picked = np.empty(strip, np.int64)
    n_columns, n_classes = matrix.shape[1], scores.shape[1]
    cells, values = np.empty((n_columns, strip)), np.empty((1, strip))
    sums, latest = np.empty((n_classes, strip)), np.zeros(n_columns, np.int64)
    order, moved = np.empty(BLOCK_ROWS, np.int64), np.empty(BLOCK_ROWS, np.int64)
    cursors = np.empty(n_classes, np.int64)
    pending = np.empty(
        (min(BLOCK_ROWS, len(chosen)), 3), np.int64
    )  # Node, and its span of `order`.
    for block in range(0, len(chosen), BLOCK_ROWS):
        size = min(BLOCK_ROWS, len(chosen) - block)
        for i in range(size):
            order[i] = block + i
        pending[0, 0], pending[0, 1], pending[0, 2] = 0, 0, size
        n_pending = 1
        while n_pending:
            n_pending -= 1
            index = pending[n_pending, 0]
            node = nodes[index]
            begin, end = pending[n_pending, 1], pending[n_pending, 2]
            first, n_neurons = node["first_neuron"], node["n_neurons"]
            own_terms = terms[node["first_term"] : node["first_term"] + node["n_terms"]]
            own_weights = weights[node["first_weight"] :][: n_neurons * node["n_terms"]]
            columns, factors, pairs = _plan(own_terms, latest)
            if len(factors) > len(values):
                values = np.empty((len(factors), strip))
            n_axes = lookups.spans[index + 1, 0] - lookups.spans[index, 0]
            if n_axes > len(slots):
                slots, fractions = (
                    np.empty((n_axes, strip), np.int64),
                    np.empty((n_axes + 1, strip)),
                )
            has_test = len(tests) > 0 and tests[index]["kind"] != ONE
            for place in range(n_neurons):
                cursors[place] = 0
            for start in range(begin, end, STRIP_ROWS):
                rows = order[start : min(start + STRIP_ROWS, end)]
                for i in range(len(rows)):
                    picked[i] = chosen[rows[i]]
                _fill_strip(matrix, picked[: len(rows)], columns, factors, cells, values)
                for place in range(n_neurons):
                    label, bias = neurons[first + place]["label"], neurons[first + place]["bias"]
                    for i in range(len(rows)):
                        sums[place, i] = (scores[rows[i], label] if cumulative else 0.0) + bias
                _add_weighted_terms(pairs, own_weights, values, len(rows), sums)
                _add_tables(matrix, picked[: len(rows)], index, lookups, slots, fractions, sums)
                for i in range(len(rows)):
                    top, top_score = 0, -np.inf
                    for place in range(n_neurons):
                        neuron = neurons[first + place]
                        if cumulative:
                            scores[rows[i], neuron["label"]] = sums[place, i]
                        score = sums[place, i] + neuron["lean"]
                        top = place if score > top_score else top
                        top_score = score if score > top_score else top_score
                    if has_test:
                        test = tests[index]
                        top = int(_factor_value(test, matrix[picked[i], test["column"]]) > 0.5)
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
