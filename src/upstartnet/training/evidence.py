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
from upstartnet.training.rows import NUMERIC, Sample, TrainingTable

_LEAST_DISPERSION = 1e-5  # Of the target's variance. Single precision can tell no less.
_INSPECTED_ROWS = 2000
_MOST_OBSERVATIONS = 1e5  # In one cell of a summary.


@dataclass(frozen=True)
class Evidence:
    """Each array has an entry for every row of the matrix."""

    observations: np.ndarray  # How many separate observations a distinct row stands for.
    # In a summary, whose weights count the observations of each cell: the cell. Otherwise None.
    cells: np.ndarray | None = None
    fewest_rows: int = config.FEWEST_ROWS  # The distinct rows that a value may rest on.

    @classmethod
    def of(
        cls, table: TrainingTable, distinct: Sample, copies: np.ndarray, cells: np.ndarray
    ) -> "Evidence":
        """`distinct` rows with the same entry in `cells` differ at most in their labels."""
        is_disputed = np.bincount(cells)[cells] > 1
        observations = np.ones(len(table.matrix))
        if copies.max() == 1 and (unit := _unit_of_summary(table, distinct, is_disputed)):
            observations[distinct.rows] = np.maximum(np.rint(distinct.weights / unit), 1)
            all_cells = np.zeros(len(table.matrix), np.int64)
            all_cells[distinct.rows] = cells
            return cls(observations, all_cells, 1)
        # Copies that were made by a join or by hand would neither disagree, nor be so many.
        recurs = is_disputed | (copies >= config.COMMON_ROWS * np.median(copies))
        if copies.max() > 1:
            is_many = np.median(copies) >= config.COMMON_ROWS
            recurs |= is_disputed.mean() > 0.1 or _has_few_possible_rows(table, distinct, is_many)
        observations[distinct.rows] = np.where(recurs, copies, 1)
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
            if rank := min(len(members) // 10 + 10, len(members) // 2, config.HEAVY_ROWS):
                cap = config.HEAVIEST_WEIGHT * np.partition(loads[members], -rank)[-rank]
                loads[members] = np.minimum(loads[members], cap)
        return replace(distinct, weights=np.minimum(distinct.weights, loads * observations))

    def related(self, groups: np.ndarray | None, sample: Sample) -> "RelatedRows | None":
        if groups is None:
            return None
        # The scatter of a summary's cells is allowed for already, by `precision_of_cells`.
        counts = self.observations[sample.rows] if self.cells is None else np.ones(len(sample))
        return RelatedRows(groups[sample.rows], counts)

    def precision(self, sample: Sample, derivatives: LossDerivatives, dof: float = 0.0) -> float:
        """The sandwich rule, for a fit with `dof` degrees of freedom.

        Classes take it at the baseline: a fit that parts them leaves no errors to measure.
        """
        observations = self.observations[sample.rows]
        gradient = derivatives.gradient.astype(float)
        curvature = derivatives.curvature.astype(float)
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

    def precision_of_cells(
        self, sample: Sample, derivatives: LossDerivatives, dof: float, last: float | None
    ) -> float:
        """A summary's weights are taken at face value, unless its cells scatter more than that.

        Only a fit that leaves some degrees of freedom can show it; until then the `last` holds.
        """
        assert self.cells is not None
        face_value = self.observations[sample.rows].sum() / sample.weights.sum()
        members = _membership(self.cells[sample.rows])
        n_cells, dof = members.shape[0], dof / max(derivatives.gradient.shape[1] - 1, 1)
        if last is None or n_cells - dof < max(config.FEWEST_ROWS - 0.5, n_cells / 10):
            return last or face_value
        squares = np.square(members @ derivatives.gradient.astype(float)).sum(axis=1)
        curvature = members @ derivatives.curvature.sum(axis=1, dtype=float)
        return 1 / max(_dispersion(squares, curvature, np.ones(n_cells), dof), 1 / face_value)


def _unit_of_summary(table: TrainingTable, distinct: Sample, is_disputed: np.ndarray) -> float:
    """The weight of one observation if the table is a summary, and else 0.

    A summary gives each class of a cell its count, or each cell its mean and its exposure.
    """
    weights = distinct.weights
    if distinct.labels.dtype.kind == "f":
        are_sizes = weights.max() > 1.1 * weights.min() or weights.min() >= config.COMMON_ROWS
        is_summary = are_sizes and _has_few_possible_rows(table, distinct)
        return weights.max() / _MOST_OBSERVATIONS if is_summary else 0.0
    if is_disputed.mean() < 0.25 or np.ptp(weights) == 0:
        return 0.0
    finest_step = np.diff(np.unique(weights), prepend=0).min()
    return max(min(finest_step, 1.0), weights.max() / _MOST_OBSERVATIONS)


def _has_few_possible_rows(table: TrainingTable, distinct: Sample, is_many: bool = False) -> bool:
    """Whether new rows will repeat the training rows: no column is a fine measurement, and the
    rows fill a good part of the possible cells, unless each `is_many` times there anyway."""
    matrix, is_number = table.matrix[distinct.rows[:_INSPECTED_ROWS]], table.n_codes == NUMERIC
    sizes = np.array([len(np.unique(matrix[:, column])) for column in table.columns], float)
    if (sizes[is_number[table.columns]] > np.clip(len(matrix) / 2, 4, config.MOST_KNOTS)).any():
        return False
    return is_many or bool(np.log(sizes).sum() <= np.log(4 * len(distinct)))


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

    def __init__(self, groups: np.ndarray, observations: np.ndarray) -> None:
        self._members, self._observations = _membership(groups), observations[:, None]
        sizes = self._members @ observations
        self._typical_size = sizes @ sizes / sizes.sum()

    def _clustering(self, totals: np.ndarray) -> float:
        """1 if values are independent, and the size of a group if they are equal within each.

        A row of `totals` is the sum of the values of that row's observations.
        """
        totals = totals - self._observations * totals.sum(axis=0) / self._observations.sum()
        alone = (np.square(totals) / self._observations).sum()
        return np.square(self._members @ totals).sum() / (alone + 1e-300)

    def likeness(self, values: np.ndarray) -> float:
        """The correlation of a column's values within a group, from 0 to 1."""
        excess = self._clustering(values[:, None] * self._observations) - 1
        return float(np.clip(excess / max(self._typical_size - 1, 1e-9), 0, 1))

    def inflation(self, gradient: np.ndarray, likeness: np.ndarray, dof: float = 0.0) -> np.ndarray:
        """How many rows are worth one, as evidence on columns of this `likeness`.

        A fit that spent `dof` degrees of freedom on the groups has hidden some of their errors.
        """
        n_groups = self._members.shape[0]
        clustering = self._clustering(gradient.astype(float)) * n_groups / max(n_groups - dof, 1)
        return 1 + max(clustering - 1, 0) * likeness
