"""What quantities, columns, levels and classes are called, and what they are measured in."""

import calendar
from difflib import get_close_matches
from typing import Any

import numpy as np

from upstartnet.errors import InputError
from upstartnet.explain.wording import DAY
from upstartnet.fitted import Fitted
from upstartnet.model.axis import CELL, DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Axis, Quantity
from upstartnet.table.schema import Column, Schema

OTHER_LEVEL = "(rare or new)"
_QUANTITIES = {CELL: "{}", DIFFERENCE: "{} - {}", RATIO: "{} / {}"}
_QUANTITIES |= {HOUR: "hour of {}", WEEKDAY: "weekday of {}", MONTH: "month of {}"}


def find_column(schema: Schema, column: str | int) -> int:
    """The index of a column that the model reads, from its name or position."""
    names = schema.names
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
        return min(fitted.positive, len(labels) - 1) if labels else 1
    if fitted.is_regression:
        raise InputError("A regression's contributions are to its prediction. Leave out towards.")
    for place, label in enumerate(labels):
        if np.ndim(towards) == 0 and (label == towards or fitted.classes[place] == towards):
            return place
    known = ", ".join(map(repr, labels[:10])) + ", ..." * (len(labels) > 10)
    raise InputError(f"towards={towards!r} is none of the model's classes. Pass one of {known}.")


def role_of(fitted: Fitted, column: int) -> str | None:
    """For a column whose weight is not fitted."""
    return {fitted.exposure: "exposure", fitted.offset: "offset"}.get(column)


def quantity_name(quantity: Quantity, schema: Schema) -> str:
    name = _QUANTITIES[quantity.source].format(*(schema.columns[c].name for c in quantity.columns))
    return f"{name} (days)" if unit_of(quantity, schema) == DAY else name


def unit_of(quantity: Quantity, schema: Schema) -> float:
    """What a quantity is divided by to be told: the time between two dates is in days."""
    dates = all(schema.columns[index].kind == "date" for index in quantity.columns)
    return DAY if dates and quantity.source == DIFFERENCE else 1.0


def as_column(axis: Axis, schema: Schema) -> Column:
    """An axis's quantity as if it were a column of the table, with the range of its knots."""
    quantity = axis.quantity
    if quantity.source == CELL:
        return schema.columns[quantity.column]
    low, high = (axis.knots[[0, -1]] / unit_of(quantity, schema)).tolist()
    return Column(quantity_name(quantity, schema), "number", low=low, high=high, holds="numbers")


def level_name(column: Column, code: int) -> str:
    if code < len(column.levels):
        return column.levels[code]
    return OTHER_LEVEL if OTHER_LEVEL not in column.levels else f"({OTHER_LEVEL})"


def named_values(quantity: Quantity, schema: Schema) -> dict[int, str]:
    """Each value's name, for a quantity that is told by names: weekdays, months, yes and no."""
    if quantity.source == WEEKDAY:
        return dict(enumerate(calendar.day_abbr))
    if quantity.source == MONTH:
        return dict(enumerate(calendar.month_abbr[1:], 1))
    column = schema.columns[quantity.column]
    if quantity.source == CELL and column.kind == "category":
        return {code: level_name(column, code) for code in range(len(column.levels) + 1)}
    return {0: "False", 1: "True"} if quantity.source == CELL and column.holds == "booleans" else {}
