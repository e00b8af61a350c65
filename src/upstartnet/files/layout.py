"""Finding where a table starts, and its columns' names, among the first rows of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import median_high

from upstartnet.errors import InputError
from upstartnet.files.names import numbered
from upstartnet.files.options import ReadOptions
from upstartnet.table.dialect import SHEET_ERRORS
from upstartnet.table.text import note

HEAD_ROWS = 200
UNNAMED = "Unnamed: "  # As pandas calls such a column, so that a model fitted on a frame matches.
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MEASURE = re.compile(r"[^A-Za-z]*\d[^A-Za-z]*([eET][^A-Za-z]+Z?)?")  # A number, amount or date.
_MOST_HEADER_ROWS = 4
_FEWEST_TELLING_ROWS = 6

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    first_data: int  # An index into the rows.
    row_names: tuple[str, ...] = ()


def find_layout(rows: Sequence[Row], source: str, options: ReadOptions) -> Layout:
    """Pass over titles and empty rows, and say so; then name the columns."""
    rows = [[cell.strip() for cell in row] for row in rows]
    if (start := first_row(rows, options)) is None:
        raise InputError(f"{source} is empty.")
    if above := [row for row in rows[:start] if any(row)]:
        hint = ", and --header-rows N that it has several rows of names" * (_count(above[-1]) > 1)
        note(
            f"{source}: skipped what stands above the table, from "
            f"{' '.join(filter(None, above[0]))[:60]!r}. --skip-lines N says where it starts{hint}."
        )
    header, first_data = rows[start], start + (options.header_rows or 1)
    body = [row for row in rows[first_data:] if any(row)]
    if not options.header:
        width = Counter(map(len, [header, *body])).most_common(1)[0][0]
        return Layout([numbered(place) for place in range(width)], start)
    is_short = _is_one_name_short(header, body)
    header = ["", *header] if is_short else header
    # Trailing separators leave cells past the last name, with nothing under them.
    width = max(extent(header), median_high([extent(row) for row in body] or [0]))
    names = [name or f"{UNNAMED}{place}" for place, name in enumerate(header[:width])]
    if options.header_rows is None and _looks_like_data(header, body):
        note(f"{source}: the first row looks like data, not names. If it is, add --no-header.")
        return Layout(_told_apart(names), first_data)
    if options.header_rows is None and (more := _more_header(rows[first_data:], options)):
        note(
            f"{source}: what stands under the names looks like more header, not data. "
            f"If it is, add --header-rows {more + 1}."
        )
    require_distinct(names, source)
    has_row_names = is_short or (names[0] == f"{UNNAMED}0" and _are_row_numbers(body))
    return Layout(names, first_data, (names[0],) * has_row_names)


def require_distinct(names: Sequence[str], source: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{source} has more than one column named {repeated[0]!r}. Rename one; or, if that "
            "row is not the header, use --skip-lines or --no-header."
        )


def extent(row: Row) -> int:
    """The number of cells up to the last that holds something."""
    size = len(row)
    while size and not row[size - 1].strip():
        size -= 1
    return size


def _count(row: Row) -> int:
    return sum(map(bool, row))


def first_row(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """Where the table starts: at the first row that is nearly as full as the usual one."""
    filled = [place for place, row in enumerate(rows) if any(row)]
    if not filled or options.skip_lines is not None:
        return filled[0] if filled else None
    usual = median_high(_count(rows[place]) for place in filled[len(filled) // 2 :])
    if not options.header:  # A sparse row may be data, so only a lone cell is a title.
        return next(place for place in filled if len(rows[place]) > 1 or usual == 1)
    # Of several header rows, the first may name only each group of columns.
    least = usual * 2 / 3 if (options.header_rows or 1) == 1 else min(usual - 1, 1)
    start = next(
        place
        for place in filled
        if _count(rows[place]) > least or (not rows[place][0] and all(rows[place][1:]))
    )
    body = [rows[place] for place in filled if place >= start]
    above = [
        p
        for p in filled
        if p < start and (_count(rows[p]) > 1 or _is_one_name_short(rows[p], body))
    ]
    if above and _looks_like_data(body[0], body[1:]):
        return above[-1]  # A header that is too short.
    return start


def _is_one_name_short(header: Row, body: Sequence[Row]) -> bool:
    """Whether the rows start with names of their own, as R's write.table leaves them."""
    firsts = [row[0] for row in body]
    return (
        any(extent(row) > extent(header) for row in body)
        and all(len(row) == len(header) + 1 for row in body)
        and len(set(firsts) - {""}) == len(firsts)
        and not any(_NUMBER.fullmatch(cell) and not cell.isdecimal() for cell in firsts)
    )


def _are_row_numbers(body: Sequence[Row]) -> bool:
    """Whether the first cells are whole numbers that seldom repeat, or that count up in runs."""
    if not all(re.fullmatch(r"\d{1,18}", row[0]) for row in body):
        return False
    numbers = [int(row[0]) for row in body]
    steps = sum(after == before + 1 for before, after in pairwise(numbers))
    return len(set(numbers)) >= 0.9 * len(numbers) or steps >= len(numbers) / 2


def _more_header(rows: Sequence[Row], options: ReadOptions) -> int:
    """How many of the first rows have words that do not belong in their columns."""
    gaps = {"", *options.missing, *SHEET_ERRORS}
    below = zip_longest(*rows[_MOST_HEADER_ROWS - 1 :], fillvalue="")
    columns = [[cell for cell in column if cell not in gaps] for column in below]
    for place, row in enumerate(rows[: _MOST_HEADER_ROWS - 1]):
        verdicts = [
            _belongs(c, column) for c, column in zip(row, columns, strict=False) if c not in gaps
        ]
        if any(row) and verdicts.count(False) <= 2 * verdicts.count(True):
            return place if any(map(any, rows[:place])) else 0
    return _MOST_HEADER_ROWS - 1 if any(map(any, rows[: _MOST_HEADER_ROWS - 1])) else 0


def _belongs(cell: str, column: Sequence[str]) -> bool | None:
    """None where the column's cells are too few or too varied to tell."""
    if len(column) >= _FEWEST_TELLING_ROWS / 2 and all(map(_MEASURE.fullmatch, column)):
        return bool(_MEASURE.fullmatch(cell))
    if set(column) == {cell}:  # A survey heads each choice's column with that choice.
        return None
    repeats = len(column) >= max(3 * len(set(column)), _FEWEST_TELLING_ROWS)
    return cell in column or (False if repeats else None)


def _looks_like_data(first: Row, body: Sequence[Row]) -> bool:
    """Whether most cells are numbers, or come again further down their columns."""
    counting = [int(cell) for cell in first if cell.isdecimal() and len(cell) < 10]
    is_series = len(counting) > 2 and all(b - a == 1 for a, b in pairwise(counting))
    signs = [
        (bool(_NUMBER.fullmatch(cell)) and not (is_series and cell.isdecimal()))
        or (not is_series and any(row[place : place + 1] == [cell] for row in body))
        for place, cell in enumerate(first)
        if cell
    ]
    repeated_header = any(row == first for row in body) and not any(map(_NUMBER.fullmatch, first))
    return sum(signs) * 2 >= len(signs) and not (repeated_header and len(set(first)) == len(first))


def _told_apart(names: Sequence[str]) -> list[str]:
    repeated = {name for name, count in Counter(names).items() if count > 1}
    return [f"{name} ({n})" if name in repeated else name for n, name in enumerate(names, 1)]
