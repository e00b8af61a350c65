"""Improving one rule: a conjunction of conditions, each of which is a set of one column's bins."""

import numpy as np

from upstartnet.compiling import kernel
from upstartnet.model.binning import GAP_BIN

UNUSED = -1  # The column of a slot that holds no condition.
_MOST_MOVES = 24
_SLIGHTEST_GAIN = 0.01
_DAMPING = 0.5  # Added to each side's curvature, which may be 0.


@kernel
def _chi_square(residual: float, curvature: float, total_curvature: float) -> float:
    """How far the rows of a rule are above expectation; all rows' residuals add up to 0."""
    if residual <= 0:
        return 0.0
    rest = max(total_curvature - curvature, 0.0)
    return residual * residual * (1 / (curvature + _DAMPING) + 1 / (rest + _DAMPING))


@kernel
def _clear(sums: np.ndarray) -> None:
    for cut in range(len(sums)):
        sums[cut, 0] = sums[cut, 1] = 0.0


@kernel
def _best_cut(sums: np.ndarray, total_curvature: float, mask: np.ndarray) -> float:
    """Mark the best bins above or below a cut, with or without the gaps, and give their score."""
    residual, curvature = 0.0, 0.0
    for cut in range(1, len(sums)):
        residual, curvature = residual + sums[cut, 0], curvature + sums[cut, 1]
    best, best_cut, best_above, best_gaps = -1.0, 0, False, 0
    low_residual, low_curvature = 0.0, 0.0
    for cut in range(len(sums) - 1):
        if cut > 0:
            if sums[cut, 1] == 0:
                continue
            low_residual, low_curvature = low_residual + sums[cut, 0], low_curvature + sums[cut, 1]
        for gaps in range(2 if sums[GAP_BIN, 1] > 0 else 1):
            for above in (False, True):
                score = _chi_square(
                    gaps * sums[GAP_BIN, 0] + (residual - low_residual if above else low_residual),
                    gaps * sums[GAP_BIN, 1]
                    + (curvature - low_curvature if above else low_curvature),
                    total_curvature,
                )
                if score > best:
                    best, best_cut, best_above, best_gaps = score, cut, above, gaps
    following = best_cut + 1
    while following < len(sums) - 1 and sums[following, 1] == 0:
        following += 1
    if best_cut and sums[following, 1] > 0:  # Cut in the middle of an empty stretch.
        best_cut = (best_cut + following - 1) // 2
    for cut in range(len(mask)):
        mask[cut] = (cut > best_cut) == best_above
    mask[GAP_BIN] = best_gaps == 1
    return best


@kernel
def _best_levels(sums: np.ndarray, total_curvature: float, mask: np.ndarray) -> float:
    """Mark the best set of levels, which are those of highest mean residual, and give its score."""
    for level in range(len(mask)):
        mask[level] = False
    present, means, n_present = np.empty(len(sums), np.int64), np.empty(len(sums), np.float64), 0
    for level in range(len(sums)):
        if sums[level, 1] > 0:  # An insertion sort, since Numba's by_bin is slow to compile.
            place, mean = n_present, sums[level, 0] / sums[level, 1]
            while place > 0 and means[place - 1] < mean:
                present[place], means[place] = present[place - 1], means[place - 1]
                place -= 1
            present[place], means[place], n_present = level, mean, n_present + 1
    best, least_mean, residual, curvature = -1.0, 0.0, 0.0, 0.0
    for rank in range(n_present):
        residual += sums[present[rank], 0]
        curvature += sums[present[rank], 1]
        score = _chi_square(residual, curvature, total_curvature)
        if score > best:
            best, least_mean = score, means[rank]
    for place in range(n_present):
        mask[present[place]] = means[place] >= least_mean
    return best


@kernel
def climb(
    bins: np.ndarray,
    n_levels: np.ndarray,
    costs: np.ndarray,
    share: float,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    longest: int,
    columns: np.ndarray,
    masks: np.ndarray,
) -> float:
    """Drop, change or add the condition that gains most, until none does; return the net score.

    The rule is `columns` and `masks`, changed in place. The net score is its chi-square less the
    `costs` of its columns. A condition must also add this `share` of the chi-square.
    `n_levels` is 0 for a numeric column.
    """
    n_rows, n_slots, total = bins.shape[1], len(columns), 0.0
    for row in range(n_rows):
        total += curvatures[row]
    failures, culprits = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64)
    covered, trial = np.empty(n_rows, np.int64), np.empty(masks.shape[1], np.bool_)
    # A slot has the sums of the rows that pass all the others; a column, of those that pass all.
    sums = np.empty((n_slots + 1, masks.shape[1], 2))
    best_mask, slots, score = np.empty(len(trial), np.bool_), np.empty(n_slots, np.int64), 0.0
    for move in range(_MOST_MOVES + 1):
        for row in range(n_rows):
            failures[row] = 0
        n_used = vacant = 0
        for slot in range(n_slots):
            _clear(sums[slot])
            if columns[slot] != UNUSED:
                slots[n_used] = slot
                n_used += 1
            vacant += n_used > slot  # The first slot without a condition.
        used = slots[:n_used]
        for slot in used:
            cells, mask = bins[columns[slot]], masks[slot]
            for row in range(n_rows):
                failed = not mask[cells[row]]
                failures[row] += failed
                culprits[row] = slot if failed else culprits[row]
        n_covered, residual, curvature = 0, 0.0, 0.0
        for row in range(n_rows):
            if failures[row] == 0:
                covered[n_covered] = row
                n_covered += 1
                residual, curvature = residual + residuals[row], curvature + curvatures[row]
            for slot in used:
                if failures[row] > 1:
                    break
                if failures[row] == 0 or culprits[row] == slot:
                    sums[slot, bins[columns[slot], row], 0] += residuals[row]
                    sums[slot, bins[columns[slot], row], 1] += curvatures[row]
        score = _chi_square(residual, curvature, total)
        best, best_slot, best_column = _SLIGHTEST_GAIN, -1, UNUSED
        if len(used) > longest:
            best = -np.inf
        for slot in used:
            residual, curvature = 0.0, 0.0
            for cut in range(sums.shape[1]):
                residual, curvature = residual + sums[slot, cut, 0], curvature + sums[slot, cut, 1]
            without = _chi_square(residual, curvature, total)
            gain = without * (1 + share) - score + costs[columns[slot]]
            if gain > best:
                best, best_slot = gain, slot
        n_changes = 0 if best_slot >= 0 else len(used)
        n_additions = 0 if best_slot >= 0 or len(used) == longest else len(bins)
        for option in range(n_changes + n_additions):
            if option < n_changes:
                slot, column, cost = used[option], columns[used[option]], 0.0
                by_bin = sums[slot]
            else:
                slot, column = vacant, option - n_changes
                by_bin, cost = sums[n_slots], costs[column] + share * score
                _clear(by_bin)
                for row in covered[:n_covered]:
                    by_bin[bins[column, row], 0] += residuals[row]
                    by_bin[bins[column, row], 1] += curvatures[row]
            if n_levels[column]:
                gain = _best_levels(by_bin[: n_levels[column] + 1], total, trial) - score - cost
            else:
                gain = _best_cut(by_bin, total, trial) - score - cost
            if gain > best:
                best, best_slot, best_column = gain, slot, column
                best_mask, trial = trial, best_mask
        if best_slot < 0 or move == _MOST_MOVES:
            break
        columns[best_slot] = best_column
        for cut in range(len(best_mask)):
            masks[best_slot, cut] = best_mask[cut]
    for column in columns:
        score -= costs[column] if column != UNUSED else 0.0
    return score
