"""Reading date text as time."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parserinfo

from upstartnet.errors import InputError
from upstartnet.table.text import as_text, is_text, marks, matching
from upstartnet.table.times import DAY, TIME_OF_DAY, microseconds

_ENGLISH = parserinfo()  # The standard library's names of months follow the locale.
_YEAR = r"(?:\d{4}|\d\d)"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    rf"\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d",
    rf"\d\d?(?:st|nd|rd|th|\.)?[-/ ]?[a-z]{{3,9}}[.,]?[-/ ]?{_YEAR}",
    rf"[a-z]{{3,9}}\.?[-/ ]\d\d?(?:st|nd|rd|th)?(?:, ?|[-/ ]){_YEAR}",
    r"\d{4}[-/ ][a-z]{3,9}[-/ ]\d\d?",
)
_MONTH = r"(?:19|20)\d\d[-/]\d\d|(?:\d\d[-/]|[a-z]{3,9}[- ])(?:19|20)\d\d"
_MOMENT = (
    rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>{'|'.join(_DAYS)}|{_MONTH})"
    rf"(?:(?:[t:]|,? +(?:at )?){TIME_OF_DAY})?$"
)
_EPOCH = date(1970, 1, 1)
SERIAL_OF_EPOCH = 25_569  # A spreadsheet counts days from the end of 1899.
_NAMES_A_DATE = re.compile(
    r"(?i)(?<![a-z])(?<!to.)((birth)?date(time)?|timestamp|dob|datum|fecha)(?![a-z])"
    r"|(?-i:(?<!To)Date\b)|\w_dt$|^(created|updated|modified)[_ ]?(at|on)$"
)
# With more impossible days than this, the cells are codes that only look like dates.
_MOST_IMPOSSIBLE = 0.1


class DayError(InputError):
    """A day that cannot be read; `spelled` is as its cells have it."""

    def __init__(self, message: str, spelled: str = "") -> None:
        super().__init__(message)
        self.spelled = spelled


class Dates(NamedTuple):
    """A column of moments."""

    times: np.ndarray  # datetime64[us] in UTC, with NaT for a gap.
    day_first: bool | None  # How a date like 03/04/2020 was read; None if there was none.


def parse_dates(
    text: pa.Array, column: str, day_first: bool | None = None, first_year: int | None = None
) -> Dates | None:
    """The moments that trimmed `text` spells, or None unless every cell is a date or null.

    Without `day_first`, the cells must show whether the day or the month comes first. Without
    `first_year`, they must show which hundred years two digits mean.
    """
    try:  # Plain ISO 8601, many times faster.
        return Dates(text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False), day_first)
    except pa.ArrowInvalid:
        parts = pc.extract_regex(text.drop_null(), _MOMENT)
    if parts.null_count:
        return None
    coded = parts.field("day").dictionary_encode()
    if (read := _read_days(coded.dictionary.to_pylist(), column, day_first, first_year)) is None:
        return None
    days, day_first = read
    times = np.full(len(text), np.datetime64("NaT", "us"))
    ticks = days[coded.indices.to_numpy()] * DAY + microseconds(parts, column)
    times[marks(text.is_valid())] = ticks.astype("M8[us]")
    return Dates(times, day_first)


def look_like_dates(text: pa.Array) -> np.ndarray:
    """Which cells have the shape of a date, possible or not."""
    return matching(text, _MOMENT)


def has_zone(cells: pa.ChunkedArray) -> bool:
    """Whether moments, typed or spelled, say which time zone they are in."""
    if not is_text(cells):
        return getattr(cells.type, "tz", None) is not None
    return bool(matching(as_text(cells), r"(?i):\d\d.*([-+][\d:]+|[ztck])$").any())


def _read_days(
    spellings: list[str], column: str, day_first: bool | None, first_year: int | None
) -> tuple[np.ndarray, bool | None] | None:
    """Days since 1970, and the order in which they were read."""
    endings = (re.fullmatch(r"(?!.*\d{4}).*\D(\d\d)", day) for day in spellings)
    short_years = np.array([int(ending[1]) for ending in endings if ending])
    century = first_year or _first_year(short_years)
    readings = {
        order: [_read_day(day, order, century or 2000) for day in spellings]
        for order in (True, False)
    }
    faults = {order: days.count(None) for order, days in readings.items()}
    allowed = min(max(1, _MOST_IMPOSSIBLE * len(spellings)), len(spellings) - 1)
    are_months = all(re.fullmatch(_MONTH, day, re.I) for day in spellings)  # Or seasons: 2012-13.
    if day_first is None and min(faults.values()) > (0 if are_months else allowed):
        return None
    if day_first is None and readings[True] != readings[False]:
        day_first = faults[True] <= faults[False]
        if not any(faults.values()):
            pairs = zip(spellings, readings[True], readings[False], strict=True)
            doubtful = next(day for day, one, other in pairs if one != other)
            if "." not in doubtful:  # Those who write 03.04.2020 put the day first.
                raise DayError(
                    f"Column {column!r} has dates like {doubtful!r}, and none shows whether the "
                    "day or the month comes first. Write them as year-month-day (2020-04-03).",
                    doubtful,
                )
    days = readings[bool(day_first)]
    if None in days:
        order = {True: " with the day first", False: " with the month first", None: ""}[day_first]
        raise DayError(
            f"Column {column!r} holds dates{order}, but {spellings[days.index(None)]!r} is not "
            "one. Correct it, or write the dates as year-month-day (2020-04-03).",
            spellings[days.index(None)],
        )
    if century is None:
        raise DayError(
            f"Column {column!r} has dates like {spellings[0]!r}, which may be long past or far "
            "ahead. Write the years in full or, in a file, give the earliest with --first-year.",
            spellings[0],
        )
    return np.array(days, np.int64), day_first


def _first_year(short_years: np.ndarray) -> int | None:
    """Years of two digits are all past or all near, whichever leaves them closer together."""
    today = date.today().year
    past, near = (first + (short_years - first) % 100 for first in (today - 99, today - 50))
    if len(short_years) and np.ptp(past) < np.ptp(near):
        return today - 99
    is_unclear = len(short_years) and near.min() > today and np.median(near) > today + 10
    return None if is_unclear else today - 50


def first_year_around(low: float, high: float) -> int:
    """The first of the hundred years that are nearest to a range of Unix seconds."""
    first, last = np.array([low, high]).astype("M8[s]").astype("M8[Y]").astype(int) + 1970
    # A longer range holds placeholders, such as the years 1900 and 9999.
    return int((first + last + 1) // 2 - 50 if last - first < 100 else min(last - 89, 1969))


def are_serials(name: str, low: float, high: float) -> bool:
    """Whether a column is named as a date, and holds a spreadsheet's days from 1908 to 2099."""
    return 3_000 <= low <= high <= 73_050 and bool(_NAMES_A_DATE.search(name))


def from_serials(numbers: np.ndarray) -> np.ndarray:
    """A spreadsheet's days as Unix seconds. Numbers too large for days are seconds already."""
    return np.where(np.abs(numbers) < 1e6, np.round((numbers - SERIAL_OF_EPOCH) * 86_400), numbers)


def _read_day(spelling: str, day_first: bool, first_year: int) -> int | None:
    digits, name = re.findall(r"\d+", spelling), re.search("[a-z]{3,}", spelling.lower())
    if len(digits) < 3:
        year, other, *_ = [*(digits if len(digits[0]) == 4 else digits[::-1]), 1]
        month, day = (_ENGLISH.month(name[0]) or 0, other) if name else (other, 1)
    elif len(digits[0]) == 4:
        year, month, day = digits
    else:
        day, month, year = digits if day_first else (digits[1], digits[0], digits[2])
    short = first_year + (int(year) - first_year) % 100
    try:
        return (date(int(year) if len(year) == 4 else short, int(month), int(day)) - _EPOCH).days
    except ValueError:
        return None
