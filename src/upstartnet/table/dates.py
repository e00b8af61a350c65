"""Reading date text as time."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.errors import InputError

# Spelled out because the standard library's names follow the locale.
_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    spelling: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], start=1)
    for spelling in (name, name[:3])
} | {"sept": 9}
_YEAR = r"(?:\d{4}|\d\d)"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    rf"\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d",
    rf"\d\d?(?:st|nd|rd|th|\.)?[-/ ]?[a-z]{{3,9}}[.,]?[-/ ]?{_YEAR}",
    rf"[a-z]{{3,9}}\.?[-/ ]\d\d?(?:st|nd|rd|th)?(?:, ?|[-/ ]){_YEAR}",
    r"\d{4}[-/ ][a-z]{3,9}[-/ ]\d\d?",
)
_MOMENT = (
    rf"(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>{'|'.join(_DAYS)})"
    r"(?:(?:t|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)? ?(?P<half>am|pm)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>[01]\d):?(?P<zone_minute>[0-5]\d)?)?)?\s*$"
)
_EPOCH = date(1970, 1, 1).toordinal()
_FIRST_SHORT_YEAR = 1969  # As in POSIX: 69 is 1969 and 68 is 2068.
# With more impossible days than this, the cells are codes that only look like dates.
_MOST_IMPOSSIBLE = 0.1


class Dates(NamedTuple):
    """A column of moments."""

    times: np.ndarray  # datetime64[us] in UTC, with NaT for a gap.
    day_first: bool | None  # How a date like 03/04/2020 was read; None if there was none.


def parse_dates(
    cells: Sequence[str | None] | Any, column: str, day_first: bool | None = None
) -> Dates | None:
    """The moments that `cells` spell, or None unless every cell is a date or null.

    Without `day_first`, the cells must show whether the day or the month comes first.
    """
    text = pa.array(cells, pa.large_string(), from_pandas=True)
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    given = text.drop_null()
    if len(given) == 0 or not looks_like_date(given[0].as_py()):
        return None
    try:  # Plain ISO 8601, many times faster.
        return Dates(text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False), day_first)
    except pa.ArrowInvalid:
        parts = pc.extract_regex(given, _MOMENT)
    if parts.null_count:
        return None
    coded = parts.field("day").dictionary_encode()
    read = _read_days(coded.dictionary.to_pylist(), column, day_first)
    if read is None:
        return None
    days, day_first = read
    times = np.full(len(text), np.datetime64("NaT", "us"))
    microseconds = days[coded.indices.to_numpy()] * 86_400_000_000 + _time_of_day(parts)
    times[text.is_valid().to_numpy(zero_copy_only=False)] = microseconds.astype("datetime64[us]")
    return Dates(times, day_first)


def looks_like_date(text: str) -> bool:
    """Whether `text` has the shape of a date, possible or not."""
    return re.match(_MOMENT, text, re.ASCII) is not None


def first_non_date(texts: Sequence[str]) -> str:
    """The text to blame where `parse_dates` found no dates."""
    return next((text for text in texts if not looks_like_date(text)), texts[0])


def unix_seconds(times: np.ndarray) -> np.ndarray:
    """Moments or durations as seconds, through microseconds so that every unit rounds alike."""
    ticks = times.astype(f"{times.dtype.kind}8[us]")
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)


def _read_days(
    spellings: list[str], column: str, day_first: bool | None
) -> tuple[np.ndarray, bool | None] | None:
    """Days since 1970, and the order in which they were read."""
    readings = {order: [_read_day(day, order) for day in spellings] for order in (True, False)}
    faults = {order: days.count(None) for order, days in readings.items()}
    if day_first is None and min(faults.values()) > max(1, _MOST_IMPOSSIBLE * len(spellings)):
        return None
    if day_first is None and min(faults.values()) == len(spellings):
        return None
    if day_first is None and readings[True] != readings[False]:
        day_first = faults[True] <= faults[False]
        if not any(faults.values()):
            pairs = zip(spellings, readings[True], readings[False], strict=True)
            doubtful = next(day for day, one, other in pairs if one != other)
            if "." not in doubtful:  # Those who write 03.04.2020 put the day first.
                raise InputError(
                    f"Column {column!r} has dates like {doubtful!r}, and none shows whether the "
                    "day or the month comes first. Write them as year-month-day (2020-04-03)."
                )
    days = readings[bool(day_first)]
    if None in days:
        order = {True: " with the day first", False: " with the month first", None: ""}[day_first]
        raise InputError(
            f"Column {column!r} holds dates{order}, but {spellings[days.index(None)]!r} is not "
            "one. Correct it, or write the dates as year-month-day (2020-04-03)."
        )
    return np.array(days, np.int64), day_first


def _read_day(spelling: str, day_first: bool) -> int | None:
    digits = re.findall(r"\d+", spelling)
    if len(digits) == 2:
        year, day = digits if len(digits[0]) == 4 else digits[::-1]
        month = _MONTHS.get(re.findall("[a-z]{3,}", spelling.lower())[0], 0)
    elif len(digits[0]) == 4:
        year, month, day = digits
    else:
        day, month, year = digits if day_first else (digits[1], digits[0], digits[2])
    short = _FIRST_SHORT_YEAR + (int(year) - _FIRST_SHORT_YEAR) % 100
    try:
        return (
            date(int(year) if len(year) == 4 else short, int(month), int(day)).toordinal() - _EPOCH
        )
    except ValueError:
        return None


def _time_of_day(parts: pa.StructArray) -> np.ndarray:
    """Microseconds from the day's midnight in UTC."""

    def whole(field: str) -> np.ndarray:
        return pc.utf8_lpad(parts.field(field), 1, "0").cast(pa.int64()).to_numpy()

    def says(field: str, word: str) -> np.ndarray:
        return pc.equal(pc.ascii_lower(parts.field(field)), word).to_numpy(zero_copy_only=False)

    afternoon = says("half", "pm")
    hour = np.where(afternoon | says("half", "am"), whole("hour") % 12, whole("hour"))
    zone = (whole("zone_hour") * 60 + whole("zone_minute")) * np.where(says("sign", "-"), -1, 1)
    minutes = (hour + 12 * afternoon) * 60 + whole("minute") - zone
    fraction = pc.utf8_rpad(parts.field("fraction"), 6, "0").cast(pa.int64()).to_numpy()
    return (minutes * 60 + whole("second")) * 1_000_000 + fraction
