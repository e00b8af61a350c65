"""How much each row is evidence, which its weight does not say.

A weight says how much a row matters. The loss becomes a log-likelihood, in nats, only when it is
multiplied by a *precision*, and that is measured by the sandwich rule:

    precision = sum(curvature) / sum(gradient ** 2)

So scaling all weights changes nothing, and exposures, survey weights and down-sampled classes are
all treated alike. Copies of a row are one observation, unless the table shows that rows recur.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from upstartnet.training import config
from upstartnet.training.losses import Loss, LossDerivatives
from upstartnet.training.rows import Sample, TrainingTable

_LEAST_DISPERSION = 1e-5  # Of the target's variance. Single precision can tell no less.
_INSPECTED_ROWS = 2000


@dataclass(frozen=True)
class Evidence:
    """Each array has an entry for every row of the matrix."""

    observations: np.ndarray  # How many separate observations a distinct row stands for.
    # In a table of counts, which gives each class of a cell its weight: the cell, and else None.
    cells: np.ndarray | None = None
    fewest_rows: int = config.FEWEST_ROWS  # The distinct rows that a value may rest on.

    @classmethod
    def of(
        cls, table: TrainingTable, distinct: Sample, copies: np.ndarray, cells: np.ndarray
    ) -> "Evidence":
        """`distinct` rows with the same entry in `cells` differ at most in their labels."""
        is_disputed = np.bincount(cells)[cells] > 1
        # Copies that were made by a join or by hand would neither disagree, nor be so many.
        recurs = is_disputed | (copies >= config.COMMON_ROWS * np.median(copies))
        if is_disputed.mean() > 0.1 or _has_few_possible_rows(table, distinct, copies):
            recurs[:] = True
        observations = np.ones(len(table.matrix))
        observations[distinct.rows] = np.where(recurs, copies, 1)
        has_classes = distinct.labels.dtype.kind != "f"
        if has_classes and is_disputed.mean() > 0.5 and copies.max() == 1:
            all_cells = np.zeros(len(table.matrix), np.int64)
            all_cells[distinct.rows] = cells
            return cls(observations, all_cells, 1)
        is_repeated = np.median(observations[distinct.rows]) >= config.FEWEST_ROWS
        return cls(observations, None, 1 if is_repeated else config.FEWEST_ROWS)

    def tempered(self, distinct: Sample) -> Sample:
        """With a cap on each class's heaviest weights, or a few rows would be all the evidence."""
        if self.cells is not None or np.ptp(distinct.weights) == 0:
            return distinct
        observations = self.observations[distinct.rows]
        loads = distinct.weights / observations
        has_classes = distinct.labels.dtype.kind != "f"
        strata = distinct.labels if has_classes else np.zeros(len(distinct), np.int64)
        for members in np.split(np.argsort(strata), np.cumsum(np.bincount(strata))[:-1]):
            if rank := min(len(members) // 10, config.HEAVY_ROWS):
                cap = config.HEAVIEST_WEIGHT * np.partition(loads[members], -rank)[-rank]
                loads[members] = np.minimum(loads[members], cap)
        return replace(distinct, weights=np.minimum(distinct.weights, loads * observations))

    def precision(self, sample: Sample, derivatives: LossDerivatives, dof: float = 0.0) -> float:
        """The sandwich rule, for a fit with `dof` degrees of freedom.

        Classes take it at the baseline: a fit that parts them leaves no errors to measure.
        """
        observations = self.observations[sample.rows]
        gradient, curvature = (
            derivatives.gradient.astype(float),
            derivatives.curvature.astype(float),
        )
        squares = np.square(gradient).sum(axis=1) / observations
        dispersion = _dispersion(squares, curvature.sum(axis=1), observations, dof)
        return 1 / max(dispersion, _LEAST_DISPERSION * sample.weights.sum() / observations.sum())

    def baseline_precision(self, sample: Sample, loss: Loss) -> float:
        """`precision` where every row has the same, best scores."""
        unit = sample.weights.max()  # Derivatives are in single precision.
        sample = replace(sample, weights=sample.weights / unit)
        scores = np.tile(loss.start(sample.labels, sample.weights), (len(sample), 1))
        derivatives = loss.derivatives(scores, sample.labels, sample.weights)
        return self.precision(sample, derivatives) / unit

    def precision_of_counts(
        self, sample: Sample, derivatives: LossDerivatives, dof: float, least: float
    ) -> float:
        """In a table of counts, the cells' scatter shows how many observations a weight is."""
        if self.cells is None:
            return least
        members = _membership(self.cells[sample.rows])
        squares = np.square(members @ derivatives.gradient.astype(float)).sum(axis=1)
        curvature = members @ derivatives.curvature.sum(axis=1, dtype=float)
        n_free = max(derivatives.gradient.shape[1] - 1, 1)
        dispersion = _dispersion(squares, curvature, np.ones(len(squares)), dof / n_free)
        # No observation weighs less than the finest step between two weights.
        finest = np.diff(np.unique(sample.weights), prepend=0).min()
        return max(1 / max(dispersion, finest), least)


def _has_few_possible_rows(table: TrainingTable, distinct: Sample, copies: np.ndarray) -> bool:
    """Whether new rows will repeat the training rows, because no column is a fine measurement."""
    if copies.max() == 1:
        return False
    matrix = table.matrix[distinct.rows[:_INSPECTED_ROWS]]
    sizes = np.array([len(np.unique(matrix[:, column])) for column in table.columns], float)
    if (
        sizes[table.n_codes[table.columns] == 0] > np.clip(len(matrix) / 2, 4, config.MOST_KNOTS)
    ).any():
        return False
    fills_its_cells = len(sizes) > 1 and np.log(sizes).sum() <= np.log(4 * len(distinct))
    return bool(fills_its_cells or np.median(copies) >= config.COMMON_ROWS)


def _dispersion(
    squares: np.ndarray, curvature: np.ndarray, observations: np.ndarray, dof: float
) -> float:
    """A fit draws each row towards itself, and a heavy row most. This undoes that."""
    each = curvature / observations
    dof = min(dof, 0.9 * observations[each > 0].sum())
    pull = dof / (curvature.sum() + 1e-300)
    for _ in range(12 if dof else 0):  # Until the rows' leverages add up to `dof`.
        pull *= dof / (observations @ (pull * each / (1 + pull * each)))
    return float(squares @ (1 + pull * each) / (curvature.sum() + 1e-300))


def _membership(codes: np.ndarray) -> csr_array:
    codes = np.unique(codes, return_inverse=True)[1]
    return csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


class RelatedRows:
    """Rows in groups. By Moulton's factor, they tell less of a column that is alike within groups,
    if their errors are alike too."""

    def __init__(self, groups: np.ndarray) -> None:
        self._members = _membership(groups)
        sizes = self._members.sum(axis=1)
        self._typical_size = sizes @ sizes / len(groups)

    def _clustering(self, values: np.ndarray) -> float:
        """1 if values are independent, and the size of a group if they are equal within each."""
        values = values - values.mean(axis=0)
        return np.square(self._members @ values).sum() / (np.square(values).sum() + 1e-300)

    def likeness(self, values: np.ndarray) -> float:
        """The correlation of a column's values within a group, from 0 to 1."""
        excess = self._clustering(values.astype(float)) - 1
        return float(np.clip(excess / max(self._typical_size - 1, 1e-9), 0, 1))

    def inflation(self, gradient: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        """How many rows are worth one, as evidence on columns of this `likeness`."""
        return 1 + max(self._clustering(gradient.astype(float)) - 1, 0) * likeness
