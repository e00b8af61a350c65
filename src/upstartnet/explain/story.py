"""One row's explanation, and how it is told."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from upstartnet.explain.cells import finding
from upstartnet.explain.units import factor_text
from upstartnet.explain.wording import counted, floor_note, percent, printable, quantity
from upstartnet.model.link import LARGEST_EXPONENT

LEADING_COLUMNS = 5
_VERBS = {None: "says", "concurred": "concurs:"}
_VERBS |= {"overturned": "overturns that to", "adjusted": "adjusts that to"}


@dataclass(frozen=True)
class Contribution:
    """What one column adds to a step's score."""

    column: str
    value: Any  # The row's own cell; None for a gap.
    contribution: float
    change: float  # The part of `contribution` that this node added to its parent's.
    role: str | None = None  # "exposure" or "offset", for a column whose weight is not fitted.


@dataclass(frozen=True)
class Step:
    """One node's view of a row: `bias` plus the contributions is `score`."""

    node: int | None  # None for a committee, and for the corrections.
    said: Any  # A label, or a regression's prediction.
    probability: float | None  # None in a regression.
    verdict: Literal["concurred", "overturned", "adjusted"] | None  # None at the root.
    consulted: Any  # The class whose consultant gets the row next; None at the last node.
    rival: Any
    score: float  # How far `said` leads `rival`; for a committee or a test, its probability.
    bias: float
    bias_change: float
    rule: str | None  # Why a node of if-then rules answered as it did.
    contributions: list[Contribution]  # The largest change first.
    test: str | None = None  # What sends the row on to a consultant, if not the class said.
    held: float = 0.0  # The part of `bias` that keeps a prediction within the model's bounds.


@dataclass(frozen=True, repr=False)
class RowExplanation:
    """Why one row got its label."""

    row: int
    prediction: Any
    probability: float | None
    path: list[int]
    steps: list[Step]
    floor: float  # The share of probability that the network spreads evenly over the classes.
    points: dict[str, int] | None = None  # A scorecard's, for "(base)" and for each column.
    in_factors: bool = False  # Whether scores are logarithms, to be told as factors.

    def __repr__(self) -> str:
        return tell(self)


def tell(row: RowExplanation, most_columns: int = LEADING_COLUMNS) -> str:
    """The story of a row, with the leading columns at each node."""
    lines = [f"Row {row.row}: {answer(row.prediction, row.probability)}"]
    for step in row.steps:
        if step.rule is None or step is row.steps[0]:
            lines.append("")
        lines.append(headline(step) + grounds(step))
        if row.points:
            lines += _point_lines(step, row.points)
        elif step.rule is None:
            lines += _sum_lines(step, most_columns, row.in_factors)
    if note := floor_note(row.floor):
        lines += ["", note]
    return "\n".join(lines)


def answer(said: Any, probability: float | None) -> str:
    return quantity(said) if probability is None else f"{printable(said)} ({percent(probability)})"


def headline(step: Step) -> str:
    """What the node said, as the start of a sentence."""
    given = answer(step.said, step.probability)
    if step.node is None and step.verdict is None:
        return f"The committee says {given}"
    if step.node is None:
        return f"With the corrections, the answer is {given}"
    return f"Node {step.node} {_VERBS[step.verdict]} {given}"


def grounds(step: Step) -> str:
    """The rest of that sentence."""
    if step.rule:
        return f", because {printable(step.rule)}."
    if step.test:
        return f", and refers the row to its consultant for {printable(step.test)}."
    if step.consulted is None or step.consulted == step.said:
        return "."
    if step.probability is None:
        return f", and refers the row to its consultant for {step.consulted} predictions."
    return f", but refers the row to its consultant for {printable(step.consulted)}."


def score_name(step: Step) -> str:
    if step.probability is None:
        return "prediction"
    if step.rival is None and step.score == step.probability:
        return f"probability of {printable(step.said)}"
    if step.rival is None:
        return "score"
    return f"score of {printable(step.said)} over {printable(step.rival)}"


def addends(
    step: Step, most_columns: int, by_change: bool = True
) -> list[tuple[str, float, float]]:
    """Names, contributions and changes that add up to the score: columns, the rest, the base."""
    parts = [p for p in step.contributions if (p.contribution or p.change) and not p.role]
    if not by_change:
        parts.sort(key=lambda part: -abs(part.contribution))
    elif step.verdict in ("concurred", "adjusted"):  # An earlier node told what it left alone.
        most_columns = min(most_columns, sum(part.change != 0 for part in parts))
    shown = len(parts) if len(parts) == most_columns + 1 else most_columns
    lines = list(map(_addend, parts[:shown]))
    if rest := parts[shown:]:
        sums = sum(part.contribution for part in rest), sum(part.change for part in rest)
        lines.append((counted(len(rest), "other column" if shown else "column"), *sums))
    lines += [_addend(part) for part in step.contributions if part.role]
    if step.held:
        bound = "lowest" if step.held > 0 else "highest"
        lines.append((f"held at the {bound} that it predicts", step.held, step.held))
    return [*lines, ("base", step.bias - step.held, step.bias_change - step.held)]


def _addend(part: Contribution) -> tuple[str, float, float]:
    name = finding(printable(part.column, 48), part.value)
    return f"{name} ({part.role})" if part.role else name, part.contribution, part.change


def inherits(step: Step) -> bool:
    """Whether part of the step's score comes from the nodes before it."""
    return step.bias != step.bias_change or any(
        part.contribution != part.change for part in step.contributions
    )


def _point_lines(step: Step, points: dict[str, int]) -> list[str]:
    """Every line of the card that the row is on, so that a person can check the total."""
    lines = [f"{points[part.column]:+9}  {_addend(part)[0]}" for part in step.contributions]
    return [*lines, f"{points['(base)']:9}  base", f"  ={sum(points.values()):6}  points"]


def _sum_lines(step: Step, most_columns: int, in_factors: bool) -> list[str]:
    lines = addends(step, most_columns)
    lines.append((score_name(step), step.score, sum(change for _, _, change in lines)))
    inherited = inherits(step)
    largest = max(abs(total) for _, total, _ in lines)
    form = "+z.3f" if step.probability is not None or 0.1 <= largest < 1e9 else "+z.3e"
    if step.probability is None and 1e3 <= largest < 1e9:
        form = "+z,.0f"

    def written(score: float, is_amount: bool) -> str:
        if not in_factors:
            return format(score, form)
        factor = math.exp(min(score, LARGEST_EXPONENT))
        return quantity(factor) if is_amount else factor_text(factor, 3)

    rows = []
    for place, (_, total, change) in enumerate(lines):
        is_amount = place >= len(lines) - 2  # The base, and the prediction.
        earlier = [written(total - change, is_amount), written(change, False)] * inherited
        rows.append([*earlier, written(total, is_amount)])
    width = max(7, *(len(text) for row in rows for text in row))

    def aligned(texts: Iterable[str]) -> str:
        return "  ".join(text.rjust(width) for text in texts)

    marks = " " * (len(lines) - 1) + "="
    return ["    " + aligned(["before", "change", "now"])] * inherited + [
        f"  {mark} {aligned(row)}  {name}"
        for mark, row, (name, _, _) in zip(marks, rows, lines, strict=True)
    ]
