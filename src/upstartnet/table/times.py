"""Text as a time of day or a duration, alone or after a date."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.errors import InputError
from upstartnet.table.text import marks, matching, note

DAY = 86_400_000_000  # Times are counted in microseconds.
# Hours from UTC. The American names are read as in RFC 5322; IST and the like have no one meaning.
ZONES = {
    **{"": 0, "z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1},
    **{"cest": 2, "eet": 2, "eest": 3, "sast": 2, "msk": 3, "sgt": 8, "hkt": 8, "jst": 9},
    **{"kst": 9, "awst": 8, "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12},
    **{"nzdt": 13, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8},
    **{"pdt": -7, "akst": -9, "akdt": -8, "hst": -10},
}
_AFTER_SECONDS = (
    r"(?:[.,](?P<fraction>\d{1,6})\d*)?"
    r"[ \x{202f}\xa0]?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>z|utc?|(?-i:[A-Z]{2,3}T)|gmt|msk)?"
)
_OFFSET = r"(?: ?(?P<sign>[-+])(?P<zone_hour>[01]?\d):?(?P<zone_minute>[0-5]\d)?)?"
_MINUTE, _SECOND = r"(?P<minute>[0-5]\d)", r"(?P<second>[0-5]\d)"
TIME_OF_DAY = rf"(?P<hour>[01]?\d|2[0-3])[:.]{_MINUTE}(?:[:.]{_SECOND})?{_AFTER_SECONDS}{_OFFSET}"
# Alone, 9:00-10:00 is a span and no offset.
_ALONE = (
    r"(?i)^(?:(?P<days>-?\d{1,6}) days?,? \+?)?(?P<minus>-)?(?P<hour>\d{1,6})"
    rf":{_MINUTE}(?::{_SECOND})?{_AFTER_SECONDS}{_OFFSET}$"
)
_SPAN = r"(?i)^[\d:]+ ?([ap]m)? ?-\d"
_SHORT = r"^-?\d+:\d\d$"  # Hours and minutes, or minutes and seconds.


def look_like_times(text: pa.Array) -> bool:
    """Whether most cells are times; or some, such as 18.00.00, can be no date."""
    has_dots = matching(text, r"^[0-2]?\d\.(00|3[2-9]|[45]\d)\.[0-5]\d$").mean() > 0.1
    return bool(has_dots or matching(text, r"^-?\d+( days?,? \+?\d+)?:\d\d").mean() > 0.5)


def parse_times(text: pa.Array, column: str) -> np.ndarray:
    """Seconds since midnight, or of a duration; NaN for any other text. 45:00 is 45 hours."""
    text = pc.if_else(pc.match_substring_regex(text, _SPAN), None, text)
    text = pc.replace_substring_regex(text, r"^([0-2]?\d)\.(\d\d)\.(\d\d)$", r"\1:\2:\3")
    groups = pc.extract_regex(text, _ALONE)
    parts, seconds = groups.drop_null(), np.full(len(text), np.nan)
    if len(parts):
        ticks = microseconds(parts, column)
        is_zoned = ~(_says(parts, "zone", "") & _says(parts, "sign", ""))
        ticks = np.where(is_zoned, ticks % DAY, np.where(_says(parts, "minus", "-"), -ticks, ticks))
        seconds[marks(groups.is_valid())] = (ticks + _whole(parts, "days") * DAY) / 1e6
    return seconds


def shows_minutes_first(text: pa.Array, seconds: np.ndarray, column: str) -> bool | None:
    """Whether times like 45:00 are minutes, to judge by fuller ones; None if there are none."""
    is_short, lengths = matching(text, _SHORT), np.abs(seconds)
    short, full = lengths[is_short & (lengths > 0)], lengths[~is_short & (lengths > 0)]
    if not len(short) or not len(full):
        return False if len(short) else None
    if _outlast(short, full.max()).any() or matching(text, r"^\d+:\d\d[.,]\d+$").any():
        return True
    if np.median(short) > 3 * np.median(full):
        raise InputError(
            f"Column {column!r} has times like {text.filter(is_short)[0].as_py()!r}, which may be "
            "hours or minutes. Write them all with hours, minutes and seconds (0:12:30)."
        )
    return False


def in_minutes(
    text: pa.Array, seconds: np.ndarray, minutes_first: bool | None, longest: float
) -> np.ndarray:
    """`seconds` with 45:00 as minutes; if that is unknown, where hours would dwarf `longest`."""
    are_minutes = _outlast(np.abs(seconds), longest) if minutes_first is None else minutes_first
    return np.where(matching(text, _SHORT) & are_minutes, seconds / 60, seconds)


def _outlast(seconds: np.ndarray, longest: float) -> np.ndarray:
    return seconds > max(DAY / 1e6, 2 * longest)


def microseconds(parts: pa.StructArray, column: str) -> np.ndarray:
    """From midnight in UTC, for the groups that `TIME_OF_DAY` found."""
    hour, afternoon = _whole(parts, "hour"), _says(parts, "half", "p")
    hour = np.where(afternoon | _says(parts, "half", "a"), hour % 12, hour) + 12 * afternoon
    ahead = _whole(parts, "zone_hour") * 60 + _whole(parts, "zone_minute")
    ahead = np.where(_says(parts, "sign", "-"), -ahead, ahead)
    ahead = np.where(_says(parts, "sign", ""), _zone_minutes(parts.field("zone"), column), ahead)
    minutes = hour * 60 + _whole(parts, "minute") - ahead
    is_lap = _says(parts, "second", "") & ~_says(parts, "fraction", "")  # 1:23.4 has no hours.
    seconds = np.where(is_lap, minutes, minutes * 60 + _whole(parts, "second"))
    fraction = pc.utf8_rpad(parts.field("fraction"), 6, "0").cast(pa.int64()).to_numpy()
    return seconds * 1_000_000 + fraction


def _zone_minutes(zones: pa.Array, column: str) -> np.ndarray:
    coded = zones.dictionary_encode()
    names = coded.dictionary.to_pylist()
    if unknown := [name for name in names if name.lower() not in ZONES]:
        note(
            f"Column {column!r} has the time zone {unknown[0]}, which is unknown or has several "
            "meanings, so it is read as UTC. Write an offset such as +05:30 in its place."
        )
    minutes = np.array([60 * ZONES.get(name.lower(), 0) for name in names], np.int64)
    return minutes[coded.indices.to_numpy()]


def _whole(parts: pa.StructArray, field: str) -> np.ndarray:
    return pc.utf8_lpad(parts.field(field), 1, "0").cast(pa.int64()).to_numpy()


def _says(parts: pa.StructArray, field: str, word: str) -> np.ndarray:
    return marks(pc.equal(pc.ascii_lower(parts.field(field)), word))
