"""Everything that prediction, the model file, explanations and exports need of a trained model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from upstartnet.errors import InputError
from upstartnet.network.record import Network
from upstartnet.table.schema import Schema


@dataclass(frozen=True, eq=False)
class Fitted:
    """One network or a committee of them, with the names and levels that they were trained on."""

    schema: Schema
    classes: np.ndarray
    networks: tuple[Network, ...]
    votes: np.ndarray  # Each network's share of the probabilities; they sum to 1.
    target: str | None
    importances: np.ndarray  # For each column of the schema.
    table_hash: str

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """The sum, first network first, of each vote times its network's probabilities."""
        if len(self.networks) == 1:
            return self.networks[0].probabilities(matrix)
        total = np.zeros((len(matrix), len(self.classes)))
        for vote, network in zip(self.votes, self.networks, strict=True):
            total += vote * network.probabilities(matrix)
        return total


def fitted_of(model: Any, action: str) -> Fitted:
    """The record behind an estimator, or an error saying why it cannot be `action` ("saved")."""
    check_is_fitted(model)
    fitted = getattr(model, "_fitted", None)
    if not isinstance(fitted, Fitted) or any(type(n) is not Network for n in fitted.networks):
        raise InputError(
            f"This model cannot be {action}: its nodes are not weighted terms. That needs an "
            "UpstartClassifier with a built-in unit, or an UpstartForestClassifier. "
            "To keep this one, pickle it."
        )
    return fitted
