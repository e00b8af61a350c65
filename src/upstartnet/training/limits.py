"""The bounds that a user sets on a network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """None is no bound, except that each learner has a default depth."""

    max_depth: int | None = None
    min_errors: float = 0.0
    max_nodes: int | None = None
    max_terms: int | None = None  # In one node.
    max_effects: int | None = None  # In all nodes together.

    def depth(self, default: int) -> int:
        """The greatest depth worth growing to: a deeper path would exceed a budget by itself."""
        depth = default if self.max_depth is None else self.max_depth
        budgets = (self.max_nodes, self.max_effects)
        return min([depth, *(budget - 1 for budget in budgets if budget is not None)])
