"""What a user may say about a file. Light to import, for `--help`."""

from dataclasses import dataclass
from typing import Literal

from upstartnet.table.dialect import Rules

Format = Literal["csv", "tsv", "excel", "parquet", "arff", "svmlight"]


@dataclass(frozen=True)
class ReadOptions(Rules):
    """None leaves a matter to be told from the file."""

    format: Format | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    sheet: str | None = None
    header_rows: int | None = None  # 0 for a file without a header.
    skip_lines: int | None = None
    keeps_totals: bool = False  # A prediction is written for every row.
    numbers: frozenset[str] = frozenset()  # Columns that a parser may hand over as numbers.
    wanted: tuple[str, ...] = ()  # The columns that a user or a model names.

    @property
    def header(self) -> bool:
        return self.header_rows != 0
