"""The table as a workbook that is fit to hand to a committee."""

import io
from pathlib import Path
from typing import Any

import pandas as pd
from xlsxwriter import Workbook

from upstartnet.atomic import replacing
from upstartnet.editing.lines import SHEET
from upstartnet.errors import InputError

_HOW_TO_EDIT = (
    "To edit: every number under value stays as you write it, and every blank is fitted to the "
    "data. You may change, add and delete lines. Then run upstartnet edit."
)
_FORMATS = {"node": "0", "rows": "#,##0", "exposure": "#,##0.0", "weight": "#,##0.0"}
_WIDEST_TEXT, _NUMBER_WIDTH, _NOTE_WIDTH = 60, 12, 120


def write_workbook(table: pd.DataFrame, path: Path, has_shares: bool) -> None:
    """With `has_shares`, actual and expected are shown as percentages."""
    book = Workbook(packed := io.BytesIO(), {"in_memory": True})
    sheet = book.add_worksheet(SHEET)
    formats = _FORMATS | (dict.fromkeys(("actual", "expected"), "0.0%") if has_shares else {})
    effects = table[["node", "effect"]]
    starts_effect = (effects != effects.shift()).any(axis=1).tolist()
    for place, name in enumerate(table):
        cells = table[name]
        is_text = name in ("effect", "at", "and_at", "class")
        # The text format keeps what is typed there later, such as 1-5, from becoming a date.
        style = {"num_format": "@" if is_text else formats.get(name) or _number_format(cells)}
        plain, ruled = book.add_format(style), book.add_format(style | {"top": 1})
        width = min(cells.map(str).str.len().max(), _WIDEST_TEXT) if is_text else _NUMBER_WIDTH
        sheet.set_column(place, place, max(width, len(name) + 2) + 2, plain)
        heading = {"bold": True, "bg_color": "#E8ECF1", "align": "left" if is_text else "right"}
        sheet.write_string(0, place, name, book.add_format(heading))
        for row, cell in enumerate(cells.tolist()):
            form = ruled if starts_effect[row] else plain
            _write(sheet, row + 1, place, str(cell) if is_text else cell, form)
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    notes, wrapped = book.add_worksheet("notes"), book.add_format({"text_wrap": True})
    notes.set_column(0, 0, _NOTE_WIDTH)
    for row, note in enumerate([*table.attrs["notes"], _HOW_TO_EDIT]):
        _write(notes, row, 0, note, wrapped)
    for page in (sheet, notes):
        page.set_landscape()
        page.fit_to_pages(1, 0)
    book.close()
    with replacing(path) as scratch:
        scratch.write_bytes(packed.getvalue())


def _number_format(numbers: pd.Series) -> str:
    """About five digits of a usual number. The cells keep all of theirs."""
    usual = numbers[numbers != 0].abs().median()
    if numbers.dtype.kind == "i" or usual >= 10_000:
        return "#,##0"
    return "#,##0.00" if usual >= 100 else "0.000E+00" if usual < 0.001 else "0.0000"


def _write(sheet: Any, row: int, place: int, cell: str | float, form: Any) -> None:
    if cell == "" or cell != cell:
        sheet.write_blank(row, place, None, form)
    elif (sheet.write_string if isinstance(cell, str) else sheet.write)(row, place, cell, form):
        raise InputError(f"Line {row + 1:,} does not fit in a sheet. Write .csv or .parquet.")
