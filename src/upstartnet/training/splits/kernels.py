"""Finding the purest test of binned columns, for each node of a level."""

import numpy as np

from upstartnet.compiling import kernel
from upstartnet.model.binning import GAP_BIN
from upstartnet.training.splits.bins import NO_TEST

_NO_GAIN = -1.0


@kernel
def _random_below(state: np.ndarray, bound: int) -> np.int64:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(33)) % bound


@kernel
def _clear(one: np.ndarray, other: np.ndarray) -> None:
    for place in range(len(one)):
        one[place] = 0.0
    for place in range(len(other)):
        other[place] = 0.0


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
    left: np.ndarray,
    sums: np.ndarray,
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
    _clear(left, sums)
    best, best_cut, best_gap = _NO_GAIN, 0, -1
    for gap in range(2 if has_gaps and not is_categorical else 1):
        if has_gaps and gap == 0:  # First the test "is missing", then gaps with the low values.
            _move_bin(heads[GAP_BIN], links, labels, weights, 1.0, totals, left, sums)
            best, best_gap = _purity(sums, total, total_squares, n_rows, fewest), 1
        if is_categorical or gap == 1:
            _clear(left, sums)
        # A node may hold few of very many levels, so they are met through its rows.
        for step in range(n_rows if is_categorical else highest - lowest):
            cut = int(bins[step]) if is_categorical else lowest + step
            if is_categorical and (heads[cut] != step or cut == GAP_BIN or 0 <= only != cut):
                continue
            if heads[cut] < 0 and cut != only:
                continue
            _move_bin(heads[cut], links, labels, weights, 1.0, totals, left, sums)
            if only < 0 or cut == only:
                purity = _purity(sums, total, total_squares, n_rows, fewest)
                lead = -1e-12 if is_categorical and cut < best_cut else 1e-12  # Lowest in a tie.
                if purity > max(best * (1 + lead), 0.0):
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


def room_for(n_rows: int, n_columns: int, n_classes: int) -> tuple[np.ndarray, ...]:
    """Each row's side and its weight if outvoted there, then the search's scratch."""
    # A kernel that allocated these would take a second longer to compile.
    chains = np.full(1 << 16, -1, np.int32), np.empty(n_rows, np.int32), np.empty(n_rows, np.uint16)
    sums = np.zeros(n_classes), np.zeros((2, n_classes)), np.zeros(n_classes), np.zeros(4)
    return np.zeros(n_rows, np.int64), np.zeros(n_rows), *chains, np.arange(n_columns), *sums


@kernel
def find_splits(
    bins: np.ndarray,
    is_categorical: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    fewest: int,
    n_tried: int,
    state: np.ndarray,
    splits: np.ndarray,
    room: tuple[np.ndarray, ...],
) -> None:
    """Fill in each node's split, and the first two arrays of `room_for`."""
    sides, errors, heads, links, node_bins, places, totals, counts, left, sums = room
    for node in range(len(splits)):
        split, begin, end = splits[node], bounds[node], bounds[node + 1]
        node_rows = rows[begin:end]
        node_labels = labels[begin:end]
        node_weights = weights[begin:end]
        n_rows, is_mixed, split["place"] = end - begin, False, NO_TEST
        _clear(totals, sums)
        for i in range(n_rows):
            totals[node_labels[i]] += node_weights[i]
            is_mixed |= node_labels[i] != node_labels[0]
        best, n_usable = _NO_GAIN, 0
        for turn in range(len(places) if is_mixed and n_rows >= 2 * fewest else 0):
            if state[0]:
                other = turn + _random_below(state, len(places) - turn)
                places[turn], places[other] = places[other], places[turn]
            place = places[turn]
            for i in range(n_rows):
                node_bins[i] = bins[place, node_rows[i]]
            purity, cut, gap = _best_test(
                node_bins[:n_rows], is_categorical[place], node_labels, node_weights, totals,
                fewest, state, heads, links, left, sums,
            )  # fmt: skip
            if purity > max(best * (1 + 1e-12), 0.0):
                best, split["place"], split["cut"], split["gap"] = purity, place, cut, gap
            n_usable += purity > 0
            if n_usable == n_tried:
                break
        if split["place"] == NO_TEST:
            continue
        _clear(counts[0], counts[1])
        n_passing, place, cut = 0, split["place"], split["cut"]
        for i in range(begin, end):
            cell = bins[place, rows[i]]
            if cell == GAP_BIN:
                sides[i] = split["gap"] == 1
            else:
                sides[i] = cell == cut if is_categorical[place] or cut == GAP_BIN else cell > cut
            counts[sides[i], labels[i]] += weights[i]
            n_passing += sides[i]
        if split["gap"] < 0:  # A gap first seen in prediction follows the larger side.
            split["gap"] = 2 * n_passing > n_rows and not is_categorical[place]
        failing = passing = 0  # The heaviest class on each side.
        for label in range(len(totals)):
            failing = label if counts[0, label] > counts[0, failing] else failing
            passing = label if counts[1, label] > counts[1, passing] else passing
        for i in range(begin, end):
            errors[i] = weights[i] * (labels[i] != (passing if sides[i] else failing))
