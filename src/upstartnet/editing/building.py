"""From the lines of an edited table to a network, with NaN for each value that is to be fitted."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from upstartnet.editing.lines import BASE, BLANKS, Line, find_name
from upstartnet.editing.places import ROUNDING, Places, ruler_of
from upstartnet.editing.table import effect_name
from upstartnet.editing.values import as_scores, as_values, is_offset, network_of
from upstartnet.errors import InputError
from upstartnet.explain.points import is_banded
from upstartnet.fitted import Fitted
from upstartnet.model.axis import DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.network import Network, Node
from upstartnet.table.cells import level_of
from upstartnet.table.column import level_number
from upstartnet.training.options import Constraints

Subject = tuple[Quantity, ...]
_MOST_CELLS = 5_000_000  # In one effect.
_NO_DATA = "Write a number, or give the data to fit it to"


@dataclass
class Builder:
    fitted: Fitted
    constraints: Constraints
    default_axes: Callable[[Subject], tuple[Axis, ...]] | None  # None without data.
    # `network` fills these, by the new numbers of node and effect.
    old_nodes: list[Node] = field(default_factory=list)
    ties: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)  # Equal within a place.
    sources: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)  # Each slot's line.

    def network(self, lines: list[Line]) -> Network:
        old = network_of(self.fitted)
        by_node: dict[int, list[Line]] = defaultdict(list)
        for line in lines:
            self._check(line, old)
            by_node[line.node].append(line)
        kept = np.isin(range(len(old.nodes)), list(by_node))
        for index in sorted(by_node.keys() - {0}):
            if not kept[parent := old.wiring.parents[index]]:
                raise by_node[index][0].fault(f"node {index} follows node {parent}, which is gone")
        wiring, nodes = old.wiring.keeping(kept), list[Node]()
        for index in np.flatnonzero(kept).tolist():
            consultants = wiring.consultants[wiring.branches_of(len(nodes))].tolist()
            self.old_nodes.append(old.nodes[index])
            node = self._node(len(nodes), by_node[index])
            nodes.append(replace(node, consultants=tuple(consultants)))
        return Network(tuple(nodes), old.link)

    def unedited(self, network: Network) -> Network:
        """The nodes that `network` kept, with the values that they had."""
        pairs = zip(self.old_nodes, network.nodes, strict=True)
        nodes = (replace(old, consultants=new.consultants) for old, new in pairs)
        return replace(network, nodes=tuple(nodes))

    def _check(self, line: Line, old: Network) -> None:
        if line.node >= len(old.nodes):
            raise line.fault(f"the model has no node {line.node}, and an edit cannot add one")
        if np.isnan(line.value) and self.default_axes is None:
            raise line.fault(f"the value is blank. {_NO_DATA}")
        if self.fitted.has_log_link and line.value <= 0:
            raise line.fault(f"a factor must be above 0, not {line.value:g}. Write 1 for no effect")
        if self.fitted.scale and line.value % 1 > 0:
            raise line.fault(f"a card's points are whole numbers, not {line.value:g}")

    def _node(self, index: int, lines: list[Line]) -> Node:
        old, by_subject = self.old_nodes[index], defaultdict(list)
        olds = {effect.quantities: effect for effect in old.effects}
        subjects = {effect_name(subject, self.fitted.schema): subject for subject in olds}
        subjects[BASE] = ()
        for line in lines:
            if line.effect not in subjects:
                name = find_name(line.effect, subjects)
                subjects[line.effect] = subjects[name] if name else self._subject(line)
            by_subject[subjects[line.effect]].append(line)
        if () not in by_subject:
            raise InputError(
                f"The table has no {BASE} line for node {lines[0].node}. Add it again."
            )
        values, _ = self._values(by_subject.pop(()), (), [])
        bias, effects = self._scores(values, old.bias, is_base=True), list[Effect]()
        for subject, said in by_subject.items():
            if len(set(subject)) == 2 and subject[::-1] in by_subject:
                raise said[0].fault("this pair is also there with its columns the other way round")
            self._require_allowed(subject, said[0], subject in olds)
            effects.append(self._effect((index, len(effects)), subject, said, olds.get(subject)))
        for offset in (effect for effect in old.effects if is_offset(self.fitted, effect)):
            self.ties[index, len(effects)] = np.arange(len(offset.values))
            effects.append(offset)
        return replace(old, bias=bias, effects=tuple(effects))

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {column.name: index for index, column in enumerate(self.fitted.schema.columns)}

    def _subject(self, line: Line) -> Subject:
        """That of an effect which the node did not have."""
        candidates = [(line.effect,), *_halves(line.effect, "&")]
        for quantities in (tuple(map(self._quantity, names)) for names in candidates):
            if None not in quantities:
                return tuple(filter(None, quantities))
        near = get_close_matches(line.effect, self._columns, 1)
        hint = f"Did you mean {near[0]!r}" if near else "Name a column, or a pair as 'a & b'"
        raise line.fault(f"the model has no column {line.effect!r}. {hint}")

    def _quantity(self, text: str) -> Quantity | None:
        def column(name: str, *kinds: str) -> int | None:
            index = self._columns.get(find_name(name, self._columns) or "")
            suits = index is not None and (not kinds or columns[index].kind in kinds)
            return index if suits else None

        columns = self.fitted.schema.columns
        if (index := column(text)) is not None:
            return Quantity(index)
        for source, words in ((HOUR, "hour of "), (WEEKDAY, "weekday of "), (MONTH, "month of ")):
            if (index := column(text.strip().removeprefix(words), "date")) is not None:
                return Quantity(index, source)
        for source, sign in ((DIFFERENCE, "-"), (RATIO, "/")):
            for names in _halves(text.strip().removesuffix(" (days)"), sign):
                first, second = (column(name, "number", "date") for name in names)
                if first is not None and second is not None:
                    return Quantity(first, source, second)
        return None

    def _require_allowed(self, subject: Subject, line: Line, is_old: bool) -> None:
        read = {column for quantity in subject for column in quantity.columns}
        for index in sorted(read):
            column = self.fitted.schema.columns[index]
            if index in (self.fitted.exposure, self.fitted.offset):
                raise line.fault(f"{column.name!r} is the exposure or offset, and has no effect")
            if column.kind == "ignored":
                raise line.fault(f"the model leaves out {column.name!r} ({column.reason})")
            is_derived = any(index in q.columns and q != Quantity(index) for q in subject)
            if index in self.constraints.signs and is_derived:
                raise line.fault(f"this would break the monotone sign of {column.name!r}")
        if not is_old and not self.constraints.allows(read):
            raise line.fault("the model was fitted on the promise that these do not act together")

    def _effect(
        self, key: tuple[int, int], subject: Subject, lines: list[Line], old: Effect | None
    ) -> Effect:
        is_named_only = len(lines) == 1 and not any(lines[0].places) and np.isnan(lines[0].value)
        if is_named_only and self.default_axes is not None:
            axes = self.default_axes(subject)
            sides = [self._default_places(axis) for axis in axes]
            values, sources = self._values([], axes, sides)
        else:
            old_axes = old.axes if old else (None,) * len(subject)
            parsed = [self._side(q, side, lines, old_axes[side]) for side, q in enumerate(subject)]
            axes, sides = tuple(axis for axis, _ in parsed), [places for _, places in parsed]
            values, sources = self._values(lines, axes, sides)
        if np.isnan(values).any() and self.default_axes is None:
            raise lines[-1].fault(f"{_absent(self.fitted, axes, values)}. Add it, or give the data")
        sources[~sources.astype(bool)] = lines[0]
        self.sources[key] = sources
        groups = [_groups(axis, places) for axis, places in zip(axes, sides, strict=True)]
        self.ties[key] = np.ravel_multi_index(np.ix_(*groups), values.shape[:-1])
        if self.fitted.scale:
            self._require_bands(axes, groups, lines[0])
        if old and [axis.key for axis in old.axes] == [axis.key for axis in axes]:
            scores, errors = self._scores(values, old.values), old.standard_errors
            if errors is not None:  # Each stays only beside the value that it was measured for.
                errors = np.where(scores == old.values, errors, np.nan)
            return replace(old, values=scores, standard_errors=errors)
        return Effect(axes, as_scores(self.fitted, values))

    def _default_places(self, axis: Axis) -> Places:
        flat = np.zeros(axis.n_slots) if self.fitted.scale else np.arange(axis.n_slots)
        return ruler_of(axis.quantity, self.fitted.schema).places(axis, flat)

    def _side(
        self, quantity: Quantity, side: int, lines: list[Line], old: Axis | None
    ) -> tuple[Axis, Places]:
        firsts: dict[str, Line] = {}
        for line in lines:
            firsts.setdefault(line.places[side], line)
        if "" in firsts:
            raise firsts[""].fault(f"{('at', 'and_at')[side]} is empty. Say where the value holds")
        axis, places = ruler_of(quantity, self.fitted.schema, old).axis(firsts)
        owners: dict[int, str] = {}
        for text in sorted(places, key=lambda text: len(places[text]) > 1):
            for slot in places[text]:
                if sorted(places[owners.setdefault(slot, text)]) != sorted(places[text]):
                    raise firsts[text].fault(f"{text!r} overlaps {owners[slot]!r}. Keep one")
        return axis, places

    def _require_bands(self, axes: tuple[Axis, ...], groups: list[np.ndarray], line: Line) -> None:
        for axis, group in zip(axes, groups, strict=True):
            if not is_banded(axis.knots, group[: len(axis.knots)]):
                raise line.fault("a card has bands, not knots. Write 'up to 28', 'over 28'")

    def _values(
        self, lines: list[Line], axes: tuple[Axis, ...], sides: list[Places]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The value and the line of each slot and output. A slot that has no line is blank."""
        shape = *(axis.n_slots for axis in axes), len(self.old_nodes[0].bias)
        if np.prod(shape, dtype=float) > _MOST_CELLS:
            raise InputError(f"An effect may have {_MOST_CELLS:,} values. Merge some of its lines.")
        values, sources = np.full(shape, np.nan), np.full(shape, None)
        for line in lines:
            if len(axes) == 1 and line.places[1] not in BLANKS:
                raise line.fault("and_at is for a pair. Name the effect as 'a & b', or empty it")
            slots = [places[text] for places, text in zip(sides, line.places, strict=False)]
            cells = np.ix_(*slots, self._outputs(line))
            for earlier in filter(None, sources[cells].ravel()):
                raise line.fault(f"this overlaps an earlier line ({earlier.where}). Keep one")
            values[cells], sources[cells] = line.value, line
        if not axes and None in sources and self.default_axes is None:
            raise lines[-1].fault(f"a class has no {BASE}. Add its line, or give the data")
        return values, sources

    @cached_property
    def _labels(self) -> list[str]:
        return list(map(level_of, self.fitted.classes.tolist()))

    def _outputs(self, line: Line) -> list[int]:
        labels = self._labels
        if len(labels) <= 2:
            return [0]
        if (name := find_name(line.label, labels)) is not None:
            return [labels.index(name)]
        if not line.label:
            return list(range(len(labels)))
        numbers = list(map(level_number, labels))
        if (value := level_number(line.label)) is not None and numbers.count(value) == 1:
            return [numbers.index(value)]
        raise line.fault(f"the model has no class {line.label!r}")

    def _scores(self, values: np.ndarray, old: np.ndarray, is_base: bool = False) -> np.ndarray:
        """A value that came back as it went out keeps its every bit."""
        is_same = np.isclose(values, as_values(self.fitted, old, is_base), ROUNDING, 0)
        return np.where(is_same, old, as_scores(self.fitted, values, is_base))


def _halves(text: str, sign: str) -> Iterator[tuple[str, str]]:
    """Each way to cut `text` at a `sign`, which names may hold too."""
    return ((text[:i], text[i + 1 :]) for i, letter in enumerate(text) if letter == sign)


def _groups(axis: Axis, places: Places) -> np.ndarray:
    """For each slot, the first that shares its place."""
    groups = np.arange(axis.n_slots)
    for slots in places.values():
        groups[slots] = min(slots)
    return groups


def _absent(fitted: Fitted, axes: tuple[Axis, ...], values: np.ndarray) -> str:
    *slots, output = np.argwhere(np.isnan(values))[0]
    names = []
    for axis, slot in zip(axes, slots, strict=True):
        places = ruler_of(axis.quantity, fitted.schema).places(axis, np.zeros(axis.n_slots))
        names += [repr(name) for name, members in places.items() if slot in members]
    of_class = f" of the class {fitted.classes[output]}" if len(fitted.classes) > 2 else ""
    return f"this effect has no line for {' and '.join(names)}{of_class}"
