"""The passes of `design.py` for several outputs. It imports Numba, so it is imported late."""

import numpy as np

from upstartnet.compiling import training_kernel
from upstartnet.model.kernels import FIRST_AXIS, FIRST_SLOT, SECOND_AXIS, STRIDE
from upstartnet.training.lanes import add_lanes

_LANES, _STRIP_ROWS = 8, 512


@training_kernel
def mix_lanes(
    slots: np.ndarray,
    fractions: np.ndarray,
    layout: np.ndarray,
    start: int,
    by_slot: np.ndarray,
    by_row: np.ndarray,
    is_histogram: bool,
) -> None:
    """Add to each row its share of the slots that it mixes; or for a histogram, the reverse."""
    width, one = by_slot.shape[1], np.float32(1)
    for strip in range(0, len(by_row), _STRIP_ROWS):
        for effect in layout:
            a, b, stride = effect[FIRST_AXIS], effect[SECOND_AXIS], effect[STRIDE] * width
            for lane in range(0, width, _LANES):
                origin = effect[FIRST_SLOT] * width + lane
                for i in range(strip, min(strip + _STRIP_ROWS, len(by_row))):
                    index, row = np.uint64(start + i), i * width + lane
                    at, high = origin + slots[a, index] * stride, fractions[a, index]
                    low, along = one - high, np.float32(0)
                    if b >= 0:
                        at, along = at + slots[b, index] * width, fractions[b, index]
                    if is_histogram:
                        add_lanes(by_slot, at, by_row, row, low - low * along, _LANES)
                        add_lanes(by_slot, at + stride, by_row, row, high - high * along, _LANES)
                    else:
                        add_lanes(by_row, row, by_slot, at, low - low * along, _LANES)
                        add_lanes(by_row, row, by_slot, at + stride, high - high * along, _LANES)
                    if b < 0:
                        continue
                    at += width
                    if is_histogram:
                        add_lanes(by_slot, at, by_row, row, low * along, _LANES)
                        add_lanes(by_slot, at + stride, by_row, row, high * along, _LANES)
                    else:
                        add_lanes(by_row, row, by_slot, at, low * along, _LANES)
                        add_lanes(by_row, row, by_slot, at + stride, high * along, _LANES)
