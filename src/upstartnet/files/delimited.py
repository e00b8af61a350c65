"""CSV and its kin, as batches of text cells.

Arrow parses each block of well-formed, full rows. It knows no padded quotes, trailing separators
or titles, so the standard library reads the first rows, and any block that Arrow declines.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, locator
from upstartnet.files.layout import HEAD_ROWS, Layout, extent, find_layout
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import Source
from upstartnet.table.text import is_text, note

BLOCK_SIZE = 1 << 22  # In characters, as is the next.
LONGEST_LINE = 1 << 24
_BLOCK_COLUMNS, _MOST_BLOCKS = 512, 8  # Each column has a fixed cost, so a wide table takes more.
_CACHED_BYTES, _BYTES_A_COLUMN = 1 << 17, 1 << 12  # Arrow is quickest on pieces that stay in cache.
_SEPARATORS = "\t;|,"  # A tie goes to the earlier: commas also come inside numbers.
# Cells that are quoted from their first character to their last, or else not at all.
_WELL_FORMED = r'^(("([^"]|"")*" *| *([^ "{0}\n][^{0}\n]*)?)[{0}\n])*$'


class _Record(NamedTuple):
    line: int
    next_line: int
    cells: list[str]


def read_delimited(source: Source, options: ReadOptions) -> Iterator[Cells]:
    """The rows under the header, with empty ones still among them."""
    csv.field_size_limit(LONGEST_LINE)
    with source.text(options.encoding) as text:
        parser = _survey(_lines(text, source.name), source.name, options)
    size = BLOCK_SIZE * min(1 + parser.usual_width // _BLOCK_COLUMNS, _MOST_BLOCKS)
    with source.text(options.encoding) as text:
        lines = _lines(text, source.name)
        for _ in islice(lines, parser.line - 1):
            pass
        while block := text.read(size) + next(lines, ""):
            table, numbers = parser.parse(block if block.endswith("\n") else f"{block}\n", lines)
            where = locator(f"{source.name}, line", numbers)
            cells = Cells(table, source.name, where, source.share, parser.separator, options.header)
            yield replace(cells, row_names=parser.layout.row_names)


def _lines(text: IO[str], name: str) -> Iterator[str]:
    while line := text.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise InputError(f"{name} has a line of over {LONGEST_LINE:,} characters, the limit.")
        yield line


def _survey(lines: Iterator[str], name: str, options: ReadOptions) -> "_Parser":
    """A parser for the rows under the file's header."""
    skipped = options.skip_lines or 0
    head = [line.removeprefix("\ufeff") for line in islice(lines, skipped, skipped + HEAD_ROWS)]
    separator = options.separator or ("\t" if options.format == "tsv" else None)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel's convention.
        separator, skipped, head = separator or declared[1], skipped + 1, head[1:]
    separator = separator or _likeliest_separator(head, options.header)
    records = list(islice(_records(chain(head, lines), skipped + 1, separator, name), HEAD_ROWS))
    layout = find_layout([record.cells for record in records], name, options)
    body = records[layout.first_data :]
    widths = Counter(len(record.cells) for record in body if extent(record.cells))
    usual = max(widths.most_common(1)[0][0] if widths else 0, len(layout.names))
    line = body[0].line if body else records[-1].next_line
    return _Parser(name, separator, layout, usual, options, line)


def _likeliest_separator(head: Sequence[str], has_header: bool) -> str:
    """The separator that gives the most lines one and the same number of cells."""
    lines = [line for line in head if line.strip()]
    if has_header and _is_one_column_with_commas(lines):
        return ";"  # Any that it lacks will do, and this one goes with a decimal comma.

    def agreement(separator: str) -> float:
        sizes = list(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        is_short = has_header and set(sizes[1:]) == {sum(sizes[:1]) + 1}  # Above row names.
        widths = Counter(sizes[1:] if is_short and (sizes[0] > 1 or '"' in lines[0]) else sizes)
        shared = max((count for width, count in widths.items() if width > 1), default=0)
        return shared / max(widths.total(), 1)

    agreements = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(agreements, key=agreements.__getitem__)
    if agreements[best] < 0.5 and agreement(" ") == 1:
        return " "
    return best if agreements[best] > 0.1 else ","


def _is_one_column_with_commas(lines: Sequence[str]) -> bool:
    """Whether a lone name stands above numbers such as 1,5."""
    if not any("," in line for line in lines) or any(mark in lines[0] for mark in _SEPARATORS):
        return False
    return all(re.fullmatch(r"[-+]?\d+(,\d+)?|\?|NA", line.strip()) for line in lines[1:])


def _records(lines: Iterable[str], line: int, separator: str, name: str) -> Iterator[_Record]:
    taken: list[str] = []

    def noting() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text
        taken.append("")  # Only an open quote makes the parser ask past the end within a row.

    try:
        for cells in csv.reader(noting(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:  # A stray quote would swallow rows; a strict parse shows it.
                unpadded = (re.sub(r'" +', '"', t) if separator != " " else t for t in taken)
                next(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
            yield _Record(line, line := line + len(taken), cells)
            taken.clear()
    except csv.Error:
        raise InputError(
            f"{name}, line {line}: a quote opens a cell and does not close it. "
            'Close it, and write a quote inside a cell as "".'
        ) from None


@dataclass
class _Parser:
    source: str
    separator: str
    layout: Layout
    usual_width: int  # More than the names, where rows end in a separator.
    options: ReadOptions
    line: int  # The next to be parsed.
    noted: tuple[str, ...] = ()

    def parse(self, block: str, later_lines: Iterator[str]) -> tuple[pa.Table, Any]:
        """The rows that start in `block`, and the line of each."""
        first, names = self.line, self.layout.names
        if (table := self._by_arrow(block)) is not None:
            self.line += block.count("\n") if '"' in block else len(table)
            if self.line == first + len(table):
                return table, range(first, self.line)
            texts = filter(is_text, table.columns)
            spans = 1 + sum(pc.count_substring(text, "\n").to_numpy() for text in texts)
            return table, first + np.cumsum(spans) - spans
        rows, end, lines = {}, first + block.count("\n"), chain(io.StringIO(block), later_lines)
        for record in _records(lines, first, self.separator, self.source):
            if len(names) > 1 or record.cells:
                rows[record.line] = self._fitted(record)
            else:
                self._note(record, "skipped this empty line and any later one. Write a gap as ?.")
            if record.next_line >= end:
                break
        self.line = record.next_line
        columns = np.array(list(rows.values()), object).reshape(-1, len(names)).T
        return pa.table([pa.array(cells, pa.string()) for cells in columns], names), list(rows)

    def _by_arrow(self, block: str) -> pa.Table | None:
        names, data, has_quotes = self.layout.names, block.encode(), '"' in block
        if len(names) == 1 or self.separator == " " or not self.separator.isascii():
            return None
        form = _WELL_FORMED.format(f"\\x{ord(self.separator):02x}")
        if has_quotes and not pc.match_substring_regex(data, form).as_py():
            return None
        keys = [str(place) for place in range(self.usual_width)]
        piece = _CACHED_BYTES + _BYTES_A_COLUMN * len(keys)
        reading = arrow_csv.ReadOptions(column_names=keys, block_size=piece)
        parsing = arrow_csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=has_quotes, ignore_empty_lines=False
        )
        converting = arrow_csv.ConvertOptions(
            check_utf8=False, null_values=["", " ", *self.options.missing]
        )
        numbers = {str(p): pa.float64() for p, n in enumerate(names) if n in self.options.numbers}
        for types in (numbers, {}):
            converting.column_types = dict.fromkeys(keys, pa.string()) | types
            with suppress(pa.ArrowInvalid):
                table = arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, converting)
                extras = (c.unique().to_pylist() for c in table.columns[len(names) :])
                if not any(map(extent, extras)):
                    return table.select(keys[: len(names)]).rename_columns(names)
        return None

    def _note(self, record: _Record, message: str) -> None:
        if message not in self.noted:
            self.noted += (message,)
            note(f"{self.source}, line {record.line}: {message}")

    def _fitted(self, record: _Record) -> list[str]:
        """The row's cells, one for each name."""
        cells, width = record.cells, len(self.layout.names)
        if len(cells) == width == self.usual_width:
            return cells
        if not (filled := extent(cells)):
            return [""] * width
        # Where rows end in a separator, one that lacks a cell still has the width of the names.
        found = len(cells) if self.usual_width == width and filled <= width else filled
        if (found < width and len(cells) < self.usual_width) or filled > width:
            raise InputError(
                f"{self.source}, line {record.line}: this row has {found} "
                f"cell{'s' * (found != 1)}, but the table has {width} columns. Mend or remove it; "
                f"a cell that holds {self.separator!r} needs quotes."
            )
        if len(cells) > self.usual_width:
            self._note(record, "ignored empty cells past the last column.")
        return cells[:width]
