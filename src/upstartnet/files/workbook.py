"""A sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, locator, note
from upstartnet.files.layout import HEAD_ROWS, UNNAMED, find_layout
from upstartnet.files.names import listed, matches, numbered
from upstartnet.files.numbers import unmistakable
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import Source


def read_workbook(source: Source, options: ReadOptions) -> Iterator[Cells]:
    source.file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(source.file)
        sheet = _chosen_sheet(book, source.name, options.sheet)
        top = (sheet.start or (0, 0))[0]
        skipped = max((options.skip_lines or 0) - top, 0)
        rows = sheet.to_python()[skipped:]
    except CalamineError as error:
        raise InputError(
            f"{source.name} cannot be read as a workbook ({error}). "
            "If it is a zip archive, unpack it first."
        ) from None
    name = f"{source.name} (sheet {sheet.name!r})"
    layout = find_layout([list(map(_spelled, row)) for row in rows[:HEAD_ROWS]], name, options)
    body = rows[layout.first_data :]
    columns = {}
    for place in range(len(rows[0])):
        cells = [row[place] for row in body]
        if place < len(layout.names):
            columns[layout.names[place]] = _column(cells)
        elif any(cell != "" for cell in cells):
            columns[f"{UNNAMED}{place}" if options.header else numbered(place)] = _column(cells)
    first = top + skipped + layout.first_data + 1
    where = locator(f"{name}, row", range(first, first + len(body)))
    yield Cells(pa.table(columns), name, where, named=options.header)


def _chosen_sheet(book: CalamineWorkbook, source: str, asked: str | None) -> Any:
    """The sheet asked for, or else the first visible one that is shaped like a table."""
    names = book.sheet_names
    if asked is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        if (name := matches([asked], names).get(asked, by_number.get(asked))) is None:
            raise InputError(f"--sheet: {source} has no sheet {asked!r}. It has {listed(names)}.")
        return book.get_sheet_by_name(name)
    sheets = (
        book.get_sheet_by_name(about.name)
        for about in book.sheets_metadata
        if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
    )
    sheet = next((s for s in sheets if min(s.height, s.width) > 1), None)
    sheet = sheet or book.get_sheet_by_index(0)
    if len(names) > 1:
        note(f"{source}: read sheet {sheet.name!r} of {listed(names)}. --sheet picks another.")
    return sheet


def _column(cells: Sequence[Any]) -> pa.Array:
    """Numbers if the sheet holds only numbers there; otherwise text."""
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    texts = (unmistakable(_spelled(c)) if type(c) is float else _spelled(c) for c in cells)
    return pa.array(texts, pa.string())


def _spelled(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime):
        return cell.isoformat(" ")
    return cell.isoformat() if isinstance(cell, date) else str(cell)
