"""Text as numbers, with a point or a comma as the decimal mark.

A cell such as 12,5 or 1,234.5 has one reading. Only one like 1,234 or 1.234 needs its context.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.table.text import matching

_WITH_POINT = r"^[-+]?(([1-9]\d{0,2}(,\d\d)*(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$"
_DOUBTFUL = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SPACED = r"^[-+]?\d{1,3}([ '\x{2019}]\d{3})+([.,]\d+)?$"
# An accountant's minus. One that trails needs decimals before it: 2- is a grade, and 60- a range.
_BRACKETED = r"^(\p{Sc}?) *\( *(\p{Sc}? *[\d.,][^()]*?) *\)( ?[%\p{Sc}])?$"
_LEDGER = r"^([\d.,]+[.,]\d+)-$"
_FIRST_CELLS = 256
# Only a currency may stand first: ID 1200 is a code.
_WITH_UNIT = (
    r"^(?P<before>USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|[A-Z]{1,2}\$|Rs\.?|kr\.?)?"
    r"\s?[-+]?(?:0|0[.,]\d+|[1-9][\d.,]*)[\s\pZ]?(?P<after>[\pL°]\D{0,11}|[a-z]{1,2}[23])?$"
)


class Readings(NamedTuple):
    """Each text's value under either decimal mark; NaN where it cannot have that mark."""

    point: np.ndarray
    comma: np.ndarray

    @classmethod
    def of(cls, text: pa.Array) -> "Readings":
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
        text = pc.replace_substring_regex(text, _BRACKETED, r"-\1\2\3")
        text = pc.replace_substring_regex(text, _LEDGER, r"-\1")
        scale = np.where(matching(text, "%$"), 100.0, 1.0)
        text = pc.replace_substring_regex(text, r"^([-+]?)\p{Sc} *| ?[%\p{Sc}]$", r"\1")
        closed_up = pc.replace_substring_regex(text, r"[ '\x{2019}]", "")
        text = pc.if_else(pc.match_substring_regex(text, _SPACED), closed_up, text)
        return cls(
            _reading(text, _WITH_POINT, ",") / scale, _reading(text, _WITH_COMMA, ".") / scale
        )

    def under(self, mark: str | None) -> np.ndarray:
        """The values, with `mark` wherever it is possible."""
        first, second = (self.comma, self.point) if mark == "," else self
        return np.where(np.isnan(first), second, first)

    @property
    def doubtful(self) -> np.ndarray:
        return (self.point < self.comma) | (self.point > self.comma)

    @property
    def mark(self) -> str | None:
        """The decimal mark, if some cells show one and none shows the other."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
        return None if shows_point == shows_comma else "." if shows_point else ","


def _reading(text: pa.Array, pattern: str, thousands: str) -> np.ndarray:
    text = pc.if_else(
        pc.match_substring_regex(text, f"{pattern}|(?i:^[-+]?inf(inity)?$)"), text, None
    )
    text = pc.replace_substring(pc.replace_substring(text, thousands, ""), ",", ".")
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def plain_numbers(text: pa.ChunkedArray, mark: str | None) -> np.ndarray | None:
    """The whole column by a cast, if it has nothing but digits, signs and this decimal mark."""
    # A cast that fails still works through every cell, so a few are tried first.
    if len(text) > 8 * _FIRST_CELLS and plain_numbers(text[:_FIRST_CELLS], mark) is None:
        return None
    if mark != "." and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    try:
        numbers = (pc.replace_substring(text, ",", ".") if mark == "," else text).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy()


def units_of(text: pa.Array) -> Counter[str]:
    """How many cells are a number beside each unit, in lower case and the singular."""
    parts = pc.extract_regex(text, _WITH_UNIT).drop_null()
    units = pc.binary_join_element_wise(*parts.flatten(), pa.scalar("", text.type)).to_pylist()
    return Counter(re.sub(r"(?<=\w\w)s$", "", unit.lower()) for unit in units)


def without_unit(text: pa.Array, unit: str) -> pa.Array:
    spelled = rf"\Q{unit}\E" + "s?" * (len(unit) > 1)
    pattern = rf"(?i)^{spelled}\s?([-+\d])|(\d)[\s\pZ]?{spelled}$"
    return pc.replace_substring_regex(text, pattern, r"\1\2") if unit else text


def unmistakable(number: str) -> str:
    """A number written with a point, in a form that cannot be taken for thousands."""
    return number + "0" if re.match(_DOUBTFUL, number) else number
