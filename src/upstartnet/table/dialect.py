"""What is known of how a table is written. Light to import, for `--help`."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

DateOrder = Literal["day-first", "month-first"]

# The key in a pandas frame's `attrs` under which a file reader leaves a `Typing` for `fit`.
TYPING = "upstartnet.typing"
USUAL_MARKERS = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")
MARKER_WORDS = ("NA", "N/A", "n/a", "NULL", "null", "None")  # These may also mean something.
# A frame has no list of its own, and may hold what pandas writes for a gap.
FRAME_MARKERS = (*USUAL_MARKERS, "-", "NaT", "<NA>")
SHEET_ERRORS = (
    *("#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A", "#SPILL!", "#CALC!"),
    *("#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA", "#ERROR!"),
)
PLAIN_NUMBER = re.compile(r"(?ai)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)")


@dataclass(frozen=True)
class Dialect:
    """What the training table showed, and one later row may not."""

    missing: tuple[str, ...] = ()  # The markers of a gap, if the user listed them.
    separator: str = ""
    decimal: str | None = None
    from_file: bool = field(default=False, kw_only=True)  # Then its cells were trimmed and merged.
    errors_are_gaps: bool = True  # Whether #DIV/0! is a gap among a file's text too.
    decimal_in_frames: bool = True  # Whether `decimal` also settles 1.234 in a frame.
    declared_dates: bool = True  # Whether the format that an ARFF file gives its dates is used.
    inspects_sheets: bool = True  # For negative times, and formulas with no saved value.
    first_year: int | None = None  # Of the hundred that two digits may mean, if that is fixed.


@dataclass(frozen=True)
class Typing:
    """What was lost when a table's text became numbers and dates."""

    dialect: Dialect
    traits: dict[str, dict[str, Any]]  # By column, the fields of `Column` that its text showed.
    merged: dict[str, dict[str, str]] = field(default_factory=dict)  # By column: PARIS to Paris.

    def __deepcopy__(self, _: Any) -> "Typing":
        return self  # pandas would copy it for each column that is taken from a frame.


@dataclass(frozen=True)
class Rules:
    """What a user or a model says of the cells. None leaves a matter to be told from them."""

    decimal: str | None = None
    date_order: DateOrder | None = None
    first_year: int | None = None  # Of the hundred that two digits may mean.
    missing: tuple[str, ...] = USUAL_MARKERS  # An empty cell is always a gap.
    trained: Dialect = field(default_factory=Dialect)

    @property
    def listed_markers(self) -> tuple[str, ...]:
        """The markers of a gap, unless they are just the usual ones."""
        return () if self.missing == USUAL_MARKERS else self.missing


def marker_numbers(markers: tuple[str, ...]) -> list[float]:
    """The markers that are numbers, and so stand for a gap in any spelling: -999, -999.0."""
    return [float(marker) for marker in markers if PLAIN_NUMBER.fullmatch(marker)]
