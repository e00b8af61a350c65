"""What every section of the report starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from upstartnet.explain.profiles import answers
from upstartnet.fitted import Fitted
from upstartnet.scores import Scores, score
from upstartnet.scores.cutoffs import Costs
from upstartnet.scores.groups import Tested
from upstartnet.table.hashing import table_hash


@dataclass(frozen=True, eq=False)
class Scored:
    """A model and labelled rows, whose index counts the table's rows from 0."""

    fitted: Fitted
    X: pd.DataFrame
    labels: pd.Series
    network: int = 0  # The one that is drawn.
    by: pd.Series | None = None
    costs: Costs | None = None
    notes: Sequence[str] = ()  # See `explain.outline.notes`.

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.fitted.schema.encode(self.X)

    @cached_property
    def answers(self) -> np.ndarray:
        """Each class's probability, or a regression's prediction as one column."""
        return answers(self.fitted, self.matrix)

    @cached_property
    def scores(self) -> Scores:
        return score(self.labels, self.answers, self.fitted.classes)

    @cached_property
    def tested(self) -> Tested:
        classes = None if self.fitted.is_regression else self.fitted.classes
        positive = self.fitted.positive if self.answers.shape[1] == 2 else None
        rows = np.arange(len(self.labels))
        return Tested(rows, self.labels.to_numpy(), self.answers, classes, positive=positive)

    @cached_property
    def actual(self) -> np.ndarray:
        """Each row's number, or its place in `scores.classes`, which may go beyond the model's."""
        if self.fitted.is_regression:
            return self.labels.to_numpy(np.float64)
        places = {known.label: place for place, known in enumerate(self.scores.classes)}
        return np.array([places[label] for label in self.labels.tolist()], np.int64)

    @cached_property
    def is_training_table(self) -> bool:
        return table_hash(self.matrix, self.actual, self.fitted.schema) == self.fitted.table_hash
