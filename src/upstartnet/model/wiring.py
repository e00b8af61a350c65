"""Which branch leads to which node, for every kind of network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Wiring:
    """Node 0 is the root, and a consultant comes after its parent.

    Branches are numbered through all nodes in turn.
    """

    n_branches: np.ndarray  # For each node.
    consultants: np.ndarray  # For each branch: a later node, or -1.
    rows: np.ndarray  # For each branch: the weight of the training rows that took it,
    errors: np.ndarray  # and of those whose class the branch's own node got wrong.

    @classmethod
    def uncounted(cls, n_branches: np.ndarray, consultants: np.ndarray) -> "Wiring":
        return cls(n_branches, consultants, np.zeros(len(consultants)), np.zeros(len(consultants)))

    @property
    def n_nodes(self) -> int:
        return len(self.n_branches)

    @cached_property
    def first_branches(self) -> np.ndarray:
        """Each node's first branch, and last the number of branches."""
        return np.append(0, np.cumsum(self.n_branches))

    def branches_of(self, node: int) -> slice:
        return slice(self.first_branches[node], self.first_branches[node + 1])

    @cached_property
    def owners(self) -> np.ndarray:
        """Each branch's node."""
        return np.repeat(np.arange(self.n_nodes), self.n_branches)

    @cached_property
    def callers(self) -> np.ndarray:
        """The branch whose consultant each node is; -1 for the root."""
        callers = np.full(self.n_nodes, -1)
        calling = np.flatnonzero(self.consultants >= 0)
        callers[self.consultants[calling]] = calling
        return callers

    @cached_property
    def parents(self) -> np.ndarray:
        """Each node's parent; -1 for the root."""
        return np.where(self.callers < 0, -1, self.owners[self.callers])

    @cached_property
    def depths(self) -> np.ndarray:
        """Each node's depth; the root is at 0."""
        depths = (self.parents >= 0).astype(np.int64)
        ancestors = np.maximum(self.parents, 0)
        while ancestors.any():  # Each pass doubles the reach.
            depths = depths + depths[ancestors]
            ancestors = ancestors[ancestors]
        return depths

    @cached_property
    def branches_by_depth(self) -> list[np.ndarray]:
        """The branches of the root, then of its consultants, and so on."""
        depths = self.depths[self.owners]
        return np.split(np.argsort(depths, kind="stable"), np.cumsum(np.bincount(depths))[:-1])

    def keeping(self, kept: np.ndarray) -> "Wiring":
        """That of the nodes marked in `kept`, which must mark each one's parent too."""
        numbers = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        branches = kept[self.owners]
        consultants = numbers[self.consultants[branches]]
        return Wiring(
            self.n_branches[kept], consultants, self.rows[branches], self.errors[branches]
        )
