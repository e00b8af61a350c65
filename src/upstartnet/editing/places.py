"""What the table calls each place on an axis, and the axis that some such names make.

A place is what one line speaks of: a level or a group of levels, a band, a knot, a code or a gap.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from upstartnet.editing.lines import Line, find_name
from upstartnet.explain.names import named_values, unit_of
from upstartnet.explain.points import ANY_OTHER, MISSING, is_banded
from upstartnet.explain.wording import number, position
from upstartnet.model.axis import CELL, Axis, Quantity
from upstartnet.table.column import Column, level_number
from upstartnet.table.numbers import Readings
from upstartnet.table.schema import Schema

Places = dict[str, list[int]]  # The slots of each, by name.
ANY_VALUE = "any value"
_POOLED = "(rare or new)"
_WORDS = r"over|up to|code|any value|\(?missing\)?"
_PART = re.compile(rf"(?is)({_WORDS})?\s*(.*)")
_BETWEEN_PARTS = re.compile(rf"(?i)(?:\s*,\s*|\s+and\s+|\s+)(?={_WORDS})")
# Other ways to write a band, each with the table's own. "< 28" is none: its edge is in the next.
_SPELLINGS = (
    (r"^\(([^,;]+)[,;]([^,;]+)(\]|(?<=inf)\))$", r"over \1, up to \2"),
    (r"^>?\s*(-?[\d.,]+)\s*(?:-|\u2013|to)\s*(-?[\d.,]+)$", r"over \1, up to \2"),
    (r"<=|\u2264", "up to "),
    (r">(?!=)|above", "over "),
    (r"over -inf,|, up to\s+\+?inf", ""),
)
ROUNDING = 1e-13  # A spreadsheet keeps 15 digits.


def ruler_of(quantity: Quantity, schema: Schema, old: Axis | None = None) -> "Levels | Numbers":
    column = schema.columns[quantity.column]
    return Levels(quantity, column) if column.kind == "category" else Numbers(quantity, schema, old)


@dataclass(frozen=True)
class Levels:
    quantity: Quantity
    column: Column

    @cached_property
    def _codes(self) -> dict[str, int]:
        """By name. The gap is -1, any other level -2, and they give way to a level so named."""
        codes = {level: code for code, level in enumerate(self.column.levels)}
        for name, code in ((MISSING, -1), (ANY_OTHER, -2), (_POOLED, len(codes))):
            while name in codes:
                name = f"({name})"
            codes[name] = code
        return codes

    @cached_property
    def _names(self) -> dict[int, str]:
        return {code: name for name, code in self._codes.items()}

    def spelled(self, code: float) -> str:
        return self._names[int(code)]

    def places(self, axis: Axis, table: np.ndarray, has_groups: bool = False) -> Places:
        """`table` has the slots first. If it `has_groups`, levels of equal values are one place."""
        groups = defaultdict(list)
        for slot in [*range(1, axis.n_slots - 1), 0]:
            groups[(table[slot] + 0.0).tobytes() if has_groups else slot].append(slot)
        names = list(map(self.spelled, [-2, *axis.codes, -1]))
        return {
            self._joined([names[slot] for slot in slots]): slots
            for slots in (*groups.values(), [axis.n_slots - 1])
        }

    def _joined(self, names: list[str]) -> str:
        """As a line of CSV, with as few quotes as leave no doubt."""
        if len(names) == 1 and names[0] == names[0].strip():
            return names[0]
        is_taken = ", ".join(names) in self._codes
        return ", ".join(
            '"{}"'.format(name.replace('"', '""'))
            if is_taken or re.search(r'^\s|[,"\r\n]|\s$', name)
            else name
            for name in names
        )

    def axis(self, lines: Mapping[str, Line]) -> tuple[Axis, Places]:
        """From each place's name, with the first line that has it."""
        groups = {text: self._group(text, line) for text, line in lines.items()}
        codes = sorted({code for group in groups.values() for code in group if code >= 0})
        slots = {code: slot for slot, code in enumerate([-2, *codes, -1])}
        axis = Axis(self.quantity, np.zeros(1), np.array(codes, float))
        return axis, {text: [slots[code] for code in group] for text, group in groups.items()}

    def _group(self, text: str, line: Line) -> list[int]:
        if (code := self._code(text)) is not None:
            return [code]
        codes = []
        for cells in csv.reader(text.splitlines(keepends=True), skipinitialspace=True):
            for name in cells:
                if (code := self._code(name)) is None:
                    raise line.fault(
                        f"{self.column.name!r} has no level {name!r} in this model. Spell it as "
                        f"the table did; rare and new levels are all {ANY_OTHER}"
                    )
                codes.append(code)
        return codes

    def _code(self, text: str) -> int | None:
        if (name := find_name(text, self._codes)) is not None:
            return self._codes[name]
        if (value := level_number(text)) is not None:  # A spreadsheet turns 007 into 7.
            return self.column.code_of_number(value)
        return -1 if text.lower() == "missing" else None


@dataclass(frozen=True)
class Numbers:
    quantity: Quantity
    schema: Schema
    old: Axis | None = None  # The axis that is being replaced.

    @cached_property
    def _named(self) -> dict[int, str]:
        return named_values(self.quantity, self.schema)

    @property
    def _is_date(self) -> bool:
        kind = self.schema.columns[self.quantity.column].kind
        return kind == "date" and self.quantity.source == CELL

    def spelled(self, value: float) -> str:
        """With every digit, since a person must put a row where the model does."""
        if value in self._named:
            return self._named[int(value)]
        if self._is_date:
            return position(self.schema.columns[self.quantity.column], value)
        return number(value / unit_of(self.quantity, self.schema), 17)

    def places(self, axis: Axis, table: np.ndarray, has_groups: bool = False) -> Places:
        knots, places = axis.knots.tolist(), {}
        if is_banded(axis.knots, table[: len(knots)]):
            edges = [None, *map(self.spelled, knots[1::2]), None]
            for band, (low, high) in enumerate(pairwise(edges)):
                limits = [f"over {low}"] * bool(low) + [f"up to {high}"] * bool(high)
                places[", ".join(limits) or ANY_VALUE] = _slots_of_band(band, len(knots))
        else:
            for slot, knot in enumerate(knots):
                is_after_step = slot > 0 and knots[slot - 1] == knot
                places["over " * is_after_step + self.spelled(knot)] = [slot]
        for slot, code in enumerate(axis.codes.tolist(), len(knots)):
            places[f"code {self.spelled(code)}"] = [slot]
        return places | {MISSING: [axis.n_slots - 1]}

    def axis(self, lines: Mapping[str, Line]) -> tuple[Axis, Places]:
        """From each place's name, with the first line that has it."""
        parts = {text: self._parts(text, line) for text, line in lines.items()}
        is_curve = any(word == "" for said in parts.values() for word, _ in said)
        knots, places = (_knots if is_curve else _bands)(parts, lines)
        codes = sorted({value for said in parts.values() for word, value in said if word == "code"})
        slots = {code: slot for slot, code in enumerate(codes, len(knots))}
        for text, said in parts.items():
            places[text] += [slots[value] for word, value in said if word == "code"]
            places[text] += [len(knots) + len(codes) for word, _ in said if "missing" in word]
        has_sloped_ends = len(knots) > 1 and knots[0] < knots[1] and knots[-2] < knots[-1]
        runs_on = bool(self.old and self.old.runs_on and has_sloped_ends)
        if len(knots) == 1 and self.old and len(self.old.knots) == 1:
            knots = self.old.knots.tolist()  # Where a lone knot stands means nothing.
        return Axis(self.quantity, np.array(knots), np.array(codes, float), runs_on), places

    def _parts(self, text: str, line: Line) -> list[tuple[str, float]]:
        """Each word with its number. A knot has no word."""
        for other, usual in _SPELLINGS:
            text = re.sub(other, usual, text, flags=re.IGNORECASE).strip()
        parts = []
        for part in _BETWEEN_PARTS.split(text):
            word, rest = _PART.findall(part)[0]
            is_bare = word.lower() not in ("", "over", "up to", "code") and not rest
            parts.append((word.lower(), np.nan if is_bare else self._value(rest, line)))
        return parts

    def _value(self, text: str, line: Line) -> float:
        values = {name: float(value) for value, name in self._named.items()}
        if (name := find_name(text, values)) is not None:
            return values[name]
        value = _moment(text) if self._is_date else _amount(text, line.decimal)
        value *= unit_of(self.quantity, self.schema)
        if not np.isfinite(value):
            a, b = ("2020-01-31", "2021-06-30") if self._is_date else (28, 36)
            raise line.fault(
                f"{text!r} cannot be read. Write a knot as {a}, a band as 'up to {a}', 'over {a}, "
                f"up to {b}' or 'over {b}', a code as 'code {a}', and the gap as {MISSING}"
            )
        known = np.append(self.old.knots, self.old.codes) if self.old else np.array([value])
        nearest = known[np.abs(known - value).argmin()]
        return float(nearest) if abs(nearest - value) <= ROUNDING * abs(value) else value


def _moment(text: str) -> float:
    try:
        is_iso = re.match(r"\d+-\d\d-\d\d", text)  # Any other order of day and month is doubtful.
        return float(np.datetime64(text, "us").astype(np.int64) / 1e6) if is_iso else np.nan
    except ValueError:
        return np.nan


def _amount(text: str, decimal: str) -> float:
    """The table's own numbers are text, and so keep their point in any spreadsheet."""
    if (plain := level_number(text)) is not None:
        return plain
    return float(Readings.of(pa.array([text])).under(decimal)[0])


def _slots_of_band(band: int, n_knots: int) -> list[int]:
    return [slot for slot in (2 * band - 1, 2 * band) if 0 <= slot < n_knots]


_Parts = Mapping[str, list[tuple[str, float]]]


def _knots(parts: _Parts, lines: Mapping[str, Line]) -> tuple[list[float], Places]:
    said = [(word, value, text) for text in parts for word, value in parts[text]]
    plain = {value for word, value, _ in said if word == ""}
    for word, value, text in said:
        if word in ("up to", ANY_VALUE) or (word == "over" and value not in plain):
            raise lines[text].fault(f"{text!r} is a band among knots. Use one kind in an effect")
    points = sorted({(value, word) for word, value, _ in said if word in ("", "over")})
    slots = {point: slot for slot, point in enumerate(points)}
    places = {
        text: [slots[value, word] for word, value in parts[text] if (value, word) in slots]
        for text in parts
    }
    return [value for value, _ in points], places


def _bands(parts: _Parts, lines: Mapping[str, Line]) -> tuple[list[float], Places]:
    bands = []
    for text, said in parts.items():
        ends = [(word, value) for word, value in said if word in ("over", "up to", ANY_VALUE)]
        low, high = dict(ends).get("over", -np.inf), dict(ends).get("up to", np.inf)
        if low >= high or len(dict(ends)) < len(ends):
            raise lines[text].fault(f"{text!r} is no band. Write 'over LOW, up to HIGH'")
        bands += [(low, high, text)] * bool(ends)
    bands.sort()
    reached, before = -np.inf, "the lowest values"
    for low, high, text in bands:
        if low != reached:
            problem = "there is a gap between" if low > reached else "there is an overlap between"
            raise lines[text].fault(f"{problem} {before} and {text!r}. Make the edges meet")
        reached, before = high, repr(text)
    if bands and reached < np.inf:
        raise lines[text].fault(f"there is a gap above {before}. Add a band 'over ...'")
    knots = [low for low, _, _ in bands[1:] for _ in range(2)] or [0.0]
    slots = {text: _slots_of_band(band, len(knots)) for band, (_, _, text) in enumerate(bands)}
    return knots, {text: slots.get(text, []) for text in parts}
