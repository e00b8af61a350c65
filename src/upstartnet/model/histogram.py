"""How many training rows fell in each of a few bins, for new rows to be compared with."""

from dataclasses import dataclass

import numpy as np

_N_BANDS, _MOST_LEVELS = 10, 20


@dataclass(frozen=True, eq=False)
class Histogram:
    """A bin up to each cut or, for levels, at it; then one for the other values, and for gaps."""

    cuts: np.ndarray  # Ascending.
    counts: np.ndarray
    is_levels: bool

    @classmethod
    def laid_out(cls, values: np.ndarray, is_levels: bool) -> "Histogram":
        """Empty bins for the commonest of these levels, or for about a tenth of these numbers."""
        values = values[~np.isnan(values)]
        if is_levels:
            codes, counts = np.unique(values, return_counts=True)
            cuts = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        else:
            cuts = cuts_between(values, _N_BANDS)
        return cls(cuts, np.zeros(len(cuts) + 2, np.int64), is_levels)

    def count(self, values: np.ndarray) -> np.ndarray:
        """How many of `values` fall in each bin."""
        values = np.ascontiguousarray(values)
        compare = np.equal if self.is_levels else np.less_equal
        counts = np.array([np.count_nonzero(compare(values, cut)) for cut in self.cuts], np.int64)
        counts = counts if self.is_levels else np.diff(counts, prepend=0)
        n_gaps = np.count_nonzero(np.isnan(values))
        return np.append(counts, [len(values) - n_gaps - counts.sum(), n_gaps])


def cuts_between(values: np.ndarray, n_bands: int) -> np.ndarray:
    """Edges of about equal bands. Each lies between two values, so it gives away neither."""
    distinct, counts = np.unique(values, return_counts=True)
    bands = (np.cumsum(counts) - counts / 2) * n_bands // max(len(values), 1)
    lasts = np.flatnonzero(np.diff(bands))
    return distinct[lasts] / 2 + distinct[lasts + 1] / 2
