"""Growing a network of one-test nodes on binned columns."""

import numpy as np

from upstartnet.compiling import kernel

# The columns of the table of nodes. A row passes a node's test if its bin is above `CUT`, or
# equals it in a categorical column. A gap passes if `GAP` is 1.
BEGIN, MIDDLE, END, DEPTH, COLUMN, CUT, GAP, LABEL, CHILD = 0, 1, 2, 3, 4, 5, 6, 7, 9
N_FIELDS = 11  # LABEL and CHILD take two columns each: for rows that fail, and that pass.
GAP_BIN = 0
_NO_GAIN = -1.0


@kernel
def fill_bins(
    matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, edges: np.ndarray, bins: np.ndarray
) -> None:
    """`bins[column, row]` is 1 + the number of `edges` below the cell, or 0 for a gap.

    Each row of `edges` is 255 ascending values, padded with infinity, or NaN for level codes.
    """
    for i in range(len(rows)):
        for place in range(len(columns)):
            x = matrix[rows[i], columns[place]]
            if np.isnan(x):
                bins[place, i] = GAP_BIN
            elif np.isnan(edges[place, 0]):
                bins[place, i] = 1 + int(x)
            else:
                below, step = 0, 128
                while step:
                    below += step if x > edges[place, below + step - 1] else 0
                    step >>= 1
                bins[place, i] = 1 + below


@kernel
def _random_below(state: np.ndarray, bound: int) -> np.int64:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(33)) % bound


@kernel
def _move_bin(
    first: int,
    links: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    sign: float,
    totals: np.ndarray,
    left: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Move one bin's rows to the left (or back), updating the sums that give the Gini score."""
    weight_sum, squares, cross, n_rows = sums[0], sums[1], sums[2], sums[3]
    while first >= 0:
        label, weight = labels[first], sign * weights[first]
        squares += weight * (2 * left[label] + weight)
        cross += weight * totals[label]
        left[label] += weight
        weight_sum += weight
        n_rows += sign
        first = links[first]
    sums[0], sums[1], sums[2], sums[3] = weight_sum, squares, cross, n_rows


@kernel
def _purity(
    sums: np.ndarray, total: float, total_squares: float, n_rows: int, fewest: int
) -> float:
    rest = total - sums[0]
    if sums[3] < fewest or n_rows - sums[3] < fewest or min(rest, sums[0]) <= 1e-9 * total:
        return _NO_GAIN
    return sums[1] / sums[0] + (total_squares - 2 * sums[2] + sums[1]) / rest


@kernel
def _best_test(
    bins: np.ndarray,
    is_categorical: bool,
    labels: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    fewest: int,
    state: np.ndarray,
    heads: np.ndarray,
    links: np.ndarray,
) -> tuple[float, int, int]:
    """The purity, cut and gap side (-1 if there are no gaps) of one column's best test.

    With a non-zero random `state`, only one cut, drawn at random, is tried.
    `heads` is all -1 before and after.
    """
    n_rows, lowest, highest = len(bins), len(heads), 0
    for i in range(n_rows):  # Chain each bin's rows, which sorts them in one pass.
        links[i], heads[bins[i]] = heads[bins[i]], i
        lowest = min(lowest, bins[i]) if bins[i] != GAP_BIN else lowest
        highest = max(highest, bins[i])
    total, total_squares = 0.0, 0.0
    for weight in totals:
        total += weight
        total_squares += weight * weight
    has_gaps, only = heads[GAP_BIN] >= 0, -1
    if state[0] and is_categorical:
        only = bins[_random_below(state, n_rows)]
    elif state[0] and highest > lowest:
        only = lowest + int(_random_below(state, highest - lowest))
    left, sums = np.zeros(len(totals)), np.zeros(4)
    best, best_cut, best_gap = _NO_GAIN, 0, -1
    for gap in range(2 if has_gaps and not is_categorical else 1):
        if has_gaps and gap == 0:  # First the test "is missing", then gaps with the low values.
            _move_bin(heads[GAP_BIN], links, labels, weights, 1.0, totals, left, sums)
            best, best_gap = _purity(sums, total, total_squares, n_rows, fewest), 1
        if is_categorical or gap == 1:
            left[:], sums[:] = 0.0, 0.0
        for cut in range(lowest, highest + 1 if is_categorical else highest):
            if heads[cut] < 0 and cut != only:
                continue
            _move_bin(heads[cut], links, labels, weights, 1.0, totals, left, sums)
            if only < 0 or cut == only:
                purity = _purity(sums, total, total_squares, n_rows, fewest)
                if purity > max(best * (1 + 1e-12), 0.0):
                    best, best_cut, best_gap = purity, cut, gap if has_gaps else -1
            if is_categorical:
                _move_bin(heads[cut], links, labels, weights, -1.0, totals, left, sums)
    if best_cut and not is_categorical and only < 0:  # Cut in the middle of an empty stretch.
        above = best_cut + 1
        while heads[above] < 0:
            above += 1
        best_cut = (best_cut + above - 1) // 2
    for i in range(n_rows):
        heads[bins[i]] = -1
    return best, best_cut, best_gap


@kernel
def _name_sides(counts: np.ndarray, node: np.ndarray) -> None:
    """Give the two sides different classes: the heaviest, and the next where it is richer."""
    first = second = 0
    heaviest = next_heaviest = -1.0
    for label in range(counts.shape[1]):
        weight = counts[0, label] + counts[1, label]
        if weight > heaviest:
            first, second, heaviest, next_heaviest = label, first, weight, heaviest
        elif weight > next_heaviest:
            second, next_heaviest = label, weight
    node[LABEL], node[LABEL + 1] = np.argmax(counts[0]), np.argmax(counts[1])
    if node[LABEL] == node[LABEL + 1]:
        richer = int(counts[1, second] * counts[0, first] > counts[0, second] * counts[1, first])
        node[LABEL + richer], node[LABEL + 1 - richer] = second, first


@kernel
def grow_tests(
    bins: np.ndarray,
    is_categorical: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    limits: tuple[int, float, int, int],
    state: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    progress: np.ndarray,
) -> None:
    """Train waiting nodes, for a bounded time so that Ctrl-C is heard.

    `progress` holds the next node to train and the number made; `order` is partitioned in place.
    A node that finds no test keeps `COLUMN` -1.
    """
    max_depth, min_errors, fewest, n_tried = limits
    heads, links = np.full(1 << 16, -1, np.int32), np.empty(len(order), np.int32)
    own_bins, own_labels = np.empty(len(order), np.uint16), np.empty(len(order), np.int64)
    own_weights, passing = np.empty(len(order)), np.empty(len(order), np.int64)
    columns, counts = np.arange(len(bins)), np.zeros((2, n_classes))
    work = 0
    while progress[0] < progress[1] and work < 20_000_000:
        node = nodes[progress[0]]
        progress[0] += 1
        rows = order[node[BEGIN] : node[END]]
        n_rows, totals = len(rows), np.zeros(n_classes)
        for i in range(n_rows):
            own_labels[i], own_weights[i] = labels[rows[i]], weights[rows[i]]
            totals[own_labels[i]] += own_weights[i]
        best, n_usable = _NO_GAIN, 0
        for place in range(len(columns)):
            if state[0]:
                other = place + _random_below(state, len(columns) - place)
                columns[place], columns[other] = columns[other], columns[place]
            column = columns[place]
            for i in range(n_rows):
                own_bins[i] = bins[column, rows[i]]
            purity, cut, gap = _best_test(
                own_bins[:n_rows], is_categorical[column], own_labels, own_weights, totals,
                fewest, state, heads, links,
            )  # fmt: skip
            work += n_rows + 100
            if purity > max(best * (1 + 1e-12), 0.0):
                best, node[COLUMN], node[CUT], node[GAP] = purity, column, cut, gap
            n_usable += purity > 0
            if n_usable == n_tried:
                break
        if node[COLUMN] < 0:
            continue
        counts[:] = 0.0
        n_failing, column, cut = 0, node[COLUMN], node[CUT]
        for i in range(n_rows):
            cell = bins[column, rows[i]]
            if cell == GAP_BIN:
                passes = node[GAP] == 1
            else:
                passes = cell == cut if is_categorical[column] or cut == GAP_BIN else cell > cut
            counts[int(passes), own_labels[i]] += own_weights[i]
            if passes:
                passing[i - n_failing] = rows[i]
            else:
                rows[n_failing] = rows[i]
                n_failing += 1
        for i in range(n_failing, n_rows):
            rows[i] = passing[i - n_failing]
        if node[GAP] < 0:  # A gap first seen in prediction follows the larger side.
            node[GAP] = 2 * n_failing < n_rows and not is_categorical[column]
        _name_sides(counts, node)
        node[MIDDLE] = node[BEGIN] + n_failing
        for side in range(2):
            begin, end = node[BEGIN + side], node[MIDDLE + side]
            errors = counts[side].sum() - counts[side].max()
            if node[DEPTH] < max_depth and errors > min_errors and end - begin >= 2 * fewest:
                child = nodes[progress[1]]
                child[BEGIN], child[END], child[DEPTH] = begin, end, node[DEPTH] + 1
                node[CHILD + side] = progress[1]
                progress[1] += 1
