"""The target column as classes: labels as typed, and the checks that they name classes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from upstartnet.errors import InputError
from upstartnet.table.column import MOST_CLASSES
from upstartnet.table.spellings import commonest_spellings, matched
from upstartnet.table.text import listed, note

_PLAIN_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FRACTION = re.compile(r"[-+]?[\d.,]*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_AMOUNT = re.compile(r"[-+($£€¥ ]*\d[\d.,: ]*[%)€]?")
_MOST_FRACTIONS = _MOST_NUMBERED_CLASSES = 20
_MOST_SPARSE_CLASSES = 30
_FEWEST_ROWS_A_CLASS = 3


def training_classes(
    counts: Mapping[str, int], name: str, merges: bool = True, is_boolean: bool = False
) -> dict[str, Any]:
    """The class that each text names, given its rows; `merges` spellings of one label.

    Classes are integers where that loses nothing of the spelling (so not 007 or +1).
    """
    merges = merges and len(counts) <= 2 * MOST_CLASSES
    classes = commonest_spellings(counts, name) if merges else {text: text for text in counts}
    distinct = list(dict.fromkeys(classes.values()))
    _require_classes(distinct, sum(counts.values()), name)
    if is_boolean and set(distinct) <= {"true", "false"}:
        return {text: label == "true" for text, label in classes.items()}
    is_whole = all(map(_PLAIN_WHOLE.fullmatch, distinct))
    return {text: int(label) for text, label in classes.items()} if is_whole else classes


def are_measurements(distinct: Sequence[str], n_rows: int) -> bool:
    """Whether a target's different texts are fractions, or too many to be classes."""
    count = len(distinct)
    is_spread = count > _MOST_SPARSE_CLASSES and count * _FEWEST_ROWS_A_CLASS > n_rows
    if is_spread or count > MOST_CLASSES:
        return True
    n_fractions = sum(_FRACTION.fullmatch(text) is not None for text in distinct)
    return n_fractions > count / 2 and (count > _MOST_FRACTIONS or count > n_rows / 2)


def note_many_numbers(distinct: Sequence[str], name: str) -> None:
    """Speak up where a count, a price or a duration is about to become classes."""
    if len(distinct) > _MOST_NUMBERED_CLASSES and all(map(_AMOUNT.fullmatch, distinct)):
        note(
            f"The target {name!r} has {len(distinct):,} numbers, each taken as a class. To "
            "predict it as a number, add --task regression; otherwise --task classification."
        )


def _require_classes(distinct: list[str], n_rows: int, name: str) -> None:
    count = len(distinct)
    if count == 1:
        raise InputError(
            f"The target {name!r} is {distinct[0]!r} in every row. "
            "A classifier needs at least two classes."
        )
    if are_measurements(distinct, n_rows):
        raise InputError(
            f"The target {name!r} has {count:,} different values in {n_rows:,} rows, so it looks "
            f"continuous or like an identifier. A classifier takes up to {MOST_CLASSES:,} "
            "classes: choose another --target or, for numbers, use --task regression."
        )


def known_classes(found: list[str], classes: Sequence[Any], name: str) -> dict[str, Any]:
    """The model's class that each text spells; one that spells none stays text."""
    by_text = {str(label): label for label in classes}
    pairs = _matched_classes(found, by_text)
    if not pairs:
        raise InputError(
            f"Column {name!r} has none of the model's classes ({listed(list(by_text))}): it has "
            f"{listed(found)}. Name the column of labels with --target."
        )
    if unknown := [label for label in found if label not in pairs]:
        note(f"The model has no class {listed(unknown)}; such rows count as errors.")
    return {text: by_text[pairs[text]] if text in pairs else text for text in found}


def find_class(asked: str, classes: Sequence[Any], flag: str) -> int:
    """The index of the class that a user names."""
    spellings = [str(label) for label in classes]
    pairs = _matched_classes([asked.strip()], dict.fromkeys(spellings))
    if not pairs:
        raise InputError(f"{flag}: there is no class {asked!r}, only {listed(spellings)}.")
    return spellings.index(pairs[asked.strip()])


def _matched_classes(found: list[str], classes: dict[str, Any]) -> dict[str, str]:
    unsigned = matched((text.removeprefix("+") for text in found), classes)  # svmlight's +1 is 1.
    signed = {f"+{text}": label for text, label in unsigned.items() if f"+{text}" in found}
    return signed | matched(found, classes)
