"""Checking the labels and weights that a user passes to `fit`."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from upstartnet.errors import InputError
from upstartnet.table.cells import distinct_values, level_of, number_of
from upstartnet.table.column import MOST_CLASSES, truth_of
from upstartnet.table.sources import as_array
from upstartnet.table.targets import suits_loss

_MANY_CLASSES = 100
_LEAST_TOTAL_WEIGHT = 1e-200  # Training divides by weights, which must not overflow.
_BAD_WORDS = re.compile(r"(?i)(bad|default(ed|er)?|fraud(ulent)?|charged.off|churn(ed)?)(.\w+)?")
_GOOD_WORDS = re.compile(r"(?i)(is.|fully.)?(good|(re)?paid|approved|accepted)(.\w+)?")


def read_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, in the type given, and each row's index among them."""
    values = label_values(y, n_rows)
    try:
        if values.dtype == object:  # Hashing objects is far quicker than sorting them.
            places, distinct = pd.factorize(values)
            classes, ranks = np.unique(_with_own_type(distinct), return_inverse=True)
            labels = ranks[places]
        else:
            classes, labels = np.unique(values, return_inverse=True)
    except TypeError:
        kinds = ", ".join(sorted({type(value).__name__ for value in values}))
        raise InputError(
            f"Unknown label type: the labels ({kinds}) cannot be put in order. "
            "Make them all text or all whole numbers."
        ) from None
    _require_classes(classes, np.bincount(labels))
    return classes, labels.astype(np.int64, copy=False)


def risk_label(labels: list[Any], target: str | None) -> int | None:
    """Which of two labels a scorecard guards against, if they say so themselves.

    That is "bad" rather than "good", or else the true or greater one, as in scikit-learn.
    """
    texts = [str(label).strip() for label in labels]
    risks = [bool(_BAD_WORDS.fullmatch(t)) - bool(_GOOD_WORDS.fullmatch(t)) for t in texts]
    if risks[0] != risks[1]:
        return int(risks[1] > risks[0])
    if _GOOD_WORDS.fullmatch(target or ""):  # Under "repaid", a yes is no risk.
        return None
    truths = [truth_of(text) for text in texts]
    if set(truths) == {False, True}:
        return truths.index(True)
    return 1 if all(isinstance(label, Real) for label in labels) else None


def read_targets(y: Any, n_rows: int, loss: str) -> np.ndarray:
    """A regression's number for each row, as float64."""
    values = label_values(y, n_rows)
    if values.dtype.kind not in "fiub":
        numbers = np.array([number_of(value) for value in values])
        remedy = "Convert y to numbers or, if it holds classes, use UpstartClassifier."
        require("y", values, ~pd.isna(numbers), f"which is not a number. {remedy}")
        values = numbers
    targets = values.astype(np.float64)
    require("y", targets, *suits_loss(targets, loss))
    return targets


def require(name: str, values: np.ndarray, is_sound: np.ndarray, problem: str) -> None:
    """Refuse the first value that is not sound; `problem` follows its position."""
    if not is_sound.all():
        value = values[place := is_sound.argmin()]
        shown = value if isinstance(value, Real) else repr(str(value)[:80])
        raise InputError(f"{name} is {shown} at position {place}, {problem}")


def label_values(y: Any, n_rows: int) -> np.ndarray:
    """`y` as an array with one label, and no gap, for each row."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    values = _one_per_row("y", "label", y, n_rows)
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported as labels. Use text or whole numbers.")
    values = values if values.ndim == 1 else column_or_1d(values, warn=True)
    if (missing := np.flatnonzero(pd.isna(values))).size:
        raise InputError(
            f"y has no label (NaN or None) in {len(missing):,} of its rows, the first at position "
            f"{missing[0]}. Drop those rows, or fill them in."
        )
    return values


def target_name(y: Any) -> str | None:
    """The name of a series, or of a frame's only column."""
    frame = nw.from_native(y, pass_through=True)
    name = frame.columns[0] if isinstance(frame, nw.DataFrame) else getattr(y, "name", None)
    return None if name is None or name == "" else str(name)


def _one_per_row(name: str, noun: str, given: Any, n_rows: int) -> np.ndarray:
    values = given if sparse.issparse(given) else as_array(given, name)
    if sparse.issparse(given) or values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise InputError(
            f"{name} should be a 1d array with one {noun} for each row, but its shape is "
            f"{values.shape}. Pass a single column."
        )
    if len(values) != n_rows:
        raise InputError(
            f"X and {name} have inconsistent numbers of samples: {n_rows:,} rows and "
            f"{len(values):,} {noun}s. Give one {noun} for each row."
        )
    return values


def _with_own_type(distinct: np.ndarray) -> np.ndarray:
    """Numbers and booleans in an array of their own type, which scikit-learn's metrics need."""
    if all(isinstance(value, Real | np.bool_) for value in distinct):
        return np.array(distinct.tolist())
    return distinct


def _require_classes(classes: np.ndarray, counts: np.ndarray) -> None:
    """Refuse a target that is a measurement or an identifier."""
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise InputError("y contains infinity, which is not a label. Drop or relabel those rows.")
    single = np.mean(counts == 1) if len(classes) > _MANY_CLASSES else 0.0
    fractional = classes.dtype.kind == "f" and (classes != np.floor(classes)).any()
    scattered = classes.dtype.kind in "fiu" and single > 0.25 and counts.mean() < 4
    if fractional or scattered:
        raise InputError(
            f"Unknown label type: the target looks continuous ({len(classes):,} values from "
            f"{classes[0]:g} to {classes[-1]:g}), and this is a classifier. Use UpstartRegressor "
            "or, if the values are classes, pass them as text."
        )
    if single > 0.9:
        raise InputError(
            f"The target has {len(classes):,} values in {counts.sum():,} rows, so it looks like "
            "an identifier. This is a classifier: choose a column whose values repeat."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The target has {len(classes):,} classes, and this classifier's limit is "
            f"{MOST_CLASSES:,}. Merge the rare ones or, for a number, use UpstartRegressor."
        )


def read_sample_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """A new float64 array with one weight for each row."""
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}.") from None
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    weights = _one_per_row("sample_weight", "weight", weights, n_rows).ravel()
    is_sound = np.isfinite(weights) & (weights >= 0)
    require("sample_weight", weights, is_sound, "but weights must be finite and not negative.")
    _require_usable_total(weights, "sample_weight")
    return weights


def read_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    """A hash of each row's group, which is the same in any partition and in any type of number."""
    if groups is None:
        return None
    values = _one_per_row("groups", "group", groups, n_rows).ravel()
    codes, distinct = distinct_values(values)
    require("groups", values, codes >= 0, "which is a gap. Give each row a group.")
    return pd.util.hash_array(np.array([level_of(value) for value in distinct], object))[codes]


def read_class_weights(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """One factor for each class; `totals` has each class's sum of sample weights."""
    factors = np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = totals > 0
        factors[present] = totals.sum() / present.sum() / totals[present]
    elif isinstance(class_weight, Mapping):
        factors = _listed_factors(class_weight, classes.tolist())
    elif class_weight is not None:
        raise InputError(
            'class_weight must be None, "balanced" or a dict from label to weight, '
            f"not {class_weight!r}."
        )
    with np.errstate(over="ignore"):
        _require_usable_total(factors * totals, "class_weight")
    return factors


def _listed_factors(class_weight: Mapping[Any, Any], classes: list[Any]) -> np.ndarray:
    for label, factor in class_weight.items():
        if not isinstance(factor, Real) or not 0 <= float(factor) < np.inf:
            raise InputError(
                f"class_weight gives {label!r} the weight {factor!r}. "
                "Weights must be finite numbers and not negative."
            )
    unknown = [label for label in class_weight if label not in classes]
    # A fold may lack a class, so a stray label is a mistake only if a real one goes without.
    if unknown and any(label not in class_weight for label in classes):
        raise InputError(
            f"class_weight names {unknown[0]!r}, which is not a label. "
            f"The labels are {classes[:10]}{' and more' if len(classes) > 10 else ''}."
        )
    return np.array([class_weight.get(label, 1.0) for label in classes], np.float64)


def _require_usable_total(weights: np.ndarray, name: str) -> None:
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == 0:
        raise InputError(f"With this {name}, every row's weight is zero. Give some rows more.")
    if not _LEAST_TOTAL_WEIGHT <= total < np.inf:
        fault = "underflows. Scale the weights up" if total < 1 else "overflows. Scale them down"
        raise InputError(f"With this {name}, the total weight {fault}.")
