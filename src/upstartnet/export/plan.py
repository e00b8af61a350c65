"""What an export must compute. Every target follows the same few lines:

    for member in plan.members:
        values = what member.network gives the row, plus what each correction gives it
        answers += member.vote * (member.link.answers(values) if member.link else values)

A regression's answer is then multiplied by any exposure. A classifier's label is the likeliest,
unless there is a `Cut`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from upstartnet.errors import InputError
from upstartnet.fitted import AnyNetwork, Fitted
from upstartnet.model.link import Link, scores_of
from upstartnet.model.network import Network
from upstartnet.table.text import listed

_MOST_REASONS = 50


class Cut(NamedTuple):
    """Of two classes, answer the class `label` from a `threshold` on, and else the other."""

    label: int
    threshold: float  # Of that class's probability,
    in_points: bool = False  # or of a scorecard's total.

    def rule(self, labels: Sequence[Any]) -> str:
        measure = "the total of points" if self.in_points else "its probability"
        return f"{labels[self.label]!r} where {measure} is at least {self.threshold:g}"


class Member(NamedTuple):
    network: AnyNetwork
    vote: float
    link: Link | None  # None if the network gives probabilities, and not scores.


@dataclass(frozen=True)
class Plan:
    fitted: Fitted
    cut: Cut | None = None
    n_reasons: int = 0
    reasons_for: int | None = None  # A class; or else they are for each row's own answer.

    @cached_property
    def members(self) -> list[Member]:
        fitted, members = self.fitted, []
        for network, vote in zip(fitted.networks, fitted.votes.tolist(), strict=True):
            if isinstance(network, Network):
                members.append(Member(network, vote, network.link))
            elif fitted.corrections:
                in_scores = replace(network, values=scores_of(network.values))
                members.append(Member(in_scores, vote, fitted.link))
            else:
                members.append(Member(network, vote, None))
        return members

    @cached_property
    def columns(self) -> list[int]:
        """Those that are read, ascending. There is always one, by which to count the rows."""
        fitted = self.fitted
        read = set(self.required).union(*(n.columns for n in fitted.networks + fitted.corrections))
        return sorted(read) or fitted.schema.used[:1] or [0]

    @property
    def required(self) -> list[int]:
        """The columns in which the model refuses a gap. It refuses a negative exposure too."""
        return [index for index in (self.fitted.exposure, self.fitted.offset) if index is not None]

    @property
    def n_answers(self) -> int:
        return len(self.fitted.classes) or 1

    @property
    def n_scores(self) -> int:
        return self.n_answers if self.n_answers > 2 else 1

    @property
    def points_per_score(self) -> float:
        """A scorecard's total is its scale's offset, plus this times the score."""
        scale = self.fitted.scale
        assert scale is not None
        return -scale.factor if scale.positive else scale.factor


def plan_of(
    fitted: Fitted,
    threshold: float | None = None,
    positive: Any = None,
    min_points: float | None = None,
    reasons: int = 0,
) -> Plan:
    if positive is not None and threshold is None and not reasons:
        raise InputError("The positive class goes with a threshold. Give a threshold too.")
    if not isinstance(reasons, Integral) or not 0 <= reasons <= _MOST_REASONS:
        raise InputError(f"A query gives from 0 to {_MOST_REASONS} reasons, not {reasons!r}.")
    first, *others = fitted.networks + fitted.corrections
    if reasons and (others or not isinstance(first, Network)):
        raise InputError(
            "A query gives reasons for a scorecard, or a network of effects without corrections. "
            "For this model, use `upstartnet predict --reasons`."
        )
    cut = _cut_by_points(fitted, min_points) if min_points is not None else None
    if cut and threshold is not None:
        raise InputError("Give either a threshold or the minimum of points, not both.")
    if threshold is not None:
        _check_threshold(fitted, threshold)
    sought = None if positive is None else _class_index(fitted, positive)
    if threshold is not None:
        cut = Cut(fitted.positive if sought is None else sought, float(threshold))
    return Plan(fitted, cut, int(reasons), sought)


def _cut_by_points(fitted: Fitted, min_points: float) -> Cut:
    if fitted.scale is None:
        raise InputError("Only a scorecard has points. For this model, give a threshold.")
    if not isinstance(min_points, Real) or not np.isfinite(min_points):
        raise InputError(f"The minimum of points is a number, not {min_points!r}.")
    return Cut(1 - fitted.scale.positive, float(min_points), in_points=True)


def _check_threshold(fitted: Fitted, threshold: float) -> None:
    if len(fitted.classes) != 2:
        has = "predicts a number" if fitted.is_regression else f"has {len(fitted.classes)}"
        raise InputError(f"A threshold is for two classes, and this model {has}. Leave it out.")
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise InputError(f"The threshold is a probability from 0 to 1, not {threshold!r}.")


def _class_index(fitted: Fitted, label: Any) -> int:
    labels = fitted.classes.tolist()
    for index, known in enumerate(labels):
        if label in (known, str(known)):
            return index
    raise InputError(f"positive is one of the model's classes, {listed(labels)}, not {label!r}.")
