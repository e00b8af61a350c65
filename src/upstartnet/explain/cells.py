"""Encoded values as the user knows them."""

from typing import Any

import numpy as np

from upstartnet.explain.names import level_name
from upstartnet.explain.wording import cell, printable
from upstartnet.table.schema import Column
from upstartnet.table.sources import Table


def moments(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * 1e6).astype("datetime64[us]")


def cells_of(column: Column, encoded: np.ndarray, table: Table, index: int) -> np.ndarray:
    """Column `index` of the schema, which was encoded from `table`, with None for a gap."""
    present = ~np.isnan(encoded)
    cells = np.full(len(encoded), None)
    if column.kind == "category":
        cells[present] = np.array([*column.levels, None])[encoded[present].astype(np.int64)]
        if (pooled := encoded == len(column.levels)).any():  # Their code has lost their names.
            by_name = table.named and column.name in table.names
            given = table.cells(table.names.index(column.name) if by_name else index)
            cells[pooled] = [str(value) for value in np.asarray(given, dtype=object)[pooled]]
    elif column.kind == "date":
        cells[present] = moments(encoded[present]).astype(object)
    else:
        cells[present] = encoded[present]
    return cells


def settings_of(column: Column, bands: np.ndarray) -> np.ndarray:
    """Values that, put in the user's table, are encoded as `bands`."""
    if column.kind != "category":
        return moments(bands) if column.kind == "date" else bands
    levels: list[Any] = list(column.levels)
    if column.holds == "booleans":
        levels = list(map(bool, column.level_values))
    elif column.holds == "numbers":
        levels = [int(value) if value.is_integer() else value for value in column.level_values]
    levels += [level_name(column, len(levels)), None]
    return np.array(levels, object)[np.nan_to_num(bands, nan=-1).astype(np.int64)]


def finding(name: str, value: Any) -> str:
    """Such as `age = 40` or `age is missing`."""
    return f"{printable(name)} {'is missing' if value is None else f'= {cell(value)}'}"
