"""What the user asked of one fit."""

from dataclasses import dataclass
from typing import Any

from upstartnet.growth.grower import Limits
from upstartnet.units.softmax_unit import SoftmaxUnit

DEFAULT_DEPTH, DEFAULT_SPLIT_DEPTH = 10, 40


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

    def limits(self, default_depth: int = DEFAULT_DEPTH) -> Limits:
        depth = default_depth if self.max_depth is None else self.max_depth
        if self.max_nodes is not None:
            depth = min(depth, self.max_nodes - 1)
        return Limits(depth, self.min_errors, self.max_nodes)

    @property
    def softmax_unit(self) -> SoftmaxUnit:
        return SoftmaxUnit(self.unit != "linear", self.max_terms)
