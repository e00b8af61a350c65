"""Which effects a node may have, and the quantities that they may read."""

from dataclasses import dataclass

import numpy as np

from upstartnet.model.axis import DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Quantity
from upstartnet.training import config
from upstartnet.training.options import Constraints
from upstartnet.training.rows import NUMERIC, TrainingTable

_MOST_COMPARED_COLUMNS, _COMPARED_ROWS, _MOST_COMPARED_PAIRS = 64, 1000, 6


@dataclass(frozen=True)
class AllowedEffects:
    runs_on: bool  # Only straight lines, which go on beyond the rows.
    counts_terms: bool  # Only single terms, under `max_terms`.
    constraints: Constraints
    fewest_rows: int  # That a value of a table may rest on.
    is_drawn: bool = False  # Whether more rows will follow, with levels that these lack.
    routed_by: frozenset[int] = frozenset()  # The columns that are tested on the way to the node.

    @property
    def has_tables(self) -> bool:
        """Whether it may have free curves, pairs and derived quantities."""
        return not (self.runs_on or self.counts_terms)

    def together(self, *columns: int) -> bool:
        return self.constraints.allows(self.routed_by.union(columns))

    def has_free_values(self, quantity: Quantity) -> bool:
        """Whether values that the user did not list may stand apart from its curve."""
        return self.has_tables and quantity.column not in self.constraints.signs

    def quantities(self, table: TrainingTable, rows: np.ndarray) -> list[Quantity]:
        """Each column, then the parts of dates, then contrasts of columns that move together."""
        columns = [column for column in table.columns.tolist() if self.together(column)]
        quantities = [Quantity(column) for column in columns]
        if not self.has_tables:
            return quantities
        bound = {*self.constraints.signs, *self.constraints.special}
        free = [c for c in columns if c not in bound and table.n_codes[c] == NUMERIC]
        dates = [column for column in free if column in table.dates]
        quantities += [Quantity(date, part) for date in dates for part in (HOUR, WEEKDAY, MONTH)]
        some_rows = table.matrix[rows[:_COMPARED_ROWS]]
        compared = np.array(free[:_MOST_COMPARED_COLUMNS], np.int64)
        return quantities + self._contrasts(some_rows, compared, table.dates)

    def _contrasts(
        self, matrix: np.ndarray, columns: np.ndarray, dates: tuple[int, ...]
    ) -> list[Quantity]:
        """Ratios and differences of the columns that are most alike."""
        ordered = np.sort(matrix[:, columns], axis=0)
        columns = columns[(ordered[1:] > ordered[:-1]).sum(axis=0) > config.MOST_KNOTS]
        if len(columns) < 2:
            return []
        likeness, contrasts = np.triu(_rank_correlations(matrix[:, columns]), 1), []
        for best in np.argsort(-likeness, axis=None, kind="stable")[:_MOST_COMPARED_PAIRS]:
            a, b = columns[list(divmod(best, len(columns)))].tolist()
            if likeness.flat[best] > config.LIKE_COLUMNS and self.together(a, b):
                are_amounts = not (matrix[:, [a, b]] < 0).any() and a not in dates
                sources = (RATIO, DIFFERENCE) if are_amounts else (DIFFERENCE,)
                contrasts += [Quantity(a, source, b) for source in sources]

        def is_new(contrast: Quantity) -> bool:
            """One that rises with either column would only share that column's effect."""
            cells = np.column_stack([contrast.read(matrix), matrix[:, contrast.columns]])
            return bool(np.abs(_rank_correlations(cells)[0, 1:]).max() < config.NEW_CONTRAST)

        return list(filter(is_new, contrasts))


def _rank_correlations(cells: np.ndarray) -> np.ndarray:
    """Between the columns of `cells`, with a gap in the middle rank."""
    ranks = np.ma.masked_where(np.isnan(cells), cells.argsort(0, kind="stable").argsort(0))
    centred = (ranks - ranks.mean(axis=0)).filled(0)
    lengths = np.linalg.norm(centred, axis=0) + 1e-9
    return (centred.T @ centred / np.outer(lengths, lengths)).round(9)
