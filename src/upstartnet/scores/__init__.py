"""How good predictions are, beside always answering the commonest class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score

_SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class ClassScores:
    """One class. A share of no rows is None."""

    label: Any
    rows: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Scores:
    """Plain Python values throughout, so that `dataclasses.asdict` gives JSON."""

    rows: int
    accuracy: float
    balanced_accuracy: float  # The mean recall of the classes that occur.
    log_loss: float
    roc_auc: float | None  # The mean of each class against the rest; None if only one occurs.
    baseline_label: Any
    baseline_accuracy: float
    baseline_balanced_accuracy: float
    baseline_log_loss: float  # Of answering each class's share of the rows.
    classes: list[ClassScores]
    confusion: list[list[float]]  # [actual][predicted], in the order of `classes`.


def score(labels: Any, probabilities: np.ndarray, classes: Any, weights: Any = None) -> Scores:
    """Score `probabilities`, whose columns are `classes`, against each row's true label.

    A label outside `classes` becomes a further class, to which the model gave no probability.
    """
    names, actual = _class_indices(labels, classes)
    if len(names) > len(classes):
        probabilities = np.pad(probabilities, ((0, 0), (0, len(names) - len(classes))))
    size, said = len(names), probabilities.argmax(axis=1)
    settings = {"labels": np.arange(size), "sample_weight": weights}
    confusion = confusion_matrix(actual, said, **settings)
    precision, recall, _, occurring = precision_recall_fscore_support(
        actual, said, zero_division=np.nan, **settings
    )
    present = np.flatnonzero(occurring)
    shares = occurring[present] / occurring.sum()
    # scikit-learn's log loss would build a second matrix of rows by classes.
    given = probabilities[np.arange(len(actual)), actual].clip(_SMALLEST_PROBABILITY)
    counts = np.bincount(actual, minlength=size)
    return Scores(
        rows=len(actual),
        accuracy=float(confusion.trace() / occurring.sum()),
        balanced_accuracy=float(recall[present].mean()),
        log_loss=float(np.average(np.log(1 / given), weights=weights)),
        roc_auc=_mean_auc(actual, probabilities, present, weights),
        baseline_label=names[occurring.argmax()],
        baseline_accuracy=float(shares.max()),
        baseline_balanced_accuracy=1 / len(present),
        baseline_log_loss=float(shares @ np.log(1 / shares)),
        classes=[
            ClassScores(name, int(counts[k]), _share(precision[k]), _share(recall[k]))
            for k, name in enumerate(names)
        ],
        confusion=confusion.tolist(),
    )


def _class_indices(labels: Any, classes: Any) -> tuple[list[Any], np.ndarray]:
    places = {name: place for place, name in enumerate(np.asarray(classes).tolist())}
    actual = [places.setdefault(label, len(places)) for label in np.asarray(labels).tolist()]
    return list(places), np.array(actual, dtype=np.int64)


def _share(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _mean_auc(
    actual: np.ndarray, probabilities: np.ndarray, present: np.ndarray, weights: Any
) -> float | None:
    if len(present) < 2:
        return None
    each = [roc_auc_score(actual == k, probabilities[:, k], sample_weight=weights) for k in present]
    return float(np.mean(each))
