"""Checking an estimator's parameters."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, get_tags

from upstartnet.errors import InputError
from upstartnet.training.limits import Limits

MOST_CORRECTIONS = 10_000
_CLASSIFIER_METHODS = ("fit", "predict", "get_params")


def unit(value: Any, names: Sequence[str]) -> Any:
    """One of `names`, or a classifier that can be fitted at any node."""
    if isinstance(value, str) and value in names:
        return value
    if not _may_classify(value):
        raise InputError(
            f"unit must be one of {', '.join(names)}, or an instance of a scikit-learn "
            f"classifier, not {value!r}."
        )
    for name, setting in value.get_params().items():
        if name.rpartition("__")[2] == "class_weight" and isinstance(setting, Mapping):
            raise InputError(
                f"The unit's {name} names labels, but each node numbers its own classes afresh. "
                "Give that class_weight to UpstartClassifier instead."
            )
    return value


def _may_classify(value: Any) -> bool:
    """Home-made classifiers often declare no kind, so only another declared kind is ruled out."""
    if isinstance(value, type) or not all(hasattr(value, name) for name in _CLASSIFIER_METHODS):
        return False
    kind = get_tags(value).estimator_type if hasattr(value, "__sklearn_tags__") else None
    return kind in (None, "classifier")


def choice(name: str, value: Any, names: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in names:
        raise InputError(f"{name} must be one of {', '.join(names)}, not {value!r}.")
    return value


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def corrections(value: Any, unit: Any) -> int | None:
    """A number of corrections, or None for "auto"."""
    is_count = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_count and 0 <= value <= MOST_CORRECTIONS) and not np.array_equal(value, "auto"):
        raise InputError(
            f'corrections must be "auto" or a whole number from 0 to {MOST_CORRECTIONS:,}, '
            f"not {value!r}."
        )
    if value != 0 and (not isinstance(unit, str) or unit in ("scorecard", "ltu", "sa")):
        reason = "The paper's units and wrapped classifiers name a class, and give no score to mend"
        if unit == "scorecard":
            reason = "A scorecard's points must add up to its whole answer"
        raise InputError(f'{reason}, so corrections cannot follow. Use the unit "auto".')
    return int(value) if is_count else None


def limits_of(model: Any) -> Limits:
    bounds = {}
    for name, least in {"max_depth": 0, "max_nodes": 1, "max_terms": 1, "max_effects": 1}.items():
        if (value := getattr(model, name, None)) is not None:
            bounds[name] = min(whole_number(name, value, least), 2**31)
    return Limits(min_errors=amount("min_errors", getattr(model, "min_errors", 0)), **bounds)


def amount(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(f"{name} must be a number of at least 0, not {value!r}.")
    return float(value)


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def jobs(value: Any) -> int | None:
    if value is not None and (not isinstance(value, Integral) or value == 0):
        raise InputError(f"n_jobs must be a number of threads, or -1 for all, not {value!r}.")
    return None if value is None else int(value)


def seed_from(random_state: Any) -> int:
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except ValueError:
        raise InputError(
            "random_state must be None, a RandomState, or a whole number from 0 to 2**32 - 1, "
            f"not {random_state!r}."
        ) from None


def column_index(asked: Any, names: Sequence[str], parameter: str) -> int:
    if isinstance(asked, Integral) and not isinstance(asked, bool) and 0 <= int(asked) < len(names):
        return int(asked)
    if isinstance(asked, str) and asked in names:
        return names.index(asked)
    near = get_close_matches(str(asked), names, 1)
    hint = f"Did you mean {near[0]!r}?" if near else "Give a name, or a position from 0."
    raise InputError(f"{parameter} names {asked!r}, which is not a column of the table. {hint}")
