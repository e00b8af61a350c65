"""Finding where a table starts, and its columns' names, among the first rows of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from upstartnet.errors import InputError
from upstartnet.files.cells import note
from upstartnet.files.names import numbered
from upstartnet.files.options import ReadOptions

HEAD_ROWS = 200
UNNAMED = "Unnamed: "  # As pandas calls such a column, so that a model fitted on a frame matches.
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    first_data: int  # An index into the rows.


def find_layout(rows: Sequence[Row], source: str, options: ReadOptions) -> Layout:
    """Pass over titles and empty rows, and say so; then name the columns."""
    rows = [[cell.strip() for cell in row] for row in rows]
    filled = [place for place, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{source} is empty.")
    start = filled[0] if options.skip_lines is not None else _start(rows, filled, options.header)
    if start > filled[0]:
        title = " ".join(filter(None, rows[filled[0]]))
        note(
            f"{source}: skipped what stands above the table, from {title[:60]!r}. "
            "--skip-lines N says where it starts."
        )
    body = [rows[place] for place in filled if place > start]
    width = _width(rows[start], body, options.header)
    if not options.header:
        return Layout([numbered(place) for place in range(width)], start)
    names = [name or f"{UNNAMED}{place}" for place, name in enumerate(rows[start][:width])]
    if _looks_like_data(rows[start], body):
        note(f"{source}: the first row looks like data, not names. If it is, add --no-header.")
        return Layout(_told_apart(names), start + 1)
    require_distinct(names, source)
    return Layout(names, start + 1)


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


def _start(rows: Sequence[Row], filled: list[int], header: bool) -> int:
    """The first row that is nearly as full as the usual one."""
    usual = median_high(_count(rows[place]) for place in filled[len(filled) // 2 :])
    if not header:  # A sparse row may be data, so only a lone cell without separators is a title.
        return next(place for place in filled if len(rows[place]) > 1 or usual == 1)
    start = next(
        place
        for place in filled
        if _count(rows[place]) > usual * 2 / 3 or (not rows[place][0] and all(rows[place][1:]))
    )
    above = [place for place in filled if place < start and _count(rows[place]) > 1]
    if above and _looks_like_data(rows[start], rows[start + 1 :]):
        return above[-1]  # A header that is too short: its rows will be called ragged.
    return start


def _width(first: Row, body: Sequence[Row], header: bool) -> int:
    """The number of columns, without those past a header that trailing separators leave."""
    if not header:
        return Counter(map(len, [first, *body])).most_common(1)[0][0]
    return min(max(extent(first), median_high([extent(row) for row in body] or [0])), len(first))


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
