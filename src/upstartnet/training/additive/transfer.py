"""The kernel between a block's table and its rows. It imports Numba, so it is imported late."""

import numpy as np

from upstartnet.compiling import training_kernel
from upstartnet.training.additive.blocks import LANES
from upstartnet.training.lanes import add_lanes


@training_kernel
def transfer(
    slots: np.ndarray,
    outer: np.ndarray,
    inner: np.ndarray,
    stride: int,
    table: np.ndarray,
    by_row: np.ndarray,
    to_rows: bool,
) -> None:
    """Add to each row its mix of slots of `table` or, in reverse, each row to its slots."""
    width, one, zero = by_row.shape[1], np.float32(1.0), np.float32(0.0)
    is_grid, is_mixed = len(outer) > 0, len(inner) > 0
    if width == 1:
        flat, step, down = table.ravel(), np.uint64(1), np.uint64(stride)
        for i in range(len(slots)):
            at, g = np.uint64(slots[i]), inner[i] if is_mixed else zero
            f = outer[i] if is_grid else zero
            if to_rows:
                value = flat[at] + g * (flat[at + step] - flat[at]) if is_mixed else flat[at]
                if is_grid:
                    at += down
                    value += f * (flat[at] + g * (flat[at + step] - flat[at]) - value)
                by_row[i, 0] += value
                continue
            near, far = by_row[i, 0] * (one - f), by_row[i, 0] * f
            flat[at] += near * (one - g)
            if is_mixed:
                flat[at + step] += near * g
            if is_grid:
                flat[at + down] += far * (one - g)
                flat[at + down + step] += far * g
        return
    for i in range(len(slots)):
        at, g = np.int64(slots[i]) * width, inner[i] if is_mixed else zero
        f = outer[i] if is_grid else zero
        for lane in range(0, width, LANES):
            row, near, far = i * width + lane, at + lane, at + lane + stride * width
            if to_rows:
                add_lanes(by_row, row, table, near, (one - f) * (one - g), LANES)
                if is_mixed:
                    add_lanes(by_row, row, table, near + width, (one - f) * g, LANES)
                if is_grid:
                    add_lanes(by_row, row, table, far, f * (one - g), LANES)
                    add_lanes(by_row, row, table, far + width, f * g, LANES)
            else:
                add_lanes(table, near, by_row, row, (one - f) * (one - g), LANES)
                if is_mixed:
                    add_lanes(table, near + width, by_row, row, (one - f) * g, LANES)
                if is_grid:
                    add_lanes(table, far, by_row, row, f * (one - g), LANES)
                    add_lanes(table, far + width, by_row, row, f * g, LANES)
