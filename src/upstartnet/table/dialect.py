"""How a training file was written, so that later rows can be read alike."""

import re
from dataclasses import dataclass

# The key in a pandas frame's `attrs` under which a file reader leaves a `Typing` for `fit`.
TYPING = "upstartnet.typing"


@dataclass(frozen=True)
class Dialect:
    """What one row may not show. A model fitted on a frame has the defaults."""

    missing: tuple[str, ...] = ()  # The markers of a gap, if the user listed them.
    separator: str = ""
    decimal: str | None = None


@dataclass(frozen=True)
class Typing:
    """What was lost when a file's text became numbers and dates."""

    dialect: Dialect
    day_first: dict[str, bool]  # For each column with dates like 03/04/2020.


def marker_numbers(markers: tuple[str, ...]) -> list[float]:
    """The markers that are numbers, and so stand for a gap in any spelling: -999, -999.0."""
    return [float(marker) for marker in markers if re.fullmatch(r"[-+]?\d+(\.\d*)?", marker)]
