"""What the user asked of one fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from upstartnet.model.scale import Scale
from upstartnet.training.limits import Limits


@dataclass(frozen=True)
class Constraints:
    """What every node must obey. Columns are indices into the table."""

    # 1 or -1: the way in which a column may move the second score less the first.
    signs: Mapping[int, int] = field(default_factory=dict)
    special: Mapping[int, tuple[float, ...]] = field(default_factory=dict)  # Outside the order.
    most_together: int | None = None
    together: tuple[frozenset[int], ...] | None = None  # Any other column acts alone.
    # For each category among `signs`: its level codes, from the lowest to the highest.
    orders: Mapping[int, tuple[int, ...]] = field(default_factory=dict)

    def allows(self, columns: Iterable[int]) -> bool:
        """Whether these columns may act together."""
        distinct = set(columns)
        if self.most_together is not None and len(distinct) > self.most_together:
            return False
        if self.together is None or len(distinct) < 2:
            return True
        return any(distinct <= group for group in self.together)

    @property
    def limits_pairs(self) -> bool:
        return self.most_together is not None or self.together is not None


@dataclass(frozen=True)
class Options:
    """An estimator's parameters, once checked."""

    unit: Any = "auto"
    prune: bool = True
    limits: Limits = field(default_factory=Limits)
    constraints: Constraints = field(default_factory=Constraints)
    scale: Scale | None = field(default=None, kw_only=True)  # A scorecard's.
    loss: str = "log_loss"  # Or "auto", which training settles as a regression's loss.
    seed: int = 0
    corrections: int | None = 0  # None leaves their number to held-out rows.
    power: float = 1.5  # Of the loss "tweedie".
    tolerance: float = 0.005
    offset: int | None = None  # A column that is added to the score as it is.
    # Whether the weights are exposures: then the total of every target is kept, however large.
    has_exposure: bool = False
