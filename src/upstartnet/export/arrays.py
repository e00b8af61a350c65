"""Networks in flat arrays, for targets that index and do not branch: C and ONNX."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upstartnet.model.axis import FARTHEST_FRACTION, Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.kernels import flatten, lay_out
from upstartnet.model.layers import LayerNetwork
from upstartnet.model.routers import ABOVE, LEVEL, MISSING
from upstartnet.model.tree import TEST, Tree


def starts_of(parts: Sequence[Sequence | np.ndarray]) -> np.ndarray:
    """Where each part starts once all are joined, and last where they end."""
    return np.cumsum([0, *map(len, parts)])


class Lookups:
    """Effects, arranged so that a row is located once on each quantity, however many axes read it.

    A quantity's `points` are the knots and codes of all those axes. They divide it into cells:
    a value with `n` points below it is in cell `2n`, or in `2n + 1` if it equals the next point.
    So a gap can have the cell `2 * len(points) + 1`. Then, on each axis,

        slot = slots[first_cells[axis] + cell]
        at = first_slots[axis] + slot
        fraction = (value - origins[at]) / widths[at], held within `reaches[axis]`
    """

    def __init__(self, effects: Sequence[Effect], n_outputs: int) -> None:
        self.axes, layout, _ = lay_out([effect.axes for effect in effects])
        self.layout = dict(zip(effects, layout.tolist(), strict=True))
        self.values = flatten(effects, n_outputs).values
        marks: dict[Quantity, list[np.ndarray]] = defaultdict(list)
        for axis in self.axes:
            marks[axis.quantity] += [axis.knots, axis.codes]
        self.points: dict[Quantity, np.ndarray] = {
            quantity: np.unique(np.concatenate(parts)) for quantity, parts in marks.items()
        }
        slots = [axis.locate(_in_each_cell(self.points[axis.quantity]))[0] for axis in self.axes]
        origins = [np.pad(axis.knots, (0, len(axis.codes) + 1)) for axis in self.axes]
        self.first_cells = starts_of(slots)
        self.first_slots = starts_of(origins)
        self.slots = np.concatenate(slots)
        self.origins = np.concatenate(origins)
        self.widths = np.concatenate([_widths(axis) for axis in self.axes])
        far = -FARTHEST_FRACTION, FARTHEST_FRACTION
        self.reaches = np.array([far if axis.runs_on else (0.0, 1.0) for axis in self.axes])


def _in_each_cell(points: np.ndarray) -> np.ndarray:
    below_and_at = np.column_stack([np.nextafter(points, -np.inf), points])
    return np.append(below_and_at, [np.nextafter(points[-1], np.inf), np.nan])


def _widths(axis: Axis) -> np.ndarray:
    """From each slot's knot to the next. Infinity makes the fraction 0 where nothing is mixed."""
    widths = np.pad(np.diff(axis.knots), (0, len(axis.codes) + 2))
    return np.where(widths > 0, widths, np.inf)


class Branches(NamedTuple):
    """Those of several networks, whose nodes are numbered in turn."""

    roots: np.ndarray
    targets: np.ndarray  # For each branch: the next node, or `~leaf`.
    leaves: np.ndarray  # The distinct rows of values at which a row may end.


def branches_of(networks: Sequence[Tree] | Sequence[LayerNetwork]) -> Branches:
    roots = starts_of([network.wiring.n_branches for network in networks])[:-1]
    consultants = [network.wiring.consultants for network in networks]
    targets = np.concatenate([nodes + root for nodes, root in zip(consultants, roots, strict=True)])
    is_end = np.concatenate(consultants) < 0
    values = np.concatenate([network.values for network in networks])
    leaves, places = np.unique(values[is_end], axis=0, return_inverse=True)
    targets[is_end] = ~places
    return Branches(roots, targets, leaves)


class Splits(NamedTuple):
    """Trees as single comparisons. A rule is a chain of them, left as soon as it is settled."""

    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    targets: np.ndarray  # The next split or `~leaf`, for a cell below, equal, above, and a gap.
    leaves: np.ndarray


def splits_of(trees: Sequence[Tree]) -> Splits:
    roots, targets, leaves = branches_of(trees)
    sizes = np.concatenate([np.diff(tree.first_tests) for tree in trees])
    # A node without tests gets one that every cell passes.
    always = np.zeros((), TEST)
    always[["kind", "negated", "gap_passes"]] = MISSING, True, True
    tests = np.concatenate([tree.tests for tree in trees])
    tests = np.insert(tests, np.cumsum(sizes)[sizes == 0], always)
    sizes = np.maximum(sizes, 1)
    firsts = np.append(0, np.cumsum(sizes))
    targets = np.where(targets < 0, targets, firsts[np.maximum(targets, 0)])
    rule_fails, rule_holds = targets.reshape(-1, 2).repeat(sizes, axis=0).T

    places = np.arange(len(tests))
    conditions = np.append(places[~tests["is_alternative"]], len(tests))
    next_condition = conditions[np.searchsorted(conditions, places, "right")]
    on_pass = np.where(next_condition < firsts[1:].repeat(sizes), next_condition, rule_holds)
    on_fail = np.where(places + 1 < next_condition, places + 1, rule_fails)
    kinds, negated = tests["kind"], tests["negated"]
    passes = [negated, (kinds == LEVEL) != negated, (kinds == ABOVE) != negated]
    onward = np.where([*passes, tests["gap_passes"]], on_pass, on_fail).T
    return Splits(firsts[roots], tests["column"], tests["value"], onward, leaves)
