"""A category of text: from a raw cell to its text, and from that to the key of its level."""

import re
import string
from collections import defaultdict
from functools import cached_property

import numpy as np

from upstartnet.export.sql.cells import Cell
from upstartnet.export.sql.syntax import case
from upstartnet.table.column import TRUTHS, level_number, truth_of
from upstartnet.table.dialect import SHEET_ERRORS, USUAL_MARKERS
from upstartnet.table.spellings import matched

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_EXACT_DIGITS = 15  # The digits that every double keeps.


class TextCell(Cell):
    @cached_property
    def keys(self) -> list[str]:
        return [_tidied(v.lower()) if self._is_loose else v for v in self.column.levels]

    @cached_property
    def _is_loose(self) -> bool:
        """The file readers overlook case and what `_tidied` drops, unless that parts two levels."""
        distinct = {_tidied(level.lower()) for level in self.column.levels}
        return self.written.from_file and len(distinct) == len(self.column.levels)

    @cached_property
    def spelled(self) -> str:
        text = self.dialect.exact_text(self.raw)
        text = self.dialect.trimmed(text) if self.written.from_file else text
        return self._before_loading(self.steps.read(f"{self.column.name}_text", text))

    def read(self) -> str:
        dialect, written, text = self.dialect, self.written, self.spelled
        markers = set(written.missing)
        if written.from_file:
            markers.update(written.missing or USUAL_MARKERS)
            markers.update(SHEET_ERRORS if written.errors_are_gaps else ())
        gap = dialect.among(text, ["", *sorted(markers - self.column.spellings.keys())]), "NULL"
        tidied = dialect.without_end(f"REPLACE(LOWER({text}), '  ', ' ')", ".")
        key = tidied if self._is_loose else text
        level = dialect.listing([gap], key, self._respellings(), [], key)
        return self.steps.define("levels", self.column.name, level, as_given=True)

    def _respellings(self) -> dict[str, str]:
        """The key for each text that names a level but, as the engine sees it, is not its key."""
        column = self.column
        codes = dict(column.spellings)
        if self.written.from_file:
            changes = str.lower, str.upper, str.title, lambda text: text.lstrip("0") or "0"
            levels = {word: column.level_by_truth(word) for word in TRUTHS}
            levels |= matched({change(text) for text in codes for change in changes}, column.levels)
            codes = {text: codes[level] for text, level in levels.items() if level} | codes
        return {
            seen: self.dialect.text(self.keys[code])
            for text, code in codes.items()
            for seen in (map(_tidied, _lowered(text)) if self._is_loose else [text])
            if seen != self.keys[code]
        }

    def _before_loading(self, text: str) -> str:
        """Undoes a loader that made numbers or booleans of levels such as 007 or Yes."""
        dialect, name, levels = self.dialect, self.column.name, self.column.levels
        if not any(truth_of(v) is not None or re.match(r"[-+. ]*\d", v) for v in levels):
            return text
        meanings = defaultdict(list)
        for level in dict.fromkeys(levels + self.written.missing):
            for spelling in _once_typed(level, self.written.decimal or "."):
                meanings[spelling].append(level)
        error = self.error("text, as in training", "TEXT", text)
        results = dict.fromkeys(TRUTHS, text) | {"nan": "''"}
        results |= {key: error if v[1:] else dialect.text(v[0]) for key, v in meanings.items()}

        # A typed cell's text, without the zeros that an engine may write after a point.
        lower = f"LOWER({self.text})"
        shortest = dialect.without_end(dialect.without_end(lower, "0"), ".")
        shortest = case([(f"{lower} = REPLACE({lower}, '.', '')", lower)], shortest)
        if not dialect.knows_types:  # Then a level's own spelling is taken to be text.
            typed = case([(f"NOT {dialect.among(self.text, levels)}", shortest)])
            error = text
        else:
            typed = case([(dialect.is_typed(self.raw), shortest)])
        typed = self.steps.read(f"{name}_typed", typed)
        # Any other number is an unseen level, unless a double may have lost some of its digits.
        is_plain = dialect.without_start(dialect.without_start(typed, "-"), ".0123456789") + " = ''"
        is_unseen = f"{is_plain} AND ({typed} = {text} OR LENGTH({typed}) <= {_EXACT_DIGITS})"
        as_text = [(f"{typed} IS NULL", text)]
        undone = dialect.listing(as_text, typed, results, [(is_unseen, text)], error)
        return self.steps.define("untyped", f"spelled_{name}", undone)


def _once_typed(level: str, decimal: str) -> set[str]:
    """How engines spell the boolean or the number that a loader may make of a level."""
    if not re.search(r"\d", level) and (truth := truth_of(level)) is not None:
        return {"true", "t", "1"} if truth else {"false", "f", "0"}
    number = level_number(level.replace(decimal, "."))
    if number is None or abs(number) >= 10**_EXACT_DIGITS:
        return set()
    return {np.format_float_positional(number, trim="-"), f"{number:.{_EXACT_DIGITS}g}"}


def _tidied(text: str) -> str:
    return text.replace("  ", " ").rstrip(".")


def _lowered(text: str) -> set[str]:
    """What LOWER may make of a text: some engines change only ASCII, or letter by letter."""
    by_letter = "".join(letter.lower()[0] for letter in text)
    return {text.lower(), text.translate(_ASCII_LOWER), by_letter}
