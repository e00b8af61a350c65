"""The target column: labels as typed, and the checks that it names classes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upstartnet.errors import InputError
from upstartnet.files.cells import note
from upstartnet.files.names import listed
from upstartnet.files.spellings import matched

_PLAIN_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FRACTION = r"^[-+]?[\d.,]*[.,]\d*[1-9]\d*([eE][-+]?\d+)?$"
_MOST_FRACTIONS = 20
_MOST_SPARSE_CLASSES = 30
_FEWEST_ROWS_A_CLASS = 3
MOST_CLASSES = 1000


def training_labels(text: pa.ChunkedArray, name: str) -> np.ndarray:
    """Integers where that loses nothing of the spelling (so not 007 or +1); otherwise text."""
    distinct = text.unique()
    _require_classes(distinct, len(text), name)
    classes = distinct.to_pylist()
    is_whole = all(map(_PLAIN_WHOLE.fullmatch, classes))
    values = np.array(list(map(int, classes))) if is_whole else np.array(classes, dtype=object)
    return values[pc.index_in(text, distinct).to_numpy()]


def _require_classes(distinct: pa.Array, n_rows: int, name: str) -> None:
    count = len(distinct)
    if count == 1:
        raise InputError(
            f"The target {name!r} is {distinct[0].as_py()!r} in every row. "
            "A classifier needs at least two classes."
        )
    n_fractions = pc.sum(pc.match_substring_regex(distinct, _FRACTION)).as_py()
    has_fractions = n_fractions > count / 2 and (count > _MOST_FRACTIONS or count > n_rows / 2)
    is_spread = count > _MOST_SPARSE_CLASSES and count * _FEWEST_ROWS_A_CLASS > n_rows
    if has_fractions or is_spread or count > MOST_CLASSES:
        raise InputError(
            f"The target {name!r} has {count:,} different values in {n_rows:,} rows, so it looks "
            f"continuous or like an identifier. This is a classifier, for up to {MOST_CLASSES:,} "
            "classes: choose another --target, or group the values into classes first."
        )


def known_labels(text: pa.ChunkedArray, classes: Sequence[Any], name: str) -> np.ndarray:
    """Each label as the model's class that it spells; one that spells none stays text."""
    distinct = text.unique()
    found, by_text = distinct.to_pylist(), {str(label): label for label in classes}
    pairs = _matched_classes(found, by_text)
    if not pairs:
        raise InputError(
            f"Column {name!r} has none of the model's classes ({listed(list(by_text))}): it has "
            f"{listed(found)}. Name the column of labels with --target."
        )
    if unknown := [label for label in found if label not in pairs]:
        note(f"The model has no class {listed(unknown)}; such rows count as errors.")
    values = np.array([by_text[pairs[t]] if t in pairs else t for t in found], dtype=object)
    return values[pc.index_in(text, distinct).to_numpy()]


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
