"""What terms, quantities, columns and classes are called, and what they are measured in."""

import calendar
import math
from collections import Counter
from difflib import get_close_matches
from typing import Any

import numpy as np

from upstartnet.errors import InputError
from upstartnet.explain.wording import ALL_DIGITS, DAY, number, position
from upstartnet.fitted import Fitted
from upstartnet.network.tables import CELL, DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Quantity
from upstartnet.network.terms import COLUMN, LEVEL, MISSING, ONE, RAMP, STEP
from upstartnet.table.schema import Column, Schema

OTHER_LEVEL = "(rare or new)"
_KNOT_DIGITS = 3
_THRESHOLD_DIGITS = 6  # A rule must sort rows as the model does; a knot only bends a curve.
_QUANTITIES = {CELL: "{}", DIFFERENCE: "{} - {}", RATIO: "{} / {}"}
_QUANTITIES |= {HOUR: "hour of {}", WEEKDAY: "weekday of {}", MONTH: "month of {}"}
_CALENDAR = {WEEKDAY: tuple(calendar.day_abbr), MONTH: tuple(calendar.month_abbr)}


def find_column(schema: Schema, column: str | int) -> int:
    """The index of a column that the model reads, from its name or position."""
    names = [known.name for known in schema.columns]
    if str(column) in names:
        index = names.index(str(column))
    elif isinstance(column, int | np.integer) and -len(names) <= column < len(names):
        index = int(column) % len(names)
    else:
        near = get_close_matches(str(column), names, n=1)
        hint = f"Did you mean {near[0]!r}?" if near else "Give a name or a position from 0."
        raise InputError(f"The model has no column {column!r}. {hint}")
    if schema.columns[index].kind == "ignored":
        reason = schema.columns[index].reason
        raise InputError(f"The model leaves out the column {names[index]!r} ({reason}).")
    return index


def find_label(fitted: Fitted, towards: Any) -> int:
    """The index of a class; without one, the positive of two, or a regression's score."""
    labels = fitted.classes.tolist()
    if towards is None and len(labels) <= 2:
        return min(fitted.positive, len(labels) - 1)
    if fitted.is_regression:
        raise InputError("A regression's contributions are to its prediction. Leave out towards.")
    for place, label in enumerate(labels):
        if np.ndim(towards) == 0 and (label == towards or fitted.classes[place] == towards):
            return place
    known = ", ".join(map(repr, labels[:10])) + ", ..." * (len(labels) > 10)
    raise InputError(f"towards={towards!r} is none of the model's classes. Pass one of {known}.")


def quantity_name(quantity: Quantity, schema: Schema) -> str:
    name = _QUANTITIES[quantity.source].format(*(schema.columns[c].name for c in quantity.columns))
    return f"{name} (days)" if unit_of(quantity, schema) == DAY else name


def unit_of(quantity: Quantity, schema: Schema) -> float:
    """What a quantity is divided by to be told: the time between two dates is in days."""
    dates = all(schema.columns[index].kind == "date" for index in quantity.columns)
    return DAY if dates and quantity.source == DIFFERENCE else 1.0


def as_column(quantity: Quantity, schema: Schema, knots: np.ndarray) -> Column:
    """A quantity as if it were a column of the table, whose range is that of `knots`."""
    if quantity.source == CELL:
        return schema.columns[quantity.column]
    low, high = (knots[[0, -1]] / unit_of(quantity, schema)).tolist()
    levels = _CALENDAR.get(quantity.source, ())
    kind: Any = "category" if levels else "number"
    return Column(quantity_name(quantity, schema), kind, levels, low, high, holds="numbers")


def term_names(terms: np.ndarray, schema: Schema) -> list[str]:
    """A name for each term, with as many digits as it takes to tell them apart."""
    wording = _Wording(terms.ravel(), schema)
    names = []
    for first, second in terms.tolist():
        factors = [factor for factor in (first, second) if factor[0] != ONE]
        if len(factors) == 2:
            names.append(" * ".join(wording.within_product(factor) for factor in factors))
        else:
            names.append(wording.alone(factors[0]) if factors else "1")
    return names


def unit_scales(terms: np.ndarray, schema: Schema) -> np.ndarray:
    """What turns each term's weight into one per unit of its columns; a date's unit is a day."""
    units = np.array([DAY if column.kind == "date" else 1.0 for column in schema.columns])
    with np.errstate(over="ignore"):
        scales = np.where(terms["kind"] == COLUMN, terms["slope"] * units[terms["column"]], 1.0)
        return scales.prod(axis=1)


def condition(factors: np.ndarray, holds: bool, schema: Schema) -> str:
    """The test that a step, some of a column's levels or an is-missing makes, or its opposite."""
    if len(factors) == 1:
        return _Wording(factors, schema).test(factors[0].item(), holds)
    column, is_level = schema.columns[factors["column"][0]], factors["kind"] == LEVEL
    levels = ", ".join(level_name(column, int(code)) for code in factors["origin"][is_level])
    text = f"{column.name} {'in' if holds else 'not in'} {{{levels}}}"
    return f"{text} or missing" if column.gaps and is_level.all() != holds else text


def level_name(column: Column, code: int) -> str:
    if code < len(column.levels):
        return column.levels[code]
    return OTHER_LEVEL if OTHER_LEVEL not in column.levels else f"({OTHER_LEVEL})"


class _Wording:
    """Names for a set of factors, each given as the tuple of its fields."""

    def __init__(self, factors: np.ndarray, schema: Schema) -> None:
        self._columns = schema.columns
        wanted: dict[int, dict[float, int]] = {}
        for kind, index, origin, _, low, high, _ in set(factors.tolist()):
            if kind == STEP:
                wanted.setdefault(index, {})[origin] = _THRESHOLD_DIGITS
            elif kind in (COLUMN, RAMP):
                for value in filter(math.isfinite, (origin, low, high)):
                    wanted.setdefault(index, {}).setdefault(value, _KNOT_DIGITS)
        self._places = {
            index: distinct_positions(self._columns[index], digits)
            for index, digits in wanted.items()
        }

    def alone(self, factor: tuple) -> str:
        kind, index, _, _, low, high, _ = factor
        column = self._columns[index]
        if kind == RAMP:
            places = self._places[index]
            return f"ramp({column.name}, {places[low]} to {places[high]})"
        if kind != COLUMN:
            return self.test(factor, True)
        return self._held(factor) + (" (days)" if column.kind == "date" else "")

    def within_product(self, factor: tuple) -> str:
        kind, index, origin = factor[:3]
        if kind == RAMP:
            return self.alone(factor)
        if kind != COLUMN:
            return f"({self.alone(factor)})"
        centre = self._places[index][origin]
        if self._columns[index].kind == "date":
            return f"({self._held(factor)}, days since {centre})"
        if origin == 0:
            return self._held(factor)
        shift = f"+ {centre[1:]}" if origin < 0 else f"- {centre}"
        return f"({self._held(factor)} {shift})"

    def test(self, factor: tuple, holds: bool) -> str:
        kind, index, origin, _, _, _, gap = factor
        column = self._columns[index]
        if kind == MISSING:
            return f"{column.name} is {'missing' if holds else 'present'}"
        if kind == LEVEL:
            is_code = column.kind != "category"  # A correction may test for a special code.
            level = number(origin, 15) if is_code else level_name(column, int(origin))
            text = f"{column.name} {'=' if holds else '!='} {level}"
        else:
            text = f"{column.name} {'>' if holds else '<='} {self._places[index][origin]}"
        return f"{text} or missing" if column.gaps and (gap > 0.5) == holds else text

    def _held(self, factor: tuple) -> str:
        """A column's name, with its limits if they cut into the training range."""
        _, index, _, _, low, high, _ = factor
        column, places = self._columns[index], self._places[index]
        if low > column.low and high < column.high:
            return f"clip({column.name}, {places[low]} to {places[high]})"
        if low > column.low:
            return f"max({column.name}, {places[low]})"
        return f"min({column.name}, {places[high]})" if high < column.high else column.name


def distinct_positions(column: Column, digits: dict[float, int]) -> dict[float, str]:
    texts: dict[float, str] = {}
    unclear = list(digits)
    for extra in range(ALL_DIGITS):
        texts.update({value: position(column, value, digits[value] + extra) for value in unclear})
        uses = Counter(texts.values())
        unclear = [value for value, text in texts.items() if uses[text] > 1]
        if not unclear:
            break
    return texts
