"""One fitted column, and the rule by which a cell matches a level."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from upstartnet.table.dialect import PLAIN_NUMBER
from upstartnet.table.spellings import matched

Kind = Literal["number", "date", "category", "ignored"]
Holds = Literal["numbers", "booleans", "text", "dates", "serials", "times"]

MOST_CLASSES = 5_000
BOOLEAN_LEVELS = ("False", "True")
WHOLE = re.compile(r"-?[0-9]+")
TRUTHS = dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), True) | dict.fromkeys(
    ("no", "n", "false", "f", "0", "0.0"), False
)


@dataclass(frozen=True)
class Column:
    """One input column.

    A number is encoded as itself and a date as Unix seconds. A level's code is its place in
    `levels`; every other level, rare or unseen, has the code `len(levels)`. A gap is NaN.

    `holds` says what the training cells were, and so how a category's cells match its levels:

    - "numbers" or "booleans" (0 and 1): by value. Level `code` is `level_values[code]`.
    - "text": by exact spelling, letter case and padding included, looked up in `spellings`.
      That has each level, those `merged`, and "1.0" beside a whole "1". Empty text is a gap.

    Python converts a cell of another type first, so that 1, 1.0 and "1" are always one level.
    A number or date column holds "text" if it was parsed.
    A number column that holds "times" is the seconds of times of day or durations, and one that
    holds "booleans" is 0 for false and 1 for true. A date that holds "serials" takes a number
    as a spreadsheet's count of days.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    low: float = 0.0  # The range of a number or date in training.
    high: float = 0.0
    gaps: float = 0.0  # The share of training rows with no value.
    reason: str = ""  # Why it is ignored.
    holds: Holds = "text"
    day_first: bool | None = None  # How 03/04/2020 is read; None if training did not show.
    minutes_first: bool | None = None  # Likewise, whether 45:00 is minutes and seconds.
    unit: str = ""  # What stood beside its numbers, as in 22.9 kg.
    gap_words: tuple[str, ...] = ()  # Text that stood among its numbers, and was taken for gaps.
    pooled: bool = False  # Whether training had levels that are not in `levels`.
    shares: tuple[float, ...] = ()  # Of the training rows, for each level and then for the rest.
    merged: tuple[str, ...] = ()  # Other spellings of levels, which training read as those levels.
    zoned: bool = False  # Whether a date's cells had a time zone, rather than a local clock.

    @cached_property
    def level_values(self) -> tuple[float, ...]:
        """Each level as a number, for a category that holds numbers or booleans."""
        if self.holds == "booleans":
            return tuple(float(BOOLEAN_LEVELS.index(level)) for level in self.levels)
        return tuple(float(level) for level in self.levels)

    @cached_property
    def codes_by_value(self) -> dict[float, int]:
        """The level that a reader turned into a number: 7 was "007", and True was "TRUE"."""
        pairs = reversed(list(enumerate(map(level_number, self.levels))))
        return {number: code for code, number in pairs if number is not None}

    def code_of_number(self, number: float) -> int | None:
        """The level with this value, even if one of the two was rounded to float32."""
        if (code := self.codes_by_value.get(number)) is not None or number % 1 == 0:
            return code
        single = _as_float32(number)
        return (self._codes_by_float32 if single == number else self.codes_by_value).get(single)

    @cached_property
    def _codes_by_float32(self) -> dict[float, int]:
        return {_as_float32(number): code for number, code in self.codes_by_value.items()}

    @cached_property
    def spellings(self) -> dict[str, int]:
        """The code of each text that matches a level, for a category that holds text."""
        codes = {level: code for code, level in enumerate(self.levels)}
        aliases = {f"{level}.0": code for level, code in codes.items() if WHOLE.fullmatch(level)}
        merged = {text: codes[level] for text, level in matched(self.merged, codes).items()}
        return aliases | merged | codes

    def keeping(self, codes: Sequence[int]) -> "Column":
        """The category with only the levels of these ascending `codes`; the rest are pooled."""
        levels = tuple(self.levels[code] for code in codes)
        shares = [self.shares[code] for code in codes]
        rest = min(float(np.delete(self.shares, list(codes)).sum()), 1.0)
        kept = set(codes)
        merged = tuple(text for text in self.merged if self.spellings.get(text) in kept)
        return replace(self, levels=levels, shares=(*shares, rest), merged=merged, pooled=True)

    def adding(self, levels: Sequence[str]) -> "Column":
        """The category with these levels too. Training had too few rows of any that is new."""
        new = [level for level in dict.fromkeys(levels) if level and level not in self.spellings]
        shares = (*self.shares[:-1], *[0.0] * len(new), self.shares[-1])
        holds = self.holds if all(map(PLAIN_NUMBER.fullmatch, new)) else "text"
        return replace(self, levels=(*self.levels, *new), shares=shares, holds=holds)

    def in_order(self) -> "Column":
        """A category of false and true as the number that its codes already are; else itself."""
        if self.pooled or [level.lower() for level in self.levels] != ["false", "true"]:
            return self
        return Column(self.name, "number", high=1.0, gaps=self.gaps, holds="booleans")

    def level_by_truth(self, text: str) -> str | None:
        """In a column of yes and no, however spelled, the level that says the same as `text`."""
        return self._levels_by_truth.get(truth_of(text))

    @cached_property
    def _levels_by_truth(self) -> dict[bool | None, str]:
        levels = {truth_of(level): level for level in self.levels}
        is_flag = None not in levels and len(levels) == len(self.levels) == 2 and not self.pooled
        return levels if is_flag else {}


def truth_of(text: str) -> bool | None:
    return TRUTHS.get(text.strip().lower())


def level_of_text(text: str) -> str:
    """The level that a text names: itself, or "1" for "1.0"."""
    return text[:-2] if text.endswith(".0") and WHOLE.fullmatch(text[:-2]) else text


def level_number(text: str) -> float | None:
    """The number or boolean that a text plainly spells."""
    text = text.strip().lower()
    return float(text) if PLAIN_NUMBER.fullmatch(text) else {"false": 0.0, "true": 1.0}.get(text)


def _as_float32(number: float) -> float:
    return float(np.float32(number)) if abs(number) < 1e38 else number
