"""The lines of an edited table, from a frame or from a file as people save it."""

import math
import os
import re
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.files.batches import read_batches
from upstartnet.files.cells import joined
from upstartnet.files.options import ReadOptions
from upstartnet.table.cells import level_of, number_of
from upstartnet.table.numbers import Readings

BASE, SHEET = "(base)", "table"
_REQUIRED, _OPTIONAL = ("effect", "at", "value"), ("node", "and_at", "class")
BLANKS = ("", "NA", "NaN", "nan")  # R and pandas may write a blank so.
_NODE = re.compile(r"([0-9]{1,9})([.,]0*)?")


@dataclass(frozen=True)
class Line:
    where: str
    node: int
    effect: str
    places: tuple[str, str]  # `at` and `and_at`.
    label: str  # Its class.
    value: float  # NaN for a blank.
    decimal: str = "."  # The decimal mark of the table that it is in.

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}.")


def find_name(text: str, names: Collection[str]) -> str | None:
    """The one that `text` spells, perhaps with other padding or case, as a spreadsheet leaves it.

    A CSV file has an apostrophe before a name that looks like a formula.
    """
    for spelling in (text, text.removeprefix("'")):
        if spelling in names:
            return spelling
    folded = text.removeprefix("'").strip().casefold()
    alike = [name for name in names if name.strip().casefold() == folded]
    return alike[0] if len(alike) == 1 else None


def read_lines(table: Any, options: ReadOptions | None = None) -> list[Line]:
    """A frame's lines are numbered as in its file, under a header that is line 1."""
    if isinstance(table, list) and table and isinstance(table[0], Line):
        return table
    if isinstance(table, str | os.PathLike):
        return _from_file(os.fspath(table), options or ReadOptions())
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise InputError("The table must be a frame, as `table()` gives, or the name of its file.")
    columns = {str(name): frame[name].to_list() for name in frame.columns}
    return _lines(columns, "The table", lambda row: f"The table, line {row + 2}", ".")


def _from_file(path: str, options: ReadOptions) -> list[Line]:
    options = replace(options, header_rows=1, keeps_totals=True, wanted=_REQUIRED)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*read sheet '{SHEET}'")
        cells = joined(list(read_batches(path, options)))
    cells.require_saved(_REQUIRED)
    decimal = options.decimal or ("," if cells.separator == ";" else ".")
    return _lines(cells.table.to_pydict(), cells.source, cells.where, decimal)


def _lines(
    columns: dict[str, list[Any]], source: str, where: Callable[[int], str], decimal: str
) -> list[Line]:
    named = {name: find_name(name, columns) for name in (*_REQUIRED, *_OPTIONAL)}
    for name in (name for name in _REQUIRED if named[name] is None):
        raise InputError(f"{source} has no column {name!r}. Start from the model's own table.")
    cells = {name: columns[spelled] for name, spelled in named.items() if spelled is not None}
    texts = {name: list(map(_text, column)) for name, column in cells.items()}
    readings = Readings.of(pa.array(texts["value"], pa.string()))
    decimal = readings.mark or decimal
    lines = []
    for row, value in enumerate(readings.under(decimal).tolist()):
        said = dict.fromkeys(_OPTIONAL, "") | {name: texts[name][row] for name in texts}
        if not any(said.values()):
            continue
        if said["value"] and (exact := number_of(cells["value"][row])) is not None:
            value = exact
        places = said["at"], said["and_at"]
        line = Line(where(row), 0, said["effect"], places, said["class"], value, decimal)
        if not math.isfinite(value) and said["value"] not in BLANKS:
            raise line.fault(f"the value {said['value']!r} is no number. Mend it or leave it blank")
        if not (node := _NODE.fullmatch("0" if said["node"] in BLANKS else said["node"])):
            raise line.fault(f"the node {said['node']!r} is not a node's number")
        lines.append(replace(line, node=int(node[1])))
    if not lines:
        raise InputError(f"{source} has no lines. Start from the model's own table.")
    return lines


def _text(cell: Any) -> str:
    return "" if np.ndim(cell) == 0 and pd.isna(cell) else level_of(cell).strip()
