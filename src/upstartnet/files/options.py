"""What a user may say about a file. Light to import, for `--help`."""

from dataclasses import dataclass, field, replace
from typing import Literal

from upstartnet.table.dialect import Dialect

Format = Literal["csv", "tsv", "excel", "parquet", "arff", "svmlight"]
DateOrder = Literal["day-first", "month-first"]

USUAL_MARKERS = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a matter to be told from the file."""

    format: Format | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    header: bool = True
    skip_lines: int | None = None
    missing: tuple[str, ...] = USUAL_MARKERS  # An empty cell is always a gap.
    numbers: frozenset[str] = frozenset()  # Columns that a parser may hand over as numbers.
    trained: Dialect = field(default_factory=Dialect)  # That of the model's training file.

    @property
    def listed_markers(self) -> tuple[str, ...]:
        """The markers of a gap, unless they are just the usual ones."""
        return () if self.missing == USUAL_MARKERS else self.missing

    def after(self, trained: Dialect) -> "ReadOptions":
        """The options for a model's input, in which its own markers are always gaps."""
        missing = tuple(dict.fromkeys(trained.missing + self.listed_markers))
        return replace(self, missing=missing or USUAL_MARKERS, trained=trained)
