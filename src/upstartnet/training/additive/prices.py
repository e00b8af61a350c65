"""What a part must earn, in nats of evidence, to enter a node or to stay there."""

import numpy as np

from upstartnet.training import config
from upstartnet.training.additive.candidates import Candidates
from upstartnet.training.additive.columns import (
    BIAS,
    FLAG,
    GRID,
    PLAIN_PRODUCT,
    PRODUCT,
    RAMP,
    family_settings,
)
from upstartnet.training.additive.joint import JointFit

_LEAST_PRICE = 0.1


def families_of(found: Candidates, pairs: np.ndarray) -> np.ndarray:
    first, second = found.families[pairs.T]
    of_products = np.where(np.maximum(first, second) <= FLAG, PLAIN_PRODUCT, PRODUCT)
    return np.where(second == BIAS, first, of_products)


class Prices:
    """For one round. `strictness` scales those of the families that have many rival members."""

    def __init__(self, fit: JointFit, strictness: float, n_offered: np.ndarray) -> None:
        self._found = fit.found
        self._by_family = family_settings()[1] + config.SIZE_COST * fit.tangent.loss
        # The more products were on offer for each one taken, the likelier a good one is luck.
        taken = np.bincount(families_of(fit.found, fit.pairs), minlength=len(n_offered))
        self._by_family += config.RARITY * np.log(np.maximum(n_offered / (taken + 1) - 1, 1))
        self.strictness = np.ones(len(self._by_family))
        self.strictness[[RAMP, PLAIN_PRODUCT, PRODUCT, GRID]] = strictness

    def of(self, families: np.ndarray, reads: np.ndarray) -> np.ndarray:
        return self._by_family[families] + config.CONTRAST_PRICE * self._found.is_contrast[reads]

    def of_terms(self, families: np.ndarray, reads: np.ndarray, gained: np.ndarray) -> np.ndarray:
        """With Occam's factor, given how many times the prior's precision each would have.

        Where the rows are too few to tell, a plain column does better shrunk than dropped.
        """
        decided = (1 - 1 / gained.mean(axis=0)).clip(0) ** 12
        scale = np.where(families <= FLAG, decided, self.strictness[families])
        return scale * (np.log(gained).sum(axis=0) / 2 + self.of(families, reads)) + _LEAST_PRICE
