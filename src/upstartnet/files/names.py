"""Finding the column that a user or a model means."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from upstartnet.errors import InputError
from upstartnet.table.spellings import matched
from upstartnet.table.text import listed


def numbered(place: int) -> str:
    """The name of a column in a file without a header."""
    return f"column_{place + 1}"


def matches(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The column for each wanted name that has one: itself, or its only respelling."""
    exact = set(wanted) & set(names)
    respelled = matched(set(wanted) - exact, set(names) - exact, _name_key)
    claims = Counter(respelled.values())
    return {name: name for name in exact} | {w: n for w, n in respelled.items() if claims[n] == 1}


def _name_key(name: str) -> str:
    return re.sub(r"[\s_.]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(asked: str, names: Sequence[str], source: str, flag: str) -> str:
    """The column given to `flag` by its name, by its number from 1, or as first or last."""
    if (found := _found(asked, names)) is not None:
        return found
    if asked.isdecimal():
        raise InputError(f"{flag} {asked}: the columns of {source} are numbered 1 to {len(names)}.")
    raise InputError(f"{flag}: {source} has no column {asked!r}. {suggestion(asked, names)}")


def find_columns(asked: Iterable[str], names: Sequence[str], source: str, flag: str) -> list[str]:
    """The columns given to a repeatable `flag`, which also takes a list with commas."""
    each = (part for a in asked for part in (a.split(",") if _found(a, names) is None else [a]))
    return list(dict.fromkeys(find_column(part.strip(), names, source, flag) for part in each))


def _found(asked: str, names: Sequence[str]) -> str | None:
    places = {"first": names[0], "last": names[-1]} | {str(n): c for n, c in enumerate(names, 1)}
    return matches([asked], names).get(asked, places.get(asked.lower()))


def suggestion(asked: str, names: Sequence[str]) -> str:
    lowered = {name.casefold(): name for name in names}
    if near := difflib.get_close_matches(asked.casefold(), lowered, 1):
        return f"Did you mean {lowered[near[0]]!r}?"
    return f"It has {listed(names)}."
