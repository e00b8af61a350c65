"""Levels and labels that differ only in how they were typed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from upstartnet.table.text import note


def spelling_key(text: str) -> str:
    """What is left of `text` without letter case, spacing, a full stop or a needless .0."""
    text = " ".join(unicodedata.normalize("NFKC", text).rstrip("\0").split())
    if number := re.fullmatch(r"([-+]?\d+)(?:[.,](\d*?)0*)?", text):
        return f"{number[1]}.{number[2]}" if number[2] else number[1]
    text = re.sub(r"(?<=\w\w)\.$", "", text)
    # In a short code the case may be the meaning: the letters a and A, the genotypes Aa and AA.
    is_code = len(text) < 3 and text.lower() not in ("no", "ok")
    return text if is_code else text.casefold()


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def matched(found: Iterable[str], known: Iterable[str], *keys: Callable) -> dict[str, str]:
    """For each text in `found` that has one, the known text that it is or alone resembles."""
    exact, pending = set(known), set(found)
    pairs = {text: text for text in pending & exact}
    pending -= exact
    for key in keys or (spelling_key, _caseless, _unpadded):  # From closest likeness to loosest.
        alike = defaultdict(list)
        for text in exact if pending else ():
            alike[key(text)].append(text)
        fits = {text: group for text in pending if (group := alike.get(key(text)))}
        pairs |= {text: group[0] for text, group in fits.items() if len(group) == 1}
        pending -= fits.keys()
    return pairs


def _caseless(text: str) -> str:
    return text.strip().casefold()


def _unpadded(text: str) -> str:
    """A code as a spreadsheet leaves it: 02134 becomes 2134."""
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def commonest_spellings(counts: Mapping[str, int], name: str) -> dict[str, str]:
    """For each text that was counted, its commonest spelling. A change is spoken of."""
    commonest: dict[str, str] = {}
    texts = sorted(counts, key=counts.__getitem__, reverse=True)
    changes = {text: commonest.setdefault(spelling_key(text), _composed(text)) for text in texts}
    if changed := [(old, new) for old, new in changes.items() if _composed(old) != new]:
        more = f", and likewise {len(changed) - 1:,} more" if changed[1:] else ""
        note(
            f"Column {name!r}: read {changed[0][0]!r} as {changed[0][1]!r}{more}. "
            f"To tell them apart, add --categorical {name!r}."
        )
    elif len({value.casefold() for value in commonest.values()}) < len(commonest):
        note(f"Column {name!r} has short values that differ only in letter case; kept them apart.")
    return changes
