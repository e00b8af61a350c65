"""Predictions beside the truth, and their scores beside a baseline that ignores the columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import metrics

from upstartnet.fitted import REGRESSION_LOSSES

_SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True, eq=False)
class Tested:
    """One entry for each test of a row."""

    rows: np.ndarray  # Places in the table; repeated folds test a row several times.
    labels: np.ndarray
    answers: np.ndarray  # A probability for each class, or a regression's number as one column.
    classes: list[Any]  # Empty for a regression.
    weights: np.ndarray
    positive: int | None = None  # Of two classes, the one whose rate is told.
    loss: str = "squared_error"  # A regression's.

    def __getitem__(self, tests: np.ndarray) -> "Tested":
        sliced = ("rows", "labels", "answers", "weights")
        return replace(self, **{name: getattr(self, name)[tests] for name in sliced})

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    @cached_property
    def places(self) -> dict[Any, int]:
        """Of the classes, and then of any other labels, which were given no probability."""
        labels = dict.fromkeys([*self.classes, *self.labels.tolist()])
        return {label: place for place, label in enumerate(labels)}

    @cached_property
    def actual(self) -> np.ndarray:
        """Each label's place, or a regression's numbers."""
        if not self.classes:
            return self.labels.astype(np.float64)
        return np.array([self.places[label] for label in self.labels.tolist()], np.int64)

    @cached_property
    def scores(self) -> dict[str, Any]:
        return self._of_classes() if self.classes else self._of_numbers()

    def _of_numbers(self) -> dict[str, Any]:
        power = REGRESSION_LOSSES.index(self.loss)  # They are in the order of their Tweedie powers.
        actual, mean = self.actual, self.mean(self.actual)
        scores: dict[str, Any] = {"loss": self.loss, "baseline_prediction": mean}
        for side, said in (("", self.answers[:, 0]), ("baseline_", np.full(len(actual), mean))):
            means = np.maximum(said, np.finfo(float).tiny) if power else said
            scores[f"{side}rmse"] = self.mean((actual - said) ** 2) ** 0.5
            scores[f"{side}mae"] = self.mean(abs(actual - said))
            scores[f"{side}deviance"] = metrics.mean_tweedie_deviance(
                actual, means, sample_weight=self.weights, power=power
            )
        spread = scores["baseline_rmse"] if np.ptp(actual) else 0
        return scores | {"r2": 1 - (scores["rmse"] / spread) ** 2 if spread else None}

    def _of_classes(self) -> dict[str, Any]:
        actual, names, weights = self.actual, list(self.places), self.weights
        given = np.pad(self.answers, ((0, 0), (0, len(names) - len(self.classes))))
        confusion = metrics.confusion_matrix(
            actual, given.argmax(axis=1), labels=np.arange(len(names)), sample_weight=weights
        )
        right, said, occurring = confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)
        present = np.flatnonzero(occurring)
        shares = occurring[present] / occurring.sum()
        areas = [
            metrics.roc_auc_score(actual == k, given[:, k], sample_weight=weights)
            for k in (present if len(present) > 1 else ())
        ]
        # scikit-learn's log loss would build a second matrix of rows by classes.
        to_truth = given[np.arange(len(actual)), actual].clip(_SMALLEST_PROBABILITY)
        return {
            "accuracy": float(right.sum() / occurring.sum()),
            "balanced_accuracy": float(np.mean(right[present] / occurring[present])),
            "log_loss": self.mean(np.log(1 / to_truth)),
            "roc_auc": float(np.mean(areas)) if areas else None,
            "baseline_label": names[occurring.argmax()],
            "baseline_accuracy": float(shares.max()),
            "baseline_balanced_accuracy": 1 / len(present),
            "baseline_log_loss": float(shares @ np.log(1 / shares)),
            "classes": [
                {
                    "label": name,
                    "rows": int(np.count_nonzero(actual == k)),
                    "precision": float(right[k] / said[k]) if said[k] else None,
                    "recall": float(right[k] / occurring[k]) if occurring[k] else None,
                }
                for k, name in enumerate(names)
            ],
            "confusion": confusion.tolist(),
        }
