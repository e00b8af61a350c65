"""Numbers, cells and labels as people write them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from upstartnet.model.edit import Edit
from upstartnet.phrases import amount as amount
from upstartnet.phrases import counted as counted
from upstartnet.phrases import printable as printable
from upstartnet.table.schema import Column

DAY = 86_400.0
ALL_DIGITS = 17


def number(value: float, digits: int = 3) -> str:
    """`value` to so many significant digits, with an exponent only if it is extreme."""
    if value != 0 and not 1e-5 <= abs(value) < 1e15:
        return repr(float(value)) if digits >= ALL_DIGITS else f"{value:.{digits}g}"
    whole_digits = len(f"{abs(value):.0f}") if abs(value) >= 1 else 0
    digits = min(max(digits, whole_digits), ALL_DIGITS)
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")


def grouped(text: str) -> str:
    """`text`, which holds numbers of ours, with separators in those from 10,000."""
    return re.sub(r"(?<![\d.])\d{5,}", lambda digits: f"{int(digits[0]):,}", text)


def percent(share: float, decimals: int = 0) -> str:
    """A probability, which is never rounded into a certainty."""
    step = 0.01 / 10**decimals
    if 1 - step / 2 <= share < 1:
        return f">{1 - step:.{decimals}%}"
    return f"<{step:.{decimals}%}" if 0 < share <= step / 2 else f"{share:.{decimals}%}"


def chance(probability: float, decimals: int = 0) -> str:
    """A model's probability. Even a 1 is only what floating point makes of a large score."""
    return percent(min(max(probability, 1e-9), 1 - 1e-9), decimals)


def quantity(value: float, spread: float = 0.0) -> str:
    """A predicted number, with the digits to tell it from others within `spread`."""
    extra = math.floor(math.log10(abs(value) / spread)) if 0 < spread < abs(value) < 1e300 else 0
    return grouped(number(value, 4 + extra))


def floor_note(floor: float) -> str:
    """Why a probability is less sure than its score; empty if it is too small to show."""
    if floor < 0.001:
        return ""
    share = number(100 * floor, 2)
    return f"To allow for noisy labels, the classes share {share}% of the probability evenly."


def bought(figures: Mapping[str, float], loss: str, rows: str = "held-out rows") -> str:
    """What corrections did for the loss on these `rows`, from keys such as those of `settings_`."""
    count = counted(figures["corrections"], "correction")
    if not figures["corrections"]:
        return "No corrections were kept: they did not clearly help."
    if "readable_loss" not in figures:
        return f"The rows were too few to measure what the {count} bought."
    name = _loss_name(loss)
    alone, corrected = (quantity(figures[f"{part}_loss"]) for part in ("readable", "corrected"))
    told = f"On {rows}, the readable network alone has {name} {alone}; with {count}, {corrected}"
    if "changed_answers" in figures:
        told += f"; they change {percent(figures['changed_answers'], 1)} of the answers"
    return f"{told}."


def _loss_name(loss: str) -> str:
    return {"log_loss": "log loss", "squared_error": "RMSE"}.get(loss, f"{loss} deviance")


def edit_lines(edits: Sequence[Edit], loss: str, first: int = 1) -> Iterator[str]:
    """A model's log of edits, numbered from `first`."""
    for count, edit in enumerate(edits, first):
        yield f"Edit {count}: {edit.note or '(no note)'}"
        yield from (f"  {change}" for change in edit.changes or ["No value changed."])
        if edit.losses is not None:
            before, after = (grouped(number(value, 5)) for value in edit.losses)
            flips = (
                "" if edit.n_flipped is None else f"; {counted(edit.n_flipped, 'answer')} flipped"
            )
            rows = counted(edit.n_rows, "row")
            yield f"  On {rows}, the {_loss_name(loss)} went from {before} to {after}{flips}."
        elif edit.changes:
            yield "  It came without data, so profiles, intervals and drift were left absent."


def position(column: Column, value: float, digits: int = ALL_DIGITS) -> str:
    """A place on a numeric column's scale, with `digits` of the column's range at the least."""
    half_range = column.high / 2 - column.low / 2
    if column.kind == "date" and abs(value) < 1e12:
        return _moment(value, half_range * 10.0 ** (3 - digits) / 15)
    if 0 < half_range < abs(value):
        digits += math.floor(math.log10(abs(value)) - math.log10(half_range))
    return number(value, min(digits, ALL_DIGITS))


def _moment(seconds: float, coarsest: float) -> str:
    unit: Any = "D" if coarsest >= DAY else "s" if coarsest >= 1 else "us"
    moment = np.datetime64(round(seconds * 1e6), "us").astype(f"datetime64[{unit}]")
    text = str(moment).replace("T", " ")
    return text.removesuffix(".000000").removesuffix(" 00:00:00")


def cell(value: Any) -> str:
    """A value of the user's table."""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return number(value, 12 if 1e5 <= abs(value) < 1e15 else 6)
    return printable(value, 40)
