"""CSV and its kin, as batches of text cells.

Arrow parses each block of lines that are all full rows. It knows no line numbers and no padded
quotes, so the standard library reads the first rows, and any block that Arrow declines.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells, locator
from upstartnet.files.layout import HEAD_ROWS, Layout, extent, find_layout
from upstartnet.files.options import ReadOptions
from upstartnet.files.sources import Source
from upstartnet.table.text import note

BLOCK_BYTES = 1 << 22
LONGEST_LINE = 1 << 24
_HEAD_BYTES, _LARGEST_BLOCK = 1 << 16, 1 << 25
_FEWEST_BLOCK_CELLS_A_COLUMN = 1024  # Each column of each block has a fixed cost.
_PARTS, _SMALLEST_PART = 4, 1 << 20
_MARK = "\ufeff"  # Of byte order.
_LINE_END = re.compile(rb"\r\n?|\n")
_SEPARATORS = "\t;|,"  # A tie goes to the earlier: commas also come inside numbers.


class _Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]


def read_delimited(source: Source, options: ReadOptions) -> Iterator[Cells]:
    """The rows under the header, with empty ones still among them."""
    csv.field_size_limit(LONGEST_LINE)
    with source.text(options.encoding) as text:
        parser, line = _survey(
            _lines(_blocks(text, source.name, _HEAD_BYTES)), source.name, options
        )
    for_width = 8 * _FEWEST_BLOCK_CELLS_A_COLUMN * parser.usual_width
    size = max(BLOCK_BYTES, min(for_width, _LARGEST_BLOCK))
    with source.text(options.encoding) as text:
        for table, lines in parser.parse(_blocks(text, source.name, size), line):
            where = locator(f"{source.name}, line", lines)
            cells = Cells(table, source.name, where, source.share, parser.separator, options.header)
            yield replace(cells, row_names=parser.layout.row_names)


def _blocks(text: Any, name: str, size: int) -> Iterator[bytes]:
    """Whole lines in UTF-8, which is passed on as it is: decoding takes as long as parsing."""
    read, rest = text.buffer.read if text.encoding == "utf-8-sig" else text.read, b""
    while True:
        is_last = len(data := read(size)) < size
        data = data.encode() if isinstance(data, str) else data
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        if len(rest) + len(data) * (not end) > LONGEST_LINE:
            raise InputError(f"{name} has a line of over {LONGEST_LINE:,} bytes, the limit.")
        if is_last:
            block = rest + data
            yield block + b"\n" if block and not block.endswith((b"\n", b"\r")) else block
            return
        if end:
            yield b"".join([rest, memoryview(data)[:end]])
        rest = data[end:] if end else rest + data


def _lines(blocks: Iterable[bytes]) -> Iterator[str]:
    return (
        f"{line.decode().removeprefix(_MARK)}\n" for block in blocks for line in block.splitlines()
    )


def _survey(lines: Iterator[str], name: str, options: ReadOptions) -> tuple["_Parser", int]:
    """A parser for the file, and the line on which its data starts."""
    skipped = options.skip_lines or 0
    rest = islice(lines, skipped, None)
    head = list(islice(rest, HEAD_ROWS))
    separator = options.separator or ("\t" if options.format == "tsv" else None)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel's convention.
        separator, skipped, head = separator or declared[1], skipped + 1, head[1:]
    separator = separator or _likeliest_separator(head, options.header)
    records = list(islice(_records(chain(head, rest), skipped + 1, separator, name), HEAD_ROWS))
    layout = find_layout([record.cells for record in records], name, options)
    body = records[layout.first_data :]
    widths = Counter(len(record.cells) for record in body if extent(record.cells))
    usual = max(widths.most_common(1)[0][0] if widths else 0, len(layout.names))
    line = body[0].line if body else records[-1].last_line + 1
    return _Parser(name, separator, layout, usual, options), line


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
            yield _Record(line, line + len(taken) - 1, cells)
            line += len(taken)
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
    noted: set[str] = field(default_factory=set)

    def parse(self, blocks: Iterator[bytes], first: int) -> Iterator[tuple[pa.Table, Any]]:
        """Tables of the rows from the line `first` on, each with its rows' lines."""
        line = 1
        for block in blocks:
            if line < first:
                *above, block = _LINE_END.split(block, first - line)
                line += len(above)
            if block and (table := self._parse_regular(block)) is not None:
                yield table, range(line, line + len(table))
                line += len(table)
            elif block:
                line = yield from self._parse_irregular(block, blocks, line)

    def _parse_irregular(
        self, block: bytes, blocks: Iterator[bytes], line: int
    ) -> Generator[tuple[pa.Table, Any], None, int]:
        """Read on until a row ends where a block does, and return the next line."""
        waiting, names, rows = deque(_lines([block])), self.layout.names, {}
        batch_rows = len(waiting)

        def lines() -> Iterator[str]:
            for more in chain([b""], blocks):
                waiting.extend(_lines([more]))
                while waiting:
                    yield waiting.popleft()

        for record in _records(lines(), line, self.separator, self.source):
            if len(names) > 1 or record.cells:
                rows[record.line] = self._fitted(record)
            else:
                gaps = "If they are gaps in the only column, write them as ?."
                self._note_once(record, f"skipped this empty line and any later one. {gaps}")
            if rows and (not waiting or len(rows) >= batch_rows):
                columns = [
                    pa.array(cells, pa.string()) for cells in zip(*rows.values(), strict=True)
                ]
                yield pa.table(columns, names), np.array(list(rows))
                rows = {}
            if not waiting:
                break
        return record.last_line + 1

    def _parse_regular(self, block: bytes) -> pa.Table | None:
        width = len(self.layout.names)
        if width == 1 or self.separator == " " or not self.separator.isascii():
            return None
        has_quotes = b'"' in block
        if has_quotes and b' "' in block and self._has_padded_quote(block):
            return None
        keys = [str(place) for place in range(self.usual_width)]
        numbers = (
            str(p) for p, name in enumerate(self.layout.names) if name in self.options.numbers
        )
        types = dict.fromkeys(keys, pa.string()) | dict.fromkeys(numbers, pa.float64())
        data = block + block[-1:] * has_quotes  # A quote left open swallows this empty row.
        parts = 1 if has_quotes else _PARTS  # Arrow cuts at any line end, even inside quotes.
        size = max(len(data) // parts + 1, _SMALLEST_PART)
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(use_threads=parts > 1, block_size=size, column_names=keys),
                arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    check_utf8=not block.isascii(),
                    column_types=types,
                    null_values=["", *self.options.missing],
                ),
            )
        except pa.ArrowInvalid:
            return None
        extras = (cell for column in table.columns[width:] for cell in column.unique().to_pylist())
        n_lines = block.count(block[-1:]) if has_quotes else len(table)
        if len(table) != n_lines + has_quotes or any(map(str.strip, extras)):
            return None
        return table.select(keys[:width]).rename_columns(self.layout.names).slice(0, n_lines)

    def _has_padded_quote(self, block: bytes) -> bool:
        padded = f'[\r\n{re.escape(self.separator)}] +"'.encode()
        return re.search(padded, b"\n" + block) is not None

    def _note_once(self, record: _Record, message: str) -> None:
        if message not in self.noted:
            self.noted.add(message)
            note(f"{self.source}, line {record.line}: {message}")

    def _fitted(self, record: _Record) -> list[str]:
        """The row's cells, one for each name."""
        cells, width = record.cells, len(self.layout.names)
        if len(cells) == width == self.usual_width:
            return cells
        filled = extent(cells)
        if filled == 0:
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
            self._note_once(record, "ignored empty cells past the last column.")
        return cells[:width]
