"""Where a number's values are cut, and which of them are codes and not amounts."""

import numpy as np

HALF_RANGE = np.finfo(np.float64).max / 4  # Differences of values within it are finite.
_MOST_SPECIAL = 3  # At each end.


def between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Thresholds that part neighbouring values."""
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


def special_codes(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Codes such as 999 or -7: those of the ascending `values` that repeat at an end, far off."""

    def n_special(values: np.ndarray, counts: np.ndarray) -> int:
        steps = np.abs(np.diff(values[: _MOST_SPECIAL + 12].clip(-HALF_RANGE, HALF_RANGE)))
        common = counts[:_MOST_SPECIAL] >= max(5, counts.sum() / 1000)
        for size in range(min(_MOST_SPECIAL, len(values) - 5), 0, -1):
            if common[size - 1] and steps[size - 1] / 4 > steps[size:].max():
                return size
        return 0

    first = n_special(values, counts)
    end = len(values) - n_special(values[first:][::-1], counts[first:][::-1])
    return np.append(values[:first], values[end:])
