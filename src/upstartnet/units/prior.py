"""How large each weight of a softmax node is expected to be, learned along with the weights.

A term's prior variance is the product of three sizes: one for its family (numbers and facts,
shapes, products), one for its columns, and its own. Each is re-estimated by MacKay's rule: squared
weights over the degrees of freedom that they use, drawn towards its starting value.
"""

import numpy as np

from upstartnet.units.basis import CONSTANT, FLAG, Basis

PLAIN, SHAPE, PRODUCT, BIAS = range(4)

ROOT_SIZES = (1.0, 0.1, 0.03, 100.0)
LINEAR_SIZES = (2.0, 0.1, 0.03, 100.0)
CONSULTANT_SIZES = (0.2, 0.1, 0.03, 3.0)  # A consultant starts from its parent's answer.
# The degrees of freedom for which each starting value counts.
_FAMILY_TRUST, _COLUMN_TRUST, _TERM_TRUST = 2.0, 4.0, 3.0
_LARGEST_FAMILY_SIZE = 30.0


class Prior:
    """The sizes shared between terms. A term is a row of `pairs`: two indices into the basis."""

    def __init__(self, basis: Basis, sizes: tuple[float, ...], uneven: bool) -> None:
        """Unless `uneven`, columns and terms keep size 1, which is plain ridge regression."""
        self._uneven = uneven
        self._roles = basis.roles
        columns = np.where(basis.roles == CONSTANT, -1, basis.factors["column"])
        self.columns = np.unique(columns, return_inverse=True)[1]
        self._start, self._family_sizes = np.array(sizes), np.array(sizes)
        self._column_sizes = np.ones(self.columns.max() + 1)

    def families(self, pairs: np.ndarray) -> np.ndarray:
        first, second = self._roles[pairs[:, 0]], self._roles[pairs[:, 1]]
        single = np.where(first == CONSTANT, BIAS, np.where(first <= FLAG, PLAIN, SHAPE))
        return np.where(second == CONSTANT, single, PRODUCT)

    def variances(self, pairs: np.ndarray) -> np.ndarray:
        """Each term's variance, but for its own size."""
        families, sizes = self.families(pairs), self._column_sizes[self.columns[pairs]]
        by_column = np.where(families == PRODUCT, np.sqrt(sizes[:, 0] * sizes[:, 1]), sizes[:, 0])
        return self._family_sizes[families] * by_column

    def product_variances(self, factors: np.ndarray) -> np.ndarray:
        """The same for the product of every two of `factors`, as a square."""
        roots = np.sqrt(self._column_sizes[self.columns[factors]], dtype=np.float32)
        return np.outer(roots * np.float32(self._family_sizes[PRODUCT]), roots)

    def learn(
        self, pairs: np.ndarray, own_sizes: np.ndarray, weights: np.ndarray, spreads: np.ndarray
    ) -> np.ndarray:
        """Update the shared sizes, and return new `own_sizes`; `spreads` are posterior."""
        variances = self.variances(pairs) * own_sizes
        freedom = np.maximum(1 - spreads / variances, 1e-6).sum(axis=0)
        used = (weights**2).sum(axis=0) / variances
        families = self.families(pairs)
        expected = _FAMILY_TRUST * self._start / self._family_sizes
        growth = (np.bincount(families, used, 4) + expected) / (
            np.bincount(families, freedom, 4) + _FAMILY_TRUST
        )
        growth = np.minimum(growth, _LARGEST_FAMILY_SIZE / self._family_sizes)
        growth[BIAS] = 1
        self._family_sizes *= growth
        if not self._uneven:
            return own_sizes
        used /= growth[families]

        single, count = families < PRODUCT, len(self._column_sizes)
        columns = self.columns[pairs[single, 0]]
        sizes = (np.bincount(columns, used[single], count) * self._column_sizes + _COLUMN_TRUST) / (
            np.bincount(columns, freedom[single], count) + _COLUMN_TRUST
        )
        used[single] /= (sizes / self._column_sizes)[columns]
        self._column_sizes = sizes
        own_sizes = (used * own_sizes + _TERM_TRUST) / (freedom + _TERM_TRUST)
        return np.where(families == BIAS, 1.0, own_sizes)
