"""Histograms of the loss's derivatives, the tests that they suggest, and each branch's amount."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from upstartnet.compiling import kernel, training_kernel

# A row passes if its bin at `place`, less `low`, is at most `span` in a byte that wraps around.
# `sign` is how the passing side must compare with the other, and `path` belongs to the learner.
SPLIT = np.dtype([(name, "<i8") for name in ("place", "low", "span", "sign", "path")])
NO_TEST = -1
LANES = 8
_ROWS_A_SLOT, _FEWEST_SLOTS = 16, 16  # A small node merges bins, or scanning would be all its work.
_CURVATURE_SHARE = 0.2  # So that a row that is fitted exactly may still be drawn.
_LONGEST_STEP = 8.0  # Under a log link, a Newton step towards a wild target overshoots.
# Row `width + shift` merges bins `width` at a time, but leaves the gaps' bin alone.
_MERGED = np.array(
    [
        np.append(0, 1 + (np.arange(255) + shift) // width)
        for width in (1, 2, 4, 8, 16, 32)
        for shift in range(width)
    ],
    np.uint8,
)[np.maximum(np.arange(64) - 1, 0)]


def _lanes_added(_: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """Add `count` singles by one instruction, which Numba does not find by itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), count.literal_value).as_pointer()
        arrays = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2)
        )
        total, more = (
            builder.bitcast(builder.gep(array.data, [index]), vector)
            for array, index in zip(arrays, values[1:4:2], strict=True)
        )
        added = builder.fadd(builder.load(total, align=4), builder.load(more, align=4))
        builder.store(added, total, align=4)

    return types.void(target, types.intp, source, types.intp, count), generate


_add_lanes: Any = intrinsic(prefer_literal=True)(_lanes_added)


@training_kernel
def draw_rows(
    gradient: np.ndarray, curvature: np.ndarray, draws: np.ndarray, count: float, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` rows, the badly fitted more often, and lanes of their derivatives by `free`.

    Each gradient is followed by its curvature. Both are divided by the row's chance.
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
    width = 2 if len(free) == 1 else -(-2 * len(free) // LANES) * LANES
    lanes = np.zeros((n_drawn, width), np.float32)
    for i in range(n_drawn):
        scale = np.float32(1.0) / min(sizes[rows[i]], np.float32(1.0))
        for k in range(len(free)):
            lanes[i, 2 * k] = scale * gradient[rows[i], free[k]]
            lanes[i, 2 * k + 1] = scale * curvature[rows[i], free[k]]
    return rows[:n_drawn], lanes


@kernel
def _fill(
    bins: np.ndarray, lanes: np.ndarray, rows: np.ndarray, tried: np.ndarray, sums: np.ndarray
) -> None:
    """Add rows to histograms. A line of `tried` is a place, a row of `_MERGED`, a first slot."""
    width = lanes.shape[1]
    for row in rows:
        cells = bins[row]
        if width == 2:
            for i in range(len(tried)):
                slot = tried[i, 2] + _MERGED[tried[i, 1], cells[tried[i, 0]]]
                _add_lanes(sums, 2 * slot, lanes, 2 * row, 2)
            continue
        for lane in range(0, width, LANES):
            for i in range(len(tried)):
                slot = tried[i, 2] + _MERGED[tried[i, 1], cells[tried[i, 0]]]
                _add_lanes(sums, slot * width + lane, lanes, row * width + lane, LANES)


@training_kernel
def _gain(left: np.ndarray, total: np.ndarray, sign: int) -> float:
    """Twice the fall in loss if `left` and the rest each take a step; 0 if against `sign`."""
    gain = rise = 0.0
    for lane in range(0, len(left), 2):
        g, h = left[lane], left[lane + 1]
        other_g, other_h = total[lane] - g, max(total[lane + 1] - h, 0.0)
        step, other_step = -g / (h + 1), -other_g / (other_h + 1)
        gain, rise = gain - g * step - other_g * other_step, other_step - step
    return gain if sign * rise >= 0 else 0.0


@training_kernel
def find_tests(
    bins: np.ndarray,
    lanes: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    draws: np.ndarray,
    n_free: int,
    splits: np.ndarray,
    sides: np.ndarray,
) -> None:
    """Fill in each node's best test, and its rows' sides.

    A line of `places` has a number of bins, how many of them are levels (0 for a number), and a
    sign. A node tries the places whose `draws` are under 1, which also shift its merged bins.
    """
    width, merged = lanes.shape[1], _MERGED
    sums = np.zeros((256 * len(places), width), np.float32)
    tried = np.empty((len(places) + 1, 3), np.uint32)
    total, left = np.empty(2 * n_free), np.empty(2 * n_free)
    for node in range(len(splits)):
        own, split = rows[bounds[node] : bounds[node + 1]], splits[node]
        n_tried = n_slots = 0
        for place in range(len(places)):
            if draws[node, place] < 1:
                n_bins, step = places[place, 0], 1
                while not places[place, 1] and n_bins > step * max(
                    len(own) // _ROWS_A_SLOT, _FEWEST_SLOTS
                ):
                    step *= 2
                merging = step + int(draws[node, place] * step)
                tried[n_tried, 0], tried[n_tried, 1], tried[n_tried, 2] = place, merging, n_slots
                n_tried, n_slots = n_tried + 1, n_slots + merged[merging, n_bins - 1] + 1
        tried[n_tried, 2], sums[:n_slots], total[:] = n_slots, 0.0, 0.0
        _fill(bins, lanes, own, tried[:n_tried], sums)
        for slot in range(tried[min(n_tried, 1), 2]):
            for lane in range(len(total)):
                total[lane] += sums[slot, lane]
        best, chosen, best_slot, gap = _gain(total, total, 0) * 1.0001 + 1e-6, -1, 0, 0
        for i in range(n_tried):
            first, end = int(tried[i, 2]), int(tried[i + 1, 2])
            n_levels, sign = places[tried[i, 0], 1], places[tried[i, 0], 2]
            for gaps_pass in range(2 if sums[first, 1] > 0 and not n_levels else 1):
                left[:] = 0.0
                for slot in range(first + gaps_pass, first + n_levels + 1 if n_levels else end - 1):
                    if sums[slot, 1] > 0:
                        for lane in range(len(left)):
                            left[lane] = sums[slot, lane] + (0.0 if n_levels else left[lane])
                        gain = _gain(left, total, sign if slot > first else 0)
                        if gain > best:
                            best, chosen, best_slot = gain, i, slot - first
                            is_larger = 2 * left[1] < total[1]  # For gaps first met in prediction.
                            gap = gaps_pass if sums[first, 1] > 0 else int(is_larger)
        if chosen < 0:
            split["place"] = NO_TEST
            continue
        place, low, span, sign = int(tried[chosen, 0]), best_slot, 0, 0
        if best_slot and not places[place, 1]:
            while merged[tried[chosen, 1], low] <= best_slot:
                low += 1
            span, sign = 255 - low + gap, places[place, 2]
        split["place"], split["low"], split["span"], split["sign"] = place, low, span, sign
        for i in range(len(own)):
            sides[bounds[node] + i] = np.uint8(bins[own[i], place] - low) <= span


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
    n_branches, n_free = 2 * len(callers), gradient.shape[1]
    # The last place, where the root's caller points, stands for all rows.
    g, h = np.zeros((n_branches + 1, n_free)), np.zeros((n_branches + 1, n_free))
    rows, amounts = np.zeros(n_branches + 1), np.zeros((n_branches + 1, n_free))
    for row in range(len(ends)):
        rows[ends[row]] += weights[row]
        for k in range(n_free):
            g[ends[row], k] += gradient[row, k]
            h[ends[row], k] += curvature[row, k]
    for branch in range(n_branches - 1, -1, -1):
        above = callers[branch // 2]
        rows[above] += rows[branch]
        for k in range(n_free):
            g[above, k] += g[branch, k]
            h[above, k] += h[branch, k]
    low, high = np.full(n_branches + 1, -_LONGEST_STEP), np.full(n_branches + 1, _LONGEST_STEP)
    for node in range(len(callers)):
        above = callers[node]
        for branch in range(2 * node, 2 * node + 2):
            low[branch], high[branch] = low[above], high[above]
            for k in range(n_free):
                step = -g[branch, k] / (h[branch, k] + penalty)
                amounts[branch, k] = min(max(step, low[above]), high[above])
        if signs[node]:
            lesser, greater = 2 * node + (signs[node] < 0), 2 * node + (signs[node] > 0)
            middle = high[lesser] = low[greater] = (amounts[lesser, 0] + amounts[greater, 0]) / 2
            amounts[lesser, 0] = min(amounts[lesser, 0], middle)
            amounts[greater, 0] = max(amounts[greater, 0], middle)
    return amounts[:-1], rows[:-1]


@kernel
def add_amounts(own: np.ndarray, amounts: np.ndarray, ends: np.ndarray) -> None:
    for row in range(len(ends)):
        for k in range(own.shape[1]):
            own[row, k] += amounts[ends[row], k]
