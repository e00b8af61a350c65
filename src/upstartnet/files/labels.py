"""What a target's cells are: labels as typed, the checks that they name classes, or numbers."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from upstartnet.errors import InputError
from upstartnet.files.cells import Cells
from upstartnet.files.roles import Plan
from upstartnet.table.column import MOST_CLASSES, truth_of
from upstartnet.table.dialect import MARKER_WORDS
from upstartnet.table.spellings import commonest_spellings, matched
from upstartnet.table.targets import LOG_LOSS
from upstartnet.table.text import listed, note
from upstartnet.table.typer import Typer

_PLAIN_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FRACTION = re.compile(r"[-+]?[\d.,]*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_NINES = re.compile(r"-?9{3,}(\.9+)?")
_LONG_FRACTION = re.compile(r"-?\d*[.,]\d{3,}[1-9]0*")  # Nobody names a class 1.3333.
_MOST_NUMBERED_CLASSES = 20
_MOST_SPARSE_CLASSES = 30
_MOST_LONG_CODES = 100
_FEWEST_ROWS_A_CLASS = 3


def label_words(cells: Cells, plan: Plan, typer: Typer) -> list[str]:
    """The usual markers of a gap, such as None, that are labels in this table."""
    if plan.loss not in (None, LOG_LOSS):
        return []
    target, column = plan.target, cells.table[plan.target]
    texts = typer.levels(target, column, MARKER_WORDS).categories.tolist()
    words = [word for word in MARKER_WORDS if word in texts]
    others = [text for text in texts if text not in words]
    if not words or typer.rules.listed_markers or pa.types.is_dictionary(column.type):
        return texts
    are_truths = {False, True} == set(map(truth_of, others))
    are_numbers = all(re.fullmatch(r"[-+]?[\d.,]+", text) for text in others)
    if are_truths or are_numbers or _are_measurements(others, len(column)):
        return []
    are_initials = all(map(str.isupper, others)) and 2 in map(len, others)  # NA beside EU.
    alike = {"None", "NA"} if are_initials else {"None"}
    beside_gaps = typer.levels(target, column).categories
    kept = [w for w in words if w in beside_gaps or (w in alike and not _marks_gaps(w, typer))]
    if kept:
        note(f"The target {target!r} has the label {listed(kept)}. For a gap, use --missing.")
    return kept


def _marks_gaps(word: str, typer: Typer) -> bool:
    """Whether `word` stands among the numbers of some column."""
    columns = (cells for cells in typer.head() if word in cells.to_pylist())
    return any(typer.plain(cells) is not None for cells in columns)


def training_classes(cells: Cells, plan: Plan, counts: Mapping[str, int]) -> dict[str, Any]:
    """The class that each of the target's texts names, given its rows.

    Classes are integers where that loses nothing of the spelling (so not 007 or +1).
    """
    name = plan.target
    merges = name not in plan.categorical and len(counts) <= 2 * MOST_CLASSES
    classes = commonest_spellings(counts, name) if merges else {text: text for text in counts}
    distinct = list(dict.fromkeys(classes.values()))
    _require_classes(distinct, sum(counts.values()), name)
    if pa.types.is_boolean(cells.table[name].type) and set(distinct) <= {"true", "false"}:
        return {text: label == "true" for text, label in classes.items()}
    is_whole = all(map(_PLAIN_WHOLE.fullmatch, distinct))
    return {text: int(label) for text, label in classes.items()} if is_whole else classes


def _are_measurements(distinct: Sequence[str], n_rows: int) -> bool:
    """Whether a target's different texts are fractions, or too many to be classes."""
    count = len(distinct)
    is_spread = count > _MOST_SPARSE_CLASSES and count * _FEWEST_ROWS_A_CLASS > n_rows
    if is_spread or count > MOST_CLASSES:
        return True
    n_fractions = sum(_FRACTION.fullmatch(text) is not None for text in distinct)
    return n_fractions > count / 2 and (count > _MOST_NUMBERED_CLASSES or count > n_rows / 2)


def is_regression(
    counts: Mapping[str, int], cells: pa.ChunkedArray, name: str, typer: Typer
) -> bool:
    """Whether a target is over 20 numbers, or fractions that are long or hardly repeat."""
    is_rate = len(counts) > 2 and any(map(_LONG_FRACTION.fullmatch, counts))
    is_spread = is_rate or _are_measurements(list(counts), len(cells))
    is_many = is_spread or len(counts) > _MOST_NUMBERED_CLASSES
    is_declared = pa.types.is_dictionary(cells.type)
    try:
        if not is_many or is_declared or typer.guess_amounts(name, cells) is None:
            return False
    except InputError as error:
        raise InputError(f"{error} For classes, add --task classification.") from None
    if not is_spread and _may_be_codes({text.removesuffix(".0"): n for text, n in counts.items()}):
        raise InputError(
            f"The target {name!r} has {len(counts):,} whole numbers that could be amounts or "
            "codes of classes. Add --task regression or --task classification."
        )
    return True


def _may_be_codes(counts: Mapping[str, int]) -> bool:
    """Codes count off from 0 or 1 or are of one length, and their rows form no smooth hill."""
    if not all(map(str.isdecimal, counts)):
        return False
    texts, lengths = sorted(counts, key=int), set(map(len, counts))
    rows = np.sqrt([counts[text] for text in texts])
    is_hill = np.var(np.diff(rows)) < np.var(rows) / 2 and max(rows[[0, -1]]) < rows.max() / 2
    count_off = int(texts[0]) <= 1 and len(texts) >= 0.9 * int(texts[-1])
    are_alike = len(lengths) == 1 and min(lengths) > 2 and len(texts) <= _MOST_LONG_CODES
    is_padded = any(text[0] == "0" and text[1:] for text in texts)
    return is_padded or ((count_off or are_alike) and not is_hill)


def refuse_gap_code(cells: Cells, name: str, targets: np.ndarray, typer: Typer) -> None:
    """Stop at up to three repeated numbers, such as -200 or 999.9, that stand apart at an end."""
    values, counts = np.unique(targets, return_counts=True)
    if len(values) <= _MOST_NUMBERED_CLASSES or "" in typer.rules.missing:
        return
    for n_codes, way in product((1, 2, 3), (1, -1)):
        codes, rest = np.split(values[::way], [n_codes])
        texts, distance = [f"{code:.15g}" for code in codes], abs(rest[0] - codes[-1])
        is_lone_minus = n_codes == way == 1 and codes[0] <= -1 and rest[0] >= 0
        step = max(1.5, rest[1] - rest[0]) if is_lone_minus else np.inf
        is_apart = distance > min(step, np.ptp(rest))
        are_usual = (counts[::way][:n_codes] > 2) | [bool(_NINES.fullmatch(t)) for t in texts]
        if is_apart and are_usual.all() and codes.all():
            remedy = f"add --missing={','.join(texts)}; if it is real, add --missing ''."
            problem = f"far from all other targets. If it marks a gap, {remedy}"
            cells.require(name, ~np.isin(targets, codes), problem)


def _require_classes(distinct: list[str], n_rows: int, name: str) -> None:
    count = len(distinct)
    if count == 1:
        raise InputError(
            f"The target {name!r} is {distinct[0]!r} in every row. "
            "A classifier needs at least two classes."
        )
    if _are_measurements(distinct, n_rows):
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
