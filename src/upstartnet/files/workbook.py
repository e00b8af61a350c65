"""A sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, locator
from upstartnet.files.layout import HEAD_ROWS, UNNAMED, find_layout, first_row
from upstartnet.files.names import matches, numbered
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import Source
from upstartnet.table.cells import LARGEST_EXACT
from upstartnet.table.numbers import unmistakable
from upstartnet.table.text import listed, note

_DAY_ZERO = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}
_CELL = re.compile(rb'<c r="([A-Z]+\d+)"([^>]*)>(<f[^<]*(?:</f>)?)?(?:<v>([^<]*))?')


def read_workbook(source: Source, options: ReadOptions) -> Iterator[Cells]:
    source.file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(source.file)
        sheet = _chosen_sheet(book, source.name, options)
        top, rows = _rows(sheet, options)
    except CalamineError as error:
        raise InputError(
            f"{source.name} cannot be read as a workbook ({error}). "
            "If it is a zip archive, unpack it first."
        ) from None
    name = f"{source.name} (sheet {sheet.name!r})"
    unsaved = _inspect(source, book, sheet, top, rows) if options.trained.inspects_sheets else []
    layout = find_layout(_head(rows), name, options)
    body = rows[layout.first_data :]
    columns = {}
    for place in range(len(rows[0])):
        column = [row[place] for row in body]
        if place < len(layout.names):
            columns[layout.names[place]] = _column(column)
        elif any(cell != "" for cell in column):
            columns[f"{UNNAMED}{place}" if options.header else numbered(place)] = _column(column)
    first = top + layout.first_data + 1
    where = locator(f"{name}, row", range(first, first + len(body)))
    cells = Cells(pa.table(columns), name, where, named=options.header, row_names=layout.row_names)
    names = dict(enumerate(layout.names))
    faults = {names[c]: r - layout.first_data for r, c in unsaved[::-1] if c in names}
    yield replace(
        cells, unsaved={n: where(row) for n, row in faults.items() if 0 <= row < len(body)}
    )


def _inspect(
    source: Source, book: Any, sheet: Any, top: int, rows: list[list[Any]]
) -> list[tuple[int, int]]:
    """Mend the negative times in `rows`, and list the places of formulas with no saved value.

    The library wraps -6:00 to 18:00 and hides formulas, so an .xlsx file's own cells are searched.
    """
    from xlsxwriter.utility import xl_cell_to_rowcol

    stored, recalculates = _sheet_xml(source, book.sheet_names.index(sheet.name))
    odd = [cell for cell in _CELL.findall(stored) if cell[2] or cell[3].startswith(b"-")]
    # Some programs save 0 for every formula, and ask for them to be worked out on opening.
    are_stubs = recalculates and all(value == b"0" for *_, formula, value in odd if formula)
    unsaved = []
    for name, attributes, formula, value in odd:
        row, place = xl_cell_to_rowcol(name.decode())
        row, place = row - top, place - (sheet.start or (0, 0))[1]
        if formula and (are_stubs or not (value or b't="str"' in attributes)):
            unsaved.append((row, place))
        elif row >= 0 and value.startswith(b"-") and isinstance(rows[row][place], time):
            rows[row][place] = timedelta(seconds=round(float(value) * 86_400, 3))
    return unsaved


def _sheet_xml(source: Source, number: int) -> tuple[bytes, bool]:
    """A sheet of an .xlsx file, and whether the book asks to be recalculated."""
    with (
        suppress(zipfile.BadZipFile, LookupError, ValueError),
        zipfile.ZipFile(source.file) as archive,
    ):
        about = archive.read("xl/workbook.xml")
        sheet = ElementTree.fromstring(about).findall("{*}sheets/{*}sheet")[number]
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        (path,) = (ln.attrib["Target"] for ln in links if ln.get("Id") in sheet.attrib.values())
        stored = archive.read(path[1:] if path.startswith("/") else f"xl/{path}")
        return stored, b'fullCalcOnLoad="1"' in about
    return b"", False


def _rows(sheet: Any, options: ReadOptions) -> tuple[int, list[list[Any]]]:
    """The rows that are not skipped, after the number of those above them."""
    top = (sheet.start or (0, 0))[0]
    skipped = max((options.skip_lines or 0) - top, 0)
    return top + skipped, sheet.to_python()[skipped:]


def _head(rows: list[list[Any]]) -> list[list[str]]:
    return [[_spelled(cell).strip() for cell in row] for row in rows[:HEAD_ROWS]]


def _chosen_sheet(book: CalamineWorkbook, source: str, options: ReadOptions) -> Any:
    """The sheet asked for, or else the first visible table with most of the wanted columns."""
    asked = options.sheet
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

    def promise(sheet: Any) -> tuple[int, bool]:
        head = _head(_rows(sheet, options)[1]) if len(names) > 1 and sheet.height > 1 else []
        start = first_row(head, options) if options.header else None
        found = {} if start is None else matches(options.wanted, head[start])
        return len(found), min(sheet.height, sheet.width) > 1

    sheet = max(sheets, key=promise, default=None) or book.get_sheet_by_index(0)
    if len(names) > 1:
        note(f"{source}: read sheet {sheet.name!r} of {listed(names)}. --sheet picks another.")
    return sheet


def _column(cells: Sequence[Any]) -> pa.Array:
    """Numbers if the sheet holds only numbers there; otherwise text."""
    kinds = {type(cell) for cell in cells if cell != ""}
    if kinds <= {int, float}:
        numbers = [None if cell == "" else float(cell) for cell in cells]
        is_whole = all(n.is_integer() and abs(n) < LARGEST_EXACT for n in numbers if n is not None)
        return pa.array(numbers, pa.float64()).cast(pa.int64() if is_whole else pa.float64())
    if kinds & {time, timedelta}:
        cells = list(map(_past_midnight, cells))
    texts = (unmistakable(_spelled(c)) if type(c) is float else _spelled(c) for c in cells)
    return pa.array(texts, pa.string())


def _past_midnight(cell: Any) -> Any:
    """Under a format such as h:mm, a time of 24 hours or more arrives as a day in 1900 or 1904."""
    if not isinstance(cell, date) or cell.year not in _DAY_ZERO:
        return cell
    return datetime.fromisoformat(cell.isoformat()) - _DAY_ZERO[cell.year]


def _spelled(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)
