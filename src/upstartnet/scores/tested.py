"""Predictions beside the truth, and their scores beside a baseline that ignores the columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import metrics

from upstartnet.fitted import Fitted
from upstartnet.table.targets import suits_loss

_SMALLEST_PROBABILITY, _SMALLEST_RATE = 1e-15, 1e-100
_BY_TEST = ("rows", "labels", "answers", "weights", "exposures", "points")


@dataclass(frozen=True, eq=False)
class Tested:
    """One entry for each test of a row."""

    rows: np.ndarray  # Places in the table; repeated folds test a row several times.
    labels: np.ndarray
    answers: np.ndarray  # A probability for each class, or a regression's number as one column.
    classes: list[Any]  # Empty for a regression.
    weights: np.ndarray
    positive: int | None = None  # Of two classes, the one whose rate is told.
    loss: str = "squared_error"  # A regression's,
    power: float = 0.0  # and the power of its deviance.
    exposures: np.ndarray | None = None  # The answers are already multiplied by them.
    points: np.ndarray | None = None  # A scorecard's totals, if low ones mean the positive class.

    @classmethod
    def of(
        cls, fitted: Fitted, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
    ) -> "Tested":
        """A model's answers for encoded rows."""
        rows, classes = np.arange(len(matrix)), fitted.classes.tolist()
        answers = fitted.answers(matrix) if classes else fitted.predictions(matrix)[:, None]
        weights = np.ones(len(rows), int) if weights is None else weights
        tested = cls(rows, labels, answers, classes, weights)
        if fitted.exposure is not None:
            tested = replace(tested, exposures=matrix[:, fitted.exposure])
        if fitted.scale and fitted.scale.positive == fitted.positive:
            tested = replace(tested, points=fitted.scale.points(fitted.scores(matrix)))
        if len(classes) == 2:
            return replace(tested, positive=fitted.positive)
        # A loss that the fit chose for itself may not suit new targets.
        if not classes and suits_loss(tested.actual, fitted.loss)[0].all():
            return replace(tested, loss=fitted.loss, power=fitted.power or 0.0)
        return tested

    @classmethod
    def pooled(cls, parts: Sequence["Tested"]) -> "Tested":
        """All their tests. If their models chose different losses, squared error judges them."""
        arrays = {name: [getattr(part, name) for part in parts] for name in parts[0]._by_test}
        joined: dict[str, Any] = {name: np.concatenate(arrays[name]) for name in arrays}
        whole = replace(parts[0], **joined)
        is_agreed = all(part.loss == whole.loss for part in parts)
        return whole if is_agreed else replace(whole, loss="squared_error", power=0.0)

    @property
    def _by_test(self) -> list[str]:
        return [name for name in _BY_TEST if getattr(self, name) is not None]

    def __getitem__(self, tests: np.ndarray) -> "Tested":
        return replace(self, **{name: getattr(self, name)[tests] for name in self._by_test})

    @cached_property
    def volumes(self) -> np.ndarray:
        """Each test's weight, times any exposure."""
        return self.weights if self.exposures is None else self.weights * self.exposures

    def rates(self, amounts: np.ndarray) -> np.ndarray:
        """`amounts` for each unit of exposure; 0 where there is none."""
        if self.exposures is None:
            return amounts
        return amounts / np.where(self.exposures > 0, self.exposures, np.inf)

    def deviance(self, predictions: np.ndarray) -> float:
        """The mean deviance of these predictions, for each unit of exposure."""
        rates = self.rates(predictions)
        rates = np.maximum(rates, _SMALLEST_RATE) if self.power else rates
        return metrics.mean_tweedie_deviance(
            self.rates(self.actual), rates, sample_weight=self.volumes, power=self.power
        )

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

    @property
    def main_loss(self) -> float:
        """The log loss, the deviance under a log link, or else the root mean squared error."""
        key = "log_loss" if self.classes else "deviance" if self.power else "rmse"
        return float(self.scores[key])

    def _of_numbers(self) -> dict[str, Any]:
        actual, predictions, weights = self.actual, self.answers[:, 0], self.weights
        rate = float(np.average(self.rates(actual), weights=self.volumes))
        baseline = np.full(len(actual), rate) if self.exposures is None else rate * self.exposures
        scores: dict[str, Any] = {"loss": self.loss, "baseline_prediction": rate}
        for side, said in (("", predictions), ("baseline_", baseline)):
            scores[f"{side}rmse"] = metrics.root_mean_squared_error(
                actual, said, sample_weight=weights
            )
            scores[f"{side}mae"] = metrics.mean_absolute_error(actual, said, sample_weight=weights)
            scores[f"{side}deviance"] = self.deviance(said)
        if not np.ptp(self.rates(actual)[self.volumes > 0]):
            return scores | {"r2": None, "deviance_explained": None}
        scores["r2"] = metrics.r2_score(actual, predictions, sample_weight=weights)
        scores["baseline_r2"] = 0.0
        if self.exposures is not None:
            scores["baseline_r2"] = metrics.r2_score(actual, baseline, sample_weight=weights)
        return scores | {"deviance_explained": 1 - scores["deviance"] / scores["baseline_deviance"]}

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
            "gini": 2 * float(areas[0]) - 1 if len(areas) == len(names) == 2 else None,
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
