"""Histograms of the loss's derivatives, the tests that they suggest, and each branch's amount."""

import numpy as np

from upstartnet.compiling import kernel, training_kernel
from upstartnet.training.lanes import add_lanes
from upstartnet.training.splits.bins import NO_TEST

_CURVATURE_SHARE = 0.2  # So that a row that is fitted exactly may still be drawn.
_LONGEST_STEP = 8.0  # Under a log link, a Newton step towards a wild target overshoots.


@training_kernel
def draw_rows(
    gradient: np.ndarray,
    curvature: np.ndarray,
    draws: np.ndarray,
    count: float,
    outputs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` rows, the badly fitted more often, and lanes of their derivatives.

    The lanes are a 1, then each gradient and its curvature, divided by the row's chance.
    """
    sizes, bends = np.zeros(len(gradient), np.float32), np.zeros(len(gradient), np.float32)
    for k in range(gradient.shape[1]):
        for row in range(len(gradient)):
            sizes[row] += gradient[row, k] * gradient[row, k]
            bends[row] += curvature[row, k]
    sizes = np.sqrt(sizes + bends * np.float32(_CURVATURE_SHARE * sizes.sum() / bends.sum()))
    sizes *= np.float32(count / sizes.sum())
    rows, n_drawn = np.empty(len(sizes) + 1, np.int64), 0
    for row in range(len(sizes)):
        rows[n_drawn] = row
        n_drawn += draws[row] < sizes[row]
    lanes = np.zeros(
        (n_drawn, 4 if len(outputs) < 2 else 8 if len(outputs) < 4 else 16), np.float32
    )
    for i in range(n_drawn):
        scale = np.float32(1.0) / min(sizes[rows[i]], np.float32(1.0))
        lanes[i, 0] = 1
        for k in range(len(outputs)):
            lanes[i, 2 * k + 2] = scale * curvature[rows[i], outputs[k]]
            lanes[i, 2 * k + 1] = scale * gradient[rows[i], outputs[k]]
    return rows[:n_drawn], lanes


@kernel
def gather_slots(
    bins: np.ndarray, rows: np.ndarray, places: np.ndarray, merged: np.ndarray
) -> np.ndarray:
    """Some rows and places of `bins`, each as its slot in that place's line of `merged`."""
    slots = np.empty((len(rows), len(places)), np.uint8)
    for first in range(0, len(rows), 256):  # So few rows stay in the cache for every place.
        some, strip = rows[first : first + 256], slots[first:]
        for j in range(len(places)):
            for i in range(len(some)):
                strip[i, j] = merged[j, bins[places[j], np.uint64(some[i])]]
    return slots


@kernel
def fill_histogram(
    slots: np.ndarray, firsts: np.ndarray, lanes: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    """Sum the lanes of `rows` by slot. Each place's slots begin at its line `firsts` of `sums`."""
    width, one = lanes.shape[1], np.float32(1)
    sums.ravel()[:] = 0
    for row in rows:
        for j in range(slots.shape[1]):
            slot = firsts[j] + slots[row, j]
            if width == 4:
                add_lanes(sums, 4 * slot, lanes, 4 * row, one, 4)
            elif width == 8:
                add_lanes(sums, 8 * slot, lanes, 8 * row, one, 8)
            else:
                add_lanes(sums, 16 * slot, lanes, 16 * row, one, 16)


@training_kernel
def _gain(left: np.ndarray, total: np.ndarray, sign: int) -> float:
    """Twice the fall in loss if `left` and the rest each take a step; 0 if against `sign`."""
    gain = rise = 0.0
    for k in range(len(left) // 2):
        g, h = left[2 * k + 1], max(left[2 * k + 2], 0.0)
        other_g, other_h = total[2 * k + 1] - g, max(total[2 * k + 2] - h, 0.0)
        step, other_step = -g / (h + 1), -other_g / (other_h + 1)
        gain, rise = gain - g * step - other_g * other_step, other_step - step
    return gain if sign * rise >= 0 else 0.0


@training_kernel
def _best_test(
    sums: np.ndarray, firsts: np.ndarray, kinds: np.ndarray, tried: np.ndarray, split: np.void
) -> None:
    total, left = np.zeros(sums.shape[1] - 1), np.empty(sums.shape[1] - 1)
    for slot in range(firsts[1]):
        for lane in range(len(total)):
            total[lane] += sums[slot, lane]
    best = _gain(total, total, 0) * 1.0001 + 1e-6
    for j in range(len(tried)):
        first, are_levels, has_gaps = firsts[j], kinds[j, 0], sums[firsts[j], 0] > 0
        for gaps_pass in range(0 if not tried[j] else 2 if has_gaps and not are_levels else 1):
            for lane in range(len(left)):
                left[lane] = 0.0
            for slot in range(gaps_pass, firsts[j + 1] - first - 1):
                at = np.uint64(first + slot)
                if sums[at, 0] == 0:
                    continue
                for lane in range(len(left)):
                    left[lane] = sums[at, lane] + (0.0 if are_levels else left[lane])
                sign = kinds[j, 1] if slot else 0  # Gaps are outside the order.
                gain = _gain(left, total, sign)
                if gain > best and left[0] < total[0]:
                    best, split["place"], split["cut"], split["sign"] = gain, j, slot, sign
                    # A gap first met in prediction joins the larger side.
                    split["gap"] = gaps_pass if has_gaps else int(2 * left[0] < total[0])


@training_kernel
def divide_nodes(
    slots: np.ndarray,
    firsts: np.ndarray,
    lanes: np.ndarray,
    rows: np.ndarray,
    histograms: np.ndarray,
    kinds: np.ndarray,
    spans: np.ndarray,
    draws: np.ndarray,
    share: float,
    fewest: float,
    first: int,
    splits: np.ndarray,
    branches: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """Give some `nodes` of a level their best tests, and part their spans of `rows` in place.

    A node tries the places whose `draws` are under `share`, or else the lowest that is finite.
    A span is a beginning, an end and a histogram. The smaller of a node's `branches` is summed in a
    new one, and the larger is what remains of the node's own. `kinds` says of each place whether it
    has levels, and its sign.
    """
    spare = np.empty(len(rows), rows.dtype)
    for node in nodes:
        (begin, end, whole), split, limit = spans[node], splits[node], 1.0
        for draw in draws[node]:
            limit = min(limit, max(draw, share))
        _best_test(histograms[whole], firsts, kinds, draws[node] <= limit, split)
        if split["place"] == NO_TEST:
            continue
        place, low, span = np.uint64(split["place"]), split["cut"], 0
        if low and not kinds[place, 0]:
            low, span = low + 1, 254 - low + split["gap"]  # A byte wraps around to the gaps' slot.
        middle, n_passing = np.uint64(begin), np.uint64(0)
        for i in range(np.uint64(begin), np.uint64(end)):
            row = rows[middle] = spare[n_passing] = rows[i]
            passes = np.uint64(np.uint8(slots[row, place] - low) <= span)
            middle, n_passing = middle + np.uint64(1) - passes, n_passing + passes
        for i in range(n_passing):
            rows[middle + i] = spare[i]
        sides, small = branches[2 * node :], int(2 * n_passing < end - begin)
        sides[0, 0], sides[0, 1], sides[1, 0], sides[1, 1] = begin, middle, middle, end
        sides[small, 2], sides[1 - small, 2] = first + node + 1, whole
        if sides[1 - small, 1] - sides[1 - small, 0] > fewest:
            part, rest = histograms[sides[small, 2]], histograms[whole].ravel()
            fill_histogram(slots, firsts, lanes, rows[sides[small, 0] : sides[small, 1]], part)
            flat = part.ravel()
            for i in range(len(flat)):
                rest[i] -= flat[i]


@kernel
def fit_amounts(
    ends: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    weights: np.ndarray,
    callers: np.ndarray,
    signs: np.ndarray,
    penalty: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each branch's Newton step, and the weight of its rows.

    Below a test with a sign, the two sides stay on their own side of a value between them.
    """
    n_branches, n_outputs = 2 * len(callers), gradient.shape[1]
    # The last place, where the root's caller points, stands for all rows.
    g, h = np.zeros((n_branches + 1, n_outputs)), np.zeros((n_branches + 1, n_outputs))
    rows, amounts = np.zeros(n_branches + 1), np.zeros((n_branches + 1, n_outputs))
    for row in range(len(ends)):
        rows[ends[row]] += weights[row]
        for k in range(n_outputs):
            g[ends[row], k] += gradient[row, k]
            h[ends[row], k] += curvature[row, k]
    for branch in range(n_branches - 1, -1, -1):
        above = callers[branch // 2]
        rows[above] += rows[branch]
        for k in range(n_outputs):
            g[above, k] += g[branch, k]
            h[above, k] += h[branch, k]
    low, high = np.full(n_branches + 1, -_LONGEST_STEP), np.full(n_branches + 1, _LONGEST_STEP)
    for node in range(len(callers)):
        above = callers[node]
        for branch in range(2 * node, 2 * node + 2):
            low[branch], high[branch] = low[above], high[above]
            for k in range(n_outputs):
                step = -g[branch, k] / (h[branch, k] + penalty)
                amounts[branch, k] = min(max(step, low[above]), high[above])
        if signs[node]:
            lesser, greater = 2 * node + (signs[node] < 0), 2 * node + (signs[node] > 0)
            middle = high[lesser] = low[greater] = (amounts[lesser, 0] + amounts[greater, 0]) / 2
            amounts[lesser, 0] = min(amounts[lesser, 0], middle)
            amounts[greater, 0] = max(amounts[greater, 0], middle)
    return amounts[:-1], rows[:-1]


@kernel
def add_amounts(scores: np.ndarray, amounts: np.ndarray, ends: np.ndarray) -> None:
    for row in range(len(ends)):
        for k in range(scores.shape[1]):
            scores[row, k] += amounts[ends[row], k]
