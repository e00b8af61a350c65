"""What every section of the report starts from."""

import pandas as pd

from upstartnet.explain.branches import Branches
from upstartnet.explain.effects import list_effects
from upstartnet.fitted import Fitted
from upstartnet.scores.cutoffs import Costs
from upstartnet.scores.tested import Tested
from upstartnet.table.hashing import table_hash

_MOST_NODES = 400


class Scored:
    """A model, the network to draw, and rows whose index counts the table's from 0."""

    def __init__(
        self,
        fitted: Fitted,
        X: pd.DataFrame,
        labels: pd.Series | None,
        network: int = 0,
        by: pd.Series | None = None,
        costs: Costs | None = None,
        weights: pd.Series | None = None,
        against: pd.Series | None = None,
    ) -> None:
        self.fitted, self.X, self.network, self.by, self.costs = fitted, X, network, by, costs
        self.branches, self.effects = Branches(fitted, network, _MOST_NODES), list_effects(fitted)
        self.matrix = fitted.schema.encode(X)
        self.weight, self.against = None if weights is None else weights.name, against
        self.has_labels, self.is_training_table = labels is not None, False
        if labels is None:
            return
        given_weights = None if weights is None else weights.to_numpy()
        self.tested = Tested.of(fitted, self.matrix, labels.to_numpy(), given_weights)
        given_hash = table_hash(self.matrix, self.tested.actual, fitted.schema)
        self.is_training_table = given_hash == fitted.table_hash
