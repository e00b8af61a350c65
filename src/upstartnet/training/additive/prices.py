"""What a part must earn, in nats of evidence, to enter a node or to stay there."""

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.candidates import Candidates
from upstartnet.training.additive.columns import (
    BIAS,
    FLAG,
    GRID,
    N_FAMILIES,
    PLAIN_PRODUCT,
    PRODUCT,
    RAMP,
    family_settings,
)
from upstartnet.training.additive.joint import JointFit

_LEAST_PRICE = 0.1
_FALLING = np.isin(np.arange(N_FAMILIES), [RAMP, PLAIN_PRODUCT, PRODUCT, GRID])


def families_of(found: Candidates, pairs: np.ndarray) -> np.ndarray:
    first, second = found.families[pairs.T]
    of_products = np.where(np.maximum(first, second) <= FLAG, PLAIN_PRODUCT, PRODUCT)
    return np.where(second == BIAS, first, of_products)


class Prices:
    """For one round. A part is known by its family and by the two quantities that it reads."""

    def __init__(self, fit: JointFit, strictness: float, n_offered: np.ndarray) -> None:
        self._found, self._strictness = fit.found, strictness
        self._by_family = family_settings()[1] + config.SIZE_COST * fit.tangent.loss
        # The more products were on offer for each one taken, the likelier a good one is luck.
        taken = np.bincount(families_of(fit.found, fit.pairs), minlength=len(n_offered))
        self._by_family += config.RARITY * np.log(np.maximum(n_offered / (taken + 1) - 1, 1))
        self._is_used = np.append(fit.influence()[1] > 0, True)

    def _discounts(self, families: np.ndarray, reads: np.ndarray) -> np.ndarray:
        """Only bends and pairs get cheaper, and only of columns that have earned a place."""
        is_cheaper = _FALLING[families] & self._is_used[reads].all(axis=1)
        return np.where(is_cheaper, self._strictness, 1.0)

    def _in_full(self, families: np.ndarray, reads: np.ndarray) -> np.ndarray:
        found, first = self._found, reads[:, 0]
        # The first level to enter is the luckiest of its column's.
        is_first = (families == FLAG) & found.has_many_levels[first] & ~self._is_used[first]
        luck = np.log(np.where(is_first, found.n_codes[first], 1))
        return self._by_family[families] + luck + config.CONTRAST_PRICE * found.is_contrast[first]

    def of(self, families: np.ndarray, reads: np.ndarray) -> np.ndarray:
        return self._discounts(families, reads) * self._in_full(families, reads)

    def of_terms(self, families: np.ndarray, reads: np.ndarray, gained: np.ndarray) -> np.ndarray:
        """With Occam's factor, given how many times the prior's precision each would have.

        Where the rows are too few to tell, a plain column does better shrunk than dropped. That
        does not hold for one level of many, whose table can shrink them all.
        """
        decided = (1 - 1 / gained.mean(axis=0)).clip(0) ** config.DECIDED
        is_plain = (families <= FLAG) & ~self._found.has_many_levels[reads[:, 0]]
        scale = np.where(is_plain, decided, self._discounts(families, reads))
        occam = np.log(gained).sum(axis=0) / 2
        return scale * (occam + self._in_full(families, reads)) + _LEAST_PRICE
