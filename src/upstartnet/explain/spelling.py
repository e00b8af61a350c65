"""A table as a sum of named terms, which is how it appears among the weights."""

from itertools import pairwise, product

import numpy as np

from upstartnet.explain.names import as_column, distinct_positions, level_name, unit_of
from upstartnet.network.tables import Axis, Table
from upstartnet.table.schema import Schema

_KNOT_DIGITS, _EXACT_DIGITS = 3, 6


def table_terms(table: Table, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """The terms' names and their `(neurons, terms)` weights; the first is the constant."""
    names = [_axis_terms(axis, schema) for axis in table.axes]
    if len(names) == 2:
        names = [[_product(*pair) for pair in product(*names)]]
    return np.array(names[0], object), table.increments.reshape(len(table.values), -1)


def term_spreads(table: Table) -> np.ndarray:
    """Roughly the standard deviation of each of those terms."""
    means = np.ones(1)
    for axis in table.axes:
        on = axis.shares.copy()
        on[: len(axis.knots)] = np.cumsum(on[: len(axis.knots)][::-1])[::-1]
        on[0] = 1
        means = np.outer(means, on).ravel()
    return np.sqrt(np.abs(means * (1 - means)))


def _product(first: str, second: str) -> str:
    if not (first and second):
        return first or second
    return " * ".join(name if name.startswith("ramp(") else f"({name})" for name in (first, second))


def _axis_terms(axis: Axis, schema: Schema) -> list[str]:
    """In the order of `Axis.increments`; the constant has no name."""
    column, unit = as_column(axis.quantity, schema, axis.knots), unit_of(axis.quantity, schema)
    knots, exact, name = (axis.knots / unit).tolist(), (axis.exact / unit).tolist(), column.name
    steps = list(pairwise(knots))
    if schema.columns[axis.quantity.column].kind == "category":
        texts = {code: level_name(column, int(code)) for code in exact}
    else:
        precise = [*exact, *(low for low, high in steps if low == high)]
        digits = dict.fromkeys(knots, _KNOT_DIGITS) | dict.fromkeys(precise, _EXACT_DIGITS)
        texts = distinct_positions(column, digits)
    rises = [
        f"{name} > {texts[low]}" if low == high else f"ramp({name}, {texts[low]} to {texts[high]})"
        for low, high in steps
    ]
    return ["", *rises, *(f"{name} = {texts[value]}" for value in exact), f"{name} is missing"]
