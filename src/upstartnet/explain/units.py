"""Scores in the user's terms: points on a card, factors under a log link, else as they are."""

import math
from typing import Literal

import numpy as np

from upstartnet.errors import InputError
from upstartnet.explain.wording import grouped, number, printable, quantity
from upstartnet.fitted import Fitted
from upstartnet.model.link import LARGEST_EXPONENT
from upstartnet.model.scale import Scale

ScoreUnit = Literal["points", "factor", "score"]


def score_unit(fitted: Fitted) -> ScoreUnit:
    return "points" if fitted.scale else "factor" if fitted.has_log_link else "score"


def scale_of(fitted: Fitted) -> Scale:
    if fitted.scale is None:
        raise InputError('This model has no points. Fit one with the unit "scorecard".')
    return fitted.scale


def told_labels(fitted: Fitted) -> np.ndarray:
    """The class that each output is told for: of two, the positive one."""
    n_classes = len(fitted.classes)
    return np.array([fitted.positive]) if n_classes in (0, 2) else np.arange(n_classes)


def is_reversed(fitted: Fitted) -> bool:
    """Whether the one output is the log-odds against the class that is told of."""
    return len(fitted.classes) == 2 and fitted.positive == 0


def in_units(fitted: Fitted, scores: np.ndarray) -> np.ndarray:
    """What effects add to the scores, in `score_unit`."""
    if scale := fitted.scale:
        return scores * scale.factor * (-1 if scale.positive else 1)
    if fitted.has_log_link:
        return np.exp(np.minimum(scores, LARGEST_EXPONENT))
    return -scores if is_reversed(fitted) else scores


def base_texts(fitted: Fitted, node: int, bias: np.ndarray) -> list[str]:
    """A node's bias for each output. The root's is where a row starts, and any other a change."""
    if fitted.scale:
        return [f"{fitted.scale.points(bias[None])[0]:,}"]
    if fitted.has_log_link and node > 0:
        return [factor_text(in_units(fitted, bias)[0], 4)]
    return [grouped(number(value, 5)) for value in in_units(fitted, bias)]


def score_name(fitted: Fitted, label: int | None = None) -> str:
    """What effects act on: for one class, or for any of many."""
    if fitted.scale:
        return "points"
    if fitted.is_regression:
        return printable(fitted.target or "the prediction", 32)
    if len(fitted.classes) == 2:
        return f"the log-odds of {class_name(fitted, fitted.positive)}"
    return "each class's score" if label is None else f"the score of {class_name(fitted, label)}"


def class_name(fitted: Fitted, label: int) -> str:
    """With the target's name, since a bare 1 or "yes" says little."""
    name = f"“{printable(fitted.classes[label], 32)}”"
    return f"{printable(fitted.target, 32)} {name}" if fitted.target else name


def points_for(scale: Scale, log_odds: float, label: int) -> int:
    """The points that add `log_odds` to those of the class `label`."""
    return round(log_odds * scale.factor * (-1 if label == scale.positive else 1))


def factor_text(factor: float, decimals: int = 2) -> str:
    """Such as `x1.12`; with more digits where those would leave 0 or 1."""
    if not 0.1 <= factor < 100:
        return f"x{quantity(factor) if factor > 1 else number(factor, decimals)}"
    is_slight = 0 < abs(factor - 1) < 0.005
    return f"x{factor:.{max(decimals, 3 * is_slight)}f}"


def push_text(fitted: Fitted, push: float, towards: int) -> str:
    """A contribution `towards` a class."""
    if fitted.scale:
        points = points_for(fitted.scale, push, towards)
        return f"{points:+} point{'s' * (abs(points) != 1)}"
    if fitted.has_log_link:
        return factor_text(math.exp(min(push, LARGEST_EXPONENT)))
    size = abs(push)
    return format(push, "+,.0f" if size >= 1000 else "+.2f" if size >= 0.005 else "+z.1g")
