"""Figure 3 of the paper: fit a node, then a consultant for each branch on which it errs.

A whole level is fitted at a time, so a learner of small nodes can fit thousands in one kernel.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from upstartnet.compiling import kernel
from upstartnet.training.rows import Sample
from upstartnet.workers import Workers, stop_if_abandoned


class Ordered(Protocol):
    """A `Sample`, or bare indices, which are quicker to reorder."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: Any, /) -> Any: ...


SampleT = TypeVar("SampleT", bound=Ordered)
Samples = TypeVar("Samples", bound=Sample)


@dataclass(frozen=True)
class Level(Generic[SampleT]):
    """The nodes to be fitted at one depth, in the order of the branches that call them."""

    sample: SampleT  # Sorted by node; within a node, in the order that the root had.
    bounds: np.ndarray  # Node `i` has the rows from `bounds[i]` up to `bounds[i + 1]`.
    depth: int
    parents: np.ndarray  # Each one's parent, as the learner returned it; the root's is None.

    def __len__(self) -> int:
        return len(self.parents)

    def rows_of(self, node: int) -> SampleT:
        return self.sample[self.bounds[node] : self.bounds[node + 1]]


@dataclass(frozen=True)
class LevelFit(Generic[SampleT]):
    """What a learner makes of a level."""

    nodes: np.ndarray  # For each node: a record or an object, which only the learner reads.
    n_branches: np.ndarray  # For each node; 0 declines it, and its rows stay with its parent.
    branches: np.ndarray  # For each row, counted from its node's first.
    errors: np.ndarray  # For each row, weighted. A branch needs some to get a consultant.
    sample: SampleT  # The same rows as they go on, with any new scores.
    is_final: np.ndarray | None = None  # For each node: whether it is to get no consultants.
    # A learner that keeps the rows itself may list other things in their place, with these bounds.
    bounds: np.ndarray | None = None


class Learner(Protocol[SampleT]):
    """The one contract: rows and inherited scores in, nodes out."""

    def fit_level(self, level: Level[SampleT], workers: Workers) -> LevelFit[SampleT]: ...


@dataclass(frozen=True)
class NodeFit(Generic[SampleT]):
    """One node's part of a `LevelFit`."""

    node: Any
    n_branches: int
    branches: np.ndarray
    errors: np.ndarray
    sample: SampleT
    is_final: bool = False


class NodeLearner(ABC, Generic[Samples]):
    """A learner that fits one node at a time, on several threads at once."""

    @abstractmethod
    def fit_node(self, sample: Samples, depth: int, parent: Any) -> NodeFit[Samples] | None:
        """A node for these rows, or None to decline them."""

    def fit_level(self, level: Level[Samples], workers: Workers) -> LevelFit[Samples]:
        def fit(node: int) -> NodeFit[Samples]:
            sample = level.rows_of(node)
            declined = NodeFit(None, 0, np.zeros(len(sample), int), np.zeros(len(sample)), sample)
            return self.fit_node(sample, level.depth, level.parents[node]) or declined

        fits = workers.map(fit, range(len(level)))
        samples, names = [each.sample for each in fits], [f.name for f in fields(level.sample)]
        return LevelFit(
            np.fromiter((each.node for each in fits), object),
            np.array([each.n_branches for each in fits]),
            _joined(fits, "branches"),
            _joined(fits, "errors"),
            type(level.sample)(*(_joined(samples, name) for name in names)),
            np.array([each.is_final for each in fits]),
        )


def _joined(parts: list[Any], name: str) -> np.ndarray:
    arrays = [getattr(part, name) for part in parts]
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


@dataclass(frozen=True)
class Growth:
    """Grown nodes, parents first, and their wiring. It is empty if the root was declined."""

    nodes: np.ndarray
    n_branches: np.ndarray
    callers: np.ndarray  # Each node's branch, among those of all nodes in order; -1 for the root.

    @property
    def consultants(self) -> np.ndarray:
        """Each branch's node, or -1."""
        consultants = np.full(self.n_branches.sum(), -1)
        consultants[self.callers[1:]] = np.arange(1, len(self.nodes))
        return consultants

    @property
    def parents(self) -> np.ndarray:
        """Each node's parent; -1 for the root."""
        owners = np.repeat(np.arange(len(self.nodes)), self.n_branches)
        return np.append(owners, -1)[self.callers]


def grow(
    learner: Learner[SampleT],
    sample: SampleT,
    max_depth: int,
    min_errors: float = 0.0,
    workers: Workers | None = None,
) -> Growth:
    """Grow until no branch has more than `min_errors`, or the nodes are at `max_depth`."""
    workers = workers or Workers(silent=True)
    level = Level(sample, np.array([0, len(sample)]), 0, np.array([None]))
    callers, first_branch, grown = np.array([-1]), 0, []
    while len(level):
        stop_if_abandoned()
        fit = learner.fit_level(level, workers)
        accepted = fit.n_branches > 0
        grown.append((fit.nodes[accepted], fit.n_branches[accepted], callers[accepted]))
        if level.depth >= max_depth:
            break
        is_open = accepted if fit.is_final is None else accepted & ~fit.is_final
        firsts = _starts(fit.n_branches)
        by_row = np.asarray(fit.branches, np.int64), fit.errors
        bounds = level.bounds if fit.bounds is None else fit.bounds
        consulted, bounds, order = partition(bounds, firsts, is_open, *by_row, float(min_errors))
        parents = fit.nodes.repeat(fit.n_branches)[consulted]
        level = Level(fit.sample[order], bounds, level.depth + 1, parents)
        callers, first_branch = first_branch + consulted.nonzero()[0], first_branch + firsts[-1]
    return Growth(*map(np.concatenate, zip(*grown, strict=True)))


def _starts(sizes: np.ndarray) -> np.ndarray:
    """Where each part begins, and last where all end."""
    return np.concatenate(([0], sizes)).cumsum()


def partition(
    bounds: np.ndarray,
    firsts: np.ndarray,
    is_open: np.ndarray,
    branches: np.ndarray,
    errors: np.ndarray,
    min_errors: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which branches get a consultant, the consultants' bounds, and their rows in stable order."""
    node_sizes, n_branches = bounds[1:] - bounds[:-1], firsts[1:] - firsts[:-1]
    spare = firsts[-1]  # For the rows of the nodes that are not open.
    taken = np.where(is_open.repeat(node_sizes), firsts[:-1].repeat(node_sizes) + branches, spare)
    sizes, totals = (np.bincount(taken, each, spare + 1)[:-1] for each in (None, errors))
    # A consultant that got all of its parent's rows would face the same problem forever.
    consulted = (totals > min_errors) & (sizes > 0) & (sizes < node_sizes.repeat(n_branches))
    new_bounds, places = _starts(sizes[consulted]), np.full(spare + 1, -1)
    places[:-1][consulted] = new_bounds[:-1]
    deal_rows(taken, places, order := np.empty(new_bounds[-1], np.int64))
    return consulted, new_bounds, order


@kernel
def deal_rows(branches: np.ndarray, places: np.ndarray, order: np.ndarray) -> None:
    """Write each row at the next of its branch's `places` in `order`, unless that is -1."""
    for row in range(len(branches)):
        place = places[branches[row]]
        if place >= 0:
            order[place], places[branches[row]] = row, place + 1
