"""Users' text and counts as every message shows them. Light to import, for `--help`."""

import re

# Control characters, halves of surrogate pairs, and the separators of lines and paragraphs.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028\u2029]")


def printable(text: object, longest: int | None = None) -> str:
    """A user's text on one line, with no character that a terminal would act on."""
    shown = _UNPRINTABLE.sub(lambda letter: ascii(letter[0])[1:-1], str(text))
    if longest is None or len(shown) <= longest:
        return shown
    tail = longest // 3  # Names that share a start usually differ at the end.
    return f"{shown[: longest - tail - 1]}…{shown[-tail:]}"


def amount(count: float) -> str:
    """A number of rows; a sum of small weights keeps its digits."""
    return f"{count:,.0f}" if abs(count) >= 10 else f"{round(count, 9) + 0.0:.2g}"


def counted(count: float, noun: str, plural: str = "") -> str:
    """A number with its noun, as in `1 row` or `1,200 rows`."""
    return f"{amount(count)} {noun if amount(count) == '1' else plural or noun + 's'}"
