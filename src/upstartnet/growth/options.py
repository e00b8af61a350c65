"""What the user asked of one fit."""

from dataclasses import dataclass
from typing import Any

from upstartnet.training.limits import Limits
from upstartnet.units.softmax_unit import SoftmaxUnit

DEFAULT_DEPTH = 10


@dataclass(frozen=True)
class Options:
    """An estimator's parameters, once checked."""

    unit: Any = "auto"
    prune: bool = True
    max_depth: int | None = None
    min_errors: float = 0.0
    max_nodes: int | None = None
    max_terms: int | None = None
    seed: int = 0

    def limits(self) -> Limits:
        return Limits(self.max_depth, self.min_errors, self.max_nodes, self.max_terms)

    @property
    def softmax_unit(self) -> SoftmaxUnit:
        return SoftmaxUnit(self.unit != "linear", self.max_terms)
