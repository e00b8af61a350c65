"""Everything that prediction, the model file, explanations and exports need of a trained model."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from upstartnet.errors import InputError
from upstartnet.model.corrections import CorrectionSum
from upstartnet.model.edit import Edit
from upstartnet.model.histogram import Histogram
from upstartnet.model.layers import LayerNetwork
from upstartnet.model.link import Link, scores_of
from upstartnet.model.network import Network
from upstartnet.model.scale import Scale
from upstartnet.model.spread import Spread
from upstartnet.model.tree import Tree
from upstartnet.table.schema import Schema
from upstartnet.table.targets import LOG_LOSS

REGRESSION_LOSSES = ("squared_error", "poisson", "gamma", "tweedie")
AnyNetwork = Network | Tree | LayerNetwork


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
    """One network or a committee of them, with the names and levels that they were trained on."""

    schema: Schema
    classes: np.ndarray  # A regression has none.
    networks: tuple[AnyNetwork, ...]
    votes: np.ndarray  # Each network's share of the probabilities; they sum to 1.
    target: str | None
    importances: np.ndarray  # For each column of the schema.
    table_hash: str
    _: KW_ONLY
    loss: str = LOG_LOSS
    power: float | None = None  # A regression's variance grows as its mean to this power.
    exposure: int | None = None  # A column by which the answer, a rate, is multiplied.
    offset: int | None = None  # A column whose effect in the root is a line of slope 1, not fitted.
    weight: str | None = None  # The name of the column of row weights.
    positive: int = 1  # Of two classes, the one that is sought.
    scale: Scale | None = None  # Only a scorecard has one.
    constraints: tuple[str, ...] = ()  # What the user required of the model, as sentences to show.
    # By column: 1 if it never lowers the score, and -1 if it never raises it.
    signs: Mapping[int, int] = field(default_factory=dict)
    orders: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # Of such a one's levels.
    edits: tuple[Edit, ...] = ()  # The oldest first.
    spread: Spread | None = None  # For a regression's intervals.
    corrections: tuple[Tree, ...] = ()  # Each adds to the scores of a single network.
    # If corrections were asked for: how many were kept and what they bought, as in `settings_`.
    correction_settings: Mapping[str, float] = field(default_factory=dict)
    readable_spread: Spread | None = None  # Without corrections.
    # `explain.measuring.measured` fills these and `importances`.
    effect_importances: tuple[np.ndarray, ...] = ()  # By network; empty unless it is of effects.
    profiles: Mapping[int, Profile] = field(default_factory=dict)  # By column.
    readable_profiles: Mapping[int, Profile] = field(default_factory=dict)  # Without corrections.
    histograms: Mapping[int, Histogram] = field(default_factory=dict)  # By column; -1 is the score.

    def without_corrections(self) -> "Fitted":
        if not self.corrections:
            return replace(self, correction_settings={})
        alone = replace(self, profiles=self.readable_profiles, spread=self.readable_spread)
        cleared: Any = {"readable_profiles": {}, "readable_spread": None, "correction_settings": {}}
        return replace(alone, corrections=(), **cleared)

    @cached_property
    def link(self) -> Link:
        """What turns `scores` into answers."""
        first = self.networks[0]
        return first.link if isinstance(first, Network) else Link.of_classes(len(self.classes))

    @cached_property
    def columns(self) -> frozenset[int]:
        """Those of the schema on which a prediction or its interval depends."""
        if self.is_wrapped:
            return frozenset(self.schema.used)
        read = {self.exposure}.union(*(n.columns for n in (*self.networks, *self.corrections)))
        if self.spread is not None:
            read |= self.spread.network.columns | set(self.spread.trends["column"].tolist())
        return frozenset(column for column in self.schema.used if column in read)

    @property
    def is_regression(self) -> bool:
        return self.loss != LOG_LOSS

    @property
    def has_log_link(self) -> bool:
        return self.link.name == "log"

    def scores(self, matrix: np.ndarray) -> np.ndarray:
        """A single network's scores, plus each correction's, with shape `(rows, outputs)`."""
        (network,) = self.networks
        scores = scores_before_corrections(network, matrix)
        if self.corrections:
            self._correction_sum.add_to(scores, matrix)
        return scores

    @cached_property
    def _correction_sum(self) -> CorrectionSum:
        return CorrectionSum(self.corrections)

    def answers(self, matrix: np.ndarray) -> np.ndarray:
        """Probabilities with shape `(rows, classes)`, or one column of numbers before exposure.

        A committee sums, first network first, each vote times its network's probabilities.
        """
        if self.corrections:
            return self.link.answers(self.scores(matrix))
        if len(self.networks) == 1:
            return self.networks[0].answers(matrix)
        total = np.zeros((len(matrix), len(self.classes)))
        for vote, network in zip(self.votes, self.networks, strict=True):
            total += vote * network.answers(matrix)
        return total

    def predictions(self, matrix: np.ndarray) -> np.ndarray:
        """A regression's number for each row."""
        rates = self.answers(matrix)[:, 0]
        return rates if self.exposure is None else rates * matrix[:, self.exposure]

    @property
    def fixed_names(self) -> tuple[str | None, str | None]:
        """Of the exposure and the offset."""
        names = self.schema.names
        exposure, offset = (None if i is None else names[i] for i in (self.exposure, self.offset))
        return exposure, offset

    @property
    def is_wrapped(self) -> bool:
        """Whether its nodes are the user's own classifiers."""
        first = self.networks[0]
        return isinstance(first, LayerNetwork) and first.is_wrapped


def scores_before_corrections(network: AnyNetwork, matrix: np.ndarray) -> np.ndarray:
    """A network's scores or, if it has none, scores that give its probabilities."""
    if isinstance(network, Network):
        return network.scores(matrix)
    return scores_of(network.answers(matrix))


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
    if not isinstance(fitted, Fitted) or fitted.is_wrapped:
        raise InputError(
            f"This model cannot be {action}: its nodes are not weighted terms. That needs an "
            "UpstartClassifier with a built-in unit, an UpstartRegressor or an "
            "UpstartForestClassifier. To keep this one, pickle it."
        )
    return fitted
