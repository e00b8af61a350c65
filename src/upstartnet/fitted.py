"""Everything that prediction, the model file, explanations and exports need of a trained model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from upstartnet.errors import InputError
from upstartnet.network.corrections import Corrections, scores_before
from upstartnet.network.record import Network
from upstartnet.network.scale import Scale
from upstartnet.network.spread import Spread
from upstartnet.table.schema import Schema
from upstartnet.table.targets import LOG_LOSS

REGRESSION_LOSSES = ("squared_error", "poisson", "gamma")
RANGES = ("low", "high")


@dataclass(frozen=True, eq=False)
class Profile:
    """The whole model's mean answer over some rows, with one column set to each of some values."""

    bands: np.ndarray  # Encoded values, ascending; then any special codes; then NaN for any gaps.
    rows: np.ndarray  # How many rows are at or nearest to each.
    answers: np.ndarray  # (bands, classes) probabilities, or (bands, 1) predictions.
    n_special: int = 0
    tied_to: int = -1  # A column that leaves this one little freedom in real rows.


@dataclass(frozen=True, eq=False)
class Fitted:
    """One network or a committee of them, with the names and levels that they were trained on.

    A regression has one cumulative network with the two `RANGES` as its classes. The first always
    scores 0, and the second's score is the prediction, or its logarithm under a log link. So the
    lean of a node's first neuron is the score above which a row takes the second's branch.

    `corrections` follow a single network. Each is a network of one-test nodes that is not
    cumulative, whose `answers` (one for every neuron) are amounts to add to the scores.
    """

    schema: Schema
    classes: np.ndarray
    networks: tuple[Network, ...]
    votes: np.ndarray  # Each network's share of the probabilities; they sum to 1.
    target: str | None
    importances: np.ndarray  # For each column of the schema.
    table_hash: str
    positive: int = field(default=1, kw_only=True)  # Of two classes, the one that is sought.
    scale: Scale | None = field(default=None, kw_only=True)  # Only a scorecard has one.
    # Its training rows of each class: in all, and then in each slot of each table.
    tallies: tuple[tuple[float, float], ...] = field(default=(), kw_only=True)
    # What the user required of the model, as sentences to show.
    constraints: tuple[str, ...] = field(default=(), kw_only=True)
    spread: Spread | None = field(default=None, kw_only=True)  # For a regression's intervals.
    loss: str = LOG_LOSS
    corrections: tuple[Network, ...] = ()
    # If corrections were asked for: how many were kept and what they bought, as in `settings_`.
    correction_settings: Mapping[str, float] = field(default_factory=dict, kw_only=True)
    readable_spread: Spread | None = field(default=None, kw_only=True)  # Without corrections.
    # `explain.measuring.measured` fills these and `importances`. A file of format 1 has none.
    effect_importances: tuple[np.ndarray, ...] = ()  # By network; empty unless it is cumulative.
    profiles: Mapping[int, Profile] = field(default_factory=dict)  # By column.
    readable_profiles: Mapping[int, Profile] = field(default_factory=dict)  # Without corrections.

    def without_corrections(self) -> "Fitted":
        if not self.corrections:
            return replace(self, correction_settings={})
        alone = replace(self, profiles=self.readable_profiles, spread=self.readable_spread)
        cleared: Any = {"readable_profiles": {}, "readable_spread": None, "correction_settings": {}}
        return replace(alone, corrections=(), **cleared)

    @property
    def is_regression(self) -> bool:
        return self.loss != LOG_LOSS

    @property
    def has_log_link(self) -> bool:
        return self.loss in ("poisson", "gamma")

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        """A single network's scores, or the logarithms of its answers, plus each correction's."""
        scores = scores_before(self.networks[0], matrix)
        if self.flat_corrections is not None:
            self.flat_corrections.add_to(scores, matrix)
            return scores
        for correction in self.corrections:
            scores += correction.probabilities(matrix)
        return scores

    @cached_property
    def flat_corrections(self) -> Corrections | None:
        return Corrections.of(self.corrections) if self.corrections else None

    def predictions(self, matrix: np.ndarray) -> np.ndarray:
        """A regression's number for each row."""
        scores = self.scores(matrix)[:, 1]
        return np.exp(scores) if self.has_log_link else scores

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """The sum, first network first, of each vote times its network's probabilities."""
        if self.corrections:
            return self.networks[0].probabilities_from(self.scores(matrix))
        if len(self.networks) == 1:
            return self.networks[0].probabilities(matrix)
        total = np.zeros((len(matrix), len(self.classes)))
        for vote, network in zip(self.votes, self.networks, strict=True):
            total += vote * network.probabilities(matrix)
        return total


def fitted_of(model: Any, action: str) -> Fitted:
    """The record behind an estimator, or an error saying why it cannot be `action` ("saved")."""
    if hasattr(model, "response_method") and hasattr(model, "estimator"):
        raise InputError(
            f"A {type(model).__name__} cannot be {action}, but the model inside it can: pass its "
            "estimator_. Then give the threshold (best_threshold_, if it was tuned) as threshold= "
            "to to_sql, to_onnx or to_c, or as --threshold to `upstartnet predict` or `export`."
        )
    check_is_fitted(model)
    fitted = getattr(model, "_fitted", None)
    if not isinstance(fitted, Fitted) or any(type(n) is not Network for n in fitted.networks):
        raise InputError(
            f"This model cannot be {action}: its nodes are not weighted terms. That needs an "
            "UpstartClassifier with a built-in unit, an UpstartRegressor or an "
            "UpstartForestClassifier. To keep this one, pickle it."
        )
    return fitted
